//! The micro-operations of a custom instruction.
//!
//! Its operation is one. That also makes the last transfer of its loads or, if it has none, the first of its stores. Any
//! other transfer is a load or a store of the core's own, before the operation or after it.

use super::memory::MemoryAccess;
use super::{Instruction, Operands, Place};
use crate::form::gather;
use crate::registers::{Register, Registers};
use crate::uop::{Access, FIRST, Need, SECOND, Uop};

/// What an instruction set and the other enabled instructions decide.
#[derive(Clone, Copy)]
pub struct Numbering {
    pub first_class: u16,
    pub load: u16,
    pub store: u16,
    /// From here on, a name for each transfer's data.
    pub first_handed_on: Register,
}

/// Its registers as dependences, or why they are unpredictable.
fn names<R: Operands>(place: Place, word: u32) -> Result<Registers, &'static str> {
    let general = |mask, count| match gather(word, mask) as u8 {
        first if first + count > R::FILE.count => Err("a pair starts at the last register"),
        first => R::check(R::FILE.run(first, count)),
    };
    match place {
        Place::Register(mask) => general(mask, 1),
        Place::Pair(mask) => general(mask, 2),
        Place::Carry => Ok(R::CARRY),
        Place::State(index) => Ok(one(R::FIRST_STATE + index as u8)),
        Place::Immediate(_) | Place::Memory => Ok(Registers::NONE),
    }
}

fn one(register: Register) -> Registers {
    [register].into_iter().collect()
}

/// `operation` has its class and its case.
pub fn of<R: Operands>(
    instruction: &Instruction,
    word: u32,
    mut operation: Uop,
    numbering: Numbering,
) -> Result<Vec<Uop>, &'static str> {
    let inputs = instruction.inputs.iter().map(|&place| names::<R>(place, word));
    let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    for output in &instruction.outputs {
        let written = names::<R>(output.place, word)?;
        if operation.written().overlaps(written) {
            return Err("two outputs go to one register");
        }
        operation.add_writes(written, output.result);
    }
    let transfers = |stores: bool| {
        let accesses = instruction.accesses.iter().filter(move |access| access.stores == stores);
        accesses.flat_map(|access| std::iter::repeat_n(access, access.transfers::<R>().0.into())).collect::<Vec<_>>()
    };
    let addressed = |mut uop: Uop, access: &MemoryAccess, inputs: &[Registers]| {
        for &input in &access.addressed_by {
            uop = uop.reads(inputs[input]).reads(R::as_address(inputs[input]));
        }
        uop.accesses(if access.stores { Access::Store } else { Access::Load }, access.transfers::<R>().1)
    };

    let (mut loads, stores, mut uops) = (transfers(false), transfers(true), Vec::new());
    let last_load = loads.pop();
    for (name, access) in (numbering.first_handed_on..).zip(loads) {
        let mut load = addressed(Uop::new(numbering.load), access, &inputs);
        load.add_writes(one(name), FIRST);
        inputs[access.data] |= one(name);
        uops.push(load);
    }
    let mut stores = stores.into_iter();
    if let Some(access) = last_load.or_else(|| stores.next()) {
        operation = addressed(operation, access, &inputs);
    }
    let need = if last_load.is_some() { Need::AfterLoad } else { Need::AtIssue };
    inputs.iter().for_each(|&input| operation.add_reads(input, need));

    let to_store = one(numbering.first_handed_on + uops.len() as u8).only_if(stores.len() > 0);
    operation.add_writes(to_store, SECOND);
    uops.push(operation);
    let store = |access: &MemoryAccess| Uop::new(numbering.store).accesses(Access::Store, access.transfers::<R>().1);
    uops.extend(stores.map(|access| store(access).reads_late(to_store)));
    Ok(uops)
}
