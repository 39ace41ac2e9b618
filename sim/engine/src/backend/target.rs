//! What the back end knows of a core: its registers, and each instruction's constraints and timing class.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::timing::PipelineConfig;
use crate::uop::{Access, Need};

/// A register's number. The carry flag and the state of custom instructions are numbered after the general ones.
pub type Reg = u8;
/// A set of registers, a bit for each.
pub type Mask = u128;
pub type OpcodeId = u16;
pub const REGISTERS: usize = Mask::BITS as usize;
/// The most results and operands of an instruction together.
pub const MAX_OPERANDS: usize = 12;

/// Of one register and of two, by the first. A look-up is far quicker than a shift of 128 bits.
static SPANS: [[Mask; REGISTERS]; 2] = {
    let (mut spans, mut first) = ([[0; REGISTERS]; 2], 0);
    while first < REGISTERS {
        (spans[0][first], spans[1][first]) = (1 << first, 3 << first);
        first += 1;
    }
    spans
};

pub fn bit(register: Reg) -> Mask {
    span(register, 1)
}

/// The registers that a value of `width` registers takes from `first` on.
pub fn span(first: Reg, width: u8) -> Mask {
    SPANS[usize::from(width > 1)][usize::from(first) % REGISTERS]
}

pub fn members(mut set: Mask) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as Reg);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// Those of `set` that are `wanted`, or all of it if none is.
pub fn narrowed(set: Mask, wanted: Mask) -> Mask {
    if set & wanted == 0 { set } else { set & wanted }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub pipeline: PipelineConfig,
    /// The cycles that fetching an instruction adds, in code that runs only once. Otherwise 0.
    pub fetch: u32,
    /// The general registers, in groups. The earlier ones are handed out first.
    pub tiers: Vec<Mask>,
    pub flag: Reg,
    pub opcodes: Vec<Opcode>,
    pub kinds: Vec<ValueKind>,
    pub transfers: Vec<Transfer>,
    /// Copies an even register and the next at once.
    pub pair_copy: Option<OpcodeId>,
    /// Adds a constant to a pointer in its place. The second keeps the flag.
    pub adjust: (OpcodeId, OpcodeId),
}

/// An instruction's registers are numbered through its results, and then its operands.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Opcode {
    /// The registers that each result may go to, and that each operand may come from.
    pub results: Vec<Mask>,
    pub operands: Vec<Mask>,
    /// Pairs of a result and an operand that share a register, and that must not.
    pub tied: Vec<(u8, u8)>,
    pub apart: Vec<(u8, u8)>,
    /// Pairs of operands that may change places.
    pub commuting: Vec<(u8, u8)>,
    pub clobbers: Mask,
    pub uops: Vec<UopShape>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UopShape {
    pub timing: u16,
    pub case: u8,
    /// Its class where a load follows that does not take its address from it.
    pub before_load: Option<u16>,
    pub access: Option<Access>,
    pub reads: Vec<(Dependence, Need)>,
    /// Each with the index of the result whose latency it has.
    pub writes: Vec<(Dependence, u8)>,
}

/// The name of a dependence: the number of one of the instruction's registers, if any, plus an offset.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependence {
    pub register: Option<u8>,
    pub offset: u8,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueKind {
    /// How many registers a value takes. Two start at an even one.
    pub width: u8,
    /// Where it may wait.
    pub registers: Mask,
    /// The opcode that copies it and the transfer that spills it. A flag has neither.
    pub moves: Option<(OpcodeId, u8)>,
}

/// A way to load and store. Its opcodes have the data as their first register, and the pointer as their second.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub bytes: i32,
    pub data: Mask,
    /// The load and the store through a pointer, and those of a place that needs none.
    pub based: (OpcodeId, OpcodeId),
    pub direct: (OpcodeId, OpcodeId),
    pub reaches: Vec<Reach>,
    pub list: Option<TransferList>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reach {
    pub pointers: Mask,
    /// The displacements that they take.
    pub lowest: i32,
    pub highest: i32,
    pub steps: Stepping,
}

/// Whether an access moves the pointer: past what it took, or back to what it takes.
#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Stepping {
    Never,
    Optional,
    Always,
}

/// Moves rising registers to or from rising addresses, and leaves the pointer past them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferList {
    pub start: OpcodeId,
    /// What each register then takes, in a load and in a store.
    pub each: (OpcodeId, OpcodeId),
}

impl Target {
    pub fn opcode(&self, id: OpcodeId) -> &Opcode {
        &self.opcodes[usize::from(id)]
    }

    pub fn general(&self) -> Mask {
        self.tiers.iter().fold(0, |all, tier| all | tier)
    }

    /// The cycles for which it holds an issue lane, and those until its last result.
    pub fn cycles(&self, id: OpcodeId) -> (u32, u32) {
        self.opcode(id).uops.iter().fold((0, 0), |(issue, _), uop| {
            let rule = self.pipeline.rule(uop.timing, uop.case);
            (issue + u32::from(rule.issue), issue + u32::from(rule.results[0].max(rule.results[1])))
        })
    }
}

impl Transfer {
    pub fn pointers(&self) -> Mask {
        self.reaches.iter().fold(0, |all, reach| all | reach.pointers)
    }

    /// The cycles that a list of `count` loads or stores saves.
    pub fn gain(&self, target: &Target, count: usize, stores: bool) -> i32 {
        let Some(list) = &self.list else { return 0 };
        let issue = |(load, store)| target.cycles(if stores { store } else { load }).0 as i32;
        let single = &target.opcode(if stores { self.based.1 } else { self.based.0 }).uops[0];
        let followed = single.before_load.map(|class| i32::from(target.pipeline.rule(class, single.case).issue));
        let singly = issue(self.based) + (count as i32 - 1) * followed.unwrap_or(issue(self.based));
        let unfetched = (count as i32 - 1) * target.fetch as i32;
        singly + unfetched - target.cycles(list.start).0 as i32 - count as i32 * issue(list.each)
    }
}
