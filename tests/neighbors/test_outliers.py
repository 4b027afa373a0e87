import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.utils.estimator_checks import parametrize_with_checks

from vecinos import LocalOutlierFactor

X = np.random.default_rng(0).normal(size=(300, 3))


@parametrize_with_checks([LocalOutlierFactor(), LocalOutlierFactor(novelty=True)])
@pytest.mark.filterwarnings("ignore:n_neighbors .* is greater")
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"contamination": 0.1, "p": 1}, {"n_neighbors": 299}])
def test_it_agrees_with_its_namesake(options):
    ours, other = LocalOutlierFactor(**options), theirs.LocalOutlierFactor(**options)
    assert_array_equal(ours.fit_predict(X), other.fit_predict(X))
    assert_allclose(ours.negative_outlier_factor_, other.negative_outlier_factor_)
    assert_allclose(ours.offset_, other.offset_)
    for novelty in False, True:
        for name in "fit_predict", "predict", "score_samples", "decision_function":
            models = (each.set_params(novelty=novelty) for each in (ours, other))
            assert len({hasattr(each, name) for each in models}) == 1
    assert_allclose(ours.decision_function(2 * X), other.decision_function(2 * X), atol=1e-8)
    assert_array_equal(ours.predict(2 * X), other.predict(2 * X))


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_unit_does_not_matter(scale):
    scores = [LocalOutlierFactor().fit(rows).negative_outlier_factor_ for rows in (X, X * scale)]
    assert_array_equal(*scores)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("copies", [21, 2000])
def test_copies_make_no_outliers_of_their_neighbours(container, copies):
    rows = np.vstack([X, np.tile(X.mean(axis=0), (copies, 1)), [[9, 9, 9]]])
    factors = -LocalOutlierFactor().fit(container(rows)).negative_outlier_factor_
    assert factors.argmax() == len(rows) - 1
    assert_allclose(factors[300:-1], 1)
    assert factors[:300][np.linalg.norm(X, axis=1) < 1.2].max() < 1.5


@pytest.mark.parametrize(
    ("values", "outliers"),
    [([3] * 50, []), ([3] * 50 + [4], [50]), ([0, 1, 2] * 30 + [9], [90])],
)
def test_rows_that_are_nearly_all_copies(values, outliers):
    model = LocalOutlierFactor()
    assert np.flatnonzero(model.fit_predict(np.c_[values]) < 0).tolist() == outliers
    assert (model.negative_outlier_factor_ > -100).all()


def test_multiples_are_copies_under_cosine():
    rng = np.random.default_rng(0)
    copies = rng.normal(size=(60, 4))
    copies[:8] = copies[0]
    multiples = copies * rng.uniform(1, 9, (60, 1))
    factors = [LocalOutlierFactor(5, metric="cosine").fit(rows) for rows in (copies, multiples)]
    assert_allclose(*(model.negative_outlier_factor_ for model in factors))


def test_a_row_that_is_infinitely_far_from_all_is_an_outlier():
    table = pl.DataFrame({"size": [*X[:50, 0], None], "colour": ["red", "blue"] * 25 + [None]})
    model = LocalOutlierFactor(5, metric="gower", contamination=0.01)
    assert np.flatnonzero(model.fit_predict(table) < 0).tolist() == [50]
    assert np.isfinite(model.negative_outlier_factor_).all()


@pytest.mark.parametrize("options", [{"contamination": 0.6}, {"novelty": 1}, {"n_neighbors": 0}])
def test_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LocalOutlierFactor(**options).fit(X)
