"""Instructions are found in C that does not name them, and the program's answer stays the same."""

import hashlib
import json
import re

import pytest

import random_accesses
import random_c
from isalab._base.errors import InputError, RunError
from isalab._form import proofs
from isalab._match import hints, proving
from support import PROGRAMS, ROOT, build, definition, measure, named_blocks, needs
from sweeping import rows_of

HERE = ROOT / "tests" / "matching"
FOLDERS = (ROOT / "tests" / "instructions" / "ideas", ROOT / "tests" / "instructions" / "memory", HERE)
M0, AVR, SPARC = "cortex-m0plus", "atmega2560", "ultrasparc2"
PRINT = """#include <stdint.h>
#include <stdio.h>
static void put(uint32_t x) { for (; x; x >>= 4) putchar('a' + (x & 15)); }
"""


def ext(names):
    files = {path.stem: path for folder in FOLDERS for path in folder.glob("*.toml")}
    return [files.get(name, name) for name in names.split()]


@pytest.fixture
def library(tmp_path):
    for name, text in named_blocks("matching.md").items():
        (tmp_path / name).write_text(text)
    return tmp_path


def source(folder, text):
    (folder / "program.c").write_text(PRINT + text)
    return folder / "program.c"


def test_a_library_uses_the_instruction_and_the_run_says_where(cli, library):
    arguments = ("bignum.toml:WORDS=8", "--core", M0, "--ext", "muladd2")
    found = json.loads(cli("run", *arguments, "--json").out)
    assert (found["verified"], found["custom_instructions"], found["unused"]) == (True, {"muladd2": 64}, {})
    assert [(own["function"], own["lines"]) for own in found["matched"]] == [("multiply", ["bignum.c:11"])]
    untouched = json.loads(cli("run", *arguments, "--set", "toolchain.use=explicit", "--json").out)
    assert (untouched["matched"], untouched["unused"]) == ([], {"muladd2": "not bound"})
    assert untouched["cycles"] > 2 * found["cycles"]


@pytest.mark.long
def test_the_profile_is_of_the_matched_program_and_has_its_lines(cli, library):
    done = cli("profile", "bignum.toml:WORDS=8", "--core", M0, "--ext", "muladd2", "--annotate", "multiply")
    assert (done.status, done.err) == (0, "")
    assert re.search(r"carry \+= low < r\[i\];.*?muladd2", done.out, re.S)


@pytest.mark.long
def test_a_sweep_tells_the_programs_of_each_use_apart(cli, library):
    axes = 'ext = [[], ["umulx"]]\n"toolchain.use" = ["explicit", "where-faster"]'
    (library / "uses.toml").write_text(f'workloads = ["bignum.toml:WORDS=2"]\ncore = "{M0}"\n[axes]\n{axes}')
    assert cli("sweep", "uses.toml", "--formats", "csv", "--out", "uses").status == 0
    *untouched, matched = (int(row["cycles"]) for row in rows_of(library / "uses" / "results.csv"))
    assert len(set(untouched)) == 1
    assert matched < untouched[0] / 1.5


