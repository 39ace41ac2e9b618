"""A piece of memory to test an instruction's accesses on, and a search for operands that keep them inside it."""

import random
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from isalab._ext.definition import Instruction
from isalab._ext.operands import Access, address_bits
from isalab._form.values import FOLD

_TRIES = 60
# After so many tries in vain, an operand is made small, since it may be an index.
_PATIENCE = 4


class _Stray(NamedTuple):
    access: Access
    address: int


@dataclass
class Buffer:
    instruction: Instruction
    start: int
    data: bytes
    order: Literal["little", "big"]

    def _attempt(self, numbers: Mapping[str, int]) -> _Stray | tuple[dict[str, int], bytes]:
        instruction, data = self.instruction, self.data
        values = {at: numbers[own.name] for at, own in enumerate(instruction.inputs) if own.kind != "memory"}
        for indices, access in instruction.stages:
            for index in (index for index in indices if index >= instruction.form.inputs):
                node = instruction.form.nodes[index]
                given = [values[operand] for operand in node.operands]
                values[index] = node.table[given[0]] if node.table else FOLD[node.op](*given) if given else node.low
            if access:
                address = values[instruction.node_of(access.address)]
                first, end = address - self.start, address - self.start + access.bytes
                if first < 0 or end > len(data) or address % access.alignment(instruction.word):
                    return _Stray(access, address)
                if access.stores:
                    stored = values[instruction.node_of(access.data)].to_bytes(access.bytes, self.order)
                    data = data[:first] + stored + data[end:]
                else:
                    values[instruction.inputs.index(access.data)] = int.from_bytes(data[first:end], self.order)
        results = zip(instruction.outputs, instruction.form.outputs, strict=True)
        return {own.name: values[index] for own, index in results if own.kind != "memory"}, data

    def _moved(self, numbers: Mapping[str, int], name: str, stray: _Stray, generator: random.Random) -> int:
        """The value of an operand that brings the access to some place inside, if its address is linear in that."""
        further = self._attempt({**numbers, name: numbers[name] ^ 1})
        if not isinstance(further, _Stray) or further.access != stray.access or further.address == stray.address:
            return numbers[name] ^ 1 << generator.randrange(8)
        slope = (further.address - stray.address) * (-1 if numbers[name] & 1 else 1)
        place = self.start + generator.randrange(0, len(self.data), stray.access.alignment(self.instruction.word))
        return numbers[name] + (place - stray.address) // slope

    def run(
        self, numbers: Mapping[str, int], free: Collection[str], generator: random.Random
    ) -> tuple[dict[str, int], dict[str, int]] | None:
        """Carries the instruction out, with the `free` operands changed as far as its addresses need.

        Gives its inputs and its outputs, or None if no such operands are found.
        """
        numbers = dict(numbers)
        for count in range(_TRIES):
            outcome = self._attempt(numbers)
            if not isinstance(outcome, _Stray):
                self.data = outcome[1]
                return numbers, outcome[0]
            # An address that is loaded changes with that of an earlier access.
            accesses = self.instruction.accesses[: self.instruction.accesses.index(outcome.access) + 1]
            sources = (self.instruction.sources(access.address) for access in reversed(accesses))
            movable = next(filter(None, ([own for own in each if own.name in free] for each in sources)), None)
            if not movable:
                return None
            operand = generator.choice(movable)
            if count % _PATIENCE == _PATIENCE - 1:
                value = generator.randrange(8) * outcome.access.alignment(self.instruction.word)
            else:
                value = self._moved(numbers, operand.name, outcome, generator)
            numbers[operand.name] = value % (1 << operand.bits)
        return None


def contents(
    start: int, size: int, word: int, order: Literal["little", "big"], generator: random.Random
) -> Iterator[bytes]:
    """What a buffer may start with: any bytes, and for addresses that are loaded, pointers into it or small indices."""
    yield generator.randbytes(size)
    step = address_bits(word) // 8
    for values in (range(start, start + size // 2, step), range(0, 8 * step, step)):
        yield b"".join(generator.choice(values).to_bytes(step, order) for _ in range(size // step))
