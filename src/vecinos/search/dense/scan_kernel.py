"""Scan the leaves for a block of queries, and verify candidates in float64."""

from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.metrics.inner_product import cosine_limit
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import any_at_most, at_most, lowest_bit, prefetch_row, without_lowest_bit
from vecinos.search.bounds.projection import RadiusBound, projected_radius
from vecinos.search.bounds.refinement import REFINEMENTS_PER_VERIFICATION, Refinement, may_be_within
from vecinos.search.bounds.screen import EncodedQueries, PackedRows, threshold_of
from vecinos.search.bounds.tile import GROUP, Panels, group_of, spread, store_tile, tile
from vecinos.search.dense.partition import Partition, measure_to_box, select, span_of
from vecinos.search.dense.verification import Candidates, Source, verify
from vecinos.search.heap import NeighborHeap, is_skipped

# Candidates wait until there are this many, while their rows arrive from memory.
_CANDIDATES_AT_ONCE = 24
CANDIDATE_ROOM = _CANDIDATES_AT_ONCE + 64 * GROUP
_NOW = -1  # as `Waiting.due`: no candidate may go on waiting


class Waiting(NamedTuple):
    """Each query's candidates, which wait until a batch is full.

    Most of those that pass early are far by the end. So only a batch's best k are verified, which
    lowers the threshold, and the others for as long as they pass it. A `batch` of 0 turns this off.
    """

    batch: int
    counts: Ints
    due: Ints  # the count at which the next batch is full
    scores: Array  # (queries, room)
    rows: Ints
    tile: Array  # the scores of one tile,
    listed: Array  # and those of the candidates just found


def new_waiting(n_queries: int, batch: int, lane: Any) -> Waiting:
    shape = n_queries, (2 * batch + CANDIDATE_ROOM) * (batch > 0)
    counts, due = np.zeros(n_queries, np.int64), np.full(n_queries, batch)
    tile_, listed = np.empty((GROUP, 64), lane), np.empty(CANDIDATE_ROOM, lane)
    return Waiting(
        batch, counts, due, np.empty(shape, lane), np.empty(shape, np.int64), tile_, listed
    )


class QueryBlock(NamedTuple):
    """Queries that are scanned together, sorted by home leaf, and their working space."""

    ids: Ints  # their places in the heap
    homes: Ints  # as nodes; 0 where there is none
    norm: int
    points: Array  # (axes, queries), in the coordinates of the boxes
    bound: RadiusBound
    box_thresholds: Array
    differences: Array
    active: Ints
    stack: Ints  # its size, then the nodes still to visit
    candidates: Candidates
    refinement: Refinement
    lengths: Floats  # of the queries, where the bound is on directions alone; else empty
    row_lengths: Floats
    limits: Floats  # each query's, as the screens take it
    waiting: Waiting
    fetched: Array  # the bytes of each row that a candidate needs first


@kernel
def scan_leaves(
    source: Source,
    tree: Partition,
    packed: PackedRows,
    block: QueryBlock,
    encoded: EncodedQueries,
    thresholds: Array,
    heap: NeighborHeap,
    homed: int,
    most_leaves: int,
) -> tuple[int, int, int]:
    """Scan up to `most_leaves` more leaves for a block of queries.

    Each query first meets its home leaf, which brings its limit near the final one. Returns the
    number of queries that have done so, the pairs scored, and the time lost on candidates
    that were too far, in verifications. With no leaves, it only verifies those that wait.
    """
    for query in range(len(block.ids)):
        _set_thresholds(packed, block, encoded, thresholds, query, heap.limits[block.ids[query]])
    scored, wasted, defers = 0, 0, block.waiting.batch > 0
    for _ in range(most_leaves):
        if homed < len(block.ids):
            leaf, count = _next_home(block, homed)
            homed += count
        else:
            leaf, count = _next_leaf(tree, block)
            if not count:
                break
        start, stop = span_of(tree, leaf)
        ends = 0.0, 0.0
        if len(block.lengths) and start < stop:  # the rows come longest first
            ends = block.row_lengths[tree.order[start]], block.row_lengths[tree.order[stop - 1]]
            count = _within_reach(packed, block, encoded, thresholds, heap, count, ends)
        scored += count * (stop - start)
        for at in range(0, count, GROUP):
            group, members, row = group_of(block.active, at, count), min(GROUP, count - at), start
            while row < stop:
                row, found = _screen_panels(
                    packed.panels, encoded.words, encoded.bias, thresholds, group, members, row,
                    stop, tree.order, block.fetched, block.candidates.pairs, block.waiting,
                )  # fmt: skip
                if defers:
                    _defer(block, found, source, heap)
                elif found:
                    wasted += _verify(source, block, found, heap)
                for member in range(members if found else 0):
                    query = group[member]
                    if defers and block.waiting.counts[query] >= block.waiting.due[query]:
                        wasted += _settle(source, packed, block, encoded, thresholds, heap, query)
                    elif not defers:
                        limit = max(_limit(block, heap, query, ends), 0.0)
                        _set_thresholds(packed, block, encoded, thresholds, query, limit)
        if defers and block.homes[block.active[0]] == leaf:  # the boxes need a limit soon
            for query in block.active[:count]:
                wasted += _settle(source, packed, block, encoded, thresholds, heap, query)
    if defers and (not most_leaves or (homed == len(block.ids) and not block.stack[0])):
        for query in range(len(block.ids)):
            block.waiting.due[query] = _NOW
            wasted += _settle(source, packed, block, encoded, thresholds, heap, query)
    return homed, scored, wasted // REFINEMENTS_PER_VERIFICATION


