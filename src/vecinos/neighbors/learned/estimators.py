"""The classifier and the regressor whose distance is learnt."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from vecinos.encoding.arguments import (
    check_count,
    check_flag,
    check_random_state,
    check_sample_weight,
)
from vecinos.encoding.columns import ColumnEncoder, fit_column_encoder, read_columns
from vecinos.encoding.containers import Table, check_columns, is_frame
from vecinos.neighbors.classifier_mixins import Classifier
from vecinos.neighbors.explanation import AdjustedExplanation
from vecinos.neighbors.learned.additive import Additive
from vecinos.neighbors.learned.model import Cases, LearnedModel, Tuning, normalized, points_of
from vecinos.neighbors.learned.terms import PARTS, Term, learn_terms
from vecinos.neighbors.learned.training import HeldOut, Training, as_cases
from vecinos.neighbors.rules.registry import RULES
from vecinos.neighbors.rules.rejection import Rejection, with_reject_label
from vecinos.neighbors.tuning.ranges import Ranges
from vecinos.neighbors.validation import (
    check_class_weight,
    check_groups,
    check_values,
    check_weighted_classes,
    encode_labels,
)
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import batches, progress
from vecinos.runtime.threads import serial_blas, thread_count
from vecinos.search.corpus import Corpus
from vecinos.search.index import Neighbors
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table

MOST_COLUMNS = 2000
_NUMBERS_AT_ONCE = 1 << 21  # bounds the memory of a batch of queries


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

    def _table(self, X: Any, reset: bool) -> Table:
        if sparse.issparse(X):
            raise InputError(f"{type(self).__name__} takes no sparse input. Pass X.toarray().")
        return check_columns(self, X, reset)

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
        terms = learn_terms(cases.cells, self._encoder.categorical, _date_columns(table))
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
        return self._encoder.encode(self._table(X, reset=False))

    @snapshot
    def embed(self, X: Any) -> Array:
        """A point for each row of X. The learnt distance is the Manhattan distance between them."""
        cells = self.encode(X)
        basis = self._model.query_basis(cells, thread_count(self.n_jobs))
        return points_of(basis, self._model.embedding)

    def _batches(self, X: Any, width: int = 1) -> Iterator[tuple[Any, Neighbors, Any, Floats]]:
        """The basis of some queries, their neighbours, those neighbours' shares and the answers."""
        check_is_fitted(self)
        model, k, threads = self._model, self.n_neighbors_, thread_count(self.n_jobs)
        cells = self._encoder.encode(self._table(X, reset=False))
        step = _NUMBERS_AT_ONCE // max(k * width, len(model.prior), model.embedding.shape[1])
        for part in batches(len(cells), max(1, step), self.verbose):
            basis = model.query_basis(cells[part], threads)
            found = model.nearest(basis, k, threads)
            shares = model.shares(found, model.tuning.sharpness)
            answers = model.answer(model.means(shares), model.trend(basis), model.tuning)
            yield basis, found, shares, answers

    def _write_state(self) -> Record:
        model, additive = self._model, self._model.additive
        return (
            model.cases._asdict()
            | model.tuning._asdict()
            | {
                "n_samples": self.n_samples_fit_,
                "categories": self._encoder.categories,
                "terms": [term._asdict() for term in model.terms],
                "embedding": write_table(model.embedding) if model.terms else None,
                "effects": additive and additive.effects,
                "intercept": additive and additive.intercept,
            }
        )

    def _read_state(self, record: Record) -> None:
        width, n_classes = self.n_features_in_, fields.count(record, "n_classes")
        self.n_samples_fit_ = fields.count(record, "n_samples", least=1)
        self._encoder = ColumnEncoder(
            [None if known is None else [*map(str, known)] for known in record["categories"]]
        )
        rows = fields.positions(record, "rows", self.n_samples_fit_)
        cells = fields.array(record, "cells", (len(rows), width), "f")
        read = partial(fields.positions, below=n_classes) if n_classes else fields.floats
        weights = fields.floats(record, "weights", rows.shape)
        cases = Cases(cells, read(record, "targets", shape=rows.shape), weights, rows, n_classes)
        terms = [_read_term(term, width) for term in record["terms"]]
        n_knots, additive = sum(len(term.knots) for term in terms), None
        if record["effects"] is not None:
            effects = fields.floats(record, "effects", (n_knots, max(1, n_classes)))
            intercept = fields.floats(record, "intercept", effects.shape[1:])
            additive = Additive(effects, intercept, n_classes > 0)
        embedding = read_table(record["embedding"]) if terms else sparse.csr_array((0, 1))
        tuning = Tuning(*(float(record[name]) for name in Tuning._fields))
        require(len(rows) and (weights > 0).all(), "a row weighs nothing")
        require(embedding.shape[0] == n_knots, "the distance is not that of the terms")
        require(len(self._encoder.categories) == width, "the categories are not the columns'")
        require(np.isfinite(tuning).all(), "the tuning is not finite")
        self._model = LearnedModel(cases, terms, embedding, additive, tuning)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@parameters
