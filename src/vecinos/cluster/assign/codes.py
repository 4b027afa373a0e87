"""Rows and centres as 16-bit codes, whose distances bound the true ones closely from both sides.

A code is a point's offset from an origin, scaled and rounded. A point beyond a ball is first pulled
onto it. That lengthens no distance, so lower bounds still hold, but it leaves the point without
upper bounds. The few rows that codes cannot decide are decided in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.cluster.assign.base import BlockRows, Bounds, Centers, nearer
from vecinos.metrics.formula import euclidean, euclidean_lengths
from vecinos.runtime.arrays import Array, Floats, Ints, aligned_zeros
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import prefetch_row
from vecinos.search.bounds.projection import RadiusBound
from vecinos.search.bounds.screen import EncodedQueries, PackedRows
from vecinos.search.bounds.tile import SHORTS, write_rows

_RADIUS = 32_000  # of the ball, in codes: a squared distance fits 32 bits
_ROOM = 1.2  # for rows beyond the sample
_NO_BOUNDS = np.empty((0, 0), np.uint16)
_ROUNDING = 0.05  # in codes: covers all the rounding of floats, a float32 root included
_FRACTIONS = 64  # of a code, in which its error is summed


class Codes(NamedTuple):
    words: Array  # (points, depth), each of two coordinates
    bias: Array  # half the squared length, rounded up
    error: float  # the farthest that a code is from its point


class Quantizer(NamedTuple):
    """Turns points into codes."""

    origin: Floats
    scale: float
    depth: int

    @classmethod
    def around(cls, sample: Array, multiple: int) -> "Quantizer":
        """A ball for all the sample but its outliers. A code has a `multiple` of words."""
        width, few = sample.shape[1], sample[:128]
        origin = np.partition(few, len(few) // 2, axis=0)[len(few) // 2].astype(np.float64)
        with np.errstate(all="ignore"):
            lengths = np.sort(euclidean_lengths(np.ones(width), sample - origin))
        radius = _ROOM * float(min(lengths[-1], 3 * lengths[-1 - len(lengths) // 50]))
        return cls(origin, _RADIUS / max(radius, 1e-290), -(-width // (2 * multiple)) * multiple)

    def encode(self, points: Array, sign: float = 1.0) -> Codes:
        """Centres take the sign −1, so that products and biases sum to half a squared distance."""
        words = aligned_zeros((len(points), self.depth), np.uint32)
        bias = np.empty(len(points), np.uint32)
        error = _encode(points, self, sign, np.ones(len(self.origin)), words.view(np.int16), bias)
        return Codes(words, bias, error + _ROUNDING)

    def encode_block(self, rows: BlockRows) -> Codes:
        return self.encode(rows.load())

    def as_queries(self, rows: Codes) -> EncodedQueries:
        """With `as_panels`, codes are a screen of their own."""
        bound = RadiusBound(False, self.scale, np.full(len(rows.bias), rows.error))
        return EncodedQueries(*rows[:2], bound, 0.5, np.ones(len(rows.bias)), SHORTS.ceiling)


def as_panels(centers: Codes) -> PackedRows:
    panels = SHORTS.blank_panels(len(centers.bias), 2 * centers.words.shape[1])
    write_rows(panels, 0, centers.words)
    panels.bias[: len(centers.bias)] = centers.bias
    return PackedRows(panels, centers.error)


@kernel
def _encode(
    points: Array,
    quantizer: Quantizer,
    sign: float,
    unit_weights: Floats,
    codes: Array,
    bias: Array,
) -> float:
    origin, worst = quantizer.origin, 0
    for at in range(len(points)):
        point, code = points[at], codes[at]
        factor, length = sign * quantizer.scale, euclidean(unit_weights, origin, point)
        if length * quantizer.scale > _RADIUS:  # under `min`, every row would wait for the division
            factor = sign * _RADIUS / length
        square = lost = np.int32(0)
        for column in range(len(point)):  # the casts keep the lanes narrow
            fine = np.int32((point[column] - origin[column]) * factor * _FRACTIONS)
            nearest = np.int32(np.int32(fine + _FRACTIONS // 2) >> 6)
            rest = np.int32(fine - nearest * _FRACTIONS)
            code[column] = nearest
            square, lost = np.int32(square + nearest * nearest), np.int32(lost + rest * rest)
        bias[at], worst = (square + 1) // 2, max(worst, int(lost))
    return (math.sqrt(worst) + math.sqrt(len(origin))) / _FRACTIONS


@inline
def clipping_bias(codes: Codes) -> int:
    """A point with a lower bias was not pulled in."""
    return int((_RADIUS - codes.error) ** 2 / 2)


def decide(
    rows: BlockRows, doubtful: Ints, centers: Centers, bounds: Bounds, banned: Array
) -> None:
    """Give each doubtful row its nearest centre other than a banned one, in float64."""
    if len(doubtful):
        kept = rows.lower_bounds
        lower = (kept.values, kept.gain) if kept else (_NO_BOUNDS, 0.0)
        _decide(*rows.load_some(doubtful), doubtful, centers, bounds, banned, *lower)


@kernel
def _decide(
    rows: Array,
    places: Ints,
    doubtful: Ints,
    centers: Centers,
    bounds: Bounds,
    banned: Array,
    lower: Array,
    gain: float,
) -> None:
    """A doubtful row is `rows[place]`. `lower` is empty, or Elkan's distances times `gain`."""
    for at, row in enumerate(doubtful):
        prefetch_row(rows, places[min(at + 1, len(places) - 1)])
        values, ban = rows[places[at]], banned[row] if len(banned) else -1
        label = guess = int(np.int64(bounds.labels[row]))
        best, second = euclidean(centers.unit_weights, centers.values[guess], values), math.inf
        for other in range(len(centers.values)):
            if (len(lower) and lower[row, other] > best * gain) or other in (guess, ban):
                continue
            label, best, second = nearer(centers, values, other, label, best, second)
        bounds.labels[row], bounds.upper[row], bounds.lower[row] = label, best, second
        if len(lower) and label != guess:
            lower[row, label], lower[row, guess] = lower[row, guess], 0
