"""Pickles of release 0.1, which hold private attributes, as version-1 records.

The attribute names here are that release's. Nothing here depends on today's classes.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from vecinos.encoding.containers import stack_rows
from vecinos.storage.fields import Record
from vecinos.storage.legacy.names import HELD, named_arguments
from vecinos.storage.parameters import write_distance
from vecinos.storage.tables import write_table

Attributes = dict[str, Any]

# The fitted attributes that no converter takes, because the record implies them.
_IMPLIED = (
    *("_corpus", "effective_metric_", "effective_metric_params_", "feature_weights_", "n_texts_"),
    *("n_features_in_", "feature_names_in_"),
)


def extract_state(kind: str | None, attributes: Attributes) -> Record:
    """Take the fitted attributes out of a pickle's, and return the state that they stand for."""
    state: Record = {"version": 1}
    if _is_held(attributes.get("metric")):
        state["metric"] = metric_record(attributes.pop("metric"))
    if kind is None:  # a Dask estimator, which has no record
        return state
    rest = dict(attributes)
    with suppress(KeyError):  # the estimator was not fitted
        state["fitted"] = _CONVERTERS.get(kind, _selector)(rest)
        count, names = rest.get("n_features_in_"), rest.get("feature_names_in_")
        columns = {"count": count, "names": None if names is None else list(map(str, names))}
        state["columns"] = None if count is None else columns
        for name in attributes.keys() - (rest.keys() - _IMPLIED):
            del attributes[name]
    if _is_held(attributes.get("metric_")):  # left by a fit that failed
        del attributes["metric_"]
    return state


def _is_held(value: Any) -> bool:
    return f"{type(value).__module__}.{type(value).__name__}" in HELD


def _held(value: Any) -> Attributes:
    """The attributes of a holder, or of today's class of the same name."""
    return named_arguments(type(value), value) if isinstance(value, tuple) else vars(value)


def _values(growing_array: Any) -> Any:
    return None if growing_array is None else growing_array.values


def metric_record(metric: Any) -> Record:
    old = _held(metric)
    match type(metric).__name__:
        case "CallableMetric":
            function = {"function": old["function"], "parameters": old["params"]}
            return {"name": "callable", "sparse": old["is_sparse"]} | function
        case "Precomputed":
            return {"name": "precomputed", "n_columns": int(old["n_rows"])}
        case "Mahalanobis":
            return {"name": "mahalanobis", "centre": old["centre"], "axes": old["axes"]}
        case "ScipyMetric":
            return {"name": old["name"], "weights": old["weights"]}
        case "MixedMetric":
            terms = _held(old["terms"])
            return {
                "name": old["name"],
                "categories": _held(old["coding"])["categories"],
                "weights": terms["weights"],
                "spans": terms["spans"],
                "class_shares": terms["shares"],
            }
    is_sparse = "n_features" in old
    weights = old["weights" if is_sparse else "_weights"]
    return {
        "name": old["name"],
        "sparse": is_sparse,
        "n_columns": int(old.get("n_features", len(weights))),
        "p": old["p" if is_sparse else "_p"],
        "weights": weights if len(weights) else None,
        "learnt": old.get("learnt", False),
    }


def _rows(old: Attributes) -> Record:
    corpus = _held(old["_corpus"])
    distance = dict(_held(corpus["distance"]))
    if _is_held(distance["metric"]):
        distance["metric"] = metric_record(distance["metric"])
    return {
        "distance": write_distance(distance),
        "table": write_table(stack_rows(corpus["_tables"])),
        "hvdm_labels": corpus["_labels"],
    }


def _neighbors(old: Attributes) -> Record:
    ids, tags = _values(old.pop("_id_at")), _values(_held(old["_corpus"])["_tags"])
    return _rows(old) | {
        "ids": np.arange(old["_next_id"]) if ids is None else ids,
        "next_id": int(old.pop("_next_id")),
        "removed": np.flatnonzero([] if tags is None else tags != np.arange(len(tags))),
    }


