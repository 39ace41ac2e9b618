"""Chooses among the offers for a function's words. One saves the operations that nothing else needs."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from isalab._compiler.patterns import Pattern
from isalab._match.cuts import Binding, Finder, Offer
from isalab._match.graph import Graph, Node
from isalab._match.ir import Block, Line
from isalab._match.target import Target

# A match has to save more than this many cycles to count as a gain.
_LEAST = 0.2
# Among so many offers before and after one, those for the other outputs are looked for.
_NEAR = 32


@dataclass(eq=False)
class Use:
    """One instruction, with the words that it gives."""

    pattern: Pattern
    binding: Binding
    offers: list[Offer]
    gain: float = 0
    node: Node = field(default_factory=lambda: Node(0, 0))
    """What its words need once it is chosen. Its line is then that of the call."""

    @property
    def pays(self) -> bool:
        return self.gain > _LEAST

    @property
    def leaves(self) -> list[Node]:
        return [own for own in self.binding if isinstance(own, Node)]

    @property
    def lines(self) -> list[Line]:
        return [offer.root.line for offer in self.offers if offer.root.line]

    def together(self, other: Offer) -> "Use":
        """With one more word, if the same call can give it."""
        pairs = list(zip(self.binding, other.binding, strict=True))
        if any(x is not None and y is not None and x != y for x, y in pairs):
            return self
        binding, offers = tuple(y if x is None else x for x, y in pairs), [*self.offers, other]
        is_twice = any(own.root is other.root for own in self.offers) or any(own.root in binding for own in offers)
        is_rival = binding != self.binding and any(own.output == other.output for own in self.offers)
        return self if is_twice or is_rival else Use(self.pattern, binding, offers)


class Cover:
    """One that `is_eager` also takes what fits well but seems to save nothing."""

    def __init__(self, graph: Graph, finder: Finder, target: Target, is_eager: bool) -> None:
        self.graph, self.finder, self.target, self.is_eager = graph, finder, target, is_eager
        self._replaced = set[Node]()

    def _count(self, words: Iterable[Node], step: int, block: Block | None = None) -> float:
        """Adds a use to each word or takes one away. Gives the cost of what comes to life or dies in `block`."""
        waiting, cost = list(words), 0.0
        while waiting:
            node = waiting.pop()
            node.uses += step
            if node.uses == (step > 0):
                waiting += node.needs
                cost += node.cost * (node.line is None or node.line.block is block)
        return cost

    def _count_effects(self) -> None:
        """The uses by what is not in the graph."""
        function, values = self.graph.function, self.graph.values
        waiting = [line for line in function.lines() if not line.is_pure]
        seen = set(waiting)
        while waiting:
            for name in waiting.pop().reads:
                line = function.defined.get(name)
                if name in values:
                    self._count(values[name].words, 1)
                elif line and line not in seen:
                    seen.add(line)
                    waiting.append(line)

    def _saving(self, use: Use, keeps: bool = False) -> float:
        """Of the core's own instructions. Unless it `keeps` the change, the graph stays as it was."""
        roots, block = [offer.root for offer in use.offers], use.lines[0].block
        before, saved = [(root.needs, root.cost) for root in roots], 0.0
        use.node.needs = use.leaves

        def turn(root: Node, needs: Sequence[Node], cost: float) -> float:
            old, old_cost, root.needs, root.cost = root.needs, root.cost, needs, cost
            return old_cost - cost - self._count(needs, 1, block) + self._count(old, -1, block) if root.uses else 0

        for root in roots:
            saved += turn(root, [use.node], 0)
        for root, old in zip(roots * (not keeps), before, strict=False):
            turn(root, *old)
        return saved

    def _is_natural(self, use: Use, saved: float) -> bool:
        """Whether it uses the instruction for all that it does, or for one result that takes several operations."""
        row = use.pattern.row
        given = [own for name, own in zip(row.inputs, use.binding, strict=True) if name not in row.immediates]
        is_whole = len({offer.output for offer in use.offers}) == len(row.outputs)
        is_plain = all(isinstance(own, Node) for own in given) and len(set(given)) == len(given)
        return saved > 0 and ((is_plain and (is_whole or saved > 2)) or (is_whole and bool(use.pattern.products)))

    def _is_worth(self, use: Use) -> bool:
        saved = self._saving(use)
        use.gain = saved - self.target.cost(use.pattern, use.binding)
        return use.pays or (self.is_eager and self._is_natural(use, saved))

    def _candidates(self) -> list[Use]:
        """Those that seem to gain most come first, and of equals the later, which takes in more."""
        nodes = (node for node in reversed(self.graph.nodes) if node.uses and node.line)
        sharing: dict[object, list[Offer]] = {}
        offers = [(own, sharing.setdefault(own.common, [])) for node in nodes for own in self.finder.offers(node)]
        places = []
        for offer, others in offers:
            places.append(len(others))
            others.append(offer)
        found: dict[object, Use] = {}
        for (offer, others), at in zip(offers, places, strict=True):
            alone = Use(offer.pattern, offer.binding, [offer])
            near = others[max(0, at - _NEAR) : at + _NEAR] * (len(offer.pattern.row.outputs) > 1)
            for use in (functools.reduce(Use.together, near, alone), alone):
                found.setdefault((use.pattern, use.binding, frozenset(own.root for own in use.offers)), use)
        return sorted(filter(self._is_worth, found.values()), key=lambda use: -round(use.gain, 4))

    def _is_proved(self, use: Use) -> bool:
        return all(self.finder.proves(offer, use.binding) for offer in use.offers)

    def _placed(self, use: Use) -> Line | None:
        """A line for its call, after its leaves and before its words. None if there can be no such place."""
        block = use.lines[0].block
        at = block.sink(use.lines, [own.line for own in use.leaves if own.line and own.line.block is block])
        if at is None:
            return None
        line = self.graph.function.add("", max(use.lines, key=lambda line: line.at), at)
        block.lines.insert(at, block.lines.pop())
        block.renumber()
        line.waits = [own.home[0] for own in use.leaves if own.home]
        for own in use.lines:
            own.waits.append(line.name or "")
        return line

    def run(self) -> list[Use]:
        self._count_effects()
        chosen = []
        for use in self._candidates():
            if any(offer.root in self._replaced or not offer.root.uses for offer in use.offers):
                continue
            if self._is_worth(use) and self._is_proved(use) and (line := self._placed(use)):
                self._saving(use, keeps=True)
                self._replaced.update(offer.root for offer in use.offers)
                use.node.line, use.node.cost = line, self.target.cost(use.pattern, use.binding)
                chosen.append(use)
        return [use for use in chosen if use.node.uses]
