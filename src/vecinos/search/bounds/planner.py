"""Choosing a screen by trying each on a sample. The choice affects speed, never the answer."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from vecinos.metrics.dense import DenseMetric, Norm
from vecinos.metrics.norms import NAMED_POWERS
from vecinos.runtime.arrays import Array, Floats, as_floats, sample_of
from vecinos.runtime.target import TARGET
from vecinos.runtime.threads import serial_blas
from vecinos.search.bounds.projection import Projection, lengths
from vecinos.search.bounds.refinement import FINE_BYTES, FINE_SHORTS, REFINEMENTS_PER_VERIFICATION
from vecinos.search.bounds.screen import Screen
from vecinos.search.bounds.tile import TILES, Tile

TRIAL_QUERIES = 32
_BOX_WIDTH = 16
_PROJECTED_WIDTHS = (32, 48, 64, 96, 128)
_ROWS_WORTH_PROJECTING = 4096
_WIDTH_WORTH_REFINING = 96
_VERIFICATIONS_PER_ENCODING = 8  # for the same row
_JOINED_WIDTHS = (32, 48, 64, 96, 128, 160, 192, 256, 384, 512)
_JUDGED_CELLS = 1 << 20
_LOOSENESS = 1.05  # of a self-join's limits, over its course
_REFINING_COST, _REFINING_COLUMN_COST = 1200, 3.0  # in float32 multiply-adds
_SPARE_BYTES = 1 << 26
_SORTING_COST = 6000  # for a row, in float32 multiply-adds


class Plan(NamedTuple):
    quick: Screen
    careful: Screen  # for queries on which the quick one lets too much through
    boxes: Projection | None  # a few coordinates by which whole blocks can be passed over
    refinement: Screen | None = None  # for the candidates of the quick one
    queries_worth_refining: float = math.inf  # before so many, encoding the rows does not pay


def verification_cost(metric: DenseMetric) -> float:
    """The time to fetch and measure one pair in float64, in float32 multiply-adds."""
    return (450 + metric.column_cost * metric.n_columns) * TARGET.register_bytes / 32


def planning_sample(rows: Array) -> Array:
    return sample_of(rows, _sample_size(*rows.shape))


def _sample_size(n_rows: int, n_columns: int) -> int:
    return max(256, min(n_rows // 8, 2048, (1 << 21) // n_columns))


def planning_cost(n_rows: int, n_columns: int) -> int:
    """The cells that the plain plan scans in the time that it takes to make a better one."""
    return (1 << 26) + 2048 * _sample_size(n_rows, n_columns) * n_columns


def queries_worth_boxes(plan: Plan) -> float:
    """How many queries it takes for passing over blocks to repay sorting the rows into them."""
    return (_SORTING_COST + 32 * len(plan.quick.projection.center)) / plan.quick.cost


def plain_plan(metric: DenseMetric, rows: Array) -> Plan:
    """The screen that suits any data."""
    projection = Projection.around(metric, rows[:: max(1, len(rows) // 16)])
    screen = Screen(projection, TILES[projection.norm][-1])
    return Plan(screen, screen, None)


def make_plan(
    metric: DenseMetric,
    sample: Array,
    n_rows: int,
    k: int,
    suits: Callable[[Plan], bool] = lambda plan: True,
) -> Plan:
    """The screens that promise to find k neighbours soonest among `n_rows` like the sample."""
    options = [option for option in candidate_plans(metric, sample, n_rows, k) if suits(option[1])]
    return min(options, key=lambda option: option[0])[1]


def candidate_plans(
    metric: DenseMetric, sample: Array, n_rows: int, k: int
) -> Iterator[tuple[float, Plan]]:
    """A plan for each screen, with its estimated cost for a pair."""
    sample, n_columns = as_floats(sample), sample.shape[1]
    projection = Projection.around(metric, sample[:128])
    points = projection.of(sample, np.arange(len(sample)))
    # Axes are judged on rows that they were not fitted to.
    fitting, judging = points[: len(points) // 2], points[len(points) // 2 :]

    project = projection.norm == Norm.EUCLIDEAN and n_rows >= _ROWS_WORTH_PROJECTING
    widths = [width for width in _PROJECTED_WIDTHS if project and 2 * width <= projection.width]
    with serial_blas():
        axes = _leading_axes(fitting, max([_BOX_WIDTH, *widths]), projection.norm)
        projected = judging @ axes

    asked = projection.of_queries(sample, len(fitting) + np.arange(len(judging))[:TRIAL_QUERIES])[0]
    whole = _ProjectedSample(projection, judging, asked)

    def along(width: int) -> _ProjectedSample:
        kept = axes[:, :width]
        return _ProjectedSample(projection.along(kept), projected[:, :width], asked @ kept)

    rank = min(math.ceil(k * len(judging) / n_rows), len(judging) - 1)
    radii = np.partition(whole.distances, rank, axis=1)[:, rank, None]
    with serial_blas():
        boxes, *trials = map(along, [_BOX_WIDTH, *widths])
    boxes_prune = boxes.passing(radii) < 0.5
    scanned = 0.5 if boxes_prune else 1.0

    careful = Screen(projection, TILES[projection.norm][-1])
    verification = verification_cost(metric)
    fine, fine_slack = whole.screen(FINE_BYTES)
    for trial in (whole, *trials):
        for tile in TILES[projection.norm]:
            screen, slack = trial.screen(tile)
            plan = Plan(screen, careful, boxes.projection if boxes_prune else None)
            passing = trial.passing(radii + slack)
            yield scanned * screen.cost + passing * verification, plan
            if projection.norm == Norm.EUCLIDEAN and n_columns >= _WIDTH_WORTH_REFINING:
                effort = passing / REFINEMENTS_PER_VERIFICATION + whole.passing(radii + fine_slack)
                worth = _VERIFICATIONS_PER_ENCODING / max(passing - effort, 1e-12)
                plan = plan._replace(refinement=fine, queries_worth_refining=worth)
                yield scanned * screen.cost + effort * verification, plan


class JoinPlan(NamedTuple):
    quick: Screen
    fine: Screen  # over all columns, and precise enough to rank the candidates
    boxes: Projection


def join_sample(rows: Array) -> Array:
    """Its first `TRIAL_QUERIES` rows are those whose radii `join_plan` asks for."""
    return sample_of(rows, max(2 * TRIAL_QUERIES, min(len(rows) // 8, (1 << 23) // rows.shape[1])))


def join_plan(metric: DenseMetric, sample: Array, radii: Floats, n_rows: int) -> JoinPlan | None:
    """The quickest screens for a self-join, or None if none would prune or fit the memory."""
    projection = Projection.around(metric, sample[:128])
    points, bound = projection.of_queries(as_floats(sample), np.arange(len(sample)))
    judged = min(len(points) // 2, max(512, _JUDGED_CELLS // projection.width))
    widths = [width for width in _JOINED_WIDTHS if 4 * width <= 3 * projection.width]
    with serial_blas():
        axes = _leading_axes(points[judged:], max([_BOX_WIDTH, *widths]), projection.norm)
        projected = points[:judged] @ axes
    radii = (np.sqrt(radii) if bound.from_square else radii)[:, None] * bound.gain

    whole = _ProjectedSample(projection, points[:judged])
    trials = [
        _ProjectedSample(projection.along(axes[:, :width]), projected[:, :width])
        for width in widths
    ]
    boxes = _ProjectedSample(projection.along(axes[:, :_BOX_WIDTH]), projected[:, :_BOX_WIDTH])
    scanned = min(1.0, 0.1 + 3 * math.sqrt(boxes.passing(radii)))
    fine, fine_slack = whole.screen(FINE_SHORTS)
    if whole.passing(radii + fine_slack) > 2 * whole.passing(radii) + 1 / judged:
        return None
    refining = _REFINING_COST + _REFINING_COLUMN_COST * projection.width
    room = sample.itemsize * sample.shape[1] + _SPARE_BYTES / n_rows - 2 * projection.width
    options: list[tuple[float, Screen | None]]
    options = [(0.5 * scanned * projection.width + 0.02 * refining, None)]
    for trial, tile in product((whole, *trials), TILES[projection.norm][:-1]):
        screen, slack = trial.screen(tile)
        if screen.projection.width * np.dtype(tile.code).itemsize <= room:
            passing = trial.passing(_LOOSENESS * radii + slack) - 1 / judged  # less itself
            options.append((scanned * screen.cost + passing * refining, screen))
    quick = min(options, key=lambda option: option[0])[1]
    return None if quick is None else JoinPlan(quick, fine, boxes.projection)


class _ProjectedSample:
    """The distances from a few sampled rows to the rest, in one projection."""

    def __init__(self, projection: Projection, points: Array, queries: Array | None = None) -> None:
        self.projection, self.points = projection, points
        norm = NAMED_POWERS[projection.norm.order](projection.width)
        self.distances = norm.pairwise(
            points[:TRIAL_QUERIES] if queries is None else queries, points
        )

    @cached_property
    def _widest(self) -> float:
        return _nearly_largest(np.abs(self.points).max(axis=1), 0.995)

    def passing(self, radii: Floats) -> float:
        return float(np.count_nonzero(self.distances <= radii) / self.distances.size)

    def screen(self, tile: Tile) -> tuple[Screen, Floats]:
        """The screen at its best scale, and about how much it adds to each query's radius."""
        projection, order = self.projection, self.projection.norm.order
        if not tile.level:
            noise = math.sqrt(8 * projection.sum_rounding) if tile.multiplies else 3e-6
            sizes = lengths(self.points[:TRIAL_QUERIES], projection.norm)
            return Screen(projection, tile), noise * sizes[:, None]

        # Codes must reach nearly every coordinate, and scores nearly every distance. Wide codes
        # can afford room for rows beyond the sample.
        room = 1.0 if tile.code is np.int8 else 4.0
        widest = room * self._widest
        if tile.multiplies:
            farthest = room * 1.04 * _nearly_largest(self.distances, 0.9995)
            unit = max(widest / tile.level, farthest / math.sqrt(2 * tile.ceiling))
        elif tile is FINE_SHORTS:
            unit = max(widest / tile.level, _nearly_largest(self.distances, 0.9995) / 2**15)
        else:  # a sum of differences stops at the ceiling, so only near rows need to fit
            unit = max(widest / tile.level, _nearly_largest(self.distances, 0.9) / tile.ceiling)
        unit = unit or 1.0
        error = unit / 2 * (projection.width / (order + 1)) ** (1 / order)  # of uniform rounding
        return Screen(projection.zoomed(1 / unit), tile), np.full((1, 1), 2.1 * error)


