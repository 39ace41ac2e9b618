//! Fills in a form's syntax.
//!
//! `{d}` is the register in field `d`, `{#i}` the number in field `i`, and `{x:a|b|c}` the text that field `x` picks.
//! Longer names stand for the operands that take more work.

use super::Architecture;
use super::control::target;
use super::data::{RRX, UNSHIFTED, decode_imm_shift, expand_imm};
use super::form::{self, Context, Fields, Form};
use super::multiple::listed;
use super::registers::Reg;
use crate::custom::Instruction;
use crate::memory::Address;

pub const CONDITIONS: [&str; 15] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", ""];

pub fn disassemble(word: u32, address: Address, custom: &[Instruction]) -> String {
    if let Some(instruction) = custom.iter().find(|instruction| instruction.encoding.accepts(word)) {
        return instruction.disassemble(word, |number| register(Reg(number)));
    }
    let fields = |form: &Form| Fields::new(form.pattern, word, address, Context::of(Architecture::V6));
    match form::find(word).and_then(|form| fields(form).fill(form.syntax, operand)) {
        Some(text) if text.ends_with(", #0]") => text.replace(", #0]", "]"),
        Some(text) => text,
        None => format!(".inst {word:#010x}"),
    }
}

pub fn register(register: Reg) -> String {
    match register.0 {
        13 => "sp".into(),
        14 => "lr".into(),
        15 => "pc".into(),
        number => format!("r{number}"),
    }
}

pub fn list(registers: u32) -> String {
    format!("{{{}}}", listed(registers).map(register).collect::<Vec<_>>().join(", "))
}

pub fn operand(name: &str, f: &Fields) -> String {
    match name.as_bytes() {
        b"cond" => CONDITIONS[f.get('c') as usize].into(),
        b"target" => format!("{:#x}", target(f) & !1),
        b"rotated" => rotated(f),
        b"pair" => format!("{}, {}", register(f.reg('d')), register(f.reg('d').next())),
        b"list" => list(f.get('i')),
        b"fields" => "fsxc".char_indices().filter(|(at, _)| f.get('x') << at & 8 != 0).map(|(_, name)| name).collect(),
        b"shift" => match decode_imm_shift(f) {
            (UNSHIFTED, _) => String::new(),
            (RRX, _) => ", rrx".into(),
            (kind, amount) => format!(", {} #{amount}", ["lsl", "lsr", "asr", "ror"][usize::from(kind)]),
        },
        b"lsl_or_asr" => match (f.flag('x'), f.get('i')) {
            (false, 0) => String::new(),
            (false, amount) => format!(", lsl #{amount}"),
            (true, amount) => format!(", asr #{}", if amount == 0 { 32 } else { amount }),
        },
        &[letter] => register(f.reg(letter.into())),
        &[b'#', letter] => f.get(letter.into()).to_string(),
        &[b'#', letter, b'+', b'1'] => (f.get(letter.into()) + 1).to_string(),
        _ => unreachable!("`{name}` is no part of a syntax"),
    }
}

/// An assembler picks the smallest rotation. Any other is spelt out, since it can change the carry.
fn rotated(f: &Fields) -> String {
    let value = expand_imm(f);
    if (0..f.get('r')).any(|smaller| value.rotate_left(2 * smaller) < 256) {
        format!("#{}, #{}", f.get('i'), 2 * f.get('r'))
    } else if value < 4096 {
        format!("#{value}")
    } else {
        format!("#{value:#x}")
    }
}
