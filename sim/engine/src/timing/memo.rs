//! Remembers what the pipeline did: (state, chunk) gives (next state, cycles, causes).
//!
//! It is only a cache. Whether a chunk is looked up or stepped, every counter comes out the same.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use super::config::PipelineConfig;
use super::pipeline::Pipeline;
use super::stopwatch::Stopwatch;
use super::tally::{Cause, Tally};
use super::view::{Op, View};

/// When more than 40% of this many look-ups miss, the memo costs more than it saves.
const TRIAL: usize = 8192;
const TOLERATED_MISSES: usize = TRIAL * 2 / 5;
/// The pipeline is then stepped plainly for a rest, which doubles each time in a row.
const LONGEST_REST: usize = 64 * TRIAL;
/// What a state and a transition cost beyond their own bytes, in tables and in the allocator.
const STATE_OVERHEAD: usize = 64;
const TRANSITION_OVERHEAD: usize = 128;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct MemoCounts {
    /// Chunks that were looked up and found, and those that the pipeline stepped through.
    pub hits: u64,
    pub stepped: u64,
    pub flushes: u64,
}

/// What each hit touches.
struct Transition {
    chunk: u32,
    next_state: u32,
    cycles: u32,
    /// The transitions that followed it most recently, which spare the hash look-up.
    successors: [u32; 2],
    marked: bool,
    /// Since its causes were last added to the total.
    uses: u64,
}

struct Detail {
    causes: Box<[(Cause, u32)]>,
    marks: Box<[Tally]>,
}

pub struct Memo<'a> {
    pub pipeline: Pipeline<'a>,
    states: IndexSet<Box<[u8]>, FxBuildHasher>,
    table: FxHashMap<(u32, u32), u32>,
    transitions: Vec<Transition>,
    details: Vec<Detail>,
    /// The transition just taken. With none, only the pipeline knows the state.
    last: u32,
    /// Whether hits have left the pipeline behind.
    stale: bool,
    /// Its cycles are up to date; its causes lack those of the transitions' `uses`.
    total: Tally,
    bytes: usize,
    budget: usize,
    /// Look-ups and misses in the current trial, chunks left of the current rest, and the length of the next.
    lookups: usize,
    misses: usize,
    resting: usize,
    next_rest: usize,
    scratch: Vec<u8>,
    pub counts: MemoCounts,
}

