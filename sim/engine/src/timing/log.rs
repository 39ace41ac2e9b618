//! When each micro-operation of a range of the run passes each stage.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::memory::Address;
use crate::trace::{Batch, Block};

/// It counts from the start of the measured part, or from the first time that `function` runs in it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogRange {
    pub function: Option<Address>,
    /// Both in instructions.
    pub skip: u64,
    pub count: u64,
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize)]
pub struct StageCycles {
    pub address: Address,
    /// Whether it is the first micro-operation of its instruction.
    pub first: bool,
    pub fetch: u64,
    pub issue: u64,
    /// The first cycle in which all its results can be used.
    pub ready: u64,
    pub commit: u64,
}

pub struct Log {
    /// What is still to come of it.
    range: LogRange,
    /// The number of the first entry's micro-operation. It counts up until there is one.
    start: u64,
    pub stage_cycles: Vec<StageCycles>,
    within: bool,
}

impl Log {
    pub fn new(range: LogRange) -> Log {
        Log { range, start: 0, stage_cycles: Vec::new(), within: false }
    }

    /// Makes a entry for each micro-operation of the range that is in this batch.
    pub fn expect(&mut self, batch: &Batch, blocks: &[Block]) {
        let range = &mut self.range;
        for record in &batch.records {
            let uops = &blocks[record.block as usize].uops;
            for (index, uop) in uops.iter().enumerate() {
                let first = index == 0 || uops[index - 1].instruction != uop.instruction;
                if first {
                    range.function.take_if(|function| record.measured && *function == uop.address);
                    let counts = record.measured && range.function.is_none();
                    self.within = counts && range.skip == 0 && range.count > 0;
                    range.skip = range.skip.saturating_sub(counts.into());
                    range.count -= u64::from(self.within);
                }
                if self.within {
                    self.stage_cycles.push(StageCycles { address: uop.address, first, ..StageCycles::default() });
                } else if self.stage_cycles.is_empty() {
                    self.start += 1;
                } else {
                    // Entries are numbered without a gap, so the range ends with the measured part.
                    range.count = 0;
                    return;
                }
            }
        }
    }

    pub fn stages_of(&mut self, number: u64) -> Option<&mut StageCycles> {
        self.stage_cycles.get_mut(number.checked_sub(self.start)? as usize)
    }
}
