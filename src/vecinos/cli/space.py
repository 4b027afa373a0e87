"""Which distance a command uses, and how the columns are encoded for it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.cli import console, values
from vecinos.cli.examples import Examples
from vecinos.cli.model import Encoding
from vecinos.cli.options import Distance, keyword
from vecinos.encoding.vectors import Vectorizer, fit_vectorizer
from vecinos.metrics.registry import METRICS
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import count

_MIXED = ("gower", "heom", "hvdm")
_TAKE_THE_TABLE = (*_MIXED, "hamming", "precomputed")
_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
_LEARNT_WEIGHTS = ("mutual_info", "levels")
# A mixed distance compares every pair of rows. Past this many, vectors are far quicker to search,
_MOST_MIXED_ROWS = 100_000
# unless the categories would take more places than this.
_MOST_PLACES = 200


@dataclass(frozen=True)
class Space:
    metric: str
    scale: bool
    p: float | None = None
    feature_weights: str | list[float] | None = None

    def fit(self, examples: Examples) -> tuple[Encoding, dict[str, Any]]:
        """The encoding learnt from these rows, and the arguments of a distance on its output."""
        schema = examples.schema
        arguments: dict[str, Any] = {"metric": self.metric}
        if self.p is not None:
            arguments["p"] = self.p
        categories = {
            name: examples.X.get_column(name).drop_nulls().unique().sort().to_list()
            for name in schema.categorical
        }
        encoding = Encoding(schema.names, self._vectorizer(examples), categories)
        if self.metric == "precomputed":
            encoding = encoding._replace(columns=np.take(schema.names, examples.rows).tolist())
        elif encoding.vectorizer is None and schema.categorical:
            arguments["categorical_features"] = schema.categorical
        if (weights := self.feature_weights) is not None:
            if isinstance(weights, list) and encoding.vectorizer is not None:
                weights = np.take(weights, encoding.vectorizer.sources).tolist()
            arguments["feature_weights"] = weights
        return encoding, arguments

    def _vectorizer(self, examples: Examples) -> Vectorizer | None:
        if self.metric in _TAKE_THE_TABLE:
            return None
        if self.metric == "haversine":
            return Vectorizer([None] * 2, [None] * 2, [0.0] * 2, [math.degrees(1)] * 2)
        return fit_vectorizer(
            examples.X,
            examples.schema.categorical,
            scale=self.scale,
            centre=self.metric != "cosine",  # angles are measured at the origin
            fill=self.metric != "nan_euclidean",
        )


def choose_space(distance: Distance, examples: Examples) -> Space:
    """Settle what the options leave open, and say so."""
    metric = distance.metric or _default_metric(distance, examples)
    metric = values.known(_ALIASES.get(metric, metric), "--metric", sorted(METRICS))
    if distance.p is not None and metric != "minkowski":
        raise InputError(f"-p is the power of --metric minkowski, and does not go with {metric}")
    _check_columns(metric, examples)
    # Most of SciPy's distances take counts, shares or flags, which scaling would destroy.
    scale = not distance.no_scale and METRICS[metric].may_scale
    space = Space(metric, scale, distance.p, _feature_weights(distance.feature_weights, examples))
    console.note(f"{metric} distance{_treatment(space, examples)}")
    return space


def _default_metric(distance: Distance, examples: Examples) -> str:
    if distance.p is not None:
        return "minkowski"
    categorical = examples.schema.categorical
    if distance.no_scale or not (categorical or _gaps(examples)):
        return "euclidean"
    if len(examples) > _MOST_MIXED_ROWS:
        places = sum(examples.X.get_column(name).n_unique() for name in categorical)
        if places <= _MOST_PLACES:
            return "euclidean"
    return "hvdm" if examples.has_classes else "heom"


def _gaps(examples: Examples) -> int:
    return sum(examples.X.null_count().row(0))


def _check_columns(metric: str, examples: Examples) -> None:
    X, categorical = examples.X, examples.schema.categorical
    if metric == "hvdm" and not examples.has_classes:
        raise InputError("--metric hvdm needs classes; use heom or gower")
    if metric == "precomputed" and (categorical or X.width != len(examples.table)):
        raise InputError(
            "--metric precomputed needs a column of distances for each of the "
            f"{len(examples.table):,} rows, in their order, but has {count(X.width, 'feature')}"
        )
    if metric == "haversine" and (
        X.width != 2 or categorical or _gaps(examples) or (X.to_series().abs() > 90).any()
    ):
        raise InputError(
            "--metric haversine needs two columns with no gaps, latitude and then longitude in "
            "degrees; name them with --features"
        )


def _feature_weights(text: str | None, examples: Examples) -> str | list[float] | None:
    if text is None:
        return None
    option, names = "--feature-weights", examples.schema.names
    if (learnt := keyword(text)) in _LEARNT_WEIGHTS:
        if not examples.has_classes:
            raise InputError(f"{option} {learnt} needs classes; give numbers instead")
        return learnt
    if "=" in text or text[:1].isalpha():
        return list(values.named_weights(text, option, names, "mutual_info, levels").values())
    weights = [values.weight(item, option) for item in values.items([text])]
    if len(weights) != len(names):
        raise InputError(
            f"{option} has {count(len(weights), 'number')} for {count(len(names), 'feature')}"
        )
    return weights


def _treatment(space: Space, examples: Examples) -> str:
    categorical, gaps = len(examples.schema.categorical), _gaps(examples)
    has_numbers = categorical < examples.X.width
    if space.metric in _MIXED:
        takes = [count(categorical, "categorical column")] * bool(categorical)
        takes += [count(gaps, "gap")] * bool(gaps)
        steps = [f"takes {' and '.join(takes)}"] * bool(takes)
        steps += ["scales the numbers itself"] * has_numbers
        return f", which {' and '.join(steps)}"
    if space.metric == "haversine":
        return ", in radians, between points given in degrees"
    if space.metric in _TAKE_THE_TABLE:
        return ""
    scaling = "scaled" if space.metric == "cosine" else "standardised"
    steps = [f"numbers {scaling if space.scale else 'as they are'}"] * has_numbers
    steps += ["categories one-hot"] * bool(categorical)
    numeric_gaps = sum(column.null_count() for column in examples.X if column.dtype.is_numeric())
    if numeric_gaps and space.metric != "nan_euclidean":
        steps.append(f"{count(numeric_gaps, 'gap')} filled with the median")
    return f", with {', '.join(steps)}"
