"""Seeded random programs and whole workloads, each run by isalab and by QEMU."""

import random
import re
import subprocess

import pytest

from isalab._base import engine
from isalab._run import standalone
from support import assembled, build, core, measure, needs, pinned

CORE = "ultrasparc2"
pytestmark = needs("qemu-sparc64")

# %g6 points at the log and %g7 at the data. No random instruction writes these, or a stack or frame pointer.
FREE = [number for number in range(32) if number not in (6, 7, 14, 30)]
DATA_BYTES, STACK_BYTES, FRAME = 256, 8192, 176
EDGES = [0, 1, 2, 3, 4, 31, 32, 63, 64, *(2**bits + step for bits in (31, 32, 63) for step in (-1, 0, 1))]
# Those that the programs make in their own way, or that end a run.
NOT_DRAWN = r"$|popc|illtrap|call|jmpl|t\{cond|save|restore|return|flushw"
FORMS = [(row.pattern.replace(" ", ""), row.syntax) for row in engine.facts("sparcv9").tables[0]]
BRANCHES = [form for form in FORMS if "{target}" in form[1] and form[1].startswith("b")]
PLAIN = [form for form in FORMS if form not in BRANCHES and not re.match(NOT_DRAWN, form[1])]


def name(number):
    return f"%{'goli'[number // 8]}{number % 8}"


