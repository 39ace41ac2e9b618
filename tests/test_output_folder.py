"""An output folder is checked first, loses no file of the user's, and never has a report of other results."""

import os
from pathlib import Path

import pytest

import isalab
from isalab._base.output import Staged
from sweeping import XTEA, rows_of, sweep

FORMATS = "csv,tex,html"


def study(*widths, more="plots = []"):
    return f'workloads = "{XTEA}"\naxes.pipeline.width = {list(widths)}\n{more}'


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("obstacle", ["a file", "a file for tables", "no right to write"])
def test_a_folder_that_cannot_be_written_is_refused_before_anything_runs(cli, tmp_path, monkeypatch, obstacle):
    out = tmp_path / "out"
    if obstacle == "no right to write":
        # Root may write anywhere but there.
        out.symlink_to("/proc") if os.geteuid() == 0 else out.mkdir(0o555)
    else:
        path = out if obstacle == "a file" else out / "tables"
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    monkeypatch.setattr("isalab._study.conduct.Conductor.run", lambda *_: pytest.fail("it ran"))
    outcome, _ = sweep(cli, tmp_path, study(1))
    assert (outcome.status, outcome.err.count("\n"), outcome.err.startswith("error: out")) == (2, 1, True)
    with pytest.raises(isalab.InputError, match="cannot be"):
        isalab.sweep("study.toml", out="out")


def test_an_edited_table_stays_while_its_figures_hold_and_is_then_moved_aside(cli, tmp_path):
    table = tmp_path / "out" / "tables" / "summary.tex"
    sweep(cli, tmp_path, study(1, 2), formats=FORMATS)
    for number, width in enumerate((3, 4), 1):
        table.write_text(edited := f"{table.read_text()}% mine\n")
        outcome, _ = sweep(cli, tmp_path, (tmp_path / "study.toml").read_text(), formats=FORMATS)
        assert (table.read_text(), "summary.tex: was edited" in outcome.err) == (edited, True)
        outcome, rows = sweep(cli, tmp_path, study(1, width), formats=FORMATS)
        assert (f"{int(rows[1]['cycles']):,}" in table.read_text(), "% mine" in table.read_text()) == (True, False)
        assert table.with_name(f"summary.kept-{number}.tex").read_text() == edited
        assert f"kept as summary.kept-{number}.tex" in outcome.err


def test_files_that_were_there_before_are_kept(cli, tmp_path):
    names = ["results.csv", "manifest.json", "report.html", "tables/summary.csv", "notes.txt"]
    (tmp_path / "out" / "tables").mkdir(parents=True)
    for name in names:
        (tmp_path / "out" / name).write_text(f'{{"mine": "{name}", "files": {{}}}}')
    before = contents(tmp_path / "out")
    outcome, rows = sweep(cli, tmp_path, study(1, 2), formats=FORMATS)
    after = contents(tmp_path / "out")
    assert (outcome.status, len(rows), outcome.err.count("is kept as")) == (0, 2, 4)
    assert [after[name.replace(".", ".kept-1.") if name != "notes.txt" else name] for name in before] == [
        *before.values()
    ]
    assert "warning" not in sweep(cli, tmp_path, study(1, 3), formats=FORMATS)[0].err


@pytest.mark.parametrize("name", ["results.csv", "manifest.json"])
def test_an_edited_table_of_results_or_manifest_is_kept(cli, tmp_path, name):
    sweep(cli, tmp_path, study(1, 2))
    path = tmp_path / "out" / name
    path.write_text(edited := (written := path.read_text()).replace("xscale", "my core"))
    assert cli("sweep", "--redraw", "out/results.csv", "--out", "elsewhere", "--formats", "csv").status == 0
    sweep(cli, tmp_path, study(1, 2))
    assert (path.read_text(), path.with_stem(f"{path.stem}.kept-1").read_text()) == (written, edited)


def test_files_of_an_earlier_study_go_unless_someone_changed_them(cli, tmp_path):
    def tables(*names):
        declared = "".join(f'[[tables]]\nname = "{name}"\n' for name in names)
        outcome, _ = sweep(cli, tmp_path, f'workloads = "{XTEA}"\n{declared}')
        return sorted(path.stem for path in (tmp_path / "out" / "tables").iterdir()), "out of date" in outcome.err

    assert tables("a", "b", "c") == (["a", "b", "c"], False)
    (tmp_path / "out" / "tables" / "a.csv").unlink()
    assert tables("a", "b", "c") == (["a", "b", "c"], False)
    (tmp_path / "out" / "tables" / "c.csv").write_text("mine")
    assert tables("a") == (["a", "c"], True)


def test_an_interruption_while_it_draws_leaves_no_older_report_and_says_so(cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    sweep(cli, tmp_path, study(1, 2), formats=FORMATS)
    monkeypatch.setattr("isalab._report.folder.draw_all", interrupt)
    outcome, rows = sweep(cli, tmp_path, study(1, 3), formats=FORMATS)
    assert (outcome.status, rows[1]["pipeline.width"], "are not yet made" in outcome.err) == (130, "3", True)
    assert contents(tmp_path / "out").keys() == {"results.csv", "manifest.json"}


def test_whichever_file_an_interruption_comes_at_the_rest_agree_and_the_next_sweep_mends_it(cli, tmp_path, monkeypatch):
    versions, put = [], Staged.put
    for width in (3, 2):
        sweep(cli, tmp_path, study(1, width), formats="tex,html")
        versions.append(contents(tmp_path / "out"))
    for turn in range(len(versions[0]) + 1):
        left = iter(range(turn))

        def interrupted(file, left=left):
            if file.path.is_relative_to("out") and next(left, None) is None:
                raise KeyboardInterrupt
            put(file)

        with monkeypatch.context() as patch:
            patch.setattr(Staged, "put", interrupted)
            assert sweep(cli, tmp_path, study(1, 3), formats="tex,html")[0].status == 130
        found = {name: data for name, data in contents(tmp_path / "out").items() if name != "manifest.json"}
        assert any(found.items() <= version.items() for version in versions)
        sweep(cli, tmp_path, study(1, 2), formats="tex,html")
        assert contents(tmp_path / "out") == versions[1]


def test_a_redraw_of_other_results_says_that_the_table_beside_it_is_not_its_own(cli, tmp_path):
    sweep(cli, tmp_path, study(1, 2))
    Path("other.csv").write_bytes(Path("out/results.csv").read_bytes())
    sweep(cli, tmp_path, study(1, 3))
    outcome = cli("sweep", "--redraw", "other.csv", "--out", "out", "--formats", "csv")
    assert "beside out/results.csv are now those of other.csv" in outcome.err
    assert rows_of(tmp_path / "out" / "results.csv")[1]["pipeline.width"] == "3"


def test_build_keeps_a_generated_file_that_was_edited(cli, tmp_path):
    for bits in (64, 96):
        assert "warning" not in cli("build", f"int-add:bits={bits}", "--out", "out").err
    (tmp_path / "out" / "kernels.S").write_text("mine")
    assert "kept as kernels.kept-1.S" in cli("build", "int-add:bits=64", "--out", "out").err
    assert (tmp_path / "out" / "kernels.kept-1.S").read_text() == "mine"
