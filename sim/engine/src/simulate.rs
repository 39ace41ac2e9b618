//! One program, run once, timed on many cores.

use serde::{Deserialize, Serialize};

use crate::custom::Instruction;
use crate::elf::Program;
use crate::error::{Error, Fault};
use crate::isa::{Footprint, Machine};
use crate::memory::Address;
use crate::regions::{RegionCounts, Regions};
use crate::timing::{Core, Replay, Stretch, Timing};
use crate::trace::Batch;
use crate::tracer::Tracer;
use crate::{arm, avr};

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Architecture {
    Arm(arm::Architecture),
    Avr(avr::Architecture),
}

impl Architecture {
    /// Its timing classes, in the order in which a core lists them.
    pub fn classes(self) -> &'static [&'static str] {
        match self {
            Architecture::Arm(_) => arm::CLASS_NAMES,
            Architecture::Avr(_) => avr::CLASS_NAMES,
        }
    }

    /// The length, the encoding and the text of the instruction that these bytes start with.
    pub fn disassemble(self, bytes: [u8; 4], address: Address, custom: &[Instruction]) -> (u32, u32, String) {
        let word = u32::from_le_bytes(bytes);
        match self {
            Architecture::Arm(_) => (4, word, arm::disassemble(word, address, custom)),
            Architecture::Avr(_) => {
                let words = word.rotate_left(16);
                let length = avr::length(words, custom);
                (length, words >> (32 - 8 * length), avr::disassemble(words, address, custom))
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub architecture: Architecture,
    pub chip: Option<avr::Chip>,
    pub custom: Vec<Instruction>,
    pub cores: Vec<Core>,
    /// Bytes to put into guest memory before the run.
    pub inputs: Vec<(Address, Vec<u8>)>,
    /// Address and length of what to read back after it.
    pub outputs: Vec<(Address, u32)>,
    /// The function to measure, or else the whole program.
    pub measured: Option<Address>,
    pub regions: Vec<Address>,
    pub max_instructions: u64,
    /// Memory for all memos together; 0 turns them off.
    pub memo_bytes: usize,
    pub log: Option<Stretch>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub outputs: Vec<Vec<u8>>,
    pub instructions: u64,
    /// Micro-operations of each timing class, failed conditions included.
    pub class_counts: Vec<u64>,
    pub custom_counts: Vec<u64>,
    pub regions: Vec<RegionCounts>,
    pub footprint: Option<Footprint>,
    pub warnings: Vec<String>,
    /// One for each of the job's cores.
    pub timings: Vec<Timing>,
}

/// `interrupted` is asked after each batch whether to give up.
pub fn simulate(program: &Program, job: &Job, interrupted: &mut dyn FnMut() -> bool) -> Result<Outcome, Error> {
    match (job.architecture, &job.chip) {
        (Architecture::Arm(arm), _) => run(arm::Cpu::load(program, arm, &job.custom)?, program, job, interrupted),
        (Architecture::Avr(avr), Some(chip)) => {
            run(avr::Cpu::load(program, avr, chip, &job.custom)?, program, job, interrupted)
        }
        (Architecture::Avr(_), None) => Err(Error::Input("the engine was given no chip".into())),
    }
}

fn run<M: Machine>(
    mut machine: M,
    program: &Program,
    job: &Job,
    interrupted: &mut dyn FnMut() -> bool,
) -> Result<Outcome, Error> {
    let bad_input = |fault: Fault| Error::Input(fault.to_string());
    for (address, bytes) in &job.inputs {
        machine.world().memory.place(*address, bytes).map_err(bad_input)?;
    }
    let classes = job.architecture.classes().len() + job.custom.len();
    let mut replay =
        Replay::new(&job.cores, classes, job.regions.len(), job.memo_bytes, job.log.as_ref()).map_err(Error::Input)?;
    let mut tracer = Tracer::new(machine, Regions::new(&job.regions, job.measured), job.max_instructions);
    let edges = tracer.start(program.entry).map_err(|stop| locate(stop, &tracer.machine, program))?;
    replay.start(job.measured.is_none(), &edges);

    let mut batch = Batch::default();
    let mut ended = false;
    while !ended {
        ended = tracer.fill(&mut batch).map_err(|stop| locate(stop, &tracer.machine, program))?;
        replay.batch(&batch, &tracer.blocks);
        if interrupted() {
            return Err(Error::Interrupted);
        }
    }

    let (mut instructions, mut class_counts) = (0, vec![0; classes]);
    for (block, runs) in tracer.measured_blocks() {
        instructions += runs * u64::from(block.instructions);
        block.uops.iter().for_each(|uop| class_counts[uop.class as usize] += runs);
    }
    let (footprint, warnings) = (tracer.machine.footprint(), tracer.machine.warnings());
    let world = tracer.machine.world();
    let outputs = job.outputs.iter().map(|&(address, count)| world.memory.bytes(address, count).map_err(bad_input));
    Ok(Outcome {
        exit_code: world.exit_code.expect("the program has ended"),
        stdout: String::from_utf8_lossy(&world.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&world.stderr).into_owned(),
        outputs: outputs.collect::<Result<_, _>>()?,
        instructions,
        class_counts,
        footprint,
        warnings,
        custom_counts: tracer.measured_custom,
        regions: tracer.regions.counts(),
        timings: replay.finish(),
    })
}

fn locate((address, fault): (Address, Fault), machine: &impl Machine, program: &Program) -> Error {
    let mut place = format!("{address:#010x}");
    if let Some(encoding) = machine.encoding(address) {
        place += &format!(" (word {encoding})");
    }
    match program.function_at(address) {
        Some(function) => place += &format!(" in {}+{:#x}", function.name, address - function.address),
        None => place += " in no known function",
    }
    Error::Guest { fault, place }
}
