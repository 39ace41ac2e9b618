"""A function's integer values as a graph of words.

A value of several words is a node too, so that a sum of products stays one polynomial. But an instruction takes and
gives words, so only those are leaves and results of a match, and only those have a cost.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isalab._ext import semantics
from isalab._form.values import Form
from isalab._match import meanings
from isalab._match.ir import NAME, Function, Line, Table
from isalab._match.meanings import Operation

_MAX_WORDS = 8
_PHI = re.compile(r"phi i(\d+) ")
_INCOMING = re.compile(rf"\[ (.*?), %{NAME} \]")
# Beyond so many steps from a product, a word is not taken for a part of one.
_NEAR = 12


@dataclass(eq=False, slots=True)
class Node:
    bits: int
    high: int
    name: str = "leaf"
    form: Form | None = None
    operands: tuple["Node", ...] = ()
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
    def __init__(self, function: Function, tables: dict[str, Table], word: int, products: Products) -> None:
        self.function, self.tables, self.word, self.products = function, tables, word, products
        self.values: dict[str, Node] = {}
        self.nodes: list[Node] = []
        """The words that are computed, each after its operands."""
        self.operations = {line: own for line in function.lines() if line.name and (own := self._operation(line))}
        self.readers = Counter(name for line in function.lines() if line not in self.operations for name in line.reads)
        self.readers.update(text for own in self.operations.values() for _, text in own.operands)
        self._highs = self._ranges()
        self._constants: dict[tuple[int, int], Node] = {}

    def _operation(self, line: Line) -> Operation | None:
        if not (own := meanings.operation(line, self.function, self.tables)):
            return None
        sizes = (own.bits, *(bits for bits, _ in own.operands))
        fits = all(bits <= self.word or (bits % self.word == 0 and bits <= _MAX_WORDS * self.word) for bits in sizes)
        return own if fits and meanings.form(own.name, own.bits, sizes[1:], own.constant, own.table) else None

    def _ranges(self) -> dict[str | None, int]:
        """The most that each value can be. Around a loop, that grows from 0 by large steps until it holds."""
        phis = {line: int(found[1]) for line in self.function.lines() if (found := _PHI.match(line.text))}
        lines = [line for line in self.function.lines() if line in phis or line in self.operations]
        highs = {line.name: 0 for line in lines}

        def high(bits: int, text: str) -> int:
            is_number = re.fullmatch(r"-?\d+|true|false", text)
            return (meanings.number(text, bits) or 0) if is_number else highs.get(text, (1 << bits) - 1)

        changed = True
        while changed:
            changed = False
            for line in lines:
                if own := self.operations.get(line):
                    new = meanings.highest(own, [high(*operand) for operand in own.operands])
                else:
                    most = max((high(phis[line], text) for text in _INCOMING.findall(line.text)), default=0)
                    steps = (size for size in (1, 8, 16, self.word) if most >> size == 0)
                    new = (1 << min([phis[line], *steps])) - 1
                if new > highs[line.name]:
                    highs[line.name], changed = new, True
        return highs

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

    def _node(self, name: str, bits: int, *operands: Node, constant: int = 0, table: tuple[int, ...] = ()) -> Node:
        """Without its words, if it has several."""
        own = Operation(name, bits, (), constant, table)
        form = meanings.form(name, bits, tuple(operand.bits for operand in operands), constant, table)
        node = Node(bits, meanings.highest(own, [operand.high for operand in operands]), name, form, operands)
        node.nearness = _NEAR if name == "mul" else max(0, *(operand.nearness - 1 for operand in operands))
        if bits <= self.word:
            node.needs = [word for operand in operands for word in operand.words]
            node.cost = self.products.low if name == "mul" else meanings.cost(name) * len(operands[-1].words)
            self.nodes.append(self._as_word(node))
        return node

    def _part(self, whole: Node, at: int) -> Node:
        word = Node(self.word, 0, "word", _word_form(whole.bits, self.word, at), (whole,), nearness=whole.nearness)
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

    def change(self, line: Line, text: str) -> None:
        """Of a line that has yet to be lifted."""
        line.text = text
        own = self._operation(line)
        assert own, text
        self.operations[line] = own
