"""`isalab sweep`."""

import csv
import json

import pytest

from support import PROGRAMS, ROOT, definition

SMALL = """
workloads = ["field-mul:curve=B-163,warm_up=true", "int-mul:bits=256"]

[axes]
ext = [[], ["poly_mul"], ["poly_mul", "muladd"]]
pipeline.width = [1, 2]
"units.mul.latency, units.poly.latency" = ["default", 9, [1, 20]]

[baseline]
ext = []
"""


def sweep(cli, folder, text, *more):
    (folder / "study.toml").write_text(text)
    outcome = cli("sweep", "study.toml", "--out", "out", *more)
    results = folder / "out" / "results.csv"
    return outcome, list(csv.DictReader(results.open())) if results.exists() else None


def test_the_demo_gives_the_tables_in_results_and_in_the_readme(cli, tmp_path):
    outcome = cli("sweep", "demo", "--out", "out")
    assert outcome.status == 0
    assert max(map(len, outcome.out.splitlines())) <= 80
    written = (tmp_path / "out" / "results.csv").read_text()
    assert [row["verified"] for row in csv.DictReader(written.splitlines())] == ["true"] * 240
    assert written == (ROOT / "results" / "demo" / "results.csv").read_text(), "`make results` brings it up to date"
    assert "\n\n".join(outcome.out.split("\n\n")[:2]) in (ROOT / "README.md").read_text()
    plots = sorted(path.name for path in (tmp_path / "out").glob("*.png"))
    assert plots == sorted(path.name for path in (ROOT / "results" / "demo").glob("*.png"))


def test_each_row_is_what_run_gives(cli, tmp_path):
    outcome, rows = sweep(cli, tmp_path, SMALL)
    assert (outcome.status, len(rows)) == (0, 36)
    keys = ["pipeline.width", "units.mul.latency", "units.poly.latency"]
    assert list(rows[0])[:15] == [
        *("workload", "core", "ext", *keys, "cycles", "instructions", "ipc", "speedup"),
        *("verified", "variant", "binary", "status", "reason"),
    ]
    assert [[row[key] for key in keys[1:]] for row in rows[:3]] == [["default", "default"], ["9", "9"], ["1", "20"]]
    for row in rows:
        ext = [f"--ext={name}" for name in row["ext"].split("+") if name != "none"]
        alone = json.loads(
            cli("run", row["workload"], *ext, *(f"--set={key}={row[key]}" for key in keys), "--json").out
        )
        assert [row["cycles"], row["instructions"], row["binary"]] == [
            str(alone[k]) for k in ("cycles", "instructions", "binary")
        ]
        baseline = next(
            b for b in rows if b["ext"] == "none" and all(b[key] == row[key] for key in ["workload", *keys])
        )
        assert row["speedup"] == f"{int(baseline['cycles']) / int(row['cycles']):.6f}"
    assert len({row["binary"] for row in rows}) == 6
    assert "Best against best" in outcome.out


def test_the_results_do_not_depend_on_jobs_cache_or_memo(cli, tmp_path):
    first = sweep(cli, tmp_path, SMALL, "--jobs", "1")[1]
    assert sweep(cli, tmp_path, SMALL, "--jobs", "13", "--no-cache", "--no-memo")[1] == first


def test_without_a_baseline_speedup_is_against_the_first_value_of_every_axis(cli, tmp_path):
    text = f'workloads = "{PROGRAMS / "xtea.arm.elf"}"\n[axes]\ncore = ["xscale", "arm"]\n"pipeline.width" = [1, 4]'
    _, rows = sweep(cli, tmp_path, text)
    assert [float(row["speedup"]) for row in rows] == [
        round(int(rows[0]["cycles"]) / int(row["cycles"]), 6) for row in rows
    ]
    assert [(row["core"], row["verified"]) for row in rows] == [("xscale", "")] * 2 + [("arm", "")] * 2
    assert len({row["cycles"] for row in rows}) == 4


def test_pinned_algorithms_are_reported_as_like_for_like(cli, tmp_path):
    outcome, _ = sweep(
        cli, tmp_path, 'workloads = ["int-mul:bits=256,mul=comba,style=assembly"]\naxes.ext = [[], "muladd"]'
    )
    assert "Like for like" in outcome.out


def test_a_point_that_makes_no_sense_is_skipped_and_listed(cli, tmp_path):
    text = """
        workloads = ["point-double:mul=schoolbook,square=multiply,style=kernel", "int-add"]
        [axes]
        "workload.coordinates" = ["lopez-dahab", "jacobian"]
        "workload.curve" = ["K-163", "secp160r1"]
        [baseline]
        "workload.coordinates" = "lopez-dahab"
    """
    outcome, rows = sweep(cli, tmp_path, text)
    assert outcome.status == 0
    assert [row["status"] for row in rows] == ["ok", "skipped", "ok", "ok", *["skipped"] * 4]
    assert [bool(row["speedup"]) for row in rows[:4]] == [True, False, True, False]
    assert "is for a binary field, not for a prime field" in rows[1]["reason"]
    assert "1 point skipped" in outcome.out
    assert "4 points skipped: int-add has no parameter 'coordinates'" in outcome.out


def test_a_failed_point_leaves_the_others_and_gives_status_1(cli, tmp_path):
    (tmp_path / "wild.c").write_text("int main(void) { return *(volatile int *)4; }")
    outcome, rows = sweep(cli, tmp_path, 'workloads = ["wild.c", "int-add"]')
    assert (outcome.status, [row["status"] for row in rows], rows[0]["cycles"]) == (1, ["failed", "ok"], "")
    assert "unmapped address 0x00000004" in rows[0]["reason"]


