"""A function's plain loads and stores, and their addresses as sums, which tells how they lie to each other."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from isalab._match.ir import NAME, Block, Function, Line
from isalab._match.loops import Loop

_MAX_TERMS = 4
_INTEGER = rf"%{NAME}|-?\d+"
_POINTER = rf"[%@]{NAME}|getelementptr [a-z ]*\([^()]*\)"
# Neither matches what is volatile or atomic, or in another address space.
_LOAD = re.compile(rf"load i(\d+)(), ptr ({_POINTER}), align (\d+)$")
_STORE = re.compile(rf"store i(\d+) ({_INTEGER}), ptr ({_POINTER}), align (\d+)$")
_ELEMENT = re.compile(
    rf"getelementptr [a-z ]*?\(?((?:\[\d+ x )*)i(8|16|32|64)\]*, ptr ({_POINTER})((?:, i\d+ (?:{_INTEGER}))+)\)?$"
)
_LINEAR = re.compile(rf"(add|sub|mul|shl|or disjoint)(?: nuw| nsw)* i(\d+) ({_INTEGER}), ({_INTEGER})$")
_TOUCHES_MEMORY = re.compile(r"(?:\w*tail )?(?:load|store|call|callbr|invoke|fence|atomicrmw|cmpxchg|va_arg) ")

Terms: TypeAlias = tuple[tuple[str, int], ...]
"""Integers of the function, each with its factor."""


class Address(NamedTuple):
    base: str
    """A pointer. An index has none."""
    terms: Terms = ()
    offset: int = 0

    @property
    def names(self) -> list[str]:
        return [self.base, *(name for name, _ in self.terms)]


class Access(NamedTuple):
    line: Line
    bits: int
    stored: str
    """Empty for a load."""
    pointer: str
    address: Address


class Addresses:
    """They have so many `bits`. Only accesses of at most a `word` that are aligned count as plain."""

    def __init__(self, function: Function, bits: int, word: int) -> None:
        self.function, self.bits = function, bits
        self.accesses: dict[Line, Access] = {}
        self._sums: dict[str, Address] = {}
        for line in function.lines():
            if found := _LOAD.match(line.text) or _STORE.match(line.text):
                size, stored, pointer = int(found[1]), found[2], found[3]
                if size in (8, 16, 32, 64) and size <= min(word, 8 * int(found[4])):
                    self.accesses[line] = Access(line, size, stored, pointer, self.of(pointer))
            elif line.name and (own := self._element(line.text) or self._linear(line.text)):
                self._sums[line.name] = own
        self._unaliased = set(re.findall(rf"ptr noalias [^%]*(%{NAME})", function.head))

    def of(self, pointer: str) -> Address:
        return self._sums.get(pointer) or self._element(pointer) or Address(pointer)

    def _index(self, text: str) -> Address:
        return self._sums.get(text, Address("", ((text, 1),))) if text[0] == "%" else Address("", (), int(text))

    def _signed(self, number: int) -> int:
        half = 1 << self.bits - 1
        return (number + half) % (2 * half) - half

    def plus(self, address: Address, *indices: tuple[Address, int], offset: int = 0) -> Address:
        """With some indices added, each times its factor."""
        terms = Counter(dict(address.terms))
        for index, factor in indices:
            terms.update({name: factor * own for name, own in index.terms})
            offset += factor * index.offset
        kept = sorted((name, factor) for name, own in terms.items() if (factor := self._signed(own)))
        return Address(address.base, tuple(kept), self._signed(address.offset + offset))

    def _element(self, text: str) -> Address | None:
        if not (found := _ELEMENT.match(text)):
            return None
        sizes, indices = [int(found[2]) // 8], re.findall(rf"i(\d+) ({_INTEGER})", found[4])
        for count in reversed(re.findall(r"\d+", found[1])):
            sizes.insert(0, sizes[0] * int(count))
        if any(int(bits) != self.bits and index[0] == "%" for bits, index in indices):
            return None
        return self.plus(self.of(found[3]), *zip((self._index(own) for _, own in indices), sizes, strict=False))

    def _linear(self, text: str) -> Address | None:
        if not (found := _LINEAR.match(text)) or int(found[2]) != self.bits:
            return None
        kind, x, y = found[1], self._index(found[3]), self._index(found[4])
        if kind in ("mul", "shl"):
            factor = y.offset if kind == "mul" else 1 << y.offset % self.bits
            return None if y.terms else self.plus(Address(""), (x, factor))
        total = self.plus(x, (y, -1 if kind == "sub" else 1))
        return total if len(total.terms) <= _MAX_TERMS else None

    def _object(self, base: str) -> str | None:
        """What kind of thing a pointer points into, if that is known."""
        if line := self.function.defined.get(base):
            return "own" if line.text.startswith("alloca ") else None
        return "own" if base in self._unaliased else "outer" if base[0] in "%@" else None

    def commute(self, first: Access, second: Access) -> bool:
        """Whether two accesses of one block may change places."""
        x, y = first.address, second.address
        if not first.stored and not second.stored:
            return True
        if x.base == y.base:
            return x.terms == y.terms and not -second.bits < 8 * self._signed(y.offset - x.offset) < first.bits
        kinds = [self._object(own.base) for own in (x, y)]
        return "own" in kinds and None not in kinds

    def is_barrier(self, line: Line) -> bool:
        """Whether it may read or write memory otherwise than by a plain access."""
        return line not in self.accesses and not line.is_pure and bool(_TOUCHES_MEMORY.match(line.text))

    def _phis(self, address: Address, block: Block) -> Iterable[tuple[Line, int]]:
        """The parts of an address that a block computes, each with its factor."""
        parts = ((self.function.defined.get(name), factor) for name, factor in ((address.base, 1), *address.terms))
        return [(line, factor) for line, factor in parts if line and line.block is block]

    def stride(self, address: Address, loop: Loop) -> int | None:
        """By how many bytes it grows from each pass to the next, if that is a constant."""
        total = 0
        for line, factor in self._phis(address, loop.block):
            if not line.is_phi or not re.fullmatch(rf"%{NAME}", loop.following(line)):
                return None
            read = self.of if line.name == address.base else self._index
            now, then = read(line.name or ""), read(loop.following(line))
            if now[:2] != then[:2]:
                return None
            total += factor * then.offset
        return self._signed(total)

    def in_first_pass(self, address: Address, loop: Loop) -> Address:
        """Of one that has a stride. Its terms may then be constants."""
        first = {line.name: loop.first(line) for line, _ in self._phis(address, loop.block)}
        terms = tuple((first.get(name, name), factor) for name, factor in address.terms)
        return Address(first.get(address.base, address.base), terms, address.offset)
