import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import mutual_info_score

from vecinos import KNeighborsClassifier, choose_n_neighbors
from vecinos.neighbors.tuning import feature_weights


def informed(X, y, sample_weight=None, **options):
    model = KNeighborsClassifier(1, feature_weights="mutual_info", **options)
    return model.fit(X, y, sample_weight).feature_weights_


@pytest.fixture
def noisy():
    """Two columns that tell the class together, though neither does alone, and three of noise."""
    X = np.random.default_rng(0).uniform(-1, 1, (150, 5))
    return X, X[:, 0] * X[:, 1] > 0


def test_given_weights_multiply_squared_differences(noisy):
    X, y = noisy
    weights = np.array([4, 1, 0, 0.25, 0])
    model = KNeighborsClassifier(feature_weights=weights).fit(X, y)
    rescaled = KNeighborsClassifier().fit(X * np.sqrt(weights), y)
    assert_allclose(model.kneighbors()[0], rescaled.kneighbors()[0])
    assert_array_equal(model.feature_weights_, weights)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_information_is_counted_on_few_values_or_on_deciles(container):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    few, many = y + rng.integers(4, size=200), np.exp(y + rng.normal(size=200))
    X = np.column_stack([few, many, np.full(200, 0.1), np.zeros(200)])
    deciles = many.argsort().argsort() // 20
    expected = np.array([mutual_info_score(few, y), mutual_info_score(deciles, y), 0, 0])
    assert_allclose(informed(container(X), y), expected / expected.sum(), atol=0)


@pytest.mark.parametrize("common", [-9, 9])
def test_a_common_value_does_not_swallow_the_rare_ones(common):
    y = np.arange(1000) < 40
    rare = np.where(y, np.random.default_rng(0).random(1000), common)
    assert_allclose(informed(np.column_stack([rare, y]), y), [0.5, 0.5])


def test_categories_and_missing_values_are_values():
    y = np.arange(60) % 2
    X = pd.DataFrame(
        {"name": (np.arange(60) % 30).astype(str), "size": np.where(y, np.nan, np.arange(60))}
    )
    assert_allclose(informed(X, y, metric="heom"), [0.5, 0.5])


def test_sample_weights_count_as_copies(grid):
    copies = np.arange(70) % 3
    repeated = informed(grid.X.repeat(copies, axis=0), grid.y.repeat(copies))
    assert_allclose(informed(grid.X, grid.y, copies), repeated)


def test_no_information_gives_equal_weights():
    assert informed([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("levels", [(0, 0.5, 1), (3, 0.01)])
def test_levels_end_where_no_single_change_helps(noisy, levels):
    def accuracy(weights):
        return KNeighborsClassifier(3, feature_weights=weights).fit(*noisy).score(None, noisy[1])

    model = KNeighborsClassifier(3, feature_weights="levels", feature_levels=levels).fit(*noisy)
    found = model.feature_weights_
    assert set(found) <= set(levels)
    assert found[:2].min() > found[2:].max()
    assert accuracy(found) > accuracy(None) + 0.1
    changes = [np.where(np.arange(5) == at, level, found) for at in range(5) for level in levels]
    assert max(map(accuracy, changes)) == accuracy(found)


@pytest.mark.parametrize("seed", range(6))
def test_levels_judged_on_a_sample_never_lose_to_equal_weights(seed, monkeypatch):
    monkeypatch.setattr(feature_weights, "_JUDGES", 15)
    X = np.random.default_rng(seed).normal(size=(120, 4))
    y = X.sum(axis=1) > 0
    models = [KNeighborsClassifier("loo", feature_weights=given) for given in ("levels", None)]
    learnt, equal = (choose_n_neighbors(model, X, y).errors.min() for model in models)
    assert learnt <= equal


def test_a_column_of_distinct_numbers_is_not_rewarded():
    y = np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0])
    X = np.column_stack([np.arange(12) // 6, np.arange(12) * 5 % 12 + 0.5])
    assert informed(X, y)[0] > 0.7


@pytest.mark.parametrize("n_values", [30, 100, 300])
def test_a_column_of_many_categories_is_not_rewarded(n_values):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    noise = rng.permutation(np.arange(300) % n_values).astype(str)
    X = pd.DataFrame({"signal": y ^ (rng.random(300) < 0.2), "noise": noise})
    weights = informed(X, y, metric="heom")
    assert weights[0] > 0.75
    assert_allclose(informed(X[::-1], y[::-1], metric="heom"), weights)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: X.astype(str).astype(object)]
)
@pytest.mark.parametrize(("n_values", "copies"), [(3, 2), (5, 2), (5, 3), (8, 2), (7, 5)])
def test_a_small_table_is_counted_as_by_hand(n_values, copies, form):
    first = np.arange(n_values).repeat(copies)
    second, y = np.arange(len(first)) % 3 == 0, first % 2
    expected = np.array([mutual_info_score(first, y), mutual_info_score(second, y)])
    X = form(np.column_stack([first, second]))
    weights = informed(X, y, metric="euclidean" if sparse.issparse(X) else "heom")
    assert_allclose(weights, expected / expected.sum(), atol=1e-12)


def test_distinct_numbers_beside_gaps_do_not_count_as_repeated():
    y = np.arange(16) % 2
    patchy = np.where(np.arange(16) < 8, np.arange(16.0), np.nan)  # each bin has both classes
    assert informed(np.column_stack([y, patchy]), y, metric="heom")[1] < 1e-9
