"""The nearest centre of wide rows, with a lower bound on the distance to each (Elkan 2003).

Measuring a wide row is dear, and one bound for all rivals seldom settles it. The bounds are
float32, in the units of the screen, and always rounded down; that of the row's own centre is
infinite. They decay as the centres drift, and the screen raises them when too many are low.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.cluster.hamerly import Bounds, Centres
from vecinos.cluster.screened import PackedCentres, least_of, wins_tie
from vecinos.cluster.sums import NO_CLUSTER
from vecinos.metrics.formula import euclidean
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import (
    at_most,
    bit_count,
    filled,
    load_panel,
    lowest_bit,
    panel_lanes,
    prefetch_row,
    without_lowest_bit,
)
from vecinos.search.bounds.screen import EncodedQueries
from vecinos.search.bounds.tile import GROUP, group_of, spread, store_tile, tile

_DOWN, _UP = np.float32(1 - 2.0**-20), np.float32(1 + 2.0**-20)
_TINY, _HUGE = 1e-30, 1e30
_LANES = panel_lanes(np.dtype(np.float32))
_RIVALS_WORTH_A_SCREEN = 3
_OLDEST = 16


class LowerBounds(NamedTuple):
    """Decaying reads every bound of a row, so it waits while the lowest is high enough."""

    values: Array  # (rows, centres), as they stood `ages[row]` steps ago
    lowest: Array  # of each row's, at that time
    ages: Array
    decay: Array  # (ages, centres): the centres' drift over so many steps
    largest_decay: Array  # the most of each age


def zero_bounds(n_rows: int, packed: PackedCentres) -> LowerBounds:
    blank = np.where(packed.padding, np.float32(np.inf), np.float32(0))
    return LowerBounds(
        values=np.tile(blank, (n_rows, 1)),
        lowest=np.zeros(n_rows, np.float32),
        ages=np.zeros(n_rows, np.uint8),
        decay=np.zeros((_OLDEST + 1, len(blank)), np.float32),
        largest_decay=np.zeros(_OLDEST + 1, np.float32),
    )


@kernel
def assign_elkan(
    rows: Array,
    queries: EncodedQueries,
    centres: Centres,
    packed: PackedCentres,
    bounds: Bounds,
    kept: LowerBounds,
    listed: Ints,
    scores: Array,
) -> None:
    gain, lower = queries.bound.gain, kept.values
    _record_drift(kept, centres.drift, gain)
    n_unsettled = _list_unsettled(kept, centres, bounds, gain, listed)

    n_pending = 0  # rows to screen, gathered at the front of `listed` until they fill a tile
    for at in range(n_unsettled):
        row, following = listed[at], listed[min(at + 1, n_unsettled - 1)]
        prefetch_row(rows, following)
        if bounds.labels[row] != NO_CLUSTER:
            own = centres.values[bounds.labels[row]]
            bounds.upper[row] = euclidean(centres.unit_weights, own, rows[row])
        rivals = _count_at_most(lower[row], bounds.upper[row] * gain)
        if rivals >= _RIVALS_WORTH_A_SCREEN:
            listed[n_pending] = row
            n_pending += 1
        elif rivals:
            _verify(rows[row], centres, bounds, row, lower[row], gain)
        if n_pending == GROUP or (n_pending and at == n_unsettled - 1):
            _screen(queries, packed, lower, listed[:n_pending], scores)
            for screened in listed[:n_pending]:
                _verify(rows[screened], centres, bounds, screened, lower[screened], gain)
            n_pending = 0


@inline
def _record_drift(kept: LowerBounds, drift: Floats, gain: float) -> None:
    for age in range(_OLDEST, 0, -1):
        decay, before, largest_decay = kept.decay[age], kept.decay[age - 1], np.float32(0)
        for centre in range(len(drift)):
            decay[centre] = (before[centre] + min(drift[centre] * gain, _HUGE)) * _UP + _TINY
            largest_decay = max(largest_decay, decay[centre])
        kept.largest_decay[age] = largest_decay


@inline
def _list_unsettled(
    kept: LowerBounds, centres: Centres, bounds: Bounds, gain: float, unsettled: Ints
) -> int:
    """List and count the rows that their bounds no longer settle. Theirs are left up to date."""
    count = 0
    for row in range(len(bounds.labels)):
        if bounds.labels[row] != NO_CLUSTER:
            upper = bounds.upper[row] + centres.drift[bounds.labels[row]]
            bounds.upper[row] = upper * centres.margin
        radius, age = bounds.upper[row] * gain, kept.ages[row] + 1
        if age < _OLDEST and radius < (kept.lowest[row] - kept.largest_decay[age]) * _DOWN:
            kept.ages[row] = age
            continue
        kept.lowest[row], kept.ages[row] = _decay(kept.values[row], kept.decay[age]), 0
        unsettled[count] = row
        count += not radius < kept.lowest[row]
    return count


@inline
def _decay(lower: Array, decay: Array) -> float:
    """Lower the bounds, and return the lowest."""
    for at in range(len(lower)):
        lower[at] = (lower[at] - decay[at]) * _DOWN
    return least_of(lower)


@inline
def _at_most(lower: Array, start: int, threshold: float) -> int:
    """A bit for each bound of a panel that does not exceed the threshold."""
    panel = load_panel(lower, start)
    return int(at_most(panel, filled(panel, threshold)))


@inline
def _count_at_most(lower: Array, threshold: float) -> int:
    count = 0
    for start in range(0, len(lower), _LANES):
        count += bit_count(_at_most(lower, start, threshold))
    return count


@subroutine
def _screen(
    queries: EncodedQueries, packed: PackedCentres, lower: Array, members: Ints, scores: Array
) -> None:
    """Raise bounds to what the screen proves: `distance_below`, in float32 and rounded down."""
    panels, group = packed.centres.panels, group_of(members, 0, len(members))
    bias = spread(panels, queries.bias, group)
    for start in range(0, len(panels.bias), panels.words.shape[2]):
        found = tile(panels, start, queries.words, bias, group)
        store_tile(scores, (0, 1, 2, 3, 4, 5), start, found)
    stretch = np.float32(1 / queries.curvature)
    for member, row in enumerate(members):
        noise = np.float32(queries.noise[row]) * _UP
        slack = np.float32(queries.bound.slack[row] + packed.centres.error) * _UP
        own_scores, own_lower = scores[member], lower[row]
        for at in range(len(own_lower)):
            net = (np.float32(own_scores[at]) * _DOWN - noise) * stretch
            bound = (np.sqrt(net if net > 0 else np.float32(0)) * _DOWN - slack) * _DOWN
            own_lower[at] = bound if bound > own_lower[at] else own_lower[at]


@subroutine
def _verify(
    values: Array, centres: Centres, bounds: Bounds, row: int, lower: Array, gain: float
) -> None:
    """Measure the centres whose bounds do not rule them out, and keep the nearest.

    The lowest bound goes first, as its centre most often rules out the rest.
    """
    for lowest_only in (True, False):
        threshold = least_of(lower) if lowest_only else bounds.upper[row] * gain
        for start in range(0, len(lower), _LANES):
            mask = _at_most(lower, start, threshold)
            while mask:
                rival = start + lowest_bit(mask)
                mask = without_lowest_bit(mask)
                is_rival = rival != bounds.labels[row] and rival < len(centres.values)
                if is_rival and lower[rival] <= bounds.upper[row] * gain:
                    _challenge(values, centres, bounds, row, lower, gain, rival)


@inline
def _challenge(
    values: Array,
    centres: Centres,
    bounds: Bounds,
    row: int,
    lower: Array,
    gain: float,
    rival: int,
) -> None:
    label, best = bounds.labels[row], bounds.upper[row]
    distance = euclidean(centres.unit_weights, centres.values[rival], values)
    if distance < best or (distance == best and wins_tie(centres, values, rival, label)):
        bounds.labels[row], bounds.upper[row], lower[rival] = rival, distance, math.inf
        rival, distance = label, best
    if rival != NO_CLUSTER:
        lower[rival] = min(distance * gain, _HUGE) * _DOWN - _TINY
