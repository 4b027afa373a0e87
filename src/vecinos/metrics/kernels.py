"""The loops over dense rows, compiled for one metric at a time."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from vecinos.metrics.formula import Formula
from vecinos.runtime.arrays import Array, Floats, Ints, is_narrow, narrow_values
from vecinos.runtime.jit import by_type, inline, kernel
from vecinos.runtime.tiers import BreakEven

PairDistance = Callable[[Formula, Floats, Array], float]
Normalize = Callable[[Formula, Array, Floats], Array]

_COMPILE_SECONDS = 0.5


class StoredRows(NamedTuple):
    """Rows of floats, or of the bits of narrower numbers, which Numba cannot all read."""

    formula: Formula
    rows: Array
    values: Array  # of each pattern of bits

    @classmethod
    def of(cls, formula: Formula, rows: Array) -> "StoredRows":
        if is_narrow(rows):
            return cls(formula, rows.view(f"u{rows.itemsize}"), narrow_values(rows.dtype))
        return cls(formula, rows, np.empty(0, np.float32))


class Kernels(NamedTuple):
    normalize_all: Callable[[Formula, Array, Ints, Floats], None]
    measure_block: Callable[[Formula, Floats, Floats, Floats], None]
    # Indexes call this one by its address, so that they compile once for all metrics.
    measure_pairs: Callable[[StoredRows, Floats, Ints, Floats, Floats], None]
    break_even: BreakEven


@inline
def unchanged(formula: Formula, row: Array, out: Floats) -> Array:
    return row


def _look_up(row: Array, values: Array, out: Floats) -> Array:
    for at in range(len(row)):
        out[at] = values[row[at]]
    return out


def _as_it_is(row: Array, values: Array, out: Floats) -> Array:
    return row


_widened = by_type(lambda row, values, out: _as_it_is if row.dtype.name[0] == "f" else _look_up)


@cache
def kernels_of(distance: PairDistance, normalize: Normalize) -> Kernels:
    @kernel
    def normalize_all(formula: Formula, rows: Array, positions: Ints, out: Floats) -> None:
        for i in range(len(positions)):
            normalize(formula, rows[positions[i]], out[i])

    @kernel
    def measure_block(formula: Formula, queries: Floats, rows: Floats, out: Floats) -> None:
        """Every distance between two blocks of normalised rows."""
        for i in range(len(queries)):
            for j in range(len(rows)):
                out[i, j] = distance(formula, queries[i], rows[j])

    @kernel
    def measure_pairs(
        source: StoredRows, queries: Floats, pairs: Ints, scratch: Floats, out: Floats
    ) -> None:
        """The distance of each pair of a normalised query and a row as it is stored."""
        formula, rows, values = source
        for at in range(len(pairs)):
            row = normalize(formula, _widened(rows[pairs[at, 1]], values, scratch[0]), scratch[1])
            out[at] = distance(formula, queries[pairs[at, 0]], row)

    break_even = BreakEven(measure_block, _COMPILE_SECONDS)
    return Kernels(normalize_all, measure_block, measure_pairs, break_even)
