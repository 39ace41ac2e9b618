//! The decoding table, with bits drawn as in the architecture manual. The first row that matches is taken.
//!
//! `d` is rd and `s` is rs1. `o` is the second operand: with `i` set a signed number, and otherwise rs2 in its lowest
//! five bits. `c` is a condition, `k` the set of condition codes that it tests, and `r` a condition on a register.

use std::sync::LazyLock;

use super::registers::{GENERAL, ICC, XCC, condition};
use super::{Op, Run, arithmetic, control, multiply, state, transfer, windows};
pub use crate::form::row;
use crate::form::{self, Table};
use crate::isa::{Decoded, Refusal};
use crate::memory::Address;
use crate::registers::Registers;
use crate::trace::Flow;
use crate::uop::Uop;

#[derive(Clone, Copy)]
pub struct Context {
    /// The word after the instruction.
    pub slot: u32,
}

pub type Decoding = form::Decoding<Op>;
pub type Fields = form::Fields<Context>;
/// See [`super::disassemble`] for what stands in braces in its syntax.
pub type Form = form::Form<Context, Op>;

pub static FORMS: LazyLock<Table<Context, Op>> = LazyLock::new(|| {
    Table::of(&[arithmetic::FORMS, multiply::FORMS, transfer::FORMS, control::FORMS, windows::FORMS, state::FORMS])
});

pub fn find(word: u32, address: Address, slot: u32) -> Option<(&'static Form, Fields)> {
    let form = FORMS.accepting(word).next()?;
    Some((form, Fields::new(form.pattern, word, address, Context { slot })))
}

pub fn decode(word: u32, address: Address, slot: u32) -> Decoding {
    find(word, address, slot).map_or(Err(Refusal::Undefined), |(form, fields)| (form.decode)(&fields))
}

impl Fields {
    /// The register in a field, or `%g0` where the row has none: it reads as 0, and nothing depends on it.
    fn register_or_g0(&self, letter: char) -> u8 {
        (self.optional(letter).unwrap_or(0) % 32) as u8
    }

    fn has_immediate(&self) -> bool {
        self.optional('i') == Some(1) && self.has('o')
    }

    fn rs2(&self) -> u8 {
        if self.has_immediate() { 0 } else { self.register_or_g0('o') }
    }

    /// Of a branch, whose field `w` counts words.
    pub fn target(&self) -> u64 {
        u64::from(self.address).wrapping_add_signed(4 * i64::from(self.signed('w')))
    }

    /// Whether it has field `a`, and that is set.
    pub fn annuls(&self) -> bool {
        self.optional('a') == Some(1)
    }

    pub fn sources(&self) -> Registers {
        GENERAL.at(self.register_or_g0('s')) | GENERAL.at(self.rs2())
    }

    pub fn destination(&self) -> Registers {
        GENERAL.at(self.register_or_g0('d'))
    }

    /// Field `x` picks one.
    pub fn choice<const N: usize>(&self, runs: [Run; N]) -> Run {
        runs[self.get('x') as usize]
    }

    pub fn op(&self, run: Run) -> Op {
        Op {
            run,
            immediate: if self.has_immediate() { i64::from(self.signed('o')) as u64 } else { 0 },
            address: self.address,
            condition: self.optional('c').map_or(0, condition),
            rd: self.register_or_g0('d'),
            rs1: self.register_or_g0('s'),
            rs2: self.rs2(),
            variant: if self.optional('k') == Some(1) { XCC } else { ICC },
            stack_move: 0,
        }
    }

    /// With `variant` as its condition on a register.
    pub fn on_register(&self, run: Run) -> Result<Op, Refusal> {
        let variant = self.get('r') as u8;
        if variant.is_multiple_of(4) { Err(Refusal::Undefined) } else { Ok(Op { variant, ..self.op(run) }) }
    }

    /// Nothing depends on `%g0`.
    pub fn many(&self, op: Op, mut uops: Vec<Uop>, flow: Flow) -> Decoding {
        for uop in &mut uops {
            uop.reads.retain(|&mut (register, _)| register != 0);
            uop.writes.retain(|&mut (_, register)| register != 0);
        }
        Ok(Decoded { op, uops, flow, bytes: 4 })
    }

    pub fn one(&self, op: Op, uop: Uop) -> Decoding {
        self.many(op, vec![uop], Flow::Next)
    }

    /// It sets rd from its two operands.
    pub fn computes(&self, uop: Uop, run: Run) -> Decoding {
        self.one(self.op(run), uop.reads(self.sources()).writes(self.destination()))
    }
}
