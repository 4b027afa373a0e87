"""Pickles of the release's Dask estimators open. Run as a program, this file records them."""

import pickle
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from vecinos import distributed

RECORD = Path(__file__).with_name("f0d0bef.pickle")
X, Y = np.arange(40.0).reshape(20, 2) % 7, np.arange(20) % 3
CASES = {
    "NearestNeighbors": ({}, lambda model: model.kneighbors(X)),
    "KNeighborsClassifier": (
        {"include_ties": True, "class_weight": {1: 3}},
        lambda model: model.predict_proba(X),
    ),
    "KNeighborsRegressor": ({"include_ties": True}, lambda model: model.predict(X)),
    "WilsonEditing": (
        {},
        lambda model: [*model.sample_indices_.compute(), *model.suspects_["row"]],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_opens_whole(name):
    version, recorded = pickle.loads(RECORD.read_bytes())
    if version != dask.__version__:
        pytest.skip(f"these pickles hold graphs of Dask {version}")
    pickled, expected = recorded[name]
    model = pickle.loads(pickled)
    for opened in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(CASES[name][1](opened), expected)


if __name__ == "__main__":
    recorded = {}
    for name, (options, ask) in CASES.items():
        model = getattr(distributed, name)(**options).fit(da.from_array(X, chunks=(8, 2)), Y)
        recorded[name] = pickle.dumps(model), np.array(ask(model)).tolist()
    RECORD.write_bytes(pickle.dumps((dask.__version__, recorded)))
