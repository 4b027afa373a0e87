"""A model is whole or unchanged, after an edit of its input, a failure or a concurrent write."""

import copy
import itertools
import os
import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_regressor

import vecinos
from tests.storage.examples import EXAMPLES, answers, grow, interview, make, numbers, plain
from vecinos import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from vecinos.encoding import copies
from vecinos.search import growing_array
from vecinos.selection.methods import METHODS

SOURCE = str(Path(vecinos.__file__).parent)
# The selectors share one `fit` and one record, so one of each family is enough.
DISTINCT_FITS = [kind for kind in EXAMPLES if kind not in METHODS] + ["wilson", "reduced", "ib3"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reopened(model, folder):
    vecinos.save(model, folder / "model")
    return [vecinos.load(folder / "model"), pickle.loads(pickle.dumps(model))]


def edit_frame(X):
    X.iloc[:, 0] = 0.0
    X["predicted"] = 1


CONTAINERS = {
    "array": (np.array, lambda X: X.fill(0)),
    "by columns": (np.asfortranarray, lambda X: X.fill(0)),
    "integers": (lambda X: X.astype(int), lambda X: X.fill(0)),
    "sparse": (sparse.csr_array, lambda X: X.data.fill(1)),
    "pandas": (lambda X: pd.DataFrame(X, columns=list("abc")), edit_frame),
    "polars": (lambda X: pl.DataFrame(X, list("abc")), lambda X: X.drop_in_place("a")),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "estimator",
    [
        *(NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor),
        *(vecinos.MinimumDistanceClassifier, vecinos.IB3, vecinos.KMeans),
        lambda: vecinos.SelectedClassifier(vecinos.WilsonEditing()),
    ],
)
def test_editing_the_table_and_labels_after_fit(estimator, container, tmp_path):
    build, edit = CONTAINERS[container]
    X, y, queries = build(numbers()[0]), np.arange(40) % 3, build(numbers(6, 100)[0])
    model = estimator().fit(X, y)
    before = answers(model, queries)
    edit(X)
    y.fill(0)
    assert [answers(each, queries) for each in (model, *reopened(model, tmp_path))] == [before] * 3


@pytest.mark.parametrize("estimator", [NearestNeighbors, KNeighborsClassifier])
def test_editing_weights_and_parameters_after_fit(estimator, tmp_path):
    (X, y), weights, listed = numbers(), np.array([1.0, 2, 3]), [2]
    model = estimator(metric="hvdm", feature_weights=weights, categorical_features=listed).fit(X, y)
    before = interview(copy.deepcopy(model), numbers)
    weights[0], listed[0], y[:20] = 50, 1, "ant"
    assert [interview(each, numbers) for each in (*reopened(model, tmp_path), model)] == [
        before
    ] * 3


def read_only_view(X):
    view = X[:]
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        read_only_view,
        lambda X: np.frombuffer(memoryview(X).toreadonly()).reshape(X.shape),
        lambda X: pd.DataFrame(X, copy=False),
        lambda X: pl.DataFrame({"a": X.ravel()}),
    ],
)
def test_rows_that_can_still_change_are_copied(wrap):
    X = np.arange(2e6).reshape(-1, 10)  # enough for two threads
    table = wrap(X)
    search = NearestNeighbors(n_neighbors=1, n_jobs=2).fit(table)
    expected = np.array(table)
    X.fill(0)
    assert np.array_equal(search._fit_X, expected)


def test_threads_copy_every_row(monkeypatch):
    monkeypatch.setattr(copies, "_BYTES_PER_TASK", 100)
    X = np.asfortranarray(np.arange(303).reshape(101, 3))
    assert np.array_equal(copies.protected(X, threads=3), X)


@pytest.mark.parametrize("kind", EXAMPLES)
def test_what_is_saved_can_be_loaded_whatever_the_parameters(kind, tmp_path):
    model, path = make(kind), tmp_path / "model"
    names = model.get_params(deep=False)
    if kind not in DISTINCT_FITS:
        names = names.keys() - vecinos.FCNN().get_params()  # those of every selector
    for name in sorted(names):
        for value in "nonsense", -3, None, {"a": 1}, [{"kind": "no", "parameters": {}}]:
            try:
                with mock.patch.object(model, name, value):
                    vecinos.save(model, path)
            except ValueError:
                continue
            vecinos.load(path)


