"""Chooses the algorithms that the user has left open, by measuring the candidates on the unswept core.

The stages measure short probes, in code that is made in haste. The best program without the custom instructions then
meets the best with them, on the workload itself.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from isalab._base import cache
from isalab._base.errors import LimitReachedError, OutOfRamError, TooLargeError, UnsuitableError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._run import verified
from isalab._run.simulate import DEFAULT_MAX_INSTRUCTIONS, Executable, Options
from isalab._workloads.catalogue import Stage, Value
from isalab._workloads.instance import Instance, Tuning

# How many times the user's limit on instructions a candidate may take. It may be a poor one, and run twice.
_SLOWER = 20
# More instructions than any program takes outside its operation and the warm-up.
_START_UP = 1_000_000
_SHORTER_CODE = (100, 16)
# Within so many instructions, a workload's stack has been at its deepest.
_DEEPEST = 10_000_000
# A runner-up goes on only if it is this close, and a candidate is not built if its estimate is further off.
_CLOSE, _FAR = 1.06, 1.12
# Of a workload with fewer cycles than this, so many candidates are measured in their final code.
_SHORT, _FINALISTS = 100_000, 3
# In a run of fewer cycles than this, most instructions run once.
_COLD = 5_000


@dataclass(frozen=True)
class _Entry:
    values: dict[str, Value]
    honoured: int
    """How many of the stage's pinned parameters it uses."""
    cycles: int | None
    """None if it was stopped."""
    tuning: Tuning = "hasty"

    @property
    def rank(self) -> tuple[int, float]:
        return -self.honoured, self.cycles or math.inf


_Measure: TypeAlias = Callable[[Mapping[str, Value]], _Entry]


class Choice(NamedTuple):
    instance: Instance
    """With its word size, and with whether it does without the custom instructions."""
    values: dict[str, Value]
    tried: set[str]
    fitted: frozenset[str] = frozenset()
    """The custom instructions that fitted a program which lost."""


def _in_haste(instance: Instance) -> Instance:
    return replace(instance, tuning="hasty")


