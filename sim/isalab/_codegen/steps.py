"""Machine instructions over an unlimited number of registers, each of which is written once.

A negative number is a particular register of the instruction set, which is not allocated.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, filterfalse
from typing import NamedTuple

from isalab._codegen.statements import Element
from isalab._cores.resolve import Class


@dataclass(frozen=True)
class Pipeline:
    """What a schedule depends on."""

    classes: Mapping[str, Class]
    units: Mapping[str, int]
    width: int
    shift_penalty: int
    late_operands: int


class Step(NamedTuple):
    text: str
    """A format string over the registers of `outputs`, and then of `inputs`."""
    timing: str
    """Its class in the core's file."""
    outputs: tuple[int, ...] = ()
    inputs: tuple[int, ...] = ()
    ties: tuple[tuple[int, int], ...] = ()
    """Positions of an output, and of the input whose register it overwrites."""
    apart: tuple[int, ...] = ()
    """Positions of inputs whose register no output may take."""
    late: tuple[int, ...] = ()
    """Positions of outputs that come with the class's second result."""
    shifted: tuple[int, ...] = ()
    """Positions of inputs that go through the shifter."""
    reads_flag: int | None = None
    writes_flag: int | None = None
    """The values of the carry flag are numbered along with the registers."""
    element: Element | None = None
    """What it loads, or, with no output, stores."""
    pointer: int | None = None
    """The element's pointer, where pointers are not among the registers that are allocated."""
    has_immediate: bool = False
    """On AVR, only half of the registers can take one."""
    has_state: bool = False
    floats: bool = False
    """Whether the scheduler may move it. All other steps keep their order."""

    @property
    def loads(self) -> bool:
        return self.element is not None and bool(self.outputs)

    @property
    def stores(self) -> bool:
        return self.element is not None and not self.outputs


@dataclass
class Block:
    steps: list[Step] = field(default_factory=list)
    inputs: dict[str, int] = field(default_factory=dict)
    """The register of each C expression that is read, pointers included."""
    pointers: set[int] = field(default_factory=set)
    outputs: dict[str, int] = field(default_factory=dict)
    """The register of each C variable that is needed afterwards."""
    registers: int = 0

    def register(self) -> int:
        self.registers += 1
        return self.registers


def may_be_same(one: Element, other: Element) -> bool:
    return one.array == other.array and (one.index.variables != other.index.variables or one.index == other.index)


def without_dead(steps: Sequence[Step], kept: Collection[int]) -> list[Step]:
    needed: set[int | None] = set(kept)
    alive = []
    for step in reversed(steps):
        if not needed.isdisjoint(step.outputs) or step.stores or step.has_state or (step.writes_flag or -1) in needed:
            needed.update(step.inputs, [step.reads_flag])
            alive.append(step)
    return alive[::-1]


def with_copies(block: Block, move: str) -> list[Step]:
    """A step may overwrite only a register that nothing reads after it, wherever the scheduler puts them."""
    uses = Counter([*block.outputs.values(), *(register for step in block.steps for register in step.inputs)])
    last = last_uses(block.steps, block.outputs.values())
    floating = {register for step in block.steps if step.floats for register in step.inputs}
    steps = []
    for at, step in enumerate(block.steps):
        inputs = list(step.inputs)
        for _, position in step.ties:
            register = inputs[position]
            is_last = last[register] == at and register not in floating and len(step.ties) == 1
            if register < 0 or not (uses[register] == 1 or is_last):
                steps.append(Step(move, "alu", (block.register(),), (register,), floats=step.floats))
                inputs[position] = steps[-1].outputs[0]
        steps.append(step._replace(inputs=tuple(inputs)) if step.ties else step)
    return steps


def pressure(steps: Sequence[Step], kept: Collection[int]) -> list[int]:
    """How many registers are in use during each step."""
    live, counts = {register for register in kept if register >= 0}, []
    for step in reversed(steps):
        outputs, inputs = step.outputs, step.inputs
        live.update(outputs)
        during = len(live.union([inputs[position] for position in step.apart]) if step.apart else live)
        live.difference_update(outputs)
        for register in inputs:
            if register >= 0:
                live.add(register)
        counts.append(max(during, len(live)))
    return counts[::-1]


def last_uses(steps: Sequence[Step], kept: Collection[int]) -> dict[int, int]:
    uses = {register: at for at, step in enumerate(steps) for register in step.inputs}
    return uses | dict.fromkeys(kept, len(steps))


def allocate(steps: Sequence[Step], block: Block) -> dict[int, int]:
    """A place for each register, out of as few as `pressure` says."""
    last = last_uses(steps, block.outputs.values())
    places = {register: place for place, register in enumerate(r for r in block.inputs.values() if r in last)}
    busy = set(places.values())
    for at, step in enumerate(steps):
        ending = {places[register] for register in step.inputs if register >= 0 and last[register] == at}
        tied = {step.outputs[output]: places[step.inputs[source]] for output, source in step.ties}
        busy -= ending.difference(tied.values(), [places[step.inputs[position]] for position in step.apart])
        for register in step.outputs:
            place = tied[register] if register in tied else next(filterfalse(busy.__contains__, count()))
            places[register] = place
            busy.add(place)
            (ending.discard if register in last else ending.add)(place)
        busy -= ending
    return places
