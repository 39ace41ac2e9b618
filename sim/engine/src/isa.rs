//! What the tracer needs of an instruction set.

use serde::Serialize;

use crate::error::Fault;
use crate::host::Host;
use crate::memory::{Address, Memory};
use crate::trace::{Addresses, Flow, Record, Uop};

/// One instruction, ready to run and to be timed.
pub struct Decoded<Op> {
    pub op: Op,
    pub uops: Vec<Uop>,
    pub flow: Flow,
    pub bytes: u32,
}

/// A fault, and the address of its instruction.
pub type Stop = (Address, Fault);

/// Why an encoding is not executed.
pub enum Refusal {
    Undefined,
    Unsupported(&'static str),
    Unpredictable(&'static str),
    Needs(&'static str),
}

impl Refusal {
    /// `text` gives the instruction's disassembly.
    pub fn fault(self, text: impl FnOnce() -> String) -> Fault {
        match self {
            Refusal::Undefined => Fault::Undefined,
            Refusal::Unsupported(what) => Fault::Unsupported(what),
            Refusal::Unpredictable(why) => Fault::Unpredictable(text(), why),
            Refusal::Needs(what) => Fault::NotOnThisCore(text(), what),
        }
    }
}

/// The bytes that a program takes of a chip's memories. `stack` is the most that it ever had.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Footprint {
    pub flash: u32,
    pub data: u32,
    pub stack: u32,
}

/// All that a guest can touch apart from its registers.
pub struct World {
    pub memory: Memory,
    pub host: Host,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit_code: Option<i32>,
    /// The address of each data access, for the caches.
    pub addresses: Addresses,
    /// How often each custom instruction has run.
    pub custom_counts: Vec<u64>,
}

impl World {
    const MAX_OUTPUT: usize = 16 << 20;

    pub fn new(memory: Memory, custom: usize) -> World {
        let (host, stdout, stderr, addresses) = Default::default();
        World { memory, host, stdout, stderr, exit_code: None, addresses, custom_counts: vec![0; custom] }
    }

    /// To standard output (1) or error (2).
    pub fn put(&mut self, descriptor: u32, bytes: &[u8]) -> Result<(), Fault> {
        let stream = if descriptor == 1 { &mut self.stdout } else { &mut self.stderr };
        if stream.len() + bytes.len() > Self::MAX_OUTPUT {
            return Err(Fault::TooMuchOutput(Self::MAX_OUTPUT));
        }
        stream.extend(bytes);
        Ok(())
    }
}

pub trait Machine {
    type Op;

    /// How many bits a [`crate::trace::Case::Operand`] takes in [`Record::cases`], and the most of them in a block.
    const CASE_BITS: u32 = 4;
    const CASES_IN_A_BLOCK: usize = 16;
    /// What lies between a call and its return address.
    const DELAY_SLOT_BYTES: u32 = 0;

    fn world(&mut self) -> &mut World;

    fn decode(&mut self, address: Address) -> Result<Decoded<Self::Op>, Fault>;

    /// The instruction that runs after the branch at `address`, and before its target.
    fn decode_delay_slot(&mut self, _address: Address) -> Option<Decoded<Self::Op>> {
        None
    }

    /// Runs a block's operations and fills in `failed`, `cases` and, after a taken branch, `next`.
    fn execute(&mut self, ops: &[Self::Op], flow: Flow, record: &mut Record) -> Result<(), Stop>;

    /// A number for the trap that the last block has set off, if any. Its handler has done its work, and the
    /// addresses of that follow the block's own.
    #[inline(always)]
    fn take_trap(&mut self) -> Option<u32> {
        None
    }

    /// What a trap costs. It is timed as a part of the block's last instruction.
    fn handler(&self, _trap: u32) -> Vec<Uop> {
        Vec::new()
    }

    /// The encoding at `address`, for a message.
    fn encoding(&self, address: Address) -> Option<String>;

    /// `None` while it is half written.
    fn stack_pointer(&self) -> Option<Address>;

    /// For a chip whose memories can run out.
    fn footprint(&self) -> Option<Footprint> {
        None
    }

    /// What the user should know of a run that has ended well.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
