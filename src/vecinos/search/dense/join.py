"""The self-join: each row's neighbours among all the rows, scoring a pair only once.

Integer screens give each row a shortlist, under a limit that is guessed from its scores. Only the
shortlists are then measured in float64, and each is checked against the distance found. A row
whose guess was too low, or whose list overflowed with ties, is searched again in the usual way.
"""

import math
import threading
from functools import cache

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, aligned_zeros, as_stored
from vecinos.runtime.jit import kernel
from vecinos.runtime.progress import Advance
from vecinos.runtime.simd import prefetch_row
from vecinos.runtime.threads import checkpoint, map_chunks, map_items
from vecinos.search.bounds.candidates import new_listing
from vecinos.search.bounds.planner import JoinPlan
from vecinos.search.bounds.projection import RadiusBound
from vecinos.search.bounds.screen import EncodedQueries, Screen, joined, threshold_of
from vecinos.search.dense.join_kernel import (
    CANDIDATE_ROOM,
    EMPTY,
    POSITION_BITS,
    JoinLists,
    Thresholds,
    Workspace,
    is_complete,
    join_leaves,
    set_thresholds,
)
from vecinos.search.dense.partition import partition
from vecinos.search.dense.verification import CandidatePairs, Source, new_candidates, verify
from vecinos.search.duplicates import distinct_rows
from vecinos.search.heap import NeighborHeap, Skip, empty_heap
from vecinos.search.index import Index

_LEAF_UNIT, _LARGEST_LEAF = 64, 256
_WIDEST_IN_CACHE = 512  # the fine codes of two such leaves fill half a megabyte
_SLOTS_UNDER_A_RADIUS = 32
_SUBTREES_A_THREAD = 4
_FEWEST_SUBTREES = 16
_LARGEST_SUBTREE = 1 << 15
_WORK_PER_CALL = 1 << 33  # in cells, were every scored pair refined: under a second
_QUERY_CELLS_AT_ONCE = 1 << 17


class JoinedIndex(Index):
    """Answers for its own rows, which it takes as an array of their numbers.

    It is made for k neighbours, the row itself included, or with k = 0 for the radii alone.
    """

    metric: DenseMetric

    def __init__(
        self, usual: Index, plan: JoinPlan, k: int, radii: Floats, threads: int, advance: Advance
    ) -> None:
        super().__init__(usual.metric, as_stored(usual.rows))
        distinct, next_copy = distinct_rows(self.rows, self.metric.formula.weights)
        self._usual, self._source = usual, Source.of(self.metric, self.rows, next_copy)
        join = _Join(plan, self.rows, distinct, k, radii, threads)
        join.run(advance)
        self._order, self._lists = join.tree.order, join.lists
        self._position_of = np.empty(len(self.rows), np.int64)
        self._position_of[self._order] = np.arange(len(distinct))
        if len(next_copy):
            _spread_to_copies(self._position_of, next_copy)

    def fill(self, queries: Ints, heap: NeighborHeap, threads: int) -> None:
        positions, limits = self._position_of[queries], heap.limits.copy()
        by_position, source = np.argsort(positions), self._source.for_search(heap)
        complete = np.empty(len(queries), bool)

        def verify_block(part: slice) -> None:
            ids = by_position[part]
            exact = self.metric.normalized(self.rows, queries[ids])
            candidates = new_candidates(exact, ids, self._lists.entries.shape[1])
            _verify_lists(source, self._lists, self._order, positions, candidates, heap, complete)

        step = 1 + _QUERY_CELLS_AT_ONCE // (self.rows.shape[1] + 64)
        map_chunks(verify_block, len(queries), step, threads)
        if len(again := np.flatnonzero(~complete)):
            skip = Skip(heap.query_tags, heap.row_tags).of(again)
            radii = np.minimum(limits, heap.limits)[again]
            anew = empty_heap(radii, heap.rows.shape[1], heap.gather_all, skip)
            self._usual.fill(self.rows[queries[again]], anew, threads)
            for old, new in zip(heap[:4], anew[:4], strict=True):
                old[again[: len(new)]] = new


