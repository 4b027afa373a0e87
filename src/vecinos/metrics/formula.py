"""What the numeric metrics share: constants, and arithmetic with the same bits in each tier.

The arithmetic, compiled or in NumPy, takes direct differences, one fixed order of addition (eight
running sums, joined pairwise, then the remaining columns) and no fused multiply-add, so every CPU
agrees on it.
"""

import math
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.validation import LARGEST
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.simd import eight, lane_sum, load_eight
from vecinos.storage.fields import Record

SAFE_SUM = 1e-280  # below it, terms of weight 1 may have lost digits to underflow
_RESCALE = 2.0**600  # a power of two, so that scaling is exact


class Formula(NamedTuple):
    """A metric's constants, as kernels take them."""

    p: float
    weights: Floats  # one for each column's term
    safe_sum: float  # `SAFE_SUM`, for these weights


class FormulaMetric(Metric):
    """What a numeric metric's forms for dense and for sparse rows both read."""

    # Static methods, for a metric that `takes_sparse`.
    sparse_distance: ClassVar[Any] = None  # (pairs, query, row), decorated with `inline`
    normalize_sparse: ClassVar[Any] = None  # (pairs, out), a kernel

    # (factor, power), if it is factor × length^power of the normalised rows' weighted difference.
    euclidean_form: ClassVar[tuple[float, int] | None] = None

    def __init__(self, n_columns: int, p: float = 2.0, weights: Array | None = None) -> None:
        self.n_columns, self.p = n_columns, float(p)
        self.weights = None if weights is None else np.array(weights, np.float64)

    def formula_with(self, weights: Floats) -> Formula:
        return Formula(self.p, weights, SAFE_SUM * float(weights.max(initial=1)))

    @cached_property
    def largest(self) -> float:
        """No distance between values up to this overflows."""
        return LARGEST

    @property
    def smallest(self) -> float:
        """Distances between values that are all below this may underflow."""
        return 0.0

    def state_with(self, weights: Floats | None, is_sparse: bool) -> Record:
        layout = {"sparse": is_sparse, "n_columns": int(self.n_columns)}
        return {"name": self.name, **layout, "p": self.p, "weights": weights, "learnt": self.learnt}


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
def euclidean(weights: Floats, a: Floats, b: Array, safe_sum: float = SAFE_SUM) -> float:
    total = sum_of_squares(weights, a, b)
    if safe_sum < total < math.inf:
        return math.sqrt(total)
    return rescaled_euclidean(weights, a, b)


@subroutine
def rescaled_euclidean(weights: Floats, a: Floats, b: Array) -> float:
    """The same distance where squares overflow or underflow. An empty `a` is the origin."""
    largest = 0.0
    for at in range(len(b)):
        difference = a[at] - b[at] if len(a) else np.float64(b[at])
        if difference:
            term = math.sqrt(weights[at]) * abs(difference)
            largest = term if term > largest else largest
    if largest == 0:
        return 0.0
    scale = _RESCALE if largest < 1e-100 else 1 / _RESCALE if largest > 1e100 else 1.0
    total = 0.0
    for at in range(len(b)):
        difference = a[at] - b[at] if len(a) else np.float64(b[at])
        term = math.sqrt(weights[at]) * difference * scale
        total += term * term
    return math.sqrt(total) / scale


def ordered_sums(terms: Floats) -> Floats:
    """Sums over the last axis, in the order of the compiled code."""
    whole = terms.shape[-1] & -8
    totals = np.zeros(terms.shape[:-1])
    if whole:
        sums = terms[..., :8].copy()
        for at in range(8, whole, 8):
            sums += terms[..., at : at + 8]
        while sums.shape[-1] > 1:
            sums = sums[..., ::2] + sums[..., 1::2]
        totals = sums[..., 0]
    for at in range(whole, terms.shape[-1]):
        totals += terms[..., at]
    return totals


def sums_of_squares(weights: Floats, differences: Floats) -> Floats:
    """`sum_of_squares` over the last axis, in NumPy."""
    terms = differences * differences
    terms *= weights
    return ordered_sums(terms)


def euclidean_lengths(weights: Floats, differences: Floats, safe_sum: float = SAFE_SUM) -> Floats:
    """`euclidean` over the last axis, in NumPy."""
    totals = sums_of_squares(weights, differences)
    lengths = np.sqrt(totals)
    unsafe = ~((safe_sum < totals) & (totals < np.inf))
    if unsafe.any():
        terms = np.sqrt(weights) * differences[unsafe]
        largest = np.abs(terms).max(axis=1)
        scales = np.select([largest < 1e-100, largest > 1e100], [_RESCALE, 1 / _RESCALE], 1.0)
        lengths[unsafe] = np.sqrt(np.square(terms * scales[:, None]).cumsum(axis=1)[:, -1]) / scales
    return lengths
