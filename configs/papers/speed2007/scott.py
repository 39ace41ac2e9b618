"""Scott's search for the reduction polynomial that a cost model finds cheapest (SPEED 2007, sections 3 to 6)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Middle: TypeAlias = tuple[int, ...]
"""The exponents between x^m and 1, highest first."""


@dataclass(frozen=True)
class Model:
    """An XOR costs 1. `left` and `right` are the costs of shifts by 1, 2, ... bits, or one cost for all."""

    word: int
    left: int | Sequence[int]
    right: int | Sequence[int]

    @staticmethod
    def _shifts(lengths: Iterable[int], costs: int | Sequence[int]) -> int:
        """Of one word in one direction. Each may go on from the one before, at one cycle for each further bit."""
        rising = sorted(lengths)
        if isinstance(costs, int):
            return costs * len(rising)
        further = (min(costs[to - 1], to - start) for start, to in itertools.pairwise(rising))
        return sum(costs[first - 1] for first in rising[:1]) + sum(further)

    def cost(self, m: int, middle: Middle) -> int:
        """Of folding one word down. A term that is a whole number of words below x^m takes one XOR and no shift."""
        offsets = [(m - exponent) % self.word for exponent in (*middle, 0)]
        shifted = set(filter(None, offsets))
        shifts = self._shifts(shifted, self.right) + self._shifts((self.word - s for s in shifted), self.left)
        return sum(2 if offset else 1 for offset in offsets) + shifts


def text(m: int, middle: Middle) -> str:
    return "+".join({0: "1", 1: "x"}.get(exponent, f"x^{exponent}") for exponent in (m, *middle, 0))


def is_irreducible(m: int, middle: Middle) -> bool:
    """For a prime m, that is so if x^(2^m) is x: the polynomial has an odd number of terms, and so no root."""
    power = 2
    for _ in range(m):
        power = int(f"{power:b}", 4)
        while upper := power >> m:
            power ^= upper << m
            for exponent in (*middle, 0):
                power ^= upper << exponent
    return power == 2


def is_surely_reducible(m: int, middle: Middle) -> bool:
    """By Bluher's theorem, which Scott cites. It spares the search tens of thousands of tests."""
    return m % 8 in (3, 5) and all((m - exponent) % 4 == 0 for exponent in middle)


def _members(m: int, word: int, highest: Middle) -> Iterator[Middle]:
    """All that have the same remainders as `highest`, and so its cost."""
    for exponents in itertools.product(*(range(top, 0, -word) for top in highest)):
        if len(set(exponents)) == len(exponents):
            yield tuple(sorted(exponents, reverse=True))


def cheapest(m: int, model: Model) -> Middle:
    """Of the irreducible trinomials and pentanomials whose exponents are odd, and a word or more below the prime m."""
    tops = range(m - model.word, max(0, m - 2 * model.word), -2)
    classes = [highest for terms in (1, 3) for highest in itertools.combinations_with_replacement(tops, terms)]
    possible = (highest for highest in classes if not is_surely_reducible(m, highest))
    in_order = sorted(possible, key=lambda highest: model.cost(m, highest))
    candidates = (middle for highest in in_order for middle in _members(m, model.word, highest))
    return next(middle for middle in candidates if is_irreducible(m, middle))
