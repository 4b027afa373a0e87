import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import nan_euclidean_distances

from tests.reference import mixed
from vecinos.metrics.fitting import fit_metric

BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
SCIPY_METRICS = ("braycurtis", "canberra", "correlation", "jensenshannon", *BOOLEAN)


def distances(queries, train, y=None, **options):
    metric = fit_metric(train, y, **options)
    return metric.pairwise(metric.prepare(queries), metric.prepare(train))


def mixed_rows(rng, count, colours):
    def row():
        full = [rng.normal(), int(rng.integers(4)), str(rng.choice(colours)), rng.random() < 0.5]
        return [None if rng.random() < 0.25 else cell for cell in [*full, 0.1]]

    return [row() for _ in range(count)]


def as_columns(rows):
    return {f"c{j}": list(column) for j, column in enumerate(zip(*rows, strict=True))}


@pytest.mark.parametrize("name", ["gower", "heom", "hvdm"])
@pytest.mark.parametrize("weights", [None, [2, 0, 0.5, 3, 1]])
@pytest.mark.parametrize("frame", [None, pd.DataFrame, pl.DataFrame])
def test_mixed_distances_follow_their_definitions(name, weights, frame):
    rng = np.random.default_rng(0)
    train, y = mixed_rows(rng, 30, [*"abc"]), rng.choice([*"xyz"], 30).tolist()
    queries = [*mixed_rows(rng, 10, [*"abcde"]), [None] * 5]
    rule = getattr(mixed, name)
    expected = [[rule(a, b, train, y, weights or [1] * 5) for b in train] for a in queries]
    tables = [frame(as_columns(rows)) if frame else rows for rows in (queries, train)]
    assert_allclose(distances(*tables, y, metric=name, feature_weights=weights), expected, 1e-12)


def test_gower_on_a_small_table():
    rows = [[20, "red"], [30, "blue"], [40, "red"]]
    assert distances(rows[:1], rows, metric="gower").tolist() == [[0, 0.75, 0.5]]


@pytest.mark.parametrize("listed", [[1], [-1], ["zone"], [False, True]])
def test_numbers_can_be_declared_categories(listed):
    X = pd.DataFrame({"size": [0, 0, 0], "zone": [1, 2, 9]})
    assert distances(X[:1], X, metric="heom", categorical_features=listed).tolist() == [[0, 1, 1]]


def test_hamming_takes_text():
    rows = [["a", 1], ["a", 2], ["b", 2]]
    assert distances([["a", 2]], rows, metric="hamming").tolist() == [[0.5, 0, 0.5]]


def test_nan_euclidean_puts_rows_with_nothing_in_common_at_infinity():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((30, 4)) < 0.4, np.nan, rng.normal(size=(30, 4)))
    expected = np.nan_to_num(nan_euclidean_distances(X), nan=np.inf)
    assert np.isinf(expected).any()
    assert_allclose(distances(X, X, metric="nan_euclidean"), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *((name, name) for name in (*SCIPY_METRICS, "hamming", "cityblock")),
        ("l1", "cityblock"),
        ("l2", "euclidean"),
        ("p", "euclidean"),
        ("infinity", "chebyshev"),
    ],
)
def test_named_metrics_agree_with_scipy(ours, theirs):
    X = np.random.default_rng(0).integers(0, 3, (15, 12))
    cells = X.astype(bool) if theirs in BOOLEAN else X
    assert_allclose(distances(X, X, metric=ours), cdist(cells, cells, theirs), atol=1e-12)


@pytest.mark.parametrize("p", [0.5, 1, 3, np.inf])
def test_minkowski_takes_scipys_weights(p):
    X, params = np.random.default_rng(0).normal(size=(9, 3)), {"p": p, "w": [0, 0.5, 3]}
    assert_allclose(distances(X, X, metric_params=params), cdist(X, X, "minkowski", **params))


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_statistics_are_those_of_the_training_rows(offset):
    rng = np.random.default_rng(0)
    X, queries = np.split(rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)) + offset, [40])
    V, covariance = X.var(axis=0, ddof=1), np.cov(X.T)
    VI = np.linalg.inv(covariance)
    for params in (None, {"V": V}):
        found = distances(queries, X, metric="seuclidean", metric_params=params)
        assert_allclose(found, cdist(queries, X, "seuclidean", V=V), 1e-9)
    for params in (None, {"V": covariance}, {"VI": VI}):
        found = distances(queries, X, metric="mahalanobis", metric_params=params)
        assert_allclose(found, cdist(queries, X, "mahalanobis", VI=VI), 1e-9)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_units_and_constant_columns_do_not_matter(name):
    X = np.random.default_rng(0).normal(size=(30, 3))
    wider = np.column_stack([X * [1e-9, 1, 1e9], np.full(30, 0.1)])
    assert_allclose(distances(wider, wider, metric=name), distances(X, X, metric=name), 1e-9)


