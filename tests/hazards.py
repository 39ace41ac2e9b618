"""Seeded random RV32 programs that put every kind of instruction next to every other, on few registers."""

import random

# a2 to a5 have compressed forms. s0 points into a buffer, s1 holds 1, and t2 takes the target of a jump.
POOL = ("a2", "a3", "a4", "a5", "t1", "zero")
_START = "la s0, buffer\nli s1, 1\n" + "".join(
    f"li {name}, {0x9E3779B9 * n % 2**32 >> n}\n" for n, name in enumerate(POOL[:-1], 1)
)
_END = """
sw a2, 32(s0); sw a3, 36(s0); sw a4, 40(s0); sw a5, 44(s0); sw t1, 48(s0); sw s2, 52(s0)
li a3, 56
li a4, 0
1: add a5, s0, a4
lbu a5, (a5); andi a5, a5, 127; sb a5, 60(s0)
li a0, 1; addi a1, s0, 60; li a2, 1; li a7, 64; ecall
addi a4, a4, 1
bne a4, a3, 1b
li a0, 0; li a7, 93; ecall
.data
.balign 4
buffer: .fill 16, 4, 0x8badf00d
"""


class Hazards:
    """`custom` names the enabled instructions."""

    def __init__(self, seed, custom=(), bits=False):
        self.random, self.custom, self.bits = random.Random(seed), list(custom), bits
        self.pick = self.random.choice

    def registers(self, count):
        return ", ".join(self.pick(POOL) for _ in range(count))

    def arithmetic(self):
        if self.random.random() < 0.3:
            return self.pick(["nop", f"addi {self.registers(2)}, 1", f"lui {self.registers(1)}, 0x12345"])
        names = ["add", "sub", "xor", "sltu", "srl"] + ["rol", "clmul", "sh1add", "andn", "bext"] * self.bits
        return f"{self.pick(names)} {self.registers(3)}"

    def long(self):
        return f"{self.pick(['mul', 'mul', 'mulh', 'mulhu', 'mulhsu', 'div', 'divu', 'rem'])} {self.registers(3)}"

    def access(self):
        name = self.pick(["lw", "lw", "lw", "lh", "lbu", "sw", "sw", "sh", "sb"])
        register, offset = self.pick(POOL), self.pick([0, 4, 8, 12, self.random.randrange(24)])
        return f"{name} {register}, {offset}(s0)"

    def added(self):
        name, (first, second) = self.pick(self.custom), self.random.sample(POOL, 2)
        operands = {
            "muladd": f"{first}, {second}, {self.registers(1)}",
            "umulx": f"{first}, {second}, {self.registers(1)}",
            "mulgf2": f"{first}, {second}",
            "macchu": f"{self.registers(4)}, {self.random.randrange(16)}",
            "srliadd": f"{self.registers(3)}, {self.random.randrange(32)}",
            "acc_mac": self.registers(2),
            "acc_shift": self.registers(1),
            "pair_mix": f"a4, {self.pick(['a2', 't1'])}, {self.pick(['a2', 'a4'])}, {self.registers(1)}, 5",
        }
        return f"ext_{name} {operands.get(name, f'{first}, {second}, {self.registers(2)}')}"

    def system(self):
        return self.pick(
            [
                "fence",
                ".4byte 0x100f",
                # What it holds after a reset is up to the core.
                "csrr zero, mepc",
                f"csrr {self.registers(1)}, mscratch",
                f"csrw mscratch, {self.registers(1)}",
            ]
        )

    def plain(self):
        kinds = [self.arithmetic, self.access] * 5 + [self.long] * 3 + [self.added] * 5 * bool(self.custom)
        return self.pick([*kinds, self.system])()

    def jump_through_register(self):
        """Its register comes from any kind of producer, which is up to two instructions before it."""
        producers = ["mv t0, t2", "mul t0, t2, s1", "divu t0, t2, s1", "sw t2, 24(s0); lw t0, 24(s0)"]
        producers += ["sw t2, 25(s0); lw t0, 25(s0)"]
        if {"poly_mul", "muladd"} <= {*self.custom}:
            producers += ["ext_poly_mul t0, a2, t2, s1", "li t0, 0; mv t3, s1; ext_muladd t3, t0, t2"]
            producers += ["slli t3, s1, 31; slli t0, t2, 1; ext_poly_mul a2, t0, t0, t3"]
        between = [self.plain() for _ in range(self.pick([0, 0, 1, 2]))]
        return "; ".join(["la t2, 1f", self.pick(producers), *between, f"jalr {self.pick(['ra', *POOL])}, t0"])

    def jump(self):
        branch = f"{self.pick(['beq', 'bne', 'bltu', 'bge'])} {self.registers(2)}, 1f"
        jump = self.pick([branch, branch, "j 1f", f"jal {self.registers(1)}, 1f", self.jump_through_register()])
        return "; ".join([jump, *(self.plain() for _ in range(self.random.randrange(3))), "1:"])

    def step(self):
        """The checksum keeps wrong values from being overwritten unseen, and the rest keeps values from dying out."""
        mixing = f"add s2, s2, {self.registers(1)}; slli t3, s2, 7; xor s2, s2, t3; xor {self.registers(1)}, s2, s0"
        return self.pick([self.plain] * 8 + [self.jump] * 3 + [lambda: mixing])()

    def steps(self, count):
        return [self.step() for _ in range(count)]


def program(steps):
    """From `main` on. It prints the low seven bits of each byte of its registers and its buffer."""
    return _START + "\n".join(steps) + _END
