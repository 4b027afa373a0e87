import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.storage.examples import mixed
from vecinos import KNeighborsClassifier, RadiusNeighborsClassifier, RadiusNeighborsRegressor

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(120, 2)), 2 * RNG.normal(size=(40, 2))
Y = RNG.integers(0, 4, (120, 2))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@parametrize_with_checks([RadiusNeighborsClassifier(), RadiusNeighborsRegressor()])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("y", [Y, Y[:, 0]])
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
class TestNamesakes:
    @pytest.mark.parametrize("outlier_label", [-1, 2, "most_frequent"])
    def test_classifier(self, weights, y, queries, outlier_label):
        options = {"radius": 0.9, "weights": weights, "outlier_label": outlier_label}
        ours = RadiusNeighborsClassifier(tie_break="first", **options).fit(X, y)
        other = theirs.RadiusNeighborsClassifier(**options).fit(X, y)
        assert_array_equal(ours.predict(queries), other.predict(queries))
        assert_allclose(ours.predict_proba(queries), other.predict_proba(queries))
        assert ours.outlier_label_ == other.outlier_label_

    def test_regressor(self, weights, y, queries):
        ours = RadiusNeighborsRegressor(0.9, weights=weights).fit(X, y * 1.0)
        other = theirs.RadiusNeighborsRegressor(0.9, weights=weights).fit(X, y * 1.0)
        assert_allclose(ours.predict(queries), other.predict(queries))


@pytest.mark.parametrize("queries", [mixed(9, 70)[0], None])
def test_a_radius_that_holds_all_rows_is_the_vote_of_all(queries):
    options = {"metric": "hvdm", "weights": "distance"}
    by_radius = RadiusNeighborsClassifier(np.inf, **options).fit(*mixed())
    by_count = KNeighborsClassifier(40 - (queries is None), **options).fit(*mixed())
    assert_array_equal(by_radius.predict_proba(queries), by_count.predict_proba(queries))


def test_a_tied_vote_goes_to_the_nearer_class():
    assert RadiusNeighborsClassifier(5).fit([[0], [3]], ["a", "b"]).predict([[2]]) == ["b"]


def test_a_query_without_a_voter():
    model = RadiusNeighborsClassifier().fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match=r"No neighbors found.*outlier_label"):
        model.predict([[9]])
    assert model.set_params(outlier_label="nobody").predict([[9], [0]]).tolist() == ["nobody", "a"]
    with pytest.warns(UserWarning, match="1 queries got probabilities of 0"):
        assert model.predict_proba([[9]]).tolist() == [[0, 0]]
    with pytest.warns(UserWarning, match="1 of the queries have no neighbors"):
        assert np.isnan(RadiusNeighborsRegressor().fit([[0]], [1]).predict([[9]]))


@pytest.mark.parametrize(
    "options",
    [{"radius": -1}, {"weights": "rank"}, {"tie_break": "random"}, {"outlier_label": [1, 2]}],
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RadiusNeighborsClassifier(**options).fit(X, Y[:, 0])


def test_the_pairs_are_never_all_held(monkeypatch):
    monkeypatch.setattr("vecinos.search.index._SLOTS_AT_ONCE", 1 << 12)
    rows = np.random.default_rng(1).random((1000, 2))
    model = RadiusNeighborsRegressor(2).fit(rows, rows[:, 0])
    model.predict(rows)
    tracemalloc.start()
    predicted = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predicted, rows[:, 0].mean())
    assert peak < 4 * len(rows) ** 2
