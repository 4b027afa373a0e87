"""The self-join against an exhaustive float64 search, and the work that it saves."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vecinos
from tests.reference import exhaustive
from tests.search import hard_data
from vecinos.metrics.registry import METRICS
from vecinos.search.bounds import planner
from vecinos.search.bounds.tile import TILES
from vecinos.search.dense import automatic, join
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import Skip


def every_join(metric, rows, k, radii, threads):
    """With each tile, on all columns and on a few, however badly that suits the rows."""
    projection = planner.Projection.around(metric, rows[:128])
    points = projection.of(rows, np.arange(len(rows)))
    whole = planner._ProjectedSample(projection, points, points[:32])
    few = whole.along_leading_axes(points, [3], 1)[1]
    fine = whole.screen(planner.FINE_SHORTS)[0]
    for tile in TILES[projection.norm][:-1]:
        for trial in whole, few:
            plan = planner.JoinPlan(trial.screen(tile)[0], fine, few.projection)
            usual = ExhaustiveIndex(metric, rows)
            yield join.JoinedIndex(usual, plan, k, radii, threads, lambda share: None)


@pytest.mark.parametrize("kind", hard_data.KINDS)
@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cosine"])
def test_neighbours_and_radii_equal_an_exhaustive_search(name, kind):
    rng = np.random.default_rng(list(f"{name} {kind}".encode()))
    count, width = rng.choice([40, 257, 700, 1100]), rng.choice([8, 17, 70])
    rows, _ = hard_data.make(kind, rng, count, 1, width, np.float32)
    weights = rng.choice([0, 0.5, 1, 30], width) if rng.random() < 0.3 else None
    metric, everyone = METRICS[name](width, weights=weights), np.arange(count)
    truth = exhaustive.distances(rows, rows, name, weights=weights)
    k, threads = int(rng.choice([1, 5, 35])), int(rng.integers(1, 4))

    others = exhaustive.nearest(np.where(np.eye(count), np.inf, truth), k)
    with_themselves = exhaustive.nearest(truth[::3], k + 1)
    for index in every_join(metric, rows, k + 1, np.full(count, np.inf), threads):
        found = index.nearest(everyone, k, threads=threads, skip=Skip(everyone))
        assert_array_equal(found, others)
        assert_array_equal(index.nearest(everyone[::3], k + 1), with_themselves)

    # Each radius is a row's own distance: the edge, where a bound has no room for error.
    radii = np.sort(truth, axis=1)[everyone, rng.choice([0, 5, 38], count)]
    for index in every_join(metric, rows, 0, radii, threads):
        found, offers = np.full(truth.shape, np.inf), 0
        for balls in index.within(everyone, radii, threads=threads):
            found[np.repeat(balls.queries, balls.counts), balls.rows] = balls.distances
            offers += len(balls.rows)
        assert_array_equal(found, np.where(truth <= radii[:, None], truth, np.inf))
        assert offers == np.isfinite(found).sum()


@pytest.fixture
def work(monkeypatch):
    """The pairs that joins have scored, those refined, and the rows searched in the usual way."""
    monkeypatch.setattr(automatic, "_CELLS_WORTH_A_JOIN", 0)
    counts, kernel, fill = np.zeros(3, int), join.join_leaves, automatic.AutomaticIndex.fill

    def counting(*args):
        result = kernel(*args)
        counts[:2] += result[1:]
        return result

    def usual(index, queries, *args):
        counts[2] += len(queries)
        fill(index, queries, *args)

    monkeypatch.setattr(join, "join_leaves", counting)
    monkeypatch.setattr(automatic.AutomaticIndex, "fill", usual)
    return counts


ROWS = np.random.default_rng(0).standard_normal((6000, 24), np.float32)
CLASSES = ROWS[:, 0] > 0
JOBS = {
    "others": lambda: vecinos.NearestNeighbors(n_jobs=1).fit(ROWS).kneighbors(),
    "a copy": lambda: vecinos.NearestNeighbors(n_jobs=1).fit(ROWS).kneighbors(ROWS.copy()),
    "radius": lambda: (
        vecinos.NearestNeighbors(radius=3.5, n_jobs=1).fit(ROWS).radius_neighbors_graph().indices
    ),
    "leave-one-out": lambda: (
        vecinos.KNeighborsClassifier(include_ties=True, n_jobs=1).fit(ROWS, CLASSES).predict(None)
    ),
    "choosing k": lambda: (
        vecinos.choose_n_neighbors(
            vecinos.KNeighborsClassifier(n_jobs=1), ROWS, CLASSES, [1, 7]
        ).errors
    ),
    "editing": lambda: vecinos.WilsonEditing(n_jobs=1).fit(ROWS, CLASSES).sample_indices_,
}


@pytest.mark.parametrize("job", JOBS)
def test_a_search_of_the_fitted_rows_scores_each_pair_once(job, work, monkeypatch):
    monkeypatch.setattr("vecinos.neighbors.source.SLOTS_AT_ONCE", 10_000)
    joined, pairs = JOBS[job](), len(ROWS) ** 2
    scored, refined, searched_again = work
    assert 0 < scored < 0.55 * pairs
    assert refined < 0.05 * pairs
    assert searched_again < 0.02 * len(ROWS)
    monkeypatch.setattr(automatic, "_CELLS_WORTH_A_JOIN", np.inf)
    assert_array_equal(joined, JOBS[job]())


def test_other_rows_of_the_same_shape_are_not_joined(work):
    queries = ROWS.copy()
    queries[-1, -1] += 1
    assert vecinos.NearestNeighbors().fit(ROWS).kneighbors(queries)[0][-1, 0] == pytest.approx(1)
    assert work[0] == 0


def test_rows_that_no_integer_screen_tells_apart_are_not_joined(work):
    rows, _ = hard_data.make("far clusters", np.random.default_rng(0), 6000, 1, 24, np.float64)
    vecinos.NearestNeighbors().fit(rows).kneighbors()
    assert work[0] == 0
