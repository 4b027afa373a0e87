"""The Minkowski family: a norm of the weighted differences."""

import math
from functools import cached_property
from numbers import Real

import numpy as np

from vecinos.encoding.containers import Table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.dense import DenseMetric, LowerBound, Norm
from vecinos.metrics.formula import (
    Formula,
    euclidean,
    euclidean_lengths,
    ordered_sums,
    rescaled_euclidean,
    sum_of_squares,
    sums_of_squares,
)
from vecinos.metrics.sparse import Pairs, as_dense, subtract, sum_in_dense_order
from vecinos.metrics.validation import LARGEST
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.simd import eight, lane_max, lane_sum, larger, load_eight


class NormMetric(DenseMetric):
    """(Σ w|Δ|^power)^(1/power), or its square."""

    takes_sparse = is_symmetric = True
    power: float  # of a column's term
    norm = Norm.EUCLIDEAN  # the one that indexes search in
    is_square = False

    @property
    def lower_bound(self) -> LowerBound:
        factors = self.formula.weights ** (1 / self.power)
        if not self.is_square and (factors == 1).all():
            return LowerBound(self.norm, factors)
        slack = 1e-150 * factors.max(initial=1)
        return LowerBound(self.norm, factors, from_square=self.is_square, slack=slack)

    @cached_property
    def _gains(self) -> tuple[float, float]:
        """Decimal logarithms of the least and the most length that differences of 1 can have."""
        used = np.ones(1) if self.weights is None else self.weights[self.weights > 0]
        least, most = used.min(initial=1e300), used.max(initial=1e-300) * self.n_columns
        return math.log10(least) / self.power, math.log10(most) / self.power

    @cached_property
    def largest(self) -> float:
        return min(LARGEST, 10 ** min(301, (153 if self.is_square else 307) - self._gains[1]))

    @property
    def smallest(self) -> float:
        return 10 ** min(0, (-145 if self.is_square else -305) - self._gains[0])

    @property
    def separates_rows(self) -> bool:
        return not self.is_square and (self.weights is None or bool(self.weights.all()))


@inline
def sparse_length(pairs: Pairs, count: int) -> float:
    """The Euclidean length of the listed differences."""
    total = sum_in_dense_order(pairs, count, True)
    if pairs.formula.safe_sum < total < math.inf:
        return math.sqrt(total)
    formula, a, b = as_dense(pairs, count)
    return rescaled_euclidean(formula.weights, a, b)


class Euclidean(NormMetric):
    name, aliases, power = "euclidean", ("l2",), 2.0
    euclidean_form = 1.0, 1

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Array) -> float:
        return euclidean(formula.weights, a, b, formula.safe_sum)

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        return euclidean_lengths(formula.weights, a - b, formula.safe_sum)

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        return sparse_length(pairs, subtract(pairs, query, row))


class SquaredEuclidean(NormMetric):
    name, power, is_square = "sqeuclidean", 2.0, True
    euclidean_form = 1.0, 2

    @cached_property
    def largest(self) -> float:
        return min(1e153, super().largest)  # a column is squared before it is weighted

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Array) -> float:
        return sum_of_squares(formula.weights, a, b)

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        return sums_of_squares(formula.weights, a - b)

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        return sum_in_dense_order(pairs, subtract(pairs, query, row), True)


class Manhattan(NormMetric):
    name, aliases, power = "manhattan", ("cityblock", "l1"), 1.0
    norm = Norm.MANHATTAN

    @staticmethod
    @inline
    def distance(formula: Formula, a: Floats, b: Array) -> float:
        whole, weights = len(a) & -8, formula.weights
        sums = eight(0.0)
        for at in range(0, whole, 8):
            sums = sums + load_eight(weights, at) * abs(load_eight(a, at) - load_eight(b, at))
        total: float = lane_sum(sums)
        for at in range(whole, len(a)):
            total += weights[at] * abs(a[at] - b[at])
        return total

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        return ordered_sums(formula.weights * np.abs(a - b))

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        return sum_in_dense_order(pairs, subtract(pairs, query, row), False)


