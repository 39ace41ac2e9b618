"""A sum that has not been worked out yet: words and products of words, each at its place."""

from dataclasses import dataclass
from typing import NamedTuple

from isalab._compiler.words import Word


@dataclass(eq=False)
class Held:
    """A number in the state of custom instructions. Once another needs that, it is read out into `words`."""

    high: int
    is_binary: bool
    words: list[Word] | None = None


class Term(NamedTuple):
    place: int
    """In bits."""
    x: Word
    y: Word | None = None
    is_negative: bool = False
    range: tuple[int, int] | None = None
    """Of a word that is read as signed."""
    held: Held | None = None
    """If so, `x` does not count."""

    @property
    def high(self) -> int:
        """Before it is moved to its place."""
        return self.held.high if self.held else self.x.high * self.y.high if self.y else self.x.high

    def moved(self, bits: int) -> "Term":
        return Term(self.place + bits, self.x, self.y, self.is_negative, self.range, self.held)


def bound_of(terms: list[Term]) -> int:
    return sum(term.high << term.place for term in terms)
