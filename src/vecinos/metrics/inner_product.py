"""The negated inner product, whose nearest rows are those with the largest products."""

from functools import cached_property

import numpy as np

from vecinos.metrics.angular import Cosine
from vecinos.metrics.dense import DenseMetric, LowerBound
from vecinos.metrics.formula import Formula, ordered_sums
from vecinos.metrics.norms import Euclidean, SquaredEuclidean
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.simd import eight, lane_sum, load_eight

_UNDERFLOW = 1e-150  # above this product of lengths, underflow is lost in rounding, at any weights


class InnerProduct(DenseMetric):
    """−Σ w·x·z. It is −|x||z|(1 − c) for the cosine distance c, whose bound it borrows."""

    name = "inner_product"
    may_be_negative = is_symmetric = True
    may_scale = may_center = False

    @cached_property
    def _cosine(self) -> Cosine:
        return Cosine(self.n_columns, weights=self.weights)

    @property
    def lower_bound(self) -> LowerBound:
        return self._cosine.lower_bound._replace(on_directions=True)

    def coordinates(self, rows: Array, positions: Ints) -> tuple[Array, Ints]:
        return self._cosine.coordinates(rows, positions)

    def lengths(self, rows: Array) -> Floats:
        origin = np.zeros((1, self.n_columns))
        return np.asarray(Euclidean(self.n_columns, weights=self.weights).pairwise(origin, rows)[0])

    @cached_property
    def largest(self) -> float:
        return SquaredEuclidean(self.n_columns, weights=self.weights).largest

    @property
    def smallest(self) -> float:
        return SquaredEuclidean(self.n_columns, weights=self.weights).smallest

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Array) -> float:
        whole, weights, sums = len(a) & -8, formula.weights, eight(0.0)
        for at in range(0, whole, 8):
            sums = sums + load_eight(weights, at) * (load_eight(a, at) * load_eight(b, at))
        total: float = lane_sum(sums)
        for at in range(whole, len(a)):
            total += weights[at] * (a[at] * b[at])
        return 0.0 - total

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        return 0.0 - ordered_sums(formula.weights * (a * b))


@inline
def cosine_limit(limit: float, query_length: float, row_length: float, n_columns: int) -> float:
    """The largest cosine distance at which rows of these lengths are within `limit`.

    Under a limit below 0 that holds for shorter rows too, and otherwise for longer ones.
    """
    product = query_length * row_length
    if product < _UNDERFLOW:
        return 2.0 if limit >= -2 * _UNDERFLOW else -1.0
    return min(2.0, 1 + limit / product + (n_columns + 16) * 2.0**-49)
