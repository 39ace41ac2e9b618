//! Branches and jumps.

use super::class::Class;
use super::extensions::I;
use super::form::{Decoding, Fields, Form, Tables, row};
use super::registers::{RA, T0, name, written};
use super::{Cpu, Op};
use crate::chain::{Executed, link};
use crate::trace::Flow;
use crate::uop::{Case, Uop};

impl<const X: u32> Tables<X> {
    #[rustfmt::skip]
    pub const CONTROL: &[Form<X>] = &[
        row(I, "jjjjjjjjjjjjjjjjjjjj    ddddd 1101111", "jal {d}, {target}",       jump),
        row(I, "iiiiiiiiiiii  sssss 000 ddddd 1100111", "jalr {d}, {i}({s})",      jump_register),
        row(I, "bbbbbbb ttttt sssss 000 bbbbb 1100011", "beq {s}, {t}, {target}",  |f| branch(f, |a, b| a == b)),
        row(I, "bbbbbbb ttttt sssss 001 bbbbb 1100011", "bne {s}, {t}, {target}",  |f| branch(f, |a, b| a != b)),
        row(I, "bbbbbbb ttttt sssss 100 bbbbb 1100011", "blt {s}, {t}, {target}",  |f| branch(f, |a, b| (a as i64) < b as i64)),
        row(I, "bbbbbbb ttttt sssss 101 bbbbb 1100011", "bge {s}, {t}, {target}",  |f| branch(f, |a, b| a as i64 >= b as i64)),
        row(I, "bbbbbbb ttttt sssss 110 bbbbb 1100011", "bltu {s}, {t}, {target}", |f| branch(f, |a, b| a < b)),
        row(I, "bbbbbbb ttttt sssss 111 bbbbb 1100011", "bgeu {s}, {t}, {target}", |f| branch(f, |a, b| a >= b)),
    ];
}

/// The manual's hint for a return stack: a jump that writes one of these calls, and one that only reads it returns.
fn is_link(register: u8) -> bool {
    register == RA || register == T0
}

impl<const X: u32> Cpu<X> {
    #[inline(always)]
    pub(super) fn jump_and_link(&mut self, op: &Op<X>, target: u64) -> Executed {
        self.target = Some(Self::address(target & !1)?);
        self.set(op, u64::from(op.address) + u64::from(op.bytes))
    }
}

fn branch<const X: u32>(f: &Fields<X>, holds: impl Fn(u64, u64) -> bool + 'static) -> Decoding<X> {
    let run = link(move |cpu: &mut Cpu<X>, op: &Op<X>| {
        cpu.target = holds(cpu.r[op.rs1], cpu.r[op.rs2]).then_some(op.immediate as u32);
        Ok(())
    });
    f.many(
        Op { immediate: f.target(), ..f.op(run) },
        vec![Uop { conditional: true, ..f.uop(Class::Branch) }],
        Flow::Jump,
    )
}

// The first result of a jump is its target, so the link is the third.

fn jump<const X: u32>(f: &Fields<X>) -> Decoding<X> {
    let op = f.op(link(|cpu: &mut Cpu<X>, op: &Op<X>| cpu.jump_and_link(op, op.immediate)));
    let (uop, flow) =
        (Uop::new(Class::Jump).writes_base(written(op.rd)), if is_link(op.rd) { Flow::Call } else { Flow::Jump });
    f.many(Op { immediate: f.target(), ..op }, vec![uop], flow)
}

fn jump_register<const X: u32>(f: &Fields<X>) -> Decoding<X> {
    let op = f.op(link(|cpu: &mut Cpu<X>, op: &Op<X>| cpu.jump_and_link(op, cpu.r[op.rs1].wrapping_add(op.immediate))));
    let flow = match (is_link(op.rd), is_link(op.rs1)) {
        (true, _) => Flow::IndirectCall,
        (false, true) => Flow::Return,
        (false, false) => Flow::IndirectJump,
    };
    let uop = Uop::new(Class::JumpRegister).case(Case::Rare).shifts(name(op.rs1)).writes_base(written(op.rd));
    f.many(op, vec![uop], flow)
}
