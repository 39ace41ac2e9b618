"""What the toolchain and the opcode allocator need to know of each instruction set."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    name: str
    family: str
    """Names its folder under `workloads/runtime/`, and its key in an instruction's `[encoding]`."""
    word: int
    byte_order: Literal["little", "big"]
    elf_machine: str
    compiler_flags: tuple[str, ...]
    instruction_bits: int
    alignment_bits: int
    register_bits: int
    free_opcodes: tuple[str, ...]
    """Where custom instructions go, in order of preference. An `x` is a free bit."""


_ARMV5TE = Architecture(
    name="armv5te",
    family="arm",
    word=32,
    byte_order="little",
    elf_machine="ARM",
    compiler_flags=("--target=arm-none-eabi", "-march=armv5te", "-marm", "-mfloat-abi=soft"),
    instruction_bits=32,
    alignment_bits=2,
    register_bits=4,
    # Coprocessors 4 to 7, which no chip of ours has; the unconditional coprocessor space; the space that ARMv7 later
    # gave to NEON; and, for seven register operands, all coprocessor loads and stores.
    free_opcodes=(
        "1110 1110 xxxx xxxx xxxx 01xx xxxx xxxx",
        "1111 1110 xxxx xxxx xxxx xxxx xxxx xxxx",
        "1111 001x xxxx xxxx xxxx xxxx xxxx xxxx",
        "xxxx 110x xxxx xxxx xxxx xxxx xxxx xxxx",
    ),
)
_ARMV6 = replace(
    _ARMV5TE, name="armv6", compiler_flags=("--target=arm-none-eabi", "-march=armv6", "-marm", "-mfloat-abi=soft")
)

ARCHITECTURES = {architecture.name: architecture for architecture in (_ARMV5TE, _ARMV6)}
