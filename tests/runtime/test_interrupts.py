"""Ctrl-C is neither lost nor loud, while compiling or importing."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from vecinos.runtime import compiler
from vecinos.runtime.jit import kernel


def test_ctrl_c_in_one_of_the_compilers_finalisers_is_raised(monkeypatch):
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    @kernel
    def increment(values):
        values[0] += 1

    monkeypatch.setattr(compiler, "announce_compilation", lambda: Garbage() and None)
    values, usual = np.zeros(1), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            increment(values)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)
    increment(values)
    assert values[0] == 1


@pytest.mark.parametrize(
    ("module", "raised"),
    # An extension module may report an interruption as an ImportError.
    [
        ("typer", "ImportError"),
        ("vecinos.runtime.errors", ""),
        ("polars", ""),
        ("polars", "ImportError"),
    ],
)
def test_ctrl_c_during_the_commands_imports_is_quiet(module, raised):
    script = f"""
import runpy, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {raised}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["demo"]
runpy.run_module("vecinos", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
