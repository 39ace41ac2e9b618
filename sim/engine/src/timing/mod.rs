//! Replays a trace on many cores, sharing as much work as they have in common.
//!
//! A *chunk* is one execution of a block, with all that decides its timing: its failed conditions, its operands' cases,
//! and the *events* that caches and predictor made of it, such as misses. Equal chunks get one number.
//!
//! Cores with the same caches and predictor share a [`hierarchy`], which makes the chunks. Those that can tell the same
//! events apart share a [`view`] of them. Each core has its own [`pipeline`], with a [`memo`] of what each chunk did to
//! each of its states; and a [`joint_memo`] moves all the memos of a view with one look-up.

mod accounts;
mod cache;
mod config;
mod cycle_stack;
mod data;
mod events;
mod fetch;
mod flash;
mod graph;
mod hierarchy;
mod joint_memo;
mod log;
mod memo;
mod pipeline;
mod predictor;
mod region_timer;
mod store_sets;
mod stores;
mod view;
#[cfg(test)]
mod wide_registers;

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use self::accounts::Accounts;
pub use self::config::{Core, PipelineConfig};
use self::events::EventCounts;
use self::hierarchy::Hierarchy;
use self::joint_memo::JointMemo;
pub use self::log::LogRange;
use self::log::{Log, StageCycles};
use self::memo::{Memo, MemoCounts};
pub(crate) use self::pipeline::Pipeline;
use self::region_timer::RegionTimer;
pub(crate) use self::view::{Op, OpInfo};
use self::view::{View, Visibility};
use crate::clock::Reading;
use crate::memory::Address;
use crate::trace::{Batch, Block, Edge};

/// Tables of chunks are emptied when they hold this many micro-operations.
const MAX_CHUNK_OPS: usize = 1 << 19;
/// About the most that one chunk adds to a memo.
const BYTES_PER_CHUNK: usize = 512;

/// The measured part of the run on one core.
#[derive(Debug, JsonSchema, Serialize)]
pub struct Timing {
    pub cycles: u64,
    pub cycles_by_cause: Vec<(String, u64)>,
    pub region_cycles: Vec<u64>,
    pub events: EventCounts,
    pub memo: MemoCounts,
    pub stage_cycles: Vec<StageCycles>,
    /// Each account's cycles, by the index of their cause.
    pub accounts: Vec<Vec<(u8, u64)>>,
}

/// The sizes of what a program and its instruction set number.
#[derive(Clone, Copy)]
pub struct Dimensions {
    pub classes: usize,
    /// With flags, and the state of custom instructions.
    pub registers: usize,
    /// In bytes.
    pub widest_access: u8,
    pub regions: usize,
}

/// What to note of single operations. With either, nothing is memoised.
pub struct Tracing<'a> {
    pub log: Option<&'a LogRange>,
    pub accounts: bool,
}

/// The cores that share a view.
struct Group<'a> {
    hierarchy: usize,
    view: View,
    joint_memo: JointMemo<'a>,
    /// Each member's place among all the cores.
    places: Vec<usize>,
}

pub struct Replay<'a> {
    hierarchies: Vec<Hierarchy<'a>>,
    groups: Vec<Group<'a>>,
    /// The bytes that all memos together may take. They are checked after every `slice` chunks.
    memo_bytes: usize,
    slice: usize,
    longest_step: u64,
}

