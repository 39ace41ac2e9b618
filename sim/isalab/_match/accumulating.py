"""Sums products in an instruction's private state: within one expression, or through all the passes of a loop."""

from collections.abc import Iterator, Mapping, Sequence

from isalab._compiler import recipes
from isalab._compiler.recipes import Recipe
from isalab._match.addresses import Address
from isalab._match.graph import Graph, Node
from isalab._match.ir import Line
from isalab._match.loops import Total
from isalab._match.memory import Memory, Plan
from isalab._match.target import Accumulator, Target


class Accumulating:
    def __init__(
        self,
        graph: Graph,
        target: Target,
        accumulator: Accumulator,
        totals: Mapping[Line, Total],
        memory: Memory | None,
    ) -> None:
        self.graph, self.target, self.accumulator, self.totals, self.memory = graph, target, accumulator, totals, memory
        self.calls: list[tuple[str, Line]] = []
        """Each of an instruction, and the line that it serves."""
        self._moved = set[Address]()

    def _follow(self, recipe: Recipe, inputs: Sequence[str], before: Line, served: Line) -> list[str]:
        values, function, at = list(inputs), self.graph.function, before.at - 0.5

        def add(text: str) -> str:
            return function.add(text, before, at).name or ""

        for pattern, sources in recipe.steps:
            words = [str(~own.at) if own.at < 0 else values[own.at] for own in sources]
            text = self.target.call(pattern, self.target.arguments(pattern, words, add))
            call = function.add(text, before, at, is_pure=False, has_value=self.target.has_result(pattern))
            values += map(add, self.target.outputs(pattern, call.name, add))
            self.calls.append((pattern.custom or "", served))
        return [values[own.at] for own in recipe.outputs]

    def _load_of(self, factor: str) -> Node | None:
        """If a factor is a loaded word that nothing else needs."""
        graph, line = self.graph, self.graph.function.defined.get(factor)
        own = graph.operations.get(line) if line and not line.is_new else None
        if not own or own.name != "zext" or not graph.readers[factor] == graph.readers[own.operands[0][1]] == 1:
            return None
        return node if (node := graph.value(*own.operands[0])).access else None

    def _plans(self, factors: Sequence[str], top: Line, memory: Memory) -> Iterator[Plan]:
        for (pattern, sources), order in (
            (own, way) for own in self.accumulator.loading for way in (factors, factors[::-1])
        ):
            accessor, given = self.target.accessors[pattern], dict[str, Node | int | None]()
            for name, source in zip(recipes.plain_inputs(pattern), sources, strict=True):
                if source.at < 0:
                    given[name] = ~source.at
                elif name in accessor.loaded:
                    given[name] = self._load_of(order[source.at])
                else:
                    given[name] = self.graph.value(2 * self.graph.word, order[source.at]).words[0]
            for plan in memory.plans(accessor, given, {}, top.block):
                if len(plan.accesses) == len(accessor.offsets) and memory.may_stand(plan, top.at - 0.5):
                    yield plan

    def _load_and_add(self, factors: Sequence[str], following: Sequence[str], top: Line, memory: Memory) -> bool:
        """Tells whether an instruction can do both. It takes the factor that its pointer walks along."""
        coming = {load.access.address for own in following if (load := self._load_of(own)) and load.access}

        def moved(plan: Plan) -> set[Address]:
            return {memory.addresses.plus(own.address, offset=plan.step(name)) for name, own in plan.pointers.items()}

        def rank(plan: Plan) -> tuple[bool, bool, float]:
            goes_on = any(own.address in self._moved for own in plan.pointers.values())
            return not goes_on, coming.isdisjoint(moved(plan)), memory.cost(plan)

        if not (plan := min(self._plans(factors, top, memory), key=rank, default=None)):
            return False
        has_value = self.target.has_result(plan.accessor.operation)
        line = self.graph.function.add("", top, top.at - 0.5, is_pure=False, has_value=has_value)
        line.waits, memory.calls[line], self._moved = plan.reads, plan, moved(plan)
        self.calls.append((plan.accessor.instruction.name, top))
        return True

    def _add(self, products: Sequence[Sequence[str]], top: Line) -> None:
        for factors, following in zip(products, [*products[1:], ()], strict=False):
            if not self.memory or not self._load_and_add(factors, following, top, self.memory):
                self._follow(self.accumulator.add, [self.graph.cast("trunc", own, top) for own in factors], top, top)

    def _read(self, before: Line, served: Line) -> str:
        graph, (low, high) = self.graph, self._follow(self.accumulator.read, [], before, served)
        return graph.add(
            f"or i{2 * graph.word} {graph.cast('zext', low, before)}, {graph.raised(high, before)}", before
        )

    def summed(self, top: Line, products: Sequence[Sequence[str]], others: Sequence[str]) -> list[str]:
        """The terms that `top` still has to add. No other sum comes between the state's start and its reading."""
        graph, start = self.graph, self.accumulator.start
        if not (total := self.totals.get(top)):
            first = products[0] if start.inputs else ()
            self._follow(start, [graph.cast("trunc", own, top) for own in first], top, top)
            self._add(products[bool(first) :], top)
            return [*others, self._read(top, top)]
        self._follow(start, ["0"] * start.inputs, total.loop.entry, top)
        self._add(products, top)
        first_value = total.loop.first(total.phi)
        is_plain = len(others) == 1 and (first_value[0] == "%" or first_value.lstrip("-").isdecimal())
        rest = first_value if is_plain else top.name
        graph.change(total.after, f"add i{2 * graph.word} {rest}, {self._read(total.after, top)}")
        return list(others)
