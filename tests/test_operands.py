"""Custom instructions that load and store, take register pairs, or divide by a constant."""

import json
import re

import pytest

from isalab._base.errors import RunError
from isalab._ext import to_c
from isalab._run.simulate import Options
from support import IDEAL_MEMORY, ROOT, assembled, build, call, core, definition, measure, needs, pinned

IDEAS, MEMORY = (ROOT / "tests" / "instructions" / name for name in ("ideas", "memory"))
LDMAC, WIDE = IDEAS / "ldmac.toml", IDEAS / "wide.toml"
GATHER, ACCRUE, PUT = (MEMORY / f"{name}.toml" for name in ("gather", "accrue", "put"))
MULTIPLIER = '[timing]\nunit = "mul"'
GCC = {"arm": "arm-none-eabi-gcc", "avr": "avr-gcc", "sparc": "sparc64-linux-gnu-gcc"}
CORES = {"xscale": "arm", "atmega128": "avr", "ultrasparc2": "sparc", "cortex-m0plus": "arm"}


def for_core(path, on, folder):
    """On AVR a pointer is a pair."""
    if CORES.get(on) != "avr":
        return path
    (folder / path.name).write_text('pairs = ["p"]\n' + path.read_text())
    return folder / path.name


def each(line, ext, settings=IDEAL_MEMORY):
    """What one more of a line takes, in a row of them."""
    programs = (assembled("sub r1, sp, #128\n" + f"{line}\n" * count + "bx lr", ext) for count in (4, 12))
    short, long = (measure(program, settings=settings).cycles for program in programs)
    return (long - short) / 8


# Each instruction beside plain C that does the same.
BESIDE_C = r"""
#include <isalab.h>
static word table[8], copy[8];
static volatile word seed = (word)0x9e3779b97f4a7c15;
static dword times(word x, word y) {
    dword product = 0;
    for (int i = 0; i < ISALAB_WORD; i++) product ^= y >> i & 1 ? (dword)x << i : 0;
    return product;
}
int main(void) {
    word x = seed, *to = table, old, low;
    for (int i = 0; i < 8; i++) {
        x = x * 5 + (x >> 3) + 1;
        ext_put(&to, to, x, i);
        copy[i] = x + i;
    }
    ext_accrue(&old, table + 2, x);
    if (to != table + 8 || old != (word)(copy[2] + copy[3])) return 1;
    copy[2] += x, copy[3] += x;

    const word *from = table;
    dword sum = 0;
    for (int i = 0; i < 8; i++) {
        ext_ldmac(&from, from, copy[7 - i]);
        sum += (dword)copy[i] * copy[7 - i];
    }
    for (int i = 0; i < 2; i++, sum >>= ISALAB_WORD) {
        ext_acc_shift(&low);
        if (low != (word)sum) return 2;
    }

    dword lo, hi;
    ext_wide(&lo, &hi, (dword)copy[1] << ISALAB_WORD | copy[0], (dword)copy[3] << ISALAB_WORD | copy[2]);
    const dword middle = times(copy[0], copy[3]) ^ times(copy[1], copy[2]);
    if (lo != (dword)(times(copy[0], copy[2]) ^ middle << ISALAB_WORD)) return 3;
    return hi == (times(copy[1], copy[3]) ^ middle >> ISALAB_WORD) ? 42 : 4;
}
"""


@pytest.mark.sampled(10)
@pytest.mark.parametrize(
    ("on", "compiler"),
    [
        *((on, "clang") for on in (*CORES, "cortex-m4")),
        *(pytest.param(on, "gcc", marks=needs(GCC[family])) for on, family in CORES.items()),
    ],
)
def test_intrinsics_give_what_plain_c_gives(on, compiler, cli, tmp_path):
    (tmp_path / "main.c").write_text(BESIDE_C)
    files = [WIDE, *(for_core(path, on, tmp_path) for path in (LDMAC, ACCRUE, PUT))]
    options = [f"--ext={path}" for path in files] + ["--set", f"toolchain.compiler={compiler}"]
    outcome = cli("run", "main.c", "--core", on, "--json", "--set", "toolchain.use=explicit", *options)
    assert "main.c:" not in outcome.err
    result = json.loads(outcome.out)
    assert result["exit_code"] == 42
    assert [result["custom_instructions"][name] for name in ("put", "accrue", "ldmac", "wide")] == [8, 1, 8, 1]


