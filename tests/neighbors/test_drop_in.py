"""What programs written for scikit-learn's estimators hand to ours."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import neighbors
from sklearn.exceptions import NotFittedError
from sklearn.metrics import DistanceMetric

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
@pytest.mark.parametrize("estimator", [NearestNeighbors])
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