@inline
def _limit(block: QueryBlock, heap: NeighborHeap, query: int, ends: tuple[float, float]) -> float:
    """A query's limit; or, for an inner product, that on its cosine distance from a leaf's rows."""
    limit: float = heap.limits[block.ids[query]]
    if not len(block.lengths):
        return limit
    row_length = ends[0] if limit < 0 else ends[1]
    return cosine_limit(limit, block.lengths[query], row_length, block.candidates.queries.shape[1])


@subroutine
def _within_reach(
    packed: PackedRows,
    block: QueryBlock,
    encoded: EncodedQueries,
    thresholds: Array,
    heap: NeighborHeap,
    count: int,
    ends: tuple[float, float],
) -> int:
    """Keep active the queries to which rows of these lengths may give a large enough product."""
    kept = 0
    for at in range(count):
        query = block.active[at]
        limit = _limit(block, heap, query, ends)
        _set_thresholds(packed, block, encoded, thresholds, query, max(limit, 0.0))
        block.active[kept] = query
        kept += limit >= 0
    return kept


@inline
def _set_thresholds(
    packed: PackedRows,
    block: QueryBlock,
    encoded: EncodedQueries,
    thresholds: Array,
    query: int,
    limit: float,
) -> None:
    block.limits[query] = limit
    thresholds[query] = threshold_of(encoded, query, limit, packed.error)
    length = projected_radius(block.bound, query, limit)
    block.box_thresholds[query] = length * length if block.norm == Norm.EUCLIDEAN else length


@inline
def _next_home(block: QueryBlock, first: int) -> tuple[int, int]:
    """Make active the run of queries that share a home."""
    leaf, count = block.homes[first], 0
    while first + count < len(block.ids) and block.homes[first + count] == leaf:
        block.active[count] = first + count
        count += 1
    return leaf, count


@subroutine
def _next_leaf(tree: Partition, block: QueryBlock) -> tuple[int, int]:
    """Walk on to a leaf whose box some queries can reach, and make those active."""
    stack, middle = block.stack, len(block.ids) // 2
    while stack[0]:
        node = stack[stack[0]]
        stack[0] -= 1
        measure_to_box(tree.low[node], tree.high[node], block.points, block.norm, block.differences)
        count = 0
        for query in range(len(block.ids)):
            block.active[count] = query
            count += (block.differences[query] <= block.box_thresholds[query]) & (
                block.homes[query] != node
            )
        if count and node >= tree.n_leaves:
            return node, count
        if count:
            near = 2 * node
            if len(block.points):
                near += block.points[tree.axis[node], middle] > tree.cut[node]
            stack[stack[0] + 1], stack[stack[0] + 2] = near ^ 1, near
            stack[0] += 2
    return 0, 0


@subroutine
def _screen_panels(
    panels: Panels,
    words: Array,
    bias: Array,
    thresholds: Array,
    group: tuple[int, ...],
    members: int,
    row: int,
    stop: int,
    order: Ints,
    fetched: Array,
    candidates: Ints,
    waiting: Waiting,
) -> tuple[int, int]:
    """Score panels until enough pairs pass. Returns the next position, and how many did."""
    found, own_bias, limits = 0, spread(panels, bias, group), spread(panels, thresholds, group)
    while row < stop and found < _CANDIDATES_AT_ONCE:
        scores = tile(panels, row, words, own_bias, group)
        if any_at_most(scores, limits):
            masks = (
                at_most(scores[0], limits[0]),
                at_most(scores[1], limits[1]),
                at_most(scores[2], limits[2]),
                at_most(scores[3], limits[3]),
                at_most(scores[4], limits[4]),
                at_most(scores[5], limits[5]),
            )
            rows = order[row:stop]
            if waiting.batch:
                store_tile(waiting.tile, (0, 1, 2, 3, 4, 5), 0, scores)
            found = _list_candidates(
                masks, group, members, rows, fetched, candidates, waiting, found
            )
        row += panels.words.shape[2]
    return row, found


