import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_predict

from tests.reference.rules import class_weights, classify, regress
from vecinos import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    choose_max_distance,
    choose_n_neighbors,
)
from vecinos.neighbors.rules.election import Election
from vecinos.runtime.tiers import compiling
from vecinos.search.index import Index

CANDIDATES = [6, 1, 2, 3]
WEIGHINGS = [
    {"weights": weights, "include_ties": include_ties}
    for weights in ["uniform", "distance", "rank", "dudani", [6, 5, 5, 2, 1, 1]]
    for include_ties in [False, True]
]
OTHER_RULES = [
    {"rule": "mean_distance", "include_ties": True},
    {"rule": "class_mean_distance"},
    {"class_weight": "balanced", "tie_break": "nearest", "include_ties": True},
]


def assert_errors_are_literal(grid, estimator, y, grouped, loss, costs):
    groups, row_weights = (grid.groups, grid.row_weights) if grouped else (None, None)
    choice = choose_n_neighbors(
        estimator, grid.X, y, CANDIDATES, groups=groups, sample_weight=row_weights
    )
    apart = grid.groups != grid.groups[:, None] if grouped else grid.others

    def error(k, allowed):
        losses = [
            loss(grid.between[row], y[row], k, allowed=allowed[row], sample_weight=row_weights)
            for row in range(len(y))
        ]
        return np.average(
            losses, weights=costs(np.ones(len(y)) if row_weights is None else row_weights)
        )

    errors = np.array([error(k, apart) for k in CANDIDATES])
    assert choice.candidates.tolist() == CANDIDATES
    assert_allclose(choice.errors, errors)
    assert_allclose(choice.train_errors, [error(k, apart | True) for k in CANDIDATES], atol=1e-15)
    assert choice.best == choice.candidates[np.isclose(errors, errors.min())].min()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("options", WEIGHINGS + OTHER_RULES, ids=str)
def test_classification_errors_equal_their_definition(grid, options, grouped):
    def loss(distances, truth, k, **given):
        return classify(distances, grid.y, k, **given, **options)[0] != truth

    def costs(row_weights):
        factor = class_weights(grid.y, row_weights, options.get("class_weight"))
        return row_weights * [factor[label] for label in grid.y]

    estimator = KNeighborsClassifier(min_share=0.9, **options)
    assert_errors_are_literal(grid, estimator, grid.y, grouped, loss, costs)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("options", WEIGHINGS, ids=str)
def test_regression_errors_equal_their_definition(grid, options, grouped):
    def loss(distances, truth, k, **given):
        return np.mean((regress(distances, grid.values, k, **given, **options) - truth) ** 2)

    estimator = KNeighborsRegressor(**options)
    assert_errors_are_literal(grid, estimator, grid.values, grouped, loss, np.asarray)


@pytest.mark.parametrize("include_ties", [False, True])
def test_errors_are_those_of_predict_where_rows_are_far_from_themselves(grid, include_ties):
    X = np.where(np.random.default_rng(0).random(grid.X.shape) < 0.3, np.nan, grid.X)
    model = KNeighborsClassifier(
        metric="heom", include_ties=include_ties, tie_break="random", random_state=0
    )
    choice = choose_n_neighbors(model, X, grid.y, range(1, 9))
    for k, error, train_error in zip(*choice[1:], strict=True):
        model.set_params(n_neighbors=k).fit(X, grid.y)
        assert_allclose([1 - model.score(None, grid.y)], error)
        assert_allclose([1 - model.score(X, grid.y)], train_error)


def test_all_candidates_come_from_one_search(grid, monkeypatch):
    sought, nearest = [], Index.nearest

    def counting(self, queries, k, **options):
        sought.append(k)
        return nearest(self, queries, k, **options)

    monkeypatch.setattr(Index, "nearest", counting)
    choice = choose_n_neighbors(KNeighborsClassifier("loo"), grid.X, grid.y)
    assert choice.candidates.tolist() == list(range(1, 51))
    assert sought == [51]


@pytest.mark.parametrize("include_ties", [False, True])
@pytest.mark.parametrize("build", [KNeighborsClassifier, KNeighborsRegressor])
def test_loo_takes_the_best_candidate(grid, build, include_ties):
    model = build("loo", include_ties=include_ties).fit(grid.X, grid.y)
    assert model.n_neighbors_ == choose_n_neighbors(model, grid.X, grid.y).best > 1
    assert model.kneighbors(grid.queries)[1].shape[1] == model.n_neighbors_
    assert build("loo").fit([[0]], [1]).predict([[5]]) == [1]


