//! The registry of instruction sets. No other code outside their folders names one.

use crate::elf::Program;
use crate::error::Error;
use crate::isa::InstructionSet;

/// Something to do with an instruction set, whichever it is.
pub trait Visitor {
    type Output;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<Self::Output, Error>;
}

macro_rules! registry {
    ($($set:ident),*) => {
        /// With the instruction set that has an architecture of this name.
        pub fn visit<V: Visitor>(name: &str, visitor: V) -> Result<V::Output, Error> {
            $(if let Some(&(_, found)) = <$set::Cpu>::ARCHITECTURES.iter().find(|(own, _)| *own == name) {
                return visitor.visit::<$set::Cpu>(found);
            })*
            Err(Error::Input(format!("the engine has no architecture '{name}'")))
        }

        /// What people call the instruction set of an ELF file's `e_machine`, if it is one of these.
        pub fn name_of(machine: u16, big_endian: bool) -> Option<String> {
            $(if machine == <$set::Cpu>::ELF_MACHINE {
                let order = if big_endian { "big-endian " } else { "little-endian " };
                let order = if big_endian == <$set::Cpu>::BIG_ENDIAN { "" } else { order };
                return Some(format!("{order}{}", <$set::Cpu>::NAME));
            })*
            None
        }

        /// Lets a program's instruction set add what only it can read from the file.
        pub fn complete(program: &mut Program) -> Result<(), Error> {
            $(if program.machine == <$set::Cpu>::NAME {
                <$set::Cpu>::complete(program)?;
            })*
            Ok(())
        }
    };
}

mod arm;
mod avr;
mod sparc;

registry!(arm, avr, sparc);
