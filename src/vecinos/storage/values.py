"""Plain values as JSON and arrays.

What JSON cannot say is an object with one key, a tag that starts with `$`. The tags are a closed
list, and none names anything to import or call.
"""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from vecinos.encoding.containers import is_frame, is_missing
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.storage.archive import is_storable
from vecinos.storage.fields import narrowed, require
from vecinos.storage.models import write_model
from vecinos.storage.tables import table_as_arrays


class Encoder:
    """Turns values into JSON, and sets their arrays aside in `arrays`."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def encode(self, value: Any, where: str) -> Any:
        """`where` names the value, should it have to be refused."""
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if isinstance(value, np.generic):
            return {"$scalar": self._array(np.asarray(value), where)}
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": str(value)}
        if isinstance(value, Mapping):
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item, _child(where, key)) for key, item in value.items()}
            return {"$pairs": self.encode([list(pair) for pair in value.items()], where)}
        if isinstance(value, list):
            return [self.encode(item, where) for item in value]
        if isinstance(value, tuple | range):
            return {"$tuple": self.encode(list(value), where)}
        if is_frame(value) or sparse.issparse(value):
            return self.encode(table_as_arrays(value), where)
        if isinstance(value, BaseEstimator):
            return self.encode(write_model(value, where), where)
        return _encode_cell(value, where)

    def _array(self, array: Array, where: str) -> Any:
        if array.dtype.kind in "OT":
            return {"$objects": self._objects(array, where)}
        if not is_storable(array.dtype):
            raise InputError(f"{where} has the dtype {array.dtype}, which cannot be saved.")
        self.arrays.append(array)
        return {"$array": len(self.arrays) - 1}

    def _objects(self, array: Array, where: str) -> Any:
        """Each distinct cell once, and an array of positions among them."""
        seen: dict[tuple[type, Any], int] = {}
        try:
            codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in array.flat]
            cells = [cell for _, cell in seen]
        except TypeError:  # some cell cannot be hashed
            codes, cells = list(range(array.size)), list(array.flat)
        positions = narrowed(np.array(codes, np.int64)).reshape(array.shape)
        return {"cells": self.encode(cells, where), "codes": self._array(positions, where)}


def _child(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key


def _encode_cell(value: Any, where: str) -> Any:
    if isinstance(value, date | time | timedelta | Decimal) or type(value).__name__ == "NAType":
        if is_missing(value):
            return None
        if isinstance(value, timedelta):
            return {"$timedelta": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, Decimal):
            return {"$decimal": str(value)}
        tag = "$time" if isinstance(value, time) else "$date"
        return {"$datetime" if isinstance(value, datetime) else tag: value.isoformat()}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    what = "callable" if callable(value) else type(value).__name__
    raise InputError(f"{where} holds a {what}, which cannot be saved.")


def decode(node: Any, read_array: Callable[[int], Array]) -> Any:
    """The value that `Encoder.encode` was given."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    content = {key: decode(item, read_array) for key, item in node.items()}
    if not any(key.startswith("$") for key in content):
        return content
    tag, value = content.popitem()
    if content or not (tag == "$array" or tag in _DECODERS):
        raise ValueError(f"{tag!r} is no known kind of value")
    return read_array(value) if tag == "$array" else _DECODERS[tag](value)


def _decode_objects(content: dict[str, Any]) -> Array:
    cells, codes = content["cells"], content["codes"]
    require(codes.dtype.kind == "u", "the codes of an array of objects are not positions")
    return np.asarray(np.fromiter(cells, object, len(cells))[codes])


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$bytes": bytes.fromhex,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$decimal": Decimal,
    "$float": float,
    "$objects": _decode_objects,
    "$pairs": dict,
    "$scalar": lambda array: array[()],
    "$time": time.fromisoformat,
    "$timedelta": lambda parts: timedelta(*parts),
    "$tuple": tuple,
}
