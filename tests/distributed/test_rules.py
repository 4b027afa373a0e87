import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vecinos
from tests.distributed.data import N_ROWS, chunked, noisy_labels, of_unknown_size, tied_rows
from vecinos.distributed import KNeighborsClassifier, KNeighborsRegressor, WilsonEditing

X, QUERIES = tied_rows(values=6), tied_rows(60, seed=1, values=7)
Y = noisy_labels(X)
VALUES = np.random.default_rng(2).normal(size=(N_ROWS, 2))
WEIGHTS = np.random.default_rng(3).integers(3, size=N_ROWS) * (np.arange(N_ROWS) > 2) / 2


@pytest.mark.parametrize("row_weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 4},
        {"n_neighbors": "sqrt", "weights": "distance", "class_weight": "balanced"},
        {"n_neighbors": 4, "tie_break": "random", "random_state": 0},
        {"n_neighbors": 2, "tie_break": "rarest", "weights": [1, 1]},
        {"rule": "mean_distance", "include_ties": True},
        {"n_neighbors": 1, "include_ties": True},
        {"include_ties": True, "weights": "rank", "class_weight": {"ant": 0, "bee": 2}},
        {"include_ties": True, "min_votes": 3, "max_distance": 1.0},
    ],
    ids=str,
)
def test_the_classifier_gives_one_machines_answers(options, row_weights):
    ours = KNeighborsClassifier(**options).fit(chunked(X), chunked(Y, (N_ROWS,)), row_weights)
    theirs = vecinos.KNeighborsClassifier(**options).fit(X, Y, row_weights)
    assert ours.n_neighbors_ == theirs.n_neighbors_
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
    assert_array_equal(ours.predict(chunked(QUERIES, (0, 60))), theirs.predict(QUERIES))
    assert_array_equal(ours.predict(None), theirs.predict(None))


def test_ties_are_counted_across_shards():
    rows, labels = da.zeros((1200, 1), chunks=500), np.repeat(["a", "b"], [700, 500])
    model = KNeighborsClassifier(3, include_ties=True).fit(rows, labels)
    assert_allclose(model.predict_proba([[0]]), [[7 / 12, 5 / 12]])
    assert_allclose(model.predict_proba(None)[-1], [700 / 1199, 499 / 1199])


@pytest.mark.parametrize("labels", [Y.astype(object), Y == "bee", np.arange(N_ROWS) - 7.0])
def test_labels_keep_their_type(labels):
    ours = KNeighborsClassifier().fit(of_unknown_size(X), of_unknown_size(labels))
    expected = vecinos.KNeighborsClassifier().fit(X, labels).predict(QUERIES)
    assert_array_equal(ours.predict(QUERIES), expected, strict=True)


@pytest.mark.parametrize("cut", [np.asarray, chunked, of_unknown_size])
@pytest.mark.parametrize(
    ("name", "options", "y"),
    [
        ("KNeighborsClassifier", {"min_votes": 3}, Y),
        ("KNeighborsRegressor", {}, VALUES),
        ("KNeighborsRegressor", {}, np.ones(N_ROWS)),
    ],
)
def test_scores(name, options, y, cut):
    ours = getattr(vecinos.distributed, name)(**options).fit(chunked(X), y)
    theirs = getattr(vecinos, name)(**options).fit(X, y)
    assert ours.score(cut(X), cut(y)) == pytest.approx(theirs.score(X, y))
    assert ours.score(cut(X), y, WEIGHTS) == pytest.approx(theirs.score(X, y, WEIGHTS))


@pytest.mark.parametrize("y", [VALUES, VALUES[:, 0], VALUES[:, :1]], ids=np.shape)
@pytest.mark.parametrize(
    ("options", "row_weights", "tolerance"),
    [
        ({"n_neighbors": "sqrt"}, None, 0),
        ({"weights": "dudani"}, WEIGHTS, 0),
        ({"include_ties": True, "weights": "distance"}, WEIGHTS, 1e-13),
    ],
)
def test_the_regressor_gives_one_machines_answers(options, row_weights, tolerance, y):
    ours = KNeighborsRegressor(**options).fit(of_unknown_size(X), y, row_weights)
    theirs = vecinos.KNeighborsRegressor(**options).fit(X, y, row_weights)
    for queries in QUERIES, None:
        found = np.asarray(ours.predict(queries))
        assert_allclose(found, theirs.predict(queries), rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    ("name", "y", "expected"),
    [("KNeighborsClassifier", [0, 1, 1], 1), ("KNeighborsRegressor", [0, 3, 9], 4)],
)
def test_a_query_with_no_voter_gets_what_all_shards_suggest(name, y, expected):
    rows = da.from_array(np.array([[0, np.nan], [1, np.nan], [2, np.nan]]), chunks=(1, 2))
    model = getattr(vecinos.distributed, name)(1, metric="nan_euclidean").fit(rows, y)
    with pytest.warns(UserWarning, match="no neighbour"):
        assert model.predict([[np.nan, 0]]).tolist() == [expected]


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize(
    ("y", "row_weights", "message"),
    [
        (None, None, "requires y"),
        (X[1:, 0], None, "X has 300 rows, but y has 299"),
        (of_unknown_size(X[:, 0], (1, 0, 130, 0, 2, 67, 100)), None, "compute_chunk_sizes"),
        (np.full(N_ROWS, np.nan), None, "NaN"),
        (X[:, 0], -WEIGHTS, "negative"),
        (X[:, 0], 0, "weight of zero"),
    ],
)
def test_bad_targets(estimator, y, row_weights, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(of_unknown_size(X), y, row_weights)


@pytest.mark.parametrize("cut", [np.asarray, chunked, of_unknown_size])
@pytest.mark.parametrize("options", [{}, {"n_neighbors": 4, "protect": ["cat"], "p": 1}])
def test_wilson_keeps_one_machines_rows(options, cut):
    ours, theirs = WilsonEditing(**options), vecinos.WilsonEditing(**options)
    kept = ours.fit_resample(cut(X), cut(Y))
    assert dask.is_dask_collection(kept[0]) == (cut is not np.asarray)
    for found, expected in zip(dask.compute(*kept), theirs.fit_resample(X, Y), strict=True):
        assert_array_equal(found, expected, strict=True)
    assert_array_equal(ours.sample_indices_, theirs.sample_indices_)
    assert ours.suspects_.tolist() == theirs.suspects_.tolist()


@pytest.mark.parametrize(
    ("y", "k", "message", "kept"),
    [("aababa", 9, "no row of class 'b'", [0, 1, 3, 5]), ("ababab", 1, "keep no row", [0, 1])],
)
def test_wilson_warns_of_lost_classes(y, k, message, kept):
    rows = da.arange(6, chunks=1)[:, None]
    with pytest.warns(UserWarning, match=message):
        editor = WilsonEditing(k).fit(rows, list(y))
    assert editor.sample_indices_.compute().tolist() == kept
    assert sorted([*editor.suspects_["row"], *kept]) == list(range(6))


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
def test_all_rows_vote_where_weights_leave_fewer_than_k(estimator):
    weights = np.arange(N_ROWS) % 100 == 0
    ours = estimator(20).fit(chunked(X), X[:, 0], weights)
    theirs = getattr(vecinos, estimator.__name__)(20).fit(X, X[:, 0], weights)
    assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))
