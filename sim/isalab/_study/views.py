"""The tables and plots that a study declares."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from isalab._base.errors import unknown
from isalab._base.files import Document
from isalab._base.schema import Names, Schema
from isalab._study.results import ADDED_GATES, CAUSE, Keys, Selection

MAX_PANELS = 24
ANSWERS = ("split", "best", "break-even", "gates", "added-gates")
"""The names of the tables that are made whatever is declared."""

Kind: TypeAlias = Literal["bars", "lines", "heatmap", "stack", "gates", "pareto"]
COST_OF = {"gates": "gates", "pareto": ADDED_GATES}
"""The column that each of these kinds sets its values against."""


class _Entry(Schema):
    name: str
    title: str | None = None
    value: Annotated[Names, Field(min_length=1)] | None = None
    where: dict[str, Any] = Field(default={})


class TableEntry(_Entry):
    rows: Annotated[Names, Field(min_length=1)] = Field(default=["workload"])
    columns: Names = Field(default=[])
    mean: bool = True
    decimals: Annotated[int, Field(ge=0, le=6)] | None = None


class PlotEntry(_Entry):
    kind: Kind
    x: Annotated[Names, Field(min_length=1)] | None = None
    y: Names = Field(default=[])
    series: Names = Field(default=[])
    panels: Names | None = None
    log: bool = False
    share: bool = False
    width: Literal["column", "page"] | None = None


@dataclass(frozen=True)
class TableView:
    name: str
    values: Sequence[str]
    rows: Sequence[str]
    """Like `columns`, a key of each axis."""
    columns: Sequence[str] = ()
    where: Selection = field(default_factory=dict)
    title: str | None = None
    mean: bool = True
    decimals: int | None = None


@dataclass(frozen=True)
class PlotView:
    name: str
    kind: Kind
    values: Sequence[str]
    """Empty for a stack of all causes."""
    x: Sequence[str]
    series: Sequence[str] = ()
    """The rows of a heat map."""
    panels: Sequence[str] = ()
    where: Selection = field(default_factory=dict)
    title: str | None = None
    log: bool = False
    share: bool = False
    width: str | None = None


@dataclass(frozen=True)
class Views:
    """None asks for the defaults."""

    tables: Sequence[TableView] | None = None
    plots: Sequence[PlotView] | None = None

    def needs(self) -> Iterator[tuple[str, str]]:
        """Each one's name, with each column that it reads."""
        for table in self.tables or ():
            yield from ((table.name, column) for column in (*table.rows, *table.columns, *table.where, *table.values))
        for plot in self.plots or ():
            own = [COST_OF[plot.kind]] if plot.kind in COST_OF else [f"{CAUSE}useful"] * (not plot.values)
            columns = (*plot.x, *plot.series, *plot.panels, *plot.where, *plot.values, *own)
            yield from ((plot.name, column) for column in columns)


