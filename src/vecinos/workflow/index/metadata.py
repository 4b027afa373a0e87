"""The user's columns beside an index: found by id, added to and saved."""

import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.storage.fields import Record, require
from vecinos.tables import RawTable
from vecinos.tables.options import Dialect
from vecinos.tables.raw_table import STORED_ROW_NUMBERS
from vecinos.tables.values.columns import as_text, read_categories
from vecinos.tables.values.conversion import common_type, converted, sortable, widened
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

    def texts(self, name: str) -> pl.Series:
        if name not in self.frame.columns:
            return pl.repeat(None, self.frame.height, dtype=pl.String, eager=True)
        return self.written[name] if name in self.written else as_text(column_of(self.frame, name))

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

    @cached_property
    def _sorted(self) -> dict[str, tuple[pl.Series, Ints]]:
        return {}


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
    def of(cls, table: RawTable, id: str | None, ignored: Iterable[str] = ()) -> "Metadata":
        return cls((), id, {}, table.dialect, [*ignored]).extended(table)

    @cached_property
    def schema(self) -> pl.Schema:
        return _stacked(segment.frame.clear() for segment in self.segments).schema

    @property
    def table(self) -> RawTable:
        """All rows, as they were typed."""
        whole = _merged(self.segments)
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
        return replace(self, segments=(_merged(self.segments).take(positions),))

    def keyed_by(self, column: str | int) -> Self:
        table, whole = self.table, _merged(self.segments)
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

    def extended(self, table: RawTable) -> "Metadata":
        """With a copy of more rows. A column's type widens where a new cell needs that."""
        cells, columns, written = self, [], {}
        for name in (name for name in table.names if not STORED_ROW_NUMBERS.fullmatch(name)):
            cells, values = cells._admit(table, name)
            columns.append(values.alias("").gather(np.arange(len(table))).alias(name))
            given = column_of(table.cells, name)
            is_read = name in cells.types and given.dtype == pl.String
            if is_read and not given.equals(as_text(values)):
                written[name] = given
        held = self.schema.names() if self.segments else []
        if absent := [name for name in held if name not in table.names]:
            note(f"{table.source} lacks {listing(absent)}, so its rows have no values there")
        segments, last = [*cells.segments], Segment(pl.DataFrame(columns), written)
        while segments and segments[-1].frame.height < max(
            2 * last.frame.height, _SMALLEST_SEGMENT
        ):
            last = _merged([segments.pop(), last])
        return replace(cells, segments=(*segments, last))

    def _admit(self, table: RawTable, name: str) -> tuple["Metadata", pl.Series]:
        """A new column's values, and the cells with that column in a type that holds both."""
        held = self.schema.get(name) if self.segments else None
        if held is None or not any(
            name in s.frame and s.frame[name].count() for s in self.segments
        ):
            return self._admit_first(table, name)
        if name == self.id:
            values = read_ids(table, name)
        elif table.cells.schema[name] == pl.String:
            values = self.read(table, name, held)
        else:
            values = column_of(table.cells, name)
        alike = converted(values, held)
        if alike.null_count() == values.null_count():
            return self, alike
        if name != self.id and name in self.types and values.dtype == pl.String:
            if held.is_numeric():  # such as 007 after 12, which only text keeps apart from 7
                return self._with_column(name, lambda segment: segment.texts(name)), values
        elif name != self.id and (wider := common_type(column_of(self.frame(), name), values)):
            cells = self._with_column(name, lambda segment: widened(segment.frame[name], wider))
            return cells, widened(values, wider)
        row = (alike.is_null() & values.is_not_null()).arg_true()[0]
        place = f"{table.source}, line {table.lines[row]}, column {quote(name)}"
        cell = values[row : row + 1].to_list()[0]
        raise InputError(f"{place}: {quote(cell)} is not of its type, {held}")

    def _admit_first(self, table: RawTable, name: str) -> tuple["Metadata", pl.Series]:
        """The first values of a column decide its type."""
        values, types = column_of(table.cells, name), self.types
        if not table.has_types:
            column_type = ColumnType("category")
            try:
                values, column_type = table.natural(name), table.column(name).type
            except InputError:  # A column that is only shown may hold anything.
                values = (
                    values if values.dtype != pl.String else table.texts(name).replace("", None)
                )
            if table.cells.schema[name] == pl.String:
                types = types | {name: column_type}
        values = read_ids(table, name) if name == self.id else values
        if not self.segments or name not in self.schema:
            return replace(self, types=types), values
        if not values.count():
            return self, converted(values, self.schema[name])
        nulls = self._with_column(name, lambda s: values.clear(s.frame.height))
        return replace(nulls, types=types), values

    def read(self, table: RawTable, name: str, held: pl.DataType) -> pl.Series:
        """Text, as the column that holds this dtype reads it."""
        text = column_of(table.cells, name)
        if not (held.is_numeric() or held.is_temporal()):
            is_typed = table.has_types and name not in self.types
            return text if is_typed else text.str.strip_chars().replace(["", "?"], None)
        has_points = table.dialect.likely_decimal == "."
        if name not in self.types and has_points and text.str.contains(_UNAMBIGUOUS).all():
            exact = converted(text, held)
            if exact.null_count() == text.null_count():
                return exact
        zone = getattr(held, "time_zone", None)
        column_type = self.types.get(name) or ColumnType(
            "date" if held.is_temporal() else "number", zone=zone
        )
        values = table.natural(name, column_type)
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

    def description(self) -> Record:
        whole = _merged(self.segments)
        return {
            "cells": as_parquet(whole.frame),
            "written": as_parquet(pl.DataFrame(whole.written)),
            "types": [[name, asdict(column_type)] for name, column_type in self.types.items()],
            "dialect": asdict(self.dialect),
            "id": self.id,
            "ignored": self.ignored,
        }


def read_metadata(description: Record, n_rows: int) -> Metadata:
    """The reverse of `Metadata.description`."""
    frame, written = (from_parquet(description[key]) for key in ("cells", "written"))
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


def read_ids(table: RawTable, column: str | int) -> pl.Series:
    """A key column, which must tell every row from the others. Text such as 007 stays text."""
    name = table.find(column)
    ids = column_of(table.cells, name)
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


def _merged(segments: Iterable[Segment]) -> Segment:
    first, *others = segments = [*segments]
    if not others:
        return first
    names = dict.fromkeys(name for segment in segments for name in segment.written)
    written = {name: pl.concat([segment.texts(name) for segment in segments]) for name in names}
    return Segment(_stacked(segment.frame for segment in segments).rechunk(), written)


def _stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    first, *others = frames
    is_alike = all(frame.schema == first.schema for frame in others)
    return pl.concat([first, *others], how="vertical" if is_alike else "diagonal")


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
