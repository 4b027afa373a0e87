"""Keeping a fitted model apart from the caller's later edits of its training table."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.containers import Table, as_table, is_frame, take_rows
from vecinos.runtime.arrays import Array, is_memory_mapped
from vecinos.runtime.threads import map_chunks

_FEWEST_MAPPED_ROWS = 256  # mapped segments never merge, so single rows would pile up
_BYTES_PER_TASK = 1 << 23


def own_copy(X: Any) -> Table:
    """A table that stays as it is when the caller edits X. A long memory map is not copied."""
    table = as_table(X)
    if sparse.issparse(table) or nw.dependencies.is_pandas_dataframe(table):
        return table.copy()
    if is_frame(table):
        return take_rows(table, np.arange(table.shape[0]))
    stays_on_disk = is_memory_mapped(table) and len(table) >= _FEWEST_MAPPED_ROWS
    return table if stays_on_disk else np.array(table, order="C")


def protected(table: Table, threads: int = 1) -> Table:
    """A copy of a table, unless it is a memory map or nothing can write to it."""
    if is_memory_mapped(table) or _is_read_only(table):
        return table
    return _copied(table, threads) if isinstance(table, np.ndarray) else own_copy(table)


def _is_read_only(table: Table) -> bool:
    """A read-only view is not enough, since the array behind it may still change."""
    while isinstance(table, np.ndarray) and not table.flags.writeable:
        if table.base is None or isinstance(table.base, bytes):
            return True
        table = table.base
    return False


def _copied(array: Array, threads: int) -> Array:
    """Most of the time goes on touching new pages, which threads can share."""
    out = np.empty(array.shape, array.dtype)
    step = 1 + _BYTES_PER_TASK // max(1, out[0].nbytes)
    map_chunks(lambda part: np.copyto(out[part], array[part]), len(array), step, threads)
    return out
