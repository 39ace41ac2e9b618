//! The loads and stores of custom instructions. Each is made in transfers of at most a word.
//!
//! To a formula, what is loaded are further inputs, and addresses and what is stored are further outputs.

use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::SmallVec;

use super::{Extensions, Instruction, Operands};
use crate::chain::Executed;
use crate::error::Fault;
use crate::isa::InstructionSet;
use crate::memory::Address;

pub const MAX_TRANSFERS: usize = 16;
const MAX_BYTES: usize = 16;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryAccess {
    pub stores: bool,
    pub bytes: u8,
    /// The position of an output.
    pub address: usize,
    /// That of the output that it stores, or of the input that it loads.
    pub data: usize,
    /// The inputs that its address is worked out from.
    pub addressed_by: Vec<usize>,
    /// Whether its address, or what it stores, is worked out from anything that is loaded.
    pub needs_loads: bool,
}

impl MemoryAccess {
    /// How many it takes, and the bytes of each.
    pub fn transfers<R: Operands>(&self) -> (u8, u8) {
        let size = self.bytes.min((R::FILE.bits / 8) as u8);
        (self.bytes / size, size)
    }
}

impl Instruction {
    pub(super) fn transfers<R: Operands>(&self) -> usize {
        self.accesses.iter().map(|access| usize::from(access.transfers::<R>().0)).sum()
    }

    pub(super) fn has_valid_accesses<R: Operands>(&self) -> bool {
        let (inputs, outputs) = (self.inputs.len(), self.outputs.len());
        let is_valid = |access: &MemoryAccess| {
            access.bytes.is_power_of_two()
                && usize::from(access.bytes) <= MAX_BYTES
                && access.address < outputs
                && access.data < if access.stores { outputs } else { inputs }
                && access.addressed_by.iter().all(|&input| input < inputs)
        };
        self.accesses.iter().all(is_valid) && self.transfers::<R>() <= MAX_TRANSFERS
    }
}

/// A processor whose custom instructions can load and store.
pub trait Accesses: InstructionSet {
    type Registers: Operands;

    fn custom(&mut self) -> (&mut Extensions<Self::Registers>, &mut Self::Registers);

    /// Where the engine has what lies at a guest's address.
    fn locate(address: u64) -> Result<Address, Box<Fault>> {
        Address::try_from(address).map_err(|_| Fault::BeyondMemory(address).into())
    }

    fn load_byte(&mut self, address: Address) -> Result<u8, Box<Fault>> {
        Ok(self.world().memory.read::<1>(address)?[0])
    }

    fn store_byte(&mut self, address: Address, byte: u8) -> Executed {
        self.world().memory.write(address, [byte])
    }
}

/// As [`Extensions::execute`], for an instruction that has accesses. They are made in the order of its semantics, but
/// noted as its micro-operations have them: the loads first.
pub fn execute_with_memory<M: Accesses>(machine: &mut M, call: u32) -> Result<Option<u64>, Box<Fault>> {
    let (custom, registers) = machine.custom();
    let call = &custom.calls[call as usize];
    let (index, first_field) = (call.instruction as usize, call.first_field as usize);
    let multiplier = call.multiplier.map(|number| registers.get(number) as u64);
    let (ports, evaluator) = &mut custom.evaluators[index];
    evaluator.start(ports, &custom.fields[first_field..], registers, &custom.state);

    let (mut stored, mut has_loaded) = (SmallVec::<[Address; MAX_TRANSFERS]>::new(), false);
    for at in 0..custom.instructions[index].accesses.len() {
        let custom = machine.custom().0;
        let (access, evaluator) = (&custom.instructions[index].accesses[at], &mut custom.evaluators[index].1);
        if access.needs_loads && std::mem::take(&mut has_loaded) {
            evaluator.work_out();
        }
        let (&MemoryAccess { stores, bytes, data, .. }, (count, size)) = (access, access.transfers::<M::Registers>());
        let start = M::locate(evaluator.output(access.address) as u64)?;
        if !start.is_multiple_of(size.into()) {
            return Err(Fault::Unaligned(start, size.into()).into());
        }
        let mut value = if stores { evaluator.output(data) } else { 0 };
        for offset in 0..bytes {
            let address = start.wrapping_add(offset.into());
            let shift = 8 * if M::BIG_ENDIAN { bytes - 1 - offset } else { offset };
            if stores {
                machine.store_byte(address, (value >> shift) as u8)?;
            } else {
                value |= u128::from(machine.load_byte(address)?) << shift;
            }
        }
        let addresses = (0..count).map(|transfer| start.wrapping_add((transfer * size).into()));
        if stores {
            stored.extend(addresses);
        } else {
            addresses.for_each(|address| machine.world().addresses.push(address));
            machine.custom().0.evaluators[index].1.set_input(data, value);
            has_loaded = true;
        }
    }
    stored.into_iter().for_each(|address| machine.world().addresses.push(address));
    machine.world().custom_counts[index] += 1;

    let (custom, registers) = machine.custom();
    let (ports, evaluator) = &mut custom.evaluators[index];
    if has_loaded {
        evaluator.work_out();
    }
    evaluator.finish(ports, &custom.fields[first_field..], registers, &mut custom.state);
    Ok(multiplier)
}
