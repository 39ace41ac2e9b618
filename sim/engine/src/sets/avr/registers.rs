//! Registers and flags, as values and as names for dependences.

use std::ops::{Index, IndexMut};

use crate::custom;
use crate::registers::{Register, RegisterFile, Registers};

pub const X: u8 = 26;
pub const Y: u8 = 28;
pub const Z: u8 = 30;

/// The bits of SREG.
pub const C: u8 = 1;
pub const ZERO: u8 = 1 << 1;
pub const N: u8 = 1 << 2;
pub const V: u8 = 1 << 3;
pub const S: u8 = 1 << 4;
pub const H: u8 = 1 << 5;
pub const T: u8 = 1 << 6;
pub const I: u8 = 1 << 7;

/// N, V and S are written together by all but BSET and BCLR, so they share a name.
const FLAG_GROUPS: [u8; 6] = [C, ZERO, N | V | S, H, T, I];
const GENERAL: RegisterFile = RegisterFile::general(32, 8);
const FLAGS: RegisterFile = GENERAL.then(FLAG_GROUPS.len() as u8, 3);
const SPECIAL: RegisterFile = FLAGS.then(2, 16);
pub const FILES: &[RegisterFile] = &[GENERAL, FLAGS, SPECIAL];

pub const NONE: Registers = Registers::NONE;
pub const CARRY: Registers = FLAGS.at(0);
pub const STACK_POINTER: Registers = SPECIAL.at(0);
/// RAMPZ, EIND and the peripherals.
pub const OTHER_IO: Registers = SPECIAL.at(1);

pub fn name(register: u8) -> Registers {
    GENERAL.at(register)
}

pub fn pair_name(low: u8) -> Registers {
    GENERAL.run(low, 2)
}

pub fn flag_names(flags: u8) -> Registers {
    (0..).zip(FLAG_GROUPS).filter(|(_, group)| flags & group != 0).map(|(at, _)| FLAGS.at(at)).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisterValues {
    pub values: [u8; 32],
    pub sreg: u8,
    pub sp: u16,
    pub rampz: u8,
    pub eind: u8,
}

impl RegisterValues {
    pub fn pair(&self, low: u8) -> u16 {
        u16::from_le_bytes([self[low], self[low + 1]])
    }

    pub fn set_pair(&mut self, low: u8, value: u16) {
        [self[low], self[low + 1]] = value.to_le_bytes();
    }

    pub fn flag(&self, flag: u8) -> bool {
        self.sreg & flag != 0
    }

    /// Those of `written` take their values from `flags`.
    #[inline(always)]
    pub fn set_flags(&mut self, written: u8, flags: u8) {
        self.sreg = self.sreg & !written | flags & written;
    }
}

impl Index<u8> for RegisterValues {
    type Output = u8;

    fn index(&self, register: u8) -> &u8 {
        &self.values[usize::from(register) % 32]
    }
}

impl IndexMut<u8> for RegisterValues {
    fn index_mut(&mut self, register: u8) -> &mut u8 {
        &mut self.values[usize::from(register) % 32]
    }
}

impl custom::Operands for RegisterValues {
    const FILE: RegisterFile = GENERAL;
    const CARRY: Registers = CARRY;
    const FIRST_STATE: Register = SPECIAL.end();

    fn get(&self, number: u8) -> u128 {
        self[number].into()
    }

    fn set(&mut self, number: u8, value: u128) {
        self[number] = value as u8;
    }

    fn carry(&self) -> bool {
        self.flag(C)
    }

    fn set_carry(&mut self, carry: bool) {
        self.set_flags(C, carry.into());
    }
}
