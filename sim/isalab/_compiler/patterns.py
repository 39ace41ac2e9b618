"""Instructions by what they compute. A core's own, custom ones and the statements of C are all described alike.

Each is evaluated on a few samples under every way to feed it. What it gives is its signature, by which anything that
computes the same finds it. A signature only filters: `proves` decides.
"""

import functools
import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from isalab._base.assembly import Row
from isalab._ext import dataflow, semantics
from isalab._ext.dataflow import SECOND
from isalab._ext.definition import MAX_STATE_BITS, Instruction
from isalab._ext.operands import Operand
from isalab._form import proofs
from isalab._form.values import Builder, Form

WORDS = 4
BIT, NOT_BIT, ACCUMULATOR = WORDS, WORDS + 1, WORDS + 2
Feed: TypeAlias = tuple[int, ...]
"""For each input of an instruction: one of the `WORDS` words, `BIT`, `NOT_BIT`, `ACCUMULATOR`, or `~constant`."""
Signature: TypeAlias = tuple[int, ...]

_SAMPLES = 6
# Immediates with more values together are matched like registers.
_MAX_IMMEDIATES = 64
# An instruction with more words has too many feeds, and no room in the back end.
_MAX_INPUT_WORDS, _MAX_WORDS = 8, 12
_HIGH = " high"


@dataclass(frozen=True, eq=False)
class Pattern:
    row: Row
    form: Form
    word: int
    custom: str | None = None
    accesses_memory: bool = False
    """Then its form has operands that its row lacks, and it is matched under no feed."""

    def takes_word(self, name: str) -> bool:
        return name not in (self.row.flag, *self.row.bits, *self.row.state) and not self.is_enumerated(name)

    def is_enumerated(self, name: str) -> bool:
        return isinstance(self.row.immediates.get(name), Sequence)

    @functools.cached_property
    def products(self) -> set[str]:
        """The kinds of product that it takes of two variable numbers."""
        nodes = self.form.nodes
        found = (node for node in nodes if node.op in ("mul", "clmul"))
        return {node.op for node in found if all(nodes[at].op != "constant" for at in node.operands)}

    @functools.cached_property
    def commuting(self) -> list[tuple[str, str]]:
        """The inputs that may change places, where one is overwritten."""
        row, found = self.row, list[tuple[str, str]]()
        if self.accesses_memory or row.halves:
            return found
        plain = [at for at, name in enumerate(row.inputs) if self.takes_word(name) and name not in row.immediates]
        for first, second in itertools.combinations(plain, 2):
            names = row.inputs[first], row.inputs[second]
            if any(name in row.outputs for name in names) and row.early_out not in names:
                build = Builder([node.bits for node in self.form.nodes[: self.form.inputs]])
                order = [{first: second, second: first}.get(at, at) for at in range(len(row.inputs))]
                if proofs.agree(self.form, build.finish(build.inline(self.form, order)), self.word, False):
                    found.append(names)
        return found


@functools.cache
def of_row(row: Row, word: int, custom: str | None = None) -> Pattern:
    def bits(name: str) -> int:
        values = row.immediates.get(name)
        return (
            max(values).bit_length() if isinstance(values, Sequence) else 1 if name in (row.flag, *row.bits) else word
        )

    sizes = [{name: bits(name) for name in row.inputs}, {name: 1 if name == row.flag else word for name in row.outputs}]
    return Pattern(row, semantics.lower(row.means, word, *sizes), word, custom)


def _in_halves(instruction: Instruction) -> Form:
    word, inputs = instruction.word, instruction.inputs
    build = Builder([bits for own in inputs for bits in ([word] * 2 if own.kind == "pair" else [own.bits])])
    coming, size = itertools.count(), build.constant(word)
    # Either joins the halves, but a proof by normal form sees through only that of the instruction's own ring.
    join = "or" if any(node.op == "clmul" for node in instruction.form.nodes) else "add"
    given = [
        build.apply(join, next(coming), build.apply("shl", next(coming), size)) if own.kind == "pair" else next(coming)
        for own in inputs
    ]
    outputs = []
    for own, value in zip(instruction.outputs, build.inline(instruction.form, given), strict=True):
        outputs += [build.cut(value, word), build.apply("shr", value, size)] if own.kind == "pair" else [value]
    return build.finish(outputs)


