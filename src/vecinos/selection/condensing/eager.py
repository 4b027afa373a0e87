"""Hart's sweep in one kernel, for Euclidean jobs so small that batches would be all overhead.

Each row that is kept meets all the others at once. Float32 distances screen them, and the few that
may have a new nearest kept row are measured. The screen's points are the rows, centred, weighted
and shrunk into [−1, 1], so rounding moves a coordinate by under 2⁻²⁴. Over w columns that changes a
distance by under 2⁻²³√w, and summing changes its square by a share under (w + 3)·2⁻²³. A bar allows
for twice each, which also covers its own rounding and that of the float64 distance.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.formula import euclidean
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, aligned_zeros
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import (
    at_most,
    broadcast,
    load_panel,
    lowest_bit,
    multiply_add,
    panel_lanes,
    without_lowest_bit,
)
from vecinos.selection.condensing.cells import Cells, meet
from vecinos.selection.training import TrainingSet

_LANES = panel_lanes("float32")
_MOST_CELLS = 1 << 20
_BUDGET = 1 << 32  # cells screened: about a tenth of a second
_MEASURING = 32  # cells screened in the time that one is measured


class EagerSweep(NamedTuple):
    rows: Floats
    weights: Floats
    protected: Bools
    scale: float  # a distance between rows, over that between their points
    points: Array  # float32 (panels, columns, lanes)
    bars: Array  # float32 squares; NaN, which nothing passes, for kept rows and padding
    budget: Ints  # one number


def eager_sweep(training: TrainingSet) -> EagerSweep | None:
    """None where the distance, the size or the range of the values does not suit."""
    metric = training.metric
    is_euclidean = metric.name == "euclidean"
    if not (isinstance(metric, DenseMetric) and is_euclidean and training.rows.size <= _MOST_CELLS):
        return None
    rows, weights = metric.normalised(training.rows), metric.formula.weights
    (n_rows, width), n_panels = rows.shape, math.ceil(len(rows) / _LANES)
    padded = np.zeros((n_panels * _LANES, width))
    with np.errstate(over="ignore"):
        np.multiply(rows - rows[:1], np.sqrt(weights), out=padded[:n_rows])
    scale = float(np.abs(padded).max(initial=0))
    if not 1e-100 < scale < 1e100:
        return None
    points = aligned_zeros(padded.size, np.float32).reshape(n_panels, width, _LANES)
    points[:] = (padded / scale).reshape(n_panels, _LANES, width).transpose(0, 2, 1)
    bars = np.full(len(padded), np.nan, np.float32)
    bars[:n_rows] = np.inf
    return EagerSweep(rows, weights, training.protected, scale, points, bars, np.array([_BUDGET]))


@kernel
def keep_wrong_eagerly(
    sweep: EagerSweep, cells: Cells, kept: Bools, first_row: int, added: Ints
) -> tuple[int, int]:
    """Sweep until the budget is spent. Return the next row, and how many are listed in `added`.

    Every row must have met the kept rows, and has again afterwards.
    """
    count = 0
    for row in range(first_row, len(kept)):
        if (cells.wrong[row] or sweep.protected[row]) and not kept[row]:
            if sweep.budget[0] <= 0:
                return row, count
            added[count], sweep.bars[row] = row, np.nan
            count += 1
            _meet_everyone(sweep, cells, row)
    return len(kept), count


@inline
def _meet_everyone(sweep: EagerSweep, cells: Cells, kept_row: int) -> None:
    width = sweep.rows.shape[1]
    slack, growth = 2.0**-22 * math.sqrt(width), 1 + (width + 3) * 2.0**-22
    sweep.budget[0] -= sweep.points.size
    for panel in range(len(sweep.points)):
        squares = _squares(sweep.points[panel], sweep.points[kept_row // _LANES], kept_row % _LANES)
        passed = at_most(squares, load_panel(sweep.bars, panel * _LANES))
        while passed:
            row = panel * _LANES + lowest_bit(passed)
            distance = euclidean(sweep.weights, sweep.rows[row], sweep.rows[kept_row])
            meet(cells, row, kept_row, distance)
            sweep.bars[row] = (cells.distances[row] / sweep.scale + slack) ** 2 * growth
            sweep.budget[0] -= _MEASURING * (width + 16)
            passed = without_lowest_bit(passed)


@inline
def _squares(panel: Array, other: Array, lane: int) -> Array:
    """The squared distances from the points of a panel to one point of another."""
    gaps = load_panel(panel, 0)
    gaps = gaps - broadcast(other, lane, gaps)
    squares: Array = gaps * gaps
    for at in range(_LANES, panel.size, _LANES):
        gaps = load_panel(panel, at) - broadcast(other, at + lane, gaps)
        squares = multiply_add(squares, gaps, gaps)
    return squares
