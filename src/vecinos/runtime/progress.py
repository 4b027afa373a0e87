"""Progress bars and the notice of a compilation, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

Advance = Callable[[float], None]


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
