import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from vecinos import KNeighborsClassifier, TableModel, choose_max_distance, load, save

RNG = np.random.default_rng(0)
Y = RNG.choice([*"abcd"], 60)
X = RNG.normal(size=(60, 3)) + (Y == "a")[:, None]
WEIGHTS, QUERIES = RNG.integers(0, 4, 60), RNG.normal(size=(25, 3))


@pytest.mark.parametrize("rate", [0, 0.05, 0.3, 0.99])
def test_the_false_reject_rate_is_the_highest_allowed(rate):
    rows, y = np.vstack([X, [99, 99, 99]]), [*Y, "alone"]
    limit = choose_max_distance(KNeighborsClassifier(1), rows, y, false_reject_rate=rate)
    nearest = np.sort(cdist(X, X), axis=1)[:, 1]
    assert (nearest > limit).mean() <= rate < (nearest >= nearest[nearest <= limit].max()).mean()
    door = KNeighborsClassifier(1, max_distance=limit).fit(rows, y)
    assert (door.predict(None)[:-1] == "rejected").mean() == (nearest > limit).mean()
    table = pd.DataFrame(rows, columns=[*"pqr"]).assign(who=y)
    model = TableModel(false_reject_rate=rate, scale=False).fit(table)
    assert model.estimator_.max_distance == limit


def test_a_false_reject_rate_that_cannot_be_met():
    door = KNeighborsClassifier(1)
    with pytest.raises(ValueError, match="only one of"):
        choose_max_distance(door, X, Y, 0.01, false_reject_rate=0.1)
    with pytest.raises(ValueError, match="false_reject_rate must be from 0 to 1"):
        choose_max_distance(door, X, Y, false_reject_rate=5)
    with pytest.raises(ValueError, match="two or more rows"):
        choose_max_distance(door, X, np.arange(60), false_reject_rate=0.1)


@pytest.mark.parametrize(
    ("container", "options"),
    [
        (np.array, {"n_neighbors": "loo", "class_weight": "balanced", "min_share": 0.5}),
        (np.array, {"rule": "class_mean_distance", "n_neighbors": "sqrt"}),
        (np.array, {"metric": "mahalanobis", "tie_break": "random", "random_state": 0}),
        (sparse.csr_array, {"include_ties": True}),
        (
            lambda rows: pd.DataFrame(rows, columns=[*"pqr"]),
            {"metric": "hvdm", "feature_weights": "mutual_info"},
        ),
    ],
)
def test_removal_equals_a_fit_without_the_rows(container, options, tmp_path):
    model = KNeighborsClassifier(**options).fit(container(X[:40]), Y[:40], WEIGHTS[:40])
    first = [0, 1, 17, 39]
    model.remove(first)
    model.partial_fit(container(X[40:]), Y[40:], sample_weight=WEIGHTS[40:])
    save(model, tmp_path / "model")
    second = {*np.flatnonzero(Y == "b").tolist(), 59} - {*first}
    kept, queries = np.delete(np.arange(60), [*first, *second]), container(QUERIES)
    fresh = KNeighborsClassifier(**options).fit(container(X[kept]), Y[kept], WEIGHTS[kept])
    for twin in pickle.loads(pickle.dumps(model)), load(tmp_path / "model"), model:
        twin.remove(second)
        assert twin.classes_.tolist() == [*"acd"]
        assert hasattr(twin, "feature_names_in_") == hasattr(fresh, "feature_names_in_")
        np.testing.assert_equal(twin.predict(queries), fresh.predict(queries))
        np.testing.assert_equal(twin.predict_proba(None), fresh.predict_proba(None))
        np.testing.assert_equal(twin.explain(queries).indices, kept[fresh.explain(queries).indices])
        ids = kept[fresh.kneighbors(queries, 3, where=kept % 2 == 0)[1]]
        np.testing.assert_equal(twin.kneighbors(queries, 3, where=np.arange(60) % 2 == 0)[1], ids)
        assert twin.kneighbors_graph(queries).shape == (25, 60)
    assert model.fit(container(X), Y).kneighbors(container(X[:1]))[1][0, 0] == 0


