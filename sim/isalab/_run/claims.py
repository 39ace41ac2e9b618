"""Tests what a manifest's `[computes]` says of a function, and finds out how that function takes its operands."""

import contextlib
import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isalab._base.errors import InputError, RunError, unknown
from isalab._build import generator
from isalab._build.own_code import Sources
from isalab._compiler import recipes
from isalab._compiler.operations import Operation, operations
from isalab._form.proofs import evaluate
from isalab._match import wholes
from isalab._match.edits import Key, Slot, Substitution
from isalab._match.wholes import SLOT_WORDS, Signature
from isalab._run.check import cases
from isalab._run.simulate import Executable, Options
from isalab._workloads.project import Project

_ROWS = "isalab_rows"
_MAX_INSTRUCTIONS = 200_000_000
# An operand can be one of the first so many words behind a pointer.
_POINTED = 2
# On so many random rows, the ways to pass the operands are told apart.
_TELLING = 16
# They can be built from words of another size.
_OF_ANY_SIZE = ("gf2_mul", "gf2_square")

Row = dict[Slot, int]


def _error(project: Project, function: str, cause: str) -> InputError:
    assert project.document
    return project.document.error(f"computes.{function}", cause)


def check_names(project: Project) -> None:
    stateless = [name for name, own in operations().items() if not own.accumulator]
    for function, name in project.file.computes.items():
        if name not in stateless:
            raise _error(project, function, unknown("kernel operation without an accumulator", name, stateless))


class _Reading(NamedTuple):
    """One way in which a function may take the operands and give the results."""

    agreements: int
    inputs: Sequence[Slot]
    outputs: dict[Slot, int]


