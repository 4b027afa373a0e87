"""The user's columns beside an index: found by id, and added to."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.tables import RawTable, Schema
from vecinos.tables.options import Dialect
from vecinos.tables.raw_table import STORED_ROW_NUMBERS
from vecinos.tables.values.columns import as_text, read_categories
from vecinos.tables.values.conversion import common_type, converted, sortable, widened
from vecinos.tables.values.spellings import folded
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import listing, quote
from vecinos.workflow.model.training_data import column_of

ABSENT = -1
_UNAMBIGUOUS = r"^-?[0-9]+(?:\.[0-9]+)?$|^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_SMALLEST_SEGMENT = 256  # rows; copying so few costs less than looking in them apart


@dataclass(frozen=True)
class Segment:
    frame: pl.DataFrame  # in natural types
    written: dict[str, pl.Series]  # as typed, the columns that `frame` spells otherwise
    _sorted: dict[str, tuple[pl.Series, Ints]] = field(default_factory=dict, init=False)  # ids
    _spellings: dict[str, pl.DataFrame] = field(default_factory=dict, init=False)

    @staticmethod
    def merged(segments: Sequence["Segment"]) -> "Segment":
        if len(segments) == 1:
            return segments[0]
        names = dict.fromkeys(name for segment in segments for name in segment.written)
        written = {name: pl.concat([segment.texts(name) for segment in segments]) for name in names}
        return Segment(_stacked(segment.frame for segment in segments).rechunk(), written)

    def texts(self, name: str) -> pl.Series:
        if name not in self.frame.columns:
            return pl.repeat(None, self.frame.height, dtype=pl.String, eager=True)
        return self.written[name] if name in self.written else as_text(column_of(self.frame, name))

    def spellings(self, name: str) -> pl.DataFrame:
        if name not in self._spellings:
            values = self.texts(name).unique()
            self._spellings[name] = pl.DataFrame({"value": values, "folded": folded(values)})
        return self._spellings[name]

    def take(self, rows: Ints) -> "Segment":
        written = {name: cells.gather(rows) for name, cells in self.written.items()}
        return Segment(self.frame[rows], written)

    def find(self, id: str, ids: pl.Series) -> Ints:
        """The last position of each id."""
        if id not in self._sorted:
            known = sortable(self.frame.get_column(id)).to_frame("id").with_row_index("at")
            known = known.sort("id", maintain_order=True)
            self._sorted[id] = known["id"].rechunk(), known["at"].to_numpy().astype(np.int64)
        known_ids, positions = self._sorted[id]
        places = known_ids.search_sorted(ids, "right").to_numpy().astype(np.int64).clip(1) - 1
        is_there = known_ids.gather(places).eq_missing(ids).to_numpy()
        return np.where(is_there, positions[places], ABSENT)


@dataclass(frozen=True)
class Metadata:
    """A row of cells for each position of a `Corpus`, in segments that merge as its do.

    Attributes
    ----------
    types : dict of str to ColumnType
        The types of the columns that were read from text. Later cells and filters go through them.
    ignored : list of str
        The columns that the index leaves out of any rows that it is given.
    """

    segments: tuple[Segment, ...]
    id: str | None = None
    types: dict[str, ColumnType] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)
    ignored: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: RawTable, id: str | None) -> "Metadata":
        return cls((), id, {}, table.dialect).extended(table, hidden=())

    def reading_as(self, schema: Schema) -> Self:
        """With the types of the compared columns, so that a new cell is shown as it is compared.

        A code such as -999 is missing only to the distance.
        """
        compared = {name: schema.types[name] for name in self.types.keys() & schema.types.keys()}
        shown = {name: replace(its, missing=()) for name, its in compared.items() if its.extent}
        return replace(self, types=self.types | shown)

    @cached_property
    def schema(self) -> pl.Schema:
        frames = [segment.frame.clear() for segment in self.segments]
        return _stacked(frames).schema if frames else pl.Schema()

    def spellings(self, name: str) -> pl.DataFrame:
        """Each distinct `value` of a column of text, and its `folded` form."""
        return pl.concat(segment.spellings(name) for segment in self.segments)

    @property
    def table(self) -> RawTable:
        """All rows, as they were typed."""
        whole = Segment.merged(self.segments)
        frame = whole.frame.with_columns(whole.texts(name).alias(name) for name in self.types)
        return RawTable(frame, "the index", self.dialect, has_types=not self.types)

    def take(self, positions: Ints) -> pl.DataFrame:
        if len(self.segments) == 1 or not self.schema:
            return self.segments[0].frame[positions] if self.schema else pl.DataFrame()
        order, parts, start = np.argsort(positions), [], 0
        for segment in self.segments:
            own = positions[order] - start
            parts.append(segment.frame[own[(own >= 0) & (own < segment.frame.height)]])
            start += segment.frame.height
        return _stacked(parts)[np.argsort(order)]

    def only(self, positions: Ints) -> Self:
        return replace(self, segments=(Segment.merged(self.segments).take(positions),))

    def keyed_by(self, column: str | int) -> Self:
        table, whole = self.table, Segment.merged(self.segments)
        ids = read_ids(replace(table, has_types=table.find(column) not in self.types), column)
        segment = replace(whole, frame=whole.frame.with_columns(ids))
        return replace(self, segments=(segment,), id=ids.name)

    def find(self, ids: pl.Series) -> Ints:
        """The position of the latest row with each id, or `ABSENT`."""
        id = str(self.id)
        if ids.dtype == pl.Boolean != self.schema[id]:
            raise InputError(f"expected ids from {quote(id)}, not a boolean mask")
        ids = sortable(converted(ids, self.schema[id]))
        positions, start = np.full(len(ids), ABSENT), 0
        for segment in self.segments if len(ids) else ():
            found = segment.find(id, ids)
            positions = np.where(found == ABSENT, positions, start + found)
            start += segment.frame.height
        return positions

    def extended(self, table: RawTable, hidden: Container[str | None]) -> "Metadata":
        """With a copy of more rows, but for their `hidden` columns. The ids are always kept.

        A column's type widens where a new cell needs that.
        """
        if table.has_types and table.options.missing:  # its text may hold the user's marks
            table = replace(table, has_types=False)
        metadata, columns, written = self, [], {}
        for name, dtype in table.cells.schema.items():
            is_unwanted = name in hidden or dtype == pl.Object or STORED_ROW_NUMBERS.fullmatch(name)
            if is_unwanted and name != self.id:
                continue
            metadata, values = metadata._admit(table, name)
            columns.append(values.alias("").gather(np.arange(len(table))).alias(name))
            is_read = name in metadata.types and dtype == pl.String
            if is_read and not table.cells_of(name).equals(as_text(values)):
                written[name] = table.cells_of(name)
        if absent := [name for name in self.schema if name not in table.names]:
            note(f"{table.source} lacks {listing(absent)}, so its rows have no values there")
        segments, last = [*metadata.segments], Segment(pl.DataFrame(columns), written)
        while segments and len(segments[-1].frame) < max(2 * len(last.frame), _SMALLEST_SEGMENT):
            last = Segment.merged([segments.pop(), last])
        return replace(metadata, segments=(*segments, last))

    def _admit(self, table: RawTable, name: str) -> tuple["Metadata", pl.Series]:
        """A new column's values, and the metadata with that column in a type that holds both."""
        if not any(name in each.frame and each.frame[name].count() for each in self.segments):
            return self._admit_first(table, name)
        held, values = self.schema[name], table.cells_of(name)
        if name == self.id:
            values = read_ids(table, name)
        elif values.dtype == pl.String:
            values = self.read(table, name, held)
        alike = converted(values, held)
        if alike.null_count() == values.null_count():
            return self, alike
        if name != self.id and name in self.types and values.dtype == pl.String:
            if held.is_numeric():  # such as 007 after 12, which only text keeps apart from 7
                return self._with_column(name, lambda segment: segment.texts(name)), values
        elif name != self.id and (wider := common_type(column_of(self.frame(), name), values)):
            metadata = self._with_column(name, lambda segment: widened(segment.frame[name], wider))
            return metadata, widened(values, wider)
        row = (alike.is_null() & values.is_not_null()).arg_true()[0]
        place = f"{table.source}, line {table.lines[row]}, column {quote(name)}"
        cell = values[row : row + 1].to_list()[0]
        raise InputError(f"{place}: {quote(cell)} is not of its type, {held}")

    def _admit_first(self, table: RawTable, name: str) -> tuple["Metadata", pl.Series]:
        """The first values of a column decide its type."""
        values, types = table.cells_of(name), self.types
        if not table.has_types:
            column_type, is_text = ColumnType("category"), values.dtype == pl.String
            try:
                values, column_type = table.natural(name), table.column(name).type
            except InputError:  # A column that is only shown may hold anything.
                values = table.texts(name).replace("", None) if is_text else values
            if is_text:
                types = types | {name: column_type}
        values = read_ids(table, name) if name == self.id else values
        if name not in self.schema:
            return replace(self, types=types), values
        if not values.count():
            return self, converted(values, self.schema[name])
        nulls = self._with_column(name, lambda s: values.clear(s.frame.height))
        return replace(nulls, types=types), values

    def read(self, table: RawTable, name: str, held: pl.DataType) -> pl.Series:
        """Text, as the column that holds this dtype reads it."""
        text = table.cells_of(name)
        if not (held.is_numeric() or held.is_temporal()):
            is_typed = table.has_types and name not in self.types
            return text if is_typed else text.str.strip_chars().replace(["", "?"], None)
        has_points = table.dialect.likely_decimal == "."
        if name not in self.types and has_points and text.str.contains(_UNAMBIGUOUS).all():
            exact = converted(text, held)
            if exact.null_count() == text.null_count():
                return exact
        zone = getattr(held, "time_zone", None)
        of_dtype = ColumnType("date" if held.is_temporal() else "number", zone=zone)
        values = table.natural(name, self.types.get(name, of_dtype))
        return values.cast(pl.Datetime("ms")).dt.replace_time_zone("UTC") if zone else values

    def _with_column(self, name: str, values_of: Any) -> "Metadata":
        segments = [
            replace(segment, frame=segment.frame.with_columns(values_of(segment).alias(name)))
            if name in segment.frame
            else segment
            for segment in self.segments
        ]
        return replace(self, segments=tuple(segments))

    def frame(self) -> pl.DataFrame:
        """All rows, in natural types."""
        return _stacked(segment.frame for segment in self.segments)


def read_ids(table: RawTable, column: str | int) -> pl.Series:
    """A key column, which must tell every row from the others. Text such as 007 stays text."""
    name = table.find(column)
    ids = table.cells_of(name)
    if not table.has_types:
        ids = read_categories(table.texts(name), ())
        whole = ids.cast(pl.Int64, strict=False)
        ids = whole if whole.cast(pl.String).equals(ids) else ids
    if ids.dtype.is_nested() or ids.dtype == pl.Object:
        raise InputError(Argument("id"), f" names {quote(name)}, which holds no single values")
    ids = ids.fill_nan(None) if ids.dtype.is_float() else ids
    if ids.has_nulls() or ids.n_unique() < len(ids):
        first = ids.filter(ids.is_null() | ids.is_duplicated())[0]
        fault = "a row with no id" if first is None else f"{quote(first)} more than once"
        raise InputError(Argument("id"), f" names {quote(name)}, which has {fault}")
    return ids.alias(name)


def _stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    first, *others = frames
    is_alike = all(frame.schema == first.schema for frame in others)
    return pl.concat([first, *others], how="vertical" if is_alike else "diagonal")
