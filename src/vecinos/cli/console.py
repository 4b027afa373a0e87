"""All that is printed. Results go to standard output, and everything else to standard error.

Nothing here reads markup, and control characters are shown as escapes, so users' text stays text.
"""

import io
import json
import math
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from vecinos.cli.flags import spell
from vecinos.runtime.errors import Message
from vecinos.runtime.notes import Caution, listening

# Control codes, line separators, the marks that reverse text, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBERS = re.compile(r"\d[\d,.]*")
_WIDEST_CELL = 60
_COMPILING = "compiling for this processor; later runs reuse the code and start at once"

_said: dict[str, str] = {}  # the lines on standard error, by what would count as a repeat
_parameters: list[Any] = []  # the running command's


class Grid(NamedTuple):
    """A small table of text. Its first `labels` columns align left, and the others right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    widest: int = _WIDEST_CELL


@dataclass
class Result:
    """A command's answer, as `facts` for --json and as `blocks` for people.

    With `aside`, standard output holds a table already, so the blocks go to standard error.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    blocks: list[str | Grid] = field(default_factory=list)
    aside: bool = False

    def extend(self, other: "Result") -> None:
        self.facts |= other.facts
        self.blocks += other.blocks


def show(result: Result, as_json: bool = False) -> None:
    if as_json:
        print(json.dumps(_plain(result.facts), allow_nan=False))
        return
    lines: list[str] = []
    for before, block in zip(["", *result.blocks], result.blocks, strict=False):
        if lines and (isinstance(block, Grid) or isinstance(before, Grid)):
            lines.append("")
        lines += _lay_out(block) if isinstance(block, Grid) else [printable(block)]
    if lines:
        print("\n".join(lines), file=sys.stderr if result.aside else sys.stdout, flush=True)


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


def remarks(kind: str) -> list[str]:
    """Each "note" or each "warning" so far, but for that about compiling."""
    lines = (line.partition(": ") for key, line in _said.items() if key != _COMPILING)
    return [message for its_kind, _, message in lines if its_kind == kind]


def shows_progress() -> bool:
    return sys.stderr.isatty()


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(share: float) -> str:
    """A share to one decimal, which is 100.0% or 0.0% only when it truly is."""
    if math.isnan(share):
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def number(value: float) -> str:
    """About four significant digits, with no exponent for everyday sizes."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value:.4g}"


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


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait if Numba has to compile, which it does only for what is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            note(_COMPILING)

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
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
        _said[key] = line
        print(printable(line), file=sys.stderr, flush=True)


def _lay_out(grid: Grid) -> list[str]:
    from rich.cells import cell_len

    rows = [
        [_shortened(printable(cell), grid.widest) for cell in row]
        for row in (grid.header, *grid.rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if at < grid.labels else space + cell

    lines = ["  " + "  ".join(padded(at, cell) for at, cell in enumerate(row)) for row in rows]
    return [printable(grid.title), *map(str.rstrip, lines)]


def _shortened(cell: str, widest: int) -> str:
    return cell if len(cell) <= widest else f"{cell[: widest - 3]}..."


def _plain(value: Any) -> Any:
    """NumPy's and Polars' values as Python's, with None for the numbers that JSON lacks."""
    if hasattr(value, "to_list"):
        value = value.to_list()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
