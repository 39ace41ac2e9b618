"""Seeded C programs with no undefined behaviour, full of what instructions can take and of what only looks like it."""

import random

_HEAD = """
#include <stdint.h>
#include <stdio.h>
typedef uint{W}_t word;
typedef int{W}_t sword;
typedef {dword} dword;
typedef {sdword} sdword;
#define W {W}
#define ROTR(x, n) (word)((x) >> (n) | (x) << (W - (n)))
#define MUL(x, y) (dword)(1u * (dword)(x) * (dword)(y))
static const uint8_t S[16] = {{12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2}};
word m[8];
volatile word port;
volatile uint8_t turns = 5;
"""
_MAIN = """
int main(void) {
    static const word edges[] = {0, 1, (word)-1, (word)-1 >> 1, (word)~((word)-1 >> 1), (word)-2};
    uint32_t seed = 1;
    for (int run = 0; run < 12; run++) {
        for (int i = 0; i < 8; i++) {
            seed = seed * 69069 + 1;
            m[i] = seed >> 30 ? (word)(1u * m[i] * (seed | 1) + (seed >> 9)) : edges[(seed >> 16 & 255) % 6];
        }
        work();
        for (unsigned i = 0; i < sizeof m; i++) putchar('a' + ((uint8_t *)m)[i] % 26);
    }
}
"""
_WORDS = """
(word)({a} + {b}) ; (word)({a} - {b}) ; ({a} ^ {b}) ; ({a} & {b}) ; ({a} | {b}) ; (word)~{a} ; (word)MUL({a}, {b})
ROTR({a}, {n}) ; ROTR((word)({a} ^ {b}), {n}) ; (word)({a} >> {n}) ; (word)({a} << {n}) ; (word)((sword){a} >> {n})
(word)(({a} & {b}) | (~{a} & {c})) ; (word)({a} ^ {b} ^ {c}) ; (word)({a} >> {n} | {b} << (W - {n})) ; (word)({a} < {b})
(word)({a} >> ({b} & (W - 1))) ; (word)((sword){a} < (sword){b} ? {c} : {a}) ; (word)S[{a} & 15]
(word)({a} >> {n} & 7)
(word)({d}) ; (word)({d} >> W) ; (word)({d} >> {N}) ; (word)(uint8_t){a} ; (word)(int8_t){a} ; (word)(({a} ^ {b}) + 77)
(word)({a} % 13) ; (word)({d} < {e}) ; (word)({a} + {b} + {c} + {f})
"""
_DOUBLES = """
MUL({a}, {b}) ; MUL((sword){a}, (sword){b}) ; MUL((sword){a}, {b}) ; MUL({d}, {e}) ; MUL({d}, {a})
MUL((sword){a}, -19)
(dword)(MUL({a}, {b}) + {c} + {f}) ; (dword)({d} + MUL({a}, {b})) ; (dword)({d} + MUL((sword){a}, (sword){b}))
(dword)({d} - MUL({a}, {b})) ; (dword)(MUL({a}, {b}) + MUL({c}, {f}) + {d}) ; (dword)((dword){a} + {b} + ({c} & 1))
(dword)({d} + {e}) ; (dword)({d} ^ {e}) ; (dword)({d} >> {N}) ; (dword)((sdword){d} >> {N}) ; (dword)({d} << {N})
(dword)((dword){a} << W | {b}) ; (dword)({d} >> {N} | {d} << (2 * W - {N})) ; (dword)({a} & 1 ? {d} : {e})
(dword)(2u * MUL({a}, {b}) + {c}) ; MUL({a}, {a})
"""
_STATEMENTS = """
{x} = {a};
{x} += {a};
{t} = {d};
{t} += {d};
m[{i}] = {a};
m[{a} & 7] ^= {b};
port = {a}; {x} += port;
{t} = {d}; {x} = (word){t}; m[{i}] += {x}; {y} = m[{a} & 7]; {y} += (word)({t} >> W);
{t} = MUL({a}, {b}); {x} = (word){t} + {z}; {y} = (word)({t} >> W) + ({x} < {z});
{t} = (dword){a} + {b} + carry; {x} = (word){t}; carry = {t} >> W;
{t} = (dword){t} + MUL({a}, {b}); m[{i}] = (word){t}; {t} >>= W;
{x} += (word)({t} = MUL({y}, {z})) & (word)-1 >> 3; {y} += (word)({t} >> (W - 3));
{z} = ({x} ^ {y}) & {a}; {x} ^= {z}; m[{i}] = {x}; {y} ^= {z};
"""


def program(seed, word):
    generator = random.Random(seed)

    class Parts(dict):
        def __missing__(self, key):
            depth = self["depth"] - 1
            if key in "abcf":
                leaves = (
                    *"wxyzwxyz",
                    f"m[{generator.randrange(8)}]",
                    f"(word){generator.getrandbits(word) >> seed % 8}u",
                )
                value = filled(_WORDS, depth) if generator.random() < 0.3 * depth else generator.choice(leaves)
            elif key in "de":
                value = filled(_DOUBLES, depth) if generator.random() < 0.5 * depth else generator.choice("st")
            else:
                low, high = {"n": (1, word), "N": (1, 2 * word), "i": (0, 8)}[key]
                value = generator.randrange(low, high)
            return self.setdefault(key, value)

    def filled(table, depth):
        return generator.choice(table.strip().replace("\n", " ; ").split(" ; ")).format_map(Parts(depth=depth))

    def statements(count):
        for _ in range(count):
            names = dict(zip("xyz", generator.sample("wxyz", 3), strict=True), t=generator.choice("st"))
            yield generator.choice(_STATEMENTS.strip().split("\n")).format_map(Parts(names, depth=3))

    wide = ("unsigned __int128", "__int128") if word == 64 else (f"uint{2 * word}_t", f"int{2 * word}_t")
    lines = [
        "__attribute__((noinline)) void work(void) {",
        "word w = m[0], x = m[1], y = m[2], z = m[3], carry = 0; dword s = m[4], t = (dword)m[5] << W | m[6];",
        *statements(3),
        "for (int turn = turns; turn; turn--) {",
        *statements(5),
        "if (x & 4) {",
        *statements(2),
        "}}",
        *statements(2),
        "m[0] ^= w, m[1] ^= x, m[2] ^= y, m[3] ^= z + carry, m[4] ^= s, m[5] ^= s >> W, m[6] ^= t, m[7] ^= t >> W;}",
    ]
    return _HEAD.format(W=word, dword=wide[0], sdword=wide[1]) + "\n".join(lines) + _MAIN
