//! What the tracer needs of an instruction set.

use crate::error::Fault;
use crate::memory::{Address, Memory};
use crate::trace::{Flow, Record, Uop};

/// One instruction, ready to run and to be timed.
pub struct Decoded<Op> {
    pub op: Op,
    pub uops: Vec<Uop>,
    pub flow: Flow,
    pub bytes: u32,
}

/// All that a guest can touch apart from its registers.
pub struct World {
    pub memory: Memory,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit_code: Option<i32>,
    /// The address of each data access, for the caches.
    pub addresses: Vec<Address>,
    /// How often each custom instruction has run.
    pub custom_counts: Vec<u64>,
}

impl World {
    const MAX_OUTPUT: usize = 16 << 20;

    pub fn new(memory: Memory, custom: usize) -> World {
        let (stdout, stderr, addresses) = Default::default();
        World { memory, stdout, stderr, exit_code: None, addresses, custom_counts: vec![0; custom] }
    }

    /// Copies guest bytes to standard output (1) or error (2). False for any other descriptor.
    pub fn print(&mut self, descriptor: u32, start: Address, count: u32) -> Result<bool, Fault> {
        let stream = match descriptor {
            1 => &mut self.stdout,
            2 => &mut self.stderr,
            _ => return Ok(false),
        };
        if stream.len() + count as usize > Self::MAX_OUTPUT {
            return Err(Fault::TooMuchOutput(Self::MAX_OUTPUT));
        }
        stream.extend(self.memory.bytes(start, count)?);
        Ok(true)
    }
}

pub trait Machine {
    type Op;

    fn world(&mut self) -> &mut World;

    fn decode(&mut self, address: Address) -> Result<Decoded<Self::Op>, Fault>;

    /// Runs a block's operations and fills in `failed`, `cases` and, after a taken branch, `next`.
    /// A fault comes with the address of its instruction.
    fn execute(&mut self, ops: &[Self::Op], flow: Flow, record: &mut Record) -> Result<(), (Address, Fault)>;

    /// The encoding at `address`, for a message.
    fn encoding(&self, address: Address) -> Option<String>;
}
