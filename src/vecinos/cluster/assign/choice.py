"""Choosing an assigner by the shape of the job and a sample of its rows."""

from collections.abc import Callable

from vecinos.cluster.assign.base import Assigner
from vecinos.cluster.assign.codes import Quantizer
from vecinos.cluster.assign.elkan import ElkanAssigner
from vecinos.cluster.assign.narrow import WIDEST, NarrowAssigner
from vecinos.cluster.assign.screened import ScreenedAssigner
from vecinos.cluster.assign.transposed import TransposedAssigner
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.integers import LANES
from vecinos.runtime.target import TARGET
from vecinos.runtime.threads import allowed_threads
from vecinos.search.bounds.planner import Plan, make_plan, plain_plan
from vecinos.search.bounds.screen import Screen

_WIDTH_WORTH_ELKAN = 128
_WIDEST_TRANSPOSED = 128
_MOST_TRANSPOSED = 12_000  # clusters × (columns + 8)
_CLUSTERS_WORTH_PROJECTING = 96
_PAIRS_WORTH_A_PLAN = 1 << 15
_PAIRS_WORTH_TWO_CODES = 1 << 22
_SCREENINGS = 4  # of a row, in a usual fit
_TRIAL_ROWS = 16
_ROWS_PER_SAMPLED = 32
_LEAST_SPREAD = 40  # in codes, along a column
_WIDEST_CODED = 1 << 20  # a sum of rounding errors fits 32 bits


def likely_assigner(n_clusters: int, width: int) -> type[Assigner]:
    if width <= WIDEST:
        return NarrowAssigner
    is_modest = width < _WIDEST_TRANSPOSED and n_clusters * (width + 8) <= _MOST_TRANSPOSED
    if is_modest and TARGET.short_products:
        return TransposedAssigner
    return ElkanAssigner if width >= _WIDTH_WORTH_ELKAN else ScreenedAssigner


def choose_assigner(sample: Array, centers: Floats, n_rows: int, spare_bytes: float) -> Assigner:
    """The likely one, unless it needs codes and they are too coarse for these rows."""
    n_clusters, kind = len(centers), likely_assigner(*centers.shape)
    if kind is NarrowAssigner:
        return NarrowAssigner()
    multiple = 1 if kind is TransposedAssigner else LANES
    quantizer = Quantizer.around(sample[: max(256, n_rows // _ROWS_PER_SAMPLED)], multiple)
    if kind is ScreenedAssigner or not _resolves(quantizer, sample[:_TRIAL_ROWS], centers):
        alone = _choose_screen(sample, n_rows, n_clusters, lambda plan: not plan.refinement)
        return ScreenedAssigner(alone)
    if kind is TransposedAssigner:
        return TransposedAssigner(quantizer)

    def suits(plan: Plan) -> bool:  # projecting a row must cost less than a few screenings
        return plan.quick.projection.axes is None or 4 * plan.quick.projection.width <= n_clusters

    screen, is_large = None, n_rows * n_clusters >= _PAIRS_WORTH_TWO_CODES
    if (is_large and n_clusters > _CLUSTERS_WORTH_PROJECTING) or not TARGET.short_products:
        screen = _choose_screen(sample, n_rows, n_clusters, suits)
    return ElkanAssigner(quantizer, screen, n_clusters, spare_bytes / n_rows)


def _resolves(quantizer: Quantizer, rows: Array, centers: Floats) -> bool:
    """Whether rounding is small beside the distance from most rows to their centres."""
    width = rows.shape[1]
    distances = Euclidean(width).pairwise(rows, centers).min(axis=1)
    is_resolved = distances > _LEAST_SPREAD * width**0.5 / quantizer.scale
    return width <= _WIDEST_CODED and 2 * int(is_resolved.sum()) > len(rows)


def _choose_screen(
    sample: Array, n_rows: int, n_clusters: int, suits: Callable[[Plan], bool]
) -> Screen:
    metric = Euclidean(sample.shape[1])
    if n_rows * n_clusters < _PAIRS_WORTH_A_PLAN:
        return plain_plan(metric, sample).quick
    k, screened = n_rows // n_clusters, _SCREENINGS * n_clusters
    return make_plan(metric, sample, n_rows, k, suits, screened, allowed_threads()).quick
