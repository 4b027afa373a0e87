"""The loops over dense rows, compiled for one metric at a time."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from vecinos.metrics.formula import Formula
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.jit import inline, kernel
from vecinos.runtime.tiers import BreakEven

PairDistance = Callable[[Formula, Floats, Array], float]
Normalise = Callable[[Formula, Array, Floats], Array]

_COMPILE_SECONDS = 0.5


class Kernels(NamedTuple):
    normalise_all: Callable[[Formula, Array, Floats], None]
    measure_block: Callable[[Formula, Floats, Floats, Floats], None]
    # Indexes call this one by its address, so that they compile once for all metrics.
    measure_pairs: Callable[[Formula, Floats, Array, Ints, Floats, Floats], None]
    break_even: BreakEven


@inline
def unchanged(formula: Formula, row: Array, out: Floats) -> Array:
    return row


@cache
def kernels_of(distance: PairDistance, normalise: Normalise) -> Kernels:
    @kernel
    def normalise_all(formula: Formula, rows: Array, out: Floats) -> None:
        for i in range(len(rows)):
            normalise(formula, rows[i], out[i])

    @kernel
    def measure_block(formula: Formula, queries: Floats, rows: Floats, out: Floats) -> None:
        """Every distance between two blocks of normalised rows."""
        for i in range(len(queries)):
            for j in range(len(rows)):
                out[i, j] = distance(formula, queries[i], rows[j])

    @kernel
    def measure_pairs(
        formula: Formula, queries: Floats, rows: Array, pairs: Ints, scratch: Floats, out: Floats
    ) -> None:
        """The distance of each pair of a normalised query and a row as it is stored."""
        for at in range(len(pairs)):
            row = normalise(formula, rows[pairs[at, 1]], scratch)
            out[at] = distance(formula, queries[pairs[at, 0]], row)

    break_even = BreakEven(measure_block, _COMPILE_SECONDS)
    return Kernels(normalise_all, measure_block, measure_pairs, break_even)
