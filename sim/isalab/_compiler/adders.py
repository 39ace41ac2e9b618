"""Two ways to add up words and products that all stand at the edges of words.

By chains, the sum grows by one long carry chain at a time. By columns, each product takes in as many words as its
instruction can, and what is left of a column is added up at once.
"""

from collections import defaultdict
from collections.abc import Mapping

from isalab._compiler import chains
from isalab._compiler.recipes import Recipe
from isalab._compiler.terms import Term
from isalab._compiler.words import Word, Words

# What it is worth, in additions, that a product takes in a word; and what it costs to occupy the flag.
_TAKEN_IN, _FLAG = 1.6, 0.7
# What an addition takes with a comparison for its carry.
_COMPARED = 2
_MAX_WAITING = 9
_FEW = 6
# By how many words each takes in: for two factors, for a square, and for a product that counts twice.
_PRODUCTS = (("mul", "squ", None), ("muladd", "squadd", "mul2add"), ("muladd2", None, "mul2add2"))


def clobbers_flag(recipe: Recipe) -> bool:
    return any(row.clobbers_flag or row.flag in row.outputs for row in (step.pattern.row for step in recipe.steps))


def _merged(words: Words, column: list[Word]) -> list[Word]:
    """With the smallest added up, as far as that gives no carry."""
    while len(smallest := sorted(column, key=lambda word: word.high)[:2]) == 2:
        if sum(word.high for word in smallest) > words.mask:
            break
        column = list(column)
        column.remove(smallest[0])
        column[column.index(smallest[1])] = words.apply("add", smallest[1], smallest[0])
    return column


class _Adder:
    """For `count` words of a sum that is at most `bound`."""

    def __init__(self, words: Words, count: int, bound: int) -> None:
        self.words, self.count, self.bound = words, count, bound
        self.size, self.mask = words.bits, words.mask

    def add(self, place: int, x: Word, y: Word, carry: Word | None, bound: int) -> tuple[Word, Word | None]:
        """The sum, and the carry out if there can be one."""
        words = self.words
        high = min(x.high + y.high + (carry is not None), bound >> place * self.size)
        x, y = (y, x) if x.op == "constant" else (x, y)
        if high <= self.mask or place + 1 == self.count:
            total = self._add_low(x, y, carry)
            total.high = min(total.high, high)
            return total, None
        if x is y and words.repertoire.compares and (carry is None or carry.high == 1):
            total = words.apply("add", words.shift("shl", x, 1), carry or words.zero)
            out = words.shift("shr", x, self.size - 1)
        elif self._carries_by_bits(carry):
            total = words.apply("add", words.apply("add", x, y), carry or words.zero)
            either = words.apply("and", words.apply("or", x, y), self._not(total))
            out = words.shift("shr", words.apply("or", words.apply("and", x, y), either), self.size - 1)
        elif carry is None or (y is words.zero and carry.kind != "flag"):
            total, out = self._of_two("add", x, y if carry is None else carry)
        elif words.best("add_carry", x, y, carry):
            total, out = words.do("add_carry", x, y, carry)
        elif y is words.zero:
            total, out = self._of_two("add", x, carry)
        elif words.repertoire.compares and min(x.high, y.high) < self.mask:
            # The upper word of a product has room for a carry.
            x, y = (x, y) if y.high < self.mask else (y, x)
            total, out = self._of_two("add", x, words.apply("add", y, carry))
        else:
            total, first = self._of_two("add", x, y)
            total, second = self._of_two("add", total, carry)
            out = words.apply("add", first, second)
        out.high = min(out.high, 1)
        return total, out

    def _of_two(self, name: str, x: Word, y: Word) -> list[Word]:
        """A sum or a difference, and its carry. A comparison is a plain operation, so that a cut can take it in."""
        words, found = self.words, self.words.best(name, x, y)
        if not words.repertoire.compares or (found and found[1].customs and found[0] < _COMPARED):
            return words.do(name, x, y)
        total = words.apply(name, x, y)
        return [total, words.is_less(total, y) if name == "add" else words.is_less(x, y)]

    def _not(self, word: Word) -> Word:
        return self.words.apply("xor", word, self.words.constant(self.mask))

    def _carries_by_bits(self, carry: Word | None, names: tuple[str, str] = ("add", "add_carry")) -> bool:
        """Where no instruction takes a carry in, the top bits of the operands and of the result tell the carry out."""
        words = self.words
        if words.repertoire.has_chains or words.repertoire.compares:
            return False
        some, bit = Word("result", self.mask, words.part), Word("result", 1, words.part)
        if words.best(names[1], some, some, bit):
            return False
        plain = words.best(names[0], some, some)
        if plain is None or not clobbers_flag(plain[1]):
            return plain is None
        return words.part.choices.pick("carries", ("bits", "first by flag")) == "bits" or carry is not None

    def _add_low(self, x: Word, y: Word, carry: Word | None) -> Word:
        words = self.words
        if carry and carry.kind == "flag":
            if y is words.zero and words.best("absorb", x, carry):
                return words.do("absorb", x, carry)[0]
            if words.best("add_carry_low", x, y, carry):
                return words.do("add_carry_low", x, y, carry)[0]
        return words.apply("add", words.apply("add", x, y), carry or words.zero)

    def subtract(self, is_last: bool, x: Word, y: Word, borrow: Word | None) -> tuple[Word, Word | None]:
        words = self.words
        if not is_last and self._carries_by_bits(borrow, ("sub", "sub_borrow")):
            total = words.apply("sub", words.apply("sub", x, y), borrow or words.zero)
            unless = words.apply("and", total, self._not(words.apply("and", x, self._not(y))))
            out = words.shift("shr", words.apply("or", words.apply("and", y, self._not(x)), unless), self.size - 1)
        elif borrow is None or (y is words.zero and borrow.kind != "flag"):
            y = y if borrow is None else borrow
            if is_last:
                return words.apply("sub", x, y), None
            total, out = self._of_two("sub", x, y)
        elif is_last:
            if borrow.kind == "flag" and x is y is words.zero and words.best("mask", borrow):
                return words.do("mask", borrow)[0], None
            if borrow.kind == "flag" and words.best("sub_borrow_low", x, y, borrow):
                return words.do("sub_borrow_low", x, y, borrow)[0], None
            return words.apply("sub", words.apply("sub", x, y), borrow), None
        elif words.best("sub_borrow", x, y, borrow):
            total, out = words.do("sub_borrow", x, y, borrow)
        else:
            total, first = self._of_two("sub", x, y) if y is not words.zero else (x, y)
            total, second = self._of_two("sub", total, borrow)
            out = words.apply("add", first, second)
        out.high = min(out.high, 1)
        return total, out


