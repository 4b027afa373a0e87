"""Every index and screen against an exhaustive float64 search."""

import itertools

import numpy as np
import pytest

from tests.reference import exhaustive
from tests.search import hard_data
from vecinos.metrics.dense import Norm
from vecinos.metrics.norms import Euclidean
from vecinos.metrics.registry import METRICS
from vecinos.runtime.tiers import compiling
from vecinos.search.bounds.planner import candidate_plans, make_plan
from vecinos.search.bounds.tile import TILES
from vecinos.search.dense.automatic import AutomaticIndex
from vecinos.search.dense.kdtree import TreeIndex
from vecinos.search.dense.products import ProductIndex
from vecinos.search.dense.scan import ScanIndex
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import NO_ROW, REMOVED, Skip, empty_heap, sort_heaps

BOUNDED = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine"]
# Around the edges of panels (8 to 64 rows), leaves (32, 256), groups (6) and blocks (192).
ROW_COUNTS = [1, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257, 513, 1100]
QUERY_COUNTS = [1, 5, 6, 7, 23, 70, 193]
WIDTHS = [1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 70]


def every_index(metric, rows, threads=1, tiles=None):
    yield ExhaustiveIndex(metric, rows)
    yield TreeIndex(metric, rows, threads)
    if ProductIndex.serves(metric):
        yield ProductIndex(metric, rows)
    # Claiming many rows brings in the projected screens.
    for _, plan in candidate_plans(metric, rows[:300], 10_000, 5):
        if tiles is None or plan.quick.tile in tiles:
            yield ScanIndex(metric, rows, plan._replace(queries_worth_refining=0), threads)


def assert_finds(index, queries, truth, k, **options):
    found = index.nearest(queries, k, **options)
    distances, rows = exhaustive.nearest(truth, k)
    np.testing.assert_array_equal(found.rows, np.where(np.isinf(distances), NO_ROW, rows))
    np.testing.assert_array_equal(found.distances, distances)


def assert_finds_within(index, queries, truth, radii, **options):
    found = np.full(truth.shape, np.nan)
    for balls in index.within(queries, radii, **options):
        found[np.repeat(balls.queries, balls.counts), balls.rows] = balls.distances
    np.testing.assert_array_equal(found, np.where(truth <= radii[:, None], truth, np.nan))


def true_distances(metric, queries, rows, p, weights):
    truth = exhaustive.distances(queries, rows, metric.name, p, weights)
    if metric.name not in ("minkowski", "haversine"):
        return truth
    # Two libraries' powers and sines differ in the last bits, and so would the order of near ties.
    own = metric.pairwise(queries, rows)
    np.testing.assert_allclose(own, truth, rtol=1e-11, atol=0 if p else 1e-7)
    return own


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", BOUNDED)
def test_nearest_rows_equal_an_exhaustive_search(name, kind):
    rng = np.random.default_rng(list(f"{name} {kind}".encode()))
    for dtype in (np.float32, np.float64) * 2:
        n_rows, n_queries, width = map(rng.choice, (ROW_COUNTS, QUERY_COUNTS, WIDTHS))
        rows, queries = hard_data.make(kind, rng, n_rows, n_queries, width, dtype)
        weights = rng.choice([0, 0.5, 1, 30], width) if rng.random() < 0.3 else None
        p = rng.choice([0.5, 1.5, 3, 7])
        metric = METRICS[name](width, p, weights)
        truth = true_distances(metric, queries, rows, p, weights)
        k, threads = min(n_rows, rng.choice([1, 3, 10, 33, 100])), int(rng.integers(1, 4))
        for index in every_index(metric, rows, threads):
            assert_finds(index, queries, truth, k, threads=threads)


def radii_on_the_edge(kind):
    rng = np.random.default_rng(list(kind.encode()))
    for name in ("euclidean", "manhattan", "cosine"):
        rows, queries = hard_data.make(kind, rng, 700, 30, rng.choice(WIDTHS), np.float32)
        truth = exhaustive.distances(queries, rows, name)
        # Each radius is a row's own distance: the edge, where a bound has no room for error.
        radii = np.sort(truth, axis=1)[np.arange(30), rng.choice([0, 5, 200], 30)]
        yield METRICS[name](rows.shape[1]), rows, queries, truth, radii


