"""What `run` and `sweep` print."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

from isalab._ext.synthesis import Cost
from isalab._report import text
from isalab._report.layout import Layout, step_label
from isalab._run.target import Result
from isalab._study.sweep import Row

_MAX_GRID_ROWS = 64
_MAX_REASONS = 20


def run_report(result: Result) -> str:
    measured, program = result.measurement, result.program
    ext = "+".join(measured.custom_instructions)
    facts = [
        ("cycles", f"{measured.cycles:,}"),
        ("instructions", f"{measured.instructions:,}"),
        ("IPC", f"{measured.ipc:.3f}"),
    ]
    if clock := result.core.get("clock_mhz"):
        facts.append(("time", f"{result.milliseconds:,.3f} ms at {clock:g} MHz"))
    facts.append(("exit code", str(measured.exit_code)) if result.outputs is None else ("answer", "verified"))
    if used := measured.footprint:
        facts.append(("flash", f"{used['flash']:,} bytes"))
        facts.append(("peak RAM", f"{used['data'] + used['stack']:,} bytes, {used['stack']:,} of them stack"))
    if program.variant:
        facts.append(("algorithms", program.variant_text.replace(",", ", ")))
    if program.chosen_by_trial:
        facts.append(("chosen by trial", ", ".join(program.chosen_by_trial)))
    for name, count in measured.custom_instructions.items():
        served = [operation for operation, server in program.kernels.items() if server == name]
        facts.append((name, f"executed {count:,} times" + (f"; serves {', '.join(served)}" if served else "")))
    causes = sorted(((n, cause) for cause, n in measured.cycles_by_cause.items() if n), key=lambda pair: -pair[0])
    parts = [
        measured.stdout.removesuffix("\n"),
        f"{program.executable.label} on {result.core.name}{f' with {ext}' if ext else ''}",
        text.listing(facts),
        text.table(["cause", "cycles", "share"], [[c, f"{n:,}", f"{n / measured.cycles:.1%}"] for n, c in causes]),
    ]
    if measured.regions:
        columns = ("calls", "cycles", "instructions")
        rows = [[name, *(f"{region[column]:,}" for column in columns)] for name, region in measured.regions.items()]
        parts.append(text.table(["region", *columns], rows))
    return "\n\n".join(filter(None, parts))


def _figure(row: Row, name: str) -> str:
    value = getattr(row, name)
    if value is None:
        return "-" if row.status == "ok" else row.status
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _side_by_side(layout: Layout, title: str, figures: Mapping[str, str]) -> str:
    """`figures` are headings and the rows' attributes."""
    rows = [
        [workload if step == 0 else "", label, *(_figure(layout.at(workload, step), name) for name in figures.values())]
        for workload in layout.study.targets
        for step, label in enumerate(layout.series)
    ]
    header = ["workload", layout.name(layout.compared), *figures]
    return f"{text.paragraph(title)}\n\n{text.table(header, rows, left=(0, 1), labels=2)}"


def _headline(layout: Layout) -> str:
    figures = {"cycles": "cycles", "instructions": "instructions", "IPC": "ipc", "speedup": "speedup"}
    return _side_by_side(layout, f"On {layout.setting()}", figures)


def _on_a_chip(layout: Layout) -> str:
    point = layout.rows[0].point
    clock = point.choices["core"].value.overridden({**layout.study.settings, **point.settings}).get("clock_mhz")
    swept = layout.compared is not None and {"core", "clock_mhz"} & {*layout.study.axes[layout.compared].keys}
    title = f"Time{f' at {clock:g} MHz' if clock and not swept else ''}, and bytes of flash and of RAM at its peak"
    return _side_by_side(layout, title, {"ms": "milliseconds", "flash": "flash_bytes", "RAM": "ram_bytes"})


def _grids(layout: Layout) -> Iterator[str]:
    axes = layout.study.axes
    positions = list(
        itertools.islice(itertools.product(*(range(len(axes[i].steps)) for i in layout.others)), _MAX_GRID_ROWS + 1)
    )
    if len(positions) > _MAX_GRID_ROWS:
        yield "The other points are too many to print; results.csv has them."
        return
    header = [*map(layout.name, layout.others), *layout.series]
    for workload, (figure, title) in itertools.product(layout.study.targets, (("ipc", "IPC"), ("speedup", "Speedup"))):
        rows = []
        for position in positions:
            steps = dict(zip(layout.others, position, strict=True))
            # A label is repeated only where something to its left has changed.
            labels = [
                step_label(axes[i], step) * (not any(position[at + 1 :])) for at, (i, step) in enumerate(steps.items())
            ]
            rows.append(labels + [_figure(layout.at(workload, s, steps), figure) for s in range(len(layout.series))])
        count = len(layout.others)
        yield f"{title} of {workload}\n\n{text.table(header, rows, left=range(count), labels=count)}"


def _hardware(layout: Layout, costs: Mapping[int, Cost]) -> str:
    workloads = list(layout.study.targets)
    rows = [
        [
            layout.series[step],
            f"{cost.gates:,}",
            str(cost.depth),
            *(_figure(layout.at(w, step), "speedup") for w in workloads),
        ]
        for step, cost in costs.items()
    ]
    title = text.paragraph(f"Gates and logic depth by Yosys, and the speedup on {layout.setting()}")
    return f"{title}\n\n{text.table([layout.name(layout.compared), 'gates', 'depth', *workloads], rows)}"


def _without_results(layout: Layout) -> Iterator[str]:
    reasons = Counter((row.status, row.reason) for row in layout.rows if row.status != "ok")
    for (status, reason), count in sorted(reasons.items())[:_MAX_REASONS]:
        first, _, rest = reason.partition("\n")
        yield "\n".join(
            filter(None, [text.paragraph(f"{count} point{'s' * (count > 1)} {status}: {first}", "  ", ""), rest])
        )
    if len(reasons) > _MAX_REASONS:
        yield f"results.csv has {len(reasons) - _MAX_REASONS} more reasons."


def sweep_report(layout: Layout, costs: Mapping[int, Cost]) -> str:
    """`costs` are by step of the compared axis."""
    notes = [f"Speedup is against {layout.baseline}." if layout.study.axes else None, layout.comparison]
    if any(row.speedup and round(row.speedup, 2) < 1 and row.point.choices["ext"].value for row in layout.rows):
        notes.append(
            "Code uses an instruction wherever it serves, so a speedup below 1 says that it is better left unused."
        )
    parts = [_headline(layout), text.paragraph(" ".join(filter(None, notes)))]
    parts += [_on_a_chip(layout)] if any(row.flash_bytes for row in layout.rows) else []
    parts += [_hardware(layout, costs)] if costs else []
    parts += _grids(layout) if layout.others else []
    return "\n\n".join(filter(None, [*parts, "\n".join(_without_results(layout))]))
