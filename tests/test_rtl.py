"""The back end `rtl`: what it refuses, how it fails, and that the engine takes the cycles of the real Verilog."""

import fcntl
import importlib.metadata
import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

import hazards
from isalab._base.errors import RunError
from isalab._peers.backends import named
from isalab._peers.riscv import backend, designs
from isalab._run.simulate import Options
from support import ROOT, assembled, build, core, definition, measure, needs, pinned
from sweeping import sweep

CORE = "cv32e40p"
ON_RTL = ("--core", CORE, "--backend", "rtl")
SMALL = pinned("field-mul", "prime", field="secp160r1")
# One model has them all: in place, two results, immediates, private state, pairs, and fields in pieces.
EXT = [
    "muladd",
    "poly_mul",
    "umulx",
    "mulgf2",
    "acc_mac",
    "macchu",
    "srliadd",
    ROOT / "tests/instructions/pair_mix.toml",
]
CUSTOM = [*(Path(own).stem for own in EXT), "acc_shift"]


def live(test):
    return pytest.mark.long(needs("verilator")(test))


def on_rtl(program, on=CORE, settings=()):
    chosen = core(on, settings)
    return named("rtl").measure(program, None, chosen, [chosen], Options())[0]


@pytest.fixture(scope="module")
def extended():
    """The workers share their cache, so one builds the model while the others wait."""
    with Path(os.environ["ISALAB_CACHE"], "rtl.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        on_rtl(assembled("li a0, 0; ret", EXT, CORE))


@live
@pytest.mark.parametrize("seed", range(6))
def test_random_hazards_take_the_same_cycles_and_give_the_same_values(extended, seed):
    settings = {"units.mul.latency": seed, "units.poly.latency": 7 - seed} if seed else {}
    program = assembled(hazards.program(hazards.Hazards(seed, CUSTOM).steps(1500)), EXT, CORE)
    ours, theirs = measure(program, CORE, settings), on_rtl(program, CORE, settings).measurement
    assert all(ours.custom_instructions[name] for name in CUSTOM)
    assert (theirs.cycles, theirs.stdout, theirs.warnings) == (ours.cycles, ours.stdout, [])


@live
@pytest.mark.parametrize("on", ["ibex-small", "ibex-maxperf"])
def test_ibex_takes_the_same_cycles(on):
    mixed = assembled(hazards.program(hazards.Hazards(1).steps(1500)), on=on)
    for program in (mixed, build(pinned("point-mul", "prime", curve="secp160r1"), on=on)):
        assert on_rtl(program, on).measurement.cycles == measure(program, on).cycles


@live
def test_whole_workloads_take_the_same_cycles_at_two_latencies(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("isalab._ext.synthesis.yosys_version", lambda: None)
    workloads = [
        pinned("ecdh", "binary", curve="B-163", mul="schoolbook", comb_window=None, column_width=None),
        pinned("rsa-sign", "integer", bits=512, mul="cios", exponentiation="binary", column_width=None),
    ]
    study = f"""
        core = "{CORE}"
        workloads = {json.dumps(workloads)}
        ext = ["muladd", "poly_mul"]
        [axes]
        "units.mul.latency,units.poly.latency" = [2, 5]
        backend = ["native", "rtl"]
    """
    outcome, rows = sweep(cli, tmp_path, study, "--jobs", 1)
    assert outcome.status == 0, outcome.err
    cycles = {name: [int(row["cycles"]) for row in rows if row["backend"] == name] for name in ("native", "rtl")}
    assert cycles["rtl"] == cycles["native"]
    assert len(set(cycles["rtl"])) == 4
    assert {row["verified"] for row in rows} == {"true"}
    assert "warning" not in outcome.err


@live
def test_the_cycles_are_the_verilogs_own(extended, cli, tmp_path):
    (tmp_path / "slow.toml").write_text(
        f'extends = "{CORE}"\nclasses.mul_high.issue = 9\nunits.mul.custom_class = "mul"'
    )
    (tmp_path / "ten.S").write_text(".globl main\nmain:\n.rept 10\nmulhu a1, a2, a3\n.endr\nli a0, 0\nret\n")
    command = ("run", "ten.S", "--json", *(f"--ext={own}" for own in EXT), "--core")
    usual, slow = (json.loads(cli(*command, on).out) for on in (CORE, "slow.toml"))
    theirs = json.loads(cli(*command, "slow.toml", "--backend", "rtl").out)
    assert theirs["cycles"] == usual["cycles"] == slow["cycles"] - 40
    assert "not carried over: classes.mul_high.issue: the RTL keeps its own timing" in theirs["warnings"]


@live
def test_a_manifests_function_is_timed_over_all_its_calls(extended, tmp_path):
    (tmp_path / "own.toml").write_text('sources = ["own.c"]\nfunction = "fib"\nexit_code = 63')
    (tmp_path / "own.c").write_text(
        "__attribute__((noinline)) int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
        "volatile int n = 10;\nint main(void) { return fib(n) + fib(n - 4); }\n"
    )
    program = build(tmp_path / "own.toml", EXT, CORE, "explicit")
    assert on_rtl(program).measurement.cycles == measure(program, CORE).cycles


@live
def test_ibex_gets_bit_manipulation_where_the_architecture_has_it(tmp_path):
    on = str(tmp_path / "bits.toml")
    Path(on).write_text('extends = "ibex-maxperf"\narchitecture = "rv32imc_zba_zbb_zbc_zbs"')
    program = assembled(hazards.program(hazards.Hazards(2, bits=True).steps(1500)), on=on)
    ours = measure(program, on)
    assert ours.micro_operations.keys() >= {"bits", "rotate", "clmul"}
    assert on_rtl(program, on).measurement.cycles == ours.cycles


def raises_with_log(message, program, on=CORE):
    with pytest.raises(RunError, match=message) as raised:
        on_rtl(program, on)
    shutil.rmtree(Path(re.search(r"its log is (.*)log.txt", str(raised.value))[1]))


@live
def test_the_answer_is_read_from_the_memory_of_the_rtl(monkeypatch):
    program, other = (build(f"{SMALL},seed={seed}", on="ibex-small") for seed in (1, 2))
    memory = backend._memory
    monkeypatch.setattr(backend, "_memory", lambda _: memory(other))
    raises_with_log("the RTL ran it, with this result: wrong answer", program, "ibex-small")


@live
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("li a7, 172; ecall", "came to the system call 172 at 0x"),
        ("csrr a0, satp", "does not have the instruction at 0x"),
        # The engine's mvendorid is 0, and the core's is not.
        ("csrr a0, mvendorid; beqz a0, 1f; nop; 1:", "measured 8 instructions, and isalab 7"),
        ("csrr a0, mvendorid; beqz a0, 1f; wfi; 1:", "hangs: no instruction has left decode"),
    ],
)
def test_a_run_that_goes_otherwise_on_the_rtl_gives_no_result(extended, body, message):
    raises_with_log(message, assembled(f".option norelax\n{body}\nli a0, 0; ret", EXT, CORE))


