"""Sparse rows for k-means. Centres are dense, but a distance costs only the row's stored cells.

A squared distance is |c|² with the terms of the row's own columns replaced, in twice float64's
precision. Where even that cancels, it is summed afresh over the cells that either vector fills.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.cluster.blocks import NO_BAN, Block, Layout, squared_rounding
from vecinos.cluster.sums import Moves, Sums, add_term, add_weight, is_own, two_product, two_sum
from vecinos.metrics.formula import SAFE_SUM
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.tiers import tiered

_CELLS_PER_BLOCK = 1 << 16
_LARGEST = 1e150
_CANCELLATION = 2.0**-48  # leaves a sum of twice the precision with all of float64's digits


class _CsrRows(NamedTuple):
    starts: Ints
    columns: Ints
    values: Floats


class _SparseCenters(NamedTuple):
    by_column: Floats  # (columns, clusters)
    squares: Floats  # (2, clusters): each |c|², and what it lost to rounding
    filled: Ints  # cluster × columns + column, for each cell that is not 0
    starts: Ints  # of each cluster's part of those


class SparseLayout(Layout):
    def __init__(self, rows: Any, spherical: bool) -> None:
        self._rows, self._spherical = rows, spherical
        self.rows_per_block = max(64, _CELLS_PER_BLOCK // (rows.nnz // rows.shape[0] + 8))

    def block(self, part: slice, weights: Floats, labels: Array) -> Block:
        rows = sparse.csr_array(self._rows[part], dtype=np.float64, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        if self._spherical:
            sizes = np.diff(rows.indptr)
            # Dividing by the largest cell first keeps the squares in range.
            rows.data /= np.repeat(abs(rows).max(axis=1).toarray().ravel(), sizes)
            rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), sizes)
        _check_size(rows.data)
        return SparseBlock(rows, weights, labels, self._spherical)

    def prepare(self, centers: Floats, previous: Floats | None) -> _SparseCenters:
        count, width = centers.shape
        filled = np.flatnonzero(centers != 0)
        starts = np.searchsorted(filled, np.arange(count + 1) * width)
        ready = _SparseCenters(
            np.ascontiguousarray(centers.T), np.zeros((2, count)), filled, starts
        )
        values = centers.take(filled)
        _check_size(values)
        _sum_squares(ready, values)
        return ready


def _check_size(values: Floats) -> None:
    if len(values) and max(values.max(), -values.min()) > _LARGEST:
        raise InputError(f"X's values are too large: sparse k-means takes up to ±{_LARGEST:g}.")


class SparseBlock(Block):
    def __init__(self, matrix: Any, weights: Floats, labels: Array, spherical: bool) -> None:
        super().__init__(weights, labels)
        self._rows = _CsrRows(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
        )
        self._shape, self._spherical = matrix.shape, spherical

    def assign(self, centers: _SparseCenters) -> None:
        _assign(self._rows, centers, NO_BAN, self.labels, np.empty(centers.squares.shape[1]))

    def runners_up(self, centers: _SparseCenters) -> Array:
        labels = np.empty_like(self.labels)
        _assign(self._rows, centers, self.labels, labels, np.empty(centers.squares.shape[1]))
        return labels

    def squared_distances(self, centers: _SparseCenters, labels: Array) -> Floats:
        out = np.empty(len(labels))
        _fill_squared_distances(self._rows, centers, labels, out)
        if self._spherical:
            out[out < squared_rounding(np.diff(self._rows.starts))] = 0
        return out

    def all_distances(self, centers: _SparseCenters) -> Floats:
        clusters = range(centers.squares.shape[1])
        columns = [self.squared_distances(centers, np.full_like(self.labels, c)) for c in clusters]
        return np.sqrt(np.column_stack(columns))

    def move(self, sums: Sums, moves: Moves) -> None:
        _move_rows(sums, self._rows, moves)

    def take(self, positions: Ints) -> Any:
        return sparse.csr_array(tuple(self._rows[::-1]), shape=self._shape)[positions]


def _seconds_to_measure(rows: _CsrRows, *_: Any) -> float:
    return 3e-6 * (len(rows.values) + len(rows.starts))


@tiered(0.3, lambda centers, values: 1e-6 * len(values))
def _sum_squares(centers: _SparseCenters, values: Floats) -> None:
    for cluster in range(centers.squares.shape[1]):
        total = rest = 0.0
        for value in values[centers.starts[cluster] : centers.starts[cluster + 1]]:
            total, lost = two_sum(total, value * value)
            rest += lost
        # The screen reads the first part alone, so it must be within an ulp.
        centers.squares[0, cluster], centers.squares[1, cluster] = two_sum(total, rest)


@inline
def _squared_distance(rows: _CsrRows, row: int, centers: _SparseCenters, cluster: int) -> float:
    total, rest = centers.squares[0, cluster], centers.squares[1, cluster]
    for at in range(rows.starts[row], rows.starts[row + 1]):
        value = centers.by_column[rows.columns[at], cluster]
        difference = rows.values[at] - value
        for term in (-value * value, difference * difference):
            total, lost = two_sum(total, term)
            rest += lost
    if total + rest > _CANCELLATION * centers.squares[0, cluster]:
        return float(total + rest)
    return _summed_afresh(rows, row, centers, cluster)


@subroutine
def _summed_afresh(rows: _CsrRows, row: int, centers: _SparseCenters, cluster: int) -> float:
    total, width = 0.0, len(centers.by_column)
    ours, theirs = rows.starts[row], centers.starts[cluster]
    while ours < rows.starts[row + 1] or theirs < centers.starts[cluster + 1]:
        own = rows.columns[ours] if ours < rows.starts[row + 1] else width
        other = centers.filled[theirs] % width if theirs < centers.starts[cluster + 1] else width
        value = rows.values[ours] if own <= other else 0.0
        difference = value - centers.by_column[min(own, other), cluster]
        total += difference * difference
        ours, theirs = ours + (own <= other), theirs + (other <= own)
    return total


@tiered(1.0, lambda rows, centers, *_: _seconds_to_measure(rows) * len(centers.starts) / 3)
def _assign(
    rows: _CsrRows, centers: _SparseCenters, banned: Array, labels: Array, scores: Floats
) -> None:
    """Screen by |c|² − 2x·c, and measure the centres within its rounding error of the best."""
    longest = max(centers.squares[0])
    for row in range(len(labels)):
        for cluster in range(len(scores)):
            scores[cluster] = centers.squares[0, cluster]
        square = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            value, column = rows.values[at], centers.by_column[rows.columns[at]]
            square += value * value
            for cluster in range(len(scores)):
                scores[cluster] -= 2 * value * column[cluster]
        if len(banned):
            scores[banned[row]] = math.inf
        terms = rows.starts[row + 1] - rows.starts[row] + 16
        threshold = min(scores) + terms * 2.0**-49 * (square + longest) + SAFE_SUM
        label, best, passed = 0, math.inf, 0
        for score in scores:
            passed += score <= threshold
        for cluster in range(len(scores)):
            if scores[cluster] <= threshold:
                distance = _squared_distance(rows, row, centers, cluster) if passed > 1 else 0.0
                if distance < best:
                    label, best = cluster, distance
        labels[row] = label


@tiered(0.5, _seconds_to_measure)
def _fill_squared_distances(
    rows: _CsrRows, centers: _SparseCenters, labels: Array, out: Floats
) -> None:
    for row in range(len(labels)):
        out[row] = _squared_distance(rows, row, centers, labels[row])


@tiered(0.4, lambda sums, rows, *_: _seconds_to_measure(rows))
def _move_rows(sums: Sums, rows: _CsrRows, moves: Moves) -> None:
    for row in moves.rows:
        for cluster, sign in ((moves.old[row], -1.0), (moves.new[row], 1.0)):
            weight = sign * moves.weights[row]
            if weight and is_own(moves, cluster):
                high, low = sums.high[cluster], sums.low[cluster]
                for at in range(rows.starts[row], rows.starts[row + 1]):
                    add_term(high, low, rows.columns[at], *two_product(weight, rows.values[at]))
                add_weight(sums, cluster, weight)
