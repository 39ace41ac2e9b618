//! Times a run of instructions on the engine's pipeline, with no misses.

use super::routine::Action;
use super::stream::Item;
use super::target::{Dependence, Target};
use crate::timing::{Op, OpInfo, Pipeline};
use crate::uop::{Access, BASE, SECOND};

/// The names that a [`Dependence`] can have.
const NAMES: usize = 256;
/// After so many idle cycles, nothing is left of the last run.
const PAUSE: u64 = 1 << 16;

pub struct Scorer<'a> {
    target: &'a Target,
    pipeline: Pipeline<'a>,
    op: Op,
    /// What each instruction adds, for its fetch.
    pub fetch: u32,
}

impl<'a> Scorer<'a> {
    pub fn new(target: &'a Target) -> Scorer<'a> {
        Scorer { target, pipeline: Pipeline::new(&target.pipeline, NAMES), op: Op::default(), fetch: 0 }
    }

    pub fn cycles(&mut self, items: &[Item]) -> u32 {
        self.pipeline.now += PAUSE;
        self.pipeline.fetch_slots = self.target.pipeline.fetch_width;
        let start = self.pipeline.now;
        for (at, item) in items.iter().enumerate() {
            let name = |of: Dependence| of.register.map_or(0, |at| item.registers[usize::from(at)]) + of.offset;
            let overlaps = |next: &Item| next.is_load() && next.reads & item.writes == 0;
            for uop in &self.target.opcode(item.opcode).uops {
                let class = uop.before_load.filter(|_| items.get(at + 1).is_some_and(overlaps)).unwrap_or(uop.timing);
                let mut flags = match uop.access {
                    Some(Access::Load) => OpInfo::LOAD,
                    Some(Access::Store) => OpInfo::STORE,
                    _ => 0,
                };
                self.op.reads.clear();
                uop.reads.iter().for_each(|&(of, need)| self.op.reads.push((name(of), need)));
                self.op.writes.clear();
                for &(of, result) in &uop.writes {
                    self.op.writes.push((result, name(of)));
                    flags |= match result {
                        SECOND => OpInfo::SECOND,
                        BASE => OpInfo::BASE,
                        _ => 0,
                    };
                }
                self.op.info = OpInfo { class, case: uop.case, flags, halfwords: 0 };
                self.pipeline.feed(std::slice::from_ref(&self.op));
            }
        }
        self.pipeline.drain();
        let end = self.pipeline.lanes.iter().fold(self.pipeline.now, |last, &free| last.max(free));
        let listed: u32 = items.iter().filter(|item| item.action == Action::List).map(|item| item.subject).sum();
        (end - start) as u32 + self.fetch * (items.len() as u32 - listed)
    }
}
