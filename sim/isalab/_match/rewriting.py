"""Writes the chosen instructions into a function."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence

from isalab._compiler.patterns import Pattern
from isalab._ext.operands import address_bits
from isalab._match import proving
from isalab._match.graph import Graph, Node
from isalab._match.ir import NAME, Line
from isalab._match.memory import Given, Memory, Plan
from isalab._match.pointers import Pointers
from isalab._match.target import Target
from isalab._match.uses import Use

_VALUE = re.compile(rf"%{NAME}|-?\d+")


class Rewriter:
    def __init__(self, graph: Graph, target: Target, uses: Sequence[Use], memory: Memory | None) -> None:
        self.memory = memory
        self.graph, self.function, self.target, self.word = graph, graph.function, target, graph.word
        self.calls = {use.node.line: use for use in uses if use.node.line}
        self._given: dict[Node, str] = {}
        self._single = set[Node]()
        """Those of the given words that are no half of a pair."""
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
        if own in self._given and own.bits == self.word:
            return self._given[own]
        if self._is_in_pair(own):
            x, y = (self._argument(line, operand) for operand in own.operands)
            return self._before(line, f"{own.name} i{self.word} {x}, {y}")
        return self._word(line, *own.home)

    def _unextended(self, line: Line, name: str) -> str | None:
        """A narrow operand with whatever its register holds above it, if that cannot matter. A load extends anyway."""
        if not (use := self.calls.get(line)) or use.plan:
            return None
        if not isinstance(own := use.binding[at := use.pattern.row.inputs.index(name)], Node):
            return None
        if not own.home or own.access or own.bits not in (8, 16, 32) or own.bits >= self.word:
            return None
        if not all(proving.ignores(use.pattern, at, own.bits, each.output, each.root.bits) for each in use.offers):
            return None
        return self._before(line, f'call i{self.word} asm "", "=r,0"(i{own.bits} {own.home[0]}) nounwind memory(none)')

    def _is_in_pair(self, word: Node) -> bool:
        """Whether it is half of a bitwise operation for which the back end would first join an instruction's words."""
        is_half = word.home is not None and word.home[1] == address_bits(self.word) > self.word
        return is_half and word.name in ("and", "or", "xor") and not self._single.isdisjoint(word.operands)

    def _patch(self, line: Line) -> None:
        """A value that has words from instructions."""
        node = self.graph.values[line.name or ""]
        kind = f"i{node.bits}"
        if node.bits <= self.word:
            text = f"{'trunc' if node.bits < self.word else 'bitcast'} i{self.word} {self._given[node]} to {kind}"
        else:
            own, old, words = self.graph.operations[line], self._before(line, line.text), []
            for at, word in enumerate(node.words):
                if word in self._given and word.line is line:
                    words.append(self._given[word])
                elif at == 0 and own.name in ("add", "sub", "mul"):
                    # The back end would compute the whole value for the sake of this word.
                    x, y = (self._word(line, text, bits, 0) for bits, text in own.operands)
                    words.append(self._before(line, f"{own.name} i{self.word} {x}, {y}"))
                else:
                    words.append(self._word(line, old, node.bits, at) if word.known is None else str(word.known))
            text = self._joined(line, words)
        line.text, line.metadata = text, line.location

    def _joined(self, line: Line, words: Sequence[str]) -> str:
        """The text with which `line` is a value of these words."""
        kind, whole = f"i{len(words) * self.word}", "0"
        for at, name in enumerate(words):
            wide = self._before(line, f"zext i{self.word} {name} to {kind}")
            moved = self._before(line, f"shl {kind} {wide}, {at * self.word}") if at else wide
            whole = self._before(line, f"or disjoint {kind} {whole}, {moved}") if at else moved
        return f"bitcast {kind} {whole} to {kind}"

    def _split_phis(self) -> None:
        """Where pointers are wider than words, the back end keeps values of their size in pairs of registers, and would
        put the words of an instruction together before each branch. So those go on in a `phi` each."""
        graph, bits = self.graph, address_bits(self.word)
        ends = {block.label: max(block.lines, key=lambda line: line.at) for block in self.function.blocks}
        last = {line.block: line.at for line in self.function.lines() if line.is_phi}
        incoming = {
            line: {label: graph.value(bits, value).words for value, label in line.incoming}
            for line in self.function.lines()
            if line.text.startswith(f"phi i{bits} ")
            and all(_VALUE.fullmatch(value) and ends[label].text.startswith("br ") for value, label in line.incoming)
        }
        split: dict[Line, list[Line]] = {}
        while found := [
            line
            for line, ways in incoming.items()
            if line not in split and any(not self._single.isdisjoint(words) for words in ways.values())
        ]:
            for line in found:
                words = graph.value(bits, line.name or "").words
                split[line] = [self.function.add("", line, -1) for _ in words]
                given = {own: new.name or "" for own, new in zip(words, split[line], strict=True) if own.known is None}
                self._given |= given
                self._single.update(given)
        for line, phis in split.items():
            for at, phi in enumerate(phis):
                values = {label: self._argument(ends[label], own[at]) for label, own in incoming[line].items()}
                phi.text = f"phi i{self.word} " + ", ".join(f"[ {values[own]}, %{own} ]" for _, own in line.incoming)
            line.at, line.is_pure = last[line.block] + 0.5, True
            line.text = self._joined(line, [phi.name or "" for phi in phis])

    def _call(self, line: Line, pattern: Pattern, given: Given, pointers: Mapping[str, str]) -> None:
        names = (name for name in self.target.words(pattern)[1] if name.split()[0] not in pointers)
        words = [self._unextended(line, name) or self._argument(line, given.get(name)) for name in names]
        self._arguments[line] = self.target.arguments(pattern, words, functools.partial(self._before, line), pointers)
        line.text = self.target.call(pattern, self._arguments[line])

    def _write_accesses(self, pointers: Pointers, plans: Mapping[Line, Plan]) -> None:
        def moved(line: Line, pointer: str) -> str:
            return self._after(line, self.target.moved(plans[line].accessor.operation, line.name, pointer))

        values = pointers.values(moved)
        for line, plan in plans.items():
            self._call(line, plan.accessor.operation, plan.given, {name: values[line, name] for name in plan.pointers})

    def write(self) -> None:
        plans = self.memory.calls if self.memory else {}
        pointers = Pointers(self.memory) if self.memory else None
        for line, use in self.calls.items():
            texts = self.target.outputs(use.pattern, line.name, functools.partial(self._after, line))
            lines = [self.function.add(text, line, line.at + 0.25) for text in texts]
            outputs = dict(zip(self.target.words(use.pattern)[0], lines, strict=True))
            self._outputs[line] = [own for name, own in outputs.items() if name in use.pattern.row.outputs]
            names = {offer.root: use.pattern.row.outputs[offer.output] for offer in use.offers}
            self._given |= {root: outputs[name].name or "" for root, name in names.items() if name in outputs}
            instruction = self.target.patterns[use.pattern]
            self._single.update(root for root, name in names.items() if name.split()[0] not in instruction.pair_slots)
        if address_bits(self.word) > self.word:
            self._split_phis()
        for line, use in self.calls.items():
            if not use.plan:
                self._call(line, use.pattern, dict(zip(use.pattern.row.inputs, use.binding, strict=True)), {})
        if pointers:
            self._write_accesses(pointers, plans)
        # Of these, only the low word is left to compute.
        products = (own.words for own in self.graph.values.values() if own.name == "mul" and len(own.words) == 2)
        halved = [low.line for low, high in products if low.name == "mul" and low.uses and not high.uses]
        changed = [*(line for use in self.calls.values() for line in use.lines), *halved * bool(self.calls)]
        for line in dict.fromkeys(line for line in changed if line and line.name):
            self._patch(line)
        for line in self.function.lines():
            line.waits = []
        self.function.sort()
        self.function.prune({access.line for plan in plans.values() for access in plan.accesses})
        self.function.sort()

    def space(self) -> bool:
        """Clang takes inline assembly for one cycle's work. So where results are late, the next instruction is put
        before their first use, and empty assembly holds that use back. Tells whether there was such a place."""
        held = []
        for block in self.function.blocks:
            calls = [line for line in block.lines if line in self.calls]
            for first, second in itertools.pairwise(calls):
                outputs = [line for line in self._outputs[first] if line in block.lines]
                if (
                    outputs
                    and self.target.latencies[self.calls[first].pattern.custom or ""]
                    and block.sink(outputs, [second])
                ):
                    held.append((first, second, outputs))
        for first, second, outputs in held:
            for line in (first, second):
                line.text = self.target.call(self.calls[line].pattern, self._arguments[line], is_fixed=True)
            for line in outputs:
                early, word = self._before(line, line.text), f"i{self.word}"
                line.text = f'call {word} asm sideeffect "", "=r,0"({word} {early}) nounwind'
        self.function.sort()
        return bool(held)
