"""Random C whose loads and stores overlap, with calls and volatile accesses between them. Its words have 32 bits."""

import random

_HEAD = """#include <stdint.h>
#include <stdio.h>
typedef uint32_t word;
static word memory[64], table[256];
static volatile word port, count = 5;
__attribute__((noinline)) static void disturb(word x) { memory[x % 8 + 8] ^= x; }
"""
_MAIN = """
int main(void) {
    word x = 1;
    for (int i = 0; i < 256; i++) table[i] = x = x * 1664525 + 1013904223;
    for (int i = 0; i < 64; i++) memory[i] = table[3 * i];
    for (int turn = 0; turn < 9; turn++)
        for (unsigned f = 0; f < sizeof functions / sizeof *functions; f++) {
            x = functions[f](memory + 8 + turn / 3, memory + 8 + turn % 3, turn & 1 ? table : memory, x, count);
            for (int i = 0; i < 64; i++) x = x * 31 + memory[i];
            putchar('a' + (x >> 28));
        }
}
"""
# Each {P} is a word in memory, and each {V} a variable.
_STATEMENTS = (
    "{V} = {P};",
    "{V} ^= {P};",
    "{V} = {V} ^ {P} ^ {P};",
    "{V} += {P} * {P};",
    "{P} = {V} + {V};",
    "{P} = {V} + {P};",
    "{P} = {V};",
    "{V} = {V} >> 3 | {V} << 29;",
    "{V} ^= t[{V} >> 8 & 255 & mask];",
    "{V} ^= table[{V} >> 24];",
    "{V} = ((const uint8_t *)t)[{V} >> 4 & 15];",
    "((uint8_t *)p)[{K}] = {V};",
    "{{ const word x = {P}; {P} = {V}; {V} ^= x; }}",
    "{{ const word x = {P}; disturb({V}); {V} ^= x; }}",
    "{{ const word x = {V} + {V}; {V} = {P}; {P} = x; }}",
    "{{ word *r = p + {K}; const word x = r[0], y = r[1]; r[0] = x + a; r[1] = y + a; a = x + y; }}",
    "{{ const word x = p[0]; p[0] = x + a; const word y = p[1]; p[1] = y + a; a = x + y; b += a; }}",
    "{{ const word x = p[1]; p[1] = x + a; {P} = b; const word y = p[2]; p[2] = y + a; a = x + y; }}",
    "{{ const uint64_t x = (uint64_t){P} * {V} + b + c; b = x; c = x >> 32; }}",
    "sum += (uint64_t){P} * {V};",
    "sum += (uint64_t){P} * {P};",
    "port = {V} + {V};",
    "{V} ^= port;",
)


class _Choices(dict):
    def __init__(self, generator, in_loop):
        self.generator, self.in_loop = generator, in_loop

    def __missing__(self, kind):
        choice, number = self.generator.choice, self.generator.randrange(4)
        if kind == "P":
            return choice("pq") + choice([f"[{number}]", *[f"[i + {number}]", "[i]", "[n - i]"] * self.in_loop])
        return choice("abc") if kind == "V" else number


def program(seed, functions=12):
    generator, text = random.Random(seed), _HEAD

    def statements(in_loop):
        chosen = generator.choices(_STATEMENTS, k=generator.randint(1, 5))
        return "\n    ".join(own.format_map(_Choices(generator, in_loop)) for own in chosen)

    for at in range(functions):
        step = generator.choice(["", "", ", p++", ", q += 2", ", p++, q++"])
        text += f"""
static word f{at}(word *p, word *q, const word *t, word a, int n) {{
    const word mask = t == table ? 255 : 63;
    word b = a * 3, c = ~a;
    uint64_t sum = a;
    (void)q, (void)mask;
    {statements(False)}
    for (int i = 0; i < n; i++{step}) {{
    {statements(True)}
    }}
    {statements(False)}
    return a + 3 * b + 5 * c + sum + (sum >> 31) + *p;
}}
"""
    names = ", ".join(f"f{at}" for at in range(functions))
    return f"{text}\nword (*volatile functions[])(word *, word *, const word *, word, int) = {{{names}}};\n{_MAIN}"
