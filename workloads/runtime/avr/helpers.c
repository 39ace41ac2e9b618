/* Output, and the arithmetic that the compiler leaves to a library. A divisor of 0 gives a quotient of all ones. */
#include <stdint.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
#define NEGATED_IF(condition, value) ((condition) ? 0 - (value) : (value))

extern volatile uint8_t __uart_status, __uart_data;

/* Standard output and standard error both go to the first UART. */
WEAK int write(int descriptor, const void *data, size_t count) {
    (void)descriptor;
    for (size_t i = 0; i < count; i++) {
        while (!(__uart_status & 0x20)) {}
        __uart_data = ((const uint8_t *)data)[i];
    }
    return count;
}

#ifndef WITH_LIBGCC
WEAK uint8_t __mulqi3(uint8_t x, uint8_t y) { return x * y; }
WEAK uint16_t __mulhi3(uint16_t x, uint16_t y) { return x * y; }

/* The low half of the product, from products of bytes. */
#define MULTIPLY(type, name)                                                    \
    WEAK type name(type x, type y) {                                            \
        union { type whole; uint8_t byte[sizeof(type)]; } a = {x}, b = {y}, r = {0}; \
        _Pragma("GCC unroll 8") for (unsigned i = 0; i < sizeof(type); i++) {   \
            uint16_t sum = 0;                                                   \
            _Pragma("GCC unroll 8") for (unsigned j = 0; i + j < sizeof(type); j++) { \
                uint16_t product;                                               \
                __asm__("mul %1, %2\nmovw %0, r0\nclr r1" : "=r"(product) : "r"(a.byte[j]), "r"(b.byte[i]) : "r0"); \
                sum = (sum >> 8) + product + r.byte[i + j];                     \
                r.byte[i + j] = sum;                                            \
            }                                                                   \
        }                                                                       \
        return r.whole;                                                         \
    }
MULTIPLY(uint32_t, __mulsi3)
MULTIPLY(uint64_t, __muldi3)

#define SHIFT(type, name, operator)                               \
    WEAK type name(type x, uint8_t count) {                       \
        for (; count >= 8; count -= 8) {                          \
            x operator 8;                                         \
            __asm__ volatile(""); /* or it calls itself */        \
        }                                                         \
        for (; count; count--) {                                  \
            x operator 1;                                         \
            __asm__ volatile("");                                 \
        }                                                         \
        return x;                                                 \
    }
SHIFT(uint64_t, __ashldi3, <<=)
SHIFT(uint64_t, __lshrdi3, >>=)
SHIFT(int64_t, __ashrdi3, >>=)

#define DIVIDE(bits)                                                                                         \
    typedef struct { uint##bits##_t quotient, remainder; } division##bits;                                   \
    static division##bits divide##bits(uint##bits##_t x, uint##bits##_t y) {                                 \
        uint##bits##_t quotient = 0, bit = 1;                                                                \
        while (y != 0 && y <= x >> 1) y <<= 1, bit <<= 1;                                                    \
        for (; bit; y >>= 1, bit >>= 1)                                                                      \
            if (x >= y) x -= y, quotient |= y ? bit : (uint##bits##_t) - 1;                                  \
        return (division##bits){quotient, x};                                                                \
    }                                                                                                        \
    static division##bits divide_signed##bits(int##bits##_t x, int##bits##_t y) {                            \
        const division##bits d =                                                                             \
            divide##bits(NEGATED_IF(x < 0, (uint##bits##_t)x), NEGATED_IF(y < 0, (uint##bits##_t)y));        \
        return (division##bits){NEGATED_IF((x < 0) != (y < 0), d.quotient), NEGATED_IF(x < 0, d.remainder)}; \
    }
DIVIDE(8)
DIVIDE(16)
DIVIDE(32)
DIVIDE(64)

/* The quotient comes back in the lower registers and the remainder in the upper, as the halves of a number do. */
#define BOTH(name, function, type, bits, twice)                  \
    WEAK twice name(type##bits##_t x, type##bits##_t y) {        \
        const division##bits d = function##bits(x, y);           \
        return (twice)d.remainder << bits | d.quotient;          \
    }
BOTH(__udivmodqi4, divide, uint, 8, uint16_t)
BOTH(__udivmodhi4, divide, uint, 16, uint32_t)
BOTH(__udivmodsi4, divide, uint, 32, uint64_t)
BOTH(__divmodqi4, divide_signed, int, 8, uint16_t)
BOTH(__divmodhi4, divide_signed, int, 16, uint32_t)
BOTH(__divmodsi4, divide_signed, int, 32, uint64_t)

WEAK uint64_t __udivdi3(uint64_t x, uint64_t y) { return divide64(x, y).quotient; }
WEAK uint64_t __umoddi3(uint64_t x, uint64_t y) { return divide64(x, y).remainder; }
WEAK int64_t __divdi3(int64_t x, int64_t y) { return divide_signed64(x, y).quotient; }
WEAK int64_t __moddi3(int64_t x, int64_t y) { return divide_signed64(x, y).remainder; }
#endif
