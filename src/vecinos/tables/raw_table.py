"""A table's cells as typed, and its columns parsed on request."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Self, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vecinos.encoding.arguments import as_list
from vecinos.encoding.vector_columns import holds_vectors
from vecinos.runtime.errors import Argument, InputError, Message, Private, see
from vecinos.runtime.notes import note, warn
from vecinos.tables.formats.grid import Integers
from vecinos.tables.formats.sheets import Place, Sheet
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.values.columns import as_text, is_plain, read_column
from vecinos.tables.values.missing import codes_beyond, codes_in, without_codes
from vecinos.tables.values.natural import as_natural
from vecinos.tables.values.readings import DECIMAL_DOUBT
from vecinos.tables.values.spellings import usual_spellings
from vecinos.tables.values.types import CellError, ColumnContext, ColumnType, TypedColumn
from vecinos.tables.wording import listing, name_key, quote

STORED_ROW_NUMBERS = re.compile(r"__index_level_\d+__|__null_dask_index__")
_UNSAVED_FORMULA = Message(
    "is a formula with no saved value; open the workbook in a spreadsheet, and save it",
    see("ignore"),
)


@dataclass(eq=False)
class RawTable:
    """Rows of cells under unique column names."""

    cells: pl.DataFrame  # as typed: strings, unless the format has types of its own
    source: str  # what messages call the table
    dialect: Dialect = field(default_factory=Dialect)
    options: ReadOptions = field(default_factory=ReadOptions)
    lines: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # each row's, from 1
    path: Path | None = None
    unnamed: frozenset[str] = frozenset()  # column_1, column_2 and so on
    index: frozenset[str] = frozenset()  # the columns that hold a pandas frame's index
    declared_target: str | None = None  # the default target, if it is not the last column
    declared_weight: str | None = None  # the column of the rows' weights, by the file's word
    has_types: bool = False  # as in `CellGrid`
    sheet: Sheet | None = None
    places: dict[str, int] = field(default_factory=dict)  # each column's in the sheet

    def __post_init__(self) -> None:
        self._read: dict[tuple[str, ColumnType | None], TypedColumn] = {}
        if not len(self.lines):
            self.lines = np.arange(1, len(self) + 1)

    def __len__(self) -> int:
        return self.cells.height

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns

    @property
    def has_header(self) -> bool:
        return len(self.unnamed) < len(self.names)

    @property
    def plain_names(self) -> list[str]:
        """The columns with one number, date or text in each cell."""
        return [name for name, dtype in self.cells.schema.items() if is_plain(dtype)]

    @cached_property
    def vectors(self) -> list[str]:
        """The columns that hold lists of numbers."""
        return [cells.name for cells in self.cells if holds_vectors(cells)]

    def lists_filled_cells(self, name: str) -> bool:
        """Whether this is the column that `fill` adds, whose cells name other columns."""
        if not re.fullmatch(r"filled(?:_\d+)?", name) or name not in self.plain_names:
            return False
        listed = ", ".join(self.texts(name).unique()).split(", ")
        return {*map(name_key, listed)} <= {"", *map(name_key, ", ".join(self.names).split(", "))}

    def match(self, name: str) -> str | None:
        """The column of this name, or the only one that differs from it in case or spacing."""
        alike = self._names_by_key.get(name_key(name), [])
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None

    def find(self, column: str | int) -> str:
        """The name of a column given by name or by position from 1. A name wins over a position."""
        text = str(column).strip()
        if isinstance(column, str) and (name := self.match(text)):
            return name
        if re.fullmatch(r"\d{1,9}", text) and 1 <= int(text) <= len(self.names):
            return self.names[int(text) - 1]
        close = difflib.get_close_matches(text, self.names, n=1)
        raise InputError(
            f"{self.source} has no column {quote(text)}"
            + (f" (did you mean {quote(close[0])}?)" if close else "")
            + f"; give a position from 1 to {len(self.names):,} or one of {listing(self.names)}"
        )

    def find_all(self, columns: str | int | Iterable[str | int] | None) -> list[str]:
        """As `find`, for any number of columns. Each may also be a list such as "age,7,10-12"."""
        names: list[str] = []
        for item in as_list(columns):
            if not isinstance(item, str) or self.match(item):
                names.append(self.find(item))
                continue
            for part in filter(str.strip, item.split(",")):
                span = re.fullmatch(r"\s*(\d{1,9})-(\d{1,9})\s*", part)
                if span and not self.match(part) and int(span[1]) <= int(span[2]):
                    names += map(self.find, range(int(span[1]), int(span[2]) + 1))
                else:
                    names.append(self.find(part))
        return list(dict.fromkeys(names))

    def cells_of(self, name: str) -> pl.Series:
        """A column as typed. It is nameless, since Polars takes a name such as * for a pattern."""
        return self.cells.get_column(name).alias("")

    def column(self, name: str, column_type: ColumnType | None = None) -> TypedColumn:
        """A column read as a type that was learnt, or as the one that its cells suggest."""
        if column_type is None and name in self._categorical:
            column_type = ColumnType("category")
        if (name, column_type) not in self._read:
            is_workbook = self.sheet is not None
            context = ColumnContext(
                name, column_type, self.options, self.dialect, is_workbook, self.has_types
            )
            with self._locating(name):
                if self.sheet:
                    self._refuse(name, self.sheet.formulas, _UNSAVED_FORMULA)
                column = read_column(self.cells_of(name), context)
                if self.sheet and column.type.kind == "number":
                    self._refuse(name, self.sheet.doubts, DECIMAL_DOUBT)
            self._read[name, column_type] = self._read[name, column.type] = column
        return self._read[name, column_type]

    def learn(self, name: str, finds_codes: bool = True) -> ColumnType:
        """The type of a column that a model computes on, with its range and its missing codes."""
        column = self.column(name)
        if column.type.kind != "number" or not column.values.count():
            return column.type
        codes = codes_in(column.values) if finds_codes else ()
        values = without_codes(column.values, codes)
        low, high = cast(tuple[float, float], (values.min(), values.max()))
        column_type = replace(column.type, extent=(low, high), missing=codes)
        self._read[name, column_type] = TypedColumn(column_type, values)
        return column_type

    def use(self, name: str, column_type: ColumnType) -> pl.Series:
        """The values of `column`, with notes on what the user should know of them."""
        column = self.column(name, column_type)
        self._comment(name, column)
        if column_type.extent is None:
            return column.values
        codes = codes_beyond(column.values, column_type.extent)
        for code in *column_type.missing, *codes:
            apart = f"{code:.10g} stands far from the numbers of {quote(name)}, and is read as"
            note(f"{apart} a missing value", see("keep"))
        return without_codes(column.values, codes)

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, as Float64 with nulls where missing."""
        return self.use(name, ColumnType("number", unit=None))

    def labels(self, name: str) -> pl.Series:
        """A column of classes, groups or ids, as strings with nulls where missing.

        Only empty cells, "?" and the user's `missing` words are missing. 1 and 1.0 are one label.
        """
        return self.use(name, ColumnType("category"))

    def categories(self, name: str) -> pl.Series:
        """As `labels`, for values that repeat: a variant spelling is taken for the usual one."""
        values = self.labels(name)
        usual = usual_spellings(values, name, self.options.merge_spellings)
        return values.replace(usual) if usual else values

    def texts(self, name: str) -> pl.Series:
        """A column of free text, as typed, with "" for an empty cell."""
        with self._locating(name):
            return as_text(self.cells_of(name)).fill_null("")

    def natural(self, name: str, column_type: ColumnType | None = None) -> pl.Series:
        """A column as numbers, dates or booleans where that loses nothing, and else as typed."""
        column = self.column(name, column_type)
        if column_type is None and name in self._categorical:
            return column.values.cast(pl.Categorical)
        return as_natural(self.cells_of(name), column)

    def for_writing(self, name: str) -> TypedColumn:
        """`natural`, for written numbers and dates. Any other column stays as it is, as text."""
        cells = self.cells_of(name)
        with suppress(InputError):
            if cells.dtype == pl.String and not self.has_types:
                column_type, natural = self.column(name).type, self.natural(name)
                if natural.dtype != pl.String and column_type.kind != "category":
                    return TypedColumn(column_type, natural)
        return TypedColumn(ColumnType("text"), cells)

    def typed(self) -> pl.DataFrame:
        """Every column in its natural type, or as typed if a cell of it cannot be read."""
        columns = {}
        for name in filterfalse(STORED_ROW_NUMBERS.fullmatch, self.names):
            try:
                columns[name] = self.natural(name)
                self._comment(name, self.column(name))
            except InputError as error:
                columns[name] = self.cells_of(name)
                if is_plain(columns[name].dtype):
                    warn("a column is left as it was typed: ", Private(error.message))
        return pl.DataFrame(columns)

    def with_column(self, name: str, cells: pl.Series) -> Self:
        """The table with one more column, or with other cells in one that it has."""
        return replace(self, cells=self.cells.with_columns(cells.alias(name)))

    def take(self, rows: ArrayLike) -> Self:
        """The table of these rows, given as indices or as a mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

    def _refuse(self, name: str, cells: Collection[Place], problem: str) -> None:
        """Raise for the first row of a column that is one of these cells of the sheet."""
        lines = [row + 1 for row, column in cells if column == self.places.get(name)]
        if lines and (is_among := np.isin(self.lines, lines)).any():
            raise CellError(int(is_among.argmax()), problem)

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[name_key(name)].append(name)
        return names

    @cached_property
    def _categorical(self) -> set[str]:
        return set(self.find_all(self.options.categorical))

    @contextmanager
    def _locating(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            place = f"{self.source}, line {self.lines[error.row]}, column {quote(name)}"
            cells = self.cells_of(name)
            may_be_header = error.row == 0 and not self.has_header and cells.dtype == pl.String
            advice = Message("; if that line names the columns, give ", Argument("header", True))
            is_listed = isinstance(cells.dtype, pl.List | pl.Array)
            cell = f"{place}: {'the list' if is_listed else quote(cells[error.row])} "
            raise InputError(cell, error.message, advice if may_be_header else "") from None

    def _comment(self, name: str, column: TypedColumn) -> None:
        its = f"column {quote(name)}"
        if column.type.unit:
            note(f"{its} is read as numbers in {quote(column.type.unit)}")
        if column.type.has_magnitudes:
            note(f"{its} is read with K as thousands, M as millions and B as billions")
        if column.type.kind == "date":
            order = f" in {column.type.date_order} order" if column.type.date_order else ""
            note(f"{its} holds dates or times{order}, which are counted in days")
        if column.type.kind == "category" and len(self) > 1:  # a one-row query must be quick
            values = column.values.unique().drop_nulls().sort()
            is_doubtful = values.str.to_lowercase().is_in(["na", "n/a", "nan", "null"])
            if words := values.filter(is_doubtful).to_list():
                note(f"{its} keeps {listing(words)} as a value, not a missing one", see("missing"))