/// The index of the first item that is `wanted`, made if there is none.
fn find_or_add<T>(items: &mut Vec<T>, wanted: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> usize {
    items.iter().position(wanted).unwrap_or_else(|| {
        items.push(make());
        items.len() - 1
    })
}

impl<'a> Replay<'a> {
    pub fn new(
        cores: &'a [Core],
        dimensions: Dimensions,
        flash: &'a [Range<Address>],
        memo_bytes: usize,
        tracing: Tracing,
    ) -> Result<Replay<'a>, String> {
        let (mut hierarchies, mut groups) = (Vec::new(), Vec::new());
        for (place, core) in cores.iter().enumerate() {
            core.check(dimensions.classes)?;
            let visibility = Visibility::of(&core.pipeline);
            let same = |h: &Hierarchy| *h.config == core.hierarchy;
            let hierarchy = find_or_add(&mut hierarchies, same, || {
                Hierarchy::new(&core.hierarchy, flash, dimensions.widest_access)
            });
            hierarchies[hierarchy].track_stores(visibility.store_reach);
            let same = |group: &Group| group.hierarchy == hierarchy && group.view.visibility == visibility;
            let make = || Group {
                hierarchy,
                view: View::new(visibility.clone()),
                joint_memo: JointMemo::new(),
                places: Vec::new(),
            };
            let group = find_or_add(&mut groups, same, make);

            let mut pipeline = Pipeline::new(&core.pipeline, dimensions.registers);
            (pipeline.log, pipeline.accounts) =
                (tracing.log.cloned().map(Log::new), tracing.accounts.then(Accounts::default));
            let memoised = memo_bytes > 0 && tracing.log.is_none() && !tracing.accounts;
            groups[group].joint_memo.members.push(Memo::new(pipeline, RegionTimer::new(dimensions.regions), memoised));
            groups[group].places.push(place);
        }
        let slice = (memo_bytes / BYTES_PER_CHUNK / cores.len().max(1)).clamp(1, 2048);
        let (slice, first) = (if memo_bytes == 0 { usize::MAX } else { slice }, cores.first());
        let longest_step = first.map_or(1, |core| core.pipeline.longest_step());
        Ok(Replay { hierarchies, groups, memo_bytes, slice, longest_step })
    }

    fn memos(&mut self) -> impl Iterator<Item = &mut Memo<'a>> {
        self.groups.iter_mut().flat_map(|group| &mut group.joint_memo.members)
    }

    pub fn start(&mut self, measuring: bool, edges: &[Edge]) {
        self.memos().for_each(|memo| memo.region_timer.start(measuring, edges));
    }

    pub fn batch(&mut self, batch: &Batch, blocks: &[Block]) {
        if self.hierarchies.iter().any(|h| h.chunk_ops > MAX_CHUNK_OPS) {
            self.hierarchies.iter_mut().for_each(Hierarchy::forget_chunks);
            for group in &mut self.groups {
                group.view = View::new(group.view.visibility.clone());
                group.joint_memo.flush();
            }
            self.memos().for_each(Memo::flush);
        }
        for hierarchy in &mut self.hierarchies {
            hierarchy.annotate(batch, blocks);
        }
        for memo in self.memos() {
            memo.region_timer.expect(&batch.edges);
            memo.pipeline.log.iter_mut().for_each(|log| log.expect(batch, blocks));
            memo.pipeline.accounts.iter_mut().for_each(|accounts| accounts.expect(batch, blocks));
        }
        for group in &mut self.groups {
            group.view.translate(&self.hierarchies[group.hierarchy], blocks);
        }
        for start in (0..batch.records.len()).step_by(self.slice) {
            for Group { view, joint_memo, .. } in &mut self.groups {
                let rest = &view.stream[start..];
                joint_memo.run(&rest[..rest.len().min(self.slice)], view);
            }
            self.keep_to_budget();
        }
    }

    /// The cycles of all batches so far, if there is just one core.
    pub fn reading(&mut self) -> Option<Reading> {
        let [group] = self.groups.as_mut_slice() else { return None };
        let [memo] = group.joint_memo.members.as_mut_slice() else { return None };
        Some(Reading { cycles: memo.cycles_so_far(), longest_step: self.longest_step })
    }

    /// Flushes the largest tables until the rest fit.
    fn keep_to_budget(&mut self) {
        let own = |group: &Group| group.joint_memo.bytes();
        let largest = |group: &Group| group.joint_memo.members.iter().map(|memo| memo.bytes).max().unwrap_or(0);
        while self.groups.iter().map(own).sum::<usize>() + self.memos().map(|memo| memo.bytes).sum::<usize>()
            > self.memo_bytes
        {
            let group =
                self.groups.iter_mut().max_by_key(|group| own(group).max(largest(group))).expect("bytes have an owner");
            let (joint_bytes, memo_bytes) = (own(group), largest(group));
            group.joint_memo.flush();
            if memo_bytes >= joint_bytes {
                group.joint_memo.members.iter_mut().filter(|memo| 2 * memo.bytes > memo_bytes).for_each(Memo::flush);
            }
        }
    }

    pub fn finish(self) -> Vec<Timing> {
        let mut timings = Vec::new();
        for mut group in self.groups {
            group.joint_memo.flush();
            let events = self.hierarchies[group.hierarchy].sink.counts;
            let timing = |mut memo: Memo| {
                let total = memo.drain();
                let (measured, region_cycles) = memo.region_timer.stop(&total);
                Timing {
                    cycles: measured.cycles,
                    cycles_by_cause: measured.named(memo.pipeline.config),
                    region_cycles,
                    events,
                    memo: memo.counts,
                    stage_cycles: memo.pipeline.log.map_or(Vec::new(), |log| log.stage_cycles),
                    accounts: memo.pipeline.accounts.map_or(Vec::new(), |accounts| accounts.cycles),
                }
            };
            timings.extend(group.places.into_iter().zip(group.joint_memo.members.into_iter().map(timing)));
        }
        timings.sort_by_key(|&(place, _)| place);
        timings.into_iter().map(|(_, timing)| timing).collect()
    }
}
