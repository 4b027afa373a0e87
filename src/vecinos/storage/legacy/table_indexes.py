"""The cells of a `TableIndex` in format version 1, which kept no types with them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vecinos.storage.fields import Record, require
from vecinos.tables.options import ReadOptions
from vecinos.tables.raw_table import RawTable
from vecinos.tables.schema import Schema
from vecinos.workflow.index.metadata import Metadata, Segment
from vecinos.workflow.index.saving import described_table, from_parquet
from vecinos.workflow.model.training_data import column_of


def read_untyped_metadata(description: Record, n_rows: int) -> Metadata:
    """The cells, read as their table was."""
    if isinstance(stored := description["cells"], np.ndarray):
        frame = from_parquet(stored)
    else:  # lists of texts, as in release 0.1
        frame = pl.DataFrame({name: pl.Series(texts, dtype=pl.String) for name, texts in stored})
        require(not any(column.has_nulls() for column in frame), "a cell is missing")
    id, dialect = described_table(description, frame, n_rows)
    options, has_types = ReadOptions(**description.get("reading", {})), description.get("has_types")
    table = RawTable(frame, "the index", dialect, options, has_types=bool(has_types))
    return _with_types(table, id, description.get("schema"))


def _with_types(table: RawTable, id: str | None, schema: Any) -> Metadata:
    """The features' types read their own columns."""
    learnt = Schema.from_json(schema).types if schema else {}
    types = {
        name: found
        for name, found in learnt.items()
        if name in table.names and name != id and found.kind in ("number", "date")
    }
    cells = Metadata.of(table, id)
    (segment,) = cells.segments
    for name in types.keys() & cells.types.keys():
        values = table.natural(name, types[name])
        if values.dtype == pl.String:  # such as section 1.10, which was then a number
            values = table.column(name, types[name]).values
        written = segment.written | {name: column_of(table.cells, name)}
        segment = Segment(segment.frame.with_columns(values.alias(name)), written)
    return replace(cells, segments=(segment,), types=cells.types | types)
