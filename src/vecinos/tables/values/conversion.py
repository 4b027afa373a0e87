"""Values in another dtype, only where they stay the same values."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

import polars as pl

from vecinos.encoding.arguments import python_values
from vecinos.encoding.containers import is_frame, is_missing
from vecinos.runtime.errors import InputError

_TEXT = pl.String, pl.Categorical, pl.Enum


def as_scalars(values: Any) -> pl.Series:
    """One value or several, as a column of scalars. NaN, NaT and NA are nulls."""
    if isinstance(values, pl.Series):
        return values.alias("").fill_nan(None) if values.dtype.is_float() else values.alias("")
    cells = python_values([values] if isinstance(values, Mapping) or is_frame(values) else values)
    for kind in {*map(type, cells)} - {bytes}:
        if is_frame(values) or (issubclass(kind, Iterable | pl.Expr) and not issubclass(kind, str)):
            raise InputError(f"expected one value or a list of single values, not {kind.__name__}")
    cells = [str(c) if isinstance(c, UUID) else None if is_missing(c) else c for c in cells]
    return pl.Series(cells, strict=False)


def sortable(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values


def converted(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The values in another dtype, with a null for each that has no equal there.

    A time with no zone is taken in the dtype's. Text must be as Python writes the value.
    """
    if values.dtype == dtype:
        return values
    values, zone = sortable(values.alias("")), getattr(dtype, "time_zone", None)
    with suppress(pl.exceptions.PolarsError, TypeError):
        if dtype.is_nested() or values.dtype.is_nested():
            wider = widened(values, dtype)
            is_same = wider.dtype == dtype and _plain(wider.to_list()) == _plain(values.to_list())
            return wider if is_same else pl.Series([None] * len(values), dtype=dtype)
        if dtype in _TEXT:
            return values.cast(pl.String).cast(dtype, strict=False)
        if values.dtype == pl.String:
            return _from_text(values, dtype)
        own_zone = getattr(values.dtype, "time_zone", None)
        if zone and not own_zone and values.dtype in (pl.Date, pl.Datetime):
            naive = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
            return converted(naive.dt.replace_time_zone(zone, ambiguous="earliest"), dtype)
        if values.dtype.is_temporal() == dtype.is_temporal() and (zone or not own_zone):
            cast = values.cast(dtype, strict=False)
            differs = cast.cast(values.dtype, strict=False).ne_missing(values)
            return pl.select(pl.when(~differs).then(cast)).to_series().alias("")
    return pl.Series([None] * len(values), dtype=dtype)


def common_type(held: pl.Series, new: pl.Series) -> pl.DataType | None:
    """A dtype in which no value of either column changes, if there is one."""
    if held.dtype in _TEXT:
        return pl.String() if new.dtype in _TEXT else None
    are_alike = held.dtype.is_temporal() == new.dtype.is_temporal() and new.dtype not in _TEXT
    with suppress(pl.exceptions.PolarsError):
        dtype = _relaxed(held.clear(), new.clear()).dtype
        keeps = (converted(each, dtype).count() == each.count() for each in (held, new))
        # A flag is no number, and Parquet has no integers of 128 bits.
        if are_alike and {held.dtype, new.dtype, dtype}.isdisjoint([pl.Boolean(), pl.Int128()]):
            return dtype if all(keeps) else None
    return None


def widened(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """In a dtype that holds them. Unlike a cast, this matches the fields of a struct by name."""
    if not dtype.is_nested():
        return values.cast(dtype)
    return _relaxed(pl.Series(dtype=dtype), values)


def _relaxed(first: pl.Series, second: pl.Series) -> pl.Series:
    frames = [column.to_frame("cells") for column in (first, second)]
    return pl.concat(frames, how="vertical_relaxed").to_series().alias("")


def _from_text(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        truths = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=dtype)
    if dtype.is_temporal():
        return converted(text.str.to_time() if dtype == pl.Time else text.str.to_datetime(), dtype)
    values = text.cast(dtype, strict=False)
    is_padded = text.str.contains(r"^(?:\+|-?0[0-9])")  # a code, which the number would not tell
    return pl.select(pl.when(~is_padded).then(values)).to_series().alias("")


def _plain(cell: Any) -> Any:
    """A field that is null is one that a record lacks."""
    if isinstance(cell, dict):
        return {key: _plain(value) for key, value in cell.items() if value is not None}
    return [*map(_plain, cell)] if isinstance(cell, list) else None if cell != cell else cell
