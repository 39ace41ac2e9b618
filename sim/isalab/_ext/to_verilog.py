"""An instruction as one combinational Verilog-2001 module.

State comes in and goes out like any other operand, and so do the addresses and the data of its loads and stores.
"""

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


def export(instruction: Instruction) -> str:
    form = instruction.form
    ports = [f"input  wire [{operand.bits - 1}:0] {operand.name}_in" for operand in instruction.inputs]
    ports += [f"output wire [{operand.bits - 1}:0] {operand.name}_out" for operand in instruction.outputs]
    body = []
    for index, node in enumerate(form.nodes):
        if node.table:
            entries = ", ".join(_literal(entry, node.bits) for entry in reversed(node.table))
            body.append(f"wire [{len(node.table) * node.bits - 1}:0] t{index} = {{{entries}}};")
        value = f"{instruction.inputs[index].name}_in" if node.op == "input" else _expression(form, index)
        body.append(f"wire {'signed ' * node.signed}[{node.bits - 1}:0] v{index} = {value};")
    body += [f"assign {o.name}_out = v{index};" for o, index in zip(instruction.outputs, form.outputs, strict=True)]
    order = ", ".join(access.data.name for access in instruction.accesses)
    body[:0] = [f"// The memory is outside this module, and has to make its accesses in this order: {order}."] * bool(
        order
    )
    summary = " ".join(instruction.definition.file.summary.split())
    return "\n".join(
        [
            f"// {instruction.name} for {instruction.word}-bit words, exported by isalab. {summary}",
            f"module ext_{instruction.name} (",
            ",\n".join(f"    {port}" for port in ports),
            ");",
            *(f"    {line}" for line in body),
            "endmodule\n",
        ]
    )
