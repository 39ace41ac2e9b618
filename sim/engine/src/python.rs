//! The module `isalab._engine`. Structured data crosses as JSON.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use num_bigint::BigInt;
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::custom::{Formula, Instruction};
use crate::error::Error;
use crate::{arm, elf, simulate};

create_exception!(_engine, BadInput, PyException, "The program or the job cannot be run at all.");
create_exception!(_engine, GuestFault, PyException, "The guest cannot go on.");

/// How often a run takes the interpreter's lock to look for Ctrl-C.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

impl From<Error> for PyErr {
    fn from(error: Error) -> PyErr {
        match error {
            Error::Input(_) => BadInput::new_err(error.to_string()),
            Error::Guest { .. } => GuestFault::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| Error::Input(format!("the engine was given invalid data: {error}")))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results are plain data")
}

/// Stops runs in other threads, which signals do not reach.
#[pyclass(frozen)]
#[derive(Default)]
struct Stop(AtomicBool);

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Stop {
        Stop::default()
    }

    fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[pyclass(frozen)]
struct Program(elf::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(data: &[u8]) -> PyResult<Program> {
        Ok(Program(elf::Program::parse(data)?))
    }

    fn describe(&self) -> String {
        json(&self.0)
    }

    fn simulate(&self, py: Python, job: &str, stop: &Stop) -> PyResult<String> {
        py.detach(|| {
            let mut polled = Instant::now();
            let mut signalled = || {
                let due = polled.elapsed() > SIGNAL_POLL;
                polled = if due { Instant::now() } else { polled };
                due && Python::attach(|py| py.check_signals().is_err())
            };
            let mut interrupted = || stop.0.load(Ordering::Relaxed) || signalled();
            Ok(json(&simulate::simulate(&self.0, &parse(job)?, &mut interrupted)?))
        })
    }

    /// Address, encoding and text of each instruction from `start` up to `end`.
    fn disassemble(&self, custom: &str, start: u32, end: u32) -> PyResult<Vec<(u32, String, String)>> {
        let custom: Vec<Instruction> = parse(custom)?;
        let mut lines = Vec::new();
        for segment in self.0.segments.iter().filter(|segment| segment.executable) {
            for (address, bytes) in (segment.start..).step_by(4).zip(segment.bytes.as_chunks().0) {
                if (start..end).contains(&address) {
                    let word = u32::from_le_bytes(*bytes);
                    lines.push((address, format!("{word:08x}"), arm::disassemble(word, address, &custom)));
                }
            }
        }
        Ok(lines)
    }
}

/// The timing classes of an architecture, in the order in which a core lists them.
#[pyfunction]
fn classes(architecture: &str) -> PyResult<Vec<&'static str>> {
    parse::<arm::Architecture>(&json(&architecture))?;
    Ok(arm::CLASS_NAMES.to_vec())
}

/// A formula's outputs for each row of inputs.
#[pyfunction]
fn evaluate(formula: &str, rows: Vec<Vec<BigInt>>, outputs: usize) -> PyResult<Vec<Vec<BigInt>>> {
    let Some(first) = rows.first() else { return Ok(Vec::new()) };
    let mut evaluator = parse::<Formula>(formula)?.evaluator::<arm::RegisterFile>(first.len(), outputs)?;
    Ok(rows.iter().map(|row| evaluator.apply(row)).collect())
}

/// Pattern, syntax and need for ARMv6 of each row of the ARM decoding table.
#[pyfunction]
fn arm_forms() -> Vec<(&'static str, &'static str, bool)> {
    arm::FORMS.iter().map(|(_, form)| (form.pattern.0, form.syntax, form.since == arm::Architecture::V6)).collect()
}

#[pyfunction]
fn arm_disassemble(word: u32, address: u32) -> String {
    arm::disassemble(word, address, &[])
}

#[pyfunction]
fn arm_step(architecture: &str, words: Vec<u32>, state: &str) -> PyResult<String> {
    Ok(json(&arm::step::step(parse(&json(&architecture))?, &words, &parse(state)?)?.0))
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::{BadInput, GuestFault, Program, Stop, arm_disassemble, arm_forms, arm_step, classes, evaluate};
}
