"""From a path or standard input to bytes, and from bytes to text."""

import codecs
import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import IO

import chardet

from vecinos.runtime.errors import Argument, InputError, see
from vecinos.tables.limits import check_bytes, check_unpacked

_CHUNK = 2**24
# Unicode, and what Excel saves in Western Europe, Turkey, Russia, China, Japan and Korea. Each one
# more is another way to misread a short Spanish table: Central Europe's would take ñ for ń.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS += ["cp1252", "cp1254", "cp1251", "gb18030", "cp932", "cp949"]


def read_bytes(path: Path | None) -> bytes:
    """The content of a file, or of standard input for None, unpacked if it is gzip."""
    try:
        data = _read_stream(sys.stdin.buffer) if path is None else _read_file(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    return _gunzip(data) if data.startswith(b"\x1f\x8b") else data


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8 with no byte-order mark, and the name of the encoding that it came in."""
    if encoding is None:
        # All of it, since the first accent may be on the last line.
        found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise InputError("is not text, a workbook, Parquet or .npy", see("encoding"))
    try:
        text, name = data.decode(encoding), codecs.lookup(encoding).name
        recoded = data if name in ("ascii", "utf-8") else text.encode()
        return recoded.removeprefix(codecs.BOM_UTF8), name
    except LookupError:
        raise InputError(Argument("encoding", encoding), " is not a known text encoding") from None
    except UnicodeError as error:
        raise InputError(f"is not {encoding} ({error})", see("encoding")) from None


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
