"""Works out how a product `c` is reduced by a sparse modulus."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from isalab._maths import polynomials

_MAX_WEIGHT = 8
_MAX_TERMS = 40
_MAX_FOLDS = 750


class Fold(NamedTuple):
    """Some bits of a word, up to its highest, are taken out and added at each of some places."""

    word: int
    lowest: int
    bits: int
    places: list[int]


@functools.cache
def binary_folding(modulus: int, word: int) -> list[Fold] | None:
    """None if the polynomial has too many terms, or too high ones."""
    m, *lower = polynomials.exponents(modulus)
    folds, top = list[Fold](), 2 * m - 2
    while top >= m and len(lower) < _MAX_WEIGHT and len(folds) < _MAX_FOLDS:
        start = max(m, top // word * word)
        folds.append(Fold(top // word, start % word, top - start + 1, [start - m + power for power in lower]))
        top = max(start - 1, top - m + lower[0])
    return None if top >= m else folds


class Part(NamedTuple):
    """Some bits of a word of `c`, moved to bit `to` of another."""

    word: int
    lowest: int
    bits: int
    to: int


class Term(NamedTuple):
    is_negative: bool
    words: list[list[Part]]
    high: int


@dataclass(frozen=True, order=True)
class _Piece:
    """`length` bits of `c`, from `source`, placed at `place`."""

    place: int
    source: int
    length: int


def signed_digits(value: int) -> dict[int, int]:
    """The non-adjacent form."""
    digits = {i: (3 * value >> i + 1 & 1) - (value >> i + 1 & 1) for i in range(value.bit_length() + 1)}
    return {i: digit for i, digit in digits.items() if digit}


def _pieces(cells: set[tuple[int, int]]) -> Iterator[_Piece]:
    """Joins (place, source) pairs that follow each other."""
    for place, source in cells:
        if (place - 1, source - 1) not in cells:
            length = 1
            while (place + length, source + length) in cells:
                length += 1
            yield _Piece(place, source, length)


def _word_of(pieces: list[_Piece], j: int, word: int) -> list[Part]:
    parts = []
    for piece in pieces:
        place, stop = max(piece.place, j * word), min(piece.place + piece.length, (j + 1) * word)
        while place < stop:
            i, start = divmod(piece.source + place - piece.place, word)
            parts.append(Part(i, start, min(stop - place, word - start), place % word))
            place += parts[-1].bits
    return parts


def is_montgomery_friendly(prime: int, word: int) -> bool:
    """Whether p + 1 ends in a word of zeros, and has few words or few signed digits that are not 0."""
    digits, words = signed_digits(prime + 1), -(-prime.bit_length() // word)
    is_aligned = len(digits) <= _MAX_WEIGHT and all(power % word == 0 for power in digits)
    count = sum((prime + 1) >> at * word & (1 << word) - 1 != 0 for at in range(words))
    return min(digits) >= word and prime + 1 < 1 << words * word and (is_aligned or 2 * count <= words)


def is_aligned(terms: list[Term], word: int) -> bool:
    """Whether they are made of whole words."""
    return all(part.bits == word for term in terms for parts in term.words for part in parts)


@functools.cache
def solinas(prime: int, word: int) -> list[Term] | None:
    """Terms whose sum is congruent to `c`. None unless the prime is a power of two less a few far smaller ones."""
    k = prime.bit_length()
    offset = signed_digits((1 << k) - prime)
    if len(offset) > _MAX_WEIGHT or max(offset) > k - 16:
        return None
    # What each bit of the product is worth below 2^k.
    worth = [Counter({i: 1}) for i in range(k)]
    for i in range(k, 2 * k):
        worth.append(Counter())
        for power, sign in offset.items():
            worth[i].update({place: sign * count for place, count in worth[i - k + power].items()})
        if sum(map(abs, worth[i].values())) > _MAX_TERMS * _MAX_WEIGHT:
            return None
    layers: dict[tuple[bool, int], set[tuple[int, int]]] = {}
    for source in range(k, 2 * k):
        for place, count in worth[source].items():
            for layer in range(abs(count)):
                layers.setdefault((count < 0, layer), set()).add((place, source))
    terms: list[tuple[bool, list[_Piece]]] = []
    for negative, piece in sorted(
        (negative, piece) for (negative, _), cells in layers.items() for piece in _pieces(cells)
    ):
        fitting = (own for sign, own in terms if sign == negative and own[-1].place + own[-1].length <= piece.place)
        if joined := next(fitting, None):
            joined.append(piece)
        else:
            terms.append((negative, [piece]))
    if len(terms) > _MAX_TERMS:
        return None

    def term(is_negative: bool, pieces: list[_Piece]) -> Term:
        high = sum((1 << piece.length) - 1 << piece.place for piece in pieces)
        return Term(is_negative, [_word_of(pieces, j, word) for j in range(-(-k // word))], high)

    return [term(False, [_Piece(0, 0, k)]), *(term(*own) for own in terms)]
