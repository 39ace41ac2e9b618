"""Seeded random programs with every form of the tables, and whole workloads, each run by isalab and by QEMU."""

import random
import re
import subprocess

import pytest

from isalab import _engine
from isalab._base import engine
from isalab._run import standalone
from isalab._run.simulate import Options
from isalab._run.target import parse_target, prepare
from support import build, core, measure, needs, pinned
from test_sparc_qemu import word_of

pytestmark = needs("qemu-riscv64")
CORES = {32: "cv32e40p", 64: "rocket"}
Z = ("zba", "zbb", "zbc", "zbkb", "zbkc", "zbs")
DATA_BYTES = 4352
# gp points at the log, and tp into the middle of the data. No random instruction names them.
FREE = [f"x{number}" for number in range(1, 32) if number not in (3, 4)]
# The programs make these in their own way, or they end a run.
NOT_DRAWN = r"$|b[eglt]\w+ \{s|bne|jal|c\.j|c\.b|ecall|(c\.)?ebreak|mret|wfi"


def everything(xlen):
    return core(CORES[xlen], {"architecture": "_".join([f"rv{xlen}gc", *Z])})


def forms(xlen):
    tables = engine.facts(everything(xlen).architecture.name).tables
    return [(row.pattern.replace(" ", ""), row.syntax) for table in tables for row in table]


def drawn(xlen, pattern, generator):
    """A word that exists, and its text."""
    while True:
        word = word_of(pattern, generator, c=generator.choice([1, 2, 3]))
        text = _engine.disassemble(everything(xlen).architecture.name, word << 32 - len(pattern), 0)
        amount = re.fullmatch(r"(?:s[lr][la]|ror|b[a-z]+)i .*, (\d+)", text)
        unfit = r"^\.|\b[gt]p\b|\(zero\)|jalr|ebreak" + r"|^(amo|lr|sc)\w*\.d" * (xlen == 32)
        if not re.search(unfit, text) and (not amount or int(amount[1]) < xlen):
            return word, text


class Writer:
    def __init__(self, xlen, seed):
        self.xlen, self.random, self.lines, self.logged = xlen, random.Random(seed), [], 0

    def value(self):
        pick, xlen = self.random, self.xlen
        edge = pick.choice([0, 1, 2, 31, 32, 63, 0x80, 0x8000, 2**31, 2**32, 2 ** (xlen - 1)]) + pick.randrange(-1, 2)
        return pick.choice([pick.getrandbits(xlen), pick.getrandbits(pick.randrange(xlen) + 1), edge, -edge]) % 2**xlen

    def log(self):
        store, size = ("sw", 4) if self.xlen == 32 else ("sd", 8)
        self.lines += [f"{store} {register}, {size * at}(gp)" for at, register in enumerate(FREE)]
        self.lines.append(f"addi gp, gp, {32 * size}")
        self.logged += 32 * size

    def plain(self, pattern):
        pick, (word, text) = self.random, drawn(self.xlen, pattern, self.random)
        for register in re.findall(r"\b(?:ra|sp|[sta]\d+)\b", text):
            self.lines += [f"li {register}, {self.value()}"] * pick.getrandbits(1)
        if base := re.search(r"\((\w+)\)", text):
            is_atomic = text.startswith(("amo", "lr", "sc"))
            self.lines.append(f"addi {base[1]}, tp, {pick.randrange(8) * (8 if is_atomic else pick.choice([1, 8]))}")
            if text.startswith("sc"):
                self.lines += ["sc.w zero, zero, (gp)", *[f"lr{text[2:4]} zero, ({base[1]})"] * pick.getrandbits(1)]
        if text.startswith("ctzw"):
            # QEMU 7.2 counts on into the upper half.
            self.lines.append(f"zext.w {text.split()[-1]}, {text.split()[-1]}")
        self.lines.append(f".{len(pattern) // 8}byte {word:#x}")
        # A floating-point register shows only by way of memory.
        for register in re.findall(r"^\S+ f(\d+)", text):
            self.lines.append(f".4byte {int(register) << 20 | 0x23027 | 8 * pick.randrange(4) << 7:#x}")

    def jump(self):
        """Forward or back, as far as each form reaches. The assembler compresses what it can."""
        pick, gap = self.random, f".skip {2 * self.random.randrange(self.random.choice([4, 120, 1000, 2000]))}"
        first, second = pick.choice(FREE + FREE[5:13] * 3), pick.choice([*FREE, *["zero"] * 30])
        condition, link = pick.choice(["eq", "ne", "lt", "ge", "ltu", "geu"]), pick.choice(["zero", "ra", first])
        self.lines += [f"li {first}, {pick.choice([0, self.value()])}", f"mv {first}, {second}"][: pick.randrange(3)]
        offset, marks = pick.choice([0, pick.randrange(-2048, 2048)]), [f"addi s1, s1, {step}" for step in (1, 2)]
        for_ = [f"b{condition} {first}, {second}, LABEL"] * 3 + [f"jal {link}, LABEL"]
        jump = pick.choice([*for_, f"la t1, LABEL - {offset}; jalr {link}, {offset}(t1)"])
        if pick.getrandbits(1):
            self.lines += [jump.replace("LABEL", "1f"), marks[0], "j 2f", gap, f"1: {marks[1]}", "2:"]
        else:
            self.lines += ["j 2f", f"1: {marks[1]}", "j 3f", gap, f"2: {jump.replace('LABEL', '1b')}", marks[0], "3:"]

    def program(self, repeats):
        plain = [pattern for pattern, syntax in forms(self.xlen) if not re.match(NOT_DRAWN, syntax)] * repeats
        self.random.shuffle(plain)
        self.lines += [f"li {register}, {self.value()}" for register in FREE]
        for at, pattern in enumerate(plain):
            self.plain(pattern)
            if at % 2:
                self.log()
            if at % 8 == 0:
                self.jump()
        size = self.logged + DATA_BYTES
        start = f".option norelax; la gp, log; la tp, data + {DATA_BYTES // 2}"
        end = f"li a0, 1; la a1, data; li a2, {size}; call write; li a0, 0; call exit"
        data = f".data; .balign 8; data: .byte {', '.join(map(str, self.random.randbytes(DATA_BYTES)))}"
        return "\n".join([".globl main; main:", start, *self.lines, end, data, f"log: .skip {self.logged}"]), size


