"""Hands a function's instructions to the engine's back end, which orders them and gives them registers."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from isalab import _boundary
from isalab._base import engine
from isalab._base.assembly import Assembly, Frame, Memory, Row, mask_of, members
from isalab._compiler.opcodes import FLAG, KINDS, STATE, Opcodes
from isalab._compiler.selection import Selected, Selection
from isalab._compiler.words import Stored, Use, Word
from isalab._form.functions import Branch, Call, Function, Kernel, Place, Region, Return, Variable

# In instructions: how far off a variable's next use is taken to be, if that is not in the next block.
_LATER, _MUCH_LATER = 100, 1000
_NO_FRAME = Frame(0, 0, False, False, 0, 0)
_COMPUTED = {name: _boundary.ValueFacts(kind=kind, made_by=None, loaded=None) for name, kind in KINDS.items()}


class Rows:
    """An instruction set's rows that depend on a number, each made once."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.constant, self.address = functools.cache(assembly.constant), functools.cache(assembly.address)
        self.advance, self.element = functools.cache(assembly.advance), functools.cache(assembly.element)
        self.indexed_load = functools.cache(assembly.indexed_load)
        self.frame_address = assembly.frame_address(0, _NO_FRAME)

    def memory(self, region: Region) -> Memory:
        return self.assembly.memory(region.bytes, region.in_flash)


