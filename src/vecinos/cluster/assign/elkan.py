"""The nearest centre of wide rows, with a lower bound on the distance to each (Elkan 2003).

One bound for all other centres seldom decides a wide row. These bounds are 16-bit integers, or
bytes where memory is short, and are always rounded down. The highest value stands for the row's own
centre. They decay as the centres drift. A few that are too low are raised by measuring codes, and
many by the screen.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.cluster.assign.base import Assigner, BlockRows, Bounds, Centers, Ready
from vecinos.cluster.assign.codes import Codes, Quantizer, as_panels, clipping_bias, decide
from vecinos.cluster.assign.screened import (
    PackedCenters,
    ScreenedAssigner,
    assign_screened,
    least_of,
    padded,
    score_group,
)
from vecinos.cluster.blocks import NO_BAN
from vecinos.cluster.sums import NO_CLUSTER
from vecinos.runtime.arrays import Array, Floats, Ints, aligned_zeros
from vecinos.runtime.integers import short_dot
from vecinos.runtime.jit import inline, kernel, subroutine
from vecinos.runtime.simd import (
    bit_count,
    filled,
    lane_min,
    load_panel,
    lowest_bit,
    panel_at_most,
    panel_lanes,
    prefetch_row,
    smaller,
    store,
    where_less,
    without_lowest_bit,
)
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.screen import EncodedQueries, Screen
from vecinos.search.bounds.tile import (
    GROUP,
    SHORTS,
    group_of,
)

_DOWN, _UP = np.float32(1 - 2.0**-20), np.float32(1 + 2.0**-20)
_OLDEST = 16
_PAIR_COST, _PAIR_COLUMN_COST = 1000, 2.5  # of measuring codes, in float32 multiply-adds


class LowerBounds(NamedTuple):
    """Decaying reads every bound of a row, so it waits while the lowest is high enough."""

    values: Array  # (rows, centres), as they stood `ages[row]` steps ago
    lowest: Array  # of each row's, at that time
    ages: Array
    decay: Array  # (ages, centres): the centres' drift over so many steps
    largest_decay: Array  # the most of each age
    top: int
    per_code: float  # a bound is a distance between codes times this
    gain: float  # and a true distance times this


class Coded(NamedTuple):
    rows: Codes
    centers: Codes
    alternatives_worth_a_screen: int


def _zero_bounds(n_rows: int, packed: PackedCenters, dtype: type, scale: float) -> LowerBounds:
    lanes, top = panel_lanes(np.dtype(dtype)), int(np.iinfo(dtype).max)
    width = -(-len(packed.padding) // lanes) * lanes
    values = aligned_zeros((n_rows, width), dtype)
    values[:, np.count_nonzero(packed.padding == 0) :] = top
    per_code = min(1.0, (top + 1) / 2**15)  # bytes reach as far as the ball's radius
    return LowerBounds(
        values=values,
        lowest=np.zeros(n_rows, dtype),
        ages=np.zeros(n_rows, np.uint8),
        decay=np.zeros((_OLDEST + 1, width), dtype),
        largest_decay=np.zeros(_OLDEST + 1, dtype),
        top=top,
        per_code=per_code,
        gain=per_code * scale,
    )


@kernel
def _assign(
    coded: Coded,
    queries: EncodedQueries,
    centers: Centers,
    packed: PackedCenters,
    bounds: Bounds,
    kept: LowerBounds,
    scratch: tuple[Ints, Ints, Ints, Array],
) -> int:
    """Count the rows left in doubt, which the first of the scratch arrays lists."""
    doubtful, listed, alternatives, scores = scratch
    _record_drift(kept, centers.drift)
    n_undecided, n_doubtful = _list_undecided(kept, centers, bounds, listed), 0

    n_pending = 0  # rows to screen, gathered at the front of `listed`
    for at in range(n_undecided):
        row, following = listed[at], listed[min(at + 2, n_undecided - 1)]
        prefetch_row(coded.rows.words, following)
        prefetch_row(kept.values, following)
        label = bounds.labels[row]
        if label != NO_CLUSTER:
            own = _upper(coded, kept, row, label, _length(coded, row, label))
            bounds.upper[row] = min(bounds.upper[row], own)
        count = _count_alternatives(kept, row, bounds.upper[row])
        if count >= coded.alternatives_worth_a_screen or label == NO_CLUSTER:
            listed[n_pending] = row
            n_pending += 1
        elif count:
            doubtful[n_doubtful] = row
            n_doubtful += _challenge(coded, kept, bounds, row, alternatives)

    for first in range(0, n_pending, GROUP):
        members = listed[first : min(first + GROUP, n_pending)]
        for row in listed[first + GROUP : min(first + 2 * GROUP, n_pending)]:
            prefetch_row(queries.words, row)
        for row in members:
            prefetch_row(kept.values, row)
            prefetch_row(coded.rows.words, row)
        _screen(queries, packed, kept, members, scores)
        for row in members:
            _try_lowest(coded, kept, bounds, row)
            doubtful[n_doubtful] = row
            n_doubtful += _challenge(coded, kept, bounds, row, alternatives)
    return n_doubtful


@inline
def _record_drift(kept: LowerBounds, drift: Floats) -> None:
    """No bound has age 0 when it decays, so that row holds this step's drift, rounded up."""
    for center in range(len(drift)):
        kept.decay[0, center] = int(min(drift[center] * kept.gain + 1, kept.top))
    for age in range(_OLDEST, 0, -1):
        decay, before, largest = kept.decay[age], kept.decay[age - 1], 0
        for center in range(len(drift)):
            total = np.int64(kept.decay[0, center]) + np.int64(before[center]) * (age > 1)
            decay[center] = min(total, kept.top)
            largest = max(largest, int(total))
        kept.largest_decay[age] = min(largest, kept.top)


