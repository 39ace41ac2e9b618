"""Counts the gates of a sweep's points."""

import functools
import math
import time
from collections.abc import Callable, Hashable

from isalab._cores import hardware
from isalab._cores.hardware import SetCost
from isalab._ext import synthesis
from isalab._ext.definition import Definition
from isalab._study.study import Point
from isalab._study.sweep import Sweep
from isalab._study.tasks import Failure, Measured
from isalab._study.workers import Threads

_SECONDS_OF_QUIET = 3


def _hardware(point: Point) -> Hashable:
    """Points that share it have the same gates."""
    settings = ((key, choice.identity) for key, choice in point.choices.items() if key.startswith(hardware.KEYS))
    return point.choices["core"].content, point.choices["ext"].content, *settings


class Gates:
    """There are no gates without Yosys."""

    def __init__(self, sweep: Sweep, workers: Threads, say: Callable[[str], None]) -> None:
        self._sweep, self._workers, self._say, self._at = sweep, workers, say, functools.cache(Definition.at)

    def _count(self, point: Point, _: object) -> SetCost | None:
        core = self._sweep.study.core_of(point)
        instructions = [self._at(own, core.architecture.word) for own in point.choices["ext"].value]
        return hardware.of_set(core, instructions, say=self._say)

    def start(self) -> None:
        """On one point of each set of instructions, for what that leaves in the cache. Yosys then runs beside the
        builds, which are mostly Python and so leave processors idle."""
        sets = {(own.choices["core"].content, own.choices["ext"].content): own for own in self._sweep.points}
        for point in (own for own in sets.values() if own.choices["ext"].value):
            self._workers.submit(functools.partial(self._count, point), lambda _: None)

    def of_points(self) -> dict[Point, SetCost]:
        """Of those that have instructions and a result, once the sweep has finished."""
        kinds: dict[Hashable, list[Point]] = {}
        for point in self._sweep.points:
            if point.choices["ext"].value and isinstance(self._sweep.outcomes[point], Measured):
                kinds.setdefault(_hardware(point), []).append(point)
        costs, failures = dict[Point, SetCost](), dict[str, None]()

        def keep(points: list[Point], cost: SetCost | Failure | None) -> None:
            if isinstance(cost, Failure):
                failures[cost.reason] = None
            elif cost:
                costs.update(dict.fromkeys(points, cost))

        for points in kinds.values() if kinds and synthesis.yosys_version() else ():
            self._workers.submit(functools.partial(self._count, points[0]), functools.partial(keep, points))
        quiet_until = time.monotonic() + _SECONDS_OF_QUIET
        while self._workers.busy:
            self._workers.wait()
            if time.monotonic() > quiet_until:
                quiet_until = math.inf
                self._say("Counting gates with Yosys")
        for reason in failures:
            self._say(f"warning: {reason}")
        return costs
