//! The decoding table, with bits drawn as in the instruction set manual.
//!
//! `d` and `r` are registers: any with five bits, and from r16 up with fewer. `D` and `R` are pairs. `k` is a constant
//! or an address, and `b` a bit's number.

use std::sync::LazyLock;

use super::{Architecture, Cpu, Op, arithmetic, bits, control, transfer};
use crate::chain::{Link, Runs, link};
use crate::isa::{Decoded, Refusal};
use crate::memory::Address;
use crate::pattern::{Match, Pattern, gather};
use crate::trace::{Flow, Uop};

pub type Decoding = Result<Decoded<Op>, Refusal>;

pub struct Form {
    pub pattern: Pattern,
    /// See [`super::disassemble`] for what stands in braces.
    pub syntax: &'static str,
    decode: fn(&Fields) -> Decoding,
}

pub(super) const fn row(pattern: &'static str, syntax: &'static str, decode: fn(&Fields) -> Decoding) -> Form {
    Form { pattern: Pattern(pattern), syntax, decode }
}

/// Each matches two words, the first in the upper half.
pub static FORMS: LazyLock<Vec<(Match, &Form)>> = LazyLock::new(|| {
    let forms = [arithmetic::FORMS, bits::FORMS, transfer::FORMS, control::FORMS].into_iter().flatten();
    let fixed = |form: &Form| {
        let (Match { mask, bits }, shift) = (form.pattern.fixed(), 32 - 8 * form.bytes());
        Match { mask: mask << shift, bits: bits << shift }
    };
    forms.map(|form| (fixed(form), form)).collect()
});

impl Form {
    pub fn bytes(&self) -> u32 {
        self.pattern.0.bytes().filter(|&symbol| symbol != b' ').count() as u32 / 8
    }
}

pub fn find(words: u32) -> Option<&'static Form> {
    FORMS.iter().find(|(fixed, _)| fixed.accepts(words)).map(|&(_, form)| form)
}

pub fn decode(fields: Fields) -> Decoding {
    (fields.form.ok_or(Refusal::Undefined)?.decode)(&fields)
}

/// An instruction, seen through its pattern. A field that the pattern lacks is zero.
pub struct Fields {
    pub form: Option<&'static Form>,
    words: u32,
    pub address: Address,
    pub architecture: Architecture,
    /// The length of the instruction after it, if this one has one word.
    pub next_bytes: u32,
    /// A relative jump wraps around the end of flash.
    flash: u32,
}

impl Fields {
    pub fn new(words: u32, address: Address, architecture: Architecture, next_bytes: u32, flash: u32) -> Fields {
        Fields { form: find(words), words, address, architecture, next_bytes, flash }
    }

    fn mask(&self, letter: char) -> u32 {
        self.form.map_or(0, |form| form.pattern.mask_of(letter) << (32 - 8 * form.bytes()))
    }

    pub fn has(&self, letter: char) -> bool {
        self.mask(letter) != 0
    }

    pub fn get(&self, letter: char) -> u32 {
        gather(self.words, self.mask(letter))
    }

    /// The register in field `d` or `r`, or the lower one of the pair in `D` or `R`.
    pub fn register(&self, letter: char) -> u8 {
        let pair = letter.to_ascii_uppercase();
        let number = match (self.mask(letter).count_ones(), self.mask(pair).count_ones()) {
            (0, 2) => 24 + 2 * self.get(pair),
            (0, _) => 2 * self.get(pair),
            (5, _) => self.get(letter),
            _ => 16 + self.get(letter),
        };
        number as u8
    }

    /// In bytes, from the next instruction.
    pub fn offset(&self) -> i32 {
        let unused = 32 - self.mask('k').count_ones();
        2 * ((self.get('k') << unused) as i32 >> unused)
    }

    pub fn relative_target(&self) -> Address {
        (i64::from(self.address) + 2 + i64::from(self.offset())).rem_euclid(self.flash.max(2).into()) as Address
    }

    pub fn needs(&self, architecture: Architecture) -> Result<(), Refusal> {
        let what =
            if architecture == Architecture::Avr6 { "more than 128 KiB of flash" } else { "more than 64 KiB of flash" };
        if self.architecture >= architecture { Ok(()) } else { Err(Refusal::Needs(what)) }
    }

    pub fn op(&self, run: impl Runs<Cpu>) -> Op {
        self.linked(link(run))
    }

    pub fn linked(&self, run: Link<Cpu>) -> Op {
        Op { run, address: self.address, k: self.get('k'), d: self.register('d'), r: self.register('r') }
    }

    pub fn flowing(&self, op: Op, uop: Uop, flow: Flow) -> Decoding {
        Ok(Decoded { op, uops: vec![uop], flow, bytes: self.form.map_or(2, Form::bytes) })
    }

    pub fn one(&self, op: Op, uop: Uop) -> Decoding {
        self.flowing(op, uop, Flow::Next)
    }
}
