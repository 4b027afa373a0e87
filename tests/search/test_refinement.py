"""The second look at a candidate. `on_x86` repeats it for each other instruction set."""

import numpy as np
import pytest

from vecinos.runtime.jit import kernel
from vecinos.search.bounds.refinement import FINE_BYTES, FINE_SHORTS, squared_distance


@kernel
def score_pairs(ours, theirs, out):
    for at in range(len(out)):
        out[at] = squared_distance(ours[at], theirs[at])


@pytest.mark.parametrize(("tile", "most"), [(FINE_BYTES, 127), (FINE_SHORTS, 2**15)])
def test_a_fine_score_is_the_sum_of_capped_squares(tile, most):
    rng, shape = np.random.default_rng(0), (2, 200, 3 * tile.multiple)
    codes = rng.integers(-tile.level, tile.level + 1, shape).astype(tile.code)
    codes[:, :100] = rng.choice([-tile.level, -1, 0, 1, tile.level], (2, 100, shape[2]))
    codes[0, 0], codes[1, 0] = -tile.level, tile.level
    scores = np.empty(200, np.int64)
    score_pairs(*codes, scores)
    differences = np.minimum(abs(codes[0].astype(np.int64) - codes[1]), most)
    np.testing.assert_array_equal(scores, (differences**2).sum(axis=1) % 2**32)
