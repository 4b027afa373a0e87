"""The `vecinos` command. It calls the library and holds no algorithm.

`commands` declares each command as a dataclass of arguments, built from the groups in `options`.
Neither imports anything heavy, so help is quick. The function of the command's name checks its
`outputs`, passes its `keywords` to the library, and returns what `console` is to print.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_BUG = 1
_BAD_INPUT = 2
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
# At Python's own pace, an eighth of a short command goes on searching its imports for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@contextmanager
def _minding_ctrl_c() -> Iterator[None]:
    """See that a Ctrl-C ends as a KeyboardInterrupt, wherever it lands.

    Python drops one in a finaliser, and an import that is under way may turn it into any error.
    """
    pressed = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            # Raised at once, it would land in this hook and be dropped again.
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()

    with ExitStack() as restoring:
        restoring.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = hook
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            restoring.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        except Exception:
            if pressed:
                raise KeyboardInterrupt from None
            raise


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares Python a last search of them as it ends
    try:
        with _minding_ctrl_c():
            return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except Exception as error:
        return _report(error)


def _run(words: Sequence[str]) -> int:
    # Imported here, so that a Ctrl-C meanwhile is as quiet as a later one.
    from vecinos.cli import console
    from vecinos.cli.app import execute, parse

    with console.session():
        args = parse(words)
        if isinstance(args, int):
            return args
        console.show(execute(args), as_json=args.json)
        sys.stdout.flush()
    return 0


def _report(error: Exception) -> int:
    from vecinos.cli import console

    if (cause := _cause(error)) is None:
        console.bug()
        return _BUG
    console.error(cause)
    return _BAD_INPUT


def _cause(error: Exception) -> str | None:
    """What to tell the user, or None if the error is a bug."""
    import typer

    from vecinos.runtime.errors import InputError

    # Click's class, or that of the copy that newer releases of Typer carry.
    usage_error: Any = typer.BadParameter.__base__
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, usage_error):
        return f"{error.format_message().rstrip('.')} (see --help)"
    if isinstance(error, MemoryError):
        return "there is not enough memory for this table; try fewer rows or columns"
    if isinstance(error, OSError) and error.strerror:
        return f"{str(error.filename)!r}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, OSError) else None


def _discard_output() -> None:
    """Python flushes both streams on exit, which would fail again, this time aloud."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
