"""k-means on Dask arrays: the one driver, over `DaskPoints`, seeded by k-means||."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.cluster import kmeans
from vecinos.cluster.driver import Start
from vecinos.cluster.lloyd import one_cluster
from vecinos.cluster.points import LocalPoints, Points
from vecinos.cluster.seeding import importance_sample, kmeans_plus_plus, random_rows, seeding_size
from vecinos.cluster.validation import checked_centers
from vecinos.distributed.chunks import aligned, as_rows, each_chunk, is_lazy, refuse
from vecinos.distributed.points import DaskPoints, Job
from vecinos.distributed.tasks import compute, stacked
from vecinos.runtime.arrays import Array, Floats
from vecinos.storage.estimator import atomic, snapshot

_ROUNDS = 2
_OVERSAMPLING = 2  # candidates drawn in a round, for each cluster


class KMeans(kmeans.KMeans):
    """`vecinos.KMeans` on a Dask array.

    Rows stay on the workers. A step sends the centres out, and adds up each chunk's sums by
    cluster. From the same starting centres it reaches one machine's clusters. The default start
    is k-means|| (Bahmani et al. 2012): two rounds draw candidates in proportion to their error.
    Where the paper then clusters the candidates, this draws one larger weighted sample by the
    distance to them, and runs k-means++ on that. One seed and one chunking give one result on any
    number of workers.

    The parameters are those of `vecinos.KMeans`, except that `n_jobs` counts the threads within
    one task (None is 1), and a callable `init` is refused. `labels_`, `predict` and `transform`
    are Dask arrays where X is one.

    Examples
    --------
    >>> import dask.array as da
    >>> from vecinos.distributed import KMeans
    >>> model = KMeans(2, random_state=0).fit(da.from_array([[0], [1], [10], [11]], chunks=3))
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of X. Its chunks are held on the workers until the fit ends."""
        settings = self._settings()
        if callable(self.init):
            refuse("A callable init", "Call it on a sample, and pass the centres.")
        points = self._on_workers(as_rows(self, X, reset=True), sample_weight)
        self._fit_points(points, self._start_on(points), settings)
        labels = points.final_labels()
        self.labels_ = labels if is_lazy(X) else labels.compute()
        return self

    def _batch(self, X: Any, sample_weight: Any) -> Points:
        if not is_lazy(X):
            return super()._batch(X, sample_weight)
        return self._on_workers(as_rows(self, X, reset=False), sample_weight)

    def _on_workers(self, rows: Any, sample_weight: Any) -> DaskPoints:
        rows, weights = aligned(rows, sample_weight=sample_weight)
        job = Job(self._spherical, self.n_clusters, self.n_jobs, share=1 / rows.numblocks[0])
        return DaskPoints(rows, weights, job)

    @cached_property
    def _masses(self) -> Floats:  # type: ignore[override]
        """Only a pickle of release 0.1 lacks them."""
        return np.bincount(np.asarray(self.labels_), minlength=self.n_clusters).astype(np.float64)

    def _start_on(self, points: DaskPoints) -> Start:
        if not isinstance(self.init, str):
            centers = checked_centers(self.init, self.n_clusters, points.n_columns, self._spherical)
            return lambda rng: centers
        by_chance = self.init == "random"
        draw = _even_sample if by_chance else _oversample
        choose = random_rows if by_chance else kmeans_plus_plus
        sample: LocalPoints | None = None

        def start(rng: np.random.Generator) -> Floats:
            nonlocal sample  # one serves every restart
            sample = sample or draw(points, self.n_clusters, rng)
            return choose(sample, self.n_clusters, rng)

        return start

    @snapshot
    def predict(self, X: Any) -> Any:
        """The nearest centre of each row; of equally near ones, the first."""
        if not is_lazy(X):
            return super().predict(X)
        return self._by_chunk(self._plain().predict, X, np.int32)

    @snapshot
    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        if not is_lazy(X):
            return super().transform(X)
        return self._by_chunk(self._plain().transform, X, np.float64, len(self.cluster_centers_))

    @snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X, added up on the workers."""
        model = self._plain()
        arrays = aligned(as_rows(self, X, reset=False), sample_weight=sample_weight)
        return float(sum(compute(each_chunk(partial(_score, model), *arrays))))

    def _by_chunk(self, method: Any, X: Any, dtype: type, *widths: int) -> Any:
        rows = as_rows(self, X, reset=False)
        parts = each_chunk(_call, rows, method=method, nothing=np.empty((0, *widths), dtype))
        return stacked(parts, rows.chunks[0], dtype, *widths)

    def _plain(self) -> kmeans.KMeans:
        """The centres as a model small enough to send with every task."""
        check_is_fitted(self)
        model = kmeans.KMeans(metric=self.metric, n_jobs=self.n_jobs or 1)
        model.cluster_centers_, model.n_features_in_ = self.cluster_centers_, self.n_features_in_
        return model.set_output(transform="default")  # type: ignore[no-any-return]


def _call(X: Array, method: Any, nothing: Array) -> Any:
    return method(X) if len(X) else nothing


def _score(model: kmeans.KMeans, X: Array, weights: Array | None) -> float:
    counts = len(X) if weights is None else weights.any()
    return model.score(X, sample_weight=weights) if counts else 0.0


def _mean(points: DaskPoints) -> Floats:
    """The driver has usually found it already, to scale its tolerance."""
    return one_cluster(points).centers if points.centers is None else points.centers


def _oversample(points: DaskPoints, n_clusters: int, rng: np.random.Generator) -> LocalPoints:
    """The weighted rows among which k-means|| chooses its centres."""
    known = points.measure(_mean(points))
    for _ in range(_ROUNDS):
        if known.error < np.finfo(float).tiny * _OVERSAMPLING * n_clusters:
            break  # every row is a candidate, or so near one that its odds would overflow
        per_error, seed = _OVERSAMPLING * n_clusters / known.error, int(rng.integers(1 << 62))
        drawn, _ = points.drawn_rows(per_error, np.zeros(len(known.centers)), seed)
        known = points.measure(np.vstack([known.centers, drawn]))
    return importance_sample(points, known, seeding_size(points.n_columns, n_clusters), rng)


def _even_sample(points: DaskPoints, n_clusters: int, rng: np.random.Generator) -> LocalPoints:
    """Rows drawn in proportion to their weights."""
    per_weight = np.full(len(_mean(points)), seeding_size(points.n_columns, n_clusters))
    return points.draw(0.0, per_weight / points.weight, int(rng.integers(1 << 62)))
