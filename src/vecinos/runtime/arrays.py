"""The array types that kernels take. Each dtype and layout compiles anew, so there are few."""

import math
import mmap
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

CACHE_LINE = 64


def as_floats(values: Array) -> Array:
    """A read-only, C-ordered form of `values`: float32 where that loses nothing, else float64."""
    if values.dtype == np.float16:  # NumPy's own conversion takes twice as long
        return read_only(narrow_values(values.dtype).take(values.view(np.uint16)))
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    return read_only(
        np.array(values, dtype, order="C", copy=None if values.flags.aligned else True)
    )


def as_stored(values: Array) -> Array:
    """`as_floats`, except that float16 and bytes stay as narrow as they are."""
    return read_only(np.ascontiguousarray(values)) if is_narrow(values) else as_floats(values)


def is_narrow(values: Array) -> bool:
    return bool(values.dtype == np.float16 or values.itemsize == 1)


@cache
def narrow_values(dtype: np.dtype[Any]) -> Array:
    """The float32 value of each pattern of a narrow dtype's bits."""
    patterns = np.arange(1 << 8 * dtype.itemsize, dtype=f"u{dtype.itemsize}")
    return patterns.view(dtype).astype(np.float32)


def read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def writable(values: Array, dtype: DTypeLike) -> Array:
    """A writable, C-ordered form of `values`, copied only if need be."""
    values = np.asarray(values, dtype, order="C")
    return values if values.flags.writeable else values.copy()


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    length = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    raw = np.zeros(length + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + length].view(dtype).reshape(shape)


def chunks(total: int, size: int) -> list[slice]:
    """Consecutive slices that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def sample_of(rows: Array, size: int) -> Array:
    return rows[sampled_positions(len(rows), size)]


@lru_cache(16)
def sampled_positions(total: int, size: int) -> Ints:
    return read_only(np.random.default_rng(0).choice(total, min(size, total), replace=False))


def is_memory_mapped(values: object) -> bool:
    """Whether an array is a view of a file."""
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)