@pytest.mark.parametrize("name", ["mahalanobis", "correlation", "gower", "hvdm"])
def test_a_distance_does_not_depend_on_its_block(name):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(70, 20)), rng.integers(5, size=70)])
    listed = [20] if name in ("gower", "hvdm") else None
    metric = fit_metric(X, rng.integers(3, size=70), metric=name, categorical_features=listed)
    whole = metric.pairwise(metric.prepare(X), metric.prepare(X))
    alone = [metric.pairwise(metric.prepare(X[3:4]), metric.prepare([row]))[0, 0] for row in X]
    assert_array_equal(whole[3], alone)


@pytest.mark.parametrize(
    "name", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine"]
)
@pytest.mark.parametrize("scale", [1, 1e-170, 1e170])
def test_sparse_distances_have_the_bits_of_dense_ones(name, scale):
    rng = np.random.default_rng(0)
    if name == "sqeuclidean":  # the most extreme that it takes
        scale **= 0.8
    for width in (3, 8, 45):
        X = rng.normal(size=(25, width)) * (rng.random((25, width)) < 0.4) * scale
        X[0] = 0
        for weights in (None, rng.random(width) * (np.arange(width) != 1)):
            options = {"metric": name, "p": 3, "feature_weights": weights}
            dense, thin = distances(X, X, **options), sparse.csr_array(X)
            for queries, train in ((thin, thin), (X, thin), (thin, X)):
                assert_array_equal(distances(queries, train, **options), dense)


@pytest.mark.parametrize("width", [3, 30])
def test_unsorted_and_repeated_entries_are_summed_in_a_copy(width):
    X = sparse.csr_matrix(([1.0, 4.0, 2.0], [2, 0, 2], [0, 3, 3]), shape=(2, width))
    assert distances(X, X).tolist() == [[0, 5], [5, 0]]
    assert X.indices.tolist() == [2, 0, 2]


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_a_callable_gets_its_parameters(container):
    X = container([[0, 1], [2, 5]])
    options = {"metric": lambda a, b, by: by * abs(a - b).sum(), "metric_params": {"by": 2}}
    assert distances(X, X, **options).tolist() == [[0, 12], [12, 0]]


def test_means():
    X = np.array([[0.0, 1], [2, 0]])
    for table in (X, sparse.csr_matrix(X)):
        metric = fit_metric(table)
        assert metric.pairwise(metric.mean(metric.prepare(table)), metric.prepare([[1, 0.5]])) == 0
    metric = fit_metric([["a"]], metric="gower")
    assert metric.mean(metric.prepare([["a"]])) is None


NUMBERS = [[1.0, 2.0], [3.0, 5.0]]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (pd.DataFrame({"hue": ["red"]}), {}, "'hue' holds text, such as 'red'.*gower"),
        ([[1, "red"]], {"metric": "cosine"}, "Column 1 holds text.*gower"),
        (NUMBERS, {"categorical_features": [0]}, "gower"),
        (NUMBERS, {"metric": "gower", "categorical_features": ["hue"]}, "'hue'.*not a column"),
        (NUMBERS, {"metric": "euclid"}, "one of.*euclidean"),
        (NUMBERS, {"metric": "hvdm"}, "needs class labels"),
        (NUMBERS, {"p": 0}, "p must be"),
        (NUMBERS, {"metric_params": {"V": 1}}, r"does not take \['V'\]"),
        (NUMBERS, {"feature_weights": [1]}, "each of 2 columns"),
        (NUMBERS, {"feature_weights": [1, -1]}, "not negative"),
        (NUMBERS, {"feature_weights": [0, 0]}, "all 0"),
        (NUMBERS, {"metric": "mahalanobis", "feature_weights": [1, 2]}, "no feature_weights"),
        (NUMBERS, {"metric": "mahalanobis", "metric_params": {"VI": -np.eye(2)}}, "semi-definite"),
        ([[1.0, np.inf]], {"metric": "gower"}, "infinity"),
        ([[1.0, np.nan]], {"metric": "hamming"}, "NaN"),
        ([[1.0, 2.0]], {"metric": "precomputed"}, "square"),
        ([[-1.0]], {"metric": "precomputed"}, "Negative"),
        (sparse.csr_array([[0, 1], [0, np.nan]]), {}, "NaN at row 1, column 1"),
        (sparse.csr_array(NUMBERS), {"metric": "gower"}, "sparse"),
    ],
)
def test_bad_arguments_are_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        distances(X, X, **options)


def test_named_weights_must_be_in_the_order_of_the_columns():
    frame, weights = pd.DataFrame({"a": [0, 1], "b": [0, 1]}), pd.Series({"b": 0, "a": 4})
    with pytest.raises(ValueError, match="read by position"):
        fit_metric(frame, feature_weights=weights)
    metric = fit_metric(frame, feature_weights=weights[frame.columns])
    assert metric.pairwise(metric.prepare([[0, 0]]), metric.prepare([[1, 5]])) == 2
