"""A fitted estimator with all that it takes to apply it to a table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_clusterer

from vecinos.encoding.vectors import Vectorizer
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.learned.estimators import LearnedNeighbors
from vecinos.neighbors.rules.rejection import Rejection, with_reject_label
from vecinos.neighbors.tie_groups import row_keys
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.storage.encoders import read_encoder, write_encoder
from vecinos.tables import Schema
from vecinos.workflow.model.distances import metric_name
from vecinos.workflow.model.encoding import Encoding

_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class FittedModel:
    """What a `TableModel` has learnt. Its estimator knows the classes as text.

    Attributes
    ----------
    lines : ndarray
        Each training row's line in its file, by which explanations name neighbours.
    class_sizes : dict
        For a classifier, the training rows of each class.
    class_values : ndarray or None
        Those classes as the training table had them, unless that was as text.
    radius : float
        For clusters, the largest distance from a training row to its centre.
    extents : ndarray or None
        What `extents_of` says of the training rows. The first release did not keep it.
    ids : list or None
        Each training row's id, which explanations give in place of its line. It is "" for a row
        that a selection dropped.
    groups : ndarray or None
        For a regressor, each training row's group as a number from 0.
    rows : ndarray or None
        Each training row's position in its table. Releases up to 0.2 did not keep it.
    """

    schema: Schema
    encoding: Encoding
    estimator: Any
    lines: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    class_sizes: dict[str, int] = field(default_factory=dict)
    class_values: Array | None = None
    radius: float = math.inf
    extents: Floats | None = None
    ids: list[str] | None = None
    groups: Ints | None = None
    rows: Ints | None = None

    @property
    def voter(self) -> Any:
        """The estimator that holds the neighbours, which is inside one that selects rows first."""
        return getattr(self.estimator, "classifier_", self.estimator)

    @property
    def settings(self) -> Any:
        """The same, with its arguments as they were given."""
        return getattr(self.estimator, "classifier", None) or self.estimator

    @property
    def kept(self) -> Ints | None:
        """The positions of the training rows that a selection kept, if there was one."""
        return getattr(self.estimator, "sample_indices_", None)

    @property
    def is_learned(self) -> bool:
        return isinstance(self.estimator, LearnedNeighbors)

    @property
    def has_learnt_weights(self) -> bool:
        return self.is_learned or isinstance(getattr(self.settings, "feature_weights", None), str)

    @property
    def may_reject(self) -> bool:
        return any(getattr(self.voter, name, None) is not None for name in Rejection._fields)

    @property
    def rare_class(self) -> str | None:
        """The smaller of two classes, if the model can rank rows by it. On a tie, the second."""
        sizes = self.class_sizes
        can_rank = len(sizes) == 2 and hasattr(self.estimator, "predict_proba")
        return min(reversed(sizes), key=sizes.__getitem__) if can_rank else None

    def facts(self) -> dict[str, Any]:
        """What every evaluation says of its model."""
        voter = self.voter
        facts = {
            "features": self.schema.names,
            "metric": "learned" if self.is_learned else metric_name(self.settings.metric),
            "target": None if is_clusterer(voter) else self.schema.target,
            "classes": [*self.class_sizes] or None,
            "n_neighbors": getattr(voter, "n_neighbors_", None),
            "n_clusters": getattr(voter, "n_clusters", None),
            "max_distance": getattr(voter, "max_distance", None),
            "kept": None if self.kept is None else len(self.kept),
        }
        return {key: value for key, value in facts.items() if value is not None}

    def predict(self, features: pl.DataFrame, verbose: bool = False) -> Array:
        return np.concatenate([*map(self.estimator.predict, self.batches(features, verbose))])

    def predict_proba(self, features: pl.DataFrame, verbose: bool = False) -> Floats:
        return np.concatenate([*map(self.estimator.predict_proba, self.batches(features, verbose))])

    def predict_ranked(
        self, features: pl.DataFrame, label: str | None, verbose: bool = False
    ) -> dict[str, Array]:
        """What a `Trial` needs: the predictions, and any probabilities that are worth testing.

        `shares` has each row's probability of the class `label`, and `confidence` its highest.
        """
        estimator, is_calibrated = self.estimator, self.is_learned and bool(self.class_sizes)
        if label is None and not is_calibrated:
            return {"predicted": self.predict(features, verbose)}
        classes, shares = np.asarray(estimator.classes_), self.predict_proba(features, verbose)
        if isinstance(estimator, KNeighborsClassifier | LearnedNeighbors) and not self.may_reject:
            found = {"predicted": classes[shares.argmax(axis=1)]}  # which saves a second search
        else:
            found = {"predicted": self.predict(features)}
        if label is not None:
            found["shares"] = shares[:, classes == label].sum(axis=1)
        if is_calibrated and not self.may_reject:
            found["confidence"] = shares.max(axis=1)
        return found

    def has_learnt(self, features: pl.DataFrame) -> Bools:
        """Which of these rows are, in all their features, among those that the model holds."""
        corpus = getattr(self.voter, "corpus_", None)
        if corpus is None or corpus.metric.is_pairwise:
            return np.zeros(len(features), bool)
        rows, prepare = corpus.rows, corpus.metric.prepare
        if self.is_learned:  # whose distance may be 0 between rows that differ
            rows, prepare = self.voter.encode(), self.voter.encode
        held = {*row_keys(rows)}
        return np.array(
            [key in held for X in self.batches(features) for key in row_keys(prepare(X))]
        )

    def batches(self, features: pl.DataFrame, verbose: bool = False) -> Iterator[Any]:
        """The encoded rows, in batches that bound memory and move a progress bar."""
        n_rows = features.height
        with progress("Predicting", n_rows, verbose and n_rows > _BATCH_ROWS) as advance:
            for batch in features.iter_slices(_BATCH_ROWS):
                yield self.encoding.apply(batch)
                advance(batch.height)

    def typed(self, labels: Array, rejects: bool, reject_label: Any) -> Array:
        """The estimator's labels in the type of the training table's, with room for rejections."""
        if (values := self.class_values) is None:
            return labels
        places = {label: at for at, label in enumerate(self.class_sizes)}
        distinct, which = np.unique(labels, return_inverse=True)
        codes = np.array([places.get(label, -1) for label in distinct.tolist()])
        if rejects or (codes < 0).any():
            if reject_label is None and -1 in values.tolist():
                reject_label = "rejected"
            values = with_reject_label(values, reject_label)
        return values.take(codes[which])

    def description(self) -> dict[str, Any]:
        """All but the estimator, as plain values and arrays."""
        vectorizer, text = self.encoding.vectorizer, self.encoding.text
        return {
            "schema": self.schema.to_json(),
            "columns": self.encoding.columns,
            "categories": self.encoding.categories,
            "vectorizer": vectorizer and vectorizer.to_json(),
            "text": text and write_encoder(text),
            "lines": self.lines.astype(np.int64),
            "class_sizes": [[*pair] for pair in self.class_sizes.items()],
            "class_values": self.class_values,
            "reach": self.radius,
            "extents": self.extents,
            "ids": self.ids,
            "groups": self.groups,
            "rows": self.rows,
            "dates": [*self.encoding.dates],
        }

    @classmethod
    def described(cls, estimator: Any, description: dict[str, Any]) -> Self:
        """The reverse of `description`. Damage raises KeyError, TypeError or ValueError."""
        vectorizer, text = description["vectorizer"], description["text"]
        encoding = Encoding(
            list(description["columns"]),
            None if vectorizer is None else Vectorizer.from_json(vectorizer),
            {name: [*map(str, seen)] for name, seen in dict(description["categories"]).items()},
            None if text is None else read_encoder(text, estimator.n_features_in_),
            hasattr(estimator, "sample_indices_"),
            tuple(description.get("dates", ())),
        )
        values, extents = description.get("class_values"), description.get("extents")
        groups, rows = description.get("groups"), description.get("rows")
        model = cls(
            Schema.from_json(description["schema"]),
            encoding,
            estimator,
            np.array(description["lines"], np.int64).ravel(),
            {str(label): int(size) for label, size in description["class_sizes"]},
            None if values is None else np.ravel(values),
            float(description["reach"]),
            None if extents is None else np.array(extents, np.float64),
            description.get("ids") and [*map(str, description["ids"])],
            None if groups is None else np.unique(np.ravel(groups), return_inverse=True)[1],
            None if rows is None else np.array(rows, np.int64).ravel(),
        )
        if not model._is_sound():
            raise InputError("the description does not go with the estimator")
        return model

    def _is_sound(self) -> bool:
        kept, encoding = self.kept, self.encoding
        rows = getattr(self.estimator, "n_samples_fit_", 0) if kept is None else kept.max() + 1
        return (
            {*encoding.columns, *encoding.categories, *encoding.dates} <= self.schema.types.keys()
            and len(self.lines) >= rows
            and (self.extents is None or self.extents.shape == (3, len(self.schema.types)))
            and (self.ids is None or len(self.ids) == len(self.lines))
            and (self.groups is None or len(self.groups) == len(self.lines) == rows)
            and (self.rows is None or len(self.rows) == len(self.lines))
            and is_classifier(self.estimator) == (min(self.class_sizes.values(), default=0) > 0)
            and (self.class_values is None or len(self.class_values) == len(self.class_sizes))
        )
