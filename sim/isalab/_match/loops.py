"""Loops of one block. An instruction can keep something from one pass to the next there: a sum, or a pointer."""

import re
from collections import Counter
from typing import NamedTuple

from isalab._match.ir import Block, Function, Line

_CALL = re.compile(r"(?:\w+ )?call (?![^@]*@llvm\.)")


class Loop(NamedTuple):
    block: Block
    entry: Line
    """The one branch that leads into it."""

    @staticmethod
    def of(function: Function, block: Block) -> "Loop | None":
        others = [own for own in function.predecessors[block] if own is not block]
        if len(others) != 1 or len(function.predecessors[block]) != 2:
            return None
        entry, again = (max(own.lines, key=lambda line: line.at) for own in (others[0], block))
        return Loop(block, entry) if entry.text.startswith("br ") and again.text.startswith("br i1 ") else None

    def first(self, phi: Line) -> str:
        """Its value in the first pass."""
        return next(value for value, label in phi.incoming if label != self.block.label)

    def following(self, phi: Line) -> str:
        """The value that it has in the next pass."""
        return next(value for value, label in phi.incoming if label == self.block.label)


class Total(NamedTuple):
    """A sum of products that a loop adds to in each pass, and that is read only after the loop."""

    loop: Loop
    phi: Line
    after: Line
    """A copy of it on the way out, which all later code reads."""


def _sum_of_all_products(function: Function, loop: Loop, phi: Line, bits: int) -> Line | None:
    lines, readers = loop.block.lines, Counter(name for line in function.lines() for name in line.reads)
    adds, products = (
        {line.name: line for line in lines if re.match(rf"{name}[ a-z]* i{bits} ", line.text)}
        for name in ("add", "mul")
    )
    if not (top := adds.get(loop.following(phi))) or sum(line.reads.count(top.name or "") for line in lines) > 1:
        return None
    terms, waiting = set[str | None](), top.reads
    while waiting:
        if readers[name := waiting.pop()] == 1:
            terms.add(name)
            waiting += adds[name].reads if name in adds else ()
    return top if products and terms >= {phi.name, *products} else None


def totals(function: Function, bits: int) -> dict[Line, Total]:
    """By the last addition of each. Nothing else in its loop can need an accumulator. This adds the copies."""
    found = {}
    for block, *others in list(function.loops()):
        if others or not (loop := Loop.of(function, block)) or any(_CALL.match(line.text) for line in block.lines):
            continue
        for phi in (line for line in block.lines if line.text.startswith(f"phi i{bits} ")):
            if top := _sum_of_all_products(function, loop, phi, bits):
                found[top] = Total(loop, phi, function.copy_after_loop(top, f"i{bits}"))
                break
    return found
