"""The text of LLVM's IR, as the pinned clang prints it. What is not understood is carried along as it stands."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

PREFIX = "matched_"
"""Of the assembler's macros for matched instructions. A unit may have those of the intrinsics as well."""
NAME = r'(?:"[^"]*"|[-\w.$]+)'
_FUNCTION = re.compile(rf"^define [^\n]*?@({NAME})\(.*?^}}$", re.M | re.S)
_LABEL = re.compile(rf"({NAME}):")
_LINE = re.compile(rf"\s*(?:(%{NAME}) = )?(.*?)((?:, ![\w.]+ !\d+)*)$")
_LOCAL = re.compile(rf'%{NAME}|(?=")"[^"]*"')
_INCOMING = re.compile(rf"\[ (.*?), %({NAME}) \]")
_COPY = re.compile(r"bitcast (i\d+) (.*) to \1$")
_PURE = re.compile(r"getelementptr|[^@]*@llvm\.\w+\.with\.overflow")
_METADATA = re.compile(r"^!(\d+) = (?:distinct )?!DI(?:Location|Subprogram|LexicalBlock\w*|File)\((.*)\)$", re.M)
_TABLE = re.compile(
    rf"^@({NAME}) = (?!.*\b(?:weak|external|linkonce|externally_initialized)\b.* constant )"
    r'[\w ()]*\bconstant \[(\d+) x i(\d+)\] (?:c"([^"]*)"|\[([-\di, ]*)\])',
    re.M,
)
_RANGE = re.compile(r"range\([^()]*\) ")
_NARROW_RESULT = re.compile(r"([^@]*?)(signext|zeroext) (?:range\([^()]*\) )?i(\d+) (?=@)")
_MAX_ENTRIES = 256


def unescaped(text: str) -> bytes:
    return re.sub(rb"\\(\\|[0-9A-F]{2})", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\n]', lambda m: f"\\{ord(m[0]):02X}", text) + '"'


def emptied(function: str) -> str:
    return function.partition("\n")[0] + "\n  unreachable\n}"


def _plain(name: str) -> str:
    """As the symbol table has it."""
    return unescaped(name.strip('"')).decode(errors="replace").removeprefix("\x01")


def _named(text: str) -> str:
    """Numbered values have to stand in order, and named ones need not."""
    return _LOCAL.sub(lambda m: f"%n${m[0][1:]}" if m[0][1:].isdecimal() else m[0], text)


def _renamed(text: str, names: Mapping[str | None, str]) -> str:
    return _LOCAL.sub(lambda found: names.get(found[0], found[0]), text)


@dataclass(eq=False, slots=True)
class Line:
    name: str | None
    """Of the value that it defines, with its %."""
    text: str
    metadata: str
    block: "Block"
    at: float
    """A block's lines stand in this order."""
    is_pure: bool = False
    """Whether it may move, and go once nothing reads it."""
    is_new: bool = False
    waits: list[str] = field(default_factory=list)
    """The values that it is going to read, beside those in its text."""

    @property
    def reads(self) -> list[str]:
        return [name for name in _LOCAL.findall(self.text) if name[0] == "%"] + self.waits

    @property
    def is_phi(self) -> bool:
        return self.text.startswith("phi ")

    @property
    def incoming(self) -> list[tuple[str, str]]:
        """Of a `phi`: each value, with the label of the block that it comes from."""
        return _INCOMING.findall(self.text)

    @property
    def location(self) -> str:
        """The part of its metadata that says where it stands in the source."""
        return found[0] if (found := re.search(r", !dbg !\d+", self.metadata)) else ""


@dataclass(eq=False)
class Block:
    label: str
    lines: list[Line] = field(default_factory=list)

    def renumber(self) -> None:
        for at, line in enumerate(self.lines):
            line.at = at

    def sink(self, sources: Collection[Line], past: Collection[Line]) -> int | None:
        """Moves some lines, with all that has to follow them, to right after the last of `past`, and tells where
        they then start. None if one of `past` has to follow them. Lines that are not pure keep their order."""
        start, end = int(min(line.at for line in sources)), int(max((line.at for line in past), default=-1)) + 1
        kept, sunk, names, has_effect = list[Line](), list[Line](), set[str | None](), False
        for line in self.lines[start:end]:
            if line in sources or (has_effect and not line.is_pure) or not names.isdisjoint(line.reads):
                if line in past:
                    return None
                sunk.append(line)
                names.add(line.name)
                has_effect |= not line.is_pure
            else:
                kept.append(line)
        if sunk:
            self.lines[start:end] = kept + sunk
            self.renumber()
        return start + len(kept)


