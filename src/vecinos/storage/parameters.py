"""Constructor parameters as plain values."""

import os
from collections.abc import Set
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.encoding.containers import checked_csr
from vecinos.metrics.base import Metric
from vecinos.metrics.registry import read_metric
from vecinos.runtime.errors import InputError
from vecinos.storage import fields
from vecinos.storage.fields import Record, require

_TWISTER_WORDS = 624


def write_parameter(name: str, value: Any) -> Any:
    if callable(value):
        raise InputError(
            f"The parameter {name!r} is a callable, and a model file holds no code. Use one of "
            "the named options, or pickle the model."
        )
    if isinstance(value, Metric):
        return value.state()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return _write_random_state(value)
    return _plain(value)


def read_parameter(name: str, value: Any) -> Any:
    if isinstance(value, dict) and name == "metric":
        return read_metric(value)
    if isinstance(value, dict) and name == "random_state":
        return _read_random_state(value)
    return value


def write_distance(arguments: Record) -> Record:
    """The arguments of a distance. A callable, and what it is passed, stay as they are."""
    if callable(arguments["metric"]):
        return arguments
    return {name: write_parameter(name, value) for name, value in arguments.items()}


def _plain(value: Any) -> Any:
    """A series or any other container as the array or list that estimators take it for."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if sparse.issparse(value):
        return checked_csr(value).toarray()
    is_array_like = hasattr(value, "__array__") and not isinstance(value, np.generic)
    return np.asarray(value) if is_array_like else value


def _write_random_state(generator: np.random.RandomState | np.random.Generator) -> Record:
    if isinstance(generator, np.random.Generator):
        if isinstance(generator.bit_generator, np.random.PCG64):
            return dict(generator.bit_generator.state)
    elif (state := generator.get_state(legacy=False))["bit_generator"] == "MT19937":
        gauss = state["gauss"] if state["has_gauss"] else None
        return {"key": state["state"]["key"], "position": state["state"]["pos"], "gauss": gauss}
    raise InputError("To be saved, random_state must be a seed, a RandomState or a default_rng.")


def _read_random_state(record: Any) -> np.random.RandomState | np.random.Generator:
    if "bit_generator" in record:
        require(record["state"]["inc"] % 2, "random_state is out of range")
        bits = np.random.PCG64()
        bits.state = record
        return np.random.Generator(bits)
    key, position = fields.array(record, "key", (_TWISTER_WORDS,), "u"), record["position"]
    require(0 <= position <= _TWISTER_WORDS and key[1:].any(), "random_state is out of range")
    generator, gauss = np.random.RandomState(), record["gauss"]
    generator.set_state(("MT19937", key, position, gauss is not None, gauss or 0.0))
    return generator
