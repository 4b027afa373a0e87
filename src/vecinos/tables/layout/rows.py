"""Telling a record from the other rows of a file.

Some columns are *measured*: most of their cells are *values*, numbers or dates. A header has words
in those columns, and a title or a footnote has no values there.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from vecinos.runtime.errors import InputError, Message, Private, see
from vecinos.tables.formats.grid import CellGrid
from vecinos.tables.values.dates import MONTH
from vecinos.tables.values.numbers import CURRENCY, MISSING_WORDS, SIGNS
from vecinos.tables.wording import count, quote

_SPACE = " \t\r\n\xa0\0\x1a"  # with the padding and end marks of old exports
VALUE = re.compile(
    rf"(?i)'?[-+−( ]*(?:{CURRENCY}|q(?=[\d,]+\.\d\d$))?[-+−( ]*[.,]?\d[-+\d\s.,:/'’etz)%{SIGNS}]*"
    r"(?:[ap]\.?\s?m\.?|utc)?"
    rf"|[-+]?inf|true|false|(?:\d+\W(?:de )?{MONTH}|{MONTH}\W+\d+)\W+(?:de )?\d[\d\s:]*"
)
_VALUE_WITH_UNIT = re.compile(rf"{VALUE.pattern}|'?[-{SIGNS}]?[\d.,]+ ?[a-z°µ/]{{1,8}}")
_UNIT = re.compile(r"[(\[].*[)\]]|[mckµ]?[mgsl]|[$€£¥%]|°.?|[a-zµ]+/[a-z]+[23²³]?|min|h")


@dataclass(frozen=True)
class Row:
    cells: list[str]  # stripped; "" where empty
    line: int
    width: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Body:
    """What the typical row looks like."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str], delimiter: str) -> None:
        self.delimiter = delimiter
        self.missing = MISSING_WORDS | {word.lower() for word in missing}
        # Lone cells are titles and notes, unless they are values or there is nothing else.
        voters = [row for row in rows if len(row.filled) > 1 or VALUE.fullmatch(row.filled[0])]
        voters = voters if 4 * len(voters) > len(rows) else list(rows)
        self.width = Counter(row.width for row in reversed(voters)).most_common(1)[0][0]
        self.rows = [row for row in voters if row.width == self.width]
        columns = list(zip(*(row.cells[: self.width] for row in self.rows), strict=True))
        self.used = [at for at, cells in enumerate(columns) if any(cells)]
        # 12kg is a value among its like, but a name above plain numbers.
        self.measured = {
            at: pattern
            for at in self.used
            for pattern in (_VALUE_WITH_UNIT, VALUE)
            if self._is_measured(columns[at], pattern)
        }

    def _is_measured(self, cells: Sequence[str], pattern: re.Pattern[str]) -> bool:
        known = [cell for cell in cells[1:] or cells if cell.lower() not in self.missing][-9:]
        return 2 * sum(bool(pattern.fullmatch(cell)) for cell in known) >= max(len(known), 1)

    def fits(self, row: Row) -> bool:
        return row.width > self.used[-1] and not any(row.cells[self.width :])

    def is_full(self, row: Row) -> bool:
        unnamed_index = not row.cells[0] and all(row.cells[1 : self.width])
        return 2 * len(row.filled) > len(self.used) or unnamed_index

    def values(self, row: Row) -> list[str]:
        cells = ((row.cells[at], pattern) for at, pattern in self.measured.items())
        return [cell for cell, pattern in cells if pattern.fullmatch(cell)]

    def words(self, row: Row) -> list[str]:
        cells = ((row.cells[at], pattern) for at, pattern in self.measured.items())
        others = (cell for cell, pattern in cells if not pattern.fullmatch(cell))
        return [cell for cell in others if cell.lower() not in self.missing]

    def is_wordy(self, row: Row) -> bool:
        return len(self.words(row)) >= max(len(self.values(row)), 1)

    def is_units(self, row: Row) -> bool:
        only_words = len(self.words(row)) == sum(cell not in self.missing for cell in row.filled)
        return only_words and any(map(_UNIT.fullmatch, row.filled))

    def is_scant(self, row: Row) -> bool:
        """As is a footnote that spills into a second cell: Source: | Census."""
        return not self.values(row) and len(row.filled) <= 2 < len(self.used)

    def is_remark(self, row: Row) -> bool:
        is_lone = len(row.filled) == 1 < len(self.used)
        return not self.values(row) and (is_lone or not self.fits(row))


def sample_rows(grid: CellGrid) -> list[Row]:
    rows = zip(grid.cells.rows(), grid.lines.tolist(), grid.widths.tolist(), strict=True)
    return [Row([(c or "").strip(_SPACE) for c in cells], *place) for cells, *place in rows]


def skipped(rows: Sequence[Row], where: str) -> Message:
    first = Private(f": {quote(rows[0].filled[0])}")
    return Message(f"skipped {count(len(rows), 'row')} {where}, from line {rows[0].line}", first)


def ragged_error(line: int, width: int, expected: int) -> InputError:
    return InputError(
        f"line {line} has {count(width, 'field')} where other lines have {expected:,}",
        see("delimiter", "skip_rows"),
    )


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_SPACE).fill_null("") == ""
