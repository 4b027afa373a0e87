"""The one way this package compiles code.

Kernels are serial and release the GIL; `vecinos.runtime.threads` runs them side by side. They
compile on first use and are cached on disk.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numba

from vecinos.runtime.compiler import attach_helper, new_kernel
from vecinos.runtime.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^from vecinos\.([\w.]+) import", re.MULTILINE)
# Without reference counting, passing arrays and taking views cost nothing.
_OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It cannot allocate: the caller passes its arrays."""
    return _cached(function, _OPTIONS)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates arrays, at the price of counting references to them."""
    return _cached(function, _OPTIONS | {"_nrt": True})


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. To Python it stays a plain function."""
    return _helper(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Like `inline`, for a helper that is too large or too rare to merge into its callers."""
    return _helper(function, forceinline=False)


def is_cached(compiled: Callable[..., Any]) -> bool:
    """Whether the disk holds this kernel's machine code, for some types of argument."""
    return not numba.config.DISABLE_JIT and cast(Any, compiled)._cache.has_entries()


def _helper(function: Function, forceinline: bool) -> Function:
    if not numba.config.DISABLE_JIT:
        attach_helper(function, forceinline=forceinline, **_OPTIONS)
    return function


def _cached(function: Function, options: dict[str, Any]) -> Function:
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_run)
    source = Path(function.__code__.co_filename)
    return cast(Function, new_kernel(function, lambda: _fingerprint(source), **options))


def _refuse_to_run(*args: Any) -> NoReturn:
    raise InputError("This job needs compiled code, which NUMBA_DISABLE_JIT turns off. Unset it.")


@cache
def _fingerprint(module: Path) -> str:
    """A hash of a module and of all the package's modules that it imports, however indirectly."""
    digest = hashlib.sha256()
    found = [module]
    for path in found:
        own_hash, imports = _read(path)
        digest.update(own_hash)
        found += [imported for imported in imports if imported not in found]
    return digest.hexdigest()[:12]


@cache
def _read(module: Path) -> tuple[bytes, list[Path]]:
    """The hash of one module, and the package's modules that it imports."""
    source = module.read_bytes() if module.is_file() else b""
    names = (name.decode().split(".") for name in _OWN_IMPORT.findall(source))
    imports = [_PACKAGE.joinpath(*parts).with_suffix(".py") for parts in names]
    return hashlib.sha256(source).digest(), imports
