"""Works out the reduction for a sparse modulus, as expressions over the words of a product `c`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from isalab._maths import polynomials

_MAX_WEIGHT = 8
_MAX_TERMS = 40
_MAX_FOLDS = 1500


def binary_folding(modulus: int, word: int) -> list[str] | None:
    """Statements that reduce `c` into `r`. None if the polynomial has too many terms, or too high ones."""
    m, *lower = polynomials.exponents(modulus)
    if len(lower) >= _MAX_WEIGHT:
        return None
    n, top = -(-m // word), 2 * m - 2
    statements: list[str] = []
    pending: dict[int, list[str]] = {}

    def settled(i: int) -> str:
        return " ^ ".join([f"c[{i}]", *pending.pop(i, [])])

    while top >= m:
        # The bits from `start` up in word i are taken out, as the number `high`.
        i = top // word
        start = max(m, i * word)
        if i in pending:
            statements.append(f"c[{i}] = {settled(i)};")
        next_top = max(start - 1, top - m + lower[0])
        high = f"c[{i}]"
        if start % word or next_top >= start:
            # The word is needed again, so its high bits move to a variable, which must be used up at once.
            high = "high"
            statements.append(f"high = c[{i}] >> {start % word}; c[{i}] &= {(1 << start % word) - 1};")
        for power in lower:
            j, shift = divmod(start - m + power, word)
            pending.setdefault(j, []).append(f"({high} << {shift})" if shift else high)
            if shift + top - start >= word:
                pending.setdefault(j + 1, []).append(f"({high} >> {word - shift})")
        top = next_top
        if high == "high" and top >= m:
            statements += [f"c[{j}] = {settled(j)};" for j in sorted(pending) if "high" in " ".join(pending[j])]
        if len(statements) > _MAX_FOLDS:
            return None
    return ["word high;", *statements, *(f"r[{j}] = {settled(j)};" for j in range(n))]


@dataclass(frozen=True)
class Solinas:
    """`c` is congruent to `low` plus or minus each term. All have `span` words."""

    span: int
    low: list[str]
    terms: list[tuple[bool, list[str]]]
    """Each with whether it is subtracted."""

    @property
    def subtracted(self) -> int:
        return sum(negative for negative, _ in self.terms)

    @property
    def added(self) -> int:
        return len(self.terms) - self.subtracted

    @property
    def is_aligned(self) -> bool:
        """Whether its terms are made of whole words."""
        return not any("(" in word for _, term in self.terms for word in term)

    @property
    def folds_again(self) -> bool:
        """Whether the sum can lie outside 0 to 2p."""
        return (self.added, self.subtracted) != (1, 0)


@dataclass(frozen=True, order=True)
class _Piece:
    """`length` bits of `c`, from `source`, placed at `place`."""

    place: int
    source: int
    length: int


def _signed_digits(value: int) -> dict[int, int]:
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


def _word_of(pieces: list[_Piece], j: int, word: int, source_bits: int) -> str:
    parts = []
    for piece in pieces:
        place, stop = max(piece.place, j * word), min(piece.place + piece.length, (j + 1) * word)
        while place < stop:
            source = piece.source + place - piece.place
            (i, start), to = divmod(source, word), place % word
            length = min(stop - place, word - start)
            part = (
                f"c[{i}]" if to == start else f"(c[{i}] << {to - start})" if to > start else f"(c[{i}] >> {start - to})"
            )
            if min(start, to) > 0 or (max(start, to) + length < word and source + length < source_bits):
                part = f"({part} & {(1 << length) - 1 << to})"
            parts.append(part)
            place += length
    return " | ".join(parts) or "0"


def solinas(prime: int, word: int) -> Solinas | None:
    """None unless the prime is a power of two less a short sum of much smaller ones."""
    k = prime.bit_length()
    offset = _signed_digits((1 << k) - prime)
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
        fitting = (term for sign, term in terms if sign == negative and term[-1].place + term[-1].length <= piece.place)
        if term := next(fitting, None):
            term.append(piece)
        else:
            terms.append((negative, [piece]))
    if len(terms) > _MAX_TERMS:
        return None
    # Eight more bits hold the signed number of times that 2^k goes into the sum.
    span = -(-(k + 8) // word)

    def words(pieces: list[_Piece]) -> list[str]:
        return [_word_of(pieces, j, word, 2 * k) for j in range(span)]

    return Solinas(span, words([_Piece(0, 0, k)]), [(negative, words(term)) for negative, term in terms])
