"""The index for mixed columns, which hands them to the scan where that pays."""

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.column_points import ColumnPoints
from vecinos.metrics.column_terms import pair_distance
from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.kernels import pairs_kernel, unchanged
from vecinos.metrics.mixed import ColumnwiseMetric, LeaveOutMetric
from vecinos.metrics.norms import NAMED_POWERS
from vecinos.runtime.arrays import Bools, Floats, sample_of, sampled_positions
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.projection import Projection, projected_radii
from vecinos.search.dense.automatic import AutomaticIndex
from vecinos.search.duplicates import distinct_rows
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import NeighborHeap, Skip

_CELLS_A_SECOND = 5e8  # in an exhaustive search
_CELLS_WORTH_POINTS = 1 << 23  # what finding the rows' points costs on any rows,
_QUERIES_WORTH_POINTS = 64  # and what it costs for each narrow row
_PAIRS_WORTH_A_CALL = 1 << 17
_WIDEST = 1 << 13  # so that the points are not too wide for the scan
_TRIAL_QUERIES, _TRIAL_ROWS = 32, 2048
_MOST_PASSING = 0.06  # a verification takes about as long as 15 pairs of an exhaustive search
_SCREENING = BreakEven(pairs_kernel(pair_distance, unchanged, itemsize=8), 3.0)


class ColumnwiseIndex(ExhaustiveIndex):
    """Measures every pair until a bound has repaid its price, and wherever it prunes too little."""

    metric: ColumnwiseMetric | LeaveOutMetric

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, ColumnwiseMetric | LeaveOutMetric)

    def __init__(self, metric: Metric, rows: Floats, algorithm: str = "auto") -> None:
        super().__init__(metric, rows, algorithm)
        self._cells_seen = 0
        self._screened: tuple[Bools, AutomaticIndex] | None = None
        self._prunes, self._next_trial = True, 0

    def fill(self, queries: Floats, heap: NeighborHeap, threads: int) -> None:
        self._cells_seen += len(queries) * self.rows.size
        k = len(self.rows) if heap.gather_all else heap.rows.shape[1]
        if index := self._screened_for(queries, k, heap.limits):
            index.fill(queries, heap, threads)
        else:
            super().fill(queries, heap, threads)

    def _block(self, queries: Floats, n_rows: int) -> Floats:
        return self.metric.with_tables(queries, n_rows)

    def _likely_radii(self, queries: Floats, k: int, threads: int, skip: Skip) -> Floats | None:
        index = self._screened_for(queries, k, None)
        return index._likely_radii(queries, k, threads, skip) if index else None

    def _screened_for(self, queries: Floats, k: int, radii: Floats | None) -> AutomaticIndex | None:
        rows, cells = self.rows, len(queries) * self.rows.size
        price = _CELLS_WORTH_POINTS + (_QUERIES_WORTH_POINTS + rows.shape[1]) * rows.size
        is_worthwhile = max(cells, self._cells_seen) >= price and rows.shape[1] <= _WIDEST
        is_worthwhile &= len(queries) * len(rows) >= _PAIRS_WORTH_A_CALL
        is_worthwhile &= not isinstance(self.metric, LeaveOutMetric) or self.metric.may_be_screened
        if not (is_worthwhile and _SCREENING.is_reached(cells / _CELLS_A_SECOND)):
            return None
        incomplete, index = self._screened or (np.isnan(rows).any(axis=0), None)
        # A query may lack a cell that every row has.
        needed = incomplete | np.isnan(queries[:, : len(incomplete)]).any(axis=0)
        if index is None or (needed != incomplete).any():
            index = AutomaticIndex(ColumnPoints(self.metric, rows, needed), rows, "brute")
            self._screened, self._next_trial = (needed, index), 0
        if radii is not None and self._cells_seen >= self._next_trial:
            some = sampled_positions(len(queries), _TRIAL_QUERIES)
            passing = _share_passing(index.metric, queries[some], rows, k, radii[some])
            self._prunes, self._next_trial = passing < _MOST_PASSING, 2 * self._cells_seen
        return index if self._prunes else None


def _share_passing(
    metric: DenseMetric, queries: Floats, rows: Floats, k: int, radii: Floats
) -> float:
    """About what share of the pairs the bound would leave to verify, once the limits are final."""
    sample = sample_of(rows, max(_TRIAL_ROWS, len(rows) // 16))
    rank = min(k * len(sample) // len(rows), len(sample) - 1)
    radii = np.minimum(radii, np.partition(metric.pairwise(queries, sample), rank)[:, rank])
    projection = Projection.around(metric, sample[:128])
    asked, bound = projection.of_queries(queries, np.arange(len(queries)))
    points = projection.of(sample, distinct_rows(sample, metric.formula.weights)[0])
    lengths = NAMED_POWERS[projection.norm.order](projection.width).pairwise(asked, points)
    with np.errstate(over="ignore"):
        passing = np.count_nonzero(lengths <= projected_radii(bound, radii)[:, None])
    return float(passing / (len(queries) * len(sample)))
