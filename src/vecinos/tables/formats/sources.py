"""From a path or standard input to bytes."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import IO

from vecinos.runtime.errors import InputError
from vecinos.tables.limits import check_bytes, check_unpacked

_CHUNK = 2**24


def read_bytes(path: Path | None) -> bytes:
    """The content of a file, or of standard input for None, unpacked if it is gzip."""
    try:
        data = _read_stream(sys.stdin.buffer) if path is None else _read_file(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    return _gunzip(data) if data.startswith(b"\x1f\x8b") else data


def _read_file(path: Path) -> bytes:
    if path.is_file():
        check_bytes(path.stat().st_size, "the file")
        return path.read_bytes()
    with path.open("rb") as stream:
        return _read_stream(stream)


def _read_stream(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        content.write(chunk)
        check_bytes(content.tell(), "the input")
    return content.getvalue()


def _gunzip(data: bytes) -> bytes:
    try:
        # Measured first, keeping nothing, so that a refusal takes no memory.
        with gzip.open(io.BytesIO(data)) as stream:
            while stream.read(_CHUNK):
                check_unpacked(stream.tell(), len(data), "the unpacked file")
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file ({error})") from error
