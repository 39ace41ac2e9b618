//! ARMv4, and what ARMv5TE and ARMv6 add to it, in ARM state and user mode. [`thumb`] builds on it.
//!
//! Each instruction group has a file with its rows of the decoding table ([`form`]), how they run, and which
//! micro-operations they make.

mod calls;
mod class;
mod control;
mod data;
mod disassemble;
mod form;
mod media;
mod multiple;
mod multiply;
mod registers;
mod saturate;
mod start;
pub mod step;
#[cfg(test)]
mod tests;
pub mod thumb;
mod transfer;

use serde::Deserialize;

pub use self::disassemble::disassemble;
pub use self::form::FORMS;
use self::form::{Fields, Refusal};
pub use self::registers::RegisterFile;
use self::registers::{ALWAYS, CARRY, PC, Reg, SP};
use crate::chain::{self, Chained, Executed, Link, link};
use crate::custom::{Extensions, Instruction};
use crate::elf::Program;
use crate::error::{Error, Fault};
use crate::host::Surroundings;
use crate::isa::{Decoded, Machine, Stop, World};
use crate::memory::{Address, Memory};
use crate::trace::{Flow, Record};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    #[serde(rename = "armv4")]
    V4,
    #[serde(rename = "armv5te")]
    V5,
    #[serde(rename = "armv6")]
    V6,
    #[serde(rename = "armv6-m")]
    V6M,
    #[serde(rename = "armv7-m")]
    V7M,
    #[serde(rename = "armv7e-m")]
    V7EM,
}

impl Architecture {
    /// A microcontroller's, which has only Thumb state.
    pub fn is_m_profile(self) -> bool {
        self >= Architecture::V6M
    }
}

/// How instructions become micro-operations.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum MicroOps {
    #[default]
    Compact,
    /// As gem5 24.0 has them: the ALU writes back a base, LDM loads pairs, and a move or a logical operation waits
    /// for the carry if it sets flags, or if its second operand is a register that no other register shifts.
    Gem5,
}

type Run = fn(&mut Cpu, &Op) -> Executed;

/// An instruction with its fields taken apart. Registers go by their letters in the pattern.
pub struct Op {
    run: Link<Cpu>,
    /// What r15 reads as.
    pc: u32,
    immediate: u32,
    /// A bit for each value of NZCV under which it runs.
    condition: u16,
    d: Reg,
    n: Reg,
    m: Reg,
    s: Reg,
    /// Field `x`: a small choice within the form, such as a shift's kind.
    variant: u8,
    /// It always runs, and does not read r15.
    is_plain: bool,
}

pub struct Cpu {
    architecture: Architecture,
    micro_ops: MicroOps,
    r: RegisterFile,
    /// The address that LDREX has reserved.
    reserved: Option<Address>,
    /// Of the block that is running: its [`Record::failed`] and [`Record::cases`], and its last operation's position.
    failed: u32,
    cases: u64,
    last_op: usize,
    /// A CBZ or CBNZ has just not been taken.
    falls_through: bool,
    thumb: thumb::Context,
    custom: Extensions<RegisterFile>,
    world: World,
}

impl Cpu {
    pub fn load(
        program: &Program,
        architecture: Architecture,
        micro_ops: MicroOps,
        custom: &[Instruction],
        surroundings: &Surroundings,
    ) -> Result<Cpu, Error> {
        let start::Start { memory, host, stack_pointer } = start::Start::of(program, surroundings)?;
        let mut cpu = Cpu { micro_ops, ..Cpu::new(memory, architecture, custom)? };
        (cpu.r[SP], cpu.world.host) = (stack_pointer, host);
        cpu.learn_functions(program);
        Ok(cpu)
    }

    fn new(memory: Memory, architecture: Architecture, custom: &[Instruction]) -> Result<Cpu, Error> {
        Ok(Cpu {
            architecture,
            micro_ops: MicroOps::default(),
            r: RegisterFile::default(),
            reserved: None,
            failed: 0,
            cases: 0,
            last_op: 0,
            falls_through: false,
            thumb: thumb::Context::default(),
            custom: Extensions::new(custom, architecture.classes().len(), CARRY)?,
            world: World::new(memory, custom.len()),
        })
    }

    fn set(&mut self, register: Reg, value: u32) -> Executed {
        self.r[register] = value;
        Ok(())
    }

    #[inline(always)]
    fn note_case(&mut self, case: u32) {
        self.cases = self.cases << 4 | u64::from(case);
    }

    fn word_at(&self, address: Address) -> Result<u32, Fault> {
        self.world.memory.fetch(address).map(u32::from_le_bytes)
    }

