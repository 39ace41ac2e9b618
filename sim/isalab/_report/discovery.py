"""What `isalab discover` prints, and the folder that it writes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from isalab._base.ledger import Ledger
from isalab._cores import resolve
from isalab._discover.discovery import STUDY, Findings, Proposed
from isalab._ext.encoding import Extensions
from isalab._report import text
from isalab._report.layout import Figure, Layout
from isalab._report.table_file import FORMATS, one_line
from isalab._report.tables import Cell, Column, Table
from isalab._study.results import ADDED_GATES
from isalab._study.views import PlotView

REPORT, PLOT = "report.md", "proposals"
_IMAGES = ("pdf", "svg", "png")
_MAX_FUNCTIONS = 3


def _has_gates(found: Findings) -> bool:
    return bool(found.proposals) and all(own.cost for own in found.proposals)


def _title(found: Findings) -> str:
    question = found.question
    what = (
        question.targets[0] if len(question.targets) == 1 else f"The geometric mean of {len(question.targets)} targets"
    )
    return f"{what} on {question.core.name}" + f" with {', '.join(own.name for own in question.base)}" * bool(
        question.base
    )


def _proposals(found: Findings) -> Table:
    figures = {"cycles": 0, "speedup": 2, "added gates": 0}
    rows: list[list[Cell]] = [
        [" + ".join(own.names), *map(Figure, (own.trial.cycles, found.speedup(own), own.gates))]
        for own in found.proposals
    ]
    rows.append(["none", *map(Figure, (found.baseline.cycles, 1, 0))])
    columns = [Column("instructions"), *(Column(*own) for own in figures.items())][: 3 + _has_gates(found)]
    return Table("proposals", _title(found), columns, [row[: len(columns)] for row in rows], labels=0)


def _targets(found: Findings, best: Proposed) -> Table:
    rows: list[list[Cell]] = [
        [target, *map(Figure, (before.cycles, own.cycles, before.cycles / own.cycles))]
        for target, before, own in zip(found.question.targets, found.baseline.runs, best.trial.runs, strict=True)
    ]
    columns = [Column("target"), Column("before", 0), Column("after", 0), Column("speedup", 2)]
    return Table("targets", "The cycles of each target, with the fastest proposal", columns, rows)


def _where(matches: Sequence[Mapping[str, Any]]) -> str:
    """The functions with the most places, and in a user's C the first line of each."""
    places, lines = Counter[str](), dict[str, str]()
    for own in matches:
        places[own["function"]] += own["places"]
        lines.setdefault(own["function"], "".join(f" from {line}" for line in own.get("lines", [])[:1]))
    rest = len(places) - _MAX_FUNCTIONS
    most = (f"{name} ({count}{lines[name]})" for name, count in places.most_common(_MAX_FUNCTIONS))
    return ", ".join(most) + f" and {rest} more" * (rest > 0)


def _instructions(found: Findings, proposals: Sequence[Proposed]) -> Table:
    """Each as it is used in the fastest proposal that has it."""
    rows, core = dict[str, list[Cell]](), found.question.core
    for proposal in proposals:
        classes = resolve.classes(core, Extensions.of(proposal.definitions, core.architecture))
        for own in (own for own in proposal.definitions if own.name not in rows):
            runs, rules = proposal.trial.runs, classes[f"ext_{own.name}"].cases
            matches = [match for run in runs for match in run.matched if match["instruction"] == own.name]
            figures = max(max(rule.result, rule.second) for rule in rules), sum(run.executed[own.name] for run in runs)
            rows[own.name] = [own.name, own.file.summary, *map(Figure, figures), _where(matches)]
    columns = [Column("instruction"), Column("summary"), Column("latency", 0), Column("executed", 0), Column("places")]
    return Table("instructions", "The instructions", columns, list(rows.values()))


def _printed(table: Table) -> str:
    rows = [[*map(one_line, row)] for row in table.texts(table.rows)]
    body = text.table([column.name for column in table.columns], rows, labels=len(table.columns))
    return f"{text.paragraph(one_line(table.title))}\n\n{body}"


def _nothing(found: Findings) -> str:
    verdict = (
        "no instruction was found that makes it faster" if found.is_complete else "nothing faster was measured yet"
    )
    return f"{_title(found)} takes {found.baseline.cycles:,.0f} cycles, and {verdict}."


def _tables(found: Findings) -> list[Table]:
    return [_proposals(found), *[_targets(found, found.proposals[0])] * (len(found.question.targets) > 1)]


def summary(found: Findings) -> str:
    if not found.proposals:
        return text.paragraph(one_line(_nothing(found)))
    used = _instructions(found, found.proposals[:1])
    entries = [
        (name, one_line(f"{about}. Latency {latency}; executed {runs} times" + f"; in {where}" * bool(where)))
        for name, about, latency, runs, where in used.texts(used.rows)
    ]
    return "\n\n".join([*map(_printed, _tables(found)), text.listing(entries)])


def _plot(found: Findings) -> dict[str, bytes]:
    """A proposal that extends another is labelled with what it adds."""
    from isalab._report import plots

    known = [own.names for own in found.proposals]
    records: list[dict[str, Any]] = [{"ext": "none", "speedup": 1.0, ADDED_GATES: 0}]
    for own in found.proposals[::-1]:
        is_clear = own.names[:-1] in known and all(other["ext"] != f"+ {own.names[-1]}" for other in records)
        label = f"+ {own.names[-1]}" if is_clear else " + ".join(own.names)
        records.append({"ext": label, "speedup": found.speedup(own), ADDED_GATES: own.gates})
    view = PlotView(
        PLOT, "pareto" if _has_gates(found) else "bars", ["speedup"], ["ext"], title=_title(found), width="page"
    )
    drawing = plots.draw(Layout.of_records(records, ["ext"]), view, _IMAGES)
    return {f"{PLOT}.{name}": data for name, data in drawing.files.items()} if drawing else {}


def _page(found: Findings, has_plot: bool) -> Iterator[str]:
    yield "# Proposed instructions\n"
    yield from ["The search was interrupted, and these are the sets that it had measured.\n"] * (not found.is_complete)
    yield from map(FORMATS["md"], _tables(found))
    yield from [f"![The speedup of each proposal]({PLOT}.png)\n"] * has_plot
    yield FORMATS["md"](_instructions(found, found.proposals))
    yield f"Latencies come from the depth of the logic. `isalab sweep {STUDY}` shows what others would give.\n"


def write(found: Findings, warn: Callable[[str], None]) -> None:
    """The instructions come first, since a plot takes a while. A plot of earlier proposals goes with them."""
    folder, files = Ledger(found.question.out, warn), found.files()
    reports = [STUDY, REPORT, *(f"{PLOT}.{name}" for name in _IMAGES)]
    folder.update(files, reports, strict=files)
    if found.proposals:
        images = _plot(found) if found.is_complete else {}
        folder.update({REPORT: "\n".join(_page(found, bool(images))), **images}, strict=reports)