@live
def test_a_run_without_end_is_stopped(extended, monkeypatch):
    monkeypatch.setenv("ISALAB_PEER_SECONDS", "1")
    raises_with_log("did not finish in 1 s", assembled("csrr a0, mvendorid; 1: bnez a0, 1b; ret", EXT, CORE))


@pytest.fixture
def verilator(monkeypatch, tmp_path):
    """Puts a script of that name first on the PATH."""

    def install(script="exit 1"):
        path = tmp_path / "bin" / "verilator"
        path.parent.mkdir()
        path.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "Verilator {tmp_path}" && exit\necho started\n{script}\n'
        )
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")

    return install


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--core", "xscale"), "xscale has no RTL; the back end rtl runs ibex-small, ibex-maxperf, cv32e40p"),
        (("--core", "rocket"), "rocket has no RTL"),
        (("--set", "rtl=ibex-small"), "--set rtl: only a core file can set this"),
        (("--set", "pipeline.width=2"), "--set pipeline.width: the RTL cannot take this setting: it has 1"),
        (("--set", "dcache.size=4096"), "--set dcache.size: the RTL cannot take this setting: it has perfect"),
        (("--set", "classes.divide.issue=3"), "classes.divide.issue: the RTL cannot take this setting"),
        (("--set", "units.mem.latency=3"), "units.mem.latency: the RTL cannot take this setting"),
        (("--set", "architecture=rv32imc_zbc"), "cv32e40p has no more than rv32imc, so not rv32imc_zbc"),
        (("--core", "ibex-small", "--set", "architecture=rv64imc"), "so not rv64imc"),
        (("--core", "ibex-small", "--set", "units.mul.latency=2"), "units.mul.latency: the RTL cannot take"),
        (
            ("--core", "ibex-maxperf", "--ext", "muladd"),
            "muladd: isalab adds no instruction to the RTL of ibex-maxperf",
        ),
        (("--ext", "muladd2"), "muladd2 cannot be added to the RTL of cv32e40p: it reads 4 registers"),
        (("--ext", "fetch.toml"), "fetch cannot be added to the RTL of cv32e40p: it loads or stores"),
        (("--ext", "rare.toml"), "the RTL holds its execute stage for one fixed time, after which rare is done"),
        (("--ext", "poly_mul", "--set", "pipeline.multi_cycle=pipelined"), "pipeline.multi_cycle: the RTL cannot take"),
        (("--region", "main"), "only the native back end times a region, not the RTL"),
        (("--core", "typo.toml"), "rtl: unknown RTL 'cv32e4p'; did you mean 'cv32e40p'?"),
    ],
)
def test_what_the_rtl_cannot_do_is_refused_before_it_is_built(cli, tmp_path, verilator, options, message):
    verilator()
    definition(tmp_path, "fetch", "r = load(a) + b")
    definition(tmp_path, "rare", tables='[timing]\nunit = "own"\nlatency = 2\ninterval = 5')
    (tmp_path / "typo.toml").write_text(f'extends = "{CORE}"\nrtl = "cv32e4p"')
    refused = cli("run", SMALL, *ON_RTL, *options)
    assert (refused.status, refused.out) == (2, "")
    assert message in refused.err


