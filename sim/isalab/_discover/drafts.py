"""A proposed instruction, and the text of its file."""

import functools
import itertools
import json
import random
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from isalab._discover.latency import Costs
from isalab._ext import semantics
from isalab._ext.operands import Access
from isalab._form import proofs
from isalab._form.values import Form

_EXAMPLES, _SAMPLES = 2, 8
_COLUMNS = 118
_WELL_KNOWN = {
    "choose": "(a & b) | (~a & c)",
    "majority": "(a & b) | (a & c) | (b & c)",
    "and_not": "a & ~b",
    "and_not_xor": "(a & ~b) ^ c",
    "mac": "a * b + c",
}


@dataclass(frozen=True, eq=False)
class Draft:
    name: str
    summary: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    lines: Sequence[str]
    word: int
    immediates: Mapping[str, int] = field(default_factory=dict)
    pairs: Sequence[str] = ()
    origin: str = ""
    """Where it was found."""

    def _sizes(self, names: Sequence[str]) -> dict[str, int]:
        return {name: self.immediates.get(name, self.word * (1 + (name in self.pairs))) for name in names}

    @functools.cached_property
    def lowered(self) -> tuple[Form, Sequence[Access]]:
        sizes = self._sizes(self.inputs), self._sizes(self.outputs)
        return semantics.lower_with_memory("\n".join(self.lines), self.word, *sizes)

    @property
    def registers(self) -> tuple[int, int]:
        """How many it reads, and how many it writes."""
        reads, writes = (
            sum(1 + (name in self.pairs) for name in side if name not in self.immediates)
            for side in (self.inputs, self.outputs)
        )
        return reads, writes

    def _rows(self, count: int) -> list[list[int]]:
        form, generator = self.lowered[0], random.Random(1)
        return [[generator.getrandbits(node.bits) for node in form.nodes[: form.inputs]] for _ in range(count)]

    @functools.cached_property
    def meaning(self) -> object:
        """Equal for two that compute the same on some samples, in whichever order they take their registers."""
        form, accesses = self.lowered
        count, rows = len(self.inputs) - len(self.immediates), self._rows(_SAMPLES)
        rows += [[value >> (at + shift) % self.word for shift, value in enumerate(row)] for at, row in enumerate(rows)]
        orders = itertools.permutations(range(count)) if not self.pairs else [range(count)]
        results = (proofs.evaluate(form, [[*(row[at] for at in own), *row[count:]] for row in rows]) for own in orders)
        return tuple(map(tuple, min(results))), tuple(accesses), tuple(self.immediates.values())

    def _examples(self) -> Iterator[str]:
        form, accesses = self.lowered
        inputs = [*self.inputs, *(own.data.name for own in accesses if not own.stores)]
        sent = (operand.name for own in accesses for operand in (own.address, own.data)[: 1 + own.stores])
        outputs, rows = [*self.outputs, *sent], self._rows(_EXAMPLES)

        def table(names: Sequence[str], values: Sequence[int]) -> str:
            pairs = zip(names, values, strict=True)
            return ", ".join(f"{name} = {value if name in self.immediates else hex(value)}" for name, value in pairs)

        for given, results in zip(rows, proofs.evaluate(form, rows), strict=True):
            yield from (
                "",
                "[[examples]]",
                f"in = {{ {table(inputs, given)} }}",
                f"out = {{ {table(outputs, results)} }}",
            )

    def text(self, costs: Costs) -> str:
        timing = costs.timing(self.lowered[0])
        sizes = ", ".join(f"{name} = {bits}" for name, bits in self.immediates.items())
        is_one = len(self.lines) == 1 and "\n" not in self.lines[0]
        lines = [
            *textwrap.wrap(
                f"Proposed by isalab discover{self.origin}.", _COLUMNS, initial_indent="# ", subsequent_indent="# "
            ),
            f"summary = {json.dumps(self.summary)}",
            f"words = [{self.word}]",
            *[f"inputs = {json.dumps(self.inputs)}"] * bool(self.inputs),
            *[f"outputs = {json.dumps(self.outputs)}"] * bool(self.outputs),
            *[f"pairs = {json.dumps(self.pairs)}"] * bool(self.pairs),
            *[f"immediates = {{ {sizes} }}"] * bool(sizes),
            *([f'semantics = "{self.lines[0]}"'] if is_one else ['semantics = """', *self.lines, '"""']),
            "",
            "[timing]",
            f'unit = "{"mul" if timing.multiplies else self.name}"',
            *[f"latency = {timing.latency}"] * (not timing.is_like_product),
            *self._examples(),
        ]
        return "\n".join(lines) + "\n"

    def overwriting(self) -> "Draft":
        """With its results in the registers of its first inputs, which takes fewer bits to encode."""
        results = [name for name in self.outputs if name not in self.inputs]
        free = [name for name in self.inputs if name not in (*self.outputs, *self.immediates)]
        names = dict(zip(results, free, strict=False))
        lines, moved = list(self.lines), dict[str, str]()
        for result, name in names.items():
            at = next(at for at, line in enumerate(lines) if line.startswith(f"{result} = "))
            if re.search(rf"\b{name}\b", "\n".join(lines[at + 1 :])):
                moved[result] = name
            else:
                lines[at] = name + lines[at].removeprefix(result)
        lines += [f"{name} = {result}" for result, name in moved.items()]
        summary = "; ".join(lines) if self.summary == "; ".join(self.lines) else self.summary
        return replace(self, summary=summary, outputs=[names.get(name, name) for name in self.outputs], lines=lines)


def renamed(draft: Draft) -> Draft:
    """With the usual name, if what it computes has one."""
    for name, formula in _WELL_KNOWN.items():
        inputs = sorted(set(re.findall("[a-c]", formula)))
        known = Draft(name, f"r = {formula}", inputs, ["r"], [f"r = {formula}"], draft.word)
        if len(inputs) == len(draft.inputs) and known.meaning == draft.meaning:
            return known
    return draft


def of_kernel_operations(word: int) -> list[Draft]:
    """For those that no instruction of the library does."""
    origin = ", for a kernel operation"
    return [
        Draft(
            "mul_accumulate",
            "(hi, lo) += a * b",
            ["a", "b", "lo", "hi"],
            ["lo", "hi"],
            ["t = a * b + (hi << W) + lo", "lo = t", "hi = t >> W"],
            word,
            origin=origin,
        ),
        Draft(
            "sub_borrow",
            "r = a - b - borrow, with the next borrow in the same register",
            ["a", "b", "borrow"],
            ["r", "borrow"],
            ["t = a - b - (borrow & 1)", "r = t", "borrow = t < 0"],
            word,
            origin=origin,
        ),
        Draft(
            "clmul_pairs",
            "(a, b) = the carry-less product of the pairs a and b, with the low half in a",
            ["a", "b"],
            ["a", "b"],
            ["t = clmul(a, b)", "a = t", "b = t >> (2 * W)"],
            word,
            pairs=["a", "b"],
            origin=origin,
        ),
    ]
