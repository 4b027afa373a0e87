"""Finding the documents in what a user gives: a file of lines, or a table's column."""

import io
import os
from pathlib import Path

import polars as pl

from vecinos.runtime.charsets import to_utf8
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.files import InputFiles
from vecinos.runtime.notes import note
from vecinos.tables.formats.sources import read_bytes
from vecinos.tables.options import ReadOptions
from vecinos.tables.raw_table import RawTable
from vecinos.tables.reading import is_binary_table, naming
from vecinos.tables.table import Table, TableLike
from vecinos.tables.wording import count

_SAMPLE_BYTES = 4096
_SAMPLE_ROWS = 1000


def is_folder(table: TableLike) -> bool:
    path, _ = origin_of(table)
    return path is not None and Path(path).is_dir()


def is_prose(table: TableLike, *, piped: bool = False) -> bool:
    """Whether this is a .txt of mostly letters, which no option says to read as a table.

    `piped` is the answer for standard input, which cannot be looked at twice.
    """
    path, options = origin_of(table)
    if path is None or options.given().keys() - {"encoding"}:
        return False
    if Path(path).suffix.lower() != ".txt" or not Path(path).is_file():
        return piped and path == "-"
    sample = _read_text(path, options.encoding)[:_SAMPLE_BYTES]
    return "\t" not in sample and 2 * sum(map(str.isalpha, sample)) > len(sample)


def read_lines(table: TableLike) -> RawTable:
    """The column `text`, with a row for each line, so that a row's number is its line's."""
    path, options = origin_of(table)
    text = _read_text(str(path), options.encoding)
    lines = [line.strip() for line in io.StringIO(text, newline=None)]
    with naming(path) as source:
        if not any(lines):
            raise InputError("is empty")
    read = f"read {source} as {count(len(lines), 'line')} of text"
    advice = Argument("delimiter", ...), " reads it as a table)"
    note(f"{read} (", *advice, InputFiles([Path(str(path))]))
    return RawTable(pl.DataFrame({"text": lines}), source)


def origin_of(table: TableLike) -> tuple[str | None, ReadOptions]:
    """The path of a table that has one, and how to read it."""
    table = table if isinstance(table, Table) else Table(table, ReadOptions())
    is_path = isinstance(table._source, str | os.PathLike)
    return os.fspath(table._source) if is_path else None, table._options


def _read_text(path: str, encoding: str | None) -> str:
    """A workbook or Parquet has none, whatever its name."""
    with naming(path):
        data = read_bytes(None if path == "-" else Path(path))
        return to_utf8(data, encoding)[0].decode() if data and not is_binary_table(data) else ""


def wordiest_column(table: RawTable, ignore: list[str]) -> tuple[str | None, float]:
    """Of the columns of words that seldom repeat, the longest, and the words in a cell of it."""
    best: tuple[str | None, float] = (None, 0.0)
    most_letters = 0
    for name, dtype in table.cells.schema.items():
        if name in ignore or dtype not in (pl.String, pl.Categorical):
            continue
        cells = table.texts(name).gather_every(1 + len(table) // _SAMPLE_ROWS)
        cells = cells.filter(cells != "")
        letters = int(cells.str.count_matches(r"\p{L}").sum())
        is_wordy = 2 * letters > cells.str.len_chars().sum()
        words = float(cells.str.count_matches(r"\S+").sum()) / max(1, len(cells))
        is_varied = 2 * cells.n_unique() > len(cells) or words >= 5 or table.cells.width == 1
        if is_wordy and is_varied and letters > most_letters:
            best, most_letters = (name, words), letters
    return best
