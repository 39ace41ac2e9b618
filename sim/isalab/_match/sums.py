"""Lifts a function, and meanwhile brings its sums and products into the shape that the instructions have.

Clang orders the terms of a sum as it likes, so those that one instruction takes are put together. A product that no
instruction gives, such as a signed one, is made of one that some instruction does give. Both are plain algebra; that
an instruction computes the new lines is proved like any other match.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isalab._match import meanings
from isalab._match.accumulating import Accumulating
from isalab._match.cuts import Finder, Offer
from isalab._match.graph import Graph, Node
from isalab._match.ir import Line
from isalab._match.memory import Memory
from isalab._match.target import Target

_ASSOCIATIVE = ("add", "xor", "or", "and")
# How many other terms of each kind are tried with one.
_PARTNERS = 3


class _Term(NamedTuple):
    text: str
    split: str | None = None
    """If this is only the low word of a term, that one."""


def _work(words: Sequence[Node], leaves: Sequence[Node]) -> float:
    """The cycles in which the core's own instructions compute some words from others."""
    inner, waiting = dict[Node, None](), list(words)
    while waiting:
        if (node := waiting.pop()) not in inner and node not in leaves:
            inner[node] = None
            waiting += node.needs
    return sum(node.cost for node in inner)


def _is_seed(node: Node) -> bool:
    """Whether a term is likely to need an instruction of its own: a product, or an entry of a table."""
    return node.name == "mul" or bool(node.access and any(index.operands for index in node.needs))


