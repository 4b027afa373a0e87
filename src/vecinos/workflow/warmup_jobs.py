"""Small jobs that between them use the common kernels. As a script, it runs one by its number."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

import vecinos
from vecinos.metrics.angular import Cosine, Haversine
from vecinos.metrics.dense import DenseMetric
from vecinos.metrics.norms import Euclidean, Manhattan
from vecinos.runtime.arrays import Array, as_floats
from vecinos.runtime.tiers import compiling
from vecinos.search.bounds.planner import candidate_plans
from vecinos.search.dense.kdtree import TreeIndex
from vecinos.search.dense.scan import ScanIndex
from vecinos.selection.base import Selector


def _rows(count: int, width: int, dtype: Any = np.float64) -> Array:
    """Near a plane, and with copies, so that every kind of screen and of index has work to do."""
    rng = np.random.default_rng(0)
    rows = rng.random((count, 2)) @ rng.random((2, width)) + rng.random((count, width)) / 50
    rows[::10] = rows[0]
    return as_floats((rows / 2).astype(dtype))


def _scans(*kinds: type[DenseMetric]) -> None:
    for kind, dtype in product(kinds, (np.float32, np.float64)):
        metric, rows = kind(128), _rows(600, 128, dtype)
        metric.pairwise(rows[:1], rows)
        for _, plan in candidate_plans(metric, rows, 10_000, 5):
            ScanIndex(metric, rows, plan._replace(queries_worth_refining=0), 1).nearest(rows, 5)


def _self_joins() -> None:
    """Clusters far apart call for wider codes than one cloud does."""
    cloud = np.random.default_rng(0).standard_normal((24_000, 16))
    for rows in cloud, cloud + np.eye(16)[np.arange(len(cloud)) % 16] * 100:
        for dtype in np.float32, np.float64:
            vecinos.NearestNeighbors().fit(rows.astype(dtype)).kneighbors()


def _trees() -> None:
    for rows in _rows(600, 2, np.float32), _rows(600, 2):
        for metric in Euclidean(2), Manhattan(2), Haversine(2):
            TreeIndex(metric, rows, 1).nearest(rows, 5)


def _k_means(dtype: Any) -> None:
    for width, n_clusters in (3, 8), (16, 8), (40, 150), (200, 8), (200, 100):
        rows = _rows(5000, width, dtype)
        vecinos.KMeans(n_clusters, random_state=0, max_iter=5).fit(rows).predict(rows)


def _sparse_and_mixed() -> None:
    rows = _rows(600, 20)
    thin, classes = sparse.csr_array(rows * (rows > 0.3)), rows[:, 0] > 0.25
    for metric in "euclidean", "cosine":
        vecinos.NearestNeighbors(metric=metric).fit(thin).kneighbors()
    vecinos.KMeans(random_state=0).fit(thin)
    for metric in "heom", "hvdm":
        model = vecinos.KNeighborsClassifier("loo", metric=metric, categorical_features=[0])
        model.fit(rows.round(1), classes).predict(rows)
    longer = np.random.default_rng(0).standard_normal((4000, 12))
    for metric in "heom", "gower":
        for queries in longer[:300], longer:  # too few for a plan, and enough
            vecinos.NearestNeighbors(metric=metric).fit(longer).kneighbors(queries)


def _learned() -> None:
    rows = _rows(600, 20)
    vecinos.LearnedNeighborsRegressor().fit(rows, rows[:, 0]).predict(rows)


def _selectors() -> None:
    rows = _rows(300, 8)
    for public in map(partial(getattr, vecinos), vecinos.__all__):
        if isinstance(public, type) and issubclass(public, Selector):
            public().fit(rows, np.arange(300) % 7 > 8 * rows[:, 0])


JOBS: list[Callable[[], None]] = [
    partial(_scans, Euclidean, Cosine),
    *(partial(_k_means, dtype) for dtype in (np.float32, np.float64)),
    partial(_scans, Manhattan),
    _self_joins,
    _selectors,
    _sparse_and_mixed,
    _trees,
    _learned,
]

if __name__ == "__main__":
    with compiling(always=True), warnings.catch_warnings(action="ignore"):
        JOBS[int(sys.argv[1])]()
