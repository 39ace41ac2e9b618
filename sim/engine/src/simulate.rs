//! One program, run once, timed on many cores.

use serde::{Deserialize, Serialize};

use crate::custom::Instruction;
use crate::elf::Program;
use crate::error::{Error, Fault};
use crate::host::Surroundings;
use crate::isa::{Footprint, Machine, Stop};
use crate::memory::Address;
use crate::profile::{Profile, Profiler};
use crate::regions::{RegionCounts, Regions};
use crate::timing::{Core, Replay, Stretch, Timing, Watch};
use crate::trace::{Batch, Edge};
use crate::tracer::Tracer;
use crate::{arm, avr, source, sparc};

/// How far from the stack pointer an access is still taken to be to the stack.
const STACK_REACH: u32 = 1 << 20;
/// `abort`, and what a failed `assert` calls in newlib, glibc and musl, avr-libc and picolibc.
const GIVING_UP: [&str; 5] = ["abort", "__assert_func", "__assert_fail", "__assert", "__assert_no_args"];

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Architecture {
    Arm(arm::Architecture),
    Avr(avr::Architecture),
    Sparc(sparc::Architecture),
}

impl Architecture {
    /// Its timing classes, in the order in which a core lists them.
    pub fn classes(self) -> &'static [&'static str] {
        match self {
            Architecture::Arm(arm) => arm.classes(),
            Architecture::Avr(_) => avr::CLASS_NAMES,
            Architecture::Sparc(_) => sparc::CLASS_NAMES,
        }
    }
}

/// Bytes to put into guest memory before a run.
pub type Inputs = Vec<(Address, Vec<u8>)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub architecture: Architecture,
    pub chip: Option<avr::Chip>,
    pub custom: Vec<Instruction>,
    pub cores: Vec<Core>,
    pub micro_ops: arm::MicroOps,
    pub surroundings: Surroundings,
    pub inputs: Inputs,
    /// Address and length of what to read back after the run.
    pub outputs: Vec<(Address, u32)>,
    /// The function to measure, or else the whole program.
    pub measured: Option<Address>,
    pub regions: Vec<Address>,
    pub max_instructions: u64,
    /// Memory for all memos together; 0 turns them off.
    pub memo_bytes: usize,
    pub log: Option<Stretch>,
    pub profile: bool,
}

impl Job {
    pub fn classes(&self) -> usize {
        self.architecture.classes().len() + self.custom.len()
    }
}

#[derive(Serialize)]
pub struct Outcome {
    pub exit_code: i32,
    /// It called `abort`, failed an `assert`, or told its debugger of an error.
    pub aborted: bool,
    pub stdout: String,
    pub stderr: String,
    pub outputs: Vec<Vec<u8>>,
    pub instructions: u64,
    pub instructions_before: u64,
    /// Micro-operations of each timing class, failed conditions included.
    pub class_counts: Vec<u64>,
    pub custom_counts: Vec<u64>,
    pub regions: Vec<RegionCounts>,
    pub footprint: Option<Footprint>,
    pub warnings: Vec<String>,
    pub profile: Option<Profile>,
    /// One for each of the job's cores.
    pub timings: Vec<Timing>,
}

/// Something to do with a program, whatever its instruction set.
pub trait Task {
    type Output;

    fn run<M: Machine>(self, guest: &Guest<M>) -> Result<Self::Output, Error>;
}

pub struct Guest<'a, M> {
    pub program: &'a Program,
    pub job: &'a Job,
    load: &'a dyn Fn() -> Result<M, Error>,
}

pub fn perform<T: Task>(task: T, program: &Program, job: &Job) -> Result<T::Output, Error> {
    match (job.architecture, &job.chip) {
        (Architecture::Arm(arm), _) => task.run(&Guest {
            program,
            job,
            load: &|| arm::Cpu::load(program, arm, job.micro_ops, &job.custom, &job.surroundings),
        }),
        (Architecture::Avr(avr), Some(chip)) => {
            task.run(&Guest { program, job, load: &|| avr::Cpu::load(program, avr, chip, &job.custom) })
        }
        (Architecture::Avr(_), None) => Err(Error::Input("the engine was given no chip".into())),
        (Architecture::Sparc(_), _) => {
            task.run(&Guest { program, job, load: &|| sparc::Cpu::load(program, &job.custom, &job.surroundings) })
        }
    }
}

fn bad_input(fault: Fault) -> Error {
    Error::Input(fault.to_string())
}