class Chains(_Adder):
    def __init__(self, words: Words, count: int, bound: int) -> None:
        super().__init__(words, count, bound)
        self.sum: dict[int, Word] = {}

    def add_all(self, terms: list[Term]) -> None:
        words, size = self.words, self.size
        lowest = min((term.place for term in terms), default=0)
        first = [term for term in terms if term.place == lowest]
        bits = [term for term in first if not term.y and term.high == 1]
        bits.sort(key=lambda term: (term.x is not words.flag, term.x.kind != "flag"))
        carry = bits[0] if bits and len(first) > 2 else None
        if carry:
            terms = list(terms)
            terms.remove(carry)
        product = next((words.best("mul", term.x, term.y) for term in terms if term.y), None)
        parks = bool(product and clobbers_flag(product[1]))
        addends = tuple(chains.Addend((term.place - lowest) // size, term.high, bool(term.y)) for term in terms)
        shape = chains.Shape(addends, size, self.count - lowest // size, self.bound >> lowest, parks, 1)
        if len(terms) > _FEW and (parks or not words.repertoire.recipes("mul")) and chains.has_choice(shape):
            shape = shape._replace(reach=words.part.choices.pick("reach", (0, 2)))
        bound = 1 << lowest if carry else 0
        for chain in chains.plan(shape) if terms else ():
            row: dict[int, Word] = {}
            # The lowest product comes last, so that it need not be moved aside.
            for term in (terms[at] for at in (reversed(chain) if parks else chain)):
                bound = min(bound + (term.high << term.place), self.bound)
                row |= enumerate(self._halves(term) if term.y else [term.x], term.place // size)
            starts = carry and min(row) == lowest // size and min(row) in self.sum
            self._add_row(row, carry.x if carry and starts else None, bound)
            carry = None if starts else carry
        if carry:
            self._add_row({lowest // size: carry.x}, None, bound)

    def _halves(self, term: Term) -> list[Word]:
        assert term.y
        square = term.x is term.y and self.words.best("squ", term.x)
        product = self.words.best("mul", term.x, term.y)
        if square and product and square[0] < product[0]:
            halves = self.words.do("squ", term.x, placed=False)
        else:
            halves = self.words.do("mul", term.x, term.y, placed=False)
        halves[1].high = term.high >> self.size
        return halves

    def _add_row(self, row: Mapping[int, Word], carry: Word | None, bound: int) -> None:
        last = max(row)
        for place in range(min(row), self.count):
            if carry is None and place > last:
                break
            given = [own for own in (self.sum.get(place), row.get(place)) if own]
            if carry is None and len(given) == 2 and (flag := self.words.flag) in given:
                carry, given = flag, [given[given[0] is flag]]
            if len(given) + (carry is not None) > 1:
                self.sum[place], carry = self.add(place, given[0], (*given, self.words.zero)[1], carry, bound)
            elif given or carry:
                self.sum[place], carry = carry or given[0], None

    def subtract_all(self, terms: list[Term], wanted: int) -> Word | None:
        """If all that is left above the `wanted` words is a borrow, it stops there and gives that."""
        size, zero, columns = self.size, self.words.zero, defaultdict[int, list[Word]](list)
        for term in sorted(terms, key=lambda term: term.x.high == 1):
            columns[term.place // size].append(term.x)
        if self.words.repertoire.compares and max(map(len, columns.values()), default=0) > 1:
            return self._subtract_at_once(columns, wanted)
        while columns:
            start, borrow = min(columns), None
            if len(columns[start]) > 1 and columns[start][-1].high == 1:
                borrow = columns[start].pop()
            for place in range(start, self.count):
                if place == wanted and not columns and not any(above >= wanted for above in self.sum):
                    return borrow
                x, y = self.sum.get(place, zero), columns[place].pop(0) if place in columns else zero
                if not columns.get(place, True):
                    del columns[place]
                if borrow is None and y.kind == "flag":
                    y, borrow = zero, y
                if borrow and x is y is zero and not any(above > place for above in (*self.sum, *columns)):
                    self.sum |= dict.fromkeys(range(place, self.count), self.subtract(True, x, y, borrow)[0])
                    break
                self.sum[place], borrow = self.subtract(place + 1 == self.count, x, y, borrow)
        return None

    def _subtract_at_once(self, columns: dict[int, list[Word]], wanted: int) -> Word | None:
        """A column's borrows are added up, and taken from the next as one word."""
        words, borrow = self.words, self.words.zero
        for place in range(min(columns), self.count):
            if place == wanted and all(own < wanted for own in (*columns, *self.sum)):
                return borrow
            total, taken, borrow = self.sum.get(place, words.zero), [*columns.get(place, ()), borrow], words.zero
            for word in (word for word in _merged(words, taken) if word.high):
                total, out = self.subtract(place + 1 == self.count, total, word, None)
                borrow = words.apply("add", borrow, out or words.zero)
            self.sum[place] = total
        return None


class Columns(_Adder):
    def __init__(self, words: Words, count: int, bound: int) -> None:
        super().__init__(words, count, bound)
        self.columns = defaultdict[int, list[Word]](list)
        self.flag: tuple[int, Word] | None = None
        """With its place. It is in no column."""
        self._left = defaultdict[int, int](int)
        self._takes = 0

    def add_all(self, terms: list[Term], wanted: int) -> None:
        """Leaves one word in each of the `wanted` columns."""
        products = defaultdict[int, list[Term]](list)
        for term in terms:
            if term.y:
                products[term.place // self.size].append(term)
                self._left[term.place // self.size] += 1
            else:
                self._put(term.place // self.size, term.x)
        some = Word("result", self.mask, self.words.part)
        self._takes = self._tile(Term(0, some, Word("result", self.mask, self.words.part)), [some] * 2)[2]
        for place in range(self.count):
            for term in products[place]:
                self._multiply(place, term)
                self._left[place] -= 1
                for near in range(place, min(place + 3, self.count)):
                    # Carries that the next column's products will take in can wait.
                    waits = self._takes == 2 and wanted <= near == place + 1
                    self._reduce(near, _MAX_WAITING if waits else 1 + self._left[near] * (self._takes == 2))
            if place < wanted:
                self._absorb_flag(place)
                self._reduce(place, 1)
        if self.flag:
            self.columns[self.flag[0]].append(self.flag[1])

    def _put(self, place: int, word: Word | None) -> None:
        if word and place < self.count:
            if word.kind == "flag" and self.flag is None:
                self.flag = place, word
            else:
                self.columns[place].append(self.words.plain(word))

    def _worth(self) -> float:
        some = Word("result", self.mask, self.words.part)
        found = self.words.best("add", some, some)
        has_chains = self.words.best("add_carry", some, some, Word("result", 1, self.words.part)) is not None
        return _TAKEN_IN * max(1.0, found[0] if found else 1.0) * (1 if has_chains else 3)

    def _tile(self, term: Term, addends: list[Word]) -> tuple[float, str, int]:
        """The cheapest operation for a product, with how many of the addends it takes in."""
        assert term.y
        costs, is_doubled, worth = [], term.place % self.size > 0, self._worth()
        for takes, (plain, square, doubled) in enumerate(_PRODUCTS):
            given = (addends + [self.words.zero] * takes)[:takes]
            for name in (doubled,) if is_doubled else (square if term.x is term.y else None, plain):
                if name and (is_doubled or takes <= len(addends)):
                    factors = (term.x,) if name == square else (term.x, term.y)
                    if found := self.words.best(name, *factors, *given):
                        costs.append((found[0] - worth * min(takes, len(addends)), name, takes))
        return min(costs, key=lambda cost: cost[0], default=(0.0, "mul", 0))

    def _multiply(self, place: int, term: Term) -> None:
        assert term.y
        words, column, above = self.words, self.columns[place], self.columns[place + 1]
        self._absorb_flag(place)
        cost, name, takes = self._tile(term, column)
        inputs = [term.x] if name.startswith("squ") else [term.x, term.y]
        addends = (column + [words.zero] * takes)[:takes]
        high = (term.high << term.place % self.size) + sum(word.high for word in addends)
        if column and above and term.place % self.size == 0:
            both = min(term.high + column[0].high + (above[0].high << self.size), self.bound >> place * self.size)
            found = words.best("mul_accumulate", term.x, term.y, column[0], above[0])
            if (
                found
                and (both >> 2 * self.size == 0 or place + 2 >= self.count)
                and found[0] - 2 * self._worth() < cost
            ):
                name, inputs, addends, takes, high = (
                    "mul_accumulate",
                    [term.x, term.y],
                    [column[0], above.pop(0)],
                    1,
                    both,
                )
        del column[:takes]
        if (found := words.best(name, *inputs, *addends)) and clobbers_flag(found[1]):
            self._free_flag()
        for at, word in enumerate(words.do(name, *inputs, *addends, placed=bool(takes))):
            word.high = min(word.high, high >> at * self.size, self.bound >> (place + at) * self.size)
            if at == 0:
                column.insert(0, word)
            elif word.high:
                self._put(place + at, word)

    def _absorb_flag(self, place: int) -> None:
        if self.flag and self.flag[0] == place:
            self._add_once(place)

    def _free_flag(self) -> None:
        while self.flag:
            self._add_once(self.flag[0])

    def _reduce(self, place: int, most: int) -> None:
        if self.words.repertoire.compares and len(self.columns[place]) > most:
            self.columns[place][:] = _merged(self.words, self.columns[place])
        while len(self.columns[place]) > most:
            self._add_once(place)

    def _add_once(self, place: int) -> None:
        words, column = self.words, self.columns[place]
        carry = None
        if self.flag and self.flag[0] == place:
            carry, self.flag = self.flag[1], None
            if not column:
                column.append(words.plain(carry))
                return
        elif self._add_in_registers(place):
            return
        else:
            self._free_flag()
            if len(column) < 2:
                return
            if len(column) > 2 and column[-1].high == 1 and not words.repertoire.compares:
                carry = column.pop()
        total, out = self.add(place, column.pop(0), column.pop(0) if column else words.zero, carry, self.bound)
        column.insert(0, total)
        self._put(place + 1, out)

    def _add_in_registers(self, place: int) -> bool:
        """With a carry that goes to a register, if that is the cheapest."""
        words, column = self.words, self.columns[place]
        inputs = [*column, words.zero][:3]
        high = min(sum(word.high for word in inputs), self.bound >> place * self.size)
        three, two = words.best("add2", *inputs), words.best("add", *inputs[:2])
        if three is None or two is None or high <= self.mask or place + 1 == self.count:
            return False
        is_taken_in = self._takes == 2 and self._left[place + 1] > 0
        if three[0] >= (len(column[:3]) - 1) * (
            two[0] + _FLAG * (1 + is_taken_in) * clobbers_flag(two[1]) * (is_taken_in or len(column) > 2)
        ):
            return False
        total, out = words.do("add2", *inputs)
        column[:3], out.high = [total], high >> self.size
        self._put(place + 1, out)
        return True
