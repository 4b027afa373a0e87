"""The nearest centre of rows with few columns, where measuring costs no more than screening."""

import math

from vecinos.cluster.assign.hamerly import UNDERFLOW, Bounds
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import kernel
from vecinos.runtime.simd import eight, larger, load_eight, smaller, store, where_less

WIDEST = 7  # below eight columns, the metric too adds its terms one after another
_BAN, _LABEL, _BEST, _SECOND = range(WIDEST, WIDEST + 4)
SCRATCH = (WIDEST + 4, 8)  # the shape of `lanes`


@kernel
def assign_narrow(
    rows: Array, centres: Floats, bounds: Bounds, banned: Array, listed: Ints, lanes: Floats
) -> bool:
    """Give the listed rows their nearest centre, other than `banned[row]` if there is a ban.

    Eight rows go at once, a lane each. `lanes` holds their columns, then their results.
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
        for cluster in range(len(centres)):
            squares = eight(0.0)
            for column in range(width):
                differences = load_eight(lanes, 8 * column) - eight(centres[cluster, column])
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
