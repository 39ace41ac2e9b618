"""In a sweep, a program that went wrong is no result, and one that nothing checked says so."""

import json
import subprocess

import pytest

from support import definition, needs
from sweeping import MULTIPLY, rows_of, sweep

PROGRAM = """
#include <assert.h>
#include <isalab.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    volatile word five = 5;
    word r = five + 1;
#if defined HAVE_EXT_right
    ext_right(&r, five);
#elif defined HAVE_EXT_wrong
    ext_wrong(&r, five);
#endif
    %s;
}
"""
BOTH = 'axes.ext = [[], "right.toml", "wrong.toml"]'


@pytest.fixture
def program(tmp_path):
    for name, semantics in (("right", "r = a + 1"), ("wrong", "r = a + 2")):
        definition(tmp_path, name, semantics, inputs=["a"])
    return lambda ending: (tmp_path / "main.c").write_text(PROGRAM % ending)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("core", ["xscale", "cortex-m0plus", "atmega128", "ultrasparc2"])
def test_a_failed_assertion_fails_its_point(cli, tmp_path, program, core):
    program("assert(r == 6)")
    for _ in ("simulated", "from the store"):
        outcome, rows = sweep(cli, tmp_path, f'workloads = "main.c"\ncore = "{core}"\n{BOTH}')
        assert [(row["status"], row["exit_code"]) for row in rows] == [("ok", "0"), ("ok", "0"), ("failed", "134")]
        assert (outcome.status, rows[2]["speedup"], "assertion failed: r == 6" in rows[2]["reason"]) == (1, "", True)
    assert rows_of(tmp_path / "out" / "tables" / "best.csv")[0]["ext"] != "wrong"


def test_an_abort_fails_the_baseline_too_but_its_exit_code_alone_does_not(cli, tmp_path, program):
    program("if (five) abort()")
    assert {row["status"] for row in sweep(cli, tmp_path, f'workloads = "main.c"\n{BOTH}')[1]} == {"failed"}
    ran = cli("run", "main.c", "--json")
    assert (ran.status, json.loads(ran.out)["aborted"], "warning: the program aborted" in ran.err) == (0, True, True)
    program("if (!five) abort(); return 134")
    assert {row["status"] for row in sweep(cli, tmp_path, f'workloads = "main.c"\n{BOTH}')[1]} == {"ok"}


@pytest.mark.parametrize(
    ("core", "gcc"),
    [
        pytest.param(core, gcc, marks=needs(gcc.split()[0]))
        for core, gcc in [
            ("cortex-m4", "arm-none-eabi-gcc -mcpu=cortex-m4 --specs=rdimon.specs"),
            ("cortex-m4", "arm-none-eabi-gcc -mcpu=cortex-m4 --specs=rdimon.specs -s"),
            ("xscale", "arm-linux-gnueabi-gcc -static"),
            ("atmega128", "avr-gcc -mmcu=atmega128"),
        ]
    ],
)
def test_a_c_librarys_assertion_fails_the_point(cli, tmp_path, core, gcc):
    (tmp_path / "main.c").write_text("#include <assert.h>\nvolatile int v = V; int main(void) { assert(v); return 1; }")
    for name, value in (("good", 1), ("bad", 0)):
        subprocess.run([*gcc.split(), "-O2", f"-DV={value}", "main.c", "-o", f"{name}.elf"], check=True, timeout=120)
    _, rows = sweep(cli, tmp_path, f'workloads = ["good.elf", "bad.elf"]\ncore = "{core}"')
    assert [row["status"] for row in rows] == ["ok", "failed"]


