"""From an xlsx, xls or ods workbook to a grid of cells."""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache, partial
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import polars as pl
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.tables.formats.grid import Grid, parsing, text_frame
from vecinos.tables.formats.sheets import Formats, NumberFormat, Sheet, is_clock
from vecinos.tables.limits import check_shape, check_unpacked
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.values.numbers import decimal_shown
from vecinos.tables.wording import listing, quote

ZIP_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

# For each sheet's name, whether it is visible, and how to read it.
Book = dict[str, tuple[bool, Callable[[], Sheet]]]

_YEARS = 10_000  # days: a longer time is a date
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    with parsing("xlsx file" if data.startswith(ZIP_START) else "xls file"):
        book = _zipped(data) if data.startswith(ZIP_START) else _xls(data)
        name, sheet = _choose_sheet(book, options.sheet)
    # Stored numbers are spelt like those that were typed as text, so one mark reads them all.
    typed = {value for row in sheet.rows for value in row if isinstance(value, str)}
    decimal = options.decimal or decimal_shown(pl.Series([*typed], dtype=pl.String)) or "."
    sheet = replace(sheet, decimal=decimal)
    rows = [[sheet.shown(at, c) for c in range(len(row))] for at, row in enumerate(sheet.rows)]
    description = f"sheet {quote(name)}"
    if len(book) > 1 and options.sheet is None:
        others = f" chooses among {listing([*book])}"
        description = Message(f"{description}; ", Argument("sheet", ...), others)
    grid = Grid.whole(text_frame(rows), description, header=None)[options.skip_rows :]
    dialect = Dialect(";" if decimal == "," else ",", decimal, "\n", True)
    return replace(grid, dialect=dialect, sheet=sheet)


def _choose_sheet(book: Book, wanted: str | None) -> tuple[str, Sheet]:
    if wanted is None:
        visible = {name: read() for name, (is_visible, read) in book.items() if is_visible}
        sizes = {
            name: sum(len(row) - row.count("") for row in sheet.rows)
            for name, sheet in visible.items()
        }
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


def _check_rectangle(height: int, width: int, filled: int) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell could multiply the memory needed."""
    check_shape(height, width)
    if height * width > 100 * filled + 10**7:
        reach = f"has a sheet of few cells that reach row {height:,} and column {width:,}"
        raise InputError(f"{reach}; delete those that lie far from the table")


def _blank_rows(height: int, width: int, filled: int) -> list[list[Any]]:
    _check_rectangle(height, width, filled)
    return [[""] * width for _ in range(height)]


def _zipped(data: bytes) -> Book:
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    check_unpacked(size, len(data), "the unpacked workbook")
    if "content.xml" in archive.namelist():
        return _ods(ElementTree.fromstring(archive.read("content.xml")))
    if not any(name.endswith("workbook.xml") for name in archive.namelist()):
        raise InputError("is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx")
    return _xlsx(data, archive)


def _xlsx(data: bytes, archive: zipfile.ZipFile) -> Book:
    """Calamine reads values several times faster than openpyxl, but tells no number formats."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    members = {name.lower(): name for name in archive.namelist()}

    def part(ending: str) -> bytes:
        found = (name for key, name in members.items() if f"/{key}".endswith(ending.lower()))
        return archive.read(name) if (name := next(found, None)) else b"<absent/>"

    styles, workbook, links = (
        ElementTree.fromstring(part(f"/{name}"))
        for name in ("styles.xml", "workbook.xml", "workbook.xml.rels")
    )
    codes = {f.get("numFmtId"): f.get("formatCode") for f in styles.iterfind("{*}numFmts/*")}
    ids = (style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/*"))
    formats = {str(at): codes.get(number) or int(number) for at, number in enumerate(ids)}
    targets = {link.get("Id"): link.get("Target") for link in links}
    paths = {
        sheet.get("name"): posixpath.normpath(f"/{targets[link]}".replace("//", "/"))
        for sheet in workbook.iterfind("{*}sheets/*")
        for key, link in sheet.items()
        if key.endswith("}id") and link in targets
    }

    def read(name: str) -> Sheet:
        by_cell = _xlsx_formats(part(paths[name]), formats)
        sheet = book.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False)
        for at, row in enumerate(rows if any(map(is_clock, {*by_cell.values()})) else ()):
            for column, day in enumerate(row):
                # Calamine takes 36 hours in the format h:mm for a day of 1900.
                if (
                    isinstance(day, date)
                    and day.year == 1900
                    and is_clock(by_cell.get((at, column), 0))
                ):
                    row[column] = datetime.fromisoformat(str(day)) - datetime(1899, 12, 31)
        return Sheet(rows, by_cell).unmerged(sheet.merged_cell_ranges or ())

    return {
        sheet.name: (sheet.visible == SheetVisibleEnum.Visible, partial(read, sheet.name))
        for sheet in book.sheets_metadata
    }


def _xlsx_formats(xml: bytes, formats: dict[str, NumberFormat]) -> Formats:
    """The formats of the cells that have values. Also checks how far those reach."""
    found: Formats = {}
    row = column = height = width = filled = 0
    style = "0"

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, filled, style
        tag = tag.rpartition(":")[2]
        if tag == "c":
            place, style = attributes.get("r", ""), attributes.get("s", "0")
            letters = place.rstrip("0123456789")
            column = _column_number(letters) if letters else column + 1
            row = int(place[len(letters) :] or row)
        elif tag in ("v", "is"):
            height, width, filled = max(height, row), max(width, column), filled + 1
            if code := formats.get(style):
                found[row - 1, column - 1] = code
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(xml, True)
    _check_rectangle(height, width, filled)
    return found


@cache
def _column_number(letters: str) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters.upper()[:-8:-1]))


def _xls(data: bytes) -> Book:
    import xlrd

    if "EncryptedPackage".encode("utf-16-le") in data:
        raise InputError("is a password-protected workbook; save it without the password")
    log = io.StringIO()
    _check_chains(xlrd.compdoc.CompDoc(data, log))
    book = xlrd.open_workbook(None, log, file_contents=data, formatting_info=True, ragged_rows=True)
    codes = [book.format_map[style.format_key].format_str or "General" for style in book.xf_list]

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            if cell.value < 1 or (is_clock(codes[cell.xf_index]) and cell.value < _YEARS):
                return timedelta(cell.value)
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment if cell.value % 1 else moment.date()
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    def read(sheet: Any) -> Sheet:
        cells = {
            (row, column): cell
            for row in range(sheet.nrows)
            for column, cell in enumerate(sheet.row(row))
            if cell.value != ""
        }
        height, width = (1 + max((place[axis] for place in cells), default=-1) for axis in (0, 1))
        rows = _blank_rows(height, width, len(cells))
        for (row, column), cell in cells.items():
            rows[row][column] = value(cell)
        formats: Formats = {place: codes[cell.xf_index] for place, cell in cells.items()}
        spans = (((top, left), (end - 1, left)) for top, end, left, _ in sheet.merged_cells)
        return Sheet(rows, formats).unmerged(spans)

    return {sheet.name: (not sheet.visibility, partial(read, sheet)) for sheet in book.sheets()}


def _check_chains(document: Any) -> None:
    """xlrd would follow a small file's damaged chain of sectors for ever, if it were a loop."""
    for stream in document.dirlist:
        if (
            stream.name.lower() in ("workbook", "book")
            and stream.tot_size < document.min_size_std_stream
        ):
            sector = stream.first_SID
            for _ in document.SSAT:
                sector = document.SSAT[sector] if sector >= 0 else sector
            if sector >= 0:
                raise OSError("its sectors form a loop")


def _ods(content: ElementTree.Element) -> Book:
    """Calamine tells neither the percentages of an ods file nor its merged cells."""
    hidden = {
        style.get(f"{_STYLE}name")
        for style in content.iterfind(f".//*[@{_TABLE}display='false']/..")
    }
    return {
        table.get(f"{_TABLE}name", ""): (
            table.get(f"{_TABLE}style-name", "") not in hidden,
            partial(_ods_sheet, table),
        )
        for table in content.iterfind(f"*/{_OFFICE}spreadsheet/{_TABLE}table")
    }


