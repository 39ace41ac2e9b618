"""Decides where a user's program uses the enabled instructions, by measuring it on the unswept core.

The untouched source is always a candidate. Each function's versions are tried side by side with those of the others,
callees before their callers, and then the best of each together.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from isalab._base import cache
from isalab._base.errors import RunError, TooLargeError
from isalab._build import own_code
from isalab._build.compilers import CompileError
from isalab._build.machine import Machine
from isalab._build.own_code import Sources
from isalab._build.version import own_digest
from isalab._cores import resolve
from isalab._match import hints
from isalab._match.edits import Edits, Hints, Key, Style
from isalab._match.ir import Module, callees
from isalab._match.target import can_match
from isalab._run import claims
from isalab._run.simulate import DEFAULT_MAX_INSTRUCTIONS, Executable, Options
from isalab._run.unmatched import unmatched
from isalab._workloads.project import Project

if TYPE_CHECKING:
    from isalab._match.matcher import Matcher, Place, Version

# How many times the user's limit on instructions a candidate may take.
_SLOWER = 20
_MAX_NOTED_LINES = 5


class Choice(NamedTuple):
    executable: Executable
    warnings: list[str]
    matched: list[dict[str, Any]]
    unused: dict[str, str]
    edits: Edits | None = None


class _Timed(NamedTuple):
    cycles: int
    answer: str
    calls: int
    """Of the function that is measured, if one is."""
    by_function: dict[str, int]
    """Callees included. One that shares its name with another has those of the whole program."""


class _Candidate(NamedTuple):
    executable: Executable
    edits: Edits
    """Without the styles."""
    versions: Mapping[Key, "Version"]

    @property
    def linked(self) -> Set[str]:
        return _names(self.executable).keys()


_Versions: TypeAlias = Mapping[Key, Sequence["Version"]]


def _lines(places: Iterable["Place"]) -> list[str]:
    parts = {own.line.rpartition(":")[::2] for own in places if own.line}
    return [f"{file}:{number}" for file, number in sorted(parts, key=lambda own: (own[0], int(own[1])))]


def _names(executable: Executable) -> Counter[str]:
    return Counter(symbol.name for symbol in executable.symbols if symbol.code)


class _Trial:
    def __init__(self, sources: Sources, plain: Executable, options: Options) -> None:
        self.sources, self.machine, self.plain, self.label = sources, sources.machine, plain, plain.label
        self.must_use = self.machine.use == "always"
        limit = max(options.max_instructions, min(_SLOWER * options.max_instructions, DEFAULT_MAX_INSTRUCTIONS))
        self.options = Options(max_instructions=limit, stop=options.stop, surroundings=options.surroundings)
        self.notes, self.fitted, self.undecided = list[str](), set[str](), list["Place"]()
        self.reason = "not needed" if self.must_use else "does not pay"
        """Why an instruction that fits is not used."""
        self.named = sorted(filter(None, {sources.project.file.function, *options.regions}))
        """The functions that are measured, and so have to stay."""
        self.functions: Sequence[str] = ()
        """Those that have versions."""
        self.idle = set[str]()
        """Those of them that do not run."""
        self._linked = {tuple(sources.objects.values()): plain}

    def _timed(self, executable: Executable) -> _Timed:
        core, function = self.machine.core, self.sources.project.file.function
        names = _names(executable)
        regions = [name for name in (*self.functions, function) if name and names[name] == 1]
        options = replace(self.options, regions=regions)

        def make() -> _Timed:
            (own,) = executable.run([core], options, function)
            cycles = {name: own.regions.get(name, {"cycles": own.cycles})["cycles"] for name in self.functions}
            calls = own.regions[function]["calls"] if function else 0
            return _Timed(own.cycles, cache.digest(own.stdout, own.stderr, own.exit_code), calls, cycles)

        asked = options.surroundings, options.max_instructions, function, self.functions
        timing = resolve.for_engine(core, executable.extensions)
        key = cache.digest(own_digest(), executable.elf, self.machine.key, timing, asked)
        return _Timed(*cache.cached_data("own-trials", key, make))

    @functools.cached_property
    def _can_measure(self) -> bool:
        cause = "it may write to its --folder"
        try:
            if not self.options.surroundings.folder:
                return bool(self._timed(self.plain))
        except (RunError, TooLargeError):
            cause = "it does not run to its end"
        advice = "toolchain.use=always needs no measurement"
        note = f"{self.label}: nothing is matched, since that is decided by running it, and {cause}; {advice}"
        if not self.must_use:
            self.notes.append(note)
            self.reason = "cannot be matched"
        return False

    def _same_work(self, candidate: _Candidate) -> _Timed:
        """A call that is inlined is not measured, and would pass for a gain."""
        function, calls = self.sources.project.file.function, self._timed(self.plain).calls
        is_gone = function and function not in _names(candidate.executable)
        if is_gone or (timed := self._timed(candidate.executable)).calls != calls:
            cause = f"with the instructions, {function} is inlined otherwise, and so other calls would be measured"
            raise RunError(f"{self.label}: {cause}; mark it noinline, or call it from another file")
        return timed

    def _checked(self, candidate: _Candidate) -> _Timed:
        timed = self._same_work(candidate)
        if timed.answer != self._timed(self.plain).answer:
            raise RunError(f"{self.label} then prints or returns something else")
        return timed

    def _differs(self, forced: _Candidate) -> bool:
        """What `always` asks for cannot be dropped."""
        if differs := self._same_work(forced).answer != self._timed(self.plain).answer:
            self.notes.append(f"{self.label} prints or returns something else than it does without the instructions")
        return differs

    def _faster(self, first: _Candidate, second: _Candidate) -> _Candidate:
        """The first of equals."""
        return min(first, second, key=lambda own: self._checked(own).cycles)

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (CompileError, RunError, TooLargeError) as error:
            self.notes.append(f"a way to use the instructions was dropped: {error}")

    def _built(self, edits: Edits, versions: Mapping[Key, "Version"], linked: Set[str] = frozenset()) -> _Candidate:
        objects = self.sources.edited(edits, {key: own.text for key, own in versions.items()}, linked)
        if (key := tuple(objects.values())) not in self._linked:
            self._linked[key] = Executable(self.label, self.sources.link(objects), self.machine.extensions)
        return _Candidate(self._linked[key], edits, versions)

    def _with(self, base: _Candidate, versions: Mapping[Key, "Version"]) -> _Candidate:
        return self._built(base.edits, versions, base.linked)

    def _substituted(self) -> _Candidate:
        best, (substitutions, notes) = self._built(Edits(), {}), claims.tested(self.sources, self.options)
        self.notes += notes
        self.fitted.update(self.machine.services.servers[own.operation] for own in substitutions)
        edits = Edits(substitutions, measured=self.named) if substitutions else Edits()
        if self.must_use:
            return self._built(edits, {})
        if substitutions and self._can_measure:
            with self._trying():
                return self._faster(best, self._built(edits, {}))
        return best

    def _versions(self, matcher: "Matcher", functions: Mapping[Key, Module]) -> _Versions:
        found = {}
        for key, module in functions.items():
            versions = list(matcher.versions(module, key[1], self.must_use))
            self.undecided += (place for own in versions for place in own.undecided)
            self.fitted.update(place.instruction for own in versions for place in own.places)
            distinct = {own.text: own for own in reversed(versions) if own.places}
            found[key] = [own for own in versions if distinct.get(own.text) is own]
        return {key: own for key, own in found.items() if own}

    def _improved(self, best: _Candidate, versions: _Versions) -> _Candidate:
        """The last turn has nothing new, and so tries the best of each function together."""
        before, leading = self._checked(best).by_function, dict(best.versions)
        cycles = {key: before[key[1]] for key in versions}
        for turn in range(1 + max(map(len, versions.values()))):
            tried = {key: own[turn] for key, own in versions.items() if turn < len(own)}
            with self._trying():
                candidate = self._with(best, leading | tried)
                best, after = self._faster(best, candidate), self._checked(candidate).by_function
                for key in (key for key in tried if after[key[1]] < cycles[key]):
                    cycles[key], leading[key] = after[key[1]], tried[key]
        return best

    def _best(self, best: _Candidate, versions: _Versions, modules: Collection[Module]) -> _Candidate:
        """Functions are timed side by side if none of them leads to another."""
        waiting, names = list(versions), _names(best.executable)
        while waiting:
            others = {name for _, name in waiting}
            wave = [key for key in waiting if names[key[1]] == 1 and others.isdisjoint(callees(modules, key[1]))]
            best = self._improved(best, {key: versions[key] for key in wave or waiting[:1]})
            waiting = [key for key in waiting if key not in (wave or waiting[:1])]
        return best

    def _running(self, base: _Candidate, versions: _Versions) -> _Versions:
        cycles = self._checked(base).by_function
        self.idle.update(name for _, name in versions if not cycles[name])
        return {key: own for key, own in versions.items() if cycles[key[1]]}

    def _hints(self, versions: _Versions, functions: Mapping[Key, Module]) -> dict[str, Hints]:
        found: dict[str, tuple[list[Place], list[str]]] = {}
        for (unit, name), (first, *_) in versions.items():
            module = functions[unit, name]
            is_small = name not in self.named and hints.becomes_small(module, name, first.text)
            if is_small or hints.may_be_unrolled(module, name, {own.line for own in first.places}):
                places, inlined = found.setdefault(unit, ([], []))
                places += first.places * (not is_small)
                inlined += [name] * is_small
        return {unit: Hints(_lines(places), inlined) for unit, (places, inlined) in found.items()}

    def _hinted(self, best: _Candidate, matcher: "Matcher", given: Mapping[str, Hints]) -> _Candidate:
        """Optimised as it would be with intrinsics. There too, a version has to beat the function without any."""
        edits = best.edits._replace(hints=given, measured=self.named)
        functions = self.sources.functions(best.linked, edits, matcher.fits)
        versions = self._versions(matcher, {key: own for key, own in functions.items() if key[0] in given})
        versions = {key: own for key, own in versions.items() if self.must_use or key[1] not in self.idle}
        self.functions = list(dict.fromkeys([*self.functions, *(name for _, name in versions)]))
        others = {key: own for key, own in best.versions.items() if key[0] not in given}
        first = self._built(edits, others | {key: own[0] for key, own in versions.items()}, best.linked)
        if all(len(own) == 1 for own in versions.values()) and self._faster(best, first) is best:
            return best
        start = first if self.must_use else self._built(edits, others, best.linked)
        other = self._best(start, self._running(start, versions), {*functions.values()})
        return self._faster(best, other) if any(key[0] in given for key in other.versions) else best

    def run(self) -> _Candidate:
        best, instructions = self._substituted(), self.machine.extensions.instructions
        base, present = best, best.executable.customs()
        # State that the program uses by itself may hold something at any time.
        matcher = own_code.matcher(self.machine, not any(own.state for own in instructions if own.name in present))
        functions = self.sources.functions(best.linked, best.edits, matcher.fits)
        versions = self._versions(matcher, functions)
        self.functions = list(dict.fromkeys(name for _, name in versions))
        if self.must_use:
            best = self._with(best, {key: own[0] for key, own in versions.items()})
        is_open = any(len(own) > self.must_use for own in versions.values()) or self._hints(versions, functions)
        if self.must_use and (is_open or best.edits.substitutions) and self._can_measure and self._differs(best):
            return best
        if is_open and self._can_measure:
            with self._trying():
                running = self._running(base, versions)
                best = self._best(best, running, {*functions.values()})
                if given := self._hints(running, functions):
                    best = self._hinted(best, matcher, given)
        return best

    def roughly(self, names: Collection[str]) -> int:
        """The cycles with one version of each of these functions, which has only the matches that seem to pay."""
        base, matcher = self._substituted(), own_code.matcher(self.machine, may_use_state=True)
        functions = self.sources.functions({*names} & base.linked, base.edits, lambda *_: True)
        style = Style(is_eager=False, in_state=bool(matcher.accumulator))
        versions = {key: matcher.version(module, key[1], style) for key, module in functions.items() if key[1] in names}
        return self._checked(self._with(base, {key: own for key, own in versions.items() if own.places})).cycles

    def warnings(self) -> Iterator[str]:
        yield from dict.fromkeys(self.notes)
        for instruction in dict.fromkeys(place.instruction for place in self.undecided):
            lines = _lines(place for place in self.undecided if place.instruction == instruction)
            where = ", ".join(lines[:_MAX_NOTED_LINES]) + " and more" * (len(lines) > _MAX_NOTED_LINES)
            yield f"a match of {instruction} at {where or 'some place'} is skipped, since its proof ran past the limit"


def _matched(best: _Candidate, sources: Sources) -> list[dict[str, Any]]:
    found = []
    for own in best.edits.substitutions:
        server = sources.machine.services.servers[own.operation]
        found.append((server, own.key[1], own.operation, 1, [own.line] if own.line else []))
    for (_, function), version in best.versions.items():
        for instruction, count in Counter(place.instruction for place in version.places).items():
            lines = _lines([place for place in version.places if place.instruction == instruction])
            found.append((instruction, function, "plain", count, lines))
    return [dict(zip(("instruction", "function", "operation", "places", "lines"), own, strict=True)) for own in found]


def obstacle(sources: Sources) -> str | None:
    """Why nothing can be matched."""
    if not any(unit.is_c for unit in sources.units.values()):
        return "its sources are all assembly"
    if sources.machine.core.architecture.compiler == "gcc":
        return "that takes clang's IR, and toolchain.compiler is gcc"
    is_compiled = all(own.startswith(b"\x7fELF") for own in sources.objects.values())
    return None if is_compiled else "-flto in its flags leaves the code to the linker"


def choose(label: str, project: Project, machine: Machine, options: Options) -> Choice:
    claims.check_names(project)
    with own_code.sources(project, machine) as sources:
        plain = Executable(label, sources.link(sources.objects), machine.extensions)
        said, why = [sources.warnings] * bool(sources.warnings), obstacle(sources)
        if why or machine.use == "explicit" or not machine.extensions.instructions:
            unused, notes = unmatched(plain, machine.core, why or "")
            return Choice(plain, said + notes, [], unused)
        trial = _Trial(sources, plain, options)
        best = trial.run()
    present, reason = best.executable.customs(), trial.reason
    unused = {
        own.name: reason if own.name in trial.fitted else "fits nowhere" if can_match(own) else "cannot be matched"
        for own in machine.extensions.instructions
        if own.name not in present
    }
    edits = best.edits._replace(styles={key: own.style for key, own in best.versions.items()})
    warnings = [*said, *trial.warnings()]
    return Choice(best.executable, warnings, _matched(best, sources), unused, edits if any(edits) else None)


def roughly(label: str, sources: Sources, options: Options, functions: Collection[str]) -> int:
    """The program's cycles after one try at matching these functions."""
    plain = Executable(label, sources.link(sources.objects), sources.machine.extensions)
    return _Trial(sources, plain, options).roughly(functions)
