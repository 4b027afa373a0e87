"""The float64 definitions of the distances between dense numeric rows.

Every index reports these values. They use direct differences, one fixed order of addition (eight
running sums, then the remaining columns) and no fused multiply-add, so every CPU agrees on them.
"""

import math
from typing import NamedTuple

from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import eight, lane_max, lane_sum, larger, load_eight

EUCLIDEAN, SQEUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, COSINE, HAVERSINE = range(7)

SAFE_SUM = 1e-280  # below it, terms may have lost digits to underflow
_RESCALE = 2.0**600  # a power of two, so that scaling is exact


class Formula(NamedTuple):
    kind: int
    p: float
    weights: Floats  # one for each column's term


@inline
def distance(formula: Formula, query: Floats, row: Array, scratch: Floats) -> float:
    """The distance to a row from a query that went through `standardise`."""
    if formula.kind == COSINE:
        unit_vector(formula.weights, row, scratch)
        return _cosine(formula.weights, query, scratch)
    return _plain_distance(formula, query, row)


@kernel
def standardise(formula: Formula, rows: Array, out: Floats) -> None:
    """Copy rows to float64, doing once what cosine would do for every pair."""
    for i in range(len(rows)):
        if formula.kind == COSINE:
            unit_vector(formula.weights, rows[i], out[i])
        else:
            for column in range(rows.shape[1]):
                out[i, column] = rows[i, column]


@kernel
def fill_pairwise(formula: Formula, queries: Floats, rows: Floats, out: Floats) -> None:
    """All distances between two standardised blocks."""
    for i in range(len(queries)):
        for j in range(len(rows)):
            if formula.kind == COSINE:
                out[i, j] = _cosine(formula.weights, queries[i], rows[j])
            else:
                out[i, j] = _plain_distance(formula, queries[i], rows[j])


@inline
def _plain_distance(formula: Formula, a: Floats, b: Array) -> float:
    if formula.kind == EUCLIDEAN:
        return euclidean(formula.weights, a, b)
    return _other_distance(formula, a, b)


@subroutine
def _other_distance(formula: Formula, a: Floats, b: Array) -> float:
    if formula.kind == SQEUCLIDEAN:
        total = sum_of_squares(formula.weights, a, b)
        return total if total == total else euclidean(formula.weights, a, b) ** 2
    if formula.kind == MANHATTAN:
        return _manhattan(formula.weights, a, b)
    if formula.kind == CHEBYSHEV:
        return _chebyshev(formula.weights, a, b)
    if formula.kind == MINKOWSKI:
        return _minkowski(formula.weights, formula.p, a, b)
    return _haversine(a, b)


@inline
def sum_of_squares(weights: Floats, a: Floats, b: Array) -> float:
    whole = len(a) & -8
    total = 0.0
    if whole:
        sums = eight(0.0)
        for at in range(0, whole, 8):
            differences = load_eight(a, at) - load_eight(b, at)
            sums = sums + load_eight(weights, at) * (differences * differences)
        total = lane_sum(sums)
    for at in range(whole, len(a)):
        difference = a[at] - b[at]
        total += weights[at] * (difference * difference)
    return total


@inline
def euclidean(weights: Floats, a: Floats, b: Array) -> float:
    total = sum_of_squares(weights, a, b)
    if SAFE_SUM < total < math.inf:
        return math.sqrt(total)
    return _rescaled_euclidean(weights, a, b)


@subroutine
def _rescaled_euclidean(weights: Floats, a: Floats, b: Array) -> float:
    """The same distance where squares overflow or underflow."""
    largest = _chebyshev(weights, a, b)
    if largest == 0:
        return 0.0
    scale = _RESCALE if largest < 1e-100 else 1 / _RESCALE if largest > 1e100 else 1.0
    total = 0.0
    for at in range(len(a)):
        if weights[at]:
            total += (math.sqrt(weights[at]) * ((a[at] - b[at]) * scale)) ** 2
    return math.sqrt(total) / scale


@inline
def _manhattan(weights: Floats, a: Floats, b: Array) -> float:
    whole = len(a) & -8
    sums = eight(0.0)
    for at in range(0, whole, 8):
        sums = sums + load_eight(weights, at) * abs(load_eight(a, at) - load_eight(b, at))
    total: float = lane_sum(sums)
    for at in range(whole, len(a)):
        total += weights[at] * abs(a[at] - b[at])
    return total


@subroutine
def _chebyshev(weights: Floats, a: Floats, b: Array) -> float:
    whole = len(a) & -8
    peaks = eight(0.0)
    for at in range(0, whole, 8):
        peaks = larger(load_eight(weights, at) * abs(load_eight(a, at) - load_eight(b, at)), peaks)
    peak: float = lane_max(peaks)
    for at in range(whole, len(a)):
        peak = max(peak, weights[at] * abs(a[at] - b[at]))
    return peak


@inline
def _minkowski(weights: Floats, p: float, a: Floats, b: Array) -> float:
    scale = 1.0
    total = _sum_of_powers(weights, p, a, b, scale)
    if not SAFE_SUM < total < math.inf:
        scale = 0.0
        for at in range(len(a)):
            if weights[at]:
                scale = max(scale, abs(a[at] - b[at]))
        total = _sum_of_powers(weights, p, a, b, scale) if scale else 0.0
    return scale * math.pow(total, 1 / p)


@subroutine
def _sum_of_powers(weights: Floats, p: float, a: Floats, b: Array, scale: float) -> float:
    whole_power = int(p) if p == math.floor(p) and p <= 64 else 0
    total = 0.0
    for at in range(len(a)):
        if weights[at]:
            difference = abs(a[at] - b[at]) / scale
            total += weights[at] * (
                difference**whole_power if whole_power else math.pow(difference, p)
            )
    return total


@inline
def _haversine(a: Floats, b: Array) -> float:
    north, east = math.sin((a[0] - b[0]) / 2), math.sin((a[1] - b[1]) / 2)
    narrowing = math.cos(a[0]) * math.cos(b[0] * 1.0)
    return 2 * math.asin(math.sqrt(min(max(north * north + narrowing * east * east, 0.0), 1.0)))


@subroutine
def unit_vector(weights: Floats, row: Array, out: Floats) -> None:
    """Scale a row to weighted length 1. A row of length 0 becomes zeros."""
    for at in range(len(row)):
        out[at] = 0.0
    length = euclidean(weights, out, row)
    if length:
        for at in range(len(row)):
            out[at] = row[at] / length if weights[at] else 0.0


@subroutine
def _cosine(weights: Floats, a: Floats, b: Floats) -> float:
    return 1.0 if _is_zero(a) != _is_zero(b) else sum_of_squares(weights, a, b) / 2


@inline
def _is_zero(row: Floats) -> bool:
    at = 0
    while at < len(row) and row[at] == 0:
        at += 1
    return at == len(row)
