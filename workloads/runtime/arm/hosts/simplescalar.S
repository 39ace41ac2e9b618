/* SimpleScalar takes a system call's number from the instruction, and wants a data section. */
    .globl _start, exit, write
    .section .text.simplescalar, "ax", %progbits
_start:
    ldr r0, =some_data
    bl main
exit:
    swi 1
write:
    swi 4
    mov pc, lr

    .data
some_data:
    .word 0
