import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import vecinos
from tests.distributed.data import N_ROWS, RAGGED, chunked, of_unknown_size, tied_rows
from vecinos import distributed
from vecinos.distributed import NearestNeighbors, shards

X, QUERIES = tied_rows(), tied_rows(50, seed=1)


def assert_same(found, expected):
    for ours, theirs in zip(dask.compute(*found), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("cut", [chunked, of_unknown_size])
@pytest.mark.parametrize("k", [1, 7, 140, N_ROWS])
def test_ties_fall_as_in_an_exhaustive_search(cut, k):
    distances = cdist(QUERIES, X)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    expected = np.take_along_axis(distances, rows, axis=1), rows
    search = NearestNeighbors(n_neighbors=k).fit(cut(X))
    assert_same(search.kneighbors(QUERIES), expected)
    assert_same(search.kneighbors(cut(QUERIES, (20, 0, 30))), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "manhattan", "feature_weights": [1, 0, 2.5]},
        {"metric": "cosine"},
        {"metric": "hamming"},
        {"metric": "canberra"},
        {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3]}},
        {"metric": lambda a, b: abs(a[0] - b[0])},
        {"p": 3, "n_jobs": 2},
    ],
)
def test_distances(options):
    ours = NearestNeighbors(**options).fit(chunked(X))
    theirs = vecinos.NearestNeighbors(**options).fit(X)
    assert_same(ours.kneighbors(QUERIES), theirs.kneighbors(QUERIES))
    assert ours.effective_metric_ == theirs.effective_metric_


def test_infinitely_distant_rows_still_fill_a_list_in_order():
    gappy = np.where(tied_rows(seed=2) < 3, np.nan, X)
    ours = NearestNeighbors(n_neighbors=200, metric="nan_euclidean").fit(chunked(gappy))
    expected = vecinos.NearestNeighbors(**ours.get_params()).fit(gappy).kneighbors()
    assert np.isinf(expected[0]).any()
    assert_same(ours.kneighbors(), expected)


def test_a_row_is_left_out_of_its_own_search_but_its_copies_are_not():
    ours, theirs = NearestNeighbors().fit(of_unknown_size(X)), vecinos.NearestNeighbors().fit(X)
    distances, rows = ours.kneighbors()
    assert rows.chunks == (RAGGED, (5,))
    assert_same((distances, rows), theirs.kneighbors())
    assert (ours.kneighbors_graph() != theirs.kneighbors_graph()).nnz == 0


def test_columns_in_several_chunks_and_many_lanes(monkeypatch):
    monkeypatch.setattr("vecinos.distributed.tasks.CPU_COUNT", 40)
    search = NearestNeighbors().fit(da.from_array(X, chunks=(7, 2)))
    assert_same(search.kneighbors(QUERIES), vecinos.NearestNeighbors().fit(X).kneighbors(QUERIES))


def test_sharded_queries_are_not_read_until_the_answer_is_wanted():
    read = []
    queries = chunked(QUERIES, (20, 30)).map_blocks(
        lambda block: read.append(len(block)) or block, meta=QUERIES[:0]
    )
    rows = NearestNeighbors().fit(chunked(X)).kneighbors(queries, return_distance=False)
    assert not read
    rows[:20].compute()
    assert read == [20]


def test_each_shard_is_indexed_once(monkeypatch):
    built, build = [], shards.build_index
    monkeypatch.setattr(shards, "build_index", lambda *a: built.append(len(a[1])) or build(*a))
    search = NearestNeighbors().fit(chunked(X))
    dask.compute(search.kneighbors(), search.kneighbors(chunked(QUERIES, (20, 30))))
    search.kneighbors(QUERIES)
    assert sorted(built) == sorted(filter(None, RAGGED))


def test_it_is_an_estimator():
    search = NearestNeighbors(n_neighbors=3)
    with pytest.raises(NotFittedError):
        search.kneighbors(QUERIES)
    copy = pickle.loads(pickle.dumps(clone(search).fit(chunked(X))))
    assert (copy.n_samples_fit_, copy.n_features_in_, len(copy.ids_)) == (N_ROWS, 3, N_ROWS)
    assert_same(copy.kneighbors(QUERIES), search.fit(X).kneighbors(QUERIES))


@pytest.mark.parametrize("estimator", distributed.__all__)
def test_saving_is_refused_with_the_reason(estimator, tmp_path):
    with pytest.raises(ValueError, match="on Dask's workers"):
        vecinos.save(getattr(distributed, estimator)(), tmp_path / "model")
    assert not any(tmp_path.iterdir())


def test_the_columns_of_a_frame_are_checked():
    search = NearestNeighbors().fit(pd.DataFrame(X, columns=list("abc")))
    with pytest.raises(ValueError, match="same order"):
        search.kneighbors(pd.DataFrame(X, columns=list("cba")))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (chunked(np.where(np.arange(N_ROWS)[:, None] == 140, np.nan, X)), "chunk 5.*NaN at row 7"),
        (da.ma.masked_equal(chunked(X), 3), "NaN"),
        (chunked(X[:, 0]), "2D"),
        (chunked(X.astype(str)), "real numbers"),
        (chunked(X)[:0], "0 sample"),
        (chunked(X)[chunked(X)[:, 0] > 9], "0 sample"),
        (chunked(X).map_blocks(sparse.csr_matrix), "sparse"),
        (dask.delayed(X), "must be a Dask array"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors().fit(rows)


def test_bad_queries():
    search = NearestNeighbors().fit(chunked(X))
    with pytest.raises(ValueError, match="2 features"):
        search.kneighbors(chunked(X[:, :2]))
    with pytest.raises(ValueError, match=f"{N_ROWS}, but only {N_ROWS - 1}"):
        search.kneighbors(None, N_ROWS)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        *(
            ("NearestNeighbors", "metric", metric)
            for metric in ("gower", "heom", "hvdm", "mahalanobis", "precomputed", "seuclidean")
        ),
        ("NearestNeighbors", "categorical_features", [0]),
        ("KNeighborsClassifier", "feature_weights", "mutual_info"),
        ("KNeighborsClassifier", "rule", "class_mean_distance"),
        ("KNeighborsClassifier", "n_neighbors", "loo"),
        ("KNeighborsRegressor", "n_neighbors", "loo"),
        ("WilsonEditing", "feature_weights", "levels"),
        ("KMeans", "init", lambda X, k, random_state: X[:k]),
    ],
)
def test_an_option_that_cannot_be_distributed_is_refused_by_name(estimator, name, value):
    with pytest.raises(ValueError, match=f"{name}.* cannot be distributed"):
        getattr(distributed, estimator)(**{name: value}).fit(chunked(X), X[:, 0])


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        *(("NearestNeighbors", name) for name in ("add", "remove")),
        ("KNeighborsClassifier", "partial_fit"),
        ("KNeighborsRegressor", "explain"),
    ],
)
def test_a_method_that_cannot_be_distributed_is_absent(estimator, method):
    """So that a tool which asks for it, as scikit-learn's do, takes another way."""
    assert not hasattr(getattr(distributed, estimator)().fit(chunked(X), X[:, 0]), method)
