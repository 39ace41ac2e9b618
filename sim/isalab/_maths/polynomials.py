"""Polynomials over GF(2), held as integers: bit i is the coefficient of x^i."""

import itertools
import re
from collections.abc import Iterator

from isalab._maths.integers import drawn


def degree(a: int) -> int:
    return a.bit_length() - 1


def exponents(a: int) -> list[int]:
    """Highest first."""
    return [i for i in reversed(range(a.bit_length())) if a >> i & 1]


def text(a: int) -> str:
    return "+".join({0: "1", 1: "x"}.get(i, f"x^{i}") for i in exponents(a))


def parse(written: str) -> int:
    terms = re.sub(r"\s", "", written.lower()).split("+")
    matches = [re.fullmatch(r"1|[xtuz](?:\^(\d{1,4}))?", term) for term in terms]
    powers = [0 if match[0] == "1" else int(match[1] or 1) for match in matches if match]
    if len(set(powers)) != len(terms):
        raise ValueError(f"'{written:.60}' is not a polynomial such as x^163+x^7+x^6+x^3+1, with each term once")
    return sum(1 << power for power in powers)


def multiply(a: int, b: int) -> int:
    """Quickest with the sparser or shorter one second."""
    product = 0
    if b.bit_count() < 24:
        while b:
            product ^= a << degree(b)
            b ^= 1 << degree(b)
        return product
    multiples = [0, a]
    for i in range(1, 8):
        multiples += [multiples[i] << 1, multiples[i] << 1 ^ a]
    for byte in b.to_bytes(degree(b) // 8 + 1):
        product = product << 8 ^ multiples[byte >> 4] << 4 ^ multiples[byte & 15]
    return product


def square(a: int) -> int:
    return int(f"{a:b}", 4)


def remainder(a: int, f: int) -> int:
    m = degree(f)
    tail = f ^ 1 << m
    if tail.bit_count() < 8 and m - degree(tail) > 8:
        while a >> m:
            a = a & (1 << m) - 1 ^ multiply(a >> m, tail)
    while a.bit_length() > m:
        a ^= f << a.bit_length() - 1 - m
    return a


def inverse(a: int, f: int) -> int | None:
    """None if they share a factor."""
    u, v, g, h = remainder(a, f), f, 1, 0
    while u > 1:
        if (shift := u.bit_length() - v.bit_length()) < 0:
            u, v, g, h, shift = v, u, h, g, -shift
        u, g = u ^ v << shift, g ^ h << shift
    return g if u else None


def is_irreducible(f: int) -> bool:
    """Rabin's test. It first looks for small factors, which most reducible polynomials have."""
    m, power = degree(f), 2
    for i in range(1, m + 1):
        power = remainder(square(power), f)
        if i < m and (m % i == 0 or i <= 20) and inverse(power ^ 2, f) is None:
            return False
    return m > 1 and power == 2


def _sparse(m: int) -> Iterator[int]:
    yield from (1 << m | 1 << k | 1 for k in range(1, m // 2 + 1) if m % 8)
    for high in range(3, m):
        yield from (1 << m | 1 << high | 1 << j | 1 << k | 1 for j in range(2, high) for k in range(1, j))


def standard(m: int) -> int:
    """As the standards choose: a trinomial if there is one, else a pentanomial, with the lowest terms."""
    return next(filter(is_irreducible, _sparse(m)))


def dense(m: int) -> int:
    candidates = (drawn(f"dense {m} {turn}", 1 << m, (2 << m) - 1) | 1 for turn in itertools.count())
    return next(f for f in candidates if f.bit_count() % 2 and is_irreducible(f))