def _predictor(old: Attributes) -> Record:
    weights = _values(_held(old.pop("_targets"))["_masses"])
    return _rows(old) | {"sample_weight": weights, "n_neighbors": int(old.pop("n_neighbors_"))}


def _classifier(old: Attributes) -> Record:
    labels = _held(old["_targets"])
    outputs = zip(labels["classes"], labels["_codes"], strict=True)
    return _predictor(old) | {
        "outputs": [{"classes": classes, "labels": codes.values} for classes, codes in outputs],
        "class_weight": labels["_class_weight"],
        "tie_seed": old.pop("_seed", 0),
    }


def _regressor(old: Attributes) -> Record:
    targets = _held(old["_targets"])["_values"].values
    return _predictor(old) | {"targets": targets[:, 0] if old.pop("_is_flat") else targets}


def _minimum_distance(old: Attributes) -> Record:
    index = _held(old.pop("_index"))
    return {
        "classes": old.pop("classes_"),
        "class_sizes": _held(old.pop("_census"))["sizes"],
        "metric": metric_record(index["metric"]),
        "feature_weights": old["feature_weights_"],
        "prototypes": write_table(old.pop("prototypes_")),
        "positions": _held(index["rows"])["positions"] if _is_held(index["rows"]) else None,
    }


def _renamed(old: Attributes, **names: str) -> Record:
    return {key: old.pop(name) for key, name in names.items()}


def _kmeans(old: Attributes) -> Record:
    record = _renamed(old, centres="cluster_centers_", labels="labels_", inertia="inertia_")
    return record | {"n_iter": int(old.pop("n_iter_"))}


def _selector(old: Attributes) -> Record:
    record = _renamed(old, kept="sample_indices_", classes="classes_", labels="_labels") | {
        "metric": metric_record(old.pop("metric_")),
        "feature_weights": old["feature_weights_"],
        "conflicts": old.pop("conflicts_", None),
        "optimal": old.pop("optimal_", None),
        "suspects": None,
        "stream": None,
    }
    if "_suspect_rows" in old:
        names = {key: f"_suspect_{key}" for key in ("rows", "labels", "shares")}
        record["suspects"] = _renamed(old, **names)
    if "_stored_rows" in old:
        rows = old.pop("_stored_rows")
        record["stream"] = stream = {"rows": None if rows is None else write_table(rows)}
        stream |= _renamed(old, class_counts="_class_counts", first_rows="_first_rows")
        stream |= _renamed(old, labels="_stored_labels", positions="_stored_positions")
        if "_records" in old:
            stream["seed"] = old.pop("_seed")
            stream["successes"], stream["trials"] = old.pop("_records")
    return record


def _selected(old: Attributes) -> Record:
    record = _renamed(old, selectors="selectors_", classifier="classifier_")
    return record | _renamed(old, kept="sample_indices_", classes="classes_")


def _text_index(old: Attributes) -> Record:
    encoder, record = _held(old.pop("_encoder")), {"vectors": _rows(old)["table"]}
    if "model" in encoder:
        return record | {"embedding_model": encoder["model"]}
    return record | {"ngrams": list(encoder["columns"]), "weights": encoder["weights"]}


def _recommender(old: Attributes) -> Record:
    ids = {name: _held(old.pop(f"_{name}"))["values"] for name in ("users", "items")}
    tables = {name: write_table(old.pop(f"_{name}")) for name in ("likes", "votes")}
    return ids | tables | _renamed(old, min_rating="min_rating_")


_CONVERTERS: dict[str, Callable[[Attributes], Record]] = {
    "neighbors": _neighbors,
    "classifier": _classifier,
    "regressor": _regressor,
    "minimum_distance": _minimum_distance,
    "kmeans": _kmeans,
    "selected": _selected,
    "text_index": _text_index,
    "recommender": _recommender,
}
