"""The minimum-distance classifier."""

from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_choice
from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, as_table, check_columns, stack_rows, take_rows
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.fitting import describe_input
from vecinos.metrics.precomputed import MatrixRows
from vecinos.metrics.registry import read_metric
from vecinos.metrics.standardized import Mahalanobis
from vecinos.neighbors.classifier_mixins import Classifier
from vecinos.neighbors.explanation import Explanation, explain_election
from vecinos.neighbors.neighborhoods import SLOTS_AT_ONCE, Neighborhoods, Search
from vecinos.neighbors.representatives import medoid, representative
from vecinos.neighbors.rules.election import Election, Voting, class_statistics, warn_of_no_voter
from vecinos.neighbors.rules.ties import TIE_BREAKS
from vecinos.neighbors.rules.weights import refuse_negative
from vecinos.neighbors.rules.worked import MOST_VOTERS, work_election, work_out
from vecinos.neighbors.tuning.feature_weights import fit_labeled_metric
from vecinos.neighbors.validation import encode_labels
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import batches
from vecinos.runtime.threads import thread_count
from vecinos.search.choice import build_index
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table

_PROTOTYPES = ("nearest_to_mean", "mean", "medoid")
_INVERSES = Voting(weights="distance", tie_break=TIE_BREAKS["nearest"])


