"""The one way this package compiles code.

Kernels are serial and release the GIL; `vecinos.runtime.threads` runs them side by side. They
compile on first use and are cached on disk.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numba.extending

from vecinos.runtime.cache import PACKAGE
from vecinos.runtime.compiler import attach_helper, new_kernel
from vecinos.runtime.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting, passing arrays and taking views cost nothing.
_OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Numba would miss a change outside a kernel's own file. The hash is taken now, so that a process
# which outlives an upgrade does not file its old code under the new source.
_FINGERPRINT = hashlib.sha256(
    b"\0".join(map(Path.read_bytes, sorted(PACKAGE.rglob("*.py"))))
).hexdigest()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It cannot allocate: the caller passes its arrays."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_run)
    # A kernel that is made around other functions, or around types, is named after them too.
    parts = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
    function.__qualname__ = ".".join(f"{part.__module__}.{part.__qualname__}" for part in parts)
    # Nothing tells when code from outside the package has changed, so it is not cached.
    files = (part.__code__.co_filename for part in parts if not isinstance(part, type))
    is_ours = all(Path(file).is_relative_to(PACKAGE) for file in files)
    return cast(Function, new_kernel(function, _FINGERPRINT if is_ours else None, **_OPTIONS))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. To Python it stays a plain function."""
    return _helper(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Like `inline`, for a helper that is too large or too rare to merge into its callers."""
    return _helper(function, forceinline=False)


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """A helper that only kernels call, whose code `choose` picks by the arguments' Numba types."""

    def helper(*args: Any) -> Any:
        raise TypeError("This function exists only inside kernels.")

    numba.extending.overload(helper, {"forceinline": True, "_nrt": False}, strict=False)(choose)
    return helper


def _helper(function: Function, forceinline: bool) -> Function:
    if not numba.config.DISABLE_JIT:
        attach_helper(function, forceinline=forceinline, **_OPTIONS)
    return function


def _refuse_to_run(*args: Any) -> NoReturn:
    raise InputError("This job needs compiled code, which NUMBA_DISABLE_JIT turns off. Unset it.")
