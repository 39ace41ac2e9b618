"""Chooses the algorithms that the user has left open, by measuring the candidates on the unswept core."""

import contextlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from isalab._base import cache
from isalab._base.errors import LimitReachedError, TooLargeError, UnsuitableError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._run import verified
from isalab._run.simulate import DEFAULT_MAX_INSTRUCTIONS, Executable, Options
from isalab._workloads.catalogue import Value
from isalab._workloads.instance import Instance
from isalab._workloads.problem import Problem

# How many times the user's limit on instructions a candidate may take. It may be a poor one, and run twice.
_SLOWER = 20
# More instructions than any program takes outside its operation and the warm-up.
_START_UP = 1_000_000
_SHORTER_CODE = (100, 16)


def _relevant(machine: Machine, core: Core, problem: Problem) -> Machine:
    """Without the instructions that serve none of its kernel operations, so that more trials are shared."""
    bindings = machine.kernels.bindings.items()
    serving = [binding.instruction for name, binding in bindings if problem.concerns(name)]
    if any(instruction.definition.file.requires for instruction in serving):
        return machine
    definitions = [instruction.definition for instruction in machine.extensions.instructions if instruction in serving]
    return Machine.of(core, Extensions.of(definitions, core.architecture))


@dataclass(frozen=True)
class _Entry:
    values: dict[str, Value]
    used: Mapping[str, Value]
    honoured: int
    """How many of the stage's pinned parameters it uses."""
    cycles: int | None
    """None if it was stopped."""

    @property
    def rank(self) -> tuple[int, float]:
        return -self.honoured, self.cycles or math.inf


class _Trial:
    def __init__(self, instance: Instance, machine: Machine, core: Core, options: Options) -> None:
        self.instance, self.core = instance, core
        self.machine = _relevant(machine, core, instance.problem)
        limit = max(options.max_instructions, min(_SLOWER * options.max_instructions, DEFAULT_MAX_INSTRUCTIONS))
        self.options = Options(max_instructions=limit, stop=options.stop)
        self.core_key = cache.digest(resolve.for_engine(core, self.machine.extensions))

    def _measure(self, probe: Instance, values: Mapping[str, Value], pinned: set[str], rival: _Entry | None) -> _Entry:
        """A candidate that uses no more of `pinned` than its rival is stopped once it has surely lost."""
        used, options = programs.plan(probe, self.machine, values).used, self.options
        honoured = len(used.keys() & pinned)
        if rival and rival.cycles and honoured <= rival.honoured:
            lost = _START_UP + 2 * rival.cycles * self.core.get("pipeline.commit_width", self.core["pipeline.width"])
            options = replace(options, max_instructions=min(lost, options.max_instructions))

        def make() -> int | None:
            elf = programs.workload(probe, self.machine, values)
            executable = Executable(f"{probe.workload.entry.name}, in the trial", elf, self.machine.extensions)
            try:
                return verified.run(executable, probe, values, [self.core], options)[0][0].cycles
            except LimitReachedError:
                if options.max_instructions == self.options.max_instructions:
                    raise
                return None

        # The others decide the program, and are in its key by what they mean.
        given = ((probe.workload.entry.parameter(name), value) for name, value in probe.workload.pinned.items())
        inputs = sorted((own.name, value) for own, value in given if not own.variant and not own.forms)
        limit = options.max_instructions < self.options.max_instructions and options.max_instructions
        key = (programs.key(probe, self.machine, values), self.core_key, inputs, limit)
        return _Entry(dict(values), used, honoured, cache.cached_data("trials", key, make))

    def best(
        self, probe: Instance, values: Mapping[str, Value], names: list[str], pinned: set[str]
    ) -> dict[str, Value]:
        """The fastest of the candidates that use the most of the stage's own `pinned` parameters."""
        entries: list[_Entry] = []
        best, reasons = None, []
        for combination in itertools.product(*map(probe.candidates, names)):
            candidate = {**values, **dict(zip(names, combination, strict=True))}
            if programs.plan(probe, self.machine, candidate).used in (other.used for other in entries):
                continue
            try:
                entries.append(self._measure(probe, candidate, pinned, best))
            except UnsuitableError as reason:
                reasons.append(reason)
                continue
            best = min(entries, key=lambda entry: entry.rank)
        too_large = [reason for reason in reasons if isinstance(reason, TooLargeError)]
        if best and best.honoured < len(pinned) and too_large:
            raise too_large[0]
        if not best and names != ["style"]:
            raise reasons[0]
        return best.values if best else dict(values)

    def whole(self, values: Mapping[str, Value]) -> float:
        """The cycles of the workload itself."""
        return self._measure(self.instance.probe(None), values, set(), None).rank[1]

    def stages(self, values: dict[str, Value]) -> tuple[dict[str, Value], set[str]]:
        instance, tried = self.instance, set()
        for stage in instance.workload.entry.trial:
            if names := [name for name in stage.tries if instance.is_open(name) and instance.candidates(name)]:
                pinned = instance.workload.pinned.keys() & {*stage.tries, *stage.honours}
                values = self.best(instance.probe(stage.probe), values, names, pinned)
                tried.update(names)
        return values, tried


def choose(
    instance: Instance, machine: Machine, core: Core, options: Options
) -> tuple[Instance, dict[str, Value], set[str]]:
    """The instance with its word size, every parameter's value, and the names of those that were tried."""
    trial, narrow = _Trial(instance, machine, core, options), core.architecture.narrow_word
    # Narrow words are of no use to an instruction.
    is_settled = not instance.problem.suits_narrow_words or trial.machine.extensions.instructions
    if narrow is None or is_settled or not instance.is_open("word"):
        return instance, *_algorithms(trial, machine)
    entrants, reasons = [], []
    for rival in (instance, Instance.of(instance.workload, core.architecture, narrow)):
        trial = _Trial(rival, machine, core, options)
        try:
            values, tried = _algorithms(trial, machine)
            entrants.append((trial.whole(values), rival, values, tried | {"word"}))
        except UnsuitableError as reason:
            reasons.append(reason)
    if not entrants:
        raise reasons[0]
    return min(entrants, key=lambda entrant: entrant[0])[1:]


def _algorithms(trial: _Trial, machine: Machine) -> tuple[dict[str, Value], set[str]]:
    instance, core, start = trial.instance, trial.core, trial.instance.values()
    if core.architecture.memories is None or not instance.is_open("unroll"):
        return trial.stages(start)
    # The fastest code may not fit the flash.
    for unroll in (start["unroll"], *_SHORTER_CODE[:-1]):
        with contextlib.suppress(TooLargeError):
            values, tried = trial.stages({**start, "unroll": unroll})
            Executable("", programs.workload(instance, machine, values), machine.extensions)
            return values, tried
    return trial.stages({**start, "unroll": _SHORTER_CODE[-1]})
