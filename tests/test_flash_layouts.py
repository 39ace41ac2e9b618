"""Firmware finds its initial data wherever its linker script puts things. Unicorn runs the same flash image."""

import json
import struct
import subprocess

import pytest
import unicorn
from unicorn import arm_const

from support import needs

pytestmark = needs("arm-none-eabi-gcc")
SOURCE = """
extern unsigned top[], data0[], data1[], image[], fast0[], fast1[], fast_image[], bss0[], bss1[];
volatile int first = 30, zero;
__attribute__((section(".fast"))) volatile int second = 7;
__attribute__((section(".ramfunc"), noinline, long_call)) int third(void) { return 5; }
#ifdef FROM_THE_HEAP
int from_the_heap(void);
#define third from_the_heap
#endif
static void copy(volatile unsigned *to, unsigned *end, const volatile unsigned *from) {
    while (to < end) *to++ = *from++;
}
void reset(void) {
    copy(data0, data1, image);
    copy(fast0, fast1, fast_image);
    for (volatile unsigned *to = bss0; to < bss1;) *to++ = 0;
    volatile unsigned block[2] = {0x20026, first + second + third() + zero};
    register unsigned r0 __asm("r0") = 0x20;
    register volatile unsigned *r1 __asm("r1") = block;
    __asm volatile("bkpt 0xab" : : "r"(r0), "r"(r1) : "memory");
}
void other(void) { for (;;) {} }
__attribute__((section(".table"), used)) void *const table[] = {top, reset};
__attribute__((section(".spare"), used)) void *const spare[] = {top, other};
"""
SCRIPT = """
MEMORY {{ FLASH (rx): ORIGIN = {flash}, LENGTH = 64K
         RAM (rw): ORIGIN = {ram}, LENGTH = 64K
         BANK (rw): ORIGIN = {bank}, LENGTH = 64K }}
{entry}
top = {top};
SECTIONS {{
    {head}
    .text : {{ {inner} *(.text*) *(.rodata*) . = ALIGN(4); }} > FLASH
    .stack (NOLOAD) : {{ . += {stack}; }} > RAM
    .data : {{ data0 = .; *(.data*) *(.ramfunc*) . = ALIGN(4); data1 = .; }} > RAM AT> FLASH
    .bss : {{ bss0 = .; *(.bss*) . = ALIGN(4); bss1 = .; }} > RAM
    .fast : {fast} {{ fast0 = .; *(.fast) fast1 = .; }} > BANK {stored}
    image = LOADADDR(.data); fast_image = LOADADDR(.fast);
    /DISCARD/ : {{ *(.spare .ARM.exidx*) }}
}}
"""
TABLE = "KEEP(*(.table))"
HEADER = "LONG(0x11111111) . = ALIGN(0x100);"
USUAL = {"flash": 0x0800_0000, "ram": 0x2000_0000, "bank": 0x1000_0000, "top": 0x2001_0000, "stack": 0}
USUAL |= {"entry": "ENTRY(reset)", "head": f".vectors : {{ {TABLE} }} > FLASH", "inner": ""}
USUAL |= {"fast": "", "stored": "AT> FLASH"}
HEADS = {
    "the table first": {},
    "a header": {"head": f".header : {{ {HEADER} }} > FLASH {USUAL['head']}"},
    "a header, and no known name": {"head": f".a : {{ {HEADER} }} > FLASH .b : {{ {TABLE} }} > FLASH"},
    "a header within .text": {"head": "", "inner": f"{HEADER} {TABLE}"},
    "the same, with no entry": {"head": "", "inner": f"{HEADER} {TABLE}", "entry": ""},
    "a header of size and entry": {"head": f".h : {{ LONG(4) LONG(reset | 1) . = 0x100; }} > FLASH {USUAL['head']}"},
}
MEMORIES = {
    "usual": {},
    "RAM below the flash": {"flash": 0x6000_0000},
    "flash at 0": {"flash": 0},
    "the stack in another bank": {"top": 0x1001_0000},
    "the stack first": {"top": 0x2000_1000, "stack": 0x1000},
    "all three": {"flash": 0x6000_0000, "bank": 0, "top": 0x2000_1000, "stack": 0x1000},
}


def link(folder, layout, *flags):
    (folder / "chip.ld").write_text(SCRIPT.format(**USUAL | layout))
    (folder / "main.c").write_text(SOURCE)
    gcc = ["arm-none-eabi-gcc", "-O2", "-mthumb", "-mcpu=cortex-m0plus", "-nostartfiles", "-Tchip.ld", "main.c"]
    subprocess.run([*gcc, *flags, "-o", "main.elf"], cwd=folder, check=True, capture_output=True, timeout=120)
    return folder / "main.elf"


