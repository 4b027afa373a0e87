"""The learned estimators: what they promise, against plain formulas and against a forest."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from vecinos import InputError, LearnedNeighborsClassifier, LearnedNeighborsRegressor
from vecinos.runtime.tiers import compiling

Classifier, Regressor = LearnedNeighborsClassifier, LearnedNeighborsRegressor


def houses(n_rows, seed=0):
    """A price that depends on the area and the district, and not on the other two columns."""
    rng = np.random.default_rng(seed)
    area, district = rng.uniform(40, 200, n_rows), rng.integers(0, 4, n_rows)
    price = 2 * area + 60 * district + 10 * rng.normal(size=n_rows)
    noise = np.where(rng.random(n_rows) < 0.2, np.nan, 1000 * rng.normal(size=n_rows))
    columns = {"area": area, "district": np.array([*"nsew"])[district], "noise": noise}
    return pl.DataFrame(columns | {"door": rng.choice([*"abc"], n_rows)}), price


def bands(price):
    return np.array(["low", "middle", "high"])[np.digitize(price, [280, 380])]


@pytest.fixture(scope="module")
def regressor():
    return Regressor().fit(*houses(500))


@pytest.fixture(scope="module")
def classifier():
    X, price = houses(500)
    return Classifier().fit(X, bands(price))


@parametrize_with_checks([Classifier(), Regressor()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_the_neighbours_are_those_of_an_exhaustive_search(regressor):
    X, new = houses(500)[0], houses(30, 1)[0]
    distances = cdist(regressor.embed(new), regressor.embed(X), "cityblock")
    found = regressor.explain(new)
    assert_array_equal(found.indices, distances.argsort(axis=1)[:, :64])
    assert_allclose(found.distances, np.sort(distances)[:, :64], rtol=1e-12)
    slopes = np.diff(np.log(found.weights)) / np.diff(found.distances)
    assert_allclose(slopes, slopes[0, 0], rtol=1e-4)
    assert_allclose(found.weights.sum(axis=1), 1)


def test_a_price_is_its_neighbours_mean_and_an_adjustment_for_each_column(regressor):
    (X, price), new = houses(500), houses(100, 1)[0]
    found = regressor.explain(new)
    assert_array_equal(found.labels, price[found.indices])
    assert_allclose(found.vote, (found.weights * found.labels).sum(axis=1))
    assert_allclose(
        found.vote + found.adjustments.sum(axis=1) + found.prior, regressor.predict(new)
    )
    # The true slope is 2 a square metre, and the other columns say nothing.
    more_area = new["area"].to_numpy() - (found.weights * X["area"].to_numpy()[found.indices]).sum(
        axis=1
    )
    assert np.corrcoef(more_area + found.prior / -2, found.adjustments[:, 0])[0, 1] > 0.8
    sizes = np.abs(found.adjustments).mean(axis=0)
    assert sizes[2:].max() < sizes[0] / 3


def test_adjustments_explain_what_the_vote_does_not(classifier):
    new = houses(200, 1)[0]
    found, shares = classifier.explain(new), classifier.predict_proba(new)
    assert_array_equal(found.prediction, classifier.predict(new))
    assert_allclose(found.scores, shares)
    assert_allclose(
        found.vote, (found.weights * (found.labels == found.prediction[:, None])).sum(axis=1)
    )
    assert_allclose(found.vote + found.adjustments.sum(axis=1) + found.prior, shares.max(axis=1))
    assert np.abs(found.prior).mean() < np.abs(found.adjustments).sum(axis=1).mean()
    assert found[3].adjustments.shape == (4,)


def test_without_adjusting_the_answer_lies_between_the_vote_and_the_mean():
    X, price = houses(300)
    found = Regressor(adjust=False).fit(X, price).explain(houses(20, 1)[0])
    assert not found.adjustments.any()
    pull = found.prior / (price.mean() - found.vote)
    assert_allclose(pull, pull[0], atol=1e-9)
    assert 0 <= pull[0] < 1


def test_columns_that_say_nothing_weigh_little(regressor, classifier):
    for model in regressor, classifier:
        assert model.feature_weights_.sum() == pytest.approx(1)
        assert model.feature_weights_[2:].sum() < 0.25


def test_it_beats_a_forest_on_friedmans_surface():
    X, y = make_friedman1(1500, noise=1, random_state=0)
    ours, forest = Regressor(), RandomForestRegressor(30, random_state=0)
    scores = [model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in (ours, forest)]
    assert scores[0] > max(0.9, scores[1])


def test_probabilities_mean_what_they_say():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    truth = 1 / (1 + np.exp(-X[:, 0] - X[:, 1] * X[:, 2]))
    model = Classifier().fit(X[:2000], (rng.random(3000) < truth)[:2000])
    assert np.abs(model.predict_proba(X[2000:])[:, 1] - truth[2000:]).mean() < 0.08


def test_ranges_hold_nine_values_in_ten(regressor):
    new, price = houses(2000, 1)
    low, high = regressor.predict_interval(new).T
    assert 0.85 < np.mean((low <= price) & (price <= high)) < 0.95


def test_a_seed_gives_the_same_bits_on_any_threads_and_without_compiled_code():
    X, price = houses(700)
    expected = Classifier(n_jobs=1).fit(X, bands(price)).predict_proba(X)
    assert_array_equal(Classifier(n_jobs=4).fit(X, bands(price)).predict_proba(X), expected)
    with compiling(always=False):
        assert_array_equal(Classifier().fit(X, bands(price)).predict_proba(X), expected)


def test_neither_the_order_of_the_rows_nor_their_container_matters(regressor):
    X, price = houses(500)
    reversed_ = Regressor().fit(X.to_pandas()[::-1], price[::-1])
    assert_allclose(reversed_.predict(X.to_pandas()), regressor.predict(X), rtol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5])
def test_tiny_tables(n_rows):
    X = np.arange(n_rows, dtype=float)[:, None]
    shares = Classifier().fit(X, np.arange(n_rows) % 2).predict_proba([[0.2], [99]])
    assert (shares > 0).all()
    assert_allclose(shares.sum(axis=1), 1)
    assert np.isfinite(Regressor().fit(X, 3 * X[:, 0]).predict([[0.2], [99]])).all()


def test_columns_that_never_vary_give_the_average():
    X = pd.DataFrame({"same": [1.0] * 40, "word": ["a"] * 40, "empty": [np.nan] * 40})
    assert Regressor().fit(X, np.arange(40.0)).predict(X[:1]) == pytest.approx(19.5)
    shares = Classifier().fit(X, [0] * 30 + [1] * 10).predict_proba(X[:1])
    assert_allclose(shares, [[0.75, 0.25]], atol=0.02)


def test_a_constant_target_is_predicted():
    assert_allclose(Regressor().fit(houses(50)[0], np.full(50, 7.0)).predict(houses(5, 1)[0]), 7)


def test_rows_with_few_values_are_counted_and_their_order_is_no_evidence():
    """Sorted by class, the first 64 of a thousand equal rows would all be of one."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 2))
    y = (X[:, 0] != X[:, 1]) ^ (rng.random(4000) < 0.2)
    model = Classifier().fit(X[np.argsort(y)], np.sort(y))
    shares = model.predict_proba([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 1]
    assert_allclose(shares, [0.2, 0.8, 0.8, 0.2], atol=0.13)


def test_copies_do_not_make_it_sure_of_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 5)), rng.integers(0, 2, 150)
    shares = (
        Classifier().fit(np.tile(X, (3, 1)), np.tile(y, 3)).predict_proba(rng.normal(size=(200, 5)))
    )
    assert shares.max(axis=1).mean() < 0.7


