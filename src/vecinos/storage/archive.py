"""The container of a model file: a ZIP archive of one JSON document and numbered .npy arrays."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from vecinos import __version__
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath, atomic_write
from vecinos.storage.fields import require

FORMAT, VERSION = "vecinos model", 2
MAX_BYTES = 32 * 2**30
MAX_JSON_BYTES = 512 * 2**20
# Files are written uncompressed, so this concerns only those that were packed again.
MAX_INFLATED_BYTES = 256 * 2**20

_DOCUMENT = "model.json"
_ZIP_MAGIC = b"PK\x03\x04"
_FIRST_NAME_AT = 30  # the fixed part of a ZIP member's header
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_KINDS = "biufUSMm"


class RefusalError(ValueError):
    """A file that may be sound, but is not one that this release reads. Completes "The file…"."""


def is_storable(dtype: np.dtype[Any]) -> bool:
    """A long double is not, since it differs from one CPU to the next."""
    return dtype.kind in _KINDS and dtype.itemsize > 0 and dtype.char != "g"


def is_model_file(path: StrPath) -> bool:
    """Whether a file starts as ours do, and not as a table or a workbook, which is a ZIP too."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        start = stream.read(_FIRST_NAME_AT + len(_DOCUMENT))
    return start.startswith(_ZIP_MAGIC) and start[_FIRST_NAME_AT:] == _DOCUMENT.encode()


def write_archive(path: StrPath, content: dict[str, Any], arrays: Sequence[Array]) -> None:
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    document = json.dumps(header | content, allow_nan=False).encode()
    with atomic_write(path) as stream:
        _check_sizes(len(document) + sum(array.nbytes for array in arrays), len(document))
        with zipfile.ZipFile(stream, "w") as archive:
            # A bare ZipInfo has a fixed date, so one model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
            for number, array in enumerate(arrays):
                little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
                with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as out:
                    npy.write_array(out, little_endian, version=(1, 0), allow_pickle=False)


def _check_sizes(total: int, document: int = 0, inflated: int = 0) -> None:
    for size, limit, what in (
        (total, MAX_BYTES, "in all"),
        (document, MAX_JSON_BYTES, "of JSON"),
        (inflated, MAX_INFLATED_BYTES, "once decompressed"),
    ):
        if size > limit:
            raise RefusalError(f"has {size:,} bytes {what}, above the limit of {limit:,}")


class Archive:
    """An open model file of a version that this release reads."""

    def __init__(self, file: IO[bytes]) -> None:
        size = os.fstat(file.fileno()).st_size
        _check_sizes(size)
        if file.read(len(_ZIP_MAGIC)) != _ZIP_MAGIC:
            raise RefusalError("is not a vecinos model file")
        self._members = zipfile.ZipFile(file)
        self._unread = {member.filename: member for member in self._members.infolist()}
        if _DOCUMENT not in self._unread:
            raise RefusalError("is not a vecinos model file")
        stored, inflated = (
            sum(m.file_size for m in self._unread.values() if m.compress_type == method)
            for method in _METHODS
        )
        _check_sizes(size, self._unread[_DOCUMENT].file_size, inflated)
        require(stored <= size, "its parts are larger than the whole")
        with self._open(_DOCUMENT) as (stream, length):
            self.content = json.loads(stream.read(length))
        _check_version(self.content)

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], int]]:
        """A member and its length. Each is read once, so the sizes checked bound the memory."""
        require(name in self._unread, f"{name} is missing, or is used twice")
        member = self._unread.pop(name)
        require(member.compress_type in _METHODS, f"{name} is compressed by an unknown method")
        with self._members.open(member) as stream:
            yield stream, member.file_size

    def array(self, number: int) -> Array:
        with self._open(f"{number}.npy") as (stream, length):
            require(npy.read_magic(stream) == (1, 0), f"{number}.npy is of another format")
            shape, _, dtype = npy.read_array_header_1_0(stream)
            is_whole = math.prod(shape) * dtype.itemsize == length - stream.tell()
            if not (is_storable(dtype) and is_whole):
                raise ValueError(f"{number}.npy is not a plain array of the size that it states")
            stream.seek(0)
            array = npy.read_array(stream)  # zipfile compares the checksum at the last byte
        return array.astype(dtype.newbyteorder("="), copy=False)


def _check_version(content: Any) -> None:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise RefusalError("is not a vecinos model file")
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("it has no format version")
    if version > VERSION:
        raise RefusalError(
            f"has the newer format version {version}, and vecinos {__version__} reads up to "
            f"version {VERSION}. Upgrade vecinos"
        )


@contextmanager
def open_archive(path: StrPath) -> Iterator[Archive]:
    """Open a model file. Whatever fails while it is open is reported as a fault of the file."""
    name = repr(os.fspath(path))
    with Path(path).open("rb") as stream:
        try:
            yield Archive(stream)
        except RefusalError as refusal:
            raise InputError(f"The file {name} {refusal}.") from None
        except MemoryError:
            raise
        # zipfile, zlib, json and NumPy each have errors of their own for bad bytes.
        except Exception as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:300]
            raise InputError(f"The model file {name} is damaged: {cause.rstrip('.')}.") from error
