"""Primes, and numbers that look random but depend only on their label."""

import hashlib
import itertools
import math
import re

from isalab._engine import power

MAX_BITS = 4096
_SMALL_PRIMES = sorted(set(range(2, 2000)).difference(*(range(d * d, 2000, d) for d in range(2, 45))))
_PRIMORIAL = math.prod(_SMALL_PRIMES)
_ROUNDS = 24


def drawn(label: str, low: int, high: int) -> int:
    """From `low` to `high`, the same on every machine and in every version of Python."""
    data = hashlib.shake_256(label.encode()).digest((high - low).bit_length() // 8 + 9)
    return low + int.from_bytes(data) % (high - low + 1)


def is_prime(n: int) -> bool:
    """By Miller and Rabin."""
    if n <= _SMALL_PRIMES[-1] or math.gcd(n, _PRIMORIAL) != 1:
        return n in _SMALL_PRIMES
    twos = ((n - 1) & (1 - n)).bit_length() - 1

    def passes(base: int) -> bool:
        x = power(base, n >> twos, n)
        return x == 1 or n - 1 in itertools.accumulate(range(twos - 1), lambda y, _: y * y % n, initial=x)

    return all(passes(drawn(f"witness {turn} {n:x}", 2, n - 2)) for turn in range(_ROUNDS))


def rsa_prime(label: str, bits: int, e: int) -> int:
    """Its top two bits are set, so that the product of two has the sum of their lengths."""
    candidates = (drawn(f"{label} {turn}", 3 << bits - 2, (1 << bits) - 1) | 1 for turn in itertools.count())
    return next(n for n in candidates if math.gcd(n - 1, e) == 1 and is_prime(n))


def parse(text: str) -> int:
    """A decimal or hexadecimal number, or a sum such as 2^127 - 735."""
    compact = re.sub(r"[\s_]", "", text.lower())
    term = r"(?:2\^\d{1,4}|0x[0-9a-f]+|\d{1,2500})"
    if not re.fullmatch(rf"-?{term}(?:[+-]{term})*", compact):
        raise ValueError(f"'{text:.60}' is not a number such as 101, 0x65 or 2^127-735")
    parts = re.findall(rf"([+-]?)({term})", compact)
    values = (1 << int(t[2:]) if "^" in t else int(t, 16 if "x" in t else 10) for _, t in parts)
    return sum(-value if sign == "-" else value for (sign, _), value in zip(parts, values, strict=True))


def montgomery_factor(modulus: int, word: int) -> int:
    return -pow(modulus, -1, 1 << word) % (1 << word)
