//! A short way for the usual shape of an instruction: two words from `a * b + c + d`, with or without carries.
//!
//! It is recognised in a formula's steps, and gives what they would give.

use super::RegisterFile;
use super::clmul::clmul;
use super::formula::{Formula, Operation};

#[derive(Clone, Copy)]
pub struct Product {
    carries: bool,
    /// Registers, as all the numbers here.
    factors: [u8; 2],
    addends: [Option<u8>; 2],
    /// The low word and the high: where each goes, and which of its bits.
    words: [Option<(u8, u64)>; 2],
}

impl Product {
    /// `inputs` and `outputs` are the registers that one call names, each of `word` bits.
    pub fn of(formula: &Formula, inputs: &[u8], outputs: &[u8], word: u32) -> Option<Product> {
        let ((first, [a, b, _]), later) = formula.steps.split_first()?;
        let sum = match first {
            Operation::Mul => Operation::Add,
            Operation::Clmul => Operation::Xor,
            _ => return None,
        };
        let register = |value: u32| inputs.get(value as usize).copied();
        let (mut result, mut addends, mut words) =
            ((inputs.len() + formula.constants.len()) as u32, [None; 2], [None; 2]);
        for (index, &(operation, [x, y, _])) in later.iter().enumerate() {
            if operation != sum || (x != result && y != result) {
                return None;
            }
            *addends.get_mut(index)? = Some(register(if x == result { y } else { x })?);
            result += 1;
        }
        for (&(from, lowest, bits), &output) in formula.outputs.iter().zip(outputs) {
            let place = &mut words[[0, word].iter().position(|&start| start == lowest)?];
            if from != result || place.replace((output, !u64::MAX.unbounded_shl(bits))).is_some() {
                return None;
            }
        }
        Some(Product { carries: sum == Operation::Add, factors: [register(*a)?, register(*b)?], addends, words })
    }

    /// With words below B, the sum is at most (B - 1)^2 + 2 (B - 1) = B^2 - 1.
    #[inline(always)]
    pub fn run<R: RegisterFile>(&self, registers: &mut R) {
        let [a, b] = self.factors.map(|number| registers.get(number));
        let [c, d] = self.addends.map(|number| u128::from(number.map_or(0, |number| registers.get(number))));
        let result = if self.carries { u128::from(a) * u128::from(b) + c + d } else { clmul(a, b) ^ c ^ d };
        for (place, word) in self.words.iter().zip([result, result >> R::BITS]) {
            if let Some((number, mask)) = *place {
                registers.set(number, word as u64 & mask);
            }
        }
    }
}
