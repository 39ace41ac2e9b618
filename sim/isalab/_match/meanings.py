"""What the integer operations of LLVM's IR compute, in the semantics language.

Where LLVM leaves a result undefined, as for a shift that is too long, any result will do.
"""

import functools
import re
from typing import NamedTuple

from isalab._ext import semantics
from isalab._form.values import Form, LimitError
from isalab._match.ir import NAME, Function, Line, Table

# `W` is the bits of the last operand, and `k` a constant one. The number is what it costs on one word, in cycles.
_MEANINGS: dict[str, tuple[str, float]] = {
    "add": ("a + b", 1),
    "sub": ("a - b", 1),
    "mul": ("a * b", 1),
    "and": ("a & b", 1),
    "or": ("a | b", 1),
    "xor": ("a ^ b", 1),
    "shl": ("a << (b & W - 1)", 1),
    "lshr": ("a >> (b & W - 1)", 1),
    "ashr": ("signed(a) >> (b & W - 1)", 1),
    "shl by": ("a << k", 1),
    "lshr by": ("a >> k", 1),
    "ashr by": ("signed(a) >> k", 1),
    "udiv by": ("a // k", 15),
    "urem by": ("a % k", 17),
    "fshl": ("(a << W | b) << (c & W - 1) >> W", 2),
    "fshr": ("(a << W | b) >> (c & W - 1)", 2),
    "funnel by": ("(a << W | b) >> k", 3),
    "zext": ("a", 0),
    "sext": ("signed(a)", 1),
    "trunc": ("a", 0.5),
    "freeze": ("a", 0),
    "bitcast": ("a", 0),
    "select": ("b if a else c", 2),
    "eq": ("a == b", 2),
    "ne": ("a != b", 2),
    **{f"u{name}": (f"a {sign} b", 1.5) for name, sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="))},
    **{
        f"s{name}": (f"signed(a) {sign} signed(b)", 2)
        for name, sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="))
    },
    "umin": ("a if a < b else b", 2),
    "umax": ("b if a < b else a", 2),
    "smin": ("a if signed(a) < signed(b) else b", 2),
    "smax": ("b if signed(a) < signed(b) else a", 2),
    "abs": ("-a if signed(a) < 0 else a", 2),
    "uadd.sat": ("a + b if a + b >> W == 0 else -1", 3),
    "usub.sat": ("0 if a < b else a - b", 3),
    "sadd.sat": ("a + b if signed(a + b) == signed(a) + signed(b) else 2**(W - 1) - 1 + (a >> W - 1)", 4),
    "ssub.sat": ("a - b if signed(a - b) == signed(a) - signed(b) else 2**(W - 1) - 1 + (a >> W - 1)", 4),
    "uadd.carry": ("a + b >> W", 1.5),
    "usub.carry": ("a < b", 1.5),
    "ctpop": ("popcount(a)", 12),
    "ctlz": ("clz(a)", 4),
    "cttz": ("popcount(~a & a - 1 & 2**W - 1)", 5),
    "bswap": ("0\nfor i in range(0, W, 8): r |= (a >> i & 255) << W - 8 - i", 3),
    "bitreverse": ("0\nfor i in range(W): r |= (a >> i & 1) << W - 1 - i", 10),
}
_VALUE = rf"%{NAME}|-?\d+|true|false"
_FLAGS = r"(?: (?:nuw|nsw|exact|disjoint|nneg|samesign))*"
_BINARY = re.compile(rf"(?:icmp{_FLAGS} )?(\w+){_FLAGS} i(\d+) ({_VALUE}), ({_VALUE})$")
_CAST = re.compile(rf"(zext|sext|trunc|freeze|bitcast){_FLAGS} i(\d+) ({_VALUE})(?: to i(\d+))?$")
_SELECT = re.compile(rf"select i1 ({_VALUE}), i(\d+) ({_VALUE}), i\d+ ({_VALUE})$")
_CALL = re.compile(r"(?:tail )?call [^@]*@llvm\.([\w.]+)\.i(\d+)\((.*)\)(?: #\d+)?$")
# An attribute such as `range(i32 1, 257)` has a comma and numbers of its own.
_ARGUMENT = re.compile(rf"i(\d+)(?: [a-z]+(?:\([^()]*\))?)* ({_VALUE})")
_COMMA = re.compile(r", (?![^()]*\))")
_MEMBER = re.compile(rf"extractvalue {{ i\d+, i1 }} (%{NAME}), ([01])$")
_POINTER = r"ptr(?: addrspace\(\d\))?"
_LOAD = re.compile(rf"load i(\d+), {_POINTER} (%{NAME}), align \d+$")
_ENTRY = re.compile(
    rf"getelementptr [a-z ]*(?:\[\d+ x i(\d+)\], {_POINTER} (@{NAME}), i\d+ 0|i(\d+), {_POINTER} (@{NAME}))"
    rf", i(\d+) (%{NAME})$"
)
_COMPARISON = re.compile(r"eq|ne|[us][lg][te]")


class Operation(NamedTuple):
    name: str
    bits: int
    operands: tuple[tuple[int, str], ...]
    """The bits and the text of each."""
    constant: int = 0
    table: tuple[int, ...] = ()


def number(text: str, bits: int) -> int | None:
    """None if it names a value."""
    return None if text[0] == "%" else int({"true": "1", "false": "0"}.get(text, text)) % (1 << bits)


def _call(text: str) -> Operation | None:
    if not (call := _CALL.match(text)):
        return None
    arguments = [_ARGUMENT.fullmatch(argument) for argument in _COMMA.split(call[3])]
    # One of another size only says where the result is undefined.
    operands = tuple((int(own[1]), own[2]) for own in arguments if own and own[1] == call[2])
    return Operation(call[1], int(call[2]), operands) if all(arguments) else None


def _unchecked(line: Line, function: Function, tables: dict[str, Table]) -> Operation | None:
    text = line.text
    if found := _BINARY.match(text):
        name, bits = found[1], int(found[2])
        if f"{name} by" in _MEANINGS and (amount := number(found[4], bits)) and (name[0] == "u" or amount < bits):
            return Operation(f"{name} by", bits, ((bits, found[3]),), amount)
        return Operation(name, 1 if _COMPARISON.fullmatch(name) else bits, ((bits, found[3]), (bits, found[4])))
    if found := _CAST.match(text):
        return Operation(found[1], int(found[4] or found[2]), ((int(found[2]), found[3]),))
    if found := _SELECT.match(text):
        bits = int(found[2])
        return Operation("select", bits, ((1, found[1]), (bits, found[3]), (bits, found[4])))
    if found := _MEMBER.match(text):
        call = _call(function.defined[found[1]].text) if found[1] in function.defined else None
        if not call or call.name not in ("uadd.with.overflow", "usub.with.overflow"):
            return None
        return (
            call._replace(name=call.name[1:4])
            if found[2] == "0"
            else call._replace(name=f"{call.name[:4]}.carry", bits=1)
        )
    if found := _LOAD.match(text):
        entry = _ENTRY.match(function.defined[found[2]].text) if found[2] in function.defined else None
        table = tables.get(entry[2] or entry[4]) if entry else None
        if entry and table and table.bits == int(found[1]) == int(entry[1] or entry[3]):
            return Operation("table", table.bits, ((int(entry[5]), entry[6]),), table=table.entries)
        return None
    return _call(text)


def operation(line: Line, function: Function, tables: dict[str, Table]) -> Operation | None:
    """None unless it computes an integer from integers, and does nothing else."""
    found = _unchecked(line, function, tables)
    if found is None or not (found.name in _MEANINGS or found.table):
        return None
    masks_by_width = "& W - 1" in _MEANINGS.get(found.name, ("",))[0] or found.name == "ctlz"
    return None if masks_by_width and found.bits & found.bits - 1 else found


def cost(name: str) -> float:
    return 2 if name == "table" else _MEANINGS[name][1]


@functools.lru_cache(maxsize=1 << 12)
def form(name: str, bits: int, operands: tuple[int, ...], constant: int, table: tuple[int, ...]) -> Form | None:
    """None if it is beyond the form's limits."""
    if table:
        size = 1 << (len(table) - 1).bit_length()
        text = f"T = {[*table, *[0] * (size - len(table))]}\nr = T[a & {size - 1}]"
    else:
        text = f"k = {constant}\nr = {_MEANINGS[name][0]}"
    try:
        return semantics.lower(text, operands[-1], dict(zip("abc", operands, strict=False)), {"r": bits})
    except (semantics.SemanticsError, LimitError):
        return None


def highest(own: Operation, highs: list[int]) -> int:
    """The most that it can give, where those are the most that its operands can be."""
    ones, x, y = (1 << own.bits) - 1, highs[0], highs[-1]
    match own.name:
        case "add":
            high = x + y
        case "mul":
            high = x * y
        case "and" | "umin":
            high = min(x, y)
        case "or" | "xor" | "umax":
            high = (1 << max(x, y).bit_length()) - 1
        case "shl by":
            high = x << own.constant
        case "lshr by":
            high = x >> own.constant
        case "ashr by" if x <= ones >> 1:
            high = x >> own.constant
        case "udiv by":
            high = x // own.constant
        case "urem by":
            high = own.constant - 1
        case "zext" | "trunc" | "bitcast" | "lshr" | "usub.sat":
            high = x
        case "select":
            high = max(highs[1:])
        case "ctpop" | "ctlz" | "cttz":
            high = own.bits
        case "table":
            high = max(own.table)
        case _:
            high = ones
    return min(high, ones)
