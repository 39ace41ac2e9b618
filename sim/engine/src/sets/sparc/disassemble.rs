//! Fills in a form's syntax.
//!
//! `{d}` is the register in field `d`, `{#n}` the number in field `n`, and `{x:a|b}` the text that field `x` picks.
//! Longer names stand for the operands that take more work.

use super::form::{self, Fields};
use super::registers::{FP, SP};
use crate::custom::Instruction;
use crate::memory::Address;

const CONDITIONS: [&str; 16] =
    ["n", "e", "le", "l", "leu", "cs", "neg", "vs", "a", "ne", "g", "ge", "gu", "cc", "pos", "vc"];
const REGISTER_CONDITIONS: [&str; 8] = ["?", "z", "lez", "lz", "?", "nz", "gz", "gez"];

pub fn disassemble(word: u32, address: Address, custom: &[Instruction]) -> String {
    if let Some(instruction) = custom.iter().find(|instruction| instruction.encoding.accepts(word)) {
        return instruction.disassemble(word, register);
    }
    let text = form::find(word, address, 0).and_then(|(form, fields)| fields.fill(form.syntax, operand));
    text.unwrap_or_else(|| format!(".word {word:#010x}"))
}

fn register(number: u8) -> String {
    match number {
        SP => "%sp".into(),
        FP => "%fp".into(),
        _ => format!("%{}{}", ['g', 'o', 'l', 'i'][usize::from(number / 8)], number % 8),
    }
}

fn operand(name: &str, f: &Fields) -> String {
    match name.as_bytes() {
        b"cond" => CONDITIONS[f.get('c') as usize].into(),
        b"rcond" => REGISTER_CONDITIONS[f.get('r') as usize].into(),
        b"codes" => if f.flag('k') { "%xcc" } else { "%icc" }.into(),
        b"target" => format!("{:#x}", f.target()),
        b"count" if f.flag('i') => (f.get('o') % (32 << f.get('x'))).to_string(),
        b"o" if f.flag('i') => f.signed('o').to_string(),
        b"o" | b"count" | b"compared" => register(f.get('o') as u8 % 32),
        b"address" => format!("{} + {}", operand("s", f), operand("o", f)).replace("+ -", "- ").replace(" + %g0", ""),
        b"memory" if f.flag('e') => format!("[{}] {}", operand("address", f), operand("space", f)),
        b"memory" => format!("[{}]", operand("address", f)),
        b"space" if f.flag('i') => "%asi".into(),
        b"space" => format!("{:#x}", f.get('o') >> 5),
        &[letter] => register(f.get(letter.into()) as u8),
        &[b'#', letter] => format!("{:#x}", f.get(letter.into())),
        _ => unreachable!("`{name}` is no part of a syntax"),
    }
}