def test_a_packed_modular_addition_adds_polynomials(cli, tmp_path):
    (tmp_path / "main.c").write_text(
        """
        #include <isalab.h>
        int main(void) {
            for (word i = 0, r; i < 3329; i++) {
                ext_modadd16(&r, i << 16 | 3328, 3000u << 16 | i);
                if (r != ((i + 3000) % 3329 << 16 | (i + 3328) % 3329)) return 1;
            }
            return 42;
        }
        """
    )
    result = json.loads(cli("run", "main.c", "--ext", IDEAS / "modadd16.toml", "--json").out)
    assert (result["exit_code"], result["custom_instructions"]) == (42, {"modadd16": 3329})


CHECKED = [
    ("ultrasparc2", "store(p + a % 8 * 8, load(p, bytes=2) * a // -5, bytes=16)", "pa", "", ["a"]),
    ("atmega328p", "store(p + 2, load(p, bytes=8) // 7 % 1000003 - a, bytes=2); p += 4", "pa", "p", ["p"]),
    ("xscale", "r = load(load(p)) + a", "pa", "r", []),
    ("cortex-m0plus", "r = a * b // 10**9; a = load(p, bytes=1)", "pab", "ra", ["p", "a", "b", "r"]),
]


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("on", "semantics", "inputs", "outputs", "pairs"), CHECKED, ids=[own[0] for own in CHECKED])
def test_the_check_finds_operands_for_its_accesses(semantics, inputs, outputs, pairs, on, cli, tmp_path):
    checked = cli("ext", "check", definition(tmp_path, "op", semantics, inputs, outputs, f"{pairs = }"), "--core", on)
    assert (checked.status, checked.err) == (0, "")
    assert int(re.search(r"agree in ([\d,]+) cases", checked.out)[1].replace(",", "")) > 900


@pytest.mark.long
def test_the_check_notices_a_wrong_store(cli, monkeypatch):
    prelude = to_c.prelude().replace("(x[i / 4] >> i % 4 * 8)", "(x[i / 4] >> i % 2 * 8)")
    monkeypatch.setattr(to_c, "prelude", lambda: prelude)
    checked = cli("ext", "check", PUT, "--core", "xscale")
    assert checked.status == 1
    assert "the C version differs from its semantics on xscale:\n  it leaves" in checked.err


@pytest.mark.long
def test_the_check_says_where_it_cannot_test(cli, tmp_path):
    fixed = cli("ext", "check", definition(tmp_path, "op", "r = a + load(0x1000)"), "--core", "xscale")
    assert "xscale: skipped: " in fixed.out
    assert "no operands were found" in fixed.out
    assert "list the pointer in `pairs`" in cli("ext", "check", PUT, "--core", "atmega128").out


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("mov r1, #0x40000000; ext_ldmac r1, r2", "read of unmapped address 0x40000000"),
        ("adr r1, main; ext_put r1, r2, r3", "write to (the instruction|unmapped or read-only)"),
        ("sub r1, sp, #6; ext_ldmac r1, r2", "is not aligned to 4 bytes"),
        ("ext_wide r0, r1, r4, r6", "two outputs go to one register"),
        ("ext_wide r0, r2, r4, lr", "r15 is an operand"),
    ],
)
def test_a_bad_access_or_pair_stops_the_run(lines, fault):
    with pytest.raises(RunError, match=fault):
        measure(assembled(f"{lines}; bx lr", [LDMAC, PUT, WIDE]))


