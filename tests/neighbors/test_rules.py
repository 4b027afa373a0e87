"""Rules declare what they are, and one more takes one function."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from numpy.testing import assert_allclose, assert_array_equal

import vecinos
from vecinos import KNeighborsClassifier
from vecinos.cli import main
from vecinos.neighbors import source
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.neighbors.rules import RULES, register
from vecinos.neighbors.rules.election import Election, Voting, class_statistics
from vecinos.neighbors.rules.winners_by_k import winners_by_k
from vecinos.runtime.tiers import BreakEven


@pytest.fixture
def _minority():
    @register("minority")
    def inverse_count(tally):
        """Of the classes among the k nearest rows, the one with the fewest wins."""
        counts = tally.counts()
        return (counts > 0) / np.maximum(counts, 1)

    yield
    del RULES["minority"]


@pytest.mark.usefixtures("_minority")
def test_a_new_rule_works_everywhere(tmp_path, monkeypatch, capsys):
    X, y = np.array([[0], [1], [3], [7], [12], [20]]), np.array(list("aabbab"))
    model = KNeighborsClassifier(3, rule="minority").fit(X, y)
    assert model.predict([[0], [12]]).tolist() == ["b", "a"]
    assert_allclose(model.predict_proba([[0]]), [[1 / 3, 2 / 3]])

    choice = vecinos.choose_n_neighbors(model, X, y)
    for k, error in zip(choice.candidates, choice.errors, strict=True):
        refit = KNeighborsClassifier(k, rule="minority").fit(X, y)
        assert error == pytest.approx(1 - refit.score(None, y))

    monkeypatch.chdir(tmp_path)
    vecinos.save(model, "model")
    assert vecinos.load("model").predict([[0]]) == ["b"]

    pd.DataFrame({"x": X[:, 0] + 0.5, "y": y}).to_csv("train.csv", index=False)
    pd.DataFrame({"x": [0.5, 12.5]}).to_csv("new.csv", index=False)
    assert (
        main(["classify", "train.csv", "new.csv", "-k", "3", "--rule", "minority", "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["predictions"] == ["b", "a"]


def test_a_rule_that_is_not_registered_is_refused():
    with pytest.raises(ValueError, match=r"rule must be one of.*'minority'"):
        KNeighborsClassifier(1, rule="minority").fit([[0]], [0])


def test_each_class_is_indexed_once_until_rows_are_added(grid, monkeypatch):
    built, build = [], source.build_index
    monkeypatch.setattr(source, "build_index", lambda *a: built.append(len(a[1])) or build(*a))
    model = KNeighborsClassifier(2, rule="class_mean_distance").fit(grid.X, grid.y)
    for queries in grid.queries, grid.X, None:
        model.predict(queries)
    assert built == [30, 22, 15, 3]
    assert model.partial_fit([[50, 50]], [5]).predict([[50, 50]]) == [5]


def test_several_outputs_with_ties_are_each_decided_alone(grid):
    y, model = np.column_stack([grid.y, grid.groups]), KNeighborsClassifier(3, include_ties=True)
    together = model.fit(grid.X, y).predict_proba(None)
    for shares, column in zip(together, y.T, strict=True):
        assert_array_equal(shares, model.fit(grid.X, column).predict_proba(None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "mean_distance", "min_share": 0.5}, "min_share may reject nearly every"),
        ({"rule": "class_mean_distance", "n_neighbors": 1, "min_share": 0.5}, "min_share may"),
        ({"n_neighbors": 1, "min_share": 0.9}, "min_share rejects nothing"),
        ({"n_neighbors": 1, "min_votes": "majority"}, "min_votes rejects nothing"),
        ({"n_neighbors": 1, "class_weight": "balanced"}, "class_weight cannot change"),
        ({"feature_levels": (0, 1)}, "feature_levels has no effect"),
    ],
)
def test_an_option_that_would_mislead_is_pointed_out(grid, options, message):
    with pytest.warns(UserWarning, match=message):
        KNeighborsClassifier(**options).fit(grid.X, grid.y)


def test_options_that_have_an_effect_raise_no_warning(grid):
    model = KNeighborsClassifier(1, include_ties=True, min_share=0.9, class_weight="balanced")
    with warnings.catch_warnings(action="error"):
        model.fit(grid.X, grid.y)
        vecinos.choose_n_neighbors(KNeighborsClassifier(class_weight="balanced"), grid.X, grid.y)


def test_medium_votes_compile_nothing(monkeypatch):
    """Together they are cheaper in NumPy than the kernel is to compile."""
    jobs = []
    monkeypatch.setattr(BreakEven, "is_past", False)
    monkeypatch.setattr(
        BreakEven, "is_reached", lambda self, cost: jobs.append(cost / self._seconds)
    )
    rng, ones = np.random.default_rng(0), np.ones(10)
    labels = rng.integers(10, size=(5000, 50))
    found = Neighborhoods(np.sort(rng.random(labels.shape)), labels, labels[:, :, None])
    with event.install_recorder("numba:compile") as recorder:
        Election(found, Voting(), class_statistics(ones, ones, ones)).probabilities()
        winners_by_k(found, Voting(), class_statistics(ones, ones, ones), 0, np.arange(1, 51))
    assert not recorder.buffer
    assert 0 < sum(jobs) < 1
