"""Every registered metric is right over its whole range or refuses, on every path."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric

from vecinos import KNeighborsClassifier, NearestNeighbors
from vecinos.metrics.fitting import fit_metric
from vecinos.metrics.registry import METRICS, read_metric
from vecinos.runtime.errors import InputError
from vecinos.runtime.tiers import compiling

NAMES = sorted(name for name, kind in METRICS.items() if not kind.is_pairwise)
# By what power of a factor the distances grow when every value is multiplied by it.
DEGREES = {"sqeuclidean": 2, "inner_product": 2} | dict.fromkeys(
    ["euclidean", "manhattan", "chebyshev", "minkowski", "nan_euclidean"], 1
)
MAY_REFUSE_A_SCALE = {"sqeuclidean", "inner_product", "seuclidean", "mahalanobis"}
every_metric = pytest.mark.parametrize("name", NAMES)


def rows_for(name, count=24, width=11):
    """With a zero row, a constant row and a copy."""
    rng = np.random.default_rng(0)
    X = rng.random((count, 2 if name == "haversine" else width))
    X *= rng.random(X.shape) < 0.7
    X[0], X[1], X[2] = 0, 0.3, X[3]
    return X


def options(name, **others):
    return {"metric": name, "p": 3 if name == "minkowski" else 2, **others}


def distances(X, name, **others):
    metric = fit_metric(X, np.arange(X.shape[0]) % 3, **options(name, **others))
    return metric.pairwise(metric.prepare(X), metric.prepare(X))


def weightings(name, width):
    return [None, np.arange(width) % 4 * 0.7][: 1 + METRICS[name].takes_weights]


@every_metric
def test_distances_are_finite_and_copies_are_nearest(name):
    X = rows_for(name)
    for weights in weightings(name, X.shape[1]):
        found = distances(X, name, feature_weights=weights)
        assert np.isfinite(found).all()
        assert_allclose(found, found.T, atol=1e-12)
        assert found[2, 3] == found[3, 3]
        if METRICS[name].may_be_negative:
            continue
        assert (found >= 0).all()
        if name != "russellrao":  # which counts the columns that are not true in both
            assert_allclose(np.diag(found), 0, atol=1e-7)
        if name not in ("yule", "russellrao", "correlation"):
            assert found[0, 1] > 0


@every_metric
@pytest.mark.parametrize("exponent", [-1000, -660, -330, 330, 660, 990])
def test_any_scale_is_right_or_refused(name, exponent):
    X, factor = rows_for(name), 2.0**exponent
    if name == "haversine":
        X, factor = X * 1e-9, 2.0 ** -abs(exponent * 0.9)
    try:
        found = distances(X * factor, name)
    except InputError:
        assert name in MAY_REFUSE_A_SCALE
        assert abs(exponent) > 330
        return
    for _ in range(DEGREES.get(name, int(name == "haversine"))):
        found /= factor
    assert_allclose(found, distances(X, name), rtol=1e-9, atol=1e-7 * (name == "jensenshannon"))


@pytest.mark.parametrize("name", [name for name in NAMES if METRICS[name].takes_weights])
@pytest.mark.parametrize("weight", [1e-140, 1e140])
@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_extreme_weights_keep_the_order_or_are_refused(name, weight, scale):
    X = rows_for(name)
    usual = distances(X, name)
    try:
        found = distances(X * scale, name, feature_weights=np.full(X.shape[1], weight))
    except InputError:
        assert scale != 1
        return
    assert_allclose(found / np.ptp(found), usual / np.ptp(usual), rtol=1e-9, atol=1e-12)


@every_metric
def test_a_far_query_is_measured_or_refused(name):
    X = rows_for(name) * 1e-20
    search = NearestNeighbors(n_neighbors=3, **options(name)).fit(X, np.arange(len(X)) % 3)
    try:
        found, ids = search.kneighbors(np.full((1, X.shape[1]), 1e300))
    except InputError:
        return
    assert np.isfinite(found).all()
    assert (ids < len(X)).all()


@every_metric
def test_the_same_bits_without_compiled_code_and_after_saving(name):
    X = rows_for(name, width=21)
    for weights in weightings(name, X.shape[1]):
        for rows in (X, X.astype(np.float32), X * np.resize([1, 1e-130, 1e-170], (len(X), 1))):
            if name in MAY_REFUSE_A_SCALE and rows.max() < 1e-100:
                continue
            metric = fit_metric(
                rows, np.arange(len(X)) % 3, **options(name, feature_weights=weights)
            )
            expected = metric.pairwise(metric.prepare(rows), metric.prepare(rows))
            again = read_metric(metric.state())
            with compiling(always=False):
                found = again.pairwise(again.prepare(rows), again.prepare(rows))
            assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["gower", "heom", "hvdm", "hamming"])
def test_categories_have_the_same_bits_without_compiled_code(name):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 9, (60, 2)), rng.random((60, 2))])
    X[40:, 0] += 5  # unseen
    X[rng.random(X.shape) < 0.1 * (name != "hamming")] = np.nan
    metric = fit_metric(X[:40], rng.integers(0, 11, 40), metric=name, categorical_features=[0, 1])
    rows = metric.prepare(X)
    with compiling(always=False):
        found = metric.pairwise(rows, rows)
    assert_array_equal(found, metric.pairwise(rows, rows))


@every_metric
def test_integers_that_float64_rounds_are_told_apart_or_pointed_out(name):
    X = np.array([[2**60 + 1, 7], [2**60, 7], [5, 1]])
    if name == "hamming":
        frames = pd.DataFrame(X), pl.DataFrame(X), X.astype(np.uint64), X.astype(object)
        for table in (X, *frames, pd.DataFrame({"a": X[:, 0], "b": X[:, 1] * 1.0})):
            assert distances(table, name)[0].tolist() == [0, 0.5, 1]
    elif METRICS[name].measures_numbers:
        with pytest.warns(UserWarning, match=r"Column 0 holds integers beyond 2\*\*53"):
            fit_metric(X, [0, 1, 1], **options(name))
    else:
        assert distances(X, name)[0, 1] == distances(X, name)[0, 0]


@pytest.mark.parametrize("name", ["gower", "heom", "hvdm"])
def test_wide_codes_are_distinct_categories(name):
    X = np.array([[2**60 + 1], [2**60], [2**60 + 1]])
    with warnings.catch_warnings(action="error"):
        found = distances(X, name, categorical_features=[0])
    assert found[0, 1] > found[0, 2] == 0


def nearest(X, query, **arguments):
    found, ids = NearestNeighbors(n_neighbors=1, **arguments).fit(X).kneighbors([query])
    return ids.item(), found.item()


def test_proportional_counts_and_zero_rows_are_near():
    row, distance = nearest([[1, 1, 3], [9, 1, 1]], [0.2, 0.2, 0.6], metric="jensenshannon")
    assert (row, distance) == (0, pytest.approx(0, abs=1e-7))
    assert nearest([[1, 2, 3], [0, 0, 0]], [0, 0, 0], metric="braycurtis") == (1, 0)
    with pytest.raises(InputError, match="Negative"):
        nearest([[1, -1]], [1, 1], metric="jensenshannon")


def test_a_variance_that_underflows_is_refused():
    with pytest.raises(InputError, match="variance"):
        nearest([[0], [1e-200], [5e-200]], [4e-200], metric="seuclidean")


def test_a_power_whose_root_overflows_is_refused():
    X = np.random.default_rng(0).random((3000, 3))
    with pytest.raises(InputError, match="beyond the range"):
        NearestNeighbors(p=0.01, feature_weights=[2000] * 3).fit(X)
    search = NearestNeighbors(p=0.01, feature_weights=[200] * 3).fit(X)
    assert_array_equal(search.kneighbors(X[:300])[1][:2], search.kneighbors(X[:2])[1])


def test_a_tiny_difference_in_a_heavy_column_counts():
    found = distances(np.array([[0, 0], [1e-170, 1e-125]]), "euclidean", feature_weights=[1e140, 1])
    assert found[0, 1] == pytest.approx(float(Fraction(1, 10**100)), rel=1e-12, abs=0)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_precomputed_takes_rounding_and_unreachable_pairs(container):
    X = np.array([[-2e-16, 1, np.inf], [1, -2e-16, 2], [np.inf, 2, -2e-16]])
    search = NearestNeighbors(n_neighbors=2, metric="precomputed").fit(container(X))
    found, ids = search.kneighbors(container(X))
    assert (found.tolist(), ids.tolist()) == ([[0, 1], [0, 1], [0, 2]], [[0, 1], [1, 0], [2, 1]])
    model = KNeighborsClassifier(1, metric="precomputed").fit(container(X), [*"aab"])
    assert model.predict(None).tolist() == [*"aaa"]


def test_a_function_that_gives_no_distance_is_pointed_out():
    with pytest.warns(UserWarning, match="NaN"):
        assert nearest([[1], [2]], [0], metric=lambda a, b: np.nan if b < 2 else 5) == (1, 5)
    with pytest.raises(InputError, match="-inf"):
        nearest([[1]], [0], metric=lambda a, b: -np.inf)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("manhattan", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1.5, "w": np.array([1.0, 2, 0])}),
        ("seuclidean", {"V": np.array([1.0, 2, 3])}),
        ("mahalanobis", {"V": np.diag([1.0, 2, 3])}),
        ("matching", {}),
        ("pyfunc", {"func": lambda a, b: abs(a - b).min()}),
    ],
)
def test_scikit_learns_metric_objects(name, params):
    X, theirs = rows_for(name, width=3), DistanceMetric.get_metric(name, **params)
    metric = fit_metric(X, metric=theirs)
    assert_allclose(metric.pairwise(metric.prepare(X), metric.prepare(X)), theirs.pairwise(X))


@pytest.mark.parametrize("name", ["braycurtis", "canberra", "correlation", "jaccard", "yule"])
def test_weights_are_scipys(name):
    X, weights = rows_for(name)[4:], np.arange(11) * 3.0
    cells = X.astype(bool) if name in ("jaccard", "yule") else X
    expected = cdist(cells, cells, name, w=weights)
    assert_allclose(distances(X, name, feature_weights=weights), expected, atol=1e-12)


def test_a_power_without_effect_is_pointed_out():
    with pytest.warns(UserWarning, match="p=1 has no effect"):
        fit_metric([[1]], metric="euclidean", p=1)
    with pytest.warns(SyntaxWarning, match="p is ignored"):
        fit_metric([[1]], p=1, metric_params={"p": 3})


@pytest.mark.parametrize("name", [name for name, kind in METRICS.items() if kind.is_symmetric])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_metric_that_is_declared_symmetric_is_so_to_the_last_bit(name, weighted):
    rng, kind = np.random.default_rng(0), METRICS[name]
    width = 2 if kind.in_radians else 11
    X = rng.random((60, width)) * (rng.random((60, width)) < 0.7)
    weights = rng.random(width) if weighted and kind.takes_weights else None
    takes_sparse = kind.takes_sparse and not (weighted and "packed" in kind.params)
    for table in (X, sparse.csr_array(X))[: 1 + takes_sparse]:
        metric = fit_metric(table, np.arange(60) % 3, metric=name, feature_weights=weights)
        distances = metric.pairwise(*[metric.prepare(table)] * 2)
        assert_array_equal(distances, distances.T)
