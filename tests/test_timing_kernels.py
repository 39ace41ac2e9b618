"""Generated kernels give back the numbers that a core was configured with."""

import functools
import itertools
from fractions import Fraction

import pytest

from support import IDEAL_MEMORY, assembled, measure

LENGTH = 240
ORDERS = ["in-order", "out-of-order"]
# r0 points to a word that points to itself. r1 and r2 are large, so that no multiplication ends early.
SET_UP = "mov r0, sp; str r0, [r0]; mvn r1, #0x40000000; mvn r2, #0x40000000"
DEPENDENT = {
    "alu": "add r3, r3, r1",
    "mul": "mul r3, r3, r1",
    "mem": "ldr r0, [r0]",
    "poly": "ext_poly_mul r3, r4, r3, r1",
}
INDEPENDENT = {
    "alu": "add r{0}, r1, r2",
    "mul": "mul r{0}, r1, r2",
    "mem": "ldr r{0}, [r0]",
    "poly": "ext_poly_mul r{0}, r{1}, r1, r2",
}


@functools.cache
def programs(line, on):
    def program(length):
        lines = (line.format(3 + i % 5, 8 + i % 5) for i in range(length))
        return assembled("\n".join([SET_UP, *lines, "bx lr"]), ["poly_mul"], on)

    return program(LENGTH), program(2 * LENGTH)


def cycles_each(line, settings=(), on="arm"):
    """The cycles that one more copy of `line` takes, once the pipeline is in its stride."""
    short, long = (measure(program, on, {**IDEAL_MEMORY, **dict(settings)}).cycles for program in programs(line, on))
    return Fraction(long - short, LENGTH)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("on", ["arm", "xscale"])
@pytest.mark.parametrize("unit", DEPENDENT)
def test_a_dependent_chain_takes_the_units_latency(unit, on):
    for latency, width, order in itertools.product([1, 2, 3, 5, 17], [1, 2, 4], ORDERS):
        settings = {f"units.{unit}.latency": latency, "pipeline.width": width, "pipeline.order": order}
        assert cycles_each(DEPENDENT[unit], settings, on) == latency, settings


@pytest.mark.parametrize("unit", INDEPENDENT)
def test_independent_operations_take_the_interval_over_the_unit_count(unit):
    for interval, count, order in itertools.product([1, 2, 3, 7], [1, 2, 3, 4], ORDERS):
        settings = {f"units.{unit}.interval": interval, f"units.{unit}.count": count, f"units.{unit}.latency": 1}
        settings |= {"pipeline.width": 4, "pipeline.order": order}
        assert cycles_each(INDEPENDENT[unit], settings) == Fraction(interval, count), settings


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5])
def test_independent_additions_fill_the_width(width, order):
    settings = {"pipeline.width": width, "pipeline.order": order}
    assert cycles_each(INDEPENDENT["alu"], settings) == Fraction(1, width)
    assert cycles_each(INDEPENDENT["alu"], settings | {"units.alu.count": 16}) == Fraction(1, width)


@pytest.mark.parametrize("order", ORDERS)
def test_a_multiply_accumulate_depends_on_its_accumulator(order):
    assert cycles_each("umlal r3, r4, r1, r2", {"units.mul.latency": 6, "pipeline.order": order}) == 6


@pytest.mark.parametrize("order", ORDERS)
def test_only_a_flag_that_is_read_is_a_dependence(order):
    wide = {"pipeline.width": 4, "pipeline.order": order}
    assert cycles_each("adds r{0}, r1, r2", wide) == Fraction(1, 4)
    assert cycles_each("adcs r{0}, r1, r2", wide) == 1


def test_renaming_lets_a_register_be_written_again_at_once():
    line, slow = "mul r3, r1, r2; add r4, r3, r1", {"units.mul.latency": 8, "pipeline.width": 2}
    assert cycles_each(line, slow) == 8
    assert cycles_each(line, slow | {"pipeline.order": "out-of-order"}) == 1


