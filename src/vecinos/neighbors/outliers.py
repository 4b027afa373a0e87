"""The local outlier factor."""

from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_count, check_flag
from vecinos.neighbors.rules.ties import TOLERANCE
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import warn
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.estimator import NeighborsEstimator
from vecinos.search.heap import Skip
from vecinos.search.index import Neighbors
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record

_USUAL_OFFSET = -1.5
_LARGEST = 1e300  # stands for an infinite distance or factor, so that means stay finite


def _under_novelty(wanted: bool) -> Any:
    def check(model: "LocalOutlierFactor") -> bool:
        if model.novelty != wanted:
            raise AttributeError(f"This method is available only with novelty={wanted}.")
        return True

    return available_if(check)


@parameters
class LocalOutlierFactor(OutlierMixin, NeighborsEstimator, kind="outlier_factor"):
    """Find the rows that lie in a sparser place than their neighbours do.

    Breunig, Kriegel, Ng and Sander (2000). A drop-in for scikit-learn's class of the same name, at
    the cost of one search. The factor is near 1 inside a cluster, and larger outside.

    A row with k or more copies would be infinitely dense, and make outliers of all around it. As
    the paper suggests, its k-distance is then measured among the rows that differ from it.

    Parameters
    ----------
    n_neighbors : int, default=20
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows to call outliers. "auto" is those with a factor above 1.5.
    novelty : bool, default=False
        False gives `fit_predict`, for the training rows. True gives `predict`, `score_samples` and
        `decision_function`, for new rows.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, categorical_features, \
feature_weights, verbose
        As in `NearestNeighbors`, whose attributes it has too, except `ids_`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples_fit_,)
    offset_ : float
        A row whose negative factor is below this is an outlier.
    n_neighbors_ : int
        At most the number of other rows.

    Examples
    --------
    >>> from vecinos import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [20]])
    array([ 1,  1,  1,  1, -1])
    """

    n_neighbors: int = 20
    _: KW_ONLY
    contamination: float | str = "auto"
    novelty: bool = False

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the factor of each row of X. Only `metric="hvdm"` reads the labels `y`."""
        k, share = check_count("n_neighbors", self.n_neighbors), self.contamination
        check_flag("novelty", self.novelty)
        if not (0 < float(share) <= 0.5 if isinstance(share, Real) else share == "auto"):
            raise InputError(f"contamination must be 'auto' or in (0, 0.5], not {share!r}.")
        n_rows = len(self._fit_corpus(self._training_table(X), y, self.feature_weights))
        if k > n_rows > 1:
            warn(f"n_neighbors ({k}) is greater than the number of rows, so it is {n_rows - 1}.")
        self.n_neighbors_ = max(1, min(k, n_rows - 1))
        found = self._neighbors(None)
        self._k_distances = self._distinct_k_distances(found)
        self._reaches = self._mean_reaches(found)
        self.negative_outlier_factor_ = scores = -self._factors(self._reaches, found.rows)
        self.offset_ = _USUAL_OFFSET
        if isinstance(share, Real):
            self.offset_ = float(np.percentile(scores, 100 * float(share)))
        return self

    def _neighbors(self, X: Any) -> Neighbors:
        found = self._nearest(*self._queries(X), self.n_neighbors_)
        if found.distances[:, 0].min() < 0:
            raise InputError("The metric gave a negative distance, from which no density follows.")
        return found

    def _distinct_k_distances(self, found: Neighbors) -> Floats:
        """Each row's distance to its k-th neighbour, past its copies if they are as many as k."""
        k_distances, k, corpus = found.distances[:, -1].copy(), self.n_neighbors_, self._corpus
        # Rows that differ only by rounding, as multiples do under cosine, are copies too.
        usual = np.quantile(k_distances.clip(max=_LARGEST), 0.75, method="lower")
        if len(copies := np.flatnonzero(k_distances <= TOLERANCE * usual * (usual < _LARGEST))):
            groups, listed = np.arange(len(corpus)), found.rows[copies]
            groups[copies] = np.minimum(copies, listed[:, 0])
            if k_distances[copies].any():  # then a group's lists need not begin with its first row
                links = np.ones(listed.size, bool), (copies.repeat(k), listed.ravel())
                graph = sparse.coo_array(links, (len(corpus), len(corpus)))
                groups[:] = connected_components(graph, directed=False)[1]
            tags, firsts, group_of = np.unique(groups[copies], True, True)
            queries, threads = corpus.rows[copies[firsts]], thread_count(self.n_jobs)
            beyond = corpus.nearest(queries, k, threads=threads, skip=Skip(tags, groups)).distances
            beyond[beyond == np.inf] = 0
            # Where fewer than k rows differ, the copies are so much denser than those are.
            k_distances[copies] = (beyond.max(axis=1) * (beyond > 0).mean(axis=1))[group_of]
        least = k_distances.min(where=k_distances > 0, initial=k_distances.max())
        return np.asarray(k_distances.clip(least).clip(max=_LARGEST))

    def _mean_reaches(self, found: Neighbors) -> Floats:
        """The mean reachability distances, whose inverses are the local densities."""
        reaches = np.maximum(found.distances, self._k_distances[found.rows])
        return np.asarray(reaches.clip(max=_LARGEST).mean(axis=1))

    def _factors(self, reaches: Floats, neighbors: Ints) -> Floats:
        with np.errstate(all="ignore"):
            factors = (reaches[:, None] / self._reaches[neighbors]).mean(axis=1)
        factors[np.isnan(factors)] = 1.0  # 0/0, where all rows are alike
        return np.asarray(factors.clip(max=_LARGEST))

    @_under_novelty(False)  # type: ignore[untyped-decorator]
    @atomic
    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        """Fit, and give -1 for each outlier among the rows of X and 1 for each other row."""
        return np.where(self.fit(X, y).negative_outlier_factor_ < self.offset_, -1, 1)

    @_under_novelty(True)  # type: ignore[untyped-decorator]
    @snapshot
    def score_samples(self, X: Any) -> Floats:
        """The negative factor of each new row. None means the training rows."""
        check_is_fitted(self)
        if X is None:
            return np.array(self.negative_outlier_factor_)
        found = self._neighbors(X)
        return -self._factors(self._mean_reaches(found), found.rows)

    @_under_novelty(True)  # type: ignore[untyped-decorator]
    @snapshot
    def decision_function(self, X: Any) -> Floats:
        """`score_samples` less `offset_`, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @_under_novelty(True)  # type: ignore[untyped-decorator]
    def predict(self, X: Any = None) -> Ints:
        """-1 for each outlier among some new rows, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _write_state(self) -> Record:
        return self._corpus.write() | {
            "n_neighbors": int(self.n_neighbors_),
            "k_distances": self._k_distances,
            "reaches": self._reaches,
            "scores": self.negative_outlier_factor_,
            "offset": np.array(self.offset_, np.float64),
        }

    def _read_state(self, record: Record) -> None:
        each = (len(self._read_corpus(record)),)
        self.n_neighbors_ = fields.count(record, "n_neighbors", least=1)
        self._k_distances = fields.floats(record, "k_distances", each)
        self._reaches = fields.floats(record, "reaches", each)
        self.negative_outlier_factor_ = fields.floats(record, "scores", each)
        self.offset_ = float(fields.floats(record, "offset", ()))
