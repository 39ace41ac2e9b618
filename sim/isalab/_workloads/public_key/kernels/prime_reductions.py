"""r = c mod p, or c / R mod p in Montgomery's form, for c < p^2. Each may overwrite c, which r does not overlap."""

from collections.abc import Callable

from isalab._form.code import Code, kernel
from isalab._form.numbers import Array, Number, Operand
from isalab._workloads.public_key import reductions
from isalab._workloads.public_key.kernels import chains, montgomery, strips
from isalab._workloads.public_key.kernels.prime import chunk_size, modulus, top_bits


def _fold(code: Code, t: Array, c: Array, n: int, count: int, factor: int, carry_in: Operand) -> Number:
    """Sets `count` words of t to c + factor c / 2^(nW) + carry_in, for a factor of one word. Gives what is above."""
    size = code.choose("chunk", 1, max(2, code.registers // 2)) if code.unrolls(n) else 1
    t[0], above = code.carry(c[0] + c[n] * factor + carry_in)
    carry = code.cell(above, high=max(factor + 1, above.high))
    for at, length in chains.chunks(code, count - 1, size):
        (t + 1 + at)[:length], carry.value = code.split(
            (c + 1 + at)[:length] + carry.value + (c + n + 1 + at)[:length] * factor, length
        )
    return carry.value


@kernel("fields", "fe_reduce")
def lazily(code: Code, r: Array, c: Array, *, p: int, n: int) -> None:
    """For p = 2^k - d, and any c. The top word is folded first, so that one pass is enough."""
    bits, offset = top_bits(code, p, n), (1 << p.bit_length()) - p
    factor = offset << code.bits - bits
    top = c[n - 1] + c[2 * n - 1] * factor
    top, above = code.field(top, 0, bits), top >> bits
    r[n - 1] = top + _fold(code, r, c, n, n - 1, factor, above * offset)


def _add_words(code: Code, t: Array, n: int, addend: Callable[[int, int], Operand], low: Operand) -> Number:
    """t = low + the addend, of which each part is asked for by its first word and its length. Gives what is above."""
    size, rest = chunk_size(code, n), low
    size = -(-n // -(-n // size))
    for at in range(0, n, size):
        count = min(size, n - at)
        t[at : at + count], rest = code.split(addend(at, count) + rest, count)
    return code.number(rest)


def _fold_again(code: Code, r: Array, t: Array, above: Number, p: int, n: int, constant_time: bool) -> None:
    """For (above, t) < 2^k p / (2^k - p), so that replacing 2^k by 2^k - p leaves less than 2p."""
    bits, offset = top_bits(code, p, n), (1 << p.bit_length()) - p
    above = (above << code.bits - bits) + (t[n - 1] >> bits)
    t[n - 1] &= (1 << bits) - 1
    above = code.join(code.words(above, -(-above.high.bit_length() // code.bits)))
    digits = reductions.signed_digits(offset)
    by_shifts = len(digits) <= 4 and offset > code.mask and all(power % code.bits == 0 for power in digits)
    addend = (
        sum((above << power) if sign > 0 else -(above << power) for power, sign in digits.items())
        if by_shifts
        else above * offset
    )
    if code.unrolls(n) and n <= 2 * code.registers:
        t[:n], top = code.split(t[:n] + addend, n)
    else:
        count = -(-(above.high * offset).bit_length() // code.bits)
        t[:count], carry = code.split(t[:count] + code.bounded(addend, above.high * offset), count)
        top = chains.add(code, t + count, n - count, lambda j: t[count + j], carry)
    chains.take_off(code, r, t, code.bounded(top, int(bits == code.bits)), modulus(code, p, n), n, constant_time)


@kernel("fields", "fe_reduce")
def by_offset(code: Code, r: Array, c: Array, *, p: int, n: int, constant_time: bool) -> None:
    """For p = 2^k - d with a short d: the upper half is multiplied by 2^(nW) mod p, and what sticks out once more."""
    factor, t = (1 << p.bit_length()) - p << code.bits - top_bits(code, p, n), chains.scratch(code, r, n)
    if factor <= code.mask:
        above = _fold(code, t, c, n, n, factor, 0)
    else:
        words = [code.number(word) for word in chains.limbs(code, factor, -(-factor.bit_length() // code.bits))]
        t, above = (
            c,
            code.bounded(code.join(strips.sweep(code, c, words, c + n, n, True, strips.by_rows(code))), factor),
        )
    _fold_again(code, r, t, above, p, n, constant_time)


@kernel("fields", "fe_reduce")
def solinas(code: Code, r: Array, c: Array, *, p: int, n: int, constant_time: bool) -> None:
    """p is a short sum of powers of two, so c is congruent to a signed sum of pieces of itself. A multiple of p keeps
    that from being negative."""
    terms, t = reductions.solinas(p, code.bits), chains.scratch(code, r, n)
    assert terms
    bias = -(-sum(term.high for term in terms if term.is_negative) // p) * p

    def word(parts: list[reductions.Part]) -> Number:
        found = code.number(0)
        for part in parts:
            found |= code.field(c[part.word], part.lowest, part.bits) << part.to
        return found

    def addend(at: int, count: int) -> Operand:
        total: Operand = bias >> at * code.bits & (1 << count * code.bits) - 1
        for term in terms:
            own = code.join([word(parts) for parts in term.words[at : at + count]])
            total = total - own if term.is_negative else total + own
        return total

    above = _add_words(code, t, n, addend, 0) + (bias >> n * code.bits)
    highest = sum(term.high for term in terms if not term.is_negative) + bias
    above = code.bounded(above, highest >> n * code.bits)
    if highest < 2 * p + (p >> 1) and len(terms) == 2:
        # For c < p^2, the sum of its two halves is below 2p.
        chains.take_off(code, r, t, above, modulus(code, p, n), n, constant_time)
    else:
        _fold_again(code, r, t, above, p, n, constant_time)


def _sparsely(code: Code, t: Array, c: Array, p: int, n: int) -> Number:
    """Montgomery's reduction where p + 1 ends in some words of zeros. As many words of the quotient are then simply the
    next of c, and adding q p comes to dropping them and adding q (p + 1)."""
    words = chains.limbs(code, p + 1, n)
    factors = {at: word for at, word in enumerate(words) if word}
    digits = reductions.signed_digits(p + 1)
    if all(power % code.bits == 0 for power in digits):
        is_cheap = (code.setting.cycles("muladd2") or 9) < 2
        if code.choose("digits", *("signed", "unsigned")[:: -1 if is_cheap else 1]) == "signed":
            factors = {power // code.bits: sign for power, sign in digits.items()}
    quotient, step = list[Operand](), min(min(factors), chunk_size(code, n))

    def addend(at: int, count: int) -> Number:
        total = c[at : at + count]
        for place, factor in factors.items():
            part = code.join([quotient[j] if 0 <= j < n else 0 for j in range(at - place, at - place + count)])
            total = total + part * factor if factor > 0 else total - part
        return total

    rest = code.number(0)
    for at in range(0, n, step):
        found, rest = code.split(addend(at, min(step, n - at)) + rest, min(step, n - at))
        quotient += found
    return code.bounded(_add_words(code, t, n, lambda at, count: addend(n + at, count), rest), 1)


@kernel("fields", "fe_reduce", multiplies=True)
def by_montgomery(
    code: Code, r: Array, c: Array, *, p: int, n: int, by: str, width: int | None, constant_time: bool
) -> None:
    m = modulus(code, p, n)
    if reductions.is_montgomery_friendly(p, code.bits) and code.unrolls(2 * n):
        t = code.array(n)
        chains.take_off(code, r, t, _sparsely(code, t, c, p, n), m, n, constant_time)
    else:
        montgomery.reduce(code, r, c, m, -pow(p, -1, code.mask + 1) & code.mask, n, by, width, constant_time)
