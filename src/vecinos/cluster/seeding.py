"""Starting centres."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from vecinos.cluster.assign.squared_distances import lower_distances
from vecinos.cluster.lloyd import Clustering
from vecinos.cluster.points import LocalPoints, Points
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Floats, Ints, as_floats
from vecinos.runtime.threads import map_chunks

# Each row's squared distance to its nearest centre, were each candidate to join those chosen.
Trials = Callable[[Ints, Ints, Ints, Floats], Floats]

_CELLS_PER_TASK = 1 << 16
_SEEDING_WORK = 1 << 26  # rows × columns × clusters
_FEWEST_ROWS = 1024
_ROWS_PER_CENTER = 12


def importance_sample(
    points: Points, clustering: Clustering, size: int, rng: np.random.Generator
) -> LocalPoints:
    """About `size` reweighted rows on which any centres have nearly their true error.

    Half are drawn by their share of the error and half evenly from the clusters, so that small
    and distant groups are not missed (Bachem, Lucic & Krause 2018). `points` must be assigned to
    the clustering.
    """
    per_error = size / 2 / clustering.error if clustering.error > 1e-290 else 0.0
    weights = np.where(clustering.weights > 0, clustering.weights, np.inf)
    return points.draw(per_error, size / 2 / len(weights) / weights, int(rng.integers(1 << 62)))


def seeding_size(n_columns: int, n_clusters: int) -> int:
    """How many rows k-means++ looks at."""
    affordable = _SEEDING_WORK // ((n_columns + 16) * n_clusters)
    return max(_FEWEST_ROWS, _ROWS_PER_CENTER * n_clusters, min(affordable, (1 << 23) // n_columns))


def random_rows(points: LocalPoints, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Distinct rows, drawn by weight."""
    weights = points.weights()
    count = min(n_clusters, int(np.count_nonzero(weights)))
    drawn = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
    return points.take(np.resize(drawn, n_clusters))


def kmeans_plus_plus(points: LocalPoints, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++ (Arthur & Vassilvitskii 2007).

    Each centre is the best of a few rows drawn in proportion to their present error.
    """
    weights = points.weights()
    trials = 2 + int(math.log(n_clusters))
    try_out = _sparse_trials(points) if sparse.issparse(points.rows) else _dense_trials(points)
    nearest, labels = np.full(points.n_rows, np.inf), np.zeros(points.n_rows, np.int64)
    chosen = np.zeros(n_clusters, np.int64)
    for count in range(n_clusters):
        odds = np.cumsum(weights * nearest) if count else np.zeros(1)
        if not 0 < odds[-1] < np.inf:  # the first centre, or every row is one already
            odds = np.cumsum(weights)
        draws = rng.random(trials if count else 1) * odds[-1]
        candidates = np.minimum(np.searchsorted(odds, draws, side="right"), points.n_rows - 1)
        outcomes = try_out(candidates, chosen[: max(1, count)], labels, nearest)
        best = int(np.argmin((outcomes * weights).sum(axis=1)))
        np.putmask(labels, outcomes[best] < nearest, count)
        nearest, chosen[count] = outcomes[best], candidates[best]
    return points.take(chosen)


def _sparse_trials(points: LocalPoints) -> Trials:
    def try_out(candidates: Ints, chosen: Ints, labels: Ints, nearest: Floats) -> Floats:
        return np.minimum(points.all_distances(points.take(candidates)).T ** 2, nearest)

    return try_out


def _dense_trials(points: LocalPoints) -> Trials:
    rows = as_floats(points.take(np.arange(points.n_rows)) if points.spherical else points.rows)
    metric, unit_weights = Euclidean(points.n_columns), np.ones(points.n_columns)
    step = math.ceil(len(rows) / min(points.threads, 1 + rows.size // _CELLS_PER_TASK))

    def try_out(candidates: Ints, chosen: Ints, labels: Ints, nearest: Floats) -> Floats:
        values, out = rows[candidates].astype(np.float64), np.empty((len(candidates), len(rows)))
        # A candidate twice as far from the row's centre as the row is cannot be nearer.
        bounds = (metric.pairwise(rows[chosen], values) / 2) ** 2

        def fill(part: slice) -> None:
            given = rows[part], values, unit_weights, bounds, labels[part], nearest[part]
            lower_distances(*given, out, part.start)

        map_chunks(fill, len(rows), step, points.threads)
        return out

    return try_out