def test_groups_keep_it_from_learning_who_is_who():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(80), 5)
    X = rng.normal(size=(80, 5))[person] + 0.05 * rng.normal(size=(400, 5))
    y, strangers = rng.integers(0, 2, 80)[person], rng.normal(size=(300, 5))
    sure = [
        Classifier().fit(X, y, groups=g).predict_proba(strangers).max(axis=1).mean()
        for g in (None, person)
    ]
    assert sure[1] < sure[0] - 0.1


@pytest.mark.parametrize("scale", [1e-300, 1e290])
def test_the_units_do_not_matter(regressor, scale):
    X, price = houses(500)
    scaled = X.with_columns(pl.col("area") * scale)
    predicted = Regressor().fit(scaled, price * scale).predict(scaled) / scale
    assert np.abs(predicted - regressor.predict(X)).mean() < 3


def test_extreme_unseen_and_missing_values_get_sensible_answers(regressor, classifier):
    new = pl.DataFrame(
        {
            "area": [1e200, -5, None],
            "district": ["w", "new", None],
            "noise": [None, 1e9, 0],
            "door": [None, "a", "z"],
        }
    )
    assert_array_equal(classifier.predict(new[:2]), ["high", "low"])
    assert (classifier.predict_proba(new) > 0).all()
    assert np.all(np.abs(regressor.predict(new) - [580, 170, 330]) < 70)


