"""Turns a straight run of statements into steps. An instruction set supplies the steps for its primitives."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from isalab._base.architectures import Architecture
from isalab._codegen import statements
from isalab._codegen.kernels import Kernels, operations
from isalab._codegen.statements import ACCUMULATOR, Binary, Element, Expression, Index, Statement
from isalab._codegen.steps import Block, Step, with_copies, without_dead
from isalab._ext.definition import Instruction


class NoAssemblyError(Exception):
    """The run has to stay in C."""


@dataclass(frozen=True)
class Register:
    number: int


@dataclass(frozen=True)
class Carried:
    """`base` plus the carry that a flag value stands for. While the flag lasts, an addition takes it from there, and
    the steps that work out `whole` are dead."""

    base: Register | int
    flag: int
    whole: Register
    is_borrow: bool = False


Value: TypeAlias = int | Register | Carried

_recipe = functools.cache(statements.parse)


class Selector(ABC):
    REGISTERS: ClassVar[int]
    """How many words it can hold at once, beside two pointers."""
    MOVE: ClassVar[str]

    def __init__(self, architecture: Architecture, kernels: Kernels) -> None:
        self.architecture = architecture
        self.kernels = kernels
        self.block = Block()
        self.flag: int | None = None
        self._variables: dict[str, Value] = {}

    @abstractmethod
    def constant(self, value: int) -> Register: ...

    @abstractmethod
    def access(self, element: Element, pointer: Register, stored: list[Register]) -> list[Register]:
        """Stores the register, if there is one, and otherwise loads."""

    @abstractmethod
    def binary(self, expression: Binary, scope: dict[str, Value]) -> Value: ...

    @abstractmethod
    def primitive(self, name: str, inputs: list[Value]) -> Sequence[Value] | None:
        """The outputs of a kernel operation's `primitive`, or None where it is better built from others."""

    @abstractmethod
    def flag_from(self, carry: Value) -> None:
        """Puts 0 or 1 into the carry flag."""

    @abstractmethod
    def carry_out(self) -> Carried: ...

    @abstractmethod
    def registers(self, in_loop: bool) -> int:
        """How many the block that was selected may allocate."""

    @abstractmethod
    def write(self, steps: Sequence[Step]) -> list[str]:
        """The block, with its steps in this order, as C."""

    def point_at(self, name: str, table: Register, index: Value, stride: int) -> None:
        raise NoAssemblyError

    def emit(
        self, step: Step, *inputs: Value, outputs: int = 1, reads: bool = False, sets: bool = False
    ) -> list[Register]:
        """Adds `step` with its registers filled in. It `reads` or `sets` the carry flag."""
        sources = tuple(self.in_register(value).number for value in inputs)
        results = tuple(self.block.register() for _ in range(outputs))
        flags = (self.flag if reads else None, self.block.register() if sets else None)
        self.flag = flags[1] or self.flag
        self.block.steps.append(
            step._replace(inputs=sources, outputs=results, reads_flag=flags[0], writes_flag=flags[1])
        )
        return [Register(number) for number in results]

    def in_register(self, value: Value) -> Register:
        return self.constant(value) if isinstance(value, int) else value.whole if isinstance(value, Carried) else value

    def in_flag(self, value: Value, is_borrow: bool = False) -> Register | int | None:
        """The base of a value whose carry is still in the flag."""
        current = isinstance(value, Carried) and (value.flag, value.is_borrow) == (self.flag, is_borrow)
        return value.base if current and isinstance(value, Carried) else None

    def _input(self, text: str) -> Register:
        if text not in self.block.inputs:
            self.block.inputs[text] = self.block.register()
        return Register(self.block.inputs[text])

    def _access(self, element: Element, stored: Value | None) -> list[Register]:
        moved = f" + ({Index(0, element.index.variables)})" if element.index.variables else ""
        pointer = self._input(element.array + moved)
        self.block.pointers.add(pointer.number)
        return self.access(element, pointer, [] if stored is None else [self.in_register(stored)])

    def value(self, expression: Expression, scope: dict[str, Value]) -> Value:
        match expression:
            case int():
                return expression
            case Element():
                return self._access(expression, None)[0]
            case Binary():
                return self.binary(expression, scope)
        scope = self._variables if expression in ACCUMULATOR else scope
        return scope[expression] if expression in scope else self._input(expression)

    def _assign(self, target: Expression, value: Value, scope: dict[str, Value]) -> None:
        if isinstance(target, Element):
            self._access(target, value)
        elif isinstance(target, str):
            # A named constant is made once. Zero stays known, since it simplifies what uses it.
            scope = self._variables if target in ACCUMULATOR else scope
            scope[target] = self.constant(value) if isinstance(value, int) and value else value

    def _statement(self, statement: Statement, scope: dict[str, Value]) -> None:
        if statement.operation == "=":
            self._assign(statement.arguments[0], self.value(statement.arguments[1], scope), scope)
            return
        if statement.operation == "point_at":
            name, table, index, stride = statement.arguments
            self.block.pointers.add(self._input(str(table)).number)
            self.point_at(str(name), self._input(str(table)), self.value(index, scope), int(str(stride)))
            return
        operation = operations()[statement.operation]
        arguments = dict(zip(operation.parameters, statement.arguments, strict=True))
        results = self.call(operation.name, [self.value(arguments[name], scope) for name in operation.inputs])
        for name, result in zip(operation.outputs, results, strict=True):
            self._assign(arguments[name], result, scope)

    def call(self, name: str, inputs: list[Value]) -> Sequence[Value]:
        operation = operations()[name]
        scope = dict(zip(operation.inputs, inputs, strict=True))
        if binding := self.kernels.bindings.get(name):
            if (call := binding.call(operation)) is None:
                raise NoAssemblyError
            sources = [source if isinstance(source, int) else scope[source] for source in call[1]]
            scope.update(zip(call[0], self._custom(binding.instruction, sources), strict=True))
        elif (
            name not in self.kernels.built_from and (results := self.primitive(operation.primitive, inputs)) is not None
        ):
            return results
        elif (recipe := self.kernels.recipe(name)) is None:
            raise NoAssemblyError
        else:
            for statement in _recipe(recipe).body:
                assert isinstance(statement, Statement), "a recipe has no loops"
                self._statement(statement, scope)
        return [scope[output] for output in operation.outputs]

    def _custom(self, instruction: Instruction, sources: Sequence[Value]) -> list[Value]:
        outputs, inputs = instruction.parameters
        given = dict(zip(inputs, sources, strict=True))
        written, read = ([operand for operand in side if operand.kind == "register"] for side in (outputs, inputs))
        registers = [self.in_register(given[operand]) for operand in read]
        reads, sets = (any(operand.kind == "carry" for operand in side) for side in (inputs, outputs))
        for operand in inputs:
            if operand.kind == "carry":
                self.flag_from(given[operand])
        operands = [
            str(given[operand]) if operand.kind == "immediate" else f"{{{(written + read).index(operand)}}}"
            for operand in instruction.fields
        ]
        low = instruction.definition.file.timing.low
        step = Step(
            f"ext_{instruction.name} {', '.join(operands)}",
            f"ext_{instruction.name}",
            ties=tuple((at, read.index(operand)) for at, operand in enumerate(written) if operand in read),
            late=tuple(at for at, operand in enumerate(written) if operand.name not in low),
            has_state=bool(instruction.state),
            floats=not (reads or sets or instruction.state),
        )
        results = iter(self.emit(step, *registers, outputs=len(written), reads=reads, sets=sets))
        return [self.carry_out() if operand.kind == "carry" else next(results) for operand in outputs]

    def select(self, run: Sequence[Statement], forgotten: Collection[str]) -> Block:
        """`forgotten` are the variables that nothing reads after the run."""
        for statement in run:
            self._statement(statement, self._variables)
        block = self.block
        block.outputs = {n: self.in_register(v).number for n, v in self._variables.items() if n not in forgotten}
        block.steps = without_dead(block.steps, block.outputs.values())
        block.steps = with_copies(block, self.MOVE)
        return block
