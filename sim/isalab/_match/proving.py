"""Puts a match to the compiler's proofs.

C has many spellings of a sum with its carries: comparisons, masks, halves of words, words joined with `|`. The proofs'
normal form does not see through those, and a solver gets lost in the products. So both sides are first respelt as
polynomials whose only other operation is the floor `x >> k`, by identities that hold for all integers.
"""

import contextlib
import functools
import itertools
import random
from collections import Counter

from isalab._compiler import patterns
from isalab._compiler.patterns import Feed, Pattern
from isalab._form import proofs
from isalab._form.proofs import Polynomial
from isalab._form.values import Builder, Form, LimitError, Node

_MAX_TERMS = 100
_SAMPLES = 128


def some(high: int, generator: random.Random) -> int:
    """A number up to `high`, and often one at an edge."""
    return generator.choice(
        (0, 1, high, high >> generator.randrange(high.bit_length()), *[generator.randint(0, high)] * 4)
    )


def _sum(*parts: tuple[int, Polynomial]) -> Polynomial:
    """Of each polynomial times its factor."""
    total = Counter[tuple[int, ...]]()
    for factor, polynomial in parts:
        total.update({atoms: factor * own for atoms, own in polynomial.items()})
    if len(total) > _MAX_TERMS:
        raise LimitError
    return {atoms: factor for atoms, factor in total.items() if factor}


def _product(x: Polynomial, y: Polynomial) -> Polynomial:
    return _sum(*((x[one] * y[other], {tuple(sorted(one + other)): 1}) for one, other in itertools.product(x, y)))


def _may_be_set(form: Form) -> list[int]:
    """The bits of each node."""
    found = list[int]()
    for node in form.nodes:
        masks = [found[operand] for operand in node.operands]
        mask = node.low if node.op == "constant" else -1 if node.signed else (1 << node.bits) - 1
        if node.op in ("and", "or", "xor"):
            mask &= masks[0] & masks[1] if node.op == "and" else masks[0] | masks[1]
        elif node.op == "shl" and form.nodes[node.operands[1]].op == "constant":
            mask &= masks[0] << masks[1]
        found.append(mask)
    return found


