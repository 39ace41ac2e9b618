/* Lets inline assembly go on using MUL where the compiler is told that the core lacks it. */
__asm__(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lmul_r\\n, \\n\n"
        ".endr\n"
        ".macro mul d, r\n"
        ".short 0x9c00 | (.Lmul_\\r & 16) << 5 | .Lmul_\\d << 4 | (.Lmul_\\r & 15)\n"
        ".endm");