def in_unicorn(elf, layout):
    """The exit code and the count of instructions, from nothing but what would be written to the flash."""
    layout = USUAL | layout
    subprocess.run(["arm-none-eabi-objcopy", "-O", "binary", elf, f"{elf}.bin"], check=True, timeout=60)
    flash, executed = elf.with_suffix(".elf.bin").read_bytes(), []
    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    for name in ("flash", "ram", "bank"):
        chip.mem_map(layout[name], 0x10000)
    chip.mem_write(layout["flash"], flash)
    top, reset = struct.unpack_from("<2I", flash, flash.index(struct.pack("<I", layout["top"])))
    chip.reg_write(arm_const.UC_ARM_REG_SP, top)
    chip.hook_add(unicorn.UC_HOOK_CODE, lambda *_: executed.append(1))
    chip.hook_add(unicorn.UC_HOOK_INTR, lambda *_: chip.emu_stop())
    chip.emu_start(reset, 1, count=10_000)
    return chip.mem_read(chip.reg_read(arm_const.UC_ARM_REG_R1) + 4, 1)[0], len(executed)


@pytest.mark.parametrize("memories", MEMORIES)
@pytest.mark.parametrize("head", HEADS)
def test_initial_data_is_right(cli, tmp_path, head, memories):
    layout = HEADS[head] | MEMORIES[memories]
    elf = link(tmp_path, layout)
    outcome = cli("run", elf, "--core", "cortex-m0plus", "--json")
    assert outcome.status == 0, outcome.err
    ours = json.loads(outcome.out)
    assert (ours["exit_code"], ours["instructions"]) == in_unicorn(elf, layout)
    assert ours["exit_code"] == 42


@pytest.mark.parametrize("head", list(HEADS)[:4])
def test_it_needs_no_symbols(cli, tmp_path, head):
    elf = link(tmp_path, HEADS[head] | MEMORIES["RAM below the flash"], "-s")
    assert json.loads(cli("run", elf, "--core", "cortex-m0plus", "--json").out)["exit_code"] == 42


@pytest.mark.parametrize("memories", [{"bank": 0x2001_0000, "top": 0x2002_0000}, *MEMORIES.values()])
def test_a_heap_grows_behind_the_data(cli, tmp_path, memories):
    (tmp_path / "heap.c").write_text("""
        extern char bss1[];
        void *_sbrk(int bytes) { return bss1 + bytes; }
        int from_the_heap(void) { return *(volatile char *)_sbrk(20000) = 5; }
    """)
    elf = link(tmp_path, memories, "heap.c", "-DFROM_THE_HEAP")
    assert json.loads(cli("run", elf, "--core", "cortex-m0plus", "--json").out)["exit_code"] == 42


def test_an_image_without_a_table_starts_at_its_entry_point(cli, tmp_path):
    elf = link(tmp_path, {"head": "/DISCARD/ : { *(.table) }"})
    assert json.loads(cli("run", elf, "--core", "cortex-m0plus", "--json").out)["exit_code"] == 42


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (
            {"head": f".boot : {{ KEEP(*(.spare)) . = 0x100; }} > FLASH .app : {{ {TABLE} }} > FLASH"},
            "could start from the vector table at 0x8000000, which leads to",
        ),
        ({"fast": "AT(LOADADDR(.data))", "stored": ""}, "are both stored at"),
    ],
    ids=["two tables", "data on top of data"],
)
def test_an_ambiguous_layout_is_refused(cli, tmp_path, layout, message):
    refused = cli("run", link(tmp_path, layout, "-Wl,--no-check-sections"), "--core", "cortex-m0plus")
    assert (refused.status, "the layout is ambiguous" in refused.err, message in refused.err) == (2, True, True)


@needs("avr-gcc")
def test_avr_data_that_no_flash_holds_is_refused(cli, tmp_path):
    (tmp_path / "main.c").write_text("volatile int v = 42; int main(void) { return v; }")
    subprocess.run(["avr-gcc", "-mmcu=atmega128", "main.c", "-o", "main.elf"], check=True, timeout=120)
    subprocess.run(["avr-objcopy", "--change-section-lma", ".data=0x800100", "main.elf"], check=True, timeout=60)
    refused = cli("run", "main.elf", "--core", "atmega128")
    assert (refused.status, "is not stored in flash" in refused.err) == (2, True)
