"""Keeping a fitted model apart from the caller's table: from its edits, and its other rows."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from vecinos.encoding.containers import Table, as_table, is_frame, take_rows
from vecinos.runtime.arrays import Array, is_memory_mapped
from vecinos.runtime.forks import check_polars_works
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


def without_other_rows(frame: Table) -> Table:
    """A frame with its text built anew: buffers and levels outlive the rows that they were for."""
    library = nw.get_native_namespace(frame)
    if hasattr(frame, "iloc"):
        return _rebuilt_pandas(frame, library)
    if nw.dependencies.is_polars_dataframe(frame):
        check_polars_works()
        return library.DataFrame({cells.name: _rebuilt_polars(cells, library) for cells in frame})
    columns = [_rebuilt_arrow(cells, library) for cells in frame.columns]
    return library.table(columns, frame.column_names)


def _rebuilt_pandas(frame: Table, pd: Any) -> Table:
    frame, index = frame.copy(deep=False), frame.index
    if index.dtype.kind in "OU":
        is_nested = isinstance(index, pd.MultiIndex)
        frame.index = pd.Index(index.tolist(), tupleize_cols=is_nested).set_names(index.names)
    for at, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, pd.CategoricalDtype):
            frame.isetitem(at, frame.iloc[:, at].array.remove_unused_categories())
        elif isinstance(dtype, pd.ArrowDtype | pd.StringDtype) and dtype.kind in "OU":
            frame.isetitem(at, pd.array(frame.iloc[:, at].tolist(), dtype))
    return frame


def _rebuilt_polars(cells: Any, pl: Any) -> Any:
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(cells.to_list(), dtype=pl.String)
    return pl.Series(cells.to_list()) if cells.dtype in (pl.Binary, pl.List, pl.Struct) else cells


def _rebuilt_arrow(cells: Any, pa: Any) -> Any:
    return cells if pa.types.is_primitive(cells.type) else pa.array(cells.to_pylist(), cells.type)
