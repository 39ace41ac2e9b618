//! The classes of micro-operation that a core file gives timings for.

crate::trace::classes! {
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
    Branch "branch",
    StatusRead "status_read",
    StatusWrite "status_write",
    System "system",
}