impl<'a> Memo<'a> {
    /// With a `budget` of 0 bytes, everything is stepped.
    pub fn new(config: &'a PipelineConfig, budget: usize) -> Memo<'a> {
        Memo {
            pipeline: Pipeline::new(config),
            states: IndexSet::default(),
            table: FxHashMap::default(),
            transitions: Vec::new(),
            details: Vec::new(),
            last: NONE,
            stale: false,
            total: Tally::default(),
            bytes: 0,
            budget,
            lookups: 0,
            misses: 0,
            resting: if budget == 0 { usize::MAX } else { 0 },
            next_rest: TRIAL,
            scratch: Vec::new(),
            counts: MemoCounts::default(),
        }
    }

    pub fn run(&mut self, view: &View, stopwatch: &mut Stopwatch) {
        let mut stream = view.stream.as_slice();
        while !stream.is_empty() {
            let count = stream.len().min(if self.resting > 0 { self.resting } else { TRIAL - self.lookups });
            let (chunks, rest) = stream.split_at(count);
            stream = rest;
            if self.resting > 0 {
                self.resting -= count;
                self.counts.stepped += count as u64;
                self.leave_table();
                chunks.iter().for_each(|&chunk| self.pipeline.feed(&view.chunks[chunk as usize]));
                self.collect(stopwatch);
            } else {
                self.look_up(chunks, view, stopwatch);
            }
        }
    }

    /// Lets the pipeline run empty, and gives the tally of the whole run.
    pub fn drain(&mut self, stopwatch: &mut Stopwatch) -> Tally {
        self.leave_table();
        self.pipeline.drain();
        self.collect(stopwatch);
        self.fold().clone()
    }

    pub fn flush(&mut self) {
        self.leave_table();
        self.fold();
        self.states.clear();
        self.table.clear();
        self.transitions.clear();
        self.details.clear();
        self.bytes = 0;
        self.counts.flushes += 1;
    }

    fn look_up(&mut self, chunks: &[u32], view: &View, stopwatch: &mut Stopwatch) {
        let misses_before = self.misses;
        for &chunk in chunks {
            let hinted = self.transitions.get(self.last as usize).and_then(|last| {
                let follows = |&next: &u32| self.transitions.get(next as usize).is_some_and(|t| t.chunk == chunk);
                last.successors.into_iter().find(follows)
            });
            self.last = match hinted {
                Some(next) => {
                    self.stale = true;
                    next
                }
                None => self.search(chunk, &view.chunks[chunk as usize]),
            };
            if self.transitions[self.last as usize].marked {
                for mark in self.details[self.last as usize].marks.clone() {
                    self.mark(&mark, stopwatch);
                }
            }
            let transition = &mut self.transitions[self.last as usize];
            transition.uses += 1;
            self.total.cycles += u64::from(transition.cycles);
        }
        let missed = self.misses - misses_before;
        self.counts.stepped += missed as u64;
        self.counts.hits += (chunks.len() - missed) as u64;

        self.lookups += chunks.len();
        if self.lookups == TRIAL {
            self.resting = if self.misses > TOLERATED_MISSES { self.next_rest } else { 0 };
            self.next_rest = (2 * self.resting).clamp(TRIAL, LONGEST_REST);
            (self.lookups, self.misses) = (0, 0);
        }
    }

    /// Finds the transition for `chunk` from the current state, or makes it.
    #[inline(never)]
    fn search(&mut self, chunk: u32, ops: &[Op]) -> u32 {
        if self.bytes > self.budget {
            self.flush();
        }
        let state = match self.transitions.get(self.last as usize) {
            Some(last) => last.next_state,
            None => self.intern_state(),
        };
        let next = match self.table.get(&(state, chunk)) {
            Some(&next) => {
                self.stale = true;
                next
            }
            None => self.learn(state, chunk, ops),
        };
        if let Some(last) = self.transitions.get_mut(self.last as usize) {
            last.successors = [next, last.successors[0]];
        }
        next
    }

    fn learn(&mut self, state: u32, chunk: u32, ops: &[Op]) -> u32 {
        self.misses += 1;
        self.catch_up();
        self.pipeline.feed(ops);
        let tally = std::mem::take(&mut self.pipeline.tally);
        let causes = (0..).zip(tally.causes).filter(|&(_, cycles)| cycles > 0);
        let detail = Detail {
            causes: causes.map(|(cause, cycles)| (cause, cycles as u32)).collect(),
            marks: self.pipeline.marks.drain(..).collect(),
        };
        self.bytes += TRANSITION_OVERHEAD + size_of_val(&*detail.causes) + size_of_val(&*detail.marks);
        let (next_state, cycles, marked) = (self.intern_state(), tally.cycles as u32, !detail.marks.is_empty());
        let index = self.transitions.len() as u32;
        self.transitions.push(Transition { chunk, next_state, cycles, successors: [NONE; 2], marked, uses: 0 });
        self.details.push(detail);
        self.table.insert((state, chunk), index);
        index
    }

    fn intern_state(&mut self) -> u32 {
        self.pipeline.save(&mut self.scratch);
        let index = self.states.get_index_of(self.scratch.as_slice()).unwrap_or_else(|| {
            self.bytes += STATE_OVERHEAD + self.scratch.len();
            self.states.insert_full(self.scratch.as_slice().into()).0
        });
        index as u32
    }

    /// Brings the pipeline to the state that hits have led to.
    fn catch_up(&mut self) {
        if std::mem::take(&mut self.stale) {
            self.pipeline.restore(&self.states[self.transitions[self.last as usize].next_state as usize]);
        }
    }

    fn leave_table(&mut self) {
        self.catch_up();
        self.last = NONE;
    }

    /// Takes over what the pipeline has counted while it was stepped plainly.
    fn collect(&mut self, stopwatch: &mut Stopwatch) {
        for mark in std::mem::take(&mut self.pipeline.marks) {
            self.mark(&mark, stopwatch);
        }
        self.total.add(&std::mem::take(&mut self.pipeline.tally));
    }

    /// A marked operation commits `ahead` of the total.
    fn mark(&mut self, ahead: &Tally, stopwatch: &mut Stopwatch) {
        stopwatch.mark(self.total.cycles + ahead.cycles, || {
            let mut tally = self.fold().clone();
            tally.add(ahead);
            tally
        });
    }

    /// Adds each transition's causes, times its uses, to the total.
    fn fold(&mut self) -> &Tally {
        for (transition, detail) in self.transitions.iter_mut().zip(&self.details) {
            let uses = std::mem::take(&mut transition.uses);
            for &(cause, cycles) in &detail.causes {
                self.total.causes[cause as usize] += uses * u64::from(cycles);
            }
        }
        &self.total
    }
}
