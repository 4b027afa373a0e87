"""The nearest centre of each dense row, exactly, for little more than the price of a screen.

Rows are scored against all centres by the search engine's tile, and only the centres that pass are
measured.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.cluster.assign.base import Assigner, BlockRows, Bounds, Centers, Ready, nearer
from vecinos.cluster.sums import NO_CLUSTER
from vecinos.metrics.formula import euclidean
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.llvm import each
from vecinos.runtime.simd import (
    lane_min,
    larger,
    load_panel,
    lowest_bit,
    panel_at_most,
    prefetch_row,
    smaller,
    without_lowest_bit,
)
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.screen import (
    EncodedQueries,
    PackedRows,
    Screen,
    distance_below,
    threshold_of,
)
from vecinos.search.bounds.tile import (
    GROUP,
    PLACES,
    Tile,
    group_of,
    score_panel,
    spread,
    store_scores,
)


class PackedCenters(NamedTuple):
    centers: PackedRows
    padding: Array  # the lowest score for a centre, the highest for a lane beyond the last

    def room_for_scores(self) -> Array:
        return np.empty((GROUP, len(self.padding)), self.padding.dtype)


def padded(centers: PackedRows, count: int, tile: Tile) -> PackedCenters:
    padding = np.zeros_like(centers.panels.bias)
    padding[count:] = tile.ceiling
    return PackedCenters(centers, padding)


@kernel
def assign_screened(
    rows: Array,
    queries: EncodedQueries,
    centers: Centers,
    packed: PackedCenters,
    bounds: Bounds,
    banned: Array,
    listed: Ints,
    scores: Array,
) -> None:
    """`scores` has a row for each member of a tile."""
    error = packed.centers.error
    for first in range(0, len(listed), GROUP):
        group, members = group_of(listed, first), listed[first : first + GROUP]
        for row in group:
            prefetch_row(rows, row)
        score_group(queries, packed, group, scores)
        # Three short loops let the members' long chains of latency overlap.
        for member, row in enumerate(members):
            known = banned[row] if len(banned) else bounds.labels[row]
            if known != NO_CLUSTER:
                scores[member, known] = queries.ceiling
        undecided = 0
        for member, row in enumerate(members):
            bounds.lower[row] = distance_below(queries, row, least_of(scores[member]), error)
            undecided |= (bounds.lower[row] <= bounds.upper[row]) << member
        while undecided:
            member = lowest_bit(undecided)
            undecided = without_lowest_bit(undecided)
            row = members[member]
            if bounds.labels[row] != NO_CLUSTER:
                own = centers.values[bounds.labels[row]]
                bounds.upper[row] = euclidean(centers.unit_weights, own, rows[row])
            if bounds.lower[row] <= bounds.upper[row]:
                ban = banned[row] if len(banned) else NO_CLUSTER
                _verify(rows[row], queries, centers, error, bounds, row, ban, scores[member])


@inline
def score_group(
    queries: EncodedQueries, packed: PackedCenters, group: tuple[int, ...], scores: Array
) -> None:
    panels = packed.centers.panels
    bias = spread(panels, queries.bias, group)
    for start in range(0, len(panels.bias), panels.words.shape[2]):
        found = score_panel(panels, start, queries.words, bias, group)
        store_scores(scores, PLACES, start, each(larger, found, load_panel(packed.padding, start)))


@inline
def least_of(scores: Array) -> float:
    """The smallest of a whole number of panels."""
    least = load_panel(scores, 0)
    for start in range(len(least), len(scores), len(least)):
        least = smaller(least, load_panel(scores, start))
    return float(lane_min(least))


@inline
def _verify(
    values: Array,
    queries: EncodedQueries,
    centers: Centers,
    error: float,
    bounds: Bounds,
    row: int,
    ban: int,
    scores: Array,
) -> None:
    """Measure the centres that may beat a row's own, and renew its label and bounds.

    The best-scoring centre goes first, as it most often decides the matter.
    """
    threshold = least_of(scores)
    label, best, second = bounds.labels[row], bounds.upper[row], math.inf
    for _ in range(2):
        for start in range(0, len(scores), len(load_panel(scores, 0))):
            mask = panel_at_most(scores, start, threshold)
            while mask:
                other = start + lowest_bit(mask)
                mask = without_lowest_bit(mask)
                if other >= len(centers.values) or other in (label, ban):
                    continue
                scores[other] = queries.ceiling
                label, best, second = nearer(centers, values, other, label, best, second)
        lower = distance_below(queries, row, least_of(scores), error)
        if lower > best:
            break
        threshold = threshold_of(queries, row, best, error)
    bounds.labels[row], bounds.upper[row], bounds.lower[row] = label, best, min(second, lower)


class ScreenedAssigner(Assigner):
    break_even = BreakEven(assign_screened, 4.0)  # with the screen's own kernels

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.bytes_a_row += screen.bytes_per_query

    def encode(self, centers: Floats) -> PackedCenters:
        packed = self.screen.pack(centers, np.arange(len(centers)), 1)
        return padded(packed, len(centers), self.screen.tile)

    def as_queries(self, rows: BlockRows) -> EncodedQueries:
        values = rows.load()
        return self.screen.encode_queries(values, np.arange(len(values)))

    def assign_listed(
        self, rows: BlockRows, centers: Ready, bounds: Bounds, banned: Array, listed: Ints
    ) -> None:
        queries, packed = rows.encoded(self.as_queries), centers.encoded
        scores = packed.room_for_scores()
        assign_screened(rows.load(), queries, centers.exact, packed, bounds, banned, listed, scores)
