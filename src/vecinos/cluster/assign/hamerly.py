"""Hamerly's bounds (2010), which prove for most rows that their nearest centre has not changed."""

import math
from typing import NamedTuple

from vecinos.metrics.formula import sum_of_squares
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import kernel

UNDERFLOW = 1e-140  # a distance below this may have lost digits when it was squared


class Centres(NamedTuple):
    values: Floats
    unit_weights: Floats
    drift: Floats  # how far each has moved since the last assignment,
    others_drift: Floats  # and the farthest that any other has
    margin: float  # a little over 1: covers the rounding of a float64 distance


class Bounds(NamedTuple):
    labels: Array
    upper: Floats  # on the distance to the row's own centre
    lower: Floats  # on the distance to any other


@kernel
def list_unsettled(centres: Centres, bounds: Bounds, unsettled: Ints) -> int:
    """Loosen the bounds by the centres' moves; list and count the rows they no longer settle."""
    count, shrink = 0, 2 - centres.margin
    for row in range(len(bounds.labels)):
        label = bounds.labels[row]
        upper = (bounds.upper[row] + centres.drift[label]) * centres.margin
        lower = (bounds.lower[row] - centres.others_drift[label]) * shrink
        bounds.upper[row], bounds.lower[row] = upper, lower
        unsettled[count] = row
        count += not upper < lower
    return count


@kernel
def fill_drift(old: Floats, centres: Centres) -> None:
    farthest = second = 0.0
    for cluster in range(len(old)):
        square = sum_of_squares(centres.unit_weights, old[cluster], centres.values[cluster])
        centres.drift[cluster] = drift = math.sqrt(square) * centres.margin + UNDERFLOW
        farthest, second = max(farthest, drift), max(second, min(farthest, drift))
    for cluster in range(len(old)):
        centres.others_drift[cluster] = second if centres.drift[cluster] == farthest else farthest
