"""What a program would gain if one part of it took no time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isalab._compiler.operations import operations
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._explain.activities import OTHER
from isalab._explain.profile import Profile

_WAIT, _BUSY = "wait_", "unit_busy"
_IN_C = "kernel_"
"""Starts the name of a kernel operation's function."""


class Bound(NamedTuple):
    name: str
    cycles: int
    speedup: float | None
    """None for a part that is the whole."""


def _caused(profile: Profile, core: Core) -> Counter[int]:
    """The cycles by address, with each wait moved from the instruction that waits to the last one that can cause it."""
    classes = resolve.classes(core, profile.source.executable.extensions)
    is_in_order = core["pipeline.order"] == "in-order"
    cycles, last_on, blocking = Counter[int](), dict[str, int](), None
    function = None
    for address, line in profile.lines.items():
        if function != (function := line.frames[0].function):
            last_on, blocking = {}, None
        own = [classes[name] for name in profile.measured.classes[address]]
        on_own_units = dict.fromkeys((timing.unit for timing in own), address)
        # Out of order, the oldest instruction has all its operands, and waits only for its own result.
        culprits = last_on if is_in_order and len(own) == 1 else last_on | on_own_units
        for cause, count in line.causes.items():
            if cause == _BUSY:
                cycles[culprits.get(own[0].unit, address) if blocking is None else blocking] += count
            else:
                cycles[culprits.get(cause.removeprefix(_WAIT), address) if _WAIT in cause else address] += count
        last_on |= on_own_units
        blocking = address if any(rule.issue > 1 for rule in own[-1].cases) else None
    return cycles


def _by_operation(profile: Profile, core: Core) -> Counter[str]:
    cycles = Counter[str]()
    for address, count in _caused(profile, core).items():
        frames = profile.lines[address].frames
        in_c = (frame.function.removeprefix(_IN_C) for frame in frames if frame.function.startswith(_IN_C))
        cycles[profile.source.purpose(frames[0]) or next((n for n in in_c if n in operations()), OTHER)] += count
    return cycles


def _bounds(parts: Mapping[str, int], whole: int) -> list[Bound]:
    ordered = sorted(parts.items(), key=lambda part: (-part[1], part[0]))
    return [Bound(name, n, whole / (whole - n) if n < whole else None) for name, n in ordered if n]


def of(profile: Profile, core: Core) -> dict[str, list[Bound]]:
    """For each way of dividing the program, its parts, the largest first."""

    def divisions() -> Iterator[tuple[str, Mapping[str, int]]]:
        by_operation = _by_operation(profile, core) if profile.groups else {}
        yield "kernel_operations", {name: cycles for name, cycles in by_operation.items() if name != OTHER}
        for table in ("activities", "curve_activities"):
            yield table, {name: cost.cycles for name, cost in profile.groups.get(table, {}).items() if name != OTHER}
        functions = profile.labelled_functions
        yield "functions", {label: function.own.cycles for label, function in functions.items()}
        yield "functions_inclusive", {label: function.inclusive.cycles for label, function in functions.items()}

    return {name: _bounds(parts, profile.measured.cycles) for name, parts in divisions()}


def as_json(bounds: Mapping[str, list[Bound]]) -> dict[str, dict[str, dict[str, float | None]]]:
    return {
        division: {part.name: {"cycles": part.cycles, "speedup": part.speedup} for part in parts}
        for division, parts in bounds.items()
    }
