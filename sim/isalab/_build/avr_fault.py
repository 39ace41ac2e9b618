"""Finds a fault in the AVR code of the pinned clang, which would otherwise give wrong results without a word.

To reach a stack slot more than 63 bytes away it moves Y, and keeps SREG in r0 meanwhile, even when r0 still holds half
of a product. Such a unit is compiled again with `AVOIDING_FLAGS`, so that it multiplies through library functions.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator

from isalab import _engine
from isalab._base.library import WORKLOADS
from isalab._ext.encoding import Encoding

AVOIDING_FLAGS = ("-Xclang", "-target-feature", "-Xclang", "-mul", "-include", WORKLOADS / "runtime/avr/mul_by_macro.h")
WARNING = "the compiler would get a product wrong in a large stack frame, so here it calls a function for each product"

_SAVES_SREG = b"\x0f\xb6"
_EXECUTABLE = 4
_WRITES_R0 = re.compile(r"f?mul|e?lpm$|ret|(?:movw?|in|pop|ld[ds]?|e?lpm) r0\b|eor r0, r0")


def _code(compiled: bytes) -> Iterator[bytes]:
    """The executable sections of an ELF object."""
    table, count = struct.unpack_from("<I", compiled, 32)[0], struct.unpack_from("<H", compiled, 48)[0]
    for _, _, flags, _, start, size, *_ in struct.iter_unpack("<10I", compiled[table : table + 40 * count]):
        if flags & _EXECUTABLE:
            yield compiled[start : start + size & ~1]


def _texts(code: bytes, custom: Collection[Encoding]) -> Iterator[str]:
    """Of a custom instruction, only whether an operand can be r0."""
    at = 0
    while at < len(code):
        words = int.from_bytes(code[at : at + 2], "little") << 16 | int.from_bytes(code[at + 2 : at + 4], "little")
        encoding = next((encoding for encoding in custom if words & encoding.mask == encoding.bits), None)
        if encoding:
            yield "custom" if all(words & field for field in encoding.fields.values()) else "custom r0"
        else:
            yield _engine.avr_disassemble(words)
        at += encoding.bytes if encoding else 2


def is_faulty(compiled: bytes, custom: Collection[Encoding]) -> bool:
    return any(_SAVES_SREG in code and _loses_r0(_texts(code, custom)) for code in _code(compiled))


def _loses_r0(texts: Iterable[str]) -> bool:
    """Whether anything reads r0 for a product after it has been used for SREG."""
    lost, previous = False, ""
    for text in texts:
        if previous == "in r0, 63" and text.startswith(("adiw r28", "subi r28")):
            lost = True
        elif lost and _WRITES_R0.match(text):
            lost = False
        elif lost and text != "out 63, r0" and re.search(r"\br0\b", text):
            return True
        previous = text
    return False
