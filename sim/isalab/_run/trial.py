"""Chooses the algorithms that the user has left open, by measuring the candidates on the unswept core.

The stages measure short probes, in code that is made in haste. The best program without the custom instructions then
meets the best with them, on the workload itself.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from isalab._base import cache, processes
from isalab._base.errors import IsalabError, OutOfRamError, TooLargeError, UnsuitableError
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores.core import Core
from isalab._run.bench import ONCE, SHORT, SHORTER_CODE, Bench, Entry, in_haste
from isalab._run.simulate import Options
from isalab._workloads.catalogue import Stage, Value
from isalab._workloads.instance import Instance

# Within so many instructions, a workload's stack has been at its deepest.
_DEEPEST = 10_000_000
# A runner-up goes on only if it is this close, and a candidate is not built if its estimate is further off.
_CLOSE, _FAR = 1.06, 1.12
# Of a short workload, so many candidates that are not that far off are measured in their final code.
_FINALISTS = 3
# In a run of fewer cycles, a single miss counts.
_TINY = 2_000


class Choice(NamedTuple):
    instance: Instance
    """With its word size, and with whether it does without the custom instructions."""
    values: dict[str, Value]
    tried: set[str]
    fitted: frozenset[str] = frozenset()
    """The custom instructions that fitted a program which lost."""


class _Trial(Bench):
    """One that goes `backwards` makes each stage's last candidates first, and so shares the work with another."""

    def __init__(
        self, instance: Instance, machine: Machine, core: Core, options: Options, backwards: bool = False
    ) -> None:
        super().__init__(instance, machine, core, options)
        self._step = -1 if backwards else 1
        self.abilities = programs.abilities(instance, machine)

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

        def kept(values: Mapping[str, Value]) -> float:
            key = programs.key(probe, self.machine, values), names
            return cache.cached_data("estimates", key, functools.partial(estimate, values))

        if len(candidates) < 3:
            return candidates
        cycles = [*map(kept, candidates[:: self._step])][:: self._step]
        least = min(filter(None, cycles), default=0)
        # An estimate knows nothing of misses, which weigh most in short code that runs once.
        if self.is_cold(probe) and 2 * least < ONCE:
            return candidates
        return [values for values, own in zip(candidates, cycles, strict=True) if own <= _FAR * least]

    def _build(self, probe: Instance, values: Mapping[str, Value]) -> None:
        with contextlib.suppress(UnsuitableError):
            programs.workload(in_haste(probe), self.machine, values)

    def ranked(self, stage: Stage, values: Mapping[str, Value], names: list[str], is_timed: bool) -> list[Entry]:
        """The candidates that use the most of the stage's own pinned parameters, the fastest first."""
        probe = self.instance.probe(stage.probe)
        pinned = self.instance.workload.pinned.keys() & {*stage.tries, *stage.honours}
        plans = {
            repr(programs.plan(probe, self.machine, own).used): own
            for own in reversed(list(self._candidates(probe, values, names)))
        }
        candidates = list(reversed(plans.values()))
        candidates = candidates if pinned else self._shortlisted(probe, candidates, names)
        if len(candidates) < 2 and not is_timed:
            return [Entry((*candidates, dict(values))[0], 0, 0)]
        cache.side_by_side(functools.partial(self._build, probe), candidates[:: self._step])
        entries, reasons = list[Entry](), list[UnsuitableError]()
        for candidate in candidates:
            try:
                rival = min(entries, key=lambda entry: entry.rank, default=None)
                measure = functools.partial(self.against, probe, pinned=pinned, rival=rival)
                entries.append(self.fitting(probe, candidate, names, measure))
            except UnsuitableError as reason:
                reasons.append(reason)
        entries.sort(key=lambda entry: entry.rank)
        if probe.workload.entry is self.instance.workload.entry and entries and entries[0].rank[1] < SHORT:
            entries = self._finalists(entries, pinned, is_timed)
        too_large = [reason for reason in reasons if isinstance(reason, TooLargeError)]
        if entries and entries[0].honoured < len(pinned) and too_large:
            raise too_large[0]
        if not entries and reasons:
            raise reasons[0]
        return [own for own in entries if own.honoured == entries[0].honoured] or [Entry(dict(values), 0, 0)]

    def _finalists(self, entries: list[Entry], pinned: set[str], is_timed: bool) -> list[Entry]:
        """A short workload leaves time for shorter code and for the final code, which may turn a close order round."""
        entries = [own for own in entries if own.cycles and own.honoured == entries[0].honoured]
        leanest = min(entries, key=lambda own: own.rank[1] * (1 - own.fetching))
        hopeful = [own for own in entries[:_FINALISTS] if own.rank[1] < _FAR * entries[0].rank[1]]
        hopeful += [leanest] * (leanest not in hopeful)
        if len(hopeful) < 2 and not is_timed:
            return entries
        shortened = sorted((self.shortened(own.values, pinned) for own in hopeful), key=lambda own: own.rank)
        least = shortened[0].rank[1]
        close = [own for own in shortened if own.rank[1] < (_FAR if least < _TINY else _CLOSE) * least]
        return sorted((self.final(own, pinned) for own in close), key=lambda own: own.rank)

    def matches(self, values: Mapping[str, Value]) -> programs.Matches:
        return programs.workload(in_haste(self.instance), self.machine, values)[1]

    def whole(self, values: Mapping[str, Value]) -> float:
        return self.final(self.shortened(values, set()), set()).rank[1]

    def roughly(self, values: Mapping[str, Value]) -> float:
        probe = in_haste(self.instance.probe(None))
        return self.measure(probe, self.shortened(values, set()).values, set(), None).rank[1]

    def tuned(self, choice: Choice) -> Choice:
        if self.core["icache.size"] == "perfect":
            return choice
        hasty = self.shortened(choice.values, set())
        tuning = self.final(hasty, set()).tuning if hasty.rank[1] < SHORT else "warm"
        tried = choice.tried | {name for name, value in hasty.values.items() if value != choice.values[name]}
        return Choice(replace(choice.instance, tuning=tuning), hasty.values, tried, choice.fitted)

    def open_in(self, stage: Stage) -> list[str]:
        return [name for name in stage.tries if self.instance.is_open(name) and self.instance.candidates(name)]

    def stages(self, start: dict[str, Value]) -> Choice:
        instance, tried, stages = self.instance, set(), self.instance.stages
        if instance.is_open("style") or (start["style"], self.abilities.use) == ("assembly", "explicit"):
            styles = ({**start, "style": style} for style in instance.candidates("style"))
            is_refused = not instance.is_open("style") and instance.style_flaw("assembly")
            start = next(
                (own for own in styles if not is_refused and self._is_promising(instance, own, "style")), start
            )
        entrants = [(0.0, start)]
        for at, stage in enumerate(stages):
            names = self.open_in(stage)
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
        *longer, shortest = (start["unroll"], *SHORTER_CODE * instance.is_open("unroll"))
        for unroll in longer:
            with contextlib.suppress(TooLargeError):
                return self._on_a_chip({**start, "unroll": unroll})
        return self._on_a_chip({**start, "unroll": shortest})

    def _on_a_chip(self, start: dict[str, Value]) -> Choice:
        choice, probe = self.stages(start), self.instance.probe(None)
        try:
            self.measure(probe, choice.values, set(), _DEEPEST)
        except OutOfRamError:
            measure = functools.partial(self.measure, probe, pinned=set[str](), limit=None)
            return choice._replace(values=self.fitting(probe, choice.values, (), measure).values)
        return choice


