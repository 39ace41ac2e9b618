#include <kernels.h>

word mac(const word *message, word key) {
    word sum = 0, lo, hi;
    for (int i = 0; i < WORDS; i++) {
        gf2_mul(lo, hi, sum ^ message[i], key);
        sum = lo;
    }
    return sum;
}
