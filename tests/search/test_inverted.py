"""The sparse indexes against sorting every distance."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from vecinos import NearestNeighbors
from vecinos.metrics.fitting import fit_metric
from vecinos.search.choice import build_index
from vecinos.search.heap import Skip
from vecinos.search.sparse import inverted
from vecinos.search.sparse.postings import build_postings


def hostile(kind, rng, count, width=60):
    """Columns from dense to rare, so that both stripes and lists are used."""
    present = rng.random((count, width)) < 2 / np.arange(1, width + 1)
    X = rng.normal(size=(count, width))
    if kind == "ties":
        X = np.ones_like(X)
    elif kind == "near copies":  # they differ by less than float32 can tell
        present[:], X = present[0], X[0] + 1e-8 * X
    elif kind == "offset":
        X[:, 0] += 1.7e9
    elif kind == "scales":
        X *= 10.0 ** rng.integers(-40, 40, (count, 1))
    elif kind == "outlier queries":
        X[-30::3] *= 1e60
    elif kind == "tiny":
        X *= 1e-170
    elif kind == "disjoint":
        present = rng.random((count, width)) < 0.02
    present[::50] = False
    return sparse.csr_array(X * present)


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
@pytest.mark.parametrize(
    "kind",
    ["plain", "ties", "near copies", "offset", "scales", "outlier queries", "tiny", "disjoint"],
)
def test_the_index_finds_what_sorting_finds(name, kind, monkeypatch):
    monkeypatch.setattr(inverted, "_SMALLEST_TASK", 1)
    rng = np.random.default_rng(0)
    for count, k, threads in ((1, 1, 1), (64, 3, 1), (257, 40, 2), (600, 5, 3)):
        X = hostile(kind, rng, count + 70)
        if (name, kind) == ("sqeuclidean", "tiny"):  # which it would refuse
            X *= 1e30
        weights = rng.integers(0, 4, 60) if k == 40 else None
        metric = fit_metric(X, metric=name, feature_weights=weights)
        rows, queries = metric.prepare(X[:count]), metric.prepare(X[count - 1 :])
        index, truth = build_index(metric, rows), metric.pairwise(queries, rows)
        order = truth.argsort(axis=1, kind="stable")[:, :k]
        found = index.nearest(queries, k, threads=threads)
        assert_array_equal(found.rows, order)
        assert_array_equal(found.distances, np.take_along_axis(truth, order, 1))

        radii, inside = found.distances[:, -1], np.zeros(truth.shape, int)
        for balls in index.within(queries, radii, threads=threads):
            np.add.at(inside, (np.repeat(balls.queries, balls.counts), balls.rows), 1)
        assert_array_equal(inside, truth <= radii[:, None])


def test_whole_groups_can_be_left_out():
    rng = np.random.default_rng(0)
    X, groups = hostile("plain", rng, 300), rng.integers(3, size=300)
    metric = fit_metric(X, metric="cosine")
    rows = metric.prepare(X)
    truth = np.where(groups == groups[:, None], np.inf, metric.pairwise(rows, rows))
    found = build_index(metric, rows).nearest(rows, 4, skip=Skip(groups, groups))
    assert_array_equal(found.rows, truth.argsort(axis=1, kind="stable")[:, :4])


@pytest.mark.parametrize("name", ["euclidean", "cosine", "manhattan"])
def test_copies_are_indexed_once_and_found_in_order(name):
    rng = np.random.default_rng(0)
    X, groups = hostile("plain", rng, 6)[rng.integers(6, size=400)], rng.integers(3, size=400)
    metric = fit_metric(X, metric=name)
    rows = metric.prepare(X)
    index, truth, everyone = build_index(metric, rows), metric.pairwise(rows, rows), np.arange(400)
    for tags, k in ((everyone, 3), (groups, 90)):
        found = index.nearest(rows, k, skip=Skip(tags, tags))
        others = np.where(tags == tags[:, None], np.inf, truth)
        assert_array_equal(found.rows, others.argsort(axis=1, kind="stable")[:, :k])
    assert len(index._built.first_copy) == 6


def test_the_test_data_has_both_common_and_rare_columns():
    X = hostile("plain", np.random.default_rng(0), 600)
    metric = fit_metric(X)
    postings = build_postings(metric, metric.normalized(metric.prepare(X)))
    assert 0 < postings.stripes.shape[1] < 30


@pytest.mark.parametrize("width", [1_000_000, 2**31 - 1])
def test_very_wide_rows_are_never_made_dense(width):
    columns = np.arange(1000) * (width // 1000)
    X = sparse.csr_array((np.ones(1000), columns, np.arange(1001)), shape=(1000, width))
    search = NearestNeighbors(n_neighbors=2).fit(X)
    distances, ids = search.kneighbors()
    assert (distances == np.sqrt(2)).all()
    assert ids[:3].tolist() == [[1, 2], [0, 2], [0, 1]]
    query = sparse.csr_array(([1.0, 1.0], [1, columns[7]], [0, 2]), shape=(1, width))
    assert_array_equal(search.kneighbors(query), [[[1, np.sqrt(3)]], [[7, 0]]])


@pytest.mark.parametrize("thin", [False, True])
def test_precomputed_rows_can_be_indexed_in_any_subset(thin):
    rng = np.random.default_rng(0)
    D, stored = rng.integers(0, 4, (30, 30)).astype(float), rng.random((30, 30)) < 0.3
    X = sparse.csr_array((D[stored], np.nonzero(stored)), shape=D.shape) if thin else D
    subset = rng.integers(30, size=15)
    truth = (np.where(stored, D, np.inf) if thin else D)[5:, subset]
    metric = fit_metric(X, metric="precomputed")
    rows = metric.prepare(X)
    assert_array_equal(metric.pairwise(rows[5:], rows[subset]), truth)
    found = build_index(metric, rows[subset]).nearest(rows[5:], 6)
    assert_array_equal(found.rows, truth.argsort(axis=1, kind="stable")[:, :6])
