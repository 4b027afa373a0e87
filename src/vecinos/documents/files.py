"""Finding the documents in a folder, and reading them on several cores."""

import os
import pickle
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple

from vecinos.documents.formats import PLAIN_SUFFIXES
from vecinos.documents.reader import FILE_READERS, Reading, read_file
from vecinos.runtime.progress import Advance

MAX_SECONDS = 120  # to read one file
_PROGRAM = "from vecinos.documents.reader import serve; serve()"
_HIDDEN = (".", "~$")  # the second marks Word's lock on a file that is open


class Listing(NamedTuple):
    """What is in a folder or below it, in order. What is hidden is left out."""

    documents: list[Path]
    others: list[Path]
    links: list[Path]  # to folders, which may hold this one
    errors: list[OSError]  # of the folders that cannot be listed


def list_folder(folder: Path) -> Listing:
    """A single document counts as a folder of one."""
    listing = Listing([folder] if folder.is_file() else [], [], [], [])
    if listing.documents:
        return listing
    for parent, folders, names in os.walk(folder, onerror=listing.errors.append):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        listing.links.extend(filter(Path.is_symlink, (Path(parent, name) for name in folders)))
        for path in (Path(parent, name) for name in names if not name.startswith(_HIDDEN)):
            is_document = path.suffix.lower() in FILE_READERS and os.path.isfile(path)  # noqa: PTH113 (never raises)
            (listing.documents if is_document else listing.others).append(path)
    for paths in listing.documents, listing.others:
        paths.sort(key=attrgetter("parts"))  # Paths themselves ignore case on Windows.
    return listing


def read_files(
    paths: Sequence[Path], encoding: str | None, threads: int, advance: Advance
) -> list[Reading]:
    """Each thread has a process of its own, so a reader that crashes or hangs costs one file.

    The calling thread only waits, so that Ctrl-C can end every process at once.
    """
    workers: dict[int, _Worker] = {}
    is_over = threading.Event()

    def read(path: Path) -> Reading:
        advance(1)
        if path.suffix.lower() in PLAIN_SUFFIXES:
            return read_file(path, encoding)
        if (own := threading.get_ident()) not in workers or workers[own].has_ended:
            workers[own] = _Worker()
        if is_over.is_set():  # The call was interrupted while this process started.
            workers[own].end()
        return workers[own].read(path, encoding)

    with ThreadPoolExecutor(threads) as pool:
        try:
            return [*pool.map(read, paths)]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            is_over.set()
            for worker in [*workers.values()]:
                worker.end()


class _Worker:
    """A process that reads files. A pool would import the caller's program, or NumPy, first."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process: Any = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
        )
        self.has_ended = False

    def read(self, path: Path, encoding: str | None) -> Reading:
        alarm = threading.Timer(MAX_SECONDS, self.end)
        try:
            alarm.start()
            pickle.dump((path.absolute(), encoding), self._process.stdin)
            self._process.stdin.flush()
            return Reading(*pickle.load(self._process.stdout))
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            fault = "is damaged (it crashed its reader)"
            if self.has_ended:
                fault = f"takes more than the limit of {MAX_SECONDS} seconds to read"
            self.end()
            return Reading(None, fault=fault)
        finally:
            alarm.cancel()

    def end(self) -> None:
        self.has_ended = True
        self._process.kill()
        self._process.wait()
        for pipe in self._process.stdin, self._process.stdout:
            with suppress(OSError):
                pipe.close()
