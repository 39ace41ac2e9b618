"""A block as words: plain operations that are yet to be covered, and instructions that are already chosen."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, cast

from isalab._compiler.patterns import Pattern
from isalab._compiler.recipes import Recipe, plain_inputs, plain_outputs
from isalab._compiler.repertoire import Repertoire
from isalab._form.functions import Part, Place, Variable
from isalab._form.values import FOLD

Kind: TypeAlias = Literal["word", "flag", "state", "pointer", "count"]
# In cycles: a constant that is overwritten and one that is not, and a bit's way into the flag and out of it.
_TIED_CONSTANT, _CONSTANT, _INTO_FLAG, _OUT_OF_FLAG = 1.0, 0.3, 1.0, 2.0
# It decides only ties, so a copy of a core's own instruction loses those that the original would.
_CUSTOM = 0.01
PREFERRED = 0.01
"""What an instruction is taken to cost where it is to be used wherever it fits."""


class UnfitError(Exception):
    """The function cannot be built with these choices."""


@dataclass(eq=False, slots=True)
class Word:
    """What a register holds. `op` is `constant`, `variable`, `load`, `address`, `result`, or a plain operation."""

    op: str
    high: int
    part: Part
    operands: tuple["Word", ...] = ()
    number: int = 0
    """A constant's value, a shift's amount, which word of its variable it is, or how many stores its load follows."""
    kind: Kind = "word"
    inverted: bool = False
    """Whether the flag holds its opposite."""
    source: "Use | Variable | Place | None" = None
    plain: "Word | None" = None
    """A flag's value in a register."""
    uses: int = 0

    @property
    def known(self) -> int | None:
        return self.number if self.op == "constant" else None


@dataclass(eq=False, slots=True)
class Use:
    """An instruction. Its state, if it has any, is one last input and output."""

    pattern: Pattern
    inputs: list[Word]
    outputs: list[Word]
    part: Part
    placed: bool = False
    purpose: str = ""
    advances: int | None = None
    followers: list["Item"] = field(default_factory=list)
    op: str = ""
    """Where its purpose is `plain`: the last operation of those that it covers."""


@dataclass(eq=False, slots=True)
class Stored:
    value: Word
    pointer: Word | None
    place: Place
    part: Part


Item: TypeAlias = Word | Use | Stored