def _nearly_largest(values: Array, share: float) -> float:
    rank = int(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def _leading_axes(points: Array, count: int, norm: Norm) -> Array:
    """Orthonormal axes along which the points spread most: principal components, or columns."""
    width = points.shape[1]
    count = min(count, width)
    if norm != Norm.EUCLIDEAN:
        widest = np.argsort(-np.abs(points).sum(axis=0))[:count]
        return np.asarray(np.arange(width)[:, None] == widest, np.float32)

    # Far rows are pulled in, so that one outlier does not claim an axis.
    size = lengths(points, Norm.EUCLIDEAN)
    typical = max(2 * float(np.median(size)), 1e-6) if len(size) else 1.0
    points = (points / np.maximum(size, typical)[:, None]).astype(np.float32)
    span = np.eye(width) if width <= 2 * count else _leading_span(points, count)
    inside = (points @ span.astype(np.float32)).astype(np.float64)
    rotation = np.linalg.eigh(inside.T @ inside)[1]
    return np.asarray(span @ rotation[:, ::-1][:, :count], np.float32)


def _leading_span(points: Array, count: int) -> Floats:
    """An orthonormal basis of about the leading components, by subspace iteration."""
    span = points.T @ np.random.default_rng(0).standard_normal((len(points), count), np.float32)
    return np.asarray(np.linalg.qr((points.T @ (points @ span)).astype(np.float64))[0])
