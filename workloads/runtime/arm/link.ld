ENTRY(_start)
SECTIONS {
    . = 0x10000;
    .text : { *(.text .text.*) }
    .rodata : ALIGN(32) { *(.rodata .rodata.*) }
    .data : ALIGN(4096) { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
    .constructors : { KEEP(*(.init_array* .fini_array* .ctors* .dtors*)) }
    /DISCARD/ : { *(.ARM.exidx* .comment) }
}
ASSERT(SIZEOF(.constructors) == 0, "constructors and destructors are not run; call them from main")
