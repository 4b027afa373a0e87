import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference.rules import neighbours, regress
from vecinos import KNeighborsRegressor, load, save
from vecinos.runtime.errors import InputError

WEIGHTS = ["uniform", "distance", "inverse_square", "rank", "dudani", [5, 3, 3, 1], np.exp]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("include_ties", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
def test_means_equal_their_definitions(grid, weights, include_ties, weighted):
    options = {"n_neighbors": 4, "weights": weights, "include_ties": include_ties}
    row_weights = grid.row_weights if weighted else None
    model = KNeighborsRegressor(**options).fit(grid.X, grid.values, row_weights)
    options["sample_weight"] = row_weights
    expected = [regress(d, grid.values, **options) for d in grid.to_rows]
    assert_allclose(model.predict(grid.queries), expected, atol=1e-13)
    pairs = zip(grid.between, grid.others, strict=True)
    expected = [regress(d, grid.values, allowed=others, **options) for d, others in pairs]
    assert_allclose(model.predict(None), expected, atol=1e-13)


def test_exact_matches_alone_count():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1]], [2, 4, 100])
    assert model.predict([[0]]).tolist() == [3]


@pytest.mark.parametrize("weights", WEIGHTS[:5])
def test_infinitely_far_rows_do_not_count(weights):
    model = KNeighborsRegressor(2, metric="nan_euclidean", weights=weights)
    model.fit([[np.nan, 1], [3, 9]], [100, 2])
    assert model.predict([[0, np.nan]]).tolist() == [2]
    with pytest.warns(UserWarning, match="mean target"):
        assert model.predict([[np.nan, np.nan]]).tolist() == [51]


@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
def test_explanations_add_up_to_the_prediction(grid, weights):
    model = KNeighborsRegressor(4, weights=weights).fit(grid.X, grid.values[:, 0], grid.row_weights)
    told = model.explain(grid.queries)
    assert_array_equal(told.prediction, model.predict(grid.queries))
    assert_array_equal(told.labels, grid.values[told.indices, 0])
    assert_allclose((told.weights * told.labels).sum(axis=1), told.prediction)


def test_explanations_count_tied_rows(grid):
    told = KNeighborsRegressor(4, include_ties=True).fit(grid.X, grid.values).explain(None)
    pairs = zip(grid.between, grid.others, strict=True)
    assert told.n_voters.tolist() == [len(neighbours(d, 4, True, others)) for d, others in pairs]
    assert_allclose(told.weights.sum(axis=1), 4 / told.n_voters)


def test_predictions_have_the_shape_of_y(grid):
    for y in grid.values, grid.values[:, :1], grid.values[:, 0]:
        assert KNeighborsRegressor().fit(grid.X, y).predict(grid.X).shape == y.shape


@pytest.mark.parametrize("y", [[1, np.nan], [1, None], ["a", "b"]])
def test_targets_must_be_numbers(y):
    with pytest.raises(ValueError, match=r"NaN|convert"):
        KNeighborsRegressor(1).fit([[0], [1]], y)


@pytest.fixture
def one_signal():
    X = np.random.default_rng(0).normal(size=(240, 4))
    return X, np.square(X[:, 2])


@pytest.mark.parametrize("k", [5, "loo"])
@pytest.mark.parametrize("method", ["mutual_info", "levels"])
def test_learnt_weights_find_the_signal_and_help_on_new_rows(one_signal, method, k):
    X, y = one_signal
    model = KNeighborsRegressor(k, feature_weights=method).fit(X[:160], y[:160])
    weights, plain = model.feature_weights_, KNeighborsRegressor(k).fit(X[:160], y[:160])
    assert weights[2] > 3 * np.delete(weights, 2).max()
    assert model.score(X[160:], y[160:]) > plain.score(X[160:], y[160:]) + 0.05
    whole = KNeighborsRegressor(k, feature_weights=method).fit(X, y)
    assert np.array_equal(model.partial_fit(X[160:], y[160:]).predict(X), whole.predict(X))


@pytest.mark.parametrize("sign", [1, -1])
def test_weights_are_learnt_from_a_target_that_is_nearly_always_the_same(one_signal, sign):
    X, y = one_signal
    model = KNeighborsRegressor(feature_weights="mutual_info").fit(X, sign * y * (y > 3))
    assert model.feature_weights_.argmax() == 2


def test_weights_by_column_name(one_signal, tmp_path):
    X, y = pl.DataFrame(one_signal[0], [*"abcd"]), one_signal[1]
    save(KNeighborsRegressor(feature_weights={"c": 9, "a": 0}).fit(X, y), tmp_path / "model")
    listed = KNeighborsRegressor(feature_weights=[0, 1, 9, 1]).fit(X, y)
    assert np.array_equal(load(tmp_path / "model").predict(X), listed.predict(X))
    with pytest.raises(ValueError, match="names 'e', but X has no column"):
        KNeighborsRegressor(feature_weights={"e": 2}).fit(X, y)


def test_an_empty_slot_of_an_explanation_names_no_row():
    model = KNeighborsRegressor(1).fit([[0], [1], [2]], [1, 2, 3], sample_weight=[1, 0, 0])
    with pytest.warns(UserWarning, match="no neighbour"):
        assert model.explain(None).indices.tolist() == [[-1], [0], [0]]


@pytest.mark.parametrize("target", [np.nan, pd.NA, "high"], ids=str)
def test_a_target_that_is_no_number(target):
    with pytest.raises(InputError, match="y must hold finite numbers"):
        KNeighborsRegressor(1).fit([[0], [1]], [1, target])
