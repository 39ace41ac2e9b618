"""Lists the cones of each node: the node, and what it is computed from down to a few words, its leaves."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, cast

from isalab._form.values import Form
from isalab._match import meanings
from isalab._match.graph import Node

_MAX_CUTS, _MAX_WIDER = 32, 8
# In operations.
_SMALL = 10
CARRY_LESS = 16
"""No carry-less product is written with fewer operations."""
_TAKES_CONSTANTS = ("add", "sub", "mul", "and", "or", "xor", "fshl", "fshr", "select", "ult", "ugt", "eq")

Places: TypeAlias = tuple[int, ...]


class _Shape(NamedTuple):
    """What a cone computes of its leaves."""

    what: Form | int | None
    """An operation, a constant, or None for a leaf. With operands, None puts words together."""
    operands: tuple[tuple[int, Places], ...]
    """The number of each one's shape, and which leaves it takes."""
    size: int
    depth: int
    multiplies: bool


class Cut(NamedTuple):
    leaves: tuple[Node, ...]
    shape: int
    members: frozenset[Node]
    constants: int
    """How many of its leaves are."""


class Cutter:
    """Cones that compute alike get the same number in `shapes`."""

    def __init__(self, word: int, most_leaves: int) -> None:
        self.word, self._most_leaves = word, most_leaves
        self.shapes, self._numbers = [_Shape(None, (), 0, 0, False)], dict[object, int]()

    def _shape(self, what: Form | int | None, parts: Sequence[Cut], leaves: Sequence[Node], multiplies: bool) -> int:
        operands = tuple((part.shape, tuple(map(leaves.index, part.leaves))) for part in parts)
        # A shape keeps its form alive, so no other takes its id.
        key = (what if isinstance(what, int) else (id(what),), operands)
        if (number := self._numbers.get(key)) is None:
            below = [self.shapes[part.shape] for part in parts]
            size = min(CARRY_LESS, 1 + sum(shape.size for shape in below))
            depth = 1 + max((shape.depth for shape in below), default=0)
            number = self._numbers[key] = len(self.shapes)
            self.shapes.append(_Shape(what, operands, size, depth, multiplies or any(own.multiplies for own in below)))
        return number

    def _as_leaf(self, word: Node) -> list[Cut]:
        if word.known is not None:
            return [Cut((), self._shape(word.known, (), (), False), frozenset(), 0)]
        return [Cut((word,), 0, frozenset([word]), 0)] if word.home else []

    def _in_register(self, node: Node) -> list[Cut]:
        """A constant as a leaf, if one word holds it."""
        low = node.words[0]
        if node.known is None or low.high < 2:
            return []
        leaf = Cut((low,), 0, frozenset([low]), 1)
        if node.known == low.known:
            return [leaf]
        extended = self._shape(meanings.form("sext", node.bits, (self.word,), 0, ()), [leaf], leaf.leaves, False)
        return [leaf._replace(shape=extended)] * ((1 << node.bits) - node.known <= 1 << self.word - 1)

    def _merged(self, what: Form | None, sides: Sequence[Sequence[Cut]], multiplies: bool) -> list[Cut]:
        """Those with the fewest leaves. Of those that have all the leaves of another, only a few small ones: there one
        leaf is computed from another, as are the terms of `x ^ rotr(x, 9) ^ rotr(x, 17)`."""
        found: dict[frozenset[Node], tuple[Cut, ...]] = {frozenset(): ()}
        for side in sides:
            earlier, found = found, {}
            for members, parts in earlier.items():
                for cut in side:
                    if len(both := members | cut.members) <= self._most_leaves:
                        found.setdefault(both, (*parts, cut))
        cuts, wider = list[Cut](), list[Cut]()
        for members in sorted(found, key=len):
            parts = found[members]
            constants = sum(leaf.known is not None for leaf in members) if any(p.constants for p in parts) else 0
            is_wider = any(cut.constants == constants and cut.members < members for cut in cuts)
            if constants > 1 or (is_wider and sum(self.shapes[part.shape].size for part in parts) >= _SMALL):
                continue
            leaves = tuple(dict.fromkeys(leaf for part in parts for leaf in part.leaves))
            cut = Cut(leaves, self._shape(what, parts, leaves, multiplies), members, constants)
            (wider if is_wider else cuts).append(cut)
            if len(cuts) == _MAX_CUTS:
                break
        return cuts + sorted(wider, key=lambda cut: self.shapes[cut.shape].size)[:_MAX_WIDER]

    def _own_cuts(self, node: Node) -> list[Cut]:
        """The last has the node's own words as its leaves."""
        sides = [cast(list[Cut], operand.cuts) for operand in node.operands]
        if node.name in _TAKES_CONSTANTS:
            sides = [side + self._in_register(operand) for side, operand in zip(sides, node.operands, strict=True)]
        cuts = self._merged(node.form, sides, node.name == "mul") if node.form else []
        if node.words[0] is node:
            return cuts + self._as_leaf(node)
        return cuts + self._merged(None, [self._as_leaf(word) for word in node.words], False)

    def cuts(self, root: Node) -> list[Cut]:
        waiting, done = [root], set[Node]()
        while waiting:
            node = waiting[-1]
            if missing := [own for own in node.operands if not own.cuts and own not in done]:
                waiting += missing
                continue
            if not node.cuts and node not in done:
                node.cuts = [*self._own_cuts(node)]
            done.add(waiting.pop())
        return cast(list[Cut], root.cuts)
