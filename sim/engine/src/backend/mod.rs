//! The back end of the compiler: it orders a routine's instructions and gives its values registers.
//!
//! Python selects the instructions, and prints what comes back. Nothing here names an instruction set: a [`target`]
//! describes one. [`flow`] walks the blocks of a [`routine`]. For each, [`orders`] makes a few first orders and
//! [`search`] improves the best. Every candidate goes through the [`allocator`], then [`addressing`], and is timed by
//! the engine's own pipeline in [`score`]. The search counts steps, not seconds, so the code is the same everywhere.

mod addressing;
mod allocator;
mod exit;
mod flow;
mod graph;
mod orders;
pub mod routine;
mod score;
mod search;
mod stream;
pub mod target;

pub use flow::compile;
