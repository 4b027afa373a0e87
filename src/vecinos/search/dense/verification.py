"""Measuring the candidates of the scan and of the kd-tree by the metric's own definition."""

from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.kernels import StoredRows
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.compiler import address_of, call_at
from vecinos.runtime.jit import inline
from vecinos.search.duplicates import offer_copies, past_removed
from vecinos.search.heap import NeighborHeap


class Source(NamedTuple):
    """What candidates are verified against."""

    measure_pairs: int  # the address of the metric's kernel
    stored: StoredRows
    next_copy: Ints

    @classmethod
    def of(cls, metric: DenseMetric, rows: Array, next_copy: Ints) -> "Source":
        example = new_candidates(np.empty((0, 0)), np.empty(0, np.int64), 0)
        stored = StoredRows.of(metric.formula, rows)
        arguments = stored, example.queries, example.pairs, example.scratch, example.distances
        return cls(address_of(metric.pairs_kernel(rows), *arguments), stored, next_copy)

    def for_search(self, heap: NeighborHeap) -> "Source":
        return self._replace(next_copy=past_removed(self.next_copy, heap))


class CandidatePairs(NamedTuple):
    """Some queries, and room for the pairs that wait to be verified."""

    queries: Floats  # normalised
    ids: Ints  # their places in the heap
    pairs: Ints  # (room, 2): a position among the queries, and a row
    distances: Floats
    scratch: Floats


def new_candidates(queries: Floats, ids: Ints, room: int) -> CandidatePairs:
    pairs = np.empty((room, 2), np.int64)
    return CandidatePairs(queries, ids, pairs, np.empty(room), np.empty((2, queries.shape[1])))


@inline
def verify(source: Source, candidates: CandidatePairs, count: int, heap: NeighborHeap) -> int:
    """Offer the first `count` pairs at their exact distances, and count those beyond the limit."""
    # Measuring them all first lets that work overlap, free of the branches in an offer.
    queries, ids, pairs, distances, scratch = candidates
    call_at(source.measure_pairs, (source.stored, queries, pairs[:count], scratch, distances))
    too_far = 0
    for at in range(count):
        query = ids[pairs[at, 0]]
        too_far += distances[at] > heap.limits[query]
        offer_copies(heap, query, pairs[at, 1], distances[at], source.next_copy)
    return too_far
