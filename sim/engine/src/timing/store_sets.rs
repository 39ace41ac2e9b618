//! Store sets (Chrysos and Emer, 1998): a load that has once overtaken a store to its address waits from then on for
//! the latest store of the set that the two were put in, whatever their addresses.
//!
//! Program order cannot tell whether a load did overtake. Each that could have is taken to have done so; where it would
//! not have, waiting costs it little.

use super::config::StoreSetConfig;
use super::stores::Stores;
use crate::memory::Address;

pub struct StoreSets {
    config: StoreSetConfig,
    /// The stores in reach, each by the blocks that it touches, and their instructions' entries.
    recent: Stores,
    entries: Vec<usize>,
    /// Each entry's set, and each set's latest store.
    sets: Vec<Option<usize>>,
    latest: Vec<Option<u64>>,
}

impl StoreSets {
    pub fn new(config: &StoreSetConfig) -> StoreSets {
        StoreSets {
            config: config.clone(),
            recent: Stores::new(config.reach.into(), 4),
            entries: vec![0; config.reach.into()],
            sets: vec![None; config.entries],
            latest: vec![None; config.entries],
        }
    }

    /// How far back the store lies that micro-operation number `at`, of the instruction at `pc`, has to wait for.
    pub fn access(&mut self, stores: bool, pc: Address, address: Address, at: u64) -> Option<u16> {
        let (entry, reach) = ((pc >> 2) as usize % self.sets.len(), u64::from(self.config.reach));
        // Each block stands for one word.
        let block = (address / self.config.alias_bytes).wrapping_mul(4);
        if stores {
            self.recent.store(block, 4, at);
            self.entries[(at % reach) as usize] = entry;
        } else {
            self.recent.load(block, 4, at, |back| {
                let store = self.entries[((at - u64::from(back)) % reach) as usize];
                let set = self.sets[entry].into_iter().chain(self.sets[store]).min().unwrap_or(entry);
                (self.sets[entry], self.sets[store]) = (Some(set), Some(set));
            });
        }
        let latest = &mut self.latest[self.sets[entry]?];
        let before = if stores { latest.replace(at) } else { *latest };
        before.map(|store| at - store).filter(|&back| back < reach).map(|back| back as u16)
    }
}
