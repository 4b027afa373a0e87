"""Rows that sum or average others, which their numbers must bear out."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vecinos.tables.formats.grid import Grid, Integers
from vecinos.tables.layout.rows import Body, Row
from vecinos.tables.values.numbers import bare_numbers, common_unit, decimal_shown, read_numbers

_TOTAL = r"(?i)^\s*(?:gran |grand |sub-? ?)?(?:total(?:s|es)?|suma?)\b|\s(?:total|average)\W*$"
_AVERAGE = r"(?i)^\s*(?:promedio|media|average|avg|mean)\b"
_FEWEST_ROWS = 5  # with fewer above it, a full row may be their sum by chance

Numbers = NDArray[np.float64]


def total_rows(grid: Grid, body: Body, last: Row) -> Integers:
    """The positions of subtotals and totals. `last` is the last row."""
    # Among numbers, a label stands at the left.
    worded = [
        grid.cells[:, at] for at in body.used if at not in body.measured or at == body.used[0]
    ]
    is_labelled = np.zeros(grid.cells.height, bool)
    for cells in worded:
        is_labelled |= cells.str.contains(_TOTAL).fill_null(False).to_numpy()
        # Average is also a common category, so it counts only at the foot, and only once.
        for label in cells.tail(2).filter(cells.tail(2).str.contains(_AVERAGE)):
            if (is_it := (cells == label).fill_null(False).to_numpy()).sum() == 1:
                is_labelled |= is_it
    if 2 * is_labelled.sum() > len(is_labelled) + 1:
        is_labelled[:] = False
    totals = _labelled(grid, body, is_labelled) if is_labelled.any() else np.empty(0, np.int64)
    if not is_labelled[-1] and _is_bare_total(grid, body, last, totals):
        return np.append(totals, grid.cells.height - 1)
    return totals


def _labelled(grid: Grid, body: Body, is_labelled: NDArray[np.bool_]) -> Integers:
    """Those that sum up the records above them, those below them, or all."""
    rows, height = np.flatnonzero(is_labelled), len(is_labelled)
    # A run of such rows, as a total and then an average, shares its neighbours.
    runs = np.cumsum(np.diff(rows, prepend=-2) > 1) - 1
    starts = rows[np.diff(rows, prepend=-2) > 1]
    above, below = np.append(0, starts)[runs], np.append(starts, height)[runs + 1]
    top = np.zeros_like(rows)
    spans = (above, rows), (rows, below), (top, rows), (top, top + height)
    filled, agreeing = np.zeros(len(rows)), np.zeros((len(spans), len(rows)))
    for at, values in _columns(grid, body):
        is_record = ~(is_labelled | np.isnan(values))
        sums, counts = (
            np.append(0, x).cumsum() for x in (np.where(is_record, values, 0), is_record)
        )
        own, slack = values[rows], _rounding(grid.cells[:, at].gather(rows))
        is_telling = np.abs(own) > 6 * slack  # Flags and small counts agree by chance.
        filled += is_telling
        for agrees, (start, end) in zip(agreeing, spans, strict=True):
            total, size = sums[end] - sums[start], counts[end] - counts[start]
            is_sum = np.abs(own - total) <= slack + 1e-9 * np.abs(own)
            is_mean = (size > 1) & (np.abs(own - total / np.maximum(size, 1)) <= slack)
            agrees += (is_sum | (is_mean & (np.abs(own) > 20 * slack))) & is_telling
    is_total = 2 * agreeing.max(axis=0) >= filled.clip(1)
    # A few rows of a class called Total may add up by chance.
    return rows[is_total] if 3 * is_total.sum() >= 2 * len(rows) else rows[:0]


def _is_bare_total(grid: Grid, body: Body, last: Row, totals: Integers) -> bool:
    """Whether the last row has nothing but the sums of its columns."""
    above = np.setdiff1d(np.arange(min(grid.cells.height - 1, 9)), totals)
    is_full = len(last.filled) == len(body.used)
    if len(body.values(last)) < len(last.filled) or len(body.used) == 1:
        return False
    if len(above) < (_FEWEST_ROWS if is_full else 3):
        return False
    # Its first rows settle most tables, without reading whole columns.
    sample = _columns(grid[np.append(above, len(grid.lines) - 1)], body)
    if not all(np.nanmax([0, *x[:-1]]) < x[-1] for at, x in sample if last.cells[at]):
        return False
    return all(
        abs(np.nansum(np.delete(x[:-1], totals)) - x[-1])
        <= _rounding(grid.cells[-1:, at])[0] + 1e-9 * x[-1]
        for at, x in _columns(grid, body)
        if last.cells[at]
    )


def _columns(grid: Grid, body: Body) -> Iterator[tuple[int, Numbers]]:
    for at in body.measured:
        cells = grid.cells[:, at].str.strip_chars()
        shown = grid.dialect.decimal or decimal_shown(cells.head(999))
        decimal = shown or grid.dialect.likely_decimal or ","
        numbers = bare_numbers(cells, decimal)
        if numbers.null_count() > cells.null_count():
            numbers = read_numbers(cells, decimal, common_unit(cells.head(999)))
        yield at, numbers.to_numpy()


def _rounding(cells: pl.Series) -> Numbers:
    """Half the last digit of each."""
    decimals = cells.str.extract(r"[.,](\d+)\D*$").str.len_chars().fill_null(0).to_numpy()
    return np.asarray(0.5 * 0.1**decimals)
