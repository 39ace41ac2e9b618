/* The ARM ABI's helpers for 64-bit numbers, which only ARMv6-M has too few instructions to do without. */
#if defined __ARM_ARCH_6M__ && !defined WITH_LIBGCC
    .syntax unified
.macro function name
    .section .text.\name, "ax", %progbits
    .balign 2
    .weak \name
    .type \name, %function
\name:
.endm

/* (r1, r0) *= (r3, r2), with no branch. */
function __aeabi_lmul
    muls r1, r2
    muls r3, r0
    adds r1, r3
    mov ip, r1
    lsrs r1, r0, #16
    lsrs r3, r2, #16
    uxth r0, r0
    uxth r2, r2
    push {r4}
    movs r4, r1
    muls r4, r2
    muls r1, r3
    muls r3, r0
    muls r0, r2
    add r1, ip
.irp middle, r3, r4
    lsls r2, \middle, #16
    lsrs \middle, \middle, #16
    adds r0, r2
    adcs r1, \middle
.endr
    pop {r4}
    bx lr

/* A shift takes its length from a register's low byte, so that a negative one moves everything out. */
.macro shift name, from, into, along, back
function \name
    mov ip, \from
    \along \into, r2
    \along \from, r2
    subs r2, #32
    mov r3, ip
    \along r3, r2
    orrs \into, r3
    rsbs r2, r2, #0
    mov r3, ip
    \back r3, r2
    orrs \into, r3
    bx lr
.endm
shift __aeabi_llsl, r0, r1, lsls, lsrs
shift __aeabi_llsr, r1, r0, lsrs, lsls

/* The logical shift of the number with its bits inverted if it is negative. */
function __aeabi_lasr
    push {r4, lr}
    asrs r4, r1, #31
    eors r0, r4
    eors r1, r4
    bl __aeabi_llsr
    eors r0, r4
    eors r1, r4
    pop {r4, pc}
#endif
