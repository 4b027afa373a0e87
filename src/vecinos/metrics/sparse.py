"""Distances between sparse rows, with the very values that the dense formulas give.

A column that is empty in both rows adds an exact 0. So it is enough to visit the others, and to
add each term to the running sum that the dense formula would choose for its column.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.formula import Formula, FormulaMetric
from vecinos.metrics.validation import check_width, sparse_rows
from vecinos.runtime.arrays import Array, Floats, Ints, writable
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import eight, lane_sum, load_eight, store
from vecinos.storage.fields import Record


class Compressed(NamedTuple):
    """A CSR matrix as kernels take it, with each row's columns ascending."""

    starts: Ints
    columns: Array  # int32
    values: Floats
    width: int


class Pairs(NamedTuple):
    """Queries, rows, and room for the differences between two of them. One for each thread."""

    formula: Formula  # empty weights stand for all ones
    queries: Compressed
    rows: Compressed
    columns: Array
    differences: Floats
    weights: Floats
    zeros: Floats
    sums: Floats


class SparseMetric(Metric):
    """A dense metric on CSR rows, through its `sparse_distance(pairs, query, row)`."""

    takes_sparse = is_symmetric = True

    def __init__(self, dense: FormulaMetric) -> None:
        self.dense, self.name, self.learnt = dense, dense.name, dense.learnt
        self.formula = dense.formula_with(np.empty(0) if dense.weights is None else dense.weights)

    @property
    def measure(self) -> Any:
        """The kernel for one pair, which the index calls by its address."""
        return _kernels_of(self.dense.sparse_distance)[0]

    def prepare(self, X: Any) -> Rows:
        return check_width(sparse_rows(X, self.dense.largest), self.dense.n_columns)

    def pairwise(self, queries: Rows, rows: Rows) -> Floats:
        out = np.empty((queries.shape[0], rows.shape[0]))
        first, second = self.normalized(queries), self.normalized(rows)
        pairs = self.pairs(first, second, longest(first) + longest(second))
        _kernels_of(self.dense.sparse_distance)[1](pairs, out)
        return out

    def normalized(self, rows: Rows) -> Compressed:
        """The form that `sparse_distance` takes."""
        if not rows.has_sorted_indices:
            rows = rows.sorted_indices()
        starts, columns = np.array(rows.indptr, np.int64), writable(rows.indices, np.int32)
        compressed = Compressed(starts, columns, writable(rows.data, np.float64), rows.shape[1])
        if (normalize := self.dense.normalize_sparse) is None:
            return compressed
        out = np.empty(len(compressed.values))
        normalize(self.pairs(compressed, compressed, longest(compressed)), out)
        return compressed._replace(values=out)

    def pairs(self, queries: Compressed, rows: Compressed, room: int) -> Pairs:
        """`room` is the most entries that a query and a row have between them."""
        differences, weights, zeros = np.zeros((3, room))
        columns = np.empty(room, np.int32)
        return Pairs(self.formula, queries, rows, columns, differences, weights, zeros, np.empty(8))

    def mean(self, rows: Rows) -> Rows:
        return sparse.csr_array(rows.astype(np.float64).sum(axis=0)[None] / rows.shape[0])

    def state(self) -> Record:
        return self.dense.state_with(self.dense.weights, is_sparse=True)


def longest(rows: Compressed) -> int:
    return int(np.diff(rows.starts).max(initial=0))


@cache
def _kernels_of(distance: Callable[[Pairs, int, int], float]) -> tuple[Any, Any]:
    @kernel
    def measure(pairs: Pairs, query: int, row: int, out: Floats) -> None:
        out[0] = distance(pairs, query, row)

    @kernel
    def measure_block(pairs: Pairs, out: Floats) -> None:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = distance(pairs, i, j)

    return measure, measure_block


@inline
def subtract(pairs: Pairs, query: int, row: int) -> int:
    """List the columns that either row has, with their differences, and count them."""
    queries, rows = pairs.queries, pairs.rows
    i, i_end = queries.starts[query], queries.starts[query + 1]
    j, j_end = rows.starts[row], rows.starts[row + 1]
    count = 0
    while i < i_end and j < j_end:
        # Which row comes next is unpredictable, so the merge multiplies instead of branching.
        left, right = queries.columns[i], rows.columns[j]
        in_query, in_row = left <= right, right <= left
        pairs.columns[count] = min(left, right)
        pairs.differences[count] = queries.values[i] * in_query - rows.values[j] * in_row
        i, j, count = i + in_query, j + in_row, count + 1
    return append(pairs, rows, j, j_end, append(pairs, queries, i, i_end, count))


@inline
def append(pairs: Pairs, rows: Compressed, start: int, end: int, count: int) -> int:
    """List entries that the other row lacks. No distance depends on the sign of a difference."""
    for at in range(start, end):
        pairs.columns[count], pairs.differences[count] = rows.columns[at], rows.values[at]
        count += 1
    return count


@inline
def sum_in_dense_order(pairs: Pairs, count: int, squared: bool) -> float:
    """The weighted sum of the listed differences' squares, or of their sizes."""
    store(pairs.sums, 0, eight(0.0))
    at = 0
    while at < count and pairs.columns[at] < (pairs.rows.width & -8):
        pairs.sums[pairs.columns[at] & 7] += _term(pairs, at, squared)
        at += 1
    total: float = lane_sum(load_eight(pairs.sums, 0))
    for last in range(at, count):
        total += _term(pairs, last, squared)
    return total


@inline
def _term(pairs: Pairs, at: int, squared: bool) -> float:
    difference: float = pairs.differences[at]
    size = difference * difference if squared else abs(difference)
    return weight_of(pairs.formula, pairs.columns[at]) * size


@inline
def as_dense(pairs: Pairs, count: int) -> tuple[Formula, Floats, Floats]:
    """The listed differences as the arguments of a dense distance that goes column by column."""
    for at in range(count):
        pairs.weights[at] = weight_of(pairs.formula, pairs.columns[at])
    formula = Formula(pairs.formula.p, pairs.weights[:count], pairs.formula.safe_sum)
    return formula, pairs.differences[:count], pairs.zeros[:count]


@inline
def weight_of(formula: Formula, column: int) -> float:
    return formula.weights[column] if len(formula.weights) else 1.0
