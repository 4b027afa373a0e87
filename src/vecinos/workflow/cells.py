"""The user's columns beside an index: found by id, filtered, and added to."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from uuid import UUID

import numpy as np
import polars as pl

from vecinos.encoding.arguments import python_value
from vecinos.encoding.containers import is_frame
from vecinos.runtime.arrays import Bools, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import warn
from vecinos.tables import RawTable
from vecinos.tables.raw import STORED_ROW_NUMBERS
from vecinos.tables.values.columns import read_categories
from vecinos.tables.wording import listing, quote

ABSENT = -1
_SMALLEST_SEGMENT = 256  # rows; copying so few costs less than looking in them apart


@dataclass(frozen=True)
class _Segment:
    table: RawTable
    id: str | None

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A frame's or a Parquet file's own types, or those that a text file's cells suggest."""
        table = self.table
        if table.has_types:
            kept = (c for c in table.cells if not STORED_ROW_NUMBERS.fullmatch(c.name))
            return pl.DataFrame([column.rechunk() for column in kept])
        frame = table.typed(quiet=True).rechunk()
        return frame if self.id is None else frame.with_columns(read_ids(table, self.id))

    @cached_property
    def _sorted_ids(self) -> tuple[pl.Series, Ints]:
        ids = _sortable(self.frame.get_column(str(self.id))).to_frame("id").with_row_index("at")
        ids = ids.sort("id", maintain_order=True)
        return ids["id"].rechunk(), ids["at"].to_numpy().astype(np.int64)

    def find(self, ids: pl.Series) -> Ints:
        """The last position of each id."""
        known, positions = self._sorted_ids
        places = known.search_sorted(ids, "right").to_numpy().astype(np.int64).clip(1) - 1
        is_there = known.gather(places).eq_missing(ids).to_numpy()
        return np.where(is_there, positions[places], ABSENT)


@dataclass(frozen=True)
class Cells:
    """A row of cells for each position of a `Corpus`, in segments that merge as its do."""

    segments: tuple[_Segment, ...]
    id: str | None

    @classmethod
    def of(cls, table: RawTable, id: str | None) -> Self:
        return cls((_Segment(table, id),), id)

    @property
    def table(self) -> RawTable:
        """All rows, and as they were typed until more are added."""
        first = self.segments[0].table
        return first if len(self.segments) == 1 else self._typed(self._frame())

    @cached_property
    def schema(self) -> pl.Schema:
        return _stacked(segment.frame.clear() for segment in self.segments).schema

    def take(self, positions: Ints) -> pl.DataFrame:
        if len(self.segments) == 1 or not self.schema:
            return self.segments[0].frame[positions] if self.schema else pl.DataFrame()
        order, parts, start = np.argsort(positions), [], 0
        for segment in self.segments:
            own = positions[order] - start
            parts.append(segment.frame[own[(own >= 0) & (own < len(segment.table))]])
            start += len(segment.table)
        return _stacked(parts)[np.argsort(order)]

    def only(self, positions: Ints) -> Self:
        return self.of(self._typed(self.take(positions)), self.id)

    def find(self, ids: pl.Series) -> Ints:
        """The position of the latest row with each id, or `ABSENT`."""
        if ids.dtype == pl.Boolean != self.schema[str(self.id)]:
            raise InputError(f"expected ids from {quote(self.id)}, not a boolean mask")
        ids = _sortable(_converted(ids, self.schema[str(self.id)]))
        positions, start = np.full(len(ids), ABSENT), 0
        for segment in self.segments if len(ids) else ():
            found = segment.find(ids)
            positions = np.where(found == ABSENT, positions, start + found)
            start += len(segment.table)
        return positions

    def conformed(self, table: RawTable) -> pl.DataFrame:
        """New rows in the types of those held. Integers make room for fractions, but not as ids."""
        columns = []
        for cells in _Segment(table, self.id).frame:
            name, dtype = cells.name, self.schema.get(cells.name, pl.Null())
            if dtype == pl.String and not table.has_types and name != self.id:
                cells = table.cells.get_column(name)
            converted = cells if dtype == pl.Null else _converted(cells, dtype)
            if converted.null_count() > cells.null_count():
                if name == self.id or not (dtype.is_numeric() and cells.dtype.is_numeric()):
                    row = (converted.is_null() & cells.is_not_null()).arg_true()[0]
                    place = f"{table.source}, line {table.lines[row]}, column {quote(name)}"
                    raise InputError(f"{place}: {quote(cells[row])} is not of its type, {dtype}")
                converted = cells
            columns.append(converted.alias(name))
        if absent := [name for name in self.schema if name not in table.names]:
            warn(f"{table.source} lacks {listing(absent)}, so its rows have no values there")
        return pl.DataFrame(columns)

    def extended(self, frame: pl.DataFrame) -> "Cells":
        segments = [*self.segments]
        while segments and len(segments[-1].table) < max(2 * frame.height, _SMALLEST_SEGMENT):
            frame = _stacked([segments.pop().frame, frame])
        return Cells((*segments, _Segment(self._typed(frame), self.id)), self.id)

    def mask(self, where: Any) -> Bools:
        """The rows that pass a filter. A condition on a missing value is not met."""
        if not isinstance(where, Mapping | pl.Expr):
            takes = " takes a dict of columns and values, or a Polars expression, not "
            raise InputError(Argument("where"), takes + type(where).__name__)
        try:
            return self._evaluate(where) if isinstance(where, pl.Expr) else self._match(where)
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(Argument("where"), f" cannot be evaluated: {cause}") from None

    def _match(self, where: Mapping[str, Any]) -> Bools:
        mask = np.ones(sum(len(segment.table) for segment in self.segments), bool)
        for name, wanted in where.items():
            if name not in self.schema:
                kept = f"which is none of the columns kept: {listing([*self.schema])}"
                raise InputError(Argument("where"), f" names {quote(name)}, {kept}")
            mask &= _is_among(self._frame().get_column(name), as_series(wanted))
        return mask

    def _evaluate(self, condition: pl.Expr) -> Bools:
        frame = self._frame()
        passes = frame.select(condition)
        if passes.dtypes != [pl.Boolean] or passes.height not in (1, frame.height):
            raise InputError(Argument("where"), " must give True or False for each row")
        return np.broadcast_to(passes.to_series().fill_null(False).to_numpy(), frame.height).copy()

    def _frame(self) -> pl.DataFrame:
        return _stacked(segment.frame for segment in self.segments)

    def _typed(self, frame: pl.DataFrame) -> RawTable:
        return RawTable(frame, "the index", self.segments[0].table.dialect, has_types=True)


