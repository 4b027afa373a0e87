"""Lloyd's algorithm: assign rows to centres, move centres to means, and repeat."""

from typing import NamedTuple

import numpy as np

from vecinos.cluster.points import TOO_LARGE, Points
from vecinos.cluster.sums import Sums, means_of
from vecinos.metrics.angular import Cosine
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import Advance


class Clustering(NamedTuple):
    centres: Floats
    errors: Floats  # each cluster's weighted sum of squared distances
    weights: Floats  # each cluster's total
    n_iter: int

    @property
    def error(self) -> float:
        return float(self.errors.sum())


def lloyd(
    points: Points, centres: Floats, max_iter: int, tolerance: float, advance: Advance | None = None
) -> Clustering:
    """Iterate until no label changes or the centres' squared moves sum to under `tolerance`.

    `points` is left assigned to the centres returned.
    """
    sums, _ = points.assign(centres)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        had_empty = not sums.counts.all()
        refilled = _refill_empty(points, sums) if had_empty else None
        means = means_of(refilled or sums, centres)
        if points.spherical:
            means = directions(means, centres)
        moves = means - centres
        shift, centres = np.einsum("ij,ij->", moves, moves), means
        if np.isnan(shift):
            raise InputError(TOO_LARGE)
        sums, n_moved = points.assign(centres)
        if advance:
            advance(1)
        if refilled or not (had_empty or sums.counts.all()):
            continue  # a cluster has just been refilled, or has just emptied
        if shift < tolerance:
            break
        if not n_moved:
            n_iter = min(n_iter + 1, max_iter)  # scikit-learn counts the step that confirms this
            break
    weights = np.where(sums.counts > 0, sums.high[:, -1] + sums.low[:, -1], 0.0)
    return Clustering(centres, points.errors(), weights, n_iter)


def one_cluster(points: Points) -> Clustering:
    """All rows around their mean."""
    return lloyd(points, np.eye(1, points.n_columns), 1, 0.0)


def directions(vectors: Floats, fallback: Floats) -> Floats:
    """Vectors scaled to unit length; for a zero vector, its row of `fallback`."""
    units = Cosine(vectors.shape[1]).normalised(vectors)
    return np.where(units.any(axis=1, keepdims=True), units, fallback)


def _refill_empty(points: Points, sums: Sums) -> Sums | None:
    """The sums once each empty cluster has taken a worst-fitted row; None if all rows fit."""
    empty = np.flatnonzero(sums.counts == 0)
    taken = points.farthest_rows(len(empty)).positions
    return points.sums_with(taken, empty[: len(taken)]) if len(taken) else None
