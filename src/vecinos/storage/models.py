"""The record of an estimator: its kind, its parameters, its columns and what it has learnt."""

from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from vecinos.cluster.kmeans import KMeans
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.minimum_distance import MinimumDistanceClassifier
from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.runtime.errors import InputError
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.selection.base import Selector
from vecinos.selection.classifier import SelectedClassifier
from vecinos.selection.methods import METHODS
from vecinos.similarity.recommender import ItemRecommender
from vecinos.similarity.text_index import TextIndex
from vecinos.storage import fields, neighbors, prototypes, selectors, similarity
from vecinos.storage.archive import RefusalError
from vecinos.storage.fields import Record, require
from vecinos.storage.parameters import read_parameter, write_parameter

_HOLD_ESTIMATORS = ("selector", "classifier")


class _Kind(NamedTuple):
    estimator: type
    write: Callable[[Any], Record]
    read: Callable[[Any, Record], None]  # into an estimator that has its parameters and columns


def write_model(model: Any) -> Record:
    record = _write_unfitted(model, "The model")
    check_is_fitted(model)
    columns = None
    if hasattr(model, "n_features_in_"):
        names = getattr(model, "feature_names_in_", None)
        columns = {
            "count": int(model.n_features_in_),
            "names": None if names is None else names.tolist(),
        }
    return record | {"columns": columns, "fitted": KINDS[record["kind"]].write(model)}


def read_model(record: Record) -> Any:
    model = _read_unfitted(record)
    if not isinstance(model, TextIndex | ItemRecommender):
        model.n_features_in_ = fields.count(record["columns"], "count", least=1)
        if (names := record["columns"]["names"]) is not None:
            model.feature_names_in_ = np.array(fields.texts(record["columns"], "names"), object)
            require(len(names) == model.n_features_in_, "the columns and their names differ")
    KINDS[record["kind"]].read(model, record["fitted"])
    return model


def _write_unfitted(model: Any, role: str) -> Record:
    kind = next((name for name, kind in KINDS.items() if type(model) is kind.estimator), None)
    if kind is None:
        found = f"{type(model).__module__}.{type(model).__qualname__}"
        if found.startswith("vecinos.distributed."):
            raise InputError(f"{role} keeps its data on Dask's workers, so it cannot be saved.")
        raise InputError(f"{role} is a {found}, but only vecinos' own estimators can be saved.")
    parameters = {
        name: (_write_nested if name in _HOLD_ESTIMATORS else write_parameter)(name, value)
        for name, value in model.get_params(deep=False).items()
    }
    return {"kind": kind, "parameters": parameters}


def _read_unfitted(record: Record) -> Any:
    """A parameter that is younger than the file keeps its default."""
    if record["kind"] not in KINDS:
        raise _unknown(f"a model of the kind {record['kind']!r:.60}")
    estimator = KINDS[record["kind"]].estimator
    if unknown := record["parameters"].keys() - signature(estimator).parameters.keys():
        raise _unknown(f"the parameter {min(unknown)!r:.60}")
    parameters = {
        name: _read_nested(value) if name in _HOLD_ESTIMATORS else read_parameter(name, value)
        for name, value in record["parameters"].items()
    }
    return estimator(**parameters)


def _unknown(what: str) -> RefusalError:
    return RefusalError(f"holds {what}, which this release does not know. Upgrade vecinos")


def _write_nested(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_write_nested(name, item) for item in value]
    return None if value is None else _write_unfitted(value, f"The parameter {name!r}")


def _read_nested(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_read_unfitted, value))
    return None if value is None else _read_unfitted(value)


def _write_selected(model: SelectedClassifier) -> Record:
    return {
        "selectors": list(map(write_model, model.selectors_)),
        "classifier": write_model(model.classifier_),
        "kept": model.sample_indices_,
        "classes": model.classes_,
    }


def _read_selected(model: SelectedClassifier, record: Record) -> None:
    model.selectors_ = chain = list(map(read_model, record["selectors"]))
    require(chain and all(isinstance(link, Selector) for link in chain), "a selector is missing")
    model.classifier_ = read_model(record["classifier"])
    model.sample_indices_ = fields.ascending(record, "kept")
    model.classes_ = fields.classes(record)
    known = set(model.classes_.tolist())
    require(known.issuperset(model.classifier_.classes_.tolist()), "a class is missing")


# The keys are in users' files, so they stay when a class is renamed or moved.
KINDS = {
    "neighbors": _Kind(NearestNeighbors, neighbors.write_search, neighbors.read_search),
    "classifier": _Kind(
        KNeighborsClassifier, neighbors.write_classifier, neighbors.read_classifier
    ),
    "regressor": _Kind(KNeighborsRegressor, neighbors.write_regressor, neighbors.read_regressor),
    "minimum_distance": _Kind(
        MinimumDistanceClassifier, prototypes.write_prototypes, prototypes.read_prototypes
    ),
    "kmeans": _Kind(KMeans, prototypes.write_centres, prototypes.read_centres),
    "selected": _Kind(SelectedClassifier, _write_selected, _read_selected),
    "text_index": _Kind(TextIndex, similarity.write_texts, similarity.read_texts),
    "recommender": _Kind(ItemRecommender, similarity.write_likes, similarity.read_likes),
} | {
    name: _Kind(selector, selectors.write_selector, selectors.read_selector)
    for name, selector in METHODS.items()
}
