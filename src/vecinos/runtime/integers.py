"""Operations on the integer lanes of a vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from vecinos.runtime.arrays import Array
from vecinos.runtime.jit import inline
from vecinos.runtime.llvm import Emit, call, emitter, intrinsic, shuffle
from vecinos.runtime.simd import Vector, filled, load_panel, loader, panel_lanes
from vecinos.runtime.target import TARGET

LANES = panel_lanes(np.dtype(np.uint32))
_SQUARES = Vector(types.uint32, TARGET.register_bytes // 4)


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
def load_register(_: Any, array: Any, at: Any) -> Any:
    vector = Vector(array.dtype, 8 * TARGET.register_bytes // array.dtype.bitwidth)
    return loader(array, vector, vector)


@intrinsic
def no_squares(_: Any) -> Any:
    return _SQUARES(), emitter(lambda builder: _SQUARES.llvm(None))


@intrinsic
def add_squared_differences(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Of int16 whose differences fit, or of int8, where a difference counts for at most 127."""

    def of_shorts(builder: Any, total: Any, ours: Any, theirs: Any) -> Any:
        differences = builder.sub(ours, theirs)
        return (TARGET.short_products or _add_products)(builder, total, differences, differences)

    def of_bytes(builder: Any, total: Any, *codes: Any) -> Any:
        def lanewise(name: str, *operands: Any) -> Any:
            return call(builder, f"llvm.{name}.{a.suffix}", a.llvm, list(operands))

        sizes = lanewise("abs", lanewise("ssub.sat", *codes), cgutils.false_bit)
        sizes, products = lanewise("umin", sizes, a.llvm(127)), TARGET.byte_products
        if products and products.lane is np.uint16 and TARGET.short_products:
            shorts = Vector(types.int16, a.lanes // 2).llvm
            pairs = products.emit(builder, shorts(None), sizes, sizes)  # 2 × 127² < 2¹⁵
            return TARGET.short_products(builder, total, pairs, shorts(1))
        return (products.emit if products else _add_products)(builder, total, sizes, sizes)

    return total(total, a, a), emitter(of_bytes if a.dtype == types.int8 else of_shorts)


def _add_products(builder: Any, total: Any, *factors: Any) -> Any:
    """For any CPU. Only the sum of the lanes is meaningful."""
    for lanes in np.arange(factors[0].type.count).reshape(-1, total.type.count).tolist():
        wide = (builder.sext(shuffle(builder, f, f, lanes), total.type) for f in factors)
        total = builder.add(total, builder.mul(*wide))
    return total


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
