"""All that is printed. Results go to standard output, and everything else to standard error.

Nothing here reads markup, and control characters are shown as escapes, so users' text stays text.
"""

import io
import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from vecinos.cli.flags import spell
from vecinos.runtime.errors import Message
from vecinos.runtime.notes import Caution, listening
from vecinos.workflow.evaluation.summary import Summary, printable

_NUMBERS = re.compile(r"\d[\d,.]*")

_said: set[str] = set()  # what would count as a repeat of a line on standard error
_parameters: list[Any] = []  # the running command's


@dataclass
class Result(Summary):
    """A command's answer. With `aside`, standard output holds a table, so it goes to the other."""

    aside: bool = False


def show(result: Result, as_json: bool = False) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    elif result.blocks:
        print(result.text(), file=sys.stderr if result.aside else sys.stdout, flush=True)


def spell_for(parameters: Sequence[Any]) -> None:
    """From now on, name the library's arguments as these options of the command."""
    _parameters[:] = parameters


def spelt(message: str) -> str:
    return Message(message).spelt(partial(spell, parameters=_parameters))


def note(message: str) -> None:
    """Say what was read or decided, unless that has been said."""
    kind = "warning" if isinstance(message, Caution) else "note"
    _say_once(f"{kind}: {spelt(message)}", message)


def warn(message: str) -> None:
    note(Caution(message))


def error(message: str) -> None:
    print(f"error: {printable(' '.join(spelt(message).splitlines()))}", file=sys.stderr)


def bug() -> None:
    """Show the exception that is being handled."""
    print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
    error("this is a bug in vecinos, not a fault of your input; please report the lines above")


def shows_progress() -> bool:
    return sys.stderr.isatty()


@contextmanager
def session() -> Iterator[None]:
    """For the length of one command, show the library's notes and warnings as plain lines."""
    _said.clear()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not shows_progress():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with warnings.catch_warnings(), listening(note):
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    given = message.args[0] if isinstance(message, Warning) and message.args else message
    if isinstance(given, Caution):
        return  # It came as a note too.
    text = " ".join((spelt(given) if isinstance(given, Message) else str(message)).split())
    # Each fold repeats a warning, with its own counts.
    _say_once(f"warning: {text}", _NUMBERS.sub("", text))


def _say_once(line: str, key: str) -> None:
    if key not in _said:
        _said.add(key)
        print(printable(line), file=sys.stderr, flush=True)
