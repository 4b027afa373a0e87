"""Exact search among sparse rows: scores from an inverted index screen, and the metric verifies."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.metrics.formula import Formula
from vecinos.metrics.sparse import (
    Compressed,
    SparseMetric,
    Workspace,
    longest,
    sparse_distance,
    workspace,
)
from vecinos.runtime.arrays import Array, Ints, aligned_zeros
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import at_most, broadcast, load_panel, lowest_bit, without_lowest_bit
from vecinos.runtime.threads import map_chunks
from vecinos.search.heap import NO_ROW, NeighborHeap, Skip, empty_heap, is_skipped, offer
from vecinos.search.index import Index
from vecinos.search.sparse.postings import (
    LANES,
    EncodedQueries,
    Postings,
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


class _Pairs(NamedTuple):
    """What it takes to measure a query against a row."""

    formula: Formula
    queries: Compressed
    rows: Compressed
    work: Workspace


class InvertedIndex(Index):
    """Screens under the Euclidean and cosine distances, and measures every pair under the rest."""

    metric: SparseMetric
    _built: tuple[Compressed, int, Postings | None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.metric, self.rows)

    def _build(self) -> tuple[Compressed, int, Postings | None]:
        rows = self.metric.standardised(self.rows)
        return rows, longest(rows), build_postings(self.metric.formula, rows)

    def fill(self, queries: Rows, heap: NeighborHeap, threads: int) -> None:
        formula = self.metric.formula
        # Concurrent first calls may each build. A lock could be inherited, held, by a fork.
        rows, longest_row, postings = self._built = self._built or self._build()
        asked = rows if queries is self.rows else self.metric.standardised(queries)
        room = longest(asked) + longest_row
        encoded = None if postings is None else encode_queries(formula, postings, asked)
        edges = _task_edges(asked, rows, threads)

        own = threading.local()

        def run(task: slice) -> None:
            first, last = edges[task.start], edges[task.stop]
            pairs = _Pairs(formula, asked, rows, workspace(room))
            if postings is None or encoded is None:
                _measure_all(pairs, first, last, heap)
                return
            if not hasattr(own, "scores"):
                own.scores = _room_for_scores(len(postings.half_squares), queries.shape[0])
            guesses = _guesses(heap, slice(first, last))
            threshold = np.empty(1, np.float32)
            _search(pairs, postings, encoded, first, own.scores, threshold, guesses, heap)

        map_chunks(run, len(edges) - 1, 1, threads)


def _task_edges(queries: Compressed, rows: Compressed, threads: int) -> list[int]:
    costs = np.cumsum(len(rows.values) + len(rows.starts) * (np.diff(queries.starts) + 8))
    size = min(_LARGEST_TASK, max(_SMALLEST_TASK, costs[-1] // (4 * threads)))
    inner: Ints = 1 + np.flatnonzero(np.diff(costs // size))
    return [0, *inner.tolist(), len(costs)]


def _room_for_scores(length: int, n_queries: int) -> Array:
    group = max(1, min(_QUERIES_AT_ONCE, n_queries, _SCORES_AT_ONCE // length))
    return aligned_zeros(group * length, np.float32).reshape(group, length)


def _guesses(heap: NeighborHeap, part: slice) -> NeighborHeap:
    """NeighborHeap to rank rows by score in, which leave out the same rows."""
    slots = 0 if heap.gather_all else heap.rows.shape[1]
    skip = Skip(heap.query_tags, heap.row_tags).of(part)
    return empty_heap(heap.limits[part], slots, False, skip)._replace(first_row=heap.first_row)


@subroutine
def _verify(pairs: _Pairs, query: int, row: int, heap: NeighborHeap) -> None:
    if not is_skipped(heap, query, row):
        distance = sparse_distance(pairs.formula, pairs.queries, query, pairs.rows, row, pairs.work)
        offer(heap, query, row, distance)


@kernel
def _measure_all(pairs: _Pairs, first: int, last: int, heap: NeighborHeap) -> None:
    for query in range(first, last):
        _verify_all(pairs, query, heap)


@inline
def _verify_all(pairs: _Pairs, query: int, heap: NeighborHeap) -> None:
    for row in range(len(pairs.rows.starts) - 1):
        _verify(pairs, query, row, heap)


@kernel
def _search(
    pairs: _Pairs,
    postings: Postings,
    encoded: EncodedQueries,
    first: int,
    all_scores: Array,
    threshold: Array,
    guesses: NeighborHeap,
    heap: NeighborHeap,
) -> None:
    """Verify the k best scores first, which lowers the threshold for all the other rows."""
    kind = pairs.formula.kind
    for guess in range(len(guesses.limits)):
        query, scores = first + guess, all_scores[guess % len(all_scores)]
        if guess % len(all_scores) == 0:
            start_scores(postings, encoded, query, all_scores[: len(guesses.limits) - guess])
        if math.isinf(encoded.half_squares[query]):
            _verify_all(pairs, query, heap)
            continue
        finish_scores(postings, encoded, query, scores)

        threshold[0] = threshold_for(kind, postings, encoded, query, heap.limits[query])
        _rank_scores(scores, threshold, guesses, guess)
        for found in guesses.rows[guess]:
            if found != NO_ROW:
                _verify(pairs, query, found - heap.first_row, heap)
                scores[found - heap.first_row] = np.nan

        threshold[0] = threshold_for(kind, postings, encoded, query, heap.limits[query])
        for panel in range(0, len(scores), LANES):
            passed = _passing(scores, panel, threshold)
            while passed:
                _verify(pairs, query, panel + lowest_bit(passed), heap)
                passed = without_lowest_bit(passed)


@subroutine
def _rank_scores(scores: Array, threshold: Array, guesses: NeighborHeap, guess: int) -> None:
    if guesses.rows.shape[1] == 0:
        return
    guesses.limits[guess] = threshold[0]
    guesses.distances[guess] = threshold[0]
    for panel in range(0, len(scores), LANES):
        passed = _passing(scores, panel, threshold)
        while passed:
            row = panel + lowest_bit(passed)
            offer(guesses, guess, row, np.float64(scores[row]))
            passed = without_lowest_bit(passed)
            threshold[0] = guesses.limits[guess]


@inline
def _passing(scores: Array, panel: int, threshold: Array) -> int:
    """A bit for each score of a panel that is at most `threshold[0]`."""
    lanes = load_panel(scores, panel)
    passed: int = at_most(lanes, broadcast(threshold, 0, lanes))
    return passed
