"""The screens of the mixed metrics: never a wrong answer, and few pairs measured in vain."""

import numpy as np
import pytest

from tests.reference import exhaustive
from tests.search.test_exactness import assert_finds_within
from vecinos import KNeighborsClassifier, NearestNeighbors
from vecinos.metrics.column_points import ColumnPoints
from vecinos.metrics.fitting import Distance
from vecinos.runtime.tiers import compiling
from vecinos.search import columnwise
from vecinos.search.bounds.planner import candidate_plans
from vecinos.search.choice import build_index
from vecinos.search.dense import automatic, scan
from vecinos.search.dense.products import ProductIndex
from vecinos.search.dense.scan import ScanIndex
from vecinos.search.exhaustive import ExhaustiveIndex
from vecinos.search.heap import Skip

NAMES = ["heom", "hvdm", "gower", "nan_euclidean", "hamming"]
KINDS = ["plain", "gaps", "mostly gaps", "gaps in queries", "weights", "huge", "tiny", "categories"]


def hard_table(name, kind, rng, n_rows=300, n_queries=40):
    """A fitted metric, its rows and their classes, and queries unlike any of them."""
    count = n_rows + n_queries
    numbers = rng.standard_normal((count, 6)) * [1, 1e-6, 1e6, 0, 0, 1] + [0, 1e3, 0, 7, 0, 0]
    numbers[:, 5] = numbers[:, 5].round()
    numbers[3, 2], numbers[5, 4] = 1e12, 1  # an outlier, and a column with one row apart
    numbers[n_rows::3] *= rng.choice([1, -3, 1e4], numbers[n_rows::3].shape)
    numbers *= {"huge": 1e280, "tiny": 1e-290}.get(kind, 1)
    codes = rng.integers(0, [1, 2, 5, 90], (count, 4)).astype(float)
    codes[n_rows::2] += rng.choice([0, 0, 100, 101], codes[n_rows::2].shape)  # unseen
    X = codes[:, :3] if kind == "categories" else np.column_stack([codes, numbers])
    if name != "hamming":
        share = {"plain": 0, "mostly gaps": 0.7}.get(kind, 0.1)
        X[
            rng.random(X.shape)
            < share * (np.arange(count)[:, None] >= n_rows * ("queries" in kind))
        ] = np.nan
    weights = np.append(1, rng.choice([0, 1e-3, 1, 40], 9)) if kind == "weights" else None
    categorical = None if name == "nan_euclidean" else list(range(min(4, X.shape[1])))
    y = rng.integers(rng.choice([2, 3, 50]), size=n_rows)
    distance = Distance(name, feature_weights=weights, categorical_features=categorical)
    metric = distance.fit(X[:n_rows], y)
    return metric, metric.prepare(X[:n_rows]), y, metric.prepare(X[n_rows:])


def points_for(metric, rows, queries):
    gaps = np.isnan(np.vstack([rows, queries[:, : rows.shape[1]]])).any(axis=0)
    return ColumnPoints(metric, rows, gaps)


def assert_bounds_every_pair(metric, rows, queries):
    points, truth = points_for(metric, rows, queries), metric.pairwise(queries, rows)
    pairs = np.argwhere(np.ones(truth.shape))
    measured = points.paired(points.normalized(queries), rows, np.ascontiguousarray(pairs))
    np.testing.assert_array_equal(measured, truth.ravel())

    bound, unit = points.lower_bound, points.lower_bound.factors.max()
    asked, _, allowance = points.query_coordinates(queries, np.arange(len(queries)))
    differences = asked[:, None] - points.coordinates(rows, np.arange(len(rows)))[0]
    lengths = np.linalg.norm(differences * (bound.factors / unit), bound.norm.order, axis=2)
    radii = np.hypot(truth, bound.floor) * bound.gain + bound.slack + np.c_[allowance]
    assert (lengths <= radii / unit * (1 + 1e-12)).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
def test_points_never_overstate_a_distance(name, kind):
    for seed in range(3):
        metric, rows, y, queries = hard_table(name, kind, np.random.default_rng(seed))
        assert_bounds_every_pair(metric, rows, queries)
        assert_bounds_every_pair(metric, np.vstack([rows[::7], queries]), rows[:40])
        for groups in None, y, np.arange(300) // 3:
            left_out, asked = metric.leaving_out(rows, y, groups)
            assert_bounds_every_pair(left_out, rows, asked[:60])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