class _Test:
    def __init__(self, sources: Sources, key: Key, signature: Signature, bits: int) -> None:
        self.sources, self.key, self.signature, self.bits = sources, key, signature, bits
        self.operation: Operation = operations()[sources.project.file.computes[key[1]]]
        module = sources.plain(key[0])
        self.line = module.place(module.functions[key[1]].partition("\n")[0])
        self.form = recipes.meaning(self.operation.name, bits)[0]
        self.slots = list(itertools.product(range(len(signature.parameters) + 1), range(SLOT_WORDS)))
        architecture, unit = sources.machine.core.architecture, sources.units[key[0]]
        row_bytes = len(self.slots) * bits // 8
        self.batch = max(1, architecture.memories.ram // 8 // row_bytes) if architecture.memories else 256
        context = {"V": bits, "batch": self.batch, "row": len(self.slots), "rows": _ROWS, "caller": wholes.CALLER}
        guest = generator.render("kernels/claim.c.j2", target=generator.target(architecture), **context)
        called = unit.compile_ir(unit.optimised(f"{module.text}\n{wholes.caller(signature, bits)}\n"))
        elf = sources.link({**sources.objects, key[0]: called}, more={"claim.c": guest}, flags=["--wrap=main"])
        self.executable = Executable(f"{sources.project.path}: testing {key[1]}", elf, sources.machine.extensions)

    def _after(self, rows: Sequence[Row], options: Options) -> Iterator[Row]:
        core, size = self.sources.machine.core, self.bits // 8
        order, symbol = core.architecture.byte_order, next(s for s in self.executable.symbols if s.name == _ROWS)
        for start in range(0, len(rows), self.batch):
            some = rows[start : start + self.batch]
            given = b"".join(row.get(slot, 0).to_bytes(size, order) for row in some for slot in self.slots)
            given = given.ljust(symbol.size, b"\0")
            data = self.executable.run_and_read(symbol.address, symbol.size, core, given, options)[1]
            words = (int.from_bytes(data[at : at + size], order) for at in range(0, len(data), size))
            yield from (dict(zip(self.slots, words, strict=False)) for _ in some)

    def _reading(self, inputs: Sequence[Slot], written: Sequence[Slot], runs: Sequence[tuple[Row, Row]]) -> _Reading:
        expected = evaluate(self.form, [[before[slot] for slot in inputs] for before, _ in runs])

        def agreements(slot: Slot, output: int) -> int:
            return sum(after[slot] == own[output] for (_, after), own in zip(runs, expected, strict=True))

        outputs = {slot: max(range(len(self.form.outputs)), key=lambda at: agreements(slot, at)) for slot in written}
        return _Reading(sum(itertools.starmap(agreements, outputs.items())), inputs, outputs)

    def _name(self, slot: Slot) -> str:
        if slot[0] == len(self.signature.parameters):
            return (
                f"the {('low', 'high')[slot[1] > 0]} word of its result"
                if self.signature.result > self.bits
                else "its result"
            )
        own = self.signature.parameters[slot[0]]
        return own.name[1:] if own.bits else f"{own.name[1:]}[{slot[1]}]"

    def _difference(self, reading: _Reading, runs: Sequence[tuple[Row, Row]]) -> str | None:
        expected = evaluate(self.form, [[before[slot] for slot in reading.inputs] for before, _ in runs])
        for ((before, after), own), (slot, at) in itertools.product(
            zip(runs, expected, strict=True), reading.outputs.items()
        ):
            if after[slot] != own[at]:
                given = ", ".join(f"{self._name(each)} = {before[each]:#x}" for each in reading.inputs)
                wanted = f"`{self.operation.outputs[at]}` is {own[at]:#x}"
                return f"for {given}, {self._name(slot)} is {after[slot]:#x}, and {wanted}"
        return None

    def run(self, options: Options) -> Substitution:
        parameters, operation = self.signature.parameters, self.operation
        values = {(at, 0): own.bits for at, own in enumerate(parameters) if own.bits}
        pointed = [slot for slot in self.slots[:-SLOT_WORDS] if not parameters[slot[0]].bits]
        results = [(len(parameters), at) for at in range(-(-self.signature.result // self.bits))]
        candidates = [*values, *(slot for slot in pointed if slot[1] < _POINTED)]
        ways = [own for own in itertools.permutations(candidates, len(operation.inputs)) if values.keys() <= {*own}]
        best = (-1, f"its parameters cannot be the operands {', '.join(operation.inputs)}")
        # An operand that is a bit is given only 0 and 1.
        bits = [operation.inputs.index(name) for name in operation.bits]
        for flags in dict.fromkeys(tuple(way[at] for at in bits) for way in ways):
            sizes = dict.fromkeys(pointed, self.bits) | values | dict.fromkeys(flags, 1)
            numbers = cases({str(slot): size for slot, size in sizes.items()}, random.Random(1))
            rows = [dict(zip(sizes, own.values(), strict=True)) for own in numbers]
            runs = list(zip(rows, self._after(rows, options), strict=True))
            written = [slot for slot in pointed if any(before[slot] != after[slot] for before, after in runs)] + results
            own = [way for way in ways if tuple(way[at] for at in bits) == flags]
            # Where none fits, the message is about the likeliest: first words, which it does not overwrite.
            own.sort(key=lambda way: sum(2 * (slot in written) + slot[1] for slot in way))
            reading = max((self._reading(way, written, runs[-_TELLING:]) for way in own), key=lambda r: r.agreements)
            if not (difference := self._difference(reading, runs) if written else "it gives no result"):
                return Substitution(self.key, operation.name, self.bits, reading.inputs, reading.outputs, self.line)
            best = max(best, (reading.agreements, difference))
        words = f" on words of {self.bits} bits" * (not values)
        raise _error(self.sources.project, self.key[1], f"does not compute `{operation.means}`{words}: {best[1]}")


def _tested(sources: Sources, key: Key, signature: Signature, bits: int, options: Options) -> Substitution:
    try:
        return _Test(sources, key, signature, bits).run(Options(max_instructions=_MAX_INSTRUCTIONS, stop=options.stop))
    except RunError as error:
        raise _error(sources.project, key[1], str(error).removeprefix(f"{sources.project.path}: ")) from None


def tested(sources: Sources, options: Options) -> tuple[list[Substitution], list[str]]:
    """The functions whose operation an enabled instruction serves, and notes on those that have to stay."""
    project, word, found, notes = sources.project, sources.machine.core.architecture.word, [], []
    for function, operation in project.file.computes.items():
        if operation not in sources.machine.services.servers:
            continue
        likely = (unit for unit, source in sources.units.items() if source.is_c and function in source.preprocessed)
        if not (units := [unit for unit in likely if function in sources.plain(unit).functions]):
            raise _error(project, function, "no C source defines this function, or it is static and never called")
        for unit in units:
            if not (signature := Signature.of(sources.plain(unit).functions[function])):
                cause = "must take at most 8 integers and pointers, and return an integer or nothing"
                raise _error(project, function, cause)
            widest = max((own.bits for own in signature.parameters if own.bits), default=None)
            bits = widest or wholes.pointed_bits(sources.plain(unit).functions[function]) or word
            if not widest and bits < word:
                # It may put the core's words together from smaller parts.
                with contextlib.suppress(InputError):
                    found.append(_tested(sources, (unit, function), signature, word, options))
                    continue
            if bits not in (8, 16, 32, 64) or signature.result > 2 * bits:
                raise _error(project, function, "must take words of 8, 16, 32 or 64 bits, and return at most two")
            if bits != word and operation not in _OF_ANY_SIZE:
                notes.append(f"{function} stays as it is, since its words have {bits} bits and the core's have {word}")
                continue
            found.append(_tested(sources, (unit, function), signature, bits, options))
    return found, notes
