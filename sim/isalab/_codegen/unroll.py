"""Unrolls loops as far as a budget allows, which leaves straight runs of statements inside the loops that remain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from isalab._codegen.statements import Index, Loop, Statement, bound

# How many passes of an inner loop go into one of the loop that remains: with known bounds, and without.
_KNOWN_STEP = 16
_UNKNOWN_STEP = 8


@dataclass(frozen=True)
class Scope:
    """`header { body }` in C."""

    header: str
    body: tuple["Piece", ...]


Run: TypeAlias = list[Statement]
Piece: TypeAlias = Run | Scope | str


def _steps(loop: Loop, values: Mapping[str, Index]) -> range | None:
    start, stop = bound(loop.start, values), bound(loop.stop, values)
    return None if start is None or stop is None else range(start, stop)


def _flat(items: Sequence[Statement | Loop], values: Mapping[str, Index], budget: int) -> Run | None:
    run: Run = []
    for item in items:
        if isinstance(item, Statement):
            run.append(item.where(values))
            continue
        if (steps := _steps(item, values)) is None:
            return None
        for step in steps:
            inner = _flat(item.body, {**values, item.variable: Index(step)}, budget)
            if inner is None or len(run) + len(inner) > budget:
                return None
            run += inner
    return run


def _rolled(loop: Loop, budget: int) -> Iterator[Piece]:
    i, steps = loop.variable, _steps(loop, {})
    statements = [item for item in loop.body if isinstance(item, Statement)]
    most = min(_UNKNOWN_STEP if steps is None else _KNOWN_STEP, budget // len(loop.body))
    if len(statements) < len(loop.body) or most < 2:
        yield Scope(f"for (int {i} = {loop.start}; {i} < {loop.stop}; {i}++)", tuple(unroll(loop.body, budget)))
        return

    def passes(first: Index, count: int) -> Run:
        return [statement.where({i: first.plus(Index(ahead))}) for ahead in range(count) for statement in statements]

    step, here = 1 << most.bit_length() - 1, Index(0, ((i, 1),))
    if steps is not None:
        stop = steps.stop - len(steps) % step
        yield Scope(f"for (int {i} = {steps.start}; {i} < {stop}; {i} += {step})", (passes(here, step),))
        yield passes(Index(stop), len(steps) % step)
        return
    pieces: list[Piece] = [f"int {i} = {loop.start};"]
    pieces.append(Scope(f"for (; {i} + {step} <= {loop.stop}; {i} += {step})", (passes(here, step),)))
    while step := step // 2:
        advance = [f"{i} += {step};"] if step > 1 else []
        pieces.append(Scope(f"if ({i} + {step} <= {loop.stop})", (passes(here, step), *advance)))
    yield Scope("", tuple(pieces))


def unroll(items: Sequence[Statement | Loop], budget: int) -> list[Piece]:
    """A loop disappears if it makes at most `budget` statements."""
    pieces: list[Piece] = []
    for item in items:
        flat = _flat([item], {}, budget)
        for piece in _rolled(item, budget) if flat is None and isinstance(item, Loop) else [flat or []]:
            if isinstance(piece, list) and pieces and isinstance(pieces[-1], list):
                pieces[-1] += piece
            elif piece:
                pieces.append(piece)
    return pieces


def runs(pieces: Sequence[Piece]) -> Iterator[Run]:
    for piece in pieces:
        if isinstance(piece, Scope):
            yield from runs(piece.body)
        elif isinstance(piece, list):
            yield piece
