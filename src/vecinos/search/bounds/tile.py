"""The tile: six queries against one panel of rows, with every score held in registers.

A panel stores word 0 of each of its rows, then word 1, and so on, so that one load feeds one lane
for each row. A word is one float, or the several small integers that fit in a lane.
"""

from typing import Any, NamedTuple

import numpy as np

from vecinos.runtime.arrays import Array, Ints, aligned_zeros
from vecinos.runtime.jit import by_type, inline, kernel
from vecinos.runtime.products import add_byte_differences, add_byte_products, add_short_products
from vecinos.runtime.simd import (
    Lanes,
    add_capped,
    broadcast,
    different_bits,
    larger,
    load_panel,
    multiply_add,
    panel_lanes,
    store,
)

GROUP = 6  # queries in a tile


class Panels(NamedTuple):
    """Packed rows. The subclass says what a score adds up, and so picks the compiled code."""

    words: Array  # (panels, depth, lanes)
    bias: Array  # what each row's scores start from


class ByteProducts(Panels): ...


class ShortProducts(Panels): ...


class FloatProducts(Panels): ...


class SquaredDifferences(Panels): ...


class ByteDifferences(Panels): ...


class AbsoluteDifferences(Panels): ...


class LargestDifference(Panels): ...


class DifferentBits(Panels): ...


_STEPS = {
    ByteProducts: lambda panels, total, query, rows: add_byte_products(total, query, rows),
    ShortProducts: lambda panels, total, query, rows: add_short_products(total, query, rows),
    FloatProducts: lambda panels, total, query, rows: multiply_add(total, query, rows),
    SquaredDifferences: lambda panels, total, query, rows: multiply_add(
        total, query - rows, query - rows
    ),
    ByteDifferences: lambda panels, total, query, rows: add_byte_differences(total, query, rows),
    AbsoluteDifferences: lambda panels, total, query, rows: add_capped(total, abs(query - rows)),
    LargestDifference: lambda panels, total, query, rows: larger(total, abs(query - rows)),
    DifferentBits: lambda panels, total, query, rows: total + different_bits(query, rows),
}


# Adds one word to the scores.
_step = by_type(lambda panels, total, query, rows: _STEPS[panels.instance_class])


def blank_panels(kind: type[Panels], n_rows: int, depth: int, dtype: Any) -> Panels:
    lanes = panel_lanes(np.dtype(dtype))
    count = -(-n_rows // lanes)
    words = aligned_zeros(count * depth * lanes, dtype).reshape(count, depth, lanes)
    return kind(words, aligned_zeros(count * lanes, dtype))


def write_rows(panels: Panels, start: int, words: Array) -> None:
    """Store rows of words from position `start`, which begins a panel."""
    _, depth, lanes = panels.words.shape
    first, (whole, rest) = start // lanes, divmod(len(words), lanes)
    by_row = panels.words.transpose(0, 2, 1)
    by_row[first : first + whole] = words[: whole * lanes].reshape(whole, lanes, depth)
    if rest:
        by_row[first + whole, :rest] = words[whole * lanes :]


@inline
def group_of(members: Ints, at: int, count: int) -> tuple[int, ...]:
    """Six of the first `count` members, from `at`; the last one fills any places left."""
    last = count - 1
    return (
        members[at],
        members[min(at + 1, last)],
        members[min(at + 2, last)],
        members[min(at + 3, last)],
        members[min(at + 4, last)],
        members[min(at + 5, last)],
    )


@inline
def spread(panels: Panels, values: Array, group: tuple[int, ...]) -> tuple[Lanes, ...]:
    """Each member's value in every lane of a panel."""
    like = load_panel(panels.bias, 0)
    return (
        broadcast(values, group[0], like),
        broadcast(values, group[1], like),
        broadcast(values, group[2], like),
        broadcast(values, group[3], like),
        broadcast(values, group[4], like),
        broadcast(values, group[5], like),
    )


@inline
def tile(
    panels: Panels, row: int, words: Array, bias: tuple[Lanes, ...], group: tuple[int, ...]
) -> tuple[Lanes, ...]:
    """The scores of a group of queries against the panel that starts at `row`."""
    _, depth, lanes = panels.words.shape
    start = load_panel(panels.bias, row)
    b0, b1, b2, b3, b4, b5 = bias
    t0, t1, t2, t3, t4, t5 = start + b0, start + b1, start + b2, start + b3, start + b4, start + b5
    q0, q1, q2, q3, q4, q5 = group
    for word in range(depth):
        rows = load_panel(panels.words, row * depth + word * lanes)
        t0 = _step(panels, t0, broadcast(words, q0 * depth + word, rows), rows)
        t1 = _step(panels, t1, broadcast(words, q1 * depth + word, rows), rows)
        t2 = _step(panels, t2, broadcast(words, q2 * depth + word, rows), rows)
        t3 = _step(panels, t3, broadcast(words, q3 * depth + word, rows), rows)
        t4 = _step(panels, t4, broadcast(words, q4 * depth + word, rows), rows)
        t5 = _step(panels, t5, broadcast(words, q5 * depth + word, rows), rows)
    return t0, t1, t2, t3, t4, t5


@inline
def store_tile(out: Array, places: tuple[int, ...], row: int, scores: tuple[Lanes, ...]) -> None:
    """Write each query's scores into its own row of `out`, from column `row`."""
    for member in range(GROUP):
        store(out, places[member] * out.shape[1] + row, scores[member])


@kernel
def fill_scores(panels: Panels, words: Array, bias: Array, queries: Ints, out: Array) -> None:
    """Every score of the listed queries. With `FloatProducts` this is a matrix product."""
    for at in range(0, len(queries), GROUP):
        group = group_of(queries, at, len(queries))
        own_bias = spread(panels, bias, group)
        for row in range(0, len(panels.bias), panels.words.shape[2]):
            store_tile(out, group, row, tile(panels, row, words, own_bias, group))
