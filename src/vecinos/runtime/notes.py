"""Notes: what a job has read or decided, for the user who was not asked.

Code at any depth calls `note` or `warn`, and never prints. An object keeps the notes of its own
work with `collecting`; the command line shows each as it comes with `listening`.
"""

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from vecinos.runtime.errors import Argument, Message

Listener = Callable[[Message], None]
_Job = tuple[Listener, set[str]]  # with the warnings that it has met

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

    with listening(add), _hook.passing_to(add) if warnings_too else nullcontext():
        yield notes


class _WarningHook:
    """Hands each warning to the jobs that its thread is running.

    Python has one hook for the whole process, so the first job sets it and the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._n_jobs, self._restoring = threading.Lock(), 0, ExitStack()
        self._jobs: ContextVar[tuple[_Job, ...]] = ContextVar("jobs", default=())

    @contextmanager
    def passing_to(self, listener: Listener) -> Iterator[None]:
        with self._lock:
            if not self._n_jobs:
                self._install()
            self._n_jobs += 1
        token = self._jobs.set((*self._jobs.get(), (listener, set())))
        try:
            yield
        finally:
            self._jobs.reset(token)
            with self._lock:
                self._n_jobs -= 1
                if not self._n_jobs:
                    self._restoring.close()

    def _install(self) -> None:
        self._restoring.enter_context(warnings.catch_warnings())
        # By default Python shows a warning once, so only one of the jobs would get it.
        warnings.filters = [
            ("always", *each[1:]) if each[0] == "default" else each for each in warnings.filters
        ]
        warnings.simplefilter("always", UserWarning, append=True)
        warnings.showwarning = partial(self._pass_on, warnings.showwarning)

    def _pass_on(self, show: Any, message: Any, category: type[Warning], *where: Any) -> None:
        text, is_repeat = str(message), False
        # Each fold of a cross-validation repeats a warning, with its own counts.
        wording = re.sub(r"\d", "", text)
        for listener, seen in self._jobs.get():
            if issubclass(category, UserWarning) and wording not in seen:
                listener(Caution(text))
            is_repeat = text in seen
            seen.update([text, wording])
        if not is_repeat:
            show(message, category, *where)


_hook = _WarningHook()


def _frames_to_caller() -> int:
    """The `stacklevel` that blames a warning on the first line outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return level
