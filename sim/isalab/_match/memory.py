"""Finds out how an instruction that loads or stores can make some of a function's accesses, and whether it may."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from isalab._match.accessors import Accessor, value_of
from isalab._match.addresses import Access, Address, Addresses
from isalab._match.cuts import Finder, Offer
from isalab._match.graph import Graph, Node
from isalab._match.ir import Block, Line
from isalab._match.loops import Loop

_MAX_WAYS = 8

Given: TypeAlias = Mapping[str, Node | int | None]
"""An instruction's inputs, by their names."""


class Pointer(NamedTuple):
    address: Address
    near: Access | None
    """One whose own pointer differs from it only by a constant."""

    @property
    def reads(self) -> list[str]:
        return [self.near.pointer] if self.near else self.address.names


class Plan(NamedTuple):
    """How one instruction makes some accesses."""

    accessor: Accessor
    given: Given
    """But for the pointers. What it loads stands for the load."""
    accesses: Sequence[Access] = ()
    """In the instruction's order."""
    pointers: Mapping[str, Pointer] = {}
    offsets: Sequence[Offer] = ()

    @property
    def registers(self) -> list[Node]:
        return [own for name, own in self.given.items() if isinstance(own, Node) and name not in self.accessor.loaded]

    @property
    def loads(self) -> list[Node]:
        return [own for name in self.accessor.loaded if isinstance(own := self.given.get(name), Node)]

    @property
    def reads(self) -> list[str]:
        """The values that have to be there before it."""
        pointers = (name for own in self.pointers.values() for name in own.reads)
        return [*(own.home[0] for own in self.registers if own.home), *pointers]

    def step(self, pointer: str) -> int:
        """By how much it moves one. 0 unless that is a constant."""
        if pointer not in self.accessor.moves:
            return 0
        by = self.accessor.moves[pointer][1]
        given = {name: self.given.get(name) or 0 for name in by.row.inputs}
        known = {name: own for name, own in given.items() if isinstance(own, int)}
        return value_of(by, known) if len(known) == len(given) else 0


class _Way(NamedTuple):
    """To reach one address."""

    given: Given
    pointer: Pointer
    offsets: Sequence[Offer]


