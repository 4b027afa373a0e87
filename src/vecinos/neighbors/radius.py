"""Classification and regression by all the training rows within a radius."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Generic, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.arguments import check_choice
from vecinos.neighbors.classifier_mixins import Classifier, NeighborsClassifier
from vecinos.neighbors.decisions import class_shares, elect, weighted_means
from vecinos.neighbors.neighborhoods import Batch, Search
from vecinos.neighbors.predictor import TargetsType
from vecinos.neighbors.rules.election import Voting, check_voting
from vecinos.neighbors.rules.rejection import with_reject_label
from vecinos.neighbors.rules.ties import TIE_BREAKS
from vecinos.neighbors.rules.weights import Weights
from vecinos.neighbors.targets import Labels, Targets, Values
from vecinos.neighbors.validation import check_labels
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import warn
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.heap import NO_ROW
from vecinos.search.index import Balls, Neighbors
from vecinos.search.radius import RadiusEstimator, check_radius
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record

_WEIGHTS = ("uniform", "distance", "inverse_square", "dudani")  # those that need no k
_TIE_BREAKS = tuple(name for name, tie_break in TIE_BREAKS.items() if not tie_break.is_random)


class RadiusPredictor(MultiOutputMixin, RadiusEstimator, Generic[TargetsType]):
    """A subclass has the parameter `weights` too."""

    _targets: TargetsType

    def _voting(self) -> Voting:
        if not (self.weights is None or callable(self.weights)):
            check_choice("weights", self.weights, _WEIGHTS)
        check_radius(self.radius, self.metric)
        return check_voting(self.weights, include_ties=False)

    def _search(self, X: Any) -> Search:
        corpus, threads = self.corpus_, thread_count(self.n_jobs)
        corpus, queries, skip = corpus.leaving_out() if X is None else (corpus, *self._queries(X))
        found = corpus.within(
            queries, self.radius, threads=threads, skip=skip, verbose=self.verbose
        )
        batches = (batch for balls in found for batch in _neighborhoods(balls, self._targets))
        return Search(queries.shape[0], batches, threads)

    def _write_state(self) -> Record:
        return self._corpus.write() | self._targets.write()


def _neighborhoods(balls: Balls, targets: Targets) -> Iterator[Batch]:
    """Balls of like size go together, so that padding at most doubles their slots."""
    magnitudes = np.frexp(balls.counts)[1]
    for magnitude in np.unique(magnitudes):
        chosen = magnitudes == magnitude
        counts, theirs = balls.counts[chosen], chosen.repeat(balls.counts)
        used = np.arange(max(1, counts.max())) < counts[:, None]
        distances, rows = np.full(used.shape, np.inf), np.full(used.shape, NO_ROW)
        distances[used], rows[used] = balls.distances[theirs], balls.rows[theirs]
        order = np.arange(len(rows))[:, None], np.lexsort((rows, distances))
        yield balls.queries[chosen], targets.gather(Neighbors(distances[order], rows[order]))


@parameters
class RadiusNeighborsClassifier(
    NeighborsClassifier, Classifier, RadiusPredictor[Labels], kind="radius_classifier"
):
    """Classify by the vote of the training rows within a radius.

    A drop-in for scikit-learn's class of the same name.

    Parameters
    ----------
    radius : float, default=1.0
        Rows at exactly this distance vote too.
    weights, tie_break
        As in `KNeighborsClassifier`, except for weights by rank and `tie_break="random"`.
    outlier_label : a label, a list with one for each output, or "most_frequent", default=None
        The answer to a query that has no voter. With None, such a query is an error.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, categorical_features, \
