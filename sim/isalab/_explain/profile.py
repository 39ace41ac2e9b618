"""Adds up a run's cycles by function, by call, by activity and by instruction."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from msgspec.structs import replace

from isalab._boundary import Frame
from isalab._explain import activities
from isalab._explain.source import Source
from isalab._run.simulate import Profiled

Name: TypeAlias = tuple[str, str | None]
"""Static functions of two files may share a name, so each goes with its file."""
Stack: TypeAlias = tuple[Name, ...]


@dataclass
class Cost:
    cycles: int = 0
    instructions: int = 0

    def add(self, other: "Cost") -> None:
        self.cycles += other.cycles
        self.instructions += other.instructions


@dataclass
class Function:
    name: str
    file: str | None
    calls: int | None = None
    """None if it is only ever inlined. Inlined calls cannot be counted."""
    inlined: bool = False
    own: Cost = field(default_factory=Cost)
    inclusive: Cost = field(default_factory=Cost)
    bytes: int | None = None


@dataclass
class Line:
    """One instruction."""

    text: str
    frames: tuple[Frame, ...]
    cost: Cost = field(default_factory=Cost)
    causes: Counter[str] = field(default_factory=Counter)


@dataclass
class Call:
    count: int = 0
    cost: Cost = field(default_factory=Cost)


def _frames(measured: Profiled, source: Source) -> dict[int, tuple[Frame, ...]]:
    """A function has one file, even where an instruction of it has no line."""
    functions = {address: measured.contexts[context].function for context, address, _, _ in measured.sites}
    frames = source.frames(functions)
    files = {functions[address]: found[0].file for address, found in sorted(frames.items())[::-1] if found[0].file}
    return {at: (replace(outer, file=files.get(functions[at])), *inlined) for at, (outer, *inlined) in frames.items()}


class Profile:
    def __init__(self, measured: Profiled, source: Source) -> None:
        self.measured, self.source = measured, source
        frames = _frames(measured, source)
        texts = {address: text for address, _, text in source.executable.disassembly()}
        self.lines = {at: Line(texts.get(at, "?"), frames[at]) for at in sorted(frames)}
        self.calls: dict[tuple[int, int], Call] = defaultdict(Call)
        """By the address of the call and the first of the callee's that ran."""
        tables = activities.tables().items() if source.templates else ()
        self.groups = {table: {name: Cost() for name in (*names, activities.OTHER)} for table, names in tables}
        """For each table of `activities`. Only a workload has them."""
        self._functions: dict[Name, Function] = {}
        home = functools.cache(self._home)
        self._names: dict[int, Stack] = {
            address: ((outer.function, outer.file), *((f.function, home(f.function, f.file)) for f in inlined))
            for address, (outer, *inlined) in frames.items()
        }
        self._add_sites()
        self._add_calls()

    def _home(self, function: str, file: str | None) -> str | None:
        """A helper that several units have a copy of is one function, with no file."""
        definition = re.search(rf"^static .*\b{re.escape(function)}\(.*", self.source.texts.get(file or "", ""), re.M)
        copies = sum(definition[0] in text for text in self.source.texts.values()) if definition else 0
        return None if copies > 1 else file

    def _add_sites(self) -> None:
        by_stack: dict[tuple[int, Stack], Cost] = defaultdict(Cost)
        for context, address, runs, causes in self.measured.sites:
            cost = Cost(sum(causes.values()), runs)
            self.lines[address].cost.add(cost)
            self.lines[address].causes.update(causes)
            by_stack[context, self._names[address]].add(cost)
        callers: list[Stack] = []
        for caller in (context.caller for context in self.measured.contexts):
            callers.append(callers[caller[0]] + self._names[caller[1]] if caller else ())
        for (context, names), cost in by_stack.items():
            self._charge(callers[context], names, cost)

    def _add_calls(self) -> None:
        """A context comes after its caller's."""
        contexts = self.measured.contexts
        below, entries = [Cost() for _ in contexts], dict[int, int]()
        for index, address, runs, causes in self.measured.sites:
            below[index].add(Cost(sum(causes.values()), runs))
            entries.setdefault(index, address)
        sizes = {symbol.address: symbol.size for symbol in self.source.executable.symbols if symbol.size}
        for index, context in reversed(list(enumerate(contexts))):
            function = self._function(self._names[entries[index]][0])
            function.calls, function.bytes = (function.calls or 0) + context.calls, sizes.get(context.function)
            if context.caller:
                parent, address = context.caller
                below[parent].add(below[index])
                self.calls[address, entries[index]].count += context.calls
                self.calls[address, entries[index]].cost.add(below[index])

    def _function(self, name: Name) -> Function:
        return self._functions.setdefault(name, Function(*name))

    def _charge(self, callers: Stack, here: Stack, cost: Cost) -> None:
        self._function(here[-1]).own.add(cost)
        for name in here[1:]:
            self._function(name).inlined = True
        for name in dict.fromkeys((*callers, *here)):
            self._function(name).inclusive.add(cost)
        if self.groups:
            templates = self.source.templates
            stack = [
                f"{templates.get(name) or templates.get(file or '', '')}:{name}" for name, file in (*callers, *here)
            ]
            for table, entry in activities.sort(stack).items():
                self.groups[table][entry].add(cost)

    @property
    def functions(self) -> list[Function]:
        return sorted(
            self._functions.values(), key=lambda f: (-f.own.cycles, -f.inclusive.cycles, f.name, f.file or "")
        )

    @property
    def labelled_functions(self) -> dict[str, Function]:
        """In the same order, under their names, with the file where that is needed."""
        namesakes = Counter(name for name, _ in self._functions)
        return {f"{f.name} ({f.file})" if namesakes[f.name] > 1 and f.file else f.name: f for f in self.functions}

    @property
    def histogram(self) -> dict[str, int]:
        """Executions by mnemonic, the most frequent first."""
        counts: Counter[str] = Counter()
        for line in self.lines.values():
            counts[line.text.partition(" ")[0]] += line.cost.instructions
        for name, count in self.measured.custom_instructions.items():
            if counts[name] > count:
                counts.update({name: -count, f"ext_{name}": count})
        return dict(counts.most_common())

    @property
    def code_bytes(self) -> int:
        """Of the functions that ran."""
        return sum(function.bytes or 0 for function in self._functions.values())

    def as_json(self) -> dict[str, Any]:
        def costs(table: dict[str, Cost]) -> dict[str, dict[str, int]]:
            return {name: vars(cost) for name, cost in table.items()}

        def functions() -> Iterator[dict[str, Any]]:
            for function in self.functions:
                fields = {name: getattr(function, name) for name in ("name", "file", "calls", "inlined", "bytes")}
                yield fields | {"self": vars(function.own), "inclusive": vars(function.inclusive)}

        return {
            "functions": list(functions()),
            **{table: costs(self.groups.get(table, {})) for table in activities.tables()},
            "histogram": self.histogram,
            "code_bytes": self.code_bytes,
            "program_bytes": sum(len(data) for _, data in self.source.executable.segments()),
            "stack_bytes": self.measured.stack,
        }
