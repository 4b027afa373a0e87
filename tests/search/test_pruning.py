"""That the fast paths are taken and do their job, by counting pairs rather than seconds."""

import numpy as np
import pytest

from tests.reference import exhaustive
from tests.search import hard_data
from vecinos.metrics.norms import Euclidean
from vecinos.metrics.registry import METRICS
from vecinos.runtime.target import TARGET
from vecinos.runtime.tiers import compiling
from vecinos.search.dense import automatic, scan
from vecinos.search.dense.automatic import AutomaticIndex
from vecinos.search.dense.kdtree import TreeIndex
from vecinos.search.dense.partition import partition
from vecinos.search.duplicates import distinct_rows, past_removed
from vecinos.search.heap import REMOVED, Skip, empty_heap


@pytest.fixture
def work(monkeypatch):
    """The pairs that fully planned scans have scored, and those that they verified in vain."""
    monkeypatch.setattr(automatic, "_QUERIES_WORTH_AN_INDEX", -np.inf)
    monkeypatch.setattr(automatic, "planning_cost", lambda n_rows, width: 0)
    monkeypatch.setattr(automatic, "queries_worth_boxes", lambda plan: 0)
    counts, scan_leaves = np.zeros(2, int), scan.scan_leaves

    def counting(*args):
        result = scan_leaves(*args)
        counts[:] += result[1:]
        return result

    monkeypatch.setattr(scan, "scan_leaves", counting)
    return counts


@pytest.mark.parametrize(
    "kind", ["gaussian", "offset", "tiny", "outliers", "log-normal", "far clusters"]
)
@pytest.mark.parametrize("name", ["euclidean", "manhattan"])
def test_screens_discard_nearly_every_pair(name, kind, work):
    rows, queries = hard_data.make(kind, np.random.default_rng(0), 20_000, 200, 24, np.float64)
    AutomaticIndex(METRICS[name](24), rows).nearest(queries, 5)
    assert work[0] > 0
    assert work[1] < 0.05 * 20_000 * 200


def test_far_blocks_are_not_scored(work):
    rows, queries = hard_data.make(
        "low rank", np.random.default_rng(0), 30_000, 500, 80, np.float32
    )
    AutomaticIndex(Euclidean(80), rows).nearest(queries, 5)
    assert 0 < work[0] < 0.1 * 30_000 * 500


def test_queries_unlike_the_rows_change_screens_and_stay_exact(work, monkeypatch):
    monkeypatch.setattr(scan, "_WORK_PER_CALL", 1 << 27)
    rng = np.random.default_rng(0)
    rows, queries = rng.standard_normal((30_000, 32)), 50 + rng.standard_normal((60, 32))
    found = AutomaticIndex(Euclidean(32), rows).nearest(queries, 3)
    truth = exhaustive.nearest(exhaustive.distances(queries, rows, "euclidean"), 3)
    np.testing.assert_array_equal(found.rows, truth[1])
    assert 0 < work[1] < 0.3 * 30_000 * 60


@pytest.mark.skipif(not TARGET.byte_products, reason="only integer screens are this loose")
def test_candidates_stop_waiting_under_a_loose_screen_and_none_is_lost(work, monkeypatch):
    monkeypatch.setattr(scan, "_WORK_PER_CALL", 1 << 27)
    batches, scan_leaves = [], scan.scan_leaves

    def noting(source, tree, block, screening, *others):
        batches.append(screening.waiting.batch)
        return scan_leaves(source, tree, block, screening, *others)

    monkeypatch.setattr(scan, "scan_leaves", noting)
    rng = np.random.default_rng(0)
    rows, queries = rng.standard_normal((30_000, 64)), rng.standard_normal((60, 64)) / 4
    rows[:300] *= 1e-3  # every query's nearest, too alike for bytes to tell apart
    rng.shuffle(rows)
    found = AutomaticIndex(Euclidean(64), rows).nearest(queries, 3)
    truth = exhaustive.nearest(exhaustive.distances(queries, rows, "euclidean"), 3)
    np.testing.assert_array_equal(found.rows, truth[1])
    assert batches[0] > 0
    assert batches[-1] == 0


def test_few_columns_get_the_tree():
    rows = np.random.default_rng(0).random((20_000, 3))
    index = AutomaticIndex(Euclidean(3), rows)
    found = index.nearest(rows[:1000], 3)
    assert isinstance(index._index, TreeIndex)
    assert found.rows[:, 0].tolist() == list(range(1000))


def test_many_small_searches_earn_an_index_and_then_a_plan(monkeypatch):
    # Boxes are a further step, which comes sooner on some CPUs.
    monkeypatch.setattr(automatic, "queries_worth_boxes", lambda plan: np.inf)
    rows = np.random.default_rng(0).random((20_000, 24))
    index, built = AutomaticIndex(Euclidean(24), rows), {}
    for row in range(400):
        assert index.nearest(rows[[row]], 1).rows == row
        built[index._index] = None
    assert [type(step).__name__ for step in built] == ["NoneType", "ScanIndex", "ScanIndex"]


def test_rows_are_sorted_into_boxes_only_for_many_queries():
    rows, queries = hard_data.make(
        "low rank", np.random.default_rng(0), 30_000, 3000, 80, np.float32
    )
    index = AutomaticIndex(Euclidean(80), rows)
    early = index.nearest(queries[:200], 5)
    assert index._index._boxes is None
    np.testing.assert_array_equal(index.nearest(queries, 5).rows[:200], early.rows)
    assert index._index._boxes


def test_identical_rows_are_indexed_once():
    rows = np.tile(np.eye(4), (25_000, 1))
    distinct, next_copy = distinct_rows(rows, np.ones(4))
    assert distinct.tolist() == [0, 1, 2, 3]
    assert next_copy[[0, 5, -1]].tolist() == [4, 9, 0]


def test_copies_are_found_in_sorted_rows_and_beside_ignored_columns():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.repeat(rng.random(2000), 100), rng.random(200_000)])
    assert len(distinct_rows(rows, np.array([1.0, 0.0]))[0]) == 2000
    assert len(distinct_rows(rows, np.zeros(2))[0]) == 1


def test_removed_copies_are_stepped_over():
    tags = np.array([0, 0, REMOVED, REMOVED, REMOVED, 5, REMOVED])
    heap = empty_heap(np.ones(100), 1, False, Skip(row_tags=tags))._replace(first_row=1)
    assert past_removed(np.array([1, 2, 3, 4, 5, 0]), heap).tolist() == [4, 4, 4, 4, 0, 0]


@pytest.mark.parametrize("keys", [np.arange(100_000), np.zeros(100_000), np.arange(100_000) % 3])
@pytest.mark.parametrize("is_compiled", [True, False])
def test_sorted_and_equal_keys_are_split_at_their_medians(keys, is_compiled):
    points = keys.astype(np.float64)[:, None]
    with compiling(always=is_compiled):
        tree = partition(points, np.arange(100_000), 32, 8, 2)
    assert sorted(tree.order) == list(range(100_000))
    leaves = slice(tree.n_leaves, tree.n_leaves + 100_000 // tree.leaf_size)
    assert (tree.high[leaves][:-1] <= tree.low[leaves][1:]).all()
