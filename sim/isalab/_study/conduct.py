"""A study from its start to its rows, as the command line and the Python API both run it."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isalab._base import cache
from isalab._base.output import sha256
from isalab._base.processes import local_cores
from isalab._build.version import own_digest
from isalab._study import ahead, rows
from isalab._study.gates import Gates
from isalab._study.results import Results
from isalab._study.store import Store
from isalab._study.study import Study
from isalab._study.sweep import Forecast, Sweep
from isalab._study.tasks import Method
from isalab._study.workers import Threads


@dataclass(frozen=True)
class Finished:
    results: Results
    warnings: list[str]
    sources: dict[str, Any]
    """For the manifest."""


def _hashes(files: Iterable[tuple[str, Path, str | bytes]]) -> dict[str, str]:
    """Under each file's name, or under its path where files of one name differ."""
    hashed = [(name, path, sha256(content)) for name, path, content in files]
    counts = Counter(name for name, _ in {(name, sha) for name, _, sha in hashed})
    return {name if counts[name] == 1 else str(path): sha for name, path, sha in hashed}


def _sources(sweep: Sweep) -> dict[str, Any]:
    """Hashes of all that went in."""
    study = sweep.study
    cores = {choice.label: choice.value.settings for choice in study.choices_of("core")}
    definitions = [definition for choice in study.choices_of("ext") for definition in choice.value]
    return {
        "code": own_digest(),
        "study": study.content,
        "cores": {name: sha256(repr(sorted((k, s.value) for k, s in own.items()))) for name, own in cores.items()},
        "instructions": _hashes((d.name, d.document.path, d.document.text) for d in definitions),
        "curves": _hashes((path.name, path, data) for path, data in sweep.curves.items()),
        **({"peers": sweep.peers} if sweep.peers else {}),
        "binaries": sorted({description.sha256 for description in sweep.descriptions.values()}),
    }


@dataclass(frozen=True)
class Conductor:
    study: Study
    say: Callable[[str], None]
    jobs: int | None = None
    no_cache: bool = False
    scheduler: str | None = None
    max_instructions: int | None = None
    no_memo: bool = False

    def _cache(self) -> AbstractContextManager[None]:
        return cache.empty() if self.no_cache else contextlib.nullcontext()

    def _sweep(self) -> Sweep:
        method = Method(self.max_instructions, self.no_memo, tuple(self.study.regions))
        return Sweep(self.study, method, Store(lambda warning: self.say(f"warning: {warning}")))

    def _workers(self, jobs: int) -> Threads:
        if self.scheduler is None:
            return Threads(jobs)
        from isalab._study.cluster import Cluster

        return Cluster(self.scheduler, jobs, self.no_cache, self.say)

    def forecast(self, progress: AbstractContextManager[Callable[[int, int], None]]) -> Forecast:
        with self._cache(), progress as report:
            report(0, self.study.span)
            return self._sweep().forecast(report)

    def run(self, progress: AbstractContextManager[Callable[[int, int], None]]) -> Finished:
        jobs = self.jobs or local_cores()
        with self._cache(), Threads(jobs) as synthesisers:
            with self._workers(jobs) as workers, progress as report:
                sweep = self._sweep()
                gates = Gates(sweep, synthesisers, self.say)
                if sweep.never_built and jobs > 1:
                    gates.start()
                with ahead.building(sweep.never_built * (self.scheduler is None), jobs) as start_if_due:

                    def between_tasks(done: int, total: int) -> None:
                        report(done, total)
                        start_if_due()

                    sweep.run(workers, between_tasks)
            self.say(f"{self.study.name}: {sweep.simulated} simulated, {sweep.stored} from the store")
            results = rows.results(sweep, gates.of_points())
        return Finished(results, list(rows.warnings(sweep, results)), _sources(sweep))