@inline
def _list_candidates(
    masks: tuple[int, ...],
    group: tuple[int, ...],
    members: int,
    order: Ints,
    fetched: Array,
    candidates: Ints,
    waiting: Waiting,
    found: int,
) -> int:
    pending = 0
    for member in range(GROUP):
        pending |= (masks[member] != 0) << member
    pending &= (1 << members) - 1
    while pending:
        member = lowest_bit(pending)
        pending = without_lowest_bit(pending)
        mask = masks[member]
        while mask and lowest_bit(mask) < len(order):
            row = order[lowest_bit(mask)]
            candidates[found, 0], candidates[found, 1] = group[member], row
            if waiting.batch:
                waiting.listed[found] = waiting.tile[member, lowest_bit(mask)]
            else:
                prefetch_row(fetched, row)
            mask, found = without_lowest_bit(mask), found + 1
    return found


@inline
def _defer(block: QueryBlock, found: int, source: Source, heap: NeighborHeap) -> None:
    pairs, waiting = block.candidates.pairs, block.waiting
    for at in range(found):
        query, row = pairs[at, 0], pairs[at, 1]
        count = waiting.counts[query]
        waiting.scores[query, count], waiting.rows[query, count] = waiting.listed[at], row
        waiting.counts[query] += len(source.next_copy) > 0 or not is_skipped(
            heap, block.ids[query], row
        )


@subroutine
def _settle(
    source: Source,
    packed: PackedRows,
    block: QueryBlock,
    encoded: EncodedQueries,
    thresholds: Array,
    heap: NeighborHeap,
    query: int,
) -> int:
    """Verify a query's best waiting candidates, and then more while too many still pass."""
    waiting, pairs = block.waiting, block.candidates.pairs
    scores, rows, count = waiting.scores[query], waiting.rows[query], waiting.counts[query]
    size, most, wasted = heap.rows.shape[1], waiting.batch * (waiting.due[query] != _NOW), 0
    while count:
        size = min(size, count)
        if size < count:
            select(scores[:count], rows[:count], size)
        for at in range(size):
            pairs[at, 0], pairs[at, 1] = query, rows[at]
            prefetch_row(block.fetched, rows[at])
        wasted += _verify(source, block, size, heap)
        _set_thresholds(packed, block, encoded, thresholds, query, heap.limits[block.ids[query]])
        kept = 0
        for at in range(size, count):
            scores[kept], rows[kept] = scores[at], rows[at]
            kept += scores[at] <= thresholds[query]
        count, size = kept, _CANDIDATES_AT_ONCE
        if count <= most:
            break
    waiting.counts[query], waiting.due[query] = count, count + waiting.batch
    return wasted


@subroutine
def _verify(source: Source, block: QueryBlock, found: int, heap: NeighborHeap) -> int:
    """Refine and verify the listed candidates. Returns the time lost, in refinements."""
    if len(heap.row_tags) and not len(source.next_copy):
        found = _drop_skipped(block.candidates, found, heap)
    refined = found * (len(block.refinement.codes) > 0)
    if refined:
        found = _refine(source.stored.rows, block, found)
    return refined + REFINEMENTS_PER_VERIFICATION * verify(source, block.candidates, found, heap)


@inline
def _refine(rows: Array, block: QueryBlock, found: int) -> int:
    """Keep the candidates that pass the finer screen too, and count them."""
    kept = 0
    for at in range(found):
        query, row = block.candidates.pairs[at, 0], block.candidates.pairs[at, 1]
        if may_be_within(block.refinement, query, row, block.limits[query]):
            block.candidates.pairs[kept, 0], block.candidates.pairs[kept, 1] = query, row
            kept += 1
            prefetch_row(rows, row)
    return kept


@inline
def _drop_skipped(candidates: Candidates, found: int, heap: NeighborHeap) -> int:
    """Keep the candidates that their queries may find, and count them."""
    pairs, kept = candidates.pairs, 0
    for at in range(found):
        pairs[kept, 0], pairs[kept, 1] = pairs[at, 0], pairs[at, 1]
        kept += not is_skipped(heap, candidates.ids[pairs[at, 0]], pairs[at, 1])
    return kept
