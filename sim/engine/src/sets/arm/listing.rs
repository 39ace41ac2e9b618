//! Lists a program, which may hold ARM code, Thumb code and data in turn.

use super::image::{ARM, DATA, THUMB};
use super::thumb::{self, IfThen};
use super::{Architecture, disassemble::disassemble};
use crate::custom::Instruction;
use crate::elf::Program;
use crate::isa::Line;
use crate::memory::Address;

/// A Thumb instruction gets an odd address.
pub fn lister(
    program: &Program,
    architecture: Architecture,
    custom: &[Instruction],
) -> impl FnMut(Address, [u8; 4]) -> Line {
    let unmarked = if architecture.is_m_profile() || program.entry % 2 == 1 { THUMB } else { ARM };
    let mut if_then = IfThen::default();
    move |address, next| {
        let word = u32::from_le_bytes(next);
        let content = |ahead| program.mapping_at(address.saturating_add(ahead)).unwrap_or(unmarked);
        let whole = |text| Line { address, bytes: 4, word, text };
        match content(0) {
            ARM if address % 4 == 0 => whole(disassemble(word, address, custom)),
            THUMB => {
                let word = thumb::join(word as u16, (word >> 16) as u16);
                let custom = if architecture.is_m_profile() { custom } else { &[] };
                let text = thumb::disassemble(word, address, if_then, custom);
                if_then = if_then.after(word);
                Line { address: address | 1, bytes: thumb::length(word), word, text }
            }
            // A program may run what its assembler took for data.
            _ if address % 4 == 0 && unmarked == ARM && content(2) != THUMB => {
                whole(disassemble(word, address, custom))
            }
            _ if address % 4 == 0 && content(2) == DATA => whole(format!(".word {word:#010x}")),
            _ => Line { address, bytes: 2, word: word & 0xffff, text: format!(".short {:#06x}", word & 0xffff) },
        }
    }
}
