"""Proves that two forms give the same outputs for all inputs.

Few inputs are all tried. Otherwise both get a normal form: a sum of products is a polynomial, and each bit of a
bitwise operation a polynomial over GF(2). What is spelt too differently for that goes to an SMT solver, whose limit
counts its own steps and so is the same on every machine.
"""

import functools
import itertools
import random
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from isalab._base import cache, engine
from isalab._form.values import FOLD, Form, Node

_EXHAUSTIVE_BITS = 9
_MAX_TERMS = 5000
_SOLVER_STEPS = 3_000_000
# Most claims that are false fail on the first few, for less than a normal form costs.
_FIRST_SAMPLES, _SAMPLES = 16, 300

Polynomial: TypeAlias = dict[tuple[int, ...], int]
"""The factor of each product of atoms."""
Bit: TypeAlias = frozenset[frozenset[int]]
"""The exclusive-or of some products of atoms."""
_ZERO: Bit = frozenset()
_ONE: Bit = frozenset([frozenset()])


def evaluate(form: Form, rows: Sequence[Sequence[int]]) -> list[list[int]]:
    """Its outputs for each row of inputs."""
    return engine.evaluate(form.for_engine(), rows)


class _TooLargeError(Exception):
    pass


def _product(x: Bit, y: Bit) -> Bit:
    if len(x) * len(y) > _MAX_TERMS:
        raise _TooLargeError
    terms: set[frozenset[int]] = set()
    for first in x:
        for second in y:
            terms ^= {first | second}
    return frozenset(terms)