def test_loo_leaves_room_for_min_votes():
    X, y = np.arange(20)[:, None] + np.repeat([[0], [50]], 10, axis=0), np.repeat([0, 1], 10)
    assert KNeighborsClassifier("loo").fit(X, y).n_neighbors_ == 1
    assert KNeighborsClassifier("loo", min_votes=3).fit(X, y).n_neighbors_ == 3


def test_sqrt_counts_rows_per_class(grid):
    assert KNeighborsClassifier("sqrt").fit(grid.X, grid.y).n_neighbors_ == 4
    assert KNeighborsRegressor("sqrt").fit(grid.X, grid.y).n_neighbors_ == 8


def test_costs_enter_the_choice(data_dir):
    X = pd.read_csv(data_dir / "german-credit.csv")
    y = X.pop("class").to_numpy()
    model = KNeighborsClassifier("loo", metric="gower", class_weight={"bad": 5})
    wrong = cross_val_predict(model, X, y, cv=5) != y
    refusing_everyone = np.sum(y == "good")
    assert np.sum(wrong * np.where(y == "bad", 5, 1)) < 0.85 * refusing_everyone


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"candidates": []}, "one or more"),
        ({"candidates": 5}, "one or more"),
        ({"candidates": [0, 1]}, "at least 1"),
        ({"candidates": [70]}, "70.*69"),
        ({"groups": [1, 2]}, "70 rows"),
        ({"groups": [1] * 70}, "single group"),
        ({"groups": [1, None] * 35}, "needs a group"),
    ],
)
def test_bad_arguments_are_refused(grid, arguments, message):
    with pytest.raises(ValueError, match=message):
        choose_n_neighbors(KNeighborsClassifier(), grid.X, grid.y, **arguments)


def people(rng, count):
    y = np.repeat(np.arange(count), 4)
    return rng.normal(size=(count, 8))[y] + rng.normal(scale=0.2, size=(len(y), 8)), y


@pytest.mark.parametrize("rate", [0, 0.01, 0.05, 0.29, 1])
def test_max_distance_accepts_the_largest_share_within_the_rate(rate):
    X, y = people(np.random.default_rng(0), 100)
    limit = choose_max_distance(KNeighborsClassifier(metric="manhattan"), X, y, rate)
    to_enemy = np.where(y == y[:, None], np.inf, cdist(X, X, "cityblock")).min(axis=1)
    # Two rows that are each other's nearest enemy are accepted together or not at all.
    assert round(rate * 400) - np.sum(to_enemy <= limit * (1 + 1e-14)) in (0, 1)


def test_max_distance_holds_for_new_strangers():
    rng = np.random.default_rng(0)
    (X, y), (strangers, _) = people(rng, 500), people(rng, 1000)
    model = KNeighborsClassifier(1)
    model.set_params(max_distance=choose_max_distance(model, X, y, 0.1)).fit(X, y)
    assert 0.07 < np.mean(model.predict(strangers) != -1) < 0.13
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    ("y", "rate", "message"),
    [([0, 0, 0], 0.1, "two or more"), ([0, 1, 2], 0.1, "identical"), ([0, 0, 1], 5, "0 to 1")],
)
def test_an_impossible_max_distance_is_refused(y, rate, message):
    with pytest.raises(ValueError, match=message):
        choose_max_distance(KNeighborsClassifier(), [[0], [0], [1]], y, rate)


@pytest.mark.parametrize("n_classes", [4, 70])
@pytest.mark.parametrize("options", WEIGHINGS, ids=str)
def test_errors_have_the_same_bits_without_compiled_code(grid, options, n_classes):
    model, y = KNeighborsClassifier(**options), np.arange(70) // 2 % n_classes
    compiled = choose_n_neighbors(model, grid.X, y, [1, 2, 4], sample_weight=grid.row_weights)
    with compiling(always=False):
        plain = choose_n_neighbors(model, grid.X, y, [1, 2, 4], sample_weight=grid.row_weights)
    assert_array_equal(plain[2:], compiled[2:])


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_tied_votes_among_many_classes_take_few_elections(metric, monkeypatch):
    rng, sizes = np.random.default_rng(0), range(1, 21)
    X = rng.normal(size=(600, 3))
    y = (4 * X[:, 0] + rng.integers(30, size=600)).astype(int)
    model = KNeighborsClassifier(metric=metric).fit(X, y)
    expected = [1 - model.set_params(n_neighbors=k).score(None, y) for k in sizes]
    held, hold = [], Election.__init__
    monkeypatch.setattr(
        Election,
        "__init__",
        lambda self, found, *rest: held.append(len(found.rows)) or hold(self, found, *rest),
    )
    assert choose_n_neighbors(model, X, y, sizes).errors == pytest.approx(expected)
    assert sum(held) < len(X)
