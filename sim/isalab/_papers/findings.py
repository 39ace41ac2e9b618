"""What a closer look at one point of a study finds."""

from collections import Counter
from dataclasses import dataclass
from typing import cast

from isalab._base.errors import RunError
from isalab._cores.core import Core
from isalab._engine import Stop
from isalab._explain.leak import examine
from isalab._explain.profile import Line, Profile
from isalab._explain.source import Source
from isalab._run.simulate import Options, Profiled
from isalab._run.target import Program, Target

KEYS = 8
# Each kind, with the first words of its timing classes' names.
_KINDS = {"multiply": {"mul", "mla"}, "load": {"load"}, "store": {"store"}}


@dataclass(frozen=True)
class Instructions:
    """How often instructions ran."""

    mnemonics: dict[str, int]
    """The most frequent first."""
    kinds: dict[str, int]
    """`multiply`, `load`, `store` and `other`, by the timing classes of their micro-operations."""
    functions: "dict[str, Instructions]"
    """The same for each function by itself."""

    def starting(self, *prefixes: str) -> int:
        """Those whose mnemonic starts so."""
        return sum(count for mnemonic, count in self.mnemonics.items() if mnemonic.startswith(prefixes))


@dataclass(frozen=True)
class Activities:
    """The cycles of each activity, at the level of the field and at that of the curve."""

    field: dict[str, int]
    curve: dict[str, int]
    stacks: dict[str, int]
    """The count of each chain of calls: its functions with spaces between them, the outermost first."""

    def calls(self, function: str, within: str | None = None) -> int:
        stacks = ((stack.split(), count) for stack, count in self.stacks.items())
        return sum(count for (*callers, callee), count in stacks if callee == function and within in (None, *callers))


@dataclass(frozen=True)
class Leaks:
    """What `isalab leak` finds."""

    cycles: list[int]
    """With each of eight secret keys."""
    kinds: list[str]


@dataclass(frozen=True)
class Subject:
    """A point's program, ready to run again."""

    target: Target
    program: Program
    unswept: Core
    core: Core
    cycles: int
    """As the sweep measured them."""
    stop: Stop

    def _profiled(self, source: Source) -> Profile:
        measured = self.program.measure([self.core], Options(stop=self.stop, profile=True))[0].measurement
        if measured.cycles != self.cycles:
            raise RunError(f"its profile has {measured.cycles:,} cycles, and the sweep {self.cycles:,}")
        return Profile(cast(Profiled, measured), source)

    def instructions(self) -> Instructions:
        profile, functions = self._profiled(Source(self.program.executable)), dict[str, dict[int, Line]]()

        def counted(lines: dict[int, Line]) -> Instructions:
            mnemonics, kinds = Counter[str](), dict.fromkeys([*_KINDS, "other"], 0)
            for address, line in lines.items():
                words = {name.partition("_")[0] for name in profile.measured.classes[address]}
                fitting = (kind for kind, own in _KINDS.items() if own & words)
                kinds[next(fitting, "other")] += line.cost.instructions
                mnemonics[line.text.partition(" ")[0]] += line.cost.instructions
            return Instructions(dict(mnemonics.most_common()), kinds, {})

        for address, line in profile.lines.items():
            functions.setdefault(line.frames[0].function, {})[address] = line
        each = {name: counted(lines) for name, lines in functions.items()}
        return Instructions(profile.histogram, counted(profile.lines).kinds, each)

    def activities(self) -> Activities:
        profile = self._profiled(Source.of(self.program, self.target, self.unswept))
        if not profile.groups:
            raise RunError(f"it has no activities: {'; '.join(profile.source.warnings) or 'only a workload has them'}")
        names = {symbol.address: symbol.name for symbol in self.program.executable.symbols if symbol.code}
        callers: list[list[str]] = []
        stacks = Counter[str]()
        for context in profile.measured.contexts:
            parent = context.caller
            callers.append(callers[parent[0]] + [f.function for f in profile.lines[parent[1]].frames] if parent else [])
            stacks[" ".join([*callers[-1], names.get(context.function, "?")])] += context.calls
        cycles = {table: {name: cost.cycles for name, cost in group.items()} for table, group in profile.groups.items()}
        return Activities(cycles["activities"], cycles["curve_activities"], dict(stacks))

    def leaks(self) -> Leaks:
        verdict = examine(self.program, Source(self.program.executable), self.core, KEYS, Options(stop=self.stop))
        return Leaks(verdict.cycles, sorted(finding.kind for finding in verdict.findings))
