"""64-bit ARM with the dot product of bytes, which Apple silicon and Graviton 2 onwards have.

Six queries' scores fill 24 of the 32 registers. Pairs of int16 would be slower here than floats.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from vecinos.runtime.isa.portable import ByteOperation, InstructionSet
from vecinos.runtime.llvm import call

_BYTES = ir.VectorType(ir.IntType(8), 16)


def host_features() -> list[str]:
    """What LLVM's list leaves out, since it takes the dot product from the CPU's name alone."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    present = [*extensions.get("baseline", ()), *extensions.get("found", ())]
    return ["+dotprod"] if "ASIMDDP" in present else []


def instruction_set(features: set[str]) -> InstructionSet | None:
    if "dotprod" not in features:
        return None
    products = ByteOperation(_byte_products, np.uint32, 127, 3.5)
    differences = ByteOperation(_byte_differences, np.uint32, 127, 2.0)
    return InstructionSet("neon dotprod", 16, 4, 6, None, products, differences)


def _byte_products(builder: Any, total: Any, *factors: Any) -> Any:
    operands = [builder.bitcast(factor, _BYTES) for factor in factors]
    return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", total.type, [total, *operands])


def _byte_differences(builder: Any, total: Any, *terms: Any) -> Any:
    operands = [builder.bitcast(term, _BYTES) for term in terms]
    gaps = call(builder, "llvm.aarch64.neon.uabd.v16i8", _BYTES, operands)
    return call(builder, "llvm.aarch64.neon.udot.v4i32.v16i8", total.type, [total, gaps, _BYTES(1)])
