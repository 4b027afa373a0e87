"""The nearest centre of each dense row, exactly, for little more than the price of a screen.

Rows are scored against all centres by the search engine's tile, and only the centres that pass are
measured.
"""

import math
from typing import NamedTuple

from vecinos.cluster.assign.hamerly import Bounds, Centres
from vecinos.cluster.sums import NO_CLUSTER
from vecinos.metrics.formula import euclidean, sum_of_squares
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import (
    at_most,
    filled,
    lane_min,
    larger,
    load_panel,
    lowest_bit,
    prefetch_row,
    smaller,
    store,
    without_lowest_bit,
)
from vecinos.search.bounds.screen import EncodedQueries, PackedRows, distance_below, threshold_of
from vecinos.search.bounds.tile import GROUP, group_of, spread, tile


class PackedCentres(NamedTuple):
    centres: PackedRows
    padding: Array  # the lowest score for a centre, the highest for a lane beyond the last


@kernel
def assign_screened(
    rows: Array,
    queries: EncodedQueries,
    centres: Centres,
    packed: PackedCentres,
    bounds: Bounds,
    banned: Array,
    listed: Ints,
    scores: Array,
) -> None:
    """Give the listed rows their nearest centre, other than `banned[row]` if there is a ban.

    `scores` has a row for each member of a tile.
    """
    panels, error = packed.centres
    for first in range(0, len(listed), GROUP):
        group, members = group_of(listed, first, len(listed)), listed[first : first + GROUP]
        for row in group:
            prefetch_row(rows, row)
        bias = spread(panels, queries.bias, group)
        for start in range(0, len(panels.bias), panels.words.shape[2]):
            padding = load_panel(packed.padding, start)
            found = tile(panels, start, queries.words, bias, group)
            for member in range(GROUP):
                store(scores, member * scores.shape[1] + start, larger(found[member], padding))
        # Three short loops let the members' long chains of latency overlap.
        for member, row in enumerate(members):
            known = banned[row] if len(banned) else bounds.labels[row]
            if known != NO_CLUSTER:
                scores[member, known] = queries.ceiling
        unsettled = 0
        for member, row in enumerate(members):
            bounds.lower[row] = distance_below(queries, row, least_of(scores[member]), error)
            unsettled |= (bounds.lower[row] <= bounds.upper[row]) << member
        while unsettled:
            member = lowest_bit(unsettled)
            unsettled = without_lowest_bit(unsettled)
            row = members[member]
            if bounds.labels[row] != NO_CLUSTER:
                own = centres.values[bounds.labels[row]]
                bounds.upper[row] = euclidean(centres.unit_weights, own, rows[row])
            if bounds.lower[row] <= bounds.upper[row]:
                ban = banned[row] if len(banned) else NO_CLUSTER
                _verify(rows[row], queries, centres, error, bounds, row, ban, scores[member])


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
    centres: Centres,
    error: float,
    bounds: Bounds,
    row: int,
    ban: int,
    scores: Array,
) -> None:
    """Measure the centres that may beat a row's own, and renew its label and bounds.

    The best-scoring centre goes first, as it most often settles the matter.
    """
    weights, threshold = centres.unit_weights, least_of(scores)
    label, best, second = bounds.labels[row], bounds.upper[row], math.inf
    for _ in range(2):
        lanes = len(load_panel(scores, 0))
        for start in range(0, len(scores), lanes):
            panel = load_panel(scores, start)
            mask = at_most(panel, filled(panel, threshold))
            while mask:
                rival = start + lowest_bit(mask)
                mask = without_lowest_bit(mask)
                if rival >= len(centres.values) or rival in (label, ban):
                    continue
                scores[rival] = queries.ceiling
                distance = euclidean(weights, centres.values[rival], values)
                if distance < best or (
                    distance == best and wins_tie(centres, values, rival, label)
                ):
                    label, best, distance = rival, distance, best
                second = min(second, distance)
        lower = distance_below(queries, row, least_of(scores), error)
        if lower > best:
            break
        threshold = threshold_of(queries, row, best, error)
    bounds.labels[row], bounds.upper[row], bounds.lower[row] = label, best, min(second, lower)


@subroutine
def wins_tie(centres: Centres, values: Array, rival: int, label: int) -> bool:
    """A square root can merge two sums; where the sums tie too, the first centre wins."""
    theirs = sum_of_squares(centres.unit_weights, centres.values[rival], values)
    ours = sum_of_squares(centres.unit_weights, centres.values[label], values)
    return theirs < ours or (theirs == ours and rival < label)