@pytest.mark.parametrize(
    ("script", "message", "logged"),
    [
        ("echo '%Error: no such thing'; exit 1", "failed in Verilator (%Error: no such thing)", "started"),
        ("exit 0", "failed in the C++ compiler (make", "Vtop.mk"),
        ("sleep 60", "did not finish in 1 s", "started"),
    ],
)
def test_a_failed_build_names_its_log(cli, monkeypatch, verilator, script, message, logged):
    verilator(script)
    monkeypatch.setenv("ISALAB_PEER_SECONDS", "1")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    failed = cli("run", SMALL, *ON_RTL)
    assert (failed.status, failed.out) == (1, "")
    assert message in failed.err
    assert "cv32e40p: building its RTL, once: Verilator, step 1 of 2" in failed.err
    log = Path(re.search(r"its log is (.*)", failed.err)[1])
    assert logged in log.read_text()
    shutil.rmtree(log.parent)


def test_a_missing_verilator_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for failed in (cli("run", SMALL, *ON_RTL), cli("sweep", "rtl")):
        assert failed.status == 2
        assert "verilator is not on the PATH" in failed.err


@pytest.mark.parametrize(("versions", "message"), [([], "needs the package"), (["0.0.post152"], "not 0.0.post152")])
def test_a_missing_package_or_another_version_is_named(cli, monkeypatch, verilator, versions, message):
    verilator()
    found = [type("Distribution", (), {"version": version}) for version in versions]
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: found)
    for failed in (cli("run", SMALL, *ON_RTL), cli("sweep", "rtl")):
        assert failed.status == 2
        assert message in failed.err
        assert "pip install 'isalab[rtl]'" in failed.err


def test_the_extra_pins_the_packages_that_the_back_end_asks_for():
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["rtl"]
    assert {f"{own.package.name}=={own.package.version}" for own in designs.DESIGNS.values()} == {*extra}
