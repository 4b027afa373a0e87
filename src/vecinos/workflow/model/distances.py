"""Which distance a table gets, and how its columns are encoded for that distance."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.encoding.arguments import as_list, check_flag
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.encoding.ngrams import NgramEncoder, holders_of
from vecinos.encoding.text import as_texts, learn_text
from vecinos.encoding.vectors import Vectorizer, fit_vectorizer
from vecinos.metrics.base import Metric
from vecinos.metrics.fitting import declared
from vecinos.metrics.registry import metric_class
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.model.encoding import Encoding, holds_dates
from vecinos.workflow.model.options import DistanceOptions
from vecinos.workflow.model.training_data import TrainingData, column_of, one_of

TEXT_METRIC = "cosine"
_LEARNT_WEIGHTS = ("mutual_info", "levels")


@dataclass(frozen=True)
class TableDistance:
    """A distance between a table's rows, with nothing learnt yet.

    Attributes
    ----------
    arguments : dict
        `metric`, and any other distance arguments, with `feature_weights` by the table's column.
    scale : bool
        Whether numbers are divided by their deviation.
    """

    arguments: dict[str, Any]
    scale: bool

    @property
    def name(self) -> str:
        return metric_name(self.arguments["metric"])

    @property
    def kind(self) -> type[Metric]:
        return declared(self.arguments["metric"])

    def fit(self, data: TrainingData) -> tuple[Encoding, dict[str, Any]]:
        """The encoding learnt from these rows, and an estimator's arguments for its output."""
        schema, arguments = data.schema, dict(self.arguments)
        categories = {
            name: column_of(data.X, name).drop_nulls().unique().sort().to_list()
            for name in schema.categorical
        }
        columns, vectorizer = schema.names, None
        if self.kind.is_pairwise:
            columns = np.take(columns, data.rows).tolist()
        elif not (self.kind.takes_categories or schema.vectors):
            vectorizer = self._vectorizer(data)
            if isinstance(weights := arguments.get("feature_weights"), list):
                arguments["feature_weights"] = np.take(weights, vectorizer.sources).tolist()
        elif schema.categorical:
            arguments["categorical_features"] = schema.categorical
        return Encoding(columns, vectorizer, categories), arguments

    def _vectorizer(self, data: TrainingData) -> Vectorizer:
        if self.kind.in_radians:
            return Vectorizer([None] * 2, [None] * 2, [0.0] * 2, [math.degrees(1)] * 2)
        vectorizer = fit_vectorizer(
            data.X,
            data.schema.categorical,
            scale=self.scale,
            center=self.kind.may_center,
            fill=not self.kind.takes_missing,
        )
        takes_sparse = self.kind.takes_sparse and not callable(self.arguments["metric"])
        return vectorizer.sparse_if_wide() if takes_sparse else vectorizer


@dataclass(frozen=True)
class LearnedDistance(TableDistance):
    """The one that a learned estimator finds for itself, from the columns as they are."""

    arguments: dict[str, Any] = field(default_factory=lambda: {"metric": "gower"})  # takes the same
    scale: bool = True

    def fit(self, data: TrainingData) -> tuple[Encoding, dict[str, Any]]:
        encoding, types = super().fit(data)[0], data.schema.types
        dates = (name for name in types if types[name].kind == "date" and holds_dates(data.X[name]))
        categorical = data.schema.categorical or None
        return encoding._replace(dates=tuple(dates)), {"categorical_features": categorical}


class _CachingEncoder(EmbeddingEncoder):
    """A model learns nothing from the rows, so every fold can share the training texts' vectors."""

    def __init__(self, model: Any, texts: list[str], verbose: bool) -> None:
        super().__init__(model, verbose=verbose)
        self._vectors = dict(zip(texts, super().encode(texts), strict=True))

    def encode(self, texts: Sequence[str]) -> Array:
        if all(text in self._vectors for text in texts):
            return np.array([self._vectors[text] for text in texts])
        return super().encode(texts)


@dataclass(frozen=True)
class TextDistance(TableDistance):
    """The cosine distance between the documents of one column.

    Attributes
    ----------
    only_shared : bool
        Whether to leave out the n-grams that one document alone has. They draw no two documents
        together, and a model of clusters, which holds no document, would disclose them.
    """

    embedding: EmbeddingEncoder | None = None
    only_shared: bool = False

    def fit(self, data: TrainingData) -> tuple[Encoding, dict[str, Any]]:
        encoder = self.embedding or self._ngrams(as_texts(data.X.to_series()))
        return Encoding(data.schema.names, None, {}, encoder), self.arguments

    def _ngrams(self, texts: list[str]) -> NgramEncoder:
        encoder, vectors = learn_text(texts, None)
        assert isinstance(encoder, NgramEncoder)
        if not self.only_shared:
            return encoder
        is_shared = holders_of(vectors) > 1
        if not is_shared.any():
            raise InputError("no two documents have a word, or a part of one, in common")
        return encoder.only(is_shared)


def text_distance(data: TrainingData, text_model: Any, verbose: bool) -> TextDistance:
    note(f"cosine distance between {describe_vectors(text_model)}")
    texts = as_texts(data.X.to_series())
    embedding = None if text_model is None else _CachingEncoder(text_model, texts, verbose)
    return TextDistance({"metric": TEXT_METRIC}, False, embedding)


def describe_vectors(text_model: Any) -> str:
    if text_model is None:
        return "TF-IDF vectors of character n-grams"
    return f"the embeddings of {EmbeddingEncoder(text_model).model!r}"


