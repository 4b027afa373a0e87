"""Search among rows of bits, by the tile's population counts."""

import math
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.binary import BitMetric, Divisor, as_words, flags_set
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import any_at_most
from vecinos.runtime.threads import checkpoint, map_chunks
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.tile import (
    GROUP,
    DifferentBits,
    Panels,
    blank_panels,
    group_of,
    spread,
    store_tile,
    tile,
    write_rows,
)
from vecinos.search.duplicates import distinct_rows, offer_copies, past_removed
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import NeighborHeap

_LEAF_WORDS = 1 << 12  # stays in the first cache
_QUERIES_AT_ONCE = 32 * GROUP
_WORDS_PER_CALL = 1 << 28


class _PackedBits(NamedTuple):
    """The distinct rows, in order of their number of flags."""

    panels: Panels
    order: Ints
    flags: Floats
    next_copy: Ints
    divisor: Divisor  # with `per_column` for all the columns
    leaf_size: int


class _Queries(NamedTuple):
    ids: Ints
    words: Array
    flags: Floats
    active: Ints
    thresholds: Array
    zeros: Array
    counts: Array  # (GROUP, lanes): the scores of one tile


class BitIndex(ExhaustiveIndex):
    metric: BitMetric
    _packed: _PackedBits | None = None

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, BitMetric)

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        if not _BREAK_EVEN.is_reached(
            3e-10 * len(queries) * (self.rows.size + 32 * len(self.rows))
        ):
            super().fill(queries, heap, threads)
            return
        packed = self._packed = self._packed or self._pack()
        packed = packed._replace(next_copy=past_removed(packed.next_copy, heap))
        words = as_words(queries)
        flags = flags_set(words)
        alike, firsts = np.argsort(flags, kind="stable"), packed.flags[:: packed.leaf_size]

        def search(part: slice) -> None:
            ids = alike[part]
            thresholds, zeros = np.zeros((2, len(ids)), np.uint64)
            counts = np.empty((GROUP, packed.panels.words.shape[2]), np.uint64)
            block = _Queries(ids, words[ids], flags[ids], ids.copy(), thresholds, zeros, counts)
            # Rows with about as many flags come first, as the others may then be out of reach.
            leaves = np.argsort(np.abs(firsts - flags[ids[len(ids) // 2]]), kind="stable")
            step = max(1, _WORDS_PER_CALL // (len(ids) * _LEAF_WORDS))
            for start in range(0, len(leaves), step):
                checkpoint()
                _scan(packed, block, leaves[start : start + step], heap)

        chunk = min(_QUERIES_AT_ONCE, GROUP * math.ceil(len(queries) / (GROUP * threads)))
        map_chunks(search, len(queries), chunk, threads)

    def _pack(self) -> _PackedBits:
        words, divisor = as_words(self.rows), self.metric.divisor
        distinct, next_copy = distinct_rows(words, np.ones(words.shape[1]))
        flags = flags_set(words)
        order = distinct[np.argsort(flags[distinct], kind="stable")]
        panels = blank_panels(DifferentBits, len(order), words.shape[1], np.uint64)
        leaf_size = 64 * max(1, _LEAF_WORDS // (64 * words.shape[1]))
        for start in range(0, len(order), 64 * leaf_size):
            write_rows(panels, start, words[order[start : start + 64 * leaf_size]])
        divisor = divisor._replace(per_column=divisor.per_column * self.metric.n_columns)
        return _PackedBits(panels, order, flags[order], next_copy, divisor, leaf_size)


@kernel
def _scan(rows: _PackedBits, block: _Queries, leaves: Ints, heap: NeighborHeap) -> None:
    for leaf in leaves:
        start, stop = leaf * rows.leaf_size, min((leaf + 1) * rows.leaf_size, len(rows.order))
        count, fewest, most = 0, rows.flags[start], rows.flags[stop - 1]
        for query in range(len(block.ids)):
            # Two rows differ in at least as many flags as one has more than the other.
            least = max(fewest - block.flags[query], block.flags[query] - most)
            block.active[count] = query
            count += least <= _set_threshold(rows, block, query, most, heap)
        for at in range(0, count, GROUP):
            group, row = group_of(block.active, at, count), start
            while row < stop:
                row = _next_passing(rows.panels, block, group, row, stop)
                if row < stop:
                    for member in range(min(GROUP, count - at)):
                        _offer_panel(rows, block, group[member], member, row, stop, heap)
                        _set_threshold(rows, block, group[member], most, heap)
                    row += block.counts.shape[1]


@inline
def _set_threshold(
    rows: _PackedBits, block: _Queries, query: int, most_flags: float, heap: NeighborHeap
) -> float:
    """The most flags in which a row within the query's limit can differ from it."""
    limit, divisor = min(max(heap.limits[block.ids[query]], 0.0), 1.0), rows.divisor
    fixed = divisor.per_column + divisor.per_flag_set * (block.flags[query] + most_flags)
    threshold: float = limit * fixed / (1 - limit * divisor.per_difference) * (1 + 1e-12)
    block.thresholds[query] = threshold
    return threshold


@subroutine
def _next_passing(
    panels: Panels, block: _Queries, group: tuple[int, ...], row: int, stop: int
) -> int:
    """Find the next panel with a count that passes, and store its counts."""
    zeros, limits = spread(panels, block.zeros, group), spread(panels, block.thresholds, group)
    while row < stop:
        counts = tile(panels, row, block.words, zeros, group)
        if any_at_most(counts, limits):
            store_tile(block.counts, (0, 1, 2, 3, 4, 5), 0, counts)
            break
        row += panels.words.shape[2]
    return row


@inline
def _offer_panel(
    rows: _PackedBits,
    block: _Queries,
    query: int,
    member: int,
    row: int,
    stop: int,
    heap: NeighborHeap,
) -> None:
    per_column, per_flag_set, per_difference = rows.divisor
    for lane in range(min(block.counts.shape[1], stop - row)):
        if block.counts[member, lane] <= block.thresholds[query]:
            count = np.float64(block.counts[member, lane])
            divisor = per_flag_set * (block.flags[query] + rows.flags[row + lane])
            distance = count / max(divisor + per_difference * count + per_column, 0.5)
            offer_copies(heap, block.ids[query], rows.order[row + lane], distance, rows.next_copy)


_BREAK_EVEN = BreakEven(_scan, 1.0)
