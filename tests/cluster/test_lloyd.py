"""From given centres, every accelerated path follows the literal algorithm."""

import numpy as np
import pytest
from scipy import sparse

from tests.reference.lloyd import lloyd, squared_distances
from tests.search import hard_data
from vecinos import KMeans
from vecinos.cluster.points import LocalPoints
from vecinos.runtime.target import TARGET

# Tied rows are common in these, and which way a tie falls may hang on a mean's last bit.
TIED = {"duplicates", "near ties"}


def assigner_at(X, centers):
    points = LocalPoints(X, None, False, len(centers), 1)
    points.label(centers)
    return points._layout.assigner


def has_codes(width):
    """Without integer products, narrow rows are screened in floats."""
    return bool(TARGET.short_products) or width >= 128


def assert_follows(X, start, steps, weights=None, as_input=np.asarray):
    model = KMeans(len(start), init=start, max_iter=steps, tol=0, n_jobs=2)
    model.fit(as_input(X), sample_weight=weights)
    centers, labels = lloyd(X, start, steps, weights)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=1e-12)
    errors = squared_distances(X.astype(float), model.cluster_centers_).min(axis=1)
    inertia = errors.sum() if weights is None else errors @ weights
    np.testing.assert_allclose(model.inertia_, inertia, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:Number of distinct")
@pytest.mark.parametrize("kind", sorted(set(hard_data.KINDS) - TIED))
@pytest.mark.parametrize("width", [1, 7, 8, 21, 70, 131])
def test_each_step_is_the_literal_one(kind, width):
    rng = np.random.default_rng(list(f"{kind} {width}".encode()))
    dtype, n_clusters = rng.choice([np.float32, np.float64]), rng.choice([2, 15, 16, 17, 40])
    X, start = hard_data.make(kind, rng, rng.choice([101, 2500]), n_clusters, width, dtype)
    weights = rng.integers(0, 4, len(X)).astype(float) if rng.random() < 0.4 else None
    for steps in (1, 8):
        assert_follows(X, start, steps, weights)


@pytest.mark.parametrize(
    ("spare_bytes", "bound_type"), [(-(10**6), np.uint8), (300_000, np.uint8), (1 << 27, np.uint16)]
)
def test_many_blocks_on_principal_components_with_any_memory(spare_bytes, bound_type, monkeypatch):
    monkeypatch.setattr("vecinos.cluster.dense._CELLS_PER_BLOCK", 1 << 16)
    monkeypatch.setattr("vecinos.cluster.dense._SPARE_BYTES", spare_bytes)
    monkeypatch.setattr("vecinos.cluster.assign.choice._PAIRS_WORTH_TWO_CODES", 0)
    X, start = hard_data.make("low rank", np.random.default_rng(0), 5000, 130, 130, np.float32)
    assigner = assigner_at(X, start)
    assert assigner.screened.screen.projection.width < 130
    assert assigner.bound_type is bound_type
    assert_follows(X, start, 6)


@pytest.mark.parametrize("width", [12, 130])
def test_rows_and_centres_beyond_the_reach_of_codes(width):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, width))
    X[:40] *= rng.uniform(3, 30, (40, 1))
    if has_codes(width):
        quantizer = assigner_at(X, X[30:50]).quantizer
        assert np.linalg.norm(X[30:40] - quantizer.origin, axis=1).max() * quantizer.scale > 2**16
    assert_follows(X, X[30:50], 8)


@pytest.mark.parametrize("width", [12, 130])
def test_rows_a_hair_from_a_boundary_between_centres(width):
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((20, width))
    first, second = centers[rng.integers(0, 20, (2, 4000))]
    X = first + (0.5 + 10 ** rng.uniform(-9, -2, (4000, 1))) * (second - first)
    points = LocalPoints(X, None, False, 20, 1)
    for nudge in (0, 1e-7, 1e-5, 1e-3):
        centers = centers + nudge * rng.standard_normal(centers.shape)
        points.label(centers)
        np.testing.assert_array_equal(points.labels, squared_distances(X, centers).argmin(axis=1))
    assert hasattr(points._layout.assigner, "quantizer") == has_codes(width)


def test_rows_under_cosine_that_are_not_kept_scaled(monkeypatch):
    X = np.random.default_rng(0).standard_normal((2000, 130)).astype(np.float32)
    expected = KMeans(9, init=X[:9], metric="cosine").fit(X).cluster_centers_
    monkeypatch.setattr("vecinos.cluster.dense._SPARE_BYTES", 300_000)
    found = KMeans(9, init=X[:9], metric="cosine").fit(X).cluster_centers_
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("seed", range(1, 5))
def test_bounds_that_wait_many_steps_to_decay_still_hold(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((2000, 2)) @ rng.standard_normal((2, 130))
    start = X[np.argsort(X[:, 0])[:8]]  # from one corner, the centres creep for a long time
    assert assigner_at(X, start).elkan_bytes_a_row
    assert KMeans(8, init=start, tol=0).fit(X).n_iter_ > 20
    for steps in (17, 40):
        assert_follows(X, start, steps)


@pytest.mark.parametrize("offset", [0, 1e8, 1e15, 1e100])
def test_sparse_rows_follow_it_too(offset):
    rng = np.random.default_rng(0)
    X = rng.random((600, 40)) * (rng.random((600, 40)) < 0.2)
    X[:, :3] += [offset, -offset, 0.7 * offset]
    if offset > 1e10:  # the literal means of such columns are not exact, so they must not vary
        X[:, :3] = 2.0 ** np.round(np.log2(offset)) * np.array([1, -1, 0.5])
    assert_follows(X, X[:9], 7, rng.integers(0, 3, 600).astype(float), sparse.csr_array)


def test_an_outlier_that_leaves_a_cluster_leaves_no_trace():
    points = LocalPoints(np.array([[0.1], [1e15], [1e30], [0.2]]), None, False, 2, 1)
    points.assign(np.array([[0.0], [-1e10]]))
    sums, moved = points.assign(np.array([[0.0], [1e15]]))
    assert moved == 2
    assert sums.high[0, 0] + sums.low[0, 0] == pytest.approx(0.3, rel=1e-15)


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [2, 20, 130])
def test_utilities_are_the_rise_in_error(width, as_input):
    X, centers = hard_data.make("grid", np.random.default_rng(0), 500, 12, width, np.float64)
    points = LocalPoints(as_input(X), None, False, 12, 1)
    points.assign(centers)
    squares = squared_distances(X, centers)
    without = [np.delete(squares, c, axis=1).min(axis=1).sum() for c in range(12)]
    np.testing.assert_allclose(points.utilities(), without - squares.min(axis=1).sum())
