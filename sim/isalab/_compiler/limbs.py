"""Sums in limbs that leave room in a register, so that carries can wait there."""

from collections import defaultdict
from typing import NamedTuple

from isalab._compiler.sums import Settled, Sums
from isalab._compiler.terms import Term, bound_of
from isalab._compiler.words import Word


class _Part(NamedTuple):
    """A register, read as a number within this range."""

    word: Word
    low: int
    high: int
    is_negative: bool = False


class Limbs(Sums):
    def __init__(self, full: Sums, size: int) -> None:
        super().__init__(full.words, full.accumulator)
        self.full, self.size, self.mask = full, size, (1 << size) - 1

    def settle(self, terms: list[Term], count: int, wanted: int, ends: tuple[int, int]) -> Settled:
        words, size = self.words, self.size
        terms = [term for term in self.current(terms, False) if term.place < count * size]
        if count == 0 or count == wanted == 1:
            return [words.cut(self.low_word(terms), size)] * count, []
        signed = [term for term in terms if term.is_negative or term.range]
        if signed and any(term.y or term.high >> size + 1 for term in terms if not term.range):
            # What is large is first made limbs, so that a register has room for the sign.
            sides = (
                [t._replace(is_negative=False) for t in terms if t.is_negative == side and not t.range]
                for side in (False, True)
            )
            limbs = [self.as_terms(self.digits(side, count), 0, bool(at)) for at, side in enumerate(sides)]
            terms = [*limbs[0], *limbs[1], *(term for term in terms if term.range)]
        columns = defaultdict[int, list[Term]](list)
        for term in terms:
            place, offset = divmod(term.place, size)
            if offset and not term.y and (term.range or term.high << offset >> size + 1):
                low, high = term.range or (0, term.high)
                upper = words.shift("sar" if term.range else "shr", term.x, size - offset)
                own = (low >> size - offset, high >> size - offset) if term.range else None
                columns[place].append(
                    Term(0, words.cut(words.shift("shl", term.x, offset), size), None, term.is_negative)
                )
                columns[place + 1].append(Term(0, upper, None, term.is_negative, own))
            else:
                columns[place].append(term.moved(-place * size))
        digits = []
        for place in range(wanted):
            column = columns.pop(place, [])
            if place == count - 1:
                digits.append(words.cut(self.low_word(column), size))
                continue
            digit, carries = self._column(column)
            digits.append(digit)
            columns[place + 1][:0] = carries
        return digits, [term.moved((place - wanted) * size) for place, column in columns.items() for term in column]

    def _column(self, terms: list[Term]) -> tuple[Word, list[Term]]:
        """Its limb, and what it passes on."""
        words, carries = self.words, list[Term]()
        wide = [term for term in terms if term.high << term.place > words.mask - self.mask and not term.range]
        if wide and self._splits(wide):
            terms = [term for term in terms if term not in wide]
            terms, carries = self._by_split_products(wide, terms)
        elif wide and self._wraps(wide):
            terms, carries = self._by_wrapping(wide, [term for term in terms if term not in wide])
        elif wide:
            digits = [*self.full.digits(terms, 4), words.zero]
            high = bound_of(terms) >> self.size
            above = self.full.shifted(digits[:-1], words.bits - self.size)[1:]
            for at, word in enumerate(above):
                word.high = min(word.high, high >> at * words.bits)
            if high > words.mask:
                limbs = [words.cut(above[0], self.size), self.full.shifted(above, words.bits - self.size)[1]]
                return words.cut(digits[0], self.size), [Term(0, limbs[0]), Term(self.size, limbs[1])]
            return words.cut(digits[0], self.size), [Term(0, above[0])]
        parts = []
        for term in sorted(terms, key=lambda term: (term.is_negative, bool(term.y))):
            word = words.shift("shl", words.apply("mul", term.x, term.y) if term.y else term.x, term.place)
            parts.append(_Part(word, *(term.range or (0, term.high << term.place)), term.is_negative))
        limit = words.mask >> any(part.is_negative or part.low < 0 for part in parts)
        total = _Part(words.zero, 0, 0)
        for part in parts:
            low, high = (-part.high, -part.low) if part.is_negative else (part.low, part.high)
            if total.high + high > limit or total.low + low < -limit:
                total = self._carried(total, carries)
            total = _Part(
                words.apply("sub" if part.is_negative else "add", total.word, part.word),
                total.low + low,
                total.high + high,
            )
        return self._carried(total, carries).word, carries

    def _carried(self, total: _Part, carries: list[Term]) -> _Part:
        low, high = total.low >> self.size, total.high >> self.size
        if low or high:
            word = self.words.shift("sar" if low < 0 else "shr", total.word, self.size)
            word.high = word.high if low < 0 else min(word.high, high)
            carries.append(Term(0, word, range=(low, high) if low < 0 else None))
        return _Part(self.words.cut(total.word, self.size), 0, self.mask if low or high else total.high)

    def _splits(self, wide: list[Term]) -> bool:
        """Whether to use an instruction that adds a product's two limbs to two registers."""
        words, term = self.words, wide[0]
        return self._fit(wide) and bool(words.best("mul_limbs", *[term.x] * 4, limb=self.size))

    def _fit(self, wide: list[Term]) -> bool:
        """Whether all are products of two limbs, counted once or twice."""
        return all(own.y and own.place < 2 and own.high >> 2 * self.size == 0 for own in wide)

    def _wraps(self, wide: list[Term]) -> bool:
        """Whether to do without carries, since each would take a comparison."""
        words, factors = self.words, ((own, term.place) for term in wide for own in (term.x, term.y or term.x))
        has_room = self._fit(wide) and all(factor.high << place <= words.mask for factor, place in factors)
        return words.repertoire.compares and has_room and bool(words.best("mul", wide[0].x, wide[0].x))

    def _by_wrapping(self, products: list[Term], others: list[Term]) -> tuple[list[Term], list[Term]]:
        """With no carry at all. A factor that is moved to the top of its register gives a product's upper limb as the
        upper word. The lower words are added modulo a register, and are the sum of the lower limbs once the upper
        limbs are taken away."""
        words, spare, carries = self.words, self.words.bits - self.size, list[Term]()
        most = (1 << spare) - 2
        for group in (products[at : at + most] for at in range(0, len(products), most)):
            low = high = words.zero
            for term in group:
                assert term.y
                x, y = sorted((term.x, term.y), key=lambda word: (word.high > self.mask, word.op != "constant"))
                y = words.shift("shl", y, term.place)
                upper = words.do("mul", words.shift("shl", x, spare), y)[1]
                upper.high = term.high << term.place >> self.size
                if high.high + upper.high > words.mask - self.mask:
                    others, carries = [self._rest(low, high, most), *others], [*carries, Term(0, high)]
                    low = high = words.zero
                low, high = words.apply("add", low, words.apply("mul", x, y)), words.apply("add", high, upper)
            others, carries = [self._rest(low, high, len(group)), *others], [*carries, Term(0, high)]
        return others, carries

    def _rest(self, low: Word, high: Word, products: int) -> Term:
        rest = self.words.apply("sub", low, self.words.shift("shl", high, self.size))
        rest.high = min(rest.high, products * self.mask)
        return Term(0, rest)

    def _by_split_products(self, products: list[Term], others: list[Term]) -> tuple[list[Term], list[Term]]:
        words, carries = self.words, list[Term]()
        low, high = others.pop(0).x if others and not others[0].y and not others[0].place else words.zero, words.zero
        for term in (product for product in products for _ in range(1 + product.place)):
            if low.high + self.mask > words.mask:
                low = self._carried(_Part(low, 0, low.high), carries).word
            if high.high + (term.high >> self.size) > words.mask - self.mask:
                carries, high = [*carries, Term(0, high)], words.zero
            highs = low.high + self.mask, high.high + (term.high >> self.size)
            low, high = words.do("mul_limbs", term.x, term.y or term.x, low, high, limb=self.size)
            low.high, high.high = highs
        return [Term(0, low), *others], [*carries, Term(0, high)]
