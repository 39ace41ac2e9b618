"""Runs the very program that the engine runs, with the same inputs, on a core's Verilog."""

import re
import struct
from collections.abc import Sequence

from isalab._base import cache
from isalab._base.errors import RunError
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._peers import process
from isalab._peers.backend import Backend, Counted
from isalab._peers.riscv import designs, model
from isalab._peers.riscv.carried import Carried
from isalab._run import verified
from isalab._run.simulate import Measurement, Options
from isalab._run.target import Program, Result, Target
from isalab._workloads.family import Arrays

# Where the engine has it, with the argument count, the program's name, no environment and no auxiliary vector.
_STACK_POINTER = 0x7FFF_EFE0
_ABOVE_STACK = struct.pack("<6I", 1, _STACK_POINTER + 24, 0, 0, 0, 0) + b"program\0"
_SLOWEST_CYCLES_A_SECOND = 20_000


def _memory(program: Program) -> bytes:
    parts = [*program.executable.segments(), (_STACK_POINTER, _ABOVE_STACK)]
    if instance := program.instance:
        inputs = program.executable.placed(instance.case(program.values).inputs, instance.word)
        parts += [(given.address, bytes(given.data)) for given in inputs]
    return b"".join(struct.pack("<2I", start, len(data)) + data for start, data in parts)


def _arguments(program: Program) -> list[str]:
    """As `bench.cpp` takes them."""
    own = program.executable
    function = "operation" if program.instance else program.project and program.project.file.function
    outputs = own.arrays("out_").values() if program.instance else ()
    measured = own.function(function) if function else "all"
    return list(map(str, [own.entry, _STACK_POINTER, measured, *(n for o in outputs for n in (o.address, o.size))]))


def _checked(program: Program, counted: Counted, arrays: Sequence[str]) -> Arrays | None:
    if not (instance := program.instance):
        return program.checked(counted.stdout, counted.exit_code)
    case, own = instance.case(program.values), program.executable
    return verified.checked(
        own.label, case, own.outputs([*map(bytes.fromhex, arrays)], instance.word, case.byte_outputs)
    )


class Rtl(Backend):
    name = "the RTL"
    takes_function = True

    @property
    def versions(self) -> dict[str, str]:
        packages = {own.package.name: own.package.installed().version for own in designs.DESIGNS.values()}
        return {"Verilator": model.verilator_version(), **packages}

    def export(self, core: Core, extensions: Extensions) -> Carried:
        return Carried(self.name, core, extensions)

    def key(self, core: Core, extensions: Extensions) -> str:
        carried = self.export(core, extensions)
        carried.require_overrides()
        return cache.digest(carried.text, carried.notes)

    def results(
        self, program: Program, target: Target, unswept: Core, cores: Sequence[Core], options: Options
    ) -> list[Result]:
        exports = [self.export(core, program.executable.extensions) for core in cores]
        for carried in exports:
            carried.require_overrides()
        # Our own run refuses what would make the RTL run on for ever, and says what it has to agree with.
        ours = [result.measurement for result in program.measure(cores, options)]
        # The time limit is for all of the run. A workload's has its operation twice at most.
        wholes = program.executable.run(cores, options) if program.project and program.project.file.function else ours
        return [
            self._result(program, carried, own, 2 * whole.cycles, options)
            for carried, own, whole in zip(exports, ours, wholes, strict=True)
        ]

    def _result(self, program: Program, carried: Carried, ours: Measurement, cycles: int, options: Options) -> Result:
        label, seconds = program.executable.label, process.time_limit(60 + cycles / _SLOWEST_CYCLES_A_SECOND)
        files = {"model": carried.model.program(options.stop), "memory.bin": _memory(program)}
        with process.visit(self.name, label, files, seconds, options.stop) as visit:
            (binary := visit.folder / "model").chmod(0o700)
            status, log = visit.run(binary, [*_arguments(program), *carried.plusargs], {}, stdout="program.out")
            if status:
                said = re.search(r"^fault: (.*)", log, re.M)
                raise visit.error(said[1] if said else f"ended with status {status}")
            counts, *arrays = visit.read("report.txt").splitlines()
            measured, instructions, exit_code = map(int, counts.split())
            counted = Counted(measured, instructions, exit_code, visit.read("program.out"), {})
            try:
                outputs = _checked(program, counted, arrays)
            except RunError as error:
                raise visit.wrong(error) from None
            counted.require(ours, visit, with_output=True, slack=0)
        measurement = counted.in_place_of(ours, carried.notes)
        return Result(program, carried.core, measurement, outputs)
