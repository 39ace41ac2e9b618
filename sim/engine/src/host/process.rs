//! A little-endian program's memory and stack as Linux starts it.

use super::semihosting::HEAP_BYTES;
use super::{Host, STACK, above_stack};
use crate::elf::Program;
use crate::error::{Error, Fault};
use crate::isa::World;
use crate::memory::{Address, Memory, PAGE, Segment};

/// What Linux and semihosting do differently from one instruction set to the next.
#[derive(Clone, Copy, Default)]
pub struct Abi {
    /// Whether a `long` and a pointer have 64 bits.
    pub is_wide: bool,
    /// As `uname` has it.
    pub machine: &'static str,
    /// `AT_HWCAP`.
    pub capabilities: u32,
}

impl Abi {
    pub fn long_bytes(self) -> u32 {
        4 << u32::from(self.is_wide)
    }

    fn words(self, longs: &[u32]) -> Vec<u32> {
        longs.iter().flat_map(|&long| std::iter::once(long).chain(self.is_wide.then_some(0))).collect()
    }
}

impl World {
    /// The low word of each.
    pub fn longs<const N: usize>(&self, start: Address) -> Result<[u32; N], Fault> {
        let mut longs = [0; N];
        for (index, long) in (0..).zip(&mut longs) {
            [*long] = self.memory.words(start.wrapping_add(index * self.host.abi.long_bytes()))?;
        }
        Ok(longs)
    }

    pub fn write_longs(&mut self, start: Address, longs: &[u32]) -> Result<(), Fault> {
        self.memory.write_words(start, &self.host.abi.words(longs))
    }
}

/// A C library for chips has its heap, and perhaps its stack, behind its data, and asks nobody.
pub fn has_own_heap(program: &Program) -> bool {
    program.symbols.iter().any(|symbol| ["_sbrk", "_stack", "__heap_end"].contains(&symbol.name.as_str()))
}

pub fn behind(start: Address) -> std::ops::Range<Address> {
    start..start.saturating_add(HEAP_BYTES)
}

/// The stack pointer starts at the end of [`STACK`]. `more` is what the system adds to the program's own segments.
pub fn memory(program: &Program, host: &mut Host, more: Vec<Segment>) -> Result<Memory, Error> {
    let segments = program.loaded();
    let own = &segments[..program.segments.len()];
    let data = own.iter().filter(|segment| segment.writable);
    let end = data.map(Segment::end).max().or(own.iter().map(Segment::end).max()).unwrap_or(0);
    let start = end.checked_next_multiple_of(PAGE as u32).unwrap_or(end);
    (host.heap, host.stack) = (start..start, STACK);

    let above = above_stack(program, arguments(program, host))?;
    let mut memory = Memory::new(&[segments, more, vec![above]].concat())?;
    memory.allow(STACK);
    // An image for flash sets up a stack of its own, somewhere behind its data.
    let copied = program.sections.iter().filter(|section| section.is_copied()).map(|section| section.start);
    copied.chain(has_own_heap(program).then_some(start)).for_each(|start| memory.allow(behind(start)));
    Ok(memory)
}

/// The argument count, the arguments, an empty environment, the auxiliary vector, and what they point to.
fn arguments(program: &Program, host: &mut Host) -> Vec<u8> {
    const AUXILIARY_LONGS: usize = 16;
    let strings = STACK.end + host.abi.long_bytes() * (host.command.len() + 3 + AUXILIARY_LONGS) as u32;
    let (mut longs, mut bytes) = (vec![host.command.len() as u32], host.random_bytes(16));
    for argument in &host.command {
        longs.push(strings.wrapping_add(bytes.len() as u32));
        bytes.extend(argument.bytes().chain([0]));
    }
    let ((headers, count), size) = (program.headers, if host.abi.is_wide { 56 } else { 32 });
    // The program's headers, their size and their count; the page size; the entry; capabilities; random bytes; the end.
    let auxiliary: [u32; AUXILIARY_LONGS] =
        [3, headers, 4, size, 5, count, 6, PAGE as u32, 9, program.entry, 16, host.abi.capabilities, 25, strings, 0, 0];
    longs.extend([0, 0].into_iter().chain(auxiliary));
    host.abi.words(&longs).into_iter().flat_map(u32::to_le_bytes).chain(bytes).collect()
}
