"""The gates that a set of instructions adds to a core. `docs/cost.md` gives the rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext import operators, synthesis
from isalab._ext.definition import Instruction
from isalab._ext.operators import REGISTER, Operator, Use
from isalab._ext.yosys import Say

KEYS = ("architecture", "pipeline.width", "pipeline.multi_cycle", "units.", "classes.")
"""Only a core's keys that start so can change a count."""


@dataclass(frozen=True)
class SetCost:
    gates: int
    """Of the instructions alone, added up."""
    depth: int
    """Of the deepest of them, alone."""
    added: int
    """What the core gains: logic that it lacks, multiplexers, and flip-flops."""
    flip_flops: int
    """Those among `added`, one for each new bit of state."""


def of_set(
    core: Core, instructions: Sequence[Instruction], beside: Sequence[Instruction] = (), say: Say | None = None
) -> SetCost | None:
    """The core already has those `beside`. None without Yosys; `say` hears of the long wait on its first run."""
    if not synthesis.yosys_version():
        return None
    alone = [synthesis.cost(instruction, say) for instruction in instructions]
    together = list({instruction.name: instruction for instruction in (*beside, *instructions)}.values())
    added = max(0, _added(core, together, say) - _added(core, beside, say))
    flip_flops = _flip_flops(together) - _flip_flops(beside)
    return SetCost(sum(own.gates for own in alone), max((own.depth for own in alone), default=0), added, flip_flops)


def _flip_flops(instructions: Iterable[Instruction]) -> int:
    return sum({state.name: state.bits for instruction in instructions for state in instruction.state}.values())


def _added(core: Core, instructions: Sequence[Instruction], say: Say | None) -> int:
    by_unit: dict[str, list[Instruction]] = {}
    for instruction in instructions:
        by_unit.setdefault(instruction.definition.file.timing.unit, []).append(instruction)
    on_units = (resolve.unit_count(core, unit) * _on_unit(core, unit, own, say) for unit, own in by_unit.items())
    return sum(on_units) + _flip_flops(instructions)


def _own_operators(core: Core, unit: str) -> dict[str, Operator]:
    architecture, word = core.architecture, core.architecture.word
    own = {"add": Operator.unsigned("add", word, word + 1)} if unit == "alu" else {}
    if unit == "mul" and architecture.has_multiplier:
        own["mul"] = Operator.unsigned("mul", word, word * (1 + architecture.has_high_product))
    return own


def _outruns_multiplier(core: Core, instruction: Instruction, product: Operator) -> bool:
    """Then it needs a faster one than the core has."""
    latency = instruction.definition.file.timing.latency
    if latency is None or core.get("units.mul.latency"):
        return False
    like = "mul" if product.bits <= instruction.word else core["units.mul.custom_class"]
    return latency < resolve.latency_of(core, like)


class _Multiplexers:
    """A choice among several sources takes a two-way multiplexer for each bit of each but one."""

    def __init__(self) -> None:
        self._sources: dict[object, dict[object, int]] = {}
        self._there: dict[object, set[object]] = {}

    def has(self, place: object, *sources: object) -> None:
        """These are there already."""
        self._there.setdefault(place, set()).update(sources)

    def add(self, place: object, source: object, bits: int) -> None:
        sources = self._sources.setdefault(place, {})
        sources[source] = max(bits, sources.get(source, 0))

    @property
    def gates(self) -> int:
        total = 0
        for place, sources in self._sources.items():
            sizes = [bits for source, bits in sources.items() if source not in self._there.get(place, ())]
            total += sum(sizes) - (0 if place in self._there else max(sizes))
        return total


def _on_unit(core: Core, unit: str, instructions: Sequence[Instruction], say: Say | None) -> int:
    """For one copy of it. It runs one instruction at a time, so one operator of each kind serves them all."""
    forms = {instruction: operators.with_narrow_factors(instruction.form) for instruction in instructions}
    uses = {instruction: operators.uses(form) for instruction, form in forms.items()}
    own, word = _own_operators(core, unit), core.architecture.word
    if "mul" in own and any(_outruns_multiplier(core, i, uses[i]["mul"].operator) for i in uses if "mul" in uses[i]):
        del own["mul"]
    wanted = {kind: [use[kind].operator for use in uses.values() if kind in use] for kind in operators.KINDS}
    wanted = {kind: found for kind, found in wanted.items() if len(found) + (kind in own) > 1}
    gates = sum(_operator_gates(unit, found, own.get(kind), say) for kind, found in wanted.items())

    multiplexers = _Multiplexers()
    multiplexers.has("result", *((kind, low) for kind, has in own.items() for low in range(0, has.bits, word)))
    for kind in own:
        for place in range(3):
            multiplexers.has((kind, place), REGISTER)
    for instruction, form in forms.items():
        shared: Mapping[str, Use] = {kind: use for kind, use in uses[instruction].items() if kind in wanted}
        rest, sizes = operators.without(form, shared.values())
        cost = synthesis.of_form(instruction.name, rest, sizes, say) if shared else synthesis.cost(instruction, say)
        gates += cost.gates
        results = [("state", o.name) if o.kind == "state" else "result" for o in instruction.outputs]
        for result in results:
            # State that nothing writes keeps its value.
            multiplexers.has(result, result)
        places = [*results, *((kind, place) for kind, use in shared.items() for place in range(len(use.operands)))]
        sent = [*form.outputs, *(operand for use in shared.values() for operand in use.operands)]
        for where, node, bits in zip(places, sent, sizes, strict=True):
            bits = instruction.outputs[results.index(where)].bits if where in results and where != "result" else bits
            multiplexers.add(where, operators.source(instruction, form, node, shared), bits)
    return gates + multiplexers.gates


def _operator_gates(unit: str, wanted: Sequence[Operator], own: Operator | None, say: Say | None) -> int:
    """Of one that does the work of all these, less those of the core's own, which it replaces."""

    def gates(operator: Operator) -> int:
        return synthesis.of_form(f"the unit {unit}", operator.form, [operator.bits], say).gates

    if not own:
        return gates(Operator.for_all(wanted))
    larger = [operator for operator in wanted if not operator.fits(own)]
    return max(0, gates(Operator.for_all([own, *larger])) - gates(own)) if larger else 0
