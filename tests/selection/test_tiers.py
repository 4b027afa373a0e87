"""Selectors keep the same rows with and without compiled code."""

import pytest
from sklearn.base import clone

from tests.selection.blocks import kept_in_any_blocks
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
def test_the_same_rows(selector, kind):
    data = case(kind, 0)
    seed = {"random_state": 0} if "random_state" in selector.get_params() else {}
    selector = clone(selector).set_params(**seed, **data.arguments)
    with compiling(always=False):
        uncompiled = kept_in_any_blocks(selector, data.X, data.y)
    assert uncompiled == kept_in_any_blocks(selector, data.X, data.y)
