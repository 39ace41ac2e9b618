"""Writes the chosen instructions into a function."""

import functools
import itertools
from collections.abc import Sequence

from isalab._match.cover import Use
from isalab._match.graph import Graph, Node
from isalab._match.ir import Line
from isalab._match.target import Target


class Rewriter:
    def __init__(self, graph: Graph, target: Target, uses: Sequence[Use]) -> None:
        self.graph, self.function, self.target, self.word = graph, graph.function, target, graph.word
        self.calls = {use.node.line: use for use in uses if use.node.line}
        self._given: dict[Node, str] = {}
        self._arguments: dict[Line, str] = {}
        self._outputs: dict[Line, list[Line]] = {}

    def _before(self, line: Line, text: str) -> str:
        return self.function.add(text, line, line.at - 0.25).name or ""

    def _after(self, line: Line, text: str) -> str:
        return self.function.add(text, line, line.at + 0.25).name or ""

    def _word(self, line: Line, name: str, bits: int, at: int) -> str:
        """Of a value, for use by `line`."""
        if bits == self.word:
            return name
        name = self._before(line, f"lshr i{bits} {name}, {at * self.word}") if at else name
        return self._before(line, f"{'zext' if bits < self.word else 'trunc'} i{bits} {name} to i{self.word}")

    def _argument(self, line: Line, own: Node | int | None) -> str:
        if not isinstance(own, Node) or own.home is None:
            return str((own.known if isinstance(own, Node) else own) or 0)
        return self._given[own] if own in self._given and own.bits == self.word else self._word(line, *own.home)

    def _patch(self, line: Line) -> None:
        """A value that has words from instructions."""
        node, own = self.graph.values[line.name or ""], self.graph.operations[line]
        kind = f"i{node.bits}"
        if node.bits <= self.word:
            text = f"{'trunc' if node.bits < self.word else 'bitcast'} i{self.word} {self._given[node]} to {kind}"
        else:
            old, whole = self._before(line, line.text), "0"
            for at, word in enumerate(node.words):
                if word in self._given and word.line is line:
                    name = self._given[word]
                elif at == 0 and own.name in ("add", "sub", "mul"):
                    # The back end would compute the whole value for the sake of this word.
                    x, y = (self._word(line, text, bits, 0) for bits, text in own.operands)
                    name = self._before(line, f"{own.name} i{self.word} {x}, {y}")
                else:
                    name = self._word(line, old, node.bits, at) if word.known is None else str(word.known)
                wide = self._before(line, f"zext i{self.word} {name} to {kind}")
                moved = self._before(line, f"shl {kind} {wide}, {at * self.word}") if at else wide
                whole = self._before(line, f"or disjoint {kind} {whole}, {moved}") if at else moved
            text = f"bitcast {kind} {whole} to {kind}"
        line.text, line.metadata = text, line.location

    def write(self) -> None:
        for line, use in self.calls.items():
            texts = self.target.outputs(use.pattern, line.name, functools.partial(self._after, line))
            self._outputs[line] = [self.function.add(text, line, line.at + 0.25) for text in texts]
            self._given |= {offer.root: self._outputs[line][offer.output].name or "" for offer in use.offers}
        for line, use in self.calls.items():
            words = [self._argument(line, own) for own in use.binding]
            self._arguments[line] = self.target.arguments(use.pattern, words, functools.partial(self._before, line))
            line.text = self.target.call(use.pattern, self._arguments[line])
        for line in dict.fromkeys(line for use in self.calls.values() for line in use.lines):
            self._patch(line)
        for line in self.function.lines():
            line.waits = []
        self.function.sort()
        self.function.prune()
        self.function.sort()

    def space(self) -> bool:
        """Clang takes inline assembly for one cycle's work. So where results are late, the next instruction is put
        before their first use, and empty assembly holds that use back. Tells whether there was such a place."""
        held = []
        for block in self.function.blocks:
            calls = [line for line in block.lines if line in self.calls]
            for first, second in itertools.pairwise(calls):
                outputs = [line for line in self._outputs[first] if line in block.lines]
                if self.target.latencies[self.calls[first].pattern.custom or ""] and block.sink(outputs, [second]):
                    held.append((first, second, outputs))
        for first, second, outputs in held:
            for line in (first, second):
                line.text = self.target.call(self.calls[line].pattern, self._arguments[line], is_fixed=True)
            for line in outputs:
                early, word = self._before(line, line.text), f"i{self.word}"
                line.text = f'call {word} asm sideeffect "", "=r,0"({word} {early}) nounwind'
        self.function.sort()
        return bool(held)
