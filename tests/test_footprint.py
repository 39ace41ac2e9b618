"""Code size and peak RAM, against binutils' `size` and the stack pointer in QEMU's log of each instruction."""

import re
import subprocess

import pytest

from support import assembled, build, compiled, measure, needs

# The deepest frame opens and closes within one block, and most of it is never touched.
NESTED = r"""
volatile int depth = 3, zeroed[100];
const char text[300] = "constant";
static __attribute__((noinline)) int leaf(int n) { volatile char frame[1500]; return frame[depth] = n; }
static __attribute__((noinline)) int down(int n) {
    volatile char frame[40];
    frame[n] = text[n];
    return (n ? down(n - 1) : leaf(n)) + frame[n];
}
int main(void) { zeroed[depth] = down(depth); return 0; }
"""
ARM = ("qemu-arm", r"R13=(\w+)")
PEERS = {
    "xscale": ARM,
    "cortex-m0plus": ARM,
    "cortex-m3": ARM,
    "ibex-small": ("qemu-riscv32", r"x2/sp +(\w+)"),
    "rocket": ("qemu-riscv64", r"x2/sp +(\w+)"),
    "ultrasparc2": ("qemu-sparc64", r"%o4-7: \w+ \w+ (\w+)"),
}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


@needs("size")
@pytest.mark.parametrize("core", [pytest.param(core, marks=needs(qemu)) for core, (qemu, _) in PEERS.items()])
def test_the_footprint_is_what_size_and_qemu_find(tmp_path, core):
    program, elf, (qemu, pointer) = compiled(NESTED, on=core), tmp_path / "program", PEERS[core]
    elf.write_bytes(program.executable.elf)
    elf.chmod(0o755)
    step = "-one-insn-per-tb" if "one-insn-per-tb" in output_of(qemu, "-h") else "-singlestep"
    output_of(qemu, step, "-d", "cpu,nochain", "-D", tmp_path / "log", elf)
    pointers = [int(value, 16) for value in re.findall(pointer, (tmp_path / "log").read_text())]
    text, data, bss = map(int, output_of("size", elf).splitlines()[1].split()[:3])
    code = int(re.search(r"^\.text +(\d+)", output_of("size", "-A", elf), re.M)[1])
    theirs = {"flash": text + data, "code": code, "data": data + bss, "stack": pointers[0] - min(pointers), "heap": 0}
    assert measure(program, core).footprint == theirs
    assert theirs["stack"] > 1500 + 4 * 40


def test_a_stack_among_the_variables_counts_once():
    body = "mv t0, sp; lla sp, top; addi sp, sp, -48; addi sp, sp, 48; mv sp, t0; li a0, 0; ret"
    found = measure(assembled(f"{body}\n.bss\n.skip 1000\ntop:", on="ibex-small"), "ibex-small").footprint
    assert (found["stack"], found["data"]) == (48, 1000 - 48)


@needs("arm-linux-gnueabi-gcc")
@needs("arm-none-eabi-gcc")
def test_the_heap_is_its_peak_where_the_system_gives_it_and_else_unknown(cli, tmp_path):
    source = "#include <stdlib.h>\nvoid *volatile p;\nint main(void) { for (int i = 3; i--; free(p)) p = malloc(N); }"
    (tmp_path / "heap.c").write_text(source)

    def footprint(size, *toolchain):
        output_of(*toolchain, f"-DN={size}", "heap.c", "-o", "heap.elf")
        return measure(build(tmp_path / "heap.elf")).footprint

    small, large = (footprint(size, "arm-linux-gnueabi-gcc", "-static")["heap"] for size in (1, 5_000_000))
    assert 5_000_000 <= large < 5_000_000 + small + 200_000
    assert "heap" not in footprint(1000, "arm-none-eabi-gcc", "--specs=rdimon.specs")
    assert "without the heap" in cli("run", "heap.elf").out