@dataclass(frozen=True)
class Reader:
    """Checks the entries against their study, so that a mistake shows before anything is simulated."""

    document: Document
    selection: Callable[[Mapping[str, Any], str], Selection]
    sizes: Mapping[Keys, int]
    figures: Sequence[str]

    def read(self, tables: Sequence[TableEntry] | None, plots: Sequence[PlotEntry] | None) -> Views:
        self._check_names("tables", tables or [], ANSWERS)
        self._check_names("plots", plots or [], ())
        return Views(
            None if tables is None else [self._table(entry, f"tables.{at}") for at, entry in enumerate(tables)],
            None if plots is None else [self._plot(entry, f"plots.{at}") for at, entry in enumerate(plots)],
        )

    def _check_names(self, key: str, entries: Sequence[_Entry], reserved: Sequence[str]) -> None:
        taken = set(reserved)
        for at, entry in enumerate(entries):
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", entry.name):
                cause = f"names a file, so it takes letters, digits, _, . and -, not {entry.name!r:.60}"
                raise self.document.error(f"{key}.{at}.name", cause)
            if entry.name.lower() in taken:
                raise self.document.error(f"{key}.{at}.name", f"there already is a '{entry.name}' among the {key}")
            taken.add(entry.name.lower())

    def _axis(self, written: str, where: str) -> Keys:
        for key in map(str.strip, written.split(",")):
            if not (found := [axis for axis in self.sizes if key in axis]):
                raise self.document.error(where, unknown("axis", key, (key for axis in self.sizes for key in axis)))
        return found[0]

    def _places(self, where: str, **places: Sequence[str]) -> dict[str, list[str]]:
        used: dict[Keys, str] = {}
        for place, keys in places.items():
            for key in keys:
                if (axis := self._axis(key, f"{where}.{place}")) in used:
                    raise self.document.error(f"{where}.{place}", f"'{key}' is already in `{used[axis]}`")
                used[axis] = place
        return {place: [axis[0] for axis in used if used[axis] == place] for place in places}

    def _where(self, entry: _Entry, where: str, places: Mapping[str, Sequence[str]]) -> Selection:
        selection = self.selection(entry.where, f"{where}.where")
        shown = {"workload", *(key for keys in places.values() for first in keys for key in self._axis(first, where))}
        for key, labels in selection.items():
            if len(labels) > 1 and key not in shown and any(key in axis for axis in self.sizes):
                cause = f"has {len(labels)} values, so it must also be in {' or '.join(f'`{p}`' for p in places)}"
                raise self.document.error(f"{where}.where.{key}", cause)
        return selection

    def _values(self, entry: _Entry, where: str) -> list[str]:
        for name in entry.value or []:
            if name not in self.figures:
                raise self.document.error(f"{where}.value", unknown("column", name, self.figures))
        return list(dict.fromkeys(entry.value or []))

    def _table(self, entry: TableEntry, where: str) -> TableView:
        places = self._places(where, rows=entry.rows, columns=entry.columns)
        values, selection = self._values(entry, where) or ["speedup"], self._where(entry, where, places)
        return TableView(
            entry.name, values, places["rows"], places["columns"], selection, entry.title, entry.mean, entry.decimals
        )

    def _check_kind(self, entry: PlotEntry, where: str) -> None:
        own = {"heatmap": ["y"], "stack": ["share"]}.get(entry.kind, ["series", "log"])
        for key in ("y", "series", "log", "share"):
            if getattr(entry, key) and key not in own:
                raise self.document.error(f"{where}.{key}", f"has no place in a plot of the kind '{entry.kind}'")
        for key in {"lines": "x", "heatmap": "xy"}.get(entry.kind, ""):
            if not getattr(entry, key):
                raise self.document.error(f"{where}.{key}", f"is missing; the kind '{entry.kind}' needs it")
        if entry.kind != "stack" and len(entry.value or []) > 1:
            raise self.document.error(f"{where}.value", "must be one column; only a stack takes several")

    def _check_stack(self, values: Sequence[str], shows_workload: bool, selection: Selection, where: str) -> None:
        for name in (name for name in values if not name.startswith(CAUSE) and not name.endswith(".cycles")):
            raise self.document.error(
                f"{where}.value", f"a stack is made of causes or of regions' cycles, not '{name}'"
            )
        if not shows_workload and (len(selection.get("workload", ())) or self.sizes["workload",]) > 1:
            cause = "geometric means do not add up, so a stack needs `workload` in `x` or `panels`"
            raise self.document.error(f"{where}.panels", cause)

    def _plot(self, entry: PlotEntry, where: str) -> PlotView:
        self._check_kind(entry, where)
        second = "y" if entry.kind == "heatmap" else "series"
        x, series = entry.x or ["ext" if entry.kind in COST_OF else "workload"], getattr(entry, second)
        panels = ["workload"] * ("workload" not in (*x, *series)) if entry.panels is None else entry.panels
        places = self._places(where, x=x, **{second: series}, panels=panels)
        selection, count = self._where(entry, where, places), 1
        for key in places["panels"]:
            count *= len(selection[key]) if key in selection else self.sizes[self._axis(key, where)]
        if count > MAX_PANELS:
            raise self.document.error(f"{where}.panels", f"there would be {count}, and the limit is {MAX_PANELS}")
        values = self._values(entry, where) or ([] if entry.kind == "stack" else ["speedup"])
        if entry.kind == "stack":
            self._check_stack(values, "workload" in (*places["x"], *places["panels"]), selection, where)
        shape = (places["x"], places[second], places["panels"], selection)
        return PlotView(entry.name, entry.kind, values, *shape, entry.title, entry.log, entry.share, entry.width)
