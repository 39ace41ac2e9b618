"""What was written against release 0.1 still works, and what was stored with it still opens."""

import contextlib
import json
import shutil
import sqlite3

import pytest

import isalab
import released
from isalab._study.store import Store
from support import ROOT
from sweeping import counts, rows_of

RELEASE = ROOT / "tests" / "release-0.1"
RESULTS = rows_of(RELEASE / "out" / "results.csv")


@pytest.fixture
def files(tmp_path):
    return shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("part", released.PARTS)
def test_nothing_has_gone_from_the_interface(part):
    promised = json.loads((RELEASE / "interface.json").read_text())[part]
    assert len(promised) > 40
    assert sorted({*promised} - {*released.PARTS[part]()}) == []


@pytest.mark.parametrize("row", rows_of(RELEASE / "programs" / "expected.csv"), ids=lambda row: row["core"])
def test_an_elf_file_with_a_custom_instruction_takes_the_same_cycles(row):
    core, ext = RELEASE / "cores" / row["core"], RELEASE / "instructions" / row["ext"]
    run = isalab.run(RELEASE / "programs" / row["program"], core=core, ext=ext)
    names = ("exit_code", "stdout", "instructions", "cycles")
    assert [str(getattr(run, name)) for name in names] == [row[name] for name in names]
    assert run.custom_instructions == {"clmul": 10}


def test_instruction_files_still_serve_their_kernel_operations(cli):
    own = [RELEASE / "instructions" / f"{name}.toml" for name in ("clmul", "maddu")]
    checked = cli("ext", "check", *own, "--core", "xscale")
    assert (checked.status, "gf2_mul binding" in checked.out, "acc_mac binding" in checked.out) == (0, True, True)


def test_a_study_gives_the_same_points_columns_and_tables_in_its_old_folder(cli, files):
    outcome = cli("sweep", "study.toml", "--out", "out", "--formats", "csv,svg")
    assert (outcome.status, list(files.rglob("*.kept-*"))) == (0, [])
    rows, keys = rows_of(files / "out" / "results.csv"), list(RESULTS[0])[:5]
    assert list(rows[0])[: len(RESULTS[0])] == list(RESULTS[0])
    same = [*keys, "status", "verified", "axes", "baseline", "set", "region.mac.calls"]
    assert [[row[name] for name in same] for row in rows] == [[row[name] for name in same] for row in RESULTS]
    for table in (RELEASE / "out" / "tables").iterdir():
        assert list(rows_of(files / "out" / "tables" / table.name)[0]) == list(rows_of(table)[0])
    assert (files / "out" / "latency.svg").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_results_file_gives_the_tables_that_it_gave(files, has_manifest):
    if not has_manifest:
        (files / "out" / "manifest.json").unlink()
    frame = isalab.redraw(files / "out" / "results.csv", study=files / "study.toml", out=files / "new", formats="csv")
    assert (frame.columns, frame["cycles"].to_list()) == (list(RESULTS[0]), [int(row["cycles"]) for row in RESULTS])
    for table in (RELEASE / "out" / "tables").iterdir():
        assert (files / "new" / "tables" / table.name).read_text() == table.read_text()


def test_a_store_opens_whole_and_its_wrong_result_is_not_served(cli, files, monkeypatch):
    monkeypatch.setenv("ISALAB_CACHE", str(files))
    with contextlib.closing(sqlite3.connect(files / "results.sqlite")) as database:
        entries = {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM entries")}
    # Both points of same-name/study.toml were given the first one's cycles.
    assert [entry.get("cycles") for entry in entries.values()].count(10_219) == 2
    outcome = cli("sweep", "same-name/only-set.toml", "--out", "new", "--formats", "csv")
    (row,) = rows_of(files / "new" / "results.csv")
    assert int(row["cycles"]) == isalab.run(row["workload"], settings={"memory.latency": 10}).cycles
    assert (counts(outcome.err), "warning" in outcome.err) == ((1, 0), False)
    assert Store(pytest.fail).get(entries) == entries
