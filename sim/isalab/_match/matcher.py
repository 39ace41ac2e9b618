"""The ways in which a function of the user's can use the enabled instructions."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from isalab._ext.operands import address_bits
from isalab._match import loops
from isalab._match.accumulating import Accumulating
from isalab._match.addresses import Addresses
from isalab._match.cover import Cover
from isalab._match.cuts import Finder
from isalab._match.edits import Style
from isalab._match.graph import Graph
from isalab._match.ir import Function, Line, Module
from isalab._match.memory import Memory
from isalab._match.rewriting import Rewriter
from isalab._match.sums import Sums
from isalab._match.target import Target

# With more instructions in a function, it is not tried without each.
_MAX_RIVALS = 4


class Place(NamedTuple):
    instruction: str
    line: str | None
    """In the source, as `file:line`."""


class Version(NamedTuple):
    """Of a function."""

    style: Style
    text: str
    places: list[Place]
    undecided: list[Place]
    """Where a proof ran past its limit."""
    is_sure: bool
    """Whether each match seems to save cycles."""
    spaced: "Version | None" = None


class Matcher:
    def __init__(self, target: Target, may_use_state: bool) -> None:
        self.target, self.accumulator = target, target.accumulator if may_use_state else None
        self._finder, self.version = functools.cache(self._new_finder), functools.cache(self._version)

    def _new_finder(self, without: str | None) -> Finder:
        available = [own for own in self.target.patterns if not own.row.state and own.custom != without]
        accessors = [own for pattern, own in self.target.accessors.items() if pattern.custom != without]
        offsets = [offset for own in accessors for offset in own.indexed]
        return Finder(available, self.target.word, {own.operation: own.loaded for own in accessors}, offsets)

    def _version(self, module: Module, name: str, style: Style) -> Version:
        finder, target = self._finder(style.without), self.target
        if finder.needs_products and " = mul " not in module.functions[name]:
            return Version(style, module.functions[name], [], [], True)
        finder.undecided.clear()
        function = Function(module.functions[name])
        function.widen_result(target.word)
        accumulator = self.accumulator if style.in_state else None
        totals = loops.totals(function, 2 * target.word) if accumulator else {}
        accessors = [own for pattern, own in target.accessors.items() if pattern.custom != style.without]
        addresses = Addresses(function, address_bits(target.word), target.word) if accessors else None
        graph = Graph(function, module.tables, target.word, target.products, addresses)
        memory = Memory(graph, finder, addresses) if addresses else None
        if accumulator:
            loading = [own for own in accumulator.loading if own.pattern.custom != style.without]
            state = Accumulating(graph, target, accumulator._replace(loading=loading), totals, memory)
        else:
            state = None
        Sums(graph, finder, target, state, memory).lift()
        graph.lift_accesses()
        if memory and any(own.indexed for own in accessors):
            memory.lift_indices()
        uses = Cover(graph, finder, target, memory, style.is_eager).run()
        rewriter = Rewriter(graph, target, uses, memory)
        rewriter.write()

        def place(instruction: str | None, line: Line | None) -> Place:
            return Place(instruction or "", module.place(line.metadata) if line else None)

        places = [place(use.pattern.custom, use.node.line) for use in uses]
        places += [place(*own) for own in state.calls] if state else []
        undecided = [place(own.pattern.custom, own.root.line) for some in finder.undecided.values() for own in some]
        found = Version(style._replace(is_spaced=False), str(function), places, undecided, all(u.pays for u in uses))
        if not rewriter.space():
            return found
        spaced = found._replace(style=style._replace(is_spaced=True), text=str(function))
        return spaced if style.is_spaced else found._replace(spaced=spaced)

    def fits(self, module: Module, name: str) -> bool:
        return any(own.places or own.undecided for own in self.versions(module, name, must_use=True))

    def versions(self, module: Module, name: str, must_use: bool) -> Iterator[Version]:
        """The first uses the instructions wherever they fit, and with `must_use` all do."""
        found = [self.version(module, name, Style(in_state=own)) for own in (True, False)[not self.accumulator :]]
        if not must_use:
            found += [
                self.version(module, name, own.style._replace(is_eager=False)) for own in found if not own.is_sure
            ]
            last = found[-1]
            used = dict.fromkeys(place.instruction for place in last.places)
            rivals = used if 1 < len(used) <= _MAX_RIVALS and not last.style.in_state else ()
            found += [self.version(module, name, last.style._replace(without=rival)) for rival in rivals]
            first, loading = found[0], self.accumulator.loading if self.accumulator else ()
            names = {own.pattern.custom for own in loading}.intersection(place.instruction for place in first.places)
            found += [self.version(module, name, first.style._replace(without=own)) for own in sorted(names, key=str)]
        for own in found:
            yield from filter(None, (own, own.spaced))
