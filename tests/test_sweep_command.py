"""`isalab sweep`."""

import csv
import json
import statistics

import pytest

import isalab
from isalab._run.target import Program
from support import PROGRAMS, ROOT
from sweeping import INVERT, MULTIPLY, XTEA, counts, rows_of, sweep

AXES = '[axes]\next = [[], ["muladd"]]\n"pipeline.width" = [1, 2]\n'
TABLE, PLOT = (f'{AXES}[[{kind}]]\nname = "mine"\n' for kind in ("tables", "plots"))
SMALL = """
workloads = ["field-mul:curve=B-163,warm_up=true", "int-mul:bits=256"]

[axes]
ext = [[], ["poly_mul"], ["poly_mul", "muladd"]]
pipeline.width = [1, 2]
"units.mul.latency, units.poly.latency" = ["default", 9, [1, 20]]

[baseline]
ext = []
"""


@pytest.mark.long
def test_the_demo_gives_the_tables_in_results(cli, tmp_path):
    outcome = cli("sweep", "demo", "--out", "out", "--formats", "md,png")
    assert outcome.status == 0
    assert max(map(len, outcome.out.splitlines())) <= 80
    written = (tmp_path / "out" / "results.csv").read_text()
    assert [row["verified"] for row in csv.DictReader(written.splitlines())] == ["true"] * 240
    assert written == (ROOT / "results" / "demo" / "results.csv").read_text(), "`make results` brings it up to date"
    for table in (tmp_path / "out" / "tables").iterdir():
        assert table.read_text() == (ROOT / "results" / "demo" / "tables" / table.name).read_text()
    plots = sorted(path.name for path in (tmp_path / "out").glob("*.png"))
    assert plots == sorted(path.name for path in (ROOT / "results" / "demo").glob("*.png"))


@pytest.mark.long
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
    programs = {(row["workload"], row["ext"], row["binary"]) for row in rows}
    assert len(programs) == len({(row["workload"], row["ext"]) for row in rows}) == 6
    assert "Best against best" in outcome.out


@pytest.mark.long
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


def test_the_first_table_compares_what_the_baseline_fixes(cli, tmp_path):
    sweep(cli, tmp_path, f'workloads = "{MULTIPLY}"\n{AXES}[baseline]\npipeline.width = 1')
    summary = rows_of(tmp_path / "out" / "tables" / "summary.csv")
    assert [(row["width"], float(row["speedup"]) > 1) for row in summary] == [("1", False), ("2", True)]


def test_pinned_algorithms_are_reported_as_like_for_like(cli, tmp_path):
    outcome, _ = sweep(
        cli, tmp_path, 'workloads = ["int-mul:bits=256,mul=comba,style=assembly,unroll=400"]\naxes.ext = [[], "muladd"]'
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


def test_an_elf_file_is_skipped_where_it_was_not_built_for(cli, tmp_path):
    (tmp_path / "v6.S").write_text(".globl main\nmain: rev r0, r0\nbx lr")
    (tmp_path / "squ.c").write_text("int main(void) {}")
    cli("build", "v6.S", "--core", "arm", "--out", "v6")
    cli("build", "squ.c", "--ext", "squ", "--out", "squ")
    cli("build", "squ.c", "--core", "cortex-m0plus", "--out", "thumb")
    files = [str(XTEA), str(XTEA.with_name("xtea.atmega128.elf")), "v6/program.elf", "squ/program.elf"]
    cores = ["xscale", "arm", "cortex-m3", "atmega128", "atmega2560"]
    outcome, rows = sweep(cli, tmp_path, f"workloads = {files}\naxes.core = {cores}")
    assert (outcome.status, {row["status"] for row in rows}) == (0, {"ok", "skipped"})
    ran = [(files.index(row["workload"]), row["core"]) for row in rows if row["status"] == "ok"]
    assert ran == [(0, "xscale"), (0, "arm"), (1, "atmega128"), (2, "arm")]
    _, rows = sweep(cli, tmp_path, 'workloads = "thumb/program.elf"\naxes.core = ["simplescalar", "cortex-m3"]')
    assert [row["status"] for row in rows] == ["skipped", "ok"]


def test_a_failed_point_leaves_the_others_and_gives_status_1(cli, tmp_path):
    (tmp_path / "wild.c").write_text("int main(void) { return *(volatile int *)4; }")
    outcome, rows = sweep(cli, tmp_path, 'workloads = ["wild.c", "int-add"]')
    assert (outcome.status, [row["status"] for row in rows], rows[0]["cycles"]) == (1, ["failed", "ok"], "")
    assert "unmapped address 0x00000004" in rows[0]["reason"]


def test_a_fault_of_isalabs_on_one_core_spares_the_cores_that_share_its_run(cli, tmp_path, monkeypatch):
    measure = Program.measure

    def faulty(program, cores, options):
        if any(core["memory.latency"] == 78 for core in cores):
            raise IndexError("out of range")
        return measure(program, cores, options)

    monkeypatch.setattr(Program, "measure", faulty)
    text = f'workloads = "{XTEA}"\naxes.memory.latency = [77, 78, 79]'
    outcome, rows = sweep(cli, tmp_path, text, "--jobs", "1")
    assert (outcome.status, [row["status"] for row in rows]) == (1, ["ok", "failed", "ok"])
    assert rows[1]["reason"] == f"{XTEA}: a fault in isalab itself: IndexError: out of range"
    monkeypatch.setattr(Program, "measure", measure)
    outcome, rows = sweep(cli, tmp_path, text)
    assert (outcome.status, counts(outcome.err)) == (0, (1, 2))


def test_the_file_is_the_same_from_any_folder_with_any_jobs_even_where_points_have_no_result(cli, tmp_path):
    text = """
        workloads = ["fine.c", "broken.c", "wild.c"]
        core = "small.toml"
        axes.dcache.ways = [2, 3]
    """
    files = []
    for name, jobs in (("a", 1), (tmp_path / "else where" / "deep", 5), (".", 2)):
        folder = tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "fine.c").write_text("int main(void) { return sizeof __FILE__; }")
        (folder / "broken.c").write_text("#include <isalab.h>\ntypedef float word;")
        (folder / "wild.c").write_text("int main(void) { return *(volatile int *)4; }")
        (folder / "small.toml").write_text('extends = "xscale"\ndcache.size = "4K"')
        (folder / "study.toml").write_text(text)
        assert cli("sweep", f"{name}/study.toml", "--jobs", jobs, "--formats", "csv").status == 1
        files.append((tmp_path / "out" / "study" / "results.csv").read_bytes())
    assert files[0] == files[1] == files[2]
    rows = rows_of(tmp_path / "out" / "study" / "results.csv")
    assert [row["status"] for row in rows] == ["ok", "skipped", "failed", "failed", "failed", "skipped"]
    assert "isalab.h" in rows[2]["reason"]


