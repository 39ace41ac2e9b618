/* Start-up code. There is no table of interrupt vectors, since interrupts are not simulated. */
    .section .text._start, "ax", @progbits
    .globl _start, __do_copy_data, __do_clear_bss
    .weak exit
_start:
    clr r1
    out 0x3f, r1
    ldi r28, lo8(__ram_end)
    ldi r29, hi8(__ram_end)
    out 0x3e, r29
    out 0x3d, r28

/* X runs from one symbol up to the other, and the body stores through it. */
.macro for_each_byte from, to
    ldi r26, lo8(\from)
    ldi r27, hi8(\from)
    ldi r17, hi8(\to)
1:  cpi r26, lo8(\to)
    cpc r27, r17
    breq 2f
.endm

__do_copy_data:
    ldi r30, lo8(__data_load)
    ldi r31, hi8(__data_load)
#ifdef __AVR_HAVE_ELPM__
    ldi r16, hh8(__data_load)
    out 0x3b, r16
#endif
    for_each_byte __data_start, __data_end
#ifdef __AVR_HAVE_ELPM__
    elpm r0, Z+
#else
    lpm r0, Z+
#endif
    st X+, r0
    rjmp 1b
2:

__do_clear_bss:
    for_each_byte __bss_start, __bss_end
    st X+, r1
    rjmp 1b
2:
    call main
exit:
    cli
1:  rjmp 1b
