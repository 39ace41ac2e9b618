//! Fills in a form's syntax. A letter in braces is the operand in that field, and `{x:a|b}` the text that field `x` picks.

use super::form::{Fields, Tables, length};
use super::registers::unsigned;
use crate::custom::Instruction;
use crate::memory::Address;

/// The instruction starts in the low half of `word`.
pub fn disassemble<const X: u32>(tables: &Tables<X>, word: u32, address: Address, custom: &[Instruction]) -> String {
    if let Some(instruction) = custom.iter().find(|instruction| instruction.encoding.accepts(word)) {
        return instruction.disassemble(word, register);
    }
    let text = tables.find(word, address).and_then(|(form, fields)| fields.fill(form.syntax, operand));
    text.unwrap_or_else(|| format!("{} {}", if length(word) == 4 { ".word" } else { ".half" }, hexadecimal(word)))
}

pub fn hexadecimal(word: u32) -> String {
    if length(word) == 4 { format!("{word:#010x}") } else { format!("{:#06x}", word as u16) }
}

fn register(number: u8) -> String {
    match number {
        0..=4 => ["zero", "ra", "sp", "gp", "tp"][usize::from(number)].into(),
        5..=7 => format!("t{}", number - 5),
        8..=9 => format!("s{}", number - 8),
        10..=17 => format!("a{}", number - 10),
        18..=27 => format!("s{}", number - 16),
        _ => format!("t{}", number - 25),
    }
}

fn operand<const X: u32>(name: &str, f: &Fields<X>) -> String {
    match name.as_bytes() {
        b"target" => format!("{:#x}", unsigned::<X>(f.target())),
        b"size" => [[".w", ".d"][f.get('w') as usize], ["", ".rl", ".aq", ".aqrl"][f.get('q') as usize]].concat(),
        b"i" | b"n" => f.immediate().to_string(),
        &[letter @ (b'u' | b'c')] => format!("{:#x}", f.get(letter.into())),
        &[letter @ (b'd' | b's' | b't')] => register(f.get(letter.into()) as u8),
        &[letter] => format!("f{}", f.get(letter.into())),
        _ => unreachable!("`{name}` is no part of a syntax"),
    }
}
