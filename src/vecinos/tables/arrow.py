"""From Parquet, and from pandas and Polars frames, to a grid of cells.

PyArrow reads Parquet, because Polars panics or aborts the process on some files.
"""

import uuid
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vecinos.tables.grid import Grid, parsing
from vecinos.tables.limits import check_shape, check_unpacked
from vecinos.tables.wording import unique_names

_BATCH_ROWS = 8192
# pandas numbers periods from 1970, as NumPy does dates. Each has a unit, and its first day.
_PERIODS = {"Y-DEC": ("Y", 0), "A-DEC": ("Y", 0), "Q-DEC": ("3M", 0), "W-SUN": ("W", -10)}
_PERIODS |= {"min": ("m", 0), **{unit: (unit, 0) for unit in ("M", "D", "h", "s")}}


def read_parquet(data: bytes) -> Grid:
    with parsing("Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS):
            batches.append(batch)
            check_unpacked(size := size + batch.nbytes, len(data), "the unpacked table")
        table = pa.Table.from_batches(batches, file.schema_arrow)
        if len(table) != file.metadata.num_rows:
            raise OSError(f"{len(table):,} of its {file.metadata.num_rows:,} rows are there")
        return arrow_grid(table, "Parquet")


def read_pandas(frame: Any) -> Grid:
    """A copy of the frame. An index that has names becomes the last columns, as in Parquet."""
    names = unique_names(map(str, frame.columns))
    frame = frame.set_axis(names, axis=1).copy()
    for name, dtype in frame.dtypes.items():
        if dtype == "category" and dtype.categories.dtype.kind == "O":
            frame[name] = frame[name].cat.rename_categories(str)
        elif dtype.kind == "O":
            try:
                pa.array(frame[name])
            except (pa.ArrowException, OverflowError, TypeError):  # numbers among words, say
                frame[name] = frame[name].map(str, na_action="ignore")
    with parsing("pandas frame"):
        has_index = any(name not in (None, *names) for name in frame.index.names)
        return arrow_grid(pa.Table.from_pandas(frame, preserve_index=has_index), "pandas")


def arrow_grid(table: pa.Table, description: str) -> Grid:
    """The cells in types that Polars can read and write, and the columns of a stored index."""
    table.validate(full=True)
    pandas = table.schema.pandas_metadata or {}
    types = {column["field_name"]: column["numpy_type"] for column in pandas.get("columns", ())}
    columns = zip(table.column_names, table.columns, strict=True)
    cells = {str(at): _series(c, types.get(name, "")) for at, (name, c) in enumerate(columns)}
    index = frozenset(name for name in pandas.get("index_columns", ()) if isinstance(name, str))
    grid = Grid.whole(pl.DataFrame(cells), description, table.column_names)
    codes = [at for at, kind in enumerate(table.schema.types, 1) if _holds_codes(kind)]
    return replace(grid, index=index, categorical=codes, has_types=True)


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
    series = pl.Series(column)
    if period := _PERIODS.get(pandas_type.removeprefix("period[").removesuffix("]")):
        unit, first_day = period
        starts = series.fill_null(0).to_numpy().astype(f"datetime64[{unit}]")
        starts = starts.astype("M8[ms]") if unit in "hms" else starts.astype("M8[D]") + first_day
        return pl.Series(starts).scatter(series.is_null().arg_true(), None)
    return series