class LearnedNeighborsClassifier(Classifier, LearnedNeighbors, kind="learned_classifier"):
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
        table = self._table(X, reset=True)
        labels, codes = encode_labels(y, table.shape[0])
        weights = _weights(sample_weight, len(codes))
        check_weighted_classes(check_class_weight(self.class_weight), labels)
        present = np.unique(codes[weights > 0])
        self.classes_ = labels[present]
        self._learn(table, np.searchsorted(present, codes), len(present), weights, groups)
        self._answers()
        self._costs()
        return self

    def _answers(self) -> Array:
        """The classes and then, if queries can be rejected, the label for that."""
        if self.min_share is None:
            return np.asarray(self.classes_)
        Rejection(min_share=self.min_share).check(RULES["vote"], None, may_be_negative=False)
        return with_reject_label(self.classes_, self.reject_label)

    def _costs(self) -> Floats:
        class_weight = check_class_weight(self.class_weight)
        if class_weight == "balanced":
            return 1 / self._model.prior
        costs = np.array([(class_weight or {}).get(c, 1.0) for c in self.classes_.tolist()], float)
        if not costs.any():
            raise InputError("Every class has a weight of zero, so none can be predicted.")
        return np.asarray(costs / costs.max())

    def _is_rejected(self, probabilities: Floats) -> Bools:
        return np.asarray(probabilities.max(axis=1) < (self.min_share or 0))

    def _labels(self, probabilities: Floats) -> Array:
        codes = np.where(self._is_rejected(probabilities), -1, probabilities.argmax(axis=1))
        return np.asarray(self._answers()[codes])

    def _probabilities(self, X: Any) -> Iterator[Floats]:
        return (normalized(answers * self._costs()) for *_, answers in self._batches(X))

    @snapshot
    def predict(self, X: Any) -> Array:
        """The likeliest class of each row of X, or the reject label."""
        return np.concatenate([*map(self._labels, self._probabilities(X))])

    @snapshot
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: an array (queries, classes)."""
        return np.concatenate([*self._probabilities(X)])

    @snapshot
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A rejection counts as an error."""
        if self.min_share is None:
            return super().score(X, y, sample_weight)
        is_right = self.predict(X) == np.asarray(y, object).ravel()
        return float(np.average(is_right, weights=sample_weight))

    @snapshot
    def explain(self, X: Any) -> AdjustedExplanation:
        """The rows behind each prediction, and the adjustments. See `AdjustedExplanation`."""
        check_is_fitted(self)
        model, costs, parts = self._model, self._costs(), []
        for basis, found, shares, answers in self._batches(X, 4 * len(self.classes_)):
            scores, codes = normalized(answers * costs), model.cases.targets[found.rows]
            winners, rejected = scores.argmax(axis=1), self._is_rejected(scores)
            parts.append(
                _explained(model, found, shares, scores.max(axis=1), codes == winners[:, None])
                | {
                    "labels": self.classes_[codes],
                    "adjustments": model.adjustments(basis, shares, winners, costs),
                    "share": scores.max(axis=1),
                    "prediction": self._labels(scores),
                    "rejected": rejected,
                    "reason": np.where(rejected, "min_share", "").astype(object),
                    "_scores": scores,
                }
            )
        return _joined(parts)

    def _write_state(self) -> Record:
        return super()._write_state() | {"classes": self.classes_}

    def _read_state(self, record: Record) -> None:
        super()._read_state(record)
        self.classes_ = fields.classes(record)
        require(len(self.classes_) == self._model.cases.n_classes, "a class is missing")

    def _check_loaded(self) -> None:
        self._answers()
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
        table = self._table(X, reset=True)
        values = column_or_1d(
            check_values(y, table.shape[0]).reshape(np.asarray(y).shape), warn=True
        )
        weights = _weights(sample_weight, len(values))
        values = np.where(weights > 0, values, values[weights > 0][0])
        unit = float(np.abs(values).max()) or 1.0  # keeps the squares in range
        mean = np.average(values / unit, weights=weights)
        deviation = math.sqrt(np.average(np.square(values / unit - mean), weights=weights))
        self._mean, self._scale = unit * float(mean), unit * (deviation or 1.0)
        self._targets, self._ranges = values, None
        held_out = self._learn(
            table, (values / unit - mean) / (deviation or 1.0), 0, weights, groups
        )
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
        return np.concatenate([self._numbers(answers) for *_, answers in self._batches(X)])

    @snapshot
    def predict_interval(self, X: Any) -> Floats:
        """The low and the high end (queries, 2) of ranges that hold about nine values in ten."""
        check_is_fitted(self)
        if (ranges := self._ranges) is None:
            raise InputError(Argument("ranges"), " needs more than one training row")
        return np.concatenate(
            [
                ranges.around(self._numbers(answers), self._scale * self._model.spreads(shares))
                for *_, shares, answers in self._batches(X)
            ]
        )

    @snapshot
    def explain(self, X: Any) -> AdjustedExplanation:
        """The rows behind each prediction, and the adjustments. See `AdjustedExplanation`."""
        parts = []
        for basis, found, shares, answers in self._batches(X, 4):
            model, numbers, count = self._model, self._numbers(answers), len(answers)
            labels = self._targets[model.cases.rows[found.rows]]
            parts.append(
                _explained(model, found, shares, numbers, labels)
                | {
                    "labels": labels,
                    "adjustments": self._scale * model.adjustments(basis, shares),
                    "share": np.full(count, np.nan),
                    "prediction": numbers,
                    "rejected": np.zeros(count, bool),
                    "reason": np.full(count, "", object),
                    "_scores": np.empty((count, 0)),
                }
            )
        return _joined(parts)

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