def test_a_load_shares_its_issue_with_the_operation_which_waits_for_it(tmp_path):
    ext = [definition(tmp_path, "ldx", "a ^= load(p)", "pa", "a")]
    # XScale's load takes 3 cycles. The operation needs `a` only then, but the next address is needed at once.
    assert each("ext_ldx r0, r1", ext) == 1
    assert each("ext_ldx r0, r1; add r2, r0, r0", ext) == 3 + 1 + 1
    assert each("ext_ldx r0, r1", ext, settings=IDEAL_MEMORY | {"classes.load.issue": 3}) == 3
    # Four lanes and four ALUs, and then one port or two to memory.
    for ports in (1, 2):
        wide = IDEAL_MEMORY | {"pipeline.width": 4, "units.mem.count": ports}
        assert each("ext_ldx r0, r1; ext_ldx r2, r1", ext, settings=wide) == 2 / ports


def test_a_pointer_that_moves_is_ready_before_what_is_loaded():
    assert each("ext_ldmac r1, r2", [LDMAC]) == each("ext_acc_mac r3, r1", [LDMAC]) == 4


def test_each_further_transfer_is_a_load_or_a_store_of_the_core():
    measured = measure(
        assembled("sub r1, sp, #1024; mov r2, #0; ext_gather r0, r1, r2; ext_accrue r2, r1; bx lr", [GATHER, ACCRUE])
    )
    plain = measure(assembled("sub r1, sp, #1024; mov r2, #0; bx lr"))
    more = {name: count - plain.micro_operations.get(name, 0) for name, count in measured.micro_operations.items()}
    assert {name: n for name, n in more.items() if n} == {"load": 3 + 1, "store": 2, "ext_gather": 1, "ext_accrue": 1}
    assert measured.events["data_accesses"] - plain.events["data_accesses"] == 4 + 4


@pytest.mark.parametrize("order", ["in-order", "out-of-order"])
def test_it_misses_in_the_cache_as_a_load_does(order, tmp_path):
    ext = [definition(tmp_path, "ldx", "r = load(p) + a", "pa")]
    walk = "sub r1, sp, #0x4000; mov r2, #0; mov r3, #100\n"
    walk += "1: {}; add r1, r1, r0; add r1, r1, #64; subs r3, #1; bne 1b; bx lr"
    cores = [core("xscale", {"pipeline.order": order, "memory.latency": latency}) for latency in (20, 50)]
    own, custom = (
        [result.measurement for result in assembled(walk.format(lines), ext).measure(cores, Options())]
        for lines in ("ldr r0, [r1]; add r0, r0, r2", "ext_ldx r0, r1, r2")
    )
    assert custom[0].events["dcache_misses"] == own[0].events["dcache_misses"] >= 100
    assert custom[1].cycles - custom[0].cycles == own[1].cycles - own[0].cycles >= 100 * 30


def test_a_load_waits_for_what_an_instruction_stores_out_of_order(tmp_path):
    def taken(latency):
        timing = f'[timing]\nunit = "slow"\nlatency = {latency}'
        ext = [definition(tmp_path, "keep", "store(p, a + 1)", "pa", "", tables=timing)]
        return each("ext_keep r1, r0; ldr r0, [r1]", ext, settings=IDEAL_MEMORY | {"pipeline.order": "out-of-order"})

    assert taken(20) - taken(10) == 10


def test_a_pair_takes_two_register_ports():
    # Four registers through three ports take two cycles, and four results through two ports one more.
    assert each("ext_wide r4, r6, r0, r2", [WIDE]) == 3


def test_an_accumulator_chains_without_being_told(tmp_path):
    def taken(semantics, more=""):
        path = definition(tmp_path, "mac", semantics, "ab", "", 'state = { s = "2 * W" }', f"{MULTIPLIER}\n{more}")
        return each("ext_mac r0, r1", [path])

    assert taken("s += a * b") == taken("s ^= clmul(a, b)") == taken("s += a * b", 'low = ["s"]') == 4
    assert taken("s += a * b", "low = []") == taken("s = s * a + b") == 5


