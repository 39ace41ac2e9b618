//! Moves an instruction's operands between the machine and a formula's values.
//!
//! They are listed by kind once for the instruction, so a call has only its fields: for each input and then each
//! output, a register's number or an immediate.

use super::value::Value;
use super::{Operands, Place, State};

/// Operands by their positions.
#[derive(Default)]
struct Kinds {
    registers: Vec<usize>,
    pairs: Vec<usize>,
    immediates: Vec<usize>,
    carries: Vec<usize>,
    /// With the piece of state that each is.
    states: Vec<(usize, usize)>,
}

impl Kinds {
    fn of(places: impl Iterator<Item = Place>) -> Kinds {
        let mut kinds = Kinds::default();
        for (at, place) in places.enumerate() {
            match place {
                Place::Register(_) => kinds.registers.push(at),
                Place::Immediate(_) => kinds.immediates.push(at),
                Place::Pair(_) => kinds.pairs.push(at),
                Place::Memory => {}
                Place::Carry => kinds.carries.push(at),
                Place::State(index) => kinds.states.push((at, index)),
            }
        }
        kinds
    }
}

pub struct Ports {
    inputs: Kinds,
    outputs: Kinds,
    first_output: usize,
}

impl Ports {
    pub fn of(instruction: &super::Instruction) -> Ports {
        Ports {
            inputs: Kinds::of(instruction.inputs.iter().copied()),
            outputs: Kinds::of(instruction.outputs.iter().map(|output| output.place)),
            first_output: instruction.inputs.len(),
        }
    }

    #[inline(always)]
    pub fn read<T: Value, R: Operands>(&self, fields: &[u32], registers: &R, state: &State, values: &mut [T]) {
        for &at in &self.inputs.registers {
            let value = registers.get(fields[at] as u8);
            let low = T::from(value as u64);
            values[at] = match (value >> 64) as u64 {
                high @ 1.. if R::FILE.bits > 64 => low | T::from(high) << 64,
                _ => low,
            };
        }
        for &at in &self.inputs.pairs {
            let [low, high] = [0, 1].map(|half| registers.get(fields[at] as u8 + half));
            values[at] = T::from_u128(low) | T::from_u128(high) << R::FILE.bits.into();
        }
        self.inputs.immediates.iter().for_each(|&at| values[at] = u64::from(fields[at]).into());
        self.inputs.carries.iter().for_each(|&at| values[at] = u64::from(registers.carry()).into());
        self.inputs.states.iter().for_each(|&(at, index)| values[at] = T::from_limbs(&state[index]));
    }

    #[inline(always)]
    pub fn write<T: Value, R: Operands>(
        &self,
        fields: &[u32],
        registers: &mut R,
        state: &mut State,
        output: impl Fn(usize) -> T,
    ) {
        for &at in &self.outputs.registers {
            let value = output(at);
            let high = if R::FILE.bits > 64 { value.limb(1) } else { 0 };
            registers.set(fields[self.first_output + at] as u8, u128::from(high) << 64 | u128::from(value.limb(0)));
        }
        for &at in &self.outputs.pairs {
            let (first, value) = (fields[self.first_output + at] as u8, output(at));
            registers.set(first, value.low_u128() & !u128::MAX.unbounded_shl(R::FILE.bits.into()));
            registers.set(first + 1, value.shift_right(R::FILE.bits.into()).low_u128());
        }
        self.outputs.carries.iter().for_each(|&at| registers.set_carry(output(at).limb(0) != 0));
        for &(at, index) in &self.outputs.states {
            let value = output(at);
            state[index] = std::array::from_fn(|limb| value.limb(limb));
        }
    }
}
