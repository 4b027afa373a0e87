"""An index's `Metadata` as a model file holds it."""

import io
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from vecinos.storage.fields import Record, require
from vecinos.tables.options import Dialect
from vecinos.tables.values.types import ColumnType
from vecinos.workflow.index.metadata import Metadata, Segment

_CODED = pl.Categorical, pl.Enum


def write_metadata(metadata: Metadata) -> Record:
    whole = Segment.merged(metadata.segments)
    return {
        "cells": as_parquet(pl.DataFrame({cells.name: _uncoded(cells) for cells in whole.frame})),
        "categorical": [cells.name for cells in whole.frame if cells.dtype in _CODED],
        "written": as_parquet(pl.DataFrame(whole.written)),
        "types": [[name, asdict(column_type)] for name, column_type in metadata.types.items()],
        "dialect": asdict(metadata.dialect),
        "id": metadata.id,
        "ignored": metadata.ignored,
    }


def _uncoded(cells: pl.Series) -> pl.Series:
    """Parquet would list categories that no row has, such as those of removed rows."""
    if isinstance(cells.dtype, pl.List) and cells.dtype.inner in _CODED:
        return cells.cast(pl.List(pl.String))
    return cells.cast(pl.String) if cells.dtype in _CODED else cells


def read_metadata(description: Record, n_rows: int) -> Metadata:
    frame, written = (from_parquet(description[key]) for key in ("cells", "written"))
    for name in description.get("categorical", ()):
        frame = frame.with_columns(frame.get_column(name).cast(pl.Categorical))
    id, dialect = described_table(description, frame, n_rows)
    types = {name: ColumnType.from_json(column_type) for name, column_type in description["types"]}
    is_text = {*written.dtypes} <= {pl.String} and written.height in (0, n_rows)
    require(is_text and {*written.columns} <= {*types} <= {*frame.columns}, "a column is missing")
    segment = Segment(frame, {cells.name: cells.alias("") for cells in written})
    return Metadata((segment,), id, types, dialect, [*map(str, description["ignored"])])


def described_table(description: Record, frame: pl.DataFrame, n_rows: int) -> tuple[Any, Dialect]:
    """The key column and the dialect of some saved cells, checked."""
    id, dialect = description.get("id"), Dialect(**description["dialect"])
    require(dialect.is_sound() and id in (None, *frame.columns), "the table is not well described")
    require(not frame.width or frame.height == n_rows, "the cells are not the rows'")
    return id, dialect


def as_parquet(frame: pl.DataFrame) -> Any:
    content = io.BytesIO()
    frame.write_parquet(content)
    return np.frombuffer(content.getvalue(), np.uint8) if frame.width else []


def from_parquet(stored: Any) -> pl.DataFrame:
    from vecinos.tables.formats.arrow import read_parquet

    if not len(stored):
        return pl.DataFrame()
    grid = read_parquet(stored.tobytes())
    grid.cells.columns = list(grid.header or ())
    return grid.cells
