"""The batch integrity check of Yamamoto, Oda and Aoki (SPEED 2007): each segment x has the tag 2^x mod N."""

import math

from isalab._base.errors import UnsuitableError
from isalab._engine import power
from isalab._maths import integers
from isalab._workloads.catalogue import Workload
from isalab._workloads.problem import Case, Draw
from isalab._workloads.public_key import rsa_models
from isalab._workloads.public_key.arithmetic import Arithmetic
from isalab._workloads.public_key.planner import Planner

_PRIME = 2**80 - 65
_MAX_BITS = 1 << 25


def batch(workload: Workload, word: int) -> Arithmetic:
    bits, count, length = (workload.value(name) for name in ("bits", "segments", "segment_bits"))
    if count * length > _MAX_BITS:
        raise UnsuitableError(f"{count} segments of {length} bits are more than {_MAX_BITS} bits in all")

    def joined(values: list[int], size: int) -> int:
        return int.from_bytes(
            b"".join(own.to_bytes(-(-size // word) * word // 8, "little") for own in values), "little"
        )

    def case(draw: Draw, _: None) -> Case:
        p, q = rsa_models.primes(draw, bits, 1)
        n, order, e = p * q, math.lcm(p - 1, q - 1), draw.number("e", 0, _PRIME - 1)
        segments = [integers.drawn(draw.label(f"segment {at}"), 0, (1 << length) - 1) for at in range(count)]
        tags = [power(2, own % order, n) for own in segments]
        if workload.value("altered"):
            at, bit = divmod(draw.number("bit", 0, count * length - 1), length)
            segments[at] ^= 1 << bit
        weights = [pow(e, at, _PRIME) for at in range(count)]
        whole = power(2, sum(map(int.__mul__, weights, segments)) % order, n)
        product = 1
        for tag, weight in zip(tags, weights, strict=True):
            product = product * power(tag, weight, n) % n
        inputs = {"e": e, "data": joined(segments, length), "tags": joined(tags, bits)}
        return Case(inputs | rsa_models.modulus("n", n, bits, word), {"valid": int(whole == product), "power": whole})

    def needs(planner: Planner) -> None:
        planner.product(planner.words(bits))
        planner.montgomery_square(planner.words(bits))
        planner.take("group")

    facts = {"working_bits": bits, "segments": count, "segment_bits": length, "prime": _PRIME}
    return Arithmetic(answer=case, needs=needs, facts=facts, for_probes={"bits": bits})
