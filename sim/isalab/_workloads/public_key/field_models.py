"""Reference answers for the operations on integers and in fields."""

import math
from collections.abc import Callable

from isalab._base.errors import InputError
from isalab._maths import integers, polynomials
from isalab._workloads.catalogue import INPUT, Workload
from isalab._workloads.problem import Case, Draw
from isalab._workloads.public_key import domains
from isalab._workloads.public_key.arithmetic import Arithmetic, exponent, exponent_bits
from isalab._workloads.public_key.field_plan import FieldPlan
from isalab._workloads.public_key.planner import Planner

# The workloads that have a choice of algorithms.
_INTEGER_OPERATIONS: dict[str, Callable[[Planner, int], None]] = {
    "int-mul": Planner.product,
    "int-square": Planner.square,
    "mont-mul": Planner.product,
    "mont-square": Planner.montgomery_square,
}
_FIELD_OPERATIONS = {
    "field-mul": Planner.field_product,
    "field-square": Planner.field_square,
    "field-reduce": Planner.field_reduction,
    "field-invert": Planner.lone_inverse,
}


def odd_modulus(draw: Draw, bits: int) -> int:
    m = draw.given("m", 3, (1 << bits) - 1) or draw.full("m", bits) | 1
    if m % 2 == 0:
        raise InputError(f"{INPUT}m: must be odd")
    return m


def radix(bits: int, word: int) -> int:
    """Montgomery's R for a modulus of this size."""
    return 1 << -(-bits // word) * word


def integer(workload: Workload, word: int) -> Arithmetic:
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

    def needs(planner: Planner) -> None:
        if name in _INTEGER_OPERATIONS:
            _INTEGER_OPERATIONS[name](planner, planner.words(bits))

    answer = modular if name in ("int-invert", "mont-mul", "mont-square") else plain
    return Arithmetic(answer=answer, needs=needs, facts={"bits": bits})


def field(workload: Workload, word: int) -> Arithmetic:
    name = workload.entry.name
    f = domains.with_polynomial(domains.field(workload.value("field")), workload.value("polynomial"), word)
    length = exponent_bits(workload, f.bits) if name == "field-exp" else None

    def case(draw: Draw, plan: FieldPlan) -> Case:
        a = draw.number("a", 0, f.size - 1)
        b = draw.number("b", 0, f.size - 1) if name in ("field-add", "field-sub", "field-mul", "field-reduce") else a
        x, y = plan.element(a), plan.element(b)
        inputs = {"a": plan.pack(x), "b": plan.pack(y)}
        r = f.invert(a) if name == "field-invert" else {"field-add": f.add, "field-sub": f.sub}.get(name, f.mul)(a, b)
        if name == "field-reduce":
            inputs["a"] = plan.pack(x * y if f.kind == "prime" else polynomials.multiply(x, y))
        if length:
            inputs["e"] = exponent(workload, draw, length)
            r = f.power(a, inputs["e"])
        # A result that is not fully reduced is wrong, and must not be made right by decoding.
        return Case(
            inputs, {"r": r}, lambda out: {"r": plan.decode(out["r"]) if plan.is_held_rightly(out["r"]) else out["r"]}
        )

    def needs(planner: Planner) -> None:
        if length:
            planner.field_power(length)
        elif name in _FIELD_OPERATIONS:
            _FIELD_OPERATIONS[name](planner)

    return Arithmetic(answer=case, needs=needs, facts={"exponent_bits": length}, fields=(f, f))
