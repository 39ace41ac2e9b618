"""UltraSPARC's issue groups and latencies, as Sun's manual, GCC's pipeline description and GMP's notes give them."""

import functools

import pytest

from support import IDEAL_MEMORY, assembled, build, call, measure

CORE = "ultrasparc2"
IDEAL = IDEAL_MEMORY | {"predictor.kind": "perfect"}
ADD, OTHER, THIRD = (f"add %g1, 1, %o{number}" for number in range(3))
SHIFT, COMPARE, LOAD = "sllx %g1, 3, %o3", "cmp %g1, %g0", "ldx [%g2], %o4"
# The lines, the value of %g1, and their cycles. %g2 points at memory.
GROUPS = [
    (f"{ADD}; {OTHER}", 1),
    (f"{ADD}; {OTHER}; {THIRD}", 2),
    (f"{ADD}; add %o0, 1, %o1", 2),
    (f"{SHIFT}; {ADD}", 1),
    (f"{ADD}; {SHIFT}", 2),
    (f"{SHIFT}; srlx %g1, 1, %o0", 2),
    (f"{ADD}; {COMPARE}", 1),
    (f"{SHIFT}; {COMPARE}", 1),
    (f"{COMPARE}; {ADD}", 2),
    (f"{COMPARE}; addcc %g1, 1, %o0", 2),
    # GMP's bundles of two integer operations and an access.
    (f"{SHIFT}; {ADD}; {LOAD}", 1),
    (f"{SHIFT}; {LOAD}; {ADD}", 1),
    (f"{LOAD}; {SHIFT}; {ADD}", 1),
    (f"{LOAD}; stx %g1, [%g2 + 8]", 2),
    (f"{LOAD}; add %o4, 1, %o0", 3),
    ("ldsw [%g2], %o4; add %o4, 1, %o0", 4),
    (f"{ADD}; stx %o0, [%g2]", 1),
    ("add %g2, 8, %o0; stx %g1, [%o0]", 2),
    # The manual's figure 16-7: what sets the codes, the branch and its delay slot are one group.
    (f"{COMPARE}; bne %xcc, 1f; {LOAD}; 1:", 1),
    (f"{COMPARE}; be %xcc, 1f; {LOAD}; 1:", 1),
    # Only a branch can be the fourth of a group.
    (f"{ADD}; {COMPARE}; be %xcc, 1f; {LOAD}; 1:", 2),
    (f"{ADD}; {COMPARE}; {LOAD}; be %xcc, 1f; {OTHER}; 1: {THIRD}", 2),
    (f"ba 1f; {LOAD}; 1: ba 1f; {ADD}; 1:", 2),
    (f"{ADD}; ba 1f; {LOAD}; 1:", 1),
    (f"{ADD}; call 1f; {LOAD}; 1:", 2),
    # Its figure 16-8: a conditional move is a group of its own, and its result comes as late as a load's.
    (f"{COMPARE}; movne %xcc, 1, %o0; {OTHER}", 3),
    (f"{COMPARE}; movne %xcc, 1, %o0; add %o0, 1, %o1", 4),
    (f"{ADD}; addc %g1, 1, %o1; {THIRD}", 3),
    (f"{ADD}; save %sp, -176, %sp; restore; {OTHER}", 4),
    (f"{LOAD}; mulx %g1, %g1, %o3; {ADD}", 1 + 5 + 1),
    ("udiv %g1, 3, %o0", 37),
    ("sdivx %g1, 3, %o0", 68),
    ("ba,a 1f; mulx %g1, %g1, %o0; 1:", 1),
]
PRODUCTS = [
    *(("mulx %g1, %g3, %o0", value, cycles) for value, cycles in [(0, 5), (7, 5), (8, 6), (2**16 - 1, 12)]),
    *(("mulx %g1, %g3, %o0", value, cycles) for value, cycles in [(2**31 - 1, 19), (2**32 - 1, 20), (2**63 - 1, 35)]),
    *(("mulx %g1, %g3, %o0", value, cycles) for value, cycles in [(-1, 5), (-(2**32), 20), (-(2**63), 35)]),
    ("mulx %g3, %g1, %o0", 1, 35),
    ("umul %g1, %g3, %o0", -1, 20),
    ("smul %g1, %g3, %o0", 2**32 - 1, 5),
    ("ext_umulx %g3, %o0, %g1", -1, 35),
    ("ext_umulx %g3, %o0, %g1", 2**32 - 1, 20),
    (f"{ADD}; ext_addxccc %o1, %g1, %g1; {THIRD}", 1, 3),
]
CASES = [*((lines, 1, cycles) for lines, cycles in GROUPS), *PRODUCTS]
# It issues alone, and takes long enough for fetch to run ahead.
FENCE = "udivx %g0, 1, %g0"


