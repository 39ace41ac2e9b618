"""Chooses the algorithms that the user has left open, by measuring the candidates on the unswept core."""

import itertools
from collections.abc import Mapping

from isalab._base import cache
from isalab._base.errors import UnsuitableError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._run import verified
from isalab._run.simulate import Executable, Options
from isalab._workloads.catalogue import Value, parameters
from isalab._workloads.instance import Instance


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
        self.options = Options(stop=options.stop)
        self.core_key = cache.digest(resolve.for_engine(core, self.machine.extensions.instructions))

    def _measure(self, probe: Instance, values: Mapping[str, Value]) -> tuple[int, dict[str, Value]]:
        def make() -> tuple[int, dict[str, Value]]:
            elf, read = programs.workload(probe, self.machine, values)
            executable = Executable(f"{probe.workload.entry.name}, in the trial", elf, self.machine.extensions)
            return verified.run(executable, probe, values, [self.core], self.options)[0][0].cycles, read

        inputs = {name: value for name, value in probe.workload.pinned.items() if name in ("e", "warm_up")}
        return cache.cached_data("trials", (programs.key(probe, self.machine, values), self.core_key, inputs), make)

    def best(self, probe: Instance, values: Mapping[str, Value], names: list[str]) -> dict[str, Value]:
        """The fastest of the candidates that heed the most pinned parameters."""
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
            measured.append(((-len(read.keys() & self.instance.workload.pinned), cycles), candidate, read))
        if not measured and names != ["style"]:
            raise reasons[0]
        return min(measured, key=lambda entry: entry[0])[1] if measured else dict(values)


def choose(instance: Instance, machine: Machine, core: Core, options: Options) -> tuple[dict[str, Value], set[str]]:
    """Every parameter's value, and the names of those that were tried."""
    trial, values, tried = _Trial(instance, machine, core, options), instance.values(), set()
    for stage in instance.workload.entry.trial:
        names = [
            name
            for name in stage.tries
            if instance.is_open(name) and parameters()[name].candidates(instance.problem.kind)
        ]
        if names:
            values = trial.best(instance.probe(stage.probe), values, names)
            tried.update(names)
    return values, tried
