"""Counts the gates of a finished sweep's points."""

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


def of_points(sweep: Sweep, jobs: int, say: Callable[[str], None]) -> dict[Point, SetCost]:
    """Of those that have instructions and a result. There are none without Yosys."""
    kinds: dict[Hashable, list[Point]] = {}
    for point in sweep.points:
        if point.choices["ext"].value and isinstance(sweep.outcomes[point], Measured):
            kinds.setdefault(_hardware(point), []).append(point)
    costs, failures, at = dict[Point, SetCost](), dict[str, None](), functools.cache(Definition.at)

    def count(point: Point, _: object) -> SetCost | None:
        core = sweep.study.core_of(point)
        return hardware.of_set(core, [at(own, core.architecture.word) for own in point.choices["ext"].value], say=say)

    def keep(points: list[Point], cost: SetCost | Failure | None) -> None:
        if isinstance(cost, Failure):
            failures[cost.reason] = None
        elif cost:
            costs.update(dict.fromkeys(points, cost))

    if not kinds or not synthesis.yosys_version():
        return costs
    quiet_until = time.monotonic() + _SECONDS_OF_QUIET
    with Threads(jobs) as workers:
        for points in kinds.values():
            workers.submit(functools.partial(count, points[0]), functools.partial(keep, points))
        while workers.busy:
            workers.wait()
            if time.monotonic() > quiet_until:
                quiet_until = math.inf
                say("Counting gates with Yosys")
    for reason in failures:
        say(f"warning: {reason}")
    return costs