def refuse_for_text(given: Container[str], column: str) -> None:
    """`given` has the names of the arguments that the user has set."""
    for name in "metric", "p", "metric_params", "feature_weights", "features", "keep":
        if name in given:
            text = f"{quote(column)} is compared as text, so "
            raise InputError(text, Argument(name), " does not apply")


def metric_name(metric: Any) -> str:
    return metric if isinstance(metric, str) else getattr(metric, "__name__", "custom")


def choose_distance(data: TrainingData, options: DistanceOptions) -> TableDistance:
    """Decide what the options leave open, and say so."""
    metric, p, scale = options.metric, options.p, check_flag("scale", options.scale)
    if metric is None:
        metric = "minkowski" if p is not None else _default_metric(data, scale)
    if not callable(metric):
        metric = metric_class(metric).name
    kind, name = declared(metric), metric_name(metric)
    if p is not None and kind is not metric_class("minkowski"):
        power = Argument("metric", "minkowski")
        raise InputError(Argument("p"), " is the power of ", power, f", not of {name}")
    _check_columns(kind, name, data)
    has_numbers = len(data.schema.categorical) < data.X.width and not data.schema.vectors
    if not scale and not (has_numbers and kind.may_scale and not kind.scales_columns):
        note(Argument("scale", False), f" has no effect on the {name} distance of these columns")
    weights = _feature_weights(options.feature_weights, data)
    optional = {"p": p, "metric_params": options.metric_params, "feature_weights": weights}
    arguments = {key: value for key, value in optional.items() if value is not None}
    distance = TableDistance({"metric": metric} | arguments, scale and kind.may_scale)
    if data.schema.vectors:
        note(f"{name} distance between the vectors as they are")
        return replace(distance, scale=False)
    note(f"{name} distance{_treatment(distance, data)}")
    return distance


def checked_weight(value: Any, argument: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        need = "where it needs a number, 0 or more"
        raise InputError(Argument(argument), f" has {quote(value)} {need}")
    return float(value)


def _default_metric(data: TrainingData, scale: bool) -> str:
    if data.schema.vectors:
        return TEXT_METRIC
    if not scale or not (data.schema.categorical or _missing(data)):
        return "euclidean"
    return "hvdm" if data.has_classes else "heom"


def _missing(data: TrainingData) -> int:
    return sum(column.null_count() for column in data.X)


def _check_columns(kind: type[Metric], name: str, data: TrainingData) -> None:
    X, categorical, metric = data.X, data.schema.categorical, Argument("metric", name)
    if kind.needs_labels and not data.has_classes:
        raise InputError(metric, " needs classes; use heom or gower")
    if data.schema.vectors and (kind.is_pairwise or kind.in_radians):
        raise InputError(metric, " needs columns of numbers, not one of vectors")
    if kind.is_pairwise and (categorical or X.width != len(data.table)):
        raise InputError(
            metric,
            f" needs a column of distances for each of the {len(data.table):,} rows, in their "
            f"order, but has {count(X.width, 'feature')}",
        )
    if kind.in_radians and (
        X.width != 2 or categorical or _missing(data) or (abs(X.to_series().to_numpy()) > 90).any()
    ):
        need = " needs two columns with no missing values, latitude and then longitude in degrees"
        raise InputError(metric, need, see("features"))


def _feature_weights(weights: Any, data: TrainingData) -> str | list[float] | None:
    argument, names = "feature_weights", data.schema.names
    if weights is None:
        return None
    if data.schema.vectors:
        raise InputError(Argument(argument), " does not apply to a column of vectors")
    if isinstance(weights, str):
        if one_of(weights, argument, _LEARNT_WEIGHTS) and data.schema.target is None:
            raise InputError(Argument(argument, weights), " needs a target; give numbers instead")
        return weights
    # A pandas Series is no Mapping, but its index may hold names.
    keys = weights.keys() if hasattr(weights, "keys") else ()
    if isinstance(weights, Mapping) or any(isinstance(key, str) for key in keys):
        given = {one_of(str(name), argument, names): weight for name, weight in weights.items()}
        weights = [given.get(name, 1) for name in names]
    if len(listed := as_list(weights)) != len(names):
        sizes = f"{count(len(listed), 'number')} for {count(len(names), 'feature')}"
        raise InputError(Argument(argument), f" has {sizes}: {listing(names, 8)}")
    return [checked_weight(weight, argument) for weight in listed]


def _treatment(distance: TableDistance, data: TrainingData) -> str:
    kind, categorical, missing = distance.kind, len(data.schema.categorical), _missing(data)
    has_numbers, steps = categorical < data.X.width, []
    if kind.scales_columns and kind.takes_categories:
        sizes = {"categorical column": categorical, "missing value": missing}
        if takes := [count(size, noun) for noun, size in sizes.items() if size]:
            steps.append(f"takes {' and '.join(takes)}")
        if has_numbers:
            steps.append("scales the numbers itself")
        return f", which {' and '.join(steps)}"
    if kind.in_radians:
        return ", in radians, between points given in degrees"
    if kind.takes_categories or kind.is_pairwise:
        return ""
    if has_numbers:
        scaling = "standardised" if kind.may_center else "scaled"
        steps.append(f"numbers {scaling if distance.scale else 'as they are'}")
    if categorical:
        steps.append("categories one-hot")
    filled = sum(column.null_count() for column in data.X if column.dtype.is_numeric())
    if filled and not kind.takes_missing:
        steps.append(f"{count(filled, 'missing value')} filled with the median")
    return f", with {', '.join(steps)}"
