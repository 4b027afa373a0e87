"""Reading one file, here or in a process that does nothing else and so imports little."""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vecinos.documents.formats import MAX_BYTES, READERS, Document, check_limit, read_with
from vecinos.documents.mail import read_mail
from vecinos.runtime.errors import InputError

FILE_READERS = READERS | {".eml": read_mail}


class Stamp(NamedTuple):
    """What tells whether a file has changed."""

    size: int
    modified: int  # in nanoseconds
    changed: int  # which no program can set back, but which a copy of the file does not share
    digest: str


class Reading(NamedTuple):
    """A file's document, or why it has none. With no stamp, the file could not be opened."""

    stamp: Stamp | None
    document: Document | None = None
    fault: str = ""


def read_file(path: Path, encoding: str | None) -> Reading:
    try:
        stamp = _stamp(path, "")  # first, so that a change meanwhile is seen next time
        check_limit(stamp.size, MAX_BYTES, "bytes")
        data = path.read_bytes()
        document = read_with(FILE_READERS[path.suffix.lower()], data, encoding)
    except OSError as error:
        return Reading(None, fault=f"cannot be read: {error.strerror}")
    except InputError as error:
        return Reading(stamp, fault=error.message)
    return Reading(stamp._replace(digest=_digest(data)), document)


def serve() -> None:
    """Answer each pickled call of `read_file` on standard input, until that is closed."""
    with suppress(EOFError):
        while True:
            pickle.dump(read_file(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def stamp_if_unchanged(path: Path, old: Stamp) -> Stamp | None:
    """The file is opened only if it may have been replaced by one of the same size and date."""
    try:
        if (new := _stamp(path, old.digest)) == old:
            return old
        is_same = new[:2] == old[:2] and _digest(path.read_bytes()) == old.digest
    except OSError:
        return None
    return new if is_same else None


def _stamp(path: Path, digest: str) -> Stamp:
    status = path.stat()
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, digest)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
