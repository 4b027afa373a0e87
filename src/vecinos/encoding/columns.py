"""Columns of any kind as float64: numbers as they are, categories as codes, missing as NaN."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.containers import (
    Table,
    as_table,
    cells,
    column_names,
    is_frame,
    is_missing,
    ordered_levels,
)
from vecinos.runtime.arrays import Array, Bools, Floats
from vecinos.runtime.errors import InputError

_EXACT = 2**53  # float64 holds every integer up to this
_FEW_ROWS = 1000
_USE_A_MIXED_METRIC = "Use metric='gower', 'heom' or 'hvdm', which take categories."


class Column(NamedTuple):
    label: str  # for messages
    values: Array  # of the cells that are present
    present: Bools
    declared_categorical: bool
    factors: tuple[Array, Array] | None = None  # the distinct values, and each cell's position

    def distinct(self) -> tuple[list[str], Array]:
        """The names of the distinct values, and each cell's position among them."""
        if self.factors is None:
            return _distinct(self.values)
        return [*map(_name, self.factors[0])], self.factors[1]


class ColumnEncoder(NamedTuple):
    """For each column, its training categories in order, or None if it holds numbers."""

    categories: list[list[str] | None]
    marker: Any = None  # a further value that stands for a missing one
    ranked: tuple[int, ...] = ()  # columns whose categories are a scale, and codes ranks on it

    @property
    def categorical(self) -> Bools:
        """The columns whose categories have no order."""
        columns = enumerate(self.categories)
        return np.array([known is not None and at not in self.ranked for at, known in columns])

    def encode(self, X: Any, keep_integers_apart: bool = False) -> Floats:
        """Numbers, category codes and NaN.

        A known category's code is its position. An unseen one gets a negative 48-bit hash of its
        name, so it differs from other unseen ones, and is the same in every batch. With
        `keep_integers_apart`, an integer that float64 would round gets such a code too.
        """
        table = as_table(X)
        if table.shape[1] != len(self.categories):
            needed = len(self.categories)
            raise InputError(f"X has {table.shape[1]} columns, but {needed} are needed.")
        # For a few rows, going column by column would take far longer than searching.
        is_short = table.shape[0] <= _FEW_ROWS and not sparse.issparse(table)
        has_no_categories = all(known is None for known in self.categories)
        is_plain = is_short and is_missing(self.marker) and has_no_categories
        if is_plain and (not is_frame(table) or _is_plainly_numeric(table)):
            numbers = np.asarray(table)
            if numbers.dtype.kind == "f" and (np.abs(numbers) < np.float64(_EXACT)).all():
                return np.array(numbers, np.float64, order="C")
        out = np.full(table.shape, np.nan)
        for at, column in enumerate(read_columns(table, self.marker)):
            known = self.categories[at]
            if known is None:
                out[column.present, at] = _numbers(column)
            else:
                out[column.present, at] = _codes(column, known, at in self.ranked)
            if keep_integers_apart and known is None and (wide := _rounded(column.values)):
                out[np.flatnonzero(column.present)[wide], at] = _hashed(column.values[wide])
        return out

    def decode(self, cells: Floats) -> list[Array]:
        """Each column of some encoded rows: numbers, or names with None for what is missing."""
        return [
            values
            if known is None
            else np.array([*known, None])[np.nan_to_num(values, nan=-1).astype(int)]
            for known, values in zip(self.categories, cells.T, strict=True)
        ]

    def without_unranked(self, rows: Floats) -> Floats:
        """Encoded rows in which a value that is not on its column's scale is missing."""
        rows = rows.copy() if self.ranked else rows
        for at in self.ranked:
            rows[rows[:, at] < 0, at] = np.nan
        return rows


def fit_column_encoder(
    X: Any, categorical_features: Any = None, marker: Any = None, ranks: bool = False
) -> ColumnEncoder:
    """Learn the categories of the text, boolean and categorical columns, and of those named.

    With `ranks`, an ordered categorical column that is not named keeps all its levels, in order.
    """
    table = as_table(X)
    named = categorical_mask(table, categorical_features)
    categories = [
        sorted(set(column.distinct()[0])) if chosen or _is_categorical(column) else None
        for column, chosen in zip(read_columns(table, marker), named, strict=True)
    ]
    scales = ordered_levels(table) if ranks else {}
    ranked = tuple(at for at in scales if not named[at])
    for at in ranked:
        categories[at] = list(map(_name, scales[at]))
    return ColumnEncoder(categories, marker, ranked)


