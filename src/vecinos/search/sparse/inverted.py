"""Exact search among sparse rows: scores from an inverted index screen, and the metric verifies."""

import math
import threading
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.sparse import Compressed, Pairs, SparseMetric, longest
from vecinos.runtime.arrays import Array, Floats, Ints, aligned_zeros
from vecinos.runtime.compiler import address_of, call_at
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import (
    lowest_bit,
    panel_at_most,
    without_lowest_bit,
)
from vecinos.runtime.threads import map_items
from vecinos.search.duplicates import distinct_sparse_rows, offer_copies, past_removed
from vecinos.search.heap import NO_ROW, NeighborHeap, Skip, empty_heap, is_skipped, offer
from vecinos.search.index import Index
from vecinos.search.sparse.postings import (
    LANES,
    Postings,
    SparseQueries,
    build_postings,
    encode_queries,
    finish_scores,
    start_scores,
    threshold_for,
)

# Steps of merging in a task if no row were screened out: under a second's worth, for Ctrl-C.
_LARGEST_TASK = 1 << 27
_SMALLEST_TASK = 1 << 22
_QUERIES_AT_ONCE = 64
_SCORES_AT_ONCE = 1 << 21


class _SparseSource(NamedTuple):
    """What it takes to verify a query against a distinct row."""

    measure: int  # the address of the metric's kernel
    pairs: Pairs
    distance: Floats  # room for one
    first_copy: Ints  # the row that each distinct one stands for
    next_copy: Ints


class _Built(NamedTuple):
    rows: Compressed  # the distinct ones
    longest_row: int
    postings: Postings | None
    first_copy: Ints
    next_copy: Ints
    measure: int


class InvertedIndex(Index):
    """Screens under the Euclidean and cosine distances, and measures every pair under the rest."""

    metric: SparseMetric
    _built: _Built | None = None

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, SparseMetric)

    def _build(self) -> _Built:
        metric, (firsts, next_copy) = self.metric, distinct_sparse_rows(self.rows)
        rows = metric.normalized(self.rows[firsts] if len(next_copy) else self.rows)
        measure = address_of(metric.measure, metric.pairs(rows, rows, 0), 0, 0, np.empty(1))
        return _Built(rows, longest(rows), build_postings(metric, rows), firsts, next_copy, measure)

    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        # Concurrent first calls may each build. A lock could be inherited, held, by a fork.
        built = self._built = self._built or self._build()
        metric, rows, postings = self.metric, built.rows, built.postings
        are_rows = queries is self.rows and not len(built.next_copy)
        asked = rows if are_rows else metric.normalized(queries)
        room, next_copy = longest(asked) + built.longest_row, past_removed(built.next_copy, heap)
        encoded = None if postings is None else encode_queries(metric.formula, postings, asked)
        own = threading.local()

        def run(task: tuple[int, int]) -> None:
            first, last = task
            pairs = metric.pairs(asked, rows, room)
            source = _SparseSource(built.measure, pairs, np.empty(1), built.first_copy, next_copy)
            if postings is None or encoded is None:
                _measure_all(source, first, last, heap)
                return
            if not hasattr(own, "scores"):
                own.scores = _room_for_scores(len(postings.half_squares), queries.shape[0])
            guesses = _guesses(heap, slice(first, last), are_all_rows=not len(next_copy))
            _search(source, postings, encoded, first, own.scores, guesses, heap)

        map_items(run, _tasks(asked, rows, threads), threads)


def _tasks(queries: Compressed, rows: Compressed, threads: int) -> list[tuple[int, int]]:
    costs = np.cumsum(len(rows.values) + len(rows.starts) * (np.diff(queries.starts) + 8))
    size = min(_LARGEST_TASK, max(_SMALLEST_TASK, costs[-1] // (4 * threads)))
    inner: Ints = 1 + np.flatnonzero(np.diff(costs // size))
    return list(pairwise([0, *inner.tolist(), len(costs)]))


def _room_for_scores(length: int, n_queries: int) -> Array:
    group = max(1, min(_QUERIES_AT_ONCE, n_queries, _SCORES_AT_ONCE // length))
    return aligned_zeros((group, length), np.float32)


def _guesses(heap: NeighborHeap, part: slice, are_all_rows: bool) -> NeighborHeap:
    """A heap to rank rows by score in. Where it can, it leaves out the same rows."""
    slots = 0 if heap.gather_all else heap.rows.shape[1] + (not are_all_rows)
    skip = Skip(heap.query_tags, heap.row_tags).of(part) if are_all_rows else Skip()
    return empty_heap(heap.limits[part], slots, False, skip)._replace(first_row=heap.first_row)


@subroutine
def _verify(source: _SparseSource, query: int, distinct: int, heap: NeighborHeap) -> None:
    row = source.first_copy[distinct]
    if len(source.next_copy) or not is_skipped(heap, query, row):
        call_at(source.measure, (source.pairs, query, distinct, source.distance))
        offer_copies(heap, query, row, source.distance[0], source.next_copy)


@kernel
def _measure_all(source: _SparseSource, first: int, last: int, heap: NeighborHeap) -> None:
    for query in range(first, last):
        _verify_all(source, query, heap)


@inline
def _verify_all(source: _SparseSource, query: int, heap: NeighborHeap) -> None:
    for distinct in range(len(source.first_copy)):
        _verify(source, query, distinct, heap)


@kernel
def _search(
    source: _SparseSource,
    postings: Postings,
    encoded: SparseQueries,
    first: int,
    all_scores: Array,
    guesses: NeighborHeap,
    heap: NeighborHeap,
) -> None:
    """Verify the k best scores first, which lowers the threshold for all the other rows."""
    for guess in range(len(guesses.limits)):
        query, scores = first + guess, all_scores[guess % len(all_scores)]
        if guess % len(all_scores) == 0:
            start_scores(postings, encoded, query, all_scores[: len(guesses.limits) - guess])
        if math.isinf(encoded.half_squares[query]):
            _verify_all(source, query, heap)
            continue
        finish_scores(postings, encoded, query, scores)

        threshold = threshold_for(postings, encoded, query, heap.limits[query])
        _rank_scores(scores, threshold, guesses, guess)
        for found in guesses.rows[guess]:
            if found != NO_ROW:
                _verify(source, query, found - heap.first_row, heap)
                scores[found - heap.first_row] = np.nan

        threshold = threshold_for(postings, encoded, query, heap.limits[query])
        for panel in range(0, len(scores), LANES):
            passed = panel_at_most(scores, panel, threshold)
            while passed:
                _verify(source, query, panel + lowest_bit(passed), heap)
                passed = without_lowest_bit(passed)
                threshold = threshold_for(postings, encoded, query, heap.limits[query])


@subroutine
def _rank_scores(scores: Array, threshold: np.float32, guesses: NeighborHeap, guess: int) -> None:
    if guesses.rows.shape[1] == 0:
        return
    guesses.limits[guess] = threshold
    guesses.distances[guess] = threshold
    for panel in range(0, len(scores), LANES):
        passed = panel_at_most(scores, panel, threshold)
        while passed:
            row = panel + lowest_bit(passed)
            offer(guesses, guess, row, np.float64(scores[row]))
            passed = without_lowest_bit(passed)
            threshold = np.float32(guesses.limits[guess])
