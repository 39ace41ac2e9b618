"""Reference answers for RSA and plain modular exponentiation."""

import math

from isalab._base import cache
from isalab._base.errors import InputError, UnsuitableError
from isalab._engine import power
from isalab._maths import integers
from isalab._workloads.catalogue import INPUT, Workload
from isalab._workloads.problem import Case, Draw, Numbers
from isalab._workloads.public_key.arithmetic import DIGEST_BITS, Arithmetic, exponent, exponent_bits
from isalab._workloads.public_key.field_models import odd_modulus, radix

_MIN_BITS = 512
# The DER prefix of each DigestInfo: RFC 8017, section 9.2.
_PREFIXES = {
    "sha1": "3021300906052b0e03021a05000414",
    "sha224": "302d300d06096086480165030402040500041c",
    "sha256": "3031300d060960864801650304020105000420",
    "sha384": "3041300d060960864801650304020205000430",
    "sha512": "3051300d060960864801650304020305000440",
}


def modulus(name: str, m: int, bits: int, word: int) -> Numbers:
    return {name: m, f"{name}_r2": radix(bits, word) ** 2 % m, f"{name}_m0": integers.montgomery_factor(m, word)}


def modexp(workload: Workload, word: int) -> Arithmetic:
    bits = workload.value("bits")
    length = exponent_bits(workload, bits)

    def case(draw: Draw, _: None) -> Case:
        m = odd_modulus(draw, bits)
        a, e = draw.number("a", 0, m - 1), exponent(workload, draw, length)
        return Case({"a": a, "e": e, **modulus("m", m, bits, word)}, {"r": power(a, e, m)})

    facts = {"working_bits": bits, "exponent_bits": length}
    return Arithmetic(answer=case, needs=lambda planner: planner.modular_power(bits, length), facts=facts)


def _padding(bits: int, hash_name: str) -> int:
    tail = b"\0" + bytes.fromhex(_PREFIXES[hash_name]) + bytes(DIGEST_BITS[hash_name] // 8)
    if (filler := -(-bits // 8) - 2 - len(tail)) < 8:
        raise UnsuitableError(f"a {hash_name} digest and its padding do not fit a modulus of {bits} bits")
    return int.from_bytes(b"\1" + b"\xff" * filler + tail)


def primes(draw: Draw, bits: int, e: int) -> tuple[int, int]:
    def prime(name: str, length: int) -> int:
        label = f"{draw.label(name)} {length} {e}"
        given = draw.given(name, 3, (1 << -(-bits // 2)) - 1)
        if given and not (integers.is_prime(given) and math.gcd(given - 1, e) == 1):
            raise InputError(f"{INPUT}{name}: must be a prime, and one more than a number that is coprime to e")
        return given or int(cache.cached_data("primes", label, lambda: hex(integers.rsa_prime(label, length, e))), 16)

    p, q = prime("p", -(-bits // 2)), prime("q", bits // 2)
    if p == q or (p * q).bit_length() != bits:
        raise InputError(f"{INPUT}p and {INPUT}q must differ, and their product must have {bits} bits")
    return p, q


def rsa(workload: Workload, word: int) -> Arithmetic:
    bits, e, signs = workload.value("bits"), workload.value("e"), workload.entry.name == "rsa-sign"
    if bits < _MIN_BITS:
        raise UnsuitableError(f"RSA needs a modulus of at least {_MIN_BITS} bits")
    if e == "random" or e < 3 or e % 2 == 0:
        raise UnsuitableError("RSA needs an odd public exponent e of at least 3")
    padding, digest_bits = _padding(bits, workload.value("hash")), DIGEST_BITS[workload.value("hash")]
    working = -(-bits // 2) if signs and workload.value("crt") else bits

    def signed(draw: Draw, digest: int) -> tuple[int, int, int, int]:
        p, q = primes(draw, bits, e)
        d = pow(e, -1, math.lcm(p - 1, q - 1))
        return p, q, d, power(padding | digest, d, p * q)

    def sign(draw: Draw, _: None) -> Case:
        digest = draw.number("digest", 0, (1 << digest_bits) - 1)
        p, q, d, signature = signed(draw, digest)
        key = {"d": d, **modulus("n", p * q, bits, word)}
        if working < bits:
            key = {"dp": d % (p - 1), "dq": d % (q - 1), "qinv": pow(q, -1, p)}
            key |= modulus("p", p, working, word) | modulus("q", q, working, word)
        return Case({"digest": digest, **key}, {"signature": signature})

    def verify(draw: Draw, _: None) -> Case:
        digest = draw.number("digest", 0, (1 << digest_bits) - 1)
        n, signature = draw.given("n", 1 << bits - 1, (1 << bits) - 1), draw.given("signature", 0, (1 << bits) - 1)
        if n is None:
            p, q, _d, own = signed(draw, digest)
            n, signature = p * q, own if signature is None else signature
        if signature is None or n % 2 == 0:
            raise InputError(f"{INPUT}n: must be odd, and come with {INPUT}signature")
        valid = signature < n and pow(signature, e, n) == padding | digest
        return Case(
            {"digest": digest, "e": e, "signature": signature, **modulus("n", n, bits, word)}, {"valid": int(valid)}
        )

    facts = {"bits": bits, "working_bits": working, "padding": padding, "digest_bits": digest_bits}
    facts["exponent_bits"] = working if signs else e.bit_length()
    return Arithmetic(
        answer=sign if signs else verify,
        needs=lambda planner: planner.modular_power(working, facts["exponent_bits"]),
        facts=facts,
        for_probes={"bits": working},
    )
