"""Abusharekh and Gaj's ranking (SPEED 2007, sections 4.2 and 4.3)."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

OVERALL = "overall"


def ranks(times: Mapping[str, Mapping[str, Sequence[float]]]) -> dict[str, dict[str, float]]:
    """From each contestant's times for each operation, one for each size, to its rank in each and `OVERALL`.

    A rank is how many times slower than the fastest it is, as a geometric mean over the sizes.
    """
    found: dict[str, dict[str, float]] = {}
    for name, operations in times.items():
        found[name] = {}
        for operation, own in operations.items():
            fastest = map(min, zip(*(other[operation] for other in times.values()), strict=True))
            found[name][operation] = geometric_mean(time / least for time, least in zip(own, fastest, strict=True))
        found[name][OVERALL] = geometric_mean(found[name].values())
    return dict(sorted(found.items(), key=lambda entry: entry[1][OVERALL]))
