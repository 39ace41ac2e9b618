"""Prints an allocated function as assembly."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from isalab._base import cache
from isalab._base.assembly import Assembly, Constant, Frame, Relation, Row
from isalab._base.errors import TooLargeError
from isalab._boundary import Emitted
from isalab._compiler.lowering import Allocated
from isalab._compiler.opcodes import STATE, operands
from isalab._compiler.recipes import plain_inputs
from isalab._compiler.words import Stored, Use, Word
from isalab._form.functions import Branch, Call, Kernel, Place, Region

_DIRECTIVES = {1: ".byte", 2: ".2byte", 4: ".4byte", 8: ".8byte", 16: ".octa"}


class Line(NamedTuple):
    text: str
    """One or more instructions, or a label."""
    inlined: tuple[Kernel, ...] = ()
    purpose: str = ""
    """For a profile: the kernel operation that it helps to carry out, or what else it does."""


def _purpose(line: Emitted, items: Sequence[Use | Stored]) -> str:
    if line.action == "step" and isinstance(use := items[line.subject], Use):
        return f"{use.purpose} {use.op}".strip()
    return {"load": "load", "store": "store", "spill": "spill", "reload": "spill"}.get(line.action, "")


def symbol(region: Region, offset: int = 0) -> str:
    """Of a table, or of a shared array."""
    name = f"table_{cache.digest(region.entries, region.bytes, region.in_flash)[:8]}"
    return (name if region.kind == "table" else region.name) + f"{offset:+}" * bool(offset)


def data(region: Region, assembly: Assembly) -> list[str]:
    name, section = symbol(region), assembly.flash_section if region.in_flash else ".rodata"
    if region.kind == "shared":
        size, head = region.count * region.bytes, [f'    .section .bss.{name}, "aw"', f"    .balign {region.bytes}"]
        return [*head, f"{name}:", f"    .skip {size}", f"    .size {name}, {size}", ""]
    rows = (", ".join(map(hex, region.entries[at : at + 8])) for at in range(0, len(region.entries), 8))
    head = [f'    .section {section}.{name}, "a"', f"    .balign {region.bytes}", f"{name}:"]
    return [*head, *(f"    {_DIRECTIVES[region.bytes]} {row}" for row in rows), ""]


def constant(value: int, word: int) -> Constant:
    own, mask = Constant(value), (1 << word) - 1
    own.negated, own.inverted, own.width = -value & mask, value ^ mask, value.bit_length()
    return own


def instruction(use: Use, registers: Sequence[str], word: int) -> str:
    """`registers` has its results and then its operands."""
    row, (outputs, inputs) = use.pattern.row, operands(use.pattern.row)
    names = dict[str, object](zip(inputs, registers[len(use.outputs) :], strict=False))
    names.update(zip(outputs, registers, strict=False))
    if row.immediates:
        given = zip(plain_inputs(use.pattern), use.inputs, strict=False)
        names = {name: constant(own.number, word) for name, own in given if name in row.immediates} | names
    return row.text.format_map(names)


class Printer:
    def __init__(self, allocated: Allocated, frame: Frame, is_public: Callable[[Kernel], bool]) -> None:
        """`frame` has yet to get its size."""
        self.allocated, self.lowered, self.assembly = allocated, allocated.lowered, allocated.lowered.assembly
        self.function, self.is_public = self.lowered.selection.function, is_public
        backend = self.lowered.backend
        self.slots, size = self._slots(backend.near_bytes)
        if size > self.assembly.frame_reach:
            raise TooLargeError(f"{self.function.kernel.name} spills more than the core reaches; lower `unroll`")
        self.arrays = dict(backend.near)
        for region in backend.far:
            self.arrays[region], size = size, size + backend.bytes(region)
        self.frame = replace(frame, bytes=size)
        self._names = [self.register(number) for number in range(STATE + 1)]

    def _slots(self, start: int) -> tuple[Mapping[int, int], int]:
        """Slots that are never in use together share their bytes. A variable's is in use throughout its loops."""
        spans, sizes, ends, position = dict[int, tuple[int, int]](), dict[int, int](), list[int](), 0
        for block in self.allocated.blocks:
            for position, line in enumerate(block.lines, ends[-1] if ends else 0):
                if line.action in ("spill", "reload"):
                    spans[line.subject] = spans.get(line.subject, (position, 0))[0], position
                    sizes[line.subject] = self.lowered.slot_memory(line.subject).bytes
            ends.append((ends[-1] if ends else 0) + len(block.lines))
        exits = ((at, block.exit) for at, block in enumerate(self.function.blocks))
        loops = [
            (ends[exit.target - 1], ends[at]) for at, exit in exits if isinstance(exit, Branch) and exit.target <= at
        ]
        for slot in (slot for slot in spans if slot < self.lowered.variables):
            for first, last in loops:
                if spans[slot][0] < last and first <= spans[slot][1]:
                    spans[slot] = min(first, spans[slot][0]), max(last, spans[slot][1])
        offsets, taken, end = {}, list[tuple[int, int, int]](), start
        for slot in sorted(spans, key=spans.__getitem__):
            free = next((own for own in taken if own[0] < spans[slot][0] and own[1] == sizes[slot]), None)
            if free:
                taken.remove(free)
            offsets[slot], end = (free[2], end) if free else (end, end + sizes[slot])
            taken.append((spans[slot][1], sizes[slot], offsets[slot]))
        return offsets, end

    def register(self, number: int) -> str:
        return self.assembly.register(number, self.frame) if number < len(self.assembly.names) else ""

    def _made(self, word: Word) -> Row:
        if not isinstance(word.source, Place):
            return self.lowered.maker(word)
        region, offset = word.source.region, word.source.offset
        if region.kind == "local":
            return self.assembly.frame_address(self.arrays[region] + offset, self.frame)
        return self.assembly.address(symbol(region, offset))

    def text(self, line: Emitted, items: Sequence[Use | Stored]) -> str:
        assembly, lowered, registers = self.assembly, self.lowered, [self._names[own] for own in line.registers]
        match line.action:
            case "step":
                use = items[line.subject]
                assert isinstance(use, Use)
                return instruction(use, registers, assembly.word)
            case "make":
                word = lowered.words[line.subject]
                assert word
                return self._made(word).text.format(r=registers[0])
            case "copy":
                row = assembly.pair_copy if line.opcode == lowered.opcodes.pair_copy else None
                return (row or assembly.copy).text.format(r=registers[0], a=registers[1])
            case "adjust":
                return lowered.rows.advance(line.offset, line.opcode != lowered.opcodes.adjust[0]).text.format(
                    p=registers[0]
                )
            case "spill" | "reload":
                memory, pointer, offset = lowered.slot_memory(line.subject), None, self.slots[line.subject]
            case _:
                region = self.function.regions[line.subject]
                memory, pointer = lowered.rows.memory(region), line.registers[1] if line.registers[1:] else None
                if line.steps:
                    return assembly.stepping_access(
                        memory, line.action == "store", line.registers[0], line.registers[1], line.offset < 0
                    )
                if pointer is None and region.kind != "local":
                    place = symbol(region, line.offset)
                    return assembly.absolute_access(memory, line.action == "store", line.registers[0], place)
                offset = line.offset + (self.arrays[region] if pointer is None else 0)
        return assembly.access(
            memory, line.action in ("store", "spill"), line.registers[0], pointer, offset, self.frame
        )

    def _block(self, at: int) -> Iterator[Line]:
        items, lines = self.lowered.selection.blocks[at].items, iter(self.allocated.blocks[at].lines)
        for line in lines:
            inlined = items[line.step].part.kernels[1:] if items else ()
            if line.action == "list":
                listed = [next(lines) for _ in range(line.subject)]
                data = [own.registers[0] for own in listed]
                text = self.assembly.access_list(listed[0].action == "store", data, line.registers[0])
                yield Line(text, inlined, _purpose(listed[0], items))
            else:
                yield Line(self.text(line, items), inlined, _purpose(line, items))

    def _exit(self, at: int, span: int) -> str:
        own, taken = self.lowered.selection.blocks[at], self.allocated.blocks[at].taken
        if isinstance(exit := own.block.exit, Call):
            return self.assembly.call(exit.kernel.name, self.is_public(exit.kernel))
        assert isinstance(exit, Branch)
        first, holds = own.ending.takes[0], exit.condition.holds
        relation: Relation = exit.condition.relation
        compared: list[str | int] = [self.register(number) for number in taken]
        if first.kind == "flag":
            relation, holds, compared = "flag", holds == first.inverted, []
        elif first.kind == "count":
            relation = "count"
        elif len(taken) == 1:
            compared.append(own.ending.takes[1].number)
        return self.assembly.branch(relation, holds, compared, self._label(exit.target), span)

    def _label(self, at: int) -> str:
        return f".L{self.function.kernel.name}_{at}"

    def body(self) -> list[Line]:
        blocks = [list(self._block(at)) for at in range(len(self.function.blocks))]
        # With room for its branch, and for literals.
        sizes = [
            16
            + sum(line.text.count("; ") + 1 + 5 * (", =" in line.text) + line.text.startswith("ext_") for line in own)
            for own in blocks
        ]
        targets = {block.exit.target for block in self.function.blocks if isinstance(block.exit, Branch)}
        lines = []
        for at, block in enumerate(self.function.blocks):
            lines += [Line(f"{self._label(at)}:")] * (at in targets) + blocks[at]
            if isinstance(block.exit, Branch | Call):
                target = block.exit.target if isinstance(block.exit, Branch) else at
                span = sum(sizes[at + 1 : target] if target > at else sizes[target : at + 1])
                lines.append(Line(self._exit(at, span), block.exit_part.kernels[1:] if block.exit_part else ()))
        return lines


