"""Puts offers together into the ways in which one instruction can be used."""

import functools
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from isalab._compiler.patterns import Pattern
from isalab._match.accessors import Accessor
from isalab._match.cuts import Binding, Finder, Offer
from isalab._match.graph import Node
from isalab._match.ir import Line
from isalab._match.memory import Memory, Plan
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
    plan: Plan | None = None
    """If it loads or stores. The word for a store is that store's node."""
    gain: float = 0
    node: Node = field(default_factory=lambda: Node(0, 0))
    """What its words need once it is chosen. Its line is then that of the call."""

    @property
    def pays(self) -> bool:
        return self.gain > _LEAST

    @property
    def leaves(self) -> list[Node]:
        return self.plan.registers if self.plan else [own for own in self.binding if isinstance(own, Node)]

    @property
    def reads(self) -> list[str]:
        return self.plan.reads if self.plan else [own.home[0] for own in self.leaves if own.home]

    @property
    def lines(self) -> list[Line]:
        return [offer.root.line for offer in self.offers if offer.root.line]

    def together(self, other: Offer) -> "Use":
        """With one more word, if the same call can give it."""
        pairs = list(zip(self.binding, other.binding, strict=True))
        if any(x is not None and y is not None and x != y for x, y in pairs):
            return self
        binding, offers = tuple(y if x is None else x for x, y in pairs), [*self.offers, other]
        is_twice = any(own.root is other.root for own in self.offers)
        is_twice |= any(own.root in binding and not own.root.access for own in offers)
        is_rival = binding != self.binding and any(own.output == other.output for own in self.offers)
        return self if is_twice or is_rival else Use(self.pattern, binding, offers)


def in_registers(nodes: Sequence[Node], finder: Finder, target: Target) -> list[Use]:
    """For these words, by instructions that neither load nor store."""
    sharing: dict[object, list[Offer]] = {}
    all_offers = (own for node in nodes for own in finder.offers(node) if own.pattern not in target.accessors)
    offers = [(own, sharing.setdefault(own.common, [])) for own in all_offers]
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
    return list(found.values())


def _planned(use: Use, accessor: Accessor, memory: Memory, is_whole: bool) -> list[Use]:
    """With each way to make its accesses: all of them, or else those that it has so far."""
    row = use.pattern.row
    stores = [(row.outputs[own.output], own.root.access) for own in use.offers if own.root.name == "store"]
    stored = {name: access for name, access in stores if access}
    plans = memory.plans(accessor, dict(zip(row.inputs, use.binding, strict=True)), stored, use.lines[0].block)
    return [
        Use(use.pattern, tuple(map(plan.given.get, row.inputs)), use.offers, plan)
        for plan in plans
        if len(stored) == len(stores) and (not is_whole or len(plan.accesses) == len(accessor.offsets))
    ]


def with_accesses(nodes: Sequence[Node], memory: Memory, target: Target) -> Iterator[Use]:
    """For these words, and for the stores."""
    accessors, offers = target.accessors, list[Offer]()
    for root in (*nodes, *memory.graph.stores):
        is_store = root.name == "store"
        for own in memory.finder.offers(root.needs[0] if is_store else root, with_itself=bool(root.access)):
            if own.pattern in accessors:
                stores = own.pattern.row.outputs[own.output] in accessors[own.pattern].stored
                offers += [own._replace(root=root)] * (stores == is_store)
    sharing: dict[object, list[Offer]] = {}
    for own in offers:
        sharing.setdefault(own.common, []).append(own)

    def distance(first: Offer, second: Offer) -> float:
        return abs(first.root.line.at - second.root.line.at) if first.root.line and second.root.line else 0

    for offer in offers:
        use, accessor = Use(offer.pattern, offer.binding, [offer]), accessors[offer.pattern]
        if len(offer.pattern.row.outputs) > 1 and _planned(use, accessor, memory, is_whole=False):
            for other in heapq.nsmallest(2 * _NEAR, sharing[offer.common], functools.partial(distance, offer)):
                if (both := use.together(other)) is not use and _planned(both, accessor, memory, is_whole=False):
                    use = both
        yield from _planned(use, accessor, memory, is_whole=True)
