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
