"""From an xlsx, xls or ods workbook to a grid of cells."""

import io
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import polars as pl

from vecinos.runtime.errors import Argument, InputError, Message, Private
from vecinos.tables.formats.grid import CellGrid, parsing, text_frame
from vecinos.tables.formats.ods import ods_book
from vecinos.tables.formats.sheets import Book, Sheet
from vecinos.tables.formats.xls import xls_book
from vecinos.tables.formats.xlsx import xlsx_book
from vecinos.tables.limits import check_unpacked
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.values.numbers import AMBIGUOUS, decimal_shown, may_be_lists
from vecinos.tables.wording import listing, quote

ZIP_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_workbook(data: bytes, options: ReadOptions) -> CellGrid:
    with parsing("xlsx file" if data.startswith(ZIP_START) else "xls file"):
        book = _zipped(data) if data.startswith(ZIP_START) else xls_book(data)
        name, sheet = _choose_sheet(book, options.sheet)
    # Stored numbers are spelt like those that were typed as text, so one mark reads them all.
    typed = {value for row in sheet.rows for value in row if isinstance(value, str)}
    texts = pl.Series([*typed], dtype=pl.String)
    shown = options.decimal or (None if may_be_lists(texts) else decimal_shown(texts))
    decimal = shown or "."
    ambiguous = set() if shown else {*texts.filter(texts.str.contains(AMBIGUOUS))}
    numbered = enumerate(sheet.rows if ambiguous else ())
    doubts = [(at, c) for at, row in numbered for c, value in enumerate(row) if value in ambiguous]
    sheet = replace(sheet, decimal=decimal, doubts=doubts)
    rows = [[sheet.shown(at, c) for c in range(len(row))] for at, row in enumerate(sheet.rows)]
    description = f"sheet {quote(name)}"
    if len(book) > 1 and options.sheet is None:
        others = " chooses among ", Private(f"{listing([*book])}, "), f"{len(book)} sheets"
        description = Message(f"{description}; ", Argument("sheet", ...), *others)
    grid = CellGrid.whole(text_frame(rows), description, header=None)[options.skip_rows :]
    dialect = Dialect(";" if decimal == "," else ",", decimal, "\n", True)
    return replace(grid, dialect=dialect, sheet=sheet)


def _choose_sheet(book: Book, wanted: str | None) -> tuple[str, Sheet]:
    if wanted is None:
        visible = {name: read() for name, (is_visible, read) in book.items() if is_visible}
        sizes = {name: _cells_filled(sheet) for name, sheet in visible.items()}
        if not any(sizes.values()):
            raise InputError("has no visible sheet with data")
        # The first sheet, unless it is a mere cover beside the others.
        name = next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
        return name, visible[name]
    choices = {str(at): name for at, name in enumerate(book, 1)}
    choices |= {name.casefold(): name for name in book}
    if (chosen := choices.get(wanted.casefold())) is None:
        raise InputError(
            f"has no sheet {quote(wanted)}; ", Argument("sheet"), f" takes {listing([*book])}"
        )
    return chosen, book[chosen][1]()


def _cells_filled(sheet: Sheet) -> int:
    return sum(len(row) - row.count("") for row in sheet.rows)


def _zipped(data: bytes) -> Book:
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    check_unpacked(size, len(data), "the unpacked workbook")
    if any("\\" in name for name in archive.namelist()):  # as some programs on Windows write
        with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name.replace("\\", "/"), archive.read(name))
        data, archive = mended.getvalue(), zipfile.ZipFile(mended)
    if "content.xml" in archive.namelist():
        return ods_book(ElementTree.fromstring(archive.read("content.xml")))
    if not any(name.endswith("workbook.xml") for name in archive.namelist()):
        raise InputError("is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx")
    return xlsx_book(data, archive)
