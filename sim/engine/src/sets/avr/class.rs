//! The classes of micro-operation that a core file gives timings for.

crate::uop::classes! {
    Alu "alu",
    /// ADIW and SBIW.
    AluWord "alu_word",
    Mul "mul",
    Load "load",
    Store "store",
    LoadProgram "load_program",
    Io "io",
    IoBit "io_bit",
    Branch "branch",
    /// Its cases are skipping one word and two.
    Skip "skip",
    Jump "jump",
    JumpLong "jump_long",
    Call "call",
    CallLong "call_long",
    Return "return",
    System "system",
}
