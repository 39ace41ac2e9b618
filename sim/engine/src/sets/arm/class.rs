//! The classes of micro-operation that a core file gives timings for.

use super::Architecture;

crate::uop::classes! {
    Alu "alu",
    /// With a shift by a register, or RRX.
    AluShift "alu_shift",
    Clz "clz",
    Saturate "saturate",
    Mul "mul",
    MulFlags "mul_flags",
    MulLong "mul_long",
    MulLongFlags "mul_long_flags",
    MlaLong "mla_long",
    MlaLongFlags "mla_long_flags",
    MulHalf "mul_half",
    MulWordHalf "mul_word_half",
    MlaLongHalf "mla_long_half",
    Load "load",
    LoadPc "load_pc",
    LoadPair "load_pair",
    LoadPairR12 "load_pair_r12",
    Store "store",
    StorePair "store_pair",
    /// Sets up an LDM or STM. A load or store follows for each register.
    Multiple "multiple",
    /// Its cases are 1, 2, and 3 or more registers in the list.
    LoadMultiplePc "load_multiple_pc",
    Swap "swap",
    Preload "preload",
    /// Its cases are a branch in Thumb state, and one in ARM state.
    Branch "branch",
    StatusRead "status_read",
    StatusWrite "status_write",
    System "system",
    // Only a Cortex-M has the rest.
    StoreIndexed "store_indexed",
    LoadPipelined "load_pipelined",
    Call "call",
    BranchRegister "branch_register",
    TableBranch "table_branch",
    Mla "mla",
    Divide "divide",
    Barrier "barrier",
}

/// Those of ARMv6-M, and then, on the last line, what ARMv7-M adds.
#[rustfmt::skip]
const M_PROFILE: &[&str] = &[
    "alu", "mul", "load", "store", "store_indexed", "multiple", "load_multiple", "store_multiple", "load_multiple_pc",
    "branch", "call", "branch_register", "status_read", "status_write", "barrier", "system",
    "load_pipelined", "load_pair", "store_pair", "load_pc", "table_branch", "mla", "mul_long", "mla_long", "divide",
];
const OF_V6M: usize = 16;

impl Architecture {
    /// Its timing classes, in the order in which a core lists them.
    pub fn classes(self) -> &'static [&'static str] {
        match self {
            Architecture::V6M => &M_PROFILE[..OF_V6M],
            Architecture::V7M | Architecture::V7EM => M_PROFILE,
            _ => &CLASS_NAMES[..=Class::System as usize],
        }
    }
}