def refit(model, X, y):
    if isinstance(model, vecinos.TextIndex | vecinos.TextEncoder):
        model.fit(y)
    elif isinstance(model, vecinos.ItemRecommender):
        model.fit([f"user {at % 7}" for at in range(X.shape[0])], np.arange(len(y)) % 4)
    else:
        model.fit(X, np.arange(len(y)) if is_regressor(model) else y)


@pytest.mark.parametrize("kind", DISTINCT_FITS)
def test_a_failed_fit_leaves_the_old_model(kind):
    model, data = make(kind), EXAMPLES[kind][1]
    before = interview(copy.deepcopy(model), data)
    with pytest.raises(ValueError):  # noqa: PT011 (each kind has its own objection)
        refit(model, pd.DataFrame({"other": [1, np.inf]}), [""])
    assert interview(model, data) == before


@pytest.mark.parametrize("kind", DISTINCT_FITS)
def test_dask_tells_two_fits_apart(kind):
    tokenize = pytest.importorskip("dask.base").tokenize
    model = make(kind)
    other = copy.deepcopy(model)
    refit(other, *EXAMPLES[kind][1](30, 50))
    assert tokenize(model) == tokenize(model) != tokenize(other)
    assert tokenize(model.fit) != tokenize(other.fit)


@pytest.mark.parametrize("kind", ["neighbors", "classifier", "regressor", "kmeans", "imputer"])
def test_dask_hands_back_a_model_that_is_computed_beside_lazy_values(kind):
    """It would rebuild a dataclass from its fields."""
    dask, model = pytest.importorskip("dask"), make(kind)
    assert dask.compute(dask.delayed(1), model)[1].n_features_in_ == model.n_features_in_


def test_dask_hands_back_a_model_of_a_table():
    dask, table = pytest.importorskip("dask"), pl.DataFrame({"x": [1.5, 9], "y": ["a", "b"]})
    model = vecinos.TableModel(n_neighbors=1).fit(table)
    assert dask.compute(dask.delayed(1), model)[1].predict(table).tolist() == ["a", "b"]


def interrupted(change, model, step):
    """Press Ctrl-C at one bytecode of our source. Returns how many ran."""
    steps = itertools.count(1)

    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(lambda f, *rest: trace(f, *rest) if SOURCE in f.f_code.co_filename else None)
    try:
        change(model)
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(previous)
    return next(steps)


def check_interruptions(build, change, ask, n_trials):
    whole, done = [ask(build())], build()
    change(done)
    whole.append(ask(done))
    n_steps, outcomes = interrupted(change, build(), None), set()
    # The last steps are those that publish the draft.
    spans = (1, n_steps - 60), (n_steps - 60, n_steps - 6)
    for step in {int(step) for span in spans for step in np.linspace(*span, n_trials)}:
        model = build()
        interrupted(change, model, step)
        outcomes.add(whole.index(ask(model)))
    assert outcomes == {0, 1}


@pytest.mark.parametrize("kind", DISTINCT_FITS)
def test_an_interrupted_fit(kind):
    model, data = make(kind), EXAMPLES[kind][1]
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    check_interruptions(
        lambda: copy.deepcopy(model),
        lambda model: refit(model, *data(30, 7)),
        lambda model: answers(model, data(6, 100)[0]),
        n_trials=4,
    )


