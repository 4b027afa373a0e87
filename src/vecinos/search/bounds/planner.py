"""Choosing a screen by trying each on a sample. The choice affects speed, never the answer."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.fft import dct

from vecinos.metrics.dense import DenseMetric, Norm
from vecinos.metrics.norms import NAMED_POWERS
from vecinos.runtime.arrays import Array, Floats, as_floats, sample_of
from vecinos.runtime.target import TARGET
from vecinos.runtime.threads import map_chunks, map_items, serial_blas
from vecinos.search.bounds.projection import Projection, lengths
from vecinos.search.bounds.refinement import FINE_BYTES, FINE_SHORTS, REFINEMENTS_PER_VERIFICATION
from vecinos.search.bounds.screen import Screen
from vecinos.search.bounds.tile import TILES, Tile

TRIAL_QUERIES = 32
_BOX_WIDTH = 16
_PROJECTED_WIDTHS = (32, 64, 96, 128, 192)
_WIDEST_ROTATED = 256
_ROWS_WORTH_PROJECTING = 4096
_WIDTH_WORTH_REFINING = 96
_VERIFICATIONS_PER_ENCODING = 8  # for the same row
_JOINED_WIDTHS = (32, 64, 96, 128, 192, 256, 384, 512)
_JUDGED_CELLS = 1 << 20
_LOOSENESS = 1.05  # of a self-join's limits, over its course
_REFINING_COST, _REFINING_COLUMN_COST = 1200, 6.0  # in float32 multiply-adds
_SPARE_BYTES = 1 << 27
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
    n_queries: float = math.inf,
    threads: int = 1,
) -> Plan:
    """The screens that promise to find k neighbours soonest among `n_rows` like the sample."""
    options = candidate_plans(metric, sample, n_rows, k, n_queries, threads)
    return min((option for option in options if suits(option[1])), key=lambda option: option[0])[1]


def candidate_plans(
    metric: DenseMetric,
    sample: Array,
    n_rows: int,
    k: int,
    n_queries: float = math.inf,
    threads: int = 1,
) -> Iterator[tuple[float, Plan]]:
    """A plan for each screen, with its estimated cost for a pair."""
    sample, n_columns = as_floats(sample), sample.shape[1]
    projection = Projection.around(metric, sample[:128])
    points = projection.of_all(sample, threads)
    # Axes are judged on rows that they were not fitted to.
    fitting, judging = points[: len(points) // 2], points[len(points) // 2 :]
    asked = projection.of_queries(sample, len(fitting) + np.arange(len(judging))[:TRIAL_QUERIES])[0]

    project = projection.norm == Norm.EUCLIDEAN and n_rows >= _ROWS_WORTH_PROJECTING
    widths = [width for width in _PROJECTED_WIDTHS if project and 2 * width <= projection.width]
    # Scanning fewer columns must more than repay projecting the rows.
    share = 1 / projection.width + TILES[projection.norm][0].speed / n_queries
    widths = [width for width in widths if width * share < 0.8]
    rotate = project and _BOX_WIDTH < projection.width <= _WIDEST_ROTATED
    with serial_blas():
        whole = _ProjectedSample(projection, judging, asked)
        boxes, *trials = whole.along_leading_axes(fitting, widths, threads)
        trials += [whole.rotated()] if rotate else []
    rank = min(math.ceil(k * len(judging) / n_rows), len(judging) - 1)
    radii = np.partition(whole.distances, rank, axis=1)[:, rank, None]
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
            cost = scanned * screen.cost + screen.projection.cost / n_queries
            yield cost + passing * verification, plan
            if projection.norm == Norm.EUCLIDEAN and n_columns >= _WIDTH_WORTH_REFINING:
                effort = passing / REFINEMENTS_PER_VERIFICATION + whole.passing(radii + fine_slack)
                worth = _VERIFICATIONS_PER_ENCODING / max(passing - effort, 1e-12)
                plan = plan._replace(refinement=fine, queries_worth_refining=worth)
                yield cost + effort * verification, plan


class JoinPlan(NamedTuple):
    quick: Screen
    fine: Screen  # over all columns, and precise enough to rank the candidates
    boxes: Projection


def join_plan(
    metric: DenseMetric, rows: Array, k: int, radii: Floats, threads: int
) -> JoinPlan | None:
    """The quickest screens for a self-join, or None if none would prune or fit the memory.

    k counts the row itself, and is 0 where only the radii limit a search.
    """
    n_rows, width = rows.shape
    sample = sample_of(rows, max(2 * TRIAL_QUERIES, min(n_rows // 8, (1 << 23) // width)))
    projection = Projection.around(metric, sample[:128])
    points = projection.of_all(as_floats(sample), threads)
    asked, bound = projection.of_queries(as_floats(sample), np.arange(TRIAL_QUERIES))
    judged = min(len(points) // 2, max(512, _JUDGED_CELLS // projection.width))
    widest = max(min(0.75 * projection.width, 256), projection.width / 3)
    widths = [width for width in _JOINED_WIDTHS if width <= widest]
    radii = sample_of(radii, TRIAL_QUERIES)
    radii = (np.sqrt(radii) if bound.from_square else radii)[:, None] * bound.gain
    with serial_blas():
        whole = _ProjectedSample(projection, points[:judged], asked)
        boxes, *trials = whole.along_leading_axes(points[judged:], widths, threads)
        if k:
            rank = min(math.ceil(k * len(points) / n_rows), len(points) - 1)
            distances = np.hstack(
                map_chunks(lambda part: whole.to(points[part]), len(points), judged, threads)
            )
            radii = np.minimum(radii, np.partition(distances, rank, axis=1)[:, rank, None])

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
        if screen.projection.width * np.dtype(tile.code).itemsize + screen.bytes_per_query <= room:
            passing = trial.passing(_LOOSENESS * radii + slack) - 1 / judged  # less itself
            options.append((scanned * screen.cost + passing * refining, screen))
    quick = min(options, key=lambda option: option[0])[1]
    return None if quick is None else JoinPlan(quick, fine, boxes.projection)


class _ProjectedSample:
    """The distances from a few sampled rows to the rest, in one projection."""

    def __init__(self, projection: Projection, points: Array, queries: Array) -> None:
        self.projection, self.points, self.queries = projection, points, queries
        self.distances = self.to(points)

    def to(self, points: Array) -> Floats:
        """The queries' distances to some points, as nearly as a trial needs them."""
        if (norm := self.projection.norm) != Norm.EUCLIDEAN:
            return NAMED_POWERS[norm.order](points.shape[1]).pairwise(self.queries, points)
        ours, theirs = self.queries.astype(np.float64), points.astype(np.float64)
        squares = lengths(ours, norm)[:, None] ** 2 + lengths(theirs, norm) ** 2
        return np.asarray(np.sqrt(np.abs(squares - 2 * ours @ theirs.T)))

    def along_leading_axes(
        self, fitting: Array, widths: list[int], threads: int
    ) -> list["_ProjectedSample"]:
        """The sample along the axes of the boxes, and then along so many axes, rotated."""
        axes = _leading_axes(fitting, max([_BOX_WIDTH, *widths]), self.projection.norm, threads)
        parts = axes, _product(self.points, axes, threads), self.queries @ axes

        def along(width: int) -> _ProjectedSample:
            kept = [part[:, :width] for part in parts]
            own, points, queries = kept if width == _BOX_WIDTH else map(_rotated, kept)
            return _ProjectedSample(self.projection.along(own), points, queries)

        return map_items(along, [_BOX_WIDTH, *widths], threads)

    def rotated(self) -> Self:
        parts = np.eye(self.projection.width), self.points, self.queries
        axes, points, queries = map(_rotated, parts)
        return type(self)(self.projection.along(axes), points, queries)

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


