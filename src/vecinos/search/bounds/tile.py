"""The tile: a group of queries against one panel of rows, with every score held in registers.

A panel stores word 0 of each of its rows, then word 1, and so on, so that one load feeds one lane
for each row. A word is one float, or the several small integers that fit in a lane.
"""

import math
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Ints, aligned_zeros, writable
from vecinos.runtime.integers import (
    add_byte_differences,
    add_byte_products,
    add_short_products,
    different_bits,
)
from vecinos.runtime.isa.portable import ByteOperation
from vecinos.runtime.jit import by_type, inline, kernel
from vecinos.runtime.llvm import each
from vecinos.runtime.simd import (
    Lanes,
    add_capped,
    broadcast,
    larger,
    load_panel,
    multiply_add,
    panel_lanes,
    store,
)
from vecinos.runtime.target import TARGET
from vecinos.runtime.tiers import tiered

GROUP = TARGET.group
PLACES = tuple(range(GROUP))  # of the members of a group
TILE_PAIRS = 64 * GROUP  # the most pairs that one tile scores


class Panels(NamedTuple):
    """Packed rows. The subclass says what a score adds up, and so picks the compiled code."""

    words: Array  # (panels, depth, lanes)
    bias: Array  # what each row's scores start from


class ByteProducts(Panels): ...


class ShortProducts(Panels): ...


class FloatProducts(Panels): ...


class SquaredDifferences(Panels): ...


class ByteDifferences(Panels): ...


class AbsoluteDifferences(Panels): ...


class LargestDifference(Panels): ...


class DifferentBits(Panels): ...


_STEPS = {
    ByteProducts: lambda panels, total, query, rows: add_byte_products(total, query, rows),
    ShortProducts: lambda panels, total, query, rows: add_short_products(total, query, rows),
    FloatProducts: lambda panels, total, query, rows: multiply_add(total, query, rows),
    SquaredDifferences: lambda panels, total, query, rows: multiply_add(
        total, query - rows, query - rows
    ),
    ByteDifferences: lambda panels, total, query, rows: add_byte_differences(total, query, rows),
    AbsoluteDifferences: lambda panels, total, query, rows: add_capped(total, abs(query - rows)),
    LargestDifference: lambda panels, total, query, rows: larger(total, abs(query - rows)),
    DifferentBits: lambda panels, total, query, rows: total + different_bits(query, rows),
}


# Adds one word to the scores.
_step = by_type(lambda panels, total, query, rows: _STEPS[panels.instance_class])


