"""Operations on the integer lanes of a vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from vecinos.runtime.arrays import Array
from vecinos.runtime.jit import inline
from vecinos.runtime.llvm import Emit, call, emitter, intrinsic, shuffle
from vecinos.runtime.simd import Vector, filled, load_panel, loader, panel_lanes
from vecinos.runtime.target import TARGET

LANES = panel_lanes(np.dtype(np.uint32))
SHORTS_AT_ONCE = TARGET.register_bytes // 2
_SHORTS, _SQUARES = Vector(types.int16, SHORTS_AT_ONCE), Vector(types.uint32, SHORTS_AT_ONCE // 2)


def _along_registers(operation: Emit | None) -> Callable[..., Any]:
    """One of the instruction set's operations, for vectors of several registers."""

    @intrinsic
    def add_terms(_: Any, total: Any, query: Any, rows: Any) -> Any:
        step = 8 * TARGET.register_bytes // total.dtype.bitwidth

        def emit(builder: Any, *vectors: Any) -> Any:
            assert operation, "this instruction set lacks the operation"
            parts = []
            for start in range(0, total.lanes, step):
                registers = [shuffle(builder, v, v, range(start, start + step)) for v in vectors]
                parts.append(operation(builder, *registers))
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
            return parts[0]

        return total(total, total, total), emitter(emit)

    return add_terms


add_short_products = _along_registers(TARGET.short_products)
add_byte_products = _along_registers(getattr(TARGET.byte_products, "emit", None))
add_byte_differences = _along_registers(getattr(TARGET.byte_differences, "emit", None))


@intrinsic
def load_shorts(_: Any, array: Any, at: Any) -> Any:
    """A register of int16, from int16 or from int8."""
    return loader(array, Vector(array.dtype, SHORTS_AT_ONCE), _SHORTS)


@intrinsic
def no_squares(_: Any) -> Any:
    return _SQUARES(), emitter(lambda builder: _SQUARES.llvm(None))


@intrinsic
def add_squares(_: Any, total: Any, shorts: Any) -> Any:
    """Add the squares of two int16 to each lane."""

    def emit(builder: Any, total: Any, shorts: Any) -> Any:
        if TARGET.short_products:
            return TARGET.short_products(builder, total, shorts, shorts)
        for half in np.split(np.arange(SHORTS_AT_ONCE), 2):
            wide = builder.sext(shuffle(builder, shorts, shorts, half.tolist()), total.type)
            total = builder.add(total, builder.mul(wide, wide))
        return total

    return total(total, shorts), emitter(emit)


@intrinsic
def different_bits(_: Any, a: Any, b: Any) -> Any:
    """In each lane, the number of bits in which two integers differ."""
    name = f"llvm.ctpop.{a.suffix}"
    return a(a, a), emitter(lambda builder, a, b: call(builder, name, a.type, [builder.xor(a, b)]))


@intrinsic
def lane_total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, which wraps around."""
    name, lane = f"llvm.vector.reduce.add.{vector.suffix}", vector.llvm.element
    return vector.dtype(vector), emitter(lambda builder, lanes: call(builder, name, lane, [lanes]))


@intrinsic
def with_bits(_: Any, vector: Any, mask: Any, bits: Any) -> Any:
    """Each lane with its bits under `mask` replaced by `bits`, which has no others."""

    def emit(builder: Any, lanes: Any, mask: Any, bits: Any) -> Any:
        return builder.or_(builder.and_(lanes, builder.not_(mask)), bits)

    return vector(vector, vector, vector), emitter(emit)


@intrinsic
def roots(_: Any, vector: Any) -> Any:
    """The float32 square roots of lanes below 2³¹."""
    floats = Vector(types.float32, vector.lanes)

    def emit(builder: Any, lanes: Any) -> Any:
        values = builder.sitofp(lanes, floats.llvm)
        return call(builder, f"llvm.sqrt.{floats.suffix}", floats.llvm, [values])

    return floats(vector), emitter(emit)


def _short_dot_by_lanes(ours: Array, theirs: Array) -> int:
    total = filled(load_panel(ours, 0), 0)
    for at in range(0, len(ours), LANES):
        total = add_short_products(total, load_panel(ours, at), load_panel(theirs, at))
    return int(lane_total(total))


def _short_dot_by_words(ours: Array, theirs: Array) -> int:
    total = np.uint32(0)
    for at in range(len(ours)):
        a, b = ours[at], theirs[at]
        total = np.uint32(total + np.int16(a) * np.int16(b) + np.int16(a >> 16) * np.int16(b >> 16))
    return int(total)


# The dot product, in its last 32 bits, of whole panels of words that each hold two int16.
short_dot = inline(_short_dot_by_lanes if TARGET.short_products else _short_dot_by_words)
