"""A run's energy, from the figures in the user's core and instruction files. isalab has none of its own."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from isalab._cores.core import Core
from isalab._ext.definition import Definition

POWER, PER_OPERATION = "power_mw", "energy_pj"


class Energy(NamedTuple):
    parts: dict[str, float]
    """Nanojoules: under `power` those of the time that the run takes, and under each class those of its operations."""
    lack: str | None = None
    """Why the parts are not the whole."""

    @property
    def nanojoules(self) -> float | None:
        return sum(self.parts.values()) if self.parts and not self.lack else None

    @property
    def warnings(self) -> list[str]:
        return [f"there is no total of energy: {self.lack}"] if self.lack else []


def is_given(keys: Iterable[str], definitions: Iterable[Definition]) -> bool:
    """Whether a core with these keys, or one of these instructions, has any figure."""
    in_core = any(key.endswith((POWER, PER_OPERATION)) for key in keys)
    return in_core or any(definition.file.energy_pj is not None for definition in definitions)


def _lack_of_clock(core: Core) -> str | None:
    if not core.get("clock_mhz"):
        return f"{POWER} needs the core's clock_mhz"
    if core.settings["clock_mhz"].overrides and not core.settings[POWER].overrides:
        return f"clock_mhz is set anew, and {POWER} is for the clock in the core's file; set both"
    return None


def of(core: Core, definitions: Iterable[Definition], cycles: int, micro_operations: Mapping[str, int]) -> Energy:
    """A power stands for all the core's own classes, unless one of them has a figure too."""
    own = {name: core.get(f"classes.{name}.{PER_OPERATION}") for name in core.classes}
    figures = own | {f"ext_{definition.name}": definition.file.energy_pj for definition in definitions}
    parts, power = dict[str, float](), core.get(POWER)
    if power is not None:
        if lack := _lack_of_clock(core):
            return Energy({}, lack)
        # A milliwatt for a microsecond is a nanojoule.
        parts["power"] = power * cycles / core["clock_mhz"]
    if all(figure is None for figure in figures.values()):
        return Energy(parts)
    if not micro_operations:
        return Energy(parts, "this back end does not count the operations of each class")
    if power is not None and all(figure is None for figure in own.values()):
        micro_operations = {name: count for name, count in micro_operations.items() if name not in own}
    parts |= {name: n * figure / 1000 for name, n in micro_operations.items() if (figure := figures[name]) is not None}
    missing = [name for name in micro_operations if figures[name] is None]
    lack = f"{', '.join(missing)} ran, and {'have' if missing[1:] else 'has'} no {PER_OPERATION}"
    return Energy(parts, lack if missing else None)