class Sums:
    """With an `accumulator`, products are summed in its state."""

    def __init__(
        self, graph: Graph, finder: Finder, target: Target, accumulator: Accumulating | None, memory: Memory | None
    ) -> None:
        self.memory = memory
        self.graph, self.finder, self.target, self.accumulator = graph, finder, target, accumulator
        self.word, self.defined = graph.word, graph.function.defined
        self._best = functools.cache(self._best_offer)

    def lift(self) -> None:
        graph, lines = self.graph, list(self.graph.operations)
        inside = {own for line in lines for own in self._inner(line, graph.operations[line].name)}
        for line in lines:
            own = graph.operations[line]
            if line.name in graph.values:
                continue
            if own.name == "mul" and own.bits == 2 * self.word:
                self._expand(line)
            if line not in inside and (graph.operations[line].name in _ASSOCIATIVE or self._factors(line)):
                self._regroup(line)
            graph.lift(line)
        graph.function.sort()

    def _inner(self, line: Line, kind: str) -> Iterator[Line]:
        """The lines of its operands that are only parts of it."""
        own = self.graph.operations[line]
        for _, text in own.operands * (kind in _ASSOCIATIVE):
            below = self.defined.get(text)
            if below in self.graph.operations and below and below.block is line.block and self.graph.readers[text] < 2:
                name = self.graph.operations[below].name
                is_sum = own.bits <= self.word and below.text.startswith("or disjoint")
                if name == kind or (kind == "add" and (is_sum or name == "mul")):
                    yield below

    def _terms(self, top: Line, kind: str) -> list[str]:
        terms, waiting = [], [top]
        while waiting:
            line = waiting.pop()
            inner = [own for own in self._inner(line, kind) if self.graph.operations[own].name != "mul"]
            terms += [text for _, text in self.graph.operations[line].operands if self.defined.get(text) not in inner]
            waiting += inner
        return sorted(terms, key=lambda text: self._place(top, [text], -1))

    def _place(self, top: Line, texts: Sequence[str], otherwise: float) -> float:
        """Where the last of some values is computed, of those in the block of `top`."""
        lines = filter(None, map(self.defined.get, texts))
        return max((own.at for own in lines if own.block is top.block and not own.is_phi), default=otherwise)

    def _gain(self, offer: Offer, words: Sequence[Node]) -> float:
        gain = _work(words, offer.cut.leaves) - self.target.cost(offer.pattern, offer.binding)
        if not self.memory or not offer.root.line or not (accessor := self.target.accessors.get(offer.pattern)):
            return gain
        given = dict(zip(offer.pattern.row.inputs, offer.binding, strict=True))
        plans = self.memory.plans(accessor, given, {}, offer.root.line.block)
        indices = (sum(_work([own.root], own.cut.leaves) for own in plan.offsets) for plan in plans)
        more = (
            own + len(accessor.offsets) - self.memory.cost(plan)
            for own, plan in zip(indices, plans, strict=True)
            if plan.accesses
        )
        return gain + max(more, default=-math.inf if accessor.loaded else 1)

    def _best_offer(self, node: Node) -> tuple[float, Sequence[Node]] | None:
        """What the best proved match for its top word would save, and from which leaves in registers."""
        words = [word for word in node.words if word.known is None]
        offers = list(self.finder.offers(words[-1], with_itself=bool(node.access))) if words else []
        gains = [self._gain(own, words) for own in offers]
        for gain, offer in sorted(zip(gains, offers, strict=True), key=lambda each: -each[0]):
            if gain > 0 and self.finder.proves(offer, offer.binding):
                given = dict(zip(offer.pattern.row.inputs, offer.binding, strict=True))
                loads = [given[name] for name in self.finder.loaded.get(offer.pattern, ())]
                return gain, [leaf for leaf in offer.cut.leaves if leaf not in loads]
        return None

    def _extensions(self, node: Node) -> set[str]:
        """Those of its low word that give a value of two words."""
        (low, high), word = node.words, self.word
        is_sign = high.operands == (low,) and high.form == meanings.form("ashr by", word, (word,), word - 1, ())
        if node.known is not None:
            is_sign = high.known == (1 << word) - 1 and low.high >> word - 1 == 1
        fits = {"zext": high.known == 0, "sext": is_sign or node.high >> word - 1 == 0}
        return {name for name, holds in fits.items() if holds}

    def _expand(self, line: Line) -> None:
        """With x = ext(x0) + x1 2^W and y likewise, xy = ext(x0) ext(y0) + (x1 y0 + y1 x0) 2^W modulo 2^2W."""
        graph, word, wide = self.graph, f"i{self.word}", f"i{2 * self.word}"
        add, texts = functools.partial(graph.add, like=line), [text for _, text in graph.operations[line].operands]
        if (self.target.products.whole and not self.accumulator) or self._factors(line):
            return
        if not self.accumulator and self._best(graph.values[add(line.text)]):
            return
        kinds = [self._extensions(graph.value(2 * self.word, text)) for text in texts]
        lows = [graph.cast("trunc", text, line) for text in texts]
        for kind in sorted(("zext", "sext"), key=lambda kind: sum(kind not in own for own in kinds)):
            x, y = (graph.cast(kind, low, line) for low in lows)
            product = add(f"mul {wide} {x}, {y}")
            if kind == "zext" if self.accumulator else self._best(graph.values[product]):
                break
        else:
            return
        rest = "0"
        for text, own, low, other in zip(texts, kinds, lows, reversed(lows), strict=True):
            if kind in own:
                continue
            sign = add(f"ashr {word} {low}, {self.word - 1}")
            if own:
                rest = add(f"{'sub' if kind == 'zext' else 'add'} {word} {rest}, {add(f'and {word} {sign}, {other}')}")
                continue
            high = add(f"trunc {wide} {add(f'lshr {wide} {text}, {self.word}')} to {word}")
            high = add(f"sub {word} {high}, {sign}") if kind == "sext" else high
            cross = add(f"mul {word} {high}, {other}")
            rest = cross if rest == "0" else add(f"add {word} {rest}, {cross}")
        graph.change(line, f"add {wide} {product}, {graph.raised(rest, line)}")

    def _factors(self, line: Line | None) -> list[str]:
        """Of a product that the accumulator can take."""
        own = self.graph.operations.get(line) if line and self.accumulator else None
        if not own or own.name != "mul" or own.bits != 2 * self.word:
            return []
        return [text for _, text in own.operands] * all(
            self.graph.value(*x).high >> self.word == 0 for x in own.operands
        )

    def _regroup(self, top: Line) -> None:
        own = self.graph.operations[top]
        kind, bits, terms = own.name, own.bits, self._terms(top, own.name)
        products = [text for text in terms if kind == "add" and self._is_own_product(text, top)]
        is_changed = kind == "mul" or bool(products)
        if self.accumulator and kind == "mul":
            kind, terms = "add", self.accumulator.summed(top, [self._factors(top)], [])
        elif self.accumulator and products:
            factors = [self._factors(self.defined[text]) for text in products]
            terms = self.accumulator.summed(top, factors, [text for text in terms if text not in products])
        tree = _Tree(self, top, kind, bits, terms)
        if tree.gather() or is_changed:
            self.graph.change(top, f"bitcast i{bits} {tree.combined(tuple(tree.ordered()))} to i{bits}")

    def _is_own_product(self, text: str, top: Line) -> bool:
        line = self.defined.get(text)
        return bool(line and line.block is top.block and self.graph.readers[text] < 2 and self._factors(line))


