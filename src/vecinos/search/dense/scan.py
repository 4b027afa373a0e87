"""The screened scan: low-precision tiles discard nearly every pair, and float64 decides the rest.

The planner picks a screen, `partition` groups similar rows so that far leaves can be passed over,
and `scan_kernel` scores blocks of queries against the others.
"""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vecinos.metrics.dense import DenseMetric, Norm
from vecinos.metrics.inner_product import InnerProduct
from vecinos.runtime.arrays import Array, Floats, Ints, as_stored, read_only
from vecinos.runtime.threads import checkpoint, map_chunks
from vecinos.search.bounds.candidates import new_listing
from vecinos.search.bounds.planner import Plan, verification_cost
from vecinos.search.bounds.projection import RadiusBound
from vecinos.search.bounds.refinement import NO_REFINEMENT, CodedRows
from vecinos.search.bounds.screen import PackedRows, Screen
from vecinos.search.bounds.tile import GROUP
from vecinos.search.dense.partition import by_home, partition
from vecinos.search.dense.query_block import CANDIDATE_ROOM, QueryBlock, Screening, new_waiting
from vecinos.search.dense.scan_kernel import scan_leaves
from vecinos.search.dense.verification import Source, new_candidates
from vecinos.search.duplicates import distinct_rows
from vecinos.search.heap import NeighborHeap, fill_by_shares
from vecinos.search.index import Index

_LEAF_UNIT = 64  # a whole number of panels in any tile
_LEAF_CELLS = 1 << 17
_WORK_PER_CALL = 1 << 32  # in multiply-adds, were every pair verified: a fraction of a second
_LONGEST_STRIDE = 16  # times that
_CELLS_WORTH_A_THREAD = 1 << 22
_BYTES_FOR_TWO_SCREENS = 1 << 28
_BATCH_PER_NEIGHBOR = 10
_LARGEST_K_DEFERRED = 64
_NARROWEST_DEFERRED = 24  # below it, verifying a candidate costs no more than keeping it


