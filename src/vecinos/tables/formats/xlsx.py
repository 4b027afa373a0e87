"""The sheets of an xlsx workbook."""

import io
import posixpath
import zipfile
from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from vecinos.tables.formats.sheets import (
    LONGEST_CLOCK,
    Book,
    Formats,
    NumberFormat,
    Place,
    Sheet,
    check_rectangle,
    is_clock,
)

_NO_NUMBER = "text, a truth value or an error"


def calamine_book(data: bytes, read: Callable[[CalamineWorkbook, str], Sheet]) -> Book:
    """The sheets that Calamine finds, each to be read by its name."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        sheet.name: (sheet.visible == SheetVisibleEnum.Visible, partial(read, book, sheet.name))
        for sheet in book.sheets_metadata
    }


def xlsx_book(data: bytes, archive: zipfile.ZipFile) -> Book:
    """Calamine reads values several times faster than openpyxl, but tells no number formats."""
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

    # A program that writes formulas asks for this, and stores 0 or nothing as their values.
    is_uncalculated = workbook.find("{*}calcPr[@fullCalcOnLoad]") is not None

    def read(book: CalamineWorkbook, name: str) -> Sheet:
        cells = _SheetMarkup(part(paths[name]), formats)
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False)
        # Calamine takes 36 hours in the format h:mm for a day of 1900, or of 1904.
        clocks = {p: days for p, days in cells.results.items() if is_clock(cells.formats.get(p, 0))}
        mended: dict[Place, Any] = {
            place: timedelta(float(days))
            for place, days in (cells.clocks | clocks).items()
            if days not in ("", _NO_NUMBER) and abs(float(days)) < LONGEST_CLOCK
        }
        are_zeros = is_uncalculated and {*cells.results.values()} <= {"", "0"}
        unsaved = [place for place, result in cells.results.items() if are_zeros or not result]
        mended |= {place: f"={cells.formulas.get(place, '')}" for place in unsaved}
        if unsaved:  # which may lie beyond the last value
            rows += [[] for _ in range(cells.height - len(rows))]
            rows = [row + [""] * (cells.width - len(row)) for row in rows]
        for (row, column), value in mended.items():
            rows[row][column] = value
        return Sheet(rows, cells.formats, unsaved).unmerged(sheet.merged_cell_ranges)

    return calamine_book(data, read)


class _SheetMarkup:
    """What a sheet's XML says beside the values. It also checks how far those reach."""

    def __init__(self, xml: bytes, styles: dict[str, NumberFormat]) -> None:
        self.formats: Formats = {}
        self.formulas: dict[Place, str] = {}
        self.results: dict[Place, str] = {}  # of the formulas, as saved
        self.clocks: dict[Place, str] = {}  # the numbers of days that are shown as times
        self.height = self.width = self._filled = self._row = self._column = 0
        self._styles, self._cell = styles, dict[str, str]()
        self._clock_styles = {style for style, code in styles.items() if is_clock(code)}
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.Parse(xml, True)
        check_rectangle(self.height, self.width, self._filled)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, self._parser.CharacterDataHandler = tag.rpartition(":")[2], None
        if tag == "c":
            self._cell, name = {"t": "n"} | attributes, attributes.get("r", "")
            letters = name.rstrip("0123456789")
            self._column = _column_number(letters) if letters else self._column + 1
            self._row = int(name[len(letters) :] or self._row)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag in ("v", "is", "f") and self._cell:
            self._note_content(tag, (self._row - 1, self._column - 1))
        elif tag == "extLst":  # whose formulas belong to no cell
            self._cell = {}

    def _note_content(self, tag: str, place: Place) -> None:
        self.height, self.width = max(self.height, self._row), max(self.width, self._column)
        self._filled += 1
        style, is_number = self._cell.get("s", "0"), self._cell["t"] == "n"
        if code := self._styles.get(style):
            self.formats[place] = code
        if tag == "f":
            self.results[place] = "" if is_number else _NO_NUMBER
            self._keep_text(place, self.formulas)
        elif is_number and place in self.results:
            self._keep_text(place, self.results)
        elif is_number and style in self._clock_styles:
            self._keep_text(place, self.clocks)

    def _keep_text(self, place: Place, store: dict[Place, str]) -> None:
        def keep(text: str) -> None:
            store[place] = store.get(place, "") + text.strip()

        self._parser.CharacterDataHandler = keep


@cache
def _column_number(letters: str) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(letters.upper()[:-8:-1]))