class _Tree:
    """The terms of one sum, or of another operation whose order does not matter."""

    def __init__(self, sums: Sums, top: Line, kind: str, bits: int, terms: list[str]) -> None:
        self.sums, self.graph, self.top, self.kind, self.bits, self.terms = sums, sums.graph, top, kind, bits, terms
        self.combined, self._low = functools.cache(self._combined), functools.cache(self._low_word)

    def _node(self, text: str) -> Node:
        return self.graph.value(self.bits, text)

    def _after(self, *texts: str) -> float:
        return self.sums._place(self.top, texts, self.top.at - 0.5)

    def ordered(self) -> list[str]:
        return sorted(self.terms, key=lambda text: self.sums._place(self.top, [text], -1))

    def _combined(self, texts: tuple[str, ...]) -> str:
        """Each step stands as early as it can, which keeps few values waiting."""
        if len(texts) > _PARTNERS + 1:
            return functools.reduce(lambda x, y: self.combined((x, y)), texts)
        x, y = self.combined(texts[:-1]) if texts[1:] else "", texts[-1]
        return self.graph.add(f"{self.kind} i{self.bits} {x}, {y}", self.top, self._after(x, y)) if x else y

    def _low_word(self, text: str) -> str:
        return self.graph.add(f"and i{self.bits} {text}, {(1 << self.graph.word) - 1}", self.top, self._after(text))

    def _partners(self, seed: str, latest: str | None) -> list[_Term]:
        """Those that have a leaf in common with it, the last that was gathered, and the narrowest."""
        others, finder = list(self.terms), self.sums.finder
        others.remove(seed)
        own = finder.sources(self._node(seed))
        related = [text for text in others if not own.isdisjoint(finder.sources(self._node(text)))][:_PARTNERS]
        plain = sorted(others, key=lambda text: (text != latest, _is_seed(self._node(text)), self._node(text).high))
        found = [_Term(text) for text in dict.fromkeys([*plain[:_PARTNERS], *related])]
        if self.kind == "add" and self.bits == 2 * self.graph.word and self._node(seed).name == "mul":
            wide = (text for text in plain if all(word.known is None for word in self._node(text).words))
            found += [_Term(self._low(text), text) for text in itertools.islice(wide, 1)]
        return found

    def _gain(self, seed: str, partners: Sequence[_Term]) -> float:
        """Beyond what the terms would gain each by itself."""
        texts = (seed, *(own.text for own in partners))
        if len({own.split or own.text for own in partners}) < len(partners):
            return 0
        if not (best := self.sums._best(self._node(self.combined(texts)))):
            return 0
        inside = (node for node in map(self._node, texts) if not any(word in best[1] for word in node.words))
        alone = sum(own[0] for own in map(self.sums._best, inside) if own)
        return best[0] - alone - sum(own.split is not None for own in partners)

    def gather(self) -> bool:
        """Puts together the terms that an instruction takes, and tells whether any instruction takes some."""
        finder, latest, is_changed = self.sums.finder, None, False
        for seed in list(self.terms):
            node = self._node(seed)
            if seed not in self.terms or (finder.needs_products and not node.nearness) or node.known is not None:
                continue
            if len(self.terms) < 3 and node.name != "mul" and latest is None:
                continue
            partners = self._partners(seed, latest)
            sizes = range(1, _PARTNERS + 1)
            subsets = [own for size in sizes for own in itertools.combinations(partners, size)]
            gains = [self._gain(seed, own) for own in subsets]
            if max(gains, default=0) <= 0:
                is_changed |= node.name == "mul" and self.sums._best(node) is not None
                continue
            best, is_changed = subsets[gains.index(max(gains))], True
            latest = self.combined((seed, *(own.text for own in best)))
            for text in (seed, *(own.split or own.text for own in best)):
                self.terms.remove(text)
            self.terms.append(latest)
            high = (1 << self.bits) - (1 << self.graph.word)
            for whole in filter(None, (own.split for own in best)):
                self.terms.append(self.graph.add(f"and i{self.bits} {whole}, {high}", self.top, self._after(whole)))
        return is_changed
