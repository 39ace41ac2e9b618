"""What a kernel computes with: numbers of any size, arrays of words, and the indices of loops that stay loops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeAlias, overload

from isalab._form.functions import Block, Region, Variable
from isalab._form.values import Node

if TYPE_CHECKING:
    from isalab._form.code import Code, Loop


class RangeError(Exception):
    """A kernel's value may not fit where it is put."""


class Number:
    """An integer that is known only when the function runs, and its range, which is known now. Nothing overflows."""

    __slots__ = ("block", "code", "index")

    def __init__(self, code: "Code", block: Block, index: int) -> None:
        self.code, self.block, self.index = code, block, index

    @property
    def node(self) -> Node:
        return self.block.nodes[self.index]

    @property
    def low(self) -> int:
        return self.node.low

    @property
    def high(self) -> int:
        return self.node.high

    def __add__(self, other: "Operand") -> "Number":
        return self.code.apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Number":
        return self.code.apply("sub", self, other)

    def __rsub__(self, other: int) -> "Number":
        return self.code.apply("sub", other, self)

    def __neg__(self) -> "Number":
        return 0 - self

    def __mul__(self, other: "Operand") -> "Number":
        return self.code.apply("mul", self, other)

    def __and__(self, other: "Operand") -> "Number":
        return self.code.apply("and", self, other)

    def __or__(self, other: "Operand") -> "Number":
        return self.code.apply("or", self, other)

    def __xor__(self, other: "Operand") -> "Number":
        return self.code.apply("xor", self, other)

    def __lshift__(self, amount: "Operand") -> "Number":
        return self.code.apply("shl", self, amount)

    def __rshift__(self, amount: "Operand") -> "Number":
        return self.code.apply("shr", self, amount)

    def __matmul__(self, other: "Operand") -> "Number":
        """The product without carries."""
        return self.code.apply("clmul", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__, __rmatmul__ = (
        __add__,
        __mul__,
        __and__,
        __or__,
        __xor__,
        __matmul__,
    )

    def __bool__(self) -> bool:
        raise TypeError("a number is not known while its function is built")


Operand: TypeAlias = Number | int


@dataclass(frozen=True)
class Affine:
    """A constant, plus multiples of how often some loops have run."""

    constant: int
    terms: tuple[tuple["Loop", int], ...]
    """The outermost loop first."""

    def __add__(self, other: "Index") -> "Index":
        if isinstance(other, int):
            return Affine(self.constant + other, self.terms)
        factors = dict(self.terms)
        for loop, factor in other.terms:
            factors[loop] = factors.get(loop, 0) + factor
        terms = tuple(sorted((term for term in factors.items() if term[1]), key=lambda term: term[0].depth))
        return Affine(self.constant + other.constant, terms) if terms else self.constant + other.constant

    def __mul__(self, factor: int) -> "Index":
        return Affine(self.constant * factor, tuple((loop, own * factor) for loop, own in self.terms)) if factor else 0

    def __sub__(self, other: "Index") -> "Index":
        return self + other * -1

    def __rsub__(self, other: int) -> "Index":
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__

    @property
    def ends(self) -> tuple[int, int]:
        """Its least and its greatest value."""
        reaches = [factor * (loop.most - 1) for loop, factor in self.terms]
        return self.constant + sum(min(r, 0) for r in reaches), self.constant + sum(max(r, 0) for r in reaches)


Index: TypeAlias = Affine | int


@dataclass(frozen=True)
class Source:
    """Words that a kernel reads. `a[i]` is one of them, `a[i:j]` the number that some make, and `a + i` the rest."""

    code: "Code"
    region: Region
    pointer: Variable | Number | None
    bits: int
    start: Index = 0

    def __add__(self, words: Index) -> Self:
        return replace(self, start=self.start + words)

    def row(self, index: Number, words: int = 1) -> Self:
        """From `index` times so many words on."""
        return replace(self, pointer=self.code.element(self, index, words), start=0)

    def words(self, count: int) -> list[Number]:
        return [self[at] for at in range(count)]

    def __getitem__(self, at: Index | slice) -> Number:
        if isinstance(at, slice):
            return self.code.join([self[each] for each in range(at.start or 0, at.stop)])
        return self.code.load(self, self.start + at)

    def __iter__(self) -> Iterator[Number]:
        raise TypeError("an array has no length")


class Array(Source):
    """Words that a kernel may write. What is stored must fit, whatever the inputs."""

    @overload
    def __setitem__(self, at: Index, value: Operand) -> None: ...
    @overload
    def __setitem__(self, at: slice, value: Operand | Sequence[Operand]) -> None: ...
    def __setitem__(self, at: Index | slice, value: Operand | Sequence[Operand]) -> None:
        if not isinstance(at, slice):
            assert not isinstance(value, Sequence)
            self.code.store(self, self.start + at, value)
            return
        places = range(at.start or 0, at.stop)
        if not isinstance(value, Sequence):
            value = self.code.words(self.code.fitting(value, len(places) * self.bits), len(places))
        for place, word in zip(places, value, strict=True):
            self[place] = word


class Cell:
    """A number that a loop or a branch changes. It is never negative."""

    def __init__(self, code: "Code", variable: Variable, vouched: bool) -> None:
        self.code, self.variable, self.vouched = code, variable, vouched

    @property
    def value(self) -> Number:
        return self.code.read(self.variable)

    @value.setter
    def value(self, value: Operand) -> None:
        self.code.write(self.variable, self.code.bounded(value, self.variable.high) if self.vouched else value)
