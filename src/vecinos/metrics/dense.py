"""Metrics of dense numeric rows, and the lower bound that lets an index accelerate one."""

import math
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from vecinos.encoding.containers import Table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.formula import Formula, FormulaMetric
from vecinos.metrics.kernels import (
    Kernels,
    MeasurePairs,
    StoredRows,
    kernels_of,
    pairs_kernel,
    unchanged,
)
from vecinos.metrics.sparse import SparseMetric
from vecinos.metrics.validation import LARGEST, check_width, numeric_rows
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats, is_narrow
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import batches
from vecinos.storage import fields
from vecinos.storage.fields import Record, require

_NUMPY_CELLS_AT_ONCE = 1 << 16


class Norm(IntEnum):
    """The norms that indexes can search in."""

    EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)

    @property
    def order(self) -> float:
        return (2.0, 1.0, math.inf)[self]


class LowerBound(NamedTuple):
    """The promise that two rows at distance d have ‖factors × Δcoordinates‖ ≤ gain × d + slack.

    With `from_square`, √d takes the place of d, and with a `floor`, √(d² + floor²) does. `slack`
    covers what the formula loses to underflow.
    """

    norm: Norm
    factors: Floats
    gain: float = 1.0
    from_square: bool = False
    slack: float = 1e-310
    on_directions: bool = False  # d is the cosine distance, from which the metric's own follows
    floor: float = 0.0


class DenseMetric(FormulaMetric):
    """A distance between rows of numbers, with a weight on each column's term.

    A subclass defines it as `distance`, as `distances`, or as both with the same bits. One that
    has `distance` may declare a `lower_bound`; without that, a search measures every pair.
    """

    # Static methods. The compiled ones are decorated with `inline`.
    distance: ClassVar[Any] = None  # (formula, a, b), compiled, for two normalised rows
    distances: ClassVar[Any] = None  # (formula, a, b), in NumPy, over the last axis
    normalize: ClassVar[Any] = staticmethod(unchanged)  # (formula, row, out), compiled; gives `out`
    normalize_rows: ClassVar[Any] = None  # (formula, rows), in NumPy

    column_cost = 7  # the time to measure a column, in float32 multiply-adds

    @classmethod
    def fit(cls, table: Table, options: Options) -> Metric:
        return cls(table.shape[1], weights=options.weights).for_rows(table)

    def for_rows(self, table: Table) -> Metric:
        """This metric or its sparse form, if it can tell the table's rows apart."""
        metric = SparseMetric(self) if sparse.issparse(table) else self
        if self.smallest > 1 / LARGEST and 0 < _magnitude(metric.prepare(table)) < self.smallest:
            raise InputError(
                f"The values of X are all below {self.smallest:.0e}, so their {self.name} "
                "distances would underflow float64. Rescale them."
            )
        return metric

    @cached_property
    def formula(self) -> Formula:
        return self.formula_with(np.ones(self.n_columns) if self.weights is None else self.weights)

    @property
    def kernels(self) -> Kernels:
        return kernels_of(self.distance, self.normalize)

    def pairs_kernel(self, rows: Array) -> MeasurePairs:
        return pairs_kernel(self.distance, self.normalize, rows.itemsize)

    @property
    def lower_bound(self) -> LowerBound | None:
        return None

    def coordinates(self, rows: Array, positions: Ints) -> tuple[Array, Ints]:
        """The points that `lower_bound` speaks of, as an array and their positions in it."""
        if self.normalize is unchanged and not is_narrow(rows):
            return rows, positions
        is_plain = self.normalize is unchanged
        points = rows.take(positions, axis=0) if is_plain else self.normalized(rows, positions)
        return as_floats(points), np.arange(len(positions))

    def query_coordinates(self, queries: Array, positions: Ints) -> tuple[Array, Ints, Any]:
        """The `coordinates` of queries, and what to add to the bound's `slack` for each."""
        return *self.coordinates(queries, positions), 0.0

    def prepare(self, X: Any) -> Array:
        rows = numeric_rows(X, largest=self.largest, narrow=True)
        check_width(rows, self.n_columns)
        return rows

    def normalized(self, rows: Array, positions: Ints | None = None) -> Floats:
        """A float64 copy of all or some rows, after any work that each needs only once."""
        if self.normalize is unchanged:
            return np.array(rows if positions is None else rows[positions], np.float64, order="C")
        positions = np.arange(len(rows)) if positions is None else positions
        if not self._is_compiled_for(len(positions)):
            out = np.asarray(rows[positions], np.float64, order="C")
            with np.errstate(all="ignore"):
                return np.asarray(self.normalize_rows(self.formula, out))
        if not (rows.flags.c_contiguous and rows.dtype in (np.float32, np.float64)):
            rows, positions = rows[positions], np.arange(len(positions))
        out = np.empty((len(positions), rows.shape[1]))
        self.kernels.normalize_all(self.formula, as_floats(rows), positions, out)
        return out

    def pairwise(self, queries: Array, rows: Array) -> Floats:
        queries, rows = self.normalized(queries), self.normalized(rows)
        out = np.empty((len(queries), len(rows)))
        if self._is_compiled_for(out.size):
            self.kernels.measure_block(self.formula, queries, rows, out)
            return out
        step = max(1, _NUMPY_CELLS_AT_ONCE // max(1, rows.size))
        with np.errstate(all="ignore"):
            for part in batches(len(queries), step):
                out[part] = self.distances(self.formula, queries[part, None], rows)
        return out

    def paired(self, queries: Floats, rows: Array, pairs: Ints) -> Floats:
        """The distance of each (query, row) of `pairs`. The queries are already normalised."""
        out = np.empty(len(pairs))
        if self._is_compiled_for(len(pairs)):
            stored, scratch = StoredRows.of(self.formula, rows), np.empty((2, self.n_columns))
            self.pairs_kernel(rows)(stored, queries, pairs, scratch, out)
            return out
        step = max(1, _NUMPY_CELLS_AT_ONCE // self.n_columns)
        with np.errstate(all="ignore"):
            for part in batches(len(pairs), step):
                first, second = pairs[part].T
                both = queries[first], self.normalized(rows[second])
                out[part] = self.distances(self.formula, *both)
        return out

    def _is_compiled_for(self, n_pairs: int) -> bool:
        if self.distance is None or self.distances is None:
            return self.distances is None
        return self.kernels.break_even.is_reached(4e-5 + 4e-9 * n_pairs * (self.n_columns + 4))

    def mean(self, rows: Array) -> Floats | None:
        return np.asarray(rows.mean(axis=0, dtype=np.float64, keepdims=True))

    def state(self) -> Record:
        return self.state_with(self.formula.weights, is_sparse=False)

    @classmethod
    def restore(cls, state: Record) -> Metric:
        width = fields.count(state, "n_columns", least=1)
        require(state["p"] > 0, "p is out of range")
        metric = cls(width, state["p"], fields.weights(state, "weights", width))
        metric.learnt = bool(state["learnt"])
        if not state["sparse"]:
            require(metric.weights is not None, "weights is missing")
            return metric
        require(cls.takes_sparse, f"{cls.name} takes no sparse rows")
        return SparseMetric(metric)


def _magnitude(rows: Any) -> float:
    return max(float(rows.max()), -float(rows.min()))
