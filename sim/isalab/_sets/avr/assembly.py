"""The megaAVR for the compiler.

A frame is not on the stack, which would cost a pointer and reach only 64 bytes. It lies at a fixed address, and all
functions that are equally far from the leaves of the call graph share one. No kernel calls itself.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from isalab._base.assembly import Assembly, Frame, Memory, Reach, Relation, Row, mask_of, members, row

_ALL = (1 << 32) - 1
_UPPER = mask_of(range(16, 32))
_UPPER_PAIRS = mask_of(range(16, 32, 2))
_X, _Y, _Z = 26, 28, 30
_SAVED = mask_of([*range(2, 18), _Y, _Y + 1])
_PRODUCT = {"lo": 1 << 0, "hi": 1 << 1}
_CONDITIONS = {"equal": ("ne", "eq"), "count": ("ne", "eq"), "less": ("sh", "lo"), "flag": ("cc", "cs")}
_ADDS, _SUBTRACTS = "; carry = a >> W", "; carry = a < 0"


def _shift(left: bool, amount: int) -> Row:
    means, step = f"a {'<<' if left else '>>'}= {amount}", "lsl {a}" if left else "lsr {a}"
    if amount == 7:
        text = "lsr {a}; clr {a}; ror {a}" if left else "lsl {a}; clr {a}; rol {a}"
        return row(text, means, clobbers_flag=True)
    by_nibble = [f"swap {{a}}; andi {{a}}, {0xF0 if left else 0x0F}"] * (amount >= 4)
    text = "; ".join(by_nibble + [step] * (amount % 4))
    return row(text, means, clobbers_flag=amount != 4, registers={"a": _UPPER if by_nibble else _ALL})


class Avr(Assembly):
    word = 8
    names = tuple(f"r{number}" for number in range(32))
    tiers = (mask_of(range(18, 26)), mask_of(range(2, 16)), mask_of([16, 17]), 0b11, 3 << _Z, 3 << _Y, 3 << _X)
    usual = _ALL
    incoming = outgoing = range(24, 8, -2)
    volatile = _ALL & ~_SAVED
    pointers = mask_of(range(0, 32, 2))
    pointer_registers = 2
    frame_reach = 1 << 16
    has_barrel_shifter = False
    counters = mask_of(range(24, 32, 2))
    alignment = 2
    flash_section = ".progmem.data"
    copy = row("mov {r}, {a}", "r = a")
    pair_copy = row("movw {r}, {a}", "r = a", pairs=("r", "a"), registers={"r": pointers, "a": pointers})
    inline_registers = mask_of([0, 1, *range(2, 10), *range(18, 22)])
    after_inline: ClassVar = {1: "clr r1"}

    def _rows(self) -> Iterator[Row]:
        immediate: dict[str, Any] = {"immediates": {"k": range(256).__contains__}, "registers": {"a": _UPPER}}
        yield row("inc {a}", "a += k", immediates={"k": (1).__eq__})
        yield row("dec {a}", "a += k", immediates={"k": (255).__eq__})
        yield row("sbc {r}, {r}", "r = -carry; carry = carry")
        yield row("add {a}, {b}", "a += b" + _ADDS)
        yield row("adc {a}, {b}", "a += b + carry" + _ADDS)
        yield row("sub {a}, {b}", "a -= b" + _SUBTRACTS)
        yield row("sbc {a}, {b}", "a -= b + carry" + _SUBTRACTS)
        yield row("subi {a}, {k}", "a -= k" + _SUBTRACTS, **immediate)
        yield row("subi {a}, {k.negated}", "a += k", clobbers_flag=True, **immediate)
        for name, sign in (("and", "&"), ("or", "|"), ("eor", "^")):
            yield row(name + " {a}, {b}", f"a {sign}= b")
        yield row("andi {a}, {k}", "a &= k", **immediate)
        yield row("ori {a}, {k}", "a |= k", **immediate)
        yield row("com {a}", "a = ~a", clobbers_flag=True)
        yield row("neg {a}", "a = -a" + _SUBTRACTS)
        yield row("lsr {a}", "carry = a & 1; a >>= 1")
        yield row("ror {a}", "a |= carry << W; carry = a & 1; a >>= 1")
        yield row("swap {a}", "a = rotr(a, 4)")
        yield row("mul {a}, {b}", "lo = a * b; hi = lo >> W", "mul", registers=_PRODUCT, clobbers_flag=True)
        yield from (_shift(left, amount) for left in (True, False) for amount in range(1, 8))
        for amount in range(1, 7):
            yield row("; ".join(["asr {a}"] * amount), f"a = signed(a) >> {amount}", clobbers_flag=True)
        yield row("lsl {a}; sbc {a}, {a}", "a = signed(a) >> 7", clobbers_flag=True)

    def rows(self) -> Sequence[Row]:
        return list(self._rows())

    def constant(self, value: int) -> Row:
        return row(f"ldi {{r}}, {value}", "r = 0", registers={"r": _UPPER}) if value else row("clr {r}", "r = 0")

    def address(self, expression: str) -> Row:
        text = f"ldi {{r}}, lo8({expression}); ldi {{r.high}}, hi8({expression})"
        return row(text, "r = 0", pairs=("r",), registers={"r": _UPPER_PAIRS})

    def frame_address(self, offset: int, frame: Frame) -> Row:
        return self.address(f"isalab_frame{frame.height}{offset:+}")

    def advance(self, by: int, keeps_flag: bool) -> Row:
        text = f"subi {{p}}, {-by & 255}; sbci {{p.high}}, {-by >> 8 & 255}"
        more: dict[str, Any] = {"pairs": ("p",), "registers": {"p": _UPPER_PAIRS}}
        if keeps_flag:
            return row(
                f"push r0; in r0, 0x3f; {text}; out 0x3f, r0; pop r0", "p += 1", "store io alu alu io load", **more
            )
        return row(text, "p += 1", clobbers_flag=True, **more)

    def element(self, stride: int) -> Row:
        more: dict[str, Any] = {"pairs": ("p",), "clobbers_flag": True}
        if stride == 1:
            return row("add {p}, {a}; adc {p.high}, {z}", "p += a + z", registers={"p": self.pointers}, **more)
        above = "; add {p.high}, {a}" * (stride >> 8)
        text = f"mul {{a}}, {{b}}; add {{p}}, r0; adc {{p.high}}, r1{above}"
        registers = {"p": self.pointers & ~1, "a": _ALL & ~3, **_PRODUCT}
        return row(text, "p += a * b; lo = 0; hi = 0", "mul alu alu", registers=registers, **more)

    @functools.cache  # noqa: B019
    def memory(self, size: int, in_flash: bool) -> Memory:
        if in_flash:
            return Memory(1, _ALL, (Reach(1 << _Z, 0, 0, "always"),), load="load_program", reaches_frame=False)
        reaches = (Reach(1 << _Y | 1 << _Z, 0, 63, "optional"), Reach(1 << _X, -1, 0, "always"))
        return Memory(size, _ALL if size == 1 else self.pointers, reaches, registers=size)

    def access(self, memory: Memory, stores: bool, data: int, pointer: int | None, offset: int, frame: Frame) -> str:
        if pointer is None:
            places = ((f"r{data + at}", f"isalab_frame{frame.height}+{offset + at}") for at in range(memory.bytes))
            return "; ".join(f"sts {place}, {own}" if stores else f"lds {own}, {place}" for own, place in places)
        place = f"{'YZ'[pointer == _Z]}+{offset}"
        return f"std {place}, r{data}" if stores else f"ldd r{data}, {place}"

    def stepping_access(self, memory: Memory, stores: bool, data: int, pointer: int, back: bool) -> str:
        name = "XYZ"[(pointer - _X) // 2]
        place = f"-{name}" if back else f"{name}+"
        return f"st {place}, r{data}" if stores else f"{'ld' if memory.load == 'load' else 'lpm'} r{data}, {place}"

    def compares_with(self, value: int) -> bool:
        return False

    def branch(self, relation: Relation, holds: bool, operands: Sequence[str | int], label: str, span: int) -> str:
        lines = [f"tst {operands[0]}" if 0 in operands else f"cp {', '.join(map(str, operands))}"] if operands else []
        if relation == "count":
            lines = [f"sbiw {operands[0]}, 0"]
        # Many an instruction has two words.
        if span < 30:
            return "; ".join([*lines, f"br{_CONDITIONS[relation][holds]} {label}"])
        return "; ".join(
            [*lines, f"br{_CONDITIONS[relation][not holds]} 1f", f"{'rjmp' if span < 1000 else 'jmp'} {label}", "1:"]
        )

    def call(self, name: str, is_public: bool) -> str:
        return "clr r1; " * is_public + f"call {name}"

    def saved(self, frame: Frame) -> int:
        return frame.written & _SAVED if frame.is_public else 0

    def enter(self, frame: Frame) -> list[str]:
        return [f"push r{register}" for register in members(self.saved(frame))]

    def leave(self, frame: Frame) -> list[str]:
        zero = ["clr r1"] * (frame.is_public and bool(frame.written & 2))
        return [*(f"pop r{register}" for register in reversed(members(self.saved(frame)))), *zero, "ret"]

    def shared_frames(self, frames: Sequence[Frame]) -> list[str]:
        sizes = {frame.height: frame.bytes for frame in sorted(frames, key=lambda frame: frame.bytes) if frame.bytes}
        return [f"    .lcomm isalab_frame{height}, {size}" for height, size in sorted(sizes.items())]

    def frame_cycles(self, frame: Frame) -> int:
        return 8 + 4 * self.saved(frame).bit_count()

    def constraint(self, register: int) -> str | None:
        return None if register < 2 else "d" if register >= 16 else "r"
