"""Scan the leaves for a block of queries, and verify candidates in float64."""

from typing import NamedTuple

from vecinos.metrics.dense import Norm
from vecinos.metrics.inner_product import cosine_limit
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import any_at_most, at_most, lowest_bit, prefetch_row, without_lowest_bit
from vecinos.search.bounds.projection import RadiusBound, projected_radius
from vecinos.search.bounds.refinement import REFINEMENTS_PER_VERIFICATION, Refinement, may_be_within
from vecinos.search.bounds.screen import EncodedQueries, PackedRows, threshold_of
from vecinos.search.bounds.tile import GROUP, Panels, group_of, spread, tile
from vecinos.search.dense.partition import Partition, measure_to_box, span_of
from vecinos.search.dense.verification import Candidates, Source, verify
from vecinos.search.heap import NeighborHeap, is_skipped

# Candidates wait until there are this many, while their rows arrive from memory.
_CANDIDATES_AT_ONCE = 24
CANDIDATE_ROOM = _CANDIDATES_AT_ONCE + 64 * GROUP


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
    that were too far, in verifications.
    """
    for query in range(len(block.ids)):
        _set_thresholds(packed, block, encoded, thresholds, query, heap.limits[block.ids[query]])
    scored = refined = wasted = 0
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
                    stop, tree.order, block.fetched, block.candidates.pairs,
                )  # fmt: skip
                if len(heap.row_tags) and not len(source.next_copy):
                    found = _drop_skipped(block.candidates, found, heap)
                if len(block.refinement.codes):
                    refined += found
                    found = _refine(source.stored.rows, block, found)
                if found:
                    wasted += verify(source, block.candidates, found, heap)
                    for member in range(members):
                        query = group[member]
                        limit = _limit(block, heap, query, ends)
                        _set_thresholds(packed, block, encoded, thresholds, query, max(limit, 0.0))
    return homed, scored, wasted + refined // REFINEMENTS_PER_VERIFICATION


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
) -> tuple[int, int]:
    """Score panels until enough pairs survive. Returns the next position, and how many did."""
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
            found = _list_candidates(masks, group, members, rows, fetched, candidates, found)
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
            mask = without_lowest_bit(mask)
            candidates[found, 0], candidates[found, 1] = group[member], row
            found += 1
            prefetch_row(fetched, row)
    return found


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
