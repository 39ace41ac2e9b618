"""The Kummer line and surfaces of Gaudry and Thome, "The mpFq library and implementing curve-based key exchanges",
SPEED 2007. The paper leaves the constants out; these are those of the authors' eBATS submissions."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeAlias

from isalab._maths import polynomials
from isalab._maths.fields import BinaryField, Field, PrimeField

Coordinates: TypeAlias = Sequence[int]


class Kummer(ABC):
    name: str
    field: Field
    base: Coordinates
    neutral: Coordinates
    factors: Sequence[int]
    """The constants that its formulas multiply by."""
    unit = 0
    """The coordinate that is 1 in inputs and outputs."""
    scalar_bits: int

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def twice(self, p: Coordinates) -> Coordinates: ...

    @abstractmethod
    def sum(self, p: Coordinates, q: Coordinates, difference: Coordinates) -> Coordinates: ...

    def _times(self, *points: Coordinates) -> list[int]:
        return [functools.reduce(self.field.mul, column) for column in zip(*points, strict=True)]

    def _squared_over(self, p: Coordinates, difference: Coordinates) -> list[int]:
        return self._times(p, p, [self.field.invert(value) for value in difference])

    def multiply(self, k: int, point: Coordinates) -> list[int]:
        pair = [point if k else self.neutral, self.twice(point)]
        for bit in map(int, f"{k:b}"[1:]):
            pair[1 - bit], pair[bit] = self.sum(pair[0], pair[1], point), self.twice(pair[bit])
        return [self.field.mul(value, self.field.invert(pair[0][self.unit])) for value in pair[0]]


class _Surf127eps(Kummer):
    name = "surf127eps"
    field = PrimeField(2**127 - 735)
    base = (1, 1, 49, 53867932920444881924681329411677323765)
    scalar_bits = 250
    _THETA = (
        1,
        104737609498996807573042644460938049128,
        149790188288476750369734729103725046598,
        129048219867477581895670028479253045173,
    )
    _DUAL = (
        1,
        94814796580219064497014986095768528928,
        42902767594179849850407630572137072504,
        22524084758416781578372604087642334537,
    )
    _OWN = (
        1,
        86208552985914662648361214299883935423,
        160053938517731349632395585267160595069,
        35005564474699507747312683600916451858,
    )
    neutral = tuple(value**2 % (2**127 - 735) for value in _THETA)
    factors = _DUAL[1:] + _OWN[1:]

    @staticmethod
    def _hadamard(p: Coordinates) -> Coordinates:
        x, y, z, t = p
        return x + y + z + t, x + y - z - t, x - y + z - t, x - y - z + t

    def _product(self, p: Coordinates, q: Coordinates) -> Coordinates:
        return self._hadamard(self._times(self._DUAL, self._hadamard(p), self._hadamard(q)))

    def twice(self, p: Coordinates) -> Coordinates:
        return self._times(self._OWN, *[self._product(p, p)] * 2)

    def sum(self, p: Coordinates, q: Coordinates, difference: Coordinates) -> Coordinates:
        return self._squared_over(self._product(p, q), difference)


class _Curve2(Kummer):
    name = "curve2_251"
    field = BinaryField(polynomials.parse("x^251+x^7+x^4+x^2+1"))
    base = (9, 1)
    neutral = (1, 0)
    factors = (0x2387,)
    unit = 1
    scalar_bits = 250

    def twice(self, p: Coordinates) -> Coordinates:
        (x, z), f = p, self.field
        return f.mul(self.factors[0], f.power(x ^ z, 4)), f.power(f.mul(x, z), 2)

    def sum(self, p: Coordinates, q: Coordinates, difference: Coordinates) -> Coordinates:
        (a, b), (c, d) = self._times(p, q), self._times(p, q[::-1])
        return self._times((a ^ b, c ^ d), (a ^ b, c ^ d), difference[::-1])


class _Surf2(Kummer):
    name = "surf2_113"
    field = BinaryField(polynomials.parse("x^113+x^9+1"))
    base = (1, 1, 4, 908681679267597915035722095941517)
    neutral = (0, 0, 0, 1)
    factors = (523, 10, 4)
    scalar_bits = 224

    def twice(self, p: Coordinates) -> Coordinates:
        (x, y, z, t), mul = p, self.field.mul
        roots = mul(x, t) ^ mul(y, z), mul(x, z) ^ mul(y, t), mul(x, y) ^ mul(z, t), self.field.power(x ^ y ^ z ^ t, 2)
        return self._times(roots, roots, (1, *self.factors))

    def sum(self, p: Coordinates, q: Coordinates, difference: Coordinates) -> Coordinates:
        products = (self._times(p, [q[j ^ 3 - i] for j in range(4)]) for i in range(4))
        return self._squared_over([a ^ b ^ c ^ d for a, b, c, d in products], difference)


KUMMERS = {kummer.name: kummer for kummer in (_Curve2(), _Surf127eps(), _Surf2())}
