"""What programs written for scikit-learn's estimators hand to ours."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, neighbors
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import cross_validate

import vecinos
from vecinos import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

X, y = np.random.default_rng(0).random((25, 3)), np.arange(25) % 3
each_estimator = pytest.mark.parametrize(
    "estimator", [NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor]
)


@pytest.mark.parametrize(
    "holder",
    [
        neighbors.KDTree,
        neighbors.BallTree,
        neighbors.NearestNeighbors().fit,
        NearestNeighbors().fit,
    ],
)
@each_estimator
def test_a_tree_or_a_fitted_estimator_stands_for_its_rows(estimator, holder):
    expected = estimator().fit(X, y).kneighbors(X)
    assert_array_equal(estimator().fit(holder(X), y).kneighbors(X), expected)


def test_an_estimator_lends_only_the_rows_that_it_holds():
    lender = NearestNeighbors()
    with pytest.raises(NotFittedError):
        NearestNeighbors().fit(lender)
    lender.fit(X).remove([0])
    assert NearestNeighbors().fit(lender).kneighbors(X[1:2], 1)[1].tolist() == [[0]]


def test_a_distance_metric_is_pickled_but_not_saved(tmp_path):
    model = NearestNeighbors(metric=DistanceMetric.get_metric("manhattan")).fit(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(), model.kneighbors())
    with pytest.raises(ValueError, match="metric holds a ManhattanDistance"):
        vecinos.save(model, tmp_path / "model")


def test_the_padding_of_a_block_matrix_is_not_taken_for_distances():
    graph = sparse.csr_array([[0, 2.0], [2, 0]])
    search = NearestNeighbors(n_neighbors=1, metric="precomputed").fit(graph.tobsr((1, 1)))
    for call in search.fit, search.kneighbors:
        with pytest.raises(ValueError, match="BSR"):
            call(graph.tobsr((2, 2)))


def test_bagging_that_draws_fewer_rows_than_k_lets_them_all_vote():
    bagged = BaggingRegressor(KNeighborsRegressor(25), random_state=0).fit(X, y)
    expected = np.mean([y[drawn].mean() for drawn in bagged.estimators_samples_])
    assert bagged.predict(X) == pytest.approx(expected)
    bagged = BaggingClassifier(KNeighborsClassifier(25), random_state=0).fit(X, y)
    shares = [np.bincount(y[drawn], minlength=3) / 25 for drawn in bagged.estimators_samples_]
    assert bagged.predict_proba(X[:1])[0] == pytest.approx(np.mean(shares, axis=0))


@pytest.mark.parametrize(
    "options", [{"weights": "dudani"}, {"weights": [4, 3, 2, 1]}, {"include_ties": True}]
)
def test_rows_of_no_weight_may_leave_fewer_than_k(options):
    rows, targets = np.arange(6.0)[:, None], np.arange(6.0) ** 2
    model = KNeighborsRegressor(4, **options).fit(rows, targets, [1, 1, 1, 0, 0, 0])
    fewer = options | ({"weights": [4, 3, 2]} if options.get("weights") == [4, 3, 2, 1] else {})
    assert_array_equal(
        model.predict(rows),
        KNeighborsRegressor(3, **fewer).fit(rows[:3], targets[:3]).predict(rows),
    )
    assert np.isfinite(model.predict(None)).all()


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(min_votes=3),
        vecinos.MinimumDistanceClassifier(),
        vecinos.SelectedClassifier(vecinos.IB2()),
        KNeighborsRegressor(),
    ],
)
@pytest.mark.parametrize("labels", [y, y > 0])
def test_numbers_held_as_objects_are_scored(model, labels):
    expected = model.fit(X, labels).score(X, labels)
    assert model.fit(X, labels.astype(object)).score(X, labels.astype(object)) == expected


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_routed_sample_weights_reach_score_and_not_fit(name):
    def scores(model):
        routed = {"sample_weight": np.arange(25.0)}
        model.set_score_request(sample_weight=True)
        return cross_validate(model, X, y % 2, params=routed)["test_score"]

    ours = getattr(vecinos, name)
    with config_context(enable_metadata_routing=True):
        expected = scores(getattr(neighbors, name)())
        assert scores(ours()) == pytest.approx(expected)
        assert scores(ours().set_fit_request(sample_weight=True)) != pytest.approx(expected)
