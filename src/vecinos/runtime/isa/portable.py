"""What an instruction set declares, and the one that LLVM can compile for any CPU."""

from typing import Any, NamedTuple

from vecinos.runtime.llvm import Emit


class ByteOperation(NamedTuple):
    emit: Emit
    lane: Any  # the dtype of a total, which takes in all the bytes of its lane
    level: int  # the largest code that it is exact for
    speed: float  # bytes in the time of one float32 multiply-add
    query_shift: int = 0  # added to a query's codes, if they must be unsigned


class InstructionSet(NamedTuple):
    """An operation takes a register each of totals, of a query and of rows, and adds to the totals.

    Totals wrap around. Where an operation is None, screens do without it.
    """

    name: str
    register_bytes: int
    panel_registers: int
    group: int  # queries in a tile, whose scores fill `group × panel_registers` registers
    short_products: Emit | None = None  # of the two signed halves of each 32-bit lane
    byte_products: ByteOperation | None = None
    byte_differences: ByteOperation | None = None  # absolute, of unsigned bytes


def instruction_set(machine: str) -> InstructionSet:
    has_32_registers = machine.lower() in ("aarch64", "arm64")
    return InstructionSet("portable", 16, 4 if has_32_registers else 2, 6)
