"""Distances by angle: between directions, and between places on a sphere."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.dense import DenseMetric, LowerBound, Norm
from vecinos.metrics.external import ScipyMetric
from vecinos.metrics.formula import (
    SAFE_SUM,
    Formula,
    euclidean_lengths,
    ordered_sums,
    rescaled_euclidean,
    sum_of_squares,
    sums_of_squares,
)
from vecinos.metrics.norms import Euclidean, Manhattan, sparse_length
from vecinos.metrics.sparse import (
    Compressed,
    Pairs,
    append,
    subtract,
    sum_in_dense_order,
    weight_of,
)
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import HAS_FUSED, eight, fused, lane_sum, load_eight
from vecinos.storage.fields import Record


@inline
def _length(formula: Formula, row: Array) -> float:
    """`euclidean` from the origin."""
    whole, weights, sums = len(row) & -8, formula.weights, eight(0.0)
    for at in range(0, whole, 8):
        values = load_eight(row, at)
        sums = sums + load_eight(weights, at) * (values * values)
    total = lane_sum(sums)
    for at in range(whole, len(row)):
        value = np.float64(row[at])
        total += weights[at] * (value * value)
    if formula.safe_sum < total < math.inf:
        return math.sqrt(total)
    return rescaled_euclidean(weights, weights[:0], row)


@inline
def _divide(formula: Formula, row: Array, length: float, out: Floats) -> None:
    weights = formula.weights
    if HAS_FUSED and row.itemsize == 4 and 1e-100 < length < 1e100:
        reciprocal = 1 / length
        for at in range(len(row)):
            out[at] = _quotient(np.float64(row[at]), length, reciprocal) if weights[at] else 0.0
        return
    for at in range(len(row)):
        value = row[at] / length
        out[at] = value if (weights[at] != 0) & (length != 0) else 0.0


@inline
def _quotient(a: float, b: float, reciprocal: float) -> float:
    """a / b to the last bit, unless something underflows (Markstein 1990), and much sooner."""
    rough = a * reciprocal
    faithful = fused(fused(-rough, b, a), reciprocal, rough)
    return float(fused(fused(-faithful, b, a), reciprocal, faithful))


def _unit_rows(formula: Formula, rows: Floats) -> Floats:
    lengths = euclidean_lengths(formula.weights, rows, formula.safe_sum)[:, None]
    return np.where((formula.weights != 0) & (lengths != 0), rows / lengths, 0.0)


@subroutine
def _is_zero(row: Floats) -> bool:
    at = 0
    while at < len(row) and row[at] == 0:
        at += 1
    return at == len(row)


@inline
def _is_zero_row(rows: Compressed, row: int) -> bool:
    return _is_zero(rows.values[rows.starts[row] : rows.starts[row + 1]])


class Cosine(DenseMetric):
    """Half the squared distance between rows scaled to length 1. A zero row is at 1 from others."""

    name = "cosine"
    takes_sparse, may_center = True, False
    is_symmetric = True
    euclidean_form = 0.5, 2
    column_cost = 12
    normalize_rows = staticmethod(_unit_rows)

    @property
    def lower_bound(self) -> LowerBound:
        """A zero row stays at the origin, 1 from the sphere, and 1 < √2."""
        factors = np.sqrt(self.formula.weights)
        return LowerBound(Norm.EUCLIDEAN, factors, 2**0.5, True, 1e-150 * factors.max(initial=1))

    @cached_property
    def largest(self) -> float:
        return Euclidean(self.n_columns, weights=self.weights).largest

    @property
    def smallest(self) -> float:
        return Euclidean(self.n_columns, weights=self.weights).smallest

    @staticmethod
    @inline
    def normalize(formula: Formula, row: Array, out: Floats) -> Floats:
        _divide(formula, row, _length(formula, row), out)
        return out

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Floats) -> float:
        return 1.0 if _is_zero(a) != _is_zero(b) else sum_of_squares(formula.weights, a, b) / 2

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        one_is_zero = a.any(axis=-1) != b.any(axis=-1)
        return np.where(one_is_zero, 1.0, sums_of_squares(formula.weights, a - b) / 2)

    @staticmethod
    @kernel
    def normalize_sparse(pairs: Pairs, out: Floats) -> None:
        rows = pairs.rows
        for row in range(len(rows.starts) - 1):
            start, end = rows.starts[row], rows.starts[row + 1]
            length = sparse_length(pairs, append(pairs, rows, start, end, 0))
            for at in range(start, end):
                counts = length and weight_of(pairs.formula, rows.columns[at])
                out[at] = rows.values[at] / length if counts else 0.0

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        if _is_zero_row(pairs.queries, query) != _is_zero_row(pairs.rows, row):
            return 1.0
        return sum_in_dense_order(pairs, subtract(pairs, query, row), True) / 2


class Correlation(Cosine):
    """The cosine distance between rows less their own means, which makes a constant row zero."""

    name = "correlation"
    takes_sparse = may_scale = False
    column_cost = 16

    @cached_property
    def largest(self) -> float:
        return min(super().largest, Manhattan(self.n_columns, weights=self.weights).largest) / 4

    @staticmethod
    @inline
    def normalize(formula: Formula, row: Array, out: Floats) -> Floats:
        weights, first = formula.weights, 0
        while first < len(row) - 1 and weights[first] == 0:
            first += 1
        origin = np.float64(row[first])  # measured from a cell, a constant row's mean is exact
        whole, sums, totals = len(row) & -8, eight(0.0), eight(0.0)
        for at in range(0, whole, 8):
            sums = sums + load_eight(weights, at) * (load_eight(row, at) - eight(origin))
            totals = totals + load_eight(weights, at)
        total, weight = lane_sum(sums), lane_sum(totals)
        for at in range(whole, len(row)):
            total, weight = total + weights[at] * (row[at] - origin), weight + weights[at]
        for at in range(len(row)):
            out[at] = row[at] - origin - total / weight
        _divide(formula, out, _length(formula, out), out)
        return out

    @staticmethod
    def normalize_rows(formula: Formula, rows: Floats) -> Floats:
        weights = formula.weights
        offsets = rows - rows[:, (weights != 0).argmax(), None]
        means = ordered_sums(weights * offsets) / ordered_sums(weights[None])
        return _unit_rows(formula, offsets - means[:, None])

    @classmethod
    def restore(cls, state: Record) -> Metric:
        if "n_columns" in state:
            return super().restore(state)
        return _AnyWidthCorrelation.restore(state)


class _AnyWidthCorrelation(ScipyMetric):
    """The metric of a released file, which does not say how many columns it has."""

    def __init__(self, weights: Floats | None) -> None:
        self.name, self.weights = Correlation.name, weights

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        return Correlation(rows.shape[1], weights=self.weights).pairwise(queries, rows)


class Haversine(DenseMetric):
    """The angle between two points, each a latitude and a longitude in radians."""

    name, is_symmetric = "haversine", True
    takes_weights, may_scale, may_center, in_radians = False, False, False, True

    @property
    def lower_bound(self) -> LowerBound:
        """A chord of the unit sphere is shorter than its arc."""
        return LowerBound(Norm.EUCLIDEAN, np.ones(3), slack=1e-9)

    def coordinates(self, rows: Array, positions: Ints) -> tuple[Array, Ints]:
        latitude, longitude = rows.take(positions, axis=0).T.astype(np.float64)
        across = np.cos(latitude)
        points = across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)
        return as_floats(np.column_stack(points)), np.arange(len(positions))

    def prepare(self, X: Any) -> Array:
        rows = super().prepare(X)
        if self.n_columns != 2:
            raise InputError(
                f"haversine takes 2 columns, latitude and longitude, not {self.n_columns}."
            )
        latitude, longitude = np.abs(rows).max(axis=0)
        if latitude > math.pi / 2 + 1e-6 or longitude > 2 * math.pi + 1e-6:
            raise InputError(
                "haversine takes latitude, then longitude, in radians, but these values are out "
                "of range. Convert degrees with numpy.radians."
            )
        return rows

    def mean(self, rows: Array) -> None:
        return None

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Array) -> float:
        north, east = math.sin((a[0] - b[0]) / 2), math.sin((a[1] - b[1]) / 2)
        narrowing = math.cos(a[0]) * math.cos(b[0] * 1.0)
        square = north * north + narrowing * east * east
        if 0 <= square < SAFE_SUM:
            return 2 * math.hypot(north, math.sqrt(abs(narrowing)) * east)
        return 2 * math.asin(math.sqrt(min(max(square, 0.0), 1.0)))
