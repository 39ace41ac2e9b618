"""What a piece of logic costs in hardware, by Yosys."""

from collections.abc import Sequence

from isalab._base import cache
from isalab._ext import to_verilog, yosys
from isalab._ext.definition import Instruction
from isalab._ext.yosys import Cost, Say
from isalab._form.values import Form

INSTALL_ADVICE = "gate counts need Yosys: pip install 'isalab[synthesis]'"
_LARGE_PRODUCT, _LARGE_FORM = 32 * 32, 50_000


def yosys_version() -> str | None:
    return yosys.version()


def _is_large(form: Form) -> bool:
    """A search for other structures makes a wide multiplier's synthesis twice as slow, and saves 0.3% of its gates."""
    products = (node.operands for node in form.nodes if node.op in ("mul", "clmul"))
    partial_products = sum(form.nodes[x].bits * form.nodes[y].bits for x, y in products)
    return partial_products >= _LARGE_PRODUCT or sum(node.bits for node in form.nodes) > _LARGE_FORM


def of_form(name: str, form: Form, output_bits: Sequence[int], say: Say | None = None) -> Cost:
    """`name` is for messages. ABC can make a circuit larger, and then the one that it was given counts."""
    if all(node.op in ("input", "constant") for node in form.nodes):
        return Cost(0, 0)
    job = yosys.Job(name, to_verilog.nameless(form, output_bits), yosys.script(is_thorough=not _is_large(form)))
    key = (job.verilog, job.script, yosys_version())
    return Cost(*cache.cached_data("synthesis", key, lambda: min(yosys.synthesise(job, say))))


def cost(instruction: Instruction, say: Say | None = None) -> Cost:
    """Alone: with no registers, and nothing shared."""
    return of_form(instruction.name, instruction.form, [output.bits for output in instruction.outputs], say)
