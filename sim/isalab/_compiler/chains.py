"""Plans a sum as chains of additions with carry: which terms each chain takes.

A chain goes on as long as a carry may come out. So the order matters: a chain is short if it soon meets the top of
the sum so far, or a word with room, such as a product's upper half. A beam search finds a good order from the terms'
ranges alone.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_BEAM = 6
_MAX_SEARCHED = 48
# What each word that the sum has to keep open costs, against an addition.
_OPEN_WORD = 0.02


class Addend(NamedTuple):
    place: int
    high: int
    is_product: bool


class Shape(NamedTuple):
    addends: tuple[Addend, ...]
    bits: int
    words: int
    """How many are wanted."""
    bound: int
    parks: bool
    """Whether a product has to be moved aside before the next is made."""
    reach: int
    """How far above the lowest term that is left a chain may start. Further saves additions, and costs registers."""


class _State(NamedTuple):
    waste: float
    """The instructions that add no term."""
    highs: tuple[int, ...]
    bound: int
    taken: tuple[int, ...]
    """For each place, how many of its words and how many of its products."""
    chains: tuple[tuple[int, ...], ...]


class _Planner:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.mask = shape, (1 << shape.bits) - 1
        self.queues: list[list[int]] = [[] for _ in range(2 * shape.words)]
        for at, addend in enumerate(shape.addends):
            self.queues[2 * addend.place + addend.is_product].append(at)
        self.has_products = any(self.queues[1::2])

    def chain(self, state: _State, start: int, products: int, words_first: bool) -> _State | None:
        """From `start`, with at most so many products."""
        shape, mask, queues = self.shape, self.mask, self.queues
        waste, highs, bound, taken = state.waste, list(state.highs), state.bound, list(state.taken)
        chain, carry, upper, made = list[int](), 0, 0, 0
        for place in range(start, shape.words):
            high, upper = upper, 0
            if not high:
                if chain and not carry and (highs[place] or self.has_products):
                    break
                open_ = [
                    q
                    for q in (2 * place, 2 * place + 1)
                    if taken[q] < len(queues[q]) and (q % 2 == 0 or made < products)
                ]
                if open_:
                    queue = open_[0 if words_first or chain else -1]
                    chain.append(queues[queue][taken[queue]])
                    taken[queue] += 1
                    addend = shape.addends[chain[-1]]
                    high, upper = min(addend.high, mask), addend.high >> shape.bits
                    bound = min(bound + (addend.high << place * shape.bits), shape.bound)
                    made += addend.is_product
                    waste += shape.parks and addend.is_product and (made > 1 or not highs[place + 1 :][:1] > [0])
                elif not carry:
                    break
            if carry and not (high and highs[place]):
                waste += 1 if high or highs[place] else 2
            total, limit = highs[place] + high + carry, bound >> place * shape.bits
            carry, highs[place] = int(min(total, limit) > mask), min(total, limit, mask)
        return _State(waste, tuple(highs), bound, tuple(taken), (*state.chains, tuple(chain))) if chain else None

    def lowest(self, state: _State) -> int:
        return next((q // 2 for q, queue in enumerate(self.queues) if state.taken[q] < len(queue)), self.shape.words)

    def moves(self, state: _State, searches: bool) -> Iterator[_State | None]:
        lowest = self.lowest(state)
        if not searches:
            yield self.chain(state, lowest, 1 if self.shape.parks else 4, True)
            return
        for start in range(lowest, min(lowest + self.shape.reach + 1, self.shape.words)):
            for products in (1, 2, 4)[: 1 + self.shape.reach] if self.has_products else (0,):
                yield self.chain(state, start, products, True)
                if all(state.taken[q] < len(self.queues[q]) for q in (2 * start, 2 * start + 1)):
                    yield self.chain(state, start, products, False)

    def rank(self, state: _State) -> float:
        return state.waste + _OPEN_WORD * sum(map(bool, state.highs[self.lowest(state) :]))


def has_choice(shape: Shape) -> bool:
    """Whether it is worth a search."""
    places = {addend.place for addend in shape.addends if addend.is_product}
    is_tall = max(Counter(addend.place for addend in shape.addends).values(), default=0) > 2
    return len(shape.addends) <= _MAX_SEARCHED and (len(places) > 1 or (is_tall and not places))


@functools.lru_cache(maxsize=4096)
def plan(shape: Shape) -> Sequence[Sequence[int]]:
    """For each chain, the indices of its addends, the lowest first."""
    planner, total = _Planner(shape), len(shape.addends)
    searches = has_choice(shape)
    # By how many addends they have taken.
    states: list[dict[tuple[int, ...], _State]] = [{} for _ in range(total + 1)]
    states[0][()] = _State(0.0, (0,) * shape.words, 0, (0,) * len(planner.queues), ())
    for reached in states[:-1]:
        for state in sorted(reached.values(), key=planner.rank)[:_BEAM]:
            for after in filter(None, planner.moves(state, searches)):
                rivals = states[sum(after.taken)]
                if after.taken not in rivals or after.waste < rivals[after.taken].waste:
                    rivals[after.taken] = after
    return min(states[-1].values(), key=lambda state: state.waste).chains
