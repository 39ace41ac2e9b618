"""The algebra by which a match's two sides are respelt before they are compared."""

import itertools
import random

import pytest

from isalab._ext import semantics
from isalab._form.proofs import evaluate
from isalab._form.values import Builder
from isalab._match import proving

HALVES = "h = W // 2; m = 2**h - 1; a0 = a & m; a1 = a >> h; b0 = b & m; b1 = b >> h\n"


def form(text, word):
    return semantics.lower(f"M = 2**W - 1\n{text}", word, dict.fromkeys("abc", word), {"r": word})


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        ("p = a * b; r = (p >> W) + ((p + c & M) < c)", "r = a * b + c >> W"),
        ("p = a * b; r = (p >> W) + 1 if (c ^ M) < (p & M) else p >> W", "r = a * b + c >> W"),
        (HALVES + "x = a1 * b0 + (a0 * b0 >> h); r = a1 * b1 + (x >> h) + (a0 * b1 + (x & m) >> h)", "r = a * b >> W"),
        ("r = signed(a) * signed(b) + (c << W | a) >> W", "r = c + (signed(a) * signed(b) + a >> W)"),
    ],
)
def test_spellings_of_a_product_agree_without_the_solver(spelling, meaning):
    assert proving.agree(form(spelling, 32), form(meaning, 32), 32, may_solve=False)
    wrong = f"{spelling}\nr += (a == 0x12345678) * (b == 77)"
    assert not proving.agree(form(wrong, 32), form(meaning, 32), 32, may_solve=False)


def test_respelling_keeps_the_value(monkeypatch):
    monkeypatch.setattr(proving, "_MAX_TERMS", 5000)
    generator, rows = random.Random(1), list(itertools.product(range(8), range(8), (0, 3, 4, 7)))
    steps = "{} + {}", "{} - {}", "{} * {}", "{} >> {k}", "{} << {k}", "{} & {m}", "{} ^ {m}", "{} < {}", "{} | {}"
    steps += "signed({})", "{} if {} < {} else {}", "({} & 3) | ({} << 2)"
    for _ in range(150):
        names, lines = list("abc"), []
        for at in range(5):
            given = (names[-1], *generator.choices(names, k=3))
            step = generator.choice(steps).format(*given, k=generator.randint(1, 3), m=generator.choice((3, 4, 6, 7)))
            lines.append(f"v{at} = {step}")
            names.append(f"v{at}")
        own = form("\n".join([*lines, "r = v4"]), 3)
        speller = proving._Speller(Builder([3] * 3))
        assert evaluate(speller.build.finish([speller.spelt(own, 3)]), rows) == evaluate(own, rows), lines
