//! Saturating arithmetic on whole words and on halves.

use super::class::Class;
use super::data::{ASR, LSL, shift_c};
use super::form::{Decoding, Fields, Form, v5, v6};
use super::multiply::signed;
use super::registers::SATURATED;
use super::{Cpu, Executed, Op, Run};
use crate::uop::Uop;

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    v5("cccc 0001 0xx0 nnnn dddd 0000 0101 mmmm",    "q{x:add|sub|dadd|dsub}{cond} {d}, {m}, {n}", |f| f.computes(uop(), qadd)),
    v6("cccc 0110 101 bbbbb dddd iiiii x 01 mmmm",   "ssat{cond} {d}, #{#b+1}, {m}{lsl_or_asr}", |f| decode(f, sat::<true>)),
    v6("cccc 0110 111 bbbbb dddd iiiii x 01 mmmm",   "usat{cond} {d}, #{#b}, {m}{lsl_or_asr}", |f| decode(f, sat::<false>)),
    v6("cccc 0110 1010 bbbb dddd 1111 0011 mmmm",    "ssat16{cond} {d}, #{#b+1}, {m}", |f| decode(f, sat16::<true>)),
    v6("cccc 0110 1110 bbbb dddd 1111 0011 mmmm",    "usat16{cond} {d}, #{#b}, {m}", |f| decode(f, sat16::<false>)),
];

fn uop() -> Uop {
    Uop::new(Class::Saturate).writes(SATURATED)
}

/// The immediate holds the shift in its low byte and, above that, the bits to keep beside a sign.
fn decode(f: &Fields, run: Run) -> Decoding {
    let mut decoded = f.computes(uop(), run)?;
    decoded.op.immediate |= f.get('b') << 8;
    Ok(decoded)
}

/// The nearest value that has `bits` bits, and a sign as well if `SIGNED`.
pub fn clamp<const SIGNED: bool>(value: i64, bits: u32) -> i64 {
    value.clamp(if SIGNED { -1 << bits } else { 0 }, (1 << bits) - 1)
}

impl Cpu {
    fn saturate<const SIGNED: bool>(&mut self, value: i64, bits: u32) -> i64 {
        let clamped = clamp::<SIGNED>(value, bits);
        self.r.q |= clamped != value;
        clamped
    }
}

/// A left shift of 0 to 31 or, if `right`, an arithmetic one of 1 to 32.
pub fn lsl_or_asr(value: u32, right: bool, amount: u32) -> u32 {
    let (kind, amount) = if right { (ASR, if amount == 0 { 32 } else { amount }) } else { (LSL, amount) };
    shift_c(value, kind, amount, false).0
}

fn qadd(cpu: &mut Cpu, op: &Op) -> Executed {
    let (doubles, subtracts) = (op.variant >> 1, op.variant & 1 == 1);
    let (x, y) = (signed(cpu.r[op.m]), cpu.saturate::<true>(signed(cpu.r[op.n]) << doubles, 31));
    let result = cpu.saturate::<true>(if subtracts { x - y } else { x + y }, 31);
    cpu.set(op.d, result as u32)
}

fn sat<const SIGNED: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
    let shifted = lsl_or_asr(cpu.r[op.m], op.variant == 1, op.immediate & 0xff);
    let result = cpu.saturate::<SIGNED>(signed(shifted), op.immediate >> 8);
    cpu.set(op.d, result as u32)
}

fn sat16<const SIGNED: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
    let halves = [cpu.r[op.m] as i16, (cpu.r[op.m] >> 16) as i16];
    let [low, high] = halves.map(|half| cpu.saturate::<SIGNED>(half.into(), op.immediate >> 8) as u32);
    cpu.set(op.d, high << 16 | low & 0xffff)
}
