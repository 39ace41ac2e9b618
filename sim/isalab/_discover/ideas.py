"""Merges the sites into instructions, and ranks those by what they are estimated to save."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from isalab._discover import drafts, spelling
from isalab._discover.cones import Site
from isalab._discover.drafts import Draft
from isalab._discover.latency import Costs
from isalab._discover.spelling import Text
from isalab._discover.terms import Term, parts
from isalab._ext.semantics import SemanticsError

# Both matchers try each value of so many bits of immediates.
_IMMEDIATE_BITS = 6
# Up to so many rows of constants, an immediate chooses among them, which is less hardware than taking any.
_FEW_ROWS, _MAX_ROWS = 4, 16
# An instruction with an immediate has to save so much more than one without.
_WORTH_IMMEDIATE = 1.1
# So many groups of sites are written out, and only the last few percent of one's saving may be left aside.
_GROUPS, _NEARLY_ALL = 150, 0.97
_MAX_FUNCTIONS = 3


@dataclass
class Idea:
    draft: Draft
    sites: list[Site]
    cycles: float

    def uses(self, taken: Collection[int] = ()) -> Iterator[Site]:
        """Those that do not overlap, with each other or with what is `taken`."""
        gone = set(taken)
        for site in self.sites:
            if site.saved > self.cycles and gone.isdisjoint(site.replaced):
                gone |= site.replaced
                yield site

    def saving(self, taken: Collection[int] = ()) -> float:
        """As a share of the programs' cycles, added up."""
        return math.fsum(site.runs * (site.saved - self.cycles) for site in self.uses(taken))


class _Holes(NamedTuple):
    """What stands in a skeleton's holes, for these rows of constants."""

    fillings: Sequence[int | Text]
    rows: Collection[tuple[int, ...]]
    bits: int = 0
    lines: Sequence[str] = ()


def _signed(value: int, word: int) -> int:
    return value - (1 << word) if 0 < (1 << word) - value <= 1 << word // 2 else value


def _linear(factor: int, offset: int, most: int) -> Text:
    scaled = "n" if abs(factor) == 1 else f"{abs(factor)} * n"
    ends, sign = (offset, offset + factor * most), "-" if min(factor, offset) < 0 else "+"
    high = max(ends) if min(ends) >= 0 else None
    if factor < 0:
        return Text(f"{offset} - {scaled}", "-", high)
    return Text(f"{scaled} {sign} {abs(offset)}", sign, high) if offset else Text(scaled, "*" * (factor > 1), high)


