//! Bit patterns as manuals draw them: `cccc 0001 0110 1111 dddd 1111 0001 mmmm`.

use serde::{Deserialize, Serialize};

/// The words `w` with `w & mask == bits`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Match {
    pub mask: u32,
    pub bits: u32,
}

impl Match {
    pub fn accepts(self, word: u32) -> bool {
        word & self.mask == self.bits
    }

    pub fn overlaps(self, other: Match) -> bool {
        (self.bits ^ other.bits) & self.mask & other.mask == 0
    }
}

/// Digits are fixed bits, letters are fields, spaces are for the eye.
#[derive(Clone, Copy, Debug)]
pub struct Pattern(pub &'static str);

impl Pattern {
    /// The bits that are drawn as `symbol`.
    pub fn mask_of(self, symbol: char) -> u32 {
        self.0.chars().filter(|&c| c != ' ').fold(0, |mask, c| mask << 1 | u32::from(c == symbol))
    }

    pub fn fixed(self) -> Match {
        Match { mask: self.mask_of('0') | self.mask_of('1'), bits: self.mask_of('1') }
    }
}

/// The bits of `word` under `mask`, packed together in order.
pub fn gather(word: u32, mask: u32) -> u32 {
    (0..32).rev().filter(|bit| mask >> bit & 1 == 1).fold(0, |field, bit| field << 1 | word >> bit & 1)
}

/// Fills in what stands in braces in a form's syntax. `{x:a|b}` is the text that the value of field `x` picks, or `?`.
pub fn fill(syntax: &str, field: impl Fn(char) -> u32, other: impl Fn(&str) -> String) -> String {
    let part = |(index, part): (usize, &str)| match part.as_bytes() {
        _ if index % 2 == 0 => part.into(),
        &[letter, b':', ..] => part[2..].split('|').nth(field(letter.into()) as usize).unwrap_or("?").into(),
        _ => other(part),
    };
    syntax.split(['{', '}']).enumerate().map(part).collect()
}
