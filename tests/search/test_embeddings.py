"""Inner products, correlation, narrow rows and bits, against an exhaustive float64 search."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import vecinos
from tests.reference import exhaustive
from tests.search import hard_data
from tests.search.test_exactness import assert_finds, assert_finds_within
from vecinos import NearestNeighbors
from vecinos.metrics.registry import METRICS
from vecinos.runtime.target import TARGET
from vecinos.runtime.tiers import compiling
from vecinos.search.bounds.planner import candidate_plans
from vecinos.search.dense import automatic, scan
from vecinos.search.dense.scan import ScanIndex


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", ["inner_product", "correlation"])
def test_every_screen_finds_the_nearest_and_those_on_the_edge(name, kind):
    rng = np.random.default_rng(list(f"{name} {kind}".encode()))
    width = rng.choice([2, 9, 33, 101])
    rows, queries = hard_data.make(kind, rng, 1100, 23, width, np.float32)
    rows *= np.exp(rng.normal(0, rng.choice([0, 0.3, 3]), (1100, 1))).astype(np.float32)
    weights = rng.choice([0.5, 1, 30], width) if rng.random() < 0.3 else None
    metric, truth = (
        METRICS[name](width, weights=weights),
        exhaustive.distances(queries, rows, name, weights=weights),
    )
    radii = np.sort(truth, axis=1)[np.arange(23), rng.choice([0, 5, 900], 23)]
    for _, plan in candidate_plans(metric, rows[:300], 10_000, 5):
        index = ScanIndex(metric, rows, plan._replace(queries_worth_refining=0), 1)
        for k in 3, 700:
            assert_finds(index, queries, truth, k, threads=2)
        assert_finds_within(index, queries, truth, radii)


def test_correlation_is_scipys():
    X = np.random.default_rng(0).random((40, 13))
    found = NearestNeighbors(metric="correlation").fit(X).kneighbors(X)[0]
    assert_allclose(found, np.sort(cdist(X, X, "correlation"))[:, :5], atol=1e-14)


def test_short_rows_are_not_scored_under_an_inner_product(monkeypatch):
    rng, scored, kernel = np.random.default_rng(0), [], scan.scan_leaves
    monkeypatch.setattr(scan, "scan_leaves", lambda *a: scored.append(r := kernel(*a)) or r)
    rows = rng.standard_normal((20_000, 16)) * np.exp(rng.standard_normal((20_000, 1)))
    NearestNeighbors(metric="inner_product").fit(rows).kneighbors(rows[:500])
    assert 0 < sum(work[1] for work in scored) < 0.2 * 20_000 * 500


def test_the_largest_products_vote_but_give_no_weights_by_distance():
    X, y = [[4], [3], [-1], [-2], [-3]], [*"abccc"]
    model = vecinos.KNeighborsClassifier(2, metric="inner_product").fit(X, y)
    assert model.predict([[1]]).tolist() == ["a"]
    assert NearestNeighbors(metric="inner_product").fit(X).radius_neighbors([[1]], -3)[1][
        0
    ].tolist() == [0, 1]
    for options in {"weights": "distance"}, {"rule": "mean_distance"}:
        with pytest.raises(ValueError, match="negative"):
            model.set_params(**{"weights": "uniform"} | options).fit(X, y).predict([[1]])


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint8])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_narrow_rows_give_the_answers_of_their_values(name, dtype, monkeypatch):
    monkeypatch.setattr(automatic, "_CELLS_WORTH_A_JOIN", 0)
    rng = np.random.default_rng(0)
    values = rng.normal(0, 30, (1500, 19)).clip(-127, 127)
    rows = (np.abs(values) if dtype is np.uint8 else values).astype(dtype)
    rows[::7] = rows[3]
    truth = exhaustive.distances(rows, rows, name)
    for always in True, False:
        with compiling(always):
            search = NearestNeighbors(metric=name).fit(rows)
            for count in 1, 60, 1400, 1500:
                assert_array_equal(
                    search.kneighbors(rows[:count]), exhaustive.nearest(truth[:count], 5)
                )


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_narrow_rows_are_not_widened(dtype):
    rows = np.random.default_rng(0).integers(-99, 99, (150_000, 64), np.int8).astype(dtype)
    NearestNeighbors().fit(rows[:20_000]).kneighbors(rows[:300])  # compiles
    tracemalloc.start()
    NearestNeighbors(n_jobs=1).fit(rows).kneighbors(rows[:1000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    index = 4 * rows.size  # less than a copy in float32, unless the CPU can only screen in floats
    assert peak < rows.nbytes + (index + rows.size if TARGET.name == "portable" else index)


def test_infinite_halves_are_refused():
    with pytest.raises(ValueError, match="row 1, column 0"):
        NearestNeighbors().fit(np.array([[65504], [np.inf]], np.float16))


def flags(count, width, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.random((count, width)) < rng.random((count, 1)) ** 2
    rows[::9], rows[1] = rows[4], False
    return rows


def scipys(queries, rows, name):
    return np.nan_to_num(cdist(queries, rows, name))


@pytest.mark.parametrize("name", ["hamming", "jaccard", "dice"])
@pytest.mark.parametrize("width", [5, 64, 200, 1032])
@pytest.mark.parametrize("always", [True, False])
def test_bits_have_scipys_distances(name, width, always):
    rows, queries = flags(700, width), flags(50, width, seed=1)
    truth, forms = scipys(queries, rows, name), [({}, np.asarray)]
    if width % 8 == 0:
        forms.append(({"packed": True}, lambda bits: np.packbits(bits, axis=1)))
    if name != "hamming":
        forms += [({}, lambda bits: sparse.csr_array(bits * 2.5)), ({}, lambda bits: bits * -1.5)]
    radii = np.sort(truth, axis=1)[:, 90]
    for params, form in forms:
        search = NearestNeighbors(metric=name, metric_params=params).fit(form(rows[:600]))
        search.add(form(rows[600:]))
        search = pickle.loads(pickle.dumps(search))
        with compiling(always):
            assert_array_equal(search.kneighbors(form(queries), 40), exhaustive.nearest(truth, 40))
            found = search.radius_neighbors_graph(form(queries), radii).toarray()
        assert_array_equal(found, truth <= radii[:, None])


@pytest.mark.parametrize("params", [{}, {"packed": True}])
def test_a_selector_of_bits_is_saved_and_goes_on(params, tmp_path):
    X, y = flags(90, 24), np.arange(90) % 3
    X = np.packbits(X, axis=1) if params else X
    whole = vecinos.IB2(metric="jaccard", metric_params=params).fit(X, y)
    vecinos.save(
        vecinos.IB2(metric="jaccard", metric_params=params).fit(X[:50], y[:50]), tmp_path / "m"
    )
    found = vecinos.load(tmp_path / "m").partial_fit(X[50:], y[50:])
    assert_array_equal(found.sample_indices_, whole.sample_indices_)


def test_what_is_not_bits_is_refused():
    with pytest.raises(ValueError, match="bytes from 0 to 255"):
        NearestNeighbors(metric="hamming", metric_params={"packed": True}).fit([[0.5], [300]])
    with pytest.raises(ValueError, match="only 0 and 1"):
        NearestNeighbors(n_neighbors=1, metric="hamming").fit(np.eye(2, dtype=bool)).kneighbors(
            [[2, 0]]
        )
