"""Dense rows for k-means, in memory or mapped from a file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vecinos.cluster.assign.base import Assigner, BlockRows, Bounds, Centers, Ready, fill_drift
from vecinos.cluster.assign.choice import choose_assigner, likely_assigner
from vecinos.cluster.assign.exhaustive import nearest_centers, seconds_to_assign
from vecinos.cluster.assign.squared_distances import fill_squared_distances
from vecinos.cluster.blocks import NO_BAN, Block, Layout, squared_rounding
from vecinos.cluster.sums import NO_CLUSTER, Moves, Sums, move_rows
from vecinos.metrics.angular import Cosine
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats, is_memory_mapped
from vecinos.runtime.errors import InputError
from vecinos.search.bounds.planner import planning_sample

_CELLS_PER_BLOCK = 1 << 19
_WORK_PER_BLOCK = 1 << 32  # cells × clusters: Ctrl-C waits for a block
_USUAL_STEPS = 30
_SPARE_BYTES = 1 << 27  # for bounds and codes, beside the size of data held in memory


class DenseLayout(Layout):
    """Rows are assigned in NumPy until compiling pays, and then by an `Assigner`."""

    def __init__(self, rows: Array, spherical: bool, n_clusters: int, share: float) -> None:
        width = rows.shape[1]
        self.rows, self.spherical = rows, spherical
        # Each block costs some calls from Python, so wide rows get more cells if there are plenty.
        cells = max(_CELLS_PER_BLOCK, min(2048 * width, rows.size // 16, 4 * _CELLS_PER_BLOCK))
        cells = min(cells, _WORK_PER_BLOCK // n_clusters)
        self.rows_per_block = max(64, cells // max(width, 16))
        self._unit_weights = np.ones(width)
        self._budget = share * _SPARE_BYTES + (0 if is_memory_mapped(rows) else rows.nbytes)
        self._break_even = likely_assigner(n_clusters, width).break_even
        self._foreseen_steps = _USUAL_STEPS
        first = self.convert(rows[:1])
        self._copied = 0 if np.may_share_memory(first, rows) else first.nbytes
        self.assigner: Assigner | None = None
        self._share_memory(Assigner.bytes_a_row, 0)

    def _share_memory(self, bytes_a_row: int, elkan_bytes_a_row: int) -> None:
        """Share out the memory, to the first rows: for codes, Elkan's bounds, and then copies."""
        spare, counts = self._budget, []
        for cost in (bytes_a_row, elkan_bytes_a_row, self._copied):
            counts.append(min(len(self.rows), int(spare // cost)) if cost else len(self.rows))
            spare -= counts[-1] * cost
        self.rows_remembered, self.rows_bounded, self.rows_converted = counts

    def convert(self, rows: Array) -> Array:
        if self.spherical:
            rows = Cosine(rows.shape[1]).normalized(rows)
        return as_floats(rows)

    def block(self, part: slice, weights: Floats, labels: Array) -> Block:
        return DenseBlock(self, part, weights, labels)

    def prepare(self, centers: Floats, previous: Floats | None) -> Ready:
        (count, width), n_rows = centers.shape, len(self.rows)
        if not np.isfinite(centers).all():
            raise InputError("The centres must be finite.")
        margin = 1 + (width + 16) * 2.0**-51
        exact = Centers(centers, self._unit_weights, np.zeros(count), np.zeros(count), margin)
        steps = 1
        if previous is not None and count > 1:  # a second step foretells many more
            steps, self._foreseen_steps = self._foreseen_steps, 1
        seconds = steps * seconds_to_assign(n_rows, width, count)
        if count == 1 or not self._break_even.is_reached(seconds):
            return Ready(exact)
        if previous is not None:
            fill_drift(previous, exact)
        if self.assigner is None:
            sample = self.convert(planning_sample(self.rows))
            self.assigner = choose_assigner(sample, centers, n_rows, self._budget)
            self._share_memory(self.assigner.bytes_a_row, self.assigner.elkan_bytes_a_row)
        return Ready(exact, self.assigner, self.assigner.encode(as_floats(centers)))


class DenseBlock(Block):
    def __init__(self, layout: DenseLayout, part: slice, weights: Floats, labels: Array) -> None:
        super().__init__(weights, labels)
        self._layout, self._part = layout, part
        self._rows: Array | None = None
        self._encoded: dict[Callable[[BlockRows], Any], Any] = {}
        self._bounds: Bounds | None = None
        self.lower_bounds: Any = None

    @property
    def _remembers(self) -> bool:
        return bool(self._part.stop <= self._layout.rows_remembered)

    def has_room_for_lower_bounds(self) -> bool:
        return bool(self._part.stop <= self._layout.rows_bounded)

    def forget(self) -> None:
        super().forget()
        self._bounds = self.lower_bounds = None

    def assign(self, centers: Ready) -> None:
        if self._part.stop > self._layout.rows_converted:
            self._rows = None  # the assigner needs its memory
        if centers.assigner is None:
            self.forget()
            self.labels[:] = nearest_centers(self.load(), centers.exact.values, NO_BAN)
            return
        bounds = self._bounds or _unknown_bounds(self.labels)
        centers.assigner.assign(self, centers, bounds)
        self._bounds = bounds if self._remembers else None

    def runners_up(self, centers: Ready) -> Array:
        if centers.assigner is None:
            return nearest_centers(self.load(), centers.exact.values, self.labels)
        bounds = _unknown_bounds(np.full_like(self.labels, NO_CLUSTER))
        everyone = np.arange(len(self.labels))
        centers.assigner.assign_listed(self, centers, bounds, self.labels, everyone)
        return bounds.labels

    def squared_distances(self, centers: Ready, labels: Array) -> Floats:
        out, exact = np.empty(len(labels)), centers.exact
        fill_squared_distances(self.load(), exact.values, exact.unit_weights, labels, out)
        if self._layout.spherical:  # scaling a mean to unit length leaves it this far from its row
            out[out < squared_rounding(self._layout.rows.shape[1])] = 0
        return out

    def all_distances(self, centers: Ready) -> Floats:
        values = centers.exact.values
        return Euclidean(values.shape[1]).pairwise(self.load(), values)

    def move(self, sums: Sums, moves: Moves) -> None:
        rows, places = self.load_some(some := moves.rows)
        if places is not some:
            moves = Moves(places, moves.weights[some], moves.old[some], moves.new[some], *moves[4:])
        move_rows(sums, rows, moves)

    def take(self, positions: Ints) -> Array:
        return self._layout.convert(self._layout.rows[self._part][positions])

    def load(self) -> Array:
        rows = self._rows
        if rows is None:
            rows = self._layout.convert(self._layout.rows[self._part])
            self._rows = rows if self._part.stop <= self._layout.rows_converted else None
        return rows

    def load_some(self, positions: Ints) -> tuple[Array, Ints]:
        if self._part.stop <= self._layout.rows_converted:
            return self.load(), positions
        return self.take(positions), np.arange(len(positions))

    def encoded(self, encode: Callable[[BlockRows], Any]) -> Any:
        result = self._encoded.get(encode) or encode(self)
        if self._remembers:
            self._encoded[encode] = result
        return result


def _unknown_bounds(labels: Array) -> Bounds:
    return Bounds(labels, np.full(len(labels), np.inf), np.zeros(len(labels)))
