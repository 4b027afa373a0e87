"""Dense rows for k-means, in memory or mapped from a file."""

import numpy as np

from vecinos.cluster.assign.codes import Codes, settle
from vecinos.cluster.assign.elkan import Coded, LowerBounds, assign_elkan, zero_bounds
from vecinos.cluster.assign.exhaustive import nearest_centres, seconds_to_assign
from vecinos.cluster.assign.hamerly import Bounds, Centres, fill_drift, list_unsettled
from vecinos.cluster.assign.narrow import SCRATCH, assign_narrow
from vecinos.cluster.assign.screened import PackedCentres, assign_screened
from vecinos.cluster.assign.squared_distances import fill_squared_distances
from vecinos.cluster.assign.strategy import Ready, Strategy, choose_strategy, likely_kernels
from vecinos.cluster.assign.transposed import assign_transposed, scratch_for
from vecinos.cluster.blocks import NO_BAN, Block, Layout, squared_rounding
from vecinos.cluster.sums import NO_CLUSTER, Moves, Sums, move_rows
from vecinos.metrics.angular import Cosine
from vecinos.metrics.norms import Euclidean
from vecinos.runtime.arrays import Array, Floats, Ints, as_floats, is_memory_mapped
from vecinos.runtime.errors import InputError
from vecinos.search.bounds.planner import planning_sample
from vecinos.search.bounds.screen import EncodedQueries
from vecinos.search.bounds.tile import GROUP

_CELLS_PER_BLOCK = 1 << 19
_WORK_PER_BLOCK = 1 << 32  # cells × clusters: Ctrl-C waits for a block
_SPARE_BYTES = 1 << 27  # for bounds and codes, beside the size of data held in memory
_STEPS_AHEAD = 4
_NO_BOUNDS = np.empty((0, 0), np.uint16)


