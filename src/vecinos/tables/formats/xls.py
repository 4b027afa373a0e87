"""The sheets of an Excel 97 workbook."""

import io
import traceback
from datetime import timedelta
from functools import partial
from typing import Any

from python_calamine import CalamineWorkbook

from vecinos.runtime.errors import InputError
from vecinos.tables.formats.sheets import LONGEST_CLOCK, Book, Formats, Sheet, blank_rows, is_clock
from vecinos.tables.formats.xlsx import calamine_book


def xls_book(data: bytes) -> Book:
    import xlrd

    if "EncryptedPackage".encode("utf-16-le") in data:
        raise InputError("is a password-protected workbook; save it without the password")
    log = io.StringIO()
    _check_chains(xlrd.compdoc.CompDoc(data, log))
    try:
        book = xlrd.open_workbook(
            None, log, file_contents=data, formatting_info=True, ragged_rows=True
        )
    except Exception as error:
        if traceback.extract_tb(error.__traceback__)[-1].name == "unpack_SST_table":
            return calamine_book(data, _values_alone)
        raise
    codes = [book.format_map[style.format_key].format_str or "General" for style in book.xf_list]

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            if cell.value < 1 or (is_clock(codes[cell.xf_index]) and cell.value < LONGEST_CLOCK):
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
        rows = blank_rows(height, width, len(cells))
        for (row, column), cell in cells.items():
            rows[row][column] = value(cell)
        formats: Formats = {place: codes[cell.xf_index] for place, cell in cells.items()}
        spans = (((top, left), (end - 1, left)) for top, end, left, _ in sheet.merged_cells)
        return Sheet(rows, formats).unmerged(spans)

    return {sheet.name: (not sheet.visibility, partial(read, sheet)) for sheet in book.sheets()}


def _check_chains(document: Any) -> None:
    """xlrd would follow a small file's damaged chain of sectors for ever, if it were a loop."""
    for stream in document.dirlist:
        is_small = stream.tot_size < document.min_size_std_stream
        if is_small and stream.name.lower() in ("workbook", "book"):
            sector = stream.first_SID
            for _ in document.SSAT:
                sector = document.SSAT[sector] if sector >= 0 else sector
            if sector >= 0:
                raise OSError("its sectors form a loop")


def _values_alone(book: CalamineWorkbook, name: str) -> Sheet:
    """Calamine reads a file that miscounts its strings, as Excel does, but tells no formats."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    return Sheet(sheet.to_python(skip_empty_area=False), {}).unmerged(sheet.merged_cell_ranges)
