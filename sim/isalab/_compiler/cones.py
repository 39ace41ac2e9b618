"""The instructions that fit a cone: an operation with some of those below it. Each is found by its signature, and what
is found is kept, since a function has the same few cones again and again."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

from isalab._compiler import patterns
from isalab._compiler.patterns import Match
from isalab._compiler.repertoire import Repertoire
from isalab._compiler.words import PREFERRED, Word, accepts
from isalab._form.values import Builder, Form

_CONSTANT = 0.4
# Costs that differ by less may be equal once another is added.
_ROUNDING = 1e-9

Shape: TypeAlias = "tuple[str, int, *tuple[Shape, ...]] | None"
"""An operation, its constant, and its operands. None is a leaf."""
Cone: TypeAlias = tuple[Shape, tuple[Word, ...], tuple[Word, ...], int]
"""Its shape, its leaves from left to right and with repeats, its inner words with the result first, and how many
operations those are, of which a rotation is one."""


class _Leaf(NamedTuple):
    """All that a cost depends on."""

    known: int | None
    is_shared: bool
    bits: int


@dataclass(frozen=True, eq=False)
class Fit:
    match: Match
    form: Form
    cost: float
    is_natural: bool
    """Whether it uses the instruction for all that it does, or for one of its results that takes several operations."""

    @functools.cached_property
    def is_proved(self) -> bool:
        return patterns.proves(self.match, self.form, tuple(range(self.form.inputs)), 0)


@functools.lru_cache(maxsize=1 << 14)
def form_of(shape: Shape, leaves: tuple[int, ...], word: int) -> Form:
    """`leaves` has each leaf's input, or `~value`."""
    build, coming = Builder([word] * (max(leaves) + 1)), iter(leaves)

    def node(shape: Shape) -> int:
        if shape is None:
            return build.constant(~leaf) if (leaf := next(coming)) < 0 else leaf
        op, amount, *below = shape
        operands = [node(own) for own in below]
        if op in ("not", "neg"):
            return build.apply("sub", build.constant(-(op == "not")), operands[0])
        if op == "sar":
            sign = build.constant(1 << word - 1)
            operands = [build.apply("sub", build.apply("xor", build.cut(operands[0], word), sign), sign)]
        elif op in ("shr", "less"):
            operands = [build.cut(operand, word) for operand in operands]
        return build.apply("shr" if op == "sar" else op, *operands, *[build.constant(amount)] * (len(operands) == 1))

    return build.finish([build.cut(node(shape), word)])


def _operations(shape: Shape) -> int:
    return 0 if shape is None else 1 + sum(map(_operations, shape[2:]))


class Matches:
    """Those of one shape that take its words and constants alone, and give a word."""

    def __init__(self, repertoire: Repertoire, shape: Shape, leaves: tuple[int, ...]) -> None:
        self.repertoire, self.form = repertoire, form_of(shape, leaves, repertoire.word)
        self.operations, folds = _operations(shape), min(leaves) < 0
        self.found = [
            own
            for own in repertoire.matches(self.form)
            if max(own.feed, default=0) < self.form.inputs
            and own.pattern.row.outputs[own.output] != own.pattern.row.flag
            and (own.pattern.custom or not folds)
        ]
        self._ends_early = any(own.pattern.row.early_out for own in self.found)
        self._fits: dict[tuple[object, ...], list[Fit]] = {}

    @staticmethod
    def of(repertoire: Repertoire, shape: Shape, leaves: tuple[int, ...]) -> "Matches":
        """`leaves` has each leaf's input, or `~value` for a constant that only a custom instruction may take in."""
        found = repertoire.memo.get((shape, leaves))
        return cast(Matches, found or repertoire.memo.setdefault((shape, leaves), Matches(repertoire, shape, leaves)))

    def fits(self, inputs: Sequence[Word]) -> list[Fit]:
        """All of custom instructions, and the cheapest of the core's own."""
        ends_early = self._ends_early
        key = tuple(
            [w.number if w.op == "constant" else (w.uses > 1, ends_early and w.high.bit_length()) for w in inputs]
        )
        if (fits := self._fits.get(key)) is None:
            leaves = [_Leaf(w.known, w.uses > 1, (w.high if w.known is None else w.known).bit_length()) for w in inputs]
            fits = self._fits[key] = self._worth_trying([fit for own in self.found if (fit := self._fit(own, leaves))])
        return fits

    @staticmethod
    def _worth_trying(fits: list[Fit]) -> list[Fit]:
        cheapest: dict[float, Fit] = {}
        for fit in sorted((fit for fit in fits if not fit.match.pattern.custom), key=lambda fit: fit.cost):
            if fit.cost not in cheapest and fit.cost - min(cheapest, default=fit.cost) < _ROUNDING and fit.is_proved:
                cheapest[fit.cost] = fit
        return [fit for fit in fits if fit.match.pattern.custom or fit is cheapest.get(fit.cost)]

    def _fit(self, match: Match, leaves: Sequence[_Leaf]) -> Fit | None:
        row, custom = match.pattern.row, match.pattern.custom
        words = [source for name, source in zip(row.inputs, match.feed, strict=True) if name not in row.immediates]
        is_whole = len(row.outputs) == 1 or self.operations > 2
        is_natural = is_whole and min(words, default=0) >= 0 and len(set(words)) == len(words)
        cost = self.repertoire.cycles(row) + 0.01 * (len(row.outputs) - 1)
        if custom and self.repertoire.use == "always" and is_natural:
            cost *= PREFERRED
        for name, source in zip(row.inputs, match.feed, strict=True):
            known, is_shared, bits = _Leaf(~source, False, (~source).bit_length()) if source < 0 else leaves[source]
            if name in row.immediates:
                if known is None or not accepts(row.immediates[name], known):
                    return None
                # With an immediate of 0 it only does what one of the core's own does, which wins the tie.
                cost += 0.005 * bool(custom and known == 0 and self.operations == 1)
            elif known is not None:
                cost += 1 if name in row.outputs else _CONSTANT
            elif name in row.outputs and is_shared and not match.pattern.commuting:
                cost += 0.5
            if name == row.early_out:
                cost += bits / 1e4
        return Fit(match, self.form, cost, is_natural)