def _rotated(points: Array) -> Array:
    """The points after an orthogonal map that spreads each coordinate over all of them.

    The widest coordinate sets the step of integer codes, so even ranges make it finer.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], points.shape[1])
    return np.asarray(dct(points * signs, norm="ortho", overwrite_x=True), np.float32)


def _product(a: Array, b: Array, threads: int) -> Array:
    return np.vstack(map_chunks(lambda part: a[part] @ b, len(a), -(-len(a) // threads), threads))


def _leading_axes(points: Array, count: int, norm: Norm, threads: int) -> Array:
    """Orthonormal axes along which the points spread most: principal components, or columns."""
    width = points.shape[1]
    count = min(count, width)
    if norm != Norm.EUCLIDEAN:
        widest = np.argsort(-np.abs(points).sum(axis=0))[:count]
        return np.asarray(np.arange(width)[:, None] == widest, np.float32)

    # Far rows are pulled in, so that one outlier does not claim an axis.
    size = lengths(points, Norm.EUCLIDEAN)
    typical = max(2 * float(np.median(size)), 1e-6) if len(size) else 1.0
    points = points / np.maximum(size, typical).astype(np.float32)[:, None]
    span = None
    if width > 2.5 * count:  # one step of subspace iteration
        start = np.random.default_rng(0).random((len(points), count), np.float32) - 0.5
        inside = _product(points, _product(points.T, start, threads), threads)
        span = np.linalg.qr(_product(points.T, inside, threads).astype(np.float64))[0]
        points = _product(points, span.astype(np.float32), threads)
    scatter = _product(points.T, points, threads).astype(np.float64)
    axes = np.linalg.eigh(scatter)[1][:, ::-1][:, :count]
    return np.asarray(axes if span is None else span @ axes, np.float32)
