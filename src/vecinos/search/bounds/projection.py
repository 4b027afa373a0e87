"""Projections: rows as centred, scaled coordinates whose distances never overstate the metric's.

Each step (weighting, centring, clipping, projecting on orthonormal axes) can only bring two rows
closer, in one of three norms. Rounding can part them again, by an amount that `RadiusBound` covers.
docs/exactness.md gives the proofs.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.formula import (
    CHEBYSHEV,
    COSINE,
    EUCLIDEAN,
    HAVERSINE,
    MANHATTAN,
    MINKOWSKI,
    SQEUCLIDEAN,
    Formula,
    unit_vector,
)
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.simd import prefetch
from vecinos.runtime.threads import map_chunks
from vecinos.search.bounds.tile import FloatProducts, Panels, blank_panels, fill_scores, write_rows

NORM_ORDERS = {EUCLIDEAN: 2.0, MANHATTAN: 1.0, CHEBYSHEV: math.inf}
_LARGEST_FACTOR = 1e300
_CELLS_AT_ONCE = 1 << 17


class RadiusBound(NamedTuple):
    """How far from a query's projection lies the projection of any row within a given distance."""

    from_square: bool  # the metric reports a squared length
    gain: float
    slack: Floats  # for each query


@inline
def projected_radius(bound: RadiusBound, query: int, distance: float) -> float:
    length = math.sqrt(distance) if bound.from_square else distance
    return length * bound.gain + float(bound.slack[query])


