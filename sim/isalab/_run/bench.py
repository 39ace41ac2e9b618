"""Measures the candidates of a trial on the unswept core, and keeps the figures."""

import contextlib
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from isalab._base import cache
from isalab._base.errors import LimitReachedError, OutOfRamError, TooLargeError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._run import verified
from isalab._run.simulate import DEFAULT_MAX_INSTRUCTIONS, Executable, Options
from isalab._workloads.catalogue import Value
from isalab._workloads.instance import Instance, Tuning

# How many times the user's limit on instructions a candidate may take. It may be a poor one, and run twice.
_SLOWER = 20
# More instructions than any program takes outside its operation and the warm-up.
_START_UP = 1_000_000
SHORTER_CODE = (100, 16)
"""The values of `unroll` to fall back on."""
SHORT = 100_000
"""A run of fewer cycles is measured often."""
ONCE = 10_000
"""In a run of fewer cycles, most instructions run once."""
# With a larger share of its cycles in misses of the instruction cache, a program is tried with shorter code.
_FETCHING = 0.08


@dataclass(frozen=True)
class Entry:
    values: dict[str, Value]
    honoured: int
    """How many of the stage's pinned parameters it uses."""
    cycles: int | None
    """None if it was stopped."""
    tuning: Tuning = "hasty"
    fetching: float = 0
    """The share of its cycles that wait for the instruction cache."""

    @property
    def rank(self) -> tuple[int, float]:
        return -self.honoured, self.cycles or math.inf


_Measure: TypeAlias = Callable[[Mapping[str, Value]], Entry]


def in_haste(instance: Instance) -> Instance:
    return replace(instance, tuning="hasty")


class Bench:
    def __init__(self, instance: Instance, machine: Machine, core: Core, options: Options) -> None:
        self.instance, self.core, self.machine = instance, core, programs.machine_of(instance, machine)
        limit = max(options.max_instructions, min(_SLOWER * options.max_instructions, DEFAULT_MAX_INSTRUCTIONS))
        self.options = Options(max_instructions=limit, stop=options.stop)
        self.fitted = set[str]()
        """The custom instructions that fitted a candidate."""
        self.core_key = cache.digest(resolve.for_engine(core, self.machine.extensions))

    def measure(self, probe: Instance, values: Mapping[str, Value], pinned: set[str], limit: int | None) -> Entry:
        """It is stopped after `limit` instructions."""
        used, options = programs.plan(probe, self.machine, values).used, self.options
        options = replace(options, max_instructions=min(limit or options.max_instructions, options.max_instructions))

        def make() -> tuple[int | None, float, list[str]]:
            elf, matches = programs.workload(probe, self.machine, values)
            executable = Executable(f"{probe.workload.entry.name}, in the trial", elf, self.machine.extensions)
            try:
                (own,), _ = verified.run(executable, probe, values, [self.core], options)
                return own.cycles, own.cycles_by_cause.get("icache", 0) / own.cycles, matches.fitted
            except LimitReachedError:
                if options.max_instructions == self.options.max_instructions:
                    raise
                return None, 0, matches.fitted

        # The others decide the program, and are in its key by what they mean.
        given = ((probe.workload.entry.parameter(name), value) for name, value in probe.workload.pinned.items())
        inputs = sorted((own.name, value) for own, value in given if not own.variant and not own.forms)
        limit = options.max_instructions < self.options.max_instructions and options.max_instructions
        key = (programs.key(probe, self.machine, values), self.core_key, inputs, limit)
        cycles, fetching, fitted = cache.cached_data("trials", key, make)
        self.fitted.update(fitted)
        return Entry(dict(values), len(used.keys() & pinned), cycles, probe.tuning, fetching)

    def against(self, probe: Instance, values: Mapping[str, Value], pinned: set[str], rival: Entry | None) -> Entry:
        """A candidate that uses no more of `pinned` than its rival is stopped once it has surely lost."""
        honoured, limit = len(programs.plan(probe, self.machine, values).used.keys() & pinned), None
        if rival and rival.cycles and honoured <= rival.honoured:
            limit = _START_UP + 2 * rival.cycles * self.core.get("pipeline.commit_width", self.core["pipeline.width"])
        return self.measure(in_haste(probe), values, pinned, limit)

    def fitting(self, probe: Instance, values: dict[str, Value], held: Collection[str], measure: _Measure) -> Entry:
        """If it is too large for the chip, the fastest that saves RAM by other parameters than those `held`."""
        try:
            return measure(values)
        except TooLargeError as error:
            entries = []
            for change in probe.problem.savings(programs.plan(probe, self.machine, values)):
                with contextlib.suppress(TooLargeError):
                    if isinstance(error, OutOfRamError) and all(probe.is_open(n) and n not in held for n in change):
                        entries.append(self.fitting(probe, values | change, held, measure))
            if not entries:
                raise
            return min(entries, key=lambda entry: entry.rank)

    def is_cold(self, probe: Instance) -> bool:
        return not probe.workload.value("warm_up") and self.core["icache.size"] != "perfect"

    def _overflows(self, values: Mapping[str, Value]) -> bool:
        """Whether the program may be too large for the instruction cache."""
        size = self.core["icache.size"]
        elf, _ = programs.workload(in_haste(self.instance.probe(None)), self.machine, values)
        return size != "perfect" and len(elf) > int(size)

    def shortened(self, values: Mapping[str, Value], pinned: set[str]) -> Entry:
        """The workload itself in haste, in code that is made shorter while that saves more misses than it costs. A long
        run is stopped if it is sure to fit the instruction cache."""
        probe = in_haste(self.instance.probe(None))
        best = self.measure(probe, values, pinned, None if self._overflows(values) else SHORT)
        for unroll in SHORTER_CODE if self.instance.is_open("unroll") else ():
            if best.fetching > _FETCHING and unroll < int(values["unroll"]):
                shorter = self.measure(probe, {**values, "unroll": unroll}, pinned, None)
                if shorter.rank > best.rank and best.rank[1] >= SHORT:
                    break
                best = min(best, shorter, key=lambda entry: entry.rank)
        return best

    def final(self, hasty: Entry, pinned: set[str]) -> Entry:
        """The same in its final code. The search knows nothing of misses, so in a short run from cold caches another
        order may win."""
        probe, cycles, tunings = self.instance.probe(None), hasty.rank[1], list[Tuning]()
        if self.is_cold(probe) and hasty.values["style"] == "assembly":
            tunings = ["hasty", "cold"] if cycles < ONCE else ["hasty"] if cycles < SHORT else []
        probes = [probe, *(replace(probe, tuning=own) for own in tunings)]
        entries = cache.side_by_side(lambda own: self.measure(own, hasty.values, pinned, None), probes)
        return min(entries, key=lambda entry: entry.rank)
