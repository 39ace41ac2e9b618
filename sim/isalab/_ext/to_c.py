"""An instruction as portable C99: a stand-in for its intrinsic on any machine."""

from pathlib import Path

from isalab._ext.definition import Instruction, Operand
from isalab._form.values import Form, Node

_HELPERS = Path(__file__).with_name("wide.h")
_LIMB = 32
_NARROW = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shl": "{0} << {1}",
    "shr": "{1} < 64 ? {0} >> {1} : 0",
    "less": "{0} < {1}",
    "equal": "{0} == {1}",
    "select": "{0} ? {1} : {2}",
    "clmul": "isalab_clmul({0}, {1})",
    "popcount": "isalab_popcount({0})",
}


def _limbs(value: int, count: int) -> str:
    return "{" + ", ".join(f"{value >> _LIMB * index & (1 << _LIMB) - 1:#x}u" for index in range(count)) + "}"


def state(operand: Operand) -> str:
    return f"isalab_state_{operand.name}"


def state_limbs(operand: Operand) -> int:
    return -(-operand.bits // _LIMB)


def _narrow(instruction: Instruction) -> list[str]:
    """Every value fits a `uint64_t`."""

    def value(index: int, node: Node) -> str:
        if node.op == "input":
            operand = instruction.inputs[index]
            if operand.kind == "state":
                return f"isalab_wide_low({state(operand)}, {state_limbs(operand)})"
            return _argument(operand)
        if node.op == "constant":
            return f"{node.low:#x}u"
        return (
            f"t{index}[v{node.operands[0]}]"
            if node.table
            else _NARROW[node.op].format(*map("v{}".format, node.operands))
        )

    lines = []
    for index, node in enumerate(instruction.form.nodes):
        if node.table:
            entries = ", ".join(f"{entry:#x}u" for entry in node.table)
            size = max(8, 1 << (max(node.table).bit_length() - 1).bit_length())
            lines.append(f"static const uint{size}_t t{index}[] = {{{entries}}};")
        if instruction.form.uses(index):
            lines.append(f"const uint64_t v{index} = {value(index, node)};")
    for operand, index in zip(instruction.outputs, instruction.form.outputs, strict=True):
        if operand.kind == "state":
            lines.append(f"isalab_wide_set({state(operand)}, {state_limbs(operand)}, v{index});")
        else:
            lines.append(f"*{operand.name}_out = (word)v{index};")
    return lines


def _wide(instruction: Instruction) -> list[str]:
    """Values are `n` limbs in two's complement."""
    form = instruction.form
    n = form.bits // _LIMB + 1
    lines = []
    for index, node in enumerate(form.nodes):
        v, operands = f"v{index}", [f"v{operand}" for operand in node.operands]
        if not form.uses(index):
            continue
        if node.op == "constant":
            lines.append(f"static const uint32_t {v}[{n}] = {_limbs(node.low, n)};")
        elif node.op == "select":
            lines.append(f"const uint32_t *{v} = isalab_wide_any({operands[0]}, {n}) ? {operands[1]} : {operands[2]};")
        elif node.table:
            lines.append(f"static const uint32_t t{index}[][{n}] = {{{', '.join(_limbs(e, n) for e in node.table)}}};")
            lines.append(f"const uint32_t *{v} = t{index}[{operands[0]}[0]];")
        elif node.op != "input":
            lines.append(f"uint32_t {v}[{n}];")
            lines.append(f"isalab_wide_{node.op}({v}, {n}, {', '.join(operands)});")
        elif (operand := instruction.inputs[index]).kind == "state":
            lines.append(f"uint32_t {v}[{n}];")
            lines.append(f"isalab_wide_copy({v}, {n}, {state(operand)}, {state_limbs(operand)});")
        else:
            lines.append(f"uint32_t {v}[{n}];")
            lines.append(f"isalab_wide_set({v}, {n}, {_argument(operand)});")
    for operand, index in zip(instruction.outputs, form.outputs, strict=True):
        if operand.kind == "state":
            lines.append(f"isalab_wide_copy({state(operand)}, {state_limbs(operand)}, v{index}, {n});")
        else:
            lines.append(f"*{operand.name}_out = (word)isalab_wide_low(v{index}, {n});")
    return lines


def _argument(operand: Operand) -> str:
    return f"{operand.name}_in" + (" != 0" if operand.kind == "carry" else "")


def _fits_uint64(form: Form) -> bool:
    return not form.signed and form.bits <= 64


def function(instruction: Instruction, name: str) -> str:
    """Needs `prelude`."""
    outputs, inputs = instruction.parameters
    parameters = [f"word *{operand.name}_out" for operand in outputs]
    parameters += [f"{'uint32_t' if o.kind == 'immediate' else 'word'} {o.name}_in" for o in inputs]
    unused = [f"(void){o.name}_in;" for index, o in enumerate(inputs) if not instruction.form.uses(index)]
    body = unused + (_narrow if _fits_uint64(instruction.form) else _wide)(instruction)
    lines = []
    for operand in instruction.state:
        guard = f"ISALAB_STATE_{operand.name}"
        lines += [f"#ifndef {guard}", f"#define {guard}"]
        lines += [f"static uint32_t {state(operand)}[{state_limbs(operand)}];", "#endif", ""]
    lines.append(f"static inline void {name}({', '.join(parameters) or 'void'}) {{")
    return "\n".join([*lines, *(f"    {line}" for line in body), "}", ""])


def prelude() -> str:
    return _HELPERS.read_text()


def export(instruction: Instruction) -> str:
    """A header that stands in for `<isalab.h>`. Several can be included together."""
    name, word = instruction.name, instruction.word
    summary = " ".join(instruction.definition.file.summary.split()).replace("*/", "* /").replace("/*", "/ *")
    return "\n".join(
        [
            f"/* {name} for {word}-bit words, exported by isalab. {summary} */",
            prelude(),
            f"#ifndef ISALAB_WORD\n#define ISALAB_WORD {word}\ntypedef uint{word}_t word;\n#endif\n",
            *(f"#define HAVE_EXT_{spelling} 1" for spelling in dict.fromkeys([name, name.upper()])),
            "",
            function(instruction, f"ext_{name}"),
        ]
    )
