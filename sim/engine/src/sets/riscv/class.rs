//! The classes of micro-operation that a core file gives timings for.

crate::uop::classes! {
    Alu "alu",
    /// Zba, Zbb, Zbs and Zbkb, but for their rotations.
    Bits "bits",
    Rotate "rotate",
    CarryLess "clmul",
    /// On RV64, its cases are a first operand of up to 1 byte, of 2, and so on up to 7 or more.
    Mul "mul",
    /// MULW, with the same cases.
    MulWord "mul_word",
    MulHigh "mul_high",
    /// RV32's. Its cases are the divisor's leading zeros, 0 to 32, or one less than a negative one's leading ones.
    Divide "divide",
    /// RV64's. It has a case for each 4 bits by which the dividend is the longer operand.
    DivideLong "divide_long",
    /// The cases of these three are an access that lies across two words, and any other.
    Load "load",
    /// Of a byte or a halfword.
    LoadNarrow "load_narrow",
    Store "store",
    /// LR, SC, and the load of an AMO. A store follows that.
    Atomic "atomic",
    /// The cases of these three are a target of 32 bits that lies across two words, and any other.
    Branch "branch",
    Jump "jump",
    JumpRegister "jump_register",
    /// So are those of these three, for the next instruction.
    Fence "fence",
    FenceInstructions "fence_i",
    /// An access to mstatus, mtvec, mepc, mcause or mcountinhibit.
    StatusOfTraps "status_traps",
    Status "status",
    System "system",
}
