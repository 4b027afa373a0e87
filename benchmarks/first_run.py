"""The first-run workloads, C1 to C4: whole processes with an empty compile cache."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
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


def seconds(arguments, cache):
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def best_of_rounds(first, second):
    """Each round runs the two commands in turn, starting from an empty cache."""
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append((seconds(first, cache), seconds(second, cache)))
    return [min(times) for times in zip(*rounds, strict=True)]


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
    verdict = f"at most {limit:g}×" + ("" if ours / theirs <= limit else ", missed")
    cells = name, title, f"{ours:.2f}", f"{other} {theirs:.2f}", f"**{ours / theirs:.2f}× as long**"
    return f"| {' | '.join(cells)} | {verdict} | | |"
