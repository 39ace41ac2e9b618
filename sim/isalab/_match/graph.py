"""A function's integer values as a graph of words.

A value of several words is a node too, so that a sum of products stays one polynomial. But an instruction takes and
gives words, so only those are leaves and results of a match, and only those have a cost.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isalab._ext import semantics
from isalab._form.values import Form
from isalab._match import meanings, ranges
from isalab._match.addresses import Access, Address, Addresses
from isalab._match.ir import Function, Line, Table
from isalab._match.meanings import Operation

_MAX_WORDS = 8
# Beyond so many steps from a product, a word is not taken for a part of one.
_NEAR = 12


@dataclass(eq=False, slots=True)
class Node:
    bits: int
    high: int
    name: str = "leaf"
    form: Form | None = None
    operands: tuple["Node", ...] = ()
    constant: int = 0
    table: tuple[int, ...] = ()
    """Those of its operation."""
    words: tuple["Node", ...] = ()
    """The lowest first. A word has just itself."""
    needs: Sequence["Node"] = ()
    """The words that the core's own instructions compute it from, in `cost` cycles."""
    cost: float = 0
    known: int | None = None
    line: Line | None = None
    home: tuple[str, int, int] | None = None
    """A value that has it as a word: its name, its bits, and which word."""
    nearness: int = 0
    """The more, the fewer steps from a product."""
    access: Access | None = None
    """The load that gives it, or the store that it stands for."""
    uses: int = 0
    cuts: list[object] = field(default_factory=list)


class Products(NamedTuple):
    """The cycles of the core's own instructions for a product of two words."""

    low: float
    whole: float | None
    """None if the compiler calls a function for it."""

    @property
    def high(self) -> float:
        """Such a function takes six short products, and some twenty more cycles."""
        return self.whole or 6 * self.low + 20


@functools.cache
def _word_form(bits: int, word: int, at: int) -> Form:
    return semantics.lower(f"r = a >> {at * word}", word, {"a": bits}, {"r": word})


