"""Hart's pass in one kernel, for Euclidean jobs so small that batches would be all overhead.

Each row that is kept is offered to all the others at once. Float32 distances screen them, and the
few that may have a new nearest kept row are measured. The screen's points are the rows, centred,
weighted and shrunk into [−1, 1], so rounding moves a coordinate by under 2⁻²⁴. Over w columns that
changes a distance by under 2⁻²³√w, and summing changes its square by a share under (w + 3)·2⁻²³.
Thresholds allow twice each, which also covers their own rounding and the float64 distance's.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.formula import Formula, euclidean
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
from vecinos.runtime.tiers import BreakEven
from vecinos.selection.condensing.voronoi import VoronoiCells, offer
from vecinos.selection.training import TrainingSet

_LANES = panel_lanes("float32")
_MOST_CELLS = 1 << 20
_BUDGET = 1 << 32  # cells screened: about a tenth of a second
_MEASURING = 32  # cells screened in the time that one is measured


class EuclideanPass(NamedTuple):
    rows: Floats
    formula: Formula
    protected: Bools
    scale: float  # a distance between rows, over that between their points
    points: Array  # float32 (panels, columns, lanes)
    thresholds: Array  # float32 squares; NaN, which nothing passes, for kept rows and padding
    budget: Ints  # one number


def euclidean_pass(training: TrainingSet) -> EuclideanPass | None:
    """None where the distance, the size or the range of the values does not suit."""
    metric = training.metric
    if not isinstance(metric, DenseMetric) or metric.euclidean_form != (1, 1):
        return None
    seconds = 2e-3 + 2e-10 * len(training) * (training.rows.size + 16 * len(training))
    if training.rows.size > _MOST_CELLS or not _BREAK_EVEN.is_reached(seconds):
        return None
    rows, weights = metric.normalized(training.rows), metric.formula.weights
    (n_rows, width), n_panels = rows.shape, math.ceil(len(rows) / _LANES)
    padded = np.zeros((n_panels * _LANES, width))
    with np.errstate(over="ignore"):
        np.subtract(rows, rows[:1], out=padded[:n_rows])
        padded *= np.sqrt(weights)
    scale = float(max(padded.max(initial=0), -padded.min(initial=0)))
    if not 1e-100 < scale < 1e100:
        return None
    points = aligned_zeros(padded.size, np.float32).reshape(n_panels, width, _LANES)
    np.divide(padded.reshape(n_panels, _LANES, width), scale, out=points.transpose(0, 2, 1))
    thresholds = np.full(len(padded), np.nan, np.float32)
    thresholds[:n_rows] = np.inf
    return EuclideanPass(
        rows, metric.formula, training.protected, scale, points, thresholds, np.array([_BUDGET])
    )


@kernel
def keep_wrong_rows(
    state: EuclideanPass, cells: VoronoiCells, kept: Bools, first_row: int, added: Ints
) -> tuple[int, int]:
    """Go on until the budget is spent. Return the next row, and how many are listed in `added`.

    The cells must be up to date, and are so again afterwards.
    """
    count = 0
    for row in range(first_row, len(kept)):
        if (cells.wrong[row] or state.protected[row]) and not kept[row]:
            if state.budget[0] <= 0:
                return row, count
            added[count], state.thresholds[row] = row, np.nan
            count += 1
            _offer_to_all(state, cells, row)
    return len(kept), count


_BREAK_EVEN = BreakEven(keep_wrong_rows, 1.0)


@inline
def _offer_to_all(state: EuclideanPass, cells: VoronoiCells, kept_row: int) -> None:
    width, weights, safe_sum = state.rows.shape[1], state.formula.weights, state.formula.safe_sum
    slack, growth = 2.0**-22 * math.sqrt(width), 1 + (width + 3) * 2.0**-22
    state.budget[0] -= state.points.size
    for panel in range(len(state.points)):
        squares = _squares(state.points[panel], state.points[kept_row // _LANES], kept_row % _LANES)
        passed = at_most(squares, load_panel(state.thresholds, panel * _LANES))
        while passed:
            row = panel * _LANES + lowest_bit(passed)
            distance = euclidean(weights, state.rows[row], state.rows[kept_row], safe_sum)
            offer(cells, row, kept_row, distance)
            state.thresholds[row] = (cells.distances[row] / state.scale + slack) ** 2 * growth
            state.budget[0] -= _MEASURING * (width + 16)
            passed = without_lowest_bit(passed)


@inline
def _squares(panel: Array, other: Array, lane: int) -> Array:
    """The squared distances from the points of a panel to one point of another."""
    differences = load_panel(panel, 0)
    differences = differences - broadcast(other, lane, differences)
    squares: Array = differences * differences
    for at in range(_LANES, panel.size, _LANES):
        differences = load_panel(panel, at) - broadcast(other, at + lane, differences)
        squares = multiply_add(squares, differences, differences)
    return squares
