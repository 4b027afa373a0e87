"""Distances between sparse rows, with the very values that the dense formulas give.

A column that is empty in both rows adds an exact 0. So it is enough to visit the others, and to
add each term to the running sum that the dense formula would choose for its column.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import as_table
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.dense import KINDS, LARGEST, numeric_rows
from vecinos.metrics.formula import (
    COSINE,
    EUCLIDEAN,
    MANHATTAN,
    SAFE_SUM,
    SQEUCLIDEAN,
    Formula,
    distance,
)
from vecinos.runtime.arrays import Array, Floats, Ints, writable
from vecinos.runtime.errors import InputError
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import eight, lane_sum, load_eight, store


class Compressed(NamedTuple):
    """A CSR matrix as kernels take it, with each row's columns ascending."""

    starts: Ints
    columns: Array  # int32
    values: Floats
    width: int


class Workspace(NamedTuple):
    """Room for the differences between two rows. Each thread needs its own."""

    columns: Array
    differences: Floats
    weights: Floats
    zeros: Floats
    sums: Floats


class SparseMetric(Metric):
    """A dense metric's twin, on CSR rows. Empty `weights` stand for all ones."""

    def __init__(self, name: str, n_features: int, p: float, weights: Array | None) -> None:
        self.name, self.n_features, self.p = name, n_features, float(p)
        self.weights = np.empty(0) if weights is None else np.array(weights, np.float64)

    @property
    def formula(self) -> Formula:
        return Formula(KINDS[self.name], self.p, self.weights)

    def prepare(self, X: Any) -> Rows:
        rows = sparse_rows(X)
        if rows.shape[1] != self.n_features:
            raise InputError(f"X has {rows.shape[1]} columns, but {self.n_features} are needed.")
        return rows

    def pairwise(self, queries: Rows, rows: Rows) -> Floats:
        out = np.empty((queries.shape[0], rows.shape[0]))
        first, second = self.standardised(queries), self.standardised(rows)
        _fill_pairwise(
            self.formula, first, second, workspace(longest(first) + longest(second)), out
        )
        return out

    def standardised(self, rows: Rows) -> Compressed:
        """The form that `sparse_distance` takes: for cosine, rows of length 1."""
        if not rows.has_sorted_indices:
            rows = rows.sorted_indices()
        values = writable(rows.data, np.float64)
        starts, columns = np.array(rows.indptr, np.int64), writable(rows.indices, np.int32)
        compressed = Compressed(starts, columns, values, rows.shape[1])
        if self.name != "cosine":
            return compressed
        units = np.empty(len(values))
        _fill_unit_rows(self.formula, compressed, workspace(longest(compressed)), units)
        return compressed._replace(values=units)

    def mean(self, rows: Rows) -> Rows:
        return sparse.csr_array(rows.astype(np.float64).sum(axis=0)[None] / rows.shape[0])


def sparse_rows(X: Any) -> Rows:
    """A table of finite numbers as a CSR array, sorted and without duplicates. X is left as is."""
    table = as_table(X)
    if not sparse.issparse(table):
        return sparse.csr_array(numeric_rows(as_numbers(table)))
    if table.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if table.shape[1] > np.iinfo(np.int32).max:
        raise InputError(f"X has {table.shape[1]} columns, but sparse input must have under 2**31.")
    rows = sparse.csr_array(table, dtype=np.float32 if table.dtype == np.float32 else np.float64)
    if not rows.has_canonical_format:
        # Two transpositions sort in linear time, unless most columns are empty.
        rows = rows.tocsc().tocsr() if rows.shape[1] <= rows.nnz else rows.copy()
        rows.sum_duplicates()
    if rows.nnz and not -LARGEST <= float(rows.data.min()) <= float(rows.data.max()) <= LARGEST:
        at = np.flatnonzero(~(np.abs(rows.data, dtype=np.float64) <= LARGEST))[0]
        row = np.searchsorted(rows.indptr, at, side="right") - 1
        what = "NaN" if np.isnan(rows.data[at]) else f"infinity, or a value beyond ±{LARGEST:g},"
        raise InputError(f"Input X contains {what} at row {row}, column {rows.indices[at]}.")
    return rows