class _Trial:
    def __init__(self, instance: Instance, machine: Machine, core: Core, options: Options) -> None:
        self.instance, self.core, self.machine = instance, core, programs.machine_of(instance, machine)
        self.abilities = programs.abilities(instance, machine)
        limit = max(options.max_instructions, min(_SLOWER * options.max_instructions, DEFAULT_MAX_INSTRUCTIONS))
        self.options = Options(max_instructions=limit, stop=options.stop)
        self.fitted = set[str]()
        """The custom instructions that fitted a candidate."""
        self.core_key = cache.digest(resolve.for_engine(core, self.machine.extensions))

    def _measure(self, probe: Instance, values: Mapping[str, Value], pinned: set[str], limit: int | None) -> _Entry:
        """It is stopped after `limit` instructions."""
        used, options = programs.plan(probe, self.machine, values).used, self.options
        options = replace(options, max_instructions=min(limit or options.max_instructions, options.max_instructions))

        def make() -> tuple[int | None, list[str]]:
            elf, matches = programs.workload(probe, self.machine, values)
            executable = Executable(f"{probe.workload.entry.name}, in the trial", elf, self.machine.extensions)
            try:
                return verified.run(executable, probe, values, [self.core], options)[0][0].cycles, matches.fitted
            except LimitReachedError:
                if options.max_instructions == self.options.max_instructions:
                    raise
                return None, matches.fitted

        # The others decide the program, and are in its key by what they mean.
        given = ((probe.workload.entry.parameter(name), value) for name, value in probe.workload.pinned.items())
        inputs = sorted((own.name, value) for own, value in given if not own.variant and not own.forms)
        limit = options.max_instructions < self.options.max_instructions and options.max_instructions
        key = (programs.key(probe, self.machine, values), self.core_key, inputs, limit)
        cycles, fitted = cache.cached_data("trials", key, make)
        self.fitted.update(fitted)
        return _Entry(dict(values), len(used.keys() & pinned), cycles, probe.tuning)

    def _against(self, probe: Instance, values: Mapping[str, Value], pinned: set[str], rival: _Entry | None) -> _Entry:
        """A candidate that uses no more of `pinned` than its rival is stopped once it has surely lost."""
        honoured, limit = len(programs.plan(probe, self.machine, values).used.keys() & pinned), None
        if rival and rival.cycles and honoured <= rival.honoured:
            limit = _START_UP + 2 * rival.cycles * self.core.get("pipeline.commit_width", self.core["pipeline.width"])
        return self._measure(_in_haste(probe), values, pinned, limit)

    def _fitting(self, probe: Instance, values: dict[str, Value], held: Collection[str], measure: _Measure) -> _Entry:
        """If it is too large for the chip, the fastest that saves RAM by other parameters than those `held`."""
        try:
            return measure(values)
        except TooLargeError as error:
            entries = []
            for change in probe.problem.savings(programs.plan(probe, self.machine, values)):
                with contextlib.suppress(TooLargeError):
                    if isinstance(error, OutOfRamError) and all(probe.is_open(n) and n not in held for n in change):
                        entries.append(self._fitting(probe, values | change, held, measure))
            if not entries:
                raise
            return min(entries, key=lambda entry: entry.rank)

    def _is_cold(self, probe: Instance) -> bool:
        return not probe.workload.value("warm_up") and self.core["icache.size"] != "perfect"

    def _final(self, values: Mapping[str, Value], pinned: set[str], limit: int | None = None) -> _Entry:
        """The workload itself. Where misses weigh most, shorter code may win, or just another order."""
        probe = self.instance.probe(None)
        entries = [self._measure(probe, values, pinned, limit)]
        if entries[0].rank[1] < _SHORT and self._is_cold(probe) and values["style"] == "assembly":
            tunings: list[Tuning] = ["hasty", "cold"] if entries[0].rank[1] < _COLD else ["hasty"]
            entries += (self._measure(replace(probe, tuning=own), values, pinned, None) for own in tunings)
            if entries[0].rank[1] < _COLD and probe.is_open("unroll"):
                rolled = {**values, "unroll": _SHORTER_CODE[-1]}
                entries.append(self._measure(replace(probe, tuning="cold"), rolled, pinned, None))
        return min(entries, key=lambda entry: entry.rank)

    def _candidates(self, probe: Instance, values: Mapping[str, Value], names: list[str]) -> Iterator[dict[str, Value]]:
        for combination in itertools.product(*map(probe.candidates, names)):
            candidate = {**values, **dict(zip(names, combination, strict=True))}
            if all(self._is_promising(probe, candidate, name) for name in names):
                yield candidate

    def _is_promising(self, probe: Instance, values: Mapping[str, Value], name: str) -> bool:
        if name != "style":
            return probe.problem.is_promising(values, name, self.abilities)
        needs_c = any(map(probe.problem.concerns, self.abilities.opaque))
        if probe.style_flaw(values[name]):
            return False
        if values[name] == "assembly":
            return not needs_c or self.abilities.use == "where-faster"
        return needs_c or bool(probe.style_flaw("assembly"))

    def _shortlisted(
        self, probe: Instance, candidates: list[dict[str, Value]], names: list[str]
    ) -> list[dict[str, Value]]:
        """Without those whose kernel the pipeline finds far slower than another's."""

        def estimate(values: Mapping[str, Value]) -> float:
            kernel = probe.problem.deciding_kernel(programs.plan(probe, self.machine, values), names)
            if kernel is None or values["style"] != "assembly":
                return 0
            return self.machine.compiler(probe.word, False, int(values["unroll"])).estimate(kernel)

        if len(candidates) < 3:
            return candidates
        keys = [programs.key(probe, self.machine, values) for values in candidates]
        cycles = cache.cached_data("estimates", keys, lambda: list(map(estimate, candidates)))
        least = min(filter(None, cycles), default=0)
        return [values for values, own in zip(candidates, cycles, strict=True) if own <= _FAR * least]

    def ranked(self, stage: Stage, values: Mapping[str, Value], names: list[str], is_timed: bool) -> list[_Entry]:
        """The candidates that use the most of the stage's own pinned parameters, the fastest first."""
        probe, pinned = (
            self.instance.probe(stage.probe),
            self.instance.workload.pinned.keys() & {*stage.tries, *stage.honours},
        )
        plans = {
            repr(programs.plan(probe, self.machine, own).used): own
            for own in reversed(list(self._candidates(probe, values, names)))
        }
        candidates = list(reversed(plans.values()))
        # An estimate knows nothing of misses.
        candidates = candidates if pinned or self._is_cold(probe) else self._shortlisted(probe, candidates, names)
        if len(candidates) < 2 and not is_timed:
            return [_Entry((*candidates, dict(values))[0], 0, 0)]
        entries, reasons = list[_Entry](), list[UnsuitableError]()
        for candidate in candidates:
            try:
                rival = min(entries, key=lambda entry: entry.rank, default=None)
                measure = functools.partial(self._against, probe, pinned=pinned, rival=rival)
                entries.append(self._fitting(probe, candidate, names, measure))
            except UnsuitableError as reason:
                reasons.append(reason)
        entries.sort(key=lambda entry: entry.rank)
        if probe.workload.entry is self.instance.workload.entry and entries and entries[0].rank[1] < _SHORT:
            # There is time for the final code, which may well turn a close order round.
            close = [
                own
                for own in entries[:_FINALISTS]
                if own.cycles and own.rank < (own.rank[0], _CLOSE * entries[0].rank[1])
            ]
            if len(close) > 1 or is_timed:
                final = (self._final(own.values, pinned) for own in close)
                entries = sorted(final, key=lambda entry: entry.rank) or entries
        too_large = [reason for reason in reasons if isinstance(reason, TooLargeError)]
        if entries and entries[0].honoured < len(pinned) and too_large:
            raise too_large[0]
        if not entries and reasons:
            raise reasons[0]
        return [own for own in entries if own.honoured == entries[0].honoured] or [_Entry(dict(values), 0, 0)]

    def whole(self, values: Mapping[str, Value]) -> float:
        """The cycles of the workload itself, in its final code."""
        return self._final(values, set()).rank[1]

    def tuned(self, choice: Choice) -> Choice:
        if not self._is_cold(self.instance):
            return choice
        best = self._final(choice.values, set(), _SHORT)
        return choice._replace(instance=replace(choice.instance, tuning=best.tuning), values=best.values)

    def stages(self, start: dict[str, Value]) -> Choice:
        instance, tried, stages = self.instance, set(), self.instance.workload.entry.trial
        if instance.is_open("style") or (start["style"], self.abilities.use) == ("assembly", "explicit"):
            styles = ({**start, "style": style} for style in instance.candidates("style"))
            is_refused = not instance.is_open("style") and instance.style_flaw("assembly")
            start = next(
                (own for own in styles if not is_refused and self._is_promising(instance, own, "style")), start
            )
        entrants = [(0.0, start)]
        for at, stage in enumerate(stages):
            names = [name for name in stage.tries if instance.is_open(name) and instance.candidates(name)]
            is_open = any(later.weight for later in stages[at + 1 :])
            following, reasons = [], []
            for score, values in entrants:
                try:
                    best, *others = self.ranked(stage, values, names, len(entrants) > 1 and stage.weight > 0)
                except UnsuitableError as reason:
                    reasons.append(reason)
                    continue
                close = [own for own in others[: stage.keeps - 1] if is_open and own.rank[1] < _CLOSE * best.rank[1]]
                following += [(score + stage.weight * (own.cycles or 0), own.values) for own in (best, *close)]
            if not following:
                raise reasons[0]
            entrants = sorted(following, key=lambda entrant: entrant[0])[: None if is_open else 1]
            tried.update(names)
        return Choice(instance, entrants[0][1], tried)

    def algorithms(self) -> Choice:
        instance, start = self.instance, self.instance.values()
        if self.core.architecture.memories is None:
            return self.stages(start)
        # The fastest code may not fit the flash.
        for unroll in (start["unroll"], *_SHORTER_CODE[:-1]) if instance.is_open("unroll") else ():
            with contextlib.suppress(TooLargeError):
                return self._on_a_chip({**start, "unroll": unroll})
        if not instance.is_open("unroll"):
            return self._on_a_chip(start)
        return self._on_a_chip({**start, "unroll": _SHORTER_CODE[-1]})

    def _on_a_chip(self, start: dict[str, Value]) -> Choice:
        choice, probe = self.stages(start), self.instance.probe(None)
        try:
            self._measure(probe, choice.values, set(), _DEEPEST)
        except OutOfRamError:
            measure = functools.partial(self._measure, probe, pinned=set[str](), limit=None)
            return choice._replace(values=self._fitting(probe, choice.values, (), measure).values)
        return choice