@inline
def _list_undecided(kept: LowerBounds, centers: Centers, bounds: Bounds, undecided: Ints) -> int:
    """List and count the rows that their bounds no longer decide. Theirs are left up to date."""
    count = 0
    for row in range(len(bounds.labels)):
        if bounds.labels[row] != NO_CLUSTER:
            upper = bounds.upper[row] + centers.drift[bounds.labels[row]]
            bounds.upper[row] = upper * centers.margin
        radius, age = bounds.upper[row] * kept.gain, kept.ages[row] + 1
        if age < _OLDEST and radius + kept.largest_decay[age] < kept.lowest[row]:
            kept.ages[row] = age
            continue
        lowest = _decay(kept.values[row], kept.decay[age], kept.top)
        # A row that is looked at may change its label, and so its lowest bound.
        kept.lowest[row], kept.ages[row] = lowest * (radius < lowest), 0
        undecided[count] = row
        count += not radius < lowest
    return count


@inline
def _decay(lower: Array, decay: Array, top: int) -> int:
    """Lower the bounds, and return the lowest."""
    lowest = tops = filled(load_panel(lower, 0), top)
    for start in range(0, len(lower), len(tops)):
        panel = load_panel(lower, start)
        panel = where_less(panel, tops, panel - smaller(panel, load_panel(decay, start)), tops)
        store(lower, start, panel)
        lowest = smaller(lowest, panel)
    return int(lane_min(lowest))


@inline
def _as_bound(kept: LowerBounds, length: float) -> int:
    return int(min(max(length, 0.0), kept.top - 1))


@inline
def _count_alternatives(kept: LowerBounds, row: int, upper: float) -> int:
    count, lower, threshold = 0, kept.values[row], _as_bound(kept, upper * kept.gain)
    for start in range(0, len(lower), len(load_panel(lower, 0))):
        count += bit_count(panel_at_most(lower, start, threshold))
    return count


@inline
def _length(coded: Coded, row: int, center: int) -> float:
    """The distance between two codes, or up to √2 more."""
    product = short_dot(coded.rows.words[row], coded.centers.words[center])
    score = np.uint32(product + coded.rows.bias[row] + coded.centers.bias[center])
    return math.sqrt(2.0 * score)


@inline
def _upper(coded: Coded, kept: LowerBounds, row: int, center: int, length: float) -> float:
    rows, centers = coded.rows, coded.centers
    if rows.bias[row] >= clipping_bias(rows) or centers.bias[center] >= clipping_bias(centers):
        return math.inf
    return (length + rows.error + centers.error) * (kept.per_code / kept.gain)


@subroutine
def _screen(
    queries: EncodedQueries, packed: PackedCenters, kept: LowerBounds, members: Ints, scores: Array
) -> None:
    """Raise bounds to what the screen proves: `distance_below`, in float32 and rounded down."""
    score_group(queries, packed, group_of(members, 0), scores)
    gain, zero, most = kept.gain / queries.bound.gain, np.float32(0), np.float32(kept.top - 1)
    stretch = np.float32(min(gain / math.sqrt(queries.curvature), 1e30)) * _DOWN
    for member, row in enumerate(members):
        noise = np.float32(queries.noise[row]) * _UP
        slack = np.float32((queries.bound.slack[row] + packed.centers.error) * gain) * _UP
        own_scores, lower = scores[member], kept.values[row]
        for at in range(len(own_scores)):
            net = np.float32(own_scores[at]) * _DOWN - noise
            length = (np.sqrt(net if net > zero else zero) * stretch - slack) * _DOWN
            length = length if length > zero else zero
            bound, known = np.int32(length if length < most else most), np.int32(lower[at])
            lower[at] = bound if bound > known else known