def intrinsic(name: str, outputs: Mapping[str, str], inputs: Mapping[str, str], word: int) -> str:
    """The statement that calls it, from the C for each word of its operands."""
    pairs = {own: f"pair_{own}" for own in outputs if own + _HIGH in outputs}
    arguments = [f"&{pairs.get(own, text)}" for own, text in outputs.items() if not own.endswith(_HIGH)]
    arguments += [
        f"(dword)({inputs[own + _HIGH]}) << {word} | ({text})" if own + _HIGH in inputs else text
        for own, text in inputs.items()
        if not own.endswith(_HIGH)
    ]
    call = f"ext_{name}({', '.join(arguments)});"
    halves = (
        f"{outputs[own]} = (word){v}; {outputs[own + _HIGH]} = (word)({v} >> {word});" for own, v in pairs.items()
    )
    return f"{{ dword {', '.join(pairs.values())}; {call} {' '.join(halves)} }}" if pairs else call


def of_instruction(instruction: Instruction, text: str, registers: int | None, in_c: bool) -> Pattern:
    """In C, its flag is a word like any other. A pair is two words, of which the high one is `NAME high`."""
    file, operands = instruction.definition.file, (*instruction.inputs, *instruction.outputs)
    pairs, form = instruction.pair_slots, instruction.form
    splits = bool(pairs) and not instruction.accesses

    def words(side: Iterable[Operand]) -> tuple[str, ...]:
        named = (operand.name for operand in side if operand.kind != "memory")
        return tuple(own for name in named for own in (name, name + _HIGH)[: 1 + (splits and name in pairs)])

    if splits:
        form = _in_halves(instruction)
    if splits and in_c:
        written, read = ({name: f"\0{name}\1" for name in words(side)} for side in instruction.parameters)
        text = intrinsic(instruction.name, written, read, instruction.word)
        text = text.translate(str.maketrans({"{": "{{", "}": "}}", "\0": "{", "\1": "}"}))
    sizes = {operand.name: 1 << operand.bits for operand in operands if operand.kind == "immediate"}
    are_few = functools.reduce(int.__mul__, sizes.values(), 1) <= _MAX_IMMEDIATES
    results = dataflow.results(instruction)
    row = Row(
        text,
        file.semantics,
        words(instruction.outputs),
        words(instruction.inputs),
        (f"ext_{instruction.name}",),
        flag=None if in_c else file.carry,
        registers={operand.name: registers for operand in operands if operand.kind == "register" and registers},
        immediates={name: range(size) if are_few else range(size).__contains__ for name, size in sizes.items()},
        bits=(file.carry,) if in_c and file.carry else (),
        state=tuple(operand.name for operand in instruction.state),
        pairs=() if splits else tuple(pairs),
        halves={name + half: 2 * at + bool(half) for name, at in pairs.items() for half in ("", _HIGH) if splits},
        address=next((operand.name for operand in instruction.addressing if operand.registers), None),
        late=words(operand for operand in instruction.outputs if results[operand.name] == SECOND),
        early_out=file.timing.early_out,
    )
    return Pattern(row, form, instruction.word, instruction.name, bool(instruction.accesses))


@functools.cache
def samples(word: int) -> list[list[int]]:
    """For each, the value of each word, the bit, its opposite and an accumulator. Carries go both ways among them."""
    generator, ones = random.Random(word), (1 << word) - 1
    rows = [[generator.getrandbits(word) | 1 << word - 3 for _ in range(WORDS)] for _ in range(_SAMPLES - 2)]
    rows += [[ones - 2, 2, ones, ones - 4], [ones >> 1, ones >> 1, 1, 0]]
    return [
        [*words, int(at not in (1, 2)), int(at in (1, 2)), generator.getrandbits(MAX_STATE_BITS)]
        for at, words in enumerate(rows)
    ]


def fed(feed: Feed, sample: Sequence[int] | Mapping[int, int], form: Form) -> list[int]:
    return [~source if source < 0 else sample[source] & form.nodes[at].high for at, source in enumerate(feed)]


def signatures(form: Form, feeds: Sequence[Feed], word: int) -> list[list[Signature]]:
    """For each feed, that of each output."""
    results = proofs.evaluate(form, [fed(feed, sample, form) for feed in feeds for sample in samples(word)])
    return [list(zip(*results[at : at + _SAMPLES], strict=True)) for at in range(0, len(results), _SAMPLES)]


