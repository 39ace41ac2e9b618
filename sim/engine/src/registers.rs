//! Registers as dependences. An instruction set declares its register files, which number all that an operation can
//! wait for: registers, flags, and what micro-operations hand to one another.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A register's number among all of its instruction set's.
pub type Register = u8;

#[derive(Clone, Copy, Debug)]
pub struct RegisterFile {
    /// The number of its register 0.
    pub first: Register,
    pub count: u8,
    pub bits: u16,
}

impl RegisterFile {
    /// An instruction set's first file, from which custom instructions take their operands.
    pub const fn general(count: u8, bits: u16) -> RegisterFile {
        RegisterFile { first: 0, count, bits }
    }

    /// The file that is numbered after this one.
    pub const fn then(self, count: u8, bits: u16) -> RegisterFile {
        RegisterFile { first: self.end(), count, bits }
    }

    pub const fn end(self) -> Register {
        self.first + self.count
    }

    pub const fn at(self, index: u8) -> Registers {
        self.run(index, 1)
    }

    /// `count` registers from `index` on.
    pub const fn run(self, index: u8, count: u8) -> Registers {
        assert!(index + count <= self.count, "the file has no such register");
        let mut registers = Registers::NONE;
        while registers.len < count {
            registers.numbers[registers.len as usize] = self.first + index + registers.len;
            registers.len += 1;
        }
        registers
    }

    /// The indices of those of `registers` that lie in this file.
    pub fn indices(self, registers: Registers) -> impl Iterator<Item = u8> {
        registers.into_iter().filter_map(move |number| number.checked_sub(self.first).filter(|&at| at < self.count))
    }
}

/// A short list of registers in rising order, for use as a set while an instruction is decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    len: u8,
    /// Those past `len` are 0.
    numbers: [Register; Registers::CAPACITY],
}

impl Registers {
    /// A custom instruction may write 3 pairs, the carry, 24 pieces of state and what it stores.
    const CAPACITY: usize = 32;
    pub const NONE: Registers = Registers { len: 0, numbers: [0; Registers::CAPACITY] };

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn contains(self, register: Register) -> bool {
        self.numbers[..self.len.into()].contains(&register)
    }

    pub fn overlaps(self, other: Registers) -> bool {
        !(self & other).is_empty()
    }

    /// These if `condition` holds, and otherwise none.
    pub fn only_if(self, condition: bool) -> Registers {
        if condition { self } else { Registers::NONE }
    }

    fn with(mut self, register: Register) -> Registers {
        let len = usize::from(self.len);
        if let Err(at) = self.numbers[..len].binary_search(&register) {
            self.numbers[at..=len].rotate_right(1);
            (self.numbers[at], self.len) = (register, self.len + 1);
        }
        self
    }
}

impl IntoIterator for Registers {
    type Item = Register;
    type IntoIter = std::iter::Take<std::array::IntoIter<Register, { Registers::CAPACITY }>>;

    fn into_iter(self) -> Self::IntoIter {
        self.numbers.into_iter().take(self.len.into())
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Registers {
        registers.into_iter().fold(Registers::NONE, Registers::with)
    }
}

impl FromIterator<Registers> for Registers {
    fn from_iter<I: IntoIterator<Item = Registers>>(lists: I) -> Registers {
        lists.into_iter().flatten().collect()
    }
}

impl BitOr for Registers {
    type Output = Registers;

    fn bitor(self, other: Registers) -> Registers {
        other.into_iter().fold(self, Registers::with)
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Registers) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Registers;

    fn bitand(self, other: Registers) -> Registers {
        self.into_iter().filter(|&register| other.contains(register)).collect()
    }
}

impl Sub for Registers {
    type Output = Registers;

    fn sub(self, other: Registers) -> Registers {
        self.into_iter().filter(|&register| !other.contains(register)).collect()
    }
}