@inline
def _try_lowest(coded: Coded, kept: LowerBounds, bounds: Bounds, row: int) -> None:
    """Label a row with the centre of the lowest bound if that promises more than its own."""
    lower, label = kept.values[row], bounds.labels[row]
    lowest, start = int(least_of(lower)), 0
    if lowest > bounds.upper[row] * kept.gain or lowest == kept.top:
        return
    while not panel_at_most(lower, start, lowest):
        start += len(load_panel(lower, 0))
    other = start + lowest_bit(panel_at_most(lower, start, lowest))
    upper = _upper(coded, kept, row, other, _length(coded, row, other))
    if upper <= bounds.upper[row]:
        bounds.labels[row], bounds.upper[row], lower[other] = other, upper, kept.top
        if label != NO_CLUSTER:
            lower[label] = 0


@subroutine
def _challenge(
    coded: Coded, kept: LowerBounds, bounds: Bounds, row: int, alternatives: Ints
) -> bool:
    """Measure the alternatives' codes, keep the nearest, and say whether any doubt is left."""
    lower, label, upper = kept.values[row], bounds.labels[row], bounds.upper[row]
    count, threshold = 0, _as_bound(kept, upper * kept.gain)
    for start in range(0, len(lower), len(load_panel(lower, 0))):
        mask = panel_at_most(lower, start, threshold)
        while mask:
            alternatives[count] = start + lowest_bit(mask)
            count, mask = count + 1, without_lowest_bit(mask)

    slack = coded.rows.error + coded.centers.error + 1.5  # the most that `_length` overstates
    nearest, best, second = label, math.inf, math.inf
    for other in alternatives[:count]:
        length = _length(coded, row, other)
        lower[other] = _as_bound(kept, (length - slack) * kept.per_code)
        nearest = other if length < best else nearest
        best, second = min(best, length), min(second, max(best, length))
    if (best - slack) * kept.per_code > upper * kept.gain:
        return False
    own = _length(coded, row, label)
    if best < own:
        lower[label], lower[nearest] = _as_bound(kept, (own - slack) * kept.per_code), kept.top
        upper = _upper(coded, kept, row, nearest, best)
        bounds.labels[row], bounds.upper[row] = nearest, upper
        best = min(own, second)
    return bool((best - slack) * kept.per_code <= upper * kept.gain)


class ElkanAssigner(Assigner):
    """Screens by the codes themselves, unless it is given a quicker screen."""

    break_even = BreakEven(_assign, 6.0)

    def __init__(
        self, quantizer: Quantizer, screen: Screen | None, n_clusters: int, spare_bytes_a_row: float
    ) -> None:
        self.quantizer, self.screened = quantizer, screen and ScreenedAssigner(screen)
        width, code_bytes = len(quantizer.origin), 4 * quantizer.depth
        self.bytes_a_row += screen.bytes_per_query if screen else code_bytes
        extra = code_bytes if screen else 0  # beside a screen, only the bounds need codes
        lanes = -(-n_clusters // 64) * 64
        has_room = self.bytes_a_row + extra + 2 * lanes <= spare_bytes_a_row
        self.bound_type: type = np.uint16 if has_room else np.uint8
        self.elkan_bytes_a_row = extra + np.dtype(self.bound_type).itemsize * lanes
        cost = n_clusters * (screen.cost if screen else width / SHORTS.speed)
        self._worth_a_screen = 3 + int(cost / (_PAIR_COST + _PAIR_COLUMN_COST * width))

    def encode(self, centers: Floats) -> tuple[PackedCenters, Codes]:
        codes = self.quantizer.encode(centers, -1.0)
        if self.screened:
            return self.screened.encode(centers), codes
        return padded(as_panels(codes), len(centers), SHORTS), codes

    def assign(self, rows: BlockRows, centers: Ready, bounds: Bounds) -> None:
        if not rows.has_room_for_lower_bounds():
            super().assign(rows, centers, bounds)
            return
        (packed, codes), exact, n_rows = centers.encoded, centers.exact, len(bounds.labels)
        if rows.lower_bounds is None:
            rows.lower_bounds = _zero_bounds(n_rows, packed, self.bound_type, self.quantizer.scale)
            bounds.labels[:] = NO_CLUSTER
        row_codes = rows.encoded(self.quantizer.encode_block)
        coded = Coded(row_codes, codes, self._worth_a_screen)
        doubtful, listed = np.empty((2, n_rows), np.int64)
        scratch = doubtful, listed, np.empty(len(codes.bias), np.int64), packed.room_for_scores()
        queries = rows.encoded(self._as_queries)
        count = _assign(coded, queries, exact, packed, bounds, rows.lower_bounds, scratch)
        decide(rows, doubtful[:count], exact, bounds, NO_BAN)

    def assign_listed(
        self, rows: BlockRows, centers: Ready, bounds: Bounds, banned: Array, listed: Ints
    ) -> None:
        queries, packed = rows.encoded(self._as_queries), centers.encoded[0]
        scores = packed.room_for_scores()
        assign_screened(rows.load(), queries, centers.exact, packed, bounds, banned, listed, scores)

    def _as_queries(self, rows: BlockRows) -> EncodedQueries:
        if self.screened:
            return self.screened.as_queries(rows)
        return self.quantizer.as_queries(rows.encoded(self.quantizer.encode_block))