def feeds(pattern: Pattern) -> Iterator[Feed]:
    """A multiplier gets no word in the high half of a pair alone. That gives the same product, and is slow to prove."""
    inputs = pattern.row.inputs
    highs = [at for at, name in enumerate(inputs) if name.endswith(_HIGH) and pattern.products]
    return (feed for feed in _feeds(pattern) if not any(feed[at - 1] < 0 <= feed[at] for at in highs))


def _feeds(pattern: Pattern) -> Iterator[Feed]:
    """The words are always the first few, and at most one of them comes twice."""
    row = pattern.row
    count = sum(map(pattern.takes_word, row.inputs))
    if (
        pattern.accesses_memory
        or count > _MAX_INPUT_WORDS
        or (row.halves and len(row.inputs + row.outputs) > _MAX_WORDS)
    ):
        return
    is_family = any(map(pattern.is_enumerated, row.inputs))
    fillers = [~0] * bool(pattern.custom) if is_family else [BIT, ~0, ~1]

    def sources(name: str) -> list[int]:
        if isinstance(values := row.immediates.get(name), Sequence):
            return [~value for value in values]
        if name == row.flag:
            return [BIT, NOT_BIT]
        return [BIT, ~0] if name in row.bits else [*range(count), *fillers]

    if count > WORDS:
        # The others are 0, as the high half of a pair that holds one word is.
        places = [name for name in row.inputs if pattern.takes_word(name)]
        for taken in (own for n in range(1, WORDS + 1) for own in itertools.permutations(places, n)):
            given = {name: [taken.index(name) if name in taken else ~0] for name in places}
            yield from itertools.product(*(given.get(name) or sources(name) for name in row.inputs))
        return
    for feed in itertools.product(*map(sources, row.inputs)):
        words = [source for source in feed if 0 <= source < WORDS]
        repeats = len(words) - len(set(words))
        if max(words, default=-1) < len(set(words)) and repeats <= (bool(pattern.custom) or not is_family):
            yield feed


class Match(NamedTuple):
    pattern: Pattern
    feed: Feed
    output: int
    inverted: bool = False
    """Whether the flag is the opposite of what was looked for."""


@functools.lru_cache(maxsize=1024)
def index(pattern: Pattern) -> Mapping[Signature, list[Match]]:
    found: dict[Signature, list[Match]] = {}
    own = list(feeds(pattern))
    for feed, outputs in zip(own, signatures(pattern.form, own, pattern.word), strict=True):
        for output, signature in enumerate(outputs):
            found.setdefault(signature, []).append(Match(pattern, feed, output))
            if pattern.row.outputs[output] == pattern.row.flag:
                found.setdefault(tuple(bit ^ 1 for bit in signature), []).append(Match(pattern, feed, output, True))
    return found


def applied(build: Builder, form: Form, feed: Feed, values: Mapping[int, int]) -> list[int]:
    """A form's outputs, where `values` has the node of each word and of the bit."""

    def node(at: int, source: int) -> int:
        if source == NOT_BIT:
            return build.apply("sub", build.constant(1), values[BIT])
        return build.constant(~source) if source < 0 else build.cut(values[source], form.nodes[at].bits)

    return build.inline(form, [node(at, source) for at, source in enumerate(feed)])


@functools.lru_cache(maxsize=1 << 16)
def proves(match: Match, wanted: Form, feed: Feed, output: int) -> bool:
    """Whether a match gives an output of `wanted` under `feed`, for all values."""
    if not {BIT if source == NOT_BIT else source for source in match.feed if source >= 0} <= set(feed):
        return False
    # An immediate takes only what fits it, so nothing need hold for more.
    sizes = [node.bits for node in wanted.nodes[: wanted.inputs]]
    for source, node in zip(match.feed, match.pattern.form.nodes, strict=False):
        if 0 <= source < WORDS:
            sizes[feed.index(source)] = min(sizes[feed.index(source)], node.bits)
    forms = []
    for form, own, at, inverted in ((wanted, feed, output, False), (match.pattern.form, *match[1:])):
        build = Builder(sizes)
        result = applied(build, form, own, {source: at for at, source in enumerate(feed)})[at]
        forms.append(build.finish([build.apply("xor", result, build.constant(int(inverted)))]))
    return bool(proofs.agree(forms[0], forms[1], match.pattern.word, may_solve=bool(match.pattern.custom)))
