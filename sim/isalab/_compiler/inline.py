"""A kernel operation as inline assembly, whose registers are left to the C compiler."""

from isalab._base.assembly import Frame, Register, members
from isalab._compiler import recipes
from isalab._compiler.compiler import Compiler
from isalab._compiler.lowering import AssemblyBackend, Lowered
from isalab._compiler.operations import Operation
from isalab._compiler.printing import Printer
from isalab._compiler.selection import select
from isalab._form.code import Code
from isalab._form.functions import Choices, Kernel, Parameter, Return
from isalab._form.numbers import Number

OPERATIONS = ("add", "add2", "mul", "muladd", "muladd2", "squ", "squadd", "add_carry", "sub_borrow")
"""Those that C cannot say as well."""


def _build(code: Code, *inputs: Number, name: str) -> list[Number]:
    form = recipes.meaning(name, code.word)[0]
    values = [code.bounded(own, node.high) for own, node in zip(inputs, form.nodes, strict=False)]
    for node in form.nodes[form.inputs :]:
        operands = [values[operand] for operand in node.operands]
        if node.op == "less":
            values.append(-(operands[0] - operands[1] >> code.word))
        else:
            values.append(code.apply(node.op, *operands) if operands else code.number(node.low))
    return [values[output] for output in form.outputs]


class _Printer(Printer):
    def register(self, number: int) -> str:
        if number >= len(self.assembly.names) or self.assembly.constraint(number) is None:
            return super().register(number)
        return Register(f"%[r{number}]")


def body(operation: Operation, compiler: Compiler) -> str:
    """Statements that set its outputs, with the core's own instructions."""
    assembly, instructions = compiler.assembly, compiler.instructions
    parameters = tuple(Parameter(name, "word") for name in operation.inputs)
    kernel = Kernel(operation.name, "kernels", parameters, False, False, _build, (("name", operation.name),))
    choices = Choices({"without": frozenset(instructions.repertoire.customs)})
    function = Code.build(kernel, compiler, choices)
    exit = function.blocks[-1].exit
    assert isinstance(exit, Return)
    function.blocks[-1].exit = exit._replace(in_any_registers=True)
    backend = AssemblyBackend(instructions.rows, function)
    operands = [
        own for tier in assembly.tiers for own in members(tier & assembly.inline_registers) if assembly.constraint(own)
    ]
    with instructions.lock:
        lowered = Lowered(select(function, choices, instructions.repertoire, backend), backend, instructions.opcodes)
        allocated = lowered.allocate(assembly.inline_registers, 20 * lowered.steps, lambda _: 0, operands)
    assert allocated
    printer = _Printer(allocated, Frame(0, 0, False, False, 0, 0), lambda _: True)
    assert printer.frame.bytes == 0
    lines = [text for line in printer.body() for text in line.text.split("; ")]
    lines += [text for register, text in assembly.after_inline.items() if allocated.written >> register & 1]
    given, results = dict(zip(operands, operation.inputs, strict=False)), allocated.blocks[-1].taken
    written = [own for own in members(allocated.written) if assembly.constraint(own)]
    outputs = (f'[r{own}] "{"+&" if own in given else "=&"}{assembly.constraint(own)}"(r{own}_)' for own in written)
    inputs = (f'[r{own}] "{assembly.constraint(own)}"(r{own}_)' for own in given if own not in written)
    text = "".join(f'\n    "{_escaped(line)}\\n"' for line in [*assembly.inline_preamble, *lines])
    kind = f"uint{assembly.word}_t"
    return "\n".join(
        [
            *(
                f"{kind} r{own}_{f' = {given[own]}' if own in given else ''};"
                for own in dict.fromkeys([*given, *written])
            ),
            f'__asm__({text}\n    : {", ".join(outputs)}\n    : {", ".join(inputs)}\n    : "cc");',
            *(f"{name} = r{own}_;" for name, own in zip(operation.outputs, results, strict=True)),
        ]
    )


def _escaped(line: str) -> str:
    return line.replace("%", "%%").replace("%%[", "%[")
