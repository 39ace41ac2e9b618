//! The registers that a program sees at one time, and their names as dependences.

use std::ops::Index;

use crate::registers::{Register, RegisterFile, Registers};

pub const OUTS: u8 = 8;
pub const LOCALS: u8 = 16;
pub const INS: u8 = 24;
pub const SP: u8 = 14;
pub const LINK: u8 = 15;
pub const FP: u8 = 30;
/// A 64-bit program's stack and frame pointers lie this far below their frames.
pub const BIAS: u64 = 2047;

pub const GENERAL: RegisterFile = RegisterFile::general(32, 64);
const STATE: RegisterFile = GENERAL.then(4, 32);
pub const FILES: &[RegisterFile] = &[GENERAL, STATE];

/// The 64-bit carry, which is the one that custom instructions use.
pub const CARRY: Registers = STATE.at(0);
pub const CODES: Registers = STATE.run(0, 2);
pub const Y: Registers = STATE.at(2);
pub const ASI: Registers = STATE.at(3);

/// Where each set of condition codes lies in the CCR, and the bits of a set.
pub const ICC: u8 = 0;
pub const XCC: u8 = 4;
pub const C: u8 = 1;
pub const V: u8 = 2;
pub const Z: u8 = 4;
pub const N: u8 = 8;

/// Linux starts a process with the address space in which a load does not fault.
const PRIMARY_NO_FAULT: u8 = 0x82;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterValues {
    pub general: [u64; 32],
    pub ccr: u8,
    pub y: u32,
    pub asi: u8,
}

impl Default for RegisterValues {
    fn default() -> RegisterValues {
        RegisterValues { general: [0; 32], ccr: 0, y: 0, asi: PRIMARY_NO_FAULT }
    }
}

/// The names of the eight registers from `first` on.
pub fn eight(first: u8) -> Registers {
    GENERAL.run(first, 8)
}

impl Index<u8> for RegisterValues {
    type Output = u64;

    #[inline(always)]
    fn index(&self, number: u8) -> &u64 {
        &self.general[usize::from(number % 32)]
    }
}

impl RegisterValues {
    #[inline(always)]
    pub fn write(&mut self, number: u8, value: u64) {
        self.general[usize::from(number % 32)] = value;
        self.general[0] = 0;
    }

    /// `overflows` and `carries` have a bit for each position of the result.
    #[inline(always)]
    pub fn set_codes(&mut self, result: u64, overflows: u64, carries: u64) {
        let codes = |unused: u32| {
            let top = |value: u64| (value << unused >> 63) as u8;
            top(result) * N + u8::from(result << unused == 0) * Z + top(overflows) * V + top(carries) * C
        };
        self.ccr = codes(0) << XCC | codes(32) << ICC;
    }

    /// `condition` is from [`condition`], and `set` is [`ICC`] or [`XCC`].
    #[inline(always)]
    pub fn passes(&self, condition: u16, set: u8) -> bool {
        condition >> (self.ccr >> set & 15) & 1 == 1
    }
}

/// A bit for each value of NZVC under which a `cond` field holds. Its top bit negates the rest.
pub fn condition(field: u32) -> u16 {
    let holds = |codes: u8| {
        let [n, z, v, c] = [N, Z, V, C].map(|bit| codes & bit != 0);
        [false, z, z || n != v, n != v, c || z, c, n, v][field as usize % 8] != (field >= 8)
    };
    (0..16).fold(0, |mask, codes| mask | u16::from(holds(codes)) << codes)
}

/// For an `rcond` field, of which 0 and 4 are reserved.
#[inline(always)]
pub fn register_passes(field: u8, value: u64) -> bool {
    let value = value as i64;
    let holds = match field % 4 {
        1 => value == 0,
        2 => value <= 0,
        _ => value < 0,
    };
    holds != (field >= 4)
}

impl crate::custom::Operands for RegisterValues {
    const FILE: RegisterFile = GENERAL;
    const CARRY: Registers = CARRY;
    const FIRST_STATE: Register = STATE.end();

    fn get(&self, number: u8) -> u128 {
        self[number].into()
    }

    fn set(&mut self, number: u8, value: u128) {
        self.write(number, value as u64);
    }

    fn carry(&self) -> bool {
        self.ccr & C << XCC != 0
    }

    fn set_carry(&mut self, carry: bool) {
        self.ccr = self.ccr & !(C << XCC) | (u8::from(carry) * C) << XCC;
    }
}