class Memory:
    def __init__(self, graph: Graph, finder: Finder, addresses: Addresses) -> None:
        self.graph, self.finder, self.addresses = graph, finder, addresses
        self.calls: dict[Line, Plan] = {}
        self.loop = functools.cache(functools.partial(Loop.of, graph.function))
        self._indices: dict[tuple[Block, Address], Node] = {}
        self._places = {(own.line.block, own.address) for own in addresses.accesses.values()}
        self._ways = functools.cache(self._find_ways)

    @staticmethod
    def _parts(address: Address) -> Iterator[Address]:
        """Those that an offset may stand for."""
        return (Address("", (term,), offset) for term in address.terms for offset in dict.fromkeys((0, address.offset)))

    def _index(self, part: Address, line: Line) -> Node:
        """A part of an address as a value of its own, so that it can be matched."""
        graph, kind, ((name, factor),) = self.graph, f"i{self.addresses.bits}", part.terms
        if (line.block, part) not in self._indices:
            if factor > 1 and factor.bit_count() == 1:
                name = graph.add(f"shl {kind} {name}, {factor.bit_length() - 1}", line)
            elif factor != 1:
                name = graph.add(f"mul {kind} {name}, {factor}", line)
            name = graph.add(f"add {kind} {name}, {part.offset}", line) if part.offset else name
            self._indices[line.block, part] = graph.value(self.addresses.bits, name)
        return self._indices[line.block, part]

    def lift_indices(self) -> None:
        """No lines can be added once matches are being placed."""
        for line, access in self.addresses.accesses.items():
            for part in self._parts(access.address):
                self._index(part, line)
        self.graph.function.sort()

    def _find_ways(self, accessor: Accessor, at: int, access: Access) -> list[_Way]:
        pattern, address, plus = accessor.offsets[at], access.address, self.addresses.plus
        ways, displacements = list[_Way](), accessor.displacements[at]
        for part in self._parts(address) if pattern in accessor.indexed else ():
            if (index := self._index(part, access.line)).high >> self.graph.word == 0:
                rest = Pointer(plus(address, (part, -1)), None)
                offers = (own for own in self.finder.offsets(index.words[0]) if own.pattern is pattern)
                ways += (_Way(dict(zip(pattern.row.inputs, own.binding, strict=True)), rest, [own]) for own in offers)
        for offset in dict.fromkeys((address.offset % (1 << self.addresses.bits), next(iter(displacements)))):
            if offset in displacements:
                ways.append(_Way(displacements[offset], Pointer(plus(address, offset=-offset), access), []))
        return ways

    def plans(self, accessor: Accessor, given: Given, stores: Mapping[str, Access], block: Block) -> list[Plan]:
        """For those of its accesses that are given so far."""
        plans, lines = [Plan(accessor, given)], set[Line]()

        def with_way(plan: Plan, name: str, access: Access, way: _Way) -> Iterator[Plan]:
            more = {name: own for name, own in way.given.items() if own is not None}
            agrees = all(plan.given.get(name) in (None, own) for name, own in more.items())
            if agrees and plan.pointers.get(name, way.pointer).address == way.pointer.address:
                pointers, offsets = {name: way.pointer, **plan.pointers}, [*plan.offsets, *way.offsets]
                yield Plan(accessor, {**plan.given, **more}, [*plan.accesses, access], pointers, offsets)

        for at, (own, pointer) in enumerate(zip(accessor.instruction.accesses, accessor.pointers, strict=True)):
            load = given.get(own.data.name)
            if not (access := load.access if isinstance(load, Node) else stores.get(own.data.name)):
                continue
            if access.line.block is not block or access.line in lines or access.bits != own.data.bits:
                return []
            lines.add(access.line)
            pairs = itertools.product(plans, self._ways(accessor, at, access))
            plans = [new for plan, way in pairs for new in with_way(plan, pointer, access, way)][:_MAX_WAYS]
        return plans

    def walks(self, plan: Plan, pointer: str) -> bool:
        """Whether the pointer that it gives back is likely to be needed."""
        block, address = plan.accesses[0].line.block, plan.pointers[pointer].address
        step = self.addresses.plus(Address(""), offset=plan.step(pointer)).offset
        if (loop := self.loop(block)) and (stride := self.addresses.stride(address, loop)):
            return stride * step > 0
        own = plan.accesses[plan.accessor.pointers.index(pointer)].address
        return any(by and (block, self.addresses.plus(own, offset=by)) in self._places for by in (step, -step))

    def cost(self, plan: Plan) -> float:
        """Beside that of its operation: further transfers, and what its pointers and its offsets likely take."""
        accessor, cost = plan.accessor, len(plan.accesses) - 1.0
        for name, (address, near) in plan.pointers.items():
            if self.walks(plan, name):
                cost -= 1
            else:
                cost += (name in accessor.moves) + bool(address.offset) + 0.5 * len(address.terms) - 0.5 * (not near)
        constants = {name for own in accessor.offsets for name in own.row.inputs if name not in own.row.immediates}
        return cost + 0.5 * sum(not isinstance(plan.given.get(name), Node) for name in constants)

    def is_natural(self, plan: Plan) -> bool:
        """Whether it has a use for each pointer that it moves, and for each register of its offsets."""
        has_indices = all(own in (offer.pattern for offer in plan.offsets) for own in plan.accessor.indexed)
        return has_indices and all(self.walks(plan, name) for name in plan.accessor.moves if plan.step(name))

    def is_proved(self, plan: Plan, offers: Sequence[Offer] = ()) -> bool:
        """With the `offers` for its operation."""
        return all(
            self.finder.proves(own, tuple(map(plan.given.get, own.pattern.row.inputs)))
            for own in (*plan.offsets, *offers)
        )

    def may_stand(self, plan: Plan, at: float) -> bool:
        """Whether its accesses may all be made at this place of their block, and in its order.

        An access that another instruction has taken counts in both places, since that one may yet be dropped.
        """
        addresses, own = self.addresses, [access for access in plan.accesses if not access.line.is_pure]
        if not all(x.line.at < y.line.at or addresses.commute(x, y) for x, y in itertools.combinations(own, 2)):
            return False
        taken = {access.line for access in own}
        for access in own:
            start, end = sorted((access.line.at, at))
            for line in (line for line in access.line.block.lines if start < line.at < end and line not in taken):
                made = self.calls[line].accesses if line in self.calls else filter(None, [addresses.accesses.get(line)])
                is_barrier = addresses.is_barrier(line) and not line.is_new and line not in self.graph.operations
                if is_barrier or not all(addresses.commute(access, other) for other in made):
                    return False
        return True
