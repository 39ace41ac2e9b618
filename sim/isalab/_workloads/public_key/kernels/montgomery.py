"""Montgomery's product a b / R mod m and his reduction, where R = 2^(nW) and m0 = -1/m mod 2^W.

The five methods are those of Acar's thesis, chapter 2. Each takes 2n^2 + n word products.
"""

from isalab._form.code import Code, kernel
from isalab._form.functions import Kernel
from isalab._form.numbers import Array, Index, Number, Operand, Source
from isalab._workloads.public_key.kernels import chains, products, strips
from isalab._workloads.public_key.kernels.strips import INTEGERS


def _shift_in_row(code: Code, t: Array, m: Source, m0: Operand, n: int) -> Number:
    """Adds the multiple of m that clears t[0], and moves t down a word. Gives the word above."""
    q = t[0] * m0 & code.mask
    return products.add_row(code, t, t + 1, m + 1, q, n - 1, m[0] * q + t[0] >> code.bits)


def _cios(code: Code, t: Array, a: Source, b: Source, m: Source, m0: Operand, n: int) -> Number:
    """Coarsely integrated operand scanning: a row of the product, then a row of the reduction."""
    top = code.cell(high=1)
    chains.copy(code, t, None, n)
    for i in code.range(n, 2 * n):
        upper, over = code.carry(top.value + products.add_row(code, t, t, a, b[i], n))
        t[n - 1], carry = code.carry(upper + _shift_in_row(code, t, m, m0, n))
        # t stays below 2m.
        top.value = code.bounded(over + carry, 1)
    return top.value


def _fios(code: Code, t: Array, a: Source, b: Source, m: Source, m0: Operand, n: int) -> Number:
    """Finely integrated operand scanning: both rows in one pass, each with its own carry."""
    top = code.cell(high=1)
    chains.copy(code, t, None, n)
    for i in code.range(n, 2 * n):
        x, carry, other = b[i], code.cell(), code.cell()
        s, carry.value = code.carry(a[0] * x + t[0])
        q = s * m0 & code.mask
        other.value = m[0] * q + s >> code.bits
        for j in code.range(n - 1, 2):
            s, carry.value = code.carry(a[j + 1] * x + t[j + 1] + carry.value)
            t[j], other.value = code.carry(m[j + 1] * q + s + other.value)
        t[n - 1], top.value = code.carry(carry.value + other.value + top.value)
    return top.value


def _cihs(code: Code, t: Array, a: Source, b: Source, m: Source, m0: Operand, n: int) -> Number:
    """Coarsely integrated hybrid scanning: the lower half of the product by rows. Then each row of the reduction is
    followed by a column of the upper half."""
    above = INTEGERS.accumulator(code, n + 1)
    above.variable.accumulates = False
    chains.copy(code, t, None, n)
    for i in chains.falling(code, n, 4):
        above.value += products.add_row(code, t + i, t + i, a, b[i], n - i)
    for i in chains.falling(code, n, 4):
        above.value += _shift_in_row(code, t, m, m0, n)
        for j in code.range(n - 1 - i):
            above.value += b[i + 1 + j] * a[n - 1 - j]
        t[n - 1], above.value = code.carry(above.value)
    return code.bounded(above.value, 1)


def _by_columns(
    code: Code, t: Array, m: Source, m0: Operand, n: int, factors: tuple[Source, Source] | Source
) -> Number:
    """Product scanning, of two factors or of their product. t has the quotient, and then the result."""
    is_fused = isinstance(factors, tuple)
    acc = INTEGERS.accumulator(code, n * (1 + is_fused))

    def add(k: Index, first: Index, count: Index) -> None:
        for j in code.range(count, 1 + is_fused):
            if isinstance(factors, tuple):
                acc.value += factors[0][first + j] * factors[1][k - first - j]
            acc.value += t[first + j] * m[k - first - j]

    for i in chains.rising(code, n, 2 + 2 * is_fused):
        add(i, 0, i)
        acc.value += factors[0][i] * factors[1][0] if isinstance(factors, tuple) else factors[i]
        t[i] = q = (acc.value & code.mask) * m0 & code.mask
        acc.value = acc.value + q * m[0] >> code.bits
    for i in chains.falling(code, n, 2 + 2 * is_fused):
        add(n + i, i + 1, n - 1 - i)
        t[i], acc.value = code.carry(acc.value + (0 if isinstance(factors, tuple) else factors[n + i]))
    return code.bounded(acc.value, 1)


