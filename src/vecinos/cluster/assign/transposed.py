"""The nearest of a modest number of centres, for rows of a modest width.

Here the work around a score would cost more than the score. So the tile is turned: rows fill the
lanes, and each lane keeps its two lowest scores, with the centre's number in their last bits.
"""

import math

import numpy as np

from vecinos.cluster.assign.codes import Codes, clipping_bias
from vecinos.cluster.assign.hamerly import Bounds
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.integers import LANES, roots, with_bits
from vecinos.runtime.jit import kernel
from vecinos.runtime.simd import (
    filled,
    larger,
    load_panel,
    prefetch,
    smaller,
    store,
    where_less,
)
from vecinos.search.bounds.tile import GROUP, Panels, ShortProducts, blank_panels, spread, tile

_ROOT_2 = math.sqrt(2)
_FAR = 3 << 30  # above any score, and with room for a row's bias


def in_whole_groups(centres: Codes) -> Codes:
    """With centres that are never near, to fill the last tile."""
    count, depth = centres.words.shape
    whole = count + -count % GROUP
    words, bias = np.zeros((whole, depth), np.uint32), np.full(whole, _FAR, np.uint32)
    words[:count], bias[:count] = centres.words, centres.bias
    return Codes(words, bias, centres.error)


def scratch_for(centres: Codes) -> tuple[Panels, Array, Array, Array]:
    """A panel; its bans, later its best scores; roots of two scores; the centres' numbers."""
    panel = blank_panels(ShortProducts, LANES, centres.words.shape[1], np.uint32)
    numbers = np.arange(len(centres.bias), dtype=np.uint32)
    return panel, np.zeros(LANES, np.uint32), np.empty(2 * LANES, np.float32), numbers


@kernel
def assign_transposed(
    rows: Codes,
    centres: Codes,
    scale: float,
    bounds: Bounds,
    banned: Array,
    listed: Ints,
    scratch: tuple[Panels, Array, Array, Array],
) -> int:
    """Give the listed rows their nearest centre, other than `banned[row]` if there is a ban.

    Those left in doubt are counted, and moved to the front of `listed`.
    """
    panel, found, lengths, numbers = scratch
    depth, error, unit = rows.words.shape[1], rows.error + centres.error, 1 / scale
    clipped, n_doubtful, mask = min(clipping_bias(rows), clipping_bias(centres)), 0, 1
    while mask < len(numbers):
        mask = 2 * mask + 1
    for first in range(0, len(listed), LANES):
        members = listed[first : first + LANES]
        for row in listed[first + LANES : first + 2 * LANES]:
            prefetch(rows.words, row * depth)
        for lane, row in enumerate(members):
            panel.bias[lane], found[lane] = rows.bias[row], banned[row] if len(banned) else 0
            words, column = rows.words[row], panel.words[0, :, lane]
            for word in range(depth):
                column[word] = words[word]

        bans = load_panel(found, 0)
        best = second = far = filled(bans, _FAR)
        for at in range(0, len(numbers), GROUP):
            group = (at, at + 1, at + 2, at + 3, at + 4, at + 5)
            scores = tile(panel, 0, centres.words, spread(panel, centres.bias, group), group)
            tags = spread(panel, numbers, group)
            for member in range(GROUP):
                score = with_bits(scores[member], filled(far, mask), tags[member])
                if len(banned):
                    score = where_less(bans - tags[member], filled(far, 1), far, score)
                best, second = smaller(best, score), smaller(second, larger(best, score))
        # A tag hides up to `mask`, and rounding the biases has added up to 1.
        masks, step = filled(far, mask), filled(far, mask + 1)
        store(found, 0, best)
        store(lengths, 0, roots(with_bits(best, masks, masks)))
        store(lengths, LANES, roots(larger(smaller(second, filled(far, 2**31 - 1)), step) - step))
        for lane, row in enumerate(members):
            label = found[lane] & mask
            upper, lower = _ROOT_2 * lengths[lane] + error, _ROOT_2 * lengths[LANES + lane] - error
            if max(panel.bias[lane], centres.bias[label]) >= clipped:
                upper = math.inf
            bounds.labels[row] = label
            bounds.upper[row], bounds.lower[row] = upper * unit, lower * unit
            listed[n_doubtful] = row
            n_doubtful += upper >= lower
    return n_doubtful