class Function:
    def __init__(self, text: str) -> None:
        self.head, *body, _ = _named(text).split("\n")
        self.blocks = list[Block]()
        if not _LABEL.match(body[0]):
            # The entry has the first number that no parameter has.
            body.insert(0, f"{self.head.count('%n$')}:")
        self._names = 0
        for line in filter(None, body):
            if label := _LABEL.match(line):
                self.blocks.append(Block(f"n${label[1]}" if label[1].isdecimal() else label[1]))
                continue
            parts, block = _LINE.match(line), self.blocks[-1]
            assert parts
            block.lines.append(Line(parts[1], parts[2], parts[3], block, len(block.lines), bool(_PURE.match(parts[2]))))
        self.defined = {line.name: line for line in self.lines() if line.name}

    def lines(self) -> Iterator[Line]:
        """Each value before its uses, other than those by a `phi`."""
        return (line for block in self._ordered for line in block.lines)

    @functools.cached_property
    def successors(self) -> dict[Block, list[Block]]:
        by_label = {f"%{block.label}": block for block in self.blocks}
        return {
            block: [
                by_label[name]
                for line in block.lines
                if "label %" in line.text
                for name in line.reads
                if name in by_label
            ]
            for block in self.blocks
        }

    @functools.cached_property
    def predecessors(self) -> dict[Block, list[Block]]:
        found = {block: list[Block]() for block in self.blocks}
        for block, following in self.successors.items():
            for own in following:
                found[own].append(block)
        return found

    def loops(self) -> Iterator[list[Block]]:
        """The blocks of each, with its head first, and outer loops before inner ones."""
        order = {block: at for at, block in enumerate(self._ordered)}
        for head in self._ordered:
            body, waiting = {head: None}, [own for own in self.predecessors[head] if order[own] >= order[head]]
            is_loop = bool(waiting)
            while waiting:
                if (block := waiting.pop()) not in body:
                    body[block] = None
                    waiting += self.predecessors[block]
            # Otherwise there is a way into it that does not pass its head.
            if is_loop and all(order[block] >= order[head] for block in body):
                yield sorted(body, key=order.__getitem__)

    @functools.cached_property
    def _ordered(self) -> list[Block]:
        """In reverse post-order, and then those that cannot be reached."""
        finished, seen, path = list[Block](), {self.blocks[0]}, [self.blocks[0]]
        following = {block: list(own) for block, own in self.successors.items()}
        while path:
            if not following[path[-1]]:
                finished.append(path.pop())
            elif (block := following[path[-1]].pop()) not in seen:
                seen.add(block)
                path.append(block)
        return finished[::-1] + [block for block in self.blocks if block not in seen]

    def new_name(self) -> str:
        self._names += 1
        return f"%m${self._names}"

    def add(self, text: str, like: Line, at: float, is_pure: bool = True, has_value: bool = True) -> Line:
        """In the block of `like`, after the lines that are at `at` already. `sort` puts it there."""
        line = Line(self.new_name() if has_value else None, text, like.location, like.block, at, is_pure, True)
        like.block.lines.append(line)
        if line.name:
            self.defined[line.name] = line
        return line

    def copy_after_loop(self, line: Line, kind: str) -> Line:
        """Of a value in a loop of one block. It stands in a new block on the way out, and later code reads it."""
        loop, again = line.block, line.block.lines[-1]
        (after,), between = {*self.successors[loop]} - {loop}, Block(self.new_name()[1:])
        copy = Line(self.new_name(), f"bitcast {kind} {line.name} to {kind}", line.location, between, 0)
        between.lines = [copy, Line(None, f"br label %{after.label}", "", between, 1)]
        for own in (own for own in self.lines() if own.block is not loop):
            own.text = _renamed(own.text, {line.name: copy.name or ""})
            own.text = _renamed(own.text, {f"%{loop.label}": f"%{between.label}"}) if own.is_phi else own.text
        again.text = _renamed(again.text, {f"%{after.label}": f"%{between.label}"})
        self.blocks.insert(self.blocks.index(loop) + 1, between)
        self.defined[copy.name or ""] = copy
        for name in ("successors", "predecessors", "_ordered"):
            vars(self).pop(name, None)
        return copy

    def widen_result(self, word: int) -> None:
        """Makes a line of the extension of a narrow result, which the back end would else add after any instruction.
        Callers find the same bits in the same register."""
        found = _NARROW_RESULT.match(self.head)
        keeps_type = " returned " in self.head or any("musttail " in own.text for own in self.lines())
        if not found or not 1 < int(found[3]) < word or word < 32 or keeps_type:
            return
        self.head = f"{_RANGE.sub('', found[1])}i{word} {self.head[found.end() :]}"
        for line in [line for line in self.lines() if line.text.startswith("ret ")]:
            text = f"{found[2][0]}ext {line.text.removeprefix('ret ')} to i{word}"
            line.text = f"ret i{word} {self.add(text, line, line.at - 0.5).name}"
        self.sort()

    def sort(self) -> None:
        for block in self.blocks:
            block.lines.sort(key=lambda line: line.at)
            block.renumber()

    def prune(self, replaced: Collection[Line]) -> None:
        """Drops the lines that nothing needs, of those that are pure or whose effects have been `replaced`."""
        live = {line for line in self.lines() if not line.is_pure and line not in replaced}
        open_lines = list(live)
        while open_lines:
            found = {self.defined[name] for name in open_lines.pop().reads if name in self.defined} - live
            live |= found
            open_lines += found
        for block in self.blocks:
            block.lines = [line for line in block.lines if line in live]

    def __str__(self) -> str:
        """Without copies, which would hide from the back end that a comparison gives the carry of a sum."""
        parts, copies = [self.head], dict[str | None, str]()
        for line in self.lines():
            if (copy := _COPY.match(line.text)) and copy[2] != line.name:
                copies[line.name] = copies.get(copy[2], copy[2])
        for block in self.blocks:
            parts.append(f"{block.label}:")
            for own in (own for own in block.lines if own.name not in copies):
                parts.append(f"  {f'{own.name} = ' if own.name else ''}{_renamed(own.text, copies)}{own.metadata}")
        return "\n".join([*parts, "}"])


