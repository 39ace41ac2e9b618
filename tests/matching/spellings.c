/* Small programs, each as people write it and, with INTRINSIC, as they would with the instruction. CASE picks one. */
#include <isalab.h>
#include <stdio.h>

#define W ISALAB_WORD
#if W == 8
typedef uint16_t dword;
typedef int16_t sdword;
typedef int8_t sword;
#elif W == 32
typedef uint64_t dword;
typedef int64_t sdword;
typedef int32_t sword;
#else
typedef unsigned __int128 dword;
typedef __int128 sdword;
typedef int64_t sword;
#endif
#define N 16
#define ROTR(x, n) (word)((x) >> (n) | (x) << (W - (n)))
#if INTRINSIC
#define EITHER(plain, ...) __VA_ARGS__
#else
#define EITHER(plain, ...) plain
#endif
#define EACH for (int i = 0; i < n; i++)
#define PROGRAM(name) static inline void name(word *restrict r, const word *a, const word *b, int n)

#if defined HAVE_EXT_muladd2 || !INTRINSIC
#define ROWS(plain)                                                          \
    EACH {                                                                   \
        word c = 0;                                                          \
        const word y = b[i];                                                 \
        for (int j = 0; j < n; j++) {                                        \
            const word x = a[j];                                             \
            word lo = r[i + j];                                              \
            EITHER(plain, ext_muladd2(&lo, &c, x, y, lo, c));                \
            r[i + j] = lo;                                                   \
        }                                                                    \
        r[i + n] = c;                                                        \
    }
PROGRAM(rows) { ROWS(dword t = (dword)x * y + lo + c; lo = t; c = t >> W) }
PROGRAM(rows_by_comparison) {
    ROWS(dword t = (dword)x * y; word l = t; word h = t >> W; l += c; h += l < c; lo += l; if (lo < l) h++; c = h)
}
PROGRAM(rows_by_builtin) {
    ROWS(dword t = (dword)x * y; word l; c = (t >> W) + __builtin_add_overflow((word)t, c, &l);
         c += __builtin_add_overflow(l, lo, &lo))
}
#endif

#if defined HAVE_EXT_mulx || !INTRINSIC
PROGRAM(halves) {
    EACH {
#if INTRINSIC
        ext_mulx(&r[2 * i], &r[2 * i + 1], a[i], b[i]);
#else
        const word half = ((word)1 << W / 2) - 1, a0 = a[i] & half, a1 = a[i] >> W / 2, b0 = b[i] & half, b1 = b[i] >> W / 2;
        const word low = a0 * b0, first = a1 * b0 + (low >> W / 2), second = a0 * b1 + (first & half);
        r[2 * i] = second << W / 2 | (low & half);
        r[2 * i + 1] = a1 * b1 + (first >> W / 2) + (second >> W / 2);
#endif
    }
}
PROGRAM(signed_products) {
    EACH {
        const word x = a[i], y = b[i];
        word lo, hi;
        EITHER(dword t = (sdword)(sword)x * (sword)y; lo = t; hi = t >> W, ext_mulx(&lo, &hi, x, y);
               hi -= ((sword)x >> (W - 1) & y) + ((sword)y >> (W - 1) & x));
        r[2 * i] = lo, r[2 * i + 1] = hi;
    }
}
PROGRAM(double_products) {
    dword x = (dword)a[0] << W | 1;
    EACH {
        const dword y = (dword)a[i] << W | b[i] | 1;
        EITHER(x *= y, word lo, hi; ext_mulx(&lo, &hi, (word)x, (word)y);
               x = (dword)(word)(hi + 1u * (word)x * (word)(y >> W) + 1u * (word)y * (word)(x >> W)) << W | lo);
    }
    r[0] = x, r[1] = x >> W;
}
#endif

#if defined HAVE_EXT_smlal || !INTRINSIC
PROGRAM(signed_limbs) {
    EACH {
        dword sum = 0;
        for (int j = 0; j <= i; j++) {
            EITHER(sum += (sdword)(sword)a[j] * (sword)b[i - j], word lo, hi;
                   ext_smlal(&lo, &hi, a[j], b[i - j], (word)sum, sum >> W); sum = (dword)hi << W | lo);
        }
        r[i] = sum >> (W - 6);
    }
}
#endif