def _date_columns(table: Table) -> Bools:
    if not is_frame(table) and table.dtype.kind not in "OM":
        return np.zeros(table.shape[1], bool)
    firsts = (column.values[:1] for column in read_columns(table))
    return np.array(
        [its.dtype.kind == "M" or isinstance(next(iter(its), 0), date) for its in firsts]
    )


def _read_term(record: Record, n_columns: int) -> Term:
    column, knots = fields.count(record, "column"), fields.floats(record, "knots")
    are_sound = len(knots) > 1 and (np.diff(knots) > 0).all()
    require(column < n_columns and record["part"] in PARTS and are_sound, "a term is out of range")
    return Term(column, record["part"], knots, float(record["median"]))


def _explained(
    model: LearnedModel, found: Neighbors, shares: Any, answers: Floats, votes: Array
) -> dict[str, Array]:
    """The fields that both estimators work out alike. `prior` still has the adjustments."""
    weights = shares.data.reshape(found.rows.shape)
    vote = (weights * votes).sum(axis=1)
    return {
        "indices": model.cases.rows[found.rows],
        "distances": found.distances,
        "weights": weights,
        "n_voters": np.full(len(weights), weights.shape[1]),
        "vote": vote,
        "prior": answers - vote,
    }


def _joined(parts: list[dict[str, Array]]) -> AdjustedExplanation:
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    whole["prior"] -= whole["adjustments"].sum(axis=1)
    return AdjustedExplanation(**whole)
