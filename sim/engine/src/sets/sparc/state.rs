//! The state registers, barriers, and what a simulator of user-mode integer code has to refuse.

use super::class::Class;
use super::form::{Decoding, Fields, Form, row};
use super::registers::{ASI, CODES, Y};
use super::{Cpu, Executed, Op};
use crate::isa::Refusal::{Undefined, Unsupported};
use crate::uop::Uop;

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    row("10 00000 101000 01111 0 .............",    "stbar", barrier),
    row("10 00000 101000 01111 1 ...... nnnnnnn",   "membar {#n}", barrier),
    row("10 ..... 111011 sssss i ooooooooooooo",    "flush {address}", barrier),
    row("10 ddddd 101000 xxxxx . .............",    "rd %{x:y|?|ccr|asi|tick|pc|fprs}, {d}", read),
    row("10 xxxxx 110000 sssss i ooooooooooooo",    "wr {s}, {o}, %{x:y|?|ccr|asi|?|?|fprs}", write),
    row("00 ..... 000 nnnnnnnnnnnnnnnnnnnnnn",      "illtrap {#n}", |_| Err(Undefined)),
    row("10 ..... 11011. ...................",      "", |_| Err(Unsupported("a VIS or custom instruction with no definition (--ext)"))),
    row("00 ..... 101 ......................",      "", floating_point),
    row("00 ..... 110 ......................",      "", floating_point),
    row("10 ..... 11010. ...................",      "", floating_point),
    row("10 ..... 101100 0 ..................",     "", floating_point),
    row("11 ..... 1.0... ...................",      "", floating_point),
    row("10 ..... 101010 ...................",      "", privileged),
    row("10 ..... 110001 ...................",      "", privileged),
    row("10 ..... 110010 ...................",      "", privileged),
    row("10 ..... 111110 ...................",      "", privileged),
];

fn floating_point(_: &Fields) -> Decoding {
    Err(Unsupported("floating point"))
}

fn privileged(_: &Fields) -> Decoding {
    Err(Unsupported("a privileged instruction"))
}

fn barrier(f: &Fields) -> Decoding {
    f.one(f.op(|_, _| Ok(())), Uop::new(Class::Barrier).reads(f.sources()))
}

/// One that is neither Y, CCR nor ASI.
fn other_register(f: &Fields) -> Decoding {
    match f.get('x') {
        4 => Err(Unsupported("the cycle counter")),
        6 => floating_point(f),
        16.. => Err(Unsupported("a chip's own state register")),
        _ => Err(Undefined),
    }
}

fn read(f: &Fields) -> Decoding {
    let uop = Uop::new(Class::Status);
    match f.get('x') {
        0 => f.computes(uop.reads(Y), |cpu, op| cpu.set(op, cpu.r.y.into())),
        2 => f.computes(uop.reads(CODES), |cpu, op| cpu.set(op, cpu.r.ccr.into())),
        3 => f.computes(uop.reads(ASI), |cpu, op| cpu.set(op, cpu.r.asi.into())),
        5 => f.computes(uop, |cpu, op| cpu.set(op, op.address.into())),
        _ => other_register(f),
    }
}

fn write(f: &Fields) -> Decoding {
    fn put(cpu: &mut Cpu, op: &Op, into: fn(&mut Cpu, u64)) -> Executed {
        let (a, b) = cpu.operands(op);
        into(cpu, a ^ b);
        Ok(())
    }
    let uop = Uop::new(Class::Status);
    match f.get('x') {
        0 => f.computes(uop.writes(Y), |cpu, op| put(cpu, op, |cpu, value| cpu.r.y = value as u32)),
        2 => f.computes(uop.writes(CODES), |cpu, op| put(cpu, op, |cpu, value| cpu.r.ccr = value as u8)),
        3 => f.computes(uop.writes(ASI), |cpu, op| put(cpu, op, |cpu, value| cpu.r.asi = value as u8)),
        _ => other_register(f),
    }
}
