"""A study's plots: the speedup at its first point, and IPC and speedup along each other axis."""

import io
import itertools
import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isalab._report.layout import Layout, step_label

# Okabe and Ito's colours, which stay apart for colour-blind readers; markers and hatches do so in grey.
_COLOURS = ("#7f7f7f", "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#f0e442")
_MARKERS = "osD^vP*X"
_DASHES = ("-", "--", "-.", ":")
_HATCHES = ("", "//", "..", "\\\\", "xx", "--", "oo", "++")
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "hatch.linewidth": 0.5,
}
_MAX_PANELS = 12


def _finish(figure: Figure, axes: Axes, layout: Layout, title: str) -> bytes:
    figure.suptitle(textwrap.fill(title, int(13 * figure.get_figwidth())), fontsize=10)
    handles = axes.get_legend_handles_labels()
    figure.legend(*handles, title=layout.name(layout.compared), loc="outside right center", frameon=False)
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=130, metadata={"Software": None})
    return data.getvalue()


def _bars(layout: Layout) -> bytes:
    workloads, series = list(layout.study.targets), layout.series
    figure = Figure(figsize=(min(16, max(6.4, 2 + 0.42 * len(workloads) * len(series))), 3.2), layout="constrained")
    axes, width = figure.subplots(), 0.85 / len(series)
    for step, label in enumerate(series):
        heights = [layout.at(workload, step).speedup or math.nan for workload in workloads]
        places = [at + (step - (len(series) - 1) / 2) * width for at in range(len(workloads))]
        look: dict[str, Any] = {
            "color": _COLOURS[step % len(_COLOURS)],
            "hatch": _HATCHES[step % len(_HATCHES)],
            "edgecolor": "white",
        }
        axes.bar_label(axes.bar(places, heights, width, label=label, **look), fmt="%.2f", fontsize=8, padding=1)
    axes.set_xticks(range(len(workloads)), [re.sub("[:,]", "\n", workload) for workload in workloads])
    axes.set_ylabel("speedup (times)")
    axes.margins(y=0.1)
    return _finish(figure, axes, layout, f"Speedup against {layout.baseline}, on {layout.setting()}")


def _lines(layout: Layout, index: int, figure_name: str) -> bytes:
    workloads, axis = list(layout.study.targets)[:_MAX_PANELS], layout.study.axes[index]
    columns = min(3, len(workloads))
    rows = math.ceil(len(workloads) / columns)
    figure = Figure(figsize=(1.8 + 3 * columns, 0.6 + 2.6 * rows), layout="constrained")
    steps = range(len(axis.steps))
    for panel, workload in enumerate(workloads, 1):
        axes = figure.add_subplot(rows, columns, panel)
        for series, label in enumerate(layout.series):
            values = [getattr(layout.at(workload, series, {index: step}), figure_name) or math.nan for step in steps]
            look: dict[str, Any] = {
                "marker": _MARKERS[series % len(_MARKERS)],
                "linestyle": _DASHES[series % len(_DASHES)],
            }
            axes.plot(steps, values, label=label, color=_COLOURS[series % len(_COLOURS)], fillstyle="none", **look)
        labels = [step_label(axis, step) for step in steps]
        crowded = sum(map(len, labels)) > 30
        axes.set_xticks(steps, labels, rotation=30 * crowded, ha="right" if crowded else "center")
        axes.set(title=workload, xlabel=layout.name(index))
        axes.set_ylabel("instructions per cycle" if figure_name == "ipc" else "speedup (times)")
        axes.margins(x=0.12)
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.grid(axis="y", alpha=0.3)
    what = "IPC" if figure_name == "ipc" else f"Speedup against {layout.baseline},"
    return _finish(figure, figure.axes[0], layout, f"{what} on {layout.setting([index])}")


def plots(layout: Layout) -> Iterator[tuple[str, bytes]]:
    """Each PNG file's name and content."""
    with matplotlib.rc_context(_STYLE):
        if layout.study.axes and any(row.speedup for row in layout.rows):
            yield "speedup.png", _bars(layout)
        for index, name in itertools.product(layout.others, ("ipc", "speedup")):
            if any(getattr(row, name) for row in layout.rows):
                yield f"{name}-by-{layout.study.axes[index].keys[0]}.png", _lines(layout, index, name)
