"""Writing a table as a workbook."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.tables.formats.sheets import NumberFormat
from vecinos.tables.formats.workbooks import XLS_START
from vecinos.tables.limits import check_sheet
from vecinos.tables.raw_table import RawTable
from vecinos.tables.values.columns import as_text
from vecinos.tables.wording import quote

Cells = Iterator[tuple[Any, NumberFormat]]

_LONGEST_TEXT = 32_767
_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1).toordinal()
_AUTHOR, _PROPERTIES, _PROPERTIES_BYTES = "vecinos", "docProps/core.xml", 1 << 16
_MARK = "#FFF2CC"
_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


@dataclass
class SheetContent:
    columns: Mapping[str, pl.Series]
    title: str
    table: RawTable | None = None  # whose columns come first, and are stored as its file had them
    marked: Mapping[str, Any] = field(default_factory=dict)  # by column, a mask of rows to colour
    has_header: bool = True


def workbook(sheets: Sequence[SheetContent]) -> bytes:
    import xlsxwriter

    book = xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True})
    # Any program that saves it again, however soon, then gives it another time.
    about = {"author": _AUTHOR, "created": datetime.now(UTC) - timedelta(seconds=1)}
    book.set_properties(about | {"subject": f"{len(sheets)} sheets"} if len(sheets) > 1 else about)
    for content in sheets:
        _add_sheet(book, content)
    book.close()
    return stream.getvalue()


def _add_sheet(book: Any, content: SheetContent) -> None:
    columns, table, header = content.columns, content.table, content.has_header
    n_rows = max(map(len, columns.values()), default=0)
    check_sheet(n_rows + header, len(columns))
    sheet = book.add_worksheet(content.title)

    @cache
    def style(code: NumberFormat, is_marked: bool) -> Any:
        background = {"bg_color": _MARK} if is_marked else {}
        return book.add_format({"num_format": code or "General"} | background)

    bold = book.add_format({"bold": True, "bottom": 1})
    for at, (name, cells) in enumerate(columns.items()):
        if (text := _lengths(as_text(cells))).gt(_LONGEST_TEXT).any():
            most = f"more than the {_LONGEST_TEXT:,} characters that a workbook's cell can hold"
            raise InputError(f"column {quote(name)} has {most}; write a .csv or .parquet file")
        sheet.set_column(at, at, min(60, 4 + max(8, len(name), *text.head(100).drop_nulls())))
        if header:
            _write(sheet, 0, at, name, bold)
        values = _own(table, name, cells) if table and name in table.names else _added(cells)
        marks = map(bool, content.marked.get(name, repeat(False)))
        for row, ((value, code), is_marked) in enumerate(zip(values, marks, strict=False), header):
            if value is not None:
                look = style(code or _FORMATS.get(type(value), 0), is_marked)
                _write(sheet, row, at, value, look)
    if header:
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, n_rows, len(columns) - 1)


def holds_other_work(path: Path) -> bool:
    """Whether a workbook is anything but the sheets that we wrote, as we wrote them."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            sheets = [name for name in names if re.search(r"sheets[/\\][^/]+\.xml$", name)]
            if _PROPERTIES not in names:
                return True
            about = archive.open(_PROPERTIES).read(_PROPERTIES_BYTES)
    except zipfile.BadZipFile:  # It is empty, or else encrypted.
        return path.stat().st_size > 0 and path.read_bytes().startswith(XLS_START)
    times = {*re.findall(rb">([^<>]+)</dcterms:(?:created|modified)>", about)}
    written = re.search(rb"subject>(\d{1,3}) sheets<", about)
    has_more = len(sheets) > (int(written[1]) if written else 1)
    return has_more or len(times) > 1 or f"creator>{_AUTHOR}<".encode() not in about


def _lengths(text: pl.Series) -> pl.Series:
    """As Excel counts them: an emoji is two characters."""
    return text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")


def _write(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif isinstance(value, float) and math.isnan(value):
        return
    elif isinstance(value, date) and not _is_in_calendar(value):
        sheet.write_string(row, column, str(value))
    elif isinstance(value, timedelta):
        sheet.write_number(row, column, value / timedelta(1), style)
    elif isinstance(value, date | time):
        sheet.write_datetime(row, column, value, style)
    elif not isinstance(value, str) and _fits_a_cell(value):
        sheet.write_number(row, column, value, style)
    elif (text := str(value)).startswith("<r>"):  # XlsxWriter would take it for markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _is_in_calendar(day: date) -> bool:
    """Excel has no time zones, and its days are right only from March 1900."""
    return day.toordinal() >= _FIRST_DAY and getattr(day, "tzinfo", None) is None


def _fits_a_cell(number: int | float | Decimal) -> bool:
    """Excel would round the last digits of an id away."""
    if isinstance(number, float):
        return math.isfinite(number)
    return abs(number) < 10**_DIGITS and Decimal(f"{number:.{_DIGITS}g}") == number


def _own(table: RawTable, name: str, cells: pl.Series) -> Cells:
    """A workbook's cells as it stored them, and others in the type that they were read as."""
    typed = _typed(table, name, cells)
    if (sheet := table.sheet) is None or name not in table.places:
        yield from typed
        return
    column = table.places[name]
    for row, text, changed in zip((table.lines - 1).tolist(), cells, typed, strict=True):
        is_same = text is not None and text == sheet.shown(row, column)
        yield (sheet.rows[row][column], sheet.formats.get((row, column), 0)) if is_same else changed


def _typed(table: RawTable, name: str, cells: pl.Series) -> Cells:
    column = table.for_writing(name)
    values, unit, code = column.values, column.type.unit, ""
    if unit == "%":
        values, code = values / 100, "0.00%"
    elif column.type.has_magnitudes or column.type.zone:
        values = cells
    elif column.type.kind == "number":
        code = f'General" {unit}"' if unit else _padding(cells, column.type.decimal or ".")
    if values.dtype in (pl.Date, pl.Datetime) and not values.dt.year().is_between(1, 9999).all():
        values = cells = as_text(cells)  # Python has no such date.
    for value, text in zip(values, cells, strict=True):
        yield (text, 0) if value is None else (value, code)


def _padding(cells: pl.Series, decimal: str) -> str:
    """The format of numbers that are padded to one number of decimals, as in 12.50."""
    decimals = cells.str.extract(rf"[{decimal}]([0-9]+)\s*$").drop_nulls()
    places = decimals.str.len_bytes().unique()
    return f"0.{'0' * places[0]}" if len(places) == 1 and decimals.str.ends_with("0").any() else ""


def _added(values: pl.Series) -> Cells:
    """Classes such as 1 or TRUE in their types, and fractions with the digits that matter."""
    if values.dtype == pl.String and values.is_in(["TRUE", "FALSE"]).all():
        values = values == "TRUE"
    if values.dtype == pl.String and values.str.contains(r"^(?:0|-?[1-9][0-9]{0,14})$").all():
        values = values.cast(pl.Int64)
    if not values.dtype.is_float():
        return zip(values, repeat(0))
    sizes = values.filter(values.is_finite() & (values != 0)).abs()
    usual = sizes.sort()[len(sizes) // 2] if len(sizes) else 100
    decimals = max(0, 2 - math.floor(math.log10(usual)))
    code = f"#,##0.{'0' * decimals}".rstrip(".") if decimals < 7 else "0.00E+00"
    rounded = (v and (round(v, 2) if abs(v) >= 1e4 else float(f"{v:.6g}")) for v in values)
    return zip(rounded, repeat(code))
