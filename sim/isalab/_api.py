"""The public functions. Each imports what it needs when it is called, so that `import isalab` takes no time."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from isalab._base.errors import InputError

if TYPE_CHECKING:
    import polars

    from isalab._cores.core import Setting
    from isalab._study.results import Results
    from isalab._study.study import Study

Name: TypeAlias = str | os.PathLike[str]
_MAX_INSTRUCTIONS = 1 << 62
_MAX_JOBS = 1024


@dataclass(frozen=True, kw_only=True)
class Run:
    """One program on one core. The fields are those of `isalab run --json`."""

    cycles: int
    instructions: int
    ipc: float
    milliseconds: float | None
    verified: bool | None
    exit_code: int
    stdout: str = field(repr=False)
    cycles_by_cause: dict[str, int] = field(repr=False)
    regions: dict[str, dict[str, int]] = field(repr=False)
    custom_instructions: dict[str, int] = field(repr=False)
    micro_operations: dict[str, int] = field(repr=False)
    events: dict[str, int] = field(repr=False)
    footprint: dict[str, int] | None = field(repr=False)
    variant: dict[str, str | int | bool] = field(repr=False)
    binary: str = field(repr=False)
    matched: list[dict[str, Any]] = field(repr=False, default_factory=list)
    unused: dict[str, str] = field(repr=False, default_factory=dict)
    energy_nj: float | None = field(repr=False, default=None)


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A set of instructions. The fields are those of a proposal in `isalab discover --json`."""

    ext: list[str]
    cycles: int
    speedup: float
    gates: int | None
    gates_alone: int | None = field(repr=False)
    files: list[str] = field(repr=False)
    targets: list[dict[str, Any]] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """The proposals come fastest first. After Ctrl-C it is not `complete`."""

    baseline_cycles: int
    proposals: list[Proposal]
    complete: bool
    baseline: list[dict[str, Any]] = field(repr=False)


def _text(argument: str, name: object) -> str:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{argument}: must be a name or a path, not {name!r:.60}")
    # A path is never taken for the name of something that comes with isalab.
    return name if isinstance(name, str) else os.path.join(os.curdir, name)  # noqa: PTH118


def _texts(argument: str, names: Name | Iterable[Name]) -> list[str]:
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [_text(argument, name) for name in ([names] if is_one else names)]  # type: ignore[union-attr]


def _count(argument: str, value: int | None, most: int) -> int | None:
    if value is not None and (type(value) is not int or not 1 <= value <= most):
        raise InputError(f"{argument}: must be a whole number from 1 to {most}, not {value!r:.60}")
    return value


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)


def _overrides(settings: Mapping[str, Any] | None) -> dict[str, "Setting"]:
    from isalab._base.files import Document, as_toml
    from isalab._cores.core import parse_setting

    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings: must be a dictionary of core keys, not {settings!r:.60}")
    document = Document.of(Path("settings"), as_toml(settings or {}))
    given = document.flat(document.data).items()
    return {key: parse_setting(key, value, f"settings: {key}", overrides=True) for key, value in given}


def _study(study: Name | Mapping[str, Any], backend: str | None = None) -> "Study":
    from isalab._study.study import Study

    return Study(study if isinstance(study, Mapping) else _text("study", study), backend and _text("backend", backend))


def _formats(formats: str | Iterable[str] | None) -> list[str]:
    from isalab._report.folder import chosen_formats

    return chosen_formats(None if formats is None else _texts("formats", formats))


def _frame(results: "Results") -> "polars.DataFrame":
    import polars

    from isalab._study.results import type_of

    def column(name: str) -> polars.Series:
        cells, kind = [row[name] for row in results.rows], type_of(name)
        if name in results.keys[3:] and all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            cells, kind = [*map(int, cells)], int
        return polars.Series(
            name, cells, {int: polars.Int64, float: polars.Float64, bool: polars.Boolean, str: polars.String}[kind]
        )

    return polars.DataFrame([column(name) for name in results.columns])


def run(
    target: Name,
    *,
    core: Name = "xscale",
    ext: Name | Iterable[Name] = (),
    settings: Mapping[str, Any] | None = None,
    regions: str | Iterable[str] = (),
    max_instructions: int | None = None,
    backend: str = "native",
) -> Run:
    """Simulates one program on one core, as `isalab run` does.

    `settings` are core keys, as in `{"pipeline.width": 2}`, and `regions` are functions to time. Raises `InputError`
    for bad input, and `RunError` for a guest fault, a limit reached or a wrong answer.
    """
    from isalab._peers import backends
    from isalab._peers.prepared import Prepared
    from isalab._run.simulate import Options

    overrides = _overrides(settings)
    options = Options.of(
        _count("max_instructions", max_instructions, _MAX_INSTRUCTIONS), False, _texts("regions", regions)
    )
    names = _text("target", target), _text("core", core), _texts("ext", ext)
    ready = Prepared.of(*names, overrides, options, backends.named(_text("backend", backend)))
    _warn(ready.warnings)
    result = ready.measure(options)
    _warn(result.warnings)
    found = result.as_json()
    return Run(**{entry.name: found[entry.name] for entry in fields(Run)})


