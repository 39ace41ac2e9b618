"""The enabled instructions as the matcher sees them: what each costs, and how IR calls it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isalab._base.assembly import Row
from isalab._compiler import patterns, recipes
from isalab._compiler.patterns import Pattern
from isalab._compiler.recipes import Recipe
from isalab._ext.definition import Instruction
from isalab._match import ir
from isalab._match.cuts import Binding, with_immediates_listed
from isalab._match.graph import Node, Products

_TO_FLAG, _FROM_FLAG = 1, 2


def can_match(instruction: Instruction) -> bool:
    """Whether each of its operands is a word, an immediate or state."""
    return {own.kind for own in (*instruction.inputs, *instruction.outputs)} <= {
        "register",
        "immediate",
        "carry",
        "state",
    }


class Accumulator(NamedTuple):
    """Proved ways to sum products in private state."""

    start: Recipe
    """It takes the first product, if it has inputs."""
    add: Recipe
    read: Recipe
    """It gives the two low words."""


@dataclass(frozen=True, eq=False)
class Target:
    instructions: Sequence[Instruction]
    word: int
    cycles: Callable[[Row], float]
    latencies: dict[str, int]
    """For each instruction, the cycles that a use of its last result would wait."""
    products: Products
    to_flag: Callable[[str], str]
    from_flag: Callable[[str], str]
    """Assembly that moves the carry between the flag and a register."""

    @functools.cached_property
    def patterns(self) -> dict[Pattern, Instruction]:
        """Those enabled later come first."""

        def described(own: Instruction) -> Pattern:
            sizes = {operand.name: operand.bits for operand in own.inputs if operand.kind == "immediate"}
            return with_immediates_listed(patterns.of_instruction(own, "", None, in_c=True), sizes)

        return {described(own): own for own in reversed(self.instructions) if can_match(own)}

    @functools.cached_property
    def accumulator(self) -> Accumulator | None:
        stateful = [pattern for pattern in self.patterns if pattern.row.state]
        sizes = {operand.name: operand.bits for own in self.instructions for operand in own.state}
        found = {n: recipes.simplest(own) for n, own in recipes.accumulator(stateful, sizes, self.word)[1].items()}
        start = found.get("acc_mul") or found.get("acc_clear")
        pairs = (("acc_low", "acc_high"), ("acc_shift", "acc_low"), ("acc_shift", "acc_shift"))
        read = next((found[low].then(found[high]) for low, high in pairs if {low, high} <= found.keys()), None)
        return Accumulator(start, found["acc_mac"], read) if start and read and "acc_mac" in found else None

    def cost(self, pattern: Pattern, binding: Binding) -> float:
        """With the moves that it likely needs."""
        row = pattern.row
        carry = row.bits[0] if row.bits else None
        cost = self.cycles(row) + _TO_FLAG * (carry in row.inputs) + _FROM_FLAG * (carry in row.outputs)
        for name, own in zip(row.inputs, binding, strict=True):
            if name in row.immediates:
                continue
            if not isinstance(own, Node) or own.known is not None:
                cost += 0.9 if name in row.outputs else 0.5
            elif name in row.outputs and own.uses > 1:
                cost += 0.5
            if name == row.early_out:
                cost += (own.high if isinstance(own, Node) else own or 0).bit_length() / 1e4
        return cost

    def call(self, pattern: Pattern, arguments: Sequence[str], is_fixed: bool = False) -> str:
        """Inline assembly like that of its intrinsic. One that `is_fixed` keeps its place among others that are."""
        instruction, word = self.patterns[pattern], f"i{self.word}"
        outputs, inputs = instruction.parameters
        places = {own.name: at for at, own in reversed(list(enumerate((*outputs, *inputs))))}
        fields = (f"${{{places[own.name]}{':c' * (own.kind == 'immediate')}}}" for own in instruction.fields)
        before = [self.to_flag(f"${places[own.name]}") for own in inputs if own.kind == "carry"]
        after = [self.from_flag(f"${places[own.name]}") for own in outputs if own.kind == "carry"]
        text = "\n".join([*before, f"{ir.PREFIX}{instruction.name} {', '.join(fields)}", *after])
        constraints = ["=r"] * len(outputs) + [
            str(places[own.name]) if own in outputs else "i" if own.kind == "immediate" else "r" for own in inputs
        ]
        # The intrinsics' text is that of C strings.
        assembly = ir.quoted(text.replace("\\n", "\n").replace("%%", "%"))
        assembly += ", " + ir.quoted(",".join(constraints + ["~{cc}"] * bool(before or after)))
        typed = (
            f"{'i32' if own.kind == 'immediate' else word} {value}"
            for own, value in zip(inputs, arguments, strict=True)
        )
        effect = "sideeffect " * (is_fixed or bool(instruction.state))
        memory = "" if effect else " memory(none)"
        return f"call {self.result(pattern)} asm {effect}{assembly}({', '.join(typed)}) nounwind{memory}"

    def result(self, pattern: Pattern) -> str:
        """The type of a call."""
        words = [f"i{self.word}"] * len(recipes.plain_outputs(pattern))
        return f"{{ {', '.join(words)} }}" if words[1:] else words[0] if words else "void"

    def output(self, pattern: Pattern, call: str | None, at: int) -> str:
        """The text of a line that gives one output of a call."""
        result = self.result(pattern)
        return f"extractvalue {result} {call}, {at}" if "{" in result else f"bitcast {result} {call} to {result}"
