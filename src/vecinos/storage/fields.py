"""Checked reading of a record's fields. Kernels check no bounds, so nothing gets to them unread."""

from typing import Any

import numpy as np

from vecinos.runtime.arrays import Array, Floats, Ints, writable

Record = dict[str, Any]
Shape = tuple[int | None, ...]  # None stands for any length

ANY_LENGTH: Shape = (None,)
_LARGEST_COUNT = 2**62


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def count(record: Record, name: str, least: int = 0) -> int:
    value = record[name]
    require(type(value) is int and least <= value < _LARGEST_COUNT, f"{name} is out of range")
    return int(value)


def array(record: Record, name: str, shape: Shape = ANY_LENGTH, kinds: str | None = None) -> Array:
    """An array whose dtype is of one of NumPy's `kinds`."""
    values: Array = record[name]
    require(isinstance(values, np.ndarray), f"{name} is not an array")
    require(kinds is None or values.dtype.kind in kinds, f"{name} has the wrong dtype")
    fits = all(
        wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=False)
    )
    require(fits and values.ndim == len(shape), f"{name} has the wrong shape, {values.shape}")
    return values


def floats(record: Record, name: str, shape: Shape = ANY_LENGTH) -> Floats:
    values = writable(array(record, name, shape, "f"), np.float64)
    require(np.isfinite(values).all(), f"{name} is not finite")
    return values


def weights(record: Record, name: str, length: int | None) -> Floats | None:
    """None, or numbers of which none is negative."""
    if record[name] is None:
        return None
    values = floats(record, name, (length,))
    require((values >= 0).all(), f"{name} is negative")
    return values


def positions(
    record: Record, name: str, below: int = _LARGEST_COUNT, shape: Shape = ANY_LENGTH
) -> Ints:
    values = writable(array(record, name, shape, "iu"), np.int64)
    require(((values >= 0) & (values < below)).all(), f"{name} is out of range")
    return values


def ascending(
    record: Record, name: str, below: int = _LARGEST_COUNT, shape: Shape = ANY_LENGTH
) -> Ints:
    values = positions(record, name, below, shape)
    require((np.diff(values) > 0).all(), f"{name} is out of order")
    return values


def classes(record: Record) -> Array:
    """Distinct labels, sorted."""
    values = np.array(array(record, "classes"))
    require(len(values) and (values[:-1] < values[1:]).all(), "classes is empty or out of order")
    return values


def texts(record: Record, name: str) -> list[str]:
    values = record[name]
    require(isinstance(values, list) and {*map(type, values)} <= {str}, f"{name} is not text")
    return list(values)


def narrowed(codes: Ints) -> Array:
    """Positions in the smallest dtype that holds them, for writing."""
    return codes.astype(np.min_scalar_type(codes.max(initial=0)))
