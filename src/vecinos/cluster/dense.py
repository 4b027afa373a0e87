"""Dense rows for k-means, in memory or mapped from a file."""

from typing import NamedTuple

import numpy as np

from vecinos.cluster.blocks import NO_BAN, Block, Layout, squared_rounding
from vecinos.cluster.elkan import LowerBounds, assign_elkan, zero_bounds
from vecinos.cluster.exhaustive import nearest_centres, seconds_to_assign
from vecinos.cluster.hamerly import Bounds, Centres, fill_drift, list_unsettled
from vecinos.cluster.narrow import SCRATCH, WIDEST, assign_narrow
from vecinos.cluster.screened import PackedCentres, assign_screened
from vecinos.cluster.squares import fill_squared_distances
from vecinos.cluster.sums import NO_CLUSTER, Moves, Sums, move_rows
from vecinos.metrics.angular import Cosine
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats, is_memory_mapped, sample_of
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.planner import Plan, make_plan, plain_plan, planning_sample
from vecinos.search.bounds.screen import EncodedQueries, Screen
from vecinos.search.bounds.tile import GROUP

_CELLS_PER_BLOCK = 1 << 19
_WORK_PER_BLOCK = 1 << 32  # cells × clusters: Ctrl-C waits for a block
_SPARE_BYTES = 1 << 27  # for bounds and codes, beside half the size of data held in memory
_WIDTH_WORTH_ELKAN = 48
_PAIRS_WORTH_A_PLAN = 1 << 15

_NARROW = BreakEven(assign_narrow, 1.0)
_SCREENED = BreakEven(assign_screened, 4.0)  # with the screen's own kernels
_ELKAN = BreakEven(assign_elkan, 6.0)