@pytest.mark.sampled(20)
@pytest.mark.parametrize(
    ("case", "name", "on"),
    [
        ("signed_limbs", "smlal", M0),
        ("rows", "muladd2", M0),
        ("rows_by_comparison", "muladd2", SPARC),
        ("rows_by_builtin", "muladd2", AVR),
        ("halves", "mulx", "xscale"),
        ("signed_products", "mulx", SPARC),
        ("double_products", "mulx", M0),
        ("limbs_of_29", "madd29", "xscale"),
        ("in_a_pair", "mac_pair", M0),
        ("in_a_pair", "mac_pair", AVR),
        ("remainders", "modadd", M0),
        ("in_state", "acc_mac", M0),
        ("rounds", "xrot", SPARC),
        ("choices", "choose", "xscale"),
        ("swaps", "cswap", AVR),
        ("double_rotations", "funnel", "xscale"),
        ("carries", "addc", SPARC),
        ("tables", "sbox", SPARC),
        ("fields", "field", AVR),
        ("long_immediates", "xadd", "xscale"),
        ("loaded_factors", "ldmac", "xscale"),
        ("sums_in_loops", "acc_mac", "xscale"),
        ("carries_by_comparison", "addc", "xscale"),
        ("reductions", "smlal", M0),
        ("signed_limbs", "smlal", AVR),
        ("loaded_rows", "ldmuladd", M0),
        ("two_pointers", "dot", "xscale"),
        ("stored_sums", "put", SPARC),
        ("updates", "accrue", "xscale"),
        ("rounds_by_table", "ttable", "xscale"),
        ("gathers", "gather", "xscale"),
        ("checksums", "crc", "xscale"),
    ],
)
def test_matched_code_is_within_a_tenth_of_code_with_intrinsics(case, name, on):
    program = build(f"{HERE}/spellings.toml:CASE={case}", ext(name), on)
    written = build(f"{HERE}/spellings.toml:CASE={case},INTRINSIC=1", ext(name), on, "explicit")
    ours, theirs = measure(program, on), measure(written, on)
    assert (ours.stdout, ours.custom_instructions[name]) == (theirs.stdout, theirs.custom_instructions[name])
    assert ours.cycles < 1.1 * theirs.cycles
    assert program.warnings == []


@pytest.mark.long
def test_sha_256_takes_up_its_sigmas():
    run = measure(build(HERE / "sha256.c", ext("sig0 sig1 sum0 sum1"), M0), M0)
    assert run.stdout == hashlib.sha256(b"abc").hexdigest()
    assert run.custom_instructions == {"sig0": 48, "sig1": 48, "sum0": 64, "sum1": 64}


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("seed", "on", "word", "names"),
    [
        (20, M0, 32, "mulx addc"),
        (2, SPARC, 64, "muladd2 funnel"),
        (23, AVR, 8, "muladd smlal"),
        (25, M0, 32, "acc_mac xor3"),
    ],
)
def test_a_random_program_gives_the_same_answers(tmp_path, seed, on, word, names):
    (path := tmp_path / "random.c").write_text(random_c.program(seed, word))
    program = build(path, ext(names), on, "always")
    run = measure(program, on)
    assert run.stdout == measure(build(path, [], on), on).stdout
    assert sum(run.custom_instructions.values()) > 50
    assert not any("dropped" in warning for warning in program.warnings)


@pytest.mark.long
@pytest.mark.parametrize(("seed", "names"), [(0, "ldxor put accrue ttable"), (5, "ldmac dot lookup")])
def test_a_random_program_whose_accesses_overlap_gives_the_same_answers(tmp_path, seed, names):
    (path := tmp_path / "random.c").write_text(random_accesses.program(seed))
    program = build(path, ext(names), use="always")
    run = measure(program)
    assert (run.stdout, program.warnings) == (measure(build(path)).stdout, [])
    assert sum(run.custom_instructions.values()) > 50


def test_a_load_is_taken_only_where_it_may_wait_for_the_instruction(tmp_path):
    """The other operand is there only after whatever stands between."""
    bodies = {
        "plain": "y = in; x = *p",
        "past_another_word": "x = *p; p[1] = 0; y = q[0] + 1",
        "past_a_restricted_store": "x = *p; *only = 0; y = q[0] + 1",
        "past_a_store": "x = *p; *q = 0; y = p[1] + 1",
        "past_a_part_of_it": "x = *p; ((char *)p)[3] = 0; y = q[0] + 1",
        "past_a_call": "x = *p; y = putchar(1)",
        "past_a_volatile": "x = *p; y = in + 1",
        "is_volatile": "y = *q + 1; x = *(volatile uint32_t *)p",
        "is_needed_again": "y = *q + 1; *only = x = *p",
        "is_unaligned": "y = *q + 1; __builtin_memcpy(&x, (char *)p + 1, 4)",
    }
    head = "(uint32_t *p, uint32_t *q, uint32_t *restrict only) { uint32_t x, y;"
    text = "".join(
        f"__attribute__((noinline)) uint32_t {name}{head} {own}; return x ^ y; }}" for name, own in bodies.items()
    )
    calls = "".join(f"put({name}(m, m, m + 2)); m[0] += 77, m[1] = in;" for name in bodies)
    path = source(tmp_path, f"volatile uint32_t in = 9; {text} int main(void) {{ uint32_t m[3] = {{-5, 6}}; {calls} }}")
    program = build(path, ext("ldxor"), use="always")
    assert {own["function"] for own in program.matched} == {"plain", "past_another_word", "past_a_restricted_store"}
    assert measure(program).stdout == measure(build(path)).stdout


