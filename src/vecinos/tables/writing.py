"""Writing a table's rows, as they were typed, with new columns beside them."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Mapping
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath, atomic_write, refuse_overwriting
from vecinos.runtime.notes import note
from vecinos.tables.raw_table import RawTable
from vecinos.tables.values.columns import as_text, is_plain
from vecinos.tables.wording import quote, unique_names
from vecinos.tables.workbook_writing import SheetContent, holds_other_work, workbook

_NOT_WRITTEN = {".xlsm", ".xls", ".ods", ".arff", ".npy", ".json", ".zip"}
_FORMULA = r"^\s*[-+=@]"
# Signs alone, or a signed number: nothing there can call a function or name a cell.
_HARMLESS = r"^\s*(?:[-+]+|[-+][$€£¥]?[\d.,'’\s]+(?:[eE][-+]?\d+)?\s?[%$€£¥]?)\s*$"
# Control codes but tabs and line feeds, line separators, and the marks that reverse text.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def check_destination(destination: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise InputError if a table cannot be written there, or would replace one of `inputs`."""
    if os.fspath(destination) == "-":
        return
    path = Path(destination)
    refuse_overwriting(path, inputs)
    cannot = f"cannot write {str(path)!r}"
    if _format(path) in _NOT_WRITTEN:
        raise InputError(f"{cannot}: tables are written as .csv, .tsv, .xlsx or .parquet")
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"{cannot}: {cause}")
    if is_workbook(path) and path.is_file() and holds_other_work(path):
        loses = f"writing {str(path)!r} would lose sheets or cells that vecinos did not write"
        raise InputError(f"{loses}; choose another name, or delete that workbook")


def write_table(
    table: RawTable,
    destination: StrPath,
    added: Mapping[str, Any] | None = None,
    marked: Mapping[str, Any] | None = None,
) -> None:
    """Write the table and the `added` columns to a file, or to standard output for "-".

    The suffix chooses a workbook, Parquet, tabs (.tsv) or the input's own dialect, and .gz
    compresses. A workbook colours the cells that are `marked`, by a mask of rows for each column.
    A table that a workbook cannot hold goes to a new .csv file beside it, which the error names.
    An added prediction becomes prediction_2 if the table has one already.
    """
    check_destination(destination, [table.path] if table.path else [])
    added = added or {}
    names = unique_names([*table.names, *added])[len(table.names) :]
    columns = dict(zip(names, map(_series, added.values()), strict=True))
    if any(len(column) != len(table) for column in columns.values()):
        raise InputError(f"each added column needs {len(table)} values, one for each row")
    for wanted, name in zip(added, names, strict=True):
        if wanted != name:
            note(f"the table has a column {quote(wanted)} already, so the new one is {quote(name)}")
    if os.fspath(destination) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(_delimited(table, columns, None))
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    if is_workbook(path):
        plain, has_header = _plain_columns(table, columns), table.has_header or bool(added)
        try:
            content = workbook([SheetContent(plain, "Sheet1", table, marked or {}, has_header)])
        except InputError as error:  # The rows may have taken hours to work out.
            spares = (path.with_name(f"{path.stem}_{number}.csv") for number in count(1))
            write_table(table, spare := next(filterfalse(os.path.lexists, spares)), added)
            raise InputError(f"{error} (this time, the rows are in {str(spare)!r})") from None
    elif _format(path) in (".parquet", ".pq"):
        content = _parquet(table, columns)
    else:
        content = _delimited(table, columns, path)
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, 6, mtime=0)
    with atomic_write(path) as stream:
        stream.write(content)


def check_workbook(destination: StrPath) -> None:
    if Path(destination).suffix.lower() != ".xlsx":
        raise InputError(f"cannot write {os.fspath(destination)!r}: a workbook ends in .xlsx")
    check_destination(destination)


def write_sheets(frames: Mapping[str, pl.DataFrame], destination: StrPath) -> None:
    """Write a workbook with a sheet for each frame."""
    check_workbook(destination)
    content = workbook([SheetContent(frame.to_dict(), title) for title, frame in frames.items()])
    with atomic_write(Path(destination)) as stream:
        stream.write(content)


def is_workbook(destination: StrPath) -> bool:
    return _format(Path(destination)) == ".xlsx"


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _series(values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    return pl.Series("", values, strict=False, nan_to_null=True)


def _plain_columns(table: RawTable, added: dict[str, pl.Series]) -> dict[str, pl.Series]:
    columns = {name: table.cells_of(name) for name in table.names} | added
    for name in table.vectors if len(table.vectors) < len(columns) else ():
        note(f"the vectors of column {quote(name)} are left out; a .parquet file would keep them")
        del columns[name]
    for name, cells in columns.items():
        if not is_plain(cells.dtype):
            raise InputError(f"column {quote(name)} holds lists or bytes; write a .parquet file")
    return columns


def _delimited(table: RawTable, added: dict[str, pl.Series], path: Path | None) -> bytes:
    dialect = table.dialect
    delimiter = dialect.delimiter
    if path and _format(path) in (".tsv", ".tab"):
        delimiter = "\t"
    elif delimiter == " " or (delimiter == "\t" and path and _format(path) == ".csv"):
        delimiter = ","  # Runs of spaces cannot hold an empty cell.
    on_screen = path is None and sys.stdout.isatty()

    def spell(cells: pl.Series) -> pl.Series:
        return cells if cells.dtype.is_numeric() else _inert(as_text(cells), on_screen)

    columns = _plain_columns(table, added)
    frames = [pl.DataFrame({str(at): spell(cells) for at, cells in enumerate(columns.values())})]
    if table.has_header or added:
        frames.insert(0, spell(pl.Series([*columns])).to_frame().transpose())
    content = io.BytesIO()
    if dialect.byte_order_mark and path:
        content.write("\ufeff".encode())
    for frame in frames:
        frame.write_csv(
            content,
            include_header=False,
            separator=delimiter,
            line_terminator=dialect.newline if path else "\n",
            decimal_comma=dialect.decimal == ",",
        )
    return content.getvalue()


def _inert(text: pl.Series, on_screen: bool) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal will act on."""
    suspect = text.str.contains(_FORMULA)
    if suspect.any() and (is_formula := suspect & ~text.str.contains(_HARMLESS)).any():
        text = text.str.replace("^", "'").zip_with(is_formula, text)
    return text.str.replace_all(_CONTROL, "\ufffd") if on_screen else text


def _parquet(table: RawTable, added: dict[str, pl.Series]) -> bytes:
    content = io.BytesIO()
    columns = {name: _numbers_or_cells(table, name) for name in table.names}
    pl.DataFrame(columns | added).write_parquet(content)
    return content.getvalue()


def _numbers_or_cells(table: RawTable, name: str) -> pl.Series:
    """Numbers as numbers, unless that would lose a code's characters or a unit."""
    column = table.for_writing(name)
    is_bare = column.type.kind == "number" and not (column.type.unit or column.type.has_magnitudes)
    return column.values if is_bare else table.cells_of(name)