def read_ids(table: RawTable, name: str) -> pl.Series:
    """A key column, which must tell every row from the others. Text such as 007 stays text."""
    ids = table.cells.get_column(name).alias("")
    if not table.has_types:
        ids = read_categories(table.texts(name), ())
        whole = _converted(ids, pl.Int64())
        ids = ids if whole.has_nulls() else whole
    if ids.dtype.is_nested() or ids.dtype == pl.Object:
        raise InputError(Argument("id"), f" names {quote(name)}, which holds no single values")
    ids = ids.fill_nan(None) if ids.dtype.is_float() else ids
    if ids.has_nulls() or ids.n_unique() < len(ids):
        first = ids.filter(ids.is_null() | ids.is_duplicated())[0]
        fault = "a row with no id" if first is None else f"{quote(first)} more than once"
        raise InputError(Argument("id"), f" names {quote(name)}, which has {fault}")
    return ids.alias(name)


def as_series(values: Any) -> pl.Series:
    """One value or several, as a column."""
    if isinstance(values, pl.Series):
        return values.alias("")
    is_one = isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable)
    cells = [*map(python_value, [values] if is_one or is_frame(values) else values)]
    for kind in {*map(type, cells)} - {bytes}:
        if is_frame(values) or (issubclass(kind, Iterable | pl.Expr) and not issubclass(kind, str)):
            raise InputError(f"expected one value or a list of single values, not {kind.__name__}")
    return pl.Series(
        [str(cell) if isinstance(cell, UUID) else cell for cell in cells], strict=False
    )


def _converted(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The values in another type, with a null for each that has no equal there."""
    if values.dtype == dtype:
        return values
    values = _sortable(values.alias(""))
    is_text = values.dtype == pl.String
    with suppress(pl.exceptions.PolarsError):
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            return values.cast(pl.String).cast(dtype, strict=False)
        if is_text and dtype == pl.Boolean:
            truths = {"true": True, "false": False}
            return values.str.to_lowercase().replace_strict(
                truths, default=None, return_dtype=dtype
            )
        if is_text and dtype.is_temporal():
            values = values.str.to_time() if dtype == pl.Time else values.str.to_datetime()
            return _converted(values, dtype)
        if values.dtype.is_temporal() == dtype.is_temporal():
            cast = values.cast(dtype, strict=False)
            if dtype.is_integer() or dtype in (pl.Boolean, pl.Date):
                cast = cast.scatter((cast.cast(values.dtype) != values).arg_true(), None)
            return cast
    return pl.Series([None] * len(values), dtype=dtype)


def _sortable(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values


def _is_among(column: pl.Series, wanted: pl.Series) -> Bools:
    """Whether each cell is one of the values. A list, such as one of tags, needs to hold one."""
    cells, dtype = column.alias(""), getattr(column.dtype, "inner", column.dtype)
    values = _converted(wanted, dtype)
    is_other_kind = wanted.dtype == pl.String or wanted.dtype.is_temporal() != dtype.is_temporal()
    if is_other_kind and dtype not in (pl.Enum, pl.Null):
        for value in wanted.filter(values.is_null()).drop_nulls():
            has = f" has {quote(value)}, but column {quote(column.name)} holds {dtype}"
            raise InputError(Argument("where"), has)
    listed = values.drop_nulls().implode()
    if isinstance(cells.dtype, pl.List | pl.Array):
        passes = cells.cast(pl.List(dtype)).list.eval(pl.element().is_in(listed)).list.any()
    else:
        passes = cells == values[0] if values.count() == len(values) == 1 else cells.is_in(listed)
    return np.asarray(passes.fill_null(wanted.has_nulls()).to_numpy())


def _stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    first, *others = frames
    is_alike = all(frame.schema == first.schema for frame in others)
    return pl.concat([first, *others], how="vertical" if is_alike else "diagonal_relaxed")
