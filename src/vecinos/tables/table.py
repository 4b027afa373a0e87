"""The public table, and the one way from any kind of table to its cells."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Any

import polars as pl

from vecinos.runtime.errors import Message
from vecinos.runtime.files import StrPath
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.notes import collecting
from vecinos.tables import limits
from vecinos.tables.formats.grid import CellGrid
from vecinos.tables.options import ReadOptions
from vecinos.tables.raw_table import RawTable
from vecinos.tables.reading import lay_out, read_grid
from vecinos.tables.schema import Schema
from vecinos.tables.writing import is_workbook

TableLike = Any  # a path, a Table, a pandas or Polars frame, a matrix, a dict or a list of dicts


class Table:
    """A table that `read_table` has read. Pass it wherever a table is taken.

    Attributes
    ----------
    frame : polars.DataFrame
        Numbers as numbers, dates as dates, and missing values as nulls. Codes such as 08001 stay
        text, and so does a column with a cell that cannot be read, with a warning.
    notes : list of str
        What was read, skipped and decided.
    """

    def __init__(self, source: Any, options: ReadOptions) -> None:
        self._source, self._options = source, options

    @property
    def frame(self) -> pl.DataFrame:
        return self._typed[0]

    @property
    def notes(self) -> list[Message]:
        return self._typed[1]

    def __len__(self) -> int:
        return self.frame.height

    def __repr__(self) -> str:
        return "\n".join([repr(self.frame), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        # These classes keep MathJax from reading $5 and $9 as a formula.
        plain = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{plain}{self.frame._repr_html_()}<ul>{notes}</ul></div>"

    @cached_property
    def _grid(self) -> CellGrid:
        return read_grid(self._source, self._options)

    @cached_property
    def _typed(self) -> tuple[pl.DataFrame, list[Message]]:
        with collecting() as notes:
            return open_table(self).typed(), notes


def read_table(
    source: TableLike,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    missing: str | float | Iterable[str | float] = (),
    categorical: str | int | Iterable[str | int] = (),
    date_order: str | None = None,
    merge_spellings: bool | None = None,
    skip_totals: bool | None = None,
) -> Table:
    r"""Read a table as the commands do. The keywords decide what a file leaves open.

    Parameters
    ----------
    source : path, Table, or pandas or Polars frame
        Delimited text, xlsx, xls, ods, Parquet, ARFF, KEEL or .npy, perhaps in gzip. The content
        tells the format. "-" is standard input.
    delimiter : str, optional
        One character, or "tab", "space", "comma" or "semicolon". A run of spaces counts as one.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    header : bool, optional
        Whether the first row names the columns.
    skip_rows : int, optional
        Lines to pass over. When given, even as 0, the table starts right after them.
    encoding : str, optional
        Any text encoding that Python knows.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    missing : str, number or list of them
        Cells that stand for a missing value, besides empty ones and "?".
    categorical : str, int or list of them
        Columns that hold categories whatever they look like, by name or by position from 1.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/03.
    merge_spellings : bool, optional
        Whether a model that learns from this table takes categories that differ only by case,
        accents, width or a final stop for one. By default it does where they seem to be slips.
    skip_totals : bool, optional
        True skips every row called Total, and False none. By default their sums decide.

    Raises
    ------
    ValueError
        If the file cannot be read. The message names the line, and the keyword that decides it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from vecinos import read_table
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "weights.csv")
    ...     _ = path.write_text("Survey\npeso;clase\n1,5;a\n2,25;b\n")
    ...     table = read_table(path)
    >>> table.frame.rows()
    [(1.5, 'a'), (2.25, 'b')]
    >>> table.notes[1]
    "skipped 1 row above the table, from line 1: 'Survey' (see skip_rows=...)"
    """
    options = ReadOptions(
        delimiter, decimal, header, skip_rows, encoding, sheet, missing, categorical, date_order
    )
    options = replace(options, merge_spellings=merge_spellings, skip_totals=skip_totals)
    if isinstance(source, Table):
        if not options.given():
            return source
        source, options = source._source, replace(source._options, **options.given())
    table = Table(source, options)
    open_table(table).find_all(options.categorical)  # Bad input is refused here, not later.
    return table


def open_table(table: TableLike, schema: Schema | None = None) -> RawTable:
    """The cells of any kind of table: as new data, if there is a training table's `schema`."""
    check_polars_works()
    if isinstance(table, RawTable):
        return table
    if not isinstance(table, Table):
        table = Table(table, ReadOptions())
    return lay_out(table._source, table._grid, table._options, schema)


def check_room(destination: StrPath | None, rows: Table | int) -> None:
    """Refuse a workbook for more rows than it holds, before the work of making them."""
    if not (destination and is_workbook(destination)):
        return
    if isinstance(rows, int):
        limits.check_sheet(rows + 1, 0)
    elif rows._grid.cells.height >= limits.SHEET_ROWS:
        check_room(destination, len(open_table(rows)))
