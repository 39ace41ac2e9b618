"""Compiles kernels for one machine. Of the ways to build a function, it keeps the fastest on the pipeline."""

import functools
import itertools
import os
import pkgutil
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import json, structs

from isalab._base import cache
from isalab._base.architectures import Architecture
from isalab._base.assembly import Assembly, Frame, members
from isalab._base.errors import UnsuitableError
from isalab._boundary import PipelineConfig
from isalab._compiler import bundles, c_text, lanes, patterns, printing
from isalab._compiler.lowering import Allocated, AssemblyBackend, Lowered, Rows
from isalab._compiler.opcodes import Opcodes
from isalab._compiler.printing import Line, Printer
from isalab._compiler.repertoire import Repertoire, Use
from isalab._compiler.selection import Selection, select
from isalab._compiler.tuning import SHORT, Attempt, Tuning, Verdict, Way
from isalab._compiler.words import UnfitError
from isalab._ext.definition import Instruction
from isalab._form.code import Code
from isalab._form.functions import Call, Choices, Function, Kernel

ASSEMBLY = "kernels.S"
FROM_C = "_from_c"
"""Ends the name of the entry that C takes to a function with a private convention."""
# The search's tries: for each instruction, and the most for a function.
_TRIES, _MAX_TRIES = 120, 24_000
# What a function of C is taken to cost, and how many calls deep the kernels that it calls may go.
_FOREIGN_CYCLES, _FOREIGN_HEIGHT = 100, 4
_VERY_SHORT, _BRIEF_TRIES = 48, 10

T = TypeVar("T")


@functools.cache
def _rows(assembly: str, architecture: str) -> tuple[Rows, Sequence[patterns.Pattern]]:
    own: Assembly = pkgutil.resolve_name(assembly)(architecture)
    return Rows(own), [patterns.of_row(row, own.word) for row in own.rows()]


class Instructions:
    """Those of one core, its own and the custom ones. `version` tells this compiler from any other, and `machine`
    stands for all the other arguments."""

    def __init__(
        self,
        version: str,
        machine: str,
        architecture: Architecture,
        customs: Sequence[Instruction],
        pipeline: PipelineConfig,
        fetch: int,
        classes: Sequence[str],
        use: Use,
    ) -> None:
        self.key = version, machine
        self.rows, own = _rows(architecture.assembly, architecture.name)
        self.in_lockstep = bool(architecture.cores)
        if self.in_lockstep:
            # A function is one core's.
            pipeline = structs.replace(pipeline, fetch_width=1, issue_width=1, commit_width=1)
        if architecture.lanes > 1:
            customs = list(filter(None, (lanes.in_each(custom, architecture.lanes) for custom in customs)))
        self.assembly, self.customs, self.use, self.lock = self.rows.assembly, customs, use, threading.RLock()
        self.serves, self.compares = architecture.serves, not architecture.has_flag
        pieces = dict.fromkeys(operand.name for custom in customs for operand in custom.state)
        self.opcodes, described = Opcodes(version, self.assembly, pipeline, fetch, classes, list(pieces)), {}
        for custom in customs:
            text = f"ext_{custom.name} {', '.join(f'{{{operand.name}}}' for operand in custom.fields)}".strip()
            described[custom] = patterns.of_instruction(custom, text, self.opcodes.general, in_c=False)
        self.repertoire = Repertoire(own, described, self.assembly.word, use, self.opcodes.cycles)


class Built(NamedTuple):
    kernel: Kernel
    uses: Counter[tuple[str, str]]
    """How often each custom instruction stands in it, by what it does there."""
    fitted: set[str]
    selection: Selection


@dataclass
class Program:
    units: dict[str, str] = field(default_factory=dict)
    """By file name. They lack the definitions of intrinsics and of kernel operations."""
    entries: dict[Kernel, str] = field(default_factory=dict)
    """The name by which C calls each."""
    functions: list[Built] = field(default_factory=list)
    reached: list[Kernel] = field(default_factory=list)
    """With those that are only inlined."""
    foreign: list[Kernel] = field(default_factory=list)
    """The functions of C that they call."""
    lines: list[Line] = field(default_factory=list)
    """Those of the assembly. Each has its own function before those that are inlined there."""


