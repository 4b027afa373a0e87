"""Dense rows for k-means, in memory or mapped from a file."""

from typing import NamedTuple

import numpy as np

from vecinos.cluster.blocks import NO_BAN, Block, Layout, squared_rounding
from vecinos.cluster.bounds import (
    Bounds,
    Centres,
    fill_drift,
    fill_squared_distances,
    list_doubtful,
)
from vecinos.cluster.floors import Floors, assign_by_floors, blank_floors
from vecinos.cluster.narrow import WIDEST, assign_narrow
from vecinos.cluster.screened import CodedCentres, assign_screened
from vecinos.cluster.sums import NO_CLUSTER, Sums, move_rows
from vecinos.metrics.dense import DenseMetric
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats, is_memory_mapped, sample_of
from vecinos.search.bounds.planner import Plan, make_plan, plain_plan, planning_sample
from vecinos.search.bounds.screen import EncodedQueries, Screen
from vecinos.search.bounds.tile import GROUP

_CELLS_PER_BLOCK = 1 << 19
_WORK_PER_BLOCK = 1 << 32  # cells × clusters: Ctrl-C waits for a block
_SPARE_BYTES = 1 << 27  # for bounds and codes, beside half the size of data held in memory
_WIDTH_WORTH_FLOORS = 48
_PAIRS_WORTH_A_PLAN = 1 << 15


