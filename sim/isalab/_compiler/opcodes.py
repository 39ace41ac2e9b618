"""Tells the engine's back end of an instruction set: each instruction's registers, and its class in the pipeline."""

import copy
import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from isalab import _boundary
from isalab._base.assembly import Assembly, Memory, Row, mask_of, members
from isalab._boundary import Dependence, Opcode, PipelineConfig, UopShape

FLAG, STATE = 126, 127
"""As registers."""
KINDS = {"word": 0, "pointer": 1, "count": 1, "flag": 2, "state": 3}
# Dependences are named by registers, and from these numbers on by registers as addresses, and by pieces of state.
_AS_ADDRESS, _PIECES = 64, 128
_BASE = 2
_LAST_CASE = 255
_POINTER_ARGUMENTS = 3


@functools.lru_cache(maxsize=1 << 12)
def operands(row: Row) -> tuple[Sequence[str], Sequence[str]]:
    """The outputs and the inputs that have a register, in the order of an instruction's registers."""
    outputs = [name for name in row.outputs if name not in row.state]
    return outputs, [name for name in row.inputs if name not in (*row.state, *row.immediates)]


class Opcodes:
    """Numbers opcodes and kinds of memory as they come. `version` is the engine's."""

    def __init__(
        self, version: str, assembly: Assembly, pipeline: PipelineConfig, fetch: int, classes: Sequence[str],
        pieces: Sequence[str],
    ) -> None:  # fmt: skip
        self.version = version
        self.assembly, self.pipeline, self.fetch, self.pieces = assembly, pipeline, fetch, list(pieces)
        self.classes = {name: at for at, name in enumerate(classes)}
        self.general = functools.reduce(int.__or__, assembly.tiers)
        self.memories: list[Memory] = []
        self._opcodes: list[Opcode] = []
        self._numbers: dict[Hashable, int] = {}
        self._described: dict[Hashable, tuple[str, Opcode]] = {}
        self._transfers: list[_boundary.Transfer] = []
        pair_copy, word = assembly.pair_copy, self.transfer(assembly.memory(assembly.word // 8, False))
        self.pair_copy = self.of_row(pair_copy) if pair_copy else None
        self.adjust = (self.of_row(assembly.advance(1, False)), self.of_row(assembly.advance(1, True)))
        plain = _boundary.ValueKind(width=1, registers=self.general, moves=(self.of_row(assembly.copy), word))
        pointer = plain
        if self.pair_copy is not None:
            moves = (
                self.pair_copy,
                self.transfer(assembly.memory(assembly.pointer_registers * assembly.word // 8, False)),
            )
            pointer = _boundary.ValueKind(width=assembly.pointer_registers, registers=assembly.pointers, moves=moves)
        fixed = (_boundary.ValueKind(width=1, registers=1 << register, moves=None) for register in (FLAG, STATE))
        self._kinds = [plain, pointer, *fixed]
        # The engine works out what it takes, since accesses may have moved the pointer already.
        self.advance = replace(assembly.advance(1, False), clobbers_flag=False)

    def copy(self) -> "Opcodes":
        """For one function, so that what the engine is told of it depends on no other."""
        own = copy.copy(self)
        own.memories, own._opcodes, own._transfers = list(self.memories), list(self._opcodes), list(self._transfers)
        own._numbers = dict(self._numbers)
        return own

    @functools.cached_property
    def _pairs(self) -> list[int]:
        """The first register of each pair that `Row.halves` may stand for. Those that are missed least come first."""
        assembly = self.assembly
        reaches = assembly.memory(assembly.word // 8, False).reaches
        scarce = functools.reduce(int.__or__, (reach.pointers for reach in reaches))
        scarce *= scarce.bit_count() < assembly.usual.bit_count() // 2
        busy = mask_of(assembly.incoming[:_POINTER_ARGUMENTS]) | assembly.by_call | scarce
        firsts = [own for tier in assembly.tiers for own in members(tier) if own % 2 == 0 and self.general >> own & 2]
        return sorted(firsts, key=lambda first: (busy >> first & 3 != 0, assembly.usual >> first & 3 != 3))

    def target(self) -> _boundary.Target:
        """Without the last classes and units if no opcode has them, which are those of custom instructions."""
        last = max(max(uop.timing, uop.before_load or 0) for opcode in self._opcodes for uop in opcode.uops)
        classes = self.pipeline.classes[: last + 1]
        units = self.pipeline.units[: 1 + max(max(own.unit, own.port.unit if own.port else 0) for own in classes)]
        return _boundary.Target(
            pipeline=structs.replace(self.pipeline, classes=classes, units=units),
            fetch=self.fetch,
            tiers=list(self.assembly.tiers),
            flag=FLAG,
            opcodes=self._opcodes,
            kinds=self._kinds,
            transfers=self._transfers,
            pair_copy=self.pair_copy,
            adjust=self.adjust,
        )

    def cycles(self, row: Row, case: int = _LAST_CASE) -> float:
        """For which it holds the pipeline up, with a little for the wait after it."""
        rules = [
            (own := self.pipeline.classes[self.classes[name]].cases)[min(case, len(own) - 1)] for name in row.timing
        ]
        return sum(rule.issue + (max(rule.interval, *rule.results[:2]) - rule.issue) / 50 for rule in rules)

    def _number(self, key: Hashable, opcode: Opcode) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._opcodes)
            self._opcodes.append(opcode)
        return self._numbers[key]

    def of_row(
        self, row: Row, commuting: Sequence[tuple[str, str]] = (), reads_state: bool = False, case: int = _LAST_CASE
    ) -> int:
        key = (row, reads_state, case, *commuting)
        if (number := self._numbers.get(key)) is None:
            if key not in self._described:
                opcode = self._opcode(row, commuting, reads_state, case)
                self._described[key] = repr(opcode), opcode
            number = self._numbers[key] = self._number(*self._described[key])
        return number

    def _opcode(self, row: Row, commuting: Sequence[tuple[str, str]], reads_state: bool, case: int) -> Opcode:
        assembly, (outputs, inputs) = self.assembly, operands(row)
        writes_state = any(name in row.state for name in row.outputs)
        first_input = len(outputs) + writes_state

        def allowed(name: str) -> int:
            if name in row.halves:
                return 1 << self._pairs[row.halves[name] // 2] + row.halves[name] % 2
            if name in row.pairs and name == row.address:
                return assembly.pointers
            return 1 << FLAG if name == row.flag else row.registers.get(name, assembly.usual)

        def result(name: str) -> int:
            return _BASE if name == row.address else int(name in row.late)

        def names(name: str, at: int, offset: int = 0) -> list[Dependence]:
            return [Dependence(register=at, offset=offset + half) for half in range(1 + (name in row.pairs))]

        def pieces(side: Sequence[str]) -> Mapping[str, Dependence]:
            return {n: Dependence(register=None, offset=_PIECES + self.pieces.index(n)) for n in side if n in row.state}

        def need(name: str) -> _boundary.Need:
            if name in row.shifted and not assembly.address_lags:
                return "early"
            return "at_issue" if row.address in (None, name) else "after_load"

        reads = [(own, need(name)) for name, own in pieces(row.inputs).items()]
        for at, name in enumerate(inputs, first_input):
            lags = name in (*row.shifted, row.address) and assembly.address_lags
            reads += [(own, need(name)) for own in names(name, at, _AS_ADDRESS * lags)]
        writes = [(own, int(name in row.late)) for name, own in pieces(row.outputs).items()]
        for at, name in enumerate(outputs):
            writes += [(own, result(name)) for own in names(name, at)]
            if assembly.address_lags and name != row.flag:
                writes += [
                    (own, _BASE if row.timing[-1] == "alu" else result(name)) for own in names(name, at, _AS_ADDRESS)
                ]
        uops = [
            UopShape(
                timing=self.classes[timing],
                case=case,
                before_load=None,
                access="load" if row.address else None,
                reads=reads if at == 0 else [],
                writes=writes if at == len(row.timing) - 1 else [],
            )
            for at, timing in enumerate(row.timing)
        ]
        return Opcode(
            results=[*map(allowed, outputs), *[1 << STATE] * writes_state],
            operands=[*map(allowed, inputs), *[1 << STATE] * reads_state],
            tied=[(at, inputs.index(name)) for at, name in enumerate(outputs) if name in inputs and name != row.flag],
            apart=[(outputs.index(output), inputs.index(other)) for output, other in row.apart],
            commuting=[(inputs.index(first), inputs.index(second)) for first, second in commuting],
            clobbers=mask_of([FLAG] * row.clobbers_flag),
            uops=uops,
        )

    def _access(self, memory: Memory, timing: str, stores: bool, is_based: bool, in_list: bool = False) -> int:
        lags, uops = self.assembly.address_lags, []
        pointer = [
            Dependence(register=1, offset=_AS_ADDRESS * lags + half) for half in range(self.assembly.pointer_registers)
        ]
        for half in range(memory.registers):
            data = [
                Dependence(register=0, offset=offset + half) for offset in (0, _AS_ADDRESS)[: 1 + (lags and not stores)]
            ]
            reads: list[tuple[Dependence, _boundary.Need]] = [(own, "at_issue") for own in pointer if is_based]
            reads += [(own, "late") for own in data if stores]
            followed = memory.before_load if not stores and not in_list else None
            shape = UopShape(
                timing=self.classes[timing],
                case=_LAST_CASE,
                before_load=None if followed is None else self.classes[followed],
                access="store" if stores else "load",
                reads=reads,
                writes=[(own, 0) for own in data if not stores],
            )
            uops.append(shape)
        opcode = Opcode(
            results=[], operands=[0] * (1 + is_based), tied=[], apart=[], commuting=[], clobbers=0, uops=uops
        )
        return self._number(repr(opcode), opcode)

    def store(self, transfer: int) -> int:
        return self._transfers[transfer].based[1]

    def spills(self, kind: int) -> Memory:
        moves = self._kinds[kind].moves
        assert moves
        return self.memories[moves[1]]

    def transfer(self, memory: Memory) -> int:
        if memory not in self.memories:
            based, direct = (
                (self._access(memory, memory.load, False, own), self._access(memory, memory.store, True, own))
                for own in (True, False)
            )
            listed = None
            if memory.lists:
                start, load, store = memory.lists
                each = (self._access(memory, load, False, True, True), self._access(memory, store, True, True, True))
                row = Row("", "", (), ("p",), (start,), shifted=("p",) * self.assembly.address_lags)
                listed = _boundary.TransferList(start=self.of_row(row), each=each)
            reaches = [
                _boundary.Reach(pointers=r.pointers, lowest=r.lowest, highest=r.highest, steps=r.steps)
                for r in memory.reaches
            ]
            self.memories.append(memory)
            self._transfers.append(
                _boundary.Transfer(
                    bytes=memory.bytes, data=memory.data, based=based, direct=direct, reaches=reaches, list=listed
                )
            )
        return self.memories.index(memory)