impl<M: Machine> Guest<'_, M> {
    /// A run at its first instruction, and the edges that lie before that.
    pub fn start(&self, inputs: &Inputs, single_steps: bool) -> Result<(Tracer<M>, Vec<Edge>), Error> {
        let (mut machine, job) = ((self.load)()?, self.job);
        for (address, bytes) in inputs {
            machine.world().memory.place(*address, bytes).map_err(bad_input)?;
        }
        let regions = Regions::new(&job.regions, job.measured);
        let mut tracer = Tracer::new(machine, regions, job.max_instructions, single_steps);
        let edges = tracer.start(self.program.entry).map_err(|stop| self.locate(stop, &mut tracer))?;
        Ok((tracer, edges))
    }

    pub fn locate(&self, (address, fault): Stop, tracer: &mut Tracer<M>) -> Error {
        let (stack, pointer) = (tracer.machine.world().host.stack.clone(), tracer.machine.stack_pointer());
        let fault = match fault {
            Fault::Read(at) | Fault::Write(at)
                if at < stack.start && pointer.is_some_and(|sp| sp < stack.end && at.abs_diff(sp) < STACK_REACH) =>
            {
                Fault::StackOverflow(at)
            }
            other => other,
        };
        let word = tracer.machine.encoding(address).map_or(String::new(), |encoding| format!(" (word {encoding})"));
        // The byte before a return address, or before a delay slot, belongs to the call.
        let callers =
            tracer.regions.calls.returns().map(|address| (address & !1).wrapping_sub(1 + M::DELAY_SLOT_BYTES));
        Error::Guest {
            fault,
            place: format!("{:#010x}{word} {}", address & !1, source::backtrace(self.program, address, callers)),
        }
    }
}

pub struct Simulate<'a> {
    /// Asked after each batch whether to give up.
    pub interrupted: &'a mut dyn FnMut() -> bool,
}

impl Task for Simulate<'_> {
    type Output = Outcome;

    fn run<M: Machine>(self, guest: &Guest<M>) -> Result<Outcome, Error> {
        let job = guest.job;
        let (mut tracer, edges) = guest.start(&job.inputs, job.profile)?;
        let mut profiler = job.profile.then(|| Profiler::new(guest.program));
        let watch = Watch { log: job.log.as_ref(), ledger: job.profile };
        let mut replay =
            Replay::new(&job.cores, job.classes(), job.regions.len(), job.memo_bytes, watch).map_err(Error::Input)?;
        replay.start(job.measured.is_none(), &edges);

        let mut batch = Batch::default();
        let mut ended = false;
        while !ended {
            let filled = match &mut profiler {
                Some(profiler) => profiler.fill(&mut tracer, &mut batch),
                None => tracer.fill(&mut batch),
            };
            ended = filled.map_err(|stop| guest.locate(stop, &mut tracer))?;
            replay.batch(&batch, &tracer.blocks);
            if (self.interrupted)() {
                return Err(Error::Interrupted);
            }
        }

        let (mut instructions, mut class_counts) = (0, vec![0; job.classes()]);
        for (block, runs) in tracer.measured_blocks() {
            instructions += runs * u64::from(block.instructions);
            block.uops.iter().for_each(|uop| class_counts[uop.class as usize] += runs);
        }
        let (footprint, mut warnings) = (tracer.machine.footprint(), tracer.machine.warnings());
        let mut giving_up = guest.program.symbols.iter().filter(|s| s.code && GIVING_UP.contains(&s.name.as_str()));
        let gave_up = giving_up.any(|symbol| tracer.has_reached(symbol.address));
        let world = tracer.machine.world();
        let refused =
            |name| format!("the program asked for the file '{name}', and has no folder; --folder gives it one");
        warnings.extend(world.host.files.refused.as_ref().map(refused));
        let outputs = job.outputs.iter().map(|&(address, count)| world.memory.bytes(address, count).map_err(bad_input));
        Ok(Outcome {
            exit_code: world.exit_code.expect("the program has ended"),
            aborted: gave_up || world.host.reported_error,
            stdout: String::from_utf8_lossy(&world.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&world.stderr).into_owned(),
            outputs: outputs.collect::<Result<_, _>>()?,
            instructions,
            instructions_before: tracer.regions.measured_from(),
            class_counts,
            footprint,
            warnings,
            custom_counts: tracer.measured_custom,
            regions: tracer.regions.counts(),
            profile: profiler.map(Profiler::finish),
            timings: replay.finish(),
        })
    }
}
