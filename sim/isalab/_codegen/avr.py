"""The primitives on AVR. Most instructions overwrite their first operand, and a product goes to r1:r0."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace

from isalab._base.architectures import Architecture
from isalab._codegen import avr_writer
from isalab._codegen.avr_pointers import COMPUTED, PARKED_IN, parked
from isalab._codegen.avr_writer import HIGH, LOW, ZERO, multiplies
from isalab._codegen.kernels import Kernels
from isalab._codegen.select import Carried, NoAssemblyError, Register, Selector, Value
from isalab._codegen.statements import Binary, Element, Expression, Statement
from isalab._codegen.steps import Block, Step

_MNEMONICS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "eor"}
_WITH_IMMEDIATE = {"sub": "subi", "sbc": "sbci", "and": "andi", "or": "ori"}
_KEEP_CARRY = ("and", "or", "eor")
_OVERWRITES = ((0, 0),)


def _shift(left: bool, amount: int) -> Step:
    step, other = ("lsl", "lsr") if left else ("lsr", "lsl")
    if amount == 7:
        lines = [f"{other} {{0}}", "clr {0}", "ror {0}" if left else "rol {0}"]
    else:
        lines = ["swap {0}", f"andi {{0}}, {0xF0 if left else 0x0F}"] * (amount >= 4) + [f"{step} {{0}}"] * (amount % 4)
    return Step("\n".join(lines), "alu", ties=_OVERWRITES, has_immediate=4 <= amount < 7)


def _terms(expression: Expression) -> list[Expression]:
    is_sum = isinstance(expression, Binary) and expression.operator == "^"
    return (
        _terms(expression.left) + _terms(expression.right)
        if is_sum and isinstance(expression, Binary)
        else [expression]
    )


def _nested(expression: Binary) -> Expression:
    """A shift costs a cycle a bit, so (x << 5) ^ (y << 3) is better done as ((x << 2) ^ y) << 3."""
    shifted: dict[str, list[tuple[int, Expression]]] = {"<<": [], ">>": []}
    parts = []
    for term in _terms(expression):
        if isinstance(term, Binary) and term.operator in shifted and isinstance(term.right, int):
            shifted[term.operator].append((term.right, term.left))
        else:
            parts.append(term)
    if all(len(group) < 2 for group in shifted.values()):
        return expression
    for operator, group in shifted.items():
        if group:
            (amount, total), *rest = sorted(group, key=lambda term: -term[0])
            for smaller, term in rest:
                amount, total = smaller, Binary("^", Binary(operator, total, amount - smaller), term)
            parts.insert(0, Binary(operator, total, amount))
    return functools.reduce(lambda x, y: Binary("^", x, y), parts)


class Avr(Selector):
    # All but r1:r0, Y, Z, and one that holds zero.
    REGISTERS = 25
    MOVE = "mov {0}, {1}"

    def __init__(self, architecture: Architecture, kernels: Kernels) -> None:
        super().__init__(architecture, kernels)
        self._halves: set[Value] = set()
        self._computed: tuple[str, int] | None = None

    def registers(self, in_loop: bool) -> int:
        pointers = {step.pointer for step in self.block.steps} - {None}
        return self.REGISTERS - 2 * (len(pointers) > 2) - 2 * parked(self.block.steps)

    def write(self, steps: Sequence[Step]) -> list[str]:
        return avr_writer.write(steps, self.block)

    def select(self, run: Sequence[Statement], forgotten: Collection[str]) -> Block:
        block = super().select(run, forgotten)
        uses_computed = any(step.pointer == COMPUTED for step in block.steps)
        if (self._computed and not uses_computed) or parked(block.steps) > len(PARKED_IN):
            raise NoAssemblyError
        for name in [name for name, register in block.outputs.items() if register == ZERO]:
            block.outputs[name] = self.emit(Step("clr {0}", "alu"))[0].number
        block.steps = _with_halves_moved(block)
        return block

    def constant(self, value: int) -> Register:
        step = Step(f"ldi {{0}}, {value}", "alu", has_immediate=True)
        return self.emit(step)[0] if value else Register(ZERO)

    def access(self, element: Element, pointer: Register, stored: list[Register]) -> list[Register]:
        step = Step("", "store" if stored else "load", element=element, pointer=pointer.number)
        if self._computed and element.array == self._computed[0]:
            # Each value of the pointer makes another array.
            step = step._replace(element=replace(element, array=str(self._computed)), pointer=COMPUTED)
        elif self.kernels.bindings and not stored:
            # The core's own instructions have no latency to hide.
            step = step._replace(floats=True)
        return self.emit(step, *stored, outputs=int(not stored))

    def point_at(self, name: str, table: Register, index: Value, stride: int) -> None:
        if stride > 255:
            raise NoAssemblyError
        self._computed = (name, self.block.register())
        self.emit(
            Step("mul {0}, {1}", "mul", pointer=table.number, has_state=True), index, stride, outputs=0, sets=True
        )

    def _alu(self, mnemonic: str, x: Value, y: Value, reads: bool = False) -> Register:
        # The half of a product can stay in its register only if it is not the operand that is overwritten.
        if not mnemonic.startswith("s") and (isinstance(x, int) or (x in self._halves and not isinstance(y, int))):
            x, y = y, x
        flags = {"reads": reads, "sets": mnemonic not in _KEEP_CARRY}
        if isinstance(y, int) and y and mnemonic in _WITH_IMMEDIATE:
            step = Step(f"{_WITH_IMMEDIATE[mnemonic]} {{0}}, {y}", "alu", ties=_OVERWRITES, has_immediate=True)
            return self.emit(step, x, outputs=1, **flags)[0]
        return self.emit(Step(f"{mnemonic} {{0}}, {{2}}", "alu", ties=_OVERWRITES), x, y, outputs=1, **flags)[0]

    def binary(self, expression: Binary, scope: dict[str, Value]) -> Value:
        if expression.operator == "^" and (nested := _nested(expression)) is not expression:
            return self.value(nested, scope)
        operator = expression.operator
        x, y = self.value(expression.left, scope), self.value(expression.right, scope)
        if y == 0 or (x == 0 and operator != "-"):
            return 0 if operator == "&" else x if y == 0 or operator in ("<<", ">>") else y
        if operator in ("<<", ">>") and isinstance(y, int):
            return self.emit(_shift(operator == "<<", y), x, sets=y != 4)[0]
        if operator in "+-" and self.in_flag(y) == 0:
            return self._alu("adc" if operator == "+" else "sbc", x, 0, reads=True)
        return self._alu(_MNEMONICS[operator], x, y)

    def flag_from(self, carry: Value) -> None:
        if self.in_flag(carry) != 0:
            self.emit(Step("cp {0}, {1}", "alu"), 0, carry, outputs=0, sets=True)

    def carry_out(self) -> Carried:
        """A borrow is a set flag too."""
        assert self.flag is not None
        whole = self.emit(Step("in {0}, 0x3f\nandi {0}, 1", "alu", has_immediate=True), reads=True)[0]
        return Carried(0, self.flag, whole)

    def _chain(self, first: str, next_: str, x: Value, y: Value, carry: Value) -> Sequence[Value]:
        if carry != 0:
            self.flag_from(carry)
        return self._alu(first if carry == 0 else next_, x, y, reads=carry != 0), self.carry_out()

    def _add(self, x: Value, y: Value, carry: Value = 0) -> Sequence[Value]:
        if carry == 0 and (x == 0 or y == 0):
            return y if x == 0 else x, 0
        if carry == 0 and self.in_flag(y) == 0:
            y, carry = 0, y
        return self._chain("add", "adc", x, y, carry)

    def _multiply(self, a: Value, b: Value) -> list[Register]:
        halves = self.emit(Step("mul {2}, {3}", "mul"), a, b, outputs=2, sets=True)
        self._halves.update(halves)
        return halves

    def primitive(self, name: str, inputs: list[Value]) -> Sequence[Value] | None:
        match name, inputs:
            case "sum", _:
                return self._add(*inputs)
            case "difference", _:
                return self._chain("sub", "sbc", *inputs)
            case "rotate_right", [a, carry]:
                self.flag_from(carry)
                return self.emit(Step("ror {0}", "alu", ties=_OVERWRITES), a, reads=True, sets=True)[
                    0
                ], self.carry_out()
            case "absorb", _:
                return self._add(*inputs)[:1]
            case "low_product", _:
                return self._multiply(*inputs)[:1]
            case "product", [a, b]:
                return self._multiply(a, b)
        return None


def _with_halves_moved(block: Block) -> list[Step]:
    """A half of a product is read where it is if that is over before the next product, and is moved out otherwise."""
    movable = {*block.outputs.values()}
    made_by: dict[int, int] = {}
    products = 0
    for step in block.steps:
        overwritten = [step.inputs[position] for _, position in step.ties]
        for register in step.inputs:
            if step.floats or register in overwritten or made_by.get(register) != products:
                movable.add(register)
        if multiplies(step):
            products += 1
            made_by |= dict.fromkeys(step.outputs, products)
    steps = []
    in_place: dict[int, int] = {}
    for step in block.steps:
        step = step._replace(inputs=tuple(in_place.get(register, register) for register in step.inputs))
        steps.append(step._replace(text="mul {0}, {1}", outputs=()) if multiplies(step) else step)
        for register, half in zip(step.outputs, (LOW, HIGH), strict=False) if multiplies(step) else ():
            if register in movable:
                steps.append(Step(Avr.MOVE, "alu", (register,), (half,)))
            else:
                in_place[register] = half
    return steps
