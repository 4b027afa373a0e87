"""Negative distances, extreme scales and many classes give the right answer or a refusal."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference.rules import classify, regress
from vecinos import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    MinimumDistanceClassifier,
    choose_max_distance,
    choose_n_neighbors,
)

X, Y = np.array([[4.0], [3], [-1], [-2], [-3]]), list("abccc")


def negative_product(a, b):
    return -a @ b


def shifted(a, b):
    return np.abs(a - b).sum() - 3


def test_the_largest_product_wins_a_tied_vote():
    model = KNeighborsClassifier(2, metric=negative_product).fit(X, Y)
    assert model.predict([[1]]) == ["a"]
    assert model.predict_proba([[1]]).tolist() == [[0.5, 0.5, 0]]


@pytest.mark.parametrize(
    "options",
    [
        {"include_ties": True},
        {"weights": "dudani"},
        {"weights": "rank", "include_ties": True},
        {"tie_break": "nearest", "max_distance": -2.5},
    ],
    ids=str,
)
def test_rules_equal_their_definitions_on_negative_distances(grid, options):
    distances = np.abs(grid.queries[:, None] - grid.X).sum(axis=2) - 3.0
    model = KNeighborsClassifier(4, metric=shifted, **options).fit(grid.X, grid.y)
    expected = [classify(row, grid.y, 4, **options) for row in distances]
    assert model.predict(grid.queries).tolist() == [label for label, _ in expected]
    assert_allclose(model.predict_proba(grid.queries), [s for _, s in expected], atol=1e-13)


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(2, weights="distance"),
        KNeighborsClassifier(2, rule="mean_distance"),
        KNeighborsClassifier(2, rule="class_mean_distance"),
        KNeighborsRegressor(2, weights="inverse_square"),
    ],
    ids=str,
)
def test_inverses_of_negative_distances_are_refused(model):
    model.set_params(metric=negative_product).fit(X, np.arange(5))
    with pytest.raises(ValueError, match="negative one, -4"):
        model.predict([[1]])


def test_prototypes_and_thresholds_take_negative_distances():
    model = MinimumDistanceClassifier("medoid", metric=shifted).fit(X, Y)
    assert model.prototypes_.ravel().tolist() == [4, 3, -2]
    assert model.predict([[5], [-1]]).tolist() == ["a", "c"]
    with pytest.raises(ValueError, match="negative"):
        model.predict_proba([[5]])
    door = KNeighborsClassifier(1, metric=shifted)
    assert -2.001 < choose_max_distance(door, X, Y, false_accept_rate=0) < -2
    with pytest.raises(ValueError, match="0 or more"):
        KNeighborsClassifier(1, max_distance=-1).fit(X, Y)


@pytest.mark.parametrize("options", [{}, {"rule": "mean_distance"}, {"weights": "dudani"}], ids=str)
def test_sums_of_huge_distances_do_not_overflow(options):
    rows = np.array([[1.7], [1.6], [1.5], [1.4]])
    huge = KNeighborsClassifier(4, metric=lambda a, b: abs(a - b)[0] * 1e308, **options)
    plain = KNeighborsClassifier(4, **options).fit(rows, [0, 0, 1, 1])
    assert huge.fit(rows, [0, 0, 1, 1]).predict([[0]]) == [1]
    assert_allclose(huge.predict_proba([[0]]), plain.predict_proba([[0]]))


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
@pytest.mark.parametrize("options", [{"include_ties": True}, {"rule": "mean_distance"}], ids=str)
def test_the_scale_of_weights_changes_nothing(grid, options, scale):
    def shares(scale):
        class_weight = {label: label * scale for label in (10, 20, 30, 40)}
        model = KNeighborsClassifier("loo", class_weight=class_weight, **options)
        return model.fit(grid.X, grid.y, grid.row_weights * scale).predict_proba(grid.queries)

    assert_allclose(shares(scale), shares(1), atol=1e-13)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
def test_weights_whose_sum_overflows_are_refused(estimator):
    with pytest.raises(ValueError, match="sample_weight adds up beyond"):
        estimator().fit(X, np.arange(5), np.full(5, 1e308))


@pytest.mark.parametrize("include_ties", [False, True])
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**1021])
def test_the_scale_of_targets_changes_nothing(grid, scale, include_ties):
    y = 4 + grid.values + grid.X / 8
    model = KNeighborsRegressor("loo", include_ties=include_ties)
    expected = model.fit(grid.X, y, grid.row_weights).predict(grid.queries)
    scaled = model.fit(grid.X, y * scale, grid.row_weights * min(scale, 8)).predict(grid.queries)
    assert_allclose(scaled / scale, expected)


def test_errors_are_in_the_units_of_the_targets(grid):
    small, large = (
        choose_n_neighbors(KNeighborsRegressor(), grid.X, grid.values * scale).errors
        for scale in (1, 1e100)
    )
    assert_allclose(large, small * 1e200)


def test_a_huge_row_leaves_no_trace_on_its_own_tie_group():
    rows, y = np.zeros((6, 1)), np.array([1e30, 1, 2, 3, 4, 5])
    others = ~np.eye(6, dtype=bool)
    expected = [regress(np.zeros(6), y, 2, allowed=mask, include_ties=True) for mask in others]
    assert_allclose(KNeighborsRegressor(2, include_ties=True).fit(rows, y).predict(None), expected)
    model = KNeighborsClassifier(2, include_ties=True).fit(rows, [0, 0, 0, 1, 1, 1], y)
    assert_allclose(model.predict_proba(None)[0], [3 / 15, 12 / 15])


def test_an_unreachable_row_of_a_dense_matrix_does_not_vote():
    model = KNeighborsClassifier(3, metric="precomputed").fit(1 - np.eye(3), list("abb"))
    assert model.predict([[1, np.inf, np.inf]]) == ["a"]


def test_explanations_among_many_classes_take_memory_for_k():
    rows = np.arange(50_000.0)[:, None]
    model = KNeighborsClassifier(3, weights="distance").fit(rows, np.arange(50_000))
    queries = rows[:20_000] + 0.25
    expected = model.predict_proba(queries[7:9])
    model.predict(queries)
    tracemalloc.start()
    told = model.explain(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert_array_equal(told[7:9].scores, expected)
    assert_array_equal(told[7:][1].scores, expected[1])
    assert_array_equal(told.share[7:9], expected.max(axis=1))
