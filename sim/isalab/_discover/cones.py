"""The places in a hot block where one instruction could stand for several, with what each would save."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from isalab._discover import terms
from isalab._discover.flows import Flow
from isalab._discover.latency import Costs
from isalab._discover.terms import ASSOCIATIVE, Term, applied, constant
from isalab._ext.definition import MAX_REGISTER_INPUTS
from isalab._match.cutter import Cutter
from isalab._match.graph import Node

# For each word, so many of its cones are kept beside the best with each number of inputs.
_KEPT = 3
_MAX_LOADS = 2
# A smaller constant is not worth a register.
_LARGE = 1 << 11
_UNSPELT = ("bitreverse", "sadd.sat", "ssub.sat")


class Site(NamedTuple):
    skeleton: tuple[Term, ...]
    constants: tuple[int, ...]
    function: str
    runs: float
    """For each cycle of the program."""
    saved: float
    """The cycles of what the instruction would replace, less those of its further accesses."""
    replaced: frozenset[int]


class _Cone(NamedTuple):
    roots: tuple[Node, ...]
    leaves: frozenset[Node]
    accesses: Mapping[Node, Node | None]
    """Each with the index that it works out itself, if any."""


class _Weighed(NamedTuple):
    gain: float
    saved: float
    inputs: int
    dead: list[Node]
    cone: _Cone


class _UnfitError(Exception):
    pass


class Cones:
    """`most` is the most operations in a cone that the program's compiler can match."""

    def __init__(self, flow: Flow, cutter: Cutter, costs: Costs, most: int) -> None:
        self.flow, self.costs, self.most, self.word = flow, costs, most, costs.word
        self.here, self.cutter = {node: at for at, node in enumerate(flow.nodes)}, cutter

    def _leaf_sets(self, node: Node) -> list[frozenset[Node]]:
        cuts = (cut for cut in self.cutter.cuts(node) if len(cut.leaves) > cut.constants)
        return [cut.members for cut in cuts if all(own.known is None or own.known >= _LARGE for own in cut.leaves)]

    def _ways(self, node: Node) -> Iterator[tuple[Node | None, frozenset[Node]]]:
        """To make an access: with an index, and the leaves of that, or with none."""
        yield None, frozenset()
        assert node.access
        if len(node.access.address.terms) == len(indices := node.needs[node.name == "store" :]):
            for index in indices if not self.flow.strides.get(node) else ():
                yield from ((index, own) for own in self._leaf_sets(index)[-1:] + self._leaf_sets(index)[:2])

    def _with_loads(self, cone: _Cone) -> Iterator[_Cone]:
        yield cone
        loads = [own for own in cone.leaves if own in self.flow.sharing and own.uses == 1 and own not in cone.accesses]
        loads.sort(key=self.here.__getitem__)
        for count in range(1, 1 + _MAX_LOADS - len(cone.accesses)):
            for some in itertools.combinations(loads, count):
                for ways in itertools.product(*map(self._ways, some)):
                    leaves = cone.leaves.difference(some).union(*(own for _, own in ways))
                    indices = {load: index for load, (index, _) in zip(some, ways, strict=True)}
                    yield _Cone(cone.roots, leaves, {**cone.accesses, **indices})

    def _of(self, root: Node) -> Iterator[_Cone]:
        if root.access:
            values = self._leaf_sets(root.needs[0]) if root.name == "store" else [frozenset[Node]()]
            for (index, leaves), value in itertools.product(self._ways(root), values):
                yield from self._with_loads(_Cone((root,), leaves | value, {root: index}))
        for leaves in self._leaf_sets(root) if root.operands else ():
            if root not in leaves:
                yield from self._with_loads(_Cone((root,), leaves, {}))

    def _address_saving(self, node: Node, index: Node | None) -> float:
        assert node.access
        if self.flow.strides.get(node):
            return self.flow.sharing[node] == 1
        if index is None:
            return -0.5 * (node.access.address.offset != 0)
        scaled = node.access.address.terms[node.needs.index(index) - (node.name == "store")][1] != 1
        return 0 if self.costs.has_indices else (1 + scaled) / self.flow.sharing[node]

    def _weighed(self, cone: _Cone) -> _Weighed:
        """What it saves is what nothing else needs."""
        left, dead = Counter[Node](), list(cone.roots)
        for node in dead:
            needs = node.needs
            if node in cone.accesses:
                needs = [*needs[: node.name == "store"], *filter(None, [cone.accesses[node]])]
            for own in needs:
                left[own] += 1
                if left[own] == own.uses and own not in cone.leaves and own in self.here and own not in cone.roots:
                    dead.append(own)
        saved = sum(1 if own in cone.accesses else own.cost for own in dead) - max(0, len(cone.accesses) - 1)
        saved += sum(self._address_saving(*own) for own in cone.accesses.items())
        saved -= 0.5 * sum(own.known is not None for own in cone.leaves)
        inputs = len(cone.leaves) + len(cone.accesses)
        return _Weighed(saved - self.costs.ports(inputs, len(cone.roots)), saved, inputs, dead, cone)

    def _terms(self, cone: _Cone) -> list[Term]:
        done, numbers, word = dict[Node, Term](), dict[object, int](), self.word

        def leaf(kind: str, bits: int, what: object) -> Term:
            return Term(kind, bits, (), numbers.setdefault(what, len(numbers)))

        def address(node: Node) -> Term:
            assert node.access
            own, index, pointer = node.access.address, cone.accesses[node], leaf("pointer", word, (node,))
            if (step := self.flow.strides.get(node)) and self.flow.sharing[node] == 1:
                return Term("walk", word, (pointer, constant(word, step)))
            if index is None:
                return Term("add", word, (pointer, constant(word, own.offset)))
            if (factor := own.terms[node.needs.index(index) - (node.name == "store")][1]) < 0:
                raise _UnfitError
            scaled = applied("mul", word, of(index), constant(word, factor)) if factor > 1 else of(index)
            return Term("add", word, (pointer, scaled))

        def operation(node: Node) -> Term:
            name, bits = node.name, node.bits
            # An array that a loop walks through is data, and no table to build into an instruction.
            if not node.operands or name in _UNSPELT or self.flow.strides.get(node):
                raise _UnfitError
            if node.line and node not in self.here:
                raise _UnfitError
            operands = [of(own) for own in node.operands]
            if name in ASSOCIATIVE:
                pairs = zip(node.operands, operands, strict=True)
                operands = [x for own, t in pairs for x in (t.operands if t.op == name and own.uses < 2 else [t])]
            if name in ("fshl", "fshr") and (known := node.operands[2].known) is not None:
                name, operands[2] = "funnel", constant(word, known % bits if name == "fshr" else -known % bits)
            elif name.endswith(" by") or name == "word":
                name = "part" if name == "word" else name.removesuffix(" by")
                operands.append(constant(word, node.constant * (word if name == "part" else 1)))
            if name == "funnel" and operands[0] == operands[1] and bits == word:
                name, operands = "rotr", operands[1:]
            return applied(name, bits, *operands)._replace(table=node.table)

        def of(node: Node) -> Term:
            if node not in done:
                if len(done) > self.most + MAX_REGISTER_INPUTS * 3:
                    raise _UnfitError
                if node in cone.leaves:
                    done[node] = leaf("word", node.bits, node)
                elif node.known is not None:
                    done[node] = constant(node.bits, node.known)
                elif node in cone.accesses:
                    stored = map(of, node.needs[: node.name == "store"])
                    done[node] = Term("store" if node.name == "store" else "load", node.bits, (address(node), *stored))
                elif node.bits > word and all(own in cone.leaves or own.known is not None for own in node.words):
                    done[node] = Term("join", node.bits, tuple(map(of, node.words)))
                else:
                    done[node] = operation(node)
            return done[node]

        results = [of(root) for root in cone.roots]
        inner = [own for own in done if own.operands and own not in cone.leaves]
        products = [own for own in terms.parts(results) if own.op == "mul" and own.operands[-1].op != "constant"]
        if len(inner) > self.most or products[1:] or len(numbers) > MAX_REGISTER_INPUTS:
            raise _UnfitError
        return results

    def _chosen(self) -> Iterator[_Weighed]:
        """Two words of the same leaves make a cone too, if together they save more than apart."""
        latest = dict[frozenset[Node], _Weighed]()
        for root in self.flow.nodes:
            found = [own for own in map(self._weighed, self._of(root)) if own.inputs <= MAX_REGISTER_INPUTS]
            for own in (own for own in found if not own.cone.accesses and own.inputs > 1):
                if (other := latest.get(own.cone.leaves)) and other.cone.roots[0] not in own.dead:
                    both = self._weighed(own.cone._replace(roots=(*other.cone.roots, root)))
                    if both.gain > max(own.gain, 0) + max(other.gain, 0):
                        yield both
                latest[own.cone.leaves] = own
            found = sorted((own for own in found if own.gain > 0), key=lambda own: (-own.gain, own.inputs))
            kinds = {(own.inputs, len(own.cone.accesses)): at for at, own in reversed(list(enumerate(found)))}
            yield from (own for at, own in enumerate(found) if at < _KEPT or at in kinds.values())

    def sites(self, cycles: int, numbers: dict[Node, int]) -> Iterator[Site]:
        """`cycles` are the program's. `numbers` gives each node of the program its own."""
        for _, saved, _, dead, cone in self._chosen():
            try:
                skeleton, constants = terms.skeleton(self._terms(cone))
            except _UnfitError:
                continue
            replaced = frozenset(numbers.setdefault(node, len(numbers)) for node in dead)
            yield Site(skeleton, constants, self.flow.function, self.flow.runs / cycles, saved, replaced)


def in_long_arithmetic(flows: Sequence[Flow]) -> float:
    """The cycles in the high words of sums and products, which is what most of the library is for."""
    words = ((flow.runs, node) for flow in flows for node in flow.nodes if node.name == "word")
    return sum(runs * node.cost for runs, node in words if node.operands[0].name in ("add", "sub", "mul"))
