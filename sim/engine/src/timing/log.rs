//! When each micro-operation of a stretch of the run passes each stage.

use serde::{Deserialize, Serialize};

use crate::memory::Address;
use crate::trace::{Batch, Block};

/// It counts from the start of the measured part, or from the first time that `function` runs in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stretch {
    pub function: Option<Address>,
    /// Both in instructions.
    pub skip: u64,
    pub count: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Passage {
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
    stretch: Stretch,
    /// The number of the first passage's micro-operation. It counts up until there is one.
    start: u64,
    pub passages: Vec<Passage>,
    within: bool,
}

impl Log {
    pub fn new(stretch: Stretch) -> Log {
        Log { stretch, start: 0, passages: Vec::new(), within: false }
    }

    /// Makes a passage for each micro-operation of the stretch that is in this batch.
    pub fn expect(&mut self, batch: &Batch, blocks: &[Block]) {
        let stretch = &mut self.stretch;
        for record in &batch.records {
            let uops = &blocks[record.block as usize].uops;
            for (index, uop) in uops.iter().enumerate() {
                let first = index == 0 || uops[index - 1].instruction != uop.instruction;
                if first {
                    stretch.function.take_if(|function| record.measured && *function == uop.address);
                    let counts = record.measured && stretch.function.is_none();
                    self.within = counts && stretch.skip == 0 && stretch.count > 0;
                    stretch.skip = stretch.skip.saturating_sub(counts.into());
                    stretch.count -= u64::from(self.within);
                }
                if self.within {
                    self.passages.push(Passage { address: uop.address, first, ..Passage::default() });
                } else if self.passages.is_empty() {
                    self.start += 1;
                } else {
                    // Passages are numbered without a gap, so the stretch ends with the measured part.
                    stretch.count = 0;
                    return;
                }
            }
        }
    }

    pub fn passage(&mut self, number: u64) -> Option<&mut Passage> {
        self.passages.get_mut(number.checked_sub(self.start)? as usize)
    }
}