def test_every_screen_finds_the_rows_on_the_edge_of_a_radius(name, kind):
    rng = np.random.default_rng(list(f"{name} {kind}".encode()))
    fitted, rows, y, new = hard_table(name, kind, rng)
    for metric, queries in (fitted, new), fitted.leaving_out(rows, y, None):
        queries, points = queries[:40], points_for(metric, rows, queries)
        truth = metric.pairwise(queries, rows)
        radii = np.sort(truth)[np.arange(40), rng.choice([0, 5, 100], 40)]
        plans = candidate_plans(points, rows, 10_000, 5)
        indexes = [ScanIndex(points, rows, plan, 1) for _, plan in plans]
        for index in indexes + [ProductIndex(points, rows)] * ProductIndex.serves(points):
            assert_finds_within(index, queries, truth, radii)
            np.testing.assert_array_equal(index.nearest(queries, 7), exhaustive.nearest(truth, 7))


def survey(name, missing, count=8000):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, [2, 4, 9, 300], (count, 4)), rng.normal(size=(count, 5))])
    y = (X[:, 1:3].sum(axis=1) + rng.normal(size=count) > 5).astype(int)
    X = X[:, 4:] if name == "nan_euclidean" else X.round() if name == "hamming" else X
    X[rng.random(X.shape) < missing * (name != "hamming")] = np.nan
    categorical = None if name == "nan_euclidean" else [0, 1, 2, 3]
    return X, y, {"metric": name, "categorical_features": categorical}


@pytest.fixture
def work(monkeypatch):
    """The pairs that scans have scored, and those that they verified in vain."""
    monkeypatch.setattr(automatic, "planning_cost", lambda n_rows, width: 0)
    counts, scan_leaves = np.zeros(2, int), scan.scan_leaves

    def counting(*args):
        result = scan_leaves(*args)
        counts[:] += result[1:]
        return result

    monkeypatch.setattr(scan, "scan_leaves", counting)
    return counts


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("name", NAMES)
def test_searches_and_leave_one_out_are_screened(name, missing, work):
    X, y, arguments = survey(name, missing)
    fitted = Distance(**arguments).fit(X, y)
    rows = fitted.prepare(X)
    for metric, queries in (fitted, rows), fitted.leaving_out(rows, y, None):
        for k in 5, 40:
            work[:], options = 0, {"skip": Skip(np.arange(500)), "threads": 2}
            found = build_index(metric, rows).nearest(queries[:500], k, **options)
            truth = ExhaustiveIndex(metric, rows).nearest(queries[:500], k, **options)
            np.testing.assert_array_equal(found, truth)
            assert work[0] > 0
            assert work[1] < 0.1 * 500 * len(rows)


def test_later_queries_may_lack_cells_that_every_row_has(work):
    X, y, arguments = survey("gower", 0)
    metric = Distance(**arguments).fit(X, y)
    index = build_index(metric, rows := metric.prepare(X))
    for queries in rows[:500], metric.prepare(survey("gower", 0.05)[0][:500]), rows[:500]:
        work[:], truth = 0, exhaustive.nearest(metric.pairwise(queries, rows), 3)
        np.testing.assert_array_equal(index.nearest(queries, 3), truth)
        assert work[0] > 0


def test_every_pair_is_measured_where_no_bound_prunes(work):
    X = np.random.default_rng(0).random((4000, 6))  # every row differs from every other everywhere
    found = NearestNeighbors(n_neighbors=2, metric="hamming").fit(X).kneighbors(X[:1000] + 1)
    assert (found[1] == [0, 1]).all()
    assert work[0] == 0


def test_a_job_that_compiles_nothing_builds_no_points(monkeypatch):
    monkeypatch.setattr(columnwise, "ColumnPoints", None)
    X, y, arguments = survey("hvdm", 0.05, 1500)
    with compiling(always=False):
        assert KNeighborsClassifier(**arguments).fit(X, y).score(None, y) > 0.6