feature_weights, verbose
        As in `NearestNeighbors`, whose attributes it has too, except `ids_`.

    Attributes
    ----------
    classes_, outputs_2d_
        As in `KNeighborsClassifier`.
    outlier_label_ : list with a label for each output, or None

    Examples
    --------
    >>> from vecinos import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(2, outlier_label=-1).fit([[0], [1], [5]], [7, 7, 8])
    >>> model.predict([[2], [6], [20]])
    array([ 7,  8, -1])
    """

    radius: float = 1.0
    _: KW_ONLY
    weights: Weights = "uniform"
    outlier_label: Any = None
    tie_break: str = "mean_distance"

    def _voting(self) -> Voting:
        check_choice("tie_break", self.tie_break, _TIE_BREAKS)
        return super()._voting()._replace(tie_break=TIE_BREAKS[self.tie_break])

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Hold the rows of X and their classes. `y` may have several columns."""
        self._voting()
        table = self._training_table(X)
        labels = check_labels(y, table.shape[0])
        self._fit_corpus(table, labels, self.feature_weights)
        self._targets = Labels(labels)
        self._choices()
        return self

    @property
    @snapshot
    def outlier_label_(self) -> list[Any] | None:
        check_is_fitted(self)
        label, targets = self.outlier_label, self._targets
        if label is None:
            return None
        if isinstance(label, str) and label == "most_frequent":
            outputs = zip(targets.classes, targets.statistics, strict=True)
            return [classes[statistics.sizes.argmax()] for classes, statistics in outputs]
        if np.array(label, object).shape not in ((), (targets.n_outputs,)):
            raise InputError(f"outlier_label must be a label, or one for each output: {label!r}.")
        return list(label) if np.ndim(label) else [label] * targets.n_outputs

    def _choices(self) -> list[Array]:
        """For each output, its classes and then any outlier label."""
        if (labels := self.outlier_label_) is None:
            return self._targets.classes
        return [
            np.append(classes, classes[classes == label])
            if label in classes.tolist()
            else with_reject_label(classes, label)
            for classes, label in zip(self._targets.classes, labels, strict=True)
        ]

    def _check_outliers(self, n_outliers: int) -> None:
        if n_outliers and self.outlier_label is None:
            problem = f"No neighbors found for {n_outliers} of the queries. Raise "
            raise InputError(
                problem, Argument("radius"), ", or set ", Argument("outlier_label"), "."
            )

    @snapshot
    def predict(self, X: Any) -> Array:
        """The class of each row of X. With None, each training row is classified by the others."""
        choices, statistics = self._choices(), self._targets.statistics
        labels, n_outliers = elect(
            self._search(X), self._voting(), statistics, choices, lambda vote: ~vote.answered
        )
        self._check_outliers(n_outliers)
        return labels

    @snapshot
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote: an array (queries, classes), or one for each output.

        A query that has no voter gets 1 for the outlier label, or all 0 if that is no class.
        """
        outputs = zip(self._choices(), self._targets.statistics, strict=True)
        statistics = [  # whose priors are what a query without a voter gets
            each._replace(priors=1.0 * (choices[: len(each.sizes)] == choices[-1]))
            for choices, each in outputs
        ]
        shares, n_outliers = class_shares(self._search(X), self._voting(), statistics)
        self._check_outliers(n_outliers)
        if n_outliers and not all(each.priors.any() for each in statistics):
            warn(f"The outlier label is no class, so {n_outliers} queries got probabilities of 0.")
        return self._by_output(shares)

    def _read_state(self, record: Record) -> None:
        self._targets = Labels.read(record, len(self._read_corpus(record)))


@parameters
class RadiusNeighborsRegressor(RegressorMixin, RadiusPredictor[Values], kind="radius_regressor"):
    """Predict the weighted mean of the targets of the training rows within a radius.

    A drop-in for scikit-learn's class of the same name. A query that has no such row gets NaN, and
    a warning. The parameters are as in `RadiusNeighborsClassifier`.
    """

    radius: float = 1.0
    _: KW_ONLY
    weights: Weights = "uniform"

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Hold the rows of X and their targets. `y` may have several columns."""
        self._voting()
        table = self._training_table(X)
        self._targets = Values.of(y, table.shape[0])
        self._fit_corpus(table, None, self.feature_weights)
        return self

    @snapshot
    def predict(self, X: Any) -> Floats:
        """The prediction for each row of X; with None, for each training row from the others."""
        search, nothing = self._search(X), np.full(self._targets.n_outputs, np.nan)
        means, n_unanswered = weighted_means(search, self._voting(), nothing)
        if n_unanswered:
            warn(f"{n_unanswered} of the queries have no neighbors within the radius, and got NaN.")
        return self._targets.shaped_as_y(means)

    def _read_state(self, record: Record) -> None:
        self._targets = Values.read(record, len(self._read_corpus(record)))
