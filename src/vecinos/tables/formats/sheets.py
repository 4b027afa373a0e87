"""A workbook's sheet: its cells as stored, and as their formats show them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Self

from vecinos.runtime.errors import InputError
from vecinos.tables.limits import check_shape

# Excel's code for a number format, or the number of one of its own, which follow the user's locale.
NumberFormat = str | int
Place = tuple[int, int]  # a row and a column, from 0
Formats = dict[Place, NumberFormat]  # unless General
Span = tuple[Place, Place]  # the first and the last

LONGEST_CLOCK = 10_000  # days: a longer time is a date

_PERCENTAGES, _CLOCKS = (9, 10), (18, 19, 20, 21, 45, 46, 47)
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


@dataclass(frozen=True, eq=False)
class Sheet:
    """Rows from the top left corner, with "" for an empty cell."""

    rows: list[list[Any]]
    formats: Formats
    formulas: Collection[Place] = ()  # those with no saved value; `rows` has their text
    decimal: str = "."
    doubts: Collection[Place] = ()  # text such as 1.250, where no cell shows the decimal mark

    def unmerged(self, spans: Iterable[Span]) -> Self:
        """Give each row that has other cells the value of a cell that is merged down into it."""
        is_used = [row.count("") < len(row) for row in self.rows]
        for (top, column), (bottom, _) in spans:
            for row in range(top + 1, min(bottom + 1, len(self.rows))):
                if column >= len(self.rows[row]) or self.rows[row][column] != "":
                    break
                if is_used[row]:
                    self.rows[row][column] = self.rows[top][column]
                    self.formats[row, column] = self.formats.get((top, column), 0)
        return self

    def shown(self, row: int, column: int) -> str | None:
        """A cell as text: with all its digits, and with what its format adds to its meaning."""
        value = self.rows[row][column]
        if isinstance(value, str):
            return value or None
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float):
            code = self.formats.get((row, column), 0)
            number = _speller(code)(value).replace(".", self.decimal)
            return f"{number} {_unit(code)}".strip() if column in self._in_several_units else number
        if isinstance(value, timedelta):
            minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
            hours, minutes = divmod(int(minutes), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{hours:02}:{minutes:02}:{seconds:06.3f}".removesuffix(".000")
        return str(value)

    @cached_property
    def _in_several_units(self) -> set[int]:
        """The columns whose formats show g beside kg, or $ beside €."""
        units = {(column, _unit(code)) for (_, column), code in self.formats.items()}
        counts = Counter(column for column, unit in units if unit)
        return {column for column, count in counts.items() if count > 1}


# For each sheet's name, whether it is visible, and how to read it.
Book = dict[str, tuple[bool, Callable[[], Sheet]]]


def check_rectangle(height: int, width: int, filled: int) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could multiply the memory needed."""
    check_shape(height, width)
    if height * width > 100 * filled + 10**7:
        reach = f"has a sheet of few cells that reach row {height:,} and column {width:,}"
        raise InputError(f"{reach}; delete those that lie far from the table")


def blank_rows(height: int, width: int, filled: int) -> list[list[Any]]:
    check_rectangle(height, width, filled)
    return [[""] * width for _ in range(height)]


def is_clock(code: NumberFormat) -> bool:
    """Whether the format shows a time with no date."""
    if isinstance(code, int):
        return code in _CLOCKS
    return ":" in code and not re.search("(?i)[dy]", _LITERAL.sub("", code))


@lru_cache(1024)
def _unit(code: NumberFormat) -> str:
    """What a format writes beside a number, unless it shows that in thousands or millions."""
    first = str(code).partition(";")[0]
    if not re.search(r"(?i)[0#]|general", bare := _LITERAL.sub("", first)) or "%" in first:
        return ""
    if re.search(r"[0#],+(?![0#,])", bare):
        return ""
    written = re.findall(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)|([$€£¥])', first)
    return "".join(map("".join, written)).strip(" -()")


@lru_cache(1024)
def _speller(code: NumberFormat) -> Callable[[float], str]:
    if isinstance(code, int):
        return _percentage if code in _PERCENTAGES else _plain
    if "%" in _LITERAL.sub("", code):
        return _percentage
    if "%" in code:  # a mere sign, as in 0"%", which does not multiply
        return lambda value: f"{_plain(value)}%"
    mask = re.sub(r'\[[^\]]*\]|["\\]', "", code.rpartition(";")[2] if "[<" in code else code)
    if not re.fullmatch(r"0[-0]*0", mask := mask.partition(";")[0]):
        return _plain

    def padded(value: float) -> str:
        digits = _plain(value).zfill(mask.count("0"))
        fits = digits.isdecimal() and len(digits) == mask.count("0")
        return mask.replace("0", "{}").format(*digits) if fits else _plain(value)

    return padded


def _plain(value: float) -> str:
    return repr(value).removesuffix(".0")


def _percentage(value: float) -> str:
    return f"{Decimal(_plain(value)).scaleb(2):f}%"  # In binary, 0.07 × 100 is not 7.