class Words:
    """Makes them in order, folds constants and shares what is equal."""

    def __init__(self, repertoire: Repertoire, part: Part, fitted: set[str]) -> None:
        self.repertoire, self.part, self.fitted = repertoire, part, fitted
        self.bits, self.mask = repertoire.word, (1 << repertoire.word) - 1
        self.items: list[Item] = []
        self.state: Word | None = None
        self.flag: Word | None = None
        """The latest of each."""
        self._known: dict[Hashable, Word] = {}
        self.zero = self.constant(0)

    def constant(self, value: int) -> Word:
        value &= self.mask
        return self._known.get(value) or self._known.setdefault(value, Word("constant", value, self.part, number=value))

    def _new(self, op: str, high: int, *operands: Word, number: int = 0) -> Word:
        if high == 0:
            return self.zero
        key = (op, number, *operands)
        if (word := self._known.get(key)) is None:
            word = self._known[key] = Word(op, min(high, self.mask), self.part, operands, number)
            self.items.append(word)
        return word

    def apply(self, op: str, x: Word, y: Word) -> Word:
        """Modulo the size of a register."""
        if x.op == "constant" and op != "sub":
            x, y = y, x
        if y.op == "constant":
            known = y.number
            if x.op == "constant":
                return self.constant(FOLD[op](x.number, known))
            if op == "mul" and known.bit_count() < 2:
                return self.shift("shl", x, known.bit_length() - 1) if known else y
            if (op != "and" and known == 0) or (op == "and" and ~known & (1 << x.high.bit_length()) - 1 == 0):
                return x
            if op == "xor" and known == self.mask:
                return self._new("not", self.mask, self.plain(x))
            if op == "and" and x.op == "and" and x.operands[1].op == "constant":
                return self.apply(op, x.operands[0], self.constant(known & x.operands[1].number))
            if op == "and":
                y = self.constant(known & (1 << x.high.bit_length()) - 1)
        x, y = self.plain(x), self.plain(y)
        if op == "sub":
            return self._new("neg", self.mask, y) if x is self.zero else self._new(op, self.mask, x, y)
        if op in ("or", "xor"):
            return self._new(op, (1 << max(x.high, y.high).bit_length()) - 1, x, y)
        return self._new(op, min(x.high, y.high) if op == "and" else FOLD[op](x.high, y.high), x, y)

    def shift(self, op: Literal["shl", "shr", "sar"], x: Word, amount: int) -> Word:
        op = "shr" if op == "sar" and x.high >> self.bits - 1 == 0 else op
        if amount == 0 or (amount >= self.bits and op != "sar"):
            return self.zero if amount else x
        amount = min(amount, self.bits - 1)
        if x.op == "constant":
            return self.constant(
                FOLD["shl" if op == "shl" else "shr"](x.number - (op == "sar" and 1 << self.bits), amount)
            )
        if x.op == op:
            return self.shift(op, x.operands[0], x.number + amount)
        return self._new(op, self.mask if op == "sar" else FOLD[op](x.high, amount), self.plain(x), number=amount)

    def is_less(self, x: Word, y: Word) -> Word:
        """1 or 0."""
        if x.op == y.op == "constant":
            return self.constant(int(x.number < y.number))
        return self._new("less", int(y.high > 0), self.plain(x), self.plain(y))

    def cut(self, x: Word, bits: int) -> Word:
        return x if x.high >> bits == 0 else self.apply("and", x, self.constant((1 << bits) - 1))

    # Instructions

    @property
    def barred(self) -> frozenset[str]:
        """The custom instructions that this part does without."""
        return cast("frozenset[str]", self.part.choices.made.get("without", frozenset()))

    def best(self, name: str, *inputs: Word, limb: int = 0) -> tuple[float, Recipe] | None:
        """The cheapest recipe for an operation on these inputs, and its cost."""
        forms = [
            own.number if own.op == "constant" else (own.kind, own.inverted, own.high.bit_length()) for own in inputs
        ]
        key, memo = (name, limb, self.part.choices.made.get("without"), *forms), self.repertoire.memo
        known: Any = memo.get(key)
        if known is None:
            recipes = self.repertoire.recipes(name, limb) if limb else self.repertoire.recipes(name)
            costs = [(cost, recipe) for recipe in recipes if (cost := self._cost(recipe, inputs)) is not None]
            usable = (each for each in sorted(costs, key=lambda each: each[0]) if not each[1].customs & self.barred)
            fitting = {
                n
                for _, recipe in costs
                if recipe.customs and _is_natural(recipe) and recipe.is_proved
                for n in recipe.customs
            }
            known = memo[key] = next((each for each in usable if each[1].is_proved), None), fitting
        found: tuple[float, Recipe] | None = known[0]
        self.fitted |= known[1]
        return found

    def _cost(self, recipe: Recipe, inputs: Sequence[Word]) -> float | None:
        total = 0.0
        for pattern, sources in recipe.steps:
            row = pattern.row
            total += self.repertoire.cycles(row) + _CUSTOM * bool(pattern.custom)
            for name, (at, inverted) in zip(plain_inputs(pattern), sources, strict=True):
                word = self.constant(~at) if at < 0 else inputs[at] if at < len(inputs) else None
                if name in row.immediates:
                    if word is None or word.known is None or not accepts(row.immediates[name], word.number):
                        return None
                elif word is None:
                    continue
                elif name == row.flag:
                    total += (
                        0
                        if (word.kind, word.inverted) == ("flag", inverted)
                        else _INTO_FLAG + _OUT_OF_FLAG * (word.kind == "flag")
                    )
                elif word.op == "constant":
                    total += _TIED_CONSTANT if name in row.outputs else _CONSTANT
                else:
                    total += _OUT_OF_FLAG * (word.kind == "flag") + (
                        name in row.outputs and sources.count((at, inverted)) > 1
                    )
                total += word.high.bit_length() / 1e4 if name == row.early_out else 0
        is_preferred = recipe.customs and self.repertoire.use != "where-faster" and _is_natural(recipe)
        return total * PREFERRED if is_preferred else total

    def do(self, name: str, *inputs: Word, placed: bool = True, limb: int = 0) -> list[Word]:
        if (found := self.best(name, *inputs, limb=limb)) is None:
            raise UnfitError(f"no instruction does {name}")
        return self.follow(found[1], inputs, name, placed)

    def follow(self, recipe: Recipe, inputs: Sequence[Word], purpose: str, placed: bool = True) -> list[Word]:
        values = list(inputs)
        for pattern, sources in recipe.steps:
            given = []
            for name, (at, inverted) in zip(plain_inputs(pattern), sources, strict=True):
                word = self.constant(~at) if at < 0 else values[at]
                given.append(self._as_flag(word, inverted) if name == pattern.row.flag else self.plain(word))
            values += self.use(pattern, given, purpose, placed).outputs[: len(plain_outputs(pattern))]
        for at, inverted in recipe.outputs:
            if inverted:
                values[at].inverted = True
        return [self.constant(~at) if at < 0 else values[at] for at, _ in recipe.outputs]

    def use(self, pattern: Pattern, inputs: Sequence[Word], purpose: str = "", placed: bool = False) -> Use:
        row, use = pattern.row, Use(pattern, list(inputs), [], self.part, placed, purpose)
        for name in plain_outputs(pattern):
            is_flag = name == row.flag
            word = Word("result", 1 if is_flag else self.mask, self.part, (), 0, "flag" if is_flag else "word")
            word.source = use
            use.outputs.append(word)
            if is_flag and purpose != "copy_bit":
                self.flag = word
        if row.state:
            writes = [name for name in row.state if name in row.outputs]
            # The state is one value, so an instruction that writes only a piece of it keeps the rest.
            if self.state and (set(row.state) & set(row.inputs) or len(self.repertoire.pieces) > len(writes)):
                use.inputs.append(self.state)
            if writes:
                self.state = Word("result", 0, self.part, kind="state", source=use)
                use.outputs.append(self.state)
        self.items.append(use)
        return use

    @contextmanager
    def _right_after(self, word: Word) -> Iterator[None]:
        assert isinstance(word.source, Use)
        items, self.items = self.items, word.source.followers
        yield
        self.items = items

    def plain(self, word: Word) -> Word:
        """In a register."""
        if word.kind != "flag":
            return word
        if word.plain is None:
            with self._right_after(word):
                if recipe := self.conversion("copy_bit", (True, word.inverted), False):
                    word.plain = self.follow(recipe, [word], "copy_bit")[0]
                elif recipe := self.conversion("mask", (True, word.inverted), False):
                    word.plain = self.apply("sub", self.zero, self.follow(recipe, [word], "mask")[0])
                else:
                    raise UnfitError("no instruction reads the flag")
            word.plain.high = 1
        return word.plain

    def _as_flag(self, word: Word, inverted: bool) -> Word:
        if (word.kind, word.inverted) == ("flag", inverted):
            return word
        word = self.plain(word)
        is_lowest = word.op == "and" and word.operands[1].known == 1 and not inverted and self.best("halve", word)
        if is_lowest and (flag := self.do("halve", word.operands[0])[1]).kind == "flag":
            return flag
        if (recipe := self.conversion("copy_bit", (False, False), True, inverted)) is None:
            word, recipe = self.apply("xor", word, self.constant(1)), self.conversion("copy_bit", (False, False), True)
        assert recipe
        flag = self.follow(recipe, [word], "copy_bit")[0]
        flag.inverted = inverted
        return flag

    def conversion(
        self, name: str, takes: tuple[bool, bool], gives_flag: bool, inverted: bool = False
    ) -> Recipe | None:
        """One instruction. `takes`: whether from the flag, and whether that holds the opposite."""
        key, memo = (name, takes, gives_flag, inverted, self.barred), self.repertoire.memo
        if key not in memo:
            costs = []
            probe = Word("result", 1, self.part, kind="flag" if takes[0] else "word", inverted=takes[1])
            for recipe in self.repertoire.recipes(name):
                if recipe.customs & self.barred or len(recipe.steps) != 1 or recipe.steps[0].pattern.row.state:
                    continue
                (pattern, sources), (output, *_) = recipe.steps[0], recipe.outputs
                read = [
                    (own == pattern.row.flag, s.inverted)
                    for own, s in zip(pattern.row.inputs, sources, strict=True)
                    if s.at >= 0
                ]
                gives = (pattern.row.outputs[output.at - 1] == pattern.row.flag, output.inverted)
                if (
                    read == [takes]
                    and gives == (gives_flag, inverted)
                    and (cost := self._cost(recipe, [probe])) is not None
                ):
                    costs.append((cost, recipe))
            memo[key] = next(
                (recipe for _, recipe in sorted(costs, key=lambda each: each[0]) if recipe.is_proved), None
            )
        return cast("Recipe | None", memo[key])


def accepts(values: Sequence[int] | Callable[[int], bool], value: int) -> bool:
    return value in values if isinstance(values, Sequence) else values(value)


def _is_natural(recipe: Recipe) -> bool:
    """False for a multiplier that would only add, and the like."""
    if not recipe.claims or any(step.pattern.row.state for step in recipe.steps):
        return True

    def multiplies(ops: set[str]) -> bool:
        return bool(ops & {"mul", "clmul"})

    wanted = multiplies({node.op for node in recipe.claims[0][1].nodes})
    constants = [source.at for step in recipe.steps for source in step.sources if source.at < 0]
    return ~1 not in constants and all(
        wanted or not multiplies({n.op for n in step.pattern.form.nodes}) for step in recipe.steps
    )
