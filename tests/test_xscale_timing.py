"""Each rule of XScale's manuals: a few lines of assembly, and the cycles that they must take."""

import pytest

from support import IDEAL_MEMORY, assembled, measure
from test_timing_kernels import cycles_each


@pytest.mark.parametrize(
    ("line", "cycles"),
    [
        ("add r3, r3, r1", 1),
        ("add r3, r1, r2, lsl r1", 2),
        ("add r3, r1, r2; mov r4, r3, lsl #2", 3),
        ("ldr r3, [r0]; add r4, r3, r1", 4),
        ("ldrd r4, r5, [r0]; add r3, r5, r1", 5),
        ("ldm r0, {{r4, r5}}; ldm r0, {{r6, r7}}; adds r4, r4, r6; adc r5, r5, r7", 11),
        ("ldrd r4, r5, [r0]; ldrd r6, r7, [r0]; adds r4, r4, r6; adc r5, r5, r7", 7),
        ("stm r0, {{r4, r5}}; add r3, r1, r2", 5),
        ("strd r4, r5, [r0]; add r3, r1, r2", 3),
        ("umlal r4, r5, r1, r2; add r3, r1, r2; sub r6, r5, r1; mov r7, r1", 7),
        ("muls r4, r1, r2; add r3, r1, r2", 5),
        ("mov r5, #100; mul r4, r1, r5; add r3, r4, r2", 4),
        ("mov r5, #0x100000; mul r4, r1, r5; add r3, r4, r2", 5),
        ("mov r5, #0x40000000; mul r4, r1, r5; add r3, r4, r2", 6),
    ],
)
def test_xscale_takes_the_cycles_of_intels_manuals(line, cycles):
    assert cycles_each(line, on="xscale") == cycles


def test_setting_a_latency_ends_early_termination():
    line = "mov r5, #{}; mul r4, r1, r5; add r3, r4, r2"
    assert {cycles_each(line.format(value), {"units.mul.latency": 3}, "xscale") for value in (1, 1 << 30)} == {5}


def on_xscale(line, **settings):
    return cycles_each(line, settings, "xscale")


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("k", "operand"), [(0, "mov r5, #0x7f00"), (1, "mov r5, #0x8000"), (2, "mov r5, #0x8000000")])
@pytest.mark.parametrize(
    ("multiply", "issue", "low", "high", "resource"),
    [("mul r3, r1, r5", 1, 2, None, 1), ("umull r3, r4, r1, r5", 1, 2, 3, 2), ("smlal r3, r4, r1, r5", 2, 2, 3, 2)],
)
def test_the_multiplier_ends_early(multiply, issue, low, high, resource, k, operand):
    rest = "; nop" * 6
    assert on_xscale(f"{operand}; {multiply}{rest}") == 1 + issue + 6
    assert on_xscale(f"{operand}; {multiply}; add r6, r3, r1{rest}") == 1 + low + k + 7
    assert not high or on_xscale(f"{operand}; {multiply}; add r6, r4, r1{rest}") == 1 + high + k + 7
    assert on_xscale(f"{operand}; {multiply}; smulbb r6, r1, r2{rest}") == 1 + max(issue, resource + k) + 7
    with_flags = multiply.replace(" ", "s ", 1)
    assert on_xscale(f"{operand}; {with_flags}") == 1 + (high or low) + k


def test_leading_ones_end_only_a_signed_multiplication_early():
    line = "mvn r5, #100; {} r3, r4, r1, r5; add r6, r4, r1"
    assert [on_xscale(line.format(multiply)) for multiply in ("smull", "umull")] == [1 + 3 + 1, 1 + 5 + 1]


@pytest.mark.parametrize(
    ("line", "cycles"),
    [
        ("rrx r3, r1", 2),
        ("clz r3, r1; add r4, r3, r1", 2),
        ("ldr r3, [r0]; mov r4, r3, lsl #1", 5),
        ("ldr r3, [r0, #0]!; add r4, r0, r1", 2),
        ("ldrd r4, r5, [r0]; str r1, [r0, #-8]", 3),
        ("ldm r0, {{r4, r5, r6, r7}}", 2 + 4),
        ("ldm r0, {{r4, r5, r6}}; add r3, r6, r1", 5 + 2 + 1),
        ("ldm r0, {{r4, r5, r6}}; add r3, r5, r1", 5 + 1 + 1),
        ("swp r3, r1, [r0]", 5),
        ("mrs r3, cpsr; add r4, r3, r1", 3),
        ("msr cpsr_f, r1", 2),
        ("smulbb r3, r1, r2; add r4, r3, r1", 3),
        ("smulwb r3, r1, r2; add r4, r3, r1", 4),
        ("smulwb r{0}, r1, r2", 2),
    ],
)
def test_issue_and_result_latency(line, cycles):
    assert on_xscale(line) == cycles


