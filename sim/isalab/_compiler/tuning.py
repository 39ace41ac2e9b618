"""Finds the fastest of the ways to build one function."""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

from msgspec import Struct

from isalab._compiler.lowering import Allocated, Lowered
from isalab._compiler.selection import Selection
from isalab._compiler.words import UnfitError
from isalab._form.functions import Choices

SHORT = 500
"""In cycles. A function that takes longer gains too little from saving fewer registers."""
_CLOSE = 1.03
# The cycles that saving fewer registers may gain.
_SAVED = 20

Way: TypeAlias = dict[str, str | int | frozenset[str]]
"""The choices that are not the first. `without` names the custom instructions that it leaves out."""


@dataclass
class Attempt:
    choices: Choices
    selection: Selection
    lowered: Lowered | None = None
    allocated: Allocated | None = None


class Verdict(Struct, frozen=True):
    way: Way
    offered: dict[str, list[str | int]]
    """The choices that the best way has."""
    rivals: list[Way]
    """Of a short function: the other ways, one of which may have fewer registers to save."""
    fitted: set[str]
    """The custom instructions that fit any way."""
    failure: str | None = None
    """Why there is no way."""


class Tuning:
    """`cycles` is None where code cannot be timed. The first way that can be built is then the best."""

    def __init__(self, build: Callable[[Way], Attempt], cycles: Callable[[Attempt], float] | None) -> None:
        self._build, self._time = build, cycles
        self._tried: dict[frozenset[tuple[str, Hashable]], tuple[float, Attempt | None]] = {}
        self._offered: dict[str, Sequence[Hashable]] = {}
        self._fitted, self._reasons = set[str](), list[str]()
        self.best: Way = {}

    def _try(self, way: Way) -> tuple[float, Attempt | None]:
        if (key := frozenset(way.items())) not in self._tried:
            try:
                own = self._build(way)
                self._fitted |= own.selection.fitted
                for name, options in own.choices.offered.items():
                    self._offered.setdefault(name, options)
                has_choice = way or own.selection.customs() or any(each[1:] for each in self._offered.values())
                self._tried[key] = self._time(own) if has_choice and self._time else 0, own
            except UnfitError as reason:
                self._tried[key] = math.inf, None
                self._reasons.append(str(reason))
                self._offered.setdefault("carried", ("state", "words"))
        return self._tried[key]

    def cycles(self, way: Way) -> float:
        return self._try(way)[0]

    def descend(self) -> None:
        """Varies each choice in turn."""
        cycles, close = self.cycles, list[Way]()
        for at in itertools.count():
            least, own = self._try(self.best)
            if at >= len(self._offered) or (self._time is None and least == 0):
                break
            name, options = list(self._offered.items())[at]
            others = (own.choices.offered.get(name, ()) if own else options)[1:]
            changes = [cast(Way, {name: option}) for option in others]
            varied = [self.best | change for change in changes]
            self.best = min([self.best, *varied], key=cycles)
            least, pairs = cycles(self.best), zip(changes, varied, strict=True)
            close += [change for change, way in pairs if least < cycles(way) < _CLOSE * least]
        # What lost narrowly may win together with a later choice.
        for change in close:
            self.best = min(self.best, self.best | change, key=cycles)

    def leave_out(self, has_state: Mapping[str, bool], in_software: Callable[[float], Way | None]) -> None:
        """Tries the custom instructions' absence, together and one by one. `in_software` gives the best way with none
        of them, if that may beat so many cycles."""
        least, own = self._try(self.best)
        used = sorted({name for name, _ in own.selection.customs()}) if own else []
        if used and (plain := in_software(least)) is not None:
            self.best = min(plain | {"without": frozenset(has_state)}, self.best, key=self.cycles)
        for name in used if len(used) > 1 and "without" not in self.best else ():
            if not has_state[name]:
                barred = cast(frozenset[str], self.best.get("without", frozenset())) | {name}
                self.best = min(self.best, self.best | {"without": barred}, key=self.cycles)

    def finalists(self) -> list[Attempt]:
        """The best, and then its rivals."""
        least, best = self._try(self.best)
        near = (own for cycles, own in self._tried.values() if own and cycles < min(SHORT, least + _SAVED))
        return [best, *(own for own in near if own is not best)] if best else []

    def verdict(self) -> Verdict:
        if not (finalists := self.finalists()):
            return Verdict({}, {}, [], set(), self._reasons[0])
        offered = {name: cast(list[str | int], list(own)) for name, own in finalists[0].choices.offered.items()}
        return Verdict(self.best, offered, [cast(Way, own.choices.made) for own in finalists[1:]], self._fitted)
