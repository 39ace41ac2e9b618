//! The integer types that a formula can be evaluated in. Its ranges are known, so nothing here overflows.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Sub};

use num_bigint::BigInt;

use super::STATE_LIMBS;
use super::clmul::clmul;

pub trait Value:
    'static
    + Clone
    + Ord
    + From<u64>
    + TryFrom<BigInt>
    + Into<BigInt>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<usize, Output = Self>
{
    /// By any amount, even one as large as the type.
    fn shift_right(self, amount: u32) -> Self;

    // The rest take values that are not negative.
    fn from_limbs(limbs: &[u64; STATE_LIMBS]) -> Self;
    fn limb(&self, index: usize) -> u64;
    fn popcount(&self) -> u64;
    fn clmul(self, other: Self) -> Self;

    fn from_u128(value: u128) -> Self {
        Self::from_limbs(&std::array::from_fn(|limb| value.limb(limb)))
    }

    fn low_u128(&self) -> u128 {
        u128::from(self.limb(1)) << 64 | u128::from(self.limb(0))
    }
}

macro_rules! machine_value {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn shift_right(self, amount: u32) -> Self {
                self.unbounded_shr(amount)
            }

            fn from_limbs(limbs: &[u64; STATE_LIMBS]) -> Self {
                Self::from(limbs[0]) | Self::from(limbs[1]).unbounded_shl(64)
            }

            fn limb(&self, index: usize) -> u64 {
                self.unbounded_shr(64 * index as u32) as u64
            }

            fn popcount(&self) -> u64 {
                self.count_ones().into()
            }

            #[inline(always)]
            fn clmul(self, other: Self) -> Self {
                let ([x, x_high], [y, y_high]) = ([0, 1].map(|at| self.limb(at)), [0, 1].map(|at| other.limb(at)));
                let middle = if x_high | y_high == 0 { 0 } else { clmul(x_high, y) ^ clmul(x, y_high) };
                (clmul(x, y) ^ middle << 64) as Self
            }
        }
    )*};
}

machine_value!(u64, u128, i128);

impl Value for BigInt {
    fn shift_right(self, amount: u32) -> Self {
        self >> amount
    }

    fn from_limbs(limbs: &[u64; STATE_LIMBS]) -> Self {
        limbs.iter().rev().fold(BigInt::ZERO, |value, &limb| (value << 64) + limb)
    }

    fn limb(&self, index: usize) -> u64 {
        self.iter_u64_digits().nth(index).unwrap_or(0)
    }

    fn popcount(&self) -> u64 {
        self.magnitude().count_ones()
    }

    fn clmul(self, other: Self) -> Self {
        let mut product = BigInt::ZERO;
        for (i, x) in self.iter_u64_digits().enumerate() {
            for (j, y) in other.iter_u64_digits().enumerate() {
                product ^= BigInt::from(clmul(x, y)) << (64 * (i + j));
            }
        }
        product
    }
}
