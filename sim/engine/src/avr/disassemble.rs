//! Fills in a form's syntax.
//!
//! `{d}` is the register in field `d`, `{k}` the number in field `k`, and `{x:a|b}` the text that field `x` picks.
//! `{<}` and `{>}` put the register before the address in a load, and after it in a store.

use super::Architecture;
use super::form::Fields;
use crate::custom::Instruction;
use crate::memory::Address;
use crate::pattern::fill;

pub fn disassemble(words: u32, address: Address, custom: &[Instruction]) -> String {
    if let Some(instruction) = custom.iter().find(|instruction| instruction.encoding.accepts(words)) {
        return instruction.disassemble(words, |number| format!("r{number}"));
    }
    let f = Fields::new(words, address, Architecture::Avr6, 2, 0);
    let Some(form) = f.form else { return format!(".short {:#06x}", words >> 16) };
    fill(
        form.syntax,
        |letter| f.get(letter),
        |name| match name {
            "d" => format!("r{}", f.register('d')),
            "r" => format!("r{}", f.register('r')),
            "k" => f.get('k').to_string(),
            "b" => f.get('b').to_string(),
            "offset" => format!(".{:+}", f.offset()),
            "address" => format!("{:#x}", 2 * f.get('k')),
            "<" if f.get('s') == 0 => format!("r{}, ", f.register('d')),
            ">" if f.get('s') == 1 => format!(", r{}", f.register('d')),
            _ => String::new(),
        },
    )
}
