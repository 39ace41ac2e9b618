/* Start-up code, and Linux's exit and write calls. All are weak, so that a program can bring its own. */
.macro function name
    .section .text.\name, "ax", @progbits
    .balign 4
    .weak \name
    .type \name, @function
\name:
.endm

/* A function may store its register arguments above its caller's window. */
function _start
    call main
     sub %sp, 48, %sp
    mov 1, %g1
    ta 0x6d

function exit
    mov 1, %g1
    ta 0x6d

/* An error comes back as its negated number. */
function write
    mov 4, %g1
    ta 0x6d
    neg %o0, %g1
    retl
     movcs %xcc, %g1, %o0
