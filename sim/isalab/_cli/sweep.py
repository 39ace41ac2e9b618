"""`isalab sweep`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isalab._base.errors import RunError
from isalab._cli.common import LimitOption, NoMemoOption, make_folder, say, warn, write

if TYPE_CHECKING:
    from isalab._ext.synthesis import Cost
    from isalab._report.layout import Layout

_SECONDS_BETWEEN_LINES = 5


@contextlib.contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        last = -float("inf")

        def line(done: int, total: int) -> None:
            nonlocal last
            if done == total or time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                say(f"{name}: {done} of {total} points")

        yield line
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(escape(name))
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _costs(layout: "Layout") -> "dict[int, Cost]":
    """Of the instructions at each step of the compared axis. Several add up, as if they shared no gates."""
    from isalab._ext import synthesis

    costs: dict[int, Cost] = {}
    for step in range(len(layout.series)) if synthesis.yosys_version() else ():
        choices = layout.at(next(iter(layout.study.targets)), step).point.choices
        word, definitions = choices["core"].value.architecture.word, choices["ext"].value
        if definitions and any(layout.at(workload, step).speedup for workload in layout.study.targets):
            if not costs:
                say("Counting gates with Yosys, whose first run on a machine takes a minute")
            try:
                parts = [synthesis.cost(definition.at(word)) for definition in definitions]
            except RunError as error:
                warn([str(error)])
                continue
            costs[step] = synthesis.Cost(sum(part.gates for part in parts), max(part.depth for part in parts))
    return costs


def sweep(
    study: Annotated[str, typer.Argument(metavar="STUDY|FILE", help="One of `isalab list studies`, or a file.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the results go (default out/STUDY).")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Threads (default: every processor).")
    ] = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Use nothing from earlier runs, and keep nothing.")
    ] = False,
    max_instructions: LimitOption = None,
    no_memo: NoMemoOption = False,
) -> None:
    """Run every point of a study, print its tables, and write results.csv and plots.

    \b
    Example:
      isalab sweep demo --out out/demo
    """
    from isalab._base import cache
    from isalab._report import plots, table_file, terminal
    from isalab._report.layout import Layout
    from isalab._run.simulate import Options
    from isalab._study import sweep as sweeping
    from isalab._study.study import Study

    read = Study(study)
    warn(read.warnings)
    folder = out or Path("out", read.name)
    make_folder(folder)
    with cache.empty() if no_cache else contextlib.nullcontext():
        with _progress(read.name) as progress:
            rows = sweeping.sweep(read, jobs or sweeping.local_cores(), Options.of(max_instructions, no_memo), progress)
        write(folder / "results.csv", table_file.results_csv(read, rows))
        layout = Layout(read, rows)
        print(terminal.sweep_report(layout, _costs(layout)), flush=True)
    warn(sweeping.warnings(rows))
    drawn = dict(plots.plots(layout))
    for name, data in drawn.items():
        write(folder / name, data)
    say(f"Wrote results.csv and {len(drawn)} plot{'s' * (len(drawn) != 1)} to {folder}")
    if failed := sum(row.status == "failed" for row in rows):
        raise RunError(f"{failed} of {len(rows)} points failed")