def test_removal_with_declared_classes_and_with_several_outputs():
    model = KNeighborsClassifier(1).partial_fit([[0], [1]], ["a", "b"], classes=[*"abz"])
    model.remove(0)
    assert model.classes_.tolist() == ["b", "z"]
    model = KNeighborsClassifier(1).fit([[0], [1], [5]], [[1, 7], [2, 8], [3, 8]])
    model.remove([0])
    assert model.predict([[0]]).tolist() == [[2, 8]]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([1, 0], "id 0"), ([1, 3], "id 3"), (-1, "id -1"), ([1, 2], "needs a row"), ([True], "integ")],
)
def test_a_refused_removal_removes_nothing(ids, cause):
    model = KNeighborsClassifier(1).fit([[0], [1], [2]], [*"abc"])
    model.remove(0)
    with pytest.raises(ValueError, match=cause):
        model.remove(ids)
    assert model.predict([[0], [2]]).tolist() == ["b", "c"]


@pytest.mark.parametrize(
    "gone", ["Bruno", ["Bruno", "Zacarias"], {"Zacarias"}, pd.Series(["Carla"])]
)
@pytest.mark.parametrize("metric", ["euclidean", "hvdm"])
def test_a_removed_label_leaves_no_trace(gone, metric, tmp_path):
    y = np.array(["Amaya", "Bruno", "Carla", "Dario"])[np.unique(Y, return_inverse=True)[1]]
    classes, weights = (
        [*np.unique(y), "Yolanda", "Zacarias"],
        {"Amaya": 2, "Bruno": 3, "Zacarias": 4},
    )
    model = KNeighborsClassifier(metric=metric, class_weight=weights)
    model.partial_fit(X[:40], y[:40], classes).partial_fit(X[40:], y[40:]).remove(label=gone)
    assert len(weights) == 3  # the user's own dict

    names = {gone} if isinstance(gone, str) else {*gone}
    kept, classes = np.flatnonzero(~np.isin(y, [*names])), sorted({*classes} - names)
    weights = {name: weight for name, weight in weights.items() if name not in names}
    fresh = KNeighborsClassifier(metric=metric, class_weight=weights)
    fresh.partial_fit(X[kept], y[kept], classes)
    save(model, tmp_path / "model")
    for twin in model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (twin.classes_.tolist(), twin.class_weight) == (classes, weights)
        np.testing.assert_equal(twin.predict_proba(QUERIES), fresh.predict_proba(QUERIES))
        np.testing.assert_equal(twin.explain(QUERIES).indices, kept[fresh.explain(QUERIES).indices])
    for content in pickle.dumps(model), (tmp_path / "model").read_bytes():
        spellings = {name: [name.encode(), name.encode("utf-32-le")] for name in {*y, "Zacarias"}}
        held = {name for name, its in spellings.items() if any(each in content for each in its)}
        assert held == spellings.keys() - names
        assert [row for row in range(60) if X[row].tobytes() in content] == kept.tolist()


def test_labels_and_ids_together_and_a_label_that_returns():
    model = KNeighborsClassifier(1, class_weight={0: 1, 3: 1})
    model.fit([[0], [1], [2], [3], [4]], [0, 1, 1, 2, 3]).remove([1, 4], label=0)
    assert model.classes_.tolist() == [1, 2]
    model.remove(label=np.int8(3))  # only its weight was left
    assert model.class_weight == {}
    assert model.partial_fit([[0]], [0]).kneighbors([[0]], 3)[1].tolist() == [[5, 2, 3]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give the ids"),
        ({"label": ["a", "z"]}, "label 'z'"),
        ({"label": 1}, "label 1"),
        ({"label": [["a"]]}, r"label \['a'\]"),
        ({"label": "a", "ids": 7}, "id 7"),
        ({"label": ["a", "b"], "ids": 2}, "needs a row"),
    ],
)
def test_a_refused_label_removes_nothing(arguments, cause):
    model = KNeighborsClassifier(2, class_weight={"a": 2}).fit([[0], [1], [2]], [*"abc"])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=cause):
        model.remove(**arguments)
    assert pickle.dumps(model) == before


def test_a_label_among_several_outputs_is_refused():
    with pytest.raises(ValueError, match="single column"):
        KNeighborsClassifier(1).fit([[0], [1]], [[1, 7], [2, 1]]).remove(label=1)
