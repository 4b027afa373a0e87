"""Scan the leaves for a block of queries, and list the candidates that pass the screen."""

from vecinos.metrics.inner_product import cosine_limit
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import any_at_most, at_most, lowest_bit, prefetch_row, without_lowest_bit
from vecinos.search.bounds.refinement import REFINEMENTS_PER_VERIFICATION
from vecinos.search.bounds.screen import EncodedQueries, PackedRows
from vecinos.search.bounds.tile import GROUP, Panels, group_of, spread, store_tile, tile
from vecinos.search.dense.partition import Partition, measure_to_box, span_of
from vecinos.search.dense.query_block import (
    CANDIDATES_AT_ONCE,
    NOW,
    QueryBlock,
    Waiting,
    defer,
    refine_and_verify,
    set_thresholds,
    settle,
)
from vecinos.search.dense.verification import Source
from vecinos.search.heap import NeighborHeap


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
        set_thresholds(packed, block, encoded, thresholds, query, heap.limits[block.ids[query]])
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
                    defer(block, found, source, heap)
                elif found:
                    wasted += refine_and_verify(source, block, found, heap)
                for member in range(members if found else 0):
                    query = group[member]
                    if defers and block.waiting.counts[query] >= block.waiting.due[query]:
                        wasted += settle(source, packed, block, encoded, thresholds, heap, query)
                    elif not defers:
                        limit = max(_limit(block, heap, query, ends), 0.0)
                        set_thresholds(packed, block, encoded, thresholds, query, limit)
        if defers and block.homes[block.active[0]] == leaf:  # the boxes need a limit soon
            for query in block.active[:count]:
                wasted += settle(source, packed, block, encoded, thresholds, heap, query)
    if defers and (not most_leaves or (homed == len(block.ids) and not block.stack[0])):
        for query in range(len(block.ids)):
            block.waiting.due[query] = NOW
            wasted += settle(source, packed, block, encoded, thresholds, heap, query)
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
        set_thresholds(packed, block, encoded, thresholds, query, max(limit, 0.0))
        block.active[kept] = query
        kept += limit >= 0
    return kept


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
    while row < stop and found < CANDIDATES_AT_ONCE:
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