def _fastest(instances: Sequence[Instance], machine: Machine, core: Core, options: Options) -> Choice:
    """The first of equals."""
    entrants, reasons = [], []
    for trial in (_Trial(instance, machine, core, options) for instance in instances):
        try:
            choice = trial.algorithms()
            entrants.append((trial.whole(choice.values) if instances[1:] else 0, choice))
        except UnsuitableError as reason:
            reasons.append(reason)
    if not entrants:
        raise reasons[-1]
    return min(entrants, key=lambda entrant: entrant[0])[1]


def _with_or_without(instance: Instance, machine: Machine, core: Core, options: Options) -> Choice:
    """The custom instructions, that is."""
    plain, narrow = [replace(instance, in_software=True)], core.architecture.narrow_word
    if narrow and instance.problem.suits_narrow_words and instance.is_open("word"):
        plain.append(replace(Instance.of(instance.workload, core.architecture, narrow), in_software=True))
    if not machine.extensions.instructions or machine.use != "where-faster":
        is_served = any(map(instance.problem.concerns, machine.services.servers))
        rivals = plain if not machine.extensions.instructions else [instance] if is_served else [instance, *plain[1:]]
        choice = _fastest(rivals, machine, core, options)
        return choice._replace(tried=choice.tried | {"word"}) if rivals[1:] else choice
    try:
        without = _fastest(plain, machine, core, options)
        programs.workload(_in_haste(without.instance), machine, without.values)
    except UnsuitableError:
        return _fastest([instance], machine, core, options)
    tried = {"word"} if plain[1:] else set()
    if not instance.problem.gains_candidates(programs.abilities(instance, machine)):
        # Only the same algorithms could use an instruction.
        own = without if without.instance.word == instance.word else _fastest(plain[:1], machine, core, options)
        if not programs.workload(_in_haste(instance), machine, own.values)[1].fitted:
            return without._replace(tried=without.tried | tried)
    trial = _Trial(instance, machine, core, options)
    choice = trial.algorithms()
    matches = programs.workload(_in_haste(instance), machine, choice.values)[1]
    if matches.used and trial.whole(choice.values) < _Trial(without.instance, machine, core, options).whole(
        without.values
    ):
        return choice._replace(tried=choice.tried | tried, fitted=frozenset(trial.fitted))
    return without._replace(tried=without.tried | tried, fitted=frozenset({*matches.fitted, *trial.fitted}))


def choose(instance: Instance, machine: Machine, core: Core, options: Options) -> Choice:
    choice = _with_or_without(instance, machine, core, options)
    return _Trial(choice.instance, machine, core, options).tuned(choice)
