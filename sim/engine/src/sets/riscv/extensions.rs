//! Which extensions a core has, and which an instruction needs.

use std::ops::BitOr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extensions(u16);

/// In the order in which a name has them.
const NAMES: [&str; 12] = ["i", "m", "a", "f", "d", "c", "zba", "zbb", "zbc", "zbkb", "zbkc", "zbs"];

impl Extensions {
    /// Of a name such as `rv32imc_zba_zbb`.
    pub fn parse(name: &str, xlen: u32) -> Option<Extensions> {
        let letters = name.strip_prefix(&format!("rv{xlen}"))?.replacen('g', "imafd", 1);
        let mut words = letters.split('_');
        let names = words.next()?.split_inclusive(|_| true).chain(words);
        let bits = names.map(|name| NAMES.iter().position(|&known| known == name).map(|bit| 1 << bit));
        bits.collect::<Option<Vec<u16>>>().map(|bits| Extensions(bits.into_iter().fold(0, u16::bitor)))
    }

    /// A bit for each letter of the alphabet, as Linux tells a process.
    pub fn letters(self) -> u32 {
        let present = NAMES.iter().zip(0..).filter(|&(name, bit)| name.len() == 1 && self.0 >> bit & 1 == 1);
        present.map(|(name, _)| 1 << (name.as_bytes()[0] - b'a')).sum()
    }
}

#[derive(Clone, Copy)]
pub struct Needs {
    /// Any one of these will do.
    extensions: Extensions,
    name: &'static str,
    xlen: Option<u32>,
}

const fn needs(bits: u16, name: &'static str) -> Needs {
    Needs { extensions: Extensions(bits), name, xlen: None }
}

pub const I: Needs = needs(1, "the base integer set");
pub const M: Needs = needs(1 << 1, "the extension M");
pub const A: Needs = needs(1 << 2, "the extension A");
pub const F: Needs = needs(1 << 3, "the extension F");
pub const D: Needs = needs(1 << 4, "the extension D");
pub const C: Needs = needs(1 << 5, "the extension C");
pub const ZBA: Needs = needs(1 << 6, "the extension Zba");
pub const ZBB: Needs = needs(1 << 7, "the extension Zbb");
pub const ZBC: Needs = needs(1 << 8, "the extension Zbc");
pub const ZBKB: Needs = needs(1 << 9, "the extension Zbkb");
pub const ZBS: Needs = needs(1 << 11, "the extension Zbs");
pub const ZBB_ZBKB: Needs = needs(1 << 7 | 1 << 9, "the extension Zbb or Zbkb");
pub const ZBC_ZBKC: Needs = needs(1 << 8 | 1 << 10, "the extension Zbc or Zbkc");

impl Needs {
    pub const fn rv32(self) -> Needs {
        Needs { xlen: Some(32), ..self }
    }

    pub const fn rv64(self) -> Needs {
        Needs { xlen: Some(64), ..self }
    }

    pub fn exists_at(self, xlen: u32) -> bool {
        self.xlen.is_none_or(|own| own == xlen)
    }

    pub fn lacking(self, present: Extensions) -> Option<&'static str> {
        (self.extensions.0 & present.0 == 0).then_some(self.name)
    }
}