@inline
def _largest_term(formula: Formula, a: Floats, b: Array) -> float:
    whole, weights = len(a) & -8, formula.weights
    peaks = eight(0.0)
    for at in range(0, whole, 8):
        peaks = larger(load_eight(weights, at) * abs(load_eight(a, at) - load_eight(b, at)), peaks)
    peak: float = lane_max(peaks)
    for at in range(whole, len(a)):
        peak = max(peak, weights[at] * abs(a[at] - b[at]))
    return peak


class Chebyshev(NormMetric):
    name, aliases, power = "chebyshev", ("infinity",), 1.0
    norm = Norm.CHEBYSHEV
    distance = staticmethod(_largest_term)

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        if options.weights is not None and options.params.get("w") is not None:
            # SciPy's w only switches the columns of this distance on and off.
            options = options._replace(weights=np.sign(options.weights))
        return super().fit(table, options)

    @staticmethod
    def distances(formula: Formula, a: Floats, b: Floats) -> Floats:
        return np.asarray((formula.weights * np.abs(a - b)).max(axis=-1))

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        return _largest_term(*as_dense(pairs, subtract(pairs, query, row)))


NAMED_POWERS: dict[float, type[NormMetric]] = {1: Manhattan, 2: Euclidean, math.inf: Chebyshev}


def check_power(p: object) -> float:
    if not isinstance(p, Real) or not float(p) > 0:
        raise InputError(Argument("p"), f" must be a number above 0, not {p!r}.")
    return float(p)


@inline
def _minkowski(formula: Formula, a: Floats, b: Array) -> float:
    scale = 1.0
    total = _sum_of_powers(formula, a, b, scale)
    if not formula.safe_sum < total < math.inf:
        scale = 0.0
        for at in range(len(a)):
            if formula.weights[at]:
                scale = max(scale, abs(a[at] - b[at]))
        total = _sum_of_powers(formula, a, b, scale) if scale else 0.0
    return scale * math.pow(total, 1 / formula.p)


@subroutine
def _sum_of_powers(formula: Formula, a: Floats, b: Array, scale: float) -> float:
    p, total = formula.p, 0.0
    whole_power = int(p) if p == math.floor(p) and p <= 64 else 0
    for at in range(len(a)):
        if formula.weights[at]:
            size = abs(a[at] - b[at]) / scale
            total += formula.weights[at] * (size**whole_power if whole_power else math.pow(size, p))
    return total


class Minkowski(NormMetric):
    """It has no NumPy form, whose powers would differ in the last bit."""

    name, aliases, params = "minkowski", ("p",), ("p",)
    distance = staticmethod(_minkowski)

    def __init__(self, n_columns: int, p: float = 2.0, weights: Array | None = None) -> None:
        super().__init__(n_columns, p, weights)
        self.power, self.column_cost = self.p, 100 if self.p.is_integer() else 800
        if max(map(abs, self._gains)) > 290:
            raise InputError(
                "With ", Argument("p", p), ", these columns and weights would give distances "
                "beyond the range of float64. Use a larger power, or weights that add up to 1.",
            )  # fmt: skip

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        p = check_power(options.params.get("p", options.p))
        if named := NAMED_POWERS.get(p):
            return named.fit(table, options)
        return cls(table.shape[1], p, options.weights).for_rows(table)

    @property
    def lower_bound(self) -> LowerBound:
        """In D columns, ‖v‖_q ≤ D^max(0, 1/q − 1/p) ‖v‖_p."""
        norm = Norm.MANHATTAN if self.p < 1.4 else Norm.EUCLIDEAN if self.p < 6 else Norm.CHEBYSHEV
        ratio = math.pow(self.n_columns, max(0.0, 1 / norm.order - 1 / self.p))
        return super().lower_bound._replace(norm=norm, gain=ratio * (1 + 1e-12 / min(1.0, self.p)))

    @staticmethod
    @inline
    def sparse_distance(pairs: Pairs, query: int, row: int) -> float:
        return _minkowski(*as_dense(pairs, subtract(pairs, query, row)))
