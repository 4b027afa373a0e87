"""Gower's distance measures an ordered category by its rank."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vecinos
from vecinos import KNNImputer, NearestNeighbors

SIZES = ["S", "M", "L", "XL", "XXL"]


def sizes(*cells, levels=SIZES):
    return pd.DataFrame({"size": pd.Categorical(cells, levels, ordered=True)})


def distances(search, queries):
    found, rows = search.kneighbors(queries, search.n_samples_fit_)
    return np.take_along_axis(found, rows.argsort(), axis=1)


def copies_of(model, folder):
    vecinos.save(model, folder / "model")
    return model, vecinos.load(folder / "model"), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    "levels",
    [SIZES, [50, 7, 30, 1, 2], pd.interval_range(0, 5), pd.timedelta_range("1D", periods=5)],
)
def test_a_term_is_the_difference_of_ranks_over_their_range(levels, tmp_path):
    X = sizes(levels[3], levels[0], levels[1], None, levels=levels).assign(x=[0, 0, 0, 1])
    queries = pd.DataFrame({"size": [levels[4], levels[2]], "x": 0})
    expected = np.array([[1 / 3, 4 / 3, 1, 2], [1 / 3, 2 / 3, 1 / 3, 2]]) / 2
    search = NearestNeighbors(metric="gower").fit(X)
    for each in [search] if isinstance(levels, pd.IntervalIndex) else copies_of(search, tmp_path):
        assert_allclose(distances(each, queries), expected)


def test_a_value_that_is_not_on_the_scale_is_missing():
    search = NearestNeighbors(metric="gower").fit(sizes("S", "L").assign(x=[0, 4]))
    assert_allclose(distances(search, pd.DataFrame({"size": ["?"], "x": [1]})), [[0.25, 0.75]])


def test_the_order_is_not_used_where_it_is_declined():
    for options in {"metric": "heom"}, {"metric": "gower", "categorical_features": ["size"]}:
        search = NearestNeighbors(**options).fit(sizes("S", "M", "XL"))
        assert distances(search, sizes("S")).tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("added", [sizes("XXL"), pd.DataFrame({"size": ["XXL"]}), [["XXL"]]])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_order_outlasts_added_rows(added, tmp_path):
    for search in copies_of(NearestNeighbors(metric="gower").fit(sizes("S", "M")), tmp_path):
        search.add(added)
        assert_allclose(distances(search, sizes("S")), [[0, 0.25, 1]])


def test_a_fitted_metric_is_saved_with_its_order(tmp_path):
    model = vecinos.MinimumDistanceClassifier(metric="gower").fit(sizes("S", "XL"), ["a", "b"])
    for each in copies_of(model, tmp_path):
        assert each.predict(sizes("M", "L", "XXL")).tolist() == ["a", "b", "b"]


def test_a_pickle_from_before_ranks_answers_as_it_did():
    state = NearestNeighbors(metric="gower").fit(X := sizes("S", "M", "XL")).__getstate__()
    state["_vecinos_state"]["fitted"]["table"] = X  # as release 0.2 wrote it
    (search := NearestNeighbors()).__setstate__(state)
    assert distances(search, sizes("S")).tolist() == [[0, 1, 1]]


def test_the_imputer_finds_donors_by_rank_and_fills_by_vote(tmp_path):
    model = KNNImputer(n_neighbors=1).fit(sizes("S", "XL").assign(x=[1.0, 8.0]))
    batch = pd.DataFrame({"size": ["XXL", None, "?"], "x": [np.nan, 2, np.nan]})
    for each in copies_of(model, tmp_path):
        filled = each.transform(batch)
        assert filled["size"].tolist() == ["XXL", "S", "?"]
        assert_array_equal(filled["x"], [8, 2, 4.5])
