"""What a piece of logic costs in hardware, by Yosys."""

from collections.abc import Sequence

from isalab._base import cache
from isalab._ext import to_verilog, yosys
from isalab._ext.definition import Instruction
from isalab._ext.yosys import Cost, Say
from isalab._form.values import Form

INSTALL_ADVICE = "gate counts need Yosys: pip install 'isalab[synthesis]'"


def yosys_version() -> str | None:
    return yosys.version()


def of_form(name: str, form: Form, output_bits: Sequence[int], say: Say | None = None) -> Cost:
    """`name` is for messages. ABC can make a circuit larger, and then the one that it was given counts."""
    if all(node.op in ("input", "constant") for node in form.nodes):
        return Cost(0, 0)
    verilog = to_verilog.nameless(form, output_bits)
    key = (verilog, yosys.SCRIPT, yosys_version())
    return Cost(*cache.cached_data("synthesis", key, lambda: min(yosys.synthesise(name, verilog, say))))


def cost(instruction: Instruction, say: Say | None = None) -> Cost:
    """Alone: with no registers, and nothing shared."""
    return of_form(instruction.name, instruction.form, [output.bits for output in instruction.outputs], say)
