"""Many identical rows change no rule, and cost no more than distinct ones."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.reference import condensing as literal
from tests.selection.blocks import kept_in_any_blocks
from vecinos import DROP3, ReducedNN, SelectiveNN, WilsonEditing
from vecinos.runtime import tiers
from vecinos.runtime.tiers import BreakEven, compiling
from vecinos.search.dense import automatic
from vecinos.selection.condensing import associates
from vecinos.selection.training import TrainingSet

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|would keep no row)")


@pytest.mark.parametrize("seed", range(12))
def test_removal_among_few_distinct_rows_follows_the_literal_rules(seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 1 + seed % 4, (50, 2)).astype(float)
    y = np.where(random.random(50) < 0.3, random.integers(0, 3, 50), X.sum(axis=1) % 2).astype(int)
    y[:3], D, k, protect = (0, 1, 2), cdist(X, X), 1 + seed % 3, (2,) * (seed > 8)
    kept = kept_in_any_blocks(DROP3(k, protect=protect), X, y)
    assert kept == (literal.drop3(D, y, k, protect) or [0, 1, 2])
    kept = kept_in_any_blocks(ReducedNN("all", protect=protect), X, y)
    assert kept == (literal.reduced(D, y, range(50), "all", protect) or [0, 1, 2])
    kept = kept_in_any_blocks(ReducedNN("all", n_neighbors=k + 1, protect=protect), X, y)
    assert kept == (literal.reduced_by_vote(D, y, k + 1, protect) or [0, 1, 2])


@pytest.mark.parametrize("selector", [DROP3(), ReducedNN("all")], ids=repr)
@pytest.mark.parametrize("n_values", [1, 2])
def test_a_removal_updates_few_lists(selector, n_values, monkeypatch):
    updates, compact = [], associates.compact
    monkeypatch.setattr(associates, "compact", lambda *given: updates.append(compact(*given)))
    random = np.random.default_rng(0)
    with compiling(always=False):
        selector.fit(random.integers(0, n_values, (600, 2)), random.integers(0, 2, 600))
    assert 0 < len(updates) < 5 * 600


def test_selective_measures_no_copy(monkeypatch):
    sizes, pairwise = [], TrainingSet.pairwise
    monkeypatch.setattr(
        TrainingSet, "pairwise", lambda *given: sizes.append(found := pairwise(*given)) or found
    )
    assert len(SelectiveNN().fit(np.ones((2000, 2)), np.arange(2000) % 2).sample_indices_) == 1
    assert sum(block.size for block in sizes) < 50 * 2000


@pytest.mark.parametrize("identical", [False, True])
def test_a_first_search_builds_an_index_for_many_copies(identical, monkeypatch):
    break_even = BreakEven(None, 1.0)
    monkeypatch.setattr(tiers, "_forced", None)
    monkeypatch.setattr(automatic, "_TREE", break_even)
    X = np.ones((6000, 3)) if identical else np.random.default_rng(0).random((6000, 3))
    WilsonEditing().fit(X, np.arange(6000) % 2)
    assert break_even.is_past == identical
