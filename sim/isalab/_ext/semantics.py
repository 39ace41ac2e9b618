"""Lowers the semantics language, a subset of Python, to a `Form`. The text is parsed and never executed."""

import ast
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from isalab._base.errors import unknown
from isalab._ext.operands import MAX_ACCESS_BYTES, MAX_TRANSFERS, Access, Operand, address_bits
from isalab._form.values import MAX_BITS, Builder, Form, LimitError

MAX_ITERATIONS = 4096
MAX_DEPTH = 200
MAX_STEPS = 250_000
_ENTRIES_IN_A_STEP = 16
FUNCTIONS = {"clmul": 2, "rotl": 2, "rotr": 2, "popcount": 1, "clz": 1, "signed": 1}
RESERVED = {"W", "range", *FUNCTIONS}
# With their arguments. An operand or a variable may still have such a name.
_ACCESSES = {"load": ("address",), "store": ("address", "value")}

_BINARY: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
}
# The operation, whether its operands change places, and whether its result is inverted.
_COMPARISONS: dict[type[ast.cmpop], tuple[str, bool, bool]] = {
    ast.Lt: ("less", False, False),
    ast.Gt: ("less", True, False),
    ast.GtE: ("less", False, True),
    ast.LtE: ("less", True, True),
    ast.Eq: ("equal", False, False),
    ast.NotEq: ("equal", False, True),
}

Value: TypeAlias = "int | tuple[Value, ...]"
"""A node's index, or a table."""


class SemanticsError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(text))
    except SyntaxError as error:
        raise SemanticsError(error.lineno or 1, error.msg) from None
    except (ValueError, RecursionError, MemoryError):
        raise SemanticsError(1, f"cannot be parsed, or is nested deeper than the limit of {MAX_DEPTH}") from None
    level: list[ast.AST] = [module]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise SemanticsError(getattr(level[0], "lineno", 1), f"nested deeper than the limit of {MAX_DEPTH}")
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value.bit_length() > MAX_BITS:
            raise SemanticsError(node.lineno, f"this number has more than the limit of {MAX_BITS} bits")
    # Even a branch that is never taken has to be in the language.
    for node in ast.walk(module):
        if isinstance(node, ast.stmt | ast.expr) and not hasattr(_Lowering, f"_{type(node).__name__.lower()}"):
            raise _outside(node)
        if isinstance(node, ast.Expr) and not _calls(node.value, "store"):
            raise _outside(node)
    return module


