"""The engine's functions, in the types of `_boundary`."""

import functools
from collections.abc import Sequence

from msgspec.json import Decoder, decode, encode

from isalab import _engine
from isalab._base import cache
from isalab._boundary import AllocatedBlock, Code, Facts, Formula, KeyPlace, Match, Routine, Snapshot, Target

_ALLOCATION = Decoder(list[AllocatedBlock] | None)
# In tries.
_LONG_SEARCH = 500


@functools.cache
def facts(architecture: str) -> Facts:
    return decode(_engine.facts(architecture), type=Facts)


def code(compiled: bytes) -> Code:
    """Of an object file."""
    return decode(_engine.code(compiled), type=Code)


def encoding_flaw(architecture: str, encoding: Match, size: int) -> str | None:
    """Why a custom instruction of `size` bytes cannot have these bits, if it cannot."""
    return _engine.encoding_flaw(architecture, encode(encoding), size)


def evaluate(formula: Formula, rows: Sequence[Sequence[int]]) -> list[list[int]]:
    return _engine.evaluate(encode(formula), [list(row) for row in rows])


def step(architecture: str, words: Sequence[int], before: Snapshot) -> Snapshot:
    return decode(_engine.step(architecture, list(words), encode(before)), type=Snapshot)


def key_places(toml: str) -> list[KeyPlace]:
    return decode(_engine.key_places(toml), type=list[KeyPlace])


def allocate(target: Target, routine: Routine, version: str) -> list[AllocatedBlock] | None:
    """None if the registers are too few. A long search is kept, for this `version` of the engine."""
    given = encode(target), encode(routine)
    search = functools.partial(_engine.allocate, *given)
    is_long = routine.budget >= _LONG_SEARCH
    data = cache.cached("searches", cache.digest(version, *given), search, gives_way=False) if is_long else search()
    blocks: list[AllocatedBlock] | None = _ALLOCATION.decode(data)
    return blocks
