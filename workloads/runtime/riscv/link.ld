ENTRY(_start)
SECTIONS {
    . = 0x10000;
    .text : { *(.text .text.*) }
    .rodata : ALIGN(32) { *(.rodata .rodata.* .srodata .srodata.*) }
    /* Even with no .data, what is written must not share a page with code. */
    . = ALIGN(4096);
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) }
    .constructors : { KEEP(*(.preinit_array* .init_array* .fini_array* .ctors* .dtors*)) }
    /DISCARD/ : { *(.eh_frame .comment) }
}
ASSERT(SIZEOF(.constructors) == 0, "constructors and destructors are not run; call them from main")
