"""The estimators keep scikit-learn's contract, and its answers where nothing is tied."""

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors as theirs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from vecinos import KNeighborsClassifier, KNeighborsRegressor, MinimumDistanceClassifier

REPEATS = "A weighted row is one neighbour; a repeated row is several."


def expected_failures(estimator):
    forms = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in forms}


@parametrize_with_checks(
    [
        KNeighborsClassifier(),
        KNeighborsClassifier("loo", include_ties=True, weights="distance"),
        KNeighborsRegressor(),
        MinimumDistanceClassifier(),
    ],
    expected_failed_checks=expected_failures,
)
def test_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def data():
    return make_classification(200, 6, n_informative=4, class_sep=1.5, random_state=0)


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: 1 / (1 + d)])
def test_same_answers_without_ties(data, weights, outputs):
    X, y = data
    y = y if outputs == 1 else np.column_stack([y, 7 * (X[:, 0] > 0)])
    for queries in X[:50] + 0.1, None:
        ours = KNeighborsClassifier(weights=weights, p=1).fit(X, y)
        other = theirs.KNeighborsClassifier(weights=weights, p=1).fit(X, y)
        assert_array_equal(ours.predict(queries), other.predict(queries))
        assert_allclose(ours.predict_proba(queries), other.predict_proba(queries))
        ours = KNeighborsRegressor(weights=weights).fit(X, y)
        other = theirs.KNeighborsRegressor(weights=weights).fit(X, y)
        assert_allclose(ours.predict(queries), other.predict(queries))


def test_first_is_the_tie_break_of_scikit_learn(data):
    ours, other = KNeighborsClassifier(4, tie_break="first"), theirs.KNeighborsClassifier(4)
    assert_array_equal(ours.fit(*data).predict(None), other.fit(*data).predict(None))


@pytest.mark.parametrize("build", [KNeighborsClassifier, KNeighborsRegressor])
def test_same_arguments_and_attributes(data, build):
    ours, other = build().fit(*data), getattr(theirs, build.__name__)().fit(*data)
    assert other.get_params().items() - ours.get_params().items() <= {("radius", None)}
    public = {name for name in dir(other) if not name.startswith("_")}
    assert public - set(dir(ours)) <= {"radius"}


def test_precomputed_distances_are_split_by_folds(data):
    X, y = data
    scores = cross_val_score(KNeighborsClassifier(metric="precomputed"), cdist(X, X), y)
    assert_array_equal(scores, cross_val_score(KNeighborsClassifier(), X, y))


def test_a_precomputed_graph_must_hold_enough_neighbours(data):
    X, y = data
    graph = theirs.KNeighborsTransformer(n_neighbors=5).fit_transform(X)
    model = KNeighborsClassifier(metric="precomputed").fit(graph, y)
    assert_array_equal(model.predict(graph), KNeighborsClassifier().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="7 neighbors per sample"):
        model.set_params(n_neighbors=7).predict(graph)


def test_grid_search_in_worker_processes(data):
    def scores(model, n_jobs):
        grid = {"kneighborsclassifier__n_neighbors": [1, 7]}
        search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, n_jobs=n_jobs)
        return search.fit(*data).cv_results_["mean_test_score"]

    expected = scores(theirs.KNeighborsClassifier(), 1)
    with parallel_config("multiprocessing"):  # where it forks, workers need not import everything
        assert_array_equal(scores(KNeighborsClassifier(), 2), expected)


@pytest.mark.parametrize("wrap", [CalibratedClassifierCV, BaggingClassifier])
@pytest.mark.parametrize("build", [KNeighborsClassifier, MinimumDistanceClassifier])
def test_meta_estimators(wrap, build):
    X, y = make_blobs(200, centers=[[0, 0], [0, 6], [6, 0]], random_state=0)
    model = wrap(build(), **({"random_state": 0} if wrap is BaggingClassifier else {}))
    assert model.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
