"""An instruction that loads or stores, taken apart into what can be matched.

Each of its addresses has to be a *pointer*, which is one of its registers, plus an *offset* that depends on no pointer
and on nothing that it loads. The rest of it is an instruction with an input for each load and an output for each store.
"""

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from isalab._compiler import patterns
from isalab._compiler.patterns import Pattern
from isalab._ext.definition import Instruction
from isalab._ext.operands import Operand, address_bits
from isalab._form import proofs
from isalab._form.values import Builder
from isalab._match.cuts import with_immediates_listed


def described(instruction: Instruction) -> Pattern:
    """One that neither loads nor stores."""
    sizes = {operand.name: operand.bits for operand in instruction.inputs if operand.kind == "immediate"}
    return with_immediates_listed(patterns.of_instruction(instruction, "", None, in_c=True), sizes)


def value_of(pattern: Pattern, given: Mapping[str, int]) -> int:
    """Of an offset, where the other inputs are 0."""
    build = Builder([])
    inputs = [build.constant(given.get(name, 0)) for name in pattern.row.inputs]
    return build.known(build.inline(pattern.form, inputs)[0]) or 0


@dataclass(frozen=True, eq=False)
class Accessor:
    instruction: Instruction
    operation: Pattern
    pointers: Sequence[str]
    offsets: Sequence[Pattern]
    """One of each for each access."""
    moves: Mapping[str, tuple[str, Pattern]]
    """For a pointer that it gives back moved: that output, and the offset by which."""

    @functools.cached_property
    def loaded(self) -> dict[str, int]:
        """The inputs of its operation that it loads, with their bits."""
        return {own.data.name: own.data.bits for own in self.instruction.accesses if not own.stores}

    @functools.cached_property
    def stored(self) -> dict[str, int]:
        return {own.data.name: own.data.bits for own in self.instruction.accesses if own.stores}

    @functools.cached_property
    def displacements(self) -> list[dict[int, dict[str, int]]]:
        """For each access, the constants that its offset can be, with the inputs for each."""
        found = [dict[int, dict[str, int]]() for _ in self.offsets]
        for own, pattern in zip(found, self.offsets, strict=True):
            names, listed = pattern.row.inputs, pattern.row.immediates
            choices = (values if isinstance(values := listed.get(name), Sequence) else [0] for name in names)
            for given in (dict(zip(names, values, strict=True)) for values in itertools.product(*choices)):
                own.setdefault(value_of(pattern, given), given)
        return found

    @functools.cached_property
    def indexed(self) -> list[Pattern]:
        """The offsets that take a register, and that a word can hold."""
        return [
            own
            for own in self.offsets
            if {*own.row.inputs} - {*own.row.immediates} and own.form.nodes[own.form.outputs[0]].bits <= own.word
        ]


def _part(instruction: Instruction, outputs: Sequence[Operand], pointers: Collection[Operand]) -> Pattern:
    """Only these outputs, with 0 for the pointers, and registers in the place of memory."""
    inputs = [own for own in instruction.sources(*outputs) if own not in pointers]
    build = Builder([own.bits for own in inputs])
    given = [inputs.index(own) if own in inputs else build.constant(0) for own in instruction.inputs]
    results = dict(zip(instruction.outputs, build.inline(instruction.form, given), strict=True))

    def plain(side: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple(replace(own, kind="register") if own.kind == "memory" else own for own in side)

    form = build.finish([results[own] for own in outputs])
    return described(Instruction(instruction.definition, instruction.word, plain(inputs), plain(outputs), form))


def _adds(instruction: Instruction, output: Operand, pointer: Operand) -> bool:
    """Whether an output is the pointer plus what it is when that is 0."""
    sources, bits = instruction.sources(output), address_bits(instruction.word)
    if not pointer.registers or pointer not in sources or (pointer.bits, output.bits) != (bits, bits):
        return False
    build, form = (
        Builder([own.bits for own in sources]),
        replace(instruction.form, outputs=(instruction.node_of(output),)),
    )

    def value(known: Collection[Operand]) -> int:
        given = [sources.index(own) if own in known else build.constant(0) for own in instruction.inputs]
        return build.inline(form.pruned(keep=form.inputs), given)[0]

    whole, total = value(sources), build.apply("add", sources.index(pointer), value({*sources} - {pointer}))
    is_known = all(own.kind not in ("memory", "state") for own in sources)
    return is_known and bool(proofs.agree(build.finish([whole]), build.finish([build.cut(total, bits)]), bits))


@functools.lru_cache(maxsize=256)
def accessor(instruction: Instruction) -> Accessor | None:
    """None if it cannot be matched."""
    addresses = [own.address for own in instruction.accesses]
    others = [own for own in instruction.outputs if own not in addresses]

    def pointer_of(address: Operand) -> Operand | None:
        """It goes into no other output than one that is the pointer moved."""
        for pointer in (own for own in instruction.inputs if _adds(instruction, address, own)):
            users = (own for own in others if pointer in instruction.sources(own))
            if all(own.registers and _adds(instruction, own, pointer) for own in users):
                return pointer
        return None

    pointers = [own for own in map(pointer_of, addresses) if own]
    if len(pointers) < len(addresses) or any(own.data.bits > instruction.word for own in instruction.accesses):
        return None
    taken = {own: {*instruction.sources(own)}.intersection(pointers) for own in instruction.outputs}
    results = [own for own in others if not taken[own]]
    if not results or any(len(own) > 1 for own in taken.values()):
        return None
    return Accessor(
        instruction,
        _part(instruction, results, pointers),
        [own.name for own in pointers],
        [_part(instruction, [own], pointers) for own in addresses],
        {pointer.name: (own.name, _part(instruction, [own], pointers)) for own in others for pointer in taken[own]},
    )