@parameters
class MinimumDistanceClassifier(Classifier, Estimator, kind="minimum_distance"):
    """Keep one prototype for each class, and predict the class of the nearest.

    Of equally near prototypes, the first in `classes_` wins. A prediction costs one distance for
    each class. Fitting takes linear time, or quadratic in the size of each class for medoids.

    Parameters
    ----------
    prototype : {"nearest_to_mean", "mean", "medoid"}, default="nearest_to_mean"
        The training row nearest the class's mean, the mean itself, or the row with the least
        total distance to its class. Categories, coordinates and precomputed distances have no
        mean: there the medoid stands in for the row nearest it, and "mean" is refused.
    metric, p, metric_params, categorical_features, n_jobs
        As in `NearestNeighbors`.
    feature_weights : array-like, "mutual_info" or "levels", default=None
        As in `KNeighborsClassifier`. Levels are judged by the error of 1-NN on all the rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    prototypes_ : array, sparse matrix or frame of shape (n_classes, n_features)
        In the order of `classes_`. Training rows come in the container that X came in.
    feature_weights_ : ndarray of shape (n_features,) or None
    n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from vecinos import MinimumDistanceClassifier
    >>> model = MinimumDistanceClassifier().fit([[0], [1], [5], [8], [9], [13]], list("aaabbb"))
    >>> model.prototypes_.tolist()
    [[1], [9]]
    >>> model.predict([[4], [6]]).tolist()
    ['a', 'b']
    """

    prototype: str = "nearest_to_mean"
    _: KW_ONLY
    metric: Any = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None
    categorical_features: Any = None
    feature_weights: Any = None
    n_jobs: int | None = None

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Choose each class's prototype."""
        check_choice("prototype", self.prototype, _PROTOTYPES)
        table, threads = as_table(X), thread_count(self.n_jobs)
        classes, codes = encode_labels(y, table.shape[0])
        metric, weights = fit_labeled_metric(self, table, codes)
        rows, sizes = metric.prepare(table), np.bincount(codes)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
        if self.prototype == "mean":
            self.prototypes_ = _means(metric, table, rows, members)
            kept = metric.prepare(self.prototypes_)
        else:
            choose = medoid if self.prototype == "medoid" else representative
            chosen = np.array([own[choose(metric, rows[own], threads)] for own in members])
            self.prototypes_, kept = take_rows(table, chosen), rows[chosen]
        check_columns(self, table, reset=True)
        self.classes_, self.feature_weights_ = classes, weights
        self._statistics = class_statistics(sizes, sizes.astype(np.float64), np.ones(len(sizes)))
        self._index = build_index(metric, kept)
        return self

    @snapshot
    def predict(self, X: Any) -> Array:
        """The class of the nearest prototype to each row of X."""
        queries, likeliest = self._queries(X), self._statistics.priors.argmax()
        distances, classes = self._index.nearest(queries, 1, threads=thread_count(self.n_jobs))
        warn_of_no_voter(int(np.count_nonzero(distances == np.inf)), "the class priors")
        return np.asarray(self.classes_[np.where(distances < np.inf, classes, likeliest)[:, 0]])

    @snapshot
    def predict_proba(self, X: Any) -> Floats:
        """The inverse distances to the prototypes, scaled to add up to 1."""
        queries, k, n_unanswered = self._queries(X), len(self.classes_), 0
        shares = np.empty((queries.shape[0], k))
        for part in batches(len(shares), 1 + SLOTS_AT_ONCE // k):
            _, election = self._elect(queries[part], "predict_proba")
            shares[part] = election.probabilities()
            n_unanswered += election.n_unanswered
        warn_of_no_voter(n_unanswered, "the class priors")
        return shares

    @snapshot
    def explain(self, X: Any) -> Explanation:
        """Each query's distance to every prototype, nearest first. See `Explanation`.

        Its `indices` are positions in `prototypes_`.
        """
        queries = self._queries(X)
        found, election = self._elect(queries, "explain")
        warn_of_no_voter(election.n_unanswered, "the class priors")
        reasons = np.full(queries.shape[0], "", object)
        told = explain_election(found, election, self.classes_, reasons)
        if found.rows.size > MOST_VOTERS:
            return told
        search = Search(len(told), [(np.arange(len(told)), found)])
        work = partial(work_election, _INVERSES, self._statistics, self.classes_)
        return replace(told, _worked=work_out(search, work))

    def _elect(self, queries: Rows, method: str) -> tuple[Neighborhoods, Election]:
        k = len(self.classes_)
        nearest = self._index.nearest(queries, k, threads=thread_count(self.n_jobs))
        refuse_negative(nearest.distances, method, "predict")
        labels = nearest.rows.clip(max=k - 1)[:, :, None]  # an empty slot gets any
        found = Neighborhoods(*nearest, labels)
        return found, Election(found, _INVERSES, self._statistics)

    def _queries(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self._index.metric.prepare(check_columns(self, X, reset=False))

    def _write_state(self) -> Record:
        rows = self._index.rows
        return {
            "classes": self.classes_,
            "class_sizes": self._statistics.sizes,
            "metric": self._index.metric.state(),
            "feature_weights": self.feature_weights_,
            "prototypes": write_table(self.prototypes_),
            "positions": rows.positions if isinstance(rows, MatrixRows) else None,
        }

    def _read_state(self, record: Record) -> None:
        self.classes_ = fields.classes(record)
        each, width = self.classes_.shape, self.n_features_in_
        self.feature_weights_ = fields.weights(record, "feature_weights", width)
        self.prototypes_ = read_table(record["prototypes"])
        require(self.prototypes_.shape == (*each, width), "the prototypes have the wrong shape")
        sizes = fields.positions(record, "class_sizes", shape=each)
        require(sizes.all(), "a class is empty")
        self._statistics = class_statistics(sizes, sizes.astype(np.float64), np.ones(each))
        metric = read_metric(record["metric"])
        rows = metric.prepare(self.prototypes_)
        if isinstance(rows, MatrixRows):
            rows.positions = fields.positions(record, "positions", width, each)
        self._index = build_index(metric, rows)

    def __sklearn_tags__(self) -> Any:
        return describe_input(super().__sklearn_tags__(), self.metric)


def _means(metric: Metric, table: Table, rows: Rows, members: list[Ints]) -> Table:
    """Each class's mean, in the user's units."""
    if metric.mean(rows[:1]) is None:
        raise InputError(
            f"prototype='mean' needs columns that can be averaged, which metric={metric.name!r} "
            "does not have here. Use prototype='medoid'."
        )
    if isinstance(metric, Mahalanobis):  # whose prepared rows are on other axes
        rows = as_numbers(table)
    return stack_rows([metric.mean(rows[own]) for own in members])
