"""The large operators in an instruction, which its unit may have already, and the logic that is left without them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from isalab._ext.definition import Instruction
from isalab._form.values import Builder, Form, Node, range_of

KINDS = ("mul", "clmul", "add")
_LOW_BITS_FROM_LOW_BITS = ("add", "sub", "mul", "clmul", "and", "or", "xor")


class Operator(NamedTuple):
    kind: str
    x: Node
    y: Node
    """Its inputs, the wider first."""
    bits: int
    """How many low bits of its result are used."""

    @staticmethod
    def unsigned(kind: str, word: int, bits: int) -> "Operator":
        operand = Node("input", (), 0, (1 << word) - 1)
        return Operator(kind, operand, operand, bits)

    @staticmethod
    def for_all(operators: Collection["Operator"]) -> "Operator":
        """The smallest that can do the work of each."""

        def widest(nodes: Iterable[Node]) -> Node:
            lows, highs = zip(*((node.low, node.high) for node in nodes), strict=True)
            whole = Node("input", (), min(0, *lows), max(highs))
            top = 1 << whole.bits - whole.signed
            return Node("input", (), -top * whole.signed, top - 1)

        kinds, xs, ys, bits = zip(*operators, strict=True)
        return Operator(kinds[0], widest(xs), widest(ys), max(bits))

    def fits(self, other: "Operator") -> bool:
        """A core's operators take signed operands as well as unsigned ones."""
        x, y = (min(node.bits, self.bits) for node in (self.x, self.y))
        return x <= other.x.bits and y <= other.y.bits and self.bits <= other.bits

    @property
    def form(self) -> Form:
        return Form((self.x, self.y, Node(self.kind, (0, 1), *range_of(self.kind, (self.x, self.y)))), 2, (2,))


class Use(NamedTuple):
    """Where an instruction's form has an operator."""

    operator: Operator
    result: int
    operands: tuple[int, ...]
    """Those of the operator in their order, and then an adder's carry, if it takes one."""


def _constant(form: Form, index: int) -> int | None:
    return form.nodes[index].low if form.nodes[index].op == "constant" else None


def _shift(form: Form, index: int) -> tuple[int, int]:
    """A node as another one, and how far that is shifted left."""
    node = form.nodes[index]
    if node.op == "shl" and (amount := _constant(form, node.operands[1])) is not None:
        return node.operands[0], amount
    for value, factor in (node.operands, node.operands[::-1]) if node.op == "mul" else ():
        if (power := _constant(form, factor)) and power > 0 and power.bit_count() == 1:
            return value, power.bit_length() - 1
    return index, 0


def with_narrow_factors(form: Form) -> Form:
    """`2 * a * b` doubles the product and not `a`, so that it fits a multiplier of words."""
    build = Builder([node.bits for node in form.nodes[: form.inputs]])
    values = list(range(form.inputs))
    for index, node in enumerate(form.nodes[form.inputs :], form.inputs):
        if node.op == "mul" and _shift(form, index)[0] == index:
            (x, left), (y, right) = (_shift(form, operand) for operand in node.operands)
            values.append(build.apply("shl", build.apply("mul", values[x], values[y]), build.constant(left + right)))
        else:
            # As it is, since some ranges are narrower than their operands' would make them.
            values.append(len(build.nodes))
            build.nodes.append(node._replace(operands=tuple(values[operand] for operand in node.operands)))
    return build.finish([values[output] for output in form.outputs])


def _used_bits(form: Form) -> list[int]:
    """How many low bits of each node reach an output. More than it has are copies of its sign."""
    used = [0] * len(form.nodes)
    for output in form.outputs:
        used[output] = form.nodes[output].bits
    for index, node in reversed(list(enumerate(form.nodes))):
        own = used[index] = min(used[index], node.bits)
        for place, operand in enumerate(node.operands):
            bits = form.nodes[operand].bits
            if node.op in _LOW_BITS_FROM_LOW_BITS or (node.op, place) in (("shl", 0), ("select", 1), ("select", 2)):
                bits = own
            elif (node.op, place) == ("shr", 0):
                bits = own + form.nodes[node.operands[1]].high
            used[operand] = max(used[operand], bits)
    return used


def uses(form: Form) -> dict[str, Use]:
    """Its largest operator of each kind. A sum with a constant, and a product with a power of two, are too small."""
    used, found = _used_bits(form), []
    for index, node in enumerate(form.nodes):
        kind = "add" if node.op == "sub" else node.op
        if kind not in KINDS:
            continue
        operands = tuple(sorted(node.operands, key=lambda operand: -form.nodes[operand].bits))
        variable = all(_constant(form, operand) is None for operand in operands)
        if (_shift(form, index)[0] == index) if kind == "mul" else variable and operands[0] != operands[1]:
            x, y = (form.nodes[operand] for operand in operands)
            size = (variable, min(y.bits, used[index]), min(x.bits, used[index]), -index)
            found.append((size, Use(Operator(kind, x, y, used[index]), index, operands)))
    largest = {use.operator.kind: use for _, use in sorted(found)}
    if adder := largest.get("add"):
        users = [at for at, node in enumerate(form.nodes) if adder.result in node.operands]
        if len(users) == 1 and form.nodes[users[0]].op == form.nodes[adder.result].op:
            first, second = form.nodes[users[0]].operands
            if first == adder.result and (form.nodes[second].low, form.nodes[second].high) == (0, 1):
                operator = adder.operator._replace(bits=used[users[0]])
                largest["add"] = Use(operator, users[0], (*adder.operands, second))
    return largest


def without(form: Form, shared: Collection[Use]) -> tuple[Form, list[int]]:
    """Their results become inputs, and their operands outputs. It comes with the size of each output."""
    nodes, used = list(form.nodes), _used_bits(form)
    sent = [operand for use in shared for operand in use.operands]
    for use in shared:
        nodes[use.result] = nodes[use.result]._replace(op="input", operands=())
    rest = replace(form, nodes=tuple(nodes), outputs=(*form.outputs, *sent))
    rest = rest.with_inputs([*range(form.inputs), *(use.result for use in shared)])
    return rest.pruned(keep=rest.inputs), [max(1, used[output]) for output in (*form.outputs, *sent)]


def _unextended(form: Form, index: int) -> int:
    """What `signed` was taken of, if it was. That is the same wires."""
    node = form.nodes[index]
    if node.op == "sub" and _constant(form, node.operands[1]) == 1 << node.bits - 1:
        inner = form.nodes[node.operands[0]]
        if inner.op == "xor" and _constant(form, inner.operands[1]) == 1 << node.bits - 1:
            return inner.operands[0]
    return index


REGISTER = "register"
"""The decoder sends any register to any input of a unit, so all are one source."""


def source(instruction: Instruction, form: Form, index: int, shared: Mapping[str, Use]) -> object:
    """Names the wires that carry a value. Equal names need no multiplexer to choose between them."""
    index, lowest, _ = form.field(_unextended(form, index))
    if index < form.inputs and not lowest:
        operand = instruction.inputs[index]
        return (operand.kind, operand.name) if operand.kind in ("state", "memory") else REGISTER
    kind = next((kind for kind, use in shared.items() if use.result == index), None)
    return (kind, lowest) if kind else (instruction.fingerprint, index, lowest)
