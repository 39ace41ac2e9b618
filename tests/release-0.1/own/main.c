#include <isalab.h>
#include <stdio.h>

word mac(const word *message, word key);

int main(void) {
    static word message[WORDS];
    for (int i = 0; i < WORDS; i++) message[i] = i + 1;
    const unsigned char tag = mac(message, KEY);
    putchar("0123456789abcdef"[tag >> 4]);
    putchar("0123456789abcdef"[tag & 15]);
}
