"""The index for dense numeric rows, which decides what to build when it is first searched."""

import math
from typing import cast

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.dense import DenseMetric, LowerBound
from vecinos.runtime.arrays import (
    Array,
    Floats,
    chunks,
    is_memory_mapped,
    sample_of,
    sampled_positions,
)
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import map_items
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.planner import (
    join_plan,
    make_plan,
    plain_plan,
    planning_cost,
    planning_sample,
    queries_worth_boxes,
)
from vecinos.search.composite import CELLS_IN_MEMORY, StreamedIndex
from vecinos.search.dense.join import JoinedIndex
from vecinos.search.dense.join_kernel import join_leaves
from vecinos.search.dense.kdtree import TreeIndex
from vecinos.search.dense.kdtree_kernel import search_from
from vecinos.search.dense.products import WIDEST_IN_FLOAT32, ProductIndex
from vecinos.search.dense.scan import ScanIndex
from vecinos.search.dense.scan_kernel import scan_leaves
from vecinos.search.duplicates import share_of_copies
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import NeighborHeap, Skip
from vecinos.search.index import NO_SKIP, Index

_CELLS_WORTH_A_CALL = 1 << 18  # what an index costs on any search
_CELLS_WORTH_AN_INDEX = 1 << 22  # what building costs on any rows,
_QUERIES_WORTH_AN_INDEX = 5  # and what it costs for each row
_CELLS_WORTH_A_PRODUCT = 1 << 21  # what a search by matrix products costs on any rows,
_PASSES_PER_PRODUCT = 1.3  # what it costs for each row,
_QUERIES_PER_PASS = 16  # and how much quicker it is for each pair
_PASSES_PER_MEASURING = 25  # how much slower it is for a pair that passes its screen
_CELLS_A_SECOND = 8e9  # in an exhaustive search,
_PASSES_PER_READING = 8  # beyond the time to fetch and convert the rows
_FEWEST_ROWS = 48
_WIDEST_TREE = 7
_WIDEST_HINTED_TREE = 32
_WIDEST_SCAN = 1 << 18  # the rounding bounds need columns × float32's epsilon to be small
_CELLS_WORTH_A_JOIN = 1 << 33
_LARGEST_K_JOINED = 128
_QUERIES_PER_COLUMN = 16  # beyond so many, projecting the rows costs little beside the scan
_THINNING = 32
_LEAST_K_GUESSED = 32
_SLOTS_WORTH_A_GUESS = 1 << 14
_QUERIES_WORTH_A_COUNT = 512
# Each takes some seconds to compile, but is kept for later processes, which share that cost.
_SCAN = BreakEven(scan_leaves, 1.0)
_JOIN = BreakEven(join_leaves, 1.0)
_TREE = BreakEven(search_from, 1.0)