@functools.cache
def cycles_of_cases():
    """Each case is a function of its own. What surrounds its lines is the same in all, and is measured alone too."""
    cases = {f"case{at}": case for at, case in enumerate(CASES)} | {"empty": ("", 0, 0)}
    calls = "".join(
        f"set values + {8 * at}, %g1; ldx [%g1], %g1; sllx %l0, 62, %g3; call {name}; nop\n"
        for at, name in enumerate(cases)
    )
    bodies = "".join(
        f"{name}: mov %o7, %g4; {FENCE}; {lines}; {FENCE}; mov %g4, %o7; retl; nop\n"
        for name, (lines, _, _) in cases.items()
    )
    values = ", ".join(hex(value % 2**64) for _, value, _ in cases.values())
    text = f"set scratch, %g2; mov 1, %l0\n{calls}call exit; nop\n{bodies}"
    program = assembled(
        f"{text}.data; .balign 8; values: .xword {values}; scratch: .skip 16", ["umulx", "addxccc"], CORE
    )
    regions = measure(program, CORE, IDEAL, regions=list(cases)).regions
    return {case[:2]: regions[name]["cycles"] - regions["empty"]["cycles"] for name, case in cases.items()}


@pytest.mark.parametrize(("lines", "operand", "cycles"), CASES)
def test_a_sequence_takes_its_documented_cycles(lines, operand, cycles):
    assert cycles_of_cases()[lines, operand] == cycles


def test_a_mispredicted_branch_costs_four_cycles_and_its_delay_slot_runs_meanwhile():
    def penalty(slot):
        wrong, right = (
            assembled(f"{FENCE}; cmp %g0, 0; {branch} %xcc, 1f; {slot}; 1: {FENCE}; call exit; nop", on=CORE)
            for branch in ("be", "bne")
        )
        not_taken = IDEAL | {"predictor.kind": "not-taken"}
        return measure(wrong, CORE, not_taken).cycles - measure(right, CORE, not_taken).cycles

    assert [penalty("ldx [%sp + 2047], %o1"), penalty("mulx %g0, %g0, %o1")] == [4, 0]


def test_the_seventh_save_spills_a_window_and_its_restore_fills_it():
    def run(depth):
        text = "save %sp, -176, %sp\n" * depth + "restore\n" * depth + "retl; nop"
        measured = measure(assembled(text, on=CORE), CORE, IDEAL)
        return measured.cycles - 2 * depth, measured.instructions - 2 * depth, measured.events["data_accesses"]

    cycles, instructions, _ = run(1)
    assert run(6) == (cycles, instructions, 0)
    # Each handler takes ten cycles to enter, ten to leave, and one for each of 16 registers.
    assert run(8) == (cycles + 4 * 36, instructions, 4 * 16)


def test_a_fixed_latency_replaces_the_stall():
    program = assembled("mov -1, %g1; srlx %g1, 1, %g1\n" + "mulx %g1, %g1, %o0\n" * 10 + "retl; nop", on=CORE)
    own, fixed = (measure(program, CORE, IDEAL | {"units.mul.latency": latency}) for latency in ("default", 3))
    assert own.cycles - fixed.cycles == 10 * (35 - 3)
    assert own.cycles_by_cause["wait_mul"] == 10 * 34


def test_a_long_addition_takes_four_cycles_a_word_as_gmps_does():
    short, long = (
        call(build(f"int-add:bits={bits},word=64,style=assembly,warm_up=true", on=CORE), CORE).measurement.cycles
        for bits in (1024, 2048)
    )
    assert abs(long - short - 4 * 16) <= 1
