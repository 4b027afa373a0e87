"""Compiling the common jobs ahead of time."""

import os
import subprocess
import sys
from pathlib import Path

from vecinos.runtime import cache
from vecinos.runtime.errors import InputError
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import map_chunks, thread_count
from vecinos.workflow.warmup_jobs import JOBS


def warmup(*, n_jobs: int | None = None, verbose: bool = False) -> Path:
    """Compile the code of the common jobs, so that no later process waits for it.

    The cache goes to the folder that NUMBA_CACHE_DIR names, or else into the package, or else to
    the user's own cache. It still serves when it is read-only, after it has been copied, and on
    any CPU with the same vector instructions.

    Parameters
    ----------
    n_jobs : int, default=None
        How many processes compile at once. None means one for each core.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    folder : Path
        Where the compiled code is kept.
    """
    if (folder := cache.writable_folder()) is None:
        raise InputError("Compiled code cannot be kept. Set NUMBA_CACHE_DIR to a writable folder.")
    # Numba compiles one function at a time, so more cores take more processes.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with progress("Compiling", len(JOBS), verbose) as advance:

        def run(part: slice) -> None:
            command = [sys.executable, "-P", "-m", "vecinos.workflow.warmup_jobs", str(part.start)]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"Compiling ended with status {done.returncode}:\n{done.stderr}")
            advance(1)

        map_chunks(run, len(JOBS), 1, thread_count(n_jobs))
    return folder
