"""How a field's elements are held and reduced."""

import functools
import itertools
from collections.abc import Mapping

from isalab._base import cache
from isalab._maths import basis, integers, polynomials
from isalab._maths.fields import BinaryField, Field
from isalab._workloads.catalogue import Value
from isalab._workloads.public_key import reductions

_MONTGOMERY_METHODS = ("montgomery", "sos", "cios", "fios", "fips", "cihs")

_folding = functools.cache(reductions.binary_folding)
_solinas = functools.cache(reductions.solinas)


@functools.cache
def _images(source: BinaryField, target: BinaryField) -> tuple[list[int], list[int]]:
    root = int(cache.cached_data("roots", (source, target), lambda: hex(basis.root(source, target))), 16)
    images = list(itertools.accumulate([root] * (source.bits - 1), target.mul, initial=1))
    return images, basis.inverse(images)


class FieldPlan:
    """The host computes in `given`, and the guest in `working`, which differs if another polynomial was chosen."""

    def __init__(self, given: Field, working: Field, values: Mapping[str, Value], word: int) -> None:
        self._given, self._working, self.values, self._word = given, working, values, word
        self._is_steady = values["constant_time"]
        self.kind = working.kind
        self.bits = working.bits
        self.modulus = working.modulus
        self.n = -(-self.bits // word)
        self.changes_basis = given != working

    @property
    def name(self) -> str:
        return polynomials.text(self.modulus)

    @property
    def folding(self) -> list[str] | None:
        return _folding(self.modulus, self._word)

    @property
    def sparse(self) -> bool:
        return self.folding is not None

    @property
    def short_tail(self) -> bool:
        """Whether the polynomial's lower terms, moved up to a word's edge, take at most half of an element."""
        length = (self.modulus ^ 1 << self.bits).bit_length() + self.n * self._word - self.bits
        return 2 * -(-length // self._word) < self.n

    @property
    def small_offset(self) -> int | None:
        """The c of a prime 2^k - c that is reduced by multiplying with one word."""
        offset, spare = (1 << self.bits) - self.modulus, self.n * self._word - self.bits
        fits = offset << spare < 1 << self._word and offset + (1 << spare) < 1 << self._word
        return offset if fits and self.n > 2 and (offset > 1 or self._is_steady) else None

    @property
    def solinas(self) -> reductions.Solinas | None:
        return None if self._is_steady else _solinas(self.modulus, self._word)

    @property
    def wide_offset(self) -> list[int] | None:
        """The words of 2^(nW) mod p, where multiplying by them is better than shifting the pieces of a product."""
        spare = self.n * self._word - self.bits
        fold = (1 << self.bits) - self.modulus << spare
        length = -(-fold.bit_length() // self._word)
        if spare > 1 or 2 * length > self.n or self._is_steady or (self.solinas and self.solinas.is_aligned):
            return None
        return [fold >> self._word * i & (1 << self._word) - 1 for i in range(length)]

    @property
    def montgomery(self) -> bool:
        if self.values["mul"] in _MONTGOMERY_METHODS:
            return True
        return self.kind == "prime" and not (self.small_offset or self.wide_offset or self.solinas)

    @property
    def m0(self) -> int:
        if self.kind == "prime":
            return integers.montgomery_factor(self.modulus, self._word)
        return polynomials.inverse(self.modulus, 1 << self._word) or 0

    def radix_power(self, exponent: int) -> int:
        """R^exponent, where an element a is held as a R."""
        radix = self._working.reduce(1 << self.n * self._word) if self.montgomery else 1
        return self._working.power(radix if exponent >= 0 else self._working.invert(radix), abs(exponent))

    @property
    def almost_inverse_correction(self) -> int:
        field = self._working
        return field.mul(field.invert(field.reduce(1 << 2 * self.bits - 2)), self.radix_power(5))

    def _mapped(self, a: int, back: bool) -> int:
        if isinstance(self._given, BinaryField) and isinstance(self._working, BinaryField) and self.changes_basis:
            return basis.apply(_images(self._given, self._working)[back], a)
        return a

    @functools.cached_property
    def _radix(self) -> tuple[int, int]:
        return self.radix_power(1), self.radix_power(-1)

    def encode(self, a: int) -> int:
        return self._working.mul(self._mapped(a, back=False), self._radix[0])

    def decode(self, a: int) -> int:
        return self._mapped(self._working.mul(a, self._radix[1]), back=True)
