"""k-means gives the same bits with and without compiled code."""

import numpy as np
import pytest
from scipy import sparse

from tests.search import hard_data
from vecinos import KMeans
from vecinos.cluster.assign.choice import likely_assigner
from vecinos.runtime.tiers import compiling

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct")


def outcome(X, weights=None, **parameters):
    try:
        model = KMeans(random_state=0, **parameters).fit(X, sample_weight=weights)
    except ValueError as refusal:
        return str(refusal)
    arrays = model.labels_, model.cluster_centers_, model.predict(X[::2]), model.transform(X[:5])
    return model.inertia_, model.n_iter_, [array.tobytes() for array in arrays]


def assert_same_bits(*arguments, **parameters):
    with compiling(always=False):
        uncompiled = outcome(*arguments, **parameters)
    assert uncompiled == outcome(*arguments, **parameters)


@pytest.mark.parametrize("kind", sorted(hard_data.KINDS))
@pytest.mark.parametrize("width", [3, 19, 100])
def test_dense_rows(kind, width):
    rng = np.random.default_rng(list(f"{kind} {width}".encode()))
    dtype, n_rows = rng.choice([np.float32, np.float64]), rng.choice([60, 1100])
    X, _ = hard_data.make(kind, rng, n_rows, 1, width, dtype)
    weights = rng.choice([0, 0.3, 1, 7.1], len(X)) if rng.random() < 0.5 else None
    metric = rng.choice(["euclidean", "cosine"], p=[0.8, 0.2])
    assert_same_bits(X, weights, n_clusters=4, metric=str(metric))


@pytest.mark.parametrize("scale", [1e-295, 1e-305, 1e-315])
def test_weighted_sums_that_underflow(scale):
    rng = np.random.default_rng(0)
    assert_same_bits(rng.random((60, 9)) * [1, *[scale] * 8], rng.random(60), n_clusters=3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("offset", [0, 1e15])
def test_sparse_rows(metric, offset):
    rng = np.random.default_rng(0)
    X = rng.random((30, 12)) * (rng.random((30, 12)) < 0.3) + offset * np.eye(1, 12)
    assert_same_bits(sparse.csr_array(X), rng.random(30), n_clusters=3, metric=metric)


@pytest.mark.parametrize(("width", "n_clusters"), [(3, 5), (19, 5), (40, 130), (100, 5)])
def test_a_job_may_move_to_compiled_code_at_any_step(width, n_clusters, monkeypatch):
    X = np.random.default_rng(0).random((1100, width))
    expected = outcome(X, n_clusters=n_clusters)
    kernels = likely_assigner(n_clusters, width).break_even
    for steps_without in (1, 4, 20):
        answers = iter([False] * steps_without)
        monkeypatch.setattr(kernels, "is_reached", lambda _, left=answers: next(left, True))
        assert outcome(X, n_clusters=n_clusters) == expected
        assert not list(answers)