@dataclass(frozen=True)
class Projection:
    formula: Formula
    centre: Floats
    scale: float = 1.0
    axes: Array | None = None  # orthonormal columns; outside the Euclidean norm, of the identity
    dtype: Any = np.float32

    @classmethod
    def around(cls, metric: DenseMetric, sample: Array, dtype: Any = np.float32) -> "Projection":
        """A projection that puts typical rows about 1 from the origin, whatever the outliers."""
        formula = metric.formula
        width = 3 if formula.kind == HAVERSINE else sample.shape[1]
        placed = np.empty((len(sample), width))
        everyone, origin, ones = np.arange(len(sample)), np.zeros(width), np.ones(width)
        _place(formula, as_floats(sample), everyone, origin, ones, np.inf, origin.copy(), placed)
        centre = np.partition(placed, len(sample) // 2, axis=0)[len(sample) // 2].copy()
        projection = cls(formula, centre, dtype=dtype)
        with np.errstate(over="ignore"):
            offsets = (np.abs(placed - centre) * projection._column_weights).max(axis=1)
        offsets = np.sort(offsets[offsets > 0])
        return projection.zoomed(1 / float(offsets[len(offsets) // 2]) if len(offsets) else 1.0)

    def zoomed(self, factor: float) -> "Projection":
        most = _LARGEST_FACTOR / max(1.0, float(self._column_weights.max()))
        return replace(self, scale=min(max(self.scale * factor, 1 / _LARGEST_FACTOR), most))

    def along(self, axes: Array | None) -> "Projection":
        return replace(self, axes=axes)

    @property
    def width(self) -> int:
        return len(self.centre) if self.axes is None else int(self.axes.shape[1])

    @property
    def norm(self) -> int:
        """The norm in which projections bound the metric."""
        kind = self.formula.kind
        if kind == MINKOWSKI:
            p = self.formula.p
            return MANHATTAN if p < 1.4 else EUCLIDEAN if p < 6 else CHEBYSHEV
        return kind if kind in NORM_ORDERS else EUCLIDEAN

    @property
    def block(self) -> int:
        """How many rows to project at once and stay in the cache: a whole number of panels."""
        return max(1, _CELLS_AT_ONCE // (64 * len(self.centre))) * 64

    def of(self, rows: Array, positions: Ints) -> Array:
        """The projections of `rows[positions]`."""
        return self._project(self._centred(rows, positions))

    def of_all(self, rows: Array, threads: int) -> Array:
        out = np.empty((len(rows), self.width), self.dtype)

        def fill(part: slice) -> None:
            out[part] = self.of(rows, np.arange(part.start, part.stop))

        map_chunks(fill, len(rows), self.block, threads)
        return out

    def of_queries(self, queries: Array, positions: Ints) -> tuple[Array, RadiusBound]:
        """The projections of queries, and how far around them to look."""
        centred = self._centred(queries, positions)
        relative, absolute = self._rounding
        # Rounding moves a projection in proportion to its length, and a row near the query is no
        # longer than the query plus the distance. So the query alone accounts for both.
        slack = 3 * relative * lengths(centred, self.norm) + absolute
        from_square = self.formula.kind in (SQEUCLIDEAN, COSINE)
        gain = self.scale * self._norm_ratio * (1 + 2 * relative) * (1 + self.sum_rounding)
        return self._project(centred), RadiusBound(from_square, gain, slack)

    @cached_property
    def sum_rounding(self) -> float:
        """Bounds the relative error of a sum of products over the columns, twice over."""
        return (len(self.centre) + 16) * float(np.finfo(self.dtype).eps)

    @cached_property
    def _rounding(self) -> tuple[float, float]:
        """The error of a projection: relative to its length, and what underflow may add."""
        info = np.finfo(self.dtype)
        relative = 8 * float(info.eps)
        if self.axes is not None:
            relative += self.sum_rounding * (1 + math.sqrt(self.width))
        lost = 1e-310  # in the metric's own units
        if self.formula.kind == HAVERSINE:
            lost = 1e-9
        elif self.formula.kind in (SQEUCLIDEAN, COSINE) or (self.formula.weights != 1).any():
            lost = 1e-150 * max(1.0, float(self._column_weights.max()))
        return relative, float(info.tiny) ** 0.4 + lost * self.scale

    @cached_property
    def _column_weights(self) -> Floats:
        kind, p, weights = self.formula
        if kind == HAVERSINE:
            return np.ones(3)
        power = p if kind == MINKOWSKI else 1.0 if kind in (MANHATTAN, CHEBYSHEV) else 2.0
        return weights ** (1 / power)

    @cached_property
    def _norm_ratio(self) -> float:
        """The longest that a difference can be in `norm` when the metric calls it 1."""
        if self.formula.kind == MINKOWSKI:
            excess = max(0.0, 1 / NORM_ORDERS[self.norm] - 1 / self.formula.p)
            return math.pow(len(self.centre), excess) * (1 + 1e-12 / min(1.0, self.formula.p))
        return math.sqrt(2) if self.formula.kind == COSINE else 1.0

    @cached_property
    def _axis_panels(self) -> Panels:
        assert self.axes is not None
        panels = blank_panels(FloatProducts, self.width, len(self.centre), np.float32)
        write_rows(panels, 0, self.axes.T)
        return panels

    def _centred(self, rows: Array, positions: Ints) -> Array:
        out = np.empty((len(positions), len(self.centre)), self.dtype)
        factors = self.scale * self._column_weights
        clip = float(np.finfo(self.dtype).max) ** 0.35  # sums of squares cannot overflow
        scratch = np.empty(len(self.centre))
        _place(self.formula, rows, positions, self.centre, factors, clip, scratch, out)
        return out

    def _project(self, centred: Array) -> Array:
        if self.axes is None:
            return centred
        count = len(centred)
        out = np.empty((count, len(self._axis_panels.bias)), np.float32)
        fill_scores(self._axis_panels, centred, np.zeros(count, np.float32), np.arange(count), out)
        return np.ascontiguousarray(out[:, : self.width])


def lengths(vectors: Array, norm: int) -> Floats:
    if norm == EUCLIDEAN:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors), dtype=np.float64))
    return np.asarray(np.linalg.norm(vectors, NORM_ORDERS[norm], axis=1), np.float64)


@kernel
def _place(
    formula: Formula,
    rows: Array,
    positions: Ints,
    centre: Floats,
    factors: Floats,
    clip: float,
    scratch: Floats,
    out: Array,
) -> None:
    for i in range(len(positions)):
        prefetch(rows, positions[min(i + 8, len(positions) - 1)] * rows.shape[1])
        row = rows[positions[i]]
        if formula.kind == COSINE:
            unit_vector(formula.weights, row, scratch)
        elif formula.kind == HAVERSINE:  # a chord of the unit sphere is shorter than its arc
            latitude, longitude = row[0] * 1.0, row[1] * 1.0
            scratch[0] = math.cos(latitude) * math.cos(longitude)
            scratch[1] = math.cos(latitude) * math.sin(longitude)
            scratch[2] = math.sin(latitude)
        else:
            _shift(row, centre, factors, clip, out[i])
            continue
        _shift(scratch, centre, factors, clip, out[i])


@inline
def _shift(row: Array, centre: Floats, factors: Floats, clip: float, out: Array) -> None:
    for at in range(len(out)):
        value = (row[at] - centre[at]) * factors[at]
        value = value if value < clip else clip
        out[at] = value if value > -clip else -clip
