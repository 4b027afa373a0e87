"""Screens: projections quantised for the tile, and the threshold on a true neighbour's score.

Integer codes are the projection, clipped and rounded. By the triangle inequality two codes are no
farther apart than the two projections plus both rounding errors. Integer scores are exact but for
wrapping around, which can only make a far row look near.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import Norm
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.threads import map_chunks
from vecinos.search.bounds.projection import (
    Projection,
    RadiusBound,
    lengths,
    projected_radii,
    projected_radius,
)
from vecinos.search.bounds.tile import (
    ByteDifferences,
    FloatProducts,
    Panels,
    SquaredDifferences,
    Tile,
)


class EncodedQueries(NamedTuple):
    """Queries as the tile takes them, with what their thresholds need."""

    words: Array  # (queries, depth)
    bias: Array
    bound: RadiusBound  # with the query's own quantisation error
    curvature: float  # a score is about this times the squared length; 0 if it is the length
    noise: Floats  # what arithmetic may add to each query's scores
    ceiling: float


def joined(parts: Sequence[EncodedQueries]) -> EncodedQueries:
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
    tile: Tile

    @cached_property
    def cost(self) -> float:
        """The time to score one pair and test the score, in float32 multiply-adds."""
        return (self.projection.width + self.tile.lane_bytes**2 / 2) / self.tile.speed

    @property
    def bytes_per_query(self) -> int:
        return max(4, self.tile.lane_bytes) * self.tile.depth(self.projection.width)

    def pack(self, rows: Array, order: Ints, threads: int) -> PackedRows:
        """Encode `rows[order]` into panels."""
        panels = self.tile.blank_panels(len(order), self.projection.width)

        def fill(part: slice) -> float:
            codes, bias, sums, errors = self.encode(self.projection.of(rows, order[part]))
            self.tile.write_codes(panels, part.start, codes, bias, sums)
            return float(errors.max())

        return PackedRows(panels, max(map_chunks(fill, len(order), self.projection.block, threads)))

    def pack_both_ways(
        self, rows: Array, order: Ints, threads: int
    ) -> tuple[PackedRows, EncodedQueries]:
        """`pack`, and the same rows as queries."""
        panels = self.tile.blank_panels(len(order), self.projection.width)
        words = self.tile.query_words(np.empty((0, self.tile.codes_per_word), self.tile.code))
        words = np.empty((len(order), panels.words.shape[1]), words.dtype)

        def fill(part: slice) -> tuple[float, EncodedQueries]:
            coordinates, bound = self.projection.of_queries(rows, order[part])
            codes, bias, sums, errors = self.encode(coordinates)
            self.tile.write_codes(panels, part.start, codes, bias, sums)
            encoded = self._as_queries(codes, bias, errors, bound)
            words[part] = encoded.words
            return float(errors.max()), encoded._replace(words=words[:0])

        errors, parts = zip(
            *map_chunks(fill, len(order), self.projection.block, threads), strict=True
        )
        return PackedRows(panels, max(errors)), joined(parts)._replace(words=words)

    def encode_queries(self, queries: Array, positions: Ints) -> EncodedQueries:
        """Encode `queries[positions]`."""
        coordinates, bound = self.projection.of_queries(queries, positions)
        codes, bias, _, errors = self.encode(coordinates)
        return self._as_queries(codes, bias, errors, bound)

    def _as_queries(
        self, codes: Array, bias: Array, errors: Floats, bound: RadiusBound
    ) -> EncodedQueries:
        tile, rounding = self.tile, self.projection.sum_rounding
        curvature, noise = float(tile.kind is SquaredDifferences), np.zeros(len(bias))
        if tile.kind is FloatProducts:
            curvature, noise = 0.5 + rounding, 8 * rounding * bias
        elif tile.multiplies:
            curvature, noise = 0.5, noise + 1  # each bias was rounded up by at most a half
        words, bound = tile.query_words(codes), bound._replace(slack=bound.slack + errors)
        return EncodedQueries(words, bias.astype(tile.lane), bound, curvature, noise, tile.ceiling)

    def encode(self, coordinates: Array) -> tuple[Array, Array, Ints, Floats]:
        """Each row's codes, its bias, the sum of its codes, and its distance from them."""
        tile, (count, width) = self.tile, coordinates.shape
        sums, zeros = np.zeros(count, np.int64), np.zeros(count)
        if not tile.level:
            bias = lengths(coordinates, Norm.EUCLIDEAN) ** 2 / 2 if tile.multiplies else zeros
            return coordinates, bias, sums, zeros
        codes = np.zeros((count, tile.depth(width) * tile.codes_per_word), tile.code)
        squares = np.empty(count, np.int64)
        _round_to_codes(coordinates, np.float32(tile.level), codes, squares, sums)
        if tile.kind is ByteDifferences:
            codes ^= -128  # shifts them all alike, to be unsigned
        errors = lengths(coordinates, self.projection.norm) * (1 + self.projection.sum_rounding)
        return codes, (squares + 1) // 2 if tile.multiplies else zeros, sums, errors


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
