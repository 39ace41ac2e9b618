import collections
import gc
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass

import hypothesis
import pytest

from isalab._base import YOUNG_OBJECTS
from isalab._cli.main import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """One cache for the whole run, which its workers inherit: the one that ISALAB_TEST_CACHE names, or an empty one."""
    if given := os.environ.get("ISALAB_TEST_CACHE"):
        os.environ["ISALAB_CACHE"] = given
    elif not hasattr(config, "workerinput"):
        folder = os.environ["ISALAB_CACHE"] = tempfile.mkdtemp(prefix="isalab-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sampled(n)`, every n-th case is quick and the others are long."""
    seen = collections.Counter()
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            if seen[item.function] % sampled.args[0]:
                item.add_marker("long")
            seen[item.function] += 1
    # As in the command: generating code makes many objects, and hardly any cycles.
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


def pytest_sessionfinish():
    """pytest ends with several searches for garbage, which would go through all that the compiler has kept."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_helpers(request, monkeypatch):
    """The tests keep every processor busy, so a process that fills the cache beside one would only repeat its work."""
    if not request.node.get_closest_marker("helped"):
        monkeypatch.setattr("isalab._base.processes.filling_the_cache", lambda *_, **__: None)
        monkeypatch.setattr("isalab._study.ahead._MAX_HELPERS", 0)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. An exception that would give a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["isalab", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Outcome(exit_.value.code or 0, *capsys.readouterr())

    return run
