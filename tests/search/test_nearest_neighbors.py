import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

from vecinos import KMeans, NearestNeighbors
from vecinos.encoding.containers import take_rows
from vecinos.search import corpus


def column(values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


@parametrize_with_checks(
    [NearestNeighbors(metric=name) for name in ("minkowski", "gower", "precomputed")]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "canberra", "precomputed"])
@pytest.mark.parametrize("leave_one_out", [False, True])
def test_answers_are_scikit_learns_on_data_without_ties(metric, leave_one_out):
    X, queries = np.split(np.random.default_rng(0).random((170, 4)), [150])
    if metric == "precomputed":
        X, queries = cdist(X, X), cdist(queries, X)
    queries = None if leave_one_out else queries
    ours, theirs = (
        kind(metric=metric, radius=0.9).fit(X)
        for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries), atol=1e-9)
    balls = (model.radius_neighbors(queries, sort_results=True) for model in (ours, theirs))
    for mine, other in zip(*balls, strict=True):
        assert [*map(len, mine)] == [*map(len, other)]
        assert_allclose(np.concatenate(mine), np.concatenate(other), atol=1e-9)
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            mine, other = (getattr(model, method)(queries, mode=mode) for model in (ours, theirs))
            assert type(mine) is type(other)
            assert_allclose(mine.toarray(), other.toarray(), atol=1e-9)
    for name in ("effective_metric_", "effective_metric_params_", "n_samples_fit_"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize("batch", [1, 200_000])
def test_float32_rows_far_from_the_origin(batch):
    search = NearestNeighbors(n_neighbors=3).fit(column([20003, 20001, 20000], np.float32))
    distances, ids = search.kneighbors(column([20000] * batch, np.float32))
    assert (ids == [2, 1, 0]).all()
    assert (distances == [0, 1, 3]).all()


@pytest.mark.parametrize("algorithm", ["auto", "ball_tree", "kd_tree", "brute"])
def test_timestamps(algorithm):
    search = NearestNeighbors(n_neighbors=3, algorithm=algorithm).fit(1.7e9 + column([3, 1, 0]))
    assert_array_equal(search.kneighbors([[1.7e9]]), [[[0, 1, 3]], [[2, 1, 0]]])


@pytest.mark.parametrize("shape", [(50, 20), (255, 2), (256, 2), (257, 2), (70_000, 2)])
def test_each_row_finds_itself_at_zero(shape):
    X = np.random.default_rng(0).random(shape)
    distances, ids = NearestNeighbors(n_neighbors=1).fit(X).kneighbors(X)
    assert not distances.any()
    assert_array_equal(ids[:, 0], np.arange(len(X)))


def test_a_row_is_left_out_by_index_and_its_copies_are_edges():
    search = NearestNeighbors(n_neighbors=1, radius=0).fit(column([7, 7, 7]))
    assert search.kneighbors_graph(mode="distance").indices.tolist() == [1, 0, 0]
    assert search.radius_neighbors_graph(mode="distance").indices.tolist() == [1, 2, 0, 2, 0, 1]


def test_each_query_can_have_its_own_radius():
    search = NearestNeighbors().fit(column([3, 1, 0]))
    ids = search.radius_neighbors([[0], [0], [9]], [1, 3, 1], return_distance=False)
    assert [found.tolist() for found in ids] == [[1, 2], [0, 1, 2], []]


def test_a_graph_of_neighbours_serves_as_precomputed_distances():
    X = np.random.default_rng(0).random((40, 3))
    direct = NearestNeighbors(n_neighbors=3).fit(X)
    graph = direct.kneighbors_graph(X, 5, mode="distance")
    search = NearestNeighbors(n_neighbors=3, metric="precomputed").fit(graph)
    assert_array_equal(search.kneighbors(), direct.kneighbors())
    with pytest.raises(ValueError, match=r"6 neighbors.*only 5"):
        search.kneighbors(graph, 6)


def test_ids_never_shift():
    search = NearestNeighbors(n_neighbors=1).fit(column([10, 20, 30]))
    search.remove([0])
    assert search.kneighbors([[30]])[1].tolist() == [[2]]
    search.remove([1, 2])
    assert search.add([[30]]).tolist() == [3]
    assert search.kneighbors_graph([[0]]).toarray().tolist() == [[0, 0, 0, 1]]


def with_text(frame):
    return lambda X: frame({"a": X[:, 0], "b": X[:, 1], "c": [f"v{v:.0f}" for v in X[:, 2]]})


@pytest.mark.parametrize(
    ("metric", "container"),
    [
        ("euclidean", np.array),
        ("cosine", sparse.csr_matrix),
        ("seuclidean", np.array),
        ("mahalanobis", np.array),
        ("hamming", with_text(pl.DataFrame)),
        ("gower", with_text(pl.DataFrame)),
        ("hvdm", with_text(pd.DataFrame)),
    ],
)
def test_adding_and_removing_equals_a_fresh_fit(metric, container, monkeypatch):
    monkeypatch.setattr(corpus, "_SMALLEST_SEGMENT", 2)
    rng = np.random.default_rng(0)
    X, y = container(rng.integers(0, 9, (400, 3)).astype(float)), rng.integers(3, size=400)
    held, queries = np.arange(40), take_rows(X, np.arange(390, 400))
    search = NearestNeighbors(n_neighbors=3, metric=metric).fit(take_rows(X, held), y[held])
    next_id = 40
    for step in range(12):
        new = np.arange(next_id, next_id := next_id + rng.integers(1, 15))
        assert_array_equal(search.add(take_rows(X, new), y[new]), new)
        held = np.append(held, new)
        gone = rng.choice(held, step % 3 * len(held) // 5, replace=False)
        search.remove(gone)
        held = np.setdiff1d(held, gone)
        search = pickle.loads(pickle.dumps(search))
        assert_array_equal(search.ids_, held)
        fresh = NearestNeighbors(n_neighbors=3, metric=metric).fit(take_rows(X, held), y[held])
        for asked in (queries, None):
            distances, positions = fresh.kneighbors(asked)
            assert_array_equal(search.kneighbors(asked), (distances, held[positions]))
            radii = distances[:, -1]
            assert_array_equal(
                search.radius_neighbors_graph(asked, radii).indices,
                held[fresh.radius_neighbors_graph(asked, radii).indices],
            )


def test_a_stream_is_indexed_a_few_times_a_row_and_removed_rows_are_freed(monkeypatch):
    indexed, build = [], corpus.build_index

    def counting(metric, rows, algorithm):
        indexed.append(len(rows))
        return build(metric, rows, algorithm)

    monkeypatch.setattr(corpus, "_SMALLEST_SEGMENT", 2)
    monkeypatch.setattr(corpus, "build_index", counting)
    search = NearestNeighbors().fit(column(range(500)))
    for value in range(500, 2500):
        search.add([[value]])
        search.remove(value - 500)
    assert sum(indexed) < 20 * 2000
    assert max(indexed) <= 1001


def test_an_added_buffer_can_be_refilled():
    search, buffer = NearestNeighbors(n_neighbors=1).fit(np.zeros((300, 1))), column([5])
    search.add(buffer)
    buffer[:] = 99
    assert_array_equal(search.kneighbors([[5]]), [[[0]], [[300]]])


def test_a_failed_change_loses_nothing():
    search = NearestNeighbors(n_neighbors=3).fit(column([1, 2, 3]))
    for ids in ([0, 3], [-1]):
        with pytest.raises(ValueError, match=f"No row has the id {ids[-1]}"):
            search.remove(ids)
    with pytest.raises(ValueError, match="NaN"):
        search.add([[4], [np.nan]])
    with pytest.raises(ValueError, match="NaN"):
        search.fit([[4, np.nan]])
    assert search.kneighbors([[0]])[1].tolist() == [[0, 1, 2]]
    assert search.add([[4]]).tolist() == [3]


def test_read_only_and_mapped_rows_are_neither_copied_nor_pickled_twice(tmp_path):
    X = np.random.default_rng(0).random((2000, 10))
    X.flags.writeable = False
    np.save(tmp_path / "rows.npy", X)
    for table in (X, X[:1500], np.load(tmp_path / "rows.npy", mmap_mode="r")):
        search = NearestNeighbors(n_neighbors=1).fit(table)
        assert np.shares_memory(search._corpus.rows, table)
        assert search.kneighbors(X[7:8])[1].tolist() == [[7]]
        assert len(pickle.dumps(search)) < 1.1 * X.nbytes


def test_progress_goes_to_standard_error_and_changes_nothing(capsys):
    X = np.random.default_rng(0).random((2500, 2))
    shown = NearestNeighbors(verbose=True).fit(X).kneighbors()
    printed = capsys.readouterr()
    assert "Searching" in printed.err
    assert not printed.out
    assert_array_equal(shown, NearestNeighbors().fit(X).kneighbors())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.kneighbors([[np.nan]], 1), "NaN"),
        (lambda s: s.kneighbors([[np.inf]], 1), "infinity"),
        (lambda s: s.fit(np.empty((0, 2))), "0 sample"),
        (lambda s: s.kneighbors([1, 2]), "Expected 2D array"),
        (lambda s: s.kneighbors([[1, 2]]), "2 features.*expecting 1"),
        (lambda s: s.kneighbors([[1]]), "n_neighbors = 5, n_samples_fit = 3"),
        (lambda s: s.kneighbors(None, 3), "n_neighbors < n_samples_fit"),
        (lambda s: s.kneighbors([[1]], 0), "n_neighbors must be"),
        (lambda s: s.radius_neighbors([[1]], -1), "radius must be"),
        (lambda s: s.kneighbors_graph(mode="weights"), "mode must be"),
        (lambda s: s.remove([True, False, True]), "ids must be integers"),
        (lambda s: s.set_params(algorithm="fast").fit([[1]]), "algorithm must be"),
        (lambda s: s.set_params(metric="precomputed").fit([[0]]).add([[1]]), "cannot be added"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(NearestNeighbors().fit(column([1, 2, 3])))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
def test_a_flag_that_is_stored_twice_counts_once(layout):
    X = layout((np.ones(6, bool), [2, 0, 2, 1, 1, 1], [0, 3, 6, 6]), shape=(3, 3))
    dense = X.toarray()
    found = NearestNeighbors(n_neighbors=3, metric="manhattan").fit(X).kneighbors(X)[0]
    assert_array_equal(found, np.sort((dense[:, None] != dense).sum(axis=2)))
    assert_allclose(KMeans(1).fit(X).cluster_centers_[0], dense.mean(axis=0))
    assert X.nnz == 6
