"""A target of any kind, made ready for one core and then measured on any variation of that core."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from isalab._base.errors import InputError, UnsuitableError
from isalab._base.files import read_bytes
from isalab._base.library import is_file, located
from isalab._cores.core import Core
from isalab._ext.definition import Definition
from isalab._ext.encoding import Extensions
from isalab._run.simulate import Executable, Measurement, Options
from isalab._workloads.catalogue import Value, Workload, entries, spelt, with_assignments
from isalab._workloads.problem import Arrays, shown
from isalab._workloads.project import SOURCE_SUFFIXES, Project

if TYPE_CHECKING:
    from isalab._workloads.instance import Instance

MAX_PROGRAM_BYTES = 256 << 20
ABORTED = "the program aborted or failed an assertion"

Target: TypeAlias = Workload | Project | Path


def parse_target(text: str, base: Path = Path()) -> Target:
    """A workload's name wins over a file of the same name."""
    name = text.partition(":")[0]
    if name.lower() not in entries() and (manifest := re.fullmatch(r"([^=]*\.toml)(?::(.*))?", text, re.I | re.S)):
        return with_assignments(Project.read(located(manifest[1], base)), text, manifest[2] or "", base)
    if name.lower() in entries() or not (is_file(base / text) or re.search(r"[./\\]", name)):
        return Workload.parse(text, base)
    if not (path := located(text, base)).is_file():
        raise InputError(f"{path}: no such file")
    return Project.of_source(path) if path.suffix.lower() in SOURCE_SUFFIXES else path


def parameter_files(target: Target) -> dict[str, Path]:
    return target.files if isinstance(target, Workload) else {}


@dataclass(frozen=True)
class Result:
    program: "Program"
    core: Core
    measurement: Measurement
    outputs: Arrays | None
    """A workload's, which have been checked."""

    @property
    def milliseconds(self) -> float | None:
        clock: float | None = self.core.get("clock_mhz")
        return clock and self.measurement.cycles / clock / 1000

    @property
    def warnings(self) -> list[str]:
        idle = [name for name, count in self.measurement.custom_instructions.items() if count == 0]
        return [
            *self.program.warnings,
            *self.measurement.warnings,
            *[f"{ABORTED}, so these are not the figures of a whole run"] * self.measurement.aborted,
            *(f"the instruction {name} is enabled but was never executed" for name in idle),
        ]

    def as_json(self) -> dict[str, Any]:
        measurement, program = self.measurement, self.program
        return {
            "target": program.executable.label,
            "core": self.core.name,
            "ext": [instruction.name for instruction in program.executable.extensions.instructions],
            "ipc": measurement.ipc,
            "milliseconds": self.milliseconds,
            "verified": None if self.outputs is None else True,
            **{name: value for name, value in vars(measurement).items() if name not in ("memo", "stage_cycles")},
            "outputs": {name: shown(value) for name, value in (self.outputs or {}).items()},
            "variant": program.variant,
            "chosen_by_trial": program.chosen_by_trial,
            "kernels": program.kernels,
            "binary": program.binary,
            "warnings": self.warnings,
        }


@dataclass(frozen=True)
class Program:
    executable: Executable
    instance: "Instance | None" = None
    values: dict[str, Value] = field(default_factory=dict)
    variant: dict[str, Value] = field(default_factory=dict)
    """The choices of algorithm that went into it."""
    chosen_by_trial: list[str] = field(default_factory=list)
    kernels: dict[str, str] = field(default_factory=dict)
    """The instruction that serves each kernel operation that has one."""
    warnings: list[str] = field(default_factory=list)
    project: Project | None = None

    @property
    def binary(self) -> str:
        return hashlib.sha256(self.executable.elf).hexdigest()[:16]

    @property
    def variant_text(self) -> str:
        """As a target would pin it."""
        return ",".join(f"{name}={spelt(value)}" for name, value in self.variant.items())

    def checked(self, stdout: str, exit_code: int) -> Arrays | None:
        """For a user's program: no outputs, or None if nothing is expected of it."""
        return {} if self.project and self.project.verifies(self.executable.label, stdout, exit_code) else None

    def measure(self, cores: Sequence[Core], options: Options) -> list[Result]:
        if self.instance is None:
            measurements = self.executable.run(cores, options, self.project.file.function if self.project else None)
            outputs = self.checked(measurements[0].stdout, measurements[0].exit_code)
        else:
            from isalab._run import verified

            measurements, outputs = verified.run(self.executable, self.instance, self.values, cores, options)
        return [Result(self, core, measured, outputs) for core, measured in zip(cores, measurements, strict=True)]


def prepare(label: str, target: Target, core: Core, definitions: Sequence[Definition], options: Options) -> Program:
    """`core` is the unswept one: it decides the algorithms and the schedule."""
    extensions = Extensions.of(definitions, core.architecture)
    if isinstance(target, Path):
        return Program(Executable(label, read_bytes(target, MAX_PROGRAM_BYTES), extensions))

    # Running an ELF file needs none of these, and should start at once.
    from isalab._build import programs
    from isalab._build.compilers import compiler
    from isalab._build.machine import Machine
    from isalab._run import trial
    from isalab._workloads.instance import Instance

    machine = Machine.of(core, extensions)
    kernels, warnings = machine.kernels.servers(), [*machine.kernels.notes, *compiler(core.architecture).warnings]
    if isinstance(target, Project):
        elf, said = programs.project(target, machine)
        warnings += [said] * bool(said)
        return Program(
            Executable(label, elf, extensions),
            variant=target.values,
            kernels=kernels,
            warnings=warnings,
            project=target,
        )
    try:
        instance, values, tried = trial.choose(Instance.of(target, core.architecture), machine, core, options)
        elf, used = programs.workload(instance, machine, values), programs.plan(instance, machine, values).used
    except UnsuitableError as reason:
        raise type(reason)(f"{label}: {reason}") from None
    algorithms = [name for name in target.entry.parameters if target.entry.parameter(name).variant]
    variant = {name: used[name] for name in algorithms if name in used}
    variant |= {"word": instance.word} if "word" in tried else {}
    idle = [name for name in algorithms if name in target.pinned and name not in used]
    warnings += [f"{name}={spelt(target.pinned[name])} has no effect with these algorithms" for name in idle]
    chosen = [name for name in variant if name in tried]
    return Program(Executable(label, elf, extensions), instance, values, variant, chosen, kernels, warnings)