    fn decode_arm(&mut self, address: Address) -> Result<Decoded<Op>, Fault> {
        if self.architecture.is_m_profile() {
            return self.thumb_word_at(address | 1).and(Err(Fault::NoState(address, "ARM")));
        }
        let word = self.word_at(address & !3)?;
        transfer::aligned(address, 4)?;
        let decoded = self.decode_custom(word, address);
        let decoded = decoded.unwrap_or_else(|| {
            form::decode(Fields { micro_ops: self.micro_ops, ..Fields::none(word, address, self.architecture) })
        });
        let text = || disassemble(word, address, self.custom.instructions());
        let mut decoded = decoded.map_err(|refusal| refusal.fault(text))?;
        if decoded.flow == Flow::IndirectJump && self.follows_link(address) {
            decoded.flow = Flow::IndirectCall;
        }
        Ok(decoded)
    }

    fn decode_custom(&mut self, word: u32, address: Address) -> Option<Result<Decoded<Op>, Refusal>> {
        let call = self.custom.decode(word)?;
        let fields = Fields::none(word, address, self.architecture);
        let run = if self.architecture.is_m_profile() { link(run_custom::<true>) } else { link(run_custom::<false>) };
        Some(call.map_err(Refusal::Unpredictable).and_then(|(index, uop)| {
            let uses = uop.writes.iter().fold(uop.reads, |all, registers| all | registers);
            fields.require(uses >> 15 & 1 == 0, "r15 is an operand")?;
            fields.one(Op { immediate: index, ..fields.linked(run) }, uop)
        }))
    }

    /// Before BLX, a call through a register was `mov lr, pc` and a jump.
    fn follows_link(&self, address: Address) -> bool {
        self.word_at(address.wrapping_sub(4)).is_ok_and(|word| word & 0x0fff_ffff == 0x01a0_e00f)
    }
}

#[inline(always)]
fn run_custom<const M_PROFILE: bool>(cpu: &mut Cpu, op: &Op) -> Executed {
    if let Some(multiplier) = cpu.custom.execute(op.immediate, &mut cpu.r, &mut cpu.world.custom_counts) {
        if M_PROFILE { cpu.note_halves(multiplier as u32) } else { cpu.note_multiplier(multiplier as u32) }
    }
    Ok(())
}

impl Chained for Cpu {
    fn link_of(op: &Op) -> &Link<Cpu> {
        &op.run
    }

    #[inline(always)]
    fn admits(&mut self, op: &Op, later: usize) -> bool {
        if op.is_plain {
            return true;
        }
        self.r[PC] = op.pc;
        let passes = self.r.passes(op.condition);
        self.failed |= u32::from(!passes) << (self.last_op - later);
        passes
    }

    fn stop(&self, op: &Op, fault: Fault) -> Stop {
        (op.pc.wrapping_sub(8), if self.architecture.is_m_profile() { thumb::name_region(fault) } else { fault })
    }
}

impl Machine for Cpu {
    type Op = Op;

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn decode(&mut self, address: Address) -> Result<Decoded<Op>, Fault> {
        let mut decoded = if address % 2 == 1 { self.decode_thumb(address) } else { self.decode_arm(address) }?;
        let op = &mut decoded.op;
        op.is_plain = op.condition == ALWAYS && ![op.d, op.n, op.m, op.s].contains(&PC);
        Ok(decoded)
    }

    #[inline(always)]
    fn execute(&mut self, ops: &[Op], flow: Flow, record: &mut Record) -> Result<(), Stop> {
        self.last_op = ops.len() - 1;
        chain::follow(self, ops).map_err(|stop| *stop)?;
        record.failed = std::mem::take(&mut self.failed);
        record.cases = std::mem::take(&mut self.cases);
        if flow.is_branch() && record.failed >> (ops.len() - 1) == 0 {
            if self.architecture >= Architecture::V7M {
                self.finish_branch(record, ops.len() - 1, flow.is_indirect());
            } else {
                record.next = self.r[PC];
            }
        }
        Ok(())
    }

    fn stack_pointer(&self) -> Option<Address> {
        Some(self.r[SP])
    }

    fn encoding(&self, address: Address) -> Option<String> {
        if address % 2 == 1 {
            let digits = |word| 2 + 2 * thumb::length(word) as usize;
            return self.thumb_word_at(address).ok().map(|word| format!("{word:#0width$x}", width = digits(word)));
        }
        self.word_at(address & !3).ok().map(|word| format!("{word:#010x}"))
    }
}
