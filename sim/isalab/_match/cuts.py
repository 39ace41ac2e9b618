"""Looks each cone of the graph up among the instructions. A cone may be large, as long as it has few leaves."""

import functools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from isalab._compiler import patterns
from isalab._compiler.patterns import BIT, WORDS, Feed, Pattern, Signature
from isalab._form import proofs
from isalab._form.values import FOLD, Builder, Form, LimitError
from isalab._match import proving
from isalab._match.cutter import CARRY_LESS, Cut, Cutter, Places
from isalab._match.graph import Node

_MAX_IMMEDIATES = 1024
_MAX_DEPTH = 200
# After so many proofs in one function that ran past their limit, the solver is not asked again.
_MAX_UNDECIDED = 3

Binding: TypeAlias = tuple[Node | int | None, ...]
"""For each input of an instruction: a word, a constant, or None if it does not matter."""
_Given: TypeAlias = tuple[int | None, ...]
"""A binding with `~` its number for each leaf."""


class Offer(NamedTuple):
    """An output of an instruction that seems to give a word."""

    root: Node
    cut: Cut
    pattern: Pattern
    output: int
    binding: Binding
    bits: int
    """So many of the output's low bits are the word."""

    @property
    def common(self) -> object:
        """What the offers for the other outputs of the same call have too."""
        inputs = sorted(set.intersection(*_inputs_that_matter(self.pattern)))
        return self.pattern, self.root.line and self.root.line.block, *(self.binding[at] for at in inputs)


def with_immediates_listed(pattern: Pattern, sizes: dict[str, int]) -> Pattern:
    """`sizes` has the bits of each. Those with too many values together are matched like registers."""
    if math.prod(1 << bits for bits in sizes.values()) > _MAX_IMMEDIATES:
        return pattern
    return replace(pattern, row=replace(pattern.row, immediates={n: range(1 << bits) for n, bits in sizes.items()}))


@functools.lru_cache(maxsize=256)
def _feeds(pattern: Pattern) -> dict[frozenset[int], list[Feed]]:
    """By the leaves that they take."""
    found: dict[frozenset[int], list[Feed]] = {}
    for feed in patterns.feeds(pattern):
        found.setdefault(frozenset(source for source in feed if source >= 0), []).append(feed)
    return found


@functools.lru_cache(maxsize=256)
def _inputs_that_matter(pattern: Pattern) -> list[set[int]]:
    """For each output, as far as samples show. A mistake only makes a proof fail."""
    generator, inputs = random.Random(1), pattern.form.nodes[: pattern.form.inputs]
    rows = [[proving.some(node.high, generator) for node in inputs] for _ in range(128)]
    usual, found = proofs.evaluate(pattern.form, rows), [set[int]() for _ in pattern.form.outputs]
    for at, node in enumerate(inputs):
        changed = proofs.evaluate(
            pattern.form, [[*row[:at], proving.some(node.high, generator), *row[at + 1 :]] for row in rows]
        )
        for output, own in enumerate(found):
            own.update([at] * any(x[output] != y[output] for x, y in zip(usual, changed, strict=True)))
    return found


class _Index:
    """An instruction's feeds, where each source has no more bits than its size. Nearly all fail on the first sample,
    so only the others get the rest."""

    def __init__(self, pattern: Pattern, sizes: frozenset[tuple[int, int]]) -> None:
        self.form, self.feeds = pattern.form, _feeds(pattern).get(frozenset(source for source, _ in sizes), [])
        self.samples = [{at: own[at] % (1 << size) for at, size in sizes} for own in patterns.samples(pattern.word)]
        self._first = self._outputs(self.feeds, self.samples[:1])
        self._by_first, self._by_all = functools.cache(self._sorted), functools.cache(self._signed)

    def _outputs(self, feeds: Sequence[Feed], samples: Sequence[Mapping[int, int]]) -> list[list[int]]:
        return proofs.evaluate(self.form, [patterns.fed(feed, own, self.form) for feed in feeds for own in samples])

    def _sorted(self, bits: int) -> dict[int, list[tuple[Feed, int]]]:
        found: dict[int, list[tuple[Feed, int]]] = {}
        for feed, outputs in zip(self.feeds, self._first, strict=True):
            for output, value in enumerate(outputs):
                found.setdefault(value % (1 << bits), []).append((feed, output))
        return found

    def _signed(self, bits: int, first: int) -> dict[Signature, list[tuple[Feed, int]]]:
        likely, found = self._by_first(bits)[first], dict[Signature, list[tuple[Feed, int]]]()
        rows = iter(self._outputs([feed for feed, _ in likely], self.samples))
        for feed, output in likely:
            found.setdefault(tuple(next(rows)[output] % (1 << bits) for _ in self.samples), []).append((feed, output))
        return found

    def find(self, signature: Signature, bits: int) -> list[tuple[Feed, int]]:
        """The feeds and outputs whose low `bits` have this signature."""
        return self._by_all(bits, signature[0]).get(signature, []) if signature[0] in self._by_first(bits) else []


