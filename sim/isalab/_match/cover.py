"""Chooses among the offers for a function's words. One saves the operations that nothing else needs."""

import math
from collections.abc import Iterable, Sequence

from isalab._match import uses
from isalab._match.cuts import Finder
from isalab._match.graph import Graph, Node
from isalab._match.ir import Block, Line
from isalab._match.memory import Memory
from isalab._match.target import Target
from isalab._match.uses import Use


class Cover:
    """One that `is_eager` also takes what fits well but seems to save nothing."""

    def __init__(self, graph: Graph, finder: Finder, target: Target, memory: Memory | None, is_eager: bool) -> None:
        self.graph, self.finder, self.target, self.memory, self.is_eager = graph, finder, target, memory, is_eager
        self._replaced = set[Node]()
        self._loaded = set[Node]()
        """Words that only an instruction has now. Their own loads would not be in order with what it stores."""

    def _count(self, words: Iterable[Node], step: int, block: Block | None = None) -> float:
        """Adds a use to each word or takes one away. Gives the cost of what comes to life or dies in `block`."""
        waiting, cost = list(words), 0.0
        while waiting:
            node = waiting.pop()
            node.uses += step
            if node.uses == (step > 0):
                waiting += node.needs
                is_here = node.line is None or node.line.block is block
                cost += math.inf if step > 0 and node in self._loaded else node.cost * is_here
        return cost

    def _saving(self, use: Use, keeps: bool = False) -> float:
        """Of the core's own instructions. Unless it `keeps` the change, the graph stays as it was.

        An instruction saves nothing if a word that it loads has to be loaded for something else too.
        """
        roots, block = [offer.root for offer in use.offers], use.lines[0].block
        before, saved = [(root.needs, root.cost) for root in roots], 0.0
        pointers = use.plan.pointers.values() if use.plan else ()
        use.node.needs = use.leaves + [word for own in pointers for word in self.graph.indices(own.address)]

        def turn(root: Node, needs: Sequence[Node], cost: float) -> float:
            old, old_cost, root.needs, root.cost = root.needs, root.cost, needs, cost
            return old_cost - cost - self._count(needs, 1, block) + self._count(old, -1, block) if root.uses else 0

        for root in roots:
            saved += turn(root, [use.node], 0)
        if use.plan and any(own.uses and own not in roots for own in use.plan.loads):
            saved = -math.inf
        for root, old in zip(roots * (not keeps), before, strict=False):
            turn(root, *old)
        return saved

    def _is_natural(self, use: Use, saved: float) -> bool:
        """Whether it uses the instruction for all that it does, or for one result that takes several operations."""
        row = use.pattern.row
        if use.plan and self.memory and not self.memory.is_natural(use.plan):
            return False
        given = [own for name, own in zip(row.inputs, use.binding, strict=True) if name not in row.immediates]
        is_whole = len({offer.output for offer in use.offers}) == len(row.outputs)
        is_plain = all(isinstance(own, Node) for own in given) and len(set(given)) == len(given)
        return saved > 0 and ((is_plain and (is_whole or saved > 2)) or (is_whole and bool(use.pattern.products)))

    def _cost(self, use: Use) -> float:
        accessing = self.memory.cost(use.plan) if use.plan and self.memory else 0
        return self.target.cost(use.pattern, use.binding) + accessing

    def _is_worth(self, use: Use) -> bool:
        saved = self._saving(use)
        use.gain = saved - self._cost(use)
        return use.pays or (self.is_eager and self._is_natural(use, saved))

    def _candidates(self) -> list[Use]:
        """Those that seem to gain most come first. Of equals, the later word and the earlier leaves take in more.
        Then a word that the instruction gives, such as a carry, should come back to it in the same register."""
        nodes = [node for node in reversed(self.graph.nodes) if node.uses and node.line]
        found = uses.in_registers(nodes, self.finder, self.target)
        found += uses.with_accesses(nodes, self.memory, self.target) if self.memory else ()
        order = {node: at for at, node in enumerate((*self.graph.stores, *nodes))}
        found = list(filter(self._is_worth, found))
        given = {(use.pattern, use.pattern.row.outputs[own.output], own.root) for use in found for own in use.offers}

        def rank(use: Use) -> tuple[float, int, float, int]:
            lines = (own.line for own in use.leaves if own.line and own.line.block is use.lines[0].block)
            staying = sum(
                any((use.pattern, name, word) in given for word in self.graph.origins(own))
                for name, own in zip(use.pattern.row.inputs, use.binding, strict=True)
                if isinstance(own, Node)
            )
            last = max((line.at for line in lines), default=-1)
            return -round(use.gain, 4), order[use.offers[0].root], last, -staying

        return sorted(found, key=rank)

    def _is_proved(self, use: Use) -> bool:
        """It loses the words that only seemed to be among its outputs, and has to be worth it without them."""
        if use.plan and self.memory:
            return self.memory.is_proved(use.plan, use.offers)
        offered, use.offers = use.offers, [own for own in use.offers if self.finder.proves(own, use.binding)]
        return use.offers == offered or (bool(use.offers) and self._is_worth(use))

    def _placed(self, use: Use) -> Line | None:
        """A line for its call, after its leaves and before its words. None if there can be no such place."""
        block = use.lines[0].block
        sources = filter(None, map(self.graph.function.defined.get, use.reads))
        at = block.sink(use.lines, [line for line in sources if line.block is block])
        if at is None or (use.plan and self.memory and not self.memory.may_stand(use.plan, at - 0.5)):
            return None
        like, has_value = max(use.lines, key=lambda line: line.at), self.target.has_result(use.pattern)
        line = self.graph.function.add("", like, at, is_pure=not use.plan, has_value=has_value)
        if use.plan and self.memory:
            self.memory.calls[line] = use.plan
        block.lines.insert(at, block.lines.pop())
        block.renumber()
        line.waits = use.reads
        for own in use.lines:
            own.waits.append(line.name or "")
        return line

    def run(self) -> list[Use]:
        self._count(self.graph.outer_uses(), 1)
        chosen = []
        for use in self._candidates():
            if any(offer.root in self._replaced or not offer.root.uses for offer in use.offers):
                continue
            if use.plan and any(own in self._replaced or not own.uses for own in use.plan.loads):
                continue
            if self._is_worth(use) and self._is_proved(use) and (line := self._placed(use)):
                self._saving(use, keeps=True)
                self._replaced.update(offer.root for offer in use.offers)
                self._loaded.update({*use.plan.loads} - self._replaced if use.plan else ())
                use.node.line, use.node.cost = line, self._cost(use)
                chosen.append(use)
        for use in chosen:
            if use.plan and self.memory and use.node.line and not use.node.uses:
                use.node.line.is_pure = True
                del self.memory.calls[use.node.line]
        return [use for use in chosen if use.node.uses]
