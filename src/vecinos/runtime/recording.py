"""Whether a fit keeps its steps for a worked table, and how large such a table may be."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vecinos.runtime.errors import InputError

MOST_CELLS = 20_000_000

_is_on = ContextVar("recording", default=False)


@contextmanager
def recording(is_on: bool = True) -> Iterator[None]:
    """Have each k-means or selector that this thread fits keep its steps."""
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)


def is_recording() -> bool:
    return _is_on.get()


def check_worked_size(count: int, most: int = MOST_CELLS, unit: str = "cells") -> None:
    if count > most:
        raise InputError(
            f"This worked table has a limit of {most:,} {unit}, but needs {count:,}. "
            "Take a sample of the rows."
        )