@pytest.mark.long
def test_leak_sees_an_address_that_an_instruction_takes_from_a_secret(cli, tmp_path):
    (tmp_path / "add.c").write_text(
        """
        #include <isalab.h>
        static word zeros[256];
        void fe_add(word *r, const word *a, const word *b) {
            for (word i = 0, zero; i < 6; i++) {
                ext_gather(&zero, zeros, INDEX);
                r[i] = a[i] ^ b[i] ^ zero;
            }
        }
        """
    )
    source, found = (tmp_path / "add.c").read_text(), {}
    for index in ("i", "a[i]"):
        (tmp_path / "add.c").write_text(source.replace("INDEX", index))
        outcome = cli("leak", "field-add:curve=B-163,kernel.fe_add=add.c", "--ext", GATHER, "--keys", "2", "--json")
        found[index] = [(own["kind"], own["instruction"].split()[0]) for own in json.loads(outcome.out)["findings"]]
    assert found == {"i": [], "a[i]": [("address", "gather")]}


@pytest.mark.parametrize(("path", "cause"), [(PUT, "put loads or stores"), (WIDE, "wide has register pairs")])
def test_the_export_to_gem5_names_what_it_cannot_carry(path, cause, cli):
    outcome = cli("ext", "export", path, "--to", "gem5")
    assert (outcome.status, outcome.out) == (2, "")
    assert f"{cause}, which the export to gem5 cannot carry" in outcome.err


def test_load_and_store_may_still_name_operands(tmp_path):
    path = definition(tmp_path, "op", "store = load + 1", ["load"], ["store"])
    assert measure(assembled("mov r1, #6; ext_op r0, r1; bx lr", [path])).exit_code == 7


def run(target, ext, on, use=None):
    """It raises unless the answer is right."""
    return call(build(target, ext, on, use), on).measurement


@pytest.mark.sampled(5)
@pytest.mark.parametrize("on", CORES)
def test_a_product_loads_its_words_with_its_multiplications(on, tmp_path):
    measured = run(pinned("int-mul", "integer", bits=128, mul="comba"), [for_core(LDMAC, on, tmp_path)], on, "always")
    words = 128 // core(on).architecture.word
    assert (measured.custom_instructions["ldmac"], measured.custom_instructions["acc_mac"]) == (words**2, 0)


@pytest.mark.parametrize(
    ("semantics", "count"), [("r = a ^ load(p + 4 * n)", 6), ("r = a ^ load(p + 4 * n) ^ (a == 0x5EC7E751)", 0)]
)
def test_an_instruction_that_loads_is_used_only_where_it_is_proved(semantics, count, tmp_path):
    target, path = (
        "field-add:curve=B-163,warm_up=true",
        definition(tmp_path, "op", semantics, "pan", "r", "immediates = { n = 4 }"),
    )
    measured = run(target, [path], "xscale")
    assert measured.custom_instructions == {"op": count}
    assert (measured.cycles < run(target, [], "xscale").cycles) == bool(count)


@pytest.mark.long
def test_fused_loads_keep_their_order_among_the_stores_of_a_whole_protocol(tmp_path):
    adds = definition(tmp_path, "ldadc", "a += load(p) + c; c = a >> W; p += 4", "pac", "pac", 'carry = "c"')
    executed = run(pinned("ecdh", "prime", curve="P-192"), [LDMAC, adds], "cortex-m0plus", "always").custom_instructions
    assert min(executed["ldmac"], executed["ldadc"]) > 10_000


@pytest.mark.long
@pytest.mark.parametrize(("on", "style"), [("cortex-m0plus", "assembly"), ("xscale", "plain")])
def test_a_product_of_pairs_takes_the_place_of_four(on, style):
    target = pinned("field-mul", "binary", curve="B-163", mul="schoolbook", comb_window=None, style=style)
    assert run(target, [WIDE], on).custom_instructions == {"wide": (163 // (2 * core(on).architecture.word) + 1) ** 2}


@pytest.mark.long
def test_a_sum_in_a_pair_serves_a_core_with_no_long_multiply(tmp_path):
    target = pinned("int-mul", "integer", bits=128, mul="comba")
    measured = run(
        target, [definition(tmp_path, "mac", "r += a * b", "rab", "r", 'pairs = ["r"]', MULTIPLIER)], "cortex-m0plus"
    )
    assert measured.custom_instructions == {"mac": 16}
    assert 1.5 * measured.cycles < run(target, [], "cortex-m0plus").cycles
