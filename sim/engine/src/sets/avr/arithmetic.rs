//! Addition, subtraction, logic and multiplication.

use super::class::Class;
use super::form::{Decoding, Fields, Form, row};
use super::registers::{C, CARRY, H, N, NONE, S, V, ZERO, flag_names, name, pair_name};
use super::{Cpu, Executed, Op};
use crate::chain::Runs;
use crate::registers::Registers;
use crate::uop::Uop;

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    row("0000 11rd dddd rrrr", "add {d}, {r}",  |f| alu(f, ARITHMETIC, NONE, |cpu, op| add(cpu, op, false))),
    row("0001 11rd dddd rrrr", "adc {d}, {r}",  |f| alu(f, ARITHMETIC, CARRY, |cpu, op| add(cpu, op, cpu.r.flag(C)))),
    row("0001 10rd dddd rrrr", "sub {d}, {r}",  |f| alu(f, ARITHMETIC, NONE, subtract::<REGISTER, PLAIN, STORED>)),
    row("0000 10rd dddd rrrr", "sbc {d}, {r}",  |f| alu(f, ARITHMETIC, chained(), subtract::<REGISTER, WITH_CARRY, STORED>)),
    row("0101 kkkk dddd kkkk", "subi {d}, {k}", |f| alu(f, ARITHMETIC, NONE, subtract::<IMMEDIATE, PLAIN, STORED>)),
    row("0100 kkkk dddd kkkk", "sbci {d}, {k}", |f| alu(f, ARITHMETIC, chained(), subtract::<IMMEDIATE, WITH_CARRY, STORED>)),
    row("0001 01rd dddd rrrr", "cp {d}, {r}",   |f| compare(f, NONE, subtract::<REGISTER, PLAIN, COMPARED>)),
    row("0000 01rd dddd rrrr", "cpc {d}, {r}",  |f| compare(f, chained(), subtract::<REGISTER, WITH_CARRY, COMPARED>)),
    row("0011 kkkk dddd kkkk", "cpi {d}, {k}",  |f| compare(f, NONE, subtract::<IMMEDIATE, PLAIN, COMPARED>)),
    row("0010 00rd dddd rrrr", "and {d}, {r}",  |f| alu(f, LOGIC, NONE, |cpu, op| logic(cpu, op, cpu.r[op.d] & cpu.r[op.r]))),
    row("0010 10rd dddd rrrr", "or {d}, {r}",   |f| alu(f, LOGIC, NONE, |cpu, op| logic(cpu, op, cpu.r[op.d] | cpu.r[op.r]))),
    row("0010 01rd dddd rrrr", "eor {d}, {r}",  exclusive_or),
    row("0111 kkkk dddd kkkk", "andi {d}, {k}", |f| alu(f, LOGIC, NONE, |cpu, op| logic(cpu, op, cpu.r[op.d] & op.k as u8))),
    row("0110 kkkk dddd kkkk", "ori {d}, {k}",  |f| alu(f, LOGIC, NONE, |cpu, op| logic(cpu, op, cpu.r[op.d] | op.k as u8))),
    row("1001 010d dddd 0000", "com {d}",       |f| alu(f, LOGIC | C, NONE, |cpu, op| cpu.result(op, LOGIC | C, !cpu.r[op.d], false, C))),
    row("1001 010d dddd 0001", "neg {d}",       |f| alu(f, ARITHMETIC, NONE, negate)),
    row("1001 010d dddd 0011", "inc {d}",       |f| alu(f, LOGIC, NONE, |cpu, op| count(cpu, op, 1))),
    row("1001 010d dddd 1010", "dec {d}",       |f| alu(f, LOGIC, NONE, |cpu, op| count(cpu, op, -1))),
    row("1001 0110 kkDD kkkk", "adiw {d}, {k}", |f| word(f, add_word::<1>)),
    row("1001 0111 kkDD kkkk", "sbiw {d}, {k}", |f| word(f, add_word::<-1>)),
    row("1001 11rd dddd rrrr", "mul {d}, {r}",    |f| product(f, multiply::<UNSIGNED, UNSIGNED, 0>)),
    row("0000 0010 dddd rrrr", "muls {d}, {r}",   |f| product(f, multiply::<SIGNED, SIGNED, 0>)),
    row("0000 0011 0ddd 0rrr", "mulsu {d}, {r}",  |f| product(f, multiply::<SIGNED, UNSIGNED, 0>)),
    row("0000 0011 0ddd 1rrr", "fmul {d}, {r}",   |f| product(f, multiply::<UNSIGNED, UNSIGNED, 1>)),
    row("0000 0011 1ddd 0rrr", "fmuls {d}, {r}",  |f| product(f, multiply::<SIGNED, SIGNED, 1>)),
    row("0000 0011 1ddd 1rrr", "fmulsu {d}, {r}", |f| product(f, multiply::<SIGNED, UNSIGNED, 1>)),
];

