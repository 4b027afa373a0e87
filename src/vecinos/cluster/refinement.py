"""Breathing k-means (Fritzke 2020): out of a local minimum by adding and removing centres."""

import numpy as np

from vecinos.cluster.lloyd import Clustering, directions, lloyd
from vecinos.cluster.points import LocalPoints
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Floats
from vecinos.runtime.progress import Advance

_DEPTH = 5  # centres added by the first breath
_GAIN = 1e-4  # the share of the error that a breath must save to count as progress
_CONVERGED = 3e-4  # a Lloyd run within a breath stops when a step saves about this share
_STEPS_PER_RUN = 25
_FEWEST_STEPS = 150
_WORK = 1 << 35  # steps × rows × clusters × columns
_FEW_ROWS = 1000  # so few leave many shallow minima
_CHEAP_STEP = 1 << 20


def step_tolerance(clustering: Clustering, share: float) -> float:
    """The summed squared moves of the centres at which a step saves this share of the error."""
    return share * clustering.error * len(clustering.centers) / float(clustering.weights.sum())


def breathe(
    points: LocalPoints, start: Clustering, rng: np.random.Generator, advance: Advance
) -> Clustering:
    """The best clustering met, which is `start` if no other is better.

    Departures from the paper: the number of Lloyd steps is bounded, and small data gets several
    tries at each depth, the later ones from random rows, each followed by moves of single rows.
    """
    n_clusters = len(start.centers)
    step_cost = points.n_rows * n_clusters * (points.n_columns + 16)
    # Every step handles every cell of the centres, which can far outnumber those of sparse rows.
    affordable = _FEWEST_STEPS * min(1, points.rows.size / start.centers.size / 8)
    steps_left = max(affordable, _WORK / step_cost)
    is_small = points.n_rows <= _FEW_ROWS and step_cost <= _CHEAP_STEP
    tries = min(max(1, n_clusters - 2), 8) if is_small else 1
    depth = min(_DEPTH, n_clusters, points.n_rows - n_clusters)
    best = current = start
    failures = 0
    while depth > 0 and steps_left > 0 and best.error > 0:
        tolerance = step_tolerance(best, _CONVERGED)
        retry = failures % tries > 0
        added = (
            _scatter(points, depth, rng) if retry else _split(current, depth, points.spherical, rng)
        )
        grown = lloyd(
            points, np.vstack([current.centers, added]), _STEPS_PER_RUN, tolerance, advance
        )
        kept = _shrink(grown.centers, points.utilities(), depth)
        current = lloyd(points, kept, _STEPS_PER_RUN, tolerance, advance)
        if is_small:
            current = _move_single_rows(points, current)
        steps_left -= grown.n_iter + current.n_iter + 3
        if current.error >= best.error * (1 - _GAIN):
            failures += 1
            depth -= failures % tries == 0
        if current.error < best.error:
            best = current
    return best


def _split(clustering: Clustering, count: int, spherical: bool, rng: np.random.Generator) -> Floats:
    """New centres just beside each of those with the largest errors."""
    parents = np.argsort(-clustering.errors, kind="stable")[:count]
    beside = clustering.centers[parents]
    spread = np.sqrt(clustering.error / clustering.weights.sum() / beside.shape[1])
    added = beside + 0.01 * spread * rng.standard_normal(beside.shape)
    return directions(added, beside) if spherical else added


def _scatter(points: LocalPoints, count: int, rng: np.random.Generator) -> Floats:
    """New centres at rows drawn in proportion to their error."""
    errors = points.weights() * points.squared_distances()
    return points.take(rng.choice(len(errors), count, p=errors / errors.sum()))


def _shrink(centers: Floats, utilities: Floats, count: int) -> Floats:
    """Remove the least useful centres.

    Two close centres each look useless while the other stays, so a removed centre shields its
    nearest neighbour.
    """
    metric = Euclidean(centers.shape[1])
    removed: list[int] = []
    shielded: set[int] = set()
    for candidate in np.argsort(utilities, kind="stable").tolist():
        if candidate in shielded:
            continue
        removed.append(candidate)
        if len(removed) == count:
            break
        distances = metric.pairwise(centers[[candidate]], centers)[0]
        distances[candidate] = np.inf
        shielded.add(int(np.argmin(distances)))
    return np.delete(centers, removed, axis=0)


def _move_single_rows(points: LocalPoints, clustering: Clustering) -> Clustering:
    """Move rows that lower the error once both means follow them (Hartigan & Wong 1979).

    Lloyd's algorithm misses these moves, which matter when clusters have few rows.
    """
    weights, everyone = points.weights(), np.arange(points.n_rows)
    for _ in range(_STEPS_PER_RUN):
        centers, totals, own = clustering.centers.copy(), clustering.weights, points.labels
        squares = points.all_distances(centers) ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            leaving = squares[everyone, own] * totals[own] / (totals[own] - weights)
            joining = squares * totals / (totals + weights[:, None])
            joining[everyone, own] = np.inf
            gains = weights * (leaving - joining.min(axis=1))
        gains[~np.isfinite(gains)] = 0
        row = int(np.argmax(gains))
        if gains[row] <= 1e-9 * clustering.error:
            break
        values = points.take(np.array([row]))[0]
        for cluster, weight in ((own[row], -weights[row]), (joining[row].argmin(), weights[row])):
            centers[cluster] += (values - centers[cluster]) * weight / (totals[cluster] + weight)
        before, clustering = clustering, lloyd(points, centers, _STEPS_PER_RUN, 0.0)
        if clustering.error >= before.error:
            break
    return clustering
