"""What of a core and its instructions the RTL carries. It is one fixed design, but for the latency of what is added."""

from dataclasses import dataclass

from isalab._base.errors import UnsuitableError
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._cores.keys import DEFAULTS, TOOLCHAIN
from isalab._ext.definition import Instruction
from isalab._peers.exported import Exported
from isalab._peers.riscv import custom, designs
from isalab._peers.riscv.model import Model
from isalab._workloads.catalogue import spelt

_NOT_TIMING = ("summary", "architecture", "clock_mhz", designs.KEY, TOOLCHAIN)


@dataclass
class Carried(Exported):
    def __post_init__(self) -> None:
        design = designs.of(self.core)
        if self.extensions.instructions and not design.takes_instructions:
            names = ", ".join(instruction.name for instruction in self.extensions.instructions)
            able = ", ".join(name for name, other in designs.DESIGNS.items() if other.takes_instructions)
            raise UnsuitableError(f"{names}: isalab adds no instruction to the RTL of {design.name}, only to {able}")
        self.model = Model.of(design, self.core, self.extensions)
        self.classes = resolve.classes(self.core, self.extensions)
        added = custom.instructions(self.extensions)
        self.plusargs = [f"+cycles{number}={self._cycles(own)}" for number, own in enumerate(added)]
        self.text = "\n".join([self.model.digest, *self.plusargs, ""])
        self.shared: dict[str, list[str]] = {}
        """The settings that reach only the custom instructions of a unit, with the core's own classes on it."""
        self._compare(Core.read(design.name))

    def _cycles(self, instruction: Instruction) -> int:
        cases = self.classes[f"ext_{instruction.name}"].cases
        cycles, writes = cases[-1].issue, sum(operand.registers for operand in instruction.outputs)
        if cycles < writes:
            raise self.refuse(
                "pipeline.write_ports", f"writes one register a cycle, and {instruction.name} has {writes}"
            )
        if any(rule.issue != cycles or max(rule.interval, rule.result, rule.second) > cycles for rule in cases):
            where = instruction.definition.document.where("timing")
            cause = (
                f"on this core it is ready or can repeat only after its {cycles} cycles of issue, or its time varies"
            )
            raise UnsuitableError(
                f"{where}: the RTL holds its execute stage for all of {instruction.name}, and {cause}"
            )
        return cycles

    def _compare(self, described: Core) -> None:
        """`described` is the library's core for this RTL."""
        custom_units = {own.definition.file.timing.unit for own in self.extensions.instructions}
        for key in dict.fromkeys([*self.core.settings, *described.settings]):
            theirs = described.get(key, DEFAULTS.get(key))
            if key.startswith(_NOT_TIMING) or self.core.get(key, DEFAULTS.get(key)) == theirs:
                continue
            if key.startswith("units."):
                _, unit, name = key.split(".")
                own = [class_ for class_ in self.core.classes if self.classes[class_].unit == unit]
                if not own or name == "custom_class":
                    continue
                if unit in custom_units and name == "latency":
                    self.shared[key] = own
                    continue
            self.leave_out(key, "keeps its own timing" if theirs is None else f"has {_shown(theirs)}")

    def notes_for(self, micro_operations: dict[str, int]) -> list[str]:
        """A shared setting is lost only on the classes that the measured part has."""
        lost = {key: [name for name in names if name in micro_operations] for key, names in self.shared.items()}
        return self.notes + [
            f"{key}: {self.peer} gives it to custom instructions alone, and keeps its timing of {', '.join(names)}"
            for key, names in lost.items()
            if names
        ]


def _shown(value: object) -> str:
    return ", ".join(map(spelt, value)) if isinstance(value, list) else spelt(value)