/// The variants of `subtract` and `multiply`.
const IMMEDIATE: bool = true;
const REGISTER: bool = false;
const WITH_CARRY: bool = true;
const PLAIN: bool = false;
const STORED: bool = true;
const COMPARED: bool = false;
const SIGNED: bool = true;
const UNSIGNED: bool = false;

pub const LOGIC: u8 = ZERO | N | V | S;
const ARITHMETIC: u8 = LOGIC | C | H;

/// A subtraction with carry leaves Z set only if it was.
fn chained() -> Registers {
    flag_names(C | ZERO)
}

fn operands(f: &Fields) -> Registers {
    name(f.register('d')) | if f.has('r') { name(f.register('r')) } else { NONE }
}

/// Reads its operands and `also_reads`, and writes `d` and `flags`.
pub fn alu(f: &Fields, flags: u8, also_reads: Registers, run: impl Runs<Cpu>) -> Decoding {
    f.one(
        f.op(run),
        Uop::new(Class::Alu).reads(operands(f) | also_reads).writes(name(f.register('d')) | flag_names(flags)),
    )
}

fn compare(f: &Fields, also_reads: Registers, run: impl Runs<Cpu>) -> Decoding {
    f.one(f.op(run), Uop::new(Class::Alu).reads(operands(f) | also_reads).writes(flag_names(ARITHMETIC)))
}

/// With one register twice it is CLR, which depends on nothing.
fn exclusive_or(f: &Fields) -> Decoding {
    let mut decoded = alu(f, LOGIC, NONE, |cpu, op| logic(cpu, op, cpu.r[op.d] ^ cpu.r[op.r]))?;
    if decoded.op.d == decoded.op.r {
        decoded.uops[0].reads.clear();
    }
    Ok(decoded)
}

fn word(f: &Fields, run: impl Runs<Cpu>) -> Decoding {
    let pair = pair_name(f.register('d'));
    f.one(f.op(run), Uop::new(Class::AluWord).reads(pair).writes(pair | flag_names(LOGIC | C)))
}

fn product(f: &Fields, run: impl Runs<Cpu>) -> Decoding {
    f.one(
        f.op(run),
        Uop::new(Class::Mul).reads(operands(f)).writes(name(0)).writes_second(name(1) | flag_names(C | ZERO)),
    )
}

#[inline(always)]
const fn flags(zero: bool, negative: bool, overflow: bool) -> u8 {
    (zero as u8 * ZERO) | (negative as u8 * N) | (overflow as u8 * V) | ((negative != overflow) as u8 * S)
}

/// Z, N, V and S of a byte, without overflow and with it.
static FLAGS_OF: [[u8; 256]; 2] = {
    let (mut table, mut value) = ([[0; 256]; 2], 0);
    while value < 256 {
        (table[0][value], table[1][value]) =
            (flags(value == 0, value >= 0x80, false), flags(value == 0, value >= 0x80, true));
        value += 1;
    }
    table
};