def test_excluded_points_have_no_row(cli, tmp_path):
    text = f"""
        workloads = "{XTEA}"
        axes.pipeline.width = [1, 2, 4]
        axes.pipeline.order = ["in-order", "ooo"]
        baseline.pipeline.order = "in-order"
        exclude = [{{ pipeline.width = [1, 2], pipeline.order = "ooo" }},
                   {{ "pipeline.width" = 4, pipeline.order = "in order" }}]
    """
    outcome, rows = sweep(cli, tmp_path, text)
    assert [(row["pipeline.width"], row["pipeline.order"], bool(row["speedup"])) for row in rows] == [
        ("1", "in-order", True),
        ("2", "in-order", True),
        ("4", "out-of-order", False),
    ]
    assert "the baseline of 1 of the points is excluded" in outcome.err


@pytest.mark.filterwarnings("ignore:.* has no effect with these algorithms")
def test_each_seed_has_its_row_and_the_tables_have_mean_and_spread(cli, tmp_path):
    outcome, rows = sweep(cli, tmp_path, f'workloads = "{INVERT}"\nseeds = [3, 5, 8]\naxes.pipeline.width = [1, 2]')
    narrow, wide = ([int(row["cycles"]) for row in part] for part in (rows[:3], rows[3:]))
    assert narrow == [isalab.run(f"{INVERT},seed={seed}").cycles for seed in (3, 5, 8)]
    assert len(set(narrow)) == 3
    speedups = [before / after for before, after in zip(narrow, wide, strict=True)]
    summary = rows_of(tmp_path / "out" / "tables" / "summary.csv")[1]
    assert [float(summary[name]) for name in ("cycles", "cycles sd", "speedup", "speedup sd")] == pytest.approx(
        [
            statistics.mean(wide),
            statistics.stdev(wide),
            statistics.geometric_mean(speedups),
            statistics.stdev(speedups),
        ],
        abs=2e-6,
    )
    assert f"{statistics.mean(wide):,.0f} ± {statistics.stdev(wide):,.0f}" in outcome.out


def test_points_that_cannot_differ_are_simulated_once_as_a_dry_run_foretells(cli, tmp_path):
    text = f"""
        workloads = "{MULTIPLY}"
        set.memory.latency = 41
        axes.ext = [[], "poly_mul"]
        axes.units.poly.latency = [1, 7, 9, 11]
        exclude = {{ ext = "poly_mul", units.poly.latency = 11 }}
    """
    outcome, rows = sweep(cli, tmp_path, text, "--dry-run")
    assert (" ".join(outcome.out.split()), rows) == ("points 7 excluded 1 in the store 0 builds 2 simulations 4", None)
    outcome, rows = sweep(cli, tmp_path, text)
    assert (counts(outcome.err), len({row["cycles"] for row in rows})) == ((4, 0), 4)
    assert "changed nothing" not in outcome.err
    outcome, _ = sweep(cli, tmp_path, text, "--dry-run")
    assert " ".join(outcome.out.split()) == "points 7 excluded 1 in the store 7 builds 0 simulations 0"


