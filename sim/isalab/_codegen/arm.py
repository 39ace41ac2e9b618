"""The primitives in ARM state."""

import functools
from collections.abc import Sequence

from isalab._codegen.inline import Variable, allocated, statement
from isalab._codegen.select import Carried, NoAssemblyError, Register, Selector, Value
from isalab._codegen.statements import Binary, Element, Expression
from isalab._codegen.steps import Step

MNEMONICS = {"+": "add", "-": "sub", "&": "and", "|": "orr", "^": "eor", "<<": "lsl", ">>": "lsr"}
ONES = 0xFFFF_FFFF


@functools.cache
def _is_immediate(value: int) -> bool:
    return any((value << turn | value >> 32 - turn) & ONES < 256 for turn in range(0, 32, 2))


def _immediates(value: int) -> list[int]:
    """Immediates that add up to `value`."""
    if _is_immediate(value):
        return [value]
    lowest = value & 0xFF << ((value & -value).bit_length() - 1 & ~1)
    return [lowest, *_immediates(value - lowest)]


def is_shift(expression: Expression) -> bool:
    return isinstance(expression, Binary) and expression.operator in ("<<", ">>")


class Arm(Selector):
    REGISTERS = 12
    MOVE = "mov {0}, {1}"
    RRX_TIMING = "alu_shift"

    @staticmethod
    def is_immediate(value: int) -> bool:
        return _is_immediate(value)

    def constant(self, value: int) -> Register:
        inverted = len(_immediates(value ^ ONES)) < len(_immediates(value))
        first, *rest = _immediates(value ^ ONES if inverted else value)
        result = self.emit(Step(f"{'mvn' if inverted else 'mov'} {{0}}, #{first}", "alu", floats=True))[0]
        for part in rest:
            result = self.emit(
                Step(f"{'bic' if inverted else 'orr'} {{0}}, {{1}}, #{part}", "alu", floats=True), result
            )[0]
        return result

    def registers(self, in_loop: bool) -> int:
        """Pointers are among them. Inside a loop, one is left for the counter."""
        return self.REGISTERS + 2 - in_loop

    def write(self, steps: Sequence[Step]) -> list[str]:
        lines, used = allocated(steps, self.block, {})
        return statement(lines, steps, self.placed(used), ["cc"])

    def placed(self, used: list[Variable]) -> list[Variable]:
        """The compiler chooses their registers."""
        return used

    def access(self, element: Element, pointer: Register, stored: list[Register]) -> list[Register]:
        if abs(offset := 4 * element.index.constant) > 4095:
            raise NoAssemblyError
        mnemonic, timing = ("str", "store") if stored else ("ldr", "load")
        step = Step(f"{mnemonic} {{0}}, [{{1}}, #{offset}]", timing, element=element, floats=not stored)
        return self.emit(step, *stored, pointer, outputs=int(not stored))

    def _alu(self, mnemonic: str, x: Value, y: Value, reads: bool = False, sets: bool = False) -> Register:
        if isinstance(y, int) and self.is_immediate(y):
            return self.emit(Step(f"{mnemonic} {{0}}, {{1}}, #{y}", "alu"), x, reads=reads, sets=sets)[0]
        return self.emit(Step(f"{mnemonic} {{0}}, {{1}}, {{2}}", "alu"), x, y, reads=reads, sets=sets)[0]

    def binary(self, expression: Binary, scope: dict[str, Value]) -> Value:
        operator, left, right = expression.operator, expression.left, expression.right
        mnemonic = MNEMONICS[operator]
        if is_shift(expression):
            x = self.value(left, scope)
            step = Step(f"{mnemonic} {{0}}, {{1}}, #{right}", "alu", shifted=(0,))
            return x if x == 0 or right == 0 else self.emit(step, x)[0]
        if operator != "-" and (is_shift(left) or isinstance(left, int)) and not is_shift(right):
            left, right = right, left
        x = self.value(left, scope)
        if isinstance(right, Binary) and is_shift(right) and right.right != 0 and x != 0:
            step = Step(
                f"{mnemonic} {{0}}, {{1}}, {{2}}, {MNEMONICS[right.operator]} #{right.right}", "alu", shifted=(1,)
            )
            return self.emit(step, x, self.value(right.left, scope))[0]
        y = self.value(right, scope)
        if y == 0 or (x == 0 and operator != "-"):
            return 0 if operator == "&" else x if y == 0 else y
        if operator in "+-" and self.in_flag(y, is_borrow=operator == "-") == 0:
            return self._alu("adc" if operator == "+" else "sbc", x, 0, reads=True)
        if operator == "&" and isinstance(y, int) and self.is_immediate(y ^ ONES):
            return self._alu("bic", x, y ^ ONES)
        return self._alu(mnemonic, x, y)

    def flag_from(self, carry: Value) -> None:
        if self.in_flag(carry) != 0:
            self.emit(Step("cmp {0}, #1", "alu"), carry, outputs=0, sets=True)

    def carry_out(self) -> Carried:
        return self._plus_flag(0)

    def _plus_flag(self, base: Register | int) -> Carried:
        assert self.flag is not None
        return Carried(base, self.flag, self._alu("adc", base, 0, reads=True))

    def _add(self, x: Value, y: Value, carry: Value) -> Sequence[Value]:
        if carry == 0 and self.in_flag(x) is not None:
            x, y = y, x
        if carry == 0 and (x == 0 or y == 0):
            return y if x == 0 else x, 0
        if carry == 0 and (base := self.in_flag(y)) is not None:
            return self._alu("adcs", x, base, reads=True, sets=True), self.carry_out()
        if carry != 0:
            self.flag_from(carry)
        if isinstance(x, int):
            x, y = y, x
        return self._alu("adds" if carry == 0 else "adcs", x, y, reads=carry != 0, sets=True), self.carry_out()

    def _subtract(self, x: Value, y: Value, borrow: Value) -> Sequence[Value]:
        """ARM's flag is set when there is no borrow."""
        if borrow != 0 and self.in_flag(borrow, is_borrow=True) is None:
            self._alu("rsbs", borrow, 0, sets=True)
        difference = self._alu("subs" if borrow == 0 else "sbcs", x, y, reads=borrow != 0, sets=True)
        assert self.flag is not None
        whole = self._alu("and", self._alu("sbc", difference, difference, reads=True), 1)
        return difference, Carried(0, self.flag, whole, is_borrow=True)

    def _absorb(self, x: Value, carry: Value) -> Value:
        if carry == 0 or x == 0:
            return x if carry == 0 else carry
        return self._plus_flag(self.in_register(x)) if self.in_flag(carry) == 0 else self._alu("add", x, carry)

    def _multiply(self, mnemonic: str, a: Value, b: Value, *addends: Value) -> Sequence[Value]:
        # Before ARMv6, no result may go to the first operand's register.
        apart = (0,) if self.architecture.name in ("armv4", "armv5te") else ()
        if mnemonic == "mul":
            return self.emit(Step("mul {0}, {1}, {2}", "mul", apart=apart, floats=True), a, b)
        timing, ties = ("mla_long", ((0, 2), (1, 3))) if addends else ("mul_long", ())
        step = Step(f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", timing, ties=ties, apart=apart, late=(1,), floats=True)
        return self.emit(step, a, b, *addends, outputs=2)

    def primitive(self, name: str, inputs: list[Value]) -> Sequence[Value] | None:
        match name, inputs:
            case "sum", [a, b, *carry]:
                return self._add(a, b, *(carry or [0]))
            case "difference", [a, b, borrow]:
                return self._subtract(a, b, borrow)
            case "rotate_right", [a, carry]:
                self.flag_from(carry)
                return self.emit(Step("rrxs {0}, {1}", self.RRX_TIMING), a, reads=True, sets=True)[0], self.carry_out()
            case "absorb", [x, carry]:
                return [self._absorb(x, carry)]
            case "low_product", [a, b]:
                return self._multiply("mul", a, b)
            case "product", [a, b, *addends]:
                addends = [addend for addend in addends if addend != 0]
                if len(addends) < 2:
                    return self._multiply("umlal", a, b, *addends, 0) if addends else self._multiply("umull", a, b)
                return (
                    self._multiply("umaal", a, b, *addends) if self.architecture.name in ("armv6", "armv7e-m") else None
                )
        return None
