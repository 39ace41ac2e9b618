//! Branch predictors. Each is trained at once, in program order.

use std::collections::VecDeque;

use super::config::{PredictorConfig, PredictorKind};
use crate::memory::Address;
use crate::trace::{Block, Flow};

/// A two-bit saturating counter.
#[derive(Clone, Copy)]
struct Counter(u8);

impl Counter {
    const WEAKLY_NOT_TAKEN: Counter = Counter(1);
    const WEAKLY_TAKEN: Counter = Counter(2);

    /// What it predicted before it learnt of this outcome.
    fn predict_and_train(&mut self, taken: bool) -> bool {
        let predicted = self.0 >= 2;
        self.0 = if taken { (self.0 + 1).min(3) } else { self.0.saturating_sub(1) };
        predicted
    }
}

#[derive(Clone, Copy)]
struct Target {
    branch: Address,
    target: Address,
    counter: Counter,
}

pub struct Predictor {
    config: PredictorConfig,
    /// Direct mapped. A branch enters when it is first taken.
    btb: Vec<Option<Target>>,
    counters: Vec<Counter>,
    /// The latest outcomes, the newest lowest. It stays 0 but for gshare.
    history: usize,
    returns: VecDeque<Address>,
}

impl Predictor {
    pub fn new(config: &PredictorConfig) -> Predictor {
        let (btb, counters) = (vec![None; config.btb_entries], vec![Counter::WEAKLY_NOT_TAKEN; config.counters]);
        Predictor { config: config.clone(), btb, counters, history: 0, returns: VecDeque::new() }
    }

    /// Whether fetch went the wrong way after `block`, whose branch led to `next`.
    #[inline]
    pub fn mispredicts(&mut self, block: &Block, taken: bool, next: Address) -> bool {
        let target = match self.config.kind {
            PredictorKind::Perfect => return false,
            PredictorKind::NotTaken => None,
            PredictorKind::Btb if block.flow.is_indirect() => None,
            PredictorKind::Btb => self.btb(block, taken, next).filter(|&(_, says_taken)| says_taken).map(|(to, _)| to),
            PredictorKind::Bimodal | PredictorKind::Gshare => self.bimodal(block, taken, next),
        };
        let from_stack = self.return_stack(block, taken);
        from_stack.or(target) != taken.then_some(next)
    }

    fn index(&self, block: &Block, entries: usize) -> usize {
        (block.last().address >> self.config.alignment_bits) as usize & (entries - 1)
    }

    /// On a hit, the stored target and the verdict of the entry's own counter.
    fn btb(&mut self, block: &Block, taken: bool, next: Address) -> Option<(Address, bool)> {
        let (branch, index) = (block.last().address, self.index(block, self.btb.len()));
        match &mut self.btb[index] {
            Some(entry) if entry.branch == branch => {
                let target = if taken { std::mem::replace(&mut entry.target, next) } else { entry.target };
                Some((target, entry.counter.predict_and_train(taken)))
            }
            slot => {
                if taken {
                    *slot = Some(Target { branch, target: next, counter: Counter::WEAKLY_TAKEN });
                }
                None
            }
        }
    }

    /// Direction from a table of counters, target from the BTB.
    fn bimodal(&mut self, block: &Block, taken: bool, next: Address) -> Option<Address> {
        let index = self.index(block, self.counters.len()) ^ (self.history & (self.counters.len() - 1));
        if self.config.kind == PredictorKind::Gshare && block.last().conditional {
            self.history = (self.history << 1 | usize::from(taken)) & ((1 << self.config.history_bits) - 1);
        }
        let says_taken = !block.last().conditional || self.counters[index].predict_and_train(taken);
        self.btb(block, taken, next).filter(|_| says_taken).map(|(target, _)| target)
    }

    /// Supplies the target of an unconditional return.
    fn return_stack(&mut self, block: &Block, taken: bool) -> Option<Address> {
        if self.config.return_stack == 0 || !taken {
            return None;
        }
        if block.flow.is_call() {
            if self.returns.len() == self.config.return_stack {
                self.returns.pop_front();
            }
            self.returns.push_back(block.end);
        }
        if block.flow == Flow::Return { self.returns.pop_back().filter(|_| !block.last().conditional) } else { None }
    }
}
