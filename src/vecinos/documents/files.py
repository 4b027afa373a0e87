"""Finding the documents in a folder, and reading them on several cores."""

import hashlib
import multiprocessing
import os
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from joblib.externals.loky import ProcessPoolExecutor

from vecinos.documents.formats import (
    MAX_BYTES,
    PLAIN_SUFFIXES,
    READERS,
    Document,
    check_limit,
    read_with,
)
from vecinos.documents.mail import read_mail
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import map_items

MAX_SECONDS = 120  # to read one file
_READERS = READERS | {".eml": read_mail}
_HIDDEN = (".", "~$")  # the second marks Word's lock on a file that is open


class Listing(NamedTuple):
    """What is in a folder or below it, in order. What is hidden is left out."""

    documents: list[Path]
    others: list[Path]
    errors: list[OSError]  # of the folders that cannot be listed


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


def list_folder(folder: Path) -> Listing:
    listing = Listing([], [], [])
    for parent, folders, names in os.walk(folder, onerror=listing.errors.append):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        for path in (Path(parent, name) for name in names if not name.startswith(_HIDDEN)):
            is_document = path.suffix.lower() in _READERS and os.path.isfile(path)  # noqa: PTH113 (never raises)
            (listing.documents if is_document else listing.others).append(path)
    for paths in listing.documents, listing.others:
        paths.sort(key=attrgetter("parts"))  # Paths themselves ignore case on Windows.
    return listing


def stamp_if_unchanged(path: Path, old: Stamp) -> Stamp | None:
    """The file is opened only if it may have been replaced by one of the same size and date."""
    try:
        if (new := _stamp(path, old.digest)) == old:
            return old
        is_same = new[:2] == old[:2] and _digest(path.read_bytes()) == old.digest
    except OSError:
        return None
    return new if is_same else None


def read_files(
    paths: Sequence[Path], encoding: str | None, threads: int, verbose: bool
) -> list[Reading]:
    """Each thread has a process of its own, so a reader that crashes or hangs costs one file."""
    workers: dict[int, Any] = {}

    def read_apart(path: Path) -> Reading:
        if (own := threading.get_ident()) not in workers:
            workers[own] = ProcessPoolExecutor(1)
        try:
            future = workers[own].submit(_read_file, path.absolute(), encoding)
            return Reading(*future.result(MAX_SECONDS))
        except TimeoutError:
            fault = f"takes more than the limit of {MAX_SECONDS} seconds to read"
        except BrokenExecutor:
            fault = "is damaged (it crashed its reader)"
        workers.pop(own).shutdown(kill_workers=True)
        return Reading(None, fault=fault)

    def read(path: Path) -> Reading:
        if path.suffix.lower() in PLAIN_SUFFIXES or is_daemon:
            reading = _read_file(path, encoding)
        else:
            reading = read_apart(path)
        advance(1)
        return reading

    is_daemon = multiprocessing.current_process().daemon  # which may start no process
    with progress("Reading", len(paths), verbose and len(paths) > 1) as advance:
        try:
            return map_items(read, paths, 1 if is_daemon else threads)
        finally:
            for worker in [*workers.values()]:
                worker.shutdown(kill_workers=True)


def _read_file(path: Path, encoding: str | None) -> Reading:
    try:
        stamp = _stamp(path, "")  # first, so that a change meanwhile is seen next time
        check_limit(stamp.size, MAX_BYTES, "bytes")
        data = path.read_bytes()
        document = read_with(_READERS[path.suffix.lower()], data, encoding)
    except OSError as error:
        return Reading(None, fault=f"cannot be read: {error.strerror}")
    except InputError as error:
        return Reading(stamp, fault=error.message)
    return Reading(stamp._replace(digest=_digest(data)), document)


def _stamp(path: Path, digest: str) -> Stamp:
    status = path.stat()
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, digest)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