def word_of(pattern, generator, **fields):
    """A field that is not given is random, and a reserved bit is 0."""
    fields = {letter: generator.getrandbits(32) for letter in sorted(set(pattern))} | {".": 0, "0": 0, "1": -1} | fields
    bits = (fields[letter] >> pattern[at + 1 :].count(letter) & 1 for at, letter in enumerate(pattern))
    return int("".join(map(str, bits)), 2)


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.values, self.logged, self.depth = random.Random(seed), [], [], 0, 0

    def value(self):
        pick = self.random
        return pick.choice(
            [pick.getrandbits(64), pick.getrandbits(32), pick.choice(EDGES), -pick.choice(EDGES) % 2**64]
        )

    def fill(self, registers):
        self.lines.append(f"set values + {8 * len(self.values)}, %o7")
        for at, register in enumerate(sorted(registers, key=lambda register: register == 15)):
            self.values.append(self.value())
            self.lines.append(f"ldx [%o7 + {8 * at}], {name(register)}")

    def log(self):
        self.lines += [f"stx {name(register)}, [%g6 + {8 * register}]" for register in range(1, 32)]
        self.lines.append("rd %ccr, %g1; stb %g1, [%g6]; rd %y, %g1; stw %g1, [%g6 + 4]; add %g6, 256, %g6")
        self.logged += 256

    def plain(self):
        """What must come before an instruction, the instruction, and what must come after it."""
        pick = self.random
        pattern, syntax = pick.choice(PLAIN)
        d, t, immediate = pick.choice(FREE), pick.choice(FREE[1:]), pick.getrandbits(1)
        fields, before, after = {"d": d, "i": immediate, "r": pick.choice([1, 2, 3, 5, 6, 7])}, "", ""
        fields["o"] = pick.getrandbits(13) if immediate else pick.randrange(32)
        if pattern.startswith("11"):
            size = {"b": 1, "h": 2, "w": 4}.get(
                re.match(r"ldstu|ld[us]|st|", syntax)[0] and syntax.split("{")[0][-1], 8
            )
            offset, space = size * pick.randrange(DATA_BYTES // size), pick.choice([0x80, 0x88])
            fields |= {"e": pick.getrandbits(1), "s": 7, "o": offset if immediate else t}
            before = f"mov {offset}, {name(t)}; wr %g0, {space}, %asi"
            if syntax.startswith("cas"):
                compared = pick.choice([register for register in FREE[1:] if register != t])
                fields |= {"e": 1, "s": t, "o": compared}
                before += (
                    f"; add %g7, {name(t)}, {name(t)}; {pick.choice(['ldx', 'lduw'])} [{name(t)}], {name(compared)}"
                )
            fields["o"] |= space << 5 if fields["e"] and not immediate else 0
            if re.match("ldd|std|prefetch", syntax):
                fields["d"] = pick.choice([0, 2, 4] + [8, 16, 28] * syntax.startswith(("ld", "st")))
        elif "div" in syntax:
            fields["o"] = fields["o"] | 1 if immediate else t
            before = f"or {name(t)}, 1, {name(t)}"
        elif syntax.startswith("t{"):
            # With small operands that have no tags, the forms that trap do not.
            if (kind := pick.randrange(4)) >= 2:
                fields |= {"s": t, "o": fields["o"] & ~3 if immediate else t}
                before = f"and {name(t)}, 0xffc, {name(t)}"
            fields["x"] = kind
        elif syntax.startswith("{x:add|sub}c"):
            # Straight after a logical operation or a division, QEMU 7.2 gives ADDCcc the codes of that kind.
            before = f"rd %ccr, {name(t)}; wr {name(t)}, %ccr"
        elif syntax.startswith("mulscc"):
            after = f"srl {name(d)}, 0, {name(d)}; rd %ccr, {name(t)}; and {name(t)}, 15, {name(t)}; wr {name(t)}, %ccr"
        elif syntax.startswith(("rd", "wr")):
            fields["x"] = pick.choice([0, 2, 3, 5] if syntax.startswith("rd") else [0, 2, 3])
            fields |= {"i": 0} if syntax.startswith("rd") else {}
        return before, f".word {word_of(pattern, pick, **fields):#x}", after

    def branch(self):
        """Over its delay slot and up to two more instructions."""
        pick, (before, slot, after) = self.random, self.plain()
        skipped = [f"xor {name(pick.randrange(32))}, 77, {name(pick.choice(FREE))}"] * pick.randrange(3)
        word = word_of(pick.choice(BRANCHES)[0], pick, w=2 + len(skipped), r=pick.choice([1, 2, 3, 5, 6, 7]))
        self.lines += [before, f".word {word:#x}", "nop" if after else slot, *skipped]

    def change_window(self, deeper):
        pick = self.random
        if deeper:
            self.lines.append(pick.choice([f"save %sp, -{FRAME}, %sp", f"call .+8; save %sp, -{FRAME}, %sp"]))
            self.fill([register for register in range(8, 24) if register != 14])
        else:
            restore = f"restore {name(pick.randrange(32))}, {pick.randrange(99)}, {name(pick.choice(FREE))}"
            returns = "rd %pc, %g1; return %g1 + 16; inc %o1; illtrap 0"
            self.lines.append(pick.choice([restore, returns, f"rd %pc, %g1; jmpl %g1 + 12, %i3; {restore}"]))
        self.depth += 1 if deeper else -1
        if pick.random() < 0.05:
            self.lines.append("flushw")

    def program(self, rounds):
        self.fill(FREE[1:])
        deepest = 0
        for round_ in range(rounds):
            for _ in range(6):
                if self.random.random() < 0.25:
                    self.branch()
                else:
                    self.lines += self.plain()
            self.log()
            self.change_window(self.depth == 0 or self.random.random() < (0.8 if round_ // 25 % 2 == 0 else 0.15))
            self.fill([*self.random.sample([register for register in FREE[1:] if register != 15], 4), 15])
            deepest = max(deepest, self.depth)
        assert 8 < deepest < STACK_BYTES // FRAME - 1
        size = self.logged + DATA_BYTES
        start = f"set log, %g6; set data, %g7; set stack + {STACK_BYTES - FRAME - 2047}, %sp; mov 0, %fp; wr %g0, %ccr"
        end = f"mov 1, %o0; set data, %o1; set {size}, %o2; call write; nop; call exit; mov 0, %o0"
        data = [".data; .balign 8; values:", *(f".xword {value:#x}" for value in self.values)]
        data += [f"data: .byte {', '.join(map(str, self.random.randbytes(DATA_BYTES)))}", f"log: .skip {self.logged}"]
        return "\n".join([start, *self.lines, end, *data, f"stack: .skip {STACK_BYTES}"]), size


def in_qemu(elf, folder):
    (folder / "program").write_bytes(elf)
    (folder / "program").chmod(0o755)
    return subprocess.run(["qemu-sparc64", folder / "program"], capture_output=True, timeout=60, check=False)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_program_leaves_the_same_registers_and_memory(seed, tmp_path):
    text, size = Writer(seed).program(rounds=600)
    executable = assembled(text, on=CORE).executable
    measured, ours = executable.run_and_read(executable.arrays("dat")["a"].address, size, core(CORE))
    theirs = in_qemu(executable.elf, tmp_path)
    assert (theirs.returncode, len(theirs.stdout)) == (0, size)
    differing = [divmod(at // 8, 32) for at in range(0, size, 8) if ours[at : at + 8] != theirs.stdout[at : at + 8]]
    assert differing == [], "each is a round, or 0 for the data, and a register, or 0 for the CCR and Y"
    assert measured.micro_operations["trap"] > 200


@pytest.mark.long
@pytest.mark.parametrize(
    "target",
    [
        pinned("rsa-sign", "integer", bits=512, word=64),
        pinned("rsa-sign", "integer", bits=512, word=32, mul="fips"),
        pinned("ecdsa-sign", "prime", curve="P-256", word=64, style="double", unroll=1),
        pinned("ecdh", "binary", curve="B-163"),
    ],
)
def test_a_whole_workload_prints_the_same_right_answer(target, tmp_path):
    program = build(target, on=CORE)
    (tmp_path / "ours.elf").write_bytes(elf := standalone.build(program, program.instance.workload, core(CORE), "any"))
    ours, theirs = measure(build(tmp_path / "ours.elf", on=CORE), CORE), in_qemu(elf, tmp_path)
    assert (ours.exit_code, ours.stdout) == (theirs.returncode, theirs.stdout.decode())
    assert standalone.outputs(program, ours.stdout, ours.exit_code)
