"""A whole function of the user's, in IR that is not yet optimised: how to call it, and what takes its place."""

import re
from typing import NamedTuple

from isalab._match.edits import Slot, Substitution
from isalab._match.ir import NAME

CALLER = "isalab_call"
SLOT_WORDS = 4
"""In a row of words, each parameter has so many, and then the result."""
_MAX_PARAMETERS = 8
_HEAD = re.compile(rf"define [^@]*?(\S+) @({NAME})\(((?:[^()]|\([^()]*\))*)\)")
_PARAMETER = re.compile(rf"((?:i(\d+)|ptr(?! addrspace))(?: [^,]*?)?) (%{NAME})")


class Parameter(NamedTuple):
    type: str
    """With its attributes."""
    bits: int | None
    """None for a pointer."""
    name: str


class Signature(NamedTuple):
    name: str
    parameters: list[Parameter]
    result: int
    """Its bits, or 0."""

    @staticmethod
    def of(function: str) -> "Signature | None":
        """None unless it takes a few integers and pointers, and gives an integer or nothing."""
        if not (head := _HEAD.match(function)) or not re.fullmatch(r"void|i\d+", head[1]):
            return None
        found = [_PARAMETER.fullmatch(text) for text in head[3].split(", ") if text]
        parameters = [Parameter(own[1], int(own[2]) if own[2] else None, own[3]) for own in found if own]
        result = 0 if head[1] == "void" else int(head[1][1:])
        return Signature(head[2], parameters, result) if len(found) == len(parameters) <= _MAX_PARAMETERS else None


def pointed_bits(function: str) -> int | None:
    """Of the widest integers that it reads or writes right through its parameters."""
    pointers = set(re.findall(rf"(%{NAME}) = load ptr, ptr %{NAME}\.addr,", function))
    accesses = re.findall(rf"(?:load|store|getelementptr[ a-z]*) i(8|16|32|64)(?: \S+)?, ptr (%{NAME})", function)
    return max((int(bits) for bits, pointer in accesses if pointer in pointers), default=None)


class _Body:
    def __init__(self, bits: int) -> None:
        self.lines, self.bits = list[str](), bits

    def add(self, text: str) -> str:
        self.lines.append(f"%s${len(self.lines)} = {text}")
        return self.lines[-1].partition(" ")[0]

    def resized(self, value: str, bits: int, to: int) -> str:
        return value if bits == to else self.add(f"{'zext' if bits < to else 'trunc'} i{bits} {value} to i{to}")

    def address(self, pointer: str, at: int) -> str:
        return self.add(f"getelementptr i{self.bits}, ptr {pointer}, i32 {at}")

    def load(self, pointer: str, at: int, more: str = "") -> str:
        return self.add(f"load i{self.bits}, ptr {self.address(pointer, at)}{more}")

    def store(self, value: str, pointer: str, at: int, more: str = "") -> None:
        self.lines.append(f"store i{self.bits} {value}, ptr {self.address(pointer, at)}{more}")

    def text(self, head: str, last: str) -> str:
        return "\n".join([head, "entry:", *(f"  {line}" for line in (*self.lines, last)), "}"])


def caller(signature: Signature, bits: int) -> str:
    """`CALLER`, which takes the arguments from a row and puts the result there."""
    body, arguments = _Body(bits), []
    for at, own in enumerate(signature.parameters):
        if own.bits:
            arguments.append(f"{own.type} {body.resized(body.load('%row', at * SLOT_WORDS), bits, own.bits)}")
        else:
            arguments.append(f"{own.type} {body.address('%row', at * SLOT_WORDS)}")
    if not signature.result:
        body.lines.append(f"call void @{signature.name}({', '.join(arguments)})")
    else:
        result = body.add(f"call i{signature.result} @{signature.name}({', '.join(arguments)})")
        for at in range(-(-signature.result // bits)):
            word = body.resized(body.add(f"lshr i{signature.result} {result}, {at * bits}"), signature.result, bits)
            body.store(word, "%row", len(signature.parameters) * SLOT_WORDS + at)
    return body.text(f"define void @{CALLER}(ptr %row) nounwind {{", "ret void")


def substitute(function: str, own: Substitution, helper: str) -> str:
    """With a call of `helper(outputs, inputs)` for its body, and that one's declaration."""
    signature, body = Signature.of(function), _Body(own.bits)
    assert signature
    # Its pointers are taken to be aligned no better than its own accesses are.
    alignments = map(int, re.findall(r"(?:(?:load|store) .*|llvm\.mem.*?) align (\d+)", function))
    aligned, head = f", align {min([own.bits // 8, *alignments])}", function.partition("\n")[0]
    outputs, inputs = (body.add(f"alloca i{own.bits}, i32 {SLOT_WORDS}") for _ in range(2))

    def read(slot: Slot) -> str:
        given = signature.parameters[slot[0]]
        return body.resized(given.name, given.bits, own.bits) if given.bits else body.load(given.name, slot[1], aligned)

    for at, slot in enumerate(own.inputs):
        body.store(read(slot), inputs, at)
    scope = re.search(r"!dbg (!\d+)", head)
    line = re.search(r", !dbg !\d+", function)
    body.lines.append(f"call void @{helper}(ptr {outputs}, ptr {inputs}){line[0] if scope and line else ''}")
    result, kind = "0", f"i{signature.result}"
    for (parameter, at), output in own.outputs.items():
        value = body.load(outputs, output)
        if parameter < len(signature.parameters):
            body.store(value, signature.parameters[parameter].name, at, aligned)
        else:
            moved = body.add(f"shl {kind} {body.resized(value, own.bits, signature.result)}, {at * own.bits}")
            result = body.add(f"or {kind} {result}, {moved}")
    text = body.text(head, f"ret {kind} {result}" if signature.result else "ret void")
    return f"{text}\ndeclare void @{helper}(ptr, ptr)"
