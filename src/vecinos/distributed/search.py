"""Nearest-neighbour search over shards, and what the estimators built on it share."""

from operator import attrgetter
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.distributed.chunks import as_rows, each_chunk, is_lazy, refuse
from vecinos.distributed.corpus import Queries, ShardedCorpus
from vecinos.distributed.self_search import nearest_others
from vecinos.distributed.shards import prepared
from vecinos.distributed.tasks import Task, from_each, stacked, task
from vecinos.encoding.arguments import check_count
from vecinos.metrics.fitting import Distance
from vecinos.runtime.errors import InputError
from vecinos.search import nearest_neighbors
from vecinos.search.estimator import NeighborsEstimator, as_graph, check_mode
from vecinos.search.radius import RadiusEstimator
from vecinos.storage.estimator import atomic, snapshot


class ShardedEstimator(NeighborsEstimator):
    """An estimator whose rows are in shards, where a plain one has a corpus."""

    _shards: ShardedCorpus

    def _hold(self, shards: ShardedCorpus, n_visible: int) -> None:
        check_count("leaf_size", self.leaf_size)
        distance = Distance.of(self, self.feature_weights)
        self.effective_metric_, self.effective_metric_params_ = distance.effective()
        self._shards, self._n_visible = shards, n_visible

    @property
    def n_samples_fit_(self) -> int:
        check_is_fitted(self)
        return len(self._shards)

    def _n_ids(self) -> int:
        return self.n_samples_fit_

    def _blocks(self, X: Any, k: int, n_rows: int) -> Queries:
        if k > (n_others := n_rows - (X is None)):
            raise InputError(f"n_neighbors = {k}, but only {n_others} rows can be neighbours.")
        if X is None:
            return self._shards.own_queries(self.n_jobs)
        rows = as_rows(self, X, reset=False)
        blocks = each_chunk(prepared, rows, metric=self._shards.metric)
        return Queries(blocks, rows.chunks[0], self.n_jobs, is_lazy(X))

    def _lists(self, queries: Queries, k: int) -> list[Task]:
        return self._shards.nearest(queries, k)

    @snapshot
    def kneighbors(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        where: Any = None,
    ) -> Any:
        """Find each query's nearest training rows, ordered by distance and then by index.

        For queries in memory the answers are NumPy arrays. For a Dask array, or None (each
        training row among the others), they are lazy; pass both to one `dask.compute`, so that
        the search runs once.
        """
        if where is not None:
            refuse("where", "Fit on the rows that it keeps.")
        check_is_fitted(self)
        k = check_count("n_neighbors", self._default_k() if n_neighbors is None else n_neighbors)
        queries = self._blocks(X, k, self._n_visible)
        found = self._lists(queries, k)

        def lazily(field: str, dtype: type) -> Any:
            parts = [task(attrgetter(field), part) for part in found]
            return stacked(parts, queries.sizes, dtype, k)

        if queries.lazy:
            distances, rows = lazily("distances", np.float64), lazily("rows", np.int64)
        else:
            pairs = from_each(found, attrgetter("distances", "rows"))
            distances, rows = map(np.concatenate, zip(*pairs, strict=True))
        return (distances, rows) if return_distance else rows

    @snapshot
    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The answer of `kneighbors` as one SciPy sparse matrix, computed now."""
        check_mode(mode)
        distances, rows = dask.compute(*self.kneighbors(X, n_neighbors))
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return as_graph(distances.ravel(), rows.ravel(), starts, len(self._shards), mode)

    def __sklearn_is_fitted__(self) -> bool:
        return "_shards" in vars(self)


class NearestNeighbors(ShardedEstimator, RadiusEstimator):
    """`vecinos.NearestNeighbors` on a Dask array, with exactly its answers.

    Each chunk stays on its worker and is indexed there once. A search sends the queries to every
    worker, and brings k neighbours a query back from each of its threads. Among the training rows
    themselves, one search serves both chunks of a pair, unless the metric may be asymmetric.

    The parameters are those of `vecinos.NearestNeighbors`, except that `n_jobs` counts the threads
    within one task (None is 1). A radius search is computed at once, and its whole answer comes to
    the client. Metrics that learn from the rows are refused. It has no `add` or `remove`.

    Examples
    --------
    >>> import dask.array as da
    >>> from vecinos.distributed import NearestNeighbors
    >>> X = da.from_array([[10], [20], [30], [40]], chunks=2)
    >>> NearestNeighbors(n_neighbors=2).fit(X).kneighbors([[28]])
    (array([[2., 8.]]), array([[2, 1]]))
    """

    __init__ = nearest_neighbors.NearestNeighbors.__init__

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Load and check each chunk of X on a worker, and keep it there."""
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors)
        shards = ShardedCorpus(self, as_rows(self, X, reset=True))
        self._hold(shards, len(shards))
        return self

    @property
    def ids_(self) -> Any:
        return da.arange(self.n_samples_fit_)

    def _lists(self, queries: Queries, k: int) -> list[Task]:
        if queries.are_shards and self._shards.metric.is_symmetric:
            return nearest_others(self._shards, queries, k)
        return super()._lists(queries, k)

    def _edges(self, X: Any, radius: Any, where: Any) -> Any:
        if where is not None:
            refuse("where", "Fit on the rows that it keeps.")
        check_is_fitted(self)
        return self._shards.within(self._blocks(X, 0, self._n_visible), radius)
