"""Writing files without losing any."""

import os
import secrets
import shutil
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from vecinos.runtime.errors import InputError, Message, Private

StrPath = str | os.PathLike[str]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ACCESS_LIST = "system.posix_acl_access"
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class InputFiles(Private):
    """An empty part of a note, which keeps the files that were read from being overwritten."""

    paths: list[Path]

    def __new__(cls, paths: Iterable[Path] = ()) -> Self:
        part = super().__new__(cls)
        part.paths = [path.absolute() for path in paths]
        return part


def inputs_of(notes: Iterable[Message]) -> list[Path]:
    parts = (part for note in notes for part in getattr(note, "parts", ()))
    return [path for part in parts if isinstance(part, InputFiles) for path in part.paths]


def refuse_overwriting(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Raise InputError if `output` is one of `inputs`, by any spelling or through any link."""
    target = Path(output)
    for source in map(Path, inputs):
        if target.is_file() and source.is_file() and target.samefile(source):
            raise InputError(
                f"writing {str(target)!r} would overwrite the input {str(source)!r}; "
                "choose another name"
            )


def refuse_replacing_a_workbook(output: StrPath) -> None:
    """For an output that is no table."""
    if (path := Path(output)).suffix.lower() in _WORKBOOKS and path.is_file():
        raise InputError(f"writing {str(path)!r} would replace a workbook; choose another name")


def picture_format(path: StrPath) -> str:
    if (ending := Path(path).suffix.lower()) not in (".png", ".svg"):
        raise InputError(f"figures need a name that ends in .png or .svg, not {os.fspath(path)!r}")
    return ending[1:]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only once it is complete and on disk.

    On any failure the old file is left as it was, and an OSError names `path`. A new file gets
    the usual permissions, a replaced one keeps its own, and a symbolic link stays a link.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            # A pipe or a device such as /dev/null has nothing to lose and must not be replaced.
            with target.open("wb") as stream:
                yield stream
        else:
            with _replacing(Path(os.path.realpath(target))) as stream:
                yield stream
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    replaces = target.exists()
    if replaces:
        # Renaming needs only the folder's permission: ask for the file's too.
        target.open("ab").close()
    with drafting(target) as draft:
        with draft.open("xb") as stream:
            if replaces:
                keep_access(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)


def keep_access(old: Path, new: Path) -> None:
    """Give a file or folder the owner, group, mode and access list of the one that it replaces."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # only root gives a file away
            os.chown(new, status.st_uid, -1)
        try:
            os.chown(new, -1, status.st_gid)
        except PermissionError:  # so our own group must gain nothing
            new.chmod(mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3)
            return
    new.chmod(mode)
    with suppress(AttributeError, OSError):  # where Linux keeps an access list, if there is one
        os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Yield a free name beside `target`, for a file or folder that is renamed once complete.

    What still has that name is removed at the end, or when a signal ends the process.
    """
    draft = target.with_name(f".vecinos-{secrets.token_hex(8)}.tmp")

    def remove() -> None:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()

    def remove_and_die(number: int, frame: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only the main thread may set handlers, and a program's own stay in force.
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _ENDING_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, remove_and_die)
        yield draft
    finally:
        remove()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
