/* What compilers call for 128-bit arithmetic. All is weak, so that a program can bring its own. */
#include <stdint.h>

#ifndef WITH_LIBGCC
#define WEAK __attribute__((weak))
typedef unsigned __int128 wide;

WEAK wide __multi3(wide a, wide b) {
    const uint64_t x = a, y = b, x0 = (uint32_t)x, x1 = x >> 32, y0 = (uint32_t)y, y1 = y >> 32;
    /* No sum passes (2^32 - 1)^2 + 2^32 - 1. A zero as the first operand ends the multiplier early. */
    const uint64_t low = x0 * y0, first = x1 * y0 + (low >> 32), second = x0 * y1 + (uint32_t)first;
    const uint64_t high = x1 * y1 + (first >> 32) + (second >> 32) + (uint64_t)(a >> 64) * y + (uint64_t)(b >> 64) * x;
    return (wide)high << 64 | second << 32 | (uint32_t)low;
}

static wide divide(wide a, wide b, int wants_remainder) {
    wide remainder = 0;
    if (b == 0) __builtin_trap();
    for (int bit = 0; bit < 128; bit++) {
        const int overflows = remainder >> 127;
        remainder = remainder << 1 | a >> 127, a <<= 1;
        if (overflows || remainder >= b) remainder -= b, a |= 1;
    }
    return wants_remainder ? remainder : a;
}

static wide negated_if(int negative, wide a) { return negative ? -a : a; }

WEAK wide __udivti3(wide a, wide b) { return divide(a, b, 0); }
WEAK wide __umodti3(wide a, wide b) { return divide(a, b, 1); }

WEAK __int128 __divti3(__int128 a, __int128 b) {
    return negated_if((a < 0) != (b < 0), divide(negated_if(a < 0, a), negated_if(b < 0, b), 0));
}

WEAK __int128 __modti3(__int128 a, __int128 b) {
    return negated_if(a < 0, divide(negated_if(a < 0, a), negated_if(b < 0, b), 1));
}

/* The count is below 128. Shifting by 1 and then by 63 - n is defined for n = 0 too. */

WEAK wide __ashlti3(wide a, int n) {
    const uint64_t low = a, high = a >> 64;
    return n >= 64 ? (wide)(low << (n - 64)) << 64 : (wide)(high << n | low >> 1 >> (63 - n)) << 64 | low << n;
}

WEAK wide __lshrti3(wide a, int n) {
    const uint64_t low = a, high = a >> 64;
    return n >= 64 ? high >> (n - 64) : (wide)(high >> n) << 64 | low >> n | high << 1 << (63 - n);
}

WEAK __int128 __ashrti3(__int128 a, int n) { return a < 0 ? ~__lshrti3(~a, n) : __lshrti3(a, n); }
#endif