def _by_rows(code: Code, t: Array, m: Source, m0: Operand, n: int) -> Number:
    top = code.cell(high=1)
    for i in code.range(n, n):
        carry = products.add_row(code, t + i, t + i, m, t[i] * m0 & code.mask, n)
        t[i + n], top.value = code.carry(t[i + n] + carry + top.value)
    return top.value


def _by_strips(code: Code, whole: Array, m: Source, m0: Operand, n: int, given: int | None) -> Number:
    """A strip of the quotient stays in registers while m passes it."""
    rows, d, top = strips.by_rows(code), strips.width(code, n, given), code.cell(high=1)

    def strip(t: Array, size: int) -> None:
        quotient, window = list[Number](), t[:size]
        if rows:
            for _ in range(size):
                quotient.append((window & code.mask) * m0 & code.mask)
                window = code.join(code.words(window + m[:size] * quotient[-1], size + 1)[1:])
            start = code.words(window, size)
        else:
            acc, start = code.number(0), []
            for k in range(2 * size):
                acc += sum(q * m[k - j] for j, q in enumerate(quotient) if k - j < size) + (t[k] if k < size else 0)
                if k < size:
                    quotient.append((acc & code.mask) * m0 & code.mask)
                    acc += quotient[-1] * m[0]
                word, acc = code.carry(acc)
                start += [word] * (k >= size)
        above = strips.sweep(code, t + size, quotient, m + size, n - size, True, rows, start)
        t[n : n + size], top.value = code.split(t[n : n + size] + code.join(above) + top.value, size)

    first = (n - 1) % d + 1
    is_apart = first < d or code.unrolls(n * n)
    if is_apart:
        strip(whole, first)
    for at in code.range(n // d - (first == d and is_apart), n * d * (1 if code.unrolls(n * n) else 2)):
        strip(whole + first * is_apart + at * d, d)
    return top.value


def reduce(
    code: Code, r: Array, t: Array, m: Source, m0: Operand, n: int, by: str, width: int | None, constant_time: bool
) -> None:
    """r = t / R mod m, for t < m R. It overwrites t, which has 2n words."""
    if by == "any":
        by = code.choose("reduction", "strips", *["rows"] * products.takes_one_addend(code))
    if by == "columns":
        top, upper = _by_columns(code, t, m, m0, n, t), t
    else:
        top, upper = _by_strips(code, t, m, m0, n, width) if by == "strips" else _by_rows(code, t, m, m0, n), t + n
    chains.take_off(code, r, upper, top, m, n, constant_time)


def multiply(
    code: Code, r: Array, a: Source, b: Source, m: Source, m0: Operand, n: int, method: str, constant_time: bool
) -> None:
    """For a < R and b < m, or the other way round."""
    t = code.array(n)
    if method == "fips":
        top = _by_columns(code, t, m, m0, n, (a, b))
    else:
        top = {"cios": _cios, "fios": _fios, "cihs": _cihs}[method](code, t, a, b, m, m0, n)
    chains.take_off(code, r, t, top, m, n, constant_time)


@kernel("integers", "mont_reduce", multiplies=True)
def reduction(
    code: Code, r: Array, t: Array, m: Source, m0: Number, *, n: int, by: str, width: int | None, constant_time: bool
) -> None:
    reduce(code, r, t, m, m0, n, by, width, constant_time)


@kernel("integers", "{name}", in_place=True, multiplies=True)
def integrated(
    code: Code,
    r: Array,
    a: Source,
    b: Source,
    m: Source,
    m0: Number,
    *,
    name: str,
    n: int,
    method: str,
    constant_time: bool,
) -> None:
    multiply(code, r, a, b, m, m0, n, method, constant_time)


@kernel("integers", "mont_mul", in_place=True, multiplies=True)
def separated(
    code: Code, r: Array, a: Source, b: Source, m: Source, m0: Number, *, n: int, product: Kernel, reduction: Kernel
) -> None:
    """The whole product, then its reduction."""
    t, cost = code.array(2 * n), 2 * products.cost(n, "")
    code.run(product, t, a, b, cost=cost)
    code.run(reduction, r, t, m, m0, cost=cost)


@kernel("integers", "mont_square", in_place=True, multiplies=True)
def square(
    code: Code, r: Array, a: Source, m: Source, m0: Number, *, n: int, square: Kernel, reduction: Kernel
) -> None:
    t, cost = code.array(2 * n), 2 * products.cost(n, "")
    code.run(square, t, a, cost=cost)
    code.run(reduction, r, t, m, m0, cost=cost)
