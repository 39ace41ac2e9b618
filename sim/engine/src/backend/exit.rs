//! The two ends of a block: where its variables are when it starts, and how they get to where the next wants them.

use super::allocator::{Allocator, Home, NEVER, Stuck};
use super::routine::{LiveOut, Value};
use super::target::{Mask, Reg, bit, members, narrowed};

/// Where a variable is between two blocks: in a register, in its slot, or in both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Berth {
    pub variable: Value,
    pub register: Option<Reg>,
    pub in_slot: bool,
}

pub struct Departure {
    pub berths: Vec<Berth>,
    /// The registers of what the block's branch or call takes.
    pub taken: Vec<Reg>,
    /// All the registers whose values count afterwards.
    pub registers: Mask,
}

/// A variable that is read later than this is not loaded just to be in a register.
const SOON: u32 = 64;

impl Allocator<'_> {
    pub fn enter(&mut self, berths: &[Berth]) {
        let mut needed = vec![false; self.next.len()];
        self.note_exit();
        self.graph.needs.iter().flatten().for_each(|&value| needed[value as usize] = true);
        for berth in berths {
            if needed[berth.variable as usize] || self.next[berth.variable as usize] != NEVER {
                berth.register.into_iter().for_each(|register| self.assign(berth.variable, register));
                if berth.in_slot {
                    self.set_home(berth.variable, Home::Slot(berth.variable));
                }
            }
        }
    }

    fn pointer_of(&self, value: Value) -> Option<Value> {
        self.graph.places[value as usize]?.pointer
    }

    /// Makes `next` hold the uses after the last step.
    pub fn note_exit(&mut self) {
        let (block, end) = (self.graph.block, self.order.len() as u32);
        self.next.fill(NEVER);
        let uses = block.live_out.iter().map(|out| (out.value, end + out.distance));
        for (value, position) in uses.chain(block.takes.iter().map(|&(value, _)| (value, end))) {
            for value in [Some(value), self.pointer_of(value)].into_iter().flatten() {
                self.next[value as usize] = self.next[value as usize].min(position);
            }
        }
    }

    /// Variables that `required` does not name stay where they are, as far as they can.
    pub fn leave(&mut self, required: &[Berth]) -> Result<Departure, Stuck> {
        self.position = self.order.len();
        self.leave_memory()?;
        let (block, mut moves, mut used) = (self.graph.block, Vec::new(), 0);
        let berth_of = |out: &LiveOut| required.iter().find(|berth| berth.variable == out.variable).copied();
        let mut berths: Vec<Option<Berth>> = block.live_out.iter().map(berth_of).collect();
        for (out, berth) in block.live_out.iter().zip(&berths) {
            if let Some(register) = berth.and_then(|berth| berth.register) {
                moves.push((out.value, register));
                used |= self.span(out.value, register);
            }
        }
        let mut taken = Vec::new();
        for &(value, allowed) in &block.takes {
            let shared = moves.iter().find(|&&(own, register)| own == value && allowed & bit(register) != 0);
            let register = match shared {
                Some(&(_, register)) => register,
                None if allowed.count_ones() == 1 => allowed.trailing_zeros() as Reg,
                None => self.nearest(value, self.clear_of(value, allowed, used)).ok_or(Stuck)?,
            };
            moves.push((value, register));
            taken.push(register);
            used |= self.span(value, register);
        }
        let mut barred = block.clobbers
            | berths.iter().zip(&block.live_out).fold(0, |all, (berth, out)| {
                all | berth.and_then(|berth| berth.register).map_or(0, |register| self.span(out.value, register))
            });
        for in_place in [true, false] {
            for (out, berth) in block.live_out.iter().zip(&mut berths).filter(|(_, berth)| berth.is_none()) {
                let own = moves
                    .iter()
                    .filter(|&&(value, _)| value == out.value)
                    .fold(0, |all, &(_, to)| all | self.span(out.value, to));
                let open = self.clear_of(out.value, self.kind(out.value).registers, barred | used & !own);
                let in_slot = self.home(out.value) == Home::Slot(out.variable);
                let there = open & self.copies[out.value as usize];
                if in_place && there == 0 {
                    continue;
                }
                let is_worth = !in_slot && (self.copies[out.value as usize] != 0 || out.distance < SOON);
                let register =
                    self.nearest(out.value, if in_place { there } else { open }).filter(|_| in_place || is_worth);
                *berth = Some(Berth { variable: out.variable, register, in_slot: in_slot || register.is_none() });
                if let Some(register) = register {
                    moves.push((out.value, register));
                    barred |= self.span(out.value, register);
                }
            }
        }
        let berths: Vec<Berth> = berths.into_iter().flatten().collect();
        self.fill_slots(&berths, &moves)?;
        let registers = self.move_all(&moves)?;
        Ok(Departure { berths, taken, registers })
    }

    /// One of `open`: best one that has the value, or else a free one.
    fn nearest(&self, value: Value, open: Mask) -> Option<Reg> {
        let free = self.clear_of(value, open, self.occupied);
        let best = narrowed(narrowed(open, self.copies[value as usize] | free), self.copies[value as usize]);
        (best != 0).then(|| self.choose(value, narrowed(best, self.preferred[value as usize])))
    }

    /// From here on, nothing is loaded through a pointer.
    fn leave_memory(&mut self) -> Result<(), Stuck> {
        for value in self.graph.leaving() {
            if self.home(value) == Home::Place && self.pointer_of(value).is_some() {
                self.fetch(value, self.kind(value).registers, 0)?;
                self.set_home(value, Home::None);
            }
        }
        self.release_all_but(|value| self.graph.leaving().any(|own| own == value));
        Ok(())
    }

    fn release_all_but(&mut self, is_needed: impl Fn(Value) -> bool) {
        for register in members(self.occupied) {
            let value = self.holds[usize::from(register)];
            if !is_needed(value) {
                self.release(value);
            }
        }
    }

    fn fill_slots(&mut self, berths: &[Berth], moves: &[(Value, Reg)]) -> Result<(), Stuck> {
        let outs = self.graph.block.live_out.iter().zip(berths);
        let is_missing =
            |(out, berth): &(&LiveOut, &Berth)| berth.in_slot && self.home(out.value) != Home::Slot(out.variable);
        let mut missing: Vec<LiveOut> = outs.filter(is_missing).map(|(&out, _)| out).collect();
        missing.sort_by_key(|out| self.copies[out.value as usize] != 0);
        while let Some(&LiveOut { variable, value, .. }) = missing.last() {
            let is_needed = |own: Value, missing: &[LiveOut]| {
                missing.iter().any(|out| out.value == own) || moves.iter().any(|&(moved, _)| moved == own)
            };
            // The slot may have the variable's old value, for which another variable waits.
            if variable != value && self.home(variable) == Home::Slot(variable) {
                if is_needed(variable, &missing) {
                    self.fetch(variable, self.kind(variable).registers, 0)?;
                }
                self.set_home(variable, Home::None);
            }
            if self.home(value) != Home::Slot(variable) {
                self.spill_to(value, variable, 0)?;
            }
            missing.pop();
            self.release_all_but(|own| is_needed(own, &missing));
        }
        self.release_all_but(|own| moves.iter().any(|&(moved, _)| moved == own));
        Ok(())
    }

    /// Whether a load, or what makes the value, can go straight to that register.
    fn is_reached(&self, value: Value, register: Reg) -> bool {
        let target = self.graph.target;
        let loaded =
            self.kind(value).moves.map_or(Mask::MAX, |(_, transfer)| target.transfers[usize::from(transfer)].data);
        let made = self.graph.routine.values[value as usize]
            .made_by
            .map_or(Mask::MAX, |maker| target.opcode(maker).results[0]);
        loaded & made & bit(register) != 0
    }

    /// Gives the registers that it has filled. Those that are reached only by way of another come first.
    fn move_all(&mut self, moves: &[(Value, Reg)]) -> Result<Mask, Stuck> {
        let mut filled = 0;
        for reached in [false, true] {
            let mut left: Vec<_> =
                moves.iter().copied().filter(|&(value, to)| self.is_reached(value, to) == reached).collect();
            loop {
                left.retain(|&(value, register)| {
                    let is_there = self.copies[value as usize] & bit(register) != 0;
                    filled |= if is_there { self.span(value, register) } else { 0 };
                    !is_there
                });
                let is_blocked = |&&(value, register): &&(Value, Reg)| self.span(value, register) & self.occupied != 0;
                let Some(&(value, register)) = left.iter().min_by_key(is_blocked) else { break };
                self.bring(value, bit(register), filled, value)?;
                if moves.iter().filter(|&&(own, _)| own == value).count() == 1 {
                    self.keep_only(value, bit(register));
                }
            }
        }
        Ok(filled)
    }

    fn keep_only(&mut self, value: Value, registers: Mask) {
        let kept = self.copies[value as usize] & registers;
        self.release(value);
        members(kept).for_each(|register| self.assign(value, register));
    }
}
