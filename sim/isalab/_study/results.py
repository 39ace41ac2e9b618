"""A sweep's results as plain rows, and `results.csv`. Every table and plot is made from these alone."""

import csv
import graphlib
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

WORKLOAD = "workload."
SEED = "seed"
BACKEND = "backend"
NO_EXTENSION = "none"
TIME_SPEEDUP = "time_speedup"
POINT = "point"
ADDED_GATES = "added_gates"
CAUSE = "cycles."
REGION = "region."
REGION_COUNTS = ("calls", "cycles", "instructions")
DECIMALS = 6
COLUMNS: dict[str, type] = {
    "cycles": int,
    "instructions": int,
    "ipc": float,
    "speedup": float,
    "verified": bool,
    "variant": str,
    "binary": str,
    "status": str,
    "reason": str,
    "milliseconds": float,
    "flash_bytes": int,
    "ram_bytes": int,
    "chosen_by_trial": str,
    "instruction_ratio": float,
    "ipc_ratio": float,
    "gates": int,
    "depth": int,
}
"""Those that follow the keys. Causes and regions come next, and then `ABOUT`."""
ABOUT = ("axes", "baseline", "set")
"""The same in every row, so that any part of the file still says what it is."""
COSTS: dict[str, type] = {ADDED_GATES: int, "code_bytes": int, "stack_bytes": int, "energy_nj": float}
LAST_COLUMNS: dict[str, type] = {"exit_code": int, TIME_SPEEDUP: float, "output_differs": bool, POINT: int, **COSTS}
"""Files of release 0.1 end before these. Any new one goes behind them, so that no other column moves."""
CAUSES = ("useful", "unit_busy", "branch", "icache", "dcache", "window_full")
# A spreadsheet takes a cell that starts with one of these for a formula. The last is the mark that says it is not.
FORMULA = tuple("=+-@\t\r\n'")

Row: TypeAlias = dict[str, Any]
Keys: TypeAlias = tuple[str, ...]
"""An axis: one key, or several that are tied."""
Selection: TypeAlias = dict[str, list[str]]
"""The labels that each key may have."""


def figure_names(units: Iterable[str], regions: Iterable[str]) -> list[str]:
    """The columns that hold numbers."""
    own = [name for name, kind in COLUMNS.items() if kind in (int, float)] + [TIME_SPEEDUP, *COSTS]
    own += [CAUSE + cause for cause in (*CAUSES, *(f"wait_{unit}" for unit in units))]
    return own + [f"{REGION}{region}.{count}" for region in regions for count in REGION_COUNTS]


def type_of(column: str) -> type:
    return int if column.startswith((CAUSE, REGION)) else COLUMNS.get(column) or LAST_COLUMNS.get(column, str)


def step_of(row: Mapping[str, str], axis: Keys) -> str:
    labels = [row[key] for key in axis]
    return labels[0] if len(set(labels)) == 1 else "/".join(labels)


def has_other_clock(row: Row) -> bool:
    """Than its baseline."""
    return bool(row.get("speedup") and row.get("milliseconds")) and row.get(TIME_SPEEDUP) != row["speedup"]


def assignments(text: str) -> dict[str, str]:
    return dict(re.findall(r"([^=; ]+)=(.*?)(?:; |$)", text))


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, str):
            return "'" * value.startswith(FORMULA) + value.replace("\r", "\n")
        return (
            f"{value:.{DECIMALS}f}"
            if isinstance(value, float)
            else str(value).lower()
            if isinstance(value, bool)
            else value
        )

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, line) for line in lines)
    return text.getvalue()


@dataclass(frozen=True, eq=False)
class Results:
    columns: Sequence[str]
    rows: Sequence[Row]
    """A cell is None where the file's is empty, but for text."""

    @cached_property
    def keys(self) -> list[str]:
        """The columns that say which point a row is."""
        return list(self.columns[: self.columns.index("cycles")])

    @cached_property
    def axes(self) -> list[Keys]:
        """In the study's order, without the seed."""
        tied = [tuple(axis.split(",")) for axis in self.rows[0].get("axes", "").split()]
        axes = [axis for axis in (tuple(key for key in axis if key in self.keys) for axis in tied) if axis]
        known = {"workload", SEED, *(key for axis in axes for key in axis)}
        return axes + [(key,) for key in self.keys if key not in known and len({row[key] for row in self.rows}) > 1]

    @cached_property
    def baseline(self) -> Mapping[str, str]:
        return assignments(self.rows[0].get("baseline", ""))

    @property
    def causes(self) -> list[str]:
        return [column for column in self.columns if column.startswith(CAUSE)]

    def has(self, column: str) -> bool:
        return any(row.get(column) for row in self.rows)

    @cached_property
    def clocks_differ(self) -> bool:
        """Between any row and its baseline."""
        return any(map(has_other_clock, self.rows))

    def steps_met(self, axis: Keys) -> list[str]:
        return list(dict.fromkeys(step_of(row, axis) for row in self.rows))

    def steps_in_order(self, axes: Sequence[Keys]) -> dict[Keys, list[str] | None]:
        """As the rows run through them, the last axis fastest, even where some are left out. None if they do not."""
        points = [[step_of(row, axis) for axis in axes] for row in self.rows]
        earlier: list[dict[str, dict[str, None]]] = [{point[at]: {} for point in points} for at in range(len(axes))]
        for before, after in itertools.pairwise(points):
            if (at := next((at for at in range(len(axes)) if before[at] != after[at]), None)) is not None:
                earlier[at][after[at]][before[at]] = None

        def ordered(graph: dict[str, dict[str, None]]) -> list[str] | None:
            try:
                return list(graphlib.TopologicalSorter(graph).static_order())
            except graphlib.CycleError:
                return None

        return dict(zip(axes, map(ordered, earlier), strict=True))

    def as_csv(self) -> str:
        return csv_text([self.columns]) + csv_text((row[column] for column in self.columns) for row in self.rows)
