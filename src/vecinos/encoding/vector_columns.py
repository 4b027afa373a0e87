"""A column with a vector in each cell, from pandas, Polars or Arrow, as a two-dimensional array."""

from collections import Counter
from contextlib import suppress
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError

_INCOMPLETE = "has a value that is missing or is no number"


class VectorError(InputError):
    """A missing or ragged vector. A table says where in its own words."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"The vector in row {row} {problem}.")
        self.row, self.problem = int(row), problem


def spread_vectors(X: Any) -> Any:
    """A column of vectors, or a frame of only that, as an array. Anything else is returned.

    Beside other columns, the column `v` becomes the columns `v[0]`, `v[1]` and so on.
    """
    if isinstance(X, np.ndarray) or not nw.dependencies.is_into_dataframe(X):
        return vectors_of(X) if holds_vectors(X) else X
    if not any(map(_may_hold_lists, X.schema.types if hasattr(X, "num_rows") else X.dtypes)):
        return X
    frame = nw.from_native(X, eager_only=True)
    columns = {str(column.name): column for column in frame.iter_columns()}
    vectors = {n: vectors_of(c) for n in columns if holds_vectors(c := columns[n].to_native())}
    if not vectors or len(columns) == 1:
        return next(iter(vectors.values()), X)
    parts = []
    for name, column in columns.items():
        if name in vectors:
            names = [f"{name}[{at}]" for at in range(vectors[name].shape[1])]
            parts.append(nw.from_numpy(vectors[name], names, backend=frame.implementation))
        else:
            parts.append(nw.maybe_reset_index(column.alias(name).to_frame()))
    return nw.concat(parts, how="horizontal").to_native()


def holds_vectors(column: Any) -> bool:
    """Whether this is one column, whose cells are lists or arrays of numbers."""
    dtype = getattr(column, "dtype", getattr(column, "type", None))  # the latter is PyArrow's
    if getattr(column, "ndim", 1) != 1 or not _may_hold_lists(dtype):
        return False
    if (inner := _inner_type(dtype)) is not None:
        return str(inner).lower().startswith(("float", "halffloat", "double", "int", "uint"))
    for cell in column:  # the first that is neither missing nor empty tells
        if isinstance(cell, list) or (isinstance(cell, np.ndarray) and cell.ndim == 1):
            if len(cell):
                return isinstance(cell[0], Real)
        elif isinstance(cell, str | int) or (isinstance(cell, float) and cell == cell):
            break
    return False


def vectors_of(column: Any) -> Array:
    """A row for each cell, in the cells' own dtype. One stretch of Arrow memory is not copied."""
    if _inner_type(getattr(column, "dtype", getattr(column, "type", None))) is None:
        return _stacked(list(column))

    import pyarrow as pa
    import pyarrow.compute as pc

    lists = column.to_arrow() if hasattr(column, "to_arrow") else column
    lists = lists if isinstance(lists, pa.Array | pa.ChunkedArray) else pa.array(lists)
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    lists = getattr(lists, "storage", lists)  # as of a fixed-shape tensor
    width = _width(pc.list_value_length(lists).fill_null(0).to_numpy())
    if (flat := lists.flatten()).null_count:
        raise VectorError(pc.index(flat.is_null(), True).as_py() // width, _INCOMPLETE)
    return np.asarray(flat.to_numpy()).reshape(len(lists), width)


def _stacked(cells: list[Any]) -> Array:
    lengths = [len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0 for cell in cells]
    _width(np.array(lengths))
    with suppress(ValueError):
        if (vectors := np.array(cells)).dtype.kind in "fiub" and vectors.ndim == 2:
            return vectors
    for row, cell in enumerate(cells):
        if not all(isinstance(value, Real) for value in cell):
            raise VectorError(row, _INCOMPLETE)
    return np.array(cells, np.float64)


def _width(lengths: Array) -> int:
    if not lengths.all():
        raise VectorError(int(lengths.argmin()), "is missing")
    if (lengths == lengths[:1]).all():
        return int(lengths.max(initial=0))
    width = Counter(lengths.tolist()).most_common(1)[0][0]
    row = int((lengths != width).argmax())
    raise VectorError(row, f"has length {lengths[row]:,}, where others have {width:,}")


def _inner_type(dtype: Any) -> Any:
    """The type of the items in a list type of Polars or Arrow, or None for any other type."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if hasattr(dtype, "index_type"):  # Arrow's categories have a `value_type` too
        return None
    return getattr(dtype, "inner", getattr(dtype, "value_type", None))


def _may_hold_lists(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind == "O"
    return _inner_type(dtype) is not None
