"""Tiered compilation: small jobs run as Python and NumPy, with the same bits, until compiling pays.

A process compiles a kernel once the time that it has spent without it, the job at hand included,
exceeds what compiling costs. So it never spends more than twice what foresight would have.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, cast

import numba
import numpy as np

from vecinos.runtime.compiler import is_cached
from vecinos.runtime.jit import Function, kernel

_LOADING_SECONDS = 0.01
_forced: bool | None = False if numba.config.DISABLE_JIT else None


@contextmanager
def compiling(always: bool) -> Iterator[None]:
    """Make the whole process use compiled code always, or never where there is another way."""
    global _forced
    usual, _forced = _forced, always
    try:
        yield
    finally:
        _forced = usual


class BreakEven:
    """Decides when to start using a kernel that takes about `seconds` to compile."""

    def __init__(self, compiled: Callable[..., Any], seconds: float) -> None:
        self._kernel, self._seconds, self._spent = compiled, seconds, 0.0

    @cached_property
    def _price(self) -> float:
        return _LOADING_SECONDS if is_cached(self._kernel) else self._seconds

    @property
    def is_past(self) -> bool:
        return self._spent == math.inf if _forced is None else _forced

    def is_reached(self, job_seconds: float) -> bool:
        """Whether to use the kernel for a job that would take so long without it."""
        if _forced is None:
            self._spent += job_seconds
            if self._spent > self._price:
                self._spent = math.inf
        return self.is_past


def tiered(
    compile_seconds: float,
    job_seconds: Callable[..., float],
    fallback: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """A kernel that leaves small jobs to `fallback`, or else to its own source, interpreted.

    `job_seconds` takes the kernel's arguments, and estimates the time without compiled code.
    Interpreted source must use no SIMD, and no float32 arithmetic, which NumPy promotes otherwise.
    """

    def decorate(function: Function) -> Function:
        compiled, uncompiled = kernel(function), fallback or function
        break_even = BreakEven(compiled, compile_seconds)

        @wraps(function)
        def run(*args: Any) -> Any:
            if break_even.is_past or break_even.is_reached(job_seconds(*args)):
                return compiled(*args)
            with np.errstate(all="ignore"):
                return uncompiled(*args)

        return cast(Function, run)

    return decorate