def _ods_sheet(table: ElementTree.Element) -> Sheet:
    blocks, spans, top = [], [], 0  # A block is a cell, and the rows and columns that repeat it.
    for line in table.iter(f"{_TABLE}table-row"):
        rows, left = range(top, top + int(line.get(f"{_TABLE}number-rows-repeated", 1))), 0
        for cell in line:
            columns = range(left, left + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
            if (stored := _ods_cell(cell))[0] != "":
                blocks.append((stored, rows, columns))
                if (tall := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    spans.append(((top, left), (top + tall - 1, left)))
            left += len(columns)
        top += len(rows)
    height = max((rows.stop for _, rows, _ in blocks), default=0)
    width = max((columns.stop for *_, columns in blocks), default=0)
    values = _blank_rows(height, width, len(blocks))
    formats: Formats = {}
    for (value, code), rows, columns in blocks:
        for row in rows:
            values[row][columns.start : columns.stop] = [value] * len(columns)
            formats |= {(row, column): code for column in columns if code}
    return Sheet(values, formats).unmerged(spans)


def _ods_cell(cell: ElementTree.Element) -> tuple[Any, NumberFormat]:
    """A cell holds its value, and also the text that shows it."""
    for space in cell.iterfind(f".//{_TEXT}s"):
        space.text = " "
    text = "\n".join("".join(line.itertext()) for line in cell.iterfind(f"{_TEXT}p"))
    kind = cell.get(f"{_OFFICE}value-type")
    if kind in ("float", "currency", "percentage"):
        is_padded = text.isdecimal() and text[0] == "0" and len(text) > 1
        code = "0.00%" if kind == "percentage" else "0" * len(text) * is_padded
        return float(cell.attrib[f"{_OFFICE}value"]), code or 0
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value") == "true", 0
    with suppress(ValueError):
        if kind == "date":
            moment = datetime.fromisoformat(stored := cell.attrib[f"{_OFFICE}date-value"])
            return moment if "T" in stored else moment.date(), 0
        if kind == "time":
            sign, _, clock = cell.attrib[f"{_OFFICE}time-value"].partition("PT")
            hours, minutes, seconds = map(float, re.split("[HM]", clock.removesuffix("S")))
            return timedelta(0, 3600 * hours + 60 * minutes + seconds) * (-1 if sign else 1), 0
    return "" if "error" in cell.attrib.values() else text, 0
