/* Data lies at 0x800000, as avr-gcc has it. The sizes of the memories are checked by the simulator, not here. */
ENTRY(_start)
SECTIONS {
    .text 0 : {
        KEEP(*(.text._start))
        /* Tables come first, since LPM reaches only 64 KiB. */
        *(.progmem.data .progmem.data.*)
        . = ALIGN(2);
        *(.text .text.*)
        *(.progmem.far)
    }
    .data 0x800000 + __ram_start : AT(SIZEOF(.text)) {
        __data_start = .;
        *(.data .data.* .rodata .rodata.*)
        __data_end = .;
    }
    __data_load = LOADADDR(.data);
    .bss (NOLOAD) : AT(ADDR(.bss)) {
        __bss_start = .;
        *(.bss .bss.* COMMON)
        __bss_end = .;
        *(.noinit .noinit.*)
    }
    .constructors : { KEEP(*(.init_array* .fini_array* .ctors* .dtors*)) }
    /DISCARD/ : { *(.comment) }
}
ASSERT(SIZEOF(.constructors) == 0, "constructors and destructors are not run; call them from main")