def sweep(
    study: Name | Mapping[str, Any],
    *,
    out: Name | None = None,
    formats: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
    max_instructions: int | None = None,
    progress: bool = True,
    backend: str | None = None,
) -> "polars.DataFrame":
    """Runs a study, as `isalab sweep` does, and gives the rows and columns of `results.csv`.

    `study` is a name, a file, or a dictionary with a study file's keys. Files are written only if `out` names a folder.
    A point that fails raises nothing: its row has the status `failed`, and there is a warning.
    """
    from isalab._report.folder import Folder
    from isalab._report.progress import progress as shown
    from isalab._study.conduct import Conductor

    heard: list[str] = []

    def say(message: str) -> None:
        if message.startswith("warning: "):
            heard.append(message.removeprefix("warning: "))
        elif progress:
            print(message, file=sys.stderr, flush=True)

    if not isinstance(scheduler, str | None):
        raise InputError(
            f"scheduler: must be an address, such as a cluster's `scheduler_address`, not {scheduler!r:.60}"
        )
    read, wanted = _study(study, backend), _formats(formats)
    limit = _count("max_instructions", max_instructions, _MAX_INSTRUCTIONS)
    conductor = Conductor(read, say, _count("jobs", jobs, _MAX_JOBS), not cache, scheduler, limit)
    _warn(read.warnings)
    if folder := None if out is None else Folder(Path(_text("out", out)), read, wanted, say, jobs):
        folder.check()
    finished = conductor.run(shown(read.name) if progress else contextlib.nullcontext(lambda done, total: None))
    if folder:
        folder.keep(finished.results, finished.sources)
        folder.publish(folder.layout(finished.results))
    if failed := [row["reason"] for row in finished.results.rows if row["status"] == "failed"]:
        heard.append(f"{len(failed)} of {len(finished.results.rows)} points failed; the first: {failed[0]}")
    _warn([*finished.warnings, *heard])
    return _frame(finished.results)


def discover(
    targets: Name | Iterable[Name],
    *,
    core: Name = "xscale",
    ext: Name | Iterable[Name] = (),
    settings: Mapping[str, Any] | None = None,
    count: int = 4,
    max_gates: int | None = None,
    out: Name | None = None,
    max_instructions: int | None = None,
    progress: bool = True,
) -> Discovery:
    """Proposes instructions for one or several programs and measures them, as `isalab discover` does.

    Their files are written to `out`, or else to a folder under `out/`.
    """
    from isalab._discover.discovery import Question
    from isalab._report import discovery as report
    from isalab._report.progress import progress as shown

    def say(message: str) -> None:
        if progress:
            print(message, file=sys.stderr, flush=True)

    for argument, value in (("count", count), ("max_gates", max_gates or 0)):
        if type(value) is not int:
            raise InputError(f"{argument}: must be a whole number, not {value!r:.60}")
    names = _texts("targets", targets), _text("core", core), _texts("ext", ext)
    limit, heard = _count("max_instructions", max_instructions, _MAX_INSTRUCTIONS), list[str]()
    question = Question(*names, _overrides(settings), None if out is None else Path(_text("out", out)), limit)
    bar = shown("discover", "steps") if progress else contextlib.nullcontext(lambda done, total: None)
    found = question.answer(count, max_gates, say, bar)
    report.write(found, heard.append)
    _warn([*found.warnings, *heard, *["the search was interrupted"] * (not found.is_complete)])
    given = found.as_json()
    given["proposals"] = [Proposal(**own) for own in given["proposals"]]
    return Discovery(**{entry.name: given[entry.name] for entry in fields(Discovery)})


def redraw(
    results: Name,
    *,
    study: Name | Mapping[str, Any] | None = None,
    out: Name | None = None,
    formats: str | Iterable[str] | None = None,
) -> "polars.DataFrame":
    """Makes the tables, plots and report of a `results.csv` without simulating, and gives its rows.

    They are those that `study` declares, or else the default ones. They go to `out`, or else beside the file.
    """
    from isalab._report.folder import Folder

    path, heard = Path(_text("results", results)), list[str]()
    place = path.parent if out is None else Path(_text("out", out))
    layout = Folder(place, None if study is None else _study(study), _formats(formats), heard.append).redraw(path)
    _warn(message.removeprefix("warning: ") for message in heard)
    return _frame(layout.results)
