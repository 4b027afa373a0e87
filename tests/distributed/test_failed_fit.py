import dask.array as da
import numpy as np
import pytest

from vecinos import distributed


@pytest.mark.parametrize("name", distributed.__all__)
def test_a_failed_second_fit_leaves_the_old_model(name):
    X, y = da.from_array(np.arange(40.0).reshape(20, 2), chunks=10), np.arange(20) // 10
    model = getattr(distributed, name)().fit(X, y)
    before = vars(model).copy()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(da.full((20, 3), np.nan, chunks=10), y)
    assert model.n_features_in_ == 2
    assert vars(model).keys() == before.keys()
    assert all(value is before[attribute] for attribute, value in vars(model).items())
