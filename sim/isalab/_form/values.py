"""The form's values: a list of integer operations, each with the range of its result.

The ranges make Python's unbounded integers finite. An instruction's semantics are lowered to such a list, and the
engine, the C version and the Verilog come from it. So is each block of a kernel.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from isalab._boundary import Formula, Operation

MAX_BITS = 1024
MAX_NODES = 20_000


class LimitError(Exception):
    """An operation whose result is not defined, or too large, for some inputs."""


def clmul(x: int, y: int) -> int:
    product = 0
    while y:
        lowest = y & -y
        product ^= x * lowest
        y ^= lowest
    return product


def _bits(low: int, high: int, signed: bool) -> int:
    return max(1, max(high, ~low, 0).bit_length() + signed)


class Node(NamedTuple):
    op: str
    """`input`, `constant`, `table`, one of `FOLD`, or in a kernel one that `functions.py` lists."""
    operands: tuple[int, ...]
    low: int
    high: int
    table: tuple[int, ...] = ()
    """The entries of a table, or the constant arguments of another operation."""

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        return _bits(self.low, self.high, True) if self.low < 0 else self.high.bit_length() or 1


@dataclass(frozen=True)
class Form:
    nodes: tuple[Node, ...]
    """Inputs come first, and each node after its operands."""
    inputs: int
    outputs: tuple[int, ...]

    @property
    def signed(self) -> bool:
        return any(node.signed or min(node.table, default=0) < 0 for node in self.nodes)

    @property
    def bits(self) -> int:
        """Every value fits this many bits, in two's complement if any can be negative."""
        ends = [end for node in self.nodes for end in (node.low, node.high, *node.table)]
        return _bits(min(ends, default=0), max(ends, default=0), self.signed)

    def uses(self, index: int) -> bool:
        return index in self.outputs or any(index in node.operands for node in self.nodes)

    def cone(self, roots: Iterable[int]) -> set[int]:
        """These nodes, and all that they are worked out from."""
        needed = set(roots)
        for index in reversed(range(len(self.nodes))):
            if index in needed:
                needed.update(self.nodes[index].operands)
        return needed

    def pruned(self, keep: int) -> "Form":
        """Without the nodes that no output needs, but with the first `keep` inputs."""
        needed = sorted(self.cone([*range(keep), *self.outputs]))
        return self._with_only(needed, sum(old < self.inputs for old in needed))

    def with_inputs(self, inputs: Sequence[int]) -> "Form":
        """With all its input nodes first, in this order."""
        others = (index for index, node in enumerate(self.nodes) if node.op != "input")
        return self._with_only([*inputs, *others], len(inputs))

    def _with_only(self, order: Sequence[int], inputs: int) -> "Form":
        moved = {old: new for new, old in enumerate(order)}
        nodes = [self.nodes[old] for old in order]
        nodes = [node._replace(operands=tuple(moved[operand] for operand in node.operands)) for node in nodes]
        return Form(tuple(nodes), inputs, tuple(moved[old] for old in self.outputs))

    def field(self, output: int) -> tuple[int, int, int]:
        """An output as some bits of a node: that node, the lowest of them, and how many they are."""

        def by_constant(op: str) -> int | None:
            node = self.nodes[output]
            return last.low if node.op == op and (last := self.nodes[node.operands[1]]).op == "constant" else None

        bits, lowest = self.nodes[output].bits, 0
        if by_constant("and") == (1 << bits) - 1:
            output = self.nodes[output].operands[0]
        if (amount := by_constant("shr")) is not None:
            output, lowest = self.nodes[output].operands[0], amount
        return output, lowest, bits

    def for_engine(self) -> Formula:
        """The engine cuts the outputs from their values, which spares it a step for each shift and mask."""
        fields = [self.field(output) for output in self.outputs]
        uncut = replace(self, outputs=tuple(field[0] for field in fields)).pruned(keep=self.inputs)
        constants, steps, places = uncut._numbered()
        return Formula(
            bits=self.bits,
            signed=self.signed,
            sizes=[(node.bits, node.signed) for node in uncut.nodes if node.op != "constant"],
            constants=[str(constant) for constant in constants],
            steps=steps,
            outputs=[(place, *field[1:]) for place, field in zip(places, fields, strict=True)],
        )

    def _numbered(self) -> tuple[list[int], list[tuple[Operation, list[int]]], list[int]]:
        """Constants, steps and outputs. Values count through the inputs, the constants, then the steps' results."""
        constants = [node.low for node in self.nodes if node.op == "constant"]
        tables = {}
        for table in dict.fromkeys(node.table for node in self.nodes if node.table):
            tables[table] = self.inputs + len(constants)
            constants += table
        places: list[int] = []
        steps: list[tuple[Operation, list[int]]] = []
        leaves = 0
        for node in self.nodes:
            if node.op in ("input", "constant"):
                places.append(leaves)
                leaves += 1
                continue
            operands = [places[operand] for operand in node.operands] + ([tables[node.table]] if node.table else [])
            places.append(self.inputs + len(constants) + len(steps))
            steps.append((cast(Operation, node.op), [*operands, 0, 0][:3]))
        return constants, steps, [places[output] for output in self.outputs]


