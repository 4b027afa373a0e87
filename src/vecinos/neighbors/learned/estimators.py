"""The classifier and the regressor whose distance is learnt."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from vecinos.encoding.arguments import (
    check_count,
    check_flag,
    check_random_state,
    check_sample_weight,
)
from vecinos.encoding.columns import ColumnEncoder, fit_column_encoder
from vecinos.encoding.containers import Table
from vecinos.neighbors.classifier_mixins import accuracy, accuracy_with_rejections
from vecinos.neighbors.explanation import AdjustedExplanation
from vecinos.neighbors.learned.explaining import explain_classes, explain_numbers, joined
from vecinos.neighbors.learned.model import Answered, Threshold, points_of
from vecinos.neighbors.learned.record import read_learned, write_learned
from vecinos.neighbors.learned.terms import date_columns, learn_terms
from vecinos.neighbors.learned.training import HeldOut, Training, as_cases
from vecinos.neighbors.rules.registry import RULES
from vecinos.neighbors.rules.rejection import Rejection, with_reject_label
from vecinos.neighbors.tuning.ranges import Ranges
from vecinos.neighbors.validation import (
    check_class_weight,
    check_dense,
    check_groups,
    check_values,
    check_weighted_classes,
    encode_labels,
)
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import serial_blas, thread_count
from vecinos.search.corpus import Corpus
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require

MOST_COLUMNS = 2000


@parameters
class LearnedNeighbors(Estimator):
    """What the two estimators share."""

    n_neighbors: int = 64
    _: KW_ONLY
    adjust: bool = True
    categorical_features: Any = None
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool = False

    def _learn(
        self, table: Table, targets: Array, n_classes: int, weights: Floats, groups: Any
    ) -> HeldOut | None:
        k, adjust = check_count("n_neighbors", self.n_neighbors), check_flag("adjust", self.adjust)
        if table.shape[1] > MOST_COLUMNS:
            limit = f"X has {table.shape[1]:,} columns, above the limit of {MOST_COLUMNS:,}"
            raise InputError(f"{limit} for a learned distance. Use the k-NN estimators.")
        self._encoder = fit_column_encoder(table, self.categorical_features)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        cases = as_cases(self._encoder.encode(table), targets, weights, n_classes, rng)
        tags = np.arange(len(cases.rows))
        if groups is not None:
            tags = check_groups(groups, len(targets))[cases.rows]
        terms = learn_terms(cases.cells, self._encoder.categorical, date_columns(table))
        training = Training(cases, terms, tags, rng, thread_count(self.n_jobs))
        # The order of BLAS's sums depends on its threads.
        with serial_blas(), progress("Learning", 4, bool(self.verbose)) as advance:
            self._model, held_out = training.run(k, adjust, advance)
        self.n_samples_fit_ = len(targets)
        return held_out

    @property
    def n_neighbors_(self) -> int:
        return min(check_count("n_neighbors", self.n_neighbors), len(self._model.cases.rows))

    @property
    def feature_weights_(self) -> Floats:
        return self._model.column_weights()

    @snapshot
    def training_rows(self, indices: Ints) -> list[Array]:
        """Each column's cells in some of the rows that `explain` lists. Dates count in seconds."""
        check_is_fitted(self)
        rows = self._model.cases.rows
        order = np.argsort(rows)
        cells = self._model.cases.cells[order[np.searchsorted(rows, indices, sorter=order)]]
        return self._encoder.decode(cells)

    @property
    def corpus_(self) -> Corpus:
        return self._model.corpus

    @snapshot
    def encode(self, X: Any = None) -> Floats:
        """The cells of X, or of the distinct training rows, as numbers and codes of categories."""
        check_is_fitted(self)
        if X is None:
            return self._model.cases.cells.copy()
        return self._encoder.encode(check_dense(self, X, reset=False))

    @snapshot
    def embed(self, X: Any) -> Array:
        """A point for each row of X. The learnt distance is the Manhattan distance between them."""
        cells = self.encode(X)
        basis = self._model.query_basis(cells, thread_count(self.n_jobs))
        return points_of(basis, self._model.embedding)

    def _batches(self, X: Any, width: int = 1) -> Iterator[Answered]:
        check_is_fitted(self)
        cells = self._encoder.encode(check_dense(self, X, reset=False))
        threads = thread_count(self.n_jobs)
        return self._model.answer_all(cells, self.n_neighbors_, threads, self.verbose, width)

    def _write_state(self) -> Record:
        table = {"n_samples": self.n_samples_fit_, "categories": self._encoder.categories}
        return write_learned(self._model) | table

    def _read_state(self, record: Record) -> None:
        self.n_samples_fit_ = fields.count(record, "n_samples", least=1)
        categories = [None if it is None else [*map(str, it)] for it in record["categories"]]
        require(len(categories) == self.n_features_in_, "the categories are not the columns'")
        self._encoder = ColumnEncoder(categories)
        self._model = read_learned(record, self.n_samples_fit_, self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@parameters
class LearnedNeighborsClassifier(ClassifierMixin, LearnedNeighbors, kind="learned_classifier"):
    """Classify by the nearest rows under a learnt distance, adjusted for how the query differs.

    It takes numbers, categories, dates and missing cells as they are, and needs no tuning. A seed
    gives the same answers on any number of threads, and no probability is exactly 0.

    Parameters
    ----------
    n_neighbors : int, default=64
        The rows that vote, with weights that fall exponentially with their distance.
    adjust : bool, default=True
        Whether an additive model corrects the vote, column by column. With over 100 classes there
        is none.
    class_weight : dict or "balanced", default=None
        A factor on each class's probability. "balanced" is inverse to the class's share.
    min_share : float, default=None
        Reject unless the likeliest class has this probability.
    reject_label : scalar, default=None
        As in `KNeighborsClassifier`.
    random_state : int, RandomState or None, default=0
        Draws the rows that the distance is learnt on.
    categorical_features, n_jobs, verbose
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_weights_ : ndarray of shape (n_features,)
        Each column's share of the distance between two rows drawn at random.
    n_neighbors_, n_samples_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from vecinos import LearnedNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LearnedNeighborsClassifier().fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2], [6.7, 3.0, 5.8, float("nan")]]).tolist()
    [0, 2]
    """

    _: KW_ONLY
    class_weight: Any = None
    min_share: float | None = None
    reject_label: Any = None

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the distance and the adjustment, and hold the rows.

        Rows that share one of `groups`, such as a patient, are never used to predict one another
        while learning. A row of weight 0 is left out.
        """
        table = check_dense(self, X, reset=True)
        labels, codes = encode_labels(y, table.shape[0])
        weights = _weights(sample_weight, len(codes))
        check_weighted_classes(check_class_weight(self.class_weight), labels)
        present = np.unique(codes[weights > 0])
        self.classes_ = labels[present]
        self._learn(table, np.searchsorted(present, codes), len(present), weights, groups)
        self._threshold()
        self._costs()
        return self

    def _threshold(self) -> Threshold:
        if self.min_share is None:
            return Threshold(self.classes_)
        Rejection(min_share=self.min_share).check(RULES["vote"], None, may_be_negative=False)
        return Threshold(with_reject_label(self.classes_, self.reject_label), self.min_share)

    def _costs(self) -> Floats:
        class_weight = check_class_weight(self.class_weight)
        if class_weight == "balanced":
            return 1 / self._model.prior
        costs = np.array([(class_weight or {}).get(c, 1.0) for c in self.classes_.tolist()], float)
        if not costs.any():
            raise InputError("Every class has a weight of zero, so none can be predicted.")
        return np.asarray(costs / costs.max())

    def _probabilities(self, X: Any) -> Iterator[Floats]:
        return (batch.probabilities(self._costs()) for batch in self._batches(X))

    @snapshot
    def predict(self, X: Any) -> Array:
        """The likeliest class of each row of X, or the reject label."""
        return np.concatenate([self._threshold().labels(part) for part in self._probabilities(X)])

    @snapshot
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: an array (queries, classes)."""
        return np.concatenate([*self._probabilities(X)])

    @snapshot
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A rejection counts as an error, except where y holds the reject label."""
        predicted = self.predict(X)
        if self.min_share is None:
            return accuracy(predicted, y, sample_weight)
        reject_label = self._threshold().answers[-1]
        return accuracy_with_rejections(predicted, y, sample_weight, self.classes_, reject_label)

    @snapshot
    def explain(self, X: Any) -> AdjustedExplanation:
        """The rows behind each prediction, and the adjustments. See `AdjustedExplanation`."""
        check_is_fitted(self)
        classes, costs, threshold = self.classes_, self._costs(), self._threshold()
        batches = self._batches(X, 4 * len(classes))
        return joined(
            [explain_classes(self._model, batch, classes, costs, threshold) for batch in batches]
        )

    def _write_state(self) -> Record:
        return super()._write_state() | {"classes": self.classes_}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        self.classes_ = fields.classes(record)
        require(len(self.classes_) == self._model.cases.n_classes, "a class is missing")

    def _check_loaded(self) -> None:
        self._threshold()
        self._costs()


class LearnedNeighborsRegressor(RegressorMixin, LearnedNeighbors, kind="learned_regressor"):
    """Predict a number from the nearest rows under a learnt distance, as a valuer does.

    The mean of comparable rows is adjusted, column by column, for how the query differs from them.
    If no target is negative, neither is a prediction.

    Parameters
    ----------
    n_neighbors, adjust, categorical_features, random_state, n_jobs, verbose
        As in `LearnedNeighborsClassifier`.

    Attributes
    ----------
    feature_weights_, n_neighbors_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `LearnedNeighborsClassifier`.

    Examples
    --------
    >>> from vecinos import LearnedNeighborsRegressor
    >>> areas = [[area] for area in range(40, 140, 2)]
    >>> model = LearnedNeighborsRegressor().fit(areas, [3 * area for (area,) in areas])
    >>> model.predict([[75]]).round().tolist()
    [225.0]
    """

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the distance and the adjustment, as `LearnedNeighborsClassifier.fit` does."""
        table = check_dense(self, X, reset=True)
        values = check_values(y, table.shape[0])
        if values.shape[1] > 1:
            raise InputError(f"y should be a 1d array, but it has {values.shape[1]} columns.")
        values = column_or_1d(values.reshape(np.asarray(y).shape), warn=True)
        weights = _weights(sample_weight, len(values))
        values = np.where(weights > 0, values, values[weights > 0][0])
        unit = float(np.abs(values).max()) or 1.0  # keeps the squares in range
        mean = np.average(values / unit, weights=weights)
        deviation = math.sqrt(np.average(np.square(values / unit - mean), weights=weights))
        self._mean, self._scale = unit * float(mean), unit * (deviation or 1.0)
        self._targets, self._ranges = values, None
        standardized = (values / unit - mean) / (deviation or 1.0)
        held_out = self._learn(table, standardized, 0, weights, groups)
        if held_out is not None:
            truth = values[self._model.cases.rows[held_out.cases]]
            errors = np.abs(self._numbers(held_out.answers) - truth)
            spreads = self._scale * self._model.spreads(held_out.shares)
            self._ranges = Ranges.holding(errors, spreads, values)
        return self

    def _numbers(self, answers: Floats) -> Floats:
        numbers = self._mean + self._scale * answers[:, 0]
        return numbers.clip(0) if self._targets.min() >= 0 else numbers

    @snapshot
    def predict(self, X: Any) -> Floats:
        """The prediction for each row of X."""
        return np.concatenate([self._numbers(batch.answers) for batch in self._batches(X)])

    @snapshot
    def predict_interval(self, X: Any) -> Floats:
        """The low and the high end (queries, 2) of ranges that hold about nine values in ten."""
        check_is_fitted(self)
        if (ranges := self._ranges) is None:
            raise InputError(Argument("ranges"), " needs more than one training row")
        parts = [
            ranges.around(self._numbers(answers), self._scale * self._model.spreads(shares))
            for *_, shares, answers in self._batches(X)
        ]
        return np.concatenate(parts)

    @snapshot
    def explain(self, X: Any) -> AdjustedExplanation:
        """The rows behind each prediction, and the adjustments. See `AdjustedExplanation`."""
        parts = []
        for batch in self._batches(X, 4):
            predicted = self._numbers(batch.answers)
            parts.append(explain_numbers(self._model, batch, self._targets, self._scale, predicted))
        return joined(parts)

    def _write_state(self) -> Record:
        scaling = {"y": self._targets, "mean": self._mean, "scale": self._scale}
        return super()._write_state() | scaling | {"ranges": self._ranges and [*self._ranges]}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        self._targets = fields.floats(record, "y", (self.n_samples_fit_,))
        self._mean, self._scale = float(record["mean"]), float(record["scale"])
        self._ranges = record["ranges"] and Ranges(*map(float, record["ranges"]))
        require(not self._model.cases.n_classes, "a regressor has classes")


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = check_sample_weight(sample_weight, n_rows)
    if weights is not None and not weights.any():
        raise InputError("Every row has a weight of zero, so none can be a neighbour.")
    return np.ones(n_rows) if weights is None else weights / weights.max()
