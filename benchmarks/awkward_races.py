"""Jobs in which a screen has little to discard (L1 to L6), beside scikit-learn."""

import numpy as np
from scipy import sparse, spatial
from sklearn import cluster, impute, neighbors

import vecinos
from benchmarks.race import Race
from benchmarks.search_races import exact_on_a_sample, gaussian

TARGET = 1.2


def beside_scikit_learn(title, job, module, check, X):
    """`job` takes the module that holds its estimator."""
    return Race(
        title, TARGET, lambda: job(vecinos), {"sklearn": lambda: job(module)}, check, X.nbytes
    )


def shape(n_rows, n_queries, width):
    X, Q = gaussian(n_rows, n_queries, width)

    def search(module):
        return module.NearestNeighbors(n_neighbors=10).fit(X).kneighbors(Q)

    title = f"a first search of {n_queries:,} queries in {n_rows:,} × {width:,}"
    return beside_scikit_learn(title, search, neighbors, exact_on_a_sample(X, Q, "euclidean"), X)


def large_balls():
    X, Q = gaussian(50_000, 2000, 64)
    truth = spatial.distance.cdist(Q[:50], X)
    radius = np.quantile(truth, 0.1) + 1e-9

    def search(module):
        return module.NearestNeighbors(radius=radius).fit(X).radius_neighbors(Q)

    def check(answer, _):
        for found, distances in zip(answer[1], truth, strict=False):
            np.testing.assert_array_equal(found, np.flatnonzero(distances <= radius))

    title = "2,000 balls that each hold a tenth of 50,000 × 64"
    return beside_scikit_learn(title, search, neighbors, check, X)


def missing_blocks():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 4)) @ rng.standard_normal((4, 40))
    X += 0.3 * rng.standard_normal(X.shape)
    X[np.repeat(rng.random((8000, 4)) < 0.3, 10, axis=1)] = np.nan

    def fill(module):
        return module.KNNImputer().fit_transform(X)

    def check(ours, theirs):
        np.testing.assert_allclose(ours, theirs["sklearn"], atol=1e-9)

    title = "`KNNImputer`, 8,000 × 40 with 30% missing in blocks of ten"
    return beside_scikit_learn(title, fill, impute, check, X)


def wide_sparse_k_means():
    rng, n_rows, width, filled = np.random.default_rng(0), 10_000, 349_000, 120
    columns = (rng.zipf(1.1, n_rows * filled) % width).astype(np.int32)
    starts = np.arange(0, len(columns) + 1, filled, np.int32)
    X = sparse.csr_array((rng.random(len(columns)), columns, starts), (n_rows, width))
    X.sum_duplicates()

    def error(module):
        return module.KMeans(random_state=0).fit(X).inertia_

    def check(ours, theirs):
        return f"peer's error: {theirs['sklearn'] / ours - 1:+.2%}"

    title = "default `KMeans` on sparse rows, 10,000 × 349,000"
    return beside_scikit_learn(title, error, cluster, check, X.data)


RACES = {
    "L1-small": lambda: shape(1000, 200, 30),
    "L1-medium": lambda: shape(3000, 1000, 100),
    "L2": lambda: shape(200_000, 10, 128),
    "L3": lambda: shape(500, 500, 100_000),
    "L4": large_balls,
    "L5": missing_blocks,
    "L6": wide_sparse_k_means,
}
