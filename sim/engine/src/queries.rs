//! What can be asked of an instruction set without running a program.

use schemars::JsonSchema;
use serde::Serialize;

use crate::custom::Instruction;
use crate::elf::Program;
use crate::error::Error;
use crate::form::{Match, Row};
use crate::isa::{InstructionSet, Line};
use crate::job::{Platform, Snapshot};
use crate::memory::Address;
use crate::sets::Visitor;

#[derive(JsonSchema, Serialize)]
pub struct Facts {
    /// Its timing classes, in the order in which a core lists them.
    pub classes: Vec<&'static str>,
    /// How many general registers it has, and their size.
    pub registers: u8,
    pub word: u16,
    pub big_endian: bool,
    /// The rows that it has of each of its instruction set's tables, that of its custom instructions first.
    pub tables: Vec<Vec<Row>>,
}

pub struct Describe;

impl Visitor for Describe {
    type Output = Facts;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<Facts, Error> {
        let (general, classes) = (S::REGISTER_FILES[0], S::classes(architecture).to_vec());
        let (registers, word, tables) = (general.count, general.bits, S::tables(architecture));
        Ok(Facts { classes, registers, word, big_endian: S::BIG_ENDIAN, tables })
    }
}

pub struct Check<'a>(pub &'a Program, pub &'a Platform);

impl Visitor for Check<'_> {
    type Output = ();

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<(), Error> {
        let Check(program, platform) = self;
        if program.machine != S::NAME {
            return Err(Error::OtherCore(format!(
                "the program is for {}, and the core for {}",
                program.machine,
                S::NAME
            )));
        }
        S::check(program, architecture, platform)
    }
}

/// Address, encoding and text of each instruction of a program.
pub struct List<'a>(pub &'a Program, pub &'a [Instruction]);

impl Visitor for List<'_> {
    type Output = Vec<(Address, String, String)>;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<Self::Output, Error> {
        let (List(program, custom), mut lines) = (self, Vec::new());
        for segment in program.segments.iter().filter(|segment| segment.executable) {
            let (mut at, mut read) = (0, S::lister(program, architecture, custom));
            while at < segment.bytes.len() {
                let next = std::array::from_fn(|ahead| segment.bytes.get(at + ahead).copied().unwrap_or(0));
                let Line { address, bytes, word, text } = read(segment.start + at as u32, next);
                lines.push((address, format!("{word:0digits$x}", digits = 2 * bytes as usize), text));
                at += bytes as usize;
            }
        }
        Ok(lines)
    }
}

pub struct Disassemble {
    pub window: u32,
    pub address: Address,
}

impl Visitor for Disassemble {
    type Output = String;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<String, Error> {
        Ok(S::disassemble(architecture, self.window, self.address))
    }
}

/// For a custom instruction's bits, and its length in bytes.
pub struct EncodingFlaw(pub Match, pub u32);

impl Visitor for EncodingFlaw {
    type Output = Option<String>;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<Option<String>, Error> {
        Ok(match S::shared_window(architecture, self.0, self.1) {
            Ok(window) => {
                window.map(|w| format!("clashes with the core's own `{}`", S::disassemble(architecture, w, 0)))
            }
            Err(rule) => Some(rule.into()),
        })
    }
}

pub struct Step<'a>(pub &'a [u32], pub &'a Snapshot);

impl Visitor for Step<'_> {
    type Output = Snapshot;

    fn visit<S: InstructionSet>(self, architecture: S::Architecture) -> Result<Snapshot, Error> {
        S::step(architecture, self.0, self.1)
    }
}
