"""Chooses the algorithms that the user has left open, by measuring the candidates on the unswept core."""

import contextlib
import itertools
from collections.abc import Mapping

from isalab._base import cache
from isalab._base.errors import TooLargeError, UnsuitableError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._run import verified
from isalab._run.simulate import DEFAULT_MAX_INSTRUCTIONS, Executable, Options
from isalab._workloads.catalogue import Value, parameters
from isalab._workloads.instance import Instance

# How many times the user's limit on instructions a candidate may take. It may be a poor one, and run twice.
_SLOWER = 20
_SHORTER_CODE = (100, 16)


def _relevant(machine: Machine, core: Core, kind: str) -> Machine:
    """Without the instructions that serve only the other kind of arithmetic, so that more trials are shared."""
    bindings = machine.kernels.bindings.items()
    serving = [binding.instruction for name, binding in bindings if name.startswith("gf2_") == (kind == "binary")]
    if any(instruction.definition.file.requires for instruction in serving):
        return machine
    definitions = [instruction.definition for instruction in machine.extensions.instructions if instruction in serving]
    return Machine.of(core, Extensions.of(definitions, core.architecture))


class _Trial:
    def __init__(self, instance: Instance, machine: Machine, core: Core, options: Options) -> None:
        self.instance, self.core = instance, core
        self.machine = _relevant(machine, core, instance.problem.kind)
        limit = max(options.max_instructions, min(_SLOWER * options.max_instructions, DEFAULT_MAX_INSTRUCTIONS))
        self.options = Options(max_instructions=limit, stop=options.stop)
        self.core_key = cache.digest(resolve.for_engine(core, self.machine.extensions))

    def _measure(self, probe: Instance, values: Mapping[str, Value]) -> tuple[int, dict[str, Value]]:
        def make() -> tuple[int, dict[str, Value]]:
            elf, read = programs.workload(probe, self.machine, values)
            executable = Executable(f"{probe.workload.entry.name}, in the trial", elf, self.machine.extensions)
            return verified.run(executable, probe, values, [self.core], self.options)[0][0].cycles, read

        inputs = {name: value for name, value in probe.workload.pinned.items() if name in ("e", "warm_up")}
        return cache.cached_data("trials", (programs.key(probe, self.machine, values), self.core_key, inputs), make)

    def best(
        self, probe: Instance, values: Mapping[str, Value], names: list[str], heeded: set[str]
    ) -> dict[str, Value]:
        """The fastest of the candidates that use the most of `heeded`, the stage's own pinned parameters."""
        measured: list[tuple[tuple[int, int], dict[str, Value], dict[str, Value]]] = []
        reasons = []
        for combination in itertools.product(*(parameters()[name].candidates(probe.problem.kind) for name in names)):
            candidate = {**values, **dict(zip(names, combination, strict=True))}
            # Two candidates that agree in all that one of them read are the same program.
            if any(all(other[n] == candidate[n] for n in names if n in read) for _, other, read in measured):
                continue
            try:
                cycles, read = self._measure(probe, candidate)
            except UnsuitableError as reason:
                reasons.append(reason)
                continue
            measured.append(((-len(read.keys() & heeded), cycles), candidate, read))
        if not measured and names != ["style"]:
            raise reasons[0]
        return min(measured, key=lambda entry: entry[0])[1] if measured else dict(values)

    def stages(self, values: dict[str, Value]) -> tuple[dict[str, Value], set[str]]:
        instance, tried = self.instance, set()
        for stage in instance.workload.entry.trial:
            names = [
                n for n in stage.tries if instance.is_open(n) and parameters()[n].candidates(instance.problem.kind)
            ]
            if names:
                heeded = instance.workload.pinned.keys() & {*stage.tries, *stage.heeds}
                values = self.best(instance.probe(stage.probe), values, names, heeded)
                tried.update(names)
        return values, tried


def choose(instance: Instance, machine: Machine, core: Core, options: Options) -> tuple[dict[str, Value], set[str]]:
    """Every parameter's value, and the names of those that were tried."""
    trial, start = _Trial(instance, machine, core, options), instance.values()
    if core.architecture.chip is None or not instance.is_open("unroll"):
        return trial.stages(start)
    # The fastest code may not fit the flash.
    for unroll in (start["unroll"], *_SHORTER_CODE[:-1]):
        with contextlib.suppress(TooLargeError):
            values, tried = trial.stages({**start, "unroll": unroll})
            Executable("", programs.workload(instance, machine, values)[0], machine.extensions)
            return values, tried
    return trial.stages({**start, "unroll": _SHORTER_CODE[-1]})