#if defined HAVE_EXT_mac_pair || !INTRINSIC
PROGRAM(in_a_pair) {
    EACH {
        dword sum = 0;
        for (int j = 0; j <= i; j++) { EITHER(sum += (dword)a[j] * b[i - j], ext_mac_pair(&sum, a[j], b[i - j], sum)); }
        r[2 * i] = sum, r[2 * i + 1] = sum >> W;
    }
}
#endif

#if (defined HAVE_EXT_modadd || !INTRINSIC) && W == 32
PROGRAM(remainders) {
    EACH {
        const word x = a[i], y = b[i];
        EITHER(r[i] = ((x >> 16) + (y >> 16)) % 3329 * 65536 + ((uint16_t)x + (uint16_t)y) % 3329, ext_modadd(&r[i], x, y));
    }
}
#endif

#if defined HAVE_EXT_madd29 || !INTRINSIC
PROGRAM(limbs_of_29) {
    EACH {
        word lo = 0, hi = 0;
        for (int j = 0; j <= i; j++) {
            EITHER(dword p = (dword)a[j] * b[i - j]; lo += p & 0x1fffffff; hi += p >> 29 % W,
                   ext_madd29(&lo, &hi, a[j], b[i - j], lo, hi));
        }
        r[2 * i] = lo, r[2 * i + 1] = hi;
    }
}
#endif

#if defined HAVE_EXT_acc_mac || !INTRINSIC
PROGRAM(in_state) {
    for (int i = 0; i + 3 < n; i++) {
#if INTRINSIC
        ext_acc_clear();
        ext_acc_mac(a[i], b[3]); ext_acc_mac(a[i + 1], b[2]); ext_acc_mac(a[i + 2], b[1]); ext_acc_mac(a[i + 3], b[0]);
        ext_acc_shift(&r[2 * i]); ext_acc_low(&r[2 * i + 1]);
#else
        const dword t = (dword)a[i] * b[3] + (dword)a[i + 1] * b[2] + (dword)a[i + 2] * b[1] + (dword)a[i + 3] * b[0];
        r[2 * i] = t, r[2 * i + 1] = t >> W;
#endif
    }
}
#endif

#if defined HAVE_EXT_xrot || !INTRINSIC
PROGRAM(rounds) {
    word w = a[0], x = a[1], y = b[0], z = b[1];
#define STEP(p, q, s, k) p += q; EITHER(s ^= p; s = ROTR(s, k), ext_xrot(&s, s, p, k))
    EACH {
        STEP(w, x, z, 5); STEP(y, z, x, 3); STEP(w, x, z, 7); STEP(y, z, x, 1);
    }
    r[0] = w, r[1] = x, r[2] = y, r[3] = z;
}
#endif

#if defined HAVE_EXT_choose || !INTRINSIC
PROGRAM(choices) {
    word e = a[0], f = a[1], g = b[0], t;
    EACH {
        EITHER(t = a[i] + (e & f) + b[i] + (~e & g), ext_choose(&t, e, f, g); t += a[i] + b[i]);
        g = f, f = e, e = t;
    }
    r[0] = e;
}
#endif

#if defined HAVE_EXT_cswap || !INTRINSIC
PROGRAM(swaps) {
    EACH {
        word x = a[i], y = b[i];
        const word m = r[0];
        EITHER(word t = (x & ~m) | (y & m); y = (y & ~m) | (x & m); x = t, ext_cswap(&x, &y, x, y, m));
        r[i + 1] = x, r[n + i] = y;
    }
}
#endif

#if defined HAVE_EXT_funnel || !INTRINSIC
PROGRAM(double_rotations) {
    dword x = (dword)a[0] << W | a[1];
    EACH {
        EITHER(x = x >> 3 | x << (2 * W - 3), word lo, hi; ext_funnel(&lo, (word)(x >> W), (word)x, 3);
               ext_funnel(&hi, (word)x, (word)(x >> W), 3); x = (dword)hi << W | lo);
        x ^= b[i];
    }
    r[0] = x, r[1] = x >> W;
}
#endif

