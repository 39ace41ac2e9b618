"""Sums of products, column by column, in the state of custom instructions."""

from isalab._compiler.terms import Held, Term
from isalab._compiler.words import UnfitError, Word, Words


class Accumulator:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.held: Held | None = None
        """What is in the state, and has yet to be used."""

    def _name(self, name: str, is_binary: bool) -> str:
        return f"gf2_acc_{name}" if is_binary else f"acc_{name}"

    def _has(self, name: str, is_binary: bool, *inputs: Word) -> bool:
        return self.words.best(self._name(name, is_binary), *inputs) is not None

    def _do(self, name: str, is_binary: bool, *inputs: Word) -> list[Word]:
        return self.words.do(self._name(name, is_binary), *inputs)

    def exists(self, is_binary: bool) -> bool:
        words = self.words
        some = Word("result", words.mask, words.part)
        has_bits = words.repertoire.accumulator_bits("binary" if is_binary else "integer") > 0
        return has_bits and self._has("mac", is_binary, some, some) and self._has("shift", is_binary)

    def holds(self, terms: list[Term]) -> bool:
        """Whether each column fits."""
        size, columns = self.words.bits, dict[int, int]()
        for term in terms:
            columns[term.place // size] = columns.get(term.place // size, 0) + (term.high << term.place % size)
        highest = total = 0
        for place in range(max(columns) + 1):
            total = (total >> size) + columns.get(place, 0)
            highest = max(highest, total)
        return highest >> self.words.repertoire.accumulator_bits("integer") == 0

    def read_out(self) -> None:
        if held := self.held:
            count = -(-held.high.bit_length() // self.words.bits)
            self.held, held.words = None, [self._next_word(held.is_binary, at == count - 1) for at in range(count)]
            for at, word in enumerate(held.words):
                word.high = min(word.high, held.high >> at * self.words.bits)

    def _next_word(self, is_binary: bool, is_last: bool) -> Word:
        is_read = is_last and not is_binary and self._has("low", is_binary)
        return self._do("low" if is_read else "shift", is_binary)[0]

    def _add(self, column: list[Term], is_binary: bool, is_fresh: bool) -> None:
        words = self.words
        # A product at an odd place counts twice.
        products = sorted((term for term in column if term.y), key=lambda term: term.place % words.bits)
        plain = [term.x for term in column if not term.y]
        if is_fresh:
            first = products[0] if products and products[0].place % words.bits == 0 else None
            if first and first.y and self._has("mul", is_binary, first.x, first.y):
                self._do("mul", is_binary, products.pop(0).x, first.y)
            elif self._has("clear", is_binary):
                self._do("clear", is_binary)
            else:
                self._do("mul", is_binary, words.zero, words.zero)
        for term in sorted(products, key=column.index):
            assert term.y
            is_doubled = term.place % words.bits > 0
            for name in (
                ["mac2"] if is_doubled and self._has("mac2", False, term.x, term.y) else ["mac"] * (1 + is_doubled)
            ):
                self._do(name, is_binary, term.x, term.y)
        while len(plain) > 1 and self._has("add2", False, *plain[:2]):
            self._do("add2", False, plain.pop(), plain.pop())
        for word in plain:
            self._do("add", False, word)

    def settle(self, terms: list[Term], count: int, wanted: int, is_binary: bool) -> tuple[list[Word], list[Term]]:
        """The lowest `wanted` of `count` words, and the terms of what is above. Over GF(2), `terms` are products."""
        words, size = self.words, self.words.bits
        held = next((term.held for term in terms if term.held), None)
        if held is None:
            self.read_out()
        self.held, high, is_fresh = None, held.high if held else 0, held is None
        columns: dict[int, list[Term]] = {}
        for term in terms:
            if not term.held:
                columns.setdefault(term.place // size, []).append(term)
        digits = []
        for place in range(max(wanted, 1)):
            if column := columns.pop(place, None):
                self._add(column, is_binary, is_fresh)
                added, is_fresh = sum(term.high << term.place % size for term in column), False
                high = (1 << 2 * size - 1) - 1 if is_binary else high + added
            if place < wanted:
                is_last = place == count - 1
                digits.append(self._next_word(is_binary, is_last) if high else words.zero)
                digits[-1].high, high = min(digits[-1].high, high), high >> size
        rest = [term.moved(-wanted * size) for column in columns.values() for term in column]
        if high and wanted < count:
            self.held = Held(high, is_binary)
            rest.insert(0, Term(0, words.zero, held=self.held))
        return digits, rest

    def keep(self, terms: list[Term], is_binary: bool) -> Word:
        """Leaves a whole sum in the state, and gives that."""
        size = self.words.bits
        if any(
            t.place >= (2 if t.y and not is_binary else 1)
            or t.is_negative
            or t.range
            or (is_binary and not t.y and not t.held)
            for t in terms
        ):
            raise UnfitError(f"an accumulator takes only what is within a column of {size} bits")
        if terms:
            self.settle(terms, 1, 0, is_binary)
        else:
            self.read_out()
            self._add([], is_binary, is_fresh=True)
        self.held = None
        assert self.words.state
        return self.words.state
