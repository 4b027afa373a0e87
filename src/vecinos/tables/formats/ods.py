"""The sheets of an OpenDocument workbook."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from xml.etree import ElementTree

from vecinos.tables.formats.sheets import Book, Formats, NumberFormat, Sheet, blank_rows

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"


def ods_book(content: ElementTree.Element) -> Book:
    """Calamine tells neither the percentages of an ods file nor its merged cells."""
    hiding = content.iterfind(f".//*[@{_TABLE}display='false']/..")
    hidden, book = {style.get(f"{_STYLE}name") for style in hiding}, Book()
    for table in content.iterfind(f"*/{_OFFICE}spreadsheet/{_TABLE}table"):
        is_visible = table.get(f"{_TABLE}style-name", "") not in hidden
        book[table.get(f"{_TABLE}name", "")] = is_visible, partial(_sheet, table)
    return book


def _sheet(table: ElementTree.Element) -> Sheet:
    blocks, spans, top = [], [], 0  # A block is a cell, and the rows and columns that repeat it.
    formulas = []
    for line in table.iter(f"{_TABLE}table-row"):
        rows, left = range(top, top + int(line.get(f"{_TABLE}number-rows-repeated", 1))), 0
        for cell in line:
            columns = range(left, left + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
            stored, formula = _cell(cell), cell.get(f"{_TABLE}formula")
            if formula and not len(cell) and cell.get(f"{_OFFICE}value-type") is None:
                stored = f"={formula.partition('=')[2]}", 0
                formulas.append((top, left))
            if stored[0] != "":
                blocks.append((stored, rows, columns))
                if (tall := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    spans.append(((top, left), (top + tall - 1, left)))
            left += len(columns)
        top += len(rows)
    height = max((rows.stop for _, rows, _ in blocks), default=0)
    width = max((columns.stop for *_, columns in blocks), default=0)
    values = blank_rows(height, width, len(blocks))
    formats: Formats = {}
    for (value, code), rows, columns in blocks:
        for row in rows:
            values[row][columns.start : columns.stop] = [value] * len(columns)
            formats |= {(row, column): code for column in columns if code}
    return Sheet(values, formats, formulas).unmerged(spans)


def _cell(cell: ElementTree.Element) -> tuple[Any, NumberFormat]:
    """A cell holds its value, and also the text that shows it."""
    for space in cell.iterfind(f".//{_TEXT}s"):
        space.text = " "
    text = "\n".join("".join(line.itertext()) for line in cell.iterfind(f"{_TEXT}p"))
    kind = cell.get(f"{_OFFICE}value-type")
    if kind == "percentage":
        return float(cell.attrib[f"{_OFFICE}value"]), "0.00%"
    if kind in ("float", "currency"):
        is_padded = text.isdecimal() and text[0] == "0" and len(text) > 1
        return float(cell.attrib[f"{_OFFICE}value"]), "0" * len(text) if is_padded else 0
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
