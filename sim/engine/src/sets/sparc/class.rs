//! The classes of micro-operation that a core file gives timings for.

crate::uop::classes! {
    Alu "alu",
    Shift "shift",
    AluFlags "alu_flags",
    /// With the carry as an input, and MULScc.
    AluCarry "alu_carry",
    ConditionalMove "conditional_move",
    /// Its cases are a first operand of up to 3 significant bits, and then of 2 more each.
    Mul "mul",
    Divide "divide",
    DivideLong "divide_long",
    Load "load",
    LoadSigned "load_signed",
    LoadPair "load_pair",
    Store "store",
    StorePair "store_pair",
    /// The load of SWAP, LDSTUB or CAS. A store follows.
    Atomic "atomic",
    Prefetch "prefetch",
    Branch "branch",
    /// CALL and JMPL.
    Call "call",
    /// SAVE, RESTORE, RETURN and FLUSHW.
    Window "window",
    /// The way into the handler that spills or fills a window, or the way back.
    Trap "trap",
    Status "status",
    Barrier "barrier",
    System "system",
}