def _with_pools(lines: Sequence[Line], assembly: Assembly) -> Iterator[Line]:
    since = None
    for line in lines:
        if assembly.literal_reach and since is not None and since > assembly.literal_reach:
            yield Line(f"{assembly.jump('9f')}; .ltorg; 9:", line.inlined)
            since = None
        yield line
        if since is not None or ", =" in line.text:
            since = (
                (since or 0)
                + line.text.count("; ")
                + 1
                + 2 * (", =" in line.text)
                + line.text.startswith(("ext_", "bl"))
            )
    if since is not None and assembly.literal_reach:
        yield Line(".ltorg")


def function(name: str, body: Sequence[Line], frame: Frame, assembly: Assembly) -> list[Line]:
    """A line for each instruction, with its start and its end."""
    whole = _with_pools([*map(Line, assembly.enter(frame)), *body, *map(Line, assembly.leave(frame))], assembly)
    single = [Line(text, inlined, purpose) for texts, inlined, purpose in whole for text in texts.split("; ")]
    texts = assembly.finish([line.text for line in single])
    lines = [
        Line(f'    .section .text.{name}, "ax"'),
        Line(f"    .balign {assembly.alignment}"),
        Line(f"    .global {name}"),
    ]
    lines += [Line(f"    .type {name}, %function"), Line(f"{name}:")]
    present: tuple[Kernel, ...] = ()
    for text, (_, inlined, purpose) in zip(texts, single, strict=True):
        note = f" /* {inlined[-1].name if inlined else name} */" if inlined != present and text else ""
        present = inlined if note else present
        lines += [Line(text if text.endswith(":") else f"    {text}{note}", inlined, purpose)] * bool(text)
    return [*lines, Line(f"    .size {name}, . - {name}"), Line("")]