def test_an_axis_that_changed_nothing_is_pointed_out(cli, tmp_path):
    outcome, _ = sweep(
        cli, tmp_path, f'workloads = "{XTEA}"\naxes.units.mul.latency = [1, 9]\naxes.pipeline.width = [1, 2]'
    )
    assert [line for line in outcome.err.splitlines() if "warning" in line] == [
        "warning: the axis units.mul.latency changed nothing: all its values give the same results"
    ]


def test_causes_and_regions_are_columns(cli, tmp_path):
    outcome, (row,) = sweep(cli, tmp_path, f'workloads = "{MULTIPLY}"\nregions = ["fe_mul", "absent"]')
    alone = isalab.run(MULTIPLY, regions="fe_mul")
    assert {cause: int(row[f"cycles.{cause}"]) for cause in alone.cycles_by_cause} == alone.cycles_by_cause
    assert {name: int(row[f"region.fe_mul.{name}"]) for name in alone.regions["fe_mul"]} == alone.regions["fe_mul"]
    assert row["region.absent.cycles"] == ""
    assert "no program has a function 'absent'" in outcome.err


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
    assert cli("sweep", folder / "study.toml", "--formats", "csv").status == 0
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
        ('[set]\n"pipeline.width" = 2\npipeline.width = 4', "4: set.pipeline.width: is given twice"),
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
        ("seeds = 0", "2: seeds: must be a count from 1 to 10,000 or a list of as many, not 0"),
        ("seeds = [4, 4]", "2: seeds: has 4 twice"),
        ("seeds = [-1]", "2: seeds: must be a whole number from 0 to"),
        ('seeds = 2\naxes."workload.seed" = [1]', "2: seeds: 'seed' of ecdh is already given"),
        (f"{AXES}[[exclude]]\npipeline.widht = 1", "6: exclude.0.pipeline.widht: unknown axis 'pipeline.widht'; did"),
        (f"{AXES}[[exclude]]\npipeline.width = 3", "6: exclude.0.pipeline.width: '3' is not on that axis, which has"),
        (f"{AXES}[[exclude]]\npipeline.width = [1, 2]", "5: exclude: leaves no point"),
        (f"{AXES}[[exclude]]", "5: exclude.0: is empty"),
        (f'{AXES}[labels]\nnone = "muladd"', "6: labels.none: 'muladd' would not tell it from the others"),
        (f'{AXES}[labels]\necdhh = "a"', "6: labels.ecdhh: unknown workload or value of an axis 'ecdhh'; did you"),
        (f'{AXES}[[tables]]\nname = "../t"', "6: tables.0.name: names a file"),
        (f'{AXES}[[tables]]\nname = "best"', "6: tables.0.name: there already is a 'best'"),
        (f'{TABLE}row = "ext"', "7: tables.0.row: unknown key 'row'; did you mean 'rows'?"),
        (f'{TABLE}rows = "width"', "7: tables.0.rows: unknown axis 'width'; did you mean 'pipeline.width'?"),
        (f'{TABLE}value = "speed"', "7: tables.0.value: unknown column 'speed'; did you mean 'speedup'?"),
        (f'{TABLE}value = "cycles.wait_mull"', "7: tables.0.value: unknown column 'cycles.wait_mull'; did you mean"),
        (f'{TABLE}columns = "workload"', "7: tables.0.columns: 'workload' is already in `rows`"),
        (f"{TABLE}where.pipeline.width = [1, 2]", "7: tables.0.where.pipeline.width: has 2 values, so it must also"),
        (
            f'{PLOT}kind = "pie"',
            "7: plots.0.kind: must be 'bars', 'lines', 'heatmap', 'stack', 'gates' or 'pareto', not 'pie'",
        ),
        (f'{PLOT}kind = "heatmap"\nx = "ext"', "5: plots.0.y: is missing"),
        (f'{PLOT}kind = "bars"\nshare = true', "8: plots.0.share: has no place in a plot of the kind 'bars'"),
        (f'{PLOT}kind = "stack"\nvalue = "ipc"', "8: plots.0.value: a stack is made of causes or of regions' cycles"),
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


@pytest.mark.long
def test_the_avr_study_gives_the_table_in_results(cli, tmp_path):
    outcome = cli("sweep", "avr", "--out", "out", "--formats", "md")
    assert (outcome.status, "Time at 8 MHz" in outcome.out) == (0, True)
    assert (tmp_path / "out" / "results.csv").read_text() == (ROOT / "results" / "avr" / "results.csv").read_text()
