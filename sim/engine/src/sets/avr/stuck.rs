//! Tells when a program waits for something that is not simulated: it comes back to the very same state.

use super::registers::RegisterValues;
use crate::error::Fault;
use crate::memory::Address;

#[derive(Default)]
pub struct Watch {
    /// Whether memory or the output has changed since the last look.
    pub changed: bool,
    /// The peripheral that was last read since then.
    pub polled: Option<u16>,
    /// Brent's search for a cycle: a state is kept for twice as many looks as the one before.
    kept: Option<(Address, RegisterValues)>,
    looks: u64,
}

impl Watch {
    pub fn look(&mut self, registers: &RegisterValues, next: Address) -> Result<(), Fault> {
        if self.changed {
            *self = Watch::default();
        } else if self.kept.as_ref().is_some_and(|(address, kept)| *address == next && kept == registers) {
            return Err(self.polled.map_or(Fault::AwaitsInterrupt, Fault::AwaitsPeripheral));
        } else {
            self.looks += 1;
            if self.looks.is_power_of_two() {
                self.kept = Some((next, registers.clone()));
            }
        }
        Ok(())
    }
}