@pytest.mark.parametrize(
    ("jump", "taken", "not_taken"),
    [
        ("bx{when} r3", 5, 1),
        ("mov{when} pc, r3", 5, 1),
        ("ldr{when} pc, [r4]", 8, 2),
        ("ldm{when} r4, {{{{pc}}}}", 10, 3 + 1),
        ("ldmda{when} r4, {{{{r5, r6, pc}}}}", 10, 3 + 3),
        ("ldmda{when} r4, {{{{r5, r6, r7, r8, r9, pc}}}}", 10 + 3, 3 + 6),
    ],
)
def test_an_indirect_jump_is_never_predicted(jump, taken, not_taken):
    before = "sub r4, r0, #8; adr r3, 1f; str r3, [r4]; cmp r0, r0"
    got = [on_xscale(f"{before}; {jump.format(when=when)}; 1:") - 4 for when in ("eq", "ne")]
    assert got == [taken, not_taken]


def events(body, **settings):
    return measure(assembled(f"{body}; bx lr"), settings=settings).events


def mispredicts(body):
    """Without those of the call of `main` and of its return."""
    return events(body)["mispredicts"] - 2


def test_a_branch_enters_the_btb_as_weakly_taken():
    loop = "mov r0, #{}; 1: subs r0, r0, #1; bne 1b"
    assert [mispredicts(loop.format(count)) for count in (1, 2, 50)] == [0, 2, 2]
    short, long = (measure(assembled(loop.format(n) + "; bx lr"), settings=IDEAL_MEMORY).cycles for n in (10, 20))
    assert long - short == 10 * 2


@pytest.mark.parametrize(("apart", "clash"), [(512, True), (256, False), (516, False)])
def test_the_btb_is_direct_mapped_with_128_entries(apart, clash):
    body = f"mov r0, #40; 1: b 2f; .fill {apart // 4 - 2}, 4, 0; 2: subs r0, r0, #1; bne 1b"
    assert mispredicts(body) == (40 + 39 if clash else 1 + 2)


def walk(count, stride, rounds=10, access="ldr r3, [r1]"):
    start = f"mov r0, #{rounds}; 1: sub r1, sp, #0x100000; mov r2, #{count}"
    return f"{start}; 2: {access}; add r1, r1, #{stride}; subs r2, r2, #1; bne 2b; subs r0, r0, #1; bne 1b"


@pytest.mark.parametrize(("event", "stride"), [("dcache_misses", 1024), ("dtlb_misses", 4096)])
def test_a_set_and_the_tlb_hold_32_and_replace_in_turn(event, stride):
    assert [events(walk(count, stride))[event] for count in (32, 33)] == [32, 330]


def test_round_robin_evicts_a_line_however_often_it_is_used():
    body = walk(64, 1024, 1, "ldr r3, [r1]; ldr r3, [sp]")
    assert [events(body, **{"dcache.replacement": way})["dcache_misses"] for way in ("round-robin", "lru")] == [66, 65]


def test_a_store_that_misses_brings_no_line_in():
    assert events(walk(8, 32, access="str r3, [r1]"))["dcache_misses"] == 80


MISSES = {"dcache.size": 32768, "memory.latency": 100, "memory.write_latency": 100}


def test_work_goes_on_under_a_miss_until_its_value_is_needed():
    line = "ldr r3, [r0, #-32]!; " + "ldr r5, [sp]; " * 50 + "add r4, r3, r1"
    assert on_xscale(line, **MISSES) == 3 + 100 + 1


def test_four_misses_can_be_under_way():
    assert on_xscale("ldr r{0}, [r0, #-32]!", **MISSES) == pytest.approx((3 + 100) / 4)


def test_eight_write_buffers_of_16_bytes_take_stores_that_miss():
    def cycles(stores, stride):
        body = "sub r0, sp, #0x1000; bic r0, r0, #15; " + f"str r1, [r0], #{stride}; " * stores + "bx lr"
        return measure(assembled(body), settings=IDEAL_MEMORY | MISSES).cycles - stores

    assert cycles(32, 4) == cycles(8, 16) == cycles(1, 16)
    assert min(cycles(33, 4), cycles(9, 16)) > cycles(1, 16) + 50
