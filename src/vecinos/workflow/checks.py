"""Faults of a training table that spoil a model silently: a leaking column, and a wild cell."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import warn
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.examples import Examples, column_of

_CELLS_SAMPLED = 1_000_000
_FEWEST_ROWS = 20
_FEWEST_CHANGES = 12  # of class between adjacent rows, by chance; fewer may all vanish by luck
_CERTAIN = 0.98
_STRONG, _WEAK = 0.85, 0.4
_WILD_GAP = 10
_MOST_WILD = 5  # in a column; more are a group of their own
_MOST_WARNINGS = 3
_LARGEST_BATCH = 0.2  # as a share of the column
_BATCH_GAP = 1.5  # times the width of the other cells
_FEWEST_VALUES = 10  # among the other cells; fewer may be codes


class WildCell(NamedTuple):
    row: int  # a position in the frame
    column: str
    ratio: float  # its distance from the median, over that of the farthest ordinary cell


def leaking_columns(X: pl.DataFrame, y: Array) -> list[str]:
    """The columns that alone give the target away, the plainest first.

    `X` has numbers and strings, and `y` classes as strings or else floats. A column leaks if it all
    but settles the target, or if it mostly settles the class while no other comes near.
    """
    if X.width < 2 or len(y) < _FEWEST_ROWS:
        return []
    # Shuffled, so that the file's own order cannot help a column with many equal cells.
    rows = np.random.default_rng(0).permutation(len(y))[: max(1000, _CELLS_SAMPLED // X.width)]
    has_classes, targets = y.dtype.kind != "f", pl.Series(y[rows])
    ranks = targets.rank("dense" if has_classes else "average").to_numpy()
    chance = _chance_disagreement(ranks, has_classes)
    # One of two coordinates may well part the classes.
    names = [column.name for column in X if X.width > 2 or column.dtype == pl.String]
    sample = X[rows]
    scores = {name: _agreement(column_of(sample, name), ranks, chance) for name in names}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    strong = [name for name in ranked if scores[name] >= _STRONG]
    if has_classes and len(strong) == 1 and all(scores[name] < _WEAK for name in ranked[1:]):
        return strong
    return [name for name in strong if scores[name] >= _CERTAIN]


def _chance_disagreement(ranks: Array, has_classes: bool) -> float:
    """What `_agreement` expects of two rows drawn at random."""
    if not has_classes:
        return float(2 * ranks.var())
    return float(1 - np.square(np.bincount(ranks) / len(ranks)).sum())


def _agreement(column: pl.Series, ranks: Array, chance: float) -> float:
    """How alike the targets of adjacent rows are, once sorted by a column: 0 by chance, at most 1.

    For classes this counts Wald and Wolfowitz's runs, and for numbers it is von Neumann's ratio.
    """
    has_classes, is_category = ranks.dtype.kind != "f", column.dtype == pl.String
    if not (is_category or column.dtype.is_numeric()):
        return 0.0
    values = (column.rank("dense").fill_null(0) if is_category else column).to_numpy()
    order = np.argsort(values, kind="stable")
    steps = np.diff(ranks[order].astype(np.float64))
    if is_category:
        steps = steps[np.diff(values[order]) == 0]
    # Even a perfect column of numbers changes class between one class and the next.
    least = int(ranks.max()) - 1 if has_classes and not is_category else 0
    found = np.count_nonzero(steps) if has_classes else steps @ steps
    room = chance * len(steps) - least
    if 2 * len(steps) < len(ranks) or room < _FEWEST_CHANGES:
        return 0.0
    return float(1 - (found - least) / room)


def wild_cells(X: pl.DataFrame) -> list[WildCell]:
    """The few numbers that lie over ten times as far from their column's median as all the rest.

    A long tail has no such gap, and so has no wild cell. The wildest come first.
    """
    cells = [
        WildCell(row, column.name, ratio)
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
    most = min(_MOST_WILD, 1 + len(apart) // 50)
    farthest = np.sort(np.partition(apart, -most - 1)[-most - 1 :])
    if not (gaps := farthest[1:] / _WILD_GAP > farthest[:-1]).any():
        return []
    ordinary = farthest[gaps.argmax()]
    wild = np.flatnonzero(distances > ordinary)
    return [(int(row), distances[row] / ordinary) for row in wild]


def stray_batch(values: Floats) -> Ints:
    """The cells of a minority that a wide gap parts from the rest, as a batch in another unit is.

    They are too many to be wild, and they are one another's neighbours. A change of unit shifts
    the logarithms, so the gap is sought among those too.
    """
    present = np.flatnonzero(~np.isnan(values))
    positive = np.flatnonzero(values > 0)
    strays = np.zeros(len(values), bool)
    # Logarithms have no long tail, so their extremes need not count in their width.
    for rows, scale, tail in (present, np.asarray, 0.0), (positive, np.log, 0.05):
        if 2 * len(rows) > len(present):
            cells = scale(values[rows])
            for signed in cells, -cells:
                strays[rows] |= signed >= _start_of_batch(np.sort(signed), tail)
    return np.flatnonzero(strays)


def _start_of_batch(ascending: Floats, tail: float) -> float:
    """The least of the cells above such a gap, or infinity. `tail` is the share of extremes."""
    size = len(ascending)
    starts = np.arange(size - int(_LARGEST_BATCH * size), size - _MOST_WILD)
    trimmed = (tail * starts).astype(np.int64)
    widths = ascending[starts - 1 - trimmed] - ascending[trimmed]
    is_wide = (ascending[starts] - ascending[starts - 1] > _BATCH_GAP * widths) & (widths > 0)
    for start in starts[is_wide]:
        if np.count_nonzero(np.diff(ascending[:start])) + 1 >= _FEWEST_VALUES:
            return float(ascending[start])
    return np.inf


def warn_of_faults(examples: Examples) -> None:
    table, target = examples.table, examples.schema.target
    cells = wild_cells(examples.X)
    for cell in cells[:_MOST_WARNINGS]:
        row = int(examples.rows[cell.row])
        warn(
            f"line {table.lines[row]}, column {quote(cell.column)}: "
            f"{quote(table.texts(cell.column)[row])} is {cell.ratio:,.0f} times as far from the "
            "column's middle as any ordinary value, and makes the others look alike; correct or "
            "empty the cell"
        )
    if others := cells[_MOST_WARNINGS:]:
        columns = listing([*dict.fromkeys(cell.column for cell in others)], 5)
        warn(f"check {count(len(others), 'more wild cell')} too, in {columns}")
    for name in leaking_columns(examples.X, examples.y)[:_MOST_WARNINGS]:
        warn(
            f"column {quote(name)} alone gives {quote(target)} away; if it is not known before the "
            "answer is, the score is too good to be true, so try ",
            Argument("ignore", [name]),
        )