#if defined HAVE_EXT_addc || !INTRINSIC
PROGRAM(carries) {
    word c = 0;
    EACH { EITHER(dword t = (dword)a[i] + b[i] + c; r[i] = t; c = t >> W, ext_addc(&r[i], &c, a[i], b[i], c)); }
    r[n] = c;
}
#endif

#if defined HAVE_EXT_sbox || !INTRINSIC
static const uint8_t S[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};
static word substituted(word x) {
    word y = 0;
    EITHER(for (int k = 0; k < W; k += 4) y |= (word)S[x >> k & 15] << k, ext_sbox(&y, x));
    return y;
}
PROGRAM(tables) { EACH r[i] = substituted(substituted(a[i]) + b[i]); }
#endif

#if defined HAVE_EXT_field || !INTRINSIC
PROGRAM(fields) {
    EACH {
        word x, y;
        EITHER(x = a[i] >> 3 & 7; y = (b[i] & 0x7c) / 4, ext_field(&x, a[i], 3, 3); ext_field(&y, b[i], 2, 5));
        r[i] = x * y;
    }
}
#endif

#if defined HAVE_EXT_xadd || !INTRINSIC
PROGRAM(long_immediates) { EACH { EITHER(r[i] = (a[i] ^ b[i]) + (W == 8 ? 12 : 1234), ext_xadd(&r[i], a[i], b[i], (W == 8 ? 12 : 1234))); } }
#endif

#if defined HAVE_EXT_acc_mac || !INTRINSIC
PROGRAM(sums_in_loops) {
    EACH {
        EITHER(dword sum = 0, ext_acc_clear());
        for (int j = 0; j < n; j++) { EITHER(sum += (dword)a[j] * b[(i + j) % N], ext_acc_mac(a[j], b[(i + j) % N])); }
        EITHER(r[2 * i] = sum; r[2 * i + 1] = sum >> W, ext_acc_shift(&r[2 * i]); ext_acc_low(&r[2 * i + 1]));
    }
}
#endif

#if defined HAVE_EXT_addc || !INTRINSIC
PROGRAM(carries_by_comparison) {
    word c = 0;
    EACH { EITHER(word t = a[i] + c; c = t < c; t += b[i]; c += t < b[i]; r[i] = t, ext_addc(&r[i], &c, a[i], b[i], c)); }
    r[n] = c;
}
#endif

#if (defined HAVE_EXT_smlal || !INTRINSIC) && W == 32
/* Montgomery's reduction, whose second product has a factor that comes from its addend. */
PROGRAM(reductions) {
    EACH {
        EITHER(const sdword p = (sdword)(sword)a[i] * ((sword)b[i] >> 9);
               r[i] = (p - (sdword)(sword)((word)p * 58728449) * 8380417) >> W, word lo, hi;
               ext_smlal(&lo, &hi, a[i], (sword)b[i] >> 9, 0, 0); ext_smlal(&lo, &r[i], lo * 58728449, -8380417, lo, hi));
    }
}
#endif

/* These have instructions that load or store. */
#if defined HAVE_EXT_ldmac || !INTRINSIC
PROGRAM(loaded_factors) {
    EACH {
        EITHER(dword sum = 0, const word *p = a; ext_acc_clear());
        for (int j = 0; j <= i; j++) { EITHER(sum += (dword)b[i - j] * a[j], ext_ldmac(&p, p, b[i - j])); }
        EITHER(r[2 * i] = sum; r[2 * i + 1] = sum >> W, ext_acc_shift(&r[2 * i]); ext_acc_low(&r[2 * i + 1]));
    }
}
#endif

#if defined HAVE_EXT_ldmuladd || !INTRINSIC
PROGRAM(loaded_rows) {
    EACH {
        const word *p = a, y = b[i];
        word c = 0;
        for (word *to = r + i; to < r + i + n; to++) {
            EITHER(dword t = (dword)*p++ * y + *to + c; *to = t; c = t >> W, ext_ldmuladd(&p, to, &c, p, y, *to, c));
        }
        r[i + n] = c;
    }
}
#endif

#if defined HAVE_EXT_dot || !INTRINSIC
PROGRAM(two_pointers) {
    word sum = r[0];
    EACH { EITHER(sum += 1u * a[i] * b[i], ext_dot(&a, &b, &sum, a, b, sum)); }
    r[0] = sum;
}
#endif

