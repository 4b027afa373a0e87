"""A table that has been read: its cells as typed, and its columns on request."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vecinos.runtime.errors import InputError
from vecinos.tables.columns import CellError, Column, Form, as_text, read_column
from vecinos.tables.grid import Integers
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.wording import listing, name_key, quote


@dataclass(eq=False)
class Table:
    """Rows of cells under unique column names.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    path : Path or None
        The file, or None for standard input.
    cells : polars.DataFrame
        The cells as typed: strings, unless the format has types of its own.
    lines : ndarray of shape (n_rows,)
        Each row's line in the file, from 1.
    unnamed : frozenset of str
        Columns that the file does not name. They are called column_1, column_2 and so on.
    declared_target : str or None
        The column that a KEEL file names as its output.
    notes, warnings : list of str
        What was decided, and what the user should look at. They grow as columns are read.
    """

    source: str
    path: Path | None
    cells: pl.DataFrame
    lines: Integers
    unnamed: frozenset[str]
    dialect: Dialect
    options: ReadOptions
    declared_target: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _read: dict[tuple[str, Form | None], Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.cells.height

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns

    @property
    def has_header(self) -> bool:
        return len(self.unnamed) < len(self.names)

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

    def find_all(self, columns: Iterable[str]) -> list[str]:
        """As `find`, where each item may also be a list such as "age,7,10-12"."""
        names: list[str] = []
        for item in columns:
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
                column = read_column(self.cells.get_column(name), self.options, self.dialect, form)
            self._read[name, form] = self._read[name, column.form] = column
        return self._read[name, form]

    def use(self, name: str, form: Form) -> pl.Series:
        """The values of `column`, with what the user should know of them added to the notes."""
        column = self.column(name, form)
        self._comment(name, column, form)
        return column.values.alias(name)

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, as Float64 with nulls for gaps."""
        return self.use(name, Form("number", unit=None))

    def labels(self, name: str) -> pl.Series:
        """A column of classes, groups or ids, as strings with nulls for gaps.

        Only empty cells, "?" and the user's `missing` words are gaps. 1 and 1.0 are one label.
        """
        return self.use(name, Form("category"))

    def texts(self, name: str) -> pl.Series:
        """A column of free text, as typed, with "" for an empty cell."""
        with self._locating(name):
            return as_text(self.cells.get_column(name)).fill_null("")

    def take(self, rows: ArrayLike) -> Self:
        """The table of these rows, given as indices or as a mask. It shares this one's notes."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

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
            message = f"{place}: {quote(self.cells[error.row, name])} {error}"
            if error.row == 0 and not self.has_header and self.cells[name].dtype == pl.String:
                message += " (if that line names the columns, use --header)"
            raise InputError(message) from None

    def _comment(self, name: str, column: Column, asked: Form) -> None:
        def add(messages: list[str], message: str) -> None:
            if (message := f"column {quote(name)} {message}") not in messages:
                messages.append(message)

        if column.form.unit:
            add(self.notes, f"is read as numbers in {quote(column.form.unit)}")
        if "%" in (asked.unit, column.form.unit):
            is_bare = ~self.texts(name).str.contains("%", literal=True)
            bare = column.values.filter(is_bare).abs()
            if bare.sum() and not (bare > 1).any():  # as a spreadsheet stores percentages
                add(self.warnings, "has fractions with no % sign: 0.25 is read as 0.25%, not 25%")
        if column.form.kind == "date":
            order = f" in {column.form.date_order} order" if column.form.date_order else ""
            add(self.notes, f"holds dates or times{order}, which are counted in days")
        if column.form.kind == "category":
            values = column.values.drop_nulls().unique().sort()
            folded = (
                values.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\.$|['’]", "")
            )
            if twins := values.filter(folded.is_duplicated()).to_list():
                shown = listing(sorted(twins, key=str.lower), 4)
                add(
                    self.warnings,
                    f"has values that differ only by case or punctuation, kept apart: {shown}",
                )
            if words := values.filter(folded.is_in(["na", "n/a", "nan", "null"])).to_list():
                add(self.notes, f"keeps {listing(words)} as a value (--missing makes it a gap)")
