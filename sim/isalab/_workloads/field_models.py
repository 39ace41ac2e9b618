"""Reference answers for the operations on integers and in fields."""

import math

from isalab._base.errors import InputError
from isalab._maths import integers, polynomials
from isalab._workloads import domains
from isalab._workloads.catalogue import INPUT, Workload
from isalab._workloads.plan import FieldPlan
from isalab._workloads.problem import Case, Draw, Problem, exponent, exponent_bits


def odd_modulus(draw: Draw, bits: int) -> int:
    m = draw.given("m", 3, (1 << bits) - 1) or draw.full("m", bits) | 1
    if m % 2 == 0:
        raise InputError(f"{INPUT}m: must be odd")
    return m


def radix(bits: int, word: int) -> int:
    """Montgomery's R for a modulus of this size."""
    return 1 << -(-bits // word) * word


def integer(workload: Workload, word: int) -> Problem:
    name, bits = workload.entry.name, workload.value("bits")

    def plain(draw: Draw, _: None) -> Case:
        a = draw.full("a", bits)
        b = a if name == "int-square" else draw.full("b", bits)
        if name in ("int-add", "int-sub"):
            carry, r = divmod(a + b if name == "int-add" else a - b, radix(bits, word))
            return Case({"a": a, "b": b}, {"r": r, "carry": abs(carry)})
        return Case({"a": a, "b": b}, {"r": math.gcd(a, b) if name == "int-gcd" else a * b})

    def modular(draw: Draw, _: None) -> Case:
        m = odd_modulus(draw, bits)
        a = draw.number("a", 0, m - 1)
        b = draw.number("b", 0, m - 1) if name == "mont-mul" else a
        if name == "int-invert":
            # Any a takes about as long, but only one that has an inverse checks the answer.
            while "a" not in workload.inputs and math.gcd(a, m) != 1:
                a = (a + 1) % m
            r = pow(a, -1, m) if math.gcd(a, m) == 1 else 0
        else:
            r = a * b * pow(radix(bits, word), -1, m) % m
        return Case({"a": a, "b": b, "m": m, "m0": integers.montgomery_factor(m, word)}, {"r": r})

    return Problem(modular if name in ("int-invert", "mont-mul", "mont-square") else plain, {"bits": bits})


def field(workload: Workload, word: int) -> Problem:
    name = workload.entry.name
    f = domains.with_polynomial(domains.field(workload.value("field")), workload.value("polynomial"), word)
    length = exponent_bits(workload, f.bits) if name == "field-exp" else None

    def case(draw: Draw, plan: FieldPlan) -> Case:
        a = draw.number("a", 0, f.size - 1)
        b = draw.number("b", 0, f.size - 1) if name in ("field-add", "field-sub", "field-mul", "field-reduce") else a
        if name in ("field-add", "field-sub"):
            return Case({"a": a, "b": b}, {"r": f.add(a, b) if name == "field-add" else f.sub(a, b)})
        inputs, r = {"a": plan.encode(a), "b": plan.encode(b)}, f.invert(a) if name == "field-invert" else f.mul(a, b)
        if name == "field-reduce":
            inputs["a"] = math.prod(inputs.values()) if f.kind == "prime" else polynomials.multiply(*inputs.values())
        if length:
            inputs["e"] = exponent(workload, draw, length)
            r = f.power(a, inputs["e"])
        # A result that is not fully reduced is wrong, and must not be made right by decoding.
        return Case(inputs, {"r": r}, lambda out: {"r": plan.decode(out["r"]) if out["r"] < f.size else out["r"]})

    return Problem(case, {"exponent_bits": length}, (f, f))
