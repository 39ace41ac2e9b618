"""Subtractive Karatsuba, refined as by Bernstein (2009) and by Hutter and Schwabe (2015). No branch depends on data.

With a = a0 + a1 X, L = a0 b0, and U = a1 b1 + L / X:

    a b = L mod X + (L mod X + U) X + U X^2 + (a0 - a1)(b1 - b0) X

The lower halves are the shorter, so that U fits the words of a1 b1.
"""

from collections.abc import Callable
from typing import Protocol

from isalab._form.code import Code
from isalab._form.numbers import Array, Cell, Index, Number, Operand, Source
from isalab._workloads.public_key.kernels import chains


class Multiply(Protocol):
    def __call__(self, r: Array, a: Source, b: Source, n: int, addend: Operand = 0, is_middle: bool = False) -> bool:
        """r = a b. Says whether it has added the addend too."""


def _distance(code: Code, a: Source, n: int, reverse: bool) -> tuple[Array, Number]:
    """|a0 - a1|, and a mask of whether a0 - a1, or the reverse, is negative."""
    h, d = n // 2, code.array(n - n // 2)

    def difference(j: Index) -> Number:
        return a[h + j] - a[j] if reverse else a[j] - a[h + j]

    borrow = chains.subtract(code, d, h, difference)
    if n % 2:
        d[h], above = code.carry((a[n - 1] if reverse else -a[n - 1]) - borrow)
        borrow = -above
    negative = chains.mask(code, borrow)
    chains.subtract(code, d, n - h, lambda j: (d[j] ^ negative) - negative)
    return d, negative


def _chain(code: Code, carry: Cell, x: Number, y: Operand, size: int, subtracts: bool = False) -> Number:
    words, above = code.split(x - y - carry.value if subtracts else x + y + carry.value, size)
    carry.value = -above if subtracts else above
    return code.join(words)


def _at_once(code: Code, r: Array, middle: Number, n: int, negative: Number | None, has_u: bool) -> None:
    """Where all of the middle part fits the registers."""
    h, size = n // 2, 2 * (n - n // 2)
    u = code.words(r[2 * h : 2 * n] + (0 if has_u else r[h : 2 * h]), size)
    both, carry = code.join([*r.words(h), *u[: size - h]]) + code.join(u), code.number(0)
    if not code.setting.compares:
        words, carry = code.split(both, size)
        both = code.join(words)
    words, other = code.split(both + (-middle if negative is None else middle + (negative & 1)), size)
    r[h : h + size], r[h + size : 2 * n] = words, u[size - h :]
    _add_at_top(code, r + h + size, h, carry + other, negative)


def _add_at_top(code: Code, top: Array, count: int, carries: Number, negative: Number | None) -> None:
    """A mask of `negative` counts as -1."""
    lowest, above = code.carry(carries + (0 if negative is None else negative))
    sign = code.field(above + (0 if negative is None else negative), 0, code.bits)
    top[0], carry = code.carry(top[0] + lowest)
    chains.add(code, top + 1, count - 1, lambda j: top[j + 1] + sign, carry)


def _combine(code: Code, r: Array, middle: Source, n: int, negative: Number | None, has_u: bool) -> None:
    """r has L, and then U or just a1 b1. Without a mask, the middle is taken away.
    Some words at a time go through all the chains, so that they are loaded once."""
    h, size = n // 2, 2 * (n - n // 2)

    def signed(at: Index, count: int) -> Number:
        return code.join([word if negative is None else word ^ negative for word in (middle + at).words(count)])

    widths = [size] * (size <= max(8, code.registers // 2) and code.unrolls(4 * size))
    widths += [max(2, code.registers * 3 // share) for share in (4, 8)]
    width = code.choose("chunk", *widths[: 1 if size <= max(4, code.registers // 2) else 2])
    if width == size and code.unrolls(4 * size):
        _at_once(code, r, signed(0, size), n, negative, has_u)
        return
    first, second = code.cell(high=1), code.cell(high=1)
    third = code.cell(0 if negative is None else negative & 1, high=1)
    pending: Operand = 0
    for start, stop in ((0, h), (h, size)):
        for at, count in chains.chunks(code, stop - start, width, 3):
            low, here, u = r + at + (start and 2 * h), r + h + start + at, r + 2 * h + start + at
            upper = u[:count]
            if not has_u and (start == 0 or n % 2):
                u[:count] = upper = _chain(code, first, upper, here[:count] if start == 0 else 0, count)
            # The middle part may be in registers, and frees them.
            x, y = (upper, low[:count]) if start == 0 else (low[:count], upper)
            total = _chain(code, third, x, signed(start + at, count), count, negative is None)
            total = _chain(code, second, total, y, count)
            here[:count] = total if has_u or start == 0 or n % 2 else _chain(code, first, total, 0, count)
        # The carry out of U's lower part counts once more at the top, unless U has been stored with it.
        pending += first.value if not has_u and n % 2 == 0 else 0
    carries = second.value + pending + (-third.value if negative is None else third.value)
    _add_at_top(code, r + h + size, h, carries, negative)


def product(code: Code, r: Array, a: Source, b: Source, n: int, multiply: Multiply) -> None:
    h, middle = n // 2, code.array(2 * (n - n // 2))

    def upper() -> bool:
        return multiply(r + 2 * h, a + h, b + h, n - h, r[h : 2 * h] if code.unrolls(h) else 0)

    def distances() -> tuple[Array, Array, Number]:
        (x, first), (y, second) = _distance(code, a, n, False), _distance(code, b, n, True)
        return x, y, first ^ second

    multiply(r, a, b, h)
    # Short factors are still in registers. The distances of long ones would have to wait in memory.
    if 2 * n <= code.registers:
        (x, y, negative), has_u = distances(), upper()
    else:
        has_u, (x, y, negative) = upper(), distances()
    multiply(middle, x, y, n - h, is_middle=True)
    _combine(code, r, middle, n, negative, has_u)


def square(code: Code, r: Array, a: Source, n: int, square: Callable[[Array, Source, int], None]) -> None:
    h, middle = n // 2, code.array(2 * (n - n // 2))
    square(r, a, h)
    x = _distance(code, a, n, False)[0]
    square(r + 2 * h, a + h, n - h)
    square(middle, x, n - h)
    _combine(code, r, middle, n, None, False)