def _by_value(rows: Sequence[tuple[int, ...]], word: int) -> _Holes | None:
    """One immediate, if each constant that varies is a linear function of it."""
    columns = [[_signed(value, word) for value in column] for column in zip(*rows, strict=True)]
    varying = [column for column in columns if len(set(column)) > 1]
    first = min(varying, key=lambda column: max(column) - min(column))
    start = 0 if min(first) >= 0 and max(first) // math.gcd(*first) >> _IMMEDIATE_BITS == 0 else min(first)
    step = math.gcd(*(value - start for value in first))
    numbers = [(value - start) // step for value in first]
    low, high, bits = numbers.index(min(numbers)), numbers.index(max(numbers)), max(numbers).bit_length()
    fillings = list[int | Text]()
    for column, given in zip(columns, rows[0], strict=True):
        factor = (column[high] - column[low]) // (numbers[high] - numbers[low])
        offset = column[low] - factor * numbers[low]
        if bits > _IMMEDIATE_BITS or column != [offset + factor * n for n in numbers]:
            return None
        fillings.append(_linear(factor, offset, (1 << bits) - 1) if factor else given)
    return _Holes(fillings, rows, bits)


def _by_row(rows: Sequence[tuple[int, ...]], word: int) -> _Holes:
    """The immediate says which row."""
    rows, bits = sorted(rows), (len(rows) - 1).bit_length()
    padded, names = [*rows, *rows][: 1 << bits], dict[tuple[int, ...], Text]()
    fillings, lines = list[int | Text](), []
    for column in zip(*padded, strict=True):
        if len(set(column)) > 1 and column not in names:
            values, name = [_signed(value, word) for value in column], f"k{len(names) + 1}"
            names[column] = Text(name, "", max(values) if min(values) >= 0 else None)
            lines.append(f"{name} = [{', '.join(spelling.number(value).text for value in values)}][n]")
        fillings.append(names.get(column, column[0]))
    return _Holes(fillings, rows, bits, lines)


def _ways(sites: Sequence[Site], word: int) -> Iterator[_Holes]:
    """The constants that save most, and then an immediate for the others too."""
    weights = dict[tuple[int, ...], float]()
    for site in sites:
        weights[site.constants] = weights.get(site.constants, 0) + site.runs * site.saved
    rows, total = sorted(weights, key=lambda row: -weights[row]), math.fsum(weights.values())
    yield _Holes(rows[0], rows[:1])
    count = next(
        n for n in range(1, len(rows) + 1) if math.fsum(map(weights.__getitem__, rows[:n])) >= _NEARLY_ALL * total
    )
    if count > _FEW_ROWS and (own := _by_value(rows, word) or _by_value(rows[:count], word)):
        yield own
    if count > 1:
        yield _by_row(rows[: min(_MAX_ROWS, 1 << (count - 1).bit_length())], word)


def _idea(skeleton: Sequence[Term], holes: _Holes, sites: Sequence[Site], costs: Costs) -> Idea | None:
    """None if it cannot be written, as when a shift could be by less than 0."""
    inputs, outputs, lines = spelling.spelt(skeleton, holes.fillings, costs.word)
    lines, immediates = [*holes.lines, *lines], {"n": holes.bits} if holes.bits else {}
    words = spelling.name(skeleton), spelling.summary(skeleton, lines)
    draft = Draft(*words, [*sorted(inputs), *immediates], outputs, lines, costs.word, immediates)
    try:
        latency = costs.timing(draft.lowered[0]).latency
    except SemanticsError:
        return None
    served = [site for site in sites if site.constants in holes.rows]
    return Idea(draft, served, costs.cycles(*draft.registers, latency))


def _factors(site: Site) -> tuple[int, ...]:
    """These stay constants, since an immediate in their place would take a multiplier or a divider."""
    own = (term.operands[-1] for term in parts(site.skeleton) if term.op in ("mul", "udiv", "urem"))
    return tuple(site.constants[term.number] for term in own if term.op == "hole")


def ranked(sites: Sequence[Site], costs: Costs, is_open: Callable[[Draft], bool]) -> list[Idea]:
    """The best first. Each has a meaning of its own."""
    groups, merged = dict[object, list[Site]](), dict[object, Idea]()
    for site in sites:
        groups.setdefault((site.skeleton, _factors(site)), []).append(site)
    hopeful = sorted(groups.values(), key=lambda own: -math.fsum(site.runs * (site.saved - 1) for site in own))
    for group in hopeful[:_GROUPS]:
        written = (_idea(group[0].skeleton, holes, group, costs) for holes in _ways(group, costs.word))
        ideas = (own for own in written if own and is_open(own.draft))
        best = max(ideas, key=lambda own: own.saving() / _WORTH_IMMEDIATE ** bool(own.draft.immediates), default=None)
        if best and (first := merged.setdefault(best.draft.meaning, best)) is not best:
            first.sites += best.sites
    return sorted((own for own in merged.values() if own.saving() > 0), key=lambda own: -own.saving())


def varied(ideas: Sequence[Idea], rivals: int, others: int, least: float) -> list[Draft]:
    """The best few, which may be for the same places, and then the best for the places that those leave."""
    chosen = [own for own in ideas[:rivals] if own.saving() >= least]
    taken = {node for own in chosen[:1] for site in own.uses() for node in site.replaced}
    for _ in range(others):
        best = max(ideas, key=lambda own: own.saving(taken), default=None)
        if best and best.saving(taken) >= least:
            chosen += [best] * all(own is not best for own in chosen)
            taken.update(node for site in list(best.uses(taken)) for node in site.replaced)
    return list(map(_with_origin, chosen))


def _with_origin(idea: Idea) -> Draft:
    names = [name for name, _ in Counter(site.function for site in idea.uses()).most_common(_MAX_FUNCTIONS)]
    return replace(
        drafts.renamed(idea.draft),
        origin=f", for {', '.join(name.encode('unicode_escape').decode() for name in names)}",
    )
