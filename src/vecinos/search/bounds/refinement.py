"""A second look at the pairs that pass a coarse screen, before the wide rows are fetched.

It is a screen like the others, over all columns and with the full range of a byte. But it scores
one pair at a time, so its codes are stored row by row.
"""

from typing import NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Ints, aligned_zeros
from vecinos.runtime.integers import (
    add_squared_differences,
    lane_total,
    load_register,
    no_squares,
)
from vecinos.runtime.jit import inline
from vecinos.runtime.target import TARGET
from vecinos.runtime.threads import map_chunks
from vecinos.search.bounds.projection import RadiusBound
from vecinos.search.bounds.screen import EncodedQueries, Screen, threshold_of
from vecinos.search.bounds.tile import SquaredDifferences, Tile

_REGISTER = TARGET.register_bytes
FINE_BYTES = Tile(SquaredDifferences, np.int8, np.uint32, 127, multiple=_REGISTER)
FINE_SHORTS = Tile(SquaredDifferences, np.int16, np.uint32, 16383, multiple=_REGISTER // 2)
REFINEMENTS_PER_VERIFICATION = 4  # in time


class Refinement(NamedTuple):
    codes: Array  # (rows, columns); empty where there is no second look
    error: float  # the largest quantisation error of a row
    encoded: EncodedQueries


_NO_CODES, _NO_VALUES = np.empty((0, 0), np.int8), np.empty(0)
NO_REFINEMENT = Refinement(
    _NO_CODES,
    0.0,
    EncodedQueries(
        _NO_CODES, np.empty(0, np.uint32), RadiusBound(False, 1.0, _NO_VALUES), 1.0, _NO_VALUES, 0.0
    ),
)


class CodedRows:
    def __init__(self, screen: Screen, rows: Array, threads: int) -> None:
        self._screen = screen
        self._codes = aligned_zeros((len(rows), screen.bytes_per_query), np.int8)

        def fill(part: slice) -> float:
            coordinates = screen.projection.of(rows, np.arange(part.start, part.stop))
            self._codes[part], _, _, errors = screen.encode(coordinates)
            return float(errors.max())

        self._error = max(map_chunks(fill, len(rows), screen.projection.block, threads))

    def against(self, queries: Array, positions: Ints) -> Refinement:
        encoded = self._screen.encode_queries(queries, positions)
        return Refinement(
            self._codes, self._error, encoded._replace(words=encoded.words.view(np.int8))
        )


@inline
def may_be_within(refinement: Refinement, query: int, row: int, distance: float) -> bool:
    score = squared_distance(refinement.encoded.words[query], refinement.codes[row])
    return score <= threshold_of(refinement.encoded, query, distance, refinement.error)


@inline
def squared_distance(ours: Array, theirs: Array) -> int:
    """Between two rows of fine codes. It wraps at 32 bits, and understates far bytes."""
    total = no_squares()
    for at in range(0, len(ours), len(load_register(ours, 0))):
        total = add_squared_differences(total, load_register(ours, at), load_register(theirs, at))
    return int(np.int64(lane_total(total)))
