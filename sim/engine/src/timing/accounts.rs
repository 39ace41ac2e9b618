//! Charges each cycle to the account of the oldest operation that has not committed.

use std::collections::VecDeque;

use super::cycle_stack::Cause;
use crate::trace::{Batch, Block};

#[derive(Default)]
pub struct Accounts {
    /// The account of each operation from the oldest on, and of the last that committed. `None` is not measured.
    waiting: VecDeque<Option<u32>>,
    last: Option<u32>,
    /// Each account's cycles by cause.
    pub cycles: Vec<Vec<(Cause, u64)>>,
}

impl Accounts {
    pub fn expect(&mut self, batch: &Batch, blocks: &[Block]) {
        let instructions = batch.records.iter().flat_map(|record| blocks[record.block as usize].by_instruction());
        for (uops, &account) in instructions.zip(&batch.accounts) {
            self.waiting.extend(std::iter::repeat_n(account, uops.len()));
            self.cycles.resize(self.cycles.len().max(account.map_or(0, |account| account as usize + 1)), Vec::new());
        }
    }

    /// `committed` operations leave after these cycles.
    pub fn charge(&mut self, cause: Cause, cycles: u64, committed: usize) {
        if let Some(account) = self.waiting.front().copied().unwrap_or(self.last).filter(|_| cycles > 0) {
            let causes = &mut self.cycles[account as usize];
            match causes.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, sum)) => *sum += cycles,
                None => causes.push((cause, cycles)),
            }
        }
        self.last = self.waiting.drain(..committed).next_back().unwrap_or(self.last);
    }
}