FOLD: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "less": lambda x, y: int(x < y),
    "equal": lambda x, y: int(x == y),
    "clmul": clmul,
    "popcount": int.bit_count,
    "select": lambda condition, x, y: x if condition else y,
}


def range_of(op: str, operands: Sequence[Node]) -> tuple[int, int]:
    x, y = operands[0], operands[-1]
    if op == "add":
        return x.low + y.low, x.high + y.high
    if all(operand.low == operand.high for operand in operands):
        value = FOLD[op](*(operand.low for operand in operands))
        return value, value
    if op in ("sub", "mul", "div", "shl", "shr", "less"):
        # Each is monotonic in one operand while the other stands still.
        corners = [FOLD[op](a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
        return min(corners), max(corners)
    if op == "mod":
        return 0, y.high - 1
    if op == "equal":
        return 0, int(x.low <= y.high and y.low <= x.high)
    if op == "select":
        return min(operands[1].low, y.low), max(operands[1].high, y.high)
    if op == "popcount":
        return 0, x.bits
    if op == "clmul":
        return 0, (1 << x.bits + y.bits - 1) - 1
    if op == "and" and not (x.signed and y.signed):
        return 0, min(operand.high for operand in operands if not operand.signed)
    top = 1 << max(x.high, y.high, ~x.low, ~y.low).bit_length()
    return -top if x.signed or y.signed else 0, top - 1


class Builder:
    """Makes nodes, folds constants and shares equal subexpressions. A value is its node's index."""

    def __init__(self, input_bits: Sequence[int]) -> None:
        self.nodes = [Node("input", (), 0, (1 << bits) - 1) for bits in input_bits]
        self._inputs = len(self.nodes)
        self._known: dict[Node, int] = {}

    def _add(self, node: Node) -> int:
        if node.bits > MAX_BITS:
            raise LimitError(f"this value can need {node.bits} bits, and the limit is {MAX_BITS}; mask it")
        if node.low == node.high:
            node = Node("constant", (), node.low, node.high)
        if node not in self._known:
            if len(self.nodes) == MAX_NODES:
                raise LimitError(f"with its loops unrolled, this has more than the limit of {MAX_NODES} operations")
            self._known[node] = len(self.nodes)
            self.nodes.append(node)
        return self._known[node]

    def late_input(self, bits: int) -> int:
        """One more input, which the form needs `with_inputs` for."""
        self.nodes.append(Node("input", (), 0, (1 << bits) - 1))
        return len(self.nodes) - 1

    def constant(self, value: int) -> int:
        return self._add(Node("constant", (), value, value))

    def known(self, value: int) -> int | None:
        """The number that a value always is."""
        node = self.nodes[value]
        return node.low if node.low == node.high else None

    def apply(self, op: str, *operands: int) -> int:
        nodes = [self.nodes[operand] for operand in operands]
        if op in ("clmul", "popcount") and any(node.signed for node in nodes):
            raise LimitError(f"an argument of {op} can be negative; mask it")
        if op in ("div", "mod"):
            return self._divide(op, operands[0], nodes[1].low)
        if op in ("shl", "shr"):
            operands = (operands[0], self._shift_amount(op, operands[1]))
            nodes[1] = self.nodes[operands[1]]
        if op in ("add", "sub", "or", "xor", "shl", "shr") and self.known(operands[1]) == 0:
            return operands[0]
        if op in ("add", "or", "xor") and self.known(operands[0]) == 0:
            return operands[1]
        if op == "select" and (operands[1] == operands[2] or self.known(operands[0]) is not None):
            return operands[2] if self.known(operands[0]) == 0 else operands[1]
        return self._add(Node(op, operands, *range_of(op, nodes)))

    def _divide(self, op: str, value: int, divisor: int) -> int:
        """Rounds down, by a constant other than 0. The node that comes of it has no negative operand."""
        node, zero = self.nodes[value], self.constant(0)
        if divisor < 0:
            result = self._divide(op, self.apply("sub", zero, value), -divisor)
            return result if op == "div" else self.apply("sub", zero, result)
        if divisor.bit_count() == 1:
            bits = divisor.bit_length() - 1
            return self.apply("shr", value, self.constant(bits)) if op == "div" else self.cut(value, bits)
        if node.signed:
            times = -(node.low // divisor)
            result = self._divide(op, self.apply("add", value, self.constant(times * divisor)), divisor)
            return self.apply("sub", result, self.constant(times)) if op == "div" else result
        if node.high < divisor:
            return zero if op == "div" else value
        by = self.constant(divisor)
        return self._add(Node(op, (value, by), *range_of(op, [node, self.nodes[by]])))

    def _shift_amount(self, op: str, amount: int) -> int:
        node = self.nodes[amount]
        if node.signed:
            raise LimitError(f"the shift amount can be as low as {node.low}; mask it, as in `n & (W - 1)`")
        if node.high <= MAX_BITS:
            return amount
        if op == "shl" or node.low == node.high:
            advice = "; mask it, as in `n & (W - 1)`" if node.low < node.high else ""
            raise LimitError(f"the shift amount can reach {node.high}, and the limit is {MAX_BITS}{advice}")
        # No value has more bits, so a longer shift to the right changes nothing more.
        limit = self.constant(MAX_BITS)
        operands = (self.apply("less", amount, limit), amount, limit)
        return self._add(Node("select", operands, min(node.low, MAX_BITS), MAX_BITS))

    def cut(self, value: int, bits: int) -> int:
        node = self.nodes[value]
        return value if not node.signed and node.bits <= bits else self.apply("and", value, self.constant(2**bits - 1))

    def look_up(self, table: Sequence[int], index: int) -> int:
        node = self.nodes[index]
        if node.signed or node.high >= len(table):
            span = f"from {node.low} to {node.high}"
            raise LimitError(f"the index can be anything {span}, and the table has {len(table)} entries; mask it")
        reached = table[node.low : node.high + 1]
        return self._add(Node("table", (index,), min(reached), max(reached), tuple(table[: node.high + 1])))

    def inline(self, form: Form, inputs: Sequence[int]) -> list[int]:
        """The outputs of another form for these inputs."""
        values = list(inputs)
        for node in form.nodes[form.inputs :]:
            operands = [values[operand] for operand in node.operands]
            if node.op == "constant":
                values.append(self.constant(node.low))
            else:
                values.append(self.look_up(node.table, *operands) if node.table else self.apply(node.op, *operands))
        return [values[output] for output in form.outputs]

    def finish(self, outputs: Sequence[int]) -> Form:
        return Form(tuple(self.nodes), self._inputs, tuple(outputs)).pruned(keep=self._inputs)
