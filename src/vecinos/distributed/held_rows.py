"""Rows that a worker keeps between tasks: in its memory, or in a file that it maps."""

import math
import mmap
import os
import platform
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError

_SAMPLED_CELLS = 32


class FileRows(NamedTuple):
    """Where some rows lie in a file, which is all that need travel between workers."""

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # What tells the file from another of its name. An inode means nothing on another host.
    host: str | None = None
    inode: int | None = None
    checksum: int | None = None  # of a few cells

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
        path = Path(whole.filename)
        if not _still_names(path, rows):
            return None
        offset = whole.offset + rows.ctypes.data - whole.ctypes.data
        identity = platform.node(), path.stat().st_ino, _checksum(rows)
        return cls(str(path), offset, rows.shape, rows.dtype, *identity)

    def open(self) -> Array:
        status, size = Path(self.path).stat(), math.prod(self.shape) * self.dtype.itemsize
        is_replaced = self.host == platform.node() and status.st_ino != self.inode
        if not is_replaced and status.st_size >= self.offset + size:
            rows = np.memmap(self.path, self.dtype, "r", self.offset, self.shape)
            if self.checksum in (None, _checksum(rows)):
                return rows
        raise InputError(
            f"{self.path!r} no longer holds the rows that were passed: it has been changed or "
            "replaced, or is another file on this worker. Map it and fit again."
        )


def _still_names(path: Path, rows: Array) -> bool:
    """Whether a path leads to the file that some rows are mapped from, as far as can be told."""
    maps = Path("/proc/self/maps")  # on Linux, each mapped range and its file's present name
    try:
        for line in maps.read_bytes().splitlines() if maps.exists() else ():
            start, stop = (int(edge, 16) for edge in line.partition(b" ")[0].split(b"-"))
            if start <= rows.ctypes.data < stop:
                return path.samefile(os.fsdecode(line.split(maxsplit=5)[-1]))
    except OSError:
        return False
    return path.exists()


def _checksum(rows: Array) -> int:
    places = np.linspace(0, rows.size - 1, _SAMPLED_CELLS).astype(np.int64)
    return zlib.crc32(rows.reshape(-1)[places].tobytes())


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
