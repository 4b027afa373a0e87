"""A table's cells as typed, and its columns parsed on request."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vecinos.encoding.vector_columns import holds_vectors
from vecinos.runtime.errors import Argument, InputError, Message, see
from vecinos.runtime.notes import note, warn
from vecinos.tables.formats.grid import Integers
from vecinos.tables.formats.sheets import Sheet
from vecinos.tables.options import Dialect, ReadOptions, as_list
from vecinos.tables.values.columns import (
    CellError,
    Column,
    Form,
    as_text,
    as_typed,
    is_plain,
    read_column,
)
from vecinos.tables.values.spellings import usual_spellings
from vecinos.tables.wording import listing, name_key, quote

STORED_ROW_NUMBERS = re.compile(r"__index_level_\d+__|__null_dask_index__")
_YEAR_2050 = 29_220  # in days. Polars reads the years 00 to 68 as of this century.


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
    has_types: bool = False  # as in `Grid`
    sheet: Sheet | None = None
    places: dict[str, int] = field(default_factory=dict)  # each column's in the sheet
    _read: dict[tuple[str, Form | None], Column] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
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

    @property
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
            if not isinstance(item, str):
                names.append(self.find(item))
                continue
            for part in [item] if self.match(item) else filter(str.strip, item.split(",")):
                span = re.fullmatch(r"\s*(\d{1,9})-(\d{1,9})\s*", part)
                if span and not self.match(part) and int(span[1]) <= int(span[2]):
                    names += map(self.find, range(int(span[1]), int(span[2]) + 1))
                else:
                    names.append(self.find(part))
        return list(dict.fromkeys(names))

    def column(self, name: str, form: Form | None = None) -> Column:
        """A column read in the given form, or in the one that its cells suggest."""
        if form is None and name in self._categorical:
            form = Form("category")
        if (name, form) not in self._read:
            with self._locating(name):
                column = read_column(self._cells(name), self.options, self.dialect, form)
            self._read[name, form] = self._read[name, column.form] = column
        return self._read[name, form]

    def use(self, name: str, form: Form) -> pl.Series:
        """The values of `column`, with notes on what the user should know of them."""
        if self.sheet and form == Form("number") and (signed := self.has_percent_sign(name)).any():
            stored = "as the workbook stores them: 25% is 0.25"
            warn(f"column {quote(name)} was learnt without a % sign, so it is read {stored}")
            numbers = self.column(name, Form("number", "%")).values
            return (numbers / 100).zip_with(signed, numbers)
        column = self.column(name, form)
        self._comment(name, column, form)
        return column.values

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, as Float64 with nulls where missing."""
        return self.use(name, Form("number", unit=None))

    def labels(self, name: str) -> pl.Series:
        """A column of classes, groups or ids, as strings with nulls where missing.

        Only empty cells, "?" and the user's `missing` words are missing. 1 and 1.0 are one label.
        """
        return self.use(name, Form("category"))

    def categories(self, name: str) -> pl.Series:
        """As `labels`, for values that repeat: a stray spelling is taken for the usual one."""
        values = self.labels(name)
        usual = usual_spellings(values, name, self.options.merge_spellings)
        return values.replace(usual) if usual else values

    def texts(self, name: str) -> pl.Series:
        """A column of free text, as typed, with "" for an empty cell."""
        with self._locating(name):
            return as_text(self._cells(name)).fill_null("")

    def has_percent_sign(self, name: str) -> pl.Series:
        return self.texts(name).str.contains("%", literal=True)

    def typed(self, *, quiet: bool = False) -> pl.DataFrame:
        """Every column in its natural type, or as typed if a cell of it cannot be read."""
        columns = {}
        for name in filterfalse(STORED_ROW_NUMBERS.fullmatch, self.names):
            columns[name] = cells = self._cells(name)
            try:
                column = self.column(name)
            except InputError as error:
                if is_plain(cells.dtype) and not quiet:
                    warn("a column is left as it was typed: ", error.message)
                continue
            if not quiet:
                self._comment(name, column, column.form)
            if name in self._categorical:
                columns[name] = column.values.cast(pl.Categorical)
            else:
                columns[name] = as_typed(cells, column)
        return pl.DataFrame(columns)

    def take(self, rows: ArrayLike) -> Self:
        """The table of these rows, given as indices or as a mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

    def _cells(self, name: str) -> pl.Series:
        # Nameless, since Polars takes a name such as * or ^c$ for a pattern.
        return self.cells.get_column(name).alias("")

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
            cells = self._cells(name)
            may_be_header = error.row == 0 and not self.has_header and cells.dtype == pl.String
            advice = Message("; if that line names the columns, give ", Argument("header", True))
            is_listed = isinstance(cells.dtype, pl.List | pl.Array)
            cell = f"{place}: {'the list' if is_listed else quote(cells[error.row])} "
            raise InputError(cell, error.message, advice if may_be_header else "") from None

    def _comment(self, name: str, column: Column, asked: Form) -> None:
        its = f"column {quote(name)}"
        if column.form.unit:
            note(f"{its} is read as numbers in {quote(column.form.unit)}")
        if "%" in (asked.unit, column.form.unit):
            bare = column.values.filter(~self.has_percent_sign(name)).abs()
            if bare.sum() and not (bare > 1).any():  # as a spreadsheet stores percentages
                read = "0.25 is read as 0.25%; if it stands for 25%, write it so"
                warn(f"{its} of {self.source} has fractions with no % sign: {read}")
        if column.form.kind == "date":
            order = f" in {column.form.date_order} order" if column.form.date_order else ""
            note(f"{its} holds dates or times{order}, which are counted in days")
            for cell in self._cells(name).filter(column.values >= _YEAR_2050).head(1):
                if isinstance(cell, str) and not re.search(r"\d{4}", cell):
                    warn(f"{its} has {quote(cell)}, read as after 2049; write its years in full")
        if column.form.kind == "category" and len(self) > 1:  # a one-row query must be quick
            values = column.values.drop_nulls().unique().sort()
            is_doubtful = values.str.to_lowercase().is_in(["na", "n/a", "nan", "null"])
            if words := values.filter(is_doubtful).to_list():
                note(f"{its} keeps {listing(words)} as a value, not a missing one", see("missing"))