#if defined HAVE_EXT_put || !INTRINSIC
PROGRAM(stored_sums) { EACH { EITHER(r[i] = a[i] + b[i], ext_put(&r, r, a[i], b[i])); } }
#endif

#if defined HAVE_EXT_accrue || !INTRINSIC
PROGRAM(updates) {
    word x = b[0];
    EACH {
        word *const p = r + (a[i] & 15);
        EITHER(const word first = p[0]; const word second = p[1]; p[0] += x; p[1] += x; x = first + second, ext_accrue(&x, p, x));
    }
}
#endif

#if defined HAVE_EXT_lookup || !INTRINSIC
PROGRAM(bytes_of_a_table) { EACH { EITHER(r[i] = ((const uint8_t *)b)[a[i] >> 4 & 15], ext_lookup(&r[i], b, a[i])); } }
#endif

#if W == 32
#define TIMES4(f, x) f(x), f(x + 1), f(x + 2), f(x + 3)
#define TIMES16(f, x) TIMES4(f, x), TIMES4(f, x + 4), TIMES4(f, x + 8), TIMES4(f, x + 12)
#define TIMES64(f, x) TIMES16(f, x), TIMES16(f, x + 16), TIMES16(f, x + 32), TIMES16(f, x + 48)
#define ENTRY(x) (x + 1u) * (x + 7u) * 0x9e3779b9u
static const word T[256] = {TIMES64(ENTRY, 0), TIMES64(ENTRY, 64), TIMES64(ENTRY, 128), TIMES64(ENTRY, 192)};
const word *volatile table = T;

#if defined HAVE_EXT_ttable || !INTRINSIC
#define COLUMN(y, key, x0, x1)                                                                                 \
    EITHER(y = t[x0 & 255] ^ t[x1 >> 8 & 255] ^ t[x0 >> 16 & 255] ^ t[x1 >> 24] ^ key, y = key;                \
           ext_ttable(&y, t, x0, y, 0); ext_ttable(&y, t, x1, y, 1); ext_ttable(&y, t, x0, y, 2); ext_ttable(&y, t, x1, y, 3))
PROGRAM(rounds_by_table) {
    const word *const t = table;
    word x = r[0], y = r[1], u, v;
    EACH {
        COLUMN(u, a[i], x, y);
        COLUMN(v, b[i], y, x);
        x = u, y = v;
    }
    r[0] = x, r[1] = y;
}
#endif

#if defined HAVE_EXT_gather || !INTRINSIC
PROGRAM(gathers) {
    const word *const t = table;
    word x = r[0];
    EACH {
        EITHER(x = b[i] ^ t[x & 255] ^ t[x >> 8 & 255] << 1 ^ t[x >> 16 & 255] << 2 ^ t[x >> 24] << 3, ext_gather(&x, t, x);
               x ^= b[i]);
    }
    r[0] = x;
}
#endif

#if defined HAVE_EXT_crc || !INTRINSIC
PROGRAM(checksums) {
    const uint8_t *bytes = (const uint8_t *)a;
    word c = b[0];
    for (int i = 0; i < 4 * n; i++) { EITHER(c = T[(c ^ bytes[i]) & 255] ^ c >> 8, ext_crc(&c, T, c, bytes[i])); }
    r[0] = c;
}
#endif
#endif

volatile int count = N;
__attribute__((noinline)) void measured(word *r, const word *a, const word *b) {
    for (int turn = 0; turn < 8; turn++) {
        CASE(r, a, b, count);
        __asm__ volatile("" : : : "memory");
    }
}

int main(void) {
    static word a[N], b[N], r[2 * N + 1];
    uint64_t seed = 1;
    for (int i = 0; i < N; i++) {
        seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17;
        a[i] = i % 5 == 4 ? (word)-1 : seed, b[i] = i % 3 == 2 ? (word)-1 : seed >> 11 ^ seed << 9;
    }
    r[0] = a[3];
    measured(r, a, b);
    for (unsigned i = 0; i < 2 * sizeof r; i++) putchar('a' + (((uint8_t *)r)[i / 2] >> i % 2 * 4 & 15));
}