def _winner(entrants: Sequence[tuple[_Trial, Choice]]) -> Choice:
    """The fastest on the workload itself, and the first of equals. One that is far off in haste gets no final code."""
    if entrants[1:] and (least := min(hasty := [trial.roughly(own.values) for trial, own in entrants])) >= _TINY:
        entrants = [pair for pair, cycles in zip(entrants, hasty, strict=True) if cycles <= _FAR * least]
    return min(entrants, key=lambda pair: pair[0].whole(pair[1].values) if entrants[1:] else 0)[1]


def _fastest(instances: Sequence[Instance], machine: Machine, core: Core, options: Options) -> Choice:
    entrants, reasons = [], []
    for trial in (_Trial(instance, machine, core, options) for instance in instances):
        try:
            entrants.append((trial, trial.algorithms()))
        except UnsuitableError as reason:
            reasons.append(reason)
    if not entrants:
        raise reasons[-1]
    return _winner(entrants)


def _rehearse(instances: Sequence[Instance], machine: Machine, core: Core, max_instructions: int) -> None:
    options = Options(max_instructions=max_instructions)
    with contextlib.suppress(IsalabError):
        choice = _fastest(instances, machine, core, options)
        trial = _Trial(choice.instance, machine, core, options)
        if not machine.extensions.instructions or trial.matches(choice.values).used:
            trial.whole(choice.values)


