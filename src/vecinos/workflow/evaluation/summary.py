"""Findings as values, as text and as HTML. Users' text stays text in each.

The command line imports this before it parses anything, so it imports nothing heavy.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from html import escape
from typing import Any, NamedTuple

# Control codes, line separators, the marks that reverse text, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Grid(NamedTuple):
    """A small table of text. Its first `labels` columns align left, and the others right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    widest: int = 60
    caption: str = ""  # for a report

    def cells(self) -> list[list[str]]:
        """The header and the rows, fit to be shown."""
        rows = (map(printable, row) for row in (self.header, *self.rows))
        most = self.widest
        return [[c if len(c) <= most else f"{c[: most - 3]}..." for c in row] for row in rows]

    def text(self) -> str:
        from rich.cells import cell_len

        rows = self.cells()
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

        def padded(at: int, cell: str) -> str:
            space = " " * (widths[at] - cell_len(cell))
            return cell + space if at < self.labels else space + cell

        lines = ["  " + "  ".join(padded(at, cell) for at, cell in enumerate(row)) for row in rows]
        return "\n".join([printable(self.title), *map(str.rstrip, lines)])

    def html(self) -> str:
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th"] + ["td"] * len(self.rows), self.cells(), strict=True)
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table><caption>{escape(printable(self.title))}</caption>{body}</table>"


@dataclass
class Summary:
    """Findings, as `facts` for programs and as `blocks` for people."""

    facts: dict[str, Any] = field(default_factory=dict)
    blocks: list[str | Grid] = field(default_factory=list)

    def extend(self, other: "Summary") -> None:
        self.facts |= other.facts
        self.blocks += other.blocks

    def to_dict(self) -> dict[str, Any]:
        """The facts in the types of JSON."""
        return {key: _plain(value) for key, value in self.facts.items()}

    def __str__(self) -> str:
        lines: list[str] = []
        for before, block in zip(["", *self.blocks], self.blocks, strict=False):
            if lines and (isinstance(block, Grid) or isinstance(before, Grid)):
                lines.append("")
            lines.append(block.text() if isinstance(block, Grid) else printable(block))
        return "\n".join(lines)

    def html(self, notes: Sequence[str] = ()) -> str:
        """A fragment for a notebook."""
        parts = [
            block.html() if isinstance(block, Grid) else f"<p>{escape(printable(block))}</p>"
            for block in self.blocks
        ]
        if items := "".join(f"<li>{escape(printable(note))}</li>" for note in notes):
            parts.append(f"<p>What was read and decided:</p><ul>{items}</ul>")
        # These classes keep MathJax from reading $5 and $9 as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(share: float) -> str:
    """A share to one decimal, which is 100.0% or 0.0% only when it truly is."""
    if math.isnan(share):
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def ratio(value: float) -> str:
    """A score such as R², to three decimals."""
    return "-" if math.isnan(value) else f"{round(value, 3) + 0:,.3f}"


def number(value: float) -> str:
    """About four significant digits, with no exponent for everyday sizes."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value:.4g}"


def amount(value: float, unit: str | None = "") -> str:
    """A quantity as people write it: 0.00002, 1,235, 12.5%, $12.50 or 1,235 kg."""
    size, is_money = abs(value), bool(unit) and unicodedata.category(str(unit)[-1]) == "Sc"
    if not (size == 0 or 1e-9 <= size < 1e15):
        digits = number(size)
    elif is_money and 0.1 <= size < 999.5:
        digits = f"{size:.2f}"
    else:
        digits = f"{size:,.0f}" if size >= 999.5 else f"{Decimal(f'{size:.4g}'):f}"
    sign = "-" if value < 0 else ""
    if is_money and unit != "€":
        return f"{sign}{unit}{digits}"
    return f"{sign}{digits}{unit or ''}" if unit in (None, "", "%") else f"{sign}{digits} {unit}"


def _plain(value: Any) -> Any:
    """NumPy's and Polars' values as Python's, with None for the numbers that JSON lacks."""
    if hasattr(value, "to_list"):
        value = value.to_list()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