def test_paths_count_from_the_studys_folder(cli, tmp_path):
    folder = tmp_path / "else where"
    folder.mkdir()
    (folder / "main.c").write_text(
        "#include <isalab.h>\nint main(void) { word l, h; ext_mine(&l, &h, 3, 3); return l; }"
    )
    (folder / "wide.toml").write_text('extends = "arm"\npipeline.width = 2')
    (folder / "study.toml").write_text(
        'core = "wide.toml"\next = "mine.toml"\nworkloads = ["main.c"]\nset.memory.latency = 1'
    )
    assert cli("ext", "new", folder / "mine").status == 0
    assert cli("sweep", folder / "study.toml").status == 0
    (row,) = csv.DictReader((tmp_path / "out" / "study" / "results.csv").open())
    assert (row["core"], row["ext"], row["status"]) == ("wide", "mine", "ok")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[axis]\next = []", "2: axis: unknown key 'axis'; did you mean 'axes'?"),
        ('core = "xscal"', "2: core: unknown core 'xscal'; did you mean 'xscale'?"),
        (
            '[axes]\n"pipeline.widht" = [1]',
            "3: axes.pipeline.widht: unknown key 'pipeline.widht'; did you mean 'pipeline.width'?",
        ),
        ('[axes]\n"units.mull.latency" = [1]', "3: axes.units.mull.latency: unknown unit 'mull'; did you mean 'mul'?"),
        (
            '[axes]\n"workload.curve" = ["B-163"]\n"workload.CURVE" = ["K-163"]',
            "4: axes.workload.CURVE: 'curve' of ecdh is already",
        ),
        ('[set]\n"pipeline.width" = 2\npipeline.width = 4', "3: set.pipeline.width: is given twice"),
        ("[axes]\nexts = [[]]", "3: axes.exts: unknown key 'exts'; did you mean 'ext'?"),
        ('[axes]\next = [["polymul"]]', "3: axes.ext: unknown instruction 'polymul'; did you mean 'poly_mul'?"),
        (
            '[axes]\n"workload.curv" = ["B-163"]',
            "3: axes.workload.curv: unknown parameter of this study's workloads 'curv'",
        ),
        (
            '[axes]\n"workload.curve" = ["B-164"]',
            "3: axes.workload.curve: unknown curve 'B-164'; did you mean 'B-163'?",
        ),
        ('[axes]\n"workload.mul" = ["com"]', "3: axes.workload.mul: unknown value 'com'; did you mean 'comb'?"),
        ('[axes]\n"pipeline.width" = [1, 99]', "3: axes.pipeline.width: must be a whole number from 1 to 16, not 99"),
        ('[axes]\n"pipeline.width" = [1, 1]', "3: axes.pipeline.width: has '1' twice"),
        ('[axes]\n"pipeline.width" = []', "3: axes.pipeline.width: has no values"),
        (
            '[axes]\n"pipeline.width, units.alu.count" = [[1]]',
            "3: axes.pipeline.width, units.alu.count: [1] must have one",
        ),
        ("ext = []\n[axes]\next = [[]]", "4: axes.ext: is also given elsewhere"),
        ('[axes]\next = [["muladd"]]\n[baseline]\next = []', "5: baseline.ext: 'none' is not on that axis"),
        ("[axes]\next = [[]]\n[baseline]\nex = []", "5: baseline.ex: unknown axis 'ex'; did you mean 'ext'?"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_study_gets_one_line_and_status_2(cli, tmp_path, text, message):
    outcome, rows = sweep(cli, tmp_path, f'workloads = ["ecdh"]\n{text}')
    assert (outcome.status, rows, outcome.err.count("\n")) == (2, None, 1)
    assert outcome.err.startswith(f"error: study.toml:{message}")


def test_a_mistyped_curve_in_a_study_is_bad_input_not_a_failed_point(cli, tmp_path):
    outcome, rows = sweep(cli, tmp_path, 'workloads = ["ecdh:curve=P-265"]')
    assert (outcome.status, rows) == (2, None)
    assert (
        "study.toml:1: workloads: ecdh:curve=P-265: curve: unknown curve 'P-265'; did you mean 'P-256'?" in outcome.err
    )


def test_a_mistyped_study(cli):
    assert cli("sweep", "demmo").err.startswith("error: unknown study 'demmo'; did you mean 'demo'?")


def test_two_files_of_one_name_are_refused(cli, tmp_path):
    for folder, semantics in (("one", "r = a"), ("two", "r = b")):
        (tmp_path / folder).mkdir()
        definition(tmp_path / folder, "op", semantics)
    outcome, _ = sweep(
        cli, tmp_path, 'workloads = "int-add"\n[axes]\n"ext, pipeline.width" = [["one/op.toml", 1], ["two/op.toml", 2]]'
    )
    assert outcome.status == 2
    assert "are both 'op'; rename one" in outcome.err


def test_the_avr_study_gives_the_table_in_results(cli, tmp_path):
    outcome = cli("sweep", "avr", "--out", "out")
    assert (outcome.status, "Time at 8 MHz" in outcome.out) == (0, True)
    assert (tmp_path / "out" / "results.csv").read_text() == (ROOT / "results" / "avr" / "results.csv").read_text()