def _scout(instance: Instance, machine: Machine, core: Core, max_instructions: int, backwards: bool) -> None:
    """Backwards, it starts with the last stage, and takes the earlier ones' choices to be the defaults."""
    trial = _Trial(instance, machine, core, Options(max_instructions=max_instructions), backwards)
    for stage in reversed(instance.stages) if backwards else ():
        with contextlib.suppress(IsalabError):
            trial.ranked(stage, instance.values(), trial.open_in(stage), False)
    with contextlib.suppress(IsalabError):
        trial.algorithms()


def _ahead(own: Instance, plain: Sequence[Instance], machine: Machine, core: Core, options: Options) -> None:
    """Tries one here, and the `plain` ones in another process, so that their figures are then in the cache. With no
    plain ones, that process starts on the same trial from its other end."""
    trial, limit = _Trial(own, machine, core, options), options.max_instructions
    key = programs.key(own, machine, own.values()), trial.core_key
    if plain:
        here = functools.partial(_rehearse, [own], machine, core, limit)
        processes.filling_the_cache(key, here, functools.partial(_rehearse, plain, machine.in_software, core, limit))
    elif any(map(trial.open_in, own.stages)):
        scout = functools.partial(_scout, own, machine, core, limit)
        processes.filling_the_cache(key, functools.partial(scout, False), functools.partial(scout, True), waits=False)


def _with_or_without(instance: Instance, machine: Machine, core: Core, options: Options) -> Choice:
    """The custom instructions, that is."""
    plain, narrow = [replace(instance, in_software=True)], core.architecture.narrow_word
    if narrow and instance.problem.suits_narrow_words and instance.is_open("word"):
        plain.append(replace(Instance.of(instance.workload, core.architecture, narrow), in_software=True))
    if not machine.extensions.instructions or machine.use != "where-faster":
        is_served = any(map(instance.problem.concerns, machine.services.servers))
        rivals = plain if not machine.extensions.instructions else [instance] if is_served else [instance, *plain[1:]]
        _ahead(rivals[0], rivals[1:], machine, core, options)
        choice = _fastest(rivals, machine, core, options)
        return choice._replace(tried=choice.tried | {"word"}) if rivals[1:] else choice
    if gains := instance.problem.gains_candidates(programs.abilities(instance, machine)):
        _ahead(instance, plain, machine, core, options)
    else:
        _ahead(plain[0], plain[1:], machine.in_software, core, options)
    try:
        without = _fastest(plain, machine, core, options)
        programs.workload(in_haste(without.instance), machine, without.values)
    except UnsuitableError:
        return _fastest([instance], machine, core, options)
    tried = {"word"} if plain[1:] else set()
    if not gains:
        # Only the same algorithms could use an instruction.
        own = without if without.instance.word == instance.word else _fastest(plain[:1], machine, core, options)
        if not programs.workload(in_haste(instance), machine, own.values)[1].fitted:
            return without._replace(tried=without.tried | tried)
    trial = _Trial(instance, machine, core, options)
    choice = trial.algorithms()
    matches = trial.matches(choice.values)
    software = _Trial(without.instance, machine, core, options)
    if matches.used and trial.whole(choice.values) < software.whole(without.values):
        return choice._replace(tried=choice.tried | tried, fitted=frozenset(trial.fitted))
    return without._replace(tried=without.tried | tried, fitted=frozenset({*matches.fitted, *trial.fitted}))


def choose(instance: Instance, machine: Machine, core: Core, options: Options) -> Choice:
    choice = _with_or_without(instance, machine, core, options)
    return _Trial(choice.instance, machine, core, options).tuned(choice)


def roughly(
    instance: Instance, machine: Machine, core: Core, options: Options, values: Mapping[str, Value] | None
) -> float:
    """The workload's cycles in code that is made in haste: with these algorithms, or else with those of a trial."""
    trial = _Trial(instance, machine, core, options)
    return trial.roughly(values or trial.algorithms().values)
