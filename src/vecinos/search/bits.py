"""Search among rows of bits, by the tile's population counts."""

import math
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.binary import BitMetric, Divisor, as_words, flags_set
from vecinos.runtime.arrays import Array, Floats, Ints, chunks
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.threads import checkpoint, map_chunks
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.candidates import Listing, TileQueries, new_listing, screen_panels
from vecinos.search.bounds.tile import (
    BITS,
    GROUP,
    TILE_PAIRS,
    Panels,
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


class _BitBlock(NamedTuple):
    ids: Ints
    flags: Floats
    active: Ints
    encoded: TileQueries


class BitIndex(ExhaustiveIndex):
    metric: BitMetric
    _packed: _PackedBits | None = None

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, BitMetric)

    def fill(self, queries: Array, heap: NeighborHeap, threads: int) -> None:
        seconds = 3e-10 * len(queries) * (self.rows.size + 32 * len(self.rows))
        if not _BREAK_EVEN.is_reached(seconds):
            super().fill(queries, heap, threads)
            return
        packed = self._packed = self._packed or self._pack()
        packed = packed._replace(next_copy=past_removed(packed.next_copy, heap))
        words = as_words(queries)
        flags = flags_set(words)
        alike, firsts = np.argsort(flags, kind="stable"), packed.flags[:: packed.leaf_size]

        def search(part: slice) -> None:
            ids = alike[part]
            zeros, thresholds = np.zeros((2, len(ids)), np.uint64)
            encoded = TileQueries(words[ids], zeros, thresholds)
            block = _BitBlock(ids, flags[ids], ids.copy(), encoded)
            # With room for no more, limits fall after each tile that passes.
            listing = new_listing(np.empty((1 + TILE_PAIRS, 2), np.int64), np.uint64, None)
            # Rows with about as many flags come first, as the others may then be out of reach.
            leaves = np.argsort(np.abs(firsts - flags[ids[len(ids) // 2]]), kind="stable")
            for some in chunks(len(leaves), max(1, _WORDS_PER_CALL // (len(ids) * _LEAF_WORDS))):
                checkpoint()
                _scan(packed, block, listing, leaves[some], heap)

        chunk = min(_QUERIES_AT_ONCE, GROUP * math.ceil(len(queries) / (GROUP * threads)))
        map_chunks(search, len(queries), chunk, threads)

    def _pack(self) -> _PackedBits:
        words, divisor = as_words(self.rows), self.metric.divisor
        distinct, next_copy = distinct_rows(words, np.ones(words.shape[1]))
        flags = flags_set(words)
        order = distinct[np.argsort(flags[distinct], kind="stable")]
        panels = BITS.blank_panels(len(order), words.shape[1])
        leaf_size = 64 * max(1, _LEAF_WORDS // (64 * words.shape[1]))
        for part in chunks(len(order), 64 * leaf_size):
            write_rows(panels, part.start, words[order[part]])
        divisor = divisor._replace(per_column=divisor.per_column * self.metric.n_columns)
        return _PackedBits(panels, order, flags[order], next_copy, divisor, leaf_size)


@kernel
def _scan(
    rows: _PackedBits, block: _BitBlock, listing: Listing, leaves: Ints, heap: NeighborHeap
) -> None:
    for leaf in leaves:
        start, stop = leaf * rows.leaf_size, min((leaf + 1) * rows.leaf_size, len(rows.order))
        count, fewest, most = 0, rows.flags[start], rows.flags[stop - 1]
        for query in range(len(block.ids)):
            # Two rows differ in at least as many flags as one has more than the other.
            least = max(fewest - block.flags[query], block.flags[query] - most)
            block.active[count] = query
            count += least <= _set_threshold(rows, block, query, most, heap)
        for at in range(0, count, GROUP):
            members, row = block.active[at : min(at + GROUP, count)], start
            while row < stop:
                row, found = screen_panels(
                    rows.panels, block.encoded, members, row, stop, listing, 0, None, None
                )
                for pair in range(found):
                    query = listing.pairs[pair, 0]
                    _offer(rows, block, query, listing.pairs[pair, 1], listing.scores[pair], heap)
                    _set_threshold(rows, block, query, most, heap)


@inline
def _set_threshold(
    rows: _PackedBits, block: _BitBlock, query: int, most_flags: float, heap: NeighborHeap
) -> float:
    """The most flags in which a row within the query's limit can differ from it."""
    limit, divisor = min(max(heap.limits[block.ids[query]], 0.0), 1.0), rows.divisor
    fixed = divisor.per_column + divisor.per_flag_set * (block.flags[query] + most_flags)
    threshold: float = limit * fixed / (1 - limit * divisor.per_difference) * (1 + 1e-12)
    block.encoded.thresholds[query] = threshold
    return threshold


@inline
def _offer(
    rows: _PackedBits, block: _BitBlock, query: int, at: int, count: int, heap: NeighborHeap
) -> None:
    """Offer the row at a position, which differs from the query in `count` flags."""
    per_column, per_flag_set, per_difference = rows.divisor
    divisor = per_flag_set * (block.flags[query] + rows.flags[at])
    distance = count / max(divisor + per_difference * count + per_column, 0.5)
    offer_copies(heap, block.ids[query], rows.order[at], distance, rows.next_copy)


_BREAK_EVEN = BreakEven(_scan, 1.0)
