"""Lopez and Dahab's left-to-right comb with a window: c = a b over GF(2), in 2n words."""

import itertools
import operator
from functools import reduce

from isalab._form.code import Code, kernel
from isalab._form.numbers import Array, Index, Operand, Source
from isalab._maths import polynomials
from isalab._workloads.public_key.kernels import chains


def row_words(bits: int, window: int, word: int) -> int:
    return -(-(bits + window - 1) // word)


class _Comb:
    def __init__(self, code: Code, c: Array, a: Source, bits: int, window: int) -> None:
        self.code, self.c, self.a, self.window = code, c, a, window
        self.n, self.wide = -(-bits // code.word), row_words(bits, window, code.word)
        # A row's length is a power of two where that wastes little, since it makes the look-up shorter.
        rounded = 1 << (self.wide - 1).bit_length()
        self.stride = rounded if 3 * rounded <= 4 * self.wide and code.setting.has_barrel_shifter else self.wide
        self.table = code.array(self.stride << window)

    def fill(self, b: Source) -> None:
        """table[u] = u b. In Gray code order, each entry is one exclusive-or from the last."""
        code, below = self.code, self.code.cell()

        def column(j: Index, word: Operand) -> None:
            pair, entry = code.join([below.value, word]), code.number(0)
            shifted = [code.field(pair, code.word - i, code.word) for i in range(self.window)]
            below.value, self.table[j] = word, 0
            for step in range(1, 1 << self.window):
                entry ^= shifted[polynomials.degree(step & -step)]
                self.table[(step ^ step >> 1) * self.stride + j] = entry

        for j in code.range(self.n, 1 << self.window):
            column(j, b[j])
        for j in range(self.n, self.wide):
            column(j, 0)

    def row(self, at: Index, bit: Operand) -> Source:
        return self.table.row(self.a[at] >> bit & (1 << self.window) - 1, self.stride)

    def shift_up(self) -> None:
        code, c = self.code, self.c + (2 * self.n - 1)
        for k in code.range(2 * self.n - 1):
            c[0 - k] = code.field(code.join([c[-1 - k], c[0 - k]]), code.word - self.window, code.word)
        self.c[0] = self.c[0] << self.window & code.mask

    def add_by_columns(self, first: Index, count: int, bit: Operand, shifts: bool, length: int) -> None:
        """With a pointer to each row, each word of c is loaded once."""
        code, c = self.code, self.c + first
        rows = [self.row(first + j, bit)[: self.wide] << j * code.word for j in range(count)]
        c[:length] = code.words(reduce(operator.xor, rows, c[:length] << self.window * shifts), length)

    def add_by_rows(self, first: Index, count: int, bit: Operand, length: int) -> None:
        """With few pointers and many registers, the part of c that the rows touch stays in those."""
        c = self.c + first
        for j in range(count):
            row = self.row(first + j, bit)
            for k in self.code.range(min(self.wide, length - j)):
                c[j + k] ^= row[k]

    def one_pass(self, count: int, bit: Operand, shifts: bool = True) -> None:
        code, n, wide = self.code, self.n, self.wide
        orders = ("columns", "rows") if code.setting.has_barrel_shifter and code.unrolls(2 * wide) else ("rows",)
        by_columns = code.choose("order", *orders[: 1 + (wide < code.registers)]) == "columns"
        most = max(2, code.registers - 3) if by_columns else n
        group = max(1, min(most, 2 * code.unroll // (wide + 1), count))
        if by_columns and count <= group:
            self.add_by_columns(0, count, bit, shifts, 2 * n)
            return
        if shifts:
            self.shift_up()
        group = -(-count // -(-count // group))
        # The last row may reach past the end of c, with zeros.
        whole = (count - (count + wide > 2 * n + 1)) // group
        starts = range(whole) if code.unrolls(count * wide) else code.times(whole)
        for at, size in itertools.chain(
            ((at * group, group) for at in starts), [(whole * group, count - whole * group)]
        ):
            length = min(size + wide - 1, 2 * n - at) if isinstance(at, int) else size + wide - 1
            if size and by_columns:
                self.add_by_columns(at, size, bit, False, length)
            elif size:
                self.add_by_rows(at, size, bit, length)


@kernel("fields", "gf2x_comb")
def comb(code: Code, c: Array, a: Source, b: Source, *, bits: int, window: int) -> None:
    own = _Comb(code, c, a, bits, window)
    n, passes = own.n, -(-code.word // window)
    # The top word of a is short, so it has a part in the last passes only.
    last = -(-(bits - (n - 1) * code.word) // window)
    own.fill(b)
    if not code.setting.has_barrel_shifter:
        chains.copy(code, c, None, 2 * n)
        for index in reversed(range(passes)):
            if count := n - (index >= last):
                own.one_pass(count, window * index, shifts=index < passes - 1)
        return
    in_cells = (
        n <= code.registers and code.unrolls(n * own.wide) and code.choose("c", "registers", "memory") == "registers"
    )
    cells, bit = [code.cell() for _ in range(2 * n * in_cells)], code.cell(window * (passes - 1), high=code.word - 1)
    chains.copy(code, c, None, 2 * n * (not in_cells))
    for count, turns in ((n - 1, passes - last), (n, last)):
        for _ in code.times(turns):
            if in_cells:
                own.c = code.array(2 * n)
                own.c[: 2 * n] = [cell.value for cell in cells]
            if count:
                own.one_pass(count, bit.value)
            bit.value = code.bounded(bit.value - window & code.mask, code.word - 1)
            for at, cell in enumerate(cells):
                cell.value = own.c[at]
    c[: len(cells)] = [cell.value for cell in cells]
