"""Handing kept rows back in the containers that they came in."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.containers import as_table, is_frame, take_rows
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError


def kept_rows(X: Any, kept: Ints, precomputed: bool) -> Any:
    rows = take_rows(X, kept)
    return kept_columns(rows, kept) if precomputed else rows


def kept_columns(distances: Any, kept: Ints) -> Any:
    """The part of a precomputed matrix that measures to the kept rows."""
    table = as_table(distances)
    if is_frame(table):
        return nw.from_native(table)[:, kept.tolist()].to_native()
    return table[:, kept].asformat(distances.format) if sparse.issparse(table) else table[:, kept]


def kept_labels(y: Any, kept: Ints, labels: Array) -> Any:
    """Some of y, holding `labels`. It keeps its dtype unless one of those is new to it."""
    original = take_rows(y, kept)
    if (np.ravel(original) == labels).all():
        return original
    if isinstance(original, list):
        return labels.tolist()
    if isinstance(original, np.ndarray):
        return labels.reshape(original.shape)

    values, first_rows = np.unique(np.ravel(y), return_index=True)
    donors = dict(zip(values.tolist(), first_rows, strict=True))
    if donors.keys() >= set(labels.tolist()):
        changed = take_rows(y, np.array([donors[label] for label in labels.tolist()]))
    else:
        model = nw.from_native(original, allow_series=True)
        name = model.columns[0] if is_frame(original) else model.name
        if len({*map(type, labels.tolist())} - {type(None)}) > 1 and not hasattr(original, "iloc"):
            raise InputError("This y holds one type of value, so reject_label must be of it too.")
        series = nw.new_series(name, labels.tolist(), backend=nw.get_native_namespace(model))
        changed = (series.to_frame() if is_frame(original) else series).to_native()
    return changed.set_axis(original.index) if hasattr(original, "iloc") else changed
