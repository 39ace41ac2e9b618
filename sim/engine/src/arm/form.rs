//! The decoding table. A row's pattern decides what it accepts, names its fields, and feeds its syntax.

use std::sync::LazyLock;

use super::registers::{self, PC, Reg};
use super::{Architecture, Cpu, MicroOps, Op, control, data, media, multiple, multiply, saturate, transfer};
use crate::chain::{Link, Runs, link};
use crate::isa::Decoded;
pub use crate::isa::Refusal;
use crate::memory::Address;
use crate::pattern::{Match, Pattern, gather};
use crate::trace::{Flow, Registers, Uop};

pub type Decoding = Result<Decoded<Op>, Refusal>;

pub struct Form {
    pub pattern: Pattern,
    /// See [`super::disassemble`] for what stands in braces.
    pub syntax: &'static str,
    pub since: Architecture,
    decode: fn(&Fields) -> Decoding,
}

pub(super) const fn v4(pattern: &'static str, syntax: &'static str, decode: fn(&Fields) -> Decoding) -> Form {
    Form { pattern: Pattern(pattern), syntax, since: Architecture::V4, decode }
}

pub(super) const fn v5(pattern: &'static str, syntax: &'static str, decode: fn(&Fields) -> Decoding) -> Form {
    Form { pattern: Pattern(pattern), syntax, since: Architecture::V5, decode }
}

pub(super) const fn v6(pattern: &'static str, syntax: &'static str, decode: fn(&Fields) -> Decoding) -> Form {
    Form { pattern: Pattern(pattern), syntax, since: Architecture::V6, decode }
}

pub static FORMS: LazyLock<Vec<(Match, &Form)>> = LazyLock::new(|| {
    let groups =
        [data::FORMS, transfer::FORMS, multiple::FORMS, multiply::FORMS, saturate::FORMS, media::FORMS, control::FORMS];
    groups.into_iter().flatten().map(|form| (form.pattern.fixed(), form)).collect()
});

impl Form {
    /// Such a form never has 1111 for its condition: that is the space of the unconditional ones.
    pub fn is_conditional(&self) -> bool {
        self.pattern.0.starts_with("cccc")
    }
}

pub fn find(word: u32) -> Option<&'static Form> {
    let found = FORMS.iter().find(|(fixed, form)| fixed.accepts(word) && !(form.is_conditional() && word >> 28 == 15));
    found.map(|&(_, form)| form)
}

pub fn decode(fields: Fields) -> Decoding {
    let form = find(fields.word).ok_or(Refusal::Undefined)?;
    if form.since > fields.architecture {
        return Err(Refusal::Needs(if form.since == Architecture::V5 { "ARMv5TE" } else { "ARMv6" }));
    }
    (form.decode)(&Fields { pattern: form.pattern, ..fields })
}

/// An instruction word, seen through its pattern. A field that the pattern lacks is zero.
#[derive(Clone, Copy)]
pub struct Fields {
    pub word: u32,
    pub address: Address,
    pub architecture: Architecture,
    pub micro_ops: MicroOps,
    pub pattern: Pattern,
}

impl Fields {
    pub fn none(word: u32, address: Address, architecture: Architecture) -> Fields {
        Fields { word, address, architecture, micro_ops: MicroOps::default(), pattern: Pattern("") }
    }

    pub fn has(&self, letter: char) -> bool {
        self.pattern.0.contains(letter)
    }

    pub fn get(&self, letter: char) -> u32 {
        gather(self.word, self.pattern.mask_of(letter))
    }

    pub fn flag(&self, letter: char) -> bool {
        self.get(letter) != 0
    }

    pub fn bit(&self, position: u32) -> bool {
        self.word >> position & 1 == 1
    }

    pub fn reg(&self, letter: char) -> Reg {
        Reg(self.get(letter) as u8)
    }

    fn registers(&self, letters: &str) -> impl Iterator<Item = Reg> {
        letters.chars().filter(|&letter| self.has(letter)).map(|letter| self.reg(letter))
    }

    /// The dependence names of the registers in these fields.
    pub fn names(&self, letters: &str) -> Registers {
        self.registers(letters).fold(0, |names, register| names | register.name())
    }

    pub fn require(&self, holds: bool, otherwise: &'static str) -> Result<(), Refusal> {
        if holds { Ok(()) } else { Err(Refusal::Unpredictable(otherwise)) }
    }

    pub fn no_pc(&self, letters: &str) -> Result<(), Refusal> {
        self.require(self.registers(letters).all(|register| register != PC), "r15 is an operand")
    }

    fn condition(&self) -> (u16, Registers) {
        registers::condition(if self.has('c') { self.get('c') } else { 14 })
    }

    pub fn op(&self, run: impl Runs<Cpu>) -> Op {
        self.linked(link(run))
    }

    pub fn linked(&self, run: Link<Cpu>) -> Op {
        let [d, n, m, s] = ['d', 'n', 'm', 's'].map(|letter| self.reg(letter));
        let (pc, condition) = (self.address.wrapping_add(8), self.condition().0);
        Op { run, pc, immediate: self.get('i'), condition, d, n, m, s, variant: self.get('x') as u8, is_plain: false }
    }

    pub fn many(&self, op: Op, mut uops: Vec<Uop>, flow: Flow) -> Decoding {
        let flags = self.condition().1;
        for uop in &mut uops {
            uop.reads |= flags;
            uop.conditional = flags != 0;
        }
        Ok(Decoded { op, uops, flow, bytes: 4 })
    }

    pub fn one(&self, op: Op, uop: Uop) -> Decoding {
        self.many(op, vec![uop], Flow::Next)
    }

    /// The usual shape: `d` is computed from whichever of `n`, `m` and `s` the pattern has, and none is r15.
    pub fn computes(&self, uop: Uop, run: impl Runs<Cpu>) -> Decoding {
        self.no_pc("dnms")?;
        self.one(self.op(run), uop.reads(self.names("nms")).writes(self.names("d")))
    }
}

/// Turns a value known at decoding into a constant, so that each case gets a function of its own.
macro_rules! specialise {
    ($name:ident: $type:ty = $value:expr, [$($case:expr),*], $body:expr) => {
        match $value {
            $(value if value == $case => {
                const $name: $type = $case;
                $body
            })*
            _ => unreachable!("every case is listed"),
        }
    };
}
pub(super) use specialise;