#[inline(always)]
fn flags_of(value: u8, overflow: bool) -> u8 {
    FLAGS_OF[usize::from(overflow)][usize::from(value)]
}

impl Cpu {
    /// `others` has the values of C and H.
    #[inline(always)]
    pub(super) fn result(&mut self, op: &Op, written: u8, value: u8, overflow: bool, others: u8) -> Executed {
        self.r.set_flags(written, flags_of(value, overflow) | others);
        self.r[op.d] = value;
        Ok(())
    }
}

/// C and H of a sum or difference, from the bits that a carry came into.
#[inline(always)]
fn carries(x: u8, y: u8, wide: u16) -> u8 {
    (wide >> 8) as u8 & C | (x ^ y ^ wide as u8) << 1 & H
}

#[inline(always)]
fn add(cpu: &mut Cpu, op: &Op, carry: bool) -> Executed {
    let (x, y) = (cpu.r[op.d], cpu.r[op.r]);
    let wide = u16::from(x) + u16::from(y) + u16::from(carry);
    cpu.result(op, ARITHMETIC, wide as u8, (x ^ wide as u8) & (y ^ wide as u8) >= 0x80, carries(x, y, wide))
}

/// The difference and its flags.
#[inline(always)]
fn difference(x: u8, y: u8, borrow: bool) -> (u8, u8) {
    let wide = u16::from(x).wrapping_sub(u16::from(y) + u16::from(borrow));
    let value = wide as u8;
    (value, flags_of(value, (x ^ y) & (x ^ value) >= 0x80) | carries(x, y, wide))
}

fn subtract<const CONSTANT: bool, const CHAINED: bool, const KEPT: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
    let (value, flags) =
        difference(cpu.r[op.d], if CONSTANT { op.k as u8 } else { cpu.r[op.r] }, CHAINED && cpu.r.flag(C));
    cpu.r.set_flags(ARITHMETIC, if CHAINED { flags & (cpu.r.sreg | !ZERO) } else { flags });
    if KEPT {
        cpu.r[op.d] = value;
    }
    Ok(())
}

fn negate(cpu: &mut Cpu, op: &Op) -> Executed {
    let (value, flags) = difference(0, cpu.r[op.d], false);
    cpu.result(op, ARITHMETIC, value, flags & V != 0, flags & (C | H))
}

#[inline(always)]
fn logic(cpu: &mut Cpu, op: &Op, value: u8) -> Executed {
    cpu.result(op, LOGIC, value, false, 0)
}

#[inline(always)]
fn count(cpu: &mut Cpu, op: &Op, step: i8) -> Executed {
    let (value, overflow) = (cpu.r[op.d] as i8).overflowing_add(step);
    cpu.result(op, LOGIC, value as u8, overflow, 0)
}

fn add_word<const SIGN: i16>(cpu: &mut Cpu, op: &Op) -> Executed {
    let (x, step) = (cpu.r.pair(op.d), SIGN * op.k as i16);
    let ((value, carry), overflow) = (x.overflowing_add_signed(step), (x as i16).checked_add(step).is_none());
    cpu.r.set_flags(LOGIC | C, flags(value == 0, value >= 0x8000, overflow) | u8::from(carry));
    cpu.r.set_pair(op.d, value);
    Ok(())
}

/// The fractional ones shift their product left by one. C is its top bit before that.
fn multiply<const SIGNED_D: bool, const SIGNED_R: bool, const SHIFT: u32>(cpu: &mut Cpu, op: &Op) -> Executed {
    let extended = |value: u8, signed| if signed { value as i8 as u16 } else { value.into() };
    let product = extended(cpu.r[op.d], SIGNED_D).wrapping_mul(extended(cpu.r[op.r], SIGNED_R));
    cpu.r.set_flags(C | ZERO, (product >> 15) as u8 | (u8::from(product << SHIFT == 0) * ZERO));
    cpu.r.set_pair(0, product << SHIFT);
    Ok(())
}
