"""What an instruction reads and writes.

Its form knows no memory. What it loads are further inputs, and its addresses and what it stores are further outputs.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MAX_ACCESS_BYTES = 16
MAX_TRANSFERS = 16


@dataclass(frozen=True)
class Operand:
    name: str
    kind: Literal["register", "pair", "immediate", "carry", "state", "memory"]
    bits: int

    @property
    def registers(self) -> int:
        return {"register": 1, "pair": 2}.get(self.kind, 0)

    @property
    def c_type(self) -> str:
        return "dword" if self.kind == "pair" else "word"


class Access(NamedTuple):
    """One `load` or `store` of the semantics, with its loops unrolled."""

    stores: bool
    address: Operand
    data: Operand

    @property
    def bytes(self) -> int:
        return self.data.bits // 8

    def transfers(self, word: int) -> int:
        """It moves at most a word at a time."""
        return max(1, self.data.bits // word)

    def alignment(self, word: int) -> int:
        return self.bytes // self.transfers(word)


def address_bits(word: int) -> int:
    """A core with words of 8 bits has its pointers in pairs."""
    return max(word, 16)
