"""Writing values into a table's missing cells, in its own container, and its dtypes if they fit."""

from contextlib import suppress
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from vecinos.encoding.containers import Table
from vecinos.runtime.arrays import Array, Bools, Floats, Ints


class ColumnFill(NamedTuple):
    """Values for some rows of a column. Moments are in UTC, without a zone."""

    rows: Ints
    values: Array
    may_round: bool = False  # in a column of integers

    def cells(self, among_integers: bool) -> Array:
        return self.values.round() if among_integers and self.may_round else self.values


def filled_array(array: Array, columns: dict[int, ColumnFill | Floats], added: Bools) -> Array:
    """As `filled_frame`, for an array of floats or objects, which it changes."""
    for at, new in columns.items():
        rows, values = (new.rows, new.values) if isinstance(new, ColumnFill) else (slice(None), new)
        array[rows, at] = values
    kept = array if len(columns) == array.shape[1] else array[:, list(columns)]
    return np.hstack([kept, added.astype(np.float32)]) if added.size else kept


def filled_frame(
    frame: Table, columns: dict[int, ColumnFill | Floats], added: dict[str, Floats]
) -> Table:
    """A new frame of some columns, by position, each filled or replaced; and then of new ones."""
    if hasattr(frame, "iloc"):
        result = frame.iloc[:, list(columns)].copy()
        for at, new in enumerate(columns.values()):
            cells = _in_pandas(result.iloc[:, at], new) if isinstance(new, ColumnFill) else new
            result.isetitem(at, cells)
        return result.assign(**added)

    import polars as pl

    source = nw.from_native(frame, eager_only=True)
    old = source.to_polars().get_columns()
    series = [
        _in_polars(old[at], new) if isinstance(new, ColumnFill) else pl.Series(old[at].name, new)
        for at, new in columns.items()
    ]
    result = pl.DataFrame([*series, *map(pl.Series, added, added.values())])
    if not source.implementation.is_pyarrow():
        return result
    table = result.to_arrow()
    for place, (at, column) in enumerate(zip(columns, series, strict=True)):
        if column.dtype == old[at].dtype:
            field = frame.field(at)
            table = table.set_column(place, field, table[place].cast(field.type))
    return table


def _in_pandas(series: Any, fill: ColumnFill) -> Any:
    import pandas as pd

    if not len(fill.rows):
        return series
    values, dtype = pd.Series(fill.cells(series.dtype.kind in "iu")), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        series = series.cat.add_categories(values[~values.isin(dtype.categories)].unique())
    elif getattr(nw.from_native(series, series_only=True).dtype, "time_zone", None):
        values = values.dt.tz_localize("UTC").dt.tz_convert(series.dt.tz)
        series, values = _in_one_dtype(series, values)
    elif dtype.kind in "fiu" and fill.values.dtype.kind not in "fiu":
        series = series.astype(object)  # a column of nothing but NaN says nothing of its type
    elif dtype.kind != "O":
        series, values = _in_one_dtype(series, values)
    series = series.copy()
    series.iloc[fill.rows] = values.array
    return series


def _in_one_dtype(series: Any, values: Any) -> tuple[Any, Any]:
    """Two pandas series in the dtype of the first, unless that would alter the second."""
    with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
        narrowed = values.astype(series.dtype)
        if series.dtype.kind == "f" or narrowed.astype(values.dtype).equals(values):
            return series, narrowed
    is_nullable = values.dtype.kind == "f" and not isinstance(series.dtype, np.dtype)
    return series.astype("Float64" if is_nullable else values.dtype), values


def _in_polars(series: Any, fill: ColumnFill) -> Any:
    import polars as pl

    if not len(fill.rows):
        return series
    cells = fill.cells(series.dtype.is_integer())
    values = pl.Series(cells.tolist() if cells.dtype.kind == "O" else cells, strict=False)
    series = series.cast(values.dtype) if series.dtype == pl.Null else series
    narrowed = values.cast(series.dtype, strict=False)
    dtype = series.dtype
    is_coarse = dtype.is_integer() or dtype.is_temporal() or dtype in (pl.Decimal, pl.Boolean)
    is_altered = is_coarse and not narrowed.cast(values.dtype, strict=False).equals(values)
    if is_altered or narrowed.has_nulls():  # as when an Enum lacks a category
        if zone := getattr(series.dtype, "time_zone", None):
            values = values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        series, narrowed = series.cast(values.dtype), values
    order = np.arange(len(series))
    order[fill.rows] = len(series) + np.arange(len(values))
    # Nameless, since Polars takes a name such as ^c$ for a pattern.
    return pl.concat([series.alias(""), narrowed]).gather(order).alias(series.name)