@pytest.mark.parametrize(
    ("axes", "statuses"),
    [
        (BOTH, "ok ok failed"),
        (f'{BOTH}\nbaseline.ext = "wrong.toml"', "ok ok failed"),
        (f"{BOTH}\nexclude.ext = []", "ok failed"),
        ('ext = "wrong.toml"\naxes.dcache.ways = [3, 4]', "skipped failed"),
        ('axes."ext, core" = [[[], "xscale"], ["right.toml", "arm"], ["wrong.toml", "atmega128"]]', "ok ok failed"),
    ],
)
def test_an_exit_code_must_be_that_without_the_instruction_whether_or_not_that_has_a_row(
    cli, tmp_path, program, axes, statuses
):
    program("return r * sizeof(word)")
    outcome, rows = sweep(cli, tmp_path, f'workloads = "main.c"\n{axes}')
    assert (outcome.status, [row["status"] for row in rows]) == (1, statuses.split())
    size = 1 if "atmega128" in axes else 4
    assert rows[-1]["reason"] == f"main.c: the exit code is {7 * size} with wrong, and {6 * size} without"


def test_a_program_that_needs_its_instruction_is_merely_unchecked(cli, tmp_path, program):
    program("ext_wrong(&r, five); return r")
    outcome, (row,) = sweep(cli, tmp_path, 'workloads = "main.c"\next = "wrong.toml"')
    assert (outcome.status, row["exit_code"], "unchecked" in outcome.out) == (0, "7", True)


@pytest.mark.parametrize("ending", ["putchar('0' + r)", "char digit = '0' + r; write(2, &digit, 1)"])
def test_an_output_that_differs_gets_a_warning_and_a_mark_in_every_table(cli, tmp_path, program, ending):
    program(ending)
    (tmp_path / "own.toml").write_text('sources = "main.c"\nexit_code = 0')
    text = f'workloads = "own.toml"\n{BOTH}\naxes.units.alu.latency = [1, 2]\nexclude.ext = "right.toml"'
    outcome, rows = sweep(cli, tmp_path, text, formats="csv,json,md,tex,svg,html")
    assert (outcome.status, [row["output_differs"] for row in rows]) == (0, ["", "", "true", "true"])
    assert "warning: own.toml: its output with wrong differs from that without, at 2 points" in outcome.err
    out = tmp_path / "out"
    # The fastest point is one without the instruction.
    tables = [path for path in (out / "tables").iterdir() if path.stem != "best"]
    assert {"summary", "speedup", "ipc", "split", "gates", "break-even"} <= {path.stem for path in tables}
    assert [
        path for path in (*tables, out / "speedup.svg", out / "report.html") if "differs" not in path.read_text()
    ] == []
    assert [row["note"] for row in rows_of(out / "tables" / "summary.csv")] == ["", "output differs"]
    assert {row["note"] for row in rows_of(out / "tables" / "speedup.csv")} == {"output differs: wrong"}


def test_an_answer_that_depends_on_the_toolchain_is_marked(cli, tmp_path, program):
    program("\n#ifdef __OPTIMIZE__\nreturn 1;\n#endif\n")
    outcome, rows = sweep(cli, tmp_path, 'workloads = "main.c"\naxes.toolchain.optimisation = ["O1", "O2", "O0"]')
    assert ([row["output_differs"] for row in rows], "differs from its baseline's" in outcome.err) == (
        ["", "", "true"],
        True,
    )


def test_only_the_points_that_nothing_checked_are_marked(cli, tmp_path, program):
    program("return 0")
    (tmp_path / "own.toml").write_text('sources = "main.c"\nexit_code = 0')
    axes = "axes.pipeline.width = [1, 2]"
    sweep(cli, tmp_path, f'workloads = ["{MULTIPLY}", "own.toml", "main.c"]\n{axes}', formats="csv,html")
    assert [row["note"] for row in rows_of(tmp_path / "out" / "tables" / "summary.csv")] == [""] * 4 + ["unchecked"] * 4
    assert [row["note"] for row in rows_of(tmp_path / "out" / "tables" / "best.csv")] == ["", "", "unchecked"]
    assert "Nothing checked" in (tmp_path / "out" / "report.html").read_text()
    outcome, _ = sweep(cli, tmp_path, f'workloads = ["{MULTIPLY}", "own.toml"]\n{axes}', formats="csv,html")
    assert "unchecked" not in outcome.out + (tmp_path / "out" / "report.html").read_text()
