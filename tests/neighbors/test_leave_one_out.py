"""Under the mixed metrics, leaving a row out is fitting again without it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vecinos import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    choose_max_distance,
    choose_n_neighbors,
)
from vecinos.metrics.mixed import ColumnwiseMetric
from vecinos.runtime.tiers import compiling

N = 36
METRICS = ["hvdm", "heom", "gower"]


def table(seed=0):
    """Few values, so that ties abound, and columns whose statistics hang on one row."""
    rng, at = np.random.default_rng(seed), np.arange(N)
    X = pd.DataFrame(
        {
            "odd": rng.permutation(at % 2) * 0.1,
            "even": rng.permutation(at % 2) * 0.1,
            "shop": np.where(at == 3, "unique", rng.choice(list("abcd"), N)),
            "outlier": np.where(at == 5, 1e9, rng.integers(3, size=N)),
            "nearly constant": np.where(at == 7, 2.0, 1.0),
            "patchy": np.where(at % 9 == 0, np.nan, rng.integers(2, size=N)),
            "colour": rng.choice(["red", "blue", None], N),
        }
    )
    X.iloc[30:] = X.iloc[[10, 10, 10, 11, 11, 12]].to_numpy()
    # Rows of an array are far quicker to take and to read than those of a frame.
    return X.to_numpy(), np.where(at == 20, "z", rng.choice(list("pqr"), N))


def refits(model, X, y, groups, sample_weight=None):
    """Each group's rows, and the model fitted on all the others."""
    for group in np.unique(groups):
        rest = groups != group
        weights = None if sample_weight is None else sample_weight[rest]
        yield ~rest, type(model)(**model.get_params()).fit(X[rest], y[rest], weights)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("compiled", [True, False])
def test_neighbours_have_the_bits_of_a_refit(metric, compiled):
    X, y = table()
    model = KNeighborsClassifier(N - 1, metric=metric, feature_weights=[1, 1, 2, 1, 1, 0.5, 3])
    with compiling(always=compiled):
        told = model.fit(X, y).explain(None)
    for row, refit in refits(model, X, y, np.arange(N)):
        distances, indices = refit.kneighbors(X[row])
        assert_array_equal(told.distances[row], distances)
        assert_array_equal(told.indices[row], np.flatnonzero(~row)[indices])


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 3},
        {"n_neighbors": 1, "include_ties": True},
        {"n_neighbors": 4, "include_ties": True, "weights": "distance", "min_share": 0.5},
        {"n_neighbors": 2, "rule": "class_mean_distance"},
    ],
    ids=str,
)
@pytest.mark.parametrize("columns", [slice(None), slice(2, 3)], ids=["all", "one"])
def test_predictions_are_those_of_a_refit(options, columns):
    X, y = table(1)
    X, weights = X[:, columns], np.arange(N) % 5 / 2
    model = KNeighborsClassifier(metric="hvdm", **options).fit(X, y, weights)
    predicted, shares = model.predict(None), model.predict_proba(None)
    for row, refit in refits(model, X, y, np.arange(N), weights):
        assert predicted[row] == refit.predict(X[row])
        known = np.isin(model.classes_, refit.classes_)
        assert_allclose(shares[row][:, known], refit.predict_proba(X[row]), atol=1e-13)


@pytest.mark.parametrize("n_groups", [None, 2, 7])
@pytest.mark.parametrize("metric", METRICS)
def test_errors_are_those_of_refits(metric, n_groups):
    (X, y), candidates = table(2), [1, 2, 5]
    groups = np.arange(N) % (n_groups or N)
    model = KNeighborsClassifier(metric=metric)
    others = list(refits(model, X, y, groups))
    for include_ties in False, True:
        wrong = np.zeros(len(candidates))
        for rows, refit in others:
            for at, k in enumerate(candidates):
                refit.set_params(n_neighbors=k, include_ties=include_ties)
                wrong[at] += sum(refit.predict(X[rows]) != y[rows])
        model.set_params(include_ties=include_ties)
        choice = choose_n_neighbors(model, X, y, candidates, groups=groups if n_groups else None)
        assert_allclose(choice.errors, wrong / N)
        on_itself = [1 - model.set_params(n_neighbors=k).fit(X, y).score(X, y) for k in candidates]
        assert_allclose(choice.train_errors, on_itself, atol=1e-15)


def test_a_regressor_forgets_the_range_of_its_own_row():
    X, y = table()[0], np.arange(N) ** 0.5
    model = KNeighborsRegressor(3, metric="gower", weights="distance").fit(X, y)
    expected = [refit.predict(X[row])[0] for row, refit in refits(model, X, y, np.arange(N))]
    assert_array_equal(model.predict(None), expected)


def test_a_stranger_is_measured_without_its_identity():
    X, y = (part[:30] for part in table())
    model = KNeighborsClassifier(1, metric="hvdm")
    nearest = [refit.kneighbors(X[rows])[0].max() for rows, refit in refits(model, X, y, y)]
    assert choose_max_distance(model, X, y, false_accept_rate=1) == max(nearest)


def test_random_labels_cannot_be_learnt_from_rare_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": (np.arange(600) // 3).astype(str)})
    y = rng.integers(2, size=600)
    assert KNeighborsClassifier("loo", metric="hvdm").fit(X, y).score(None, y) < 0.6


def test_the_search_for_levels_is_not_misled_by_an_identifier():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = pd.DataFrame({"id": np.arange(200).astype(str), "size": y + rng.normal(size=200)})
    model = KNeighborsClassifier(metric="hvdm", feature_weights="levels").fit(X, y)
    assert model.feature_weights_[1] > 0
    assert 0.55 < model.score(None, y) < 0.8


def test_it_costs_one_search_and_copies_share_theirs(monkeypatch):
    measured, measure = [], ColumnwiseMetric.measure

    def counting(self, terms, queries, rows):
        measured.append(len(queries) * len(rows))
        return measure(self, terms, queries, rows)

    monkeypatch.setattr(ColumnwiseMetric, "measure", counting)
    X, y = table()
    KNeighborsClassifier("loo", metric="hvdm").fit(X[np.arange(900) % 30], y[np.arange(900) % 30])
    assert sum(measured) == 30 * 900
