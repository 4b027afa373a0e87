"""A selector that judges a row by the others measures them as a fit without that row would."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vecinos
from tests.reference import condensing, editing
from tests.selection.blocks import kept_in_any_blocks
from vecinos.metrics.fitting import fit_metric

N = 70
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module", params=["hvdm", "gower"])
def labelled(request):
    """Rare categories, whose class shares give a row's label away, and refitted distances."""
    rng, X = np.random.default_rng(3), np.empty((N, 3), object)
    X[:, 0] = x = rng.normal(size=N)
    X[:, 1:] = rng.integers(25, size=(N, 2)).astype(str).tolist()
    X[-4:], x[-4:] = X[:4], x[:4]
    y, D = ((x > 0) ^ (rng.random(N) < 0.15)).astype(int), np.zeros((N, N))
    for row in range(N):
        refit = fit_metric(X[rest := np.arange(N) != row], y[rest], metric=request.param)
        D[row, rest] = refit.pairwise(refit.prepare(X[[row]]), refit.prepare(X[rest]))
    return request.param, X, y, D


@pytest.mark.parametrize(
    ("selector", "rule"),
    [
        (vecinos.WilsonEditing(), editing.wilson),
        (vecinos.RepeatedEditing(), editing.repeated),
        (vecinos.AllKNN(), editing.all_knn),
        (vecinos.RelabelEditing(), editing.relabel),
        (vecinos.RejectEditing(), editing.reject),
        (
            vecinos.HoldoutEditing(random_state=0),
            lambda D, y: editing.holdout(D, y, np.random.RandomState(0)),
        ),
        (
            vecinos.Multiedit(random_state=0),
            lambda D, y: editing.multiedit(D, y, np.random.RandomState(0)),
        ),
        (vecinos.DROP3(), condensing.drop3),
        (vecinos.ReducedNN("all"), lambda D, y: condensing.reduced(D, y, list(range(N)), "all")),
        (vecinos.ReducedNN("all", n_neighbors=3), lambda D, y: condensing.reduced_by_vote(D, y, 3)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_the_kept_rows_are_those_of_the_literal_rule(selector, rule, labelled):
    metric, X, y, D = labelled
    assert kept_in_any_blocks(selector.set_params(metric=metric), X, y) == sorted(rule(D, y))


def test_the_suspects_are_the_classifiers_errors(labelled):
    metric, X, y, _ = labelled
    wrong = vecinos.KNeighborsClassifier(3, metric=metric).fit(X, y).predict(None) != y
    suspects = vecinos.WilsonEditing(metric=metric).fit(X, y).suspects_
    assert_array_equal(np.sort(suspects.row), np.flatnonzero(wrong))


def test_a_metric_that_came_fitted_is_used_as_it_is(labelled):
    name, X, y, _ = labelled
    metric = fit_metric(X[:40], y[:40], metric=name)
    D = metric.pairwise(metric.prepare(X), metric.prepare(X))
    kept = vecinos.WilsonEditing(metric=metric).fit(X, y).sample_indices_
    assert kept.tolist() == editing.wilson(D, y)