@pytest.mark.parametrize(("key", "line"), [("window", INDEPENDENT["mul"]), ("load_queue", INDEPENDENT["mem"])])
@pytest.mark.parametrize("size", [2, 4, 8])
def test_the_window_and_the_load_queue_bound_what_is_in_flight(key, line, size):
    settings = {
        "pipeline.order": "out-of-order",
        "pipeline.window": 64,
        "units.mul.latency": 24,
        "units.mem.latency": 24,
    }
    assert cycles_each(line, settings | {f"pipeline.{key}": size}) == Fraction(24, size)


def test_a_load_waits_only_for_a_store_to_its_own_address():
    settings = {"pipeline.order": "out-of-order", "pipeline.width": 4, "units.mul.latency": 9, "pipeline.window": 128}
    line = "mul r3, r4, r1; str r3, [r0, #-8]; ldr r4, [r0, #{}]"
    assert cycles_each(line.format(-8), settings) == 9 + 1 + 2
    assert cycles_each(line.format(-16), settings) == 1


@pytest.mark.parametrize("penalty", [0, 4, 11])
def test_a_mispredicted_branch_costs_the_penalty(penalty):
    line, settings = "b 1f; nop; 1:", {"pipeline.mispredict_penalty": penalty}
    assert cycles_each(line, settings | {"predictor.kind": "not-taken"}) == 1 + penalty
    assert cycles_each(line, settings | {"predictor.kind": "perfect"}) == 1


@pytest.mark.parametrize("latency", [10, 50])
def test_a_cache_miss_costs_the_memory_latency(latency):
    settings = {"memory.latency": latency}
    # Each load reads a zero from a new line, and the next address depends on it.
    line = "ldr r3, [r0, #-32]!; add r0, r0, r3"
    assert cycles_each(line, settings | {"dcache.size": 1024}) == cycles_each(line, settings) + latency
    assert cycles_each("nop", settings | {"icache.size": 32768}) == 1 + Fraction(latency, 8)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("stage", ["fetch", "issue", "commit"])
def test_each_width_alone_bounds_the_rate(stage, order):
    settings = {"pipeline.width": 4, "pipeline.order": order, f"pipeline.{stage}_width": 3}
    assert cycles_each(INDEPENDENT["alu"], settings) == Fraction(1, 3)


def test_the_second_level_serves_what_the_first_has_lost():
    # Two lines that take each other's place in a direct-mapped first level. Both hold zeros.
    line = "ldr r3, [r0, #-64]; add r0, r0, r3; ldr r3, [r0, #-1088]; add r0, r0, r3"
    small = {"dcache.size": 1024, "dcache.ways": 1, "memory.latency": 40, "l2.latency": 7}
    direct_mapped = {"l2.size": 1024, "l2.ways": 1}
    got = [cycles_each(line, small | l2) - cycles_each(line) for l2 in ({}, {"l2.size": 8192}, direct_mapped)]
    assert got == [2 * 40, 2 * 7, 2 * (7 + 40)]


def test_gshare_learns_a_pattern_that_bimodal_cannot():
    program = assembled("mov r0, #1000; 1: tst r0, #1; beq 2f; nop; 2: subs r0, r0, #1; bne 1b; bx lr", on="arm")
    bimodal, gshare = (
        measure(program, "arm", {"predictor.kind": k}).events["mispredicts"] for k in ("bimodal", "gshare")
    )
    assert gshare < 30 < 500 <= bimodal


def test_more_alus_let_older_additions_take_the_lanes_from_a_load_that_everything_waits_for():
    """The additions and the next load all become ready with `r0`, and the oldest go first."""
    line = "ldr r0, [r0]; add r3, r0, r1; add r4, r0, r1; add r5, r0, r1; add r6, r0, r1"
    wide = {"pipeline.width": 4, "pipeline.order": "out-of-order", "units.mem.latency": 3}
    assert [cycles_each(line, wide | {"units.alu.count": count}) for count in (2, 3, 4)] == [3, 3, 4]
    assert cycles_each(line, wide | {"units.alu.count": 4, "pipeline.issue_width": 5}) == 3
