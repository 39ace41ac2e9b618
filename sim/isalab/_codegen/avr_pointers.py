"""Which of X, Y and Z reaches each array of a block, and how they move.

Y and Z reach 64 bytes at once. X reaches one, and steps for free. Where there are too few, pointers are parked in
other registers and take turns in X.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from isalab._codegen.steps import Step

COMPUTED = 0
"""The pointer that `point_at` sets. It is always Z."""
PARKED_IN = (2, 4, 6, 8)
REGISTERS = {"X": 26, "Y": 28, "Z": 30}
IN_FLASH = "flash_"
"""An array whose name starts with this is read with LPM, which takes Z and only steps up."""
_REACH = 63
# Y may be the compiler's frame pointer, so it is saved and restored.
_COST_OF_Y = 9


def _offsets(steps: Sequence[Step]) -> dict[int, list[int]]:
    offsets: dict[int, list[int]] = {}
    for step in steps:
        if step.pointer is not None and step.element:
            offsets.setdefault(step.pointer, []).append(step.element.index.constant)
    return offsets


def _tables(steps: Sequence[Step]) -> list[int]:
    return list(dict.fromkeys(step.pointer for step in steps if step.pointer is not None and not step.element))


def parked(steps: Sequence[Step]) -> int:
    """How many pairs of registers hold parked pointers."""
    arrays = len(_offsets(steps))
    return len(_tables(steps)) + (arrays - 2 if arrays > 3 else 0)


@dataclass
class Pointer:
    register: str
    offsets: list[int]
    """Of the accesses that are still to come, the next one last."""
    in_flash: bool = False
    home: int | None = None
    """Where it is parked."""
    at: int = 0

    @property
    def steps_only(self) -> bool:
        return self.register == "X" or self.in_flash

    def best_place(self) -> int:
        """From where the most of the coming accesses are in reach."""
        low = high = self.offsets[-1]
        for offset in () if self.steps_only else reversed(self.offsets):
            if max(high, offset) - min(low, offset) > _REACH:
                break
            low, high = min(low, offset), max(high, offset)
        return low

    def move(self, to: int) -> list[str]:
        """These change the carry."""
        low, distance, self.at = REGISTERS[self.register], to - self.at, to
        if abs(distance) > _REACH:
            return [f"subi r{low}, {-distance & 255}", f"sbci r{low + 1}, {-distance >> 8 & 255}"]
        return [f"{'adiw' if distance > 0 else 'sbiw'} r{low}, {abs(distance)}"] if distance else []

    def access(self) -> tuple[list[str], str]:
        """What moves it within reach of the next access, and that access's address."""
        offset = self.offsets[-1]
        if not self.steps_only:
            moves = [] if 0 <= offset - self.at <= _REACH else self.move(self.best_place())
            self.offsets.pop()
            return moves, f"{self.register}+{offset - self.at}"
        self.offsets.pop()
        if offset == self.at - 1 and not self.in_flash:
            self.at = offset
            return [], "-X"
        moves, goes_up = self.move(offset), bool(self.offsets) and self.offsets[-1] > offset
        self.at += goes_up
        return moves, self.register + "+" * goes_up


def assign(steps: Sequence[Step], x_is_free: bool) -> tuple[dict[int, Pointer], dict[int, int]]:
    """Each array's pointer, and where each table of `point_at` is parked."""
    offsets = _offsets(steps)
    in_flash = {step.pointer for step in steps if step.element and step.element.array.startswith(IN_FLASH)}
    cost_in_x = {p: sum(2 * (abs(b - a) > 1) for a, b in itertools.pairwise(o)) for p, o in offsets.items()}
    order = sorted(offsets, key=lambda p: (p != COMPUTED and p not in in_flash, -cost_in_x[p], -len(offsets[p])))
    second = "X" if len(order) == 2 and x_is_free and cost_in_x[order[1]] < _COST_OF_Y else "Y"
    homes = iter(PARKED_IN)
    tables = {table: next(homes) for table in _tables(steps)}
    pointers = {}
    for number, register in zip(order, itertools.chain(["Z", second], itertools.repeat("X")), strict=False):
        home = next(homes) if register == "X" and len(order) > 3 else None
        pointers[number] = Pointer(register, offsets[number][::-1], number in in_flash, home)
        pointers[number].at = 0 if home or number == COMPUTED else pointers[number].best_place()
    return pointers, tables
