"""Runs a study. Each program is built and executed once, and timed on all the cores of its points together."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Literal

from isalab._base.errors import InputError, IsalabError, UnsuitableError
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._run.simulate import Options
from isalab._run.target import Program, prepare
from isalab._study.study import WORKLOAD, Point, Study
from isalab._workloads.catalogue import Workload

# More cores than this in one run would leave each too little of the memo.
_MAX_CORES_IN_A_RUN = 128


@dataclass(frozen=True)
class Row:
    point: Point
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str = ""
    cycles: int | None = None
    instructions: int | None = None
    speedup: float | None = None
    milliseconds: float | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    verified: bool | None = None
    variant: str = ""
    chosen_by_trial: Sequence[str] = ()
    binary: str = ""
    warnings: Sequence[str] = ()

    @property
    def ipc(self) -> float | None:
        return self.instructions / self.cycles if self.cycles and self.instructions is not None else None


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _without_result(point: Point, error: IsalabError) -> Row:
    return Row(point, "skipped" if isinstance(error, UnsuitableError) else "failed", str(error))


def _program(study: Study, point: Point, options: Options) -> Program:
    target = study.targets[point.workload]
    for key, choice in point.choices.items():
        if key.startswith(WORKLOAD):
            name = key.removeprefix(WORKLOAD)
            if not isinstance(target, Workload) or not target.entry.own_name(name):
                raise UnsuitableError(f"{point.workload} has no parameter '{name}'")
            target = target.pinning(name, choice.value, study.folder)
    return prepare(point.workload, target, point.choices["core"].value, point.choices["ext"].value, options)


def _run(study: Study, points: Sequence[Point], options: Options) -> list[Row]:
    """The points share one program."""
    try:
        program = _program(study, points[0], options)
    except IsalabError as error:
        return [_without_result(point, error) for point in points]
    rows = []
    cores: dict[Point, Core] = {}
    for point in points:
        core = point.choices["core"].value.overridden({**study.settings, **point.settings})
        try:
            resolve.for_engine(core, program.executable.extensions)
            cores[point] = core
        except InputError as error:
            # Each value is valid by itself, so it is their combination that makes no sense.
            rows.append(Row(point, "skipped", error.args[0].removeprefix(f"{study.folder}{os.sep}")))
    try:
        results = program.measure(list(cores.values()), options) if cores else []
    except IsalabError as error:
        return rows + [_without_result(point, error) for point in cores]
    for point, result in zip(cores, results, strict=True):
        row = Row(point, cycles=result.measurement.cycles, instructions=result.measurement.instructions)
        row = replace(row, variant=program.variant_text, chosen_by_trial=program.chosen_by_trial, binary=program.binary)
        if footprint := result.measurement.footprint:
            row = replace(row, flash_bytes=footprint["flash"], ram_bytes=footprint["data"] + footprint["stack"])
        row = replace(row, milliseconds=result.milliseconds)
        rows.append(replace(row, verified=None if result.outputs is None else True, warnings=result.warnings))
    return rows


def _batches(study: Study, points: Sequence[Point], jobs: int) -> list[list[Point]]:
    programs: dict[object, list[Point]] = {}
    for point in points:
        key = (point.workload, *(choice.label for key, choice in point.choices.items() if study.is_software(key)))
        programs.setdefault(key, []).append(point)
    # With fewer programs than jobs, each is executed several times rather than leave a processor idle.
    shares = math.ceil(jobs / len(programs))
    sizes = ((group, min(_MAX_CORES_IN_A_RUN, math.ceil(len(group) / shares))) for group in programs.values())
    return [group[at : at + size] for group, size in sizes for at in range(0, len(group), size)]


def sweep(study: Study, jobs: int, options: Options, progress: Callable[[int, int], None]) -> list[Row]:
    """A row for each point, in the study's order. `progress` hears how many of how many are done."""
    points = list(study.points())
    rows: dict[tuple[str, tuple[int, ...]], Row] = {}
    progress(0, len(points))
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for done in as_completed(
                pool.submit(_run, study, batch, options) for batch in _batches(study, points, jobs)
            ):
                rows |= {(row.point.workload, row.point.position): row for row in done.result()}
                progress(len(rows), len(points))
        except BaseException:
            options.stop.request()
            pool.shutdown(cancel_futures=True)
            raise

    def with_speedup(point: Point) -> Row:
        row, baseline = rows[point.workload, point.position], rows[point.workload, study.baseline_of(point)]
        return replace(row, speedup=baseline.cycles / row.cycles) if row.cycles and baseline.cycles else row

    return [with_speedup(point) for point in points]


def warnings(rows: Sequence[Row]) -> list[str]:
    """Those that hold wherever they could: an instruction that one workload leaves to another is no surprise."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row.status == "ok":
            groups.setdefault(row.point.choices["ext"].label, []).append(row)
    found = (w for group in groups.values() for w in group[0].warnings if all(w in row.warnings for row in group))
    return list(dict.fromkeys(found))
