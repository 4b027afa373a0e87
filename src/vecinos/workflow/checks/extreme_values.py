"""Numbers so far from the rest of their column that they make the others look alike."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.notes import warn
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.model.training_data import TrainingData

_FEWEST_ROWS = 20
_EXTREME_GAP = 10
_MOST_EXTREME = 5  # in a column; more are a group of their own
_MOST_WARNINGS = 3
_LARGEST_BATCH = 0.2  # as a share of the column
_BATCH_GAP = 1.5  # times the width of the other cells
_FEWEST_VALUES = 10  # among the other cells; fewer may be codes


class ExtremeValue(NamedTuple):
    row: int  # a position in the frame
    column: str
    ratio: float  # its distance from the median, over that of the farthest ordinary cell


def extreme_values(X: pl.DataFrame) -> list[ExtremeValue]:
    """The few numbers that lie over ten times as far from their column's median as all the rest.

    A long tail has no such gap, and so has no extreme value. The farthest come first.
    """
    cells = [
        ExtremeValue(row, column.name, ratio)
        for column in X
        if column.dtype.is_numeric()
        for row, ratio in _beyond_a_gap(column.alias("").to_numpy().astype(np.float64, copy=False))
    ]
    return sorted(cells, key=lambda cell: -cell.ratio)


def _beyond_a_gap(values: Floats) -> list[tuple[int, float]]:
    present = values[~np.isnan(values)]
    if len(present) < _FEWEST_ROWS // 2:
        return []
    median = np.median(present[:: 1 + len(present) // 1000])
    distances = np.abs(values - median)
    # Where nearly all cells are equal, the few others are all that the column has to say.
    apart = distances[distances > 0]
    if len(apart) < min(_FEWEST_ROWS, len(present) / 2):
        return []
    most = min(_MOST_EXTREME, 1 + len(apart) // 50)
    farthest = np.sort(np.partition(apart, -most - 1)[-most - 1 :])
    if not (gaps := farthest[1:] / _EXTREME_GAP > farthest[:-1]).any():
        return []
    ordinary = farthest[gaps.argmax()]
    extreme = np.flatnonzero(distances > ordinary)
    return [(int(row), distances[row] / ordinary) for row in extreme]


def separate_batch(values: Floats) -> Ints:
    """The cells of a minority that a wide gap parts from the rest, as a batch in another unit is.

    They are too many to be extreme, and they are one another's neighbours. A change of unit shifts
    the logarithms, so the gap is sought among those too.
    """
    present = np.flatnonzero(~np.isnan(values))
    positive = np.flatnonzero(values > 0)
    in_batch = np.zeros(len(values), bool)
    # Logarithms have no long tail, so their extremes need not count in their width.
    for rows, scale, tail in (present, np.asarray, 0.0), (positive, np.log, 0.05):
        if 2 * len(rows) > len(present):
            cells = scale(values[rows])
            for signed in cells, -cells:
                in_batch[rows] |= signed >= _start_of_batch(np.sort(signed), tail)
    return np.flatnonzero(in_batch)


def _start_of_batch(ascending: Floats, tail: float) -> float:
    """The least of the cells above such a gap, or infinity. `tail` is the share of extremes."""
    size = len(ascending)
    starts = np.arange(size - int(_LARGEST_BATCH * size), size - _MOST_EXTREME)
    trimmed = (tail * starts).astype(np.int64)
    widths = ascending[starts - 1 - trimmed] - ascending[trimmed]
    is_wide = (ascending[starts] - ascending[starts - 1] > _BATCH_GAP * widths) & (widths > 0)
    for start in starts[is_wide]:
        if np.count_nonzero(np.diff(ascending[:start])) + 1 >= _FEWEST_VALUES:
            return float(ascending[start])
    return np.inf


def warn_of_extreme_values(data: TrainingData) -> None:
    table, cells = data.table, extreme_values(data.X)
    for cell in cells[:_MOST_WARNINGS]:
        row = int(data.rows[cell.row])
        warn(
            f"line {table.lines[row]}, column {quote(cell.column)}: "
            f"{quote(table.texts(cell.column)[row])} is {cell.ratio:,.0f} times as far from the "
            "column's middle as any ordinary value, and makes the others look alike; correct or "
            "empty the cell"
        )
    if others := cells[_MOST_WARNINGS:]:
        columns = listing([*dict.fromkeys(cell.column for cell in others)], 5)
        warn(f"check {count(len(others), 'more extreme value')} too, in {columns}")
