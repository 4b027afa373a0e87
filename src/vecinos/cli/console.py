"""All that is printed. Results go to standard output, and everything else to standard error.

Nothing here reads markup, and control characters are shown as escapes, so users' text stays text.
"""

import io
import json
import os
import re
import shlex
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vecinos.runtime.errors import Argument, Message
from vecinos.runtime.notes import Caution, listening
from vecinos.workflow.evaluation.summary import printable

_COMMANDS = {"KNeighborsClassifier": "classify", "KNeighborsRegressor": "regress"}
_NUMBERS = re.compile(r"\d[\d,.]*")

_said: set[str] = set()  # what would count as a repeat of a line on standard error
_written: set[str] = set()  # where the command's tables have gone
_parameters: list[Any] = []  # the running command's


def show(result: Any, as_json: bool = False) -> None:
    """Print an evaluation or a summary: on standard error, if a table has gone to the other."""
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
    elif text := str(result):
        print(text, file=sys.stderr if "-" in _written else sys.stdout, flush=True)


def wrote(path: str) -> None:
    _written.add(path)


def spell_for(parameters: Sequence[Any]) -> None:
    """From now on, name the library's arguments as these options of the command."""
    _parameters[:] = parameters


def spelt(message: str) -> str:
    return Message(message).spelt(_as_flag)


def note(message: str) -> None:
    """Say what was read or decided, unless that has been said."""
    kind = "warning" if isinstance(message, Caution) else "note"
    _say_once(f"{kind}: {spelt(message)}", message)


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
    _written.clear()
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


def _as_flag(argument: Argument) -> str:
    """The argument as one of the running command's options, or unchanged if it is none of them."""
    name, value = argument
    if name == "estimator" and (command := _COMMANDS.get(type(value).__name__)):
        return f"vecinos {command}"
    found = next((parameter for parameter in _parameters if parameter.name == name), None)
    if found is None:
        return str(argument)
    if found.param_type_name == "argument":
        return str(found.metavar)
    flag: str = (
        found.secondary_opts[0] if value is False and found.secondary_opts else found.opts[0]
    )
    if value is False and not found.is_flag:
        return f"{flag} none"
    if found.is_flag or value is None or value is ...:
        return flag
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
