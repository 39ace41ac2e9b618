//! Register windows, and what an operating system does when they run out: it spills the oldest to its frame on the
//! stack, and fills it from there when it is needed again.

use std::collections::VecDeque;

use super::class::Class;
use super::form::{Decoding, Fields, Form, row};
use super::registers::{BIAS, FP, GENERAL, INS, LOCALS, OUTS, eight};
use super::{Cpu, Executed, aligned};
use crate::error::Fault;
use crate::memory::Address;
use crate::trace::{Addresses, Flow};
use crate::uop::{Access, Uop};

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    row("10 ddddd 111100 sssss i ooooooooooooo", "save {s}, {o}, {d}", save),
    row("10 ddddd 111101 sssss i ooooooooooooo", "restore {s}, {o}, {d}", restore),
    row("10 ..... 111001 sssss i ooooooooooooo", "return {address}", return_),
    row("10 00000 101011 00000 0 0000000000000", "flushw", flush),
];

/// Of eight windows, one is the current one and one overlaps its outs.
const CALLERS: usize = 6;
/// The digits, in base 4, of the number of a block's traps.
const SPILL: u32 = 1;
const FILL: u32 = 2;

/// A function's locals, and then its ins.
type Window = [u64; 16];

#[derive(Default)]
pub struct Windows {
    /// Those that are still in registers, the oldest first.
    callers: VecDeque<Window>,
    /// The traps of the running block, the latest lowest, and the frame of each.
    traps: u32,
    frames: Vec<Address>,
}

impl Windows {
    #[inline(always)]
    pub fn take_traps(&mut self, addresses: &mut Addresses) -> Option<u32> {
        if self.traps == 0 {
            return None;
        }
        self.frames.drain(..).flat_map(places).for_each(|address| addresses.push(address));
        Some(std::mem::take(&mut self.traps))
    }

    fn note(&mut self, trap: u32, stack_pointer: u64) -> Result<Address, Box<Fault>> {
        if stack_pointer.is_multiple_of(2) {
            return Err(Fault::Unsupported("the stack frame of a 32-bit program, whose pointer has no bias,").into());
        }
        let frame = aligned(stack_pointer.wrapping_add(BIAS), 8)?;
        self.traps = self.traps << 2 | trap;
        self.frames.push(frame);
        Ok(frame)
    }
}

fn places(frame: Address) -> impl Iterator<Item = Address> {
    (0..16).map(move |index| frame.wrapping_add(8 * index))
}

/// Each is the way in, an access for each register, and the way back.
pub fn handlers(traps: u32) -> Vec<Uop> {
    let mut uops = Vec::new();
    for trap in (0..16).rev().map(|digit| traps >> (2 * digit) & 3).filter(|&trap| trap != 0) {
        let access = |register: u8| match trap {
            SPILL => Uop::new(Class::Store).accesses(Access::Store, 8),
            _ => Uop::new(Class::Load).writes(GENERAL.at(register)).accesses(Access::Load, 8),
        };
        uops.push(Uop::new(Class::Trap));
        uops.extend((LOCALS..LOCALS + 16).map(access));
        uops.push(Uop::new(Class::Trap));
    }
    uops
}

impl Cpu {
    /// Until only `kept` are left. A window's stack pointer is the frame pointer of the next.
    #[cold]
    fn spill(&mut self, kept: usize) -> Executed {
        while self.windows.callers.len() > kept {
            let pointer = self.windows.callers.get(1).map_or(self.r[FP], |next| next[usize::from(FP - LOCALS)]);
            let frame = self.windows.note(SPILL, pointer)?;
            for (address, value) in places(frame).zip(self.windows.callers[0]) {
                self.world.memory.write(address, value.to_be_bytes())?;
            }
            self.windows.callers.pop_front();
        }
        Ok(())
    }

    #[cold]
    fn fill(&mut self) -> Result<Window, Box<Fault>> {
        let mut window = Window::default();
        for (address, value) in places(self.windows.note(FILL, self.r[FP])?).zip(&mut window) {
            *value = u64::from_be_bytes(self.world.memory.read(address)?);
        }
        Ok(window)
    }

    /// The new locals and outs are undefined. Here they keep the caller's values.
    fn enter_window(&mut self) -> Executed {
        if self.windows.callers.len() == CALLERS {
            self.spill(CALLERS - 1)?;
        }
        self.windows.callers.push_back(std::array::from_fn(|at| self.r.general[usize::from(LOCALS) + at]));
        self.r.general.copy_within(usize::from(OUTS)..usize::from(LOCALS), INS.into());
        Ok(())
    }

    fn leave_window(&mut self) -> Executed {
        let window = self.windows.callers.pop_back().map_or_else(|| self.fill(), Ok)?;
        self.r.general.copy_within(usize::from(INS).., OUTS.into());
        self.r.general[usize::from(LOCALS)..].copy_from_slice(&window);
        Ok(())
    }
}

/// The eight registers that two windows share change their names, which is timed as a move.
fn renaming(f: &Fields, from: u8, to: u8) -> Vec<Uop> {
    vec![Uop::new(Class::Window).reads(f.sources() | eight(from)).writes(f.destination() | eight(to))]
}

fn save(f: &Fields) -> Decoding {
    let op = f.op(|cpu, op| {
        let sum = cpu.sum(op);
        cpu.enter_window().and_then(|()| cpu.set(op, sum))
    });
    f.many(op, renaming(f, OUTS, INS), Flow::MayTrap)
}

fn restore(f: &Fields) -> Decoding {
    let op = f.op(|cpu, op| {
        let sum = cpu.sum(op);
        cpu.leave_window().and_then(|()| cpu.set(op, sum))
    });
    f.many(op, renaming(f, INS, OUTS), Flow::MayTrap)
}

fn return_(f: &Fields) -> Decoding {
    f.many(
        f.op(|cpu, op| cpu.jump(cpu.sum(op)).and_then(|()| cpu.leave_window())),
        renaming(f, INS, OUTS),
        Flow::Return,
    )
}

fn flush(f: &Fields) -> Decoding {
    f.many(f.op(|cpu, _| cpu.spill(0)), vec![Uop::new(Class::Window)], Flow::MayTrap)
}
