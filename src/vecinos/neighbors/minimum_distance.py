"""The minimum-distance classifier."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_choice
from vecinos.encoding.columns import as_numbers
from vecinos.encoding.containers import Table, check_columns, stack_rows, take_rows
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.precomputed import MatrixRows
from vecinos.metrics.standardized import Mahalanobis
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.classifier_mixins import Classifier
from vecinos.neighbors.decisions import Classification
from vecinos.neighbors.explanation import Explanation
from vecinos.neighbors.neighborhoods import SLOTS_AT_ONCE, Batch, Neighborhoods, Search
from vecinos.neighbors.representatives import medoid, representative
from vecinos.neighbors.rules.weights import refuse_negative
from vecinos.neighbors.rules.worked import deferred, work_out
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.tuning.labeled_metric import LabeledMetricEstimator
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import batches
from vecinos.runtime.threads import thread_count
from vecinos.search.choice import build_index
from vecinos.storage import fields
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table

_PROTOTYPES = ("nearest_to_mean", "mean", "medoid")
_VOTER = KNeighborsClassifier(weights="distance", tie_break="nearest")  # how prototypes are scored


@parameters
class MinimumDistanceClassifier(Classifier, LabeledMetricEstimator, kind="minimum_distance"):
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
    metric_ : object
        The fitted distance, which other estimators accept as `metric`.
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

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Choose each class's prototype."""
        check_choice("prototype", self.prototype, _PROTOTYPES)
        threads = thread_count(self.n_jobs)
        table, codes = self._fit_metric(X, y)
        metric, rows, sizes = self.metric_, self.metric_.prepare(table), np.bincount(codes)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
        if self.prototype == "mean":
            self.prototypes_ = _means(metric, table, rows, members)
            kept = metric.prepare(self.prototypes_)
        else:
            choose = medoid if self.prototype == "medoid" else representative
            chosen = np.array([own[choose(metric, rows[own], threads)] for own in members])
            self.prototypes_, kept = take_rows(table, chosen), rows[chosen]
        self._hold(kept, sizes)
        return self

    def _hold(self, prototypes: Rows, class_sizes: Ints) -> None:
        weights = class_sizes.astype(np.float64)
        self._labels = Labels(self.classes_[:, None], weights, sizes=class_sizes)
        self._index = build_index(self.metric_, prototypes)

    def _decision(self) -> Classification:
        return Classification(_VOTER, self._labels, None)

    @snapshot
    def predict(self, X: Any) -> Array:
        """The class of the nearest prototype to each row of X."""
        queries, likeliest = self._queries(X), self._labels.statistics[0].priors.argmax()
        distances, classes = self._index.nearest(queries, 1, threads=thread_count(self.n_jobs))
        self._decision().warn_of_no_voter(int(np.count_nonzero(distances == np.inf)))
        return np.asarray(self.classes_[np.where(distances < np.inf, classes, likeliest)[:, 0]])

    @snapshot
    def predict_proba(self, X: Any) -> Floats:
        """The inverse distances to the prototypes, scaled to add up to 1."""
        search = self._search(X, "predict_proba")
        return self._decision().shares(search)

    @snapshot
    def explain(self, X: Any) -> Explanation:
        """Each query's distance to every prototype, nearest first. See `Explanation`.

        Its `indices` are positions in `prototypes_`.
        """
        search, decision = self._search(X, "explain").held(), self._decision()
        told, tables = decision.explain(search), partial(work_out, search, decision.work)
        return replace(told, _worked=deferred(tables, *told.indices.shape))

    def _search(self, X: Any, method: str) -> Search:
        """Every prototype is a neighbour of every query."""
        queries, k, threads = self._queries(X), len(self.classes_), thread_count(self.n_jobs)

        def batch(part: slice) -> Batch:
            nearest = self._index.nearest(queries[part], k, threads=threads)
            refuse_negative(nearest.distances, method, "predict")
            labels = nearest.rows.clip(max=k - 1)[:, :, None]  # an empty slot gets any
            return np.arange(part.start, part.stop), Neighborhoods(*nearest, labels)

        parts = batches(queries.shape[0], 1 + SLOTS_AT_ONCE // k)
        return Search(queries.shape[0], map(batch, parts), threads)

    def _queries(self, X: Any) -> Rows:
        check_is_fitted(self)
        return self.metric_.prepare(check_columns(self, X, reset=False))

    def _write_state(self) -> Record:
        rows = self._index.rows
        return super()._write_state() | {
            "class_sizes": self._labels.statistics[0].sizes,
            "prototypes": write_table(self.prototypes_),
            "positions": rows.positions if isinstance(rows, MatrixRows) else None,
        }

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        each, width = self.classes_.shape, self.n_features_in_
        self.prototypes_ = read_table(record["prototypes"])
        require(self.prototypes_.shape == (*each, width), "the prototypes have the wrong shape")
        sizes = fields.positions(record, "class_sizes", shape=each)
        require(sizes.all(), "a class is empty")
        rows = self.metric_.prepare(self.prototypes_)
        if isinstance(rows, MatrixRows):
            rows.positions = fields.positions(record, "positions", width, each)
        self._hold(rows, sizes)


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