@pytest.mark.parametrize("kind", hard_data.KINDS)
def test_radius_queries_equal_an_exhaustive_search(kind):
    for metric, rows, queries, truth, radii in radii_on_the_edge(kind):
        for index in every_index(metric, rows):
            assert_finds_within(index, queries, truth, radii, threads=2)


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_refining_wide_rows_loses_none(name, kind):
    rows, queries = hard_data.make(kind, np.random.default_rng(5), 300, 20, 101, np.float32)
    metric, truth = METRICS[name](101), exhaustive.distances(queries, rows, name)
    plan = make_plan(metric, rows, 10_000, 5, lambda plan: plan.refinement)
    index = ScanIndex(metric, rows, plan._replace(queries_worth_refining=0), 1)
    assert_finds(index, queries, truth, 7, radius=np.sort(truth, axis=1)[:, 6])
    assert index._coded


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_products_in_float64_lose_none(name, kind, monkeypatch):
    monkeypatch.setattr("vecinos.search.dense.products.WIDEST_IN_FLOAT32", 0)
    monkeypatch.setattr("vecinos.search.dense.products._CELLS_AT_ONCE", 1)
    rows, queries = hard_data.make(kind, np.random.default_rng(5), 700, 20, 33, np.float64)
    index = ProductIndex(METRICS[name](33), rows)
    truth = exhaustive.distances(queries, rows, name)
    assert_finds(index, queries, truth, 7)
    assert_finds(index, queries, truth, 7, radius=np.sort(truth, axis=1)[:, 6])


def test_every_index_takes_rows_that_are_a_strided_view():
    rows, queries = hard_data.make("grid", np.random.default_rng(5), 600, 20, 9, np.float32)
    truth = exhaustive.distances(queries, rows[::2], "euclidean")
    for index in every_index(Euclidean(9), rows[::2]):
        assert_finds(index, queries, truth, 7)


@pytest.mark.parametrize("sampled_rows_are_near", [False, True])
def test_many_neighbours_from_a_guessed_radius(sampled_rows_are_near):
    rng = np.random.default_rng(6)
    rows, _ = hard_data.make("grid", rng, 4000, 1, 9, np.float32)
    if sampled_rows_are_near:  # so that every guess falls short
        rows[np.arange(4000) % 32 > 0] += 2
    queries, groups = rows[:600], rng.integers(0, 3, 4000)
    truth = exhaustive.distances(queries, rows, "euclidean")
    index = AutomaticIndex(Euclidean(9), rows)
    assert_finds(index, queries, truth, 150)
    assert index._thinned
    left_out = (groups[:600, None] == groups) | (truth > 2.5)
    options = {"skip": Skip(groups[:600], groups), "radius": 2.5, "threads": 2}
    assert_finds(index, queries, np.where(left_out, np.inf, truth), 150, **options)


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine", "manhattan"])
def test_the_same_bits_without_compiled_code(name, kind, monkeypatch):
    """Also where a search moves to compiled code halfway, as if it had turned out long."""
    monkeypatch.setattr("vecinos.search.dense.products._SCORES_AT_ONCE", 4000)
    monkeypatch.setattr("vecinos.search.exhaustive._PAIRS_AT_ONCE", 4000)
    rng = np.random.default_rng(list(kind.encode()))
    rows, queries = hard_data.make(kind, rng, 600, 40, 11, np.float32)
    metric, groups = METRICS[name](11), rng.integers(0, 3, 600)
    truth = exhaustive.distances(queries, rows, name)
    truth[groups[:40, None] == groups] = np.inf
    radii, skip = np.sort(truth, axis=1)[:, 100], Skip(groups[:40], groups)
    for index_class in [ExhaustiveIndex, ProductIndex][: 1 + ProductIndex.serves(metric)]:
        index = index_class(metric, rows)
        with compiling(always=False):
            for k in (1, 40, 500):
                assert_finds(index, queries, truth, k, skip=skip, threads=2)
            assert_finds_within(index, queries, truth, radii, skip=skip)

        for k, split in itertools.product((5, 50), (20, 300)):
            heap = empty_heap(np.full(40, np.inf), k, False, skip)
            with compiling(always=False):
                index_class(metric, rows[:split]).fill(queries, heap, 1)
            index_class(metric, rows[split:]).fill(queries, heap._replace(first_row=split), 1)
            sort_heaps(heap.distances, heap.rows)
            np.testing.assert_array_equal(heap.rows, exhaustive.nearest(truth, k)[1])


def test_more_ties_than_the_tree_can_shortlist():
    rows = np.array(list(itertools.product([-1.0, 1.0], repeat=10)))
    queries = np.vstack([np.zeros((2, 10)), rows[:3]])
    truth = exhaustive.distances(queries, rows, "euclidean")
    assert_finds(TreeIndex(Euclidean(10), rows, 1), queries, truth, 4)


