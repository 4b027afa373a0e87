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

from vecinos.metrics.dense import DenseMetric, LowerBound, Norm
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats
from vecinos.runtime.jit import inline
from vecinos.runtime.simd import prefetch
from vecinos.runtime.threads import map_chunks
from vecinos.runtime.tiers import tiered
from vecinos.search.bounds.tile import FLOATS, Panels, fill_scores, write_rows

_LARGEST_FACTOR = 1e300
_CELLS_AT_ONCE = 1 << 18


class RadiusBound(NamedTuple):
    """How far from a query's projection lies the projection of any row within a given distance."""

    from_square: bool  # the metric reports a squared length
    gain: float
    slack: Floats  # for each query
    floor: float = 0.0


@inline
def projected_radius(bound: RadiusBound, query: int, distance: float) -> float:
    length = math.sqrt(distance) if bound.from_square else distance
    length = math.hypot(length, bound.floor) if bound.floor else length
    return length * bound.gain + float(bound.slack[query])


def projected_radii(bound: RadiusBound, distances: Floats) -> Floats:
    """`projected_radius` for every query, in NumPy."""
    radii = np.sqrt(distances) if bound.from_square else distances
    return np.asarray(np.hypot(radii, bound.floor) * bound.gain + bound.slack)


@dataclass(frozen=True)
class Projection:
    """A map from a metric's rows to points whose distances in `norm` bound its own from below."""

    metric: DenseMetric
    bound: LowerBound
    center: Floats
    scale: float = 1.0
    axes: Array | None = None  # orthonormal columns; outside the Euclidean norm, of the identity
    dtype: Any = np.float32

    @classmethod
    def around(cls, metric: DenseMetric, sample: Array, dtype: Any = np.float32) -> "Projection":
        """A projection that puts typical rows about 1 from the origin, whatever the outliers."""
        if (bound := metric.lower_bound) is None:
            raise TypeError(f"The metric {metric.name!r} declares no lower bound.")
        points, positions = metric.coordinates(as_floats(sample), np.arange(len(sample)))
        points = points[positions].astype(np.float64)
        center = np.partition(points, len(sample) // 2, axis=0)[len(sample) // 2].copy()
        projection = cls(metric, bound, center, dtype=dtype)
        with np.errstate(over="ignore"):
            offsets = (np.abs(points - center) * bound.factors).max(axis=1)
        offsets = np.sort(offsets[offsets > 0])
        return projection.zoomed(1 / float(offsets[len(offsets) // 2]) if len(offsets) else 1.0)

    def zoomed(self, factor: float) -> "Projection":
        most = _LARGEST_FACTOR / max(1.0, float(self.bound.factors.max()))
        return replace(self, scale=min(max(self.scale * factor, 1 / _LARGEST_FACTOR), most))

    def along(self, axes: Array | None) -> "Projection":
        return replace(self, axes=axes)

    @property
    def width(self) -> int:
        return len(self.center) if self.axes is None else int(self.axes.shape[1])

    @property
    def cost(self) -> int:
        """The multiply-adds that it takes to project a row."""
        return 0 if self.axes is None else int(self.axes.size)

    @property
    def norm(self) -> Norm:
        return self.bound.norm

    @property
    def block(self) -> int:
        """How many rows to project at once and stay in the cache: a whole number of panels."""
        return max(1, _CELLS_AT_ONCE // (64 * len(self.center))) * 64

    def of(self, rows: Array, positions: Ints) -> Array:
        """The projections of `rows[positions]`."""
        return self._project(self._centered(*self.metric.coordinates(rows, positions)))

    def of_all(self, rows: Array, threads: int) -> Array:
        out = np.empty((len(rows), self.width), self.dtype)

        def fill(part: slice) -> None:
            out[part] = self.of(rows, np.arange(part.start, part.stop))

        map_chunks(fill, len(rows), self.block, threads)
        return out

    def of_queries(self, queries: Array, positions: Ints) -> tuple[Array, RadiusBound]:
        """The projections of queries, and how far around them to look."""
        points, positions, allowance = self.metric.query_coordinates(queries, positions)
        centered, bound = self._centered(points, positions), self.bound
        relative, absolute = self._rounding
        # Rounding moves a projection in proportion to its length, and a row near the query is no
        # longer than the query plus the distance. So the query alone accounts for both.
        slack = 3 * relative * lengths(centered, self.norm) + absolute
        growth = self.scale * (1 + 2 * relative) * (1 + self.sum_rounding)
        slack += growth * allowance
        radius = RadiusBound(bound.from_square, growth * bound.gain, slack, bound.floor)
        return self._project(centered), radius

    @cached_property
    def sum_rounding(self) -> float:
        """Bounds the relative error of a sum of products over the columns, twice over."""
        return (len(self.center) + 16) * float(np.finfo(self.dtype).eps)

    @cached_property
    def _rounding(self) -> tuple[float, float]:
        """The error of a projection: relative to its length, and what underflow may add."""
        info = np.finfo(self.dtype)
        relative = 8 * float(info.eps)
        if self.axes is not None:
            relative += self.sum_rounding * (1 + math.sqrt(self.width))
        return relative, float(info.tiny) ** 0.4 + self.bound.slack * self.scale

    @cached_property
    def _axis_panels(self) -> Panels:
        assert self.axes is not None
        panels = FLOATS.blank_panels(self.width, len(self.center))
        write_rows(panels, 0, self.axes.T)
        return panels

    def _centered(self, points: Array, positions: Ints) -> Array:
        out = np.empty((len(positions), len(self.center)), self.dtype)
        factors = self.scale * self.bound.factors
        clip = float(np.finfo(self.dtype).max) ** 0.35  # sums of squares cannot overflow
        _place(points, positions, self.center, factors, clip, out)
        return out

    def _project(self, centered: Array) -> Array:
        if self.axes is None:
            return centered
        count = len(centered)
        out = np.empty((count, len(self._axis_panels.bias)), np.float32)
        fill_scores(self._axis_panels, centered, np.zeros(count, np.float32), np.arange(count), out)
        return np.ascontiguousarray(out[:, : self.width])


def lengths(vectors: Array, norm: Norm) -> Floats:
    if norm == Norm.EUCLIDEAN:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors), dtype=np.float64))
    return np.asarray(np.linalg.norm(vectors, norm.order, axis=1), np.float64)


def _place_in_numpy(
    points: Array, positions: Ints, center: Floats, factors: Floats, clip: float, out: Array
) -> None:
    offsets = points[positions] - center
    offsets *= factors
    np.clip(offsets, -clip, clip, out=out)


@tiered(0.3, lambda *args: 2e-5 + 2e-9 * args[-1].size, _place_in_numpy)
def _place(
    points: Array, positions: Ints, center: Floats, factors: Floats, clip: float, out: Array
) -> None:
    """Centre, scale and clip `points[positions]`."""
    for i in range(len(positions)):
        prefetch(points, positions[min(i + 8, len(positions) - 1)] * points.shape[1])
        point, placed = points[positions[i]], out[i]
        for at in range(len(placed)):
            value = (point[at] - center[at]) * factors[at]
            value = value if value < clip else clip
            placed[at] = value if value > -clip else -clip
