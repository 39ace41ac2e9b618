"""Covers a block's plain operations with instructions, by cuts.

Each small cone is looked up among the instructions, and the cheapest cover is taken. A match counts only once it is
proved.
"""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from isalab._compiler.cones import Cone, Fit, Matches, Shape, form_of
from isalab._compiler.patterns import WORDS
from isalab._compiler.words import Item, Stored, UnfitError, Use, Word, Words

# The most operations in a cone: for a core's own instructions, and where custom ones are matched.
_OWN_SIZE, _CUSTOM_SIZE = 3, 7
_MAX_CONES = 40
_LEAVES = ("constant", "variable", "load", "address", "result")
_IN_ORDER = [tuple(range(count)) for count in range(WORDS + 1)]
_COST, _SIZE, _USES = operator.itemgetter(0), operator.itemgetter(3), operator.attrgetter("uses")

_Choice: TypeAlias = tuple[float, Fit, Sequence[Word]]
"""What it costs with the words that only it needs, the instruction, and its inputs."""


def flattened(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if isinstance(item, Use) and item.followers:
            yield from flattened(item.followers)


def inputs_of(item: Item) -> Sequence[Word]:
    if isinstance(item, Stored):
        return (item.value, item.pointer) if item.pointer else (item.value,)
    return item.inputs if isinstance(item, Use) else item.operands


class Cover:
    def __init__(self, words: Words) -> None:
        self.words, self.repertoire = words, words.repertoire
        self.size = _OWN_SIZE
        self._cones: dict[Word, list[Cone]] = {}
        self._rotations: dict[Word, list[Cone]] = {}
        """The cones that take all of a rotation. No larger one takes a part of it."""
        self._choices: dict[Word, _Choice] = {}
        self._joint: dict[Word, dict[int, Word]] = {}
        """For each output of an instruction that gives several words: all of them, by the output's number."""
        self._offers: dict[object, list[tuple[Sequence[Word], _Choice]]] = {}
        """By such an instruction with its inputs: the inner words of each cone that it seems to give."""

    def run(self, roots: Sequence[Word]) -> list[Use | Stored]:
        items = self._live(list(flattened(self.words.items)), roots)
        plain = [item for item in items if isinstance(item, Word)]
        if self.repertoire.matches_customs({word.op for word in plain}):
            self.size = _CUSTOM_SIZE
        for word in plain:
            self.words.part = word.part
            self._cones[word] = self._cones_of(word)
            self._choices[word] = self._choose(word)
        if self.size == _CUSTOM_SIZE:
            self._join()
        needed = {*roots, *(pointer for word in roots if word.op == "load" for pointer in word.operands)}
        chosen = list[Use | Stored]()
        for item in reversed(items):
            if isinstance(item, Word):
                siblings = self._joint.get(item)
                if item not in needed and not (siblings and needed & {*siblings.values()}):
                    continue
                if siblings and item is not min(siblings.values(), key=plain.index):
                    continue
                item = self._use(item, siblings)
            elif isinstance(item, Use) and needed.isdisjoint(item.outputs):
                continue
            chosen.append(item)
            for word in inputs_of(item):
                needed.add(word)
                if word.op == "load":
                    needed.update(word.operands)
        return chosen[::-1]

    @staticmethod
    def _live(items: list[Item], roots: Sequence[Word]) -> list[Item]:
        def count(words: Sequence[Word]) -> None:
            for word in words:
                word.uses += 1
                if word.op == "load" and word.uses == 1:
                    count(word.operands)

        count(roots)
        live = []
        for item in reversed(items):
            if isinstance(item, Stored) or (any(map(_USES, item.outputs)) if isinstance(item, Use) else item.uses):
                count(inputs_of(item))
                live.append(item)
        return live[::-1]

    def _side(self, operand: Word) -> list[Cone]:
        """What is used elsewhere too is only worth doing again if that may be free, or if several words come of it."""
        leaf: Cone = (None, (operand,), (), 0)
        if operand.op not in _LEAVES and (operand.uses == 1 or operand.op[0] == "s" or self.size == _CUSTOM_SIZE):
            return [leaf, *(self._rotations.get(operand) or self._cones[operand])]
        return [leaf]

    def _as_rotation(self, word: Word) -> list[Cone]:
        if {own.op for own in word.operands} != {"shl", "shr"}:
            return []
        first, second = word.operands
        if first.operands != second.operands or first.number + second.number != self.words.bits:
            return []
        return [
            (
                (word.op, 0, (first.op, first.number, shape), (second.op, second.number, shape)),
                2 * leaves,
                (word, first, second, *inner),
                size + 1,
            )
            for shape, leaves, inner, size in self._side(first.operands[0])
            if size < self.size
        ]

    def _cones_of(self, word: Word) -> list[Cone]:
        op, number, most, cones = word.op, word.number, self.size, list[Cone]()
        if op in ("or", "xor"):
            self._rotations[word] = self._as_rotation(word)
            cones += self._rotations[word]
        left = self._side(word.operands[0])
        if len(word.operands) == 1:
            cones += [((op, number, x), xs, (word, *below), n + 1) for x, xs, below, n in left if n < most]
        else:
            cones += [
                ((op, number, x, y), xs + ys, (word, *below, *beside), m + n + 1)
                for (x, xs, below, m), (y, ys, beside, n) in itertools.product(left, self._side(word.operands[1]))
                if m + n < most
                and (len(xs) + len(ys) <= WORDS or len({own for own in xs + ys if own.op != "constant"}) <= WORDS)
            ]
        cones.sort(key=_SIZE)
        if len(cones) <= _MAX_CONES:
            return cones
        # A function of one word may be large, but there are few of those.
        return cones[:_MAX_CONES] + [cone for cone in cones[_MAX_CONES:] if len(set(cone[1])) == 1]

    def _found(self, word: Word) -> Iterator[tuple[Cone, list[Fit], Sequence[Word]]]:
        """Constants count as inputs, and for custom instructions also as what they are."""
        repertoire, folds = self.repertoire, self.size == _CUSTOM_SIZE
        for cone in self._cones[word]:
            shape, leaves = cone[0], cone[1]
            inputs = leaves if len(set(leaves)) == len(leaves) else tuple(dict.fromkeys(leaves))
            if len(inputs) <= WORDS:
                numbers = _IN_ORDER[len(inputs)] if inputs is leaves else tuple(map(inputs.index, leaves))
                if (matches := Matches.of(repertoire, shape, numbers)).found:
                    yield cone, matches.fits(inputs), inputs
            if folds and 0 < len(words := [own for own in inputs if own.op != "constant"]) < len(inputs):
                numbers = tuple([~own.number if own.op == "constant" else words.index(own) for own in leaves])
                if len(words) <= WORDS and (matches := Matches.of(repertoire, shape, numbers)).found:
                    yield cone, matches.fits(words), words

    def _below(self, leaves: Sequence[Word], inner: Sequence[Word]) -> float:
        """What the leaves cost that only the cone's result needs, by way of operations that nothing else needs."""
        total, operands = 0.0, inner[0].operands
        for word in inner[1:]:
            operands += word.operands if word.uses == 1 else ()
        for leaf in leaves:
            if leaf.uses == operands.count(leaf) and leaf in self._choices:
                total += self._choices[leaf][0]
        return total

    def _choose(self, word: Word) -> _Choice:
        options, rotations = list[_Choice](), self._rotations.get(word, ())
        # Each of a rotation's two shifts takes its operand to be shared, but together they have it to themselves.
        shared = self._below(rotations[0][1][:1], rotations[0][2]) if rotations else 0
        for cone, fits, leaves in self._found(word):
            below = self._below(leaves, cone[2]) + (0 if cone in rotations else shared)
            for fit in fits:
                if not fit.match.pattern.custom or self._may_take(fit, leaves, cone[2]):
                    options.append((fit.cost + below - 1e-3 * len(cone[2]), fit, leaves))
        options.sort(key=_COST)
        for option in options:
            if option[1].is_proved:
                return option
        raise UnfitError(f"no instruction does {word.op}")

    def _may_take(self, fit: Fit, leaves: Sequence[Word], inner: Sequence[Word]) -> bool:
        """Notes that a custom instruction fits, whether or not it is barred."""
        pattern, words = fit.match.pattern, self.words
        if pattern.row.outputs[1:]:
            key = (pattern, *(source if source < 0 else leaves[source] for source in fit.match.feed))
            self._offers.setdefault(key, []).append((inner, (fit.cost, fit, leaves)))
        if pattern.custom and pattern.custom not in words.fitted and fit.is_natural and fit.is_proved:
            words.fitted.add(pattern.custom)
        return pattern.custom not in words.barred

    def _join(self) -> None:
        """Finds the words that one custom instruction gives together."""
        for offers in self._offers.values():
            if len({fit.match.output for _, (_, fit, _) in offers}) < 2:
                continue
            group = {choice[1].match.output: (inner, choice) for inner, choice in offers if choice[1].is_proved}
            words = [inner[0] for inner, _ in group.values()]
            if len(set(words)) < max(2, len(words)) or any(word in self._joint for word in words):
                continue
            _, (cost, fit, _) = next(iter(group.values()))
            custom, self.words.part = fit.match.pattern.custom or "", words[0].part
            whole = {word for inner, _ in group.values() for word in inner}
            saved = [w for w in whole if w in words or w.uses == sum(other.operands.count(w) for other in whole)]
            self.words.fitted.add(custom)
            if custom not in self.words.barred and (cost < len(saved) or self.repertoire.use == "always"):
                for word, (_, choice) in zip(words, group.values(), strict=True):
                    self._choices[word], self._joint[word] = choice, dict(zip(group, words, strict=True))

    def _use(self, word: Word, siblings: dict[int, Word] | None) -> Use:
        _, fit, leaves = self._choices[word]
        (pattern, feed, output, _), outputs = fit.match, [word]
        inputs = [self.words.constant(~source) if source < 0 else leaves[source] for source in feed]
        if len(pattern.row.outputs) > 1:
            given, flag = siblings or {output: word}, pattern.row.flag
            outputs = [
                given.get(at) or Word("result", 1, word.part, kind="flag" if name == flag else "word")
                for at, name in enumerate(pattern.row.outputs)
            ]
        return Use(pattern, inputs, outputs, word.part, False, "plain", op=word.op)


def takes_funnels(words: Words) -> bool:
    """Whether an instruction gives a word from the middle of two."""
    shape: Shape = ("xor", 0, ("shl", 3, None), ("shr", words.bits - 3, None))
    if not words.repertoire.matches_customs({"xor", "shl", "shr"}):
        return False
    matches = words.repertoire.matches(form_of(shape, (0, 1), words.bits))
    return any(match.pattern.custom not in words.barred for match in matches)
