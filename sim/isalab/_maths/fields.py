"""Prime and binary fields. An element is an integer from 0 to `size` - 1."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from isalab._maths import polynomials


@dataclass(frozen=True)
class PrimeField:
    kind: ClassVar[str] = "prime"
    modulus: int

    @property
    def bits(self) -> int:
        return self.modulus.bit_length()

    @property
    def size(self) -> int:
        return self.modulus

    def reduce(self, a: int) -> int:
        return a % self.modulus

    def add(self, a: int, b: int) -> int:
        return (a + b) % self.modulus

    def sub(self, a: int, b: int) -> int:
        return (a - b) % self.modulus

    def mul(self, a: int, b: int) -> int:
        return a * b % self.modulus

    def invert(self, a: int) -> int:
        """0 for 0."""
        return a and pow(a, -1, self.modulus)

    def power(self, a: int, e: int) -> int:
        return pow(a, e, self.modulus)


@dataclass(frozen=True)
class BinaryField:
    kind: ClassVar[str] = "binary"
    modulus: int

    @property
    def bits(self) -> int:
        return polynomials.degree(self.modulus)

    @property
    def size(self) -> int:
        return 1 << self.bits

    def reduce(self, a: int) -> int:
        return polynomials.remainder(a, self.modulus)

    def add(self, a: int, b: int) -> int:
        return a ^ b

    sub = add

    def mul(self, a: int, b: int) -> int:
        return self.reduce(polynomials.square(a) if a == b else polynomials.multiply(a, b))

    def invert(self, a: int) -> int:
        """0 for 0."""
        return polynomials.inverse(a, self.modulus) or 0

    def power(self, a: int, e: int) -> int:
        result = 1
        for bit in f"{e:b}":
            result = self.mul(self.mul(result, result), a if bit == "1" else 1)
        return result

    def square_root(self, a: int) -> int:
        return self.power(a, self.size // 2)


Field: TypeAlias = PrimeField | BinaryField