class DenseLayout(Layout):
    """Rows are assigned in NumPy until compiling pays, and then by a `Strategy`."""

    def __init__(self, rows: Array, spherical: bool, n_clusters: int, share: float) -> None:
        width = rows.shape[1]
        self.rows, self.spherical = rows, spherical
        # Each block costs some calls from Python, so wide rows get more cells if there are plenty.
        cells = max(_CELLS_PER_BLOCK, min(2048 * width, rows.size // 16, 4 * _CELLS_PER_BLOCK))
        cells = min(cells, _WORK_PER_BLOCK // n_clusters)
        self.rows_per_block = max(64, cells // max(width, 16))
        self._unit_weights = np.ones(width)
        self._budget = share * _SPARE_BYTES + (0 if is_memory_mapped(rows) else rows.nbytes)
        self._kernels = likely_kernels(n_clusters, width)
        first = self.convert(rows[:1])
        self._copied = 0 if np.may_share_memory(first, rows) else first.nbytes
        self._has_chosen = False
        self._adopt(Strategy())

    def _adopt(self, strategy: Strategy) -> None:
        """Share out the memory, to the first rows: for codes, Elkan's bounds, and then copies."""
        self.strategy, spare, counts = strategy, self._budget, []
        for cost in (strategy.bytes_a_row, strategy.elkan_bytes_a_row, self._copied):
            counts.append(min(len(self.rows), int(spare // cost)) if cost else len(self.rows))
            spare -= counts[-1] * cost
        self.rows_remembered, self.rows_bounded, self.rows_converted = counts

    def convert(self, rows: Array) -> Array:
        if self.spherical:
            rows = Cosine(rows.shape[1]).normalized(rows)
        return as_floats(rows)

    def block(self, part: slice, weights: Floats, labels: Array) -> Block:
        return DenseBlock(self, part, weights, labels)

    def prepare(self, centres: Floats, previous: Floats | None) -> Ready:
        (count, width), n_rows = centres.shape, len(self.rows)
        if not np.isfinite(centres).all():
            raise InputError("The centres must be finite.")
        margin = 1 + (width + 16) * 2.0**-51
        exact = Centres(centres, self._unit_weights, np.zeros(count), np.zeros(count), margin)
        if count == 1 or not self._kernels.is_reached(seconds_to_assign(n_rows, width, count)):
            return Ready(exact, compiled=False)
        if previous is not None:
            fill_drift(previous, exact)
        if not self._has_chosen:
            sample = self.convert(planning_sample(self.rows))
            self._adopt(choose_strategy(sample, centres, n_rows, self._budget))
            self._has_chosen = True
        return self.strategy.encode(exact)


class DenseBlock(Block):
    def __init__(self, layout: DenseLayout, part: slice, weights: Floats, labels: Array) -> None:
        super().__init__(weights, labels)
        self._layout, self._part = layout, part
        self._rows: Array | None = None
        self._queries: EncodedQueries | None = None
        self._codes: Codes | None = None
        self._bounds: Bounds | None = None
        self._lower: LowerBounds | None = None

    @property
    def _remembers(self) -> bool:
        return bool(self._part.stop <= self._layout.rows_remembered)

    def forget(self) -> None:
        super().forget()
        self._bounds = self._lower = None

    def assign(self, centres: Ready) -> None:
        if self._part.stop > self._layout.rows_converted:
            self._rows = None  # the strategy needs its memory
        if not centres.compiled:
            self.forget()
            self.labels[:] = nearest_centres(self._load(), centres.exact.values, NO_BAN)
            return
        bounds = self._bounds or _unknown_bounds(self.labels)
        listed = np.empty(len(self.labels), np.int64)
        if centres.packed and centres.codes and self._part.stop <= self._layout.rows_bounded:
            self._assign_elkan(centres, bounds, listed)
        else:
            unsettled = listed[: list_unsettled(centres.exact, bounds, listed)]
            self._assign_listed(centres, bounds, NO_BAN, unsettled)
        self._bounds = bounds if self._remembers else None

    def runners_up(self, centres: Ready) -> Array:
        if not centres.compiled:
            return nearest_centres(self._load(), centres.exact.values, self.labels)
        labels = np.full_like(self.labels, NO_CLUSTER)
        self._assign_listed(centres, _unknown_bounds(labels), self.labels, np.arange(len(labels)))
        return labels

    def squared_distances(self, centres: Ready, labels: Array) -> Floats:
        out, exact = np.empty(len(labels)), centres.exact
        fill_squared_distances(self._load(), exact.values, exact.unit_weights, labels, out)
        if self._layout.spherical:  # scaling a mean to unit length leaves it this far from its row
            out[out < squared_rounding(self._layout.rows.shape[1])] = 0
        return out

    def all_distances(self, centres: Ready) -> Floats:
        values = centres.exact.values
        return Euclidean(values.shape[1]).pairwise(self._load(), values)

    def move(self, sums: Sums, moves: Moves) -> None:
        rows, places = self._load_some(some := moves.rows)
        if places is not some:
            moves = Moves(places, moves.weights[some], moves.old[some], moves.new[some], *moves[4:])
        move_rows(sums, rows, moves)

    def take(self, positions: Ints) -> Array:
        return self._layout.convert(self._layout.rows[self._part][positions])

    def _load(self) -> Array:
        rows = self._rows
        if rows is None:
            rows = self._layout.convert(self._layout.rows[self._part])
            self._rows = rows if self._part.stop <= self._layout.rows_converted else None
        return rows

    def _load_some(self, positions: Ints) -> tuple[Array, Ints]:
        """Rows that include those wanted, and where these are among them."""
        if self._part.stop <= self._layout.rows_converted:
            return self._load(), positions
        return self.take(positions), np.arange(len(positions))

    def _as_queries(self) -> EncodedQueries:
        queries, (screen, grid, *_) = self._queries, self._layout.strategy
        if not queries and screen:
            queries = screen.encode_queries(self._load(), np.arange(len(self.labels)))
        elif not queries:
            assert grid
            queries = grid.as_queries(self._as_codes())
        self._queries = queries if self._remembers else None
        return queries

    def _as_codes(self) -> Codes:
        assert self._layout.strategy.grid
        codes = self._codes or self._layout.strategy.grid.encode(self._load())
        self._codes = codes if self._remembers else None
        return codes

    def _assign_listed(self, centres: Ready, bounds: Bounds, banned: Array, listed: Ints) -> None:
        exact, packed, codes, _ = centres
        if packed:
            rows, queries = self._load(), self._as_queries()
            assign_screened(rows, queries, exact, packed, bounds, banned, listed, _scores(packed))
        elif codes and (grid := self._layout.strategy.grid):
            given = self._as_codes(), codes, grid.scale, bounds, banned, listed, scratch_for(codes)
            self._settle(listed[: assign_transposed(*given)], exact, bounds, banned)
        else:
            rows = self._load()
            if not assign_narrow(rows, exact.values, bounds, banned, listed, np.empty(SCRATCH)):
                bounds.labels[:], bounds.lower[:] = nearest_centres(rows, exact.values, banned), 0

    def _assign_elkan(self, centres: Ready, bounds: Bounds, listed: Ints) -> None:
        (exact, packed, codes, _), strategy = centres, self._layout.strategy
        assert packed
        assert codes
        assert strategy.grid
        if self._lower is None:
            self._lower = zero_bounds(len(listed), packed, strategy.bound_type, strategy.grid.scale)
            self.labels[:] = NO_CLUSTER
        coded = Coded(
            self._as_codes(),
            codes,
            strategy.rivals_worth_a_screen,
            _STEPS_AHEAD * float(exact.drift.mean()),
        )
        scratch = (
            listed,
            np.empty_like(listed),
            np.empty(len(exact.values), np.int64),
            _scores(packed),
        )
        count = assign_elkan(coded, self._as_queries(), exact, packed, bounds, self._lower, scratch)
        self._settle(listed[:count], exact, bounds, NO_BAN)

    def _settle(self, doubtful: Ints, exact: Centres, bounds: Bounds, banned: Array) -> None:
        if len(doubtful):
            lower = (self._lower.values, self._lower.gain) if self._lower else (_NO_BOUNDS, 0.0)
            settle(*self._load_some(doubtful), doubtful, exact, bounds, banned, *lower)


def _scores(packed: PackedCentres) -> Array:
    return np.empty((GROUP, len(packed.padding)), packed.padding.dtype)


def _unknown_bounds(labels: Array) -> Bounds:
    return Bounds(labels, np.full(len(labels), np.inf), np.zeros(len(labels)))