@pytest.mark.parametrize("kind", ["gaussian", "grid", "duplicates"])
def test_rows_are_left_out_by_position_group_or_removal(kind):
    rng = np.random.default_rng(1)
    rows, _ = hard_data.make(kind, rng, 300, 1, 5, np.float32)
    truth = exhaustive.distances(rows, rows, "euclidean")
    everyone, groups = np.arange(300), rng.integers(0, 3, 300)
    tags = np.where(everyone < 295, REMOVED, everyone)
    exclusions = [
        (Skip(everyone), everyone[:, None] == everyone),
        (Skip(groups, groups), groups[:, None] == groups),
        (Skip(row_tags=tags), tags == REMOVED),
    ]
    for index in every_index(Euclidean(5), rows):
        for skip, left_out in exclusions:
            assert_finds(index, rows, np.where(left_out, np.inf, truth), 8, skip=skip)


@pytest.mark.parametrize("exponent", [-1000, -600, 600, 980])
@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_scales_whose_squares_leave_float64(name, exponent):
    rng = np.random.default_rng(2)
    rows, queries = hard_data.make("gaussian", rng, 400, 20, 9, np.float64)
    distances, nearest = exhaustive.nearest(exhaustive.distances(queries, rows, name), 5)
    scale = 2.0**exponent
    for index in every_index(METRICS[name](9), rows * scale):
        found = index.nearest(queries * scale, 5)
        np.testing.assert_array_equal(found.rows, nearest)
        unit = 1 if name == "cosine" else scale
        np.testing.assert_allclose(found.distances / unit, distances, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_haversine_across_the_poles_and_the_date_line(dtype):
    rng = np.random.default_rng(3)
    places = np.radians(rng.integers([-6, -12], [7, 13], (900, 2)) * 15).astype(dtype)
    metric = METRICS["haversine"](2)
    truth = true_distances(metric, places[:100], places, None, None)
    for index in every_index(metric, places):
        assert_finds(index, places[:100], truth, 40)


@pytest.mark.parametrize("n_queries", [1, 9, 400])
def test_threads_over_rows_and_over_queries(n_queries, monkeypatch):
    monkeypatch.setattr("vecinos.search.dense.scan._CELLS_WORTH_A_THREAD", 1)
    rng = np.random.default_rng(4)
    rows, queries = hard_data.make("grid", rng, 9000, n_queries, 10, np.float32)
    truth = exhaustive.distances(queries, rows, "euclidean")
    for index in every_index(Euclidean(10), rows, 3):
        for threads in (2, 5):
            assert_finds(index, queries, truth, 12, threads=threads)
            radius = np.sqrt(5.0)
            counts = sum(b.counts.sum() for b in index.within(queries, radius, threads=threads))
            assert counts == np.count_nonzero(truth <= radius)


@pytest.mark.parametrize("kind", hard_data.KINDS)
def test_indexes_that_numpy_has_built_lose_none(kind):
    for metric, rows, queries, truth, radii in radii_on_the_edge(kind):
        many = np.tile(queries, (3, 1)), np.tile(truth, (3, 1)), np.tile(radii, 3)
        with compiling(always=False):
            for index in every_index(metric, rows, tiles=TILES[Norm.EUCLIDEAN][:1]):
                assert_finds_within(index, *many)


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("width", [17, 64, 200, 400])
def test_rotated_screens_lose_no_row_on_the_edge(kind, width):
    rng = np.random.default_rng(list(kind.encode()))
    rows, queries = hard_data.make(kind, rng, 300, 12, width, np.float32)
    truth = exhaustive.distances(queries, rows, "euclidean")
    radii = np.sort(truth, axis=1)[np.arange(12), rng.choice([0, 5, 200], 12)]
    plans = [plan for _, plan in candidate_plans(Euclidean(width), rows, 10_000, 5)]
    rotated = [plan for plan in plans if plan.quick.projection.axes is not None]
    assert rotated
    for plan in rotated:
        axes = plan.quick.projection.axes.astype(np.float64)
        assert np.linalg.norm(axes, 2) < 1 + plan.quick.projection.sum_rounding
        assert_finds_within(ScanIndex(Euclidean(width), rows, plan, 1), queries, truth, radii)


def test_float32_rows_are_scaled_to_length_one_by_exact_division():
    rng = np.random.default_rng(7)
    rows = rng.standard_normal((20_000, 40)) * 10 ** rng.uniform(-44, 37, (20_000, 40))
    rows = np.vstack([rows, rng.integers(-3, 4, (20_000, 40)), rng.random((20_000, 40))])
    metric, rows = METRICS["cosine"](40), rows.astype(np.float32)
    with compiling(always=False):
        divided = metric.normalized(rows)
    np.testing.assert_array_equal(metric.normalized(rows), divided)
