"""A fitted estimator with all that it takes to apply it to a table, and its file."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor

from vecinos.cli import console
from vecinos.encoding.text import Vectoriser, as_texts
from vecinos.encoding.vectors import Vectorizer
from vecinos.neighbors.rules.rejection import Rejection
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.tables import Schema

_BATCH_ROWS = 50_000


class Encoding(NamedTuple):
    """From a table's features to an estimator's X."""

    columns: list[str]
    vectorizer: Vectorizer | None  # None where the distance takes the columns as they are
    categories: dict[str, list[str]]  # as seen in training, to warn of new ones
    text: Vectoriser | None = None  # for one column of documents

    def apply(self, features: pl.DataFrame) -> Any:
        chosen = features[:, self.columns]
        if self.text is not None:
            return self.text.encode(as_texts(chosen.to_series()))
        return chosen if self.vectorizer is None else self.vectorizer.transform(chosen)


@dataclass(frozen=True)
class Model:
    """What --save writes and `vecinos predict` reads.

    Attributes
    ----------
    lines : ndarray
        Each training row's line in its file, by which explanations name neighbours.
    class_sizes : dict
        For a classifier, the training rows of each class.
    reach : float
        For clusters, the largest distance from a training row to its centre.
    """

    schema: Schema
    encoding: Encoding
    estimator: Any
    lines: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    class_sizes: dict[str, int] = field(default_factory=dict)
    reach: float = math.inf

    @property
    def task(self) -> str:
        if is_classifier(self.estimator):
            return "classify"
        return "regress" if is_regressor(self.estimator) else "cluster"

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
    def may_reject(self) -> bool:
        return any(getattr(self.voter, name, None) is not None for name in Rejection._fields)

    def facts(self) -> dict[str, Any]:
        """What every command's JSON says of its model."""
        voter = self.voter
        facts: dict[str, Any] = {"features": self.schema.names, "metric": self.settings.metric}
        if self.task == "cluster":
            return facts | {"n_clusters": len(voter.cluster_centers_)}
        optional = {
            "target": self.schema.target,
            "classes": [*self.class_sizes] or None,
            "n_neighbors": getattr(voter, "n_neighbors_", None),
            "max_distance": getattr(voter, "max_distance", None),
            "kept": None if self.kept is None else len(self.kept),
        }
        return facts | {key: value for key, value in optional.items() if value is not None}

    def explain(self, X: Any) -> Any:
        """For encoded rows. The neighbours are numbered among the kept rows."""
        if self.kept is not None and self.settings.metric == "precomputed":
            X = X[:, self.kept.tolist()]
        return self.voter.explain(X)

    def predict(self, features: pl.DataFrame, show: bool = False) -> Array:
        return self.map(self.estimator.predict, features, show)

    def map(
        self, function: Callable[[Any], Array], features: pl.DataFrame, show: bool = False
    ) -> Array:
        """A function of the encoded rows, in batches that bound memory and move a progress bar."""
        results = []
        show = show and features.height > _BATCH_ROWS and console.shows_progress()
        with progress("Predicting", features.height, show) as advance:
            for batch in features.iter_slices(_BATCH_ROWS):
                results.append(function(self.encoding.apply(batch)))
                advance(batch.height)
        return np.concatenate(results)

    def save(self, path: str) -> None:
        from vecinos.storage.files import save_with_description

        save_with_description(self.estimator, path, self.description())

    def description(self) -> dict[str, Any]:
        from vecinos.storage.encoders import write_encoder

        vectorizer, text = self.encoding.vectorizer, self.encoding.text
        return {
            "schema": self.schema.to_json(),
            "columns": self.encoding.columns,
            "categories": self.encoding.categories,
            "vectorizer": vectorizer and vectorizer.to_json(),
            "text": text and write_encoder(text),
            "lines": self.lines.astype(np.int64),
            "class_sizes": [[*pair] for pair in self.class_sizes.items()],
            "reach": self.reach,
        }

    @classmethod
    def load(cls, path: str) -> Self:
        from vecinos.storage.files import load_with_description

        estimator, description = load_with_description(path)
        if not hasattr(estimator, "predict"):
            raise InputError(
                f"{path!r} holds a {type(estimator).__name__}, which predicts nothing; "
                "see vecinos search and vecinos recommend"
            )
        if description is None:
            raise InputError(
                f"{path!r} was saved from Python, so it does not say how to read a table; "
                "use vecinos.load, or make a model with --save"
            )
        try:
            return cls.described(estimator, description)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path!r} has a damaged description of its table") from error

    @classmethod
    def described(cls, estimator: Any, description: dict[str, Any]) -> Self:
        from vecinos.storage.encoders import read_encoder

        schema, vectorizer = Schema.from_json(description["schema"]), description["vectorizer"]
        text = description["text"]
        encoding = Encoding(
            list(description["columns"]),
            None if vectorizer is None else Vectorizer.from_json(vectorizer),
            {name: [*map(str, seen)] for name, seen in dict(description["categories"]).items()},
            None if text is None else read_encoder(text, estimator.n_features_in_),
        )
        model = cls(
            schema,
            encoding,
            estimator,
            np.array(description["lines"], np.int64).ravel(),
            {str(label): int(size) for label, size in description["class_sizes"]},
            float(description["reach"]),
        )
        if not model._is_sound():
            raise InputError("the description does not go with the estimator")
        return model

    def _is_sound(self) -> bool:
        rows = (
            getattr(self.estimator, "n_samples_fit_", 0)
            if self.kept is None
            else self.kept.max() + 1
        )
        return (
            {*self.encoding.columns} <= self.schema.forms.keys()
            and len(self.lines) >= rows
            and (self.task == "classify") == (min(self.class_sizes.values(), default=0) > 0)
        )