class _Join:
    """The rows sorted into leaves, and encoded for the three tests: box, quick and fine."""

    def __init__(
        self, plan: JoinPlan, rows: Array, distinct: Ints, k: int, radii: Floats, threads: int
    ) -> None:
        self.tile, self.threads = plan.quick.tile, threads
        points, box_bound = _projected(plan, rows, threads)
        leaf = _LARGEST_LEAF // 2 if rows.shape[1] > _WIDEST_IN_CACHE else _LARGEST_LEAF
        self.tree = tree = partition(points, distinct, leaf, _LEAF_UNIT, threads)
        order, count = tree.order, len(distinct)
        self.n_leaves = -(-count // tree.leaf_size)  # those that hold rows
        padded = order.take(np.arange(self.n_leaves * tree.leaf_size), mode="clip")
        by_leaf = points[padded].reshape(self.n_leaves, tree.leaf_size, -1)
        self.points = np.ascontiguousarray(by_leaf.transpose(0, 2, 1))
        del points, by_leaf

        self.packed, encoded = plan.quick.pack_both_ways(rows, order, threads)
        slots = k + max(6, k // 3) if k else _SLOTS_UNDER_A_RADIUS
        width, rounding = plan.fine.projection.width, plan.fine.projection.sum_rounding
        self.lists = JoinLists(
            entries=np.full((count, slots), EMPTY),
            k=k,
            limits=radii[order],
            fine=_encoded_in_full(plan.fine, rows, order, threads),
            fine_error=math.sqrt(width) / 2 * (1 + rounding),
            headroom=1 + 4 * rounding,
        )
        self.thresholds = Thresholds(
            quick=np.zeros(len(padded), self.tile.lane),
            fine=np.zeros(count, np.int64),
            box=np.zeros(len(padded), np.float32),
            encoded=encoded,
            quick_error=self.packed.error,
            box_bound=box_bound._replace(slack=box_bound.slack[order]),
        )
        set_thresholds(self.lists, self.thresholds)

    def run(self, advance: Advance) -> None:
        """Join each subtree with each other, as in a round-robin tournament.

        In round r, subtree s meets subtree s ^ r. So near subtrees meet first, which brings the
        limits down early, and a match seldom has to wait for another that has one of its subtrees.
        """
        tree = self.tree
        wanted = max(_SUBTREES_A_THREAD * self.threads, len(tree.order) // _LARGEST_SUBTREE)
        count = min(tree.n_leaves, 1 << (max(wanted, _FEWEST_SUBTREES) - 1).bit_length())
        span = tree.n_leaves // count
        locks = [threading.RLock() for _ in range(-(-self.n_leaves // span))]
        matches = [
            (s, s ^ r) for r in range(count) for s in range(count) if s <= s ^ r < len(locks)
        ]

        def play(match: tuple[int, int]) -> None:
            with locks[match[0]], locks[match[1]]:
                self._join_subtrees(span, span * match[0], span * match[1])
            advance(1 / len(matches))

        map_items(play, matches, self.threads)

    def _join_subtrees(self, span: int, first: int, second: int) -> None:
        """Those of `span` leaves from these two."""
        size, codes = self.tree.leaf_size, self.lists.fine.words
        work = Workspace(
            active=np.empty((2, size + 1), np.int64),
            differences=np.empty(size, np.float32),
            listing=new_listing(np.empty((CANDIDATE_ROOM, 2), np.int64), self.tile.lane, codes),
            nothing=np.zeros(size, self.tile.lane),
        )
        state = self.tree, self.points, self.packed, self.lists, self.thresholds, work
        pairs = _pairs_of_leaves(span, first == second) + np.array([first, second])
        pairs = pairs[pairs[:, 1] < self.n_leaves]
        most = _WORK_PER_CALL // (codes.shape[1] + 256)
        while len(pairs):
            checkpoint()
            pairs = pairs[join_leaves(*state, pairs, most)[0] :]


@cache
def _pairs_of_leaves(span: int, is_one_subtree: bool) -> Ints:
    """In an order in which a leaf stays in the cache, and first meets those near it in the tree."""
    ours, apart = np.divmod(np.arange(span * span), span)
    pairs = np.column_stack([ours, ours ^ apart])
    if not is_one_subtree:
        return pairs
    pairs = pairs[np.argsort(np.frexp(apart)[1], kind="stable")]
    return pairs[pairs[:, 0] <= pairs[:, 1]]


def _projected(plan: JoinPlan, rows: Array, threads: int) -> tuple[Array, RadiusBound]:
    def project(part: slice) -> tuple[Array, RadiusBound]:
        return plan.boxes.of_queries(rows, np.arange(part.start, part.stop))

    points, bounds = zip(*map_chunks(project, len(rows), plan.boxes.block, threads), strict=True)
    slack = np.concatenate([bound.slack for bound in bounds])
    return np.concatenate(points), bounds[0]._replace(slack=slack)


def _encoded_in_full(screen: Screen, rows: Array, order: Ints, threads: int) -> EncodedQueries:
    """With a row of int16 codes for words."""
    codes = aligned_zeros((len(order), screen.bytes_per_query // 2), np.int16)

    def encode(part: slice) -> EncodedQueries:
        encoded = screen.encode_queries(rows, order[part])
        codes[part] = encoded.words.view(np.int16)
        return encoded._replace(words=codes[:0])

    parts = map_chunks(encode, len(order), screen.projection.block, threads)
    return joined(parts)._replace(words=codes)


@kernel
def _spread_to_copies(position_of: Ints, next_copy: Ints) -> None:
    for row in range(len(next_copy)):
        if next_copy[row]:
            position_of[next_copy[row]] = position_of[row]


@kernel
def _verify_lists(
    source: Source,
    lists: JoinLists,
    order: Ints,
    positions: Ints,
    candidates: CandidatePairs,
    heap: NeighborHeap,
    complete: Bools,
) -> None:
    """Offer each query its shortlist, and note whether that was all that it needed."""
    for query in range(len(candidates.ids)):
        place = candidates.ids[query]
        position, count = positions[place], 0
        highest = min(
            threshold_of(lists.fine, position, lists.limits[position], lists.fine_error),
            2.0**31 - 2,
        )
        for entry in lists.entries[position]:
            if entry >> POSITION_BITS <= highest:
                row = order[entry & ((1 << POSITION_BITS) - 1)]
                candidates.pairs[count, 0], candidates.pairs[count, 1] = query, row
                prefetch_row(source.stored.rows, row)
                count += 1
        verify(source, candidates, count, heap)
        complete[place] = is_complete(lists, position, heap.limits[place])