class Tile(NamedTuple):
    """One way to score: its arithmetic, and how rows and queries are laid out for it."""

    kind: type[Panels]
    code: Any  # the dtype of a coordinate
    lane: Any  # the dtype of a score
    level: int = 0  # the largest code; 0 where coordinates are not rounded
    speed: float = 1.0  # coordinates in the time of one float32 multiply-add
    query_shift: int = 0  # added to a query's codes, to make them unsigned
    multiple: int = 1  # a row's codes are padded with zeros to a multiple of this

    @property
    def multiplies(self) -> bool:
        """Whether a score is |x|²/2 + |q|²/2 − x·q, rather than a sum over differences."""
        return self.kind in (ByteProducts, ShortProducts, FloatProducts)

    @property
    def ceiling(self) -> float:
        """The highest score, as a float64 that converts back exactly."""
        return float(min(np.iinfo(self.lane).max, 2**53)) if self.level else math.inf

    @property
    def lane_bytes(self) -> int:
        return int(np.dtype(self.lane).itemsize)

    @property
    def codes_per_word(self) -> int:
        return self.lane_bytes // int(np.dtype(self.code).itemsize)

    def depth(self, width: int) -> int:
        """The words that so many codes fill."""
        return -(-(width + -width % self.multiple) // self.codes_per_word)

    def blank_panels(self, n_rows: int, width: int) -> Panels:
        lanes = panel_lanes(np.dtype(self.lane))
        count = -(-n_rows // lanes)
        words = aligned_zeros((count, self.depth(width), lanes), self.lane)
        return self.kind(words, aligned_zeros(count * lanes, self.lane))

    def write_codes(
        self, panels: Panels, start: int, codes: Array, bias: Array, sums: Ints
    ) -> None:
        """Store rows from position `start`, given the sum of each one's codes."""
        write_rows(panels, start, (-codes if self.multiplies else codes).view(self.lane))
        # A row's bias takes back the shift of the queries' codes.
        panels.bias[start : start + len(codes)] = bias + self.query_shift * sums

    def query_words(self, codes: Array) -> Array:
        if self.query_shift:
            codes = codes.view(np.uint8) + np.uint8(self.query_shift)
        words: Array = codes.view(self.lane)
        # A 32-bit broadcast is a plain load; a 16-bit one is not.
        return words * np.uint32(0x10001) if words.itemsize == 2 else words


def _byte_tiles(kind: type[Panels], declared: ByteOperation | None) -> list[Tile]:
    if declared is None:
        return []
    return [
        Tile(kind, np.int8, declared.lane, declared.level, declared.speed, declared.query_shift)
    ]


BITS = Tile(DifferentBits, np.uint64, np.uint64)
SHORTS = Tile(ShortProducts, np.int16, np.uint32, 32767, 1.7)
FLOATS = Tile(FloatProducts, np.float32, np.float32)

# For each norm, from the quickest tile to the one that tells rows apart best.
TILES = {
    Norm.EUCLIDEAN: [
        *_byte_tiles(ByteProducts, TARGET.byte_products),
        SHORTS if TARGET.short_products else FLOATS,
        Tile(SquaredDifferences, np.float32, np.float32, speed=0.7),
    ],
    Norm.MANHATTAN: [
        *_byte_tiles(ByteDifferences, TARGET.byte_differences),
        Tile(AbsoluteDifferences, np.int16, np.uint16, 16383, 1.1),
        Tile(AbsoluteDifferences, np.float32, np.float32, speed=0.55),
    ],
    Norm.CHEBYSHEV: [
        Tile(LargestDifference, np.int16, np.uint16, 16383, 1.1),
        Tile(LargestDifference, np.float32, np.float32, speed=0.55),
    ],
}


def _write_rows_in_numpy(panels: Array, start: int, words: Array) -> None:
    panel, lane = np.divmod(start + np.arange(len(words)), panels.shape[2])
    panels[panel, :, lane] = words


@tiered(0.2, lambda panels, start, words: 1e-5 + 4e-9 * words.size, _write_rows_in_numpy)
def _write_rows(panels: Array, start: int, words: Array) -> None:
    lanes = panels.shape[2]
    for first in range(0, len(words), lanes):
        panel, some = panels[(start + first) // lanes], words[first : first + lanes]
        for word in range(len(panel)):
            for lane in range(len(some)):
                panel[word, lane] = some[lane, word]


def write_rows(panels: Panels, start: int, words: Array) -> None:
    """Store rows of words from position `start`, which begins a panel."""
    bits = f"u{panels.words.itemsize}"
    _write_rows(panels.words.view(bits), start, writable(words, panels.words.dtype).view(bits))


@inline
def _clipped(queries: Ints, at: int) -> Any:
    return queries[min(at, len(queries) - 1)]


@inline
def group_of(queries: Ints, first: int) -> Any:
    """A group of the queries, from `first`. The last query fills any places left."""
    return each(_clipped, queries, each(add, PLACES, first))


@inline
def spread(panels: Panels, values: Array, group: tuple[int, ...]) -> Lanes:
    """For each member, its value in every lane of a panel."""
    return each(broadcast, values, group, load_panel(panels.bias, 0))


@inline
def _add_word(panels: Panels, total: Lanes, words: Array, at: int, rows: Lanes) -> Lanes:
    return _step(panels, total, broadcast(words, at, rows), rows)


@inline
def score_panel(
    panels: Panels, row: int, words: Array, bias: Lanes, group: tuple[int, ...]
) -> Lanes:
    """For each member, its scores against the panel that starts at `row`."""
    _, depth, lanes = panels.words.shape
    scores, starts = each(add, load_panel(panels.bias, row), bias), each(mul, group, depth)
    for word in range(depth):
        rows = load_panel(panels.words, row * depth + word * lanes)
        scores = each(_add_word, panels, scores, words, each(add, starts, word), rows)
    return scores


@inline
def store_scores(out: Array, places: tuple[int, ...], column: int, scores: Lanes) -> None:
    """Write each member's scores into its own row of `out`."""
    each(store, out, each(add, each(mul, places, out.shape[1]), column), scores)


@kernel
def fill_scores(panels: Panels, words: Array, bias: Array, queries: Ints, out: Array) -> None:
    """Every score of the listed queries. With `FloatProducts` this is a matrix product."""
    for at in range(0, len(queries), GROUP):
        group = group_of(queries, at)
        own_bias = spread(panels, bias, group)
        for row in range(0, len(panels.bias), panels.words.shape[2]):
            store_scores(out, group, row, score_panel(panels, row, words, own_bias, group))
