"""Scan the leaves for a block of queries, and list the candidates that pass the screen."""

from vecinos.metrics.inner_product import cosine_limit
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.search.bounds.candidates import TileQueries, screen_panels
from vecinos.search.bounds.refinement import REFINEMENTS_PER_VERIFICATION
from vecinos.search.bounds.tile import GROUP
from vecinos.search.dense.partition import Partition, measure_to_box, span_of
from vecinos.search.dense.query_block import (
    NOW,
    QueryBlock,
    Screening,
    defer,
    refine_and_verify,
    set_thresholds,
    verify_waiting,
)
from vecinos.search.dense.verification import Source
from vecinos.search.heap import NeighborHeap


@kernel
def scan_leaves(
    source: Source,
    tree: Partition,
    block: QueryBlock,
    screening: Screening,
    heap: NeighborHeap,
    homed: int,
    most_leaves: int,
) -> tuple[int, int, int]:
    """Scan up to `most_leaves` more leaves for a block of queries.

    Each query first meets its home leaf, which brings its limit near the final one. Returns the
    number of queries that have done so, the pairs scored, and the time lost on candidates
    that were too far, in verifications. With no leaves, it only verifies those that wait.
    """
    packed, encoded, thresholds, listing, waiting = screening
    queries = TileQueries(encoded.words, encoded.bias, thresholds)
    for query in range(len(block.ids)):
        set_thresholds(block, screening, query, heap.limits[block.ids[query]])
    scored, wasted, defers = 0, 0, waiting.batch > 0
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
            count = _within_reach(block, screening, heap, count, ends)
        scored += count * (stop - start)
        for at in range(0, count, GROUP):
            members, row = block.active[at : min(at + GROUP, count)], start
            while row < stop:
                row, found = screen_panels(
                    packed.panels, queries, members, row, stop, listing, 0, tree.order, None
                )
                if not found:
                    break
                if defers:
                    defer(source, block.ids, listing, waiting, found, heap)
                else:
                    wasted += refine_and_verify(source, block, found, heap)
                for query in members:
                    if defers and waiting.counts[query] >= waiting.due[query]:
                        wasted += verify_waiting(source, block, screening, heap, query)
                    elif not defers:
                        limit = max(_limit(block, heap, query, ends), 0.0)
                        set_thresholds(block, screening, query, limit)
    if defers and (not most_leaves or (homed == len(block.ids) and not block.stack[0])):
        for query in range(len(block.ids)):
            waiting.due[query] = NOW
            wasted += verify_waiting(source, block, screening, heap, query)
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
    block: QueryBlock,
    screening: Screening,
    heap: NeighborHeap,
    count: int,
    ends: tuple[float, float],
) -> int:
    """Keep active the queries to which rows of these lengths may give a large enough product."""
    kept = 0
    for at in range(count):
        query = block.active[at]
        limit = _limit(block, heap, query, ends)
        set_thresholds(block, screening, query, max(limit, 0.0))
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
