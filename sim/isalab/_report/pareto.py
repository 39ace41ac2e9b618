"""The Pareto front of a figure against a cost, with a label at each point."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

_GAP, _LETTER, _LINE = 4.5, 0.58, 1.2
"""A label's distance from its point, in points, and the size of a letter, in parts of the type's size."""
_RINGS = 5
_FAR = 3 * _GAP


class Mark(NamedTuple):
    cost: float
    value: float
    label: str


def front(marks: Iterable[Mark], more_is_better: bool) -> list[Mark]:
    """Those that no other beats in one respect and equals in the other, the cheapest first."""
    sign, kept = 1 if more_is_better else -1, list[Mark]()
    for mark in sorted(marks, key=lambda mark: (mark.cost, -sign * mark.value)):
        if not kept or sign * mark.value > sign * kept[-1].value or mark[:2] == kept[-1][:2]:
            kept.append(mark)
    return kept


def _places(width: float, height: float) -> Iterator[tuple[float, float]]:
    """For a label's lower left corner, from its point, the best first."""
    for ring in range(_RINGS):
        ups = (_GAP / 2 + ring * height, -_GAP / 2 - (ring + 1) * height)
        yield from ((x, y) for gap in (_GAP, _FAR) for y in ups for x in (gap, -gap - width))


def _distance(box: Bbox, spot: tuple[float, float]) -> float:
    x, y = spot
    return math.hypot(max(box.x0 - x, 0, x - box.x1), max(box.y0 - y, 0, y - box.y1))


def _has_leader(box: Bbox, spot: tuple[float, float]) -> bool:
    return _distance(box, spot) > 1.5 * _GAP


def _doubt(box: Bbox, own: tuple[float, float], spots: Iterable[tuple[float, float]]) -> int:
    """A label that is nearer to another point is taken for that one's, above all without a line to its own."""
    is_astray = any(_distance(box, spot) < _distance(box, own) for spot in spots)
    return is_astray * (1 if _has_leader(box, own) else 2)


def label(axes: Axes, marks: Sequence[Mark], best: Sequence[Mark], size: tuple[float, float], type_size: float) -> None:
    """`size` is about that which the panel will have, in points. A label that finds no room is left out, unless its
    point is on the front; the front's are placed first."""
    to_panel = axes.transScale + axes.transLimits

    def at(cost: float, value: float) -> tuple[float, float]:
        x, y = to_panel.transform((cost, value))
        return x * size[0], y * size[1]

    spots = {mark: at(mark.cost, mark.value) for mark in marks}
    taken = [Bbox.from_bounds(x - 2, y - 2, 4, 4) for x, y in spots.values()]
    corners = [*(spots[mark] for mark in best), (size[0], spots[best[-1]][1])]
    for (x, y), (next_x, next_y) in itertools.pairwise(corners):
        taken += [Bbox([[x, y], [next_x, y]]), Bbox([[next_x, min(y, next_y)], [next_x, max(y, next_y)]])]
    for mark in dict.fromkeys([*best, *marks]):
        (x, y), lines = spots[mark], mark.label.split("\n")
        width, height = _LETTER * type_size * max(map(len, lines)), _LINE * type_size * len(lines)
        boxes = [Bbox.from_bounds(x + dx, y + dy, width, height) for dx, dy in _places(width, height)]
        inside = [box for box in boxes if box.x0 >= 0 and box.x1 <= size[0] and box.y0 >= 0 and box.y1 <= size[1]]
        box = min(inside or boxes, key=lambda box: (box.count_overlaps(taken), _doubt(box, (x, y), spots.values())))
        if mark not in best and box.count_overlaps(taken):
            continue
        taken.append(box.padded(2, 0))
        is_left, is_below = box.x0 < x, box.y0 < y
        offset = ((box.x1 if is_left else box.x0) - x, (box.y1 if is_below else box.y0) - y)
        leader = {"arrowstyle": "-", "linewidth": 0.3, "color": "#777777", "shrinkA": 0, "shrinkB": 2}
        axes.annotate(
            mark.label,
            (mark.cost, mark.value),
            offset,
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="top" if is_below else "bottom",
            size=type_size,
            color="black" if mark in best else "#555555",
            arrowprops=leader | {"relpos": (is_left, is_below)} if _has_leader(box, (x, y)) else None,
        ).set_in_layout(False)
