//! The simulation engine of isalab.
//!
//! Data flows one way. An instruction set ([`arm`], [`avr`], [`sparc`]) runs a program once and knows nothing of time. The [`tracer`]
//! turns that run into batches of [`trace`] records. [`timing`] replays each batch on any number of cores.
//! [`simulate`] joins the two.

pub mod arm;
pub mod avr;
mod chain;
pub mod custom;
pub mod elf;
pub mod error;
pub mod host;
pub mod isa;
pub mod leak;
pub mod listing;
pub mod memory;
pub mod pattern;
pub mod profile;
#[cfg(feature = "python")]
mod python;
pub mod regions;
pub mod simulate;
pub mod source;
pub mod sparc;
pub mod timing;
pub mod trace;
pub mod tracer;
