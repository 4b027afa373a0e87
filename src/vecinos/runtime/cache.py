"""Compiled kernels on disk. A fault here can cost a compilation, but never a result or a job.

An entry is named by a hash of all that its code depends on, so processes need no lock, and neither
paths nor file times matter. It is written atomically, and starts with a hash of its content.
"""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

from vecinos.runtime.files import atomic_write

PACKAGE = Path(__file__).parents[1]
_DIGEST_BYTES = 32


def folders() -> list[Path]:
    """Entries are read from all of these, and written to the first that takes them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "vecinos")]
    return [PACKAGE / "__pycache__" / "kernels", Path(user_cache_dir("vecinos", False))]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def has_entries(kernel: str) -> bool:
    with suppress(OSError):
        return any(any(folder.glob(f"{_name(kernel)}-*")) for folder in folders())
    return False


def read_entry(kernel: str, signature: str) -> bytes | None:
    name = f"{_name(kernel)}-{_name(signature)}"
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            if stored == _sealed(name, content := stored[_DIGEST_BYTES:]):
                return content
    return None


def write_entry(kernel: str, signature: str, content: bytes) -> None:
    name = f"{_name(kernel)}-{_name(signature)}"
    if folder := writable_folder():
        with suppress(OSError), atomic_write(folder / name) as stream:
            stream.write(_sealed(name, content))


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:24]


def _sealed(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest() + content
