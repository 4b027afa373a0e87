"""Progress bars and the notice of a compilation, on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from vecinos.runtime.arrays import chunks

Advance = Callable[[float], None]

_REPORTS = 50
_SMALLEST_REPORTED_BATCH = 1024


def batches(total: int, size: int, verbose: bool = False) -> Iterable[slice]:
    """Slices that cover some queries, at most `size` at a time, with a search's bar if asked."""
    if verbose:
        size = min(size, max(_SMALLEST_REPORTED_BATCH, total // _REPORTS))
    parts = chunks(total, size)
    return _reported(parts, total) if verbose else parts


def _reported(parts: list[slice], total: int) -> Iterator[slice]:
    with progress("Searching", total, True) as advance:
        for part in parts:
            yield part
            advance(part.stop - part.start)


@cache
def announce_compilation() -> None:
    """Explain the wait to a person at a terminal, once."""
    if sys.stderr is not None and sys.stderr.isatty():
        sys.stderr.write("vecinos is compiling code for this CPU, and will keep it for next time\n")


@contextmanager
def progress(description: str, total: float | None, show: bool) -> Iterator[Advance]:
    """Yield a function that moves a bar forward. `total` is None where it is not known."""
    if not show:
        yield lambda amount: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=console.is_terminal, redirect_stdout=False) as bars:
        task = bars.add_task(escape(description), total=total)
        yield lambda amount: bars.advance(task, amount)
