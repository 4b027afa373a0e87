"""`make test-arm` runs this under emulation, to show which instructions its other tests ran."""

import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest

from vecinos.metrics.dense import Norm
from vecinos.runtime.target import TARGET
from vecinos.search.bounds.tile import TILES, fill_scores


@pytest.mark.parametrize(
    ("norm", "instruction"), [(Norm.EUCLIDEAN, "sdot"), (Norm.MANHATTAN, "udot")]
)
def test_the_byte_tile_is_a_loop_of_dot_products_in_registers(norm, instruction):
    tile, rng = TILES[norm][0], np.random.default_rng(0)
    rows, queries = rng.integers(-127, 128, (2, 64, 40), np.int8)
    panels, scores, zeros = tile.blank_panels(64, 40), np.zeros((64, 64), np.uint32), np.zeros(64)
    tile.write_codes(panels, 0, rows, zeros, zeros)
    arguments = panels, tile.query_words(queries), scores[0].copy(), np.arange(64), scores
    uncached = numba.njit(fill_scores.py_func)  # the cache keeps no assembly
    uncached(*arguments)

    if norm == Norm.EUCLIDEAN:
        truth = -(queries.astype(int) @ rows.T)
    else:
        truth = np.abs(queries.view(np.uint8)[:, None].astype(int) - rows.view(np.uint8)).sum(2)
    np.testing.assert_array_equal(scores.view(np.int32), truth)
    blocks = re.split(r"(?m)^\.LBB", uncached.inspect_asm(uncached.signatures[0]))
    loop = max(blocks, key=lambda block: block.count(instruction)).partition("b.")[0]
    assert (TARGET.name, loop.count(instruction)) == ("neon dotprod", 24)
    assert not re.search(r"\tst[rp]\t", loop)


def test_a_cpu_without_the_dot_product_takes_the_portable_path():
    program = "from vecinos.runtime.target import TARGET; print(TARGET.name)"
    older = os.environ | {"QEMU_CPU": "cortex-a72"}
    assert subprocess.check_output([sys.executable, "-c", program], env=older) == b"portable\n"