def categorical_mask(table: Table, features: Any) -> Bools:
    """The columns that `categorical_features` lists by name, by position or as a mask."""
    width = table.shape[1]
    mask = np.zeros(width, bool)
    if features is None:
        return mask
    listed = np.atleast_1d(np.array(features, dtype=object)).tolist()
    if listed and all(isinstance(item, bool | np.bool_) for item in listed):
        if len(listed) != width:
            raise InputError(f"categorical_features has {len(listed)} flags for {width} columns.")
        return np.array(listed, bool)
    positions = {name: at for at, name in enumerate(column_names(table) or [])}
    for item in listed:
        position = positions.get(item) if isinstance(item, str) else item
        if not (isinstance(position, Integral) and -width <= int(position) < width):
            raise InputError(f"categorical_features lists {item!r}, which is not a column of X.")
        mask[int(position)] = True
    return mask


def as_numbers(X: Any) -> Array:
    """A dense array of numbers, NaN where missing. A numeric array is returned as it is."""
    table = as_table(X)
    if not is_frame(table) or _is_plainly_numeric(table):
        array = cells(table)
        if array.dtype.kind in "fiub":
            return array
    out = np.full(table.shape, np.nan)
    for at, column in enumerate(read_columns(table)):
        out[column.present, at] = _parsed(column, _USE_A_MIXED_METRIC)
    return out


def rounded_columns(table: Table, ignored: Bools) -> list[int]:
    """The columns, of those not ignored, with an integer that float64 would round."""
    if sparse.issparse(table):
        return []
    if is_frame(table):
        dtypes = nw.from_native(table).schema.values()
        is_likely = any(dtype in (nw.Int64, nw.UInt64, nw.Int128) for dtype in dtypes)
    else:
        is_wide = table.dtype in (np.int64, np.uint64)
        is_likely = table.dtype == object or (is_wide and _magnitude(table) > _EXACT)
    columns = enumerate(read_columns(table)) if is_likely else ()
    return [at for at, column in columns if not ignored[at] and _rounded(column.values)]


def _magnitude(integers: Array) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _rounded(values: Array) -> list[int]:
    """The positions of the integers that float64 cannot hold."""
    if values.dtype != object and (values.dtype.kind not in "iu" or _magnitude(values) <= _EXACT):
        return []
    numbered = enumerate(values.tolist())
    return [at for at, c in numbered if isinstance(c, int | np.integer) and int(c) != float(c)]


def _hashed(integers: Array) -> Floats:
    """Hashes of 58 bits, as numbers below 1e-280, where no table has any."""
    digests = (hashlib.blake2b(b"%d" % cell, digest_size=8).digest() for cell in integers.tolist())
    return np.asarray(np.frombuffer(b"".join(digests), "<u8") >> np.uint64(6)).view(np.float64)


def _is_plainly_numeric(frame: Table) -> bool:
    if hasattr(frame, "iloc"):  # pandas, asked directly because one-row queries must be quick
        return all(dtype.kind in "fiu" for dtype in frame.dtypes.tolist())
    return all(dtype.is_numeric() for dtype in nw.from_native(frame).schema.values())


def read_columns(table: Table, marker: Any = None) -> Iterator[Column]:
    """Each column's cells, less those that are missing or equal to `marker`."""
    for column in _columns(table):
        if not is_missing(marker) and not (kept := column.values != marker).all():
            column.present[column.present.copy()] = kept
            column = column._replace(values=column.values[kept], factors=None)
        yield column


def _columns(table: Table) -> Iterator[Column]:
    if is_frame(table):
        yield from map(_frame_column, nw.from_native(table, eager_only=True).iter_columns())
        return
    for at, values in enumerate(cells(table).T):
        present = _present(values := values.astype(str) if values.dtype.kind == "S" else values)
        yield Column(f"Column {at}", values[present], present, False)


def _frame_column(series: nw.Series[Any]) -> Column:
    label, dtype = f"Column {series.name!r}", series.dtype
    if dtype.is_numeric():  # for complete numbers, asking for nulls would be most of the time
        values = np.asarray(series.to_native())
        if values.dtype.kind in "fiu" and (present := values == values).all():
            return Column(label, values, present, False)
        if values.dtype.kind == "f" and dtype.is_float():  # integers would have been rounded
            return Column(label, values[present], present, False)
    series = series.alias("")  # Polars takes a name such as ^c$ for a pattern
    if (codes := _category_codes(series)) is not None and (present := codes >= 0).any():
        which, examples = codes[present], np.empty(codes.max() + 1, np.int64)
        examples[which] = np.flatnonzero(present)
        distinct = series[examples.tolist()].to_numpy()
        return Column(label, distinct[which], present, True, (distinct, which))
    present = ~series.is_null().to_numpy().astype(bool)
    values = (series if present.all() else series.drop_nulls()).to_numpy()
    if values.dtype.kind == "f":  # Polars tells NaN from null
        present[present] = known = ~np.isnan(values)
        values = values[known]
    declared = dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
    return Column(label, values, present, declared and len(values) > 0)


