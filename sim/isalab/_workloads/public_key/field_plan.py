"""How a field's elements are held and reduced."""

import functools
import itertools
from collections.abc import Mapping

from isalab._base import cache
from isalab._base.errors import UnsuitableError
from isalab._maths import basis
from isalab._maths.fields import BinaryField, Field
from isalab._workloads.catalogue import Value
from isalab._workloads.public_key import reductions

MONTGOMERY_METHODS = ("montgomery", "sos", "cios", "fios", "fips", "cihs")


@functools.cache
def _images(source: BinaryField, target: BinaryField) -> tuple[list[int], list[int]]:
    root = int(cache.cached_data("roots", (source, target), lambda: hex(basis.root(source, target))), 16)
    images = list(itertools.accumulate([root] * (source.bits - 1), target.mul, initial=1))
    return images, basis.inverse(images)


class FieldPlan:
    """The host computes in `given`, and the guest in `working`, which differs if another polynomial was chosen."""

    def __init__(self, given: Field, working: Field, values: Mapping[str, Value], word: int) -> None:
        self._given, self._working, self.values, self._word = given, working, values, word
        self.kind, self.bits, self.modulus = working.kind, working.bits, working.modulus
        self.limb = None if values["radix"] in ("full", word) else int(values["radix"])
        """The bits that each word holds, if not all."""
        if self.limb and (self.kind != "prime" or not word // 2 < self.limb < word - 1):
            wanted = (
                f"from {word // 2 + 1} to {word - 2} with {word}-bit words"
                if self.kind == "prime"
                else "full in a binary field"
            )
            raise UnsuitableError(f"radix={self.limb}: must be {wanted}")
        self._size = self.limb or word
        self.n = -(-self.bits // self._size)
        self.changes_basis = given != working

    @property
    def sparse(self) -> bool:
        return reductions.binary_folding(self.modulus, self._word) is not None

    @property
    def short_tail(self) -> bool:
        """Whether the polynomial's lower terms, moved up to a word's edge, take at most half of an element."""
        length = (self.modulus ^ 1 << self.bits).bit_length() + self.n * self._word - self.bits
        return 2 * -(-length // self._word) < self.n

    @property
    def _fold(self) -> int:
        """For a prime 2^k - d, what 2^(nW) is congruent to."""
        return (1 << self.bits) - self.modulus << self.n * self._size - self.bits

    @property
    def _solinas(self) -> list[reductions.Term] | None:
        return reductions.solinas(self.modulus, self._size)

    @property
    def has_short_offset(self) -> bool:
        """Whether it is best to multiply by that, and not to shift the pieces of a product."""
        length, spare = -(-self._fold.bit_length() // self._size), self.n * self._size - self.bits
        if length == 1 and self.n > 2:
            return self._fold > 1 << spare or spare <= 1 or self.lazy
        return (
            spare <= 1
            and 2 * length <= self.n
            and not (self._solinas and reductions.is_aligned(self._solinas, self._size))
        )

    @property
    def may_be_special(self) -> bool:
        """Whether the prime has a reduction of its own, and the multiplication leaves room for it."""
        is_open = self.kind == "prime" and self.values["mul"] not in MONTGOMERY_METHODS
        return is_open and (self._may_be_lazy or self.has_short_offset or bool(self._solinas))

    @property
    def _may_be_lazy(self) -> bool:
        return self.n > 3 and self.n * self._size > self.bits and self._fold >> self._size - 2 == 0

    @property
    def lazy(self) -> bool:
        is_special = self.values["mul"] not in MONTGOMERY_METHODS and self.values["reduction"] != "montgomery"
        return bool(self.values["lazy"]) and self.kind == "prime" and is_special and self._may_be_lazy

    @property
    def montgomery(self) -> bool:
        if self.kind == "prime":
            return not self.may_be_special or self.values["reduction"] == "montgomery"
        return self.values["mul"] in MONTGOMERY_METHODS

    @property
    def suits_montgomery(self) -> bool:
        """Whether his reduction may beat the prime's own."""
        return reductions.is_montgomery_friendly(self.modulus, self._size) or not self.has_short_offset

    def pack(self, number: int) -> int:
        """With each limb in a word."""
        limbs = range(-(-number.bit_length() // self._size))
        return sum((number >> at * self._size) % (1 << self._size) << at * self._word for at in limbs)

    def unpack(self, words: int) -> int:
        limbs = range(-(-words.bit_length() // self._word))
        return sum((words >> at * self._word) % (1 << self._word) << at * self._size for at in limbs)

    def radix_power(self, exponent: int) -> int:
        """R^exponent, where an element a is held as a R."""
        radix = self._working.reduce(1 << self.n * self._size) if self.montgomery else 1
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

    def element(self, a: int) -> int:
        """The number that the guest holds it as."""
        return self._working.mul(self._mapped(a, back=False), self._radix[0])

    def encode(self, a: int) -> int:
        return self.pack(self.element(a))

    def decode(self, a: int) -> int:
        return self._mapped(self._working.mul(self.unpack(a), self._radix[1]), back=True)

    def is_held_rightly(self, a: int) -> bool:
        """Whether each limb fits, and the number is reduced as far as it has to be."""
        return self.pack(self.unpack(a)) == a and (self.lazy or self.unpack(a) < self._working.size)
