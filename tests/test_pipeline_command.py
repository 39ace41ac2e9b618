"""`isalab pipeline`."""

import pytest

from isalab._run.simulate import Stretch
from support import IDEAL_MEMORY, PROGRAMS, build, measure

# The worked example of Intel's IXP2800 manual, which issues in cycles 0, 2, 5 and 6.
EXAMPLE = """
.globl main
main: mvn r2, #0; nop; nop
umlal r6, r8, r1, r2; add r9, r1, r2; sub r3, r8, r9; mov r0, r1; bx lr
"""
IDEAL = [f"--set={key}={value}" for key, value in IDEAL_MEMORY.items()]


@pytest.fixture
def drawn(cli, tmp_path):
    (tmp_path / "main.S").write_text(EXAMPLE)
    return lambda *more: cli("pipeline", "main.S", *IDEAL, "--function", "main", "--skip", 3, "--count", 4, *more)


def test_the_diagram_has_intels_issue_cycles(drawn):
    printed = drawn().out
    issues = [line.index("I") for line in printed.splitlines()[1:]]
    assert [cycle - issues[0] for cycle in issues] == [0, 2, 5, 6]


def test_the_konata_log_has_the_same_cycles(drawn, tmp_path):
    assert drawn("--konata", "log").status == 0
    header, *commands = (line.split("\t") for line in (tmp_path / "log").read_text().splitlines())
    now, issues = 0, []
    for command in commands:
        now += int(command[1]) if command[0] == "C" else 0
        issues += [now] if command[-1] == "X" else []
    assert (header, [cycle - issues[0] for cycle in issues]) == (["Kanata", "0004"], [0, 2, 5, 6])
    assert sum(command[0] == "R" for command in commands) == 4


@pytest.mark.parametrize(("program", "on"), [("mont_cios.arm.elf", "xscale"), ("sort.atmega128.elf", "atmega128")])
def test_any_stretch_can_be_logged_and_that_changes_no_count(program, on):
    built, wide = build(PROGRAMS / program, on=on), {"pipeline.width": 4, "pipeline.order": "out-of-order"}
    long, short = (measure(built, on, wide, log=Stretch(None, *part)) for part in ((50_000, 90_000), (139_000, 1000)))
    assert long == measure(built, on, wide)
    assert sum(passage.first for passage in long.stage_cycles) == 90_000
    assert long.stage_cycles[-len(short.stage_cycles) :] == short.stage_cycles
    assert all(p.fetch < p.issue < p.ready <= p.commit + 1 for p in long.stage_cycles)
    commits = [passage.commit for passage in long.stage_cycles]
    assert commits == sorted(commits)


def test_a_stretch_beyond_the_end_is_refused(drawn):
    outcome = drawn("--skip", 1000)
    assert (outcome.status, outcome.out) == (2, "")
    assert "no more than 1000 instructions from the first call of main on" in outcome.err