def random_program(xlen, seed, repeats, folder):
    text, size = Writer(xlen, seed).program(repeats)
    (path := folder / "random.S").write_text(text)
    return prepare(str(path), parse_target(str(path)), everything(xlen), [], Options()), size


def in_qemu(xlen, elf, folder, *arguments):
    (folder / "program").write_bytes(elf)
    (folder / "program").chmod(0o755)
    command = [
        f"qemu-riscv{xlen}",
        "-cpu",
        ",".join([f"rv{xlen}", *(f"{name}=true" for name in Z)]),
        folder / "program",
    ]
    return subprocess.run([*command, *arguments], capture_output=True, timeout=60, check=False)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("xlen", CORES)
def test_a_random_program_leaves_the_same_registers_and_memory(xlen, seed, tmp_path):
    program, size = random_program(xlen, seed, 25, tmp_path)
    executable, word = program.executable, xlen // 8
    measured, ours = executable.run_and_read(executable.arrays("dat")["a"].address, size, everything(xlen))
    theirs = in_qemu(xlen, executable.elf, tmp_path)
    assert (theirs.returncode, len(theirs.stdout)) == (0, size)
    places = (at for at in range(0, size, word) if ours[at : at + word] != theirs.stdout[at : at + word])
    assert [divmod((at - DATA_BYTES) // word, 32) for at in places][:9] == [], "each is a round and a register"
    # QEMU runs a program in user mode, which has no registers for traps.
    unused = {"status_traps", *(["mul_word", "divide_long"] if xlen == 32 else ["divide"])}
    assert set(everything(xlen).classes) - measured.micro_operations.keys() == unused


@pytest.mark.long
@pytest.mark.parametrize(
    ("xlen", "target"),
    [(32, pinned("ecdsa-sign", "prime", curve="P-192")), (64, pinned("rsa-sign", "integer", bits=512))],
)
def test_a_whole_workload_prints_the_same_right_answer(xlen, target, tmp_path):
    program, on = build(target, on=CORES[xlen]), CORES[xlen]
    (tmp_path / "ours.elf").write_bytes(elf := standalone.build(program, program.instance.workload, core(on), "any"))
    ours, theirs = measure(build(tmp_path / "ours.elf", on=on), on), in_qemu(xlen, elf, tmp_path)
    assert (ours.exit_code, ours.stdout) == (theirs.returncode, theirs.stdout.decode())
    assert standalone.outputs(program, ours.stdout, ours.exit_code)
