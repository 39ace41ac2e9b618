"""Two forms are taken for the same only if they agree on every input."""

import pytest

from isalab._ext import semantics
from isalab._form import proofs


def form(text, word=32):
    return semantics.lower(text, word, dict.fromkeys("abc", word), {"r": word})


IN_NORMAL_FORM = [
    ("r = (a + b) * (a + b) + c", "r = a * a + 2 * b * a + b * b + c"),
    ("r = a * b + c >> W", "r = c + b * a >> W"),
    ("r = a ^ (a ^ b) & c", "r = a & ~c | b & c"),
    ("r = (a << W | b) >> 5", "r = a << W - 5 ^ b >> 5"),
    ("r = clmul(a ^ b, c) >> W", "r = (clmul(c, a) ^ clmul(b, c)) >> W"),
    ("r = (a + b) % 29 + c // 7", "r = c // 7 + (b + a) % 29"),
]
BY_SOLVER = [
    ("r = ((a & 63) + (b & 63)) % 67", "s = (a & 63) + (b & 63); r = s - 67 if s >= 67 else s"),
    ("r = a ^ b", "r = (a | b) - (a & b)"),
    ("r = a + b >> W", "r = (a + b & (1 << W) - 1) < a"),
    ("r = a + b + c", "r = (a ^ b ^ c) + 2 * (a & b | a & c | b & c)"),
]
DIFFERENT = [
    ("r = a ^ b", "r = a ^ b ^ (c == 0x5EC7_E751)"),
    ("r = a * b + c >> W", "r = (a * b >> W) + (c >> W)"),
    ("r = a + b >> W", "r = (a + b & (1 << W) - 1) <= a"),
    ("r = a * b >> W", "r = signed(a) * signed(b) >> W"),
    ("r = a - b", "r = b - a"),
    ("r = a % 3329", "r = a // 3329"),
]


@pytest.mark.parametrize("word", [8, 32, 64])
@pytest.mark.parametrize(("first", "second"), IN_NORMAL_FORM)
def test_sums_of_products_and_bitwise_operations_need_no_solver(first, second, word):
    assert proofs.agree(form(first, word), form(second, word), word, may_solve=False)


@pytest.mark.parametrize(("first", "second"), BY_SOLVER)
def test_the_solver_proves_what_is_spelt_too_differently(first, second):
    assert not proofs.agree(form(first), form(second), 32, may_solve=False)
    assert proofs.agree(form(first), form(second), 32)


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_forms_that_differ_anywhere_do_not_agree(first, second):
    assert not proofs.agree(form(first), form(second), 32)


@pytest.mark.parametrize(("first", "second"), [*IN_NORMAL_FORM[:3], *BY_SOLVER, *DIFFERENT[1:]])
def test_the_verdict_is_that_of_trying_every_input_of_three_bits(first, second):
    assert proofs.agree(form(first, 3), form(second, 3), 3) == ((first, second) not in DIFFERENT)
