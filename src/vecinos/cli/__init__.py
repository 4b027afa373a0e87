"""The `vecinos` command. It calls the library and holds no algorithm.

`commands` declares each command as a dataclass of arguments, built from the groups in `options`.
Neither imports anything heavy, so help is quick. The call is in the module of the command's name,
whose `run(args)` returns a `console.Result`; it is imported only once the arguments have parsed.

The commands that learn turn their options into a model's `keywords`, check their `outputs`, and
call `workflow` through `evaluations`.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import typer

from vecinos.cli import console
from vecinos.cli.app import execute, parse
from vecinos.cli.commands import COMMANDS
from vecinos.runtime.errors import InputError

# Click's class, or that of the copy that newer releases of Typer carry.
_UsageError: Any = typer.BadParameter.__base__
_BUG = 1
_BAD_INPUT = 2
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
# At Python's own pace, an eighth of a short command goes on searching its imports for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@contextmanager
def _minding_finalisers() -> Iterator[None]:
    """Keep a Ctrl-C that lands in a finaliser, where Python would drop it.

    Numba's compiler runs thousands. Those that it leaves half done fail, which is nobody's concern.
    """

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            # Raised at once, it would land in this hook and be dropped again.
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()

    usual, sys.unraisablehook = sys.unraisablehook, hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


@_minding_finalisers()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares Python a last search of them as it ends
    try:
        with console.session():
            args = parse(COMMANDS, sys.argv[1:] if argv is None else argv)
            if isinstance(args, int):
                return args
            console.show(execute(args), as_json=args.output.json)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except (InputError, OSError, MemoryError, _UsageError) as error:
        console.error(_cause(error))
        return _BAD_INPUT
    except Exception:
        console.bug()
        return _BUG
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, _UsageError):
        return f"{error.format_message().rstrip('.')} (see --help)"
    if isinstance(error, MemoryError):
        return "there is not enough memory for this table; try fewer rows or columns"
    if isinstance(error, OSError) and error.strerror:
        return f"{str(error.filename)!r}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _discard_output() -> None:
    """Python flushes both streams on exit, which would fail again, this time aloud."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
