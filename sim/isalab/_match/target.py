"""The enabled instructions as the matcher sees them: what each costs, and how IR calls it."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from isalab._base.assembly import Row
from isalab._compiler import recipes
from isalab._compiler.patterns import Pattern
from isalab._compiler.recipes import Recipe, Step
from isalab._ext.definition import Instruction
from isalab._ext.operands import Operand
from isalab._match import accessors, ir
from isalab._match.accessors import Accessor
from isalab._match.cuts import Binding
from isalab._match.graph import Node, Products

_TO_FLAG, _FROM_FLAG = 1, 2


Add: TypeAlias = Callable[[str], str]
"""Puts a line before the one at hand, and gives its name."""


def can_match(instruction: Instruction) -> bool:
    return not instruction.accesses or bool(accessors.accessor(instruction))


class _Place(NamedTuple):
    """An operand of inline assembly."""

    operand: Operand
    bits: int
    constraint: str


class Accumulator(NamedTuple):
    """Proved ways to sum products in private state."""

    start: Recipe
    """It takes the first product, if it has inputs."""
    add: Recipe
    read: Recipe
    """It gives the two low words."""
    loading: Sequence[Step]
    """Each does what `add` does, and loads a factor or both."""


@dataclass(frozen=True, eq=False)
class Target:
    instructions: Sequence[Instruction]
    word: int
    cycles: Callable[[Row], float]
    latencies: dict[str, int]
    """For each instruction, the cycles that a use of its last result would wait."""
    products: Products
    fixed_pairs: Sequence[tuple[str, str]]
    """The registers for pairs, where the compiler cannot choose them."""
    to_flag: Callable[[str], str]
    from_flag: Callable[[str], str]
    """Assembly that moves the carry between the flag and a register."""

    @functools.cached_property
    def patterns(self) -> dict[Pattern, Instruction]:
        """Those enabled later come first. One that loads or stores has that of its operation."""
        usable = filter(can_match, reversed(self.instructions))
        whole = {own.instruction: pattern for pattern, own in self.accessors.items()}
        return {whole.get(own) or accessors.described(own): own for own in usable}

    @functools.cached_property
    def accessors(self) -> dict[Pattern, Accessor]:
        """By their operations."""
        found = (accessors.accessor(own) for own in self.instructions if own.accesses)
        return {own.operation: own for own in found if own}

    @functools.cached_property
    def accumulator(self) -> Accumulator | None:
        stateful = [pattern for pattern in self.patterns if pattern.row.state and pattern not in self.accessors]
        sizes = {operand.name: operand.bits for own in self.instructions for operand in own.state}
        found = {n: recipes.simplest(own) for n, own in recipes.accumulator(stateful, sizes, self.word)[1].items()}
        start = found.get("acc_mul") or found.get("acc_clear")
        pairs = (("acc_low", "acc_high"), ("acc_shift", "acc_low"), ("acc_shift", "acc_shift"))
        read = next((found[low].then(found[high]) for low, high in pairs if {low, high} <= found.keys()), None)
        if not start or not read or "acc_mac" not in found:
            return None
        loading = (
            recipe.steps[0]
            for pattern, own in self.accessors.items()
            if pattern.row.state and not own.stored
            for recipe in recipes.accumulator([*stateful, pattern], sizes, self.word)[1]["acc_mac"]
            if [step.pattern for step in recipe.steps] == [pattern] and recipe.is_proved
        )
        return Accumulator(start, found["acc_mac"], read, list(loading))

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

    def _places(self, pattern: Pattern) -> tuple[list[_Place], list[_Place]]:
        """Those of the outputs, and those of the inputs."""
        instruction = self.patterns[pattern]

        def places(own: Operand) -> list[_Place]:
            if own.kind == "pair" and self.fixed_pairs:
                return [
                    _Place(own, self.word, f"{{{name}}}") for name in self.fixed_pairs[instruction.pair_slots[own.name]]
                ]
            return [_Place(own, 32, "i") if own.kind == "immediate" else _Place(own, max(own.bits, self.word), "r")]

        outputs, inputs = ([place for own in side for place in places(own)] for side in instruction.parameters)
        return outputs, inputs

    def words(self, pattern: Pattern) -> tuple[list[str], list[str]]:
        """The names that patterns have for the words which a call gives, and for those which it takes."""
        outputs, inputs = (
            [name for own in side for name in (own.name, f"{own.name} high")[: max(1, own.registers)]]
            for side in self.patterns[pattern].parameters
        )
        return outputs, inputs

    def arguments(self, pattern: Pattern, words: Sequence[str], add: Add, pointers: Mapping[str, str] = {}) -> str:
        """Of a call, from a value for each word that it takes. Its `pointers` are given whole instead."""
        coming, typed, wide = iter(words), [], f"i{2 * self.word}"
        for place in self._places(pattern)[1]:
            value = pointers.get(place.operand.name) or next(coming)
            if place.operand.kind == "pair" and place.bits > self.word and place.operand.name not in pointers:
                low, high = (add(f"zext i{self.word} {own} to {wide}") for own in (value, next(coming)))
                value = add(f"or disjoint {wide} {low}, {add(f'shl {wide} {high}, {self.word}')}")
            typed.append(f"i{place.bits} {value}")
        return ", ".join(typed)

    def call(self, pattern: Pattern, arguments: str, is_fixed: bool = False) -> str:
        """Inline assembly like that of its intrinsic. One that `is_fixed` keeps its place among others that are."""
        instruction, (outputs, inputs) = self.patterns[pattern], self._places(pattern)
        number = [place.operand for place in (*outputs, *inputs)].index
        fields = (f"${{{number(own)}{':c' * (own.kind == 'immediate')}}}" for own in instruction.fields)
        before = [self.to_flag(f"${number(own.operand)}") for own in inputs if own.operand.kind == "carry"]
        after = [self.from_flag(f"${number(own.operand)}") for own in outputs if own.operand.kind == "carry"]
        text = "\n".join([*before, f"{ir.PREFIX}{instruction.name} {', '.join(fields)}", *after])
        constraints = [f"={own.constraint}" for own in outputs]
        constraints += [str(outputs.index(own)) if own in outputs else own.constraint for own in inputs]
        # The intrinsics' text is that of C strings.
        assembly = ir.quoted(text.replace("\\n", "\n").replace("%%", "%"))
        constraints += ["~{cc}"] * bool(before or after) + ["~{memory}"] * bool(instruction.accesses)
        assembly += ", " + ir.quoted(",".join(constraints))
        effect = "sideeffect " * (is_fixed or bool(instruction.state or instruction.accesses))
        memory = "" if effect else " memory(none)"
        return f"call {self._result(pattern)} asm {effect}{assembly}({arguments}) nounwind{memory}"

    def has_result(self, pattern: Pattern) -> bool:
        return bool(self.patterns[pattern].parameters[0])

    def _result(self, pattern: Pattern) -> str:
        kinds = [f"i{place.bits}" for place in self._places(pattern)[0]]
        return f"{{ {', '.join(kinds)} }}" if kinds[1:] else kinds[0] if kinds else "void"

    def _output(self, pattern: Pattern, call: str | None, at: int) -> str:
        result = self._result(pattern)
        return f"extractvalue {result} {call}, {at}" if "{" in result else f"bitcast {result} {call} to {result}"

    def moved(self, pattern: Pattern, call: str | None, pointer: str) -> str:
        """The text of a line that has a pointer as a call gives it back."""
        names = [place.operand.name for place in self._places(pattern)[0]]
        return self._output(pattern, call, names.index(self.accessors[pattern].moves[pointer][0]))

    def outputs(self, pattern: Pattern, call: str | None, add: Add) -> Iterator[str]:
        """For each word that a call gives, the text of a line that has it."""
        for at, (_, bits, _) in enumerate(self._places(pattern)[0]):
            text = self._output(pattern, call, at)
            if bits == self.word:
                yield text
            else:
                pair = add(text)
                for own in (pair, add(f"lshr i{bits} {pair}, {self.word}")):
                    yield f"trunc i{bits} {own} to i{self.word}"