class Table(NamedTuple):
    bits: int
    entries: tuple[int, ...]


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self.functions = {_plain(found[1]): found[0] for found in _FUNCTION.finditer(text)}

    def reached(self, roots: Set[str]) -> list[str]:
        """Those of its functions that are among the `roots`, and those that they name."""
        found = set(roots).union(*(callees([self], name) for name in self.functions if name in roots))
        return [name for name in self.functions if name in found]

    def rewritten(self, functions: Mapping[str, str]) -> str:
        return _FUNCTION.sub(lambda found: functions.get(_plain(found[1]), found[0]), self.text)

    @functools.cached_property
    def named(self) -> dict[str, set[str]]:
        return {name: named(text) for name, text in self.functions.items()}

    @functools.cached_property
    def tables(self) -> dict[str, Table]:
        """The small constant arrays of integers."""
        found = {}
        for name, count, bits, string, numbers in _TABLE.findall(self.text):
            if int(count) <= _MAX_ENTRIES:
                entries = unescaped(string) if string else map(int, re.findall(r" (-?\d+)", numbers))
                found[f"@{name}"] = Table(int(bits), tuple(entry % (1 << int(bits)) for entry in entries))
        return found

    @functools.cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(_METADATA.findall(self.text))

    def place(self, text: str) -> str | None:
        """Where the `!dbg` in some text stands in the source, as `file:line`."""

        def entry(number: str | None, key: str) -> str | None:
            found = re.search(rf'\b{key}: !?("[^"]*"|\d+)', self._metadata.get(number or "", ""))
            return found[1] if found else None

        location = next(iter(re.findall(r"!dbg !(\d+)", text)), None)
        file, number = (
            entry(entry(location, "file") or entry(entry(location, "scope"), "file"), "filename"),
            entry(location, "line"),
        )
        return f"{_plain(file).removeprefix('./')}:{number}" if file and number not in (None, "0") else None


def named(text: str) -> set[str]:
    """The functions and variables in it."""
    return set(map(_plain, re.findall(rf"@({NAME})", text)))


def callees(modules: Collection[Module], function: str) -> set[str]:
    """The other functions that it names, or that those do."""
    found, waiting = set[str](), [function]
    while waiting:
        name = waiting.pop()
        new = {own for module in modules for own in module.named.get(name, ())} - found
        waiting += new
        found |= new
    return found - {function}
