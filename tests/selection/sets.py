"""Small labelled sets that are hard on ties, with their full matrices of distances."""

from functools import cache
from operator import mul, sub
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from vecinos.metrics.fitting import fit_metric

KINDS = ["smooth", "grid", "copies", "sorted", "sparse", "cosine", "heom", "gower", "asymmetric"]
NEGATIVE = {  # through lists, since NumPy takes several times as long on three numbers
    "below zero": lambda a, b: sum(map(abs, map(sub, a.tolist(), b.tolist()))) - 4,
    "products": lambda a, b: -sum(map(mul, a.tolist(), b.tolist())),
}
KINDS += NEGATIVE


class Case(NamedTuple):
    X: object  # as a selector takes it
    y: np.ndarray
    cells: np.ndarray  # the same, dense
    D: np.ndarray
    arguments: dict


@cache
def case(kind, seed, n=130):
    """Tests share the result, so none may change it."""
    random = np.random.default_rng(seed)
    width = 2 if kind in ("smooth", "sorted") else 3
    X = random.uniform(0, 1, (n, width))
    if kind == "sorted":
        X = X[np.argsort(X[:, 0])]
    y = np.minimum(X[:, 0] * 3, 2).astype(int)
    noisy = random.random(n) < (0.01 if kind == "sorted" else 0.12)
    y[noisy] = random.integers(0, 3, noisy.sum())
    y[:3] = 0, 1, 2

    if kind not in ("smooth", "sorted"):
        X = np.floor(X * (3 if kind == "copies" else 6))
    if kind in ("heom", "gower"):
        X[random.random(X.shape) < 0.25] = np.nan
    if kind in ("cosine", "heom", "gower"):
        return Case(X, y, X, _own_distances(X, kind), {"metric": kind})
    if kind in NEGATIVE:
        return Case(X - 2, y, X, cdist(X - 2, X - 2, NEGATIVE[kind]), {"metric": NEGATIVE[kind]})
    if kind == "asymmetric":
        D = cdist(X, X, "cityblock") + random.integers(0, 2, (n, n))
        return Case(D, y, D, D, {"metric": "precomputed"})
    if kind == "sparse":
        return Case(sparse.csr_array(X), y, X, cdist(X, X, "cityblock"), {"metric": "manhattan"})
    return Case(X, y, X, cdist(X, X), {})


def _own_distances(X, name):
    """Ties under these distances hang on the last bit, so the matrix is the library's."""
    metric = fit_metric(X, metric=name)
    return metric.pairwise(metric.prepare(X), metric.prepare(X))


def column(values):
    return np.array(values, float)[:, None]
