"""Screens: projections quantised for the tile, and the threshold on a true neighbour's score.

Integer codes are the projection, clipped and rounded. By the triangle inequality two codes are no
farther apart than the two projections plus both rounding errors. Integer scores are exact but for
wrapping around, which can only make a far row look near.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.target import TARGET
from vecinos.runtime.threads import map_chunks
from vecinos.search.bounds.projection import (
    Projection,
    RadiusBound,
    lengths,
    projected_radii,
    projected_radius,
)
from vecinos.search.bounds.tile import (
    AbsoluteDifferences,
    ByteDifferences,
    ByteProducts,
    FloatProducts,
    LargestDifference,
    Panels,
    ShortProducts,
    SquaredDifferences,
    blank_panels,
    write_rows,
)


class Quantiser(NamedTuple):
    panels: type[Panels]
    code: Any  # the dtype of a coordinate
    lane: Any  # the dtype of a score
    level: int  # the largest code; 0 for floats
    speed: float  # coordinates in the time of one float32 multiply-add

    @property
    def multiplies(self) -> bool:
        """Whether a score is |x|²/2 + |q|²/2 − x·q, rather than a sum over differences."""
        return self.panels in (ByteProducts, ShortProducts, FloatProducts)

    @property
    def ceiling(self) -> float:
        """The highest score, as a float64 that converts back exactly."""
        return float(min(np.iinfo(self.lane).max, 2**53)) if self.level else math.inf

    @property
    def lane_bytes(self) -> int:
        return int(np.dtype(self.lane).itemsize)


# Queries' bytes are shifted to be unsigned. Without VNNI two products must fit in 16 bits:
# 2 × 180 × 90 < 2¹⁵.
BYTES = (
    Quantiser(ByteProducts, np.int8, np.uint32, 127, 3.5)
    if TARGET.byte_dot
    else Quantiser(ByteProducts, np.int8, np.uint16, 90, 3.2)
)
SHORTS = Quantiser(ShortProducts, np.int16, np.uint32, 32767, 1.7)
FLOATS = Quantiser(FloatProducts, np.float32, np.float32, 0, 1.0)

# For each norm, from the quickest quantiser to the one that tells rows apart best.
QUANTISERS = {
    Norm.EUCLIDEAN: [
        *([BYTES, SHORTS] if TARGET.integer_products else [FLOATS]),
        Quantiser(SquaredDifferences, np.float32, np.float32, 0, 0.7),
    ],
    Norm.MANHATTAN: [
        *(
            [Quantiser(ByteDifferences, np.int8, np.uint64, 127, 3.0)]
            if TARGET.integer_products
            else []
        ),
        Quantiser(AbsoluteDifferences, np.int16, np.uint16, 16383, 1.1),
        Quantiser(AbsoluteDifferences, np.float32, np.float32, 0, 0.55),
    ],
    Norm.CHEBYSHEV: [
        Quantiser(LargestDifference, np.int16, np.uint16, 16383, 1.1),
        Quantiser(LargestDifference, np.float32, np.float32, 0, 0.55),
    ],
}


class EncodedQueries(NamedTuple):
    """Queries as the tile takes them, with what their thresholds need."""

    words: Array  # (queries, depth)
    bias: Array
    bound: RadiusBound  # with the query's own quantisation error
    curvature: float  # a score is about this times the squared length; 0 if it is the length
    noise: Floats  # what arithmetic may add to each query's scores
    ceiling: float


def joined(parts: list[EncodedQueries]) -> EncodedQueries:
    """The queries of several blocks that one screen has encoded."""
    fields = ((part.words, part.bias, part.bound.slack, part.noise) for part in parts)
    words, bias, slack, noise = map(np.concatenate, zip(*fields, strict=True))
    bound = parts[0].bound._replace(slack=slack)
    return parts[0]._replace(words=words, bias=bias, bound=bound, noise=noise)


@inline
def threshold_of(encoded: EncodedQueries, query: int, distance: float, row_error: float) -> float:
    """The highest score that a row within `distance` of a query can have."""
    length = projected_radius(encoded.bound, query, distance) + row_error
    score = encoded.curvature * length * length if encoded.curvature else length
    return min(score + float(encoded.noise[query]), encoded.ceiling)


def thresholds_of(encoded: EncodedQueries, distances: Floats) -> Floats:
    """`threshold_of` for every query, in NumPy, where a score is a square and rows are floats."""
    with np.errstate(over="ignore"):
        radii = projected_radii(encoded.bound, distances)
        return encoded.curvature * radii * radii + encoded.noise


@inline
def distance_below(encoded: EncodedQueries, query: int, score: float, row_error: float) -> float:
    """A distance that every row with at least this score exceeds: the inverse of `threshold_of`."""
    # Multiplying by reciprocals lets the compiler take the divisions out of a loop.
    net = max(score - float(encoded.noise[query]), 0.0)
    length = math.sqrt(net * (1 / encoded.curvature)) if encoded.curvature else net
    bound = encoded.bound
    length = max(length - row_error - float(bound.slack[query]), 0.0) * (1 / bound.gain)
    return length * length if bound.from_square else length


class PackedRows(NamedTuple):
    panels: Panels
    error: float  # the largest quantisation error of a row


@dataclass(frozen=True)
class Screen:
    projection: Projection
    quantiser: Quantiser

    @cached_property
    def cost(self) -> float:
        """The time to score one pair and test the score, in float32 multiply-adds."""
        return (self.projection.width + self.quantiser.lane_bytes**2 / 2) / self.quantiser.speed

    @property
    def bytes_per_query(self) -> int:
        return max(4, self.quantiser.lane_bytes) * self._depth

    def pack(self, rows: Array, order: Ints, threads: int) -> PackedRows:
        """Encode `rows[order]` into panels."""
        panels = self._blank_panels(len(order))

        def fill(part: slice) -> float:
            codes, bias, sums, errors = self.encode(self.projection.of(rows, order[part]))
            self._write(panels, part, codes, bias, sums)
            return float(errors.max())

        return PackedRows(panels, max(map_chunks(fill, len(order), self.projection.block, threads)))

    def pack_both_ways(
        self, rows: Array, order: Ints, threads: int
    ) -> tuple[PackedRows, EncodedQueries]:
        """`pack`, and the same rows as queries. Their words are left to `words_of`."""
        panels = self._blank_panels(len(order))

        def fill(part: slice) -> tuple[float, EncodedQueries]:
            coordinates, bound = self.projection.of_queries(rows, order[part])
            codes, bias, sums, errors = self.encode(coordinates)
            self._write(panels, part, codes, bias, sums)
            return float(errors.max()), self._as_queries(codes[:0], bias, errors, bound)

        parts = map_chunks(fill, len(order), self.projection.block, threads)
        return PackedRows(panels, max(e for e, _ in parts)), joined([part for _, part in parts])

    def words_of(self, panels: Panels, start: int, stop: int) -> Array:
        """The words that some packed rows have as queries. `start` begins a panel."""
        _, depth, lanes = panels.words.shape
        by_row = panels.words[start // lanes : -(-stop // lanes)].transpose(0, 2, 1)
        stored = np.array(by_row, order="C").reshape(-1, depth).view(self.quantiser.code)
        return self._query_words(np.negative(stored, out=stored))

    def encode_queries(self, queries: Array, positions: Ints) -> EncodedQueries:
        """Encode `queries[positions]`."""
        coordinates, bound = self.projection.of_queries(queries, positions)
        codes, bias, _, errors = self.encode(coordinates)
        return self._as_queries(codes, bias, errors, bound)

    def _blank_panels(self, n_rows: int) -> Panels:
        return blank_panels(self.quantiser.panels, n_rows, self._depth, self.quantiser.lane)

    def _write(self, panels: Panels, part: slice, codes: Array, bias: Array, sums: Ints) -> None:
        quantiser = self.quantiser
        stored = -codes if quantiser.multiplies else codes
        write_rows(panels, part.start, stored.view(quantiser.lane))
        # A row's bias takes back the shift of the queries' bytes.
        is_shifted = quantiser.panels is ByteProducts
        panels.bias[part] = bias + quantiser.level * sums if is_shifted else bias

    def _as_queries(
        self, codes: Array, bias: Array, errors: Floats, bound: RadiusBound
    ) -> EncodedQueries:
        quantiser, rounding = self.quantiser, self.projection.sum_rounding
        curvature, noise = float(quantiser.panels is SquaredDifferences), np.zeros(len(bias))
        if quantiser.panels is FloatProducts:
            curvature, noise = 0.5 + rounding, 8 * rounding * bias
        elif quantiser.multiplies:
            curvature, noise = 0.5, noise + 1  # each bias was rounded up by at most a half
        words, bound = self._query_words(codes), bound._replace(slack=bound.slack + errors)
        return EncodedQueries(
            words, bias.astype(quantiser.lane), bound, curvature, noise, quantiser.ceiling
        )

    def _query_words(self, codes: Array) -> Array:
        if self.quantiser.panels is ByteProducts:
            codes = codes.view(np.uint8) + np.uint8(self.quantiser.level)
        words: Array = codes.view(self.quantiser.lane)
        # A 32-bit broadcast is a plain load; a 16-bit one is not.
        return words * np.uint32(0x10001) if words.itemsize == 2 else words

    @property
    def _per_word(self) -> int:
        return self.quantiser.lane_bytes // int(np.dtype(self.quantiser.code).itemsize)

    @property
    def _depth(self) -> int:
        return -(-self.projection.width // self._per_word)

    def encode(self, coordinates: Array) -> tuple[Array, Array, Ints, Floats]:
        """Each row's codes, its bias, the sum of its codes, and its distance from them."""
        quantiser, count = self.quantiser, len(coordinates)
        sums = np.zeros(count, np.int64)
        if not quantiser.level:
            bias = (
                lengths(coordinates, Norm.EUCLIDEAN) ** 2 / 2
                if quantiser.multiplies
                else np.zeros(count)
            )
            return coordinates, bias, sums, np.zeros(count)
        codes = np.zeros((count, self._depth * self._per_word), quantiser.code)
        squares = np.empty(count, np.int64)
        _round_to_codes(coordinates, np.float32(quantiser.level), codes, squares, sums)
        if quantiser.panels is ByteDifferences:
            codes ^= -128  # shifts them all alike, to be unsigned
        errors = lengths(coordinates, self.projection.norm) * (1 + self.projection.sum_rounding)
        return codes, (squares + 1) // 2 * quantiser.multiplies, sums, errors


@kernel
def _round_to_codes(values: Array, level: Any, codes: Array, squares: Ints, sums: Ints) -> None:
    """Clip and round `values` into `codes`, and leave in their place what rounding lost."""
    for i in range(len(values)):
        row, coded = values[i], codes[i]
        for at in range(len(row)):
            value = row[at] if row[at] < level else level
            value = value if value > -level else -level
            nearest = np.rint(value)
            row[at] = value - nearest
            coded[at] = np.int32(nearest)
        square = total = 0
        for at in range(len(coded)):
            square += coded[at] * coded[at]
            total += coded[at]
        squares[i], sums[i] = square, total
