"""The first-run workloads, C1 to C7: whole processes with an empty compile cache."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.datasets import fashion_mnist
from vecinos.runtime.cache import PACKAGE

ROUNDS = 3
ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
CLASSIFY = """
import numpy as np
from {neighbors} import KNeighborsClassifier
X = np.random.default_rng(0).standard_normal((%d + %d, %d), np.float32)
train, queries = np.split(X, [%d])
KNeighborsClassifier().fit(train, train[:, :3].argmax(axis=1)).predict(queries)
"""
CLUSTER = """
import numpy as np
from {cluster} import KMeans
KMeans(16, random_state=0).fit(np.random.default_rng(0).standard_normal((20000, 32), np.float32))
"""
PIXELS = """
from benchmarks.datasets import fashion_mnist
X, _, Q, _ = fashion_mnist()
"""
SEARCH = """
from {neighbors} import NearestNeighbors
NearestNeighbors(n_neighbors=%s).fit(%s).kneighbors(%s)
"""


def seconds(arguments, cache):
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def best_of_rounds(*commands, rounds=ROUNDS):
    """Each round runs the commands in turn, starting from an empty cache."""
    compileall.compile_dir(PACKAGE, quiet=1)  # as pip has done for scikit-learn
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            times.append([seconds(command, cache) for command in commands])
    return [min(its) for its in zip(*times, strict=True)]


def beside_scikit_learn(title, limit, program):
    ours = program.format(neighbors="vecinos", cluster="vecinos")
    theirs = program.format(neighbors="sklearn.neighbors", cluster="sklearn.cluster")
    return title, limit, ["-c", ours], ["-c", theirs], "scikit-learn"


def beside_itself(title, arguments):
    return title, 2, arguments, arguments, "its second run"


WORKLOADS = {
    "C1": beside_scikit_learn("fit and predict, 150 × 4", 1.5, CLASSIFY % (150, 150, 4, 150)),
    "C2": beside_scikit_learn(
        "fit 50,000 × 64, predict 5,000", 2.5, CLASSIFY % (50_000, 5000, 64, 50_000)
    ),
    "C3": beside_scikit_learn("default `KMeans(16)`, 20,000 × 32", 3.5, CLUSTER),
    "C4-demo": beside_itself("`vecinos demo`", ["-m", "vecinos", "demo"]),
    "C4-readme": beside_itself(
        "the README's Python example", ["-c", re.search(r"```python\n(.*?)```", README, re.S)[1]]
    ),
}


def report(name):
    title, limit, first, second, other = WORKLOADS[name]
    ours, theirs = best_of_rounds(first, second)
    wanted = f"at most {limit:g}×" + ("" if ours / theirs <= limit else ", missed")
    cells = name, title, f"{ours:.2f}", f"{other} {theirs:.2f}", f"**{ours / theirs:.2f}× as long**"
    return f"| {' | '.join(cells)} | {wanted} | | |"


LARGE = {
    "C5": ("S1", PIXELS + SEARCH % (10, "X", "Q")),
    "C6": ("the graph of 50 of its pixels", PIXELS + SEARCH % (15, "X[:, 300:350].copy()", "")),
    "C7": (
        "default `KMeans(64)` on it",
        PIXELS + "from {cluster} import KMeans\nKMeans(64, random_state=0).fit(X)",
    ),
}


def report_large(name):
    """The first process and the second, as shares of scikit-learn's time."""
    fashion_mnist()  # or skips
    title, _, ours, theirs, _ = beside_scikit_learn(LARGE[name][0], None, LARGE[name][1])
    first, second, other = best_of_rounds(ours, ours, theirs, rounds=2)
    shares = first / other, second / other
    wanted = "at most 0.7, 0.4" + ("" if shares[0] <= 0.7 and shares[1] <= 0.4 else ", missed")
    cells = name, title, f"{first:.1f}, {second:.1f}", f"scikit-learn {other:.1f}"
    return f"| {' | '.join(cells)} | **{shares[0]:.2f}, {shares[1]:.2f}** | {wanted} | | |"
