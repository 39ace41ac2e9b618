//! Runs a block's operations. Each ends by jumping to the next, so the host predicts that jump for each kind of
//! operation apart. One call in a loop is mispredicted most of the time once the guest's code is unrolled.
//!
//! A build that makes calls of these jumps nests no deeper than a block is long.

use crate::error::Fault;
use crate::isa::{InstructionSet, Stop};

/// The fault is boxed so that success comes back in a register.
pub type Executed = Result<(), Box<Fault>>;
type Ran = Result<(), Box<Stop>>;

/// Runs an operation, and then those after it.
pub type Link<M> = Box<dyn Fn(&mut M, &<M as InstructionSet>::Op, &[<M as InstructionSet>::Op]) -> Ran>;

/// What an instruction does.
pub trait Runs<M: InstructionSet>: Fn(&mut M, &M::Op) -> Executed + 'static {}
impl<M: InstructionSet, F: Fn(&mut M, &M::Op) -> Executed + 'static> Runs<M> for F {}

pub trait Chained: InstructionSet + Sized + 'static {
    fn link_of(op: &Self::Op) -> &Link<Self>;

    /// Whether `op` is to run. Its block has `later` operations after it.
    #[inline(always)]
    fn admits(&mut self, _op: &Self::Op, _later: usize) -> bool {
        true
    }

    fn stop(&self, op: &Self::Op, fault: Fault) -> Stop;
}

#[inline(always)]
pub fn follow<M: Chained>(machine: &mut M, ops: &[M::Op]) -> Ran {
    match ops {
        [op, rest @ ..] => M::link_of(op)(machine, op, rest),
        [] => Ok(()),
    }
}

/// A function or a closure gets a link of its own. All function pointers share one, which is slower.
pub fn link<M: Chained>(run: impl Runs<M>) -> Link<M> {
    Box::new(
        move |machine, op, rest| {
            if machine.admits(op, rest.len()) { finish(&run, machine, op, rest) } else { follow(machine, rest) }
        },
    )
}

/// `short` does what `run` does, or nothing and is false. If it calls nothing, it saves none of the host's registers.
pub fn link_with_short_way<M: Chained>(short: impl Fn(&mut M, &M::Op) -> bool + 'static, run: impl Runs<M>) -> Link<M> {
    #[inline(never)]
    fn long_way<M: Chained>(run: &impl Runs<M>, machine: &mut M, op: &M::Op, rest: &[M::Op]) -> Ran {
        finish(run, machine, op, rest)
    }
    Box::new(move |machine, op, rest| {
        let is_done = !machine.admits(op, rest.len()) || short(machine, op);
        if is_done { follow(machine, rest) } else { long_way(&run, machine, op, rest) }
    })
}

/// For an instruction that writes the stack pointer. No other pays for the search for the deepest stack.
pub fn noting_stack<M: Chained>(run: Link<M>) -> Link<M> {
    Box::new(move |machine, op, rest| {
        if let Some(pointer) = machine.stack_pointer() {
            machine.world().host.note_stack(pointer);
        }
        run(machine, op, rest)
    })
}

#[inline(always)]
fn finish<M: Chained>(run: &impl Runs<M>, machine: &mut M, op: &M::Op, rest: &[M::Op]) -> Ran {
    #[cold]
    #[inline(never)]
    #[expect(clippy::boxed_local, reason = "unboxing it before the call would cost every link a stack frame")]
    fn stop<M: Chained>(machine: &M, op: &M::Op, fault: Box<Fault>) -> Ran {
        Err(Box::new(machine.stop(op, *fault)))
    }
    match run(machine, op) {
        Ok(()) => follow(machine, rest),
        Err(fault) => stop(machine, op, fault),
    }
}
