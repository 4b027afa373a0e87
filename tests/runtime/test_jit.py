"""The compile cache can cost a compilation, but never a result or a job."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vecinos

HELPER = """
from vecinos.runtime.jit import inline

@inline
def answer():
    return {}
"""
CALLER = """
from vecinos.runtime.jit import kernel
from vecinos.helper import answer

@kernel
def ask(factor):
    return answer() * factor
"""
PROGRAM = """
import sys
from vecinos.caller import ask
print(*map(ask, map(eval, sys.argv[1].split())), len(ask.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the runtime, with a kernel that calls a helper in another file."""
    folder = tmp_path / "vecinos"
    runtime = Path(vecinos.__file__).parent / "runtime"
    shutil.copytree(runtime, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "__init__.py").touch()
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "caller.py").write_text(CALLER)
    return folder


def start(package, factors="1", before="", **environment):
    inherited = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "PYTHONPATH")}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", before + PROGRAM, factors],
        cwd=package.parent,
        env=inherited | {"XDG_CACHE_HOME": str(package.parent / "user")} | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(package, *args, **kwargs):
    """The kernel's answers, and how many came from the cache."""
    return start(package, *args, **kwargs).communicate()[0].split()


def entries(package):
    return sorted((package / "__pycache__" / "kernels").iterdir())


def test_an_upgraded_helper_outdates_the_cache_even_of_a_process_that_outlives_it(package):
    upgrade = f"import vecinos.caller; open('vecinos/helper.py', 'w').write({HELPER.format(2)!r})"
    assert ask(package, before=upgrade) == ["1", "0"]
    assert len(entries(package)) == 1
    assert ask(package) == ["2", "0"]


def test_kernels_run_where_no_cache_can_be_written(package):
    # A file in a folder's place stops even root.
    blocker = package / "__pycache__"
    blocker.touch()
    assert ask(package, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == ["1", "0"]


def test_entries_survive_a_race_and_damaged_or_misplaced_ones_are_compiled_again(package):
    racing = [start(package, factor) for factor in ("3", "0.25")]
    assert [process.communicate()[0].split()[0] for process in racing] == ["3", "0.25"]
    assert ask(package, "3 0.25") == ["3", "0.25", "2"]
    first, second = entries(package)
    content = first.read_bytes()
    first.write_bytes(content[: len(content) // 2])
    second.write_bytes(content)
    assert ask(package, "3 0.25") == ["3", "0.25", "0"]
    assert ask(package, "3 0.25") == ["3", "0.25", "2"]


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_stops_nothing_and_leaves_nothing(package):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert ask(package, before=full) == ["1", "0"]
    assert entries(package) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
def test_a_cache_serves_after_a_move_to_another_cpu_of_its_family(package, tmp_path):
    features = "+64bit,+cmov,+sse,+sse2"
    assert ask(package, NUMBA_CPU_NAME="core2", NUMBA_CPU_FEATURES=features) == ["1", "0"]
    moved = shutil.copytree(package, tmp_path / "image" / "vecinos", copy_function=shutil.copyfile)
    unwritable = "import os; os.mkdir = os.open = lambda *a, **k: open('/')"
    other = {"NUMBA_CPU_NAME": "k8", "NUMBA_CPU_FEATURES": features + ",+sse4a,+clzero"}
    assert ask(moved, before=unwritable, **other) == ["1", "1"]
    assert ask(moved, NUMBA_CPU_FEATURES=features + ",+sse3") == ["1", "0"]


WITHOUT_JIT = """
import numpy as np, vecinos
X = np.arange(3000.0).reshape(-1, 1) ** 2
model = vecinos.KNeighborsClassifier(1).fit(X, np.arange(3000))
print((model.predict(X + 0.1) == np.arange(3000)).all())
try:
    vecinos.NearestNeighbors(p=3).fit(X).kneighbors()
except ValueError as error:
    print(error)
"""


def test_disabling_numba_gives_right_answers_or_is_named():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_JIT], env=environment)
    right, refusal = printed.decode().splitlines()
    assert right == "True"
    assert "NUMBA_DISABLE_JIT" in refusal
