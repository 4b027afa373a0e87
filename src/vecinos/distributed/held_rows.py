"""Rows that a worker keeps between tasks: in its memory, or in a file that it maps."""

import mmap
from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array


class FileRows(NamedTuple):
    """Where some rows lie in a file, which is all that need travel between workers."""

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def behind(cls, rows: Any) -> "FileRows | None":
        """None unless the rows are one unbroken stretch of a file, as the file has them."""
        whole = rows
        while isinstance(getattr(whole, "base", None), np.ndarray):
            whole = whole.base
        if not (isinstance(whole, np.memmap) and whole.filename and whole.mode != "c"):
            return None
        if not (rows.size and rows.flags.c_contiguous):
            return None
        offset = whole.offset + rows.ctypes.data - whole.ctypes.data
        return cls(str(whole.filename), offset, rows.shape, rows.dtype)

    def open(self) -> Array:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


class HeldRows:
    """An array whose pickle is the data if it is in memory, and its place if it is in a file.

    Dask would take a bare memory map for so many bytes in memory, and spill or send a copy of it.
    """

    def __init__(self, rows: Array | FileRows) -> None:
        self.file = rows if isinstance(rows, FileRows) else FileRows.behind(rows)
        source: Any = rows if self.file is None else self.file.open()
        self._source = source
        self.values: Array = source if self.file is None else np.asarray(source)

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldRows, (self.file or self.values,)

    def __sizeof__(self) -> int:
        return 0 if self.file else self.values.nbytes

    def __len__(self) -> int:
        return len(self.values)

    def __enter__(self) -> Array:
        return self.values

    def __exit__(self, *error: object) -> None:
        """After each use, leave a file's pages to the system's cache.

        Dask counts mapped pages as the worker's own memory, and would pause or kill the worker.
        """
        if self.file and hasattr(mmap, "MADV_DONTNEED"):
            self._source.base.madvise(mmap.MADV_DONTNEED)