class _Speller:
    """An atom is a node of `build`."""

    def __init__(self, build: Builder) -> None:
        self.build, self._floors = build, dict[int, tuple[Polynomial, int]]()
        self._short: list[tuple[Polynomial, int]] = []
        """Products that have at most so many bits, which their polynomials no longer show."""

    def node(self, polynomial: Polynomial) -> int:
        build, total = self.build, self.build.constant(0)
        for atoms, factor in sorted(polynomial.items()):
            term = functools.reduce(functools.partial(build.apply, "mul"), atoms, build.constant(factor))
            total = build.apply("add", total, term)
        return total

    def _atom(self, node: int) -> Polynomial:
        known = self.build.known(node)
        return {(node,): 1} if known is None else _sum((known, {(): 1}))

    def _floor(self, x: Polynomial, k: int) -> Polynomial:
        """(2^k a + b) >> k is a + (b >> k), (a + (b >> j)) >> k is (2^j a + b) >> (j + k), and ~a >> k is ~(a >> k)."""
        whole = _sum((1, {atoms: factor >> k for atoms, factor in x.items()}))
        rest = _sum((1, x), (-1 << k, whole))
        inner = [
            atoms for atoms, factor in rest.items() if factor == 1 and len(atoms) == 1 and atoms[0] in self._floors
        ]
        if not rest:
            return whole
        for short, bits in self._short:
            if bits <= k and not any(factor % (1 << k) for factor in _sum((1, x), (-1, short)).values()):
                return {atoms: factor >> k for atoms, factor in _sum((1, x), (-1, short)).items()}
        if all(factor % 2 == 0 for factor in rest.values()):
            part = self._floor({atoms: factor // 2 for atoms, factor in rest.items()}, k - 1)
        elif inner:
            below, j = self._floors[max(inner)[0]]
            part = self._floor(_sum((1 << j, rest), (-1 << j, {max(inner): 1}), (1, below)), j + k)
        elif max(rest) and rest[max(rest)] > 1 << k - 1:
            minus_one: Polynomial = {(): -1}
            part = _sum((1, minus_one), (-1, self._floor(_sum((1, minus_one), (-1, rest)), k)))
        else:
            node = self.build.apply("shr", self.node(rest), self.build.constant(k))
            part, self._floors[node] = self._atom(node), (rest, k)
        return _sum((1, whole), (1, part))

    def _field(self, x: Polynomial, node: Node, mask: int) -> Polynomial | None:
        """`x & mask`, if the ones of that stand together. `node` has the range of x."""
        lowest, end = (mask & -mask).bit_length() - 1, mask.bit_length()
        if mask <= 0 or mask != (1 << end) - (1 << lowest):
            return None
        above = self._floor(x, end) if node.signed or node.bits > end else {}
        return _sum((1 << lowest, self._floor(x, lowest)), (-1 << end, above))

    def _respelt(self, op: str, nodes: list[Node], values: list[Polynomial], overlap: int) -> Polynomial | None:
        x, y, known = values[0], values[-1], nodes[-1].low if nodes[-1].op == "constant" else None
        if op in ("add", "sub") or (op in ("or", "xor") and not overlap):
            return _sum((1, x), (-1 if op == "sub" else 1, y))
        if op == "mul":
            return _product(x, y)
        if op in ("shl", "shr") and known is not None:
            return _sum((1 << known, x)) if op == "shl" else self._floor(x, known)
        if op in ("and", "xor") and known is not None and (common := self._field(x, nodes[0], known)) is not None:
            return common if op == "and" else _sum((1, x), (1, y), (-2, common))
        if op == "less":
            bits = max(node.bits for node in nodes) + (nodes[0].signed != nodes[1].signed)
            return _sum((-1, self._floor(_sum((1, x), (-1, y)), bits)))
        if op == "select" and (nodes[0].low, nodes[0].high) == (0, 1):
            return _sum((1, y), (1, _product(x, _sum((1, values[1]), (-1, y)))))
        return None

    def spelt(self, form: Form, bits: int) -> int:
        """The node of the low `bits` of its output."""
        build, masks, values = self.build, _may_be_set(form), [self._atom(at) for at in range(form.inputs)]
        for node in form.nodes[form.inputs :]:
            if node.op == "constant":
                values.append(_sum((node.low, {(): 1})))
                continue
            nodes, operands = [form.nodes[at] for at in node.operands], [values[at] for at in node.operands]
            value = self._respelt(node.op, nodes, operands, masks[node.operands[0]] & masks[node.operands[-1]])
            if value is None:
                pairs = zip(nodes, map(self.node, operands), strict=True)
                rebuilt = [own if old.signed else build.cut(own, old.bits) for old, own in pairs]
                value = self._atom(
                    build.look_up(node.table, *rebuilt) if node.table else build.apply(node.op, *rebuilt)
                )
            if node.op == "mul" and not node.signed and len(value) > 1:
                self._short.append((value, node.bits))
            values.append(value)
        reduced = {atoms: factor % (1 << bits) for atoms, factor in values[form.outputs[0]].items()}
        return build.cut(self.node(_sum((1, reduced))), bits)


def agree(first: Form, second: Form, word: int, may_solve: bool = True) -> bool | None:
    """Like `proofs.agree`, for forms with one output that is not negative."""
    generator, highs = random.Random(1), [node.high for node in first.nodes[: first.inputs]]
    rows = [[some(high, generator) for high in highs] for _ in range(_SAMPLES)]
    if proofs.evaluate(first, rows) != proofs.evaluate(second, rows):
        return False
    if proofs.agree(first, second, word, may_solve=False):
        return True
    with contextlib.suppress(LimitError):
        speller = _Speller(Builder([node.bits for node in first.nodes[: first.inputs]]))
        bits = max(form.nodes[form.outputs[0]].bits for form in (first, second))
        one, other = (speller.spelt(form, bits) for form in (first, second))
        if one == other or proofs.agree(speller.build.finish([one]), speller.build.finish([other]), word, False):
            return True
    return proofs.agree(first, second, word) if may_solve else None


@functools.lru_cache(maxsize=1 << 12)
def proves(
    cone: Form, sources: Feed, pattern: Pattern, feed: Feed, output: int, bits: int, may_solve: bool
) -> bool | None:
    """Whether the low `bits` of an output under `feed` are the cone's value, whose inputs are the `sources`.
    None if the proof ran past its limit."""
    build = Builder([node.bits for node in cone.nodes[: cone.inputs]])
    given = patterns.applied(build, pattern.form, feed, {source: at for at, source in enumerate(sources)})[output]
    return agree(cone, build.finish([build.cut(given, bits)]), pattern.word, may_solve)


@functools.lru_cache(maxsize=1 << 10)
def ignores(pattern: Pattern, operand: int, above: int, output: int, bits: int) -> bool:
    """Whether the low `bits` of an output are sure not to depend on an input's bits from `above` up."""
    form, sides = pattern.form, []
    # A carry is moved into the flag from a whole register.
    if form.nodes[operand].bits < pattern.word:
        return False
    for kept in (above, pattern.word):
        build = Builder([node.bits for node in form.nodes[: form.inputs]])
        inputs = [build.cut(at, kept) if at == operand else at for at in range(form.inputs)]
        sides.append(build.finish([build.cut(build.inline(form, inputs)[output], bits)]))
    return bool(agree(sides[0], sides[1], pattern.word))