_index = functools.lru_cache(maxsize=1 << 10)(_Index)


@functools.cache
def _sampled(source: int, bits: int, word: int) -> Signature:
    return tuple(sample[source] % (1 << bits) for sample in patterns.samples(word))


def _applied(form: Form, operands: Sequence[Signature]) -> Signature:
    """The output of one operation. So small a form takes longer to hand to the engine than to work out here."""
    values = [tuple(value & node.high for value in own) for own, node in zip(operands, form.nodes, strict=False)]
    for node in form.nodes[form.inputs :]:
        if node.op == "constant":
            values.append((node.low,) * len(operands[0]))
        else:
            apply = node.table.__getitem__ if node.table else FOLD[node.op]
            values.append(tuple(map(apply, *(values[at] for at in node.operands))))
    return values[form.outputs[0]]


def _sources(sizes: Sequence[int]) -> Feed | None:
    """The first leaf of one bit is the one that a carry can take."""
    bit = sizes.index(1) if 1 in sizes else len(sizes)
    sources = tuple(BIT if at == bit else at - (at > bit) for at in range(len(sizes)))
    return sources if len(sizes) - (1 in sizes) <= WORDS else None


class Finder:
    """Remembers what it has found for each shape, so one serves all the functions of a program."""

    def __init__(
        self,
        available: Sequence[Pattern],
        word: int,
        loaded: Mapping[Pattern, Mapping[str, int]],
        offsets: Sequence[Pattern],
    ) -> None:
        """`loaded` has the inputs that only a load of so many bits can give. `offsets` are parts of addresses."""
        self.patterns, self.word, self.loaded, self._offsets = available, word, loaded, offsets
        self.needs_products = all(pattern.products == {"mul"} for pattern in available)
        available = [*available, *offsets]
        self._sizes = sorted({size for size in (1, 8, 16, 32) if size < word} | {word - 1, word})
        immediates = (
            node.bits
            for pattern in available
            for name, node in zip(pattern.row.inputs, pattern.form.nodes, strict=False)
            if name in pattern.row.immediates and not pattern.is_enumerated(name)
        )
        self._constant_sizes = sorted({*immediates, word - 1, word})
        plain = (sum(not pattern.is_enumerated(name) for name in pattern.row.inputs) for pattern in available)
        cutter = Cutter(word, min(WORDS + 1, max(plain, default=0)))
        self._cuts, self._shapes = cutter.cuts, cutter.shapes
        self.undecided: dict[object, list[Offer]] = {}
        """In the function at hand, by the proof that ran past its limit."""
        self._found = functools.cache(self._look_up)
        self._form = functools.cache(self._build)
        self._signature = functools.cache(self._evaluate)

    def sources(self, node: Node) -> frozenset[Node]:
        """The leaves of its cones with the fewest."""
        cuts = [cut for cut in self._cuts(node) if not cut.constants]
        leaves = frozenset(leaf for cut in (*cuts[:2], *cuts[-1:]) for leaf in cut.leaves)
        indices = (index for leaf in leaves if leaf.access for index in leaf.needs)
        return leaves.union(*(cut.leaves for index in indices for cut in self._cuts(index)[:2] if not cut.constants))

    def _size(self, leaf: Node) -> int:
        sizes = self._sizes if leaf.known is None else self._constant_sizes
        return next(size for size in sizes if leaf.high >> size == 0)

    def _build(self, shape: int, sizes: tuple[int, ...]) -> Form | None:
        """Its leaves are the first inputs. None if it is too large."""
        build = Builder(sizes)

        @functools.cache
        def value(number: int, leaves: Places) -> int:
            what, below, *_ = self._shapes[number]
            operands = [value(own, tuple(leaves[at] for at in places)) for own, places in below]
            if isinstance(what, Form):
                inputs = zip(operands, what.nodes, strict=False)
                return build.inline(what, [build.cut(operand, node.bits) for operand, node in inputs])[0]
            if what is not None:
                return build.constant(what)
            moved = (build.apply("shl", own, build.constant(at * self.word)) for at, own in enumerate(operands))
            return functools.reduce(functools.partial(build.apply, "or"), moved) if operands else leaves[0]

        try:
            return build.finish([value(shape, tuple(range(len(sizes))))])
        except LimitError:
            return None

    def _evaluate(self, shape: int, leaves: tuple[Signature, ...]) -> Signature:
        """From the signatures of its operands, which other cones share. Only a proof needs the whole as one form."""
        what, below, *_ = self._shapes[shape]
        operands = [self._signature(own, tuple(leaves[at] for at in places)) for own, places in below]
        if isinstance(what, Form):
            return _applied(what, operands)
        if what is not None:
            return (what,) * len(patterns.samples(self.word))
        joined = (sum(own << at * self.word for at, own in enumerate(words)) for words in zip(*operands, strict=True))
        return tuple(joined) if operands else leaves[0]

    def _look_up(
        self, shape: int, sizes: tuple[int, ...], bits: int, is_offset: bool
    ) -> list[tuple[Pattern, int, _Given, int]]:
        own, sources = self._shapes[shape], _sources(sizes)
        likely = [
            pattern
            for pattern in (self._offsets if is_offset else self.patterns)
            if frozenset(sources or ()) in _feeds(pattern)
            and (not pattern.products or (own.multiplies if "mul" in pattern.products else own.size >= CARRY_LESS))
        ]
        if own.depth > _MAX_DEPTH or not likely or not sources:
            return []
        leaves = tuple(_sampled(source, size, self.word) for source, size in zip(sources, sizes, strict=True))
        signature, found = self._signature(shape, leaves), dict[tuple[Pattern, int, _Given], int]()
        for pattern in likely * (len(set(signature)) > 1):
            for width in (self.word, bits)[: 1 + (1 < bits < self.word)]:
                index = _index(pattern, frozenset(zip(sources, sizes, strict=True)))
                for feed, output in index.find(signature, width):
                    matter = _inputs_that_matter(pattern)[output]
                    binding = tuple(
                        None if at not in matter else ~source if source < 0 else ~sources.index(source)
                        for at, source in enumerate(feed)
                    )
                    found.setdefault((pattern, output, binding), width)
        return [(*key, width) for key, width in found.items()]

    def _takes(self, pattern: Pattern, binding: Binding) -> bool:
        loaded = self.loaded.get(pattern, {})
        for name, node, leaf in zip(pattern.row.inputs, pattern.form.nodes, binding, strict=False):
            if name in loaded and leaf is not None:
                if not isinstance(leaf, Node) or not leaf.access or leaf.bits != loaded[name]:
                    return False
            elif (
                name in pattern.row.immediates
                and isinstance(leaf, Node)
                and (leaf.known is None or leaf.known > node.high)
            ):
                return False
        return True

    def _offers(self, root: Node, with_itself: bool, is_offset: bool) -> Iterator[Offer]:
        for cut in self._cuts(root):
            if (cut.shape == 0 and not with_itself) or len(cut.leaves) == cut.constants:
                continue
            sizes = tuple(map(self._size, cut.leaves))
            for pattern, output, own, bits in self._found(cut.shape, sizes, root.bits, is_offset):
                binding = tuple(each if each is None or each >= 0 else cut.leaves[~each] for each in own)
                if self._takes(pattern, binding):
                    yield Offer(root, cut, pattern, output, binding, bits)

    def offers(self, root: Node, with_itself: bool = False) -> Iterator[Offer]:
        """`with_itself`, also those that only pass the word on, as from memory or to it."""
        if root.nearness or not self.needs_products:
            yield from self._offers(root, with_itself, is_offset=False)

    def offsets(self, root: Node) -> Iterator[Offer]:
        return self._offers(root, with_itself=True, is_offset=True)

    def proves(self, offer: Offer, binding: Binding) -> bool:
        """Whether the output is the word, with these operands."""
        leaves = list(dict.fromkeys([*offer.cut.leaves, *(own for own in binding if isinstance(own, Node))]))
        sizes = tuple(map(self._size, leaves))
        if not (sources := _sources(sizes)) or not (form := self._form(offer.cut.shape, sizes)):
            return False
        feed = tuple(sources[leaves.index(own)] if isinstance(own, Node) else ~(own or 0) for own in binding)
        claim = (form, sources, offer.pattern, feed, offer.output, offer.bits)
        verdict = proving.proves(*claim, len(self.undecided) < _MAX_UNDECIDED)
        if verdict is None:
            self.undecided.setdefault(claim, []).append(offer)
        return bool(verdict)