class DenseLayout(Layout):
    """Rows are assigned in NumPy until compiling pays, and then with bounds and a screen."""

    def __init__(self, rows: Array, spherical: bool, n_clusters: int, share: float) -> None:
        width = rows.shape[1]
        self.rows, self.spherical = rows, spherical
        # Each block costs some calls from Python, so wide rows get more cells if there are plenty.
        cells = max(_CELLS_PER_BLOCK, min(2048 * width, rows.size // 16, 4 * _CELLS_PER_BLOCK))
        cells = min(cells, _WORK_PER_BLOCK // n_clusters)
        self.rows_per_block = max(64, cells // max(width, 16))
        self._unit_weights = np.ones(width)
        self._n_clusters = n_clusters
        self._budget = share * _SPARE_BYTES + (0 if is_memory_mapped(rows) else rows.nbytes // 2)
        self._use_screen(None)
        self._kernels = _ELKAN if self.uses_elkan else _SCREENED if width > WIDEST else _NARROW

    def _use_screen(self, screen: Screen | None) -> None:
        """Share out the memory. Blocks past the budget keep only their labels between steps."""
        (n_rows, width), first = self.rows.shape, self.convert(self.rows[:1])
        copied = 0 if np.may_share_memory(first, self.rows) else first.nbytes
        per_row = 16 + copied + (20 + screen.bytes_per_query if screen else 0)
        self.screen, self.rows_remembered = screen, self._budget // per_row
        per_row += 4 * (self._n_clusters + 64)
        self.uses_elkan = width >= _WIDTH_WORTH_ELKAN and n_rows * per_row <= self._budget

    def _choose_screen(self) -> Screen:
        (n_rows, width), n_clusters = self.rows.shape, self._n_clusters
        metric = Euclidean(width)
        if n_rows * n_clusters < _PAIRS_WORTH_A_PLAN:
            return plain_plan(metric, self.convert(sample_of(self.rows, 16))).quick
        sample = self.convert(planning_sample(self.rows))

        def suits(plan: Plan) -> bool:
            # Elkan's bounds are only worth keeping if they are tight: with scores of 32 bits.
            tight = plan.quick.quantiser.lane_bytes == 4
            return not plan.refinement and (tight or width < _WIDTH_WORTH_ELKAN)

        return make_plan(metric, sample, n_rows, n_rows // n_clusters, suits).quick

    def convert(self, rows: Array) -> Array:
        if self.spherical:
            rows = Cosine(rows.shape[1]).normalised(rows)
        return as_floats(rows)

    def block(self, part: slice, weights: Floats, labels: Array) -> Block:
        return DenseBlock(self, part, weights, labels)

    def prepare(self, centres: Floats, previous: Floats | None) -> "_Ready":
        count, width = centres.shape
        margin = 1 + (width + 16) * 2.0**-51
        exact = Centres(centres, self._unit_weights, np.zeros(count), np.zeros(count), margin)
        if not self._kernels.is_reached(seconds_to_assign(len(self.rows), width, count)):
            return _Ready(exact, None, compiled=False)
        if previous is not None:
            fill_drift(previous, exact)
        if width > WIDEST and not self.screen:
            self._use_screen(self._choose_screen())
        if not self.screen:
            return _Ready(exact, None)
        packed = self.screen.pack(as_floats(centres), np.arange(count), 1)
        padding = np.zeros_like(packed.panels.bias)
        padding[count:] = self.screen.quantiser.ceiling
        return _Ready(exact, PackedCentres(packed, padding))


class _Ready(NamedTuple):
    exact: Centres
    packed: PackedCentres | None
    compiled: bool = True


class DenseBlock(Block):
    def __init__(self, layout: DenseLayout, part: slice, weights: Floats, labels: Array) -> None:
        super().__init__(weights, labels)
        self._layout, self._part = layout, part
        self._rows: Array | None = None
        self._queries: EncodedQueries | None = None
        self._bounds: Bounds | None = None
        self._lower: LowerBounds | None = None

    @property
    def _remembers(self) -> bool:
        return bool(self._part.stop <= self._layout.rows_remembered)

    def forget(self) -> None:
        super().forget()
        self._bounds = self._lower = None

    def assign(self, centres: _Ready) -> None:
        if not centres.compiled:
            self.forget()
            self.labels[:] = nearest_centres(self._load(), centres.exact.values, NO_BAN)
            return
        bounds = self._bounds or _unknown_bounds(self.labels)
        listed = np.empty(len(self.labels), np.int64)
        if self._layout.uses_elkan and centres.packed:
            self._assign_elkan(centres.exact, centres.packed, bounds, listed)
        else:
            unsettled = listed[: list_unsettled(centres.exact, bounds, listed)]
            self._assign_listed(centres, bounds, NO_BAN, unsettled)
        self._bounds = bounds if self._remembers else None

    def runners_up(self, centres: _Ready) -> Array:
        if not centres.compiled:
            return nearest_centres(self._load(), centres.exact.values, self.labels)
        labels = np.full_like(self.labels, NO_CLUSTER)
        self._assign_listed(centres, _unknown_bounds(labels), self.labels, np.arange(len(labels)))
        return labels

    def squared_distances(self, centres: _Ready, labels: Array) -> Floats:
        out, exact = np.empty(len(labels)), centres.exact
        fill_squared_distances(self._load(), exact.values, exact.unit_weights, labels, out)
        if self._layout.spherical:  # scaling a mean to unit length leaves it this far from its row
            out[out < squared_rounding(self._layout.rows.shape[1])] = 0
        return out

    def all_distances(self, centres: _Ready) -> Floats:
        values = centres.exact.values
        return Euclidean(values.shape[1]).pairwise(self._load(), values)

    def move(self, sums: Sums, moves: Moves) -> None:
        move_rows(sums, self._load(), moves)

    def take(self, positions: Ints) -> Array:
        return self._layout.convert(self._layout.rows[self._part][positions])

    def _load(self) -> Array:
        rows = self._rows
        if rows is None:
            rows = self._layout.convert(self._layout.rows[self._part])
            self._rows = rows if self._remembers else None
        return rows

    def _encoded(self, rows: Array) -> EncodedQueries:
        assert self._layout.screen
        queries = self._queries or self._layout.screen.encode_queries(rows, np.arange(len(rows)))
        self._queries = queries if self._remembers else None
        return queries

    def _assign_listed(self, centres: _Ready, bounds: Bounds, banned: Array, listed: Ints) -> None:
        rows, exact, packed = self._load(), centres.exact, centres.packed
        if packed:
            queries = self._encoded(rows)
            assign_screened(rows, queries, exact, packed, bounds, banned, listed, _scores(packed))
        elif not assign_narrow(rows, exact.values, bounds, banned, listed, np.empty(SCRATCH)):
            bounds.labels[:], bounds.lower[:] = nearest_centres(rows, exact.values, banned), 0

    def _assign_elkan(
        self, exact: Centres, packed: PackedCentres, bounds: Bounds, listed: Ints
    ) -> None:
        if self._lower is None:
            self._lower, self.labels[:] = zero_bounds(len(listed), packed), NO_CLUSTER
        rows, lower, scores = self._load(), self._lower, _scores(packed)
        assign_elkan(rows, self._encoded(rows), exact, packed, bounds, lower, listed, scores)


def _scores(packed: PackedCentres) -> Array:
    return np.empty((GROUP, len(packed.padding)), packed.padding.dtype)


def _unknown_bounds(labels: Array) -> Bounds:
    return Bounds(labels, np.full(len(labels), np.inf), np.zeros(len(labels)))
