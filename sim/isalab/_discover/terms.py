"""What a cone computes, as an expression that is the same wherever the cone stands."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

ASSOCIATIVE = ("add", "and", "or", "xor")
_COMMUTATIVE = (*ASSOCIATIVE, "mul", "eq", "ne", "umin", "umax", "smin", "smax")
LEAVES = ("word", "pointer")


class Term(NamedTuple):
    op: str
    """One of `_match/meanings.py`, where a constant of the operation is one more operand. Or one of `LEAVES`,
    `constant`, `hole`, `rotr`, `join` of words, `load` and `store`, or `walk` for a pointer that moves by a step."""
    bits: int
    operands: tuple["Term", ...] = ()
    number: int = 0
    """A constant's value, or which leaf or hole it is."""
    table: tuple[int, ...] = ()


def constant(bits: int, value: int) -> Term:
    return Term("constant", bits, (), value % (1 << bits))


def parts(terms: Sequence[Term]) -> Iterator[Term]:
    """Each once, after its operands."""
    seen = set[Term]()

    def walk(term: Term) -> Iterator[Term]:
        if term not in seen:
            seen.add(term)
            for operand in term.operands:
                yield from walk(operand)
            yield term

    return (part for term in terms for part in walk(term))


@functools.lru_cache(maxsize=1 << 16)
def _order(term: Term) -> tuple[str, tuple[int, ...]]:
    """Blind to which leaf is which. Constants go last, and decide only among terms that are alike otherwise."""
    below = [_order(operand) for operand in term.operands]
    name = {"constant": "~", "pointer": " "}.get(term.op, term.op)
    numbers = (term.number,) * (term.op == "constant") + sum((own for _, own in below), ())
    return f"{name}{term.bits}({','.join(text for text, _ in below)})", numbers


def applied(op: str, bits: int, *operands: Term) -> Term:
    """With its operands in a fixed order, where any will do."""
    return Term(op, bits, tuple(sorted(operands, key=_order)) if op in _COMMUTATIVE else operands)


def skeleton(results: Sequence[Term]) -> tuple[tuple[Term, ...], tuple[int, ...]]:
    """With its leaves numbered as they come, and holes for its constants. Also gives those."""
    constants, done = list[int](), dict[Term, Term]()
    leaves = dict[Term, Term]()

    def walk(term: Term) -> Term:
        if term.op == "constant":
            constants.append(term.number)
            return Term("hole", term.bits, (), len(constants) - 1)
        if term.op in LEAVES:
            return leaves.setdefault(term, term._replace(number=len(leaves)))
        if term not in done:
            done[term] = term._replace(operands=tuple(map(walk, term.operands)))
        return done[term]

    return tuple(map(walk, sorted(results, key=_order))), tuple(constants)
