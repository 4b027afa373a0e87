"""What the CPU that Numba compiles for can do."""

import platform
from typing import NamedTuple

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features

_USED = {
    *("64bit", "cmov", "cx8", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"),
    *("avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "avxvnni"),
    *("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vnni", "evex512"),
    "avx512vpopcntdq",
}


class Target(NamedTuple):
    name: str
    register_bytes: int
    panel_registers: int  # a tile keeps six times as many registers as accumulators
    integer_products: bool  # multiplies and adds pairs of 8-bit and of 16-bit integers
    byte_dot: bool  # adds four 8-bit products into 32 bits (VNNI)


def target_for(features: str, machine: str) -> Target:
    """The best code path for LLVM's feature list, such as "+avx2,+fma,-avx512f"."""
    present = _present(features)
    if {"avx512f", "avx512bw"} <= present:
        return Target("avx512", 64, 4, True, "avx512vnni" in present)
    if {"avx2", "fma"} <= present:
        return Target("avx2", 32, 2, True, "avxvnni" in present)
    has_32_registers = machine.lower() in ("aarch64", "arm64")
    return Target("portable", 16, 4 if has_32_registers else 2, False, False)


def shared_features(features: str, known: str) -> str:
    """An x86 feature list with all that kernels do not use switched off, of those `known`.

    Code compiled for it runs on any CPU of the same family, so a cache can move between them.
    """
    used = _USED.intersection(_present(features))
    unused = {feature[1:] for feature in f"{features},{known}".split(",") if feature} - used
    # LLVM reads them in order, and switching one off also switches off all that build on it.
    return ",".join([*(f"-{name}" for name in sorted(unused)), *(f"+{n}" for n in sorted(used))])


def _present(features: str) -> set[str]:
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}


_HOST = get_host_cpu_features()
# NUMBA_CPU_FEATURES selects a narrower path on a wide machine.
FEATURES: str = _HOST if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
TARGET = target_for(FEATURES, platform.machine())
if "sse2" in _present(FEATURES):
    FEATURES = shared_features(FEATURES, _HOST)
    INSTRUCTION_SET = sorted(_present(FEATURES))
else:  # LLVM infers features from the CPU's name
    INSTRUCTION_SET = [platform.machine(), numba.config.CPU_NAME or get_host_cpu_name(), FEATURES]
