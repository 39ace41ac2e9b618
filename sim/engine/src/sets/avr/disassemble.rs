//! Fills in a form's syntax.
//!
//! `{d}` is the register in field `d`, `{k}` the number in field `k`, and `{x:a|b}` the text that field `x` picks.
//! `{<}` and `{>}` put the register before the address in a load, and after it in a store.

use super::Architecture;
use super::form::{self, Context, Fields};
use crate::custom::Instruction;
use crate::memory::Address;

pub fn disassemble(words: u32, address: Address, custom: &[Instruction]) -> String {
    if let Some(instruction) = custom.iter().find(|instruction| instruction.encoding.accepts(words)) {
        return instruction.disassemble(words, |number| format!("r{number}"));
    }
    let context = Context { architecture: Architecture::Avr6, next_bytes: 2, flash: 0 };
    let text = form::find(words)
        .and_then(|form| Fields::new(form.pattern, words, address, context).fill(form.syntax, operand));
    text.unwrap_or_else(|| format!(".short {:#06x}", words >> 16))
}

fn operand(name: &str, f: &Fields) -> String {
    match name {
        "d" => format!("r{}", f.register('d')),
        "r" => format!("r{}", f.register('r')),
        "k" => f.get('k').to_string(),
        "b" => f.get('b').to_string(),
        "offset" => format!(".{:+}", f.offset()),
        "address" => format!("{:#x}", 2 * f.get('k')),
        "<" if f.get('s') == 0 => format!("r{}, ", f.register('d')),
        ">" if f.get('s') == 1 => format!(", r{}", f.register('d')),
        _ => String::new(),
    }
}
