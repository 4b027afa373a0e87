"""Searches among the shards' own rows, and within a radius, give the plain estimator's answers."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vecinos
from tests.distributed.data import N_ROWS, chunked, of_unknown_size, tied_rows
from vecinos.distributed import NearestNeighbors
from vecinos.metrics.norms import Manhattan

RNG = np.random.default_rng(0)
TABLES = {
    "ties": tied_rows(),
    "spread": RNG.normal(size=(N_ROWS, 3)),
    "ever sparser": RNG.normal(size=(N_ROWS, 3)) * np.geomspace(0.01, 30, N_ROWS)[:, None],
    "all alike": np.ones((N_ROWS, 3)),
}


def assert_same_graph(ours, theirs):
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    for part in "indptr", "indices", "data":
        assert_array_equal(getattr(ours, part), getattr(theirs, part))


def check(X, metric, k, cut=chunked):
    ours = NearestNeighbors(metric=metric).fit(cut(X))
    theirs = vecinos.NearestNeighbors(metric=metric).fit(X)
    for method, extent in ("kneighbors_graph", k), ("radius_neighbors_graph", 1):
        assert_same_graph(*(getattr(m, method)(None, extent, "distance") for m in (ours, theirs)))


@pytest.mark.parametrize("k", [1, 6, N_ROWS - 1])
@pytest.mark.parametrize("name", TABLES)
def test_own_rows(name, k):
    check(TABLES[name], "euclidean", k, of_unknown_size)


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
def test_on_a_cluster(metric, client):
    check(TABLES["ties"], metric, 5)


def test_an_asymmetric_callable_is_measured_both_ways():
    def uphill(a, b):
        return np.maximum(a - b, (b - a) / 4).sum()

    check(tied_rows(60), uphill, 5, lambda X: chunked(X, (0, 1, 25, 34)))


@pytest.mark.parametrize("radius", [0, 1.5, np.linspace(0, 2, 50)])
@pytest.mark.parametrize("cut", [lambda X, sizes: X, chunked, of_unknown_size])
def test_queries_within_a_radius(cut, radius):
    X, queries = tied_rows(), tied_rows(50, seed=1)
    ours = (
        NearestNeighbors()
        .fit(chunked(X))
        .radius_neighbors(cut(queries, (20, 0, 30)), radius, True, True)
    )
    theirs = vecinos.NearestNeighbors().fit(X).radius_neighbors(queries, radius, True, True)
    for found, expected in zip(np.ravel(ours), np.ravel(theirs), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_a_pair_of_chunks_is_scored_about_once(monkeypatch):
    scored, pairwise = [], Manhattan.pairwise
    monkeypatch.setattr(Manhattan, "lower_bound", None)
    monkeypatch.setattr(
        Manhattan, "pairwise", lambda m, a, b: scored.append(len(a) * len(b)) or pairwise(m, a, b)
    )
    search = NearestNeighbors(metric="manhattan").fit(
        da.from_array(RNG.random((1200, 8)), (200, 8))
    )
    once = 200 * 200 * (6 + 15)
    dask.compute(search.kneighbors())
    assert once <= sum(scored) < 1.1 * once
    scored.clear()
    search.radius_neighbors(radius=0.5)
    assert sum(scored) == once


def test_the_graph_has_a_few_layers_for_each_chunk():
    rows = NearestNeighbors().fit(da.zeros((80, 2), chunks=(2, 2))).kneighbors()[1]
    assert len(rows.dask.layers) < 6 * 40
