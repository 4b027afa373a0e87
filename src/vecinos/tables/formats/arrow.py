"""From Parquet, and from pandas and Polars frames, to a grid of cells.

PyArrow reads Parquet, because Polars panics or aborts the process on some files.
"""

import uuid
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vecinos.encoding.vector_columns import holds_vectors
from vecinos.tables.formats.grid import CellGrid, parsing
from vecinos.tables.limits import check_shape, check_unpacked
from vecinos.tables.wording import unique_names

_BATCH_ROWS = 8192
# pandas numbers periods from 1970, as NumPy does dates. Each has a unit, and its first day.
_PERIODS = {"Y-DEC": ("Y", 0), "A-DEC": ("Y", 0), "Q-DEC": ("3M", 0), "W-SUN": ("W", -10)}
_PERIODS |= {"min": ("m", 0), **{unit: (unit, 0) for unit in ("M", "D", "h", "s")}}


def read_parquet(data: bytes) -> CellGrid:
    with parsing("Parquet file"):
        # In nanoseconds, Spark's old timestamps would wrap around after the year 2262.
        checks = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
        file = pq.ParquetFile(pa.BufferReader(data), **checks)
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS):
            batches.append(batch)
            check_unpacked(size := size + batch.nbytes, len(data), "the unpacked table")
        table = pa.Table.from_batches(batches, file.schema_arrow)
        if len(table) != file.metadata.num_rows:
            raise OSError(f"{len(table):,} of its {file.metadata.num_rows:,} rows are there")
        return arrow_grid(table, "Parquet")


def read_pandas(frame: Any) -> CellGrid:
    """A copy of the frame. An index that has names becomes the last columns, as in Parquet."""
    names = unique_names(map(str, frame.columns))
    columns = dict(zip(names, (column for _, column in frame.copy().items()), strict=True))
    if any(name not in (None, *names) for name in frame.index.names):
        for at, name in enumerate(frame.index.names):
            stored = f"__index_level_{at}__" if name is None or str(name) in columns else str(name)
            columns[stored] = frame.index.get_level_values(at).to_series()
    with parsing("pandas frame"):
        table = pa.table({name: _from_pandas(column) for name, column in columns.items()})
        periods = {name: str(c.dtype) for name, c in columns.items() if c.dtype.kind == "O"}
        return _grid(table, "pandas", periods, columns.keys() - names)


def _from_pandas(column: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return pa.array(column.to_numpy(), from_pandas=True)
    if dtype == "category" and dtype.categories.dtype.kind == "O":
        column = column.cat.rename_categories(str)
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError, TypeError):  # numbers among words, say
        if holds_vectors(column):  # of several dtypes
            return pa.array(column.map(lambda cell: np.ravel(cell).tolist(), na_action="ignore"))
        return pa.array(column.map(str, na_action="ignore"))


def arrow_grid(table: pa.Table, description: str) -> CellGrid:
    """The cells in types that Polars can read and write, and the columns of a stored index."""
    pandas = table.schema.pandas_metadata or {}
    types = {column["field_name"]: column["numpy_type"] for column in pandas.get("columns", ())}
    index = set()
    for stored in pandas.get("index_columns", ()):
        if isinstance(stored, str):
            index.add(stored)
        elif stored["name"] is not None and str(stored["name"]) not in table.column_names:
            numbers = range(stored["start"], stored["stop"], stored["step"])  # all that is stored
            if len(numbers) == len(table):
                table = table.append_column(str(stored["name"]), pa.array(numbers, pa.int64()))
                index.add(str(stored["name"]))
    return _grid(table, description, types, index)


def _grid(table: pa.Table, description: str, types: dict[str, str], index: set[str]) -> CellGrid:
    table.validate(full=True)
    columns = zip(table.column_names, table.columns, strict=True)
    cells = {str(at): _series(c, types.get(name, "")) for at, (name, c) in enumerate(columns)}
    grid = CellGrid.whole(pl.DataFrame(cells), description, table.column_names)
    codes = [at for at, kind in enumerate(table.schema.types, 1) if _holds_codes(kind)]
    return replace(grid, index=frozenset(index), categorical=codes, has_types=True)


def _holds_codes(kind: pa.DataType) -> bool:
    """Whether these are categories that are not text, for which Polars has no type."""
    return pa.types.is_dictionary(kind) and "string" not in str(kind.value_type)


def _series(column: pa.ChunkedArray, pandas_type: str) -> pl.Series:
    if _holds_codes(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        if kind.extension_name == "arrow.uuid":
            codes = (code and str(uuid.UUID(bytes=code)) for code in column.to_pylist())
            return pl.Series(codes, dtype=pl.String)
    elif pa.types.is_timestamp(kind) and ":" in (kind.tz or "").removesuffix(":00"):
        column = column.cast(pa.timestamp(kind.unit, "UTC"))  # Polars has no zone like +05:30.
    # Polars 1.32 cannot write a list of text that it imported as a lone column.
    series = pl.DataFrame(pa.table({"cells": column})).to_series()
    if period := _PERIODS.get(pandas_type.removeprefix("period[").removesuffix("]")):
        unit, first_day = period
        starts = series.fill_null(0).to_numpy().astype(f"datetime64[{unit}]")
        starts = starts.astype("M8[ms]") if unit in "hms" else starts.astype("M8[D]") + first_day
        return pl.Series(starts).scatter(series.is_null().arg_true(), None)
    return series