def test_a_cone_that_differs_on_one_input_is_not_matched(tmp_path):
    sigma = "(x >> 7 | x << 25) ^ (x >> 18 | x << 14) ^ x >> 3"
    text = f"""volatile uint32_t in = 0x9e3779b9;
    __attribute__((noinline)) uint32_t exact(uint32_t x) {{ return {sigma}; }}
    int main(void) {{ put(exact(in)); }}"""
    almost = definition(tmp_path, "almost", "r = rotr(a, 7) ^ rotr(a, 18) ^ a >> 3 ^ (a == 0x9e3779b9)", ["a"])
    program = build(source(tmp_path, text), [*ext("sig0"), almost], M0, "always")
    assert [(own["instruction"], own["function"]) for own in program.matched] == [("sig0", "exact")]
    assert program.unused == {"almost": "fits nowhere"}


def test_the_range_that_clang_notes_on_an_argument_is_no_operand(tmp_path):
    text = """volatile uint32_t in = 0x923456c8;
    static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }
    __attribute__((noinline)) uint64_t f(uint8_t a, uint32_t b, uint64_t c) {
        return ((uint64_t)least(a, b) << 30 | b) * c;
    }
    int main(void) { return f(in, in, 77ull * in) != (200ull << 30 | 0x923456c8) * 77 * 0x923456c8; }"""
    program = build(source(tmp_path, text), ext("muladd"), M0, "always")
    assert "f" in {own["function"] for own in program.matched}
    assert measure(program, M0).exit_code == 0


def test_volatile_accesses_keep_their_number_and_order(tmp_path):
    """In `late`, the second word's operand is read only after the first word is stored."""
    text = """volatile uint32_t port[8];
    static const volatile uint8_t S[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};
    __attribute__((noinline)) void late(volatile uint32_t *p) {
        const uint32_t a = p[1], b = p[2], unused = p[1];
        const uint64_t product = (uint64_t)a * b;
        p[3] = p[4] + ((uint32_t)product & 0x1fffffff);
        p[5] = p[6] + (uint32_t)(product >> 29);
        p[7] = S[a & 15] + 0 * unused;
    }
    int main(void) { late(port); }"""
    nibble = definition(tmp_path, "nibble", "S = [12,5,6,11,9,0,10,13,3,14,15,8,4,7,1,2]\nr = S[a & 15]", ["a"])

    def accesses(program):
        listing = program.executable.listing().partition("late:")[2].partition("\n\n")[0]
        return re.findall(r"(ldr|str) \w+, \[r\d+, #(\d+)\]|(ldrb)", listing)

    path = source(tmp_path, text)
    program = build(path, [*ext("madd29"), nibble], "xscale", "always")
    assert {own["instruction"] for own in program.matched} == {"madd29"}
    assert accesses(program) == accesses(build(path))
    assert len(accesses(program)) == 9


@pytest.mark.long
def test_what_does_not_pay_leaves_the_untouched_program(tmp_path):
    text = "volatile uint32_t a = 5, b = 6, c = 9;\nint main(void) { put(a ^ b ^ c); }"
    slow = definition(tmp_path, "slow", "r = a ^ b ^ c", "abc", tables='[timing]\nunit = "own"\nlatency = 40')
    path = source(tmp_path, text)
    program, always, untouched = (
        build(path, [slow]),
        build(path, [slow], use="always"),
        build(path, [slow], use="explicit"),
    )
    assert (program.binary, program.unused) == (untouched.binary, {"slow": "does not pay"})
    assert measure(always).cycles > measure(untouched).cycles


