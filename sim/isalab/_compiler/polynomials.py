"""Works out an exclusive-or of words and of products without carries."""

from collections import defaultdict
from functools import reduce

from isalab._compiler.sums import Settled, Sums
from isalab._compiler.terms import Term
from isalab._compiler.words import Word
from isalab._form.functions import Choices, Part


class Polynomials:
    def __init__(self, sums: Sums, keeps_funnels: bool) -> None:
        """`keeps_funnels`: whether both pieces of a shifted word stay together, for an instruction to join."""
        self.sums, self.words, self.size, self.keeps_funnels = sums, sums.words, sums.size, keeps_funnels

    def _in_state(self, terms: list[Term]) -> bool:
        words, product = self.words, next((term for term in terms if term.y), None)
        if not self.sums.accumulator.exists(True) or not (product or any(term.held for term in terms)):
            return False
        has_others = product and product.y and words.best("gf2_mul", product.x, product.y)
        return not has_others or words.part.choices.pick("sums", ("state", "columns")) == "state"

    def settle(self, terms: list[Term], count: int, wanted: int) -> Settled:
        words, size, accumulator = self.words, self.size, self.sums.accumulator
        terms = [term for term in self.sums.current(terms) if term.place < count * size]
        for offset in {term.place % size for term in terms if term.y} - {0}:
            group = [term for term in terms if term.y and term.place % size == offset]
            digits = self.settle([term.moved(-offset) for term in group], count, count)[0]
            terms = self.sums.current([term for term in terms if term not in group]) + self.sums.as_terms(
                digits, offset
            )
        in_state, rest = self._in_state(terms), list[Term]()
        terms = self.sums.current(terms, in_state)
        products = [term for term in terms if term.y or term.held]
        terms = [term for term in terms if not term.y and not term.held]
        if in_state:
            digits, rest = accumulator.settle(products, count, wanted, True)
            terms, products = self.sums.as_terms(digits) + terms, []
        # By place, and then by how far its words were shifted.
        pieces = defaultdict[int, dict[int, list[Word]]](dict)
        for term in terms:
            place, offset = divmod(term.place, size)
            for at, piece in enumerate(self.sums.pieces(term.x, offset) if offset else [term.x]):
                if piece.high:
                    pieces[place + at].setdefault(offset, []).append(words.cut(piece, size))
        columns = defaultdict[int, list[Word]](list)
        for place, by_offset in pieces.items():
            for offset, own in sorted(by_offset.items()):
                columns[place] += [self._total(own)] if offset and self.keeps_funnels else own
        for term in self._in_pairs(products, columns):
            self._multiply(term, columns[term.place // size], columns[term.place // size + 1])
        above = [
            Term((place - wanted) * size, self._total(columns[place]))
            for place in range(wanted, count)
            if columns[place]
        ]
        return [self._total(columns[place]) for place in range(wanted)], rest + above

    def _total(self, column: list[Word]) -> Word:
        return reduce(lambda total, word: self.words.apply("xor", total, word), column, self.words.zero)

    def _in_pairs(self, products: list[Term], columns: defaultdict[int, list[Word]]) -> list[Term]:
        """Where an instruction multiplies two words by two, it takes their products at once. Gives the others."""
        words, size, others = self.words, self.size, list[Term]()
        if not products[1:] or not words.repertoire.recipes("gf2_mul_pairs"):
            return products
        left = sorted(products, key=lambda term: term.place)
        while left:
            first = left.pop(0)
            next_up = [term for term in left if term.place == first.place + size]
            of_x = next((term for term in next_up if term.y is first.y), None)
            of_y = next((term for term in next_up if term.x is first.x and term is not of_x), None)
            both = [Term(first.place + 2 * size, of_x.x, of_y.y)] if of_x and of_y else []
            if both and both[0] not in left:
                of_y, both = None, []
            factors = (first.x, of_x.x if of_x else words.zero, first.y or words.zero, (of_y and of_y.y) or words.zero)
            if not (of_x or of_y) or not words.best("gf2_mul_pairs", *factors):
                others.append(first)
                continue
            for term in filter(None, (of_x, of_y, *both)):
                left.remove(term)
            results = words.do("gf2_mul_pairs", *factors, placed=False)
            for place, word in enumerate(results[: 3 + len(both)], first.place // size):
                columns[place].append(word)
        return others

    def _multiply(self, term: Term, column: list[Word], above: list[Word]) -> None:
        assert term.y
        words = self.words
        addends = [self._total(column), self._total(above)]
        options = [("gf2_mul", (term.x, term.y)), ("gf2_muladd", (term.x, term.y, *addends))]
        options += [("gf2_square", (term.x,))] * (term.x is term.y)

        def cost(option: tuple[str, tuple[Word, ...]]) -> float:
            found = words.best(option[0], *option[1])
            return (
                found[0] + (option[0] != "gf2_muladd") * sum(own is not words.zero for own in addends) if found else 1e9
            )

        part = words.part
        if not any(words.best(name, *inputs) for name, inputs in options):
            # A product may come from another part, and be settled in one that does without the instructions.
            words.part = Part(part.kernels, Choices())
        name, inputs = min(options, key=cost)
        halves, words.part = words.do(name, *inputs, placed=False), part
        for own, addend, half in zip((column, above), addends, halves, strict=True):
            own[:] = [half if name == "gf2_muladd" else words.apply("xor", addend, half)]
