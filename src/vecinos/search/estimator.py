"""What the estimators that search their training rows share, and their search for k neighbours."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_choice, check_count, check_mask
from vecinos.encoding.containers import Table, as_table, check_columns, take_rows
from vecinos.metrics.base import Rows
from vecinos.metrics.fitting import Distance, declared, describe_input
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import allowing_threads, thread_count
from vecinos.search.corpus import ALGORITHMS, Corpus
from vecinos.search.heap import NO_ROW, Skip
from vecinos.search.index import NO_SKIP, Neighbors
from vecinos.storage.estimator import Estimator, snapshot
from vecinos.storage.fields import Record, require


@parameters
class CorpusEstimator(Estimator):
    """An estimator that holds a `Corpus`. `NearestNeighbors` describes the parameters."""

    _: KW_ONLY
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: Any = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    categorical_features: Any = None
    feature_weights: Any = None
    verbose: bool = False

    def _training_table(self, X: Any) -> Table:
        """As in scikit-learn, a fitted estimator, `KDTree` or `BallTree` stands for its rows."""
        if hasattr(type(X), "get_arrays"):
            X = X.get_arrays()[0]
        elif isinstance(X, BaseEstimator) and (
            hasattr(X, "kneighbors") or hasattr(X, "radius_neighbors")
        ):
            check_is_fitted(X)
            if not hasattr(X, "_fit_X"):
                raise InputError(f"The rows of this {type(X).__name__} are not at hand. Pass them.")
            X = X._fit_X
        return as_table(self._without_padding(X))

    def _without_padding(self, X: Any) -> Any:
        is_padded = sparse.issparse(X) and X.format == "bsr" and X.blocksize != (1, 1)
        if is_padded and declared(self.metric).is_pairwise:
            raise InputError("The zeros that pad a sparse BSR matrix are no distances. Use CSR.")
        return X

    @property
    def _fit_X(self) -> Table:
        """The rows held, under the name by which scikit-learn's ecosystem reads them."""
        corpus = self.corpus_
        is_whole = self.n_samples_fit_ == len(corpus)
        return corpus.table if is_whole else take_rows(corpus.table, corpus.visible())

    def _fit_corpus(self, table: Table, y: Any, feature_weights: Any) -> Corpus:
        check_count("leaf_size", self.leaf_size)
        threads = thread_count(self.n_jobs)
        distance = Distance.of(self, feature_weights)
        corpus = Corpus.private(table, y, distance, self.algorithm, threads)
        check_columns(self, table, reset=True)
        self.effective_metric_, self.effective_metric_params_ = corpus.distance.effective()
        self._corpus: Corpus = corpus
        return corpus

    def _read_corpus(self, record: Record) -> Corpus:
        self._corpus = corpus = Corpus.read(record, self.algorithm)
        require(corpus.table.shape[1] == self.n_features_in_, "the table has the wrong width")
        self.effective_metric_, self.effective_metric_params_ = corpus.distance.effective()
        return corpus

    def _check_loaded(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)

    @property
    def corpus_(self) -> Corpus:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._corpus

    @property
    def n_samples_fit_(self) -> int:
        return len(self.corpus_)

    def _queries(self, X: Any) -> tuple[Rows, Skip]:
        """Prepared queries. None means the training rows, each left out of its own search."""
        corpus = self.corpus_
        if X is None:
            return corpus.rows, Skip(np.arange(len(corpus)))
        table = check_columns(self, self._without_padding(X), reset=False)
        if table.shape[0] == 1:  # counting the threads would take longer than checking the row
            return corpus.metric.prepare(table), NO_SKIP
        with allowing_threads(thread_count(self.n_jobs)):
            return corpus.metric.prepare(table), NO_SKIP

    def _ids(self, positions: Ints) -> Ints:
        """The numbers by which users know these rows of the corpus."""
        return positions

    def _n_ids(self) -> int:
        return len(self._corpus)

    def _mask(self, where: Any) -> Bools | None:
        """A user's mask by id, as a mask by position."""
        if where is None:
            return None
        mask, n_rows = check_mask(where, self._n_ids()), len(self._corpus)
        return mask if len(mask) == n_rows else mask[self._ids(np.arange(n_rows))]

    def __sklearn_is_fitted__(self) -> bool:
        return "_corpus" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return describe_input(super().__sklearn_tags__(), self.metric)


class NeighborsEstimator(CorpusEstimator):
    """A subclass has the parameter `n_neighbors`."""

    def _default_k(self) -> Any:
        """The number of neighbours where a call gives none."""
        return self.n_neighbors

    def _nearest(self, queries: Rows, skip: Skip, k: int, where: Bools | None = None) -> Neighbors:
        """Each query's k nearest rows, with no slot unfilled."""
        self._check_k(k, self._corpus.n_visible, queries, skip)
        threads = thread_count(self.n_jobs)
        found = self._corpus.nearest(
            queries, k, threads=threads, skip=skip, where=where, verbose=self.verbose
        )
        if where is not None and (found.rows[:, -1] == NO_ROW).any():
            left = np.count_nonzero(found.rows != NO_ROW, axis=1).min()
            raise InputError(f"n_neighbors = {k}, but where leaves only {left} rows to find.")
        self._check_graph(found.distances, k)
        return found

    def _check_k(self, k: int, n_rows: int, queries: Rows, skip: Skip) -> None:
        leaves_one_out = len(skip.query_tags) > 0
        if k > n_rows - leaves_one_out:
            raise InputError(
                f"Expected n_neighbors {'<' if leaves_one_out else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {n_rows}, n_samples = {queries.shape[0]}"
            )

    def _check_graph(self, distances: Floats, k: int) -> None:
        """Refuse a precomputed graph that has too few edges to fill k slots of these lists."""
        if self._corpus.metric.is_pairwise and np.isinf(distances[:, k - 1]).any():
            raise InputError(
                f"{k} neighbors per sample are required, but some samples have only "
                f"{np.isfinite(distances).sum(axis=1).min()} in the precomputed graph."
            )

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

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_queries, n_features), default=None
            The queries. None means every training row, each left out of its own search.
        n_neighbors : int, default=None
            How many to find. None means the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.
        where : boolean array-like with a value for each id, default=None
            Only the rows where it is true can be found.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance` is set.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        queries, skip = self._queries(X)
        k = check_count("n_neighbors", self._default_k() if n_neighbors is None else n_neighbors)
        distances, positions = self._nearest(queries, skip, k, self._mask(where))
        return (distances, self._ids(positions)) if return_distance else self._ids(positions)

    @snapshot
    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The answer of `kneighbors` as a sparse matrix.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or its distance. A distance of 0 is stored too.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)
        """
        check_mode(mode)
        distances, ids = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return as_graph(distances.ravel(), ids.ravel(), starts, self._n_ids(), mode)


def check_mode(mode: str) -> None:
    check_choice("mode", mode, ("connectivity", "distance"))


def as_graph(distances: Floats, ids: Ints, starts: Ints, n_ids: int, mode: str) -> Any:
    """A CSR matrix of the class that scikit-learn is set to return."""
    edges = distances if mode == "distance" else np.ones(len(ids))
    # Only this constructor narrows the indices to int32, which scikit-learn's solvers insist on.
    graph = sparse.csr_matrix((edges, ids, starts), shape=(len(starts) - 1, n_ids))
    return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph
