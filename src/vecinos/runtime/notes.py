"""Notes: what a job has read or decided, for the user who was not asked.

Code at any depth calls `note` or `warn`, and never prints. An object keeps the notes of its own
work with `collecting`; the command line shows each as it comes with `listening`.
"""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from vecinos.runtime.errors import Argument, Message

Listener = Callable[[Message], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_PACKAGE = str(Path(__file__).parents[1])


class Caution(Message):
    """A note about something that the user should look at."""


def note(*parts: str | Argument) -> None:
    """Say what was read or decided."""
    tell(Message(*parts))


def warn(*parts: str | Argument) -> None:
    """Say what the user should look at, as a note and as a `UserWarning`."""
    tell(Caution(*parts))


def tell(message: Message) -> None:
    """Pass a note to those who listen."""
    for listener in _listeners.get():
        listener(message)
    if isinstance(message, Caution):
        warnings.warn(UserWarning(message), stacklevel=_frames_to_caller())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` with each note made in this thread, besides those who listen already."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def collecting(warnings_too: bool = False) -> Iterator[list[Message]]:
    """Yield a list that gains each note once, and if asked each `UserWarning` that is shown."""
    notes: list[Message] = []

    def add(message: Message) -> None:
        if message not in notes:
            notes.append(message)

    with listening(add), _passing_warnings(add) if warnings_too else nullcontext():
        yield notes


@contextmanager
def _passing_warnings(listener: Listener) -> Iterator[None]:
    show, seen = warnings.showwarning, set()

    def keep(message: Any, category: type[Warning], *where: Any) -> None:
        text = str(message)
        # The hook is the whole process's, so other threads' warnings come here too.
        is_own = issubclass(category, UserWarning) and listener in _listeners.get()
        # Each fold of a cross-validation repeats a warning, with its own counts.
        if is_own and (key := re.sub(r"\d", "", text)) not in seen:
            seen.add(key)
            listener(Caution(text))
        show(message, category, *where)

    with warnings.catch_warnings():
        warnings.showwarning = keep  # type: ignore[assignment]
        yield


def _frames_to_caller() -> int:
    """The `stacklevel` that blames a warning on the first line outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level
