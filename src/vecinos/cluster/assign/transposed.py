"""The nearest of a modest number of centres, for rows of a modest width.

Here the work around a score would cost more than the score. So the tile is turned: rows fill the
lanes, and each lane keeps its two lowest scores, with the centre's number in their last bits.
"""

import math
from operator import add

import numpy as np

from vecinos.cluster.assign.base import Assigner, BlockRows, Bounds, Ready
from vecinos.cluster.assign.codes import Codes, Quantizer, clipping_bias, decide
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.integers import LANES, roots, with_bits
from vecinos.runtime.jit import kernel
from vecinos.runtime.llvm import each
from vecinos.runtime.simd import (
    filled,
    larger,
    load_panel,
    prefetch,
    smaller,
    store,
    where_less,
)
from vecinos.runtime.tiers import BreakEven
from vecinos.search.bounds.tile import GROUP, PLACES, SHORTS, Panels, score_panel, spread

_ROOT_2 = math.sqrt(2)
_FAR = 3 << 30  # above any score, and with room for a row's bias


@kernel
def _assign(
    rows: Codes,
    centers: Codes,
    scale: float,
    bounds: Bounds,
    banned: Array,
    listed: Ints,
    scratch: tuple[Panels, Array, Array, Array],
) -> int:
    """Count the rows left in doubt, and move them to the front of `listed`.

    `scratch` has a panel; its bans, later its best scores; the roots of two scores; and the
    centres' numbers.
    """
    panel, found, lengths, numbers = scratch
    depth, error, unit = rows.words.shape[1], rows.error + centers.error, 1 / scale
    clipped, n_doubtful, mask = min(clipping_bias(rows), clipping_bias(centers)), 0, 1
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
            group = each(add, PLACES, at)
            scores = score_panel(panel, 0, centers.words, spread(panel, centers.bias, group), group)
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
            if max(panel.bias[lane], centers.bias[label]) >= clipped:
                upper = math.inf
            bounds.labels[row] = label
            bounds.upper[row], bounds.lower[row] = upper * unit, lower * unit
            listed[n_doubtful] = row
            n_doubtful += upper >= lower
    return n_doubtful


class TransposedAssigner(Assigner):
    break_even = BreakEven(_assign, 4.0)  # with the kernels of codes

    def __init__(self, quantizer: Quantizer) -> None:
        self.quantizer = quantizer
        self.bytes_a_row += 4 * quantizer.depth

    def encode(self, centers: Floats) -> Codes:
        """With centres that are never near, to fill the last tile."""
        codes, count = self.quantizer.encode(centers, -1.0), len(centers)
        words = np.zeros((count + -count % GROUP, self.quantizer.depth), np.uint32)
        bias = np.full(len(words), _FAR, np.uint32)
        words[:count], bias[:count] = codes.words, codes.bias
        return Codes(words, bias, codes.error)

    def _room(self, rows: BlockRows) -> tuple[Panels, Array, Array]:
        panel = SHORTS.blank_panels(LANES, 2 * self.quantizer.depth)
        return panel, np.zeros(LANES, np.uint32), np.empty(2 * LANES, np.float32)

    def assign_listed(
        self, rows: BlockRows, centers: Ready, bounds: Bounds, banned: Array, listed: Ints
    ) -> None:
        quantizer, codes = self.quantizer, rows.encoded(self.quantizer.encode_block)
        scratch = *rows.encoded(self._room), np.arange(len(centers.encoded.bias), dtype=np.uint32)
        count = _assign(codes, centers.encoded, quantizer.scale, bounds, banned, listed, scratch)
        decide(rows, listed[:count], centers.exact, bounds, banned)
