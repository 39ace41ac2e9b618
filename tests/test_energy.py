"""Energy comes from the user's figures alone. The sums here are worked out from programs that can be read."""

import json

import pytest

from isalab._base.library import CORES, INSTRUCTIONS
from isalab._cores import energy
from isalab._ext.definition import read_all
from support import core, definition
from sweeping import rows_of

# The start-up code adds a call and a system call.
PROGRAM = "#include <isalab.h>\n.globl main\nmain:\n.rept 5\nmul a1, a1, a1\n.endr\n{}\nli a0, 0\nret\n"
CLASSES = "alu.energy_pj = 2\nmul.energy_pj = 30.5\n"
OTHERS = "jump.energy_pj = 0\njump_register.energy_pj = 0\nsystem.energy_pj = 0\n"


@pytest.fixture
def run(cli, tmp_path):
    def run(keys, *options, body=""):
        (tmp_path / "mine.toml").write_text(f'extends = "ibex-small"\n{keys}')
        (tmp_path / "main.S").write_text(PROGRAM.format(body))
        return json.loads(cli("run", "main.S", "--core", "mine.toml", *options, "--json").out)

    return run


def test_nothing_that_comes_with_isalab_has_a_figure(run):
    keys = [key for name in CORES.names() for key in core(name).settings]
    assert not energy.is_given(keys, read_all(INSTRUCTIONS.names()))
    assert [run("")[name] for name in ("energy_nj", "energy_parts", "warnings")] == [None, {}, []]


def test_power_and_operations_add_up(run, cli):
    found = run(f"power_mw = 8\n[classes]\n{CLASSES}{OTHERS}")
    joules = 8e-3 * found["cycles"] / 100e6 + (found["micro_operations"]["alu"] * 2 + 5 * 30.5) * 1e-12
    assert found["energy_nj"] == pytest.approx(joules * 1e9)
    assert f"{found['energy_nj']:.3f} nJ" in cli("run", "main.S", "--core", "mine.toml").out


def test_a_class_with_no_figure_is_named_and_leaves_no_total(run, tmp_path):
    found = run(f"power_mw = 8\n[classes]\n{CLASSES}jump.energy_pj = 1")
    assert (found["energy_nj"], found["energy_parts"]["mul"]) == (None, pytest.approx(0.1525))
    assert found["warnings"] == ["there is no total of energy: jump_register, system ran, and have no energy_pj"]
    own = ("--ext", definition(tmp_path, "sum"))
    found = run(f"[classes]\n{CLASSES}{OTHERS}", *own, body="ext_sum a1, a1, a1")
    assert (found["energy_nj"], "ext_sum ran, and has no" in found["warnings"][0]) == (None, True)


def test_an_instruction_adds_its_own_to_the_cores_power(run, tmp_path):
    own = ("--ext", definition(tmp_path, "sum", top="energy_pj = 250"))
    found = run("power_mw = 10", *own, body="ext_sum a1, a1, a1\n" * 4)
    assert found["energy_nj"] == pytest.approx(found["cycles"] / 10 + 1)


def test_a_power_holds_only_at_its_own_clock(run):
    found = run("power_mw = 10", "--set", "clock_mhz=50")
    assert (found["energy_nj"], "set both" in found["warnings"][0]) == (None, True)
    found = run("power_mw = 10", "--set", "clock_mhz=50", "--set", "power_mw=4")
    assert found["energy_nj"] == pytest.approx(4 * found["cycles"] / 50)


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "true", '"3 pJ"'])
def test_a_figure_that_is_no_amount_is_refused(cli, tmp_path, value):
    own = cli("ext", "check", definition(tmp_path, "sum", top=f"energy_pj = {value}"))
    in_core = cli("core", "show", "xscale", "--set", f"classes.alu.energy_pj={value}")
    assert [(outcome.status, "energy_pj: must" in outcome.err) for outcome in (own, in_core)] == [(2, True)] * 2


def test_a_sweep_gives_each_point_its_own_energy_though_they_share_a_result(run, cli, tmp_path):
    found = run(f"[classes]\n{CLASSES}{OTHERS}")
    study = 'workloads = "main.S"\ncore = "mine.toml"\naxes."classes.mul.energy_pj" = [30.5, 230.5]'
    (tmp_path / "study.toml").write_text(study)
    for _ in ("simulated", "from the store"):
        assert "changed nothing" not in cli("sweep", "study.toml", "--out", "out", "--formats", "csv").err
        first, second = rows_of(tmp_path / "out" / "results.csv")
        assert [float(row["energy_nj"]) - found["energy_nj"] for row in (first, second)] == pytest.approx([0, 1])
        assert [int(first[f"{part}_bytes"]) for part in ("flash", "code")] == [found["footprint"]["code"]] * 2
