"""The one k-means driver: start, iterate, refine, and keep the best."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.cluster.lloyd import Clustering, lloyd, one_cluster
from vecinos.cluster.points import LocalPoints, Points
from vecinos.cluster.refinement import breathe, step_tolerance
from vecinos.cluster.seeding import importance_sample, kmeans_plus_plus, seeding_size
from vecinos.runtime.arrays import Floats
from vecinos.runtime.progress import Advance

Start = Callable[[np.random.Generator], Floats]

_REFINED_ROWS = 16_384
_REFINED_CELLS = 1 << 23
_REFINED_ROWS_PER_CENTER = 100
_POLISHED = 2e-5  # the last Lloyd run stops when a step saves about this share of the error


class Settings(NamedTuple):
    n_clusters: int
    n_init: int
    max_iter: int
    tol: float  # relative to the mean variance of the columns
    refine: bool


def run_kmeans(
    points: Points,
    start: Start | None,
    settings: Settings,
    rng: np.random.Generator,
    advance: Advance,
) -> Clustering:
    """The best of `n_init` runs, refined. Without a `start`, runs begin from k-means++.

    `points` is left assigned to the centres returned.
    """
    tolerance = 0.0
    if settings.tol or start is None:
        whole = one_cluster(points)
        tolerance = settings.tol * whole.error / float(whole.weights[0]) / points.n_columns
        if start is None:
            size = seeding_size(points.n_columns, settings.n_clusters)
            seeding_rows = _within(size, points, whole, rng)

            def start(rng: np.random.Generator) -> Floats:
                return kmeans_plus_plus(seeding_rows, settings.n_clusters, rng)

    runs = (
        lloyd(points, start(rng), settings.max_iter, tolerance, advance)
        for _ in range(settings.n_init)
    )
    best = min(runs, key=lambda run: run.error)
    points.assign(best.centers)
    if settings.refine and settings.n_clusters > 1 and best.error > 0:
        centers = _refine(points, best, rng, advance)
        tolerance = min(tolerance, step_tolerance(best, _POLISHED))
        refined = lloyd(points, centers, settings.max_iter, tolerance, advance)
        if refined.error < best.error:
            return refined._replace(paths=best.paths + refined.paths)
        points.assign(best.centers)
    return best


def _refine(
    points: Points, start: Clustering, rng: np.random.Generator, advance: Advance
) -> Floats:
    width = (
        points.rows.size / points.n_rows if isinstance(points, LocalPoints) else points.n_columns
    )
    size = min(_REFINED_ROWS, int(_REFINED_CELLS / max(width, 1)))  # sparse rows count as stored
    size = max(size, 1024, _REFINED_ROWS_PER_CENTER * len(start.centers))
    sample = _within(size, points, start, rng)
    if sample is not points:
        start = lloyd(sample, start.centers, 10, step_tolerance(start, 1e-4), advance)
    return breathe(sample, start, rng, advance).centers


def _within(
    size: int, points: Points, clustering: Clustering, rng: np.random.Generator
) -> LocalPoints:
    """The points themselves if they are at hand and not far above `size` rows, else a sample."""
    if isinstance(points, LocalPoints) and points.n_rows <= 1.5 * size:
        return points
    return importance_sample(points, clustering, size, rng)