class DenseLayout(Layout):
    def __init__(self, rows: Array, spherical: bool, n_clusters: int, share: float) -> None:
        n_rows, width = rows.shape
        self.rows, self.spherical = rows, spherical
        # Each block costs some calls from Python, so wide rows get more cells if there are plenty.
        cells = max(_CELLS_PER_BLOCK, min(2048 * width, rows.size // 16, 4 * _CELLS_PER_BLOCK))
        cells = min(cells, _WORK_PER_BLOCK // n_clusters)
        self.rows_per_block = max(64, cells // max(width, 16))
        self._unit_weights = np.ones(width)

        self.screen = None if width <= WIDEST else self._choose_screen(n_clusters)

        # Blocks past the budget keep only their labels, and are coded again at every step.
        budget = share * _SPARE_BYTES + (0 if is_memory_mapped(rows) else rows.nbytes // 2)
        first = self.convert(rows[:1])
        copied = 0 if np.may_share_memory(first, rows) else first.nbytes
        coded = 20 + self.screen.bytes_per_query if self.screen else 0
        self._rows_remembered = budget // (16 + coded + copied)
        with_floors = 16 + coded + copied + 4 * (n_clusters + 64)
        self.keeps_floors = width >= _WIDTH_WORTH_FLOORS and n_rows * with_floors <= budget

    def _choose_screen(self, n_clusters: int) -> Screen:
        n_rows, width = self.rows.shape
        metric = DenseMetric("euclidean", width)
        if n_rows * n_clusters < _PAIRS_WORTH_A_PLAN:
            return plain_plan(metric, self.convert(sample_of(self.rows, 16))).quick
        sample = self.convert(planning_sample(self.rows))

        def suits(plan: Plan) -> bool:
            # Floors are only worth keeping if they are tight, which takes scores of 32 bits.
            tight = plan.quick.quantiser.lane_bytes == 4
            return not plan.refinement and (tight or width < _WIDTH_WORTH_FLOORS)

        return make_plan(metric, sample, n_rows, n_rows // n_clusters, suits).quick

    def convert(self, rows: Array) -> Array:
        if self.spherical:
            rows = DenseMetric("cosine", rows.shape[1]).standardised(rows)
        return as_floats(rows)

    def block(self, part: slice, weights: Floats, labels: Array) -> Block:
        return DenseBlock(self, part, weights, labels, part.stop <= self._rows_remembered)

    def prepare(self, centres: Floats, previous: Floats | None) -> "_Ready":
        count, width = centres.shape
        margin = 1 + (width + 16) * 2.0**-51
        exact = Centres(centres, self._unit_weights, np.zeros(count), np.zeros(count), margin)
        if previous is not None:
            fill_drift(previous, exact)
        if not self.screen:
            return _Ready(exact, None)
        packed = self.screen.pack(as_floats(centres), np.arange(count), 1)
        padding = np.zeros_like(packed.panels.bias)
        padding[count:] = self.screen.quantiser.ceiling
        return _Ready(exact, CodedCentres(packed, padding))


class _Ready(NamedTuple):
    exact: Centres
    coded: CodedCentres | None


class DenseBlock(Block):
    def __init__(
        self, layout: DenseLayout, part: slice, weights: Floats, labels: Array, remember: bool
    ) -> None:
        super().__init__(weights, labels)
        self._layout, self._part, self._remember = layout, part, remember
        self._rows: Array | None = None
        self._probes: EncodedQueries | None = None
        self._bounds: Bounds | None = None
        self._floors: Floors | None = None

    def forget(self) -> None:
        super().forget()
        self._bounds = self._floors = None

    def assign(self, centres: _Ready) -> None:
        bounds = self._bounds or _unknown_bounds(self.labels)
        listed = np.empty(len(self.labels), np.int64)
        if self._layout.keeps_floors and centres.coded:
            self._assign_by_floors(centres.exact, centres.coded, bounds, listed)
        else:
            doubtful = listed[: list_doubtful(centres.exact, bounds, listed)]
            self._assign(centres, bounds, NO_BAN, doubtful)
        if self._remember:
            self._bounds = bounds

    def runners_up(self, centres: _Ready) -> Array:
        labels = np.full_like(self.labels, NO_CLUSTER)
        self._assign(centres, _unknown_bounds(labels), self.labels, np.arange(len(labels)))
        return labels

    def squared_distances(self, centres: _Ready, labels: Array) -> Floats:
        out = np.empty(len(labels))
        fill_squared_distances(
            self._load(), centres.exact.values, centres.exact.unit_weights, labels, out
        )
        if self._layout.spherical:  # scaling a mean to unit length leaves it this far from its row
            out[out < squared_rounding(self._layout.rows.shape[1])] = 0
        return out

    def all_distances(self, centres: _Ready) -> Floats:
        return DenseMetric("euclidean", len(centres.exact.unit_weights)).pairwise(
            self._load(), centres.exact.values
        )

    def move(self, sums: Sums, moved: Ints, old: Array, share: int, shares: int) -> None:
        move_rows(sums, self._load(), self.weights, moved, old, self.labels, share, shares)

    def take(self, positions: Ints) -> Array:
        return self._layout.convert(self._layout.rows[self._part][positions])

    def _load(self) -> Array:
        rows = self._rows
        if rows is None:
            rows = self._layout.convert(self._layout.rows[self._part])
            self._rows = rows if self._remember else None
        return rows

    def _probe(self, rows: Array) -> EncodedQueries:
        assert self._layout.screen
        probes = self._probes or self._layout.screen.encode_queries(rows, np.arange(len(rows)))
        self._probes = probes if self._remember else None
        return probes

    def _assign(self, centres: _Ready, bounds: Bounds, banned: Array, listed: Ints) -> None:
        rows, (exact, coded) = self._load(), centres
        if coded:
            probes = self._probe(rows)
            assign_screened(rows, probes, exact, coded, bounds, banned, listed, _scores(coded))
        else:
            assign_narrow(rows, exact.values, bounds, banned, listed, np.empty((WIDEST + 4, 8)))

    def _assign_by_floors(
        self, exact: Centres, coded: CodedCentres, bounds: Bounds, listed: Ints
    ) -> None:
        rows = self._load()
        probes = self._probe(rows)
        if self._floors is None:
            self._floors = blank_floors(len(rows), coded)
        assign_by_floors(rows, probes, exact, coded, bounds, self._floors, listed, _scores(coded))


def _scores(coded: CodedCentres) -> Array:
    return np.empty((GROUP, len(coded.padding)), coded.padding.dtype)


def _unknown_bounds(labels: Array) -> Bounds:
    return Bounds(labels, np.full(len(labels), np.inf), np.zeros(len(labels)))