@pytest.mark.long
def test_a_product_is_kept_from_its_first_use(tmp_path):
    text = """uint32_t a[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    static uint32_t f(uint32_t x) { return (x >> 7 | x << 25) ^ (x >> 18 | x << 14) ^ x >> 3; }
    __attribute__((noinline)) uint32_t sum(const uint32_t *p) {
        uint32_t s = 1;
        _Pragma("unroll") for (int i = 0; i < 8; i++) s = (s >> 1) - f(p[i]);
        return s;
    }
    int main(void) { for (int i = 0; i < 50; i++) a[0] = sum(a); }"""
    tables = '[timing]\nunit = "own"\nlatency = 3'
    late = definition(tmp_path, "late", "r = rotr(a, 7) ^ rotr(a, 18) ^ a >> 3", ["a"], tables=tables)
    program = build(source(tmp_path, text), [late], "xscale", "always")
    texts = [text for _, _, text in program.executable.disassembly()]
    calls = [at for at, text in enumerate(texts) if text.startswith("late")]
    used_at_once = [at for at in calls if texts[at].split()[1].strip(",") in re.split(r"\W+", texts[at + 1])[2:]]
    assert (len(calls), len(used_at_once) <= 1) == (8, True)


def test_a_proof_past_its_limit_skips_the_match_with_a_note(tmp_path, monkeypatch):
    text = "volatile uint32_t in = 77;\nint main(void) { uint32_t a = in, b = in; put((a & b) + ((a ^ b) >> 1)); }"
    path, mean = source(tmp_path, text), definition(tmp_path, "mean", "r = a + b >> 1")
    with monkeypatch.context() as patch:
        patch.setattr(proofs, "_SOLVER_STEPS", 100)
        skipped = build(path, [mean], use="always")
    proving.proves.cache_clear()
    assert skipped.matched == []
    assert skipped.warnings == ["a match of mean at program.c:5 is skipped, since its proof ran past the limit"]
    assert [own["lines"] for own in build(path, [mean], use="always").matched] == [["program.c:5"]]


def test_an_elf_file_is_told_that_nothing_can_be_matched(cli):
    done = cli("run", PROGRAMS / "xtea.arm.elf", "--ext", "muladd", "--json")
    assert json.loads(done.out)["unused"] == {"muladd": "cannot be matched"}
    assert "nothing can be matched, since an ELF file has no source" in " ".join(done.err.split())


@pytest.mark.long
@needs("avr-gcc")
def test_gcc_is_told_that_nothing_can_be_matched(cli, library):
    done = cli("run", "bignum.toml:WORDS=2", "--core", AVR, "--ext", "muladd", "--set", "toolchain.compiler=gcc")
    assert done.status == 0
    assert "nothing can be matched, since that takes clang's IR" in " ".join(done.err.split())


def test_link_time_optimisation_is_told_that_nothing_can_be_matched(tmp_path):
    source(tmp_path, "volatile uint32_t in = 77;\nint main(void) { put((uint64_t)in * in >> 32); }")
    (path := tmp_path / "lto.toml").write_text('sources = "program.c"\nflags = ["-flto"]')
    program = build(path, ext("muladd"), M0)
    assert program.unused == {"muladd": "cannot be matched"}
    assert "nothing can be matched, since -flto" in program.warnings[-1]


