"""Runs the studies behind a page, and looks more closely at some of their points."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from isalab._base import cache
from isalab._base.errors import InputError, RunError, unknown
from isalab._base.library import STUDIES, is_path
from isalab._build.version import own_digest
from isalab._engine import Stop
from isalab._papers import findings
from isalab._papers.findings import Activities, Instructions, Leaks, Subject
from isalab._papers.sheet import Sheet
from isalab._report.progress import progress
from isalab._run.simulate import Options
from isalab._run.target import prepare
from isalab._study import rows
from isalab._study.results import Row
from isalab._study.store import Store
from isalab._study.study import Point, Study
from isalab._study.sweep import Sweep
from isalab._study.tasks import Failure, Method
from isalab._study.workers import Threads

T = TypeVar("T")


class Lab:
    """Each method that takes a sheet gives the points that match `where` and were not skipped, with what it found."""

    def __init__(self, folder: Path, jobs: int, say: Callable[[str], None]) -> None:
        self._folder, self._jobs, self._say = folder, jobs, say
        self._sweeps: dict[Sheet, Sweep] = {}

    def _find(self, study: str) -> str:
        own = {path.stem: path for path in sorted((self._folder / "studies").glob("*.toml"))}
        if is_path(study) or study in STUDIES.names() or study in own:
            return str(own.get(study) or STUDIES.find(study, self._folder))
        cause = unknown("study", study, [*own, *STUDIES.names()])
        raise InputError(f"{self._folder / 'studies' / study}.toml: is missing: {cause}")

    def sweep(self, study: str) -> Sheet:
        """One in the paper's `studies/`, one of isalab's, or a path from the paper's folder."""
        read = Study(self._find(study))
        if any(sheet.name == read.name for sheet in self._sweeps):
            raise InputError(f"{self._folder}: it has run a study named '{read.name}' already")
        store = Store(lambda warning: self._say(f"warning: {warning}"))
        sweep = Sweep(read, Method(regions=tuple(read.regions)), store)
        with Threads(self._jobs) as workers, progress(read.name) as report:
            sweep.run(workers, report)
        # Without gate counts, so that a page is the same whether or not Yosys is installed.
        results = rows.results(sweep, {})
        if bad := [row for row in results.rows if row["status"] != "skipped" and not row["verified"]]:
            reason = bad[0]["reason"] or "only a workload, or a manifest with an `output`, has an answer to check"
            raise RunError(f"{read.name}: {len(bad)} of {len(results.rows)} points are not verified: {reason}")
        self._sweeps[sheet := Sheet(read, results)] = sweep
        return sheet

    def instructions(self, sheet: Sheet, **where: object) -> list[tuple[Row, Instructions]]:
        return self._look(sheet, Subject.instructions, Instructions, where)

    def activities(self, sheet: Sheet, **where: object) -> list[tuple[Row, Activities]]:
        return self._look(sheet, Subject.activities, Activities, where)

    def leaks(self, sheet: Sheet, **where: object) -> list[tuple[Row, Leaks]]:
        return self._look(sheet, Subject.leaks, Leaks, where)

    def _look(
        self, sheet: Sheet, how: Callable[[Subject], T], kind: type[T], where: Mapping[str, object]
    ) -> list[tuple[Row, T]]:
        sweep, wanted = self._sweeps[sheet], sheet.measured(**where)
        points = zip(sweep.study.points(), sheet.points, strict=True)
        chosen = [(point, row) for point, row in points if row in wanted]
        found: dict[int, T] = {}
        if not chosen:
            raise sheet._lacking(where)

        def keep(index: int, outcome: bytes | Failure) -> None:
            if isinstance(outcome, Failure):
                raise RunError(f"{sheet.name}: {chosen[index][0].workload}: {outcome.reason}")
            found[index] = msgspec.json.decode(outcome, type=kind)

        with Threads(self._jobs) as workers, progress(f"{sheet.name}, {how.__name__}") as report:
            for index, (point, row) in enumerate(chosen):
                workers.submit(functools.partial(_look, sweep, point, row, how), functools.partial(keep, index))
            while workers.busy:
                workers.wait()
                report(len(found), len(chosen))
        return [(row, found[index]) for index, (_, row) in enumerate(chosen)]


def _look(sweep: Sweep, point: Point, row: Row, how: Callable[[Subject], object], stop: Stop) -> bytes:
    recipe = sweep.recipe(point)
    core = recipe.core.overridden({**sweep.study.settings, **point.settings})

    def make() -> bytes:
        program = prepare(recipe.label, recipe.target, recipe.core, recipe.definitions, Options(stop=stop))
        return msgspec.json.encode(how(Subject(recipe.target, program, recipe.core, core, row["cycles"], stop)))

    texts = [definition.document.text for definition in recipe.definitions]
    code = own_digest(), Path(findings.__file__).read_bytes(), texts
    return cache.cached("findings", (code, how.__name__, core.content, sorted(row.items())), make)
