"""What of a core and its instructions the RTL carries. It is one fixed design, but for the latency of what is added."""

from dataclasses import dataclass

from isalab._base.errors import UnsuitableError
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._cores.keys import DEFAULTS, FOR_BUILDING
from isalab._ext.definition import Instruction
from isalab._peers.exported import Exported
from isalab._peers.riscv import custom, designs
from isalab._peers.riscv.model import Model
from isalab._workloads.catalogue import spelt

_NOT_TIMING = ("summary", "clock_mhz", designs.KEY, *FOR_BUILDING)
_MULTIPLIER = "units.mul.latency"


@dataclass
class Carried(Exported):
    def __post_init__(self) -> None:
        design = designs.of(self.core)
        if self.extensions.instructions and not design.takes_instructions:
            names = ", ".join(instruction.name for instruction in self.extensions.instructions)
            able = ", ".join(name for name, other in designs.DESIGNS.items() if other.takes_instructions)
            raise UnsuitableError(f"{names}: isalab adds no instruction to the RTL of {design.name}, only to {able}")
        self.classes = resolve.classes(self.core, self.extensions)
        self._compare(design)
        multiplier = self.core.get(_MULTIPLIER, 0) if design.takes_instructions else 0
        self.model = Model.of(design, self.core, self.extensions, sets_multiplier=bool(multiplier))
        cycles = [*map(self._cycles, custom.instructions(self.extensions)), multiplier]
        self.plusargs = [f"+cycles{number}={own}" for number, own in enumerate(cycles)]
        self.text = "\n".join([self.model.digest, *self.plusargs, ""])

    def _cycles(self, instruction: Instruction) -> int:
        cases, name = self.classes[f"ext_{instruction.name}"].cases, instruction.name
        cycles, writes = cases[-1].issue, sum(operand.registers for operand in instruction.outputs)
        if cycles < writes:
            raise self.refuse("pipeline.write_ports", f"writes one register a cycle, and {name} has {writes}")
        if any(rule.issue != cycles or max(rule.interval, rule.result, rule.second) > cycles for rule in cases):
            self.require_overrides()
            where = instruction.definition.document.where("timing")
            raise UnsuitableError(
                f"{where}: {self.peer} holds its execute stage for one fixed time, after which {name} is done and can "
                f"repeat; on {self.core.name} it would be pipelined, or have a longer interval, or a time that varies"
            )
        return cycles

    def _compare(self, design: designs.Design) -> None:
        described = Core.read(design.name)
        for key in dict.fromkeys([*self.core.settings, *described.settings]):
            ours, theirs = (core.get(key, DEFAULTS.get(key)) for core in (self.core, described))
            is_carried = self._times_only_custom(key) or (key == _MULTIPLIER and design.takes_instructions)
            if ours != theirs and not key.startswith(_NOT_TIMING) and not is_carried:
                is_figure = theirs is not None and not key.startswith("classes.")
                self.leave_out(key, f"has {spelt(theirs)}" if is_figure else "keeps its own timing")

    def _times_only_custom(self, key: str) -> bool:
        return key.startswith("units.") and (key.split(".")[1] not in self.core.units or key.endswith(".custom_class"))