class AutomaticIndex(Index):
    """Moves on from no index to a plain one, to a planned one, and to one with boxes.

    Each step is taken once the searches so far have cost about as much as the step does. So a small
    job never pays for an index or for compiling one, and many small jobs soon get the best.
    """

    metric: DenseMetric

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        is_dense = isinstance(metric, DenseMetric) and metric.n_columns <= _WIDEST_SCAN
        return is_dense and cast(DenseMetric, metric).lower_bound is not None

    def __init__(self, metric: DenseMetric, rows: Array, algorithm: str = "auto") -> None:
        super().__init__(metric, rows, algorithm)
        self._exhaustive = ExhaustiveIndex(metric, rows)
        self._index: Index | None = None
        self._thinned: Index | None = None
        self._queries_seen, self._next_step = 0, 0.0
        self._passes = 0.0  # the cost of the searches without an index, in exhaustive queries

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        if len(self.rows) < _FEWEST_ROWS or len(queries) < self._in_queries(_CELLS_WORTH_A_CALL):
            self._exhaustive.fill(queries, heap, threads)
            return
        # Concurrent first calls may each build; that wastes time but needs no lock, which a fork
        # could inherit held.
        self._queries_seen += len(queries)
        if self._index is None and (direct := self._without_building(len(queries))):
            direct.fill(queries, heap, threads)
            return
        if self._index is None or self._queries_seen >= self._next_step:
            self._index, self._next_step = self._build(heap, threads)
        self._index.fill(queries, heap, threads)

    def for_search(
        self,
        queries: Array,
        k: int,
        *,
        threads: int = 1,
        skip: Skip = NO_SKIP,
        radius: float | Floats = np.inf,
        verbose: bool = False,
    ) -> tuple[Index, Array]:
        metric, rows, count = self.metric, self.rows, len(self.rows)
        if k and len(skip.query_tags):
            k += 1  # a row is among its own neighbours
        if len(skip.row_tags) or not self._is_worth_joining(queries, k, threads):
            return self, queries
        radii = np.full(count, radius, np.float64)
        if (plan := join_plan(metric, rows, k, radii, threads)) is None:
            return self, queries
        with progress("Joining", 1, verbose) as advance:
            return JoinedIndex(self, plan, k, radii, threads, advance), np.arange(count)

    def _is_worth_joining(self, queries: Array, k: int, threads: int) -> bool:
        rows, count = self.rows, len(self.rows)
        return (
            queries.shape == rows.shape
            and count * rows.size >= _CELLS_WORTH_A_JOIN
            and k <= _LARGEST_K_JOINED
            and rows.shape[1] <= WIDEST_IN_FLOAT32
            and self.metric.euclidean_form is not None
            and not (self._suits_tree or is_memory_mapped(rows))
            and (queries is rows or _are_equal(queries, rows, threads))
            and _JOIN.is_reached(count / _QUERIES_PER_PASS / self._in_queries(_CELLS_A_SECOND))
        )

    def _without_building(self, n_queries: int) -> Index | None:
        """The quickest way to search the rows as they are, unless an index would now pay."""
        direct: Index = self._exhaustive
        passes = float(n_queries)
        if ProductIndex.serves(self.metric) and not is_memory_mapped(self.rows):
            by_products = _PASSES_PER_PRODUCT + n_queries / _QUERIES_PER_PASS
            if by_products + self._in_queries(_CELLS_WORTH_A_PRODUCT) < passes:
                direct, passes = ProductIndex(self.metric, self.rows), by_products
            if self.metric.n_columns > WIDEST_IN_FLOAT32:
                return direct
        self._passes += passes
        if self._passes < _QUERIES_WORTH_AN_INDEX + self._in_queries(_CELLS_WORTH_AN_INDEX):
            return direct
        break_even = _TREE if self._suits_tree else _SCAN
        if not break_even.is_past:  # only an index spares measuring every copy of a near row
            copies = share_of_copies(self.rows, self.metric.formula.weights)
            passes += _PASSES_PER_READING + n_queries * copies * _PASSES_PER_MEASURING
        return None if break_even.is_reached(passes / self._in_queries(_CELLS_A_SECOND)) else direct

    @property
    def _suits_tree(self) -> bool:
        widest = {"brute": 0, "auto": _WIDEST_TREE}.get(self.algorithm, _WIDEST_HINTED_TREE)
        bound = cast(LowerBound, self.metric.lower_bound)
        return self.metric.n_columns <= widest and not bound.on_directions

    def _likely_radii(self, queries: Array, k: int, threads: int, skip: Skip) -> Floats | None:
        """From every 32nd row. Without them, a scan admits k·ln(n/k) rows only to evict most."""
        n_rows, width = self.rows.shape
        expected = k / _THINNING
        rank = math.ceil(expected + 2.5 * math.sqrt(expected) + 1)  # too low for 1 query in 100
        worthwhile = k >= _LEAST_K_GUESSED and len(queries) * k >= _SLOTS_WORTH_A_GUESS
        if not worthwhile or width <= _WIDEST_TREE or n_rows < 2 * _THINNING * rank:
            return None
        if self._thinned is None:
            self._thinned = self._index_block(self.rows[::_THINNING])
        skip = Skip(skip.query_tags, skip.row_tags[::_THINNING]) if len(skip.row_tags) else NO_SKIP
        return self._thinned.nearest(queries, rank, threads=threads, skip=skip).distances[:, -1]

    def _likely_count(self, queries: Array, radii: Floats) -> int:
        """From a sample. A ball that overflows its slots is measured twice."""
        if len(queries) < _QUERIES_WORTH_A_COUNT or not len(self.rows):
            return 0
        some, rows = sampled_positions(len(queries), 16), sample_of(self.rows, 1024)
        shares = (self.metric.pairwise(queries[some], rows) <= radii[some, None]).mean(axis=1)
        return int(len(self.rows) * min(shares.max(), 4 * np.median(shares)))

    def _build(self, heap: NeighborHeap, threads: int) -> tuple[Index, float]:
        """The index that is worth its price by now, and the queries at which a better one is."""
        metric, rows, (n_rows, width) = self.metric, self.rows, self.rows.shape
        if is_memory_mapped(rows) and rows.size > CELLS_IN_MEMORY:
            return StreamedIndex(metric, rows, self._index_block), math.inf
        if self._suits_tree:
            return TreeIndex(metric, rows, threads), math.inf
        worth_a_plan = self._in_queries(planning_cost(n_rows, width))
        if self._queries_seen < worth_a_plan:
            return ScanIndex(metric, rows, plain_plan(metric, rows), threads), worth_a_plan
        k = 1 if heap.gather_all else heap.rows.shape[1]
        sample, seen = planning_sample(rows), self._queries_seen
        plan = make_plan(metric, sample, n_rows, k, n_queries=seen, threads=threads)
        worth_boxes = queries_worth_boxes(plan)
        if plan.boxes and self._queries_seen < worth_boxes:
            return ScanIndex(metric, rows, plan._replace(boxes=None), threads), worth_boxes
        worth_projecting = 8 * seen if seen < _QUERIES_PER_COLUMN * width else math.inf
        return ScanIndex(metric, rows, plan, threads), worth_projecting

    def _in_queries(self, cells: float) -> float:
        """How many queries it takes to measure so many cells."""
        n_rows, width = self.rows.shape
        return float(cells / (max(1, n_rows) * (width + 16)))

    def _index_block(self, block: Array) -> Index:
        return AutomaticIndex(self.metric, block, self.algorithm)


def _are_equal(a: Array, b: Array, threads: int) -> bool:
    """A block at a time, which takes little memory. The first block settles most cases."""
    first, *others = chunks(len(a), max(1, (1 << 19) // a.shape[1]))

    def agree(part: slice) -> bool:
        return np.array_equal(a[part], b[part])

    return agree(first) and all(map_items(agree, others, threads))
