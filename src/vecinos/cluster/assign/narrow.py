"""The nearest centre of rows with few columns, where measuring costs no more than screening."""

import math

import numpy as np

from vecinos.cluster.assign.base import UNDERFLOW, Assigner, BlockRows, Bounds, Ready
from vecinos.cluster.assign.exhaustive import nearest_centers
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import kernel
from vecinos.runtime.simd import eight, larger, load_eight, smaller, store, where_less
from vecinos.runtime.tiers import BreakEven

WIDEST = 7  # below eight columns, the metric too adds its terms one after another
_BAN, _LABEL, _BEST, _SECOND = range(WIDEST, WIDEST + 4)


@kernel
def _assign(
    rows: Array, centers: Floats, bounds: Bounds, banned: Array, listed: Ints, lanes: Floats
) -> bool:
    """Eight rows go at once, a lane each. `lanes` holds their columns, then their results.

    False means that squares overflowed or underflowed, so that some labels may be wrong.
    """
    width, in_range = rows.shape[1], True
    for first in range(0, len(listed), 8):
        members = listed[first : first + 8]
        for lane in range(8):
            row = members[min(lane, len(members) - 1)]
            lanes[_BAN, lane] = banned[row] if len(banned) else -1
            for column in range(width):
                lanes[column, lane] = rows[row, column]

        best, second, label = eight(math.inf), eight(math.inf), eight(0.0)
        for cluster in range(len(centers)):
            squares = eight(0.0)
            for column in range(width):
                differences = load_eight(lanes, 8 * column) - eight(centers[cluster, column])
                squares = squares + differences * differences
            if len(banned):
                from_ban = abs(load_eight(lanes, 8 * _BAN) - eight(cluster))
                squares = where_less(from_ban, eight(0.5), eight(math.inf), squares)
            second = smaller(second, larger(squares, best))
            label = where_less(squares, best, eight(cluster), label)
            best = smaller(squares, best)

        store(lanes, 8 * _LABEL, label)
        store(lanes, 8 * _BEST, best)
        store(lanes, 8 * _SECOND, second)
        for lane, row in enumerate(members):
            bounds.labels[row] = lanes[_LABEL, lane]
            upper, lower = math.sqrt(lanes[_BEST, lane]), math.sqrt(lanes[_SECOND, lane])
            bounds.upper[row], bounds.lower[row] = upper + UNDERFLOW, min(lower, 1 / UNDERFLOW)
            in_range &= (lower > 2 * UNDERFLOW) & (upper < 1 / UNDERFLOW)
    return in_range


class NarrowAssigner(Assigner):
    break_even = BreakEven(_assign, 1.0)

    def assign_listed(
        self, rows: BlockRows, centers: Ready, bounds: Bounds, banned: Array, listed: Ints
    ) -> None:
        values, lanes = centers.exact.values, np.empty((_SECOND + 1, 8))
        if not _assign(rows.load(), values, bounds, banned, listed, lanes):
            bounds.labels[:], bounds.lower[:] = nearest_centers(rows.load(), values, banned), 0
