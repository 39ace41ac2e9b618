"""The latency of a proposed instruction, from the depth of its logic. `docs/discover.md` gives the rule."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isalab._build.machine import Machine
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._form.values import Builder, Form, Node

# The levels of gates in which three numbers become two with the same sum.
_CARRY_SAVE = 2


def _log(count: int) -> int:
    return (count - 1).bit_length()


def _adder(bits: int) -> int:
    """A parallel-prefix one."""
    return 2 * _log(bits) + 2


def _summed(arrivals: Sequence[int], bits: int) -> int:
    """When the sum is there, of terms that arrive at these levels."""
    waiting = sorted(arrivals)
    while len(waiting) > 2:
        ready = max(heapq.heappop(waiting) for _ in range(3)) + _CARRY_SAVE
        for _ in range(2):
            heapq.heappush(waiting, ready)
    return max(waiting) + _adder(bits) * (len(waiting) > 1)


def _signed_digits(number: int, bits: int) -> int:
    """The fewest powers of two, each with either sign, whose sum has its low `bits`."""
    return max(1, ((abs(number) ^ 3 * abs(number)) >> 1 & (1 << bits) - 1).bit_count())


def _known(form: Form, node: Node) -> int | None:
    return next((form.nodes[at].low for at in node.operands[::-1] if form.nodes[at].op == "constant"), None)


def _needed_bits(form: Form) -> list[int]:
    """How many low bits of each node matter."""
    needed = [0] * len(form.nodes)
    for at in form.outputs:
        needed[at] = form.nodes[at].bits
    for at, node in reversed(list(enumerate(form.nodes))):
        bits, known = needed[at], _known(form, node)
        if node.op == "and" and known is not None and known >= 0:
            bits = min(bits, known.bit_length())
        for operand in node.operands:
            if node.op == "shr" and known is not None:
                wanted = bits + known
            elif node.op == "shl" and known is not None:
                wanted = bits - known
            else:
                wanted = bits if node.op in ("add", "sub", "mul", "and", "or", "xor") else form.nodes[operand].bits
            needed[operand] = max(needed[operand], min(wanted, form.nodes[operand].bits), 1)
    return needed


def _extends_sign(form: Form, node: Node) -> bool:
    """As `(x ^ s) - s` does, which is only wires."""
    first, last = (form.nodes[at] for at in (node.operands[0], node.operands[-1]))
    return node.op == "sub" and first.op == "xor" and last.op == "constant" and _known(form, first) == last.low


def _joins(form: Form, node: Node) -> bool:
    """Whether it puts two values side by side, as a rotation does."""
    first, last = (form.nodes[at] for at in (node.operands[0], node.operands[-1]))
    return node.op == "or" and first.op == "shl" and not last.signed and last.bits <= (_known(form, first) or 0)


def depth(form: Form) -> int:
    """In levels of gates. A sum stays a list of terms until something needs its bits."""
    needed, terms = _needed_bits(form), list[list[int]]()

    def ready(at: int) -> int:
        return _summed(terms[at], needed[at])

    for at, node in enumerate(form.nodes):
        varying = [own for own in node.operands if form.nodes[own].op != "constant"]
        known, latest = _known(form, node), max(map(ready, varying), default=0)
        sizes = [min(needed[at], form.nodes[own].bits) for own in varying]
        is_wires = known is not None and varying == [node.operands[0]]
        if not varying or _extends_sign(form, node) or _joins(form, node):
            own = [latest]
        elif node.op == "sub" and form.nodes[node.operands[0]].high == -1:
            own = [latest + 1]
        elif node.op in ("add", "sub"):
            own = [term for operand in node.operands for term in terms[operand]]
        elif node.op == "mul":
            own = [latest + 1] * min(sizes) if known is None else [latest] * _signed_digits(known, needed[at])
        elif is_wires and (node.op == "shl" or (node.op == "and" and known == (1 << needed[at]) - 1)):
            own = terms[varying[0]]
        elif known is not None and (node.op in ("and", "or", "xor") or (is_wires and node.op == "shr")):
            own = [latest]
        else:
            bits = max(form.nodes[own].bits for own in varying)
            last = form.nodes[node.operands[-1]]
            levels = {
                **dict.fromkeys(("shl", "shr", "table"), _log(len(set(last.table))) if last.table else last.bits),
                **dict.fromkeys(("div", "mod"), 2 * _summed([1] * bits, 2 * bits)),
                **dict.fromkeys(("equal", "clmul"), 1 + _log(bits)),
                "select": 1 + _log(form.nodes[node.operands[0]].bits),
                "less": _adder(bits),
                "popcount": _summed([0] * bits, _log(bits + 1)),
            }
            own = [latest + levels.get(node.op, 1)]
        terms.append(own)
    return max(map(ready, form.outputs))


class Timing(NamedTuple):
    latency: int
    multiplies: bool
    is_like_product: bool
    """Whether it takes just the time of the core's long product."""


@dataclass(frozen=True)
class Costs:
    """What an instruction costs on a core."""

    core: Core
    word: int
    has_indices: bool
    """Whether the core's own accesses take a scaled index."""

    @staticmethod
    def of(core: Core) -> "Costs":
        assembly = Machine(core, Extensions.of([], core.architecture)).instructions.assembly
        return Costs(core, core.architecture.word, assembly.has_barrel_shifter)

    def ports(self, reads: int, writes: int) -> int:
        """The cycles in which it issues at best."""
        fetch = max(self.core.architecture.instruction_bits) // min(self.core.architecture.instruction_bits) - 1
        return resolve.port_cycles(self.core, reads, writes) + fetch

    def cycles(self, reads: int, writes: int, latency: int) -> float:
        """Where other work can go on, it is taken to fill half of the wait."""
        wait = max(0, latency - resolve.port_cycles(self.core, reads, writes))
        return self.ports(reads, writes) + (wait if self.core["pipeline.multi_cycle"] == "blocking" else wait / 2)

    def timing(self, form: Form) -> Timing:
        level, needed, word = _adder(self.word) + _CARRY_SAVE, _needed_bits(form), self.word
        products = [at for at, own in enumerate(form.nodes) if own.op in ("mul", "clmul") and _known(form, own) is None]
        if not products or not self.core.architecture.has_multiplier:
            return Timing(max(1, -(-depth(form) // level)), False, False)
        is_long, build = needed[products[0]] > word, Builder([word, word])
        multiplier = build.finish([build.cut(build.apply("mul", 0, 1), word * (1 + is_long))])
        more = max(0, -(-(depth(form) - depth(multiplier) - _CARRY_SAVE) // level))
        own = resolve.latency_of(self.core, self.core["units.mul.custom_class"] if is_long else "mul")
        return Timing(own + more, True, is_long and not more)
