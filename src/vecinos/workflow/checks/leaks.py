"""Columns that give the target away."""

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import warn
from vecinos.tables.wording import quote

_CELLS_SAMPLED = 1_000_000
_FEWEST_ROWS = 20
_FEWEST_CHANGES = 12  # of class between adjacent rows, by chance; fewer may all vanish by luck
_CERTAIN = 0.98
_MOST_WARNINGS = 3
_STRONG, _WEAK = 0.85, 0.4


def leaking_columns(X: pl.DataFrame, y: Array) -> list[str]:
    """The columns that alone give the target away, the plainest first.

    `X` has numbers and strings, and `y` classes as strings or else floats. A column leaks if it all
    but decides the target, or if it mostly decides the class while no other comes near.
    """
    if X.width < 2 or len(y) < _FEWEST_ROWS:
        return []
    # Shuffled, so that the file's own order cannot help a column with many equal cells.
    rows = np.random.default_rng(0).permutation(len(y))[: max(1000, _CELLS_SAMPLED // X.width)]
    has_classes, ranks = y.dtype.kind != "f", _ranks(y[rows])
    # One of two coordinates may well part the classes.
    names = [column.name for column in X if X.width > 2 or column.dtype == pl.String]
    sample = X[rows]
    scores = {name: _agreement(sample.get_column(name).alias(""), ranks) for name in names}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    strong = [name for name in ranked if scores[name] >= _STRONG]
    if has_classes and len(strong) == 1 and all(scores[name] < _WEAK for name in ranked[1:]):
        return strong
    return [name for name in strong if scores[name] >= _CERTAIN]


def agreement_along(column: pl.Series, y: Array) -> float:
    """The `_agreement` of one column, whatever the order of the rows."""
    rows = np.random.default_rng(0).permutation(len(y))
    return _agreement(column.gather(rows), _ranks(y[rows]))


def _ranks(y: Array) -> Array:
    """Whole numbers for classes, and floats for a number."""
    return pl.Series(y).rank("average" if y.dtype.kind == "f" else "dense").to_numpy()


def _agreement(column: pl.Series, ranks: Array) -> float:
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
    # What two rows drawn at random would add to that.
    chance = 1 - np.sum((np.bincount(ranks) / len(ranks)) ** 2) if has_classes else 2 * ranks.var()
    room = chance * len(steps) - least
    if 2 * len(steps) < len(ranks) or room < _FEWEST_CHANGES:
        return 0.0
    return float(1 - (found - least) / room)


def warn_of_leaks(X: pl.DataFrame, y: Array, target: str | None) -> None:
    for name in leaking_columns(X, y)[:_MOST_WARNINGS]:
        warn(
            f"column {quote(name)} alone gives {quote(target)} away; if it is not known before the "
            "answer is, the score is too good to be true, so try ",
            Argument("ignore", [name]),
        )
