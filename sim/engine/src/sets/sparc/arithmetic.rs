//! Addition, logic, shifts and conditional moves. Field `f` says whether the condition codes are set.

use super::class::Class;
use super::form::{Decoding, Fields, Form, row};
use super::registers::{C, CODES, ICC, V, register_passes};
use super::{Cpu, Executed, Op, Run};
use crate::error::Fault;
use crate::isa::Refusal;
use crate::uop::Uop;

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    row("00 00000 100 0000000000000000000000",          "nop", set_high),
    row("00 ddddd 100 nnnnnnnnnnnnnnnnnnnnnn",          "sethi {#n}, {d}", set_high),
    row("10 ddddd 0f0xxx sssss i ooooooooooooo",        "{x:add|and|or|xor|sub|andn|orn|xnor}{f:|cc} {s}, {o}, {d}", basic),
    row("10 ddddd 0f1x00 sssss i ooooooooooooo",        "{x:add|sub}c{f:|cc} {s}, {o}, {d}", with_carry),
    row("10 ddddd 1000xx sssss i ooooooooooooo",        "t{x:addcc|subcc|addcctv|subcctv} {s}, {o}, {d}", tagged),
    row("10 ddddd 100101 sssss i x ...... oooooo",      "sll{x:|x} {s}, {count}, {d}", |f| shift(f, [sll::<32>, sll::<64>])),
    row("10 ddddd 100110 sssss i x ...... oooooo",      "srl{x:|x} {s}, {count}, {d}", |f| shift(f, [srl::<32>, srl::<64>])),
    row("10 ddddd 100111 sssss i x ...... oooooo",      "sra{x:|x} {s}, {count}, {d}", |f| shift(f, [sra::<32>, sra::<64>])),
    row("10 ddddd 101100 1 cccc i k0 ooooooooooo",      "mov{cond} {codes}, {o}, {d}", move_on_codes),
    row("10 ddddd 101111 sssss i rrr oooooooooo",       "movr{rcond} {s}, {o}, {d}", move_on_register),
    row("10 ddddd 101110 00000 i ooooooooooooo",        "popc {o}, {d}", |_| Err(Refusal::Needs("a population counter"))),
];

fn set_high(f: &Fields) -> Decoding {
    let op =
        Op { immediate: u64::from(f.optional('n').unwrap_or(0)) << 10, ..f.op(|cpu, op| cpu.set(op, op.immediate)) };
    f.one(op, Uop::new(Class::Alu).writes(f.destination()))
}

impl Cpu {
    /// Adds or subtracts, and sets the condition codes.
    #[inline(always)]
    pub(super) fn add_with_codes(&mut self, a: u64, b: u64, carry: u64, subtracts: bool) -> u64 {
        let inverts = if subtracts { u64::MAX } else { 0 };
        let b = b ^ inverts;
        let sum = a.wrapping_add(b).wrapping_add(carry ^ inverts & 1);
        self.r.set_codes(sum, (a ^ sum) & (b ^ sum), (a & b | (a | b) & !sum) ^ inverts);
        sum
    }
}

fn basic(f: &Fields) -> Decoding {
    fn all<const SETS: bool>() -> [Run; 8] {
        [
            add::<SETS, false, false>,
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a & b),
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a | b),
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a ^ b),
            add::<SETS, true, false>,
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a & !b),
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a | !b),
            |cpu, op| logic::<SETS>(cpu, op, |a, b| a ^ !b),
        ]
    }
    if f.flag('f') {
        f.computes(Uop::new(Class::AluFlags).writes(CODES), f.choice(all::<true>()))
    } else {
        f.computes(Uop::new(Class::Alu), f.choice(all::<false>()))
    }
}

fn with_carry(f: &Fields) -> Decoding {
    let uop = Uop::new(Class::AluCarry).reads(CODES);
    if f.flag('f') {
        f.computes(uop.writes(CODES), f.choice([add::<true, false, true>, add::<true, true, true>]))
    } else {
        f.computes(uop, f.choice([add::<false, false, true>, add::<false, true, true>]))
    }
}

/// The carry that comes in is always the 32-bit one.
fn add<const SETS: bool, const SUBTRACTS: bool, const CARRIES: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
    let ((a, b), carry) = (cpu.operands(op), u64::from(CARRIES && cpu.r.ccr & C << ICC != 0));
    let result = match (SETS, SUBTRACTS) {
        (true, _) => cpu.add_with_codes(a, b, carry, SUBTRACTS),
        (false, true) => a.wrapping_sub(b).wrapping_sub(carry),
        (false, false) => a.wrapping_add(b).wrapping_add(carry),
    };
    cpu.set(op, result)
}

#[inline(always)]
fn logic<const SETS: bool>(cpu: &mut Cpu, op: &Op, operation: fn(u64, u64) -> u64) -> Executed {
    let (a, b) = cpu.operands(op);
    if SETS {
        cpu.r.set_codes(operation(a, b), 0, 0);
    }
    cpu.set(op, operation(a, b))
}

fn tagged(f: &Fields) -> Decoding {
    fn run<const SUBTRACTS: bool, const TRAPS: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
        let (a, b) = cpu.operands(op);
        let result = cpu.add_with_codes(a, b, 0, SUBTRACTS);
        cpu.r.ccr |= if (a | b) & 3 != 0 { V << ICC } else { 0 };
        if TRAPS && cpu.r.ccr & V << ICC != 0 { Err(Fault::Trap("a tag overflow").into()) } else { cpu.set(op, result) }
    }
    let runs = [run::<false, false>, run::<true, false>, run::<false, true>, run::<true, true>];
    f.computes(Uop::new(Class::AluFlags).writes(CODES), f.choice(runs))
}

fn shift(f: &Fields, runs: [Run; 2]) -> Decoding {
    f.computes(Uop::new(Class::Shift), f.choice(runs))
}

/// Even the 32-bit form shifts the whole register.
fn sll<const BITS: u64>(cpu: &mut Cpu, op: &Op) -> Executed {
    let (value, count) = cpu.operands(op);
    cpu.set(op, value << (count % BITS))
}

fn srl<const BITS: u64>(cpu: &mut Cpu, op: &Op) -> Executed {
    let (value, count) = cpu.operands(op);
    cpu.set(op, value << (64 - BITS) >> (64 - BITS + count % BITS))
}

fn sra<const BITS: u64>(cpu: &mut Cpu, op: &Op) -> Executed {
    let (value, count) = cpu.operands(op);
    cpu.set(op, ((value as i64) << (64 - BITS) >> (64 - BITS + count % BITS)) as u64)
}

impl Cpu {
    #[inline(always)]
    fn move_if(&mut self, op: &Op, holds: bool) -> Executed {
        self.set(op, if holds { self.operands(op).1 } else { self.r[op.rd] })
    }
}

/// It takes the same time whether or not it moves, and so is no conditional micro-operation.
fn conditional_move(f: &Fields) -> Uop {
    Uop::new(Class::ConditionalMove).reads(f.sources() | f.destination()).writes(f.destination())
}

fn move_on_codes(f: &Fields) -> Decoding {
    f.one(f.op(|cpu, op| cpu.move_if(op, cpu.r.passes(op.condition, op.variant))), conditional_move(f).reads(CODES))
}

fn move_on_register(f: &Fields) -> Decoding {
    f.one(f.on_register(|cpu, op| cpu.move_if(op, register_passes(op.variant, cpu.r[op.rs1])))?, conditional_move(f))
}
