//! A program's memory and stack as it starts: as a Linux process, or from a Cortex-M vector table.

use super::semihosting::HEAP_BYTES;
use crate::elf::Program;
use crate::error::Error;
use crate::host::{Host, STACK, Surroundings, above_stack};
use crate::memory::{Address, Memory, PAGE, Segment};

const STACK_POINTER: Address = STACK.end;

/// Linux keeps a few routines in every process for cores that have no thread register and no atomic instructions.
const HELPERS: Address = 0xffff_0f60;
pub const THREAD_POINTER: Address = 0xffff_0ff0;
const RETURN: u32 = 0xe12f_ff1e;
#[rustfmt::skip]
const ROUTINES: [(Address, &[u32]); 5] = [
    // Compare and exchange 64 bits: push {r4-r7}; ldm r0, {r4, r5}; ldm r2, {r6, r7}; eors r3, r4, r6;
    // eorseq r3, r5, r7; ldmeq r1, {r4, r5}; stmeq r2, {r4, r5}; rsbs r0, r3, #0; pop {r4-r7}
    (0xffff_0f60, &[0xe92d_00f0, 0xe890_0030, 0xe892_00c0, 0xe034_3006, 0x0035_3007, 0x0891_0030, 0x0882_0030, 0xe273_0000, 0xe8bd_00f0, RETURN]),
    // A memory barrier.
    (0xffff_0fa0, &[RETURN]),
    // Compare and exchange: ldr r3, [r2]; eors r3, r3, r0; streq r1, [r2]; rsbs r0, r3, #0
    (0xffff_0fc0, &[0xe592_3000, 0xe033_3000, 0x0582_1000, 0xe273_0000, RETURN]),
    // The thread pointer: ldr r0, [pc, #8]
    (0xffff_0fe0, &[0xe59f_0008, RETURN]),
    // Their version.
    (0xffff_0ffc, &[5]),
];

pub struct Start {
    pub memory: Memory,
    pub host: Host,
    pub stack_pointer: Address,
}

impl Start {
    pub fn of(program: &Program, surroundings: &Surroundings) -> Result<Start, Error> {
        let mut host = Host::new(surroundings)?;
        let mut segments = program.loaded();
        let own = &mut segments[..program.segments.len()];
        // newlib without semihosting has its heap, and its stack, behind its data, and asks nobody.
        let has_heap = program.symbols.iter().any(|symbol| symbol.name == "_sbrk" || symbol.name == "_stack");
        let behind = |start: Address| start..start.saturating_add(HEAP_BYTES);
        let Some(top) = program.stack_top else {
            let data = own.iter().filter(|segment| segment.writable);
            let end = data.map(Segment::end).max().or(own.iter().map(Segment::end).max()).unwrap_or(0);
            let start = end.checked_next_multiple_of(PAGE as u32).unwrap_or(end);
            (host.heap, host.stack) = (start..start, STACK);
            let mut process = process(program, segments, host)?;
            // An image for flash that has no vector table sets up a stack of its own, somewhere behind its data.
            let copied = program.sections.iter().filter(|section| section.is_copied()).map(|section| section.start);
            copied.chain(has_heap.then_some(start)).for_each(|start| process.memory.allow(behind(start)));
            return Ok(process);
        };
        own.iter_mut().for_each(|segment| segment.writable |= segment.holds(top - 1));
        // Nothing says where the stack's RAM starts but the data, or else the usual alignment of such memories.
        let data = own.iter().filter(|segment| segment.writable).map(|segment| segment.start..segment.end());
        let (below, elsewhere): (Vec<_>, Vec<_>) =
            data.partition(|data| data.end <= top && top - data.start < HEAP_BYTES);
        let bottom = below.iter().map(|data| data.end).max().unwrap_or((top - 1) & !0xf_ffff);
        (host.heap, host.stack) = (bottom..bottom, bottom..top);
        let mut memory = Memory::new(&segments)?;
        memory.allow(bottom..top);
        if has_heap {
            below.iter().for_each(|data| memory.allow(data.end..top));
            elsewhere.iter().for_each(|data| memory.allow(behind(data.end)));
        }
        Ok(Start { memory, host, stack_pointer: top })
    }
}

fn process(program: &Program, mut segments: Vec<Segment>, mut host: Host) -> Result<Start, Error> {
    let above = above_stack(program, arguments(program, &mut host))?;
    let mut helpers = vec![0; (0xffff_1000 - HELPERS) as usize];
    for (address, words) in ROUTINES {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        helpers[(address - HELPERS) as usize..].iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
    }
    segments.push(Segment { executable: true, ..Segment::new(HELPERS, helpers) });
    segments.push(above);
    let mut memory = Memory::new(&segments)?;
    memory.allow(STACK);
    Ok(Start { memory, host, stack_pointer: STACK_POINTER })
}

/// The argument count, the arguments, an empty environment, the auxiliary vector, and what they point to.
fn arguments(program: &Program, host: &mut Host) -> Vec<u8> {
    const AUXILIARY_WORDS: usize = 16;
    // Halfword loads, Thumb and long multiplies; no floating point.
    const CAPABILITIES: u32 = 0x16;
    let strings = STACK_POINTER + 4 * (host.command.len() + 3 + AUXILIARY_WORDS) as u32;
    let (mut words, mut bytes) = (vec![host.command.len() as u32], host.random_bytes(16));
    for argument in &host.command {
        words.push(strings.wrapping_add(bytes.len() as u32));
        bytes.extend(argument.bytes().chain([0]));
    }
    let (headers, count) = program.headers;
    // The program's headers, their size and their count; the page size; the entry; capabilities; random bytes; the end.
    let auxiliary: [u32; AUXILIARY_WORDS] =
        [3, headers, 4, 32, 5, count, 6, PAGE as u32, 9, program.entry, 16, CAPABILITIES, 25, strings, 0, 0];
    words.extend([0, 0].into_iter().chain(auxiliary));
    words.into_iter().flat_map(u32::to_le_bytes).chain(bytes).collect()
}