class ScanIndex(Index):
    metric: DenseMetric

    def __init__(self, metric: DenseMetric, rows: Array, plan: Plan, threads: int) -> None:
        rows = as_stored(rows)
        super().__init__(metric, rows)
        self._plan, self._careful, self._boxes = plan, plan.careful, plan.boxes
        self._queries_seen = 0
        self._coded: CodedRows | None = None
        distinct, next_copy = distinct_rows(rows, metric.formula.weights)
        self._source = Source.of(metric, rows, next_copy)

        self._lengths = _lengths(metric, rows, threads)
        if len(self._lengths):  # leaves of like lengths take the place of boxes
            distinct = distinct[np.argsort(-self._lengths[distinct], kind="stable")]
            self._boxes = None
        points = self._boxes.of_all(rows, threads) if self._boxes else np.empty((0, 0), np.float32)
        # A leaf should stay in the cache, and scanning it should outweigh the test of its box.
        in_cache = max(_LEAF_UNIT, _LEAF_CELLS // plan.quick.projection.width)
        largest_leaf = min(1024, in_cache, max(256, 2 * math.isqrt(len(distinct))))
        self._tree = partition(points, distinct, largest_leaf, _LEAF_UNIT, threads)
        del points
        self._first = plan.quick, plan.quick.pack(rows, self._tree.order, threads)
        self._second: tuple[Screen, PackedRows] | None = None

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        queries, tree = as_stored(queries), self._tree
        count = len(queries)
        self._queries_seen += count
        refinement = self._plan.refinement
        if (
            refinement
            and not self._coded
            and self._queries_seen >= self._plan.queries_worth_refining
        ):
            self._coded = CodedRows(refinement, self.rows, threads)
        order, homes = np.arange(count), np.zeros(count, np.int64)
        if self._boxes:
            order, homes = by_home(tree, self._boxes, queries, threads)
        threads = min(threads, math.ceil(count * self.rows.size / _CELLS_WORTH_A_THREAD))
        source = self._source.for_search(heap)
        search = partial(self._search, source, queries, threading.Lock())

        if count < 2 * GROUP * threads:
            shares = min(1 << (threads.bit_length() - 1), tree.n_leaves)

            def search_subtree(share: int, own: NeighborHeap) -> None:
                root = shares + share
                own_homes = np.where(homes // (tree.n_leaves // shares) == root, homes, 0)
                first = np.argsort(own_homes, kind="stable")
                search(self._query_block(queries, order[first], own_homes[first], root), own)

            fill_by_shares(search_subtree, shares, heap)
            return

        def search_block(part: slice) -> None:
            search(self._query_block(queries, order[part], homes[part], 1), heap)

        # A block's queries share each leaf while it is in the cache, but wide ones take memory.
        largest_block = GROUP * min(128, max(32, (1 << 16) // queries.shape[1]))
        blocks = math.ceil(count / (largest_block * threads)) * threads
        map_chunks(search_block, count, GROUP * math.ceil(count / (blocks * GROUP)), threads)

    def _query_block(self, queries: Array, ids: Ints, homes: Ints, root: int) -> QueryBlock:
        count, asked = len(ids), queries[ids]
        points, bound = np.empty((count, 0), np.float32), RadiusBound(False, 1.0, np.zeros(count))
        if self._boxes:
            points, bound = self._boxes.of_queries(queries, ids)
        refinement = self._coded.against(queries, ids) if self._coded else NO_REFINEMENT
        fetched = read_only(refinement.codes if len(refinement.codes) else self.rows)
        stack = np.empty(66, np.int64)
        stack[:2] = 1, root
        return QueryBlock(
            ids=ids,
            homes=homes,
            norm=int(self._boxes.norm if self._boxes else Norm.EUCLIDEAN),
            points=np.ascontiguousarray(points.T),
            bound=bound,
            box_thresholds=np.empty(count, np.float32),
            differences=np.empty(count, np.float32),
            active=np.empty(count + 1, np.int64),
            stack=stack,
            candidates=new_candidates(self.metric.normalized(asked), ids, CANDIDATE_ROOM),
            refinement=refinement,
            lengths=_lengths(self.metric, asked, 1),
            row_lengths=self._lengths,
            limits=np.empty(count),
            fetched=fetched.view(np.int8),
        )

    def _search(
        self,
        source: Source,
        queries: Array,
        packing: threading.Lock,
        block: QueryBlock,
        heap: NeighborHeap,
    ) -> None:
        """Scan until the block is done, changing screens if the quick one does not prune."""
        count, k, verification = len(block.ids), heap.rows.shape[1], verification_cost(self.metric)
        most_leaves = math.ceil(_WORK_PER_CALL / (count * self._tree.leaf_size * verification))
        screen, packed = self._first
        homed = int(np.count_nonzero(block.homes == 0))

        def scan_with(screen: Screen, packed: PackedRows, batch: int) -> Callable[[int, int], Any]:
            lane, encoded = screen.tile.lane, screen.encode_queries(queries, block.ids)
            listing = new_listing(block.candidates.pairs, lane, None if batch else block.fetched)
            waiting = new_waiting(count, batch, lane)
            screening = Screening(packed, encoded, np.empty(count, lane), listing, waiting)
            return partial(scan_leaves, source, self._tree, block, screening, heap)

        batch = self._batch(heap)
        scan, all_wasted = scan_with(screen, packed, batch), 0
        # The first limits are loose under any screen, and a change has its own price.
        loss = -(count * (512 + 8 * k) + 4096) * verification
        stride = 1
        while homed < count or block.stack[0]:
            checkpoint()
            if loss > 0 and screen.tile != self._careful.tile:
                scan(homed, 0)
                with packing:
                    screen, packed = self._careful_rows()
                batch = self._batch(heap)
                scan, all_wasted = scan_with(screen, packed, batch), 0
            elif 0 < count * batch < all_wasted:
                # Under so loose a screen, waiting spares few rows and delays fetching the rest.
                scan(homed, 0)
                scan, batch = scan_with(screen, packed, 0), 0
            homed, scored, wasted = scan(homed, most_leaves * stride)
            # Each call holds the GIL for a while, so they lengthen while the screen prunes.
            prunes = wasted * verification < scored * self._careful.cost
            stride = min(2 * stride, _LONGEST_STRIDE) if prunes else 1
            all_wasted += wasted
            loss += wasted * verification - scored * self._careful.cost

    def _batch(self, heap: NeighborHeap) -> int:
        """How many candidates a query collects before its best are verified; 0 if none wait."""
        k: int = heap.rows.shape[1]
        # With boxes, a query meets its nearest leaves first, and those candidates are needed.
        defers = not (heap.gather_all or len(self._lengths) or self._boxes)
        defers &= k <= _LARGEST_K_DEFERRED and self.rows.shape[1] >= _NARROWEST_DEFERRED
        return max(24, _BATCH_PER_NEIGHBOR * k) if defers else 0

    def _careful_rows(self) -> tuple[Screen, PackedRows]:
        if self._second is None:
            self._second = self._careful, self._careful.pack(self.rows, self._tree.order, 1)
            if self.rows.nbytes > _BYTES_FOR_TWO_SCREENS:
                self._first = self._second
        return self._second


def _lengths(metric: DenseMetric, rows: Array, threads: int) -> Floats:
    """Empty, unless the metric's bound is on directions and it needs the lengths besides."""
    if not isinstance(metric, InnerProduct):
        return np.empty(0)
    step = max(1, _LEAF_CELLS // rows.shape[1])
    return np.concatenate(
        map_chunks(lambda part: metric.lengths(rows[part]), len(rows), step, threads)
    )
