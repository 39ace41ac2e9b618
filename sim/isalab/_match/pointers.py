"""Makes the pointers for instructions that load or store. One that an instruction has moved serves the next, also in
the next pass of a loop, where the source has an index or a pointer of its own."""

from collections.abc import Callable
from typing import NamedTuple

from isalab._match.addresses import Address
from isalab._match.ir import Block, Line
from isalab._match.loops import Loop
from isalab._match.memory import Memory, Pointer

_Operand = tuple[Line, str]
"""A call, and one of its pointers."""


class _Walk(NamedTuple):
    """Operands of which each is the one before, moved."""

    operands: list[_Operand]
    start: Pointer
    end: Address


class Pointers:
    """It may move lines, so it is made before any are added."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.addresses, self.function = memory, memory.addresses, memory.graph.function
        self._kind, self._walks = f"i{self.addresses.bits}", list[_Walk]()
        waiting: dict[tuple[Block, Address], list[_Walk]] = {}
        for line in (line for line in self.function.lines() if line in memory.calls):
            plan, walks = memory.calls[line], list[_Walk]()
            for name, pointer in plan.pointers.items():
                earlier = waiting.get((line.block, pointer.address))
                operands, start, _ = earlier.pop() if earlier else _Walk([], pointer, pointer.address)
                end = self.addresses.plus(pointer.address, offset=plan.step(name))
                (walks if plan.step(name) else self._walks).append(_Walk([*operands, (line, name)], start, end))
            for walk in walks:
                waiting.setdefault((line.block, walk.end), []).append(walk)
        self._walks += (walk for walks in waiting.values() for walk in walks)
        self._steps = [self._own_step(walk) for walk in self._walks]

    def _loop(self, walk: _Walk) -> Loop | None:
        """That in whose next pass it starts where it has ended."""
        loop, start = self.memory.loop(walk.operands[0][0].block), walk.start.address
        stride = self.addresses.stride(start, loop) if loop else None
        line, name = walk.operands[-1]
        returns = (
            stride and self.memory.calls[line].step(name) and self.addresses.plus(start, offset=stride) == walk.end
        )
        return loop if returns else None

    def _own_step(self, walk: _Walk) -> Line | None:
        """The line with which the source moves that pointer on, if it can wait for the walk's end."""
        loop, phi = self._loop(walk), self.function.defined.get(walk.start.address.base)
        if not loop or not phi or phi.block is not loop.block or walk.start.address[1:] != ((), 0):
            return None
        line = self.function.defined[loop.following(phi)]
        if line.block is not loop.block or line.block.sink([line], [walk.operands[-1][0]]) is None:
            return None
        line.waits.append(walk.operands[-1][0].name or "")
        return line

    def _made(self, pointer: Pointer, before: Line) -> str:
        def add(text: str) -> str:
            return self.function.add(text, before, before.at - 0.25).name or ""

        (text, terms, offset), kind = pointer.address, self._kind
        if pointer.near:
            text, terms, offset = pointer.near.pointer, (), offset - pointer.near.address.offset
        for index in (*(add(f"mul {kind} {name}, {factor}") for name, factor in terms), *[str(offset)] * bool(offset)):
            text = add(f"getelementptr i8, ptr {text}, {kind} {index}")
        return add(f"ptrtoint ptr {text} to {kind}")

    def values(self, moved: Callable[[Line, str], str]) -> dict[_Operand, str]:
        """As integers. `moved` gives the value of one after its call."""
        found = dict[_Operand, str]()
        for walk, step in zip(self._walks, self._steps, strict=True):
            first, last = walk.operands[0], walk.operands[-1]
            found |= {own: moved(*before) for before, own in zip(walk.operands, walk.operands[1:], strict=False)}
            if step:
                step.text = f"inttoptr {self._kind} {moved(*last)} to ptr"
            if step or not (loop := self._loop(walk)):
                found[first] = self._made(walk.start, first[0])
                continue
            start = self._made(Pointer(self.addresses.in_first_pass(walk.start.address, loop), None), loop.entry)
            text = f"phi {self._kind} [ {start}, %{loop.entry.block.label} ], [ {moved(*last)}, %{loop.block.label} ]"
            found[first] = self.function.add(text, first[0], -1).name or ""
        return found
