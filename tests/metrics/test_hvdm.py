"""HVDM's statistics: deviations that are rounded once, and terms among many classes."""

import statistics

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference import mixed
from vecinos import KNeighborsClassifier
from vecinos.metrics import class_shares
from vecinos.metrics.deviation import deviation, deviations_without
from vecinos.metrics.fitting import fit_metric
from vecinos.runtime.tiers import compiling
from vecinos.search import columnwise

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tenths": lambda rng, n: rng.integers(8, size=n) / 10,
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(9 * rng.normal(size=n)),
    "vast": lambda rng, n: 1e299 * rng.uniform(-1, 1, n),
    "tiny": lambda rng, n: 1e-300 * rng.normal(size=n),
}


@pytest.mark.parametrize("n", [7, 300, 20_000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_deviation_is_the_exact_one_rounded_in_any_order(kind, n):
    values = COLUMNS[kind](rng := np.random.default_rng(n), n)
    exact = statistics.pstdev(values.tolist())  # which works in fractions
    assert [deviation(rng.permutation(values)) for _ in range(3)] == [exact] * 3


@pytest.mark.parametrize("n_groups", [3, 60])
@pytest.mark.parametrize("kind", COLUMNS)
def test_so_is_a_deviation_without_a_group(kind, n_groups):
    values, groups = COLUMNS[kind](np.random.default_rng(0), 60), np.arange(60) % n_groups
    found = deviations_without(values, groups, n_groups)
    exact = np.array([statistics.pstdev(values[groups != g].tolist()) for g in range(n_groups)])
    assert np.isnan(found).sum() <= 1
    assert_array_equal(np.where(np.isnan(found), exact, found), exact)


@pytest.fixture
def _both_kernels(monkeypatch):
    """The column of three categories takes one, and that of many the other."""
    monkeypatch.setattr(class_shares, "_FEW_CATEGORIES", 5)


def table(n, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = np.empty((n, 3), object)
    X[:, 0] = rng.normal(size=n)
    X[:, 1] = rng.choice(["a", "b", "c", None], n, p=[0.33, 0.33, 0.33, 0.01])
    X[:, 2] = rng.integers(n // 4, size=n).astype(str).tolist()
    return X, rng.integers(n_classes, size=n)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.usefixtures("_both_kernels")
def test_terms_that_are_looked_up_have_the_bits_of_those_worked_out(compiled):
    X, y = table(60, 25)
    metric, new = fit_metric(X, y, metric="hvdm"), [[0.5, None, "new"], [0.1, "a", "other"]]
    rows = metric.prepare([*new, *X.tolist()])
    assert metric.with_tables(rows, len(rows)).shape[1] > 2 * rows.shape[1]
    with compiling(always=compiled):
        for others in rows, rows[2:]:
            worked_out = np.hstack([metric.pairwise(rows, row[None]) for row in others])
            assert_array_equal(metric.pairwise(rows, others), worked_out)
    train = X.tolist()
    literal = [mixed.hvdm(train[0], row, train, y.tolist(), [1, 1, 1]) for row in train]
    assert_allclose(worked_out[2], literal)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("n_groups", [None, 9])
@pytest.mark.usefixtures("_both_kernels")
def test_leaving_out_among_many_classes_has_the_bits_of_a_refit(n_groups, compiled, monkeypatch):
    monkeypatch.setattr(class_shares, "_SHARES_AT_ONCE", 200)
    (X, y), groups = table(48, 25), np.arange(48) % (n_groups or 48)
    metric = fit_metric(X, y, metric="hvdm")
    left_out, queries = metric.leaving_out(rows := metric.prepare(X), y, n_groups and groups)
    with compiling(always=compiled):
        found = left_out.pairwise(queries, rows)
    for group in np.unique(groups):
        refit = fit_metric(X[rest := groups != group], y[rest], metric="hvdm")
        expected = refit.pairwise(refit.prepare(X[~rest]), refit.prepare(X[rest]))
        assert_array_equal(found[~rest][:, rest], expected)


@pytest.mark.parametrize("screened", [True, False])
def test_a_search_works_out_each_querys_terms_about_once(screened, monkeypatch):
    monkeypatch.setattr(columnwise, "_MOST_PASSING", 2 * screened)
    worked_out, terms = [], class_shares.ClassShares.terms_from_shares
    monkeypatch.setattr(
        class_shares.ClassShares,
        "terms_from_shares",
        lambda self, own: worked_out.append(len(own)) or terms(self, own),
    )
    X, y = table(3000, 300)
    model = KNeighborsClassifier(3, metric="hvdm").fit(X, y)
    with compiling(always=True):
        model.predict(None)
        assert 3000 < sum(worked_out) < 2 * 3000 * 1.5
        found = model.kneighbors(X)[0]
    metric = model._corpus.metric
    rows = metric.prepare(X)
    assert_array_equal(found[:50], np.sort(metric.pairwise(rows[:50], rows))[:, :3])