class AssemblyBackend:
    """For one function. Its small arrays lie at the bottom of the frame, where they need no pointer."""

    def __init__(self, rows: Rows, function: Function) -> None:
        self.rows, assembly = rows, rows.assembly
        self.pointers_are_words = assembly.pointer_registers == 1
        self.near: dict[Region, int] = {}
        self.far: list[Region] = []
        self.near_bytes = 0
        arrays = (region for region in function.regions if region.kind == "local" and (region.escapes or region.loaded))
        for region in sorted(arrays, key=self.bytes):
            if self.near_bytes + self.bytes(region) <= assembly.frame_reach // 2 and rows.memory(region).reaches_frame:
                self.near[region], self.near_bytes = self.near_bytes, self.near_bytes + self.bytes(region)
            else:
                self.far.append(region)

    def bytes(self, region: Region) -> int:
        size = self.rows.assembly.word // 8
        return -(-region.count * region.bytes // size) * size

    def advance(self, by: int, region: Region | None) -> Row:
        return self.rows.advance(by, False)

    def element(self, stride: int, region: Region) -> Row:
        return self.rows.element(stride)

    def shift(self, op: str, wraps_at: int | None = None) -> Row | None:
        return self.rows.assembly.wrapping_shifts[op, wraps_at] if wraps_at else self.rows.assembly.shifts.get(op)

    def opaque(self) -> None:
        return None

    def shuffle(self) -> Row | None:
        return self.rows.assembly.shuffle

    def indexed_load(self, region: Region) -> Row | None:
        return self.rows.indexed_load(region.bytes)

    def is_direct(self, region: Region) -> bool:
        return region in self.near or (self.rows.assembly.has_absolute_addresses and region.kind in ("table", "shared"))


@dataclass
class Allocated:
    lowered: "Lowered"
    blocks: list[_boundary.AllocatedBlock]

    @property
    def written(self) -> int:
        return functools.reduce(int.__or__, (block.written for block in self.blocks)) & self.lowered.opcodes.general

    @property
    def cycles(self) -> float:
        """Of one call, without its callees, its start and its end."""
        pairs = zip(self.lowered.selection.blocks, self.blocks, strict=True)
        return sum(own.block.weight * (done.cycles + 3 * isinstance(own.block.exit, Branch)) for own, done in pairs)


class Lowered:
    def __init__(self, selection: Selection, backend: AssemblyBackend, opcodes: Opcodes) -> None:
        self.selection, self.backend, self.opcodes = selection, backend, opcodes.copy()
        self.assembly, self.rows = opcodes.assembly, backend.rows
        self.words: list[Word | None] = []
        """By their numbers."""
        self._facts: list[_boundary.ValueFacts] = []
        self._value = functools.cache(self._number)
        self._origins: dict[Hashable, int] = {}
        self._variables: dict[Variable, range] = {}
        function = selection.function
        results = [block.exit.result for block in function.blocks if isinstance(block.exit, Call) and block.exit.result]
        for variable in (*function.parameters, *results, *(v for own in selection.blocks for v in own.ending.outputs)):
            self._add_variable(variable)
        self.variables = len(self._facts)
        self._blocks = [self._block(at, own) for at, own in enumerate(selection.blocks)]
        self.steps = sum(len(block.steps) for block in self._blocks)

    def _add_variable(self, variable: Variable) -> None:
        if variable not in self._variables:
            function = self.selection.function
            is_word = variable.kind == "number" or self.backend.pointers_are_words
            kind = "state" if variable in self.selection.in_state else "word" if is_word else "pointer"
            limbs = -(-variable.high.bit_length() // (function.kernel.limb or function.word))
            count = max(1, limbs) if (variable.kind, kind) == ("number", "word") else 1
            self._variables[variable] = range(len(self._facts), len(self._facts) + count)
            self._facts += [_COMPUTED[kind]] * count
            self.words += [None] * count

    def maker(self, word: Word) -> Row:
        """Of a constant, or of an address as far as that is known yet."""
        if word.op == "constant":
            return self.rows.address(str(word.number)) if word.kind == "count" else self.rows.constant(word.number)
        assert isinstance(word.source, Place)
        return self.rows.frame_address if word.source.region.kind == "local" else self.rows.address("0")

    def _location(self, place: Place, pointer: Word | None) -> _boundary.Location:
        return _boundary.Location(
            transfer=self.opcodes.transfer(self.rows.memory(place.region)),
            pointer=None if pointer is None else self._value(pointer),
            area=self.selection.function.regions.index(place.region),
            offset=place.displacement,
            key=place.offset,
            group=place.region.group,
            origin=self._origins.setdefault(place.origin, len(self._origins)),
        )

    def _number(self, word: Word) -> int:
        if isinstance(word.source, Variable):
            return self._variables[word.source][word.number]
        facts = _COMPUTED[word.kind]
        if word.op in ("constant", "address"):
            facts = replace(facts, made_by=self.opcodes.of_row(self.maker(word)))
        elif word.op == "load":
            assert isinstance(word.source, Place)
            place = self._location(word.source, word.operands[0] if word.operands else None)
            facts = replace(facts, loaded=(place, self._stored[word.number]))
        self._facts.append(facts)
        self.words.append(word)
        return len(self._facts) - 1

    def _step(self, item: Use | Stored) -> _boundary.Step:
        value = self._value
        if isinstance(item, Stored):
            place = self._location(item.place, item.pointer)
            opcode = self.opcodes.store(place.transfer)
            return _boundary.Step(
                opcode=opcode, results=[], operands=[value(item.value)], stores=place, advances=None, placed=True
            )
        row, inputs = item.pattern.row, item.inputs
        case = self.assembly.case(inputs[row.inputs.index(row.early_out)].high.bit_length()) if row.early_out else 255
        if row.immediates:
            inputs = [
                word for at, word in enumerate(inputs) if word.kind == "state" or row.inputs[at] not in row.immediates
            ]
        if item.advances is not None:
            row = self.opcodes.advance
        commuting = () if item.advances is not None or item.purpose == "" else item.pattern.commuting
        return _boundary.Step(
            opcode=self.opcodes.of_row(row, commuting, bool(inputs) and inputs[-1].kind == "state", case),
            results=[*map(value, item.outputs)],
            operands=[*map(value, inputs)],
            stores=None,
            advances=item.advances,
            placed=item.placed,
        )

    def slot_memory(self, slot: int) -> Memory:
        return self.opcodes.spills(self._facts[slot if slot < self.variables else slot - self.variables].kind)

    def _distance(self, at: int, variable: Variable) -> int:
        blocks, exit = self.selection.function.blocks, self.selection.function.blocks[at].exit
        start = exit.target if isinstance(exit, Branch) and exit.target <= at else at + 1
        for steps, block in enumerate(blocks[start : start + 4]):
            if variable in block.advances or variable in block.leaves.values():
                return _LATER * steps
        return _MUCH_LATER

    def compared(self, own: Selected) -> list[Word]:
        """The operands of its branch that need a register."""
        first, *others = own.ending.takes
        if first.kind in ("flag", "count") or (others[0].known is not None and self._takes_constant(own)):
            return [first]
        return own.ending.takes

    def _takes_constant(self, own: Selected) -> bool:
        assert isinstance(own.block.exit, Branch)
        known = own.ending.takes[1].number
        return self.assembly.compares_with(known) or (known == 0 and own.block.exit.condition.relation == "equal")

    def _block(self, at: int, own: Selected) -> _boundary.BasicBlock:
        assembly, exit = self.assembly, own.block.exit
        self._stored = [0, *(position + 1 for position, item in enumerate(own.items) if isinstance(item, Stored))]
        steps, live_out = [self._step(item) for item in own.items], []
        for variable in own.live:
            numbers, distance = self._variables[variable], self._distance(at, variable)
            values = list(map(self._value, own.ending.outputs[variable])) if variable in own.ending.outputs else numbers
            live_out += [
                _boundary.LiveOut(variable=n, value=v, distance=distance) for n, v in zip(numbers, values, strict=True)
            ]
        takes, gives = own.ending.takes, []
        if isinstance(exit, Branch):
            takes = self.compared(own)
            masks = [{"flag": 1 << FLAG, "count": assembly.counters}.get(word.kind, assembly.usual) for word in takes]
        elif isinstance(exit, Return) and exit.in_any_registers:
            masks = [mask_of(filter(assembly.constraint, members(assembly.inline_registers)))] * len(takes)
        else:
            masks = [
                1 << register
                for register in (assembly.outgoing if isinstance(exit, Call) else assembly.incoming)[: len(takes)]
            ]
        if isinstance(exit, Call) and exit.result:
            gives = [(self._variables[exit.result][0], assembly.outgoing[0])]
        return _boundary.BasicBlock(
            steps=steps,
            weight=own.block.weight,
            live_out=live_out,
            takes=list(zip(map(self._value, takes), masks, strict=True)),
            clobbers=0,
            gives=gives,
            branches_to=exit.target if isinstance(exit, Branch) else None,
        )

    def allocate(
        self, registers: int, budget: int, clobbers: Callable[[Kernel], int], arguments: Sequence[int] | None = None
    ) -> Allocated | None:
        """None if the registers are too few."""
        function, blocks = self.selection.function, list(self._blocks)
        for at, block in enumerate(function.blocks):
            if isinstance(block.exit, Call):
                given = sum(1 << register for _, register in blocks[at].gives)
                blocks[at] = replace(blocks[at], clobbers=clobbers(block.exit.kernel) | given | 1 << FLAG | 1 << STATE)
        pairs = zip(function.parameters, arguments or self.assembly.incoming, strict=False)
        routine = _boundary.Routine(
            values=self._facts,
            variables=self.variables,
            parameters=[(self._variables[variable][0], register) for variable, register in pairs],
            registers=registers | 1 << FLAG | 1 << STATE,
            blocks=blocks,
            budget=budget,
        )
        done = engine.allocate(self.opcodes.target(), routine, self.opcodes.version)
        return None if done is None else Allocated(self, done)
