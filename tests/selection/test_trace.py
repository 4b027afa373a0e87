"""Each selector's worked table equals its rule worked literally, pass by pass."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import vecinos
from tests.reference import passes
from tests.reference.condensing import conflicts
from tests.reference.editing import elect
from tests.selection.sets import case, column
from vecinos import InputError, trace
from vecinos.neighbors.representatives import representative
from vecinos.selection.base import Selector
from vecinos.selection.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|would keep no|stopped early)")

N = 45
DRAWS = np.random.default_rng(np.random.RandomState(0).randint(2**31 - 1)).random(N)


def fcnn(data, rows, fitted):
    prepared = fitted.metric_.prepare(data.X)
    classes = [np.array(rows)[data.y[rows] == label] for label in set(data.y[rows])]
    seeds = [own[representative(fitted.metric_, prepared[own], 1)] for own in classes]
    return passes.fcnn(data.D, data.y, rows, seeds)


# From the data, the rows that are in no conflict, and the fitted selector, to the literal passes.
RULES = [
    (vecinos.WilsonEditing(), lambda d, *_: passes.wilson(d.D, d.y)),
    (vecinos.RepeatedEditing(2), lambda d, *_: passes.repeated(d.D, d.y, 2)),
    (vecinos.AllKNN(4), lambda d, *_: passes.all_knn(d.D, d.y, 4)),
    (vecinos.RelabelEditing(), lambda d, *_: passes.relabel(d.D, d.y)),
    (vecinos.RejectEditing(min_votes=3), lambda d, *_: passes.reject(d.D, d.y, min_votes=3)),
    (vecinos.RejectEditing(rejected="mark"), lambda d, *_: passes.reject(d.D, d.y, mark=-1)),
    (
        vecinos.HoldoutEditing(random_state=0),
        lambda d, *_: passes.holdout(d.D, d.y, np.random.RandomState(0)),
    ),
    (
        vecinos.Multiedit(random_state=0),
        lambda d, *_: passes.multiedit(d.D, d.y, np.random.RandomState(0)),
    ),
    (vecinos.HartCondensing(), lambda d, rows, _: passes.hart(d.D, d.y, rows)),
    (vecinos.IB2(), lambda d, *_: passes.ib2(d.D, d.y)),
    (vecinos.IB2(3), lambda d, *_: passes.ib2(d.D, d.y, 3)),
    (vecinos.IB3(random_state=0), lambda d, *_: passes.ib3(d.D, d.y, DRAWS)),
    (vecinos.FCNN(), fcnn),
    (vecinos.ReducedNN(), lambda d, rows, _: passes.reduced(d.D, d.y, rows)),
    (vecinos.ReducedNN("all"), lambda d, *_: passes.reduced(d.D, d.y, range(N), "all")),
    (
        vecinos.ReducedNN("all", n_neighbors=3),
        lambda d, *_: passes.reduced(d.D, d.y, range(N), "all", 3),
    ),
    (vecinos.DROP3(), lambda d, *_: passes.drop3(d.D, d.y)),
    (
        vecinos.SelectiveNN(),
        lambda d, rows, fitted: passes.selective(d.D, d.y, rows, fitted.sample_indices_.tolist()),
    ),
]


def steps_of(frame):
    return frame.partition_by("step", maintain_order=True)


def kept_in(step):
    return step.filter("kept")["row"].to_list()


def test_every_method_has_a_literal_version():
    assert {selector.kind for selector, _ in RULES} == set(METHODS)


@pytest.mark.parametrize("kind", ["smooth", "grid", "copies", "asymmetric"])
@pytest.mark.parametrize(("selector", "rule"), RULES, ids=[repr(s) for s, _ in RULES])
def test_each_pass_is_the_literal_one(selector, rule, kind):
    data = case(kind, 0, N)
    selector = clone(selector).set_params(**data.arguments)
    steps = steps_of(trace(selector, data.X, data.y))
    aside = conflicts(data.cells, data.D, data.y)
    expected = [*rule(data, [row for row in range(N) if row not in aside], selector)]
    assert [step["step"][0] for step in steps] == [*range(1, len(expected) + 1)]
    for step, (kept, notes) in zip(steps, expected, strict=True):
        assert (step["row"].to_list(), kept_in(step)) == ([*range(N)], kept)
        judged = step.drop_nulls("turn").sort("turn")
        assert judged["row"].to_list() == [*notes]
        for ours, (row, noted) in zip(judged.to_dicts(), notes.items(), strict=True):
            voters = noted["neighbors"]
            assert {name: ours[name] for name in noted} == noted
            assert ours["distances"] == pytest.approx(data.D[row, voters])
            assert ours["neighbor_labels"] == data.y[voters].tolist()
            assert ours["predicted"] == elect(data.D, data.y, row, voters)


@pytest.mark.parametrize("selector", [selector for selector, _ in RULES], ids=repr)
def test_the_last_step_is_the_one_fit_and_equals_an_ordinary_one(selector, monkeypatch):
    data, fits, learn = case("heom", 1, N), [], Selector._learn
    options = {"shuffle": True, "random_state": 3, "protect": [1]} | data.arguments
    selector = clone(selector)
    selector.set_params(**{k: v for k, v in options.items() if k in selector.get_params()})
    ordinary = clone(selector).fit(data.X, data.y)
    monkeypatch.setattr(Selector, "_learn", lambda *given: fits.append(1) or learn(*given))
    last = steps_of(trace(selector, data.X, data.y))[-1]
    assert kept_in(last) == selector.sample_indices_.tolist() == ordinary.sample_indices_.tolist()
    assert last.filter("kept")["label"].to_list() == ordinary.kept_labels().tolist()
    assert len(fits) == 1
    assert len(pickle.dumps(selector)) == len(pickle.dumps(ordinary))


@pytest.mark.parametrize("method", [vecinos.HartCondensing, vecinos.IB2, vecinos.ReducedNN])
def test_shuffled_rows_keep_their_own_numbers(method):
    data, order = case("smooth", 0, N), np.random.RandomState(4).permutation(N)
    ours = trace(method(shuffle=True, random_state=4), data.X, data.y)
    sorted_first = trace(method(), data.X[order], data.y[order]).with_columns(
        pl.col("row").replace_strict(range(N), order),
        pl.col("neighbors").list.eval(pl.element().replace_strict(range(N), order)),
    )
    columns = "step", "row", "turn", "neighbors", "action", "kept"
    assert ours.select(columns).rows() == sorted_first.sort("step", "row").select(columns).rows()


@pytest.mark.parametrize("as_classifier", [False, True])
def test_a_chain_follows_the_rows_and_their_labels(as_classifier):
    data = case("smooth", 0, N)
    X, y = pd.DataFrame(data.X, index=range(100, 100 + N)), np.array(["a", "b", "c"])[data.y]
    chain = [vecinos.RelabelEditing(min_votes=4), vecinos.HartCondensing()]
    first, *others = steps_of(
        trace(vecinos.SelectedClassifier(chain) if as_classifier else chain, X, y)
    )
    left, notes = next(passes.relabel(data.D, data.y, min_votes=4))
    labels = np.array([noted["label"] for noted in notes.values()])
    assert first.filter(action="relabeled")["row"].to_list() == [*np.flatnonzero(labels != data.y)]
    assert first.filter(action="dropped")["row"].to_list() == sorted({*range(N)} - {*left})
    for step, (kept, notes) in zip(others, passes.hart(data.D, labels, left), strict=True):
        assert (kept_in(step), step["label"].to_list()) == (kept, ["abc"[at] for at in labels])
        voters = dict(step.drop_nulls("turn").select("row", "neighbors").rows())
        assert voters == {row: noted["neighbors"] for row, noted in notes.items()}


def test_actions_tell_what_changed():
    steps = trace(vecinos.ReducedNN(), column([0, 0, 0, 3, 5, 9]), list("aababb"))
    changes = steps.filter(pl.col("action") != "").select("step", "stage", "row", "action").rows()
    assert changes == [
        (1, "hart", 0, "added"),
        (1, "hart", 2, "set aside"),
        (1, "hart", 4, "added"),
        (2, "hart", 3, "added"),
        (4, "reduced", 0, "dropped"),
    ]


@pytest.mark.parametrize("method", METHODS.values())
@pytest.mark.parametrize(
    ("values", "y"), [([0, 1, 2], "aba"), ([0, 0, 0], "abc"), ([0, 1, 2], "aaa")]
)
def test_tiny_sets_end_as_the_fit_does(method, values, y):
    selector = method()
    last = steps_of(trace(selector, column(values), list(y)))[-1]
    assert kept_in(last) == selector.sample_indices_.tolist()


def test_an_ordinary_fit_keeps_no_passes():
    data = case("smooth", 0, N)
    trace(selector := vecinos.HartCondensing(), data.X, data.y)
    assert selector._recorded is None
    assert "_recorded" not in vars(selector.fit(data.X, data.y))


def test_what_cannot_be_traced_is_refused_before_any_fit():
    selector, X, y = vecinos.WilsonEditing(), np.zeros((2001, 1)), np.zeros(2001)
    for estimator, size, message in [
        (selector, 2001, "limit of 2,000 rows, but needs 2,001"),
        ([selector, selector], 9, "twice"),
        ([], 9, "takes a KMeans"),
        (vecinos.KNeighborsClassifier(), 9, r"explain\(X\).to_frame"),
    ]:
        with pytest.raises(InputError, match=message):
            trace(estimator, X[:size], y[:size])
    assert not hasattr(selector, "sample_indices_")
