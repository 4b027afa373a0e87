"""Selectors keep the same rows with and without compiled code."""

import numpy as np
import pytest
from sklearn.base import clone

from tests.selection.sets import case
from vecinos import IB2, ReducedNN
from vecinos.runtime.tiers import compiling
from vecinos.selection.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|stopped early|would keep no row)")


@pytest.mark.parametrize("kind", ["smooth", "copies", "asymmetric"])
@pytest.mark.parametrize(
    "selector",
    [
        *(method() for method in METHODS.values()),
        ReducedNN("all"),
        ReducedNN("all", n_neighbors=3),
        IB2(3),
    ],
    ids=repr,
)
def test_the_same_rows(selector, kind, blocks):
    data = case(kind, 0)
    seed = {"random_state": 0} if "random_state" in selector.get_params() else {}
    selector = clone(selector).set_params(**seed, **data.arguments)
    with compiling(always=False):
        uncompiled = selector.fit(data.X, data.y).sample_indices_
    np.testing.assert_array_equal(uncompiled, selector.fit(data.X, data.y).sample_indices_)
