//! The module `isalab._engine`. Structured data crosses as JSON, in the types that [`Boundary`] lists.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use num_bigint::{BigInt, BigUint};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::routine::{AllocatedBlock, Routine};
use crate::backend::target::Target;
use crate::custom::Formula;
use crate::error::{Error, Fault};
use crate::job::{Input, Job, Outcome, Platform, Snapshot};
use crate::leak::{Compare, Finding};
use crate::queries::{self, Facts};
use crate::simulate::{Simulate, perform};
use crate::source::{self, Frame};
use crate::spans::{self, KeyPlace};
use crate::{backend, elf, sets};

create_exception!(_engine, BadInput, PyException, "The program or the job cannot be run at all.");
create_exception!(_engine, GuestFault, PyException, "The guest cannot go on.");
create_exception!(_engine, OtherCore, BadInput, "The program was built for another kind of core.");
create_exception!(_engine, Lacking, GuestFault, "The guest came to an instruction that the core lacks.");
create_exception!(_engine, TooLarge, BadInput, "The program does not fit the chip.");
create_exception!(_engine, StackInData, GuestFault, "The stack does not fit the chip.");
create_exception!(_engine, ReadsTime, GuestFault, "The guest has to be run for each core apart.");
create_exception!(_engine, LimitReached, GuestFault, "The guest has run all the instructions that it may.");

/// How often a run takes the interpreter's lock to look for Ctrl-C.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// These, and the types within them, are all that crosses.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Boundary(
    Job,
    Outcome,
    Finding,
    Frame,
    Facts,
    Snapshot,
    KeyPlace,
    elf::Program,
    elf::Code,
    Target,
    Routine,
    AllocatedBlock,
);

impl From<Error> for PyErr {
    fn from(error: Error) -> PyErr {
        let message = error.to_string();
        match error {
            Error::Input(_) => BadInput::new_err(message),
            Error::OtherCore(_) => OtherCore::new_err(message),
            Error::TooLarge(_) => TooLarge::new_err(message),
            Error::Guest { fault: Fault::NotOnThisCore(..) | Fault::LaterState(..), .. } => Lacking::new_err(message),
            Error::Guest { fault: Fault::StackInData { .. }, .. } => StackInData::new_err(message),
            Error::Guest { fault: Fault::Limit(_), .. } => LimitReached::new_err(message),
            Error::Guest { fault: Fault::NeedsTime, .. } => ReadsTime::new_err(message),
            Error::Guest { .. } => GuestFault::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| Error::Input(format!("the engine was given invalid data: {error}")))
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("results are plain data")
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

    fn requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Stop {
    /// Tells whether a run is to give up.
    fn watcher(&self) -> impl FnMut() -> bool {
        let mut polled = Instant::now();
        move || {
            let due = polled.elapsed() > SIGNAL_POLL;
            polled = if due { Instant::now() } else { polled };
            self.requested() || (due && Python::attach(|py| py.check_signals().is_err()))
        }
    }
}

#[pyclass(frozen)]
struct Program(elf::Program);

#[pymethods]
impl Program {
    /// A file that names no instruction set is taken to be for `architecture`.
    #[new]
    #[pyo3(signature = (data, architecture=None))]
    fn new(data: &[u8], architecture: Option<&str>) -> PyResult<Program> {
        Ok(Program(elf::Program::parse(data, architecture)?))
    }

    fn describe(&self) -> Vec<u8> {
        json(&self.0)
    }

    /// Fails as a run would if the program is not for this platform, or is too large for it.
    fn check(&self, platform: &[u8]) -> PyResult<()> {
        let platform: Platform = parse(platform)?;
        Ok(sets::visit(&platform.architecture, queries::Check(&self.0, &platform))?)
    }

    fn simulate(&self, py: Python, job: &[u8], stop: &Stop) -> PyResult<Vec<u8>> {
        py.detach(|| Ok(json(&perform(Simulate { interrupted: &mut stop.watcher() }, &self.0, &parse(job)?)?)))
    }

    /// Where the job's run differs from one on `other` inputs.
    fn compare(&self, py: Python, job: &[u8], other: &[u8], stop: &Stop) -> PyResult<Vec<u8>> {
        py.detach(|| {
            let task = Compare { other: &parse::<Vec<Input>>(other)?, interrupted: &mut stop.watcher() };
            Ok(json(&perform(task, &self.0, &parse(job)?)?))
        })
    }

    fn frames(&self, addresses: Vec<u32>) -> Vec<u8> {
        json(&source::frames(&self.0, &addresses))
    }

    /// Address and bytes of all that is loaded.
    fn segments(&self) -> Vec<(u32, Vec<u8>)> {
        self.0.segments.iter().map(|segment| (segment.start, segment.bytes.clone())).collect()
    }

    /// Address, encoding and text of each instruction.
    fn disassemble(&self, platform: &[u8]) -> PyResult<Vec<(u32, String, String)>> {
        let platform: Platform = parse(platform)?;
        Ok(sets::visit(&platform.architecture, queries::List(&self.0, &platform.custom))?)
    }
}

/// The JSON schema of all that crosses.
#[pyfunction]
fn schema() -> Vec<u8> {
    json(&schemars::schema_for!(Boundary))
}

#[pyfunction]
fn facts(architecture: &str) -> PyResult<Vec<u8>> {
    Ok(json(&sets::visit(architecture, queries::Describe)?))
}

/// The executable sections of an object file, and the names that it leaves to the linker.
#[pyfunction]
fn code(object: &[u8]) -> PyResult<Vec<u8>> {
    Ok(json(&elf::Code::parse(object)?))
}

/// The text of the instruction that starts `window`.
#[pyfunction]
fn disassemble(architecture: &str, window: u32, address: u32) -> PyResult<String> {
    Ok(sets::visit(architecture, queries::Disassemble { window, address })?)
}

/// Why a custom instruction of so many bytes cannot have these bits, if it cannot.
#[pyfunction]
fn encoding_flaw(architecture: &str, encoding: &[u8], bytes: u32) -> PyResult<Option<String>> {
    Ok(sets::visit(architecture, queries::EncodingFlaw(parse(encoding)?, bytes))?)
}

/// A formula's outputs for each row of inputs.
#[pyfunction]
fn evaluate(formula: &[u8], rows: Vec<Vec<BigInt>>) -> PyResult<Vec<Vec<BigInt>>> {
    Ok(parse::<Formula>(formula)?.apply(&rows)?)
}

/// Python's `pow` takes five times as long, which for the primes of a long RSA key is many seconds.
#[pyfunction]
fn power(py: Python, base: BigUint, exponent: BigUint, modulus: BigUint) -> BigUint {
    py.detach(|| base.modpow(&exponent, &modulus))
}

#[pyfunction]
fn step(architecture: &str, words: Vec<u32>, before: &[u8]) -> PyResult<Vec<u8>> {
    Ok(json(&sets::visit(architecture, queries::Step(&words, &parse(before)?))?))
}

/// A routine's blocks with their registers and in their best order, or null if the registers are too few.
#[pyfunction]
fn allocate(py: Python, target: &[u8], routine: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| Ok(json(&backend::compile(&parse(target)?, &parse(routine)?))))
}

#[pyfunction]
fn key_places(toml: &str) -> Vec<u8> {
    json(&spans::key_places(toml))
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::{
        BadInput, GuestFault, Lacking, LimitReached, OtherCore, Program, ReadsTime, StackInData, Stop, TooLarge,
        allocate, code, disassemble, encoding_flaw, evaluate, facts, key_places, power, schema, step,
    };
}
