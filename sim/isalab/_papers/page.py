"""What is made of a paper: its page, claims, tables and figures, and the rows that they come from."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

import jinja2
from PIL import Image

from isalab._base.errors import RunError, unknown
from isalab._base.files import read_text
from isalab._papers import claims
from isalab._papers.claims import Claim, Paper, Value
from isalab._papers.sheet import Sheet
from isalab._report import plots
from isalab._report.layout import Figure, Layout
from isalab._report.table_file import FORMATS
from isalab._report.tables import Cell, Column, Table, tabulate
from isalab._study.results import Row
from isalab._study.views import COST_OF, Kind, PlotView

PAGE, CLAIMS, TEXT = "README.md", "claims.csv", "page.md.j2"


def _cell(value: Value | None, column: Column) -> Cell:
    is_text = isinstance(value, str) or (column.decimals is None and value is not None)
    return str(value) if is_text else Figure(cast(float | None, value))


def _check_name(name: str) -> None:
    """It becomes a file's."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise ValueError(f"the name {name!r:.60} must be of letters, digits, '.', '_' and '-'")


def _with_palette(png: bytes) -> bytes:
    """A third of the size, since figures are kept in the repository."""
    smaller = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller, "png")
    return smaller.getvalue()


def listed(items: Iterable[object]) -> str:
    *others, last = dict.fromkeys(map(str, items))
    return f"{', '.join(others)} and {last}" if others else last


def span(values: Iterable[float], decimals: int = 2, unit: str = "") -> str:
    numbers = sorted(values)
    return "\N{EN DASH}".join(dict.fromkeys(number(end, decimals) for end in (numbers[0], numbers[-1]))) + unit


def number(value: float, decimals: int = 0) -> str:
    return f"{round(value, decimals) + 0:,.{decimals}f}"


class Page:
    """A paper's script fills it, and the paper's template then places each table and figure."""

    def __init__(self, paper: Paper) -> None:
        self._paper, self.published = paper, paper.published
        self.measured: dict[str, Value | Mapping[str, Value]] = {}
        """Under the keys of the paper's claims."""
        self.facts: dict[str, Any] = {}
        """For the template."""
        self._tables: dict[str, Table] = {}
        self._plots: dict[str, tuple[Layout, PlotView]] = {}

    def declared(self, sheet: Sheet) -> None:
        """Adds the tables and plots of a study's file."""
        for view in sheet._study.views.tables or ():
            self._tables[view.name] = tabulate(sheet._layout, view)
        for plot in sheet._study.views.plots or ():
            self._plots[plot.name] = sheet._layout, plot

    def table(
        self,
        name: str,
        labels: Sequence[str],
        figures: Mapping[str, int | None],
        rows: Iterable[Sequence[Any]],
    ) -> None:
        """`figures` has the decimals of each column after the labels, or None for one of text. A cell may be None."""
        _check_name(name)
        columns = [*map(Column, labels), *(Column(heading, decimals) for heading, decimals in figures.items())]
        cells: list[list[Cell]] = []
        for row in rows:
            if len(row) != len(columns):
                raise ValueError(f"the table '{name}' has {len(columns)} columns, and a row of {len(row)} cells")
            cells.append([_cell(value, column) for value, column in zip(row, columns, strict=True)])
        self._tables[name] = Table(name, "", columns, cells, labels=len(labels))

    def plot(
        self,
        name: str,
        kind: Kind,
        records: Iterable[Row],
        *,
        value: str | Sequence[str],
        x: str,
        series: str | None = None,
        panels: str | None = None,
        title: str | None = None,
        share: bool = False,
    ) -> None:
        """Each record has a label under `x`, `series` and `panels`, and a figure under each `value`. For
        the kind `pareto` it also has its cost, under `added_gates`."""
        _check_name(name)
        records, values = list(records), [value] if isinstance(value, str) else value
        if kind not in get_args(Kind):
            raise ValueError(unknown("kind", kind, get_args(Kind)))
        if not records:
            raise self._wrong(f"the plot '{name}' has no record")
        if (cost := COST_OF.get(kind)) and cost in (x, series, panels):
            raise ValueError(f"the plot '{name}' reads '{cost}' by itself; `x` is the key of each point's label")
        for record, key in itertools.product(records, filter(None, (*values, x, series, panels, cost))):
            if key not in record:
                raise ValueError(f"in a record of the plot '{name}': {unknown('key', key, record)}")
        keys = [key for key in records[0] if key in (x, series, panels)]
        by, across = ([key] if key else [] for key in (series, panels))
        view = PlotView(name, kind, values, [x], by, across, title=title or name, share=share, width="page")
        self._plots[name] = Layout.of_records(records, keys), view

    def _wrong(self, cause: str) -> RunError:
        return RunError(f"{self._paper.name}: {cause}")

    def _files(self, judged: list[Claim], sheets: Sequence[Sheet], is_ours: bool) -> dict[str, str | bytes]:
        """By their paths within the folder."""
        files: dict[str, str | bytes] = {CLAIMS: claims.as_csv(judged)}
        files |= {f"data/{sheet.name}.csv": sheet._results.as_csv() for sheet in sheets}

        def table(name: str) -> str:
            if name not in self._tables:
                raise self._wrong(unknown("table", name, self._tables))
            files[f"tables/{name}.csv"] = FORMATS["csv"](self._tables[name])
            return FORMATS["md"](replace(self._tables[name], title=""))

        def figure(name: str, caller: Callable[[], str]) -> str:
            if name not in self._plots:
                raise self._wrong(unknown("plot", name, self._plots))
            if (drawing := plots.draw(*self._plots[name], ["png"])) is None:
                raise self._wrong(f"the plot '{name}' selects no point")
            files[f"{name}.png"] = _with_palette(drawing.files["png"])
            return f"![{drawing.caption}]({name}.png)\n\n*{' '.join(caller().split())}*\n"

        def check(is_supported: bool, finding: str) -> str:
            if not is_supported:
                raise self._wrong(f"its page says that {finding}, which the results do not support")
            return ""

        columns = [Column(name) for name in ("claim", "published", "measured", "tolerance", "verdict", "source")]
        cells = [[getattr(claim, column.heading) for column in columns] for claim in judged]
        context = {"table": table, "figure": figure, "check": check, "paper": self._paper, "sheets": sheets}
        context |= {"published": self.published, "is_ours": is_ours}
        context |= {"claims": FORMATS["md"](Table("claims", "", columns, cells, labels=0)), "measured": self.measured}
        context |= {"verdicts": Counter(claim.verdict for claim in judged)}
        text = _environment(self._paper.folder).get_template("frame.md.j2").render({**self.facts, **context})
        return files | {PAGE: re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"}


def _environment(folder: Path) -> jinja2.Environment:
    paths = {"frame.md.j2": Path(__file__).with_name("frame.md.j2"), TEXT: folder / TEXT}

    def source(name: str) -> tuple[str, str, None] | None:
        return (read_text(paths[name]), str(paths[name]), None) if name in paths else None

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(source),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"listed": listed, "span": span, "n": number}
    return environment
