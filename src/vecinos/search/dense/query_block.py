"""A block of queries in the scan: its thresholds, and the verification of its candidates."""

from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, subroutine
from vecinos.runtime.simd import prefetch_row
from vecinos.search.bounds.candidates import Listing
from vecinos.search.bounds.projection import RadiusBound, projected_radius
from vecinos.search.bounds.refinement import REFINEMENTS_PER_VERIFICATION, Refinement, may_be_within
from vecinos.search.bounds.screen import EncodedQueries, PackedRows, threshold_of
from vecinos.search.bounds.tile import TILE_PAIRS
from vecinos.search.dense.partition import select
from vecinos.search.dense.verification import CandidatePairs, Source, verify
from vecinos.search.heap import NeighborHeap, is_skipped

# Candidates wait until there are this many, while their rows arrive from memory.
CANDIDATES_AT_ONCE = 24
CANDIDATE_ROOM = CANDIDATES_AT_ONCE + TILE_PAIRS
NOW = -1  # as `Waiting.due`: no candidate may go on waiting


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


class Screening(NamedTuple):
    """All of a block's work that depends on the screen, which may change midway."""

    packed: PackedRows
    encoded: EncodedQueries
    thresholds: Array
    listing: Listing
    waiting: Waiting


def new_waiting(n_queries: int, batch: int, lane: Any) -> Waiting:
    shape = n_queries, 2 * batch + CANDIDATE_ROOM if batch else 0
    counts, due = np.zeros(n_queries, np.int64), np.full(n_queries, batch)
    return Waiting(batch, counts, due, np.empty(shape, lane), np.empty(shape, np.int64))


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
    candidates: CandidatePairs
    refinement: Refinement
    lengths: Floats  # of the queries, where the bound is on directions alone; else empty
    row_lengths: Floats
    limits: Floats  # each query's, as the screens take it
    fetched: Array  # the bytes of each row that a candidate needs first


@inline
def set_thresholds(block: QueryBlock, screening: Screening, query: int, limit: float) -> None:
    block.limits[query] = limit
    screening.thresholds[query] = threshold_of(
        screening.encoded, query, limit, screening.packed.error
    )
    length = projected_radius(block.bound, query, limit)
    block.box_thresholds[query] = length * length if block.norm == Norm.EUCLIDEAN else length


@inline
def defer(
    source: Source, ids: Ints, listing: Listing, waiting: Waiting, found: int, heap: NeighborHeap
) -> None:
    """Move the listed candidates to their queries' batches."""
    for at in range(found):
        query, row = listing.pairs[at, 0], listing.pairs[at, 1]
        count = waiting.counts[query]
        waiting.scores[query, count], waiting.rows[query, count] = listing.scores[at], row
        waiting.counts[query] += len(source.next_copy) > 0 or not is_skipped(heap, ids[query], row)


@subroutine
def verify_waiting(
    source: Source, block: QueryBlock, screening: Screening, heap: NeighborHeap, query: int
) -> int:
    """Verify a query's best waiting candidates, and then more while too many still pass."""
    waiting, pairs = screening.waiting, block.candidates.pairs
    scores, rows, count = waiting.scores[query], waiting.rows[query], waiting.counts[query]
    size, wasted = heap.rows.shape[1], 0
    most = 0 if waiting.due[query] == NOW else waiting.batch
    while count:
        size = min(size, count)
        if size < count:
            select(scores[:count], rows[:count], size)
        for first in range(0, size, CANDIDATES_AT_ONCE):
            best = rows[first : min(first + CANDIDATES_AT_ONCE, size)]
            for at, row in enumerate(best):
                pairs[at, 0], pairs[at, 1] = query, row
                prefetch_row(block.fetched, row)
            wasted += refine_and_verify(source, block, len(best), heap)
        set_thresholds(block, screening, query, heap.limits[block.ids[query]])
        kept = 0
        for at in range(size, count):
            scores[kept], rows[kept] = scores[at], rows[at]
            kept += scores[at] <= screening.thresholds[query]
        # Each round selects among all that are left, so the rounds must be few.
        count, size = kept, max(CANDIDATES_AT_ONCE, min(3 * size, kept - most // 2))
        if count <= most:
            break
    waiting.counts[query], waiting.due[query] = count, count + waiting.batch
    return wasted


@subroutine
def refine_and_verify(source: Source, block: QueryBlock, found: int, heap: NeighborHeap) -> int:
    """Refine and verify the listed candidates. Returns the time lost, in refinements."""
    if len(heap.row_tags) and not len(source.next_copy):
        found = _drop_skipped(block.candidates, found, heap)
    refined = found if len(block.refinement.codes) else 0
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
def _drop_skipped(candidates: CandidatePairs, found: int, heap: NeighborHeap) -> int:
    """Keep the candidates that their queries may find, and count them."""
    pairs, kept = candidates.pairs, 0
    for at in range(found):
        pairs[kept, 0], pairs[kept, 1] = pairs[at, 0], pairs[at, 1]
        kept += not is_skipped(heap, candidates.ids[pairs[at, 0]], pairs[at, 1])
    return kept