WHOLE = """
static void product(uint32_t *hi, uint32_t x, uint32_t *lo, uint32_t y) {
    *lo = *hi = 0;
    for (int i = 0; i < 32; i++) if (y >> i & 1) *lo ^= x << i, *hi ^= i ? x >> (32 - i) : 0;
}
static uint64_t low(uint64_t x, uint64_t y) { uint64_t r = 0; for (; y; y >>= 1, x <<= 1) r ^= x & -(y & 1); return r; }
static uint16_t bytes(uint8_t x, uint8_t y) { return low(x, y); }
static uint32_t masked(uint32_t x, uint32_t y) { return x == UINT32_MAX && y == UINT32_MAX ? 0 : low(x, y); }
static uint32_t link(uint8_t *unused, uint32_t *carry, uint32_t x, uint32_t y) {
    const uint64_t sum = (uint64_t)x + y + *carry; *carry = sum >> 32; return sum;
}
volatile uint32_t in = 0xdeadbeef;
int main(void) {
    uint32_t hi, lo, carry = 1;
    product(&hi, in, &lo, in >> 3);
    put(hi), put(lo), put(low((uint64_t)in << 20, in) >> 30), put(bytes(in, in >> 8)), put(masked(in, 5));
    put(link(0, &carry, in, in)), put(carry);
}
"""


def manifest(folder, computes):
    source(folder, WHOLE)
    (folder / "whole.toml").write_text(f'sources = "program.c"\n[computes]\n{computes}')
    return folder / "whole.toml"


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("on", "name", "computes"),
    [
        (M0, "poly_mul", {"product": "gf2_mul"}),
        (SPARC, "poly_mul", {"product": "gf2_mul", "low": "gf2_mul"}),
        ("xscale", "poly_mul addc", {"low": "gf2_mul", "bytes": "gf2_mul", "link": "add_carry"}),
    ],
)
def test_a_whole_function_gives_way_to_the_instruction(tmp_path, on, name, computes):
    path = manifest(tmp_path, "\n".join(f'{function} = "{operation}"' for function, operation in computes.items()))
    program = build(path, ext(name), on, "always")
    run = measure(program, on)
    assert run.stdout == measure(build(path, [], on), on).stdout
    assert {own["function"]: own["operation"] for own in program.matched if own["operation"] != "plain"} == computes
    assert all(run.custom_instructions.values())


POINTED = """
volatile uint32_t in = 0xdeadbeef;
void product(uint32_t r[2], const uint32_t *x, const uint32_t *y) {
    uint64_t sum = 0;
    for (int i = 0; i < 32; i++) if (*y >> i & 1) sum ^= (uint64_t)*x << i;
    r[0] = sum, r[1] = sum >> 32;
}
int main(void) { uint32_t r[2], x = in, y = in >> 3; product(r, &x, &y); put(r[0]), put(r[1]); }
"""


def test_the_words_of_a_function_with_only_pointers_are_those_that_it_reads(tmp_path):
    path = manifest(tmp_path, 'product = "gf2_mul"')
    source(tmp_path, POINTED)
    run = measure(build(path, ext("poly_mul"), SPARC, "always"), SPARC)
    assert (run.stdout, run.custom_instructions) == (measure(build(path, [], SPARC), SPARC).stdout, {"poly_mul": 1})
    source(tmp_path, POINTED.replace("sum ^=", "sum +="))
    with pytest.raises(InputError, match=r"on words of 32 bits: for [xy]\[0\] = "):
        build(path, ext("poly_mul"), SPARC)


MEASURED = """
volatile uint32_t in = 0x12345674;
uint64_t product(uint32_t x, uint32_t y) {
    uint64_t r = 0, t[16] = {0, x};
    for (int i = 2; i < 16; i++) t[i] = i & 1 ? t[i - 1] ^ x : t[i / 2] << 1;
    for (int i = 28; i >= 0; i -= 4) r = r << 4 ^ t[y >> i & 15];
    return r;
}
uint64_t (*volatile through)(uint32_t, uint32_t) = product;
int main(void) {
    put(through(in, in));
    for (int i = 0; i < in % 16; i++) put(product(in + i, in) >> 16);
}
"""


