//! A routine as the back end takes it, and as it gives it back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Mask, OpcodeId, Reg};

/// An index into a routine's values. The first are its variables, each as it stands at the start of a block.
pub type Value = u32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Routine {
    pub values: Vec<ValueFacts>,
    pub variables: u32,
    pub parameters: Vec<(Value, Reg)>,
    /// The registers that it may use.
    pub registers: Mask,
    /// In the order of their addresses. The block after a conditional branch has no other way in.
    pub blocks: Vec<BasicBlock>,
    /// How many changes the search tries in all.
    pub budget: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueFacts {
    pub kind: u8,
    /// The opcode that makes it from nothing, wherever it is needed.
    pub made_by: Option<OpcodeId>,
    /// Where it is loaded from wherever it is needed, and after how many of its block's steps it was read.
    pub loaded: Option<(Location, u32)>,
}

/// A place in memory.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub transfer: u8,
    /// Without a pointer, the offset counts from the start of `area`.
    pub pointer: Option<Value>,
    pub area: u32,
    pub offset: i32,
    /// Places of different groups never overlap. Nor do those of one origin with different keys.
    pub group: u32,
    pub origin: u32,
    pub key: i32,
}

impl Location {
    pub fn may_be(&self, other: &Location) -> bool {
        self.group == other.group && (self.origin != other.origin || self.key == other.key)
    }
}

/// An instruction, or the store of its one operand.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub opcode: OpcodeId,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    pub stores: Option<Location>,
    /// It only adds this to a pointer in its place, which accesses may have done already.
    pub advances: Option<i32>,
    /// Whether its place was chosen with care. Others start just before their first use.
    pub placed: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BasicBlock {
    pub steps: Vec<Step>,
    /// How often it runs in one call.
    pub weight: f64,
    pub live_out: Vec<LiveOut>,
    /// What its branch, call or return takes, and from which registers.
    pub takes: Vec<(Value, Mask)>,
    /// What a call overwrites, and the variables that it gives.
    pub clobbers: Mask,
    pub gives: Vec<(Value, Reg)>,
    pub branches_to: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LiveOut {
    pub variable: Value,
    pub value: Value,
    /// About how many instructions later it is next read.
    pub distance: u32,
}

#[derive(JsonSchema, Serialize)]
pub struct AllocatedBlock {
    pub lines: Vec<Emitted>,
    /// The registers of `takes`.
    pub taken: Vec<Reg>,
    /// Of one run, with no misses and without its branch.
    pub cycles: u32,
    pub written: Mask,
}

#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// `subject` is the index of one of the block's steps.
    Step,
    /// `subject` is the value.
    Make,
    Copy,
    /// `subject` is the area.
    Load,
    Store,
    /// `subject` numbers a slot: a variable's has the variable's number, and any other belongs to the block.
    Reload,
    Spill,
    /// Adds `offset` to a pointer.
    Adjust,
    /// The loads or stores of a list follow, as many as `subject` says.
    List,
}

#[derive(JsonSchema, Serialize)]
pub struct Emitted {
    pub action: Action,
    pub opcode: OpcodeId,
    pub registers: Vec<Reg>,
    pub subject: u32,
    pub offset: i32,
    /// Whether its access moves the pointer.
    pub steps: bool,
    /// The step on whose behalf it runs.
    pub step: u32,
}