def test_one_extreme_training_value_spoils_nothing():
    (X, price), (new, truth) = houses(500), houses(300, 1)
    X[0, "area"] = 1e12
    assert Regressor().fit(X, price).score(new, truth) > 0.97


def test_thousands_of_levels_are_learnt_in_a_few_dimensions():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(0, 1500, 12_000), rng.normal(size=1500)
    X, y = np.column_stack([level, rng.normal(size=12_000)]), effects[level]
    model = Regressor(categorical_features=[0]).fit(X[:11_000], y[:11_000])
    assert model.embed(X[:1]).shape[1] < 100
    assert model.score(X[11_000:], y[11_000:]) > 0.5


def test_hundreds_of_classes_some_of_a_single_row():
    rng = np.random.default_rng(0)
    centers, y = 10 * rng.normal(size=(300, 6)), np.append(np.arange(300), np.arange(900) % 280)
    model = Classifier().fit(centers[y] + 0.3 * rng.normal(size=(len(y), 6)), y)
    assert model.score(centers, np.arange(300)) > 0.98


def test_dates_give_their_weekday_and_month():
    days = [dt.date(2019, 1, 1) + dt.timedelta(day) for day in range(1400)]
    sales = np.array([10.0 * (day.weekday() > 4) + 6 * (day.month == 12) for day in days])
    X = pl.DataFrame({"day": days})
    assert Regressor().fit(X[:1000], sales[:1000]).score(X[1000:], sales[1000:]) > 0.95


def test_weights_count_and_a_weight_of_zero_leaves_a_row_out():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), np.arange(600) % 3
    model = Classifier().fit(X, y, np.array([9.0, 1, 0])[y])
    assert model.classes_.tolist() == [0, 1]
    assert model.predict_proba(rng.normal(size=(200, 2)))[:, 0].mean() == pytest.approx(
        0.9, abs=0.05
    )
    assert (y[model.explain(X[:9]).indices] != 2).all()


def test_class_weights_multiply_the_probabilities_and_a_threshold_rejects(classifier):
    (X, price), new = houses(500), houses(100, 1)[0]
    plain = classifier.predict_proba(new)
    model = Classifier(class_weight={"high": 3, "low": 0}, min_share=0.9).fit(X, bands(price))
    weighted, shares = plain * [3, 0, 1], model.predict_proba(new)
    assert_allclose(shares, weighted / weighted.sum(axis=1, keepdims=True), atol=1e-300)
    assert (shares > 0).all()
    assert_array_equal(model.predict(new) == "rejected", shares.max(axis=1) < 0.9)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [[1.0], [np.inf]], "infinity"),
        ({}, np.zeros((2, 2001)), "limit of 2,000"),
        ({"n_neighbors": 0}, [[1], [2]], "n_neighbors"),
        ({"min_share": 2}, [[1], [2]], "min_share"),
        ({"class_weight": {"c": 1}}, [[1], [2]], "class_weight names"),
    ],
)
def test_refusals(options, X, message):
    with pytest.raises(InputError, match=message):
        Classifier(**options).fit(X, ["a", "b"])


def test_a_score_with_rejection_checks_its_labels():
    X, y = np.arange(20.0)[:, None], np.arange(20) // 10
    model = Classifier(min_share=0.6).fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.5
    with pytest.raises(InputError, match="20 rows, but y has 1"):
        model.score(X, [0])
    with pytest.raises(InputError, match="do not go with classes"):
        model.score(X, y.astype(str))


def test_a_regressor_refuses_several_targets():
    with pytest.raises(InputError, match="2 columns"):
        Regressor().fit([[1], [2]], [[1, 2], [3, 4]])
