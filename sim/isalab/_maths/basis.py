"""The isomorphism between two binary fields of one size: x goes to a root of the first modulus in the second field."""

import functools
import itertools
import operator
from collections.abc import Sequence

from isalab._maths import polynomials
from isalab._maths.fields import BinaryField
from isalab._maths.integers import drawn


class _Ring:
    """Polynomials over a field, each packed into one integer with room for a product in every coefficient."""

    def __init__(self, field: BinaryField) -> None:
        self.field = field
        self.slot = 2 * field.bits
        self.ones = self.pack([1] * (field.bits + 1))
        self.low = self.ones * (field.size - 1)

    def pack(self, coefficients: Sequence[int]) -> int:
        return sum(coefficient << self.slot * i for i, coefficient in enumerate(coefficients))

    def degree(self, a: int) -> int:
        return polynomials.degree(a) // self.slot

    def leading(self, a: int) -> int:
        return a >> self.slot * self.degree(a)

    def scaled(self, a: int, factor: int) -> int:
        """All coefficients are multiplied and reduced at once."""
        a, m = polynomials.multiply(a, factor), self.field.bits
        while high := a >> m & self.low:
            a = a & self.low ^ polynomials.multiply(high, self.field.modulus ^ 1 << m)
        return a

    def gcd(self, a: int, b: int) -> int:
        while b:
            inverse = self.field.invert(self.leading(b))
            while a and (shift := self.degree(a) - self.degree(b)) >= 0:
                a ^= self.scaled(b, self.field.mul(self.leading(a), inverse)) << self.slot * shift
            a, b = b, a
        return a


def root(source: BinaryField, target: BinaryField) -> int:
    """Berlekamp's trace algorithm: the trace of u x is 0 at about half of the roots, so its gcd splits them off."""
    ring, m = _Ring(target), source.bits
    frobenius = list(itertools.accumulate(range(m - 1), lambda x, _: source.mul(x, x), initial=2))
    factor = ring.pack([source.modulus >> i & 1 for i in range(m + 1)])
    turn = 0
    while ring.degree(factor) > 1:
        turn += 1
        u, trace = drawn(f"trace {turn}", 1, target.size - 1), [0] * m
        for power in frobenius:
            for i in polynomials.exponents(power):
                trace[i] ^= u
            u = target.mul(u, u)
        part = ring.gcd(ring.pack(trace), factor)
        factor = part if ring.degree(part) > 0 else factor
    return target.mul(factor & target.size - 1, target.invert(ring.leading(factor)))


def apply(images: Sequence[int], a: int) -> int:
    """The linear map that takes bit i to `images[i]`."""
    return functools.reduce(operator.xor, (images[i] for i in polynomials.exponents(a)), 0)


def inverse(images: Sequence[int]) -> list[int]:
    """By Gauss and Jordan."""
    m = len(images)
    rows = [image | 1 << m + i for i, image in enumerate(images)]
    for i in range(m):
        pivot = next(j for j in range(i, m) if rows[j] >> i & 1)
        rows[i], rows[pivot] = rows[pivot], rows[i]
        rows = [row ^ rows[i] if j != i and row >> i & 1 else row for j, row in enumerate(rows)]
    return [row >> m for row in rows]