class Compiler:
    """`replaced` names the functions that the user gives. `software` gives the compiler with no custom instruction."""

    def __init__(
        self, instructions: Instructions, word: int, in_c: bool, unroll: int, replaced: frozenset[str],
        software: Callable[[], "Compiler"],
    ) -> None:  # fmt: skip
        self._software = software
        self.instructions, self.assembly, self.in_c, self.replaced = instructions, instructions.assembly, in_c, replaced
        self.word, self.unroll, self.repertoire = word, unroll, instructions.repertoire
        self.registers = self.assembly.usual.bit_count() - (3 if self.assembly.pointer_registers == 1 else 9)
        self.has_barrel_shifter, self.register_bits = self.assembly.has_barrel_shifter, self.assembly.word
        self.lanes, self.selector = self.assembly.lanes, self.assembly.selector
        self.shifts_by_register = in_c or bool(self.assembly.shifts)
        self.wrapping_shifts: Collection[tuple[str, int]] = () if in_c else self.assembly.wrapping_shifts
        if in_c:
            native, kernels = instructions.serves * (word == self.assembly.word), instructions.repertoire.kernels
            self.repertoire = c_text.repertoire(instructions.customs, kernels, native, word, instructions.use)
        self.compares = not in_c and instructions.compares
        self.cycles = functools.cache(self._cycles)
        self._printed = functools.cache(self._print)
        self._first: dict[Kernel, Attempt] = {}
        self._verdicts: dict[Kernel, Verdict] = {}
        self._finalists: dict[Kernel, list[Attempt]] = {}
        """The best way to build each, and then its rivals."""
        self._allocated: dict[tuple[Kernel, bool, bool], Allocated] = {}

    # What a kernel may ask

    def _cycles(self, operation: str) -> float | None:
        if operation.endswith("acc_mac") and not self.repertoire.accumulator_bits(
            "binary" if "gf2" in operation else "integer"
        ):
            return None
        return (self.instructions.repertoire if operation.startswith("mul") else self.repertoire).least_cycles(
            operation
        )

    def does(self, operation: str, choices: Choices) -> bool:
        barred = cast(frozenset[str], choices.made.get("without", frozenset()))
        return any(not own.customs & barred and own.is_proved for own in self.repertoire.recipes(operation))

    def replacement(self, kernel: Kernel) -> Kernel | None:
        return replace(kernel, build=None, options=()) if kernel.name in self.replaced else None

    def choices(self, kernel: Kernel) -> Choices:
        verdict = self._verdict(kernel)
        return Choices(dict(verdict.way), dict(verdict.offered))

    # Trying the choices

    def _remembered(self, question: str, kernel: Kernel, answer: Callable[[], T], kind: Any) -> T:
        """Programs have many kernels in common, so what has been found out about one is kept for every process."""
        key = (self.instructions.key, self.word, self.in_c, self.unroll, sorted(self.replaced), question, kernel)
        data = cache.cached("kernels", key, lambda: json.encode(answer()), gives_way=False)
        return cast(T, json.decode(data, type=kind))

    def _attempt(self, kernel: Kernel, way: Way) -> Attempt:
        if not way and kernel in self._first:
            return self._first.pop(kernel)
        choices = Choices(dict(way))
        function = Code.build(kernel, self, choices)
        if self.in_c:
            return Attempt(choices, select(function, choices, self.repertoire, c_text.CBackend()))
        backend = AssemblyBackend(self.instructions.rows, function)
        selection = select(function, choices, self.repertoire, backend)
        return Attempt(choices, selection, Lowered(selection, backend, self.instructions.opcodes))

    def estimate(self, kernel: Kernel) -> float:
        """Its cycles with its first choices, which is far less work than its best."""

        def answer() -> float:
            try:
                self._first[kernel] = self._attempt(kernel, {})
                return self._hasty_cycles(self._first[kernel])
            except UnfitError:
                return 0

        with self.instructions.lock:
            return self._remembered("estimate", kernel, answer, float)

    def _first_allocation(self, attempt: Attempt) -> Allocated:
        assert attempt.lowered
        attempt.allocated = attempt.allocated or attempt.lowered.allocate(
            self.instructions.opcodes.general, 0, self._clobbers(False)
        )
        if attempt.allocated is None:
            raise UnfitError("the core has too few registers")
        return attempt.allocated

    def _hasty_cycles(self, attempt: Attempt) -> float:
        return self._whole_cycles(self._first_allocation(attempt))

    def _whole_cycles(self, allocated: Allocated, is_public: bool = False) -> float:
        function = allocated.lowered.selection.function
        cycles = allocated.cycles + self.assembly.frame_cycles(self._frame(allocated, is_public, False))
        for block in function.blocks:
            if isinstance(block.exit, Call):
                callee = block.exit.kernel
                cycles += block.weight * (
                    self._whole_cycles(self._allocate(callee, False, False)) if callee.build else _FOREIGN_CYCLES
                )
        return cycles

    def _best_way(self, kernel: Kernel, rival: float) -> Way | None:
        """None if it cannot be compiled, or if it has no parts that could be faster and loses to the `rival` cycles."""

        def answer() -> tuple[float, bool] | None:
            try:
                function, cycles = self._function(kernel), self._hasty_cycles(self._best(kernel))
            except (UnfitError, UnsuitableError):
                return None
            return cycles, bool(function.inlined[1:] or self._callees(function))

        with self.instructions.lock:
            found = self._remembered("best", kernel, answer, tuple[float, bool] | None)
            return self._verdict(kernel).way if found and (found[1] or found[0] <= rival) else None

    def _verdict(self, kernel: Kernel) -> Verdict:
        def answer() -> Verdict:
            tuning = Tuning(functools.partial(self._attempt, kernel), None if self.in_c else self._hasty_cycles)
            tuning.descend()
            if self.instructions.use == "where-faster" and not self.in_c:
                has_state = {name: bool(own.row.state) for name, own in self.repertoire.customs.items()}
                tuning.leave_out(has_state, lambda rival: self._software()._best_way(kernel, rival))
            self._finalists[kernel] = tuning.finalists()
            return tuning.verdict()

        if kernel not in self._verdicts:
            self._verdicts[kernel] = self._remembered("verdict", kernel, answer, Verdict)
        if failure := self._verdicts[kernel].failure:
            raise UnsuitableError(f"{kernel.name} cannot be compiled for this core: {failure}")
        return self._verdicts[kernel]

    def _best(self, kernel: Kernel) -> Attempt:
        verdict = self._verdict(kernel)
        if kernel not in self._finalists:
            self._finalists[kernel] = [self._attempt(kernel, way) for way in (verdict.way, *verdict.rivals)]
        return self._finalists[kernel][0]

    def _function(self, kernel: Kernel) -> Function:
        return self._best(kernel).selection.function

    # Calls

    def is_public(self, kernel: Kernel) -> bool:
        """As a callee."""
        return kernel.build is None or not self.assembly.has_private_calls

    def _clobbers(self, searches: bool) -> "functools._lru_cache_wrapper[int]":
        @functools.cache
        def clobbers(callee: Kernel) -> int:
            if self.is_public(callee):
                return self.assembly.volatile
            return self._frame(self._allocate(callee, False, searches), False, searches).written | self.assembly.by_call

        return clobbers

    @staticmethod
    def _callees(function: Function) -> list[Kernel]:
        return list(dict.fromkeys(block.exit.kernel for block in function.blocks if isinstance(block.exit, Call)))

    def _height(self, kernel: Kernel) -> int:
        if kernel.build is None:
            return _FOREIGN_HEIGHT
        return max((self._height(callee) + 1 for callee in self._callees(self._function(kernel))), default=0)

    def _frame(self, allocated: Allocated, is_public: bool, searches: bool) -> Frame:
        function = allocated.lowered.selection.function
        callees = self._callees(function)
        written = functools.reduce(int.__or__, map(self._clobbers(searches), callees), allocated.written)
        height = max((self._height(callee) + 1 for callee in callees), default=0)
        return Frame(0, written, bool(callees), is_public, len(function.parameters), height)

    def _with_fewer_registers(self, attempt: Attempt, is_public: bool) -> tuple[Allocated, int]:
        """Fewer are fewer to save. Gives those that it may then use."""
        best, registers = self._first_allocation(attempt), self.instructions.opcodes.general
        frame, assembly, lowered = self._frame(best, is_public, False), self.assembly, best.lowered
        if frame.calls or min(best.cycles, lowered.steps) >= SHORT:
            return best, registers
        saved = assembly.saved(whole := replace(frame, written=registers))
        # One that a private function has to save too holds the return address, and is restored by the return.
        link = assembly.saved(replace(whole, is_public=False))
        costly = [own for part in (link, ~link) for tier in assembly.tiers for own in members(tier & saved & part)]
        # With few registers a first order has waits, of which even a brief search rids a very short function.
        budget = _BRIEF_TRIES * lowered.steps * (lowered.steps < _VERY_SHORT and bool(saved & best.written))
        best = (lowered.allocate(registers, budget, self._clobbers(False)) if budget else None) or best
        fewer, misses = registers, 0
        for register in reversed(costly):
            fewer &= ~(1 << register)
            if register in assembly.incoming[: frame.arguments] or misses > 2:
                break
            other = lowered.allocate(fewer, budget, self._clobbers(False)) if best.written >> register & 1 else best
            is_better = other and self._whole_cycles(other, is_public) <= self._whole_cycles(best, is_public)
            best, registers, misses = (other, fewer, 0) if other and is_better else (best, registers, misses + 1)
        return best, registers

    def _allocate(self, kernel: Kernel, is_public: bool, searches: bool) -> Allocated:
        if (key := (kernel, is_public, searches)) not in self._allocated:
            try:
                best, registers = self._first_allocation(self._best(kernel)), self.instructions.opcodes.general
            except UnfitError as reason:
                raise UnsuitableError(f"{kernel.name} cannot be compiled for this core: {reason}") from None
            is_leaf = not self._callees(self._function(kernel))
            if searches:
                finalists = self._finalists[kernel][: None if is_leaf else 1]
                ways = (self._with_fewer_registers(own, is_public) for own in finalists)
                first, registers = min(ways, key=lambda way: self._whole_cycles(way[0], is_public))
                budget = min(_TRIES * first.lowered.steps, _MAX_TRIES)
                tries = (first.lowered.allocate(registers, own, self._clobbers(True)) for own in (budget, 0))
                best = next(filter(None, tries))
                if is_leaf:
                    best = min(best, first, key=lambda own: self._whole_cycles(own, is_public))
            self._allocated[key] = best
        return self._allocated[key]

    # Programs

    def program(self, called: Iterable[Kernel], searches: bool) -> Program:
        """The kernels that C calls, with those that they call. Without `searches`, the code is made in haste."""
        with self.instructions.lock:
            from_c = [kernel for kernel in called if kernel.build and not self.replacement(kernel)]
            kernels, below = list(from_c), set[Kernel]()
            for kernel in kernels:
                callees = [callee for callee in self._callees(self._function(kernel)) if callee.build]
                kernels += [callee for callee in callees if callee not in kernels]
                below.update(callees)
            names = Counter(kernel.name for kernel in kernels)
            assert max(names.values(), default=0) <= 1, f"two kernels are called {names.most_common(1)[0][0]}"
            program = Program(entries={kernel: kernel.name for kernel in from_c})
            functions = [self._function(kernel) for kernel in kernels]
            program.reached = list(dict.fromkeys(kernel for function in functions for kernel in function.inlined))
            program.foreign = [own for function in functions for own in self._callees(function) if not own.build]
            if self.in_c:
                program.functions = [self._built(kernel, self._best(kernel).selection) for kernel in kernels]
                program.units = {f"{own.kernel.name}.c": c_text.function(own.selection) for own in program.functions}
            elif kernels:
                self._assemble(program, kernels, {kernel for kernel in below if not self.is_public(kernel)}, searches)
            return program

    def _built(self, kernel: Kernel, selection: Selection) -> Built:
        return Built(kernel, selection.customs(), self._verdict(kernel).fitted, selection)

    def _printer(self, kernel: Kernel, is_public: bool, searches: bool) -> Printer:
        allocated = self._allocate(kernel, is_public, searches)
        return Printer(allocated, self._frame(allocated, is_public, searches), self.is_public)

    def _print(self, kernel: Kernel, is_public: bool, searches: bool) -> tuple[Frame, list[Line]]:
        printer = self._printer(kernel, is_public, searches)
        if self.instructions.in_lockstep:
            return printer.frame, []
        lines = printing.function(kernel.name, printer.body(), printer.frame, self.assembly)
        return printer.frame, [Line(text, (kernel, *inlined), purpose) for text, inlined, purpose in lines]

    def _search(self, kernels: Sequence[Kernel], private: set[Kernel]) -> None:
        """Side by side. A search depends on nothing but those of the function's callees, so they start first."""
        callees = {kernel: self._callees(self._function(kernel)) for kernel in kernels}
        called, searches = {*itertools.chain(*callees.values())}, dict[Kernel, Future[Allocated]]()

        def search(kernel: Kernel) -> Allocated:
            wait(searches[callee] for callee in callees[kernel] if callee.build)
            return self._allocate(kernel, kernel not in private, True)

        def rank(kernel: Kernel) -> tuple[int, bool, int]:
            return self._height(kernel), kernel not in called, -self._allocate(kernel, False, False).lowered.steps

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for kernel in sorted(kernels, key=rank):
                searches[kernel] = pool.submit(search, kernel)
        for own in searches.values():
            own.result()

    def _assemble(self, program: Program, kernels: Sequence[Kernel], private: set[Kernel], searches: bool) -> None:
        assembly, tables, frames = self.assembly, dict[str, list[str]](), list[Frame]()
        lines = [Line(f"    {text}") for text in assembly.preamble] + [Line("")]
        if searches:
            self._search(kernels, private)
        if self.instructions.in_lockstep:
            printers = [self._printer(kernel, True, searches) for kernel in kernels]
            lines += map(Line, assembly.lockstep(bundles.of(printers)))
        for kernel in kernels:
            own, text = self._printed(kernel, kernel not in private, searches)
            lines += text
            if kernel in private and kernel in program.entries:
                program.entries[kernel] += FROM_C
                frame = replace(own, bytes=0, written=own.written | assembly.by_call, calls=True, is_public=True)
                entry = printing.function(
                    program.entries[kernel], [Line(assembly.call(kernel.name, False))], frame, assembly
                )
                lines += [Line(line.text, (replace(kernel, name=program.entries[kernel]),)) for line in entry]
            frames.append(own)
            selection = self._allocate(kernel, kernel not in private, searches).lowered.selection
            program.functions.append(self._built(kernel, selection))
            for region in selection.function.regions:
                if region.kind == "shared" or (region.kind == "table" and (region.escapes or region.loaded)):
                    tables[printing.symbol(region)] = printing.data(region, assembly)
        program.lines = lines
        program.units = {
            ASSEMBLY: "\n".join(
                [
                    *(line.text for line in lines),
                    *itertools.chain(*tables.values()),
                    *assembly.shared_frames(frames),
                    "",
                ]
            )
        }
