"""Which of its class's latencies each output of an instruction has."""

from isalab._ext.definition import Instruction
from isalab._ext.operands import Operand

FIRST, SECOND, BASE = range(3)
"""A product's low half, its high half, and a pointer that an access has moved."""


def _chained(instruction: Instruction) -> list[str]:
    """The state that adds up products and is no factor itself. It never has to leave the multiplier."""
    form, timing = instruction.form, instruction.definition.file.timing
    if timing.unit != "mul" or timing.latency is not None:
        return []
    products = [
        index
        for index, node in enumerate(form.nodes)
        if node.op in ("mul", "clmul") and all(form.nodes[at].op != "constant" for at in node.operands)
    ]
    factors = form.cone(products)
    addends = {own for index, own in enumerate(instruction.inputs) if own.kind == "state" and index not in factors}
    return [
        own.name
        for own in instruction.outputs
        if own in addends and own in instruction.sources(own) and form.cone([instruction.node_of(own)]) & {*products}
    ]


def results(instruction: Instruction) -> dict[str, int]:
    """By each output's name."""
    low = instruction.definition.file.timing.low
    low = _chained(instruction) if low is None else low

    def result(output: Operand) -> int:
        if output in instruction.addressing and all(source.kind != "memory" for source in instruction.sources(output)):
            return BASE
        return FIRST if output.name in low else SECOND

    return {output.name: result(output) for output in instruction.outputs}
