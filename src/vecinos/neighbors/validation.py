"""Checks of what users hand over: dense rows, targets, groups and class weights."""

import warnings
from collections.abc import Container, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array

from vecinos.encoding.arguments import check_count
from vecinos.encoding.containers import Table, check_columns, is_missing
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError


def check_dense(estimator: Any, X: Any, reset: bool) -> Table:
    """`check_columns`, for an estimator that takes no sparse rows."""
    if sparse.issparse(X):
        raise InputError(f"{type(estimator).__name__} takes no sparse input. Pass X.toarray().")
    return check_columns(estimator, X, reset)


def check_labels(y: Any, n_rows: int) -> Array:
    """Class labels as an array (rows, outputs): all text, or all whole numbers."""
    labels = _check_shape(y, n_rows)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        of_one_kind(np.array(y, object))  # NumPy has turned any number or NaN into text
    if labels.shape[1:] == (1,):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
            DataConversionWarning,
            stacklevel=5,
        )
    if labels.dtype.kind in "OT":
        labels = of_one_kind(labels.astype(object, copy=False))
    if labels.dtype.kind in "fmM" and not np.isfinite(labels).all():
        raise InputError("Input y contains NaN or infinity. Every row needs a class.")
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        raise InputError(
            "Unknown label type: continuous. y holds fractions, but a classifier needs classes. "
            "Use a regressor, or give the classes as text."
        )
    return labels.reshape(n_rows, -1)


def of_one_kind(labels: Array) -> Array:
    """Objects that are all text stay as they are, and those that are all numbers become numbers."""
    cells = labels.ravel().tolist()
    kinds = set(map(type, cells))
    if all(issubclass(kind, str) for kind in kinds):
        return labels
    if any(map(is_missing, cells)):
        raise InputError("Input y contains NaN or another missing value. Every row needs a class.")
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return np.array(cells).reshape(labels.shape)
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise InputError(f"Unknown label type: y holds {names}. Use only text, or only integers.")


def encode_labels(y: Any, n_rows: int) -> tuple[Array, Ints]:
    """The sorted classes of a single column of labels, and each row's position among them."""
    labels = check_labels(y, n_rows)
    if labels.shape[1] > 1:
        raise InputError(f"y should be a 1d array, but it has {labels.shape[1]} columns.")
    return np.unique(labels[:, 0], return_inverse=True)


def check_values(y: Any, n_rows: int) -> Floats:
    """Finite numeric targets as an array (rows, outputs)."""
    array = _check_shape(y, n_rows)
    try:
        values: Floats = check_array(array, dtype=np.float64, ensure_2d=False, input_name="y")
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold finite numbers: {error}") from None
    return values.reshape(n_rows, -1)


def _check_shape(y: Any, n_rows: int) -> Array:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise InputError(f"y must be a dense array of one or two dimensions, not {y!r:.60}.")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if len(array) != n_rows:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"but y has {len(array)}."
        )
    return array


def check_same_kind(labels: Array, classes: Array) -> None:
    """Refuse numbers beside classes that are text, and the reverse. NumPy would make all text."""
    if len(labels) and (labels.dtype.kind in "biuf") != (classes.dtype.kind in "biuf"):
        new, old = labels[:1].tolist()[0], classes[:1].tolist()[0]
        raise InputError(f"Labels such as {new!r} do not go with classes such as {old!r}.")


def in_one_dtype(classes: Array, labels: Array) -> tuple[Array, Array]:
    """Both in a dtype that changes no value. NumPy's choice may be float64, for 64-bit integers."""
    both, common = (classes, labels), np.result_type(classes, labels)
    may_round = common.kind == "f" and classes.dtype != labels.dtype
    for dtype in common, classes.dtype, labels.dtype:
        with np.errstate(invalid="ignore"):
            cast = classes.astype(dtype, copy=False), labels.astype(dtype, copy=False)
        if not may_round or [a.tolist() for a in cast] == [a.tolist() for a in both]:
            return cast
    raise InputError(f"No type holds both the classes and these {labels.dtype} labels exactly.")


def check_class_weight(class_weight: Any) -> Any:
    """None, "balanced", or a dict of its own."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if isinstance(class_weight, Mapping) and all(
        isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in class_weight.values()
    ):
        return dict(class_weight)
    raise InputError(
        "class_weight must be 'balanced' or a dict from classes to finite numbers, none negative, "
        f"not {class_weight!r}."
    )


def check_weighted_classes(class_weight: Any, classes: Array) -> None:
    """Refuse a misspelt class. One that a fold merely lacks leaves no other class unweighted."""
    if isinstance(class_weight, Mapping):
        known = set(classes.tolist())
        unknown = [label for label in class_weight if label not in known]
        if unknown and not known.issubset(class_weight):
            raise InputError(f"class_weight names {unknown}, which y does not hold.")


def without_classes(class_weight: Any, classes: Container[Any]) -> Any:
    if not isinstance(class_weight, Mapping):
        return class_weight
    return {label: weight for label, weight in class_weight.items() if label not in classes}


def check_groups(groups: Any, n_rows: int) -> Ints:
    """Each row's group, as a code."""
    array = np.asarray(groups)
    if array.shape != (n_rows,):
        raise InputError(f"groups has shape {array.shape}, but X has {n_rows} rows.")
    seen: dict[object, int] = {}
    codes = np.array([seen.setdefault(group, len(seen)) for group in array.tolist()])
    if any(map(is_missing, seen)):
        raise InputError("groups contains NaN or another missing value. Every row needs a group.")
    if len(seen) < 2:
        raise InputError("groups holds a single group, so leaving it out leaves no rows.")
    return codes


def check_n_neighbors(n_neighbors: Any) -> int | None:
    """The number of neighbours if it is given, and None if it is to be learnt."""
    if not isinstance(n_neighbors, str):
        return check_count("n_neighbors", n_neighbors)
    if n_neighbors not in ("sqrt", "loo"):
        raise InputError(f"n_neighbors must be an integer, 'sqrt' or 'loo', not {n_neighbors!r}.")
    return None
