"""Which kernel assigns dense rows, and what is kept between steps. It affects only speed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.cluster.assign.codes import Codes, Grid, as_panels
from vecinos.cluster.assign.elkan import assign_elkan
from vecinos.cluster.assign.hamerly import Centres
from vecinos.cluster.assign.narrow import WIDEST, assign_narrow
from vecinos.cluster.assign.screened import PackedCentres, assign_screened
from vecinos.cluster.assign.transposed import assign_transposed, in_whole_groups
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Array, Floats, as_floats
from vecinos.runtime.integers import LANES
from vecinos.runtime.target import TARGET
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.planner import Plan, make_plan, plain_plan
from vecinos.search.bounds.screen import SHORTS, Screen

_WIDTH_WORTH_ELKAN = 48
_WIDEST_TRANSPOSED = 96
_MOST_TRANSPOSED = 6000  # clusters × (columns + 8)
_CLUSTERS_WORTH_PROJECTING = 96
_PAIRS_WORTH_A_PLAN = 1 << 15
_PAIRS_WORTH_TWO_CODES = 1 << 22
_PAIR_COST, _PAIR_COLUMN_COST = 1000, 2.5  # of measuring codes, in float32 multiply-adds
_TRIAL_ROWS = 16
_ROWS_PER_SAMPLED = 32
_LEAST_SPREAD = 40  # in codes, along a column
_WIDEST_CODED = 1 << 20  # a sum of rounding errors fits 32 bits
_BYTES_A_ROW = 44  # for Hamerly's bounds, and beside a row's codes

NARROW = BreakEven(assign_narrow, 1.0)
TRANSPOSED = BreakEven(assign_transposed, 4.0)  # with the kernels of codes
SCREENED = BreakEven(assign_screened, 4.0)  # with the screen's own kernels
ELKAN = BreakEven(assign_elkan, 6.0)


class Ready(NamedTuple):
    """Centres in the forms that a strategy takes."""

    exact: Centres
    packed: PackedCentres | None = None
    codes: Codes | None = None
    compiled: bool = True


class Strategy(NamedTuple):
    """Narrow rows need no screen or grid. Elkan's bounds need a grid, and may add a screen."""

    screen: Screen | None = None
    grid: Grid | None = None
    bytes_a_row: int = _BYTES_A_ROW
    elkan_bytes_a_row: int = 0  # beyond those; 0 without Elkan's bounds
    bound_type: type = np.uint16
    rivals_worth_a_screen: int = 0

    def encode(self, exact: Centres) -> Ready:
        values, count = as_floats(exact.values), len(exact.values)
        codes = self.grid.encode(values, -1.0) if self.grid else None
        if self.screen:
            packed, quantiser = self.screen.pack(values, np.arange(count), 1), self.screen.quantiser
        elif codes and self.elkan_bytes_a_row:
            packed, quantiser = as_panels(codes), SHORTS
        else:
            return Ready(exact, None, codes and in_whole_groups(codes))
        padding = np.zeros_like(packed.panels.bias)
        padding[count:] = quantiser.ceiling
        return Ready(exact, PackedCentres(packed, padding), codes)


def likely_kernels(n_clusters: int, width: int) -> BreakEven:
    if width <= WIDEST:
        return NARROW
    is_modest = width < _WIDEST_TRANSPOSED and n_clusters * (width + 8) <= _MOST_TRANSPOSED
    if is_modest and TARGET.integer_products:
        return TRANSPOSED
    return ELKAN if width >= _WIDTH_WORTH_ELKAN else SCREENED


def choose_strategy(sample: Array, centres: Floats, n_rows: int, spare_bytes: float) -> Strategy:
    (n_clusters, width), kernels = centres.shape, likely_kernels(*centres.shape)
    if kernels is NARROW:
        return Strategy()
    grid = Grid.around(
        sample[: max(256, n_rows // _ROWS_PER_SAMPLED)], 1 if kernels is TRANSPOSED else LANES
    )
    if kernels is SCREENED or not _resolves(grid, sample[:_TRIAL_ROWS], centres):
        alone = _choose_screen(sample, n_rows, n_clusters, lambda plan: not plan.refinement)
        return Strategy(alone, None, _BYTES_A_ROW + alone.bytes_per_query)
    if kernels is TRANSPOSED:
        return Strategy(None, grid, _BYTES_A_ROW + 4 * grid.depth)

    screen, cost, basic, extra = None, width / SHORTS.speed, _BYTES_A_ROW + 4 * grid.depth, 0
    is_large = n_rows * n_clusters >= _PAIRS_WORTH_TWO_CODES
    if (is_large and n_clusters > _CLUSTERS_WORTH_PROJECTING) or not TARGET.integer_products:

        def suits(plan: Plan) -> bool:  # projecting a row must cost less than a few screenings
            return (
                plan.quick.projection.axes is None or 4 * plan.quick.projection.width <= n_clusters
            )

        screen = _choose_screen(sample, n_rows, n_clusters, suits)
        cost, basic, extra = screen.cost, _BYTES_A_ROW + screen.bytes_per_query, 4 * grid.depth
    padded = -(-n_clusters // 64) * 64
    bound_bytes = 2 if n_rows * (basic + extra + 2 * padded) <= spare_bytes else 1
    bound_type = np.uint16 if bound_bytes == 2 else np.uint8
    rivals = 3 + int(n_clusters * cost / (_PAIR_COST + _PAIR_COLUMN_COST * width))
    return Strategy(screen, grid, basic, extra + bound_bytes * padded, bound_type, rivals)


def _resolves(grid: Grid, rows: Array, centres: Floats) -> bool:
    """Whether rounding is small beside the distance from most rows to their centres."""
    width = rows.shape[1]
    distances = Euclidean(width).pairwise(rows, centres).min(axis=1)
    is_resolved = distances > _LEAST_SPREAD * width**0.5 / grid.scale
    return width <= _WIDEST_CODED and 2 * int(is_resolved.sum()) > len(rows)


def _choose_screen(
    sample: Array, n_rows: int, n_clusters: int, suits: Callable[[Plan], bool]
) -> Screen:
    metric = Euclidean(sample.shape[1])
    if n_rows * n_clusters < _PAIRS_WORTH_A_PLAN:
        return plain_plan(metric, sample).quick
    return make_plan(metric, sample, n_rows, n_rows // n_clusters, suits).quick
