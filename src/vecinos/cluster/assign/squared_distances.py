"""Squared distances from dense rows to chosen centres: the kernels, and the same sums in NumPy."""

from typing import Any

import numpy as np

from vecinos.metrics.formula import ordered_sums, sum_of_squares
from vecinos.runtime.arrays import Array, Floats, Ints, chunks
from vecinos.runtime.tiers import tiered


def _sums_of_squares(rows: Array, some: Ints, centers: Floats, labels: Array) -> Floats:
    out, step = np.empty(len(some)), max(64, (1 << 15) // rows.shape[1])
    for part in chunks(len(some), step):
        differences = centers.take(labels[part], 0) - rows.take(some[part], 0)
        out[part] = ordered_sums(differences * differences)
    return out


def _seconds(rows: Array, *_: Any) -> float:
    return 3e-5 + 5e-9 * rows.size


def _fill_in_numpy(rows: Array, centers: Floats, _: Floats, labels: Array, out: Floats) -> None:
    out[:] = _sums_of_squares(rows, np.arange(len(rows)), centers, labels)


@tiered(0.2, _seconds, _fill_in_numpy)
def fill_squared_distances(
    rows: Array, centers: Floats, unit_weights: Floats, labels: Array, out: Floats
) -> None:
    for row in range(len(rows)):
        out[row] = sum_of_squares(unit_weights, centers[labels[row]], rows[row])


def _lower_in_numpy(*arguments: Any) -> None:
    rows, candidates, _, bounds, labels, nearest, out, first = arguments
    trials, near = np.nonzero(nearest > bounds[labels].T)
    out[:, first : first + len(rows)] = nearest
    squares = _sums_of_squares(rows, near, candidates, trials)
    out[trials, first + near] = np.minimum(nearest[near], squares)


@tiered(0.2, lambda rows, candidates, *_: _seconds(rows) * len(candidates), _lower_in_numpy)
def lower_distances(
    rows: Array,
    candidates: Floats,
    unit_weights: Floats,
    bounds: Floats,
    labels: Ints,
    nearest: Floats,
    out: Floats,
    first: int,
) -> None:
    """Set `out[trial, first + row]` to the lesser of `nearest[row]` and the row's squared distance
    to that candidate, which is not measured if `bounds[labels[row], trial]` rules it out.
    """
    for row in range(len(rows)):
        for trial in range(len(candidates)):
            outcome = nearest[row]
            if bounds[labels[row], trial] < outcome:
                outcome = min(outcome, sum_of_squares(unit_weights, candidates[trial], rows[row]))
            out[trial, first + row] = outcome
