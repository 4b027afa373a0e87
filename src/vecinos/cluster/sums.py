"""Each cluster's weighted sum of rows, kept in twice float64's precision.

Only rows that change cluster are added and subtracted. In plain float64 each would leave its
rounding behind, and an outlier passing through would wreck a centre. With the lost part carried
along, a mean is as good as one summed afresh. The arithmetic takes numbers or arrays alike.
"""

from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.simd import fused, prefetch
from vecinos.runtime.tiers import tiered

NO_CLUSTER = -1
_CELLS_AT_ONCE = 1 << 15


class Sums(NamedTuple):
    high: Floats  # (clusters, columns + 1): the last column sums the weights
    low: Floats  # what `high` lost to rounding
    counts: Ints  # of rows with a positive weight


class Moves(NamedTuple):
    """Rows of a block that change cluster. The other arrays have an item for every row."""

    rows: Ints
    weights: Floats
    old: Array
    new: Array
    # Threads divide the clusters, not the rows, so that each sum takes its rows in one order.
    share: int
    shares: int


def zero_sums(n_clusters: int, n_columns: int) -> Sums:
    shape = (n_clusters, n_columns + 1)
    return Sums(np.zeros(shape), np.zeros(shape), np.zeros(n_clusters, np.int64))


def weights_of(sums: Sums) -> Floats:
    return np.where(sums.counts > 0, sums.high[:, -1] + sums.low[:, -1], 0.0)


def means_of(sums: Sums, fallback: Floats) -> Floats:
    """The clusters' means; for an empty cluster, its row of `fallback`."""
    means = fallback.copy()
    _divide(sums, means)
    return means


@inline
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b, and exactly what rounding took from it (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@inline
def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """a × b, and exactly what rounding took from it (Dekker)."""
    a_scaled, b_scaled = a * (2.0**27 + 1), b * (2.0**27 + 1)
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@inline
def add_term(high: Floats, low: Floats, at: int, term: float, rounding: float) -> None:
    high[at], lost = two_sum(high[at], term)
    low[at] += lost + rounding


@inline
def add_weight(sums: Sums, cluster: int, weight: float) -> None:
    add_term(sums.high[cluster], sums.low[cluster], sums.high.shape[1] - 1, weight, 0.0)
    sums.counts[cluster] += 1 if weight > 0 else -1


@inline
def is_own(moves: Moves, cluster: int) -> bool:
    return cluster != NO_CLUSTER and cluster & (moves.shares - 1) == moves.share


def _move_rows_in_numpy(sums: Sums, rows: Array, moves: Moves) -> None:
    step = max(64, _CELLS_AT_ONCE // rows.shape[1])
    moved = moves.rows[moves.weights[moves.rows] > 0]
    clusters = np.column_stack([moves.old[moved], moves.new[moved]]).ravel()
    signed = np.outer(moves.weights[moved], [-1, 1]).reshape(-1, 1)
    for cluster in (c for c in np.unique(clusters) if is_own(moves, c)):
        own = np.flatnonzero(clusters == cluster)
        for some in (own[start : start + step] for start in range(0, len(own), step)):
            _add_rows(sums, cluster, rows[moved[some // 2]], signed[some])


def _add_rows(sums: Sums, cluster: int, rows: Array, weights: Floats) -> None:
    """`cumsum` adds in order, so its partial sums are the kernel's."""
    values = np.hstack([rows, np.ones_like(weights)])
    terms, rounding = weights * values, 0.0
    if (abs(weights) != 1).any():  # mantissas cannot underflow, so this is what `fused` gives
        (a, a_exponents), (b, b_exponents) = np.frexp(weights), np.frexp(values)
        rounding = np.ldexp(two_product(a, b)[1], a_exponents + b_exponents)
    partial_sums = np.vstack([sums.high[cluster], terms]).cumsum(axis=0)
    lost = two_sum(partial_sums[:-1], terms)[1] + rounding
    sums.high[cluster] = partial_sums[-1]
    sums.low[cluster] = np.vstack([sums.low[cluster], lost]).cumsum(axis=0)[-1]
    sums.counts[cluster] += int(np.sign(weights).sum())


def _seconds_to_move(sums: Sums, rows: Array, moves: Moves) -> float:
    count, n_clusters = len(moves.rows), len(sums.counts)
    return 5e-5 * min(count, n_clusters) + count * (3e-8 * len(rows[0]) + 1e-9 * n_clusters)


@tiered(0.4, _seconds_to_move, _move_rows_in_numpy)
def move_rows(sums: Sums, rows: Array, moves: Moves) -> None:
    for at, row in enumerate(moves.rows):
        prefetch(rows, moves.rows[min(at + 8, len(moves.rows) - 1)] * rows.shape[1])
        for cluster, sign in ((moves.old[row], -1.0), (moves.new[row], 1.0)):
            weight = sign * moves.weights[row]
            if weight and is_own(moves, cluster):
                high, low, values = sums.high[cluster], sums.low[cluster], rows[row]
                for column in range(len(values)):
                    term = weight * values[column]
                    rounding = 0.0 if abs(weight) == 1 else fused(weight, values[column], -term)
                    add_term(high, low, column, term, rounding)
                add_weight(sums, cluster, weight)


@inline
def _quotient(high: Any, low: Any, weight_high: Any, weight_low: Any) -> Any:
    (total, rest), (weight, weight_rest) = two_sum(high, low), two_sum(weight_high, weight_low)
    mean = total / weight
    product, rounding = two_product(mean, weight)
    # The remainder makes the mean of identical rows that very row.
    return mean + (total - product - rounding + rest - mean * weight_rest) / weight


def _divide_in_numpy(sums: Sums, means: Floats) -> None:
    high, low = sums.high[sums.counts > 0], sums.low[sums.counts > 0]
    means[sums.counts > 0] = _quotient(high[:, :-1], low[:, :-1], high[:, -1:], low[:, -1:])


@tiered(0.15, lambda sums, means: 5e-5 + 4e-8 * means.size, _divide_in_numpy)
def _divide(sums: Sums, means: Floats) -> None:
    for cluster in range(len(means)):
        if sums.counts[cluster] > 0:
            high, low = sums.high[cluster], sums.low[cluster]
            weight_high, weight_low = high[-1], low[-1]
            for at in range(means.shape[1]):
                means[cluster, at] = _quotient(high[at], low[at], weight_high, weight_low)
