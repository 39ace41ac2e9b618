"""An instruction as one combinational Verilog-2001 module.

State comes in and goes out like any other operand, and so do the addresses and the data of its loads and stores.
"""

from collections.abc import Mapping, Sequence

from isalab._ext.definition import Instruction
from isalab._form.values import Form

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "less": "<", "equal": "=="}
_OPERATORS |= {"shl": "<<<", "shr": ">>>", "div": "/", "mod": "%"}


def _literal(value: int, bits: int) -> str:
    return f"{bits}'h{value & (1 << bits) - 1:x}"


def _tree(operator: str, terms: list[str]) -> str:
    """Balanced, so that the logic depth is that of a sensible circuit."""
    half = len(terms) // 2
    return f"({_tree(operator, terms[:half])} {operator} {_tree(operator, terms[half:])})" if half else terms[0]


def _expression(form: Form, index: int) -> str:
    """Verilog extends operands to the widest of them and the result, and does so by sign only if all are signed."""
    node = form.nodes[index]
    operands = [form.nodes[operand] for operand in node.operands]
    names = [f"v{operand}" for operand in node.operands]
    if node.op == "constant":
        return _literal(node.low, node.bits)
    if node.table:
        return f"t{index}[{names[0]} * {node.bits} +: {node.bits}]"
    if node.op == "popcount":
        return _tree("+", [f"{names[0]}[{bit}]" for bit in range(operands[0].bits)])
    if node.op == "clmul" and names[0] == names[1]:
        # The cross terms of a square cancel, which synthesis would not find out.
        return "{" + ", 1'b0, ".join(f"{names[0]}[{bit}]" for bit in reversed(range(operands[0].bits))) + "}"
    if node.op == "clmul":
        rows = [
            f"(({names[0]} & {{{operands[0].bits}{{{names[1]}[{bit}]}}}}) << {bit})" for bit in range(operands[1].bits)
        ]
        return _tree("^", rows)
    if any(operand.signed for operand in operands):
        names = [name if o.signed else f"$signed({{1'b0, {name}}})" for name, o in zip(names, operands, strict=True)]
    if node.op == "select":
        return f"|{names[0]} ? {names[1]} : {names[2]}"
    return f"{names[0]} {_OPERATORS[node.op]} {names[1]}"


def _module(name: str, form: Form, inputs: Mapping[str, int], outputs: Mapping[str, int], note: str = "") -> str:
    """`inputs` and `outputs` give each port's size in bits."""
    ports = [f"input  wire [{bits - 1}:0] {port}_in" for port, bits in inputs.items()]
    ports += [f"output wire [{bits - 1}:0] {port}_out" for port, bits in outputs.items()]
    body, names = [f"// {note}"] * bool(note), list(inputs)
    for index, node in enumerate(form.nodes):
        if node.table:
            entries = ", ".join(_literal(entry, node.bits) for entry in reversed(node.table))
            body.append(f"wire [{len(node.table) * node.bits - 1}:0] t{index} = {{{entries}}};")
        value = f"{names[index]}_in" if node.op == "input" else _expression(form, index)
        body.append(f"wire {'signed ' * node.signed}[{node.bits - 1}:0] v{index} = {value};")
    body += [f"assign {port}_out = v{index};" for port, index in zip(outputs, form.outputs, strict=True)]
    lines = [f"module {name} (", ",\n".join(f"    {port}" for port in ports), ");", *(f"    {line}" for line in body)]
    return "\n".join([*lines, "endmodule\n"])


def nameless(form: Form, output_bits: Sequence[int]) -> str:
    """Names steer synthesis a little, so what is counted has none of the user's."""
    inputs = {f"i{index}": node.bits for index, node in enumerate(form.nodes[: form.inputs])}
    return _module("unit", form, inputs, {f"o{index}": bits for index, bits in enumerate(output_bits)})


def export(instruction: Instruction) -> str:
    inputs, outputs = ({o.name: o.bits for o in side} for side in (instruction.inputs, instruction.outputs))
    order = ", ".join(access.data.name for access in instruction.accesses)
    note = order and f"The memory is outside this module, and has to make its accesses in this order: {order}."
    summary = " ".join(instruction.definition.file.summary.split())
    heading = f"// {instruction.name} for {instruction.word}-bit words, exported by isalab. {summary}\n"
    return heading + _module(f"ext_{instruction.name}", instruction.form, inputs, outputs, note)