def longest(rows: Compressed) -> int:
    return int(np.diff(rows.starts).max(initial=0))


def workspace(size: int) -> Workspace:
    """Room for two rows with `size` entries between them."""
    return Workspace(
        np.empty(size, np.int32), np.empty(size), np.empty(size), np.zeros(size), np.empty(8)
    )


@kernel
def _fill_pairwise(
    formula: Formula, queries: Compressed, rows: Compressed, work: Workspace, out: Floats
) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = sparse_distance(formula, queries, i, rows, j, work)


@kernel
def _fill_unit_rows(formula: Formula, rows: Compressed, work: Workspace, out: Floats) -> None:
    euclidean = Formula(EUCLIDEAN, 2.0, formula.weights)
    for row in range(len(rows.starts) - 1):
        start, end = rows.starts[row], rows.starts[row + 1]
        length = _norm(euclidean, rows.width, _append(rows, start, end, work, 0), work)
        for at in range(start, end):
            counts = length and weight_of(formula, rows.columns[at])
            out[at] = rows.values[at] / length if counts else 0.0


@inline
def weight_of(formula: Formula, column: int) -> float:
    return formula.weights[column] if len(formula.weights) else 1.0


@inline
def is_zero_row(rows: Compressed, row: int) -> bool:
    at, end = rows.starts[row], rows.starts[row + 1]
    while at < end and rows.values[at] == 0:
        at += 1
    return bool(at == end)


@subroutine
def sparse_distance(
    formula: Formula, queries: Compressed, query: int, rows: Compressed, row: int, work: Workspace
) -> float:
    """The distance between two standardised rows."""
    if formula.kind == COSINE and is_zero_row(queries, query) != is_zero_row(rows, row):
        return 1.0
    i, i_end = queries.starts[query], queries.starts[query + 1]
    j, j_end = rows.starts[row], rows.starts[row + 1]
    count = 0
    while i < i_end and j < j_end:
        # Which row comes next is unpredictable, so the merge multiplies instead of branching.
        left, right = queries.columns[i], rows.columns[j]
        work.columns[count] = min(left, right)
        work.differences[count] = queries.values[i] * (left <= right) - rows.values[j] * (
            right <= left
        )
        i, j, count = i + (left <= right), j + (right <= left), count + 1
    count = _append(rows, j, j_end, work, _append(queries, i, i_end, work, count))
    return _norm(formula, rows.width, count, work)


@inline
def _append(rows: Compressed, start: int, end: int, work: Workspace, count: int) -> int:
    """Copy entries that the other row lacks. No distance depends on the sign of a difference."""
    for at in range(start, end):
        work.columns[count], work.differences[count] = rows.columns[at], rows.values[at]
        count += 1
    return count


@subroutine
def _norm(formula: Formula, width: int, count: int, work: Workspace) -> float:
    """The distance that the first `count` differences amount to."""
    if formula.kind in (EUCLIDEAN, SQEUCLIDEAN, MANHATTAN, COSINE):
        total = _sum_in_dense_order(formula, width, count, work)
        if formula.kind == COSINE:
            return total / 2
        if formula.kind != EUCLIDEAN and total == total:
            return total
        if SAFE_SUM < total < math.inf:
            return math.sqrt(total)
    # The other dense formulas, and the rescaled Euclidean, go through the columns one by one.
    for at in range(count):
        work.weights[at] = weight_of(formula, work.columns[at])
    packed = Formula(formula.kind, formula.p, work.weights[:count])
    return distance(packed, work.differences[:count], work.zeros[:count], work.zeros[:0])


@inline
def _sum_in_dense_order(formula: Formula, width: int, count: int, work: Workspace) -> float:
    store(work.sums, 0, eight(0.0))
    at = 0
    while at < count and work.columns[at] < (width & -8):
        work.sums[work.columns[at] & 7] += _term(formula, work, at)
        at += 1
    total: float = lane_sum(load_eight(work.sums, 0))
    for last in range(at, count):
        total += _term(formula, work, last)
    return total


@inline
def _term(formula: Formula, work: Workspace, at: int) -> float:
    difference: float = work.differences[at]
    size = abs(difference) if formula.kind == MANHATTAN else difference * difference
    return weight_of(formula, work.columns[at]) * size
