"""The files of the commands up to release 0.2: a plain estimator, and a description beside it."""

from typing import Any

import numpy as np
from sklearn.base import clone

import vecinos
from vecinos.storage.fields import Record
from vecinos.storage.models import read_unfitted


def table_estimator(estimator: Any, description: Record) -> Any:
    """The `TableIndex`, `TableRecommender` or `TableModel` that the two make."""
    kind: Any = vecinos.TableModel
    if "cells" in description:
        kind = vecinos.TableIndex
    elif "titles" in description:
        kind = vecinos.TableRecommender
    model = kind._around(estimator, description)
    if "owner" in description:
        return model.set_params(**read_unfitted(description["owner"]).get_params(deep=False))
    return model.set_params(**_arguments(model._content)) if kind is vecinos.TableModel else model


def _arguments(model: Any) -> dict[str, Any]:
    """Those of a `TableModel` that learns the like. Release 0.1 did not list a command's."""
    schema, vectorizer, text = model.schema, model.encoding.vectorizer, model.encoding.text
    arguments = {"estimator": clone(model.estimator), "target": schema.target}
    if schema.id or schema.blank_label:
        arguments |= {"id": schema.id, "blank_label": schema.blank_label}
    if hasattr(model.settings, "include_ties"):
        arguments["include_ties"] = model.settings.include_ties
    if text is not None:
        return arguments | {"text": schema.names[0], "text_model": getattr(text, "model", None)}
    if vectorizer is not None:
        arguments["scale"] = {*vectorizer.scales} != {1}
        if isinstance(weights := getattr(model.settings, "feature_weights", None), list):
            firsts = np.searchsorted(vectorizer.sources, range(len(schema.names)))
            arguments["feature_weights"] = np.take(weights, firsts, mode="clip").tolist()
    return arguments | {"features": schema.names, "categorical": schema.categorical}
