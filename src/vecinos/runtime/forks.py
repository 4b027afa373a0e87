"""Polars after a fork. The child inherits its pool without the threads, and waits forever."""

import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from vecinos.runtime.errors import InputError

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PATIENCE = 3  # seconds, for a job of a few milliseconds


def check_polars_works() -> None:
    """Refuse to go on in a forked process whose parent had started Polars' threads."""
    trial = _trial_in(os.getpid())
    if trial is not None and trial.is_alive():
        raise InputError(
            "Polars, which holds this table, would hang here: this process was forked from one "
            "that had already used it. Start workers with multiprocessing.get_context('spawn'), "
            "use threads, or fork before any table is read or any model loaded."
        )


@cache
def _trial_in(process: int) -> threading.Thread | None:
    """Polars does not say whether its pool has started, so a forked process tries it, once."""
    if process == _IMPORTED_BY and not _was_forked():
        return None
    import polars as pl

    def use_the_pool() -> None:
        pl.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}).group_by("a").sum().to_numpy()

    trial = threading.Thread(target=use_the_pool, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return trial


def _was_forked() -> bool:
    """For a worker that imports this module only after the fork."""
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False