def _category_codes(series: nw.Series[Any]) -> Array | None:
    """A number from 0 for each category, or -1 if missing. NumPy sorts text far more slowly."""
    if len(series) <= _FEW_ROWS or series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return None
    if hasattr(native := series.to_native(), "factorize"):  # pandas, whose objects may be anything
        return None if native.dtype == object else np.asarray(native.factorize()[0])
    if not series.implementation.is_polars():
        return None
    pl = nw.get_native_namespace(series)
    text = native.cast(pl.String)
    codes = text.cast(pl.Enum(text.unique().drop_nulls())).to_physical()
    return np.asarray(codes.cast(pl.Int64).fill_null(-1))


def _present(values: Array) -> Bools:
    if values.dtype.kind == "O":
        return np.array([not is_missing(cell) for cell in values.tolist()], bool)
    if values.dtype.kind == "U":  # an array of text has no other way to hold a missing value
        return ~np.isin(values, ["", "nan"])
    return np.asarray(values == values)


def _is_categorical(column: Column) -> bool:
    values = column.values
    if column.declared_categorical or values.dtype.kind == "b":
        return True
    if values.dtype.kind == "O":
        return any(
            kind is bool or not issubclass(kind, Real | Decimal | date | timedelta)
            for kind in set(map(type, values.tolist()))
        )
    return values.dtype.kind in "UT" and not _can_parse(values)


def _as_float(values: Array) -> Floats:
    """Dates and durations count in seconds."""
    if values.dtype.kind == "O" and len(values) and isinstance(values[0], date | timedelta):
        values = values.astype("M8[us]" if isinstance(values[0], date) else "m8[us]")
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    return values.astype(np.float64, copy=False)


def _can_parse(values: Array) -> bool:
    try:
        _as_float(values)
    except ValueError:
        return False
    return True


def _parsed(column: Column, advice: str) -> Floats:
    values = column.values
    if values.dtype.kind in "OU" and not _can_parse(values):
        text = next(values[at] for at in range(len(values)) if not _can_parse(values[at : at + 1]))
        raise InputError(f"{column.label} holds text, such as {str(text)!r}. {advice}")
    return _as_float(values)


def _numbers(column: Column) -> Floats:
    numbers = _parsed(column, "This metric was fitted to take numbers there.")
    if not (np.abs(numbers) <= 1e300).all():
        raise InputError(f"{column.label} contains infinity, or a value beyond ±1e+300.")
    return numbers


def _distinct(values: Array) -> tuple[list[str], Array]:
    if values.dtype.kind == "O":
        seen: dict[object, int] = {}
        try:
            which = np.array([seen.setdefault(cell, len(seen)) for cell in values.tolist()], int)
        except TypeError:  # lists and other cells that cannot be hashed
            return _distinct(np.array([_name(cell) for cell in values], dtype=object))
        return [_name(value) for value in seen], which
    distinct, which = np.unique(values, return_inverse=True)
    return [_name(value) for value in distinct], which


def category_names(column: Column) -> list[str] | None:
    """The category of each cell that is present, or None if the column holds numbers."""
    if not _is_categorical(column):
        return None
    names, which = column.distinct()
    return [names[at] for at in which]


def label_codes(y: Any, n_rows: int) -> Array:
    """A number from 0 for each row's class."""
    labels = np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"y needs one label for each of {n_rows} rows, not shape {labels.shape}.")
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        raise InputError("Unknown label type: y holds fractions or NaN where classes are needed.")
    names, which = _distinct(labels.ravel())
    return np.take(np.unique(names, return_inverse=True)[1], which)


def _name(value: Any) -> str:
    """One name for 1, 1.0 and True, since one missing value changes a column's dtype."""
    if isinstance(value, np.timedelta64):  # an Integral, but `int` takes it only in nanoseconds
        value = value.astype("m8[ns]")
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    if is_whole or isinstance(value, Integral | np.bool_):
        return str(int(value))
    return str(value)


def _codes(column: Column, known: list[str], is_scale: bool) -> Floats:
    names, which = column.distinct()
    if is_scale:
        ranks = {name: rank for rank, name in enumerate(known)}
        codes = [ranks[name] if name in ranks else _unseen_code(name) for name in names]
    else:
        codes = [_code(name, known) for name in names]
    return np.take(np.array(codes, np.float64), which)


def _code(name: str, known: list[str]) -> int:
    position = bisect_left(known, name)
    return position if known[position : position + 1] == [name] else _unseen_code(name)


def _unseen_code(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=6).digest()
    return -1 - int.from_bytes(digest)