def _calls(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def _outside(node: ast.stmt | ast.expr) -> SemanticsError:
    return SemanticsError(node.lineno, f"`{ast.unparse(node).splitlines()[0]:.60}` is outside the semantics language")


def lower(text: str, word: int, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> Form:
    """`inputs` and `outputs` give each operand's size in bits."""
    return lower_with_memory(text, word, inputs, outputs)[0]


def lower_with_memory(
    text: str, word: int, inputs: Mapping[str, int], outputs: Mapping[str, int]
) -> tuple[Form, list[Access]]:
    """What is loaded comes after `inputs`. After `outputs` comes each access's address, and then what it stores."""
    module = _parse(text)
    lowering = _Lowering(word, inputs)
    lowering.block(module.body)
    last_line = max((statement.end_lineno or 1 for statement in module.body), default=1)
    results = []
    for name, bits in outputs.items():
        value = lowering.names.get(name)
        if name not in lowering.assigned and not (name in inputs and assigns(text, name)):
            raise SemanticsError(last_line, f"output '{name}' is never assigned")
        if value is None:
            raise SemanticsError(lowering.assigned[name], f"output '{name}' is assigned on some paths only")
        if isinstance(value, tuple):
            raise SemanticsError(lowering.assigned[name], f"output '{name}' is a table, not a number")
        try:
            results.append(lowering.build.cut(value, bits))
        except LimitError as error:
            raise SemanticsError(last_line, str(error)) from None
    form = Form(tuple(lowering.build.nodes), len(inputs), (*results, *lowering.sent))
    form = form.with_inputs([*range(len(inputs)), *lowering.loaded])
    return form.pruned(keep=form.inputs), lowering.accesses


def assigns(text: str, name: str) -> bool:
    """Whether any line assigns to `name`, even one that is not reached."""
    return any(
        isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store) for n in ast.walk(_parse(text))
    )


def constant(text: str, word: int) -> int:
    """The value of an expression in `W`, such as a size."""
    form, accesses = lower_with_memory(f"value = {text}", word, {}, {"value": MAX_BITS})
    if accesses:
        raise SemanticsError(1, "must be constant, and cannot come from memory")
    return form.nodes[form.outputs[0]].low


class _Lowering:
    """A method for each construct of the language, named after its class in `ast`."""

    def __init__(self, word: int, inputs: Mapping[str, int]) -> None:
        self.word = word
        self.build = Builder(list(inputs.values()))
        self.names: dict[str, Value] = {name: index for index, name in enumerate(inputs)}
        self.names["W"] = self.build.constant(word)
        self.assigned: dict[str, int] = {}
        self.iterations = self.steps = 0
        self.accesses: list[Access] = []
        self.loaded: list[int] = []
        self.sent: list[int] = []
        """The values that come from memory, and the addresses and values that go there."""
        self.is_conditional = False

    @contextmanager
    def conditionally(self, is_conditional: bool = True) -> Iterator[None]:
        outer, self.is_conditional = self.is_conditional, self.is_conditional or is_conditional
        yield
        self.is_conditional = outer

    def spend(self, node: ast.stmt | ast.expr, entries: int = 0) -> None:
        """Constants fold away, so the count of operations alone would not bound the time."""
        self.steps += 1 + entries // _ENTRIES_IN_A_STEP
        if self.steps > MAX_STEPS:
            raise SemanticsError(node.lineno, f"unrolling this takes more than the limit of {MAX_STEPS} steps")

    def block(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def visit(self, node: ast.stmt | ast.expr) -> Value:
        self.spend(node)
        try:
            value: Value = getattr(self, f"_{type(node).__name__.lower()}")(node)
        except LimitError as error:
            raise SemanticsError(node.lineno, str(error)) from None
        return value

    def number(self, node: ast.expr) -> int:
        value = self.visit(node)
        if isinstance(value, tuple):
            raise SemanticsError(node.lineno, f"`{ast.unparse(node):.60}` is a table, and a number is needed here")
        return value

    def known(self, node: ast.expr, role: str) -> int:
        value = self.build.known(self.number(node))
        if value is None:
            raise SemanticsError(node.lineno, f"{role} must be constant, and `{ast.unparse(node):.60}` is not")
        return value

    def store(self, target: ast.expr, value: Value) -> None:
        self.spend(target)
        if isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise SemanticsError(target.lineno, f"{len(target.elts)} values are needed on the right")
            for inner, part in zip(target.elts, value, strict=True):
                self.store(inner, part)
        elif not isinstance(target, ast.Name) or target.id in RESERVED:
            raise SemanticsError(target.lineno, f"`{ast.unparse(target):.60}` cannot be assigned to")
        else:
            self.names[target.id] = value
            self.assigned[target.id] = target.lineno

    def _pass(self, node: ast.Pass) -> None:
        pass

    def _expr(self, node: ast.Expr) -> None:
        assert isinstance(node.value, ast.Call)
        self.access(node.value, "store")

    def _assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.store(target, value)

    def _augassign(self, node: ast.AugAssign) -> None:
        self.store(node.target, self._binop(ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)))

    def _if(self, node: ast.If) -> None:
        condition = self.number(node.test)
        if (known := self.build.known(condition)) is not None:
            self.block(node.body if known else node.orelse)
            return
        self.spend(node, len(self.names))
        before = dict(self.names)
        with self.conditionally():
            self.block(node.body)
            taken, self.names = self.names, before
            self.block(node.orelse)
        self.names = {
            name: self.choose(node, condition, taken[name], other)
            for name, other in self.names.items()
            if name in taken
        }

    def choose(self, node: ast.If | ast.IfExp, condition: int, taken: Value, other: Value) -> Value:
        self.spend(node)
        if isinstance(taken, int) and isinstance(other, int):
            return self.build.apply("select", condition, taken, other)
        if taken is other:
            return taken
        flat = all(isinstance(side, tuple) and all(isinstance(x, int) for x in side) for side in (taken, other))
        if isinstance(taken, int) or isinstance(other, int) or len(taken) != len(other) or not flat:
            raise SemanticsError(node.lineno, "the two branches must give numbers, or rows of equally many numbers")
        return tuple(self.choose(node, condition, x, y) for x, y in zip(taken, other, strict=True))

    def _for(self, node: ast.For) -> None:
        call = node.iter
        is_range = isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == "range"
        if not isinstance(call, ast.Call) or not is_range or call.keywords or node.orelse or not 0 < len(call.args) < 4:
            raise SemanticsError(node.lineno, "a loop must be `for NAME in range(...)`")
        bounds = [self.known(argument, "a loop's bound") for argument in call.args]
        if bounds[2:] == [0]:
            raise SemanticsError(node.lineno, "the step of a range cannot be 0")
        steps = range(*bounds)
        self.iterations += len(steps[: MAX_ITERATIONS + 1])
        if self.iterations > MAX_ITERATIONS:
            raise SemanticsError(node.lineno, f"the loops run more than the limit of {MAX_ITERATIONS} times in all")
        for step in steps:
            self.store(node.target, self.build.constant(step))
            self.block(node.body)

    def _constant(self, node: ast.Constant) -> Value:
        if not isinstance(node.value, int):
            raise _outside(node)
        return self.build.constant(int(node.value))

    def _name(self, node: ast.Name) -> Value:
        if node.id in self.names:
            return self.names[node.id]
        if node.id in self.assigned:
            raise SemanticsError(node.lineno, f"'{node.id}' is assigned on some paths only")
        raise SemanticsError(node.lineno, unknown("name", node.id, self.names))

    def _tuple(self, node: ast.Tuple | ast.List) -> Value:
        return tuple(self.visit(element) for element in node.elts)

    _list = _tuple

    def _subscript(self, node: ast.Subscript) -> Value:
        if isinstance(node.value, ast.Name) and node.value.id not in (*self.names, *self.assigned):
            cause = unknown("name", node.value.id, self.names)
            raise SemanticsError(node.lineno, f"{cause} (memory is read with `load(address)`)")
        table, index = self.visit(node.value), self.number(node.slice)
        if not isinstance(table, tuple):
            raise SemanticsError(node.lineno, f"`{ast.unparse(node.value):.60}` is a number; take a bit with >> and &")
        known = self.build.known(index)
        if known is not None and -len(table) <= known < len(table):
            return table[known]
        self.spend(node, len(table))
        entries = [self.build.known(entry) if isinstance(entry, int) else None for entry in table]
        if None in entries and known is None:
            raise SemanticsError(node.lineno, "a table with a variable index can hold only constant numbers")
        return self.build.look_up([entry or 0 for entry in entries], index)

    def _binop(self, node: ast.BinOp) -> Value:
        if type(node.op) in _BINARY:
            return self.build.apply(_BINARY[type(node.op)], self.number(node.left), self.number(node.right))
        if not isinstance(node.op, ast.FloorDiv | ast.Mod | ast.Pow):
            raise _outside(node)
        if isinstance(node.op, ast.Pow):
            x, y = (self.known(side, "an operand of **") for side in (node.left, node.right))
            if not 0 <= y <= MAX_BITS:
                raise SemanticsError(node.lineno, f"the exponent must be from 0 to the limit of {MAX_BITS}")
            return self.build.constant(x**y)
        value, divisor = self.number(node.left), self.known(node.right, "the divisor of // or %")
        if divisor == 0:
            raise SemanticsError(node.lineno, "division by zero")
        return self.build.apply("mod" if isinstance(node.op, ast.Mod) else "div", value, self.build.constant(divisor))

    def _unaryop(self, node: ast.UnaryOp) -> Value:
        value = self.number(node.operand)
        if isinstance(node.op, ast.UAdd):
            return value
        start = self.build.constant(-1 if isinstance(node.op, ast.Invert) else 0)
        return self.build.apply("equal" if isinstance(node.op, ast.Not) else "sub", start, value)

    def _boolop(self, node: ast.BoolOp) -> Value:
        result = self.number(node.values[0])
        for side in node.values[1:]:
            known = self.build.known(result)
            with self.conditionally(known is None or bool(known) != isinstance(node.op, ast.And)):
                value = self.number(side)
            sides = (value, result) if isinstance(node.op, ast.And) else (result, value)
            result = self.build.apply("select", result, *sides)
        return result

    def _compare(self, node: ast.Compare) -> Value:
        values = [self.number(node.left), self.number(node.comparators[0])]
        with self.conditionally():
            values += map(self.number, node.comparators[1:])
        results = []
        for comparison, x, y in zip(node.ops, values, values[1:], strict=False):
            if type(comparison) not in _COMPARISONS:
                raise _outside(node)
            op, swapped, inverted = _COMPARISONS[type(comparison)]
            result = self.build.apply(op, *((y, x) if swapped else (x, y)))
            results.append(self.build.apply("xor", result, self.build.constant(int(inverted))))
        while len(results) > 1:
            results.append(self.build.apply("and", results.pop(), results.pop()))
        return results[0]

    def _ifexp(self, node: ast.IfExp) -> Value:
        condition = self.number(node.test)
        if (known := self.build.known(condition)) is not None:
            return self.visit(node.body if known else node.orelse)
        with self.conditionally():
            return self.choose(node, condition, self.visit(node.body), self.visit(node.orelse))

    def access(self, node: ast.Call, name: str) -> int:
        """Gives the value that is loaded or stored."""
        arguments = ", ".join(_ACCESSES[name])
        if len(node.args) != len(_ACCESSES[name]) or [own.arg for own in node.keywords] not in ([], ["bytes"]):
            raise SemanticsError(node.lineno, f"write {name}({arguments}) or {name}({arguments}, bytes=N)")
        if self.is_conditional:
            advice = "let the condition choose its address or its value instead"
            raise SemanticsError(node.lineno, f"a {name} cannot depend on a condition; {advice}")
        address, *value = map(self.number, node.args)
        size = self.known(node.keywords[0].value, "`bytes`") if node.keywords else self.word // 8
        if not 0 < size <= MAX_ACCESS_BYTES or size.bit_count() != 1:
            raise SemanticsError(node.lineno, f"`bytes` must be a power of two from 1 to {MAX_ACCESS_BYTES}")
        own = f"{name}{sum(access.stores == bool(value) for access in self.accesses)}"
        where = Operand(f"{own}_address", "memory", address_bits(self.word))
        self.accesses.append(Access(bool(value), where, Operand(own, "memory", 8 * size)))
        if sum(access.transfers(self.word) for access in self.accesses) > MAX_TRANSFERS:
            cause = f"its loads and stores move more than the limit of {MAX_TRANSFERS} words of {self.word} bits"
            raise SemanticsError(node.lineno, cause)
        self.sent.append(self.build.cut(address, where.bits))
        if value:
            self.sent.append(self.build.cut(value[0], 8 * size))
            return self.sent[-1]
        self.loaded.append(self.build.late_input(8 * size))
        return self.loaded[-1]

    def _call(self, node: ast.Call) -> Value:
        if _calls(node, "load"):
            return self.access(node, "load")
        if _calls(node, "store"):
            raise SemanticsError(node.lineno, "store gives no value, and stands on a line of its own")
        if not isinstance(node.func, ast.Name) or node.keywords:
            raise _outside(node)
        name = node.func.id
        if name not in FUNCTIONS:
            raise SemanticsError(node.lineno, unknown("function", name, [*FUNCTIONS, *_ACCESSES]))
        if len(node.args) != FUNCTIONS[name]:
            raise SemanticsError(node.lineno, f"{name} takes {FUNCTIONS[name]} argument(s), not {len(node.args)}")
        return _function(self.build, self.word, name, [self.number(argument) for argument in node.args])


def _function(build: Builder, word: int, name: str, arguments: Sequence[int]) -> int:
    if name in ("clmul", "popcount"):
        return build.apply(name, *arguments)
    x = build.cut(arguments[0], word)
    if name == "signed":
        sign = build.constant(1 << word - 1)
        return build.apply("sub", build.apply("xor", x, sign), sign)
    if name == "clz":
        # With every bit below the highest one set too, the zeros are the leading ones.
        for doubling in range(word.bit_length() - 1):
            x = build.apply("or", x, build.apply("shr", x, build.constant(1 << doubling)))
        return build.apply("sub", build.constant(word), build.apply("popcount", x))
    right = arguments[1] if name == "rotr" else build.apply("sub", build.constant(0), arguments[1])
    twice = build.apply("or", build.apply("shl", x, build.constant(word)), x)
    return build.cut(build.apply("shr", twice, build.cut(right, word.bit_length() - 1)), word)
