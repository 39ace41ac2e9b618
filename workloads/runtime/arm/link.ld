ENTRY(_start)
SECTIONS {
    . = 0x10000;
    .text : { *(.text .text.*) }
    .rodata : ALIGN(32) { *(.rodata .rodata.*) }
    .data : ALIGN(4096) { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
    /DISCARD/ : { *(.ARM.exidx* .comment) }
}
