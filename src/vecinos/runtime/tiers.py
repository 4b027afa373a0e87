"""Tiered compilation: small jobs run as Python and NumPy, with the same bits, until compiling pays.

A kernel is compiled once the time spent without it, the job at hand included, exceeds the cost of
compiling. So no more is spent than twice what foresight would have. Long jobs are noted in the
cache, so that a script which is run again and again gets there too.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, cast

import numba
import numpy as np

from vecinos.runtime.cache import has_entries, read_entry, write_entry
from vecinos.runtime.compiler import cache_key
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
        self._kernel, self._seconds = compiled, seconds
        self._spent = self._noted = 0.0

    @cached_property
    def _price(self) -> float:
        """What is left to spend, after the jobs of earlier processes."""
        if (key := cache_key(self._kernel)) is None:
            return self._seconds
        if has_entries(key):
            return _LOADING_SECONDS
        return self._seconds - float(read_entry(f"spent on {key}", "") or 0)

    @property
    def is_past(self) -> bool:
        return self._spent == math.inf if _forced is None else _forced

    def is_reached(self, job_seconds: float) -> bool:
        """Whether to use the kernel for a job that would take so long without it."""
        if _forced is None:
            self._spent += job_seconds
            if self._spent > self._price:
                self._spent = math.inf
            elif self._spent - self._noted > self._seconds / 4 and (key := cache_key(self._kernel)):
                self._noted = self._spent
                total = self._seconds - self._price + self._spent
                write_entry(f"spent on {key}", "", str(total).encode())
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
