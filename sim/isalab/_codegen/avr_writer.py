"""Writes a block of AVR steps as inline assembly.

The compiler picks the registers of a small block. A larger one gets fixed registers, since it may need nearly all.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from isalab._codegen import avr_pointers
from isalab._codegen.avr_pointers import COMPUTED, REGISTERS, Pointer
from isalab._codegen.inline import Variable, statement, variables
from isalab._codegen.select import NoAssemblyError
from isalab._codegen.steps import Block, Step, allocate

LOW, HIGH, ZERO = -1, -2, -3
# First those that a function need not save, and that take an immediate.
_BY_PREFERENCE = (*range(24, 28), *range(18, 24), 16, 17, *range(15, 1, -1))
_FIRST_UPPER = 16
_SMALL = 8


def multiplies(step: Step) -> bool:
    return step.text.startswith("mul ")


def _in_use(steps: Sequence[Step]) -> list[tuple[bool, bool]]:
    """Before each step: whether the carry flag, and whether r0, holds something that is still to be read."""
    carry = low = False
    uses = []
    for step in reversed(steps):
        carry = step.reads_flag is not None or (carry and step.writes_flag is None)
        low = LOW in step.inputs or (low and not multiplies(step))
        uses.append((carry, low))
    return uses[::-1]


class _Lines:
    def __init__(self, names: Mapping[int, str], pointers: Mapping[int, Pointer], tables: Mapping[int, int]) -> None:
        self.names, self.pointers, self.tables = {LOW: "r0", HIGH: "r1", **names}, pointers, tables
        self.in_x: Pointer | None = None

    def _access(self, step: Step, pointer: Pointer, carry_in_use: bool, low_in_use: bool) -> Iterator[str]:
        if pointer.home and self.in_x is not pointer:
            self.in_x, pointer.at = pointer, 0
            yield f"movw r26, r{pointer.home}"
        moves, address = pointer.access()
        if moves and carry_in_use:
            moves = ["in r0, 0x3f", *moves, "out 0x3f, r0"]
            moves = ["push r0", *moves, "pop r0"] if low_in_use else moves
        yield from moves
        suffix = "d" * address[-1].isdigit()
        if step.stores:
            yield f"st{suffix} {address}, {self.names[step.inputs[0]]}"
        else:
            yield f"{'lpm' if pointer.in_flash else 'ld' + suffix} {self.names[step.outputs[0]]}, {address}"

    def of(self, step: Step, carry_in_use: bool, low_in_use: bool) -> Iterator[str]:
        if step.element and step.pointer is not None:
            yield from self._access(step, self.pointers[step.pointer], carry_in_use, low_in_use)
            return
        operands = [self.names[register] for register in step.outputs + step.inputs]
        if step.has_immediate and operands[0][1:].isdigit() and int(operands[0][1:]) < _FIRST_UPPER:
            # It borrows r30 for the immediate.
            save, restore = ("push r30", "pop r30") if low_in_use else ("mov r0, r30", "mov r30, r0")
            yield from [save, *[f"mov r30, {operands[0]}"] * bool(step.inputs)]
            yield from [*step.text.format("r30").split("\n"), f"mov {operands[0]}, r30", restore]
        else:
            yield from step.text.format(*operands).split("\n")
        if step.pointer is not None:
            self.pointers[COMPUTED].at = 0
            yield from [f"movw r30, r{self.tables[step.pointer]}", "add r30, r0", "adc r31, r1"]


def _in_pair(name: str, address: str, low: int, written: bool) -> Iterator[Variable]:
    """As two bytes, since the compiler would not take the register after `low` for a pointer's high one."""
    for half in (0, 1):
        start = f"(uint16_t)({address}) >> {8 * half}"
        yield Variable(f"{name}_{half}", "uint8_t ", start, written, register=f"r{low + half}")


def _pointer_variables(
    block: Block, pointers: Mapping[int, Pointer], tables: Mapping[int, int], for_y: int
) -> Iterator[Variable]:
    texts = {register: text for text, register in block.inputs.items()}
    for number, home in tables.items():
        yield from _in_pair(f"p{number}", texts[number], home, written=False)
    for number, pointer in pointers.items():
        if number != COMPUTED:
            low = pointer.home or (for_y if pointer.register == "Y" else REGISTERS[pointer.register])
            yield from _in_pair(f"p{number}", f"{texts[number]} + ({pointer.at})", low, written=not pointer.home)


def write(steps: Sequence[Step], block: Block) -> list[str]:
    places = allocate(steps, block)
    used = variables(steps, block, places)
    has_product = any(map(multiplies, steps))
    # The compiler keeps zero in r1, which a product overwrites.
    if needs_zero := has_product and any(ZERO in step.inputs for step in steps):
        places[ZERO] = len(used)
        used.append(Variable("zero", written=True))
    immediates = Counter(places[step.outputs[0]] for step in steps if step.has_immediate)
    pointers, tables = avr_pointers.assign(
        steps, x_is_free=len(used) <= len(_BY_PREFERENCE) - 2 - 2 * avr_pointers.parked(steps)
    )
    names, clobbers, before, after = [f"%[{variable.name}]" for variable in used], ["r0"], [], ["clr r1"] * has_product

    if not pointers and len(used) <= _SMALL:
        for place in immediates:
            used[place].constraint = "d"
        # For an input that is zero the compiler may give r1 itself, unless it thinks that the input is changed.
        for step in itertools.islice(itertools.dropwhile(lambda step: not multiplies(step), steps), 1, None):
            for register in places.keys() & step.inputs:
                used[places[register]].written = True
    else:
        pairs = [*tables.values(), *(low for p in pointers.values() for low in (p.home, REGISTERS[p.register]) if low)]
        free = (register for register in _BY_PREFERENCE if register & ~1 not in pairs)
        for place in sorted(range(len(used)), key=lambda place: -immediates[place]):
            names[place] = used[place].register = f"r{next(free)}"
        used = [variable for variable in used if variable.start or variable.gives]
        for_y = 0
        if any(pointer.register == "Y" for pointer in pointers.values()):
            taken = {*pairs, *(int(str(variable.register)[1:]) & ~1 for variable in used)}
            if not (for_y := next((low for low in _BY_PREFERENCE if low % 2 == 0 and low not in taken), 0)):
                raise NoAssemblyError
            before, after = ["push r28", "push r29", f"movw r28, r{for_y}"], [*after, "pop r29", "pop r28"]
        declared = {f"r{for_y}", f"r{for_y + 1}", *(variable.register for variable in used)}
        clobbers += [name for name in names if name not in declared]
        clobbers += ["r30", "r31"] * (COMPUTED in pointers) + ["r26", "r27"] * any(p.home for p in pointers.values())
        used += _pointer_variables(block, pointers, tables, for_y)

    lines = _Lines({ZERO: "r1", **{register: names[place] for register, place in places.items()}}, pointers, tables)
    body = [line for step, uses in zip(steps, _in_use(steps), strict=True) for line in lines.of(step, *uses)]
    before += [f"clr {names[places[ZERO]]}"] if needs_zero else []
    return statement([*before, *body, *after], steps, used, clobbers)
