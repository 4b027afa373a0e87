"""Keeping a fitted model apart from the caller's later edits of its training table."""

import math
import sys
import zlib
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.containers import Table, as_table, is_frame, take_rows
from vecinos.runtime.arrays import Array, is_memory_mapped

_ALWAYS_COPIED = 64 * 2**20  # bytes; a fraction of the memory that a search may use anyway
_FEWEST_MAPPED_ROWS = 256  # mapped segments never merge, so single rows would pile up
_BLOCK = 8192  # bytes


def own_copy(X: Any) -> Table:
    """A table that stays as it is when the caller edits X. A long memory map is not copied."""
    table = as_table(X)
    if sparse.issparse(table) or nw.dependencies.is_pandas_dataframe(table):
        return table.copy()
    if is_frame(table):
        return take_rows(table, np.arange(table.shape[0]))
    stays_on_disk = is_memory_mapped(table) and len(table) >= _FEWEST_MAPPED_ROWS
    return table if stays_on_disk else np.array(table, order="C")


def protected(table: Table) -> tuple[Table, int | None]:
    """A copy of a table; or a large array itself, with a checksum by which to notice an edit."""
    if is_memory_mapped(table):
        return table, None
    if is_frame(table) and 8 * math.prod(table.shape) > _ALWAYS_COPIED:
        # From pandas 3 on, and in Polars and Arrow, frames share columns until one is written to.
        if nw.dependencies.is_pandas_dataframe(table):
            return table.copy(deep=sys.modules["pandas"].__version__.startswith("2.")), None
        return nw.from_native(table).clone().to_native(), None
    is_large = isinstance(table, np.ndarray) and table.nbytes > _ALWAYS_COPIED
    if is_large and table.flags.c_contiguous and table.dtype.kind in "fiub":
        return table, checksum_of(table)
    return own_copy(table), None


def checksum_of(array: Array) -> int:
    """Several times quicker than a CRC of every byte.

    The sums of short blocks notice a changed cell, and the CRC of a few blocks a rearrangement.
    """
    raw = array.reshape(-1).view(np.uint8)
    whole = len(raw) - len(raw) % _BLOCK
    blocks = raw[:whole].view(np.uint64).reshape(-1, _BLOCK // 8)
    return zlib.crc32(b"".join(map(np.ndarray.tobytes, (blocks.sum(1), blocks[::64], raw[whole:]))))
