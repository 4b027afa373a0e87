"""Small jobs compile nothing, and a process moves to compiled code once that pays."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from vecinos.runtime import progress, tiers
from vecinos.search.dense.scan_kernel import scan_leaves

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SMALL_JOBS = """
import numpy as np, vecinos, vecinos.cli
X = np.random.default_rng(0).random((150, 4))
vecinos.KNeighborsClassifier().fit(X, X[:, 0] > 0.5).predict(X)
vecinos.cli.main(["demo"])
"""


def test_a_newcomers_first_jobs_compile_nothing(tmp_path):
    example = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for program in SMALL_JOBS, example:
        command = [sys.executable, "-c", program]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        assert [entry for entry in tmp_path.glob("*/*") if entry.stat().st_size > 100] == []


def test_the_jobs_of_earlier_processes_count(tmp_path, monkeypatch):
    monkeypatch.setattr(tiers, "_forced", None)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    processes = (tiers.BreakEven(scan_leaves, 10).is_reached(seconds) for seconds in (4, 1, 4, 4))
    assert list(processes) == [False, False, False, True]


def test_repeated_small_calls_move_to_compiled_code_and_a_large_one_starts_there(monkeypatch):
    monkeypatch.setattr(tiers, "_forced", None)

    def fill(out):
        out[0] = 1

    def calls(*sizes):
        run = tiers.tiered(10, len, lambda out: out.fill(2))(fill)
        arrays = [np.zeros(size) for size in sizes]
        for out in arrays:
            run(out)
        return ["compiled" if out[0] == 1 else "plain" for out in arrays]

    assert calls(4, 4, 4, 1) == ["plain", "plain", "compiled", "compiled"]
    assert calls(11) == ["compiled"]


def test_compiling_is_announced_once_and_only_on_a_terminal(monkeypatch):
    for is_terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda answer=is_terminal: answer
        monkeypatch.setattr(sys, "stderr", stream)
        progress.announce_compilation.cache_clear()
        for _ in range(2):
            assert tiers.kernel(lambda: 7)() == 7
        assert stream.getvalue().count("compiling") == is_terminal