class Graph:
    """With `addresses`, the plain loads and stores are nodes too, so that an instruction can take their place."""

    def __init__(
        self, function: Function, tables: dict[str, Table], word: int, products: Products, addresses: Addresses | None
    ) -> None:
        self.function, self.tables, self.word, self.products = function, tables, word, products
        self.accesses, self._address_bits = (addresses.accesses, addresses.bits) if addresses else ({}, 0)
        self.values: dict[str, Node] = {}
        self.nodes: list[Node] = []
        """The words that are computed, each after its operands."""
        self.stores: list[Node] = []
        self.operations = {line: own for line in function.lines() if line.name and (own := self._operation(line))}
        self.readers = Counter(name for line in function.lines() if line not in self.operations for name in line.reads)
        self.readers.update(text for own in self.operations.values() for _, text in own.operands)
        self._highs = ranges.highest(function, self.operations, word)
        self._constants: dict[tuple[int, int], Node] = {}

    def _operation(self, line: Line) -> Operation | None:
        if not (own := meanings.operation(line, self.function, self.tables)):
            return None
        sizes = (own.bits, *(bits for bits, _ in own.operands))
        fits = all(bits <= self.word or (bits % self.word == 0 and bits <= _MAX_WORDS * self.word) for bits in sizes)
        return own if fits and meanings.form(own.name, own.bits, sizes[1:], own.constant, own.table) else None

    def constant(self, bits: int, value: int) -> Node:
        if not (node := self._constants.get((bits, value))):
            node = self._constants[bits, value] = Node(bits, value, "constant", known=value)
            parts = (self.constant(self.word, value >> at & (1 << self.word) - 1) for at in range(0, bits, self.word))
            node.words = (node,) if bits <= self.word else tuple(parts)
        return node

    def value(self, bits: int, text: str) -> Node:
        """One that has not been lifted is a leaf."""
        if (known := meanings.number(text, bits)) is not None:
            return self.constant(bits, known)
        if text not in self.values:
            node = Node(bits, self._highs.get(text, (1 << bits) - 1))
            node.words = tuple(self._limited(node, at, Node(self.word, 0)) for at in range(bits // self.word))
            self._define(text, node if bits > self.word else self._as_word(node), self.function.defined.get(text))
        return self.values[text]

    @staticmethod
    def _as_word(node: Node) -> Node:
        node.words = (node,)
        return node

    def _limited(self, whole: Node, at: int, word: Node) -> Node:
        word.high = min(whole.high >> at * self.word, (1 << self.word) - 1)
        return self._as_word(word) if word.high else self.constant(self.word, 0)

    def _define(self, name: str, node: Node, line: Line | None) -> None:
        self.values[name] = node
        for at, word in enumerate(node.words):
            if word.home is None and word.known is None:
                word.home, word.line = (name, node.bits, at), line
        if line and (access := self.accesses.get(line)):
            node.access = access
            if not node.operands:
                node.needs, node.cost = self.indices(access.address), 1
                self.nodes.append(node)

    def origins(self, word: Node) -> list[Node]:
        """The word itself, or those that a `phi` chooses it from."""
        if not word.home or not word.line or not word.line.is_phi:
            return [word]
        return [self.values[value].words[word.home[2]] for value, _ in word.line.incoming if value in self.values]

    def indices(self, address: Address) -> list[Node]:
        return [word for name, _ in address.terms for word in self.value(self._address_bits, name).words]

    def lift_accesses(self) -> None:
        """After all else. A store needs first the value that it stores."""
        for line, access in self.accesses.items():
            if access.stored:
                needs = [self.value(access.bits, access.stored), *self.indices(access.address)]
                self.stores.append(Node(access.bits, 0, "store", needs=needs, cost=1, line=line, access=access))
            else:
                self.value(access.bits, line.name or "")

    def outer_uses(self) -> Iterator[Node]:
        """The stores, and each word as often as something reads it that is not in the graph."""
        waiting = [line for line in self.function.lines() if not line.is_pure]
        seen = set(waiting)
        yield from self.stores
        while waiting:
            access = self.accesses.get(reader := waiting.pop())
            for name in [access.address.base] if access else reader.reads:
                line = self.function.defined.get(name)
                if name in self.values:
                    yield from self.values[name].words
                elif line and line not in seen:
                    seen.add(line)
                    waiting.append(line)

    def _node(self, name: str, bits: int, *operands: Node, constant: int = 0, table: tuple[int, ...] = ()) -> Node:
        """Without its words, if it has several."""
        own = Operation(name, bits, (), constant, table)
        form = meanings.form(name, bits, tuple(operand.bits for operand in operands), constant, table)
        node = Node(bits, meanings.highest(own, [operand.high for operand in operands]), name, form, operands)
        node.constant, node.table = constant, table
        node.nearness = _NEAR if name == "mul" else max(0, *(operand.nearness - 1 for operand in operands))
        if bits <= self.word:
            node.needs = [word for operand in operands for word in operand.words]
            node.cost = self.products.low if name == "mul" else meanings.cost(name) * len(operands[-1].words)
            self.nodes.append(self._as_word(node))
        return node

    def _part(self, whole: Node, at: int) -> Node:
        word = Node(self.word, 0, "word", _word_form(whole.bits, self.word, at), (whole,), at, nearness=whole.nearness)
        reach = at + 1 if whole.name in ("add", "sub", "mul") else _MAX_WORDS
        word.needs = [own for operand in whole.operands for own in operand.words[:reach]]
        word.cost = self.products.high if whole.name == "mul" else meanings.cost(whole.name)
        word.cost *= 4 if whole.name in ("shl", "lshr", "ashr") else 1
        self.nodes.append(word)
        return self._limited(whole, at, word)

    def _wordwise(self, name: str, x: Node, y: Node) -> Node:
        for one, other in ((x, y), (y, x)):
            if one.known == 0 and (name != "sub" or one is y):
                return one if name in ("and", "mul") else other
            if one.known == (1 << self.word) - 1 and name == "and":
                return other
        return self._node(name, self.word, x, y)

    def _funnel(self, high: Node, low: Node, amount: int) -> Node:
        if amount == 0 or high.known == low.known == 0:
            return low
        if high.known == 0:
            return self._node("lshr by", self.word, low, constant=amount)
        if low.known == 0:
            return self._node("shl by", self.word, high, constant=self.word - amount)
        return self._node("funnel by", self.word, high, low, constant=amount)

    def _widened(self, word: Node) -> Node:
        return word if word.bits == self.word else self._node("zext", self.word, word)

    def _words(self, whole: Node, amount: int) -> Sequence[Node]:
        """Those of a value with several. `amount` is its operation's constant."""
        name, count, zero = whole.name, whole.bits // self.word, self.constant(self.word, 0)
        first, last = whole.operands[0].words, whole.operands[-1].words
        if name in ("and", "or", "xor"):
            return [self._wordwise(name, x, y) for x, y in zip(first, last, strict=True)]
        if name in ("add", "sub", "mul"):
            return [self._wordwise(name, first[0], last[0]), *(self._part(whole, at) for at in range(1, count))]
        if name == "select":
            pairs = zip(whole.operands[1].words, last, strict=True)
            return [x if x is y else self._node(name, self.word, first[0], x, y) for x, y in pairs]
        if name in ("zext", "trunc"):
            return [*map(self._widened, first), *[zero] * count][:count]
        if name == "sext":
            top = first[-1] if first[-1].bits == self.word else self._node("sext", self.word, first[-1])
            return [*first[:-1], top, *[self._node("ashr by", self.word, top, constant=self.word - 1)] * count][:count]
        if name in ("fshl", "fshr") and (known := whole.operands[2].known) is not None:
            known %= whole.bits
            row, amount = [*whole.operands[1].words, *first, zero], known if name == "fshr" else whole.bits - known
        elif name == "shl by":
            row, amount = [*[zero] * count, *first, zero], whole.bits - amount
        elif name == "lshr by":
            row = [*first, *[zero] * count]
        elif name == "ashr by":
            row = [*first, *[self._node("ashr by", self.word, first[-1], constant=self.word - 1)] * count]
        else:
            return [self._part(whole, at) for at in range(count)]
        skipped, rest = divmod(amount, self.word)
        return [self._funnel(row[at + 1], row[at], rest) for at in range(skipped, skipped + count)]

    def lift(self, line: Line) -> Node:
        own = self.operations[line]
        assert line.name
        # In code that cannot be reached, a value may be read first, and then stays a leaf.
        if line.name in self.values:
            return self.values[line.name]
        operands = [self.value(*operand) for operand in own.operands]
        if own.name == "trunc" and own.bits <= self.word:
            operands = [operands[0].words[0]]
        is_same = own.name in ("trunc", "bitcast") and own.bits == operands[0].bits
        node = (
            operands[0]
            if is_same
            else self._node(own.name, own.bits, *operands, constant=own.constant, table=own.table)
        )
        if not node.words:
            words = enumerate(self._words(node, own.constant))
            node.words = tuple(w if node.high >> at * self.word else self.constant(self.word, 0) for at, w in words)
        if node.high > 1 and node.bits <= self.word and self._highs.get(line.name) == 1:
            node.high = 1
        line.is_pure = True
        self._define(line.name, node, line)
        return node

    def add(self, text: str, like: Line, at: float | None = None) -> str:
        """Lifts a new line, which stands right before `like`, or else `at` another place in its block."""
        line = self.function.add(text, like, like.at - 0.5 if at is None else at)
        self.change(line, text)
        self.lift(line)
        assert line.name
        return line.name

    def cast(self, kind: str, text: str, like: Line) -> str:
        """Between one word and two. A constant stays one."""
        bits, other = (2 * self.word, self.word) if kind == "trunc" else (self.word, 2 * self.word)
        if (known := meanings.number(text, self.word)) is None:
            return self.add(f"{kind} i{bits} {text} to i{other}", like)
        return str(known - (known >> self.word - 1 << self.word) * (kind == "sext"))

    def raised(self, text: str, like: Line) -> str:
        """A word as the high one of two."""
        return self.add(f"shl i{2 * self.word} {self.cast('zext', text, like)}, {self.word}", like)

    def change(self, line: Line, text: str) -> None:
        """Of a line that has yet to be lifted."""
        line.text = text
        own = self._operation(line)
        assert own, text
        self.operations[line] = own
