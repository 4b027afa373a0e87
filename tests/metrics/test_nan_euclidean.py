import numpy as np
import pytest
from numpy.testing import assert_array_equal

from vecinos.metrics.fitting import fit_metric
from vecinos.runtime.tiers import compiling


@pytest.mark.parametrize("n_rows", [1, 8, 37])
@pytest.mark.parametrize("weights", [None, [0.3, 0, 7, 1e-9, 1.1]])
@pytest.mark.parametrize("scale", [1e-200, 1e-40, 1, 1e40])
def test_its_own_kernel_has_the_bits_of_numpy(n_rows, weights, scale):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((60, 5)) < 0.4, np.nan, rng.normal(size=(60, 5)) * scale)
    metric = fit_metric(X, metric="nan_euclidean", feature_weights=weights)
    rows = metric.prepare(X)
    with compiling(always=False):
        expected = metric.pairwise(rows, rows[:n_rows])
    assert np.isinf(expected).any()
    assert_array_equal(metric.pairwise(rows, rows[:n_rows]), expected)
