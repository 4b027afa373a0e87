"""The self-join: each row's neighbours among all the rows, scoring a pair only once.

Integer screens give each row a shortlist, under a limit that is guessed from its scores. Only the
shortlists are then measured in float64, and each is checked against the distance found. A row
whose guess was too low, or whose list overflowed with ties, is searched again in the usual way.
"""

import math
from functools import partial

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Bools, Floats, Ints, as_stored, chunks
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
_SLOTS_UNDER_A_RADIUS = 32
_SUBTREES_A_THREAD = 8
_LARGEST_SUBTREE = 1 << 15
_WORK_PER_CALL = 1 << 33  # in cells, were every pair refined: under a second
_QUERIES_AT_ONCE = 512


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
        _spread_to_copies(self._position_of, next_copy)

    def fill(self, queries: Ints, heap: NeighborHeap, threads: int) -> None:
        positions, limits = self._position_of[queries], heap.limits.copy()
        by_position, source = np.argsort(positions), self._source.for_search(heap)
        complete = np.empty(len(queries), bool)

        def verify_block(part: slice) -> None:
            ids = by_position[part]
            exact = self.metric.normalized(self.rows.take(queries[ids], axis=0))
            candidates = new_candidates(exact, ids, self._lists.entries.shape[1])
            _verify_lists(source, self._lists, self._order, positions, candidates, heap, complete)

        map_chunks(verify_block, len(queries), _QUERIES_AT_ONCE, threads)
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
        self.tree = tree = partition(points, distinct, _LARGEST_LEAF, _LEAF_UNIT, threads)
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

        In round r, subtree s meets subtree s ^ r. So no two threads touch one row, and near
        subtrees meet first, which brings the limits down early.
        """
        tree = self.tree
        wanted = max(_SUBTREES_A_THREAD * self.threads, len(tree.order) // _LARGEST_SUBTREE)
        count = min(tree.n_leaves, 1 << (wanted - 1).bit_length())
        for round_ in range(count):
            matches = [(s, s ^ round_) for s in range(count) if s <= s ^ round_]
            map_items(partial(self._join_subtrees, tree.n_leaves // count), matches, self.threads)
            advance(1 / count)

    def _join_subtrees(self, n_leaves: int, subtrees: tuple[int, int]) -> None:
        tree, size = self.tree, self.tree.leaf_size
        ours, theirs = (
            np.arange(s * n_leaves, min((s + 1) * n_leaves, self.n_leaves)) for s in subtrees
        )
        if not len(theirs) or not len(pairs := self._pairs_of_leaves(ours, theirs)):
            return
        starts = int(ours[0]) * size, int(theirs[0]) * size
        words = [
            self.tile.words_of(self.packed.panels, start, start + len(leaves) * size)
            for start, leaves in zip(starts, (ours, theirs), strict=True)
        ]
        room = np.empty((CANDIDATE_ROOM, 2), np.int64)
        work = Workspace(
            words=np.concatenate(words),
            second_words=len(words[0]),
            active=np.empty((2, size + 1), np.int64),
            differences=np.empty(size, np.float32),
            listing=new_listing(room, self.tile.lane, self.lists.fine.words),
            nothing=np.zeros(size, self.tile.lane),
        )
        step = max(1, _WORK_PER_CALL // (size * size * (self.lists.fine.words.shape[1] + 256)))
        state = tree, self.points, self.packed, self.lists, self.thresholds, work
        for part in chunks(len(pairs), step):
            checkpoint()
            join_leaves(*state, pairs[part], *starts)

    def _pairs_of_leaves(self, ours: Ints, theirs: Ints) -> Ints:
        """Those whose boxes are within some row's limit of each other, nearest first."""
        tree = self.tree
        a, b = tree.n_leaves + ours[:, None], tree.n_leaves + theirs
        apart = np.maximum(tree.low[a] - tree.high[b], tree.low[b] - tree.high[a]).clip(min=0)
        limits = self.thresholds.box.reshape(self.n_leaves, -1)
        widest = np.maximum(limits[ours].max(axis=1)[:, None], limits[theirs].max(axis=1))
        i, j = np.nonzero((np.einsum("ijk,ijk->ij", apart, apart) <= widest) & (a <= b))
        offsets = (tree.low[a[i, 0]] + tree.high[a[i, 0]]) - (tree.low[b[j]] + tree.high[b[j]])
        nearest_first = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
        return np.column_stack([ours[i], theirs[j]])[nearest_first]


def _projected(plan: JoinPlan, rows: Array, threads: int) -> tuple[Array, RadiusBound]:
    def project(part: slice) -> tuple[Array, RadiusBound]:
        return plan.boxes.of_queries(rows, np.arange(part.start, part.stop))

    points, bounds = zip(*map_chunks(project, len(rows), plan.boxes.block, threads), strict=True)
    slack = np.concatenate([bound.slack for bound in bounds])
    return np.concatenate(points), bounds[0]._replace(slack=slack)


def _encoded_in_full(screen: Screen, rows: Array, order: Ints, threads: int) -> EncodedQueries:
    """With a row of int16 codes for words, padded to whole vectors."""
    codes = np.zeros((len(order), -(-screen.projection.width // 16) * 16), np.int16)

    def encode(part: slice) -> EncodedQueries:
        encoded = screen.encode_queries(rows, order[part])
        words = encoded.words.view(np.int16)
        codes[part, : words.shape[1]] = words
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
