//! Instructions that users define. They arrive as data: an encoding, operands, and a formula for the outputs.

mod clmul;
mod formula;
mod product;
mod value;

use serde::Deserialize;

pub use self::formula::{Evaluate, Formula};
use self::product::Product;
use crate::error::Error;
use crate::pattern::{Match, gather};
use crate::trace::{Case, Registers, Uop};

/// Private state takes the dependence names from here up.
const FIRST_STATE: usize = 40;
const MAX_STATES: usize = Registers::BITS as usize - FIRST_STATE;
/// Limbs of 64 bits in one piece of private state.
const STATE_LIMBS: usize = 8;

/// Where an operand lives. A register's number, or an immediate, is in the bits of the word under the mask.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Register(u32),
    Immediate(u32),
    Carry,
    State(usize),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub place: Place,
    /// Whether it comes with its class's second result, as a product's high half does.
    pub late: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    pub name: String,
    /// An instruction of two bytes lies in the upper half of what is matched.
    pub encoding: Match,
    pub bytes: u32,
    pub inputs: Vec<Place>,
    pub outputs: Vec<Output>,
    /// The input whose value lets the core's multiplier end early.
    pub multiplier: Option<usize>,
    pub formula: Formula,
}

impl Instruction {
    /// Operands stand as in the assembler macro: outputs, then the other inputs.
    pub fn disassemble(&self, word: u32, register: impl Fn(u8) -> String) -> String {
        let outputs: Vec<Place> = self.outputs.iter().map(|output| output.place).collect();
        let places = outputs.iter().chain(self.inputs.iter().filter(|place| !outputs.contains(place)));
        let operands = places.filter_map(|place| match *place {
            Place::Register(mask) => Some(register(gather(word, mask) as u8)),
            Place::Immediate(mask) => Some(gather(word, mask).to_string()),
            Place::Carry | Place::State(_) => None,
        });
        format!("{} {}", self.name, operands.collect::<Vec<_>>().join(", ")).trim_end().into()
    }
}

/// What custom instructions need of an instruction set's registers.
pub trait RegisterFile {
    const BITS: u32;

    fn get(&self, number: u8) -> u64;
    fn set(&mut self, number: u8, value: u64);
    fn carry(&self) -> bool;
    fn set_carry(&mut self, carry: bool);
}

/// A [`Place`] with its field read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    Constant(u32),
    Carry,
    State(usize),
}

/// One custom instruction in the program.
pub struct Call {
    instruction: usize,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
    /// The same, if all are registers.
    registers: Option<(Vec<u8>, Vec<u8>)>,
    product: Option<Product>,
    multiplier: Option<u8>,
}

type State = [[u64; STATE_LIMBS]; MAX_STATES];

pub struct Extensions<R> {
    instructions: Vec<Instruction>,
    evaluators: Vec<Box<dyn Evaluate<R>>>,
    calls: Vec<Call>,
    state: Box<State>,
    first_class: usize,
    carry: Registers,
}

impl<R: RegisterFile> Extensions<R> {
    /// Their classes follow the instruction set's own. `carry` is that flag's dependence name.
    pub fn new(instructions: &[Instruction], first_class: usize, carry: Registers) -> Result<Extensions<R>, Error> {
        let evaluator = |instruction: &Instruction| {
            let outputs = instruction.outputs.iter().map(|output| &output.place);
            if instruction.inputs.iter().chain(outputs).any(|place| matches!(place, Place::State(MAX_STATES..))) {
                return Err(Error::Input(format!("more than {MAX_STATES} pieces of private state")));
            }
            instruction.formula.evaluator(instruction.inputs.len(), instruction.outputs.len())
        };
        Ok(Extensions {
            instructions: instructions.to_vec(),
            evaluators: instructions.iter().map(evaluator).collect::<Result<_, _>>()?,
            calls: Vec::new(),
            state: Box::default(),
            first_class,
            carry,
        })
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// If `word` is a custom instruction: its number for [`Self::execute`] and its micro-operation, or why it is
    /// unpredictable.
    pub fn decode(&mut self, word: u32) -> Option<Result<(u32, Uop), &'static str>> {
        let index = self.instructions.iter().position(|instruction| instruction.encoding.accepts(word))?;
        let instruction = &self.instructions[index];
        let operand = |place: &Place| match *place {
            Place::Register(mask) => Operand::Register(gather(word, mask) as u8),
            Place::Immediate(mask) => Operand::Constant(gather(word, mask)),
            Place::Carry => Operand::Carry,
            Place::State(index) => Operand::State(index),
        };
        let name = |place: &Place| match operand(place) {
            Operand::Register(number) => 1 << number,
            Operand::Constant(_) => 0,
            Operand::Carry => self.carry,
            Operand::State(index) => 1 << (FIRST_STATE + index),
        };
        let mut uop = Uop::new((self.first_class + index) as u16);
        uop.reads = instruction.inputs.iter().fold(0, |names, place| names | name(place));
        for output in &instruction.outputs {
            if (uop.writes[0] | uop.writes[1]) & name(&output.place) != 0 {
                return Some(Err("two outputs go to one register"));
            }
            uop.writes[usize::from(output.late)] |= name(&output.place);
        }
        let inputs: Vec<Operand> = instruction.inputs.iter().map(operand).collect();
        let outputs: Vec<Operand> = instruction.outputs.iter().map(|output| operand(&output.place)).collect();
        let numbers = |operands: &[Operand]| -> Option<Vec<u8>> {
            operands
                .iter()
                .map(|&operand| if let Operand::Register(number) = operand { Some(number) } else { None })
                .collect()
        };
        let registers = numbers(&inputs).zip(numbers(&outputs));
        let product = registers.as_ref().and_then(|(from, to)| Product::of(&instruction.formula, from, to, R::BITS));
        let multiplier = match instruction.multiplier.and_then(|input| inputs.get(input)) {
            Some(&Operand::Register(number)) => Some(number),
            _ => None,
        };
        self.calls.push(Call { instruction: index, inputs, outputs, registers, product, multiplier });
        Some(Ok((self.calls.len() as u32 - 1, if multiplier.is_some() { uop.case(Case::Operand) } else { uop })))
    }

    /// Runs a decoded instruction, and gives the value of the operand that its timing depends on.
    #[inline(always)]
    pub fn execute(&mut self, call: u32, registers: &mut R, counts: &mut [u64]) -> Option<u64> {
        let call = &self.calls[call as usize];
        let multiplier = call.multiplier.map(|number| registers.get(number));
        counts[call.instruction] += 1;
        match &call.product {
            Some(product) => product.run(registers),
            None => self.evaluators[call.instruction].run(call, registers, &mut self.state),
        }
        multiplier
    }
}