class _Normaliser:
    def __init__(self, form: Form, word: int, atoms: dict[Hashable, int]) -> None:
        self.nodes, self.word, self.atoms = form.nodes, word, atoms
        self.bit = functools.cache(self._bit)
        self.polynomial = functools.cache(self._polynomial)
        self.name = functools.cache(self._name)

    def atom(self, *description: Hashable) -> int:
        return self.atoms.setdefault(description, len(self.atoms))

    def unknown(self, *description: Hashable) -> Bit:
        return frozenset([frozenset([self.atom(*description)])])

    def _name(self, index: int, bits: int | None) -> int:
        return self.atom("polynomial", frozenset(self.polynomial(index, bits).items()))

    def _known(self, index: int) -> int | None:
        return self.nodes[index].low if self.nodes[index].op == "constant" else None

    def _polynomial(self, index: int, bits: int | None) -> Polynomial:
        """Modulo 2^bits."""
        node, result = self.nodes[index], dict[tuple[int, ...], int]()
        known = self._known(node.operands[-1]) if node.operands else None
        if node.op == "constant":
            result = {(): node.low}
        elif node.op in ("add", "sub"):
            result = dict(self.polynomial(node.operands[0], bits))
            for atoms, factor in self.polynomial(node.operands[1], bits).items():
                result[atoms] = result.get(atoms, 0) + (factor if node.op == "add" else -factor)
        elif node.op == "mul":
            x, y = (self.polynomial(operand, bits).items() for operand in node.operands)
            if len(x) * len(y) > _MAX_TERMS:
                raise _TooLargeError
            for (first, one), (second, other) in itertools.product(x, y):
                atoms = tuple(sorted(first + second))
                result[atoms] = result.get(atoms, 0) + one * other
        elif node.op == "shl" and known is not None:
            result = {atoms: factor << known for atoms, factor in self.polynomial(node.operands[0], bits).items()}
        elif node.op == "and" and known is not None and bits and ~known & (1 << bits) - 1 == 0:
            result = self.polynomial(node.operands[0], bits)
        else:
            own = [self.bit(index, at) for at in range(bits or node.bits)]
            while own and not own[-1]:
                own.pop()
            result = {(self.atom("number", tuple(own), node.signed and not bits),): 1}
        reduced = ((atoms, factor % (1 << bits) if bits else factor) for atoms, factor in result.items())
        return {atoms: factor for atoms, factor in reduced if factor}

    def _is_set(self, index: int) -> Bit:
        """Whether a value is not 0."""
        own = [bit for at in range(self.nodes[index].bits) if (bit := self.bit(index, at))]
        return own[0] if len(own) == 1 else self.unknown("set", tuple(own))

    def _bit(self, index: int, at: int) -> Bit:
        node = self.nodes[index]
        if node.op == "constant":
            return _ONE if node.low >> at & 1 else _ZERO
        if at >= node.bits:
            return self.bit(index, node.bits - 1) if node.signed else _ZERO
        if node.op == "input":
            return self.unknown("input", index, at)
        first, last = node.operands[0], node.operands[-1]
        if node.op in ("and", "or", "xor"):
            x, y = self.bit(first, at), self.bit(last, at)
            return x ^ y if node.op == "xor" else _product(x, y) ^ (x ^ y if node.op == "or" else _ZERO)
        if node.op in ("shl", "shr") and (amount := self._known(last)) is not None:
            source = at + amount if node.op == "shr" else at - amount
            return self.bit(first, source) if source >= 0 else _ZERO
        if node.op == "clmul":
            pairs = range(max(0, at - self.nodes[last].bits + 1), min(at + 1, self.nodes[first].bits))
            return functools.reduce(
                frozenset.__xor__, (_product(self.bit(first, i), self.bit(last, at - i)) for i in pairs), _ZERO
            )
        if node.op == "select":
            x, y = self.bit(node.operands[1], at), self.bit(last, at)
            return y ^ _product(self._is_set(first), x ^ y)
        if node.op == "sub" and self._known(first) == -1:
            return self.bit(last, at) ^ _ONE
        if node.op == "sub" and self._known(first) == 0 and (self.nodes[last].low, self.nodes[last].high) == (0, 1):
            return self.bit(last, 0)
        if node.op in ("add", "sub", "mul"):
            return self.unknown("bit", self.name(index, (at // self.word + 1) * self.word), at)
        return self.unknown(node.op, node.table, at, *(self.name(operand, None) for operand in node.operands))


def _agree_in_normal_form(first: Form, second: Form, word: int) -> bool:
    atoms: dict[Hashable, int] = {}
    one, other = _Normaliser(first, word, atoms), _Normaliser(second, word, atoms)
    try:
        return all(
            one.bit(x, at) == other.bit(y, at)
            for x, y in zip(first.outputs, second.outputs, strict=True)
            for at in range(max(first.nodes[x].bits, second.nodes[y].bits))
        )
    except (_TooLargeError, RecursionError):
        return False


def _agree_by_solver(first: Form, second: Form) -> bool | None:
    import z3

    context, width = z3.Context(), max(first.bits, second.bits) + 1

    def number(value: int) -> Any:
        return z3.BitVecVal(value, width, context)

    def term(node: Node, operands: Sequence[Any], nodes: Sequence[Node]) -> Any:
        x, y = operands[0], operands[-1]
        if node.op == "table":
            return functools.reduce(
                lambda rest, at: z3.If(x == at, number(node.table[at]), rest), range(len(node.table)), x
            )
        if node.op in ("popcount", "clmul"):
            bits = range(nodes[node.operands[0]].bits)
            if node.op == "popcount":
                return sum((x >> at & 1 for at in bits), number(0))
            return functools.reduce(FOLD["xor"], (z3.If(x >> at & 1 == 1, y << at, number(0)) for at in bits))
        if node.op in ("div", "mod"):
            # A divider as wide as the whole form would use up the solver's steps.
            size = nodes[node.operands[0]].bits
            divide = z3.UDiv if node.op == "div" else z3.URem
            return z3.ZeroExt(width - size, divide(z3.Extract(size - 1, 0, x), z3.Extract(size - 1, 0, y)))
        if node.op == "select":
            return z3.If(x != 0, operands[1], y)
        if node.op in ("less", "equal"):
            return z3.If(x < y if node.op == "less" else x == y, number(1), number(0))
        return FOLD[node.op](x, y)

    def outputs(form: Form) -> list[Any]:
        values: list[Any] = []
        for at, node in enumerate(form.nodes):
            if node.op == "input":
                values.append(z3.ZeroExt(width - node.bits, z3.BitVec(f"input{at}", node.bits, context)))
            else:
                operands = [values[operand] for operand in node.operands]
                values.append(term(node, operands, form.nodes) if operands else number(node.low))
        return [values[output] for output in form.outputs]

    solver = z3.Solver(ctx=context)
    solver.set("rlimit", _SOLVER_STEPS)
    solver.add(z3.Or([x != y for x, y in zip(outputs(first), outputs(second), strict=True)]))
    verdict = solver.check()
    return None if verdict == z3.unknown else bool(verdict == z3.unsat)


@functools.lru_cache(maxsize=256)
def _samples(highs: tuple[int, ...]) -> list[tuple[int, ...]]:
    generator = random.Random(1)
    return [
        tuple(generator.choice((0, 1, high, *[generator.randint(0, high)] * 3)) for high in highs)
        for _ in range(_SAMPLES)
    ]


def agree(first: Form, second: Form, word: int, may_solve: bool = True) -> bool | None:
    """For forms with the same inputs. True only if it is proved, and None if the solver ran past its limit."""
    inputs = first.nodes[: first.inputs]
    if sum(node.bits for node in inputs) <= _EXHAUSTIVE_BITS:
        rows = list(itertools.product(*(range(node.high + 1) for node in inputs)))
        return evaluate(first, rows) == evaluate(second, rows)
    rows = _samples(tuple(node.high for node in inputs))
    if evaluate(first, rows[:_FIRST_SAMPLES]) != evaluate(second, rows[:_FIRST_SAMPLES]):
        return False
    if _agree_in_normal_form(first, second, word):
        return True
    if not may_solve or evaluate(first, rows) != evaluate(second, rows):
        return False
    solve = functools.partial(_agree_by_solver, first, second)
    return cache.cached_data("verdicts", (first, second, _SOLVER_STEPS), solve, gives_way=False)