def grown(model):
    """With spare room in its buffers, which an interrupted write will have used."""
    X, y = numbers()
    y = X[:, 0] if isinstance(model, KNeighborsRegressor) else y
    weights = {"sample_weight": np.arange(40) % 4} if hasattr(model, "weights") else {}
    grow(model.fit(X, y, **weights), *numbers(2, 40))
    if hasattr(model, "remove"):
        model.remove([1, 2, 3])
    return model


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (
            KNeighborsClassifier(),
            lambda m: m.partial_fit([[1, 1, 1]] * 2, ["a", "z"], ["b"], [0, 2]),
        ),
        (KNeighborsClassifier(), lambda m: m.remove([9])),
        (KNeighborsRegressor(), lambda m: m.partial_fit([[1, 1, 1]] * 2, [5, 9], [0, 2])),
        (NearestNeighbors(), lambda m: m.add([[1, 1, 1]])),
        (NearestNeighbors(), lambda m: m.remove([9])),
        (NearestNeighbors(), lambda m: m.remove(np.arange(5, 35))),
        (NearestNeighbors(metric="gower"), lambda m: m.add([[99, 1, 1]])),
        (vecinos.IB2(), lambda m: m.partial_fit([[1, 1, 1]], ["a"])),
        (vecinos.IB3(random_state=0), lambda m: m.partial_fit([[1, 1, 1]], ["a"])),
    ],
)
def test_an_interrupted_change(model, change):
    check_interruptions(
        lambda: grown(copy.deepcopy(model)), change, lambda m: interview(m, numbers), n_trials=10
    )


def test_single_rows_of_a_memory_map_merge_as_any_others(tmp_path):
    np.save(tmp_path / "rows.npy", np.arange(400.0)[:, None])
    X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    search = NearestNeighbors().fit(X[:100])
    for row in X[100:]:
        search.add(row[None])
    assert len(search._corpus._indexes) <= 3


@pytest.fixture
def threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings(action="ignore"):
        yield pool
    sys.setswitchinterval(interval)


def test_threads_enrol_rows_and_find_them(threads):
    model = KNeighborsClassifier(1).fit([[-1]], [10**6])
    people = np.random.default_rng(0).permutation(300).tolist()

    def enrol(person):
        return model.partial_fit([[person]], [person]).predict([[person]])[0]

    assert list(threads.map(enrol, people)) == people
    assert model.predict(np.arange(300)[:, None]).tolist() == list(range(300))


def test_searches_see_all_of_a_change_or_none(threads):
    search = NearestNeighbors(radius=np.inf).fit([[0], [0]])

    def add_and_remove_a_pair(value):
        ids = search.add([[value], [value]])
        distances, found = search.radius_neighbors([[0]], sort_results=True)
        search.remove(ids)
        pairs = distances[0].reshape(-1, 2)
        return (pairs[:, 0] == pairs[:, 1]).all() and set(ids) <= set(found[0])

    assert all(threads.map(add_and_remove_a_pair, range(1, 150)))
    assert (search.ids_.tolist(), search.add([[1]]).tolist()) == ([0, 1], [300])


def test_a_search_under_way_is_not_disturbed_by_a_removal():
    def measure(a, b):
        if search.n_samples_fit_ == 4:
            search.remove([1, 2])
            assert search.kneighbors([[0]], 2)[1].tolist() == [[3, 4]]
        return abs(a - b).sum()

    search = NearestNeighbors(metric=measure).fit([[0], [1], [2], [3], [4], [5], [6]])
    search.remove([0, 5, 6])
    assert search.kneighbors([[0]], 4)[1].tolist() == [[1, 2, 3, 4]]


def test_removing_and_searching_in_turn_seldom_rebuilds_the_tags():
    mask, arrays = growing_array.RowMask.empty(), []
    for row in range(1000):
        mask = mask.extended(np.array([row]))
        with mask.tags(2000) as tags:
            assert np.count_nonzero(tags < 0) == row + 1
            arrays.append(tags.base)
    assert len(set(map(id, arrays))) < 15


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_child_forked_during_a_write_can_write(threads):
    model, writing, forked = NearestNeighbors().fit([[0]]), threading.Event(), threading.Event()

    class Slow:
        def __array__(self, dtype=None, copy=None):
            writing.set()
            forked.wait(60)
            return np.ones((1, 1))

    added = threads.submit(model.add, Slow())
    writing.wait(60)
    model.radius = 7
    if not (child := os.fork()):
        threading.Timer(30, os._exit, [2]).start()
        os._exit(plain(model.add([[2]])) != [1])
    forked.set()
    assert os.waitpid(child, 0)[1] == 0
    assert (plain(added.result()), model.radius) == ([1], 7)
