//! What a guest can ask of the world. Nothing of the real host reaches it but what the user passes: time, randomness
//! and its own name are made up, and the same in every run.

pub mod files;
pub mod linux;
pub mod process;
pub mod semihosting;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use self::files::Files;
use self::process::Abi;
use crate::elf::Program;
use crate::error::Error;
use crate::footprint::Stacks;
use crate::memory::{Address, Segment};

/// Of a Linux process. Its arguments lie from the end up.
pub const STACK: std::ops::Range<Address> = 0x7f7f_f000..0x7fff_efe0;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// The first of January 2000.
pub const EPOCH_SECONDS: u64 = 946_684_800;
/// Each look at the clock finds it this much later.
const TICK_NANOSECONDS: u64 = 1_000_000;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Surroundings {
    /// After the program's own name.
    pub arguments: Vec<String>,
    pub stdin: Vec<u8>,
    /// The only one whose files the guest can open.
    pub folder: Option<PathBuf>,
}

#[derive(Default)]
pub struct Host {
    pub abi: Abi,
    pub command: Vec<String>,
    pub files: Files,
    /// Where the heap starts and, under Linux, ends.
    pub heap: std::ops::Range<Address>,
    pub stack: std::ops::Range<Address>,
    pub stacks: Stacks,
    /// The most bytes that the heap and the mappings have had together.
    pub largest_heap: u32,
    /// The program ended by semihosting, for another reason than that it was done.
    pub reported_error: bool,
    /// What `mmap` has given out, sorted.
    pub mappings: Vec<std::ops::Range<Address>>,
    /// For semihosting, which reports it apart.
    pub errno: u32,
    looks_at_clock: u64,
    random: u64,
}

pub fn above_stack(program: &Program, arguments: Vec<u8>) -> Result<Segment, Error> {
    if arguments.len() > MAX_ARGUMENT_BYTES {
        return Err(Error::Input(format!("the arguments take more than {MAX_ARGUMENT_BYTES} bytes")));
    }
    let (bottom, top) = (STACK.start, STACK.end + arguments.len() as u32);
    if program.segments.iter().any(|segment| segment.start < top && segment.end() > bottom) {
        return Err(Error::Input(format!("the program overlaps the stack, {bottom:#x} to {top:#x}")));
    }
    Ok(Segment { writable: true, ..Segment::new(STACK.end, arguments) })
}

impl Host {
    pub fn new(surroundings: &Surroundings) -> Result<Host, Error> {
        let command = std::iter::once("program".into()).chain(surroundings.arguments.iter().cloned()).collect();
        Ok(Host { command, files: Files::new(surroundings)?, ..Host::default() })
    }

    /// Nanoseconds since the run began.
    pub fn elapsed(&mut self) -> u64 {
        self.looks_at_clock += 1;
        self.looks_at_clock * TICK_NANOSECONDS
    }

    /// SplitMix64.
    pub fn random_bytes(&mut self, count: usize) -> Vec<u8> {
        let next = || {
            self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            (mixed ^ mixed >> 31).to_le_bytes()
        };
        std::iter::repeat_with(next).flatten().take(count).collect()
    }
}