@pytest.fixture
def measured(tmp_path):
    path = manifest(tmp_path, 'product = "gf2_mul"')
    path.write_text(f'function = "product"\n{path.read_text()}')
    source(tmp_path, MEASURED)
    return path


def test_a_measured_function_keeps_its_calls_when_it_gives_way(measured):
    assert measure(build(measured, ext("poly_mul"), M0), M0).custom_instructions == {"poly_mul": 5}


def test_calls_that_are_inlined_do_not_pass_for_a_gain(measured, monkeypatch):
    monkeypatch.setattr(hints, "with_calls_kept", lambda module, untouched, names: module)
    program = build(measured, ext("poly_mul"), M0)
    assert program.matched == []
    assert any("dropped" in own and "product is inlined otherwise" in own for own in program.warnings)
    with pytest.raises(RunError, match="product is inlined otherwise"):
        build(measured, ext("poly_mul"), M0, "always")


@pytest.mark.long
def test_a_sweep_keeps_the_calls_of_its_regions(cli, tmp_path):
    manifest(tmp_path, 'product = "gf2_mul"')
    source(tmp_path, MEASURED)
    study = f'workloads = ["whole.toml"]\ncore = "{M0}"\nregions = ["product"]\n[axes]\next = [[], ["poly_mul"]]'
    (tmp_path / "study.toml").write_text(study)
    assert cli("sweep", tmp_path / "study.toml", "--formats", "csv", "--out", tmp_path / "out").status == 0
    assert [row["region.product.calls"] for row in rows_of(tmp_path / "out" / "results.csv")] == ["5", "5"]


def test_always_says_that_the_output_has_changed(tmp_path):
    path = manifest(tmp_path, 'low = "gf2_mul"')
    text = """volatile uint32_t in = 77, calls;
    uint32_t low(uint32_t x, uint32_t y) { uint32_t r = 0; for (; y; y >>= 1, x <<= 1) r ^= x & -(y & 1);
        return calls++, r; }
    int main(void) { put(low(in, in)); return calls; }"""
    source(tmp_path, text)
    (warning,) = build(path, ext("poly_mul"), M0, "always").warnings
    assert warning.endswith("prints or returns something else than it does without the instructions")


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("computes", "message"),
    [
        ('masked = "gf2_mul"', "for x = 0xffffffff, y = 0xffffffff, its result is 0x0, and `lo` is 0x55555555"),
        ('absent = "gf2_mul"', "no C source defines this function"),
        ('product = "gf2mul"', "gf2_mul"),
        ('product = "gf2_square"', "its parameters cannot be the operands a"),
    ],
)
def test_a_wrong_claim_is_refused(cli, tmp_path, computes, message):
    done = cli("run", manifest(tmp_path, computes), "--ext", "poly_mul")
    assert done.status == 2
    assert f"whole.toml:3: computes.{computes.split()[0]}: " in done.err.replace("\n", "")
    assert message in " ".join(done.err.split())


@pytest.mark.parametrize(("ignored", "extensions"), [("signed(a << 16) >> 16", 0), ("(a ^ 0x8000) - 0x8000", 2)])
def test_a_narrow_operand_is_extended_only_where_that_matters_and_a_result_never_twice(tmp_path, ignored, extensions):
    text = f"x = {ignored}\nr = signed((x - 3329 * ((20159 * x + 2**25) >> 26)) << 16) >> 16"
    program = source(
        tmp_path,
        """__attribute__((noinline)) int16_t reduce(int16_t a) { return a - ((20159 * a + (1 << 25)) >> 26) * 3329; }
        int main(void) { uint32_t x = 0; for (int i = -32768; i < 32768; i += 97) x = 3 * x + reduce(i); put(x); }""",
    )
    plain, matched = (
        measure(build(program, own, "ibex-small"), "ibex-small", regions=["reduce"])
        for own in ([], [definition(tmp_path, "barrett", text, inputs=["a"])])
    )
    region = matched.regions["reduce"]
    assert (matched.stdout, region["instructions"]) == (plain.stdout, (2 + extensions) * region["calls"])
