"""Choosing the number of clusters."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.cluster.kmeans import KMeans
from vecinos.cluster.validation import kmeans_rows
from vecinos.encoding.arguments import check_count, check_random_state
from vecinos.encoding.containers import as_table
from vecinos.metrics.fitting import fit_metric
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import warn
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import map_chunks, thread_count

_MOST_BY_DEFAULT = 50
_SILHOUETTE_ROWS = 5000
_WEAK_SILHOUETTE = 0.25  # no substantial structure (Kaufman & Rousseeuw 1990)


@dataclass(frozen=True)
class ClusterCountChoice:
    """The recommended number of clusters, and three measures for each candidate."""

    best: int
    candidates: Ints
    inertia: Floats
    silhouette: Floats
    calinski_harabasz: Floats


def choose_n_clusters(
    X: Any,
    candidates: Iterable[int] | None = None,
    *,
    metric: str = "euclidean",
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ClusterCountChoice:
    """Fit `KMeans` with each number of clusters, and recommend the one of highest silhouette.

    The silhouette (Rousseeuw 1987) is exact up to 5,000 rows, and beyond that taken on one random
    sample of that size. The Calinski–Harabasz index (1974) uses all rows. It warns if the best
    silhouette is 0.25 or less, and if the best candidate is the largest and more could be tried.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    candidates : iterable of int, default=None
        None means 2 to min(50, √n_samples). A candidate that leaves one cluster, or a cluster for
        each row, has NaN for both indexes.
    metric, random_state, n_jobs, verbose
        As in `KMeans`.

    Returns
    -------
    choice
        `best`; and `candidates` (ascending), `inertia`, `silhouette` and `calinski_harabasz`.

    Examples
    --------
    >>> from vecinos import choose_n_clusters
    >>> choose_n_clusters([[0], [1], [10], [11], [20], [21]], [2, 3, 4]).best
    3
    """
    rows = kmeans_rows(as_table(X))
    n_rows = rows.shape[0]
    counts = _checked_candidates(candidates, n_rows)
    sample = np.arange(n_rows)
    if n_rows > _SILHOUETTE_ROWS:
        sample = np.sort(check_random_state(random_state).permutation(n_rows)[:_SILHOUETTE_ROWS])

    def fit(count: int) -> KMeans:
        return KMeans(count, metric=metric, random_state=random_state, n_jobs=n_jobs).fit(rows)

    total = fit(1).inertia_
    inertia = np.zeros(len(counts))
    labels: list[Array] = []
    with progress("Trying numbers of clusters", len(counts), verbose) as advance:
        for at, count in enumerate(counts.tolist()):
            if at and not inertia[at - 1]:  # more clusters than distinct rows add nothing
                labels.append(labels[-1])
            else:
                model = fit(count)
                inertia[at] = model.inertia_
                labels.append(model.labels_[sample])
            advance(1)

    silhouette = _silhouettes(rows[sample], labels, metric, thread_count(n_jobs))
    if np.isnan(silhouette).all():
        raise InputError(
            "The number of clusters cannot be chosen: no candidate gives at least 2 clusters and "
            "fewer than the rows. X needs 3 rows or more, not all identical."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (total - inertia) / (counts - 1) / (inertia / (n_rows - counts))
    ratio[np.isnan(silhouette)] = np.nan
    best = int(counts[np.nanargmax(silhouette)])
    if (highest := np.nanmax(silhouette)) <= _WEAK_SILHOUETTE:
        warn(
            f"Even the best silhouette, {highest:.2f} at K = {best}, is weak: the rows form no "
            "well-separated clusters, so other numbers of clusters may serve as well."
        )
    if len(counts) > 1 and best == counts[-1] < n_rows - 1 and inertia[-1]:
        warn(f"The best K, {best}, is the largest that was tried, so a larger one may be better.")
    return ClusterCountChoice(best, counts, inertia, silhouette, ratio)


def _checked_candidates(candidates: Iterable[int] | None, n_rows: int) -> Ints:
    if candidates is None:
        candidates = range(2, max(2, min(_MOST_BY_DEFAULT, math.isqrt(n_rows))) + 1)
    if not isinstance(candidates, Iterable):
        raise InputError(f"candidates must be some numbers, such as range(2, 9), not {candidates}.")
    counts = sorted({check_count("each candidate", count) for count in candidates})
    if not counts or counts[-1] > n_rows:
        raise InputError(f"candidates must be some numbers from 1 to the {n_rows} rows: {counts}.")
    return np.array(counts)


def _silhouettes(table: Any, labelings: list[Array], metric_name: str, threads: int) -> Floats:
    """The mean silhouette of each labelling, from one pass over the distances."""
    metric = fit_metric(table, metric=metric_name)
    rows, n_rows = metric.prepare(table), table.shape[0]
    clusters = [
        np.unique(labels, return_inverse=True, return_counts=True)[1:] for labels in labelings
    ]
    members = [sparse.csr_array((np.ones(n_rows), (own, np.arange(n_rows)))) for own, _ in clusters]

    def sum_widths(part: slice) -> list[float]:
        distances = metric.pairwise(rows, rows[part])
        return [
            _sum_of_widths(member @ distances, own[part], sizes)
            for member, (own, sizes) in zip(members, clusters, strict=True)
        ]

    means = np.sum(map_chunks(sum_widths, n_rows, 64, threads), axis=0) / n_rows
    return np.where([1 < len(sizes) < n_rows for _, sizes in clusters], means, np.nan)


def _sum_of_widths(totals: Floats, own: Ints, sizes: Ints) -> float:
    """`totals[c, i]` sums the distances from row i to cluster c. A row alone scores 0."""
    everyone = np.arange(len(own))
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = totals[own, everyone] / (sizes[own] - 1)
        means = totals / sizes[:, None]
        means[own, everyone] = np.inf
        outside = means.min(axis=0)
        return float(np.nansum((outside - inside) / np.maximum(inside, outside)))
