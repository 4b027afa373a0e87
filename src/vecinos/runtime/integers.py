"""Operations on the integer lanes of a vector."""

from typing import Any

import numpy as np
from numba import types

from vecinos.runtime.arrays import Array
from vecinos.runtime.jit import inline
from vecinos.runtime.products import add_short_products
from vecinos.runtime.simd import Vector, call, filled, intrinsic, load_panel, panel_lanes
from vecinos.runtime.target import TARGET

LANES = panel_lanes(np.dtype(np.uint32))


@intrinsic
def _lane_total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, which wraps around."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(
            builder, f"llvm.vector.reduce.add.{vector.suffix}", vector.llvm.element, [*args]
        )

    return vector.dtype(vector), emit


@intrinsic
def with_bits(_: Any, vector: Any, mask: Any, bits: Any) -> Any:
    """Each lane with its bits under `mask` replaced by `bits`, which has no others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.or_(builder.and_(args[0], builder.not_(args[1])), args[2])

    return vector(vector, vector, vector), emit


@intrinsic
def roots(_: Any, vector: Any) -> Any:
    """The float32 square roots of lanes below 2³¹."""
    floats = Vector(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.sitofp(args[0], floats.llvm)
        return call(builder, f"llvm.sqrt.{floats.suffix}", floats.llvm, [values])

    return floats(vector), emit


def _short_dot_by_lanes(ours: Array, theirs: Array) -> int:
    total = filled(load_panel(ours, 0), 0)
    for at in range(0, len(ours), LANES):
        total = add_short_products(total, load_panel(ours, at), load_panel(theirs, at))
    return int(_lane_total(total))


def _short_dot_by_words(ours: Array, theirs: Array) -> int:
    total = np.uint32(0)
    for at in range(len(ours)):
        a, b = ours[at], theirs[at]
        total = np.uint32(total + np.int16(a) * np.int16(b) + np.int16(a >> 16) * np.int16(b >> 16))
    return int(total)


# The dot product, in its last 32 bits, of whole panels of words that each hold two int16.
short_dot = inline(_short_dot_by_lanes if TARGET.integer_products else _short_dot_by_words)
