import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from vecinos import find_duplicates
from vecinos.metrics.fitting import fit_metric
from vecinos.neighbors import duplicate_groups
from vecinos.search.corpus import Corpus
from vecinos.search.index import Index


def literal(X, radius, **distance):
    metric = fit_metric(X, **distance)
    linked = metric.pairwise(*[metric.prepare(X)] * 2) <= radius
    if not metric.is_pairwise:
        cells = np.nan_to_num(X.toarray() if sparse.issparse(X) else X, nan=-7)
        linked |= (cells[:, None] == cells).all(axis=2)
    labels = connected_components(linked, directed=False)[1].tolist()
    shared = [label for label in dict.fromkeys(labels) if labels.count(label) > 1]
    return [shared.index(label) if label in shared else -1 for label in labels]


@pytest.mark.parametrize("large_ball", [0, 8])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("radius", "distance"),
    [
        (0, {}),
        (1, {}),
        (1, {"metric": "sqeuclidean"}),
        (2, {"p": 1}),
        (0, {"feature_weights": [1, 0, 1]}),
        (0, {"metric": "cosine"}),
        (0.002, {"metric": "cosine"}),
    ],
)
def test_groups_are_the_components(radius, distance, container, large_ball, monkeypatch):
    monkeypatch.setattr(duplicate_groups, "_LARGE_BALL", large_ball)
    X = container(np.random.default_rng(0).integers(0, 13, (300, 3)) * 1.0)
    expected = literal(X, radius, **distance)
    assert max(expected) > 5
    assert_array_equal(find_duplicates(X, radius=radius, **distance), expected)


@pytest.mark.parametrize("radius", [0, 0.03])
@pytest.mark.parametrize("weights", [None, [1, 1, 0, 1]])
@pytest.mark.parametrize("share", [0, 0.05, [0, 0.3, 0.3, 0.3], [0, 0, 0.9, 0]])
@pytest.mark.parametrize("metric", ["gower", "heom", "nan_euclidean"])
def test_missing_values(metric, share, weights, radius):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 4)) < share, np.nan, rng.integers(0, [30, 4, 4, 4], (200, 4)))
    distance = {"metric": metric, "feature_weights": weights}
    assert_array_equal(
        find_duplicates(X, radius=radius, **distance), literal(X, radius, **distance)
    )


def test_a_link_in_one_direction_is_enough():
    distances = np.random.default_rng(0).random((80, 80))
    found = find_duplicates(distances, radius=0.005, metric="precomputed")
    assert_array_equal(found, literal(distances, 0.005, metric="precomputed"))


def test_frames_and_signed_zeros():
    table = pl.DataFrame({"size": [0.0, 1.0, -0.0, 0.0], "colour": ["red", "red", "red", "blue"]})
    assert find_duplicates(table, metric="gower").tolist() == [0, -1, 0, -1]
    assert find_duplicates(table[:, :1]).tolist() == [0, -1, 0, 0]


@pytest.mark.parametrize(
    ("noise", "options"),
    [(0, {}), (0, {"metric": "gower"}), (0, {"metric": "cosine"}), (1e-6, {"radius": 1e-3})],
)
def test_the_pairs_of_a_large_group_are_not_listed(noise, options, monkeypatch):
    rng, listed, within = np.random.default_rng(0), [], Corpus.within

    def counting(*args, **keywords):
        for balls in within(*args, **keywords):
            listed.append(len(balls.rows))
            yield balls

    monkeypatch.setattr(Corpus, "within", counting)
    X = rng.random((9000, 5))
    X[1000:] = X[1000:1002].repeat(4000, axis=0) + noise * rng.random((8000, 5))
    assert_array_equal(find_duplicates(X, **options), np.repeat([-1, 0, 1], [1000, 4000, 4000]))
    assert sum(listed) < 2 * len(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_many_groups_are_each_searched_only_by_the_rows_around_them(metric, monkeypatch):
    rng, queries, nearest = np.random.default_rng(0), [], Index.nearest
    monkeypatch.setattr(
        Index, "nearest", lambda i, q, *a, **k: queries.append(len(q)) or nearest(i, q, *a, **k)
    )
    groups = np.arange(6000) % 20
    X = rng.normal(size=(20, 8))[groups] + 1e-6 * rng.random((6000, 8))
    assert_array_equal(find_duplicates(X, radius=1e-3, metric=metric), groups)
    assert len(queries) > 15
    assert sum(queries) == 0
