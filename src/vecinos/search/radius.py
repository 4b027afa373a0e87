"""The estimators' searches within a radius."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.metrics.fitting import declared
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import map_items, thread_count
from vecinos.search.estimator import CorpusEstimator, as_graph, check_mode
from vecinos.search.index import Balls
from vecinos.storage.estimator import snapshot


class RadiusEstimator(CorpusEstimator):
    """A subclass has the parameter `radius`."""

    @snapshot
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        where: Any = None,
    ) -> Any:
        """Find the rows within a distance of each query, those exactly at it included.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_queries, n_features), default=None
            The queries. None means every row held, each left out of its own search.
        radius : float or array-like of shape (n_queries,), default=None
            None means the estimator's own.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Order each answer by distance and then by id, rather than by id alone.
        where : boolean array-like with a value for each id, default=None
            Only the rows where it is true can be found.

        Returns
        -------
        distances : ndarray of shape (n_queries,), holding an array for each query
            Only if `return_distance` is set.
        indices : ndarray of shape (n_queries,), holding an array for each query
        """
        distances, ids, starts = self._within(X, radius, sort_results, where)
        if return_distance:
            return _ragged(distances, starts), _ragged(ids, starts)
        return _ragged(ids, starts)

    @snapshot
    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """The answer of `radius_neighbors` as a sparse matrix.

        Parameters
        ----------
        X, radius, sort_results
            As in `radius_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or its distance. A distance of 0 is stored too.

        Returns
        -------
        graph : CSR matrix with a row for each query and a column for each id ever given
        """
        check_mode(mode)
        return as_graph(*self._within(X, radius, sort_results), self._n_ids(), mode)

    def _edges(self, X: Any, radius: Any, where: Any) -> Any:
        """The `as_edges` from each query to the rows of the corpus."""
        queries, skip = self._queries(X)
        radii = check_radius(radius, self._corpus.metric, queries.shape[0])
        threads = thread_count(self.n_jobs)
        found = self._corpus.within(
            queries,
            radii,
            threads=threads,
            skip=skip,
            where=self._mask(where),
            verbose=self.verbose,
        )
        return as_edges(found, len(self._corpus), threads)

    def _within(
        self, X: Any, radius: Any, by_distance: bool, where: Any = None
    ) -> tuple[Floats, Ints, Ints]:
        """Distances and ids, query after query, and where each query's begin."""
        graph = self._edges(X, self.radius if radius is None else radius, where)
        graph.sort_indices()
        distances, ids = graph.data, self._ids(graph.indices.astype(np.int64, copy=False))
        if by_distance:
            for start, end in pairwise(graph.indptr.tolist()):
                nearest_first = start + distances[start:end].argsort(kind="stable")
                distances[start:end], ids[start:end] = distances[nearest_first], ids[nearest_first]
        return distances, ids, graph.indptr


def as_edges(batches: Iterable[Balls], n_rows: int, threads: int = 1) -> Any:
    """A CSR array (queries, rows) of distances in the order of rows. It stores those of 0 too."""
    found = [*batches]
    starts = np.zeros(1 + sum(len(balls.queries) for balls in found), np.int64)
    for balls in found:
        starts[1 + balls.queries] = balls.counts
    starts = starts.cumsum()
    distances, rows = np.empty(starts[-1]), np.empty(starts[-1], np.int64)

    def place(balls: Balls) -> None:
        own = np.append(0, balls.counts.cumsum())
        block = sparse.csr_array((balls.distances, balls.rows, own), (len(own) - 1, n_rows))
        block.sort_indices()
        places = (starts[balls.queries] - own[:-1]).repeat(balls.counts) + np.arange(own[-1])
        distances[places], rows[places] = block.data, block.indices

    map_items(place, found, threads)
    return sparse.csr_array((distances, rows, starts), (len(starts) - 1, n_rows))


def check_radius(radius: Any, metric: Any, n_queries: int = 1) -> Floats:
    radii, least = np.asarray(radius), -np.inf if declared(metric).may_be_negative else 0
    if radii.dtype.kind not in "fiu" or not (radii >= least).all():
        raise InputError(f"radius must be a number of at least {least}, not {radius!r}.")
    if radii.shape not in ((), (n_queries,)):
        raise InputError(f"radius has {radii.size} values for {n_queries} queries.")
    return radii.astype(np.float64)


def _ragged(values: Array, starts: Ints) -> Array:
    pieces = (values[start:end] for start, end in pairwise(starts.tolist()))
    return np.fromiter(pieces, object, len(starts) - 1)
