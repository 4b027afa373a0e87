"""The loops over dense rows, compiled for one metric at a time."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from vecinos.metrics.formula import Formula
from vecinos.runtime.arrays import Array, Floats, Ints, is_narrow, narrow_values, read_only
from vecinos.runtime.jit import by_type, inline, kernel
from vecinos.runtime.llvm import viewed_as
from vecinos.runtime.tiers import BreakEven

PairDistance = Callable[[Formula, Floats, Array], float]
Normalize = Callable[[Formula, Array, Floats], Array]

_COMPILE_SECONDS = 0.5


class StoredRows(NamedTuple):
    """Rows as bytes, so that an index's kernel compiles once for all dtypes."""

    formula: Formula
    rows: Array
    values: Array  # of each pattern of bits, for numbers narrower than float32

    @classmethod
    def of(cls, formula: Formula, rows: Array) -> "StoredRows":
        values = narrow_values(rows.dtype) if is_narrow(rows) else np.empty(0, np.float32)
        return cls(formula, read_only(rows.view(np.uint8)), values)


MeasurePairs = Callable[[StoredRows, Floats, Ints, Floats, Floats], None]


class Kernels(NamedTuple):
    normalize_all: Callable[[Formula, Array, Ints, Floats], None]
    measure_block: Callable[[Formula, Floats, Floats, Floats], None]
    break_even: BreakEven


@inline
def unchanged(formula: Formula, row: Array, out: Floats) -> Array:
    return row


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

    return Kernels(normalize_all, measure_block, BreakEven(measure_block, _COMPILE_SECONDS))


def _look_up(row: Array, values: Array, out: Floats) -> Array:
    for at in range(len(row)):
        out[at] = values[row[at]]
    return out


def _as_it_is(row: Array, values: Array, out: Floats) -> Array:
    return row


_widened = by_type(lambda row, values, out: _as_it_is if row.dtype.name[0] == "f" else _look_up)


@cache
def pairs_kernel(distance: PairDistance, normalize: Normalize, itemsize: int) -> MeasurePairs:
    """Indexes call it by its address, so that they compile once for all metrics."""
    # Numba cannot read all the narrow dtypes, so their bits are looked up.
    number = {1: np.uint8, 2: np.uint16, 4: np.float32, 8: np.float64}[itemsize]

    @kernel
    def measure_pairs(
        source: StoredRows, queries: Floats, pairs: Ints, scratch: Floats, out: Floats
    ) -> None:
        """The distance of each pair of a normalised query and a row as it is stored."""
        formula, rows, values = source
        for at in range(len(pairs)):
            row = _widened(viewed_as(rows[pairs[at, 1]], number), values, scratch[0])
            out[at] = distance(formula, queries[pairs[at, 0]], normalize(formula, row, scratch[1]))

    return measure_pairs
