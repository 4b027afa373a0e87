"""The nearest centre of wide rows, with a lower bound on the distance to each (Elkan 2003).

Measuring a wide row is dear, and one bound for all rivals seldom settles it. A row's `floors` are
float32, in the units of the screen, and always rounded down; its own centre's is infinite. The
screen raises them cheaply when too many have sunk.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.cluster.bounds import Bounds, Centres
from vecinos.cluster.screened import CodedCentres, least_of, wins_tie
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


class Floors(NamedTuple):
    """Sinking reads every floor of a row, so it waits while the lowest is high enough."""

    values: Array  # (rows, centres), as they stood `ages[row]` steps ago
    lowest: Array  # of each row's, at that time
    ages: Array
    sunk: Array  # (ages, centres): by how much floors of each age must sink
    deepest: Array  # the most of each age


def blank_floors(n_rows: int, coded: CodedCentres) -> Floors:
    blank = np.where(coded.padding, np.float32(np.inf), np.float32(0))
    return Floors(
        values=np.tile(blank, (n_rows, 1)),
        lowest=np.zeros(n_rows, np.float32),
        ages=np.zeros(n_rows, np.uint8),
        sunk=np.zeros((_OLDEST + 1, len(blank)), np.float32),
        deepest=np.zeros(_OLDEST + 1, np.float32),
    )


@kernel
def assign_by_floors(
    rows: Array,
    probes: EncodedQueries,
    centres: Centres,
    coded: CodedCentres,
    bounds: Bounds,
    kept: Floors,
    listed: Ints,
    scores: Array,
) -> None:
    gain, floors = probes.bound.gain, kept.values
    _record_moves(kept, centres.drift, gain)
    n_doubtful = _list_doubtful(kept, centres, bounds, gain, listed)

    waiting = 0  # rows to screen, gathered at the front of `listed` until they fill a tile
    for at in range(n_doubtful):
        row, following = listed[at], listed[min(at + 1, n_doubtful - 1)]
        prefetch_row(rows, following)
        if bounds.labels[row] != NO_CLUSTER:
            own = centres.values[bounds.labels[row]]
            bounds.upper[row] = euclidean(centres.unit_weights, own, rows[row])
        rivals = _count_at_most(floors[row], bounds.upper[row] * gain)
        if rivals >= _RIVALS_WORTH_A_SCREEN:
            listed[waiting] = row
            waiting += 1
        elif rivals:
            _contest(rows[row], centres, bounds, row, floors[row], gain)
        if waiting == GROUP or (waiting and at == n_doubtful - 1):
            _screen(probes, coded, floors, listed[:waiting], scores)
            for screened in listed[:waiting]:
                _contest(rows[screened], centres, bounds, screened, floors[screened], gain)
            waiting = 0


@inline
def _record_moves(floors: Floors, drift: Floats, gain: float) -> None:
    for age in range(_OLDEST, 0, -1):
        sunk, before, deepest = floors.sunk[age], floors.sunk[age - 1], np.float32(0)
        for centre in range(len(drift)):
            sunk[centre] = (before[centre] + min(drift[centre] * gain, _HUGE)) * _UP + _TINY
            deepest = max(deepest, sunk[centre])
        floors.deepest[age] = deepest


@inline
def _list_doubtful(
    floors: Floors, centres: Centres, bounds: Bounds, gain: float, doubtful: Ints
) -> int:
    """List and count the rows that their floors no longer settle. Theirs are left up to date."""
    count = 0
    for row in range(len(bounds.labels)):
        if bounds.labels[row] != NO_CLUSTER:
            upper = bounds.upper[row] + centres.drift[bounds.labels[row]]
            bounds.upper[row] = upper * centres.margin
        reach, age = bounds.upper[row] * gain, floors.ages[row] + 1
        if age < _OLDEST and reach < (floors.lowest[row] - floors.deepest[age]) * _DOWN:
            floors.ages[row] = age
            continue
        floors.lowest[row], floors.ages[row] = _sink(floors.values[row], floors.sunk[age]), 0
        doubtful[count] = row
        count += not reach < floors.lowest[row]
    return count


@inline
def _sink(floors: Array, sunk: Array) -> float:
    """Lower the floors, and return the lowest."""
    for at in range(len(floors)):
        floors[at] = (floors[at] - sunk[at]) * _DOWN
    return least_of(floors)


@inline
def _at_most(floors: Array, start: int, bar: float) -> int:
    """A bit for each floor of a panel that does not exceed the bar."""
    panel = load_panel(floors, start)
    return int(at_most(panel, filled(panel, bar)))


@inline
def _count_at_most(floors: Array, bar: float) -> int:
    count = 0
    for start in range(0, len(floors), _LANES):
        count += bit_count(_at_most(floors, start, bar))
    return count


@subroutine
def _screen(
    probes: EncodedQueries, coded: CodedCentres, floors: Array, members: Ints, scores: Array
) -> None:
    """Raise floors to what the screen proves: `distance_below`, in float32 and rounded down."""
    panels, group = coded.packed.panels, group_of(members, 0, len(members))
    bias = spread(panels, probes.bias, group)
    for start in range(0, len(panels.bias), panels.words.shape[2]):
        found = tile(panels, start, probes.words, bias, group)
        store_tile(scores, (0, 1, 2, 3, 4, 5), start, found)
    stretch = np.float32(1 / probes.curvature)
    for member, row in enumerate(members):
        noise = np.float32(probes.noise[row]) * _UP
        slack = np.float32(probes.bound.slack[row] + coded.packed.error) * _UP
        own_scores, own_floors = scores[member], floors[row]
        for at in range(len(own_floors)):
            net = (np.float32(own_scores[at]) * _DOWN - noise) * stretch
            floor = (np.sqrt(net if net > 0 else np.float32(0)) * _DOWN - slack) * _DOWN
            own_floors[at] = floor if floor > own_floors[at] else own_floors[at]


@subroutine
def _contest(
    values: Array, centres: Centres, bounds: Bounds, row: int, floors: Array, gain: float
) -> None:
    """Measure the centres whose floors do not rule them out, and keep the nearest.

    The lowest floor goes first, as its centre most often rules out the rest.
    """
    for lowest_only in (True, False):
        bar = least_of(floors) if lowest_only else bounds.upper[row] * gain
        for start in range(0, len(floors), _LANES):
            mask = _at_most(floors, start, bar)
            while mask:
                rival = start + lowest_bit(mask)
                mask = without_lowest_bit(mask)
                is_rival = rival != bounds.labels[row] and rival < len(centres.values)
                if is_rival and floors[rival] <= bounds.upper[row] * gain:
                    _challenge(values, centres, bounds, row, floors, gain, rival)


@inline
def _challenge(
    values: Array,
    centres: Centres,
    bounds: Bounds,
    row: int,
    floors: Array,
    gain: float,
    rival: int,
) -> None:
    label, best = bounds.labels[row], bounds.upper[row]
    distance = euclidean(centres.unit_weights, centres.values[rival], values)
    if distance < best or (distance == best and wins_tie(centres, values, rival, label)):
        bounds.labels[row], bounds.upper[row], floors[rival] = rival, distance, math.inf
        rival, distance = label, best
    if rival != NO_CLUSTER:
        floors[rival] = min(distance * gain, _HUGE) * _DOWN - _TINY
