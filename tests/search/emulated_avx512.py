"""A pytest plugin that runs the AVX-512 path's layout on any CPU.

LLVM splits the wide vectors by itself. The three x86 instructions are replaced by plain
instructions that do what Intel's manual says of them.
"""

from llvmlite import ir

from vecinos.runtime import llvm, target


def _ints(bits, count):
    return ir.VectorType(ir.IntType(bits), count)


def _summed_products(builder, a, b, bits, per_lane, a_is_signed):
    count = 512 // bits
    a, b = (builder.bitcast(factor, _ints(bits, count)) for factor in (a, b))
    wide_a = (builder.sext if a_is_signed else builder.zext)(a, _ints(32, count))
    terms = builder.mul(wide_a, builder.sext(b, _ints(32, count)))
    total = _ints(32, count // per_lane)(None)
    for first in range(per_lane):
        total = builder.add(
            total, llvm.shuffle(builder, terms, terms, range(first, count, per_lane))
        )
    return total


def _vpdpbusd(builder, total, a, b):
    return builder.add(total, _summed_products(builder, a, b, 8, 4, a_is_signed=False))


def _vpmaddwd(builder, total, a, b):
    return builder.add(total, _summed_products(builder, a, b, 16, 2, a_is_signed=True))


def _vpsadbw(builder, total, a, b):
    a, b = (builder.zext(builder.bitcast(term, _ints(8, 64)), _ints(64, 64)) for term in (a, b))
    differences = builder.select(
        builder.icmp_signed("<", a, b), builder.sub(b, a), builder.sub(a, b)
    )
    for first in range(8):
        total = builder.add(
            total, llvm.shuffle(builder, differences, differences, range(first, 64, 8))
        )
    return total


_REAL = target.target_for("+avx512f,+avx512bw,+avx512vnni", "x86_64")
target.TARGET = _REAL._replace(
    short_products=_vpmaddwd,
    byte_products=_REAL.byte_products._replace(emit=_vpdpbusd),
    byte_differences=_REAL.byte_differences._replace(emit=_vpsadbw),
)
