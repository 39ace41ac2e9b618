"""Arithmetic modulo a prime p of k bits. Any result may take the place of an operand.

An element is below p. With lazy reduction it is any number of n words, and the ranges prove that each result fits.
"""

import itertools

from isalab._form.code import Code, kernel
from isalab._form.functions import Kernel
from isalab._form.numbers import Array, Source
from isalab._workloads.public_key.kernels import chains, montgomery, products, strips


def modulus(code: Code, p: int, n: int) -> Source:
    return code.table(chains.limbs(code, p, n))


def top_bits(code: Code, p: int, n: int) -> int:
    """Those of p's top word."""
    return p.bit_length() - (n - 1) * code.bits


def chunk_size(code: Code, n: int) -> int:
    """For a sum of several numbers: how many words go through all its chains together."""
    sizes = (max(2, code.registers - 3), n, 4)[: 1 if code.registers > 8 else 3]
    return code.choose("chunk", *(min(n, size) for size in sizes))


def _lazy_sum(code: Code, r: Array, a: Source, b: Source, p: int, n: int, subtracts: bool) -> None:
    """The top words come first. What they have from 2^k up goes in at the bottom, times 2^k - p. A difference gets as
    many p added as fill the spare bits, so that all that goes in is taken away, and no borrow reaches the top."""
    bits, offset = top_bits(code, p, n), (1 << p.bit_length()) - p
    top = a[n - 1] - b[n - 1] if subtracts else a[n - 1] + b[n - 1]
    top, above, spare = code.field(top, 0, bits), top >> bits, code.mask >> bits
    small = (spare - above if subtracts else above) * offset
    first = -(-small.high.bit_length() // code.bits) * (not code.unrolls(2 * n))
    carry = code.cell(high=2)
    rest = chains.chunks(code, n - 1 - first, chunk_size(code, n - 1), 2)
    for at, size in itertools.chain([(0, first)] * bool(first), ((at + first, size) for at, size in rest)):
        x, y, carry_in = (a + at)[:size], (b + at)[:size], small if at == 0 else carry.value
        (r + at)[:size], above = code.split(x - y - carry_in if subtracts else x + y + carry_in, size)
        carry.value = -above if subtracts else above
    r[n - 1] = top + (spare << bits) - carry.value if subtracts else top + carry.value


@kernel("fields", "fe_add", in_place=True)
def add(code: Code, r: Array, a: Source, b: Source, *, p: int, n: int, constant_time: bool, lazy: bool) -> None:
    if lazy:
        _lazy_sum(code, r, a, b, p, n, subtracts=False)
        return
    t = chains.scratch(code, r, n)
    chains.take_off(code, r, t, chains.add(code, t, n, lambda j: a[j] + b[j]), modulus(code, p, n), n, constant_time)


@kernel("fields", "fe_sub", in_place=True)
def sub(code: Code, r: Array, a: Source, b: Source, *, p: int, n: int, constant_time: bool, lazy: bool) -> None:
    if lazy:
        _lazy_sum(code, r, a, b, p, n, subtracts=True)
        return
    t = chains.scratch(code, r, n)
    borrow = chains.subtract(code, t, n, lambda j: a[j] - b[j])
    chains.add_back(code, r, t, borrow, modulus(code, p, n), n, constant_time)


@kernel("fields", "fe_halve", in_place=True)
def halve(code: Code, r: Array, a: Source, *, p: int, n: int) -> None:
    m, is_odd, t = modulus(code, p, n), chains.mask(code, a[0] & 1), chains.scratch(code, r, n)
    top = chains.add(code, t, n, lambda j: a[j] + (m[j] & is_odd))
    chains.halve(code, r, t, top, n)


@kernel("fields", "fe_mul", in_place=True, multiplies=True)
def mul(code: Code, r: Array, a: Source, b: Source, *, n: int, product: Kernel, reduction: Kernel) -> None:
    """Where both are inlined, the product goes into the reduction in registers."""
    c, cost = code.array(2 * n), products.cost(n, str(dict(product.options).get("method")))
    code.run(product, c, a, b, cost=cost)
    code.run(reduction, r, c, cost=cost)


@kernel("fields", "fe_square", in_place=True, multiplies=True)
def square(code: Code, r: Array, a: Source, *, n: int, square: Kernel, reduction: Kernel) -> None:
    c, cost = code.array(2 * n), products.cost(n, str(dict(square.options).get("method"))) * 2 // 3
    code.run(square, c, a, cost=cost)
    code.run(reduction, r, c, cost=cost)


@kernel("fields", "fe_square", in_place=True, multiplies=True)
def square_by_product(code: Code, r: Array, a: Source, *, mul: Kernel) -> None:
    code.call(mul, r, a, a)


@kernel("fields", "fe_mul", in_place=True, multiplies=True)
def integrated(code: Code, r: Array, a: Source, b: Source, *, p: int, n: int, method: str, constant_time: bool) -> None:
    montgomery.multiply(
        code, r, a, b, modulus(code, p, n), -pow(p, -1, code.mask + 1) & code.mask, n, method, constant_time
    )


@kernel("fields", "{name}", in_place=True)
def scale(code: Code, r: Array, a: Source, *, name: str, factor: int, n: int, reduction: Kernel) -> None:
    """By a constant of a few words."""
    c, count = code.array(2 * n), -(-factor.bit_length() // code.bits)
    words = [code.number(word) for word in chains.limbs(code, factor, count)]
    c[n : n + count] = strips.sweep(code, c, words, a, n, False, strips.by_rows(code))
    chains.copy(code, c + n + count, None, n - count)
    code.run(reduction, r, c, cost=n * count)


@kernel("fields", "{name}", in_place=True)
def times_constant(code: Code, r: Array, a: Source, *, name: str, factor: int, n: int, mul: Kernel | None) -> None:
    """`factor` is an element. Without `mul` it stands for 0 or 1."""
    if mul:
        code.call(mul, r, a, modulus(code, factor, n))
    else:
        chains.copy(code, r, a if factor else None, n)


@kernel("fields", "fe_canonical", in_place=True)
def canonical(code: Code, r: Array, a: Source, *, p: int, n: int) -> None:
    """From any number of n words, for a p that is reduced lazily."""
    bits, t, offset = top_bits(code, p, n), code.array(n), (1 << p.bit_length()) - p
    chains.copy(code, t, a, n - 1)
    t[n - 1], t[0], carry = a[n - 1] & (1 << bits) - 1, *code.carry(a[0] + (a[n - 1] >> bits) * offset)
    chains.add(code, t + 1, n - 1, lambda j: t[j + 1], carry)
    chains.take_off(code, r, t, 0, modulus(code, p, n), n, constant_time=True)
