"""r = a a, in 2n words. r does not overlap a."""

from isalab._form.code import Code, kernel
from isalab._form.numbers import Array, Index, Number, Source
from isalab._workloads.public_key.kernels import chains, karatsuba, products, strips
from isalab._workloads.public_key.kernels.strips import INTEGERS


class _Finish:
    """Doubles the sum of the cross products, which r has, and adds the squares."""

    def __init__(self, code: Code, r: Array, a: Source) -> None:
        self.code, self.r, self.a = code, r, a
        self.doubling, self.carry = code.cell(high=1), code.cell(high=1)

    def words(self, first: Index, count: int) -> None:
        """For so many words of a."""
        code, r = self.code, self.r + 2 * first
        doubled, self.doubling.value = code.split(r[: 2 * count] + r[: 2 * count] + self.doubling.value, 2 * count)
        squares = sum((x := self.a[first + j]) * x << 2 * j * code.bits for j in range(count))
        r[: 2 * count], self.carry.value = code.split(code.join(doubled) + self.carry.value + squares, 2 * count)

    def all(self, n: int) -> None:
        for first, count in chains.chunks(self.code, n, max(1, self.code.registers // 4), 4):
            self.words(first, count)


def _by_columns(code: Code, r: Array, a: Source, n: int, finish: _Finish | None = None, whole: bool = False) -> None:
    """The cross products, two columns at a time. In the `whole` square, each counts twice, with the squares."""
    acc = INTEGERS.accumulator(code, n if whole else n // 2)

    def column(k: Index, middle: Index, count: Index) -> None:
        """The products of a[middle - 1] and the `count` - 1 words below it with their partners."""
        for j in code.range(count):
            acc.value += a[middle - count + j] * a[k - middle + count - j] << whole
        r[k], acc.value = code.carry(acc.value)

    def pair(i: Index, even: Index, odd: Index) -> None:
        if whole:
            acc.value += a[i] * a[i]
        column(2 * i, i, even)
        column(2 * i + 1, i + 1, odd)
        if finish:
            finish.words(i, 1)

    half = n // 2
    for i in chains.rising(code, half, 4):
        pair(i, i, i + 1)
    for i in chains.falling(code, n - half, 4):
        pair(half + i, n - 1 - half - i, n - 1 - half - i)


def _by_rows(code: Code, r: Array, a: Source, n: int) -> None:
    r[0] = r[2 * n - 1] = 0
    r[n] = products.add_row(code, r + 1, None, a + 1, a[0], n - 1)
    for i in chains.falling(code, n - 2):
        r[i + 1 + n] = products.add_row(code, r + 2 * i + 3, r + 2 * i + 3, a + i + 2, a[i + 1], n - 2 - i)


def _triangle(code: Code, x: list[Number]) -> Number:
    """The cross products of some words."""
    return code.number(sum(x[i] * x[j] << (i + j) * code.bits for i in range(len(x)) for j in range(i)))


def _by_strips(code: Code, r: Array, a: Source, n: int, given: int | None) -> None:
    rows, d = strips.by_rows(code), strips.width(code, n, given)
    first = min(n, (d if rows else 2 * d) + n % d)
    _by_columns(code, r, a, first)
    count = (n - first) // d
    for strip in range(count) if code.unrolls(n * n // 2) else code.times(count):
        at = strip * d + first
        x = (a + at).words(d)
        above = strips.sweep(code, r + at, x, a, at, True, rows)
        (r + 2 * at)[: 2 * d] = code.join(above) + _triangle(code, x)


def _by_blocks(code: Code, r: Array, a: Source, n: int, given: int | None) -> None:
    blocks = products.Blocks(code, r, n, given)
    d, a, cost = blocks.d, blocks.padded(a), max(1, blocks.d**2 // 2)

    def column(k: Index, middle: Index, count: Index) -> None:
        for j in code.range(count, cost):
            blocks.add((a + (middle - count + j) * d)[:d] * (a + (k - middle + count - j) * d)[:d])
        blocks.end_column(k)

    def pair(i: Index, even: Index, odd: Index) -> None:
        blocks.add(_triangle(code, (a + i * d).words(d)))
        column(2 * i, i, even)
        column(2 * i + 1, i + 1, odd)

    half = blocks.count // 2
    for i in chains.rising(code, half, 4 * cost):
        pair(i, i, i + 1)
    for i in chains.falling(code, blocks.count - half, 4 * cost):
        pair(half + i, blocks.count - 1 - half - i, blocks.count - 1 - half - i)
    blocks.store()


def _doubling(code: Code, r: Array, a: Source, n: int) -> None:
    """For Acar's MUL2ADD2: each cross product is doubled as it is added. A row's carry is below 2^(W+1)."""
    chains.copy(code, r, None, n)
    pending, bound = code.cell(high=3), 2 * code.mask + 1
    for i in chains.falling(code, n):
        x, carry = a[i], code.cell(high=bound)
        r[2 * i], carry.value = code.carry(x * x + r[2 * i])
        for j in code.range(n - 1 - i):
            r[2 * i + 1 + j], carry.value = code.carry((a[i + 1 + j] * x << 1) + r[2 * i + 1 + j] + carry.value)
        r[i + n], pending.value = code.carry(pending.value + carry.value)


def _leaves_flag_alone(code: Code, n: int) -> bool:
    """Whether a chain of carries can run on while the columns are summed."""
    return code.unrolls(n * n // 2) and bool(code.setting.cycles("muladd2"))


@kernel("integers", "mp_square{n}", multiplies=True)
def square(code: Code, r: Array, a: Source, *, n: int, method: str, width: int | None = None) -> None:
    if method == "part":
        method = products.part_method(code, n, "scanning" if code.setting.cycles("acc_mac") else "caching", 2)
    if method == "block" or n == 1:
        r[: 2 * n] = (x := a[:n]) * x
    elif method == "karatsuba":

        def part(r: Array, a: Source, size: int) -> None:
            code.run(square(n=size, method="part", limb=code.limb), r, a, cost=products.cost(n, method) * 2 // 3)

        karatsuba.square(code, r, a, n, part)
    elif method == "doubling":
        _doubling(code, r, a, n)
    elif method == "scanning":
        _by_columns(code, r, a, n, whole=True)
    elif method == "columns" and _leaves_flag_alone(code, n) and code.choose("finish", "at once", "after") == "at once":
        _by_columns(code, r, a, n, _Finish(code, r, a))
    else:
        if method in ("hybrid", "caching"):
            (_by_blocks if method == "hybrid" else _by_strips)(code, r, a, n, width)
        else:
            (_by_rows if method == "rows" else _by_columns)(code, r, a, n)
        _Finish(code, r, a).all(n)
