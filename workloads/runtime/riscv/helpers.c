/* What compilers call for arithmetic on two words, and on one where there is no multiplier. A divisor of 0 gives what
   DIVU does. All is weak, so that a program can bring its own. */
#include <stdint.h>

#ifndef WITH_LIBGCC
#define WEAK __attribute__((weak))
#define MAGNITUDE(type, x) ((x) < 0 ? 0 - (type)(x) : (type)(x))

/* `mode` is GCC's name for the size. */
#define ARITHMETIC(mode, type, signed_type)                                                        \
    WEAK type __udivmod##mode##4(type x, type y, type *remainder) {                                \
        type quotient = y ? 0 : ~(type)0, bit = 1;                                                 \
        while (y != 0 && y <= x >> 1) y <<= 1, bit <<= 1;                                          \
        for (; bit; y >>= 1, bit >>= 1)                                                            \
            if (x >= y) x -= y, quotient |= bit;                                                   \
        if (remainder) *remainder = x;                                                             \
        return quotient;                                                                           \
    }                                                                                              \
    WEAK type __udiv##mode##3(type x, type y) { return __udivmod##mode##4(x, y, 0); }              \
    WEAK type __umod##mode##3(type x, type y) { return __udivmod##mode##4(x, y, &x), x; }          \
    WEAK signed_type __div##mode##3(signed_type x, signed_type y) {                                \
        const type quotient = __udiv##mode##3(MAGNITUDE(type, x), MAGNITUDE(type, y));             \
        return (x ^ y) < 0 ? 0 - quotient : quotient;                                              \
    }                                                                                              \
    WEAK signed_type __mod##mode##3(signed_type x, signed_type y) {                                \
        const type remainder = __umod##mode##3(MAGNITUDE(type, x), MAGNITUDE(type, y));            \
        return x < 0 ? 0 - remainder : remainder;                                                  \
    }                                                                                              \
    WEAK type __mul##mode##3(type x, type y) {                                                     \
        type product = 0;                                                                          \
        for (; y; x <<= 1, y >>= 1)                                                                \
            if (y & 1) product += x;                                                               \
        return product;                                                                            \
    }

ARITHMETIC(si, uint32_t, int32_t)
ARITHMETIC(di, uint64_t, int64_t)
#if __riscv_xlen == 64
ARITHMETIC(ti, unsigned __int128, __int128)
#endif
#endif
