"""An estimator in a model file: its kind, its parameters, its columns and what it has learnt."""

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import vecinos
from vecinos.metrics.base import Metric
from vecinos.runtime.errors import InputError
from vecinos.storage.archive import RefusalError
from vecinos.storage.estimator import KINDS, Estimator
from vecinos.storage.fields import Record
from vecinos.storage.parameters import read_parameter, write_parameter


def write_model(model: Any, role: str = "The model") -> Record:
    record = write_unfitted(model, role)
    check_is_fitted(model)
    try:
        read_unfitted(record)
        model._check_loaded()
    except (ValueError, TypeError, LookupError, RefusalError) as error:
        raise InputError(f"{role} has parameters that do not suit its fit: {error}") from None
    return record | dict(model._with_attributes(vars(model))._write_fitted())


def read_model(record: Any) -> Any:
    """The estimator of a file's record. In a pickle's record, it is there already."""
    if not isinstance(record, dict):
        return record
    model = read_unfitted(record)
    model._read_fitted(record)
    model._check_loaded()
    return model


def write_unfitted(model: Any, role: str = "The model") -> Record:
    if type(model) not in KINDS.values():
        found = f"{type(model).__module__}.{type(model).__qualname__}"
        if found.startswith("vecinos.distributed."):
            raise InputError(f"{role} keeps its data on Dask's workers, so it cannot be saved.")
        raise InputError(f"{role} is a {found}, but only vecinos' own estimators can be saved.")
    parameters = model.get_params(deep=False).items()
    return {"kind": model._kind, "parameters": {name: _write(name, v) for name, v in parameters}}


def _write(name: str, value: Any) -> Any:
    """A parameter, which may be an estimator or a list of them."""
    if isinstance(value, list | tuple) and any(isinstance(item, BaseEstimator) for item in value):
        return [_write(name, item) for item in value]
    if hasattr(value, "fit") and not (callable(value) or isinstance(value, Metric)):
        return write_unfitted(value, f"The parameter {name!r}")
    return write_parameter(name, list(value) if isinstance(value, range) else value)


def read_unfitted(record: Record) -> Estimator:
    """A parameter that is younger than the file keeps its default."""
    estimator = _class_of(record["kind"])
    if unknown := record["parameters"].keys() - signature(estimator).parameters.keys():
        raise _unknown(f"the parameter {min(unknown)!r:.60}")
    return estimator(**{name: _read(name, value) for name, value in record["parameters"].items()})


def _read(name: str, value: Any) -> Any:
    match value:
        case {"kind": str(), "parameters": dict()}:
            return read_unfitted(value)
        case list() if any(isinstance(item, dict) for item in value):
            return [_read(name, item) for item in value]
    return read_parameter(name, value)


def _class_of(kind: str) -> type[Estimator]:
    """Importing a class registers it. Those whose names hold the kind are tried first."""
    for name in sorted(vecinos.__all__, key=lambda name: kind.replace("_", "") not in name.lower()):
        if kind not in KINDS:
            getattr(vecinos, name)
    if kind not in KINDS:
        raise _unknown(f"a model of the kind {kind!r:.60}")
    return KINDS[kind]


def _unknown(what: str) -> RefusalError:
    return RefusalError(f"holds {what}, which this release does not know. Upgrade vecinos")
