"""From a NumPy file to a grid of cells."""

import io

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.tables.formats.grid import CellGrid, parsing
from vecinos.tables.limits import check_shape
from vecinos.tables.wording import quote


def read_npy(data: bytes) -> CellGrid:
    stream = io.BytesIO(data)
    with parsing(".npy file"):
        old = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read(stream)
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise InputError(f"holds an array of shape {shape}, which is not rows and columns")
    if any(dtype[at].kind not in "biufU" for at in dtype.names or ()) or dtype.kind not in "biufUV":
        raise InputError(f"holds values of type {quote(dtype)}; save numbers or strings")
    check_shape(shape[0], shape[1] if len(shape) == 2 else len(dtype.names or ()) or 1)
    with parsing(".npy file"):
        # A view of the bytes at hand: a header that promises more cannot make us allocate it.
        array = np.frombuffer(data, dtype, offset=stream.tell())
        return array_grid(array.reshape(shape, order="F" if fortran_order else "C"))


def array_grid(array: Array) -> CellGrid:
    names = array.dtype.names or ()
    columns = [array[name] for name in names] if names else np.atleast_2d(array.T)
    native = (column.astype(column.dtype.newbyteorder("=")) for column in columns)
    cells = pl.DataFrame({str(at): column for at, column in enumerate(native)})
    return CellGrid.whole(cells, "NumPy array", names)
