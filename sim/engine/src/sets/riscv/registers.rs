//! The registers. Each is held in 64 bits, and a value of 32 is extended by its sign, as RV64 does with a word.

use std::ops::{Index, IndexMut};

use crate::registers::{Register, RegisterFile, Registers};

pub const RA: u8 = 1;
pub const SP: u8 = 2;
/// The second link register.
pub const T0: u8 = 5;
pub const A0: u8 = 10;
pub const A7: u8 = 17;
/// The number of `f0`.
pub const FLOAT: u8 = 32;
/// Takes what is written to `x0`.
pub const NOWHERE: u8 = 64;

/// The lowest `N` bits.
#[inline(always)]
pub const fn signed<const N: u32>(value: u64) -> i64 {
    (value as i64) << (64 - N) >> (64 - N)
}

#[inline(always)]
pub const fn unsigned<const N: u32>(value: u64) -> u64 {
    value << (64 - N) >> (64 - N)
}

/// As a dependence of what reads it. Nothing waits for `x0`.
pub fn name(number: u8) -> Registers {
    [number].into_iter().filter(|&number| number != 0).collect()
}

/// The same, of what writes it. A core that keeps its writes in order may do so for `x0` too.
pub fn written(number: u8) -> Registers {
    [number % NOWHERE].into_iter().collect()
}

/// It has room for every `u8`, so that no index is checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterValues<const X: u32>([u64; 256]);

impl<const X: u32> Default for RegisterValues<X> {
    fn default() -> Self {
        RegisterValues([0; 256])
    }
}

impl<const X: u32> RegisterValues<X> {
    const GENERAL: RegisterFile = RegisterFile::general(32, X as u16);
    pub const FILES: &[RegisterFile] = &[Self::GENERAL, Self::GENERAL.then(32, 64)];

    #[inline(always)]
    pub fn write(&mut self, number: u8, value: u64) {
        self[number] = signed::<X>(value) as u64;
    }
}

impl<const X: u32> Index<u8> for RegisterValues<X> {
    type Output = u64;

    #[inline(always)]
    fn index(&self, number: u8) -> &u64 {
        &self.0[usize::from(number)]
    }
}

impl<const X: u32> IndexMut<u8> for RegisterValues<X> {
    #[inline(always)]
    fn index_mut(&mut self, number: u8) -> &mut u64 {
        &mut self.0[usize::from(number)]
    }
}

/// There is no carry flag, and an instruction that names one is refused before it comes here.
impl<const X: u32> crate::custom::Operands for RegisterValues<X> {
    const FILE: RegisterFile = Self::GENERAL;
    const CARRY: Registers = Registers::NONE;
    const FIRST_STATE: Register = NOWHERE;

    #[inline(always)]
    fn get(&self, number: u8) -> u128 {
        unsigned::<X>(self[number]).into()
    }

    #[inline(always)]
    fn set(&mut self, number: u8, value: u128) {
        self.write(number, value as u64);
        self[0] = 0;
    }

    fn carry(&self) -> bool {
        false
    }

    fn set_carry(&mut self, _: bool) {}
}
