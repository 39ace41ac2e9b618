//! M: multiplication and division.

use super::class::Class::{self, Mul, MulHigh, MulWord};
use super::extensions::M;
use super::form::{Decoding, Fields, Form, Tables, row};
use super::registers::{signed, unsigned};
use super::{Cpu, Op};
use crate::chain::link;
use crate::uop::Case;

impl<const X: u32> Tables<X> {
    #[rustfmt::skip]
    pub const MULTIPLY: &[Form<X>] = &[
        row(M.rv32(), "0000001 ttttt sssss 000 ddddd 0110011", "mul {d}, {s}, {t}",    |f| f.computes(Mul, u64::wrapping_mul)),
        row(M.rv64(), "0000001 ttttt sssss 000 ddddd 0110011", "mul {d}, {s}, {t}",    |f| ending_early::<X, 64>(f, Mul)),
        row(M.rv64(), "0000001 ttttt sssss 000 ddddd 0111011", "mulw {d}, {s}, {t}",   |f| ending_early::<X, 32>(f, MulWord)),
        row(M,        "0000001 ttttt sssss 001 ddddd 0110011", "mulh {d}, {s}, {t}",   |f| high(f, with_sign::<X>, with_sign::<X>)),
        row(M,        "0000001 ttttt sssss 010 ddddd 0110011", "mulhsu {d}, {s}, {t}", |f| high(f, with_sign::<X>, without::<X>)),
        row(M,        "0000001 ttttt sssss 011 ddddd 0110011", "mulhu {d}, {s}, {t}",  |f| high(f, without::<X>, without::<X>)),
        row(M,        "0000001 ttttt sssss 1rx ddddd 0110011", "{r:div|rem}{x:|u} {d}, {s}, {t}",  divide::<X, X>),
        row(M.rv64(), "0000001 ttttt sssss 1rx ddddd 0111011", "{r:div|rem}{x:|u}w {d}, {s}, {t}", divide::<X, 32>),
    ];
}

fn with_sign<const N: u32>(value: u64) -> i128 {
    signed::<N>(value).into()
}

fn without<const N: u32>(value: u64) -> i128 {
    unsigned::<N>(value).into()
}

fn high<const X: u32>(
    f: &Fields<X>,
    first: impl Fn(u64) -> i128 + 'static,
    second: impl Fn(u64) -> i128 + 'static,
) -> Decoding<X> {
    f.computes(MulHigh, move |a, b| (first(a).wrapping_mul(second(b)) >> X) as u64)
}

impl<const X: u32> Cpu<X> {
    #[inline(always)]
    pub(super) fn note_bytes(&mut self, multiplier: u64) {
        self.note_case(((multiplier | 1).ilog2() / 8).min(6));
    }
}

fn ending_early<const X: u32, const N: u32>(f: &Fields<X>, class: Class) -> Decoding<X> {
    let run = link(|cpu: &mut Cpu<X>, op: &Op<X>| {
        cpu.note_bytes(unsigned::<N>(cpu.r[op.rs1]));
        cpu.set(op, signed::<N>(cpu.r[op.rs1].wrapping_mul(cpu.r[op.rs2])) as u64)
    });
    f.one(f.op(run), f.uop(class).case(Case::Operand))
}

/// Nothing traps: a division by zero gives all ones and leaves the dividend, and one that overflows wraps.
fn divide<const X: u32, const N: u32>(f: &Fields<X>) -> Decoding<X> {
    let (extend, wants_remainder) = (if f.flag('x') { without::<N> } else { with_sign::<N> }, f.flag('r'));
    let run = link(move |cpu: &mut Cpu<X>, op: &Op<X>| {
        let (a, b) = (extend(cpu.r[op.rs1]), extend(cpu.r[op.rs2]));
        let zeros = |value: i128| (value as u64).leading_zeros();
        cpu.note_case(match X {
            32 if b < 0 => (b as u32).leading_ones() - 1,
            32 => (b as u32).leading_zeros(),
            _ if b == 0 => 15,
            _ => zeros(b.abs()).saturating_sub(zeros(a.abs())) / 4,
        });
        let result = if wants_remainder { a.checked_rem(b).unwrap_or(a) } else { a.checked_div(b).unwrap_or(-1) };
        cpu.set(op, signed::<N>(result as u64) as u64)
    });
    f.one(f.op(run), f.uop(if X == 32 { Class::Divide } else { Class::DivideLong }).case(Case::Operand))
}
