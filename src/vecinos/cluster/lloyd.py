"""Lloyd's algorithm: assign rows to centres, move centres to means, and repeat."""

from typing import NamedTuple

import numpy as np

from vecinos.cluster.points import TOO_LARGE, Points
from vecinos.cluster.sums import Sums, means_of, weights_of
from vecinos.metrics.angular import Cosine
from vecinos.runtime.arrays import Bools, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import Advance
from vecinos.runtime.recording import is_recording


class Clustering(NamedTuple):
    centers: Floats
    errors: Floats  # each cluster's weighted sum of squared distances
    weights: Floats  # each cluster's total
    n_iter: int
    paths: tuple[list[Floats], ...] = ()  # if recorded: for each run that led here, its centres

    @property
    def error(self) -> float:
        return float(self.errors.sum())


def lloyd(
    points: Points, centers: Floats, max_iter: int, tolerance: float, advance: Advance | None = None
) -> Clustering:
    """Iterate until no label changes or the centres' squared moves sum to under `tolerance`.

    `points` is left assigned to the centres returned.
    """
    sums, _ = points.assign(centers)
    n_iter, paths = 0, ([centers],) if is_recording() else ()
    while n_iter < max_iter:
        n_iter += 1
        had_empty = not sums.counts.all()
        refilled = _refill(points, sums, sums.counts == 0)
        means = means_of(refilled or sums, centers)
        if points.spherical:
            means = directions(means, centers)
        moves = means - centers
        shift, centers = np.einsum("ij,ij->", moves, moves), means
        if np.isnan(shift):
            raise InputError(TOO_LARGE)
        sums, n_moved = points.assign(centers)
        if paths:
            paths[0].append(centers)
        if advance:
            advance(1)
        if refilled or not (had_empty or sums.counts.all()):
            continue  # a cluster has just been refilled, or has just emptied
        if shift < tolerance:
            break
        if not n_moved:
            n_iter = min(n_iter + 1, max_iter)  # scikit-learn counts the step that confirms this
            break
    return Clustering(centers, points.errors(), weights_of(sums), n_iter, paths)


def absorb(points: Points, centers: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """The centres and their masses after a step of mini-batch k-means.

    A centre times its mass is the weighted sum of all the rows that it has been given.
    """
    sums, _ = points.assign(centers)
    sums = _refill(points, sums, (sums.counts == 0) & (masses == 0)) or sums
    means, weights = means_of(sums, centers), weights_of(sums)
    totals = masses + weights
    if not (np.isfinite(means).all() and np.isfinite(totals).all()):
        raise InputError(TOO_LARGE)
    shares = weights / np.where(totals > 0, totals, 1)
    moved = np.where(masses[:, None] > 0, centers + shares[:, None] * (means - centers), means)
    if points.spherical:
        return directions(moved, centers), totals * np.sqrt(np.square(moved).sum(axis=1))
    return moved, totals


def one_cluster(points: Points) -> Clustering:
    """All rows around their mean."""
    return lloyd(points, np.eye(1, points.n_columns), 1, 0.0)


def directions(vectors: Floats, fallback: Floats) -> Floats:
    """Vectors scaled to unit length; for a zero vector, its row of `fallback`."""
    units = Cosine(vectors.shape[1]).normalized(vectors)
    return np.where(units.any(axis=1, keepdims=True), units, fallback)


def _refill(points: Points, sums: Sums, is_empty: Bools) -> Sums | None:
    """The sums once each empty cluster has taken a worst-fitted row; None if none does."""
    empty = np.flatnonzero(is_empty)
    taken = points.farthest_rows(len(empty)).positions if len(empty) else empty
    return points.sums_with(taken, empty[: len(taken)]) if len(taken) else None
