"""Finding the documents in what a user gives: a folder, a file of lines, or a table's column."""

import io
import os
from pathlib import Path

import polars as pl

from vecinos.cli import console
from vecinos.cli.options import Reading, given
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable
from vecinos.tables.limits import check_bytes
from vecinos.tables.options import Dialect
from vecinos.tables.sources import read_bytes, to_utf8
from vecinos.tables.wording import count, listing

_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
_SAMPLE_BYTES = 4096
_SAMPLE_ROWS = 1000


def table_of(cells: pl.DataFrame, source: str, dialect: Dialect | None = None) -> RawTable:
    """A table that was put together here, so that it can be read and written like any other."""
    return RawTable(cells, source, dialect or Dialect())


def read_folder(folder: Path, encoding: str | None) -> RawTable:
    """The columns `file` and `text`, for each text file in a folder or below it."""
    paths, others = text_files(folder)
    check_bytes(sum(path.stat().st_size for path in paths), f"the text in {str(folder)!r}")
    texts = {}
    for path in paths:
        name = console.printable(path.relative_to(folder).as_posix())
        try:
            texts[name] = _read_text(str(path), encoding)
        except InputError as error:
            console.warn(f"a file is left out: {error}")
    if not texts:
        raise InputError(f"the folder {str(folder)!r} has no text files (.txt, .md or .rst)")
    console.note(f"read {count(len(texts), 'text file')} from {str(folder)!r}")
    if others:
        names = listing([path.name for path in others], 3)
        console.note(f"passing over {count(len(others), 'file')} of other kinds: {names}")
    return table_of(pl.DataFrame({"file": [*texts], "text": [*texts.values()]}), repr(str(folder)))


def text_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The text files in order, and the other files. What is hidden is in neither."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: console.warn(str(error))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    texts = {path for path in found if path.suffix.lower() in _SUFFIXES and path.is_file()}
    return sorted(texts), sorted({*found} - texts)


def is_prose(path: str, reading: Reading) -> bool:
    """Whether a file is a .txt of mostly letters, which no option says to read as a table."""
    file = Path(path)
    if given(reading).keys() - {"encoding"} or file.suffix.lower() != ".txt" or not file.is_file():
        return False
    sample = _read_text(path, reading.encoding)[:_SAMPLE_BYTES]
    return "\t" not in sample and 2 * sum(map(str.isalpha, sample)) > len(sample)


def read_lines(path: str, encoding: str | None) -> RawTable:
    """The column `text`, with a row for each line, so that a row's number is its line's."""
    lines = [line.strip() for line in io.StringIO(_read_text(path, encoding), newline=None)]
    source = "standard input" if path == "-" else repr(path)
    if not any(lines):
        raise InputError(f"{source}: is empty")
    console.note(f"read {source} as {count(len(lines), 'line')} of text (--delimiter for a table)")
    return table_of(pl.DataFrame({"text": lines}), source)


def _read_text(path: str, encoding: str | None) -> str:
    try:
        data = read_bytes(None if path == "-" else Path(path))
        return to_utf8(data, encoding)[0].decode() if data else ""
    except InputError as error:
        raise InputError(f"{path!r} ", error.message) from error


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
