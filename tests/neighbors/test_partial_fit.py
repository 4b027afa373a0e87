import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vecinos import IB2, KNeighborsClassifier, KNeighborsRegressor

LEARNT = [{"n_neighbors": "loo"}, {"n_neighbors": "sqrt"}, {"metric": "gower"}]


def feed(model, X, y, row_weights):
    """Feed a model through one refilled buffer, weighting only the later rows."""
    buffer = np.empty((10, X.shape[1]))
    for start in range(0, len(X), 10):
        part = slice(start, start + 10)
        buffer[:] = X[part]
        model.partial_fit(buffer, y[part], sample_weight=row_weights[part] if start > 10 else None)
    return model


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced", "tie_break": "rarest", "include_ties": True},
        {"class_weight": {"a": 0, "ccc": 2}},
        {"rule": "class_mean_distance"},
        {"tie_break": "random", "random_state": 0},
        {"metric": "hvdm", "categorical_features": [0]},
        {"feature_weights": "mutual_info"},
        {"feature_weights": "levels", "n_neighbors": "sqrt"},
        *LEARNT,
    ],
    ids=str,
)
def test_a_grown_classifier_is_a_fresh_fit(grid, options):
    # Classes arrive late, out of order and with longer names.
    names = np.array(["m", "z", "ccc", "a"])
    y = names[np.random.default_rng(0).integers(2 + np.arange(70) // 25)]
    row_weights = np.where(np.arange(70) < 20, 1, grid.row_weights)
    grown = feed(KNeighborsClassifier(**options), grid.X, y.astype(object), row_weights)
    fresh = KNeighborsClassifier(**options).fit(grid.X, y, row_weights)
    assert_array_equal(grown.classes_, fresh.classes_)
    for X in grid.queries, None:
        assert_array_equal(grown.predict(X), fresh.predict(X))
        assert_allclose(grown.predict_proba(X), fresh.predict_proba(X))


@pytest.mark.parametrize("options", [{"include_ties": True}, *LEARNT], ids=str)
def test_a_grown_regressor_is_a_fresh_fit(grid, options):
    row_weights = np.where(np.arange(70) < 20, 1, grid.row_weights)
    grown = feed(KNeighborsRegressor(**options), grid.X, grid.values, row_weights)
    fresh = KNeighborsRegressor(**options).fit(grid.X, grid.values, row_weights)
    assert_array_equal(grown.predict(grid.queries), fresh.predict(grid.queries))


def test_classes_can_be_declared_or_just_arrive():
    model = KNeighborsClassifier(1, class_weight="balanced")
    model.partial_fit([[0]], ["c"], classes=["c", "a"])
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]
    model.partial_fit([[9]], ["bertrand"])
    assert model.predict([[0], [8]]).tolist() == ["c", "bertrand"]
    assert model.classes_.tolist() == ["a", "bertrand", "c"]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([np.nan], [3], "NaN"),
        ([5], ["3"], "do not go with"),
        ([5], [-1], "also a class"),
        ([5], [[3, 3]], "2 columns"),
        ([5], [3, 4], "1 rows"),
    ],
)
def test_a_refused_addition_changes_nothing(x, y, message):
    X = pd.DataFrame({"x": [0, 1]})
    model = KNeighborsClassifier(1, max_distance=9).fit(X, [1, 2])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(pd.DataFrame({"x": x}), y)
    assert (model.n_samples_fit_, model.classes_.tolist()) == (2, [1, 2])
    assert model.partial_fit(X + 4, [0, 0]).predict(X * 4).tolist() == [1, 0]


@pytest.mark.parametrize("later", [[5], [5.0]])
@pytest.mark.parametrize("model", [KNeighborsClassifier(1), IB2()], ids=repr)
def test_64_bit_classes_stay_apart_beside_labels_of_another_dtype(model, later):
    hashes = [2**63, 2**63 + 1]
    model.fit([[0], [1]], np.array(hashes, np.uint64)).partial_fit([[2]], later)
    assert model.classes_.tolist() == [5, *hashes]
    with pytest.raises(ValueError, match="No type holds both"):
        model.partial_fit([[3]], [-5])


def test_labels_in_numpys_variable_width_text():
    X, y = [[0], [1], [2]], np.array(["a", "bb", "ccc"], "T")
    model = KNeighborsClassifier(1).fit(X[:2], y[:2]).partial_fit(X[2:], ["ccc"])
    assert model.predict(X).tolist() == y.tolist()
    assert model.score(X, y) == 1
