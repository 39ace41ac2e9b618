"""Puts the rows of a results.csv back into the study's order. Tables hold an axis at its first value, so it matters."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from isalab._peers.backends import NATIVE
from isalab._study.results import BACKEND, NO_EXTENSION, POINT, SEED, Keys, Results, step_of

_USUALLY_FIRST = (NO_EXTENSION, "default", NATIVE)


def _usual_rank(step: str) -> tuple[bool, list[tuple[float, str]]]:
    """Numbers within it count by their size."""
    parts = re.split(r"(\d+(?:\.\d+)?)", step)
    ranks = [(float(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)]
    return not {*step.split("/")} & {*_USUALLY_FIRST}, ranks


def _guessed(results: Results, axis: Keys, seen: list[str] | None) -> list[str]:
    """The order in which the rows have its steps, unless that looks like the work of a sort."""
    usual, fixed = sorted(results.steps_met(axis), key=_usual_rank), results.baseline
    baseline = step_of(fixed, axis) if all(key in fixed for key in axis) else None
    # A study with no baseline of its own fixes every axis, at its first value.
    if baseline in usual and all(key in fixed for keys in results.axes if keys != (BACKEND,) for key in keys):
        usual = usual[::-1] if baseline == usual[-1] else sorted(usual, key=lambda step: step != baseline)
    is_credible = seen and (seen[0] == baseline if baseline in usual else axis == ("workload",) or seen != usual[::-1])
    return seen if seen and is_credible else usual


def restored(results: Results, study: Mapping[Keys, Sequence[str]], warn: Callable[[str], None]) -> Results:
    """By the column `point`. A file without it goes by the `study`'s steps, as far as those are known."""
    if all(row.get(POINT) for row in results.rows):
        return replace(results, rows=sorted(results.rows, key=lambda row: row[POINT]))
    axes: list[Keys] = [("workload",), *results.axes, *[(SEED,)] * (SEED in results.keys)]
    seen = results.steps_in_order(axes)
    ranks, guesses, is_sorted = {}, [], False
    for axis in axes:
        steps = study.get(axis, ())
        if not {*steps} >= {*results.steps_met(axis)}:
            steps = _guessed(results, axis, seen[axis] if all(seen.values()) else None)
            guesses += [f"{','.join(axis)}={steps[0]}"] * (len(steps) > 1)
            is_sorted |= len(steps) > 1 and (steps != seen[axis] or not all(seen.values()))
        ranks[axis] = {step: rank for rank, step in enumerate(steps)}
    if is_sorted:
        cause = f"its rows seem to be sorted, and it has no column '{POINT}' to give the study's order"
        warn(f"{cause}; these were taken as the first values: {', '.join(guesses)}. Name the study to use its order")
    return replace(results, rows=sorted(results.rows, key=lambda row: [ranks[a][step_of(row, a)] for a in axes]))
