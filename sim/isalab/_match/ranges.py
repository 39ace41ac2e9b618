"""The most that each integer value of a function can be."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isalab._match import meanings
from isalab._match.ir import Function, Line
from isalab._match.meanings import Operation

_PHI = re.compile(r"phi i(\d+) ")


class _Carry(NamedTuple):
    """Out of an `add`, or the borrow of a `sub`."""

    kind: str
    bits: int
    x: str
    y: str

    def is_of(self, own: Operation | None) -> bool:
        operands = [text for _, text in own.operands] if own and own.name == self.kind else []
        return operands == [self.x, self.y] or (self.kind == "add" and operands == [self.y, self.x])


def _carries(text: str, operations: Mapping[str | None, Operation]) -> Iterator[_Carry]:
    """What a value can be read as."""
    widened = operations.get(text)
    own = operations.get(widened.operands[0][1]) if widened and widened.name == "zext" else None
    if not own or own.name not in ("ult", "ugt", "uadd.carry", "usub.carry"):
        return
    (bits, x), (_, y) = reversed(own.operands) if own.name == "ugt" else own.operands
    yield _Carry("add" if own.name == "uadd.carry" else "sub", bits, x, y)
    total = operations.get(x)
    if own.name != "uadd.carry" and total and total.name == "add" and (bits, y) in total.operands:
        yield _Carry("add", bits, *(text for _, text in total.operands))


def _exclusive(own: Operation, operations: Mapping[str | None, Operation]) -> Iterator[tuple[int, list[str], int]]:
    """For a sum of the two carries of x + y + z or x - y - z: the bits of those, some of them, and the most that
    they can be together if at most one carry is to be set."""
    for one, other in itertools.permutations(text for _, text in own.operands) if own.name == "add" else ():
        for first, second in itertools.product(_carries(one, operations), _carries(other, operations)):
            is_x, is_y = (first.is_of(operations.get(text)) for text in (second.x, second.y))
            if first.kind == second.kind == "add" and (is_x or is_y):
                yield first.bits, [first.x, first.y, second.y if is_x else second.x], (2 << first.bits) - 1
            elif first.kind == second.kind and is_x:
                yield first.bits, [first.y, second.y], 1 << first.bits
            elif first.kind == "add" and is_y:
                yield first.bits, [first.x, first.y], 1 << first.bits


def highest(function: Function, operations: Mapping[Line, Operation], word: int) -> dict[str | None, int]:
    """Around a loop, that grows from 0 by large steps until it holds."""
    phis = {line: int(found[1]) for line in function.lines() if (found := _PHI.match(line.text))}
    lines = [line for line in function.lines() if line in phis or line in operations]
    highs, by_name = {line.name: 0 for line in lines}, {line.name: own for line, own in operations.items()}
    exclusive = {line: list(_exclusive(own, by_name)) for line, own in operations.items()}

    def high(bits: int, text: str) -> int:
        is_number = re.fullmatch(r"-?\d+|true|false", text)
        return (meanings.number(text, bits) or 0) if is_number else highs.get(text, (1 << bits) - 1)

    changed = True
    while changed:
        changed = False
        for line in lines:
            if own := operations.get(line):
                is_bit = any(sum(high(bits, x) for x in parts) <= most for bits, parts, most in exclusive[line])
                new = 1 if is_bit else meanings.highest(own, [high(*operand) for operand in own.operands])
            else:
                most = max((high(phis[line], text) for text, _ in line.incoming), default=0)
                steps = (size for size in (1, 8, 16, word) if most >> size == 0)
                new = (1 << min([phis[line], *steps])) - 1
            if new > highs[line.name]:
                highs[line.name], changed = new, True
    return highs
