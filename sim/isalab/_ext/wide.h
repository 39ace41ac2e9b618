#ifndef ISALAB_WIDE_H
#define ISALAB_WIDE_H
#include <stdint.h>

static inline uint64_t isalab_clmul(uint64_t x, uint64_t y) {
    uint64_t product = 0;
    for (; y; y >>= 1, x <<= 1) product ^= y & 1 ? x : 0;
    return product;
}

static inline uint64_t isalab_popcount(uint64_t x) {
    uint64_t count = 0;
    for (; x; x &= x - 1) count++;
    return count;
}

/* Wider numbers: n limbs of 32 bits, lowest first, in two's complement. No result shares memory with an operand. */
#define ISALAB_WIDE(name) static inline void isalab_wide_##name(uint32_t *r, int n, const uint32_t *x, const uint32_t *y)

static inline uint64_t isalab_wide_low(const uint32_t *x, int n) { return x[0] | (n > 1 ? (uint64_t)x[1] << 32 : 0); }

static inline void isalab_wide_set(uint32_t *r, int n, uint64_t value) {
    for (int i = 0; i < n; i++, value >>= 32) r[i] = (uint32_t)value;
}

static inline void isalab_wide_copy(uint32_t *r, int n, const uint32_t *x, int length) {
    for (int i = 0; i < n; i++) r[i] = i < length ? x[i] : 0;
}

static inline int isalab_wide_any(const uint32_t *x, int n) {
    while (n > 0 && x[n - 1] == 0) n--;
    return n > 0;
}

/* The 32 bits of x from bit `from` up: zeros below bit 0, and the sign above the top. */
static inline uint32_t isalab_wide_window(const uint32_t *x, int n, int32_t from) {
    const int32_t shift = (int32_t)((uint32_t)from % 32), first = (from - shift) / 32;
    uint64_t pair = 0;
    for (int32_t i = first + 1; i >= first; i--) pair = pair << 32 | (i < 0 ? 0 : i < n ? x[i] : 0 - (x[n - 1] >> 31));
    return (uint32_t)(pair >> shift);
}

static inline void isalab_wide_sum(uint32_t *r, int n, const uint32_t *x, const uint32_t *y, uint32_t invert) {
    uint64_t carry = invert & 1;
    for (int i = 0; i < n; i++, carry >>= 32) r[i] = (uint32_t)(carry += (uint64_t)x[i] + (y[i] ^ invert));
}

ISALAB_WIDE(add) { isalab_wide_sum(r, n, x, y, 0); }
ISALAB_WIDE(sub) { isalab_wide_sum(r, n, x, y, UINT32_MAX); }
ISALAB_WIDE(and) { for (int i = 0; i < n; i++) r[i] = x[i] & y[i]; }
ISALAB_WIDE(or) { for (int i = 0; i < n; i++) r[i] = x[i] | y[i]; }
ISALAB_WIDE(xor) { for (int i = 0; i < n; i++) r[i] = x[i] ^ y[i]; }
ISALAB_WIDE(shl) { for (int i = 0; i < n; i++) r[i] = isalab_wide_window(x, n, 32 * i - (int32_t)y[0]); }
ISALAB_WIDE(shr) { for (int i = 0; i < n; i++) r[i] = isalab_wide_window(x, n, 32 * i + (int32_t)y[0]); }

ISALAB_WIDE(mul) {
    isalab_wide_set(r, n, 0);
    for (int i = 0; i < n; i++) {
        uint64_t carry = 0;
        for (int j = 0; i + j < n; j++, carry >>= 32) r[i + j] = (uint32_t)(carry += (uint64_t)x[i] * y[j] + r[i + j]);
    }
}

/* Bit by bit. Neither operand is negative, so twice the remainder fits. The quotient may be null. */
static inline void isalab_wide_divide(uint32_t *quotient, uint32_t *rest, int n, const uint32_t *x, const uint32_t *y) {
    isalab_wide_set(rest, n, 0);
    for (int at = 32 * n - 1; at >= 0; at--) {
        int top = n - 1;
        for (int i = top; i >= 0; i--) rest[i] = rest[i] << 1 | (i ? rest[i - 1] >> 31 : x[at / 32] >> at % 32 & 1);
        while (top > 0 && rest[top] == y[top]) top--;
        const uint32_t fits = rest[top] >= y[top];
        if (fits) isalab_wide_sum(rest, n, rest, y, UINT32_MAX);
        if (quotient) quotient[at / 32] = (at % 32 == 31 ? 0 : quotient[at / 32] << 1) | fits;
    }
}

ISALAB_WIDE(mod) { isalab_wide_divide(0, r, n, x, y); }

ISALAB_WIDE(div) {
    uint32_t rest[1024 / 32 + 1];
    isalab_wide_divide(r, rest, n, x, y);
}

ISALAB_WIDE(clmul) {
    isalab_wide_set(r, n, 0);
    for (int i = 0; i < n; i++) {
        uint64_t carry = 0;
        for (int j = 0; i + j < n; j++, carry >>= 32) r[i + j] ^= (uint32_t)(carry ^= isalab_clmul(x[i], y[j]));
    }
}

ISALAB_WIDE(less) {
    int top = n - 1;
    while (top > 0 && x[top] == y[top]) top--;
    const uint32_t sign = top == n - 1 ? UINT32_C(1) << 31 : 0;
    isalab_wide_set(r, n, (x[top] ^ sign) < (y[top] ^ sign));
}

ISALAB_WIDE(equal) {
    isalab_wide_xor(r, n, x, y);
    isalab_wide_set(r, n, !isalab_wide_any(r, n));
}

static inline void isalab_wide_popcount(uint32_t *r, int n, const uint32_t *x) {
    uint64_t count = 0;
    for (int i = 0; i < n; i++) count += isalab_popcount(x[i]);
    isalab_wide_set(r, n, count);
}

/* Memory, in the byte order of the machine that this runs on. Define ISALAB_MEMORY to map addresses elsewhere. */
#ifndef ISALAB_MEMORY
#define ISALAB_MEMORY(address) ((unsigned char *)(uintptr_t)(address))
#endif

/* Where a number of `bytes` bytes has the one that is `at` from its lowest. */
static inline int isalab_byte_place(int at, int bytes) {
    const uint16_t one = 1;
    return *(const unsigned char *)&one ? at : bytes - 1 - at;
}

static inline void isalab_wide_load(uint32_t *r, int n, const unsigned char *from, int bytes) {
    isalab_wide_set(r, n, 0);
    for (int i = 0; i < bytes; i++) r[i / 4] |= (uint32_t)from[isalab_byte_place(i, bytes)] << i % 4 * 8;
}

static inline void isalab_wide_store(unsigned char *to, int bytes, const uint32_t *x) {
    for (int i = 0; i < bytes; i++) to[isalab_byte_place(i, bytes)] = (unsigned char)(x[i / 4] >> i % 4 * 8);
}

static inline uint64_t isalab_load(const unsigned char *from, int bytes) {
    uint32_t limbs[2];
    isalab_wide_load(limbs, 2, from, bytes);
    return isalab_wide_low(limbs, 2);
}

static inline void isalab_store(unsigned char *to, int bytes, uint64_t value) {
    uint32_t limbs[2];
    isalab_wide_set(limbs, 2, value);
    isalab_wide_store(to, bytes, limbs);
}
#endif
