//! Multiplication and division: of 64 bits, and the older ones of 32 that use the register Y.

use super::class::Class;
use super::form::{Decoding, Fields, Form, row};
use super::registers::{CODES, ICC, N, V, Y};
use super::{Cpu, Executed, InstructionSet, Op};
use crate::error::Fault;
use crate::uop::{Case, Uop};

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    row("10 ddddd 001001 sssss i ooooooooooooo", "mulx {s}, {o}, {d}", |f| f.computes(product(), multiply_long)),
    row("10 ddddd 0f101x sssss i ooooooooooooo", "{x:u|s}mul{f:|cc} {s}, {o}, {d}", multiply),
    row("10 ddddd x01101 sssss i ooooooooooooo", "{x:u|s}divx {s}, {o}, {d}", divide_long),
    row("10 ddddd 0f111x sssss i ooooooooooooo", "{x:u|s}div{f:|cc} {s}, {o}, {d}", divide),
    row("10 ddddd 100100 sssss i ooooooooooooo", "mulscc {s}, {o}, {d}", multiply_step),
];

fn product() -> Uop {
    Uop::new(Class::Mul).case(Case::Operand)
}

impl Cpu {
    /// The multiplier takes two bits of its first operand in each cycle.
    #[inline(always)]
    pub(super) fn note_length(&mut self, bits: u32) {
        self.cases = self.cases << Cpu::CASE_BITS | u64::from((bits / 2).saturating_sub(1));
    }

    /// It ends when only copies of the sign are left.
    #[inline(always)]
    fn product(&mut self, a: u64, b: u64) -> u64 {
        self.note_length(u64::BITS - a.leading_zeros().max(a.leading_ones()));
        a.wrapping_mul(b)
    }

    /// For an instruction whose `variant` says whether it sets the condition codes.
    fn set_with_codes(&mut self, op: &Op, result: u64, overflows: bool) -> Executed {
        if op.variant != 0 {
            self.r.set_codes(result, u64::from(overflows) << 31, 0);
        }
        self.set(op, result)
    }
}

fn multiply_long(cpu: &mut Cpu, op: &Op) -> Executed {
    let (a, b) = cpu.operands(op);
    let product = cpu.product(a, b);
    cpu.set(op, product)
}

fn extended<const SIGNED: bool>(value: u64) -> u64 {
    if SIGNED { value as i32 as u64 } else { value as u32 as u64 }
}

fn narrow(f: &Fields, uop: Uop, op: Op) -> Decoding {
    let uop = uop.reads(f.sources()).writes(f.destination() | CODES.only_if(f.flag('f')));
    f.one(Op { variant: f.get('f') as u8, ..op }, uop)
}

fn multiply(f: &Fields) -> Decoding {
    fn run<const SIGNED: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
        let (a, b) = cpu.operands(op);
        let product = cpu.product(extended::<SIGNED>(a), extended::<SIGNED>(b));
        cpu.r.y = (product >> 32) as u32;
        cpu.set_with_codes(op, product, false)
    }
    narrow(f, product().writes(Y), f.op(f.choice([run::<false>, run::<true>])))
}

fn quotient<const SIGNED: bool>(dividend: u64, divisor: u64) -> Result<i128, Fault> {
    let wide = |value: u64| if SIGNED { i128::from(value as i64) } else { i128::from(value) };
    wide(dividend).checked_div(wide(divisor)).ok_or(Fault::Trap("a division by zero"))
}

fn divide_long(f: &Fields) -> Decoding {
    fn run<const SIGNED: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
        let (a, b) = cpu.operands(op);
        cpu.set(op, quotient::<SIGNED>(a, b)? as u64)
    }
    f.computes(Uop::new(Class::DivideLong), f.choice([run::<false>, run::<true>]))
}

/// Y holds the dividend's upper half, and the quotient saturates.
fn divide(f: &Fields) -> Decoding {
    fn run<const SIGNED: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
        let (a, b) = cpu.operands(op);
        let exact = quotient::<SIGNED>(u64::from(cpu.r.y) << 32 | extended::<false>(a), extended::<SIGNED>(b))?;
        let result = if SIGNED { exact.clamp(i32::MIN.into(), i32::MAX.into()) } else { exact.min(u32::MAX.into()) };
        cpu.set_with_codes(op, result as u64, result != exact)
    }
    narrow(f, Uop::new(Class::Divide).reads(Y), f.op(f.choice([run::<false>, run::<true>])))
}

/// The architecture leaves the upper half of the result, and the 64-bit condition codes, undefined.
fn multiply_step(f: &Fields) -> Decoding {
    f.computes(Uop::new(Class::AluCarry).reads(CODES | Y).writes(CODES | Y), |cpu, op| {
        let (a, b) = cpu.operands(op);
        let [negative, overflow] = [N, V].map(|bit| cpu.r.ccr & bit << ICC != 0);
        let shifted = u64::from(negative != overflow) << 31 | extended::<false>(a) >> 1;
        let sum = cpu.add_with_codes(shifted, extended::<false>(b) * u64::from(cpu.r.y & 1), 0, false);
        cpu.r.y = (a as u32) << 31 | cpu.r.y >> 1;
        cpu.set(op, sum)
    })
}
