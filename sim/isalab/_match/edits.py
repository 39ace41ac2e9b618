"""What was decided for a user's program. The same sources and edits always give the same code."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

Slot: TypeAlias = tuple[int, int]
"""A function's parameter, or after those its result, and which word of it or of what it points to."""
Key: TypeAlias = tuple[str, str]
"""A unit, and a function in it."""


class Style(NamedTuple):
    is_eager: bool = True
    """Whether it also has the matches that seem to save nothing."""
    in_state: bool = False
    """Whether products are summed in an accumulator."""
    is_spaced: bool = False
    without: str | None = None


class Substitution(NamedTuple):
    """A function that computes a kernel operation on words of `bits`."""

    key: Key
    operation: str
    bits: int
    inputs: Sequence[Slot]
    outputs: Mapping[Slot, int]
    """Which of the operation's outputs goes to each."""
    line: str | None
    """Where it stands in the source, as `file:line`."""


class Hints(NamedTuple):
    """For the optimiser, in one unit."""

    lines: Collection[str]
    """As `file:line`. Their loops are left as they would be with intrinsics."""
    inlined: Collection[str]


class Edits(NamedTuple):
    substitutions: Sequence[Substitution] = ()
    hints: Mapping[str, Hints] = {}
    styles: Mapping[Key, Style] = {}
    measured: Sequence[str] = ()
    """Functions whose calls have to stay when a unit is optimised again."""
