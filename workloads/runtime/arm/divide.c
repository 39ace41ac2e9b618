/* Division and leading zeros, for cores with no such instruction. A divisor of 0 gives a quotient of all ones. */
#include <stdint.h>

#define WEAK __attribute__((weak))

#ifdef WITH_LIBGCC
#include <stdlib.h>

/* A libgcc for Linux raises a signal if the divisor is 0. */
WEAK int raise(int signal) {
    (void)signal;
    abort();
}
#else
#define DIVIDE(type, name)                                        \
    WEAK type name(type x, type y, type *remainder) {             \
        type quotient = 0, bit = 1;                               \
        while (y != 0 && y <= x >> 1) y <<= 1, bit <<= 1;         \
        for (; bit; y >>= 1, bit >>= 1)                           \
            if (x >= y) x -= y, quotient |= y ? bit : (type)-1;   \
        *remainder = x;                                           \
        return quotient;                                          \
    }
DIVIDE(uint32_t, __udivmodsi4)
DIVIDE(uint64_t, __udivmoddi4)

#define NEGATED_IF(condition, value) ((condition) ? 0 - (value) : (value))

WEAK int64_t __divmoddi4(int64_t x, int64_t y, uint64_t *remainder) {
    const uint64_t quotient = __udivmoddi4(NEGATED_IF(x < 0, (uint64_t)x), NEGATED_IF(y < 0, (uint64_t)y), remainder);
    *remainder = NEGATED_IF(x < 0, *remainder);
    return NEGATED_IF((x < 0) != (y < 0), quotient);
}

/* The quotient comes back in r0 and the remainder in r1, as the halves of a 64-bit result do. */
WEAK uint64_t __aeabi_uidivmod(uint32_t x, uint32_t y) {
    uint32_t remainder;
    const uint32_t quotient = __udivmodsi4(x, y, &remainder);
    return (uint64_t)remainder << 32 | quotient;
}

WEAK uint64_t __aeabi_idivmod(int32_t x, int32_t y) {
    uint32_t remainder;
    const uint32_t quotient = __udivmodsi4(NEGATED_IF(x < 0, (uint32_t)x), NEGATED_IF(y < 0, (uint32_t)y), &remainder);
    return (uint64_t)NEGATED_IF(x < 0, remainder) << 32 | NEGATED_IF((x < 0) != (y < 0), quotient);
}

WEAK uint32_t __aeabi_uidiv(uint32_t x, uint32_t y) { return __aeabi_uidivmod(x, y); }
WEAK int32_t __aeabi_idiv(int32_t x, int32_t y) { return __aeabi_idivmod(x, y); }

WEAK int __clzsi2(uint32_t x) {
    int zeros = 0;
    for (int step = 16; step; step >>= 1)
        if (x >> (32 - step) == 0) zeros += step, x <<= step;
    return zeros + !x;
}
#endif
