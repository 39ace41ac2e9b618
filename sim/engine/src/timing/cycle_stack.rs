//! Cycles, and what each was spent on.

use super::config::{MAX_UNITS, PipelineConfig};

/// An index into [`CycleStack::causes`].
pub type Cause = u8;

pub const USEFUL: Cause = 0;
pub const UNIT_BUSY: Cause = 1;
pub const BRANCH: Cause = 2;
pub const ICACHE: Cause = 3;
pub const DCACHE: Cause = 4;
pub const WINDOW_FULL: Cause = 5;
const CAUSE_NAMES: [&str; 6] = ["useful", "unit_busy", "branch", "icache", "dcache", "window_full"];
pub const CAUSES: usize = CAUSE_NAMES.len() + MAX_UNITS;

/// Waiting for a result of this unit.
pub fn waiting_for(unit: usize) -> Cause {
    (CAUSE_NAMES.len() + unit) as Cause
}

#[derive(Clone, Debug, Default)]
pub struct CycleStack {
    pub cycles: u64,
    pub causes: [u64; CAUSES],
}

impl CycleStack {
    pub fn charge(&mut self, cause: Cause, cycles: u64) {
        self.cycles += cycles;
        self.causes[cause as usize] += cycles;
    }

    pub fn add(&mut self, other: &CycleStack) {
        self.cycles += other.cycles;
        self.causes.iter_mut().zip(other.causes).for_each(|(mine, theirs)| *mine += theirs);
    }

    pub fn subtract(&mut self, other: &CycleStack) {
        self.cycles -= other.cycles;
        self.causes.iter_mut().zip(other.causes).for_each(|(mine, theirs)| *mine -= theirs);
    }

    pub fn named(&self, config: &PipelineConfig) -> Vec<(String, u64)> {
        let waits = config.units.iter().map(|unit| format!("wait_{}", unit.name));
        CAUSE_NAMES.into_iter().map(String::from).chain(waits).zip(self.causes).collect()
    }
}
