//! C. Each instruction stands for one of 32 bits, and is run, timed and listed as that.
//!
//! A register of three bits counts from `x8`. The bits of an immediate are listed as the manual draws them.

use super::extensions::{C, D, F, Needs};
use super::form::{BRANCH_BITS, JUMP_BITS, row, unscramble, unscramble_signed};
use super::registers::{RA, SP};
use crate::form::{Decoding, Fields, Form};
use crate::isa::{Decoded, Refusal};
use crate::trace::Flow;

// The instructions of 32 bits, with no operands.
const ADDI: u32 = 0x0000_0013;
const ADDIW: u32 = 0x0000_001b;
const ANDI: u32 = 0x0000_7013;
const SLLI: u32 = 0x0000_1013;
const SRLI: u32 = 0x0000_5013;
const SRAI: u32 = 0x4000_5013;
const LUI: u32 = 0x0000_0037;
const ADD: u32 = 0x0000_0033;
const SUB: u32 = 0x4000_0033;
const XOR: u32 = 0x0000_4033;
const OR: u32 = 0x0000_6033;
const AND: u32 = 0x0000_7033;
const ADDW: u32 = 0x0000_003b;
const SUBW: u32 = 0x4000_003b;
const LW: u32 = 0x0000_2003;
const LD: u32 = 0x0000_3003;
const FLW: u32 = 0x0000_2007;
const FLD: u32 = 0x0000_3007;
const SW: u32 = 0x0000_2023;
const SD: u32 = 0x0000_3023;
const FSW: u32 = 0x0000_2027;
const FSD: u32 = 0x0000_3027;
const BEQ: u32 = 0x0000_0063;
const BNE: u32 = 0x0000_1063;
const JAL: u32 = 0x0000_006f;
const JALR: u32 = 0x0000_0067;
const EBREAK: u32 = 0x0010_0073;

const WORD: &[u8] = &[5, 4, 3, 2, 6];
const DOUBLE: &[u8] = &[5, 4, 3, 7, 6];

#[rustfmt::skip]
pub const FORMS: &[Form<(), u32, Needs>] = &[
    row(C,        "000 00000000 ...    00", "",           reserved),
    row(C,        "000 iiiiiiii ddd    00", "c.addi4spn", |f| with_immediate(ADDI, register(f, 'd'), SP, offset(f, &[5, 4, 9, 8, 7, 6, 2, 3]))),
    row(D,        "001 iii sss ii ddd  00", "c.fld",      |f| load(f, FLD, DOUBLE)),
    row(C,        "010 iii sss ii ddd  00", "c.lw",       |f| load(f, LW, WORD)),
    row(F.rv32(), "011 iii sss ii ddd  00", "c.flw",      |f| load(f, FLW, WORD)),
    row(C.rv64(), "011 iii sss ii ddd  00", "c.ld",       |f| load(f, LD, DOUBLE)),
    row(D,        "101 iii sss ii ttt  00", "c.fsd",      |f| store(f, FSD, DOUBLE)),
    row(C,        "110 iii sss ii ttt  00", "c.sw",       |f| store(f, SW, WORD)),
    row(F.rv32(), "111 iii sss ii ttt  00", "c.fsw",      |f| store(f, FSW, WORD)),
    row(C.rv64(), "111 iii sss ii ttt  00", "c.sd",       |f| store(f, SD, DOUBLE)),

    row(C,        "000 i ddddd iiiii   01", "c.addi",     |f| in_place(f, ADDI, f.signed('i'))),
    row(C.rv32(), "001 iiiiiiiiiii     01", "c.jal",      |f| jump(f, RA)),
    row(C.rv64(), "001 . 00000 .....   01", "",           reserved),
    row(C.rv64(), "001 i ddddd iiiii   01", "c.addiw",    |f| in_place(f, ADDIW, f.signed('i'))),
    row(C,        "010 i ddddd iiiii   01", "c.li",       |f| with_immediate(ADDI, register(f, 'd'), 0, f.signed('i'))),
    row(C,        "011 0 ..... 00000   01", "",           reserved),
    row(C,        "011 i 00010 iiiii   01", "c.addi16sp", |f| with_immediate(ADDI, SP, SP, unscramble_signed(f.get('i'), &[9, 4, 6, 8, 7, 5]))),
    row(C,        "011 i ddddd iiiii   01", "c.lui",      |f| word(LUI | (f.signed('i') as u32) << 12, [register(f, 'd'), 0, 0])),
    row(C,        "100 n 00 ddd nnnnn  01", "c.srli",     |f| in_place(f, SRLI, f.get('n') as i32)),
    row(C,        "100 n 01 ddd nnnnn  01", "c.srai",     |f| in_place(f, SRAI, f.get('n') as i32)),
    row(C,        "100 i 10 ddd iiiii  01", "c.andi",     |f| in_place(f, ANDI, f.signed('i'))),
    row(C,        "100 0 11 ddd 00 ttt 01", "c.sub",      |f| of_registers(f, SUB)),
    row(C,        "100 0 11 ddd 01 ttt 01", "c.xor",      |f| of_registers(f, XOR)),
    row(C,        "100 0 11 ddd 10 ttt 01", "c.or",       |f| of_registers(f, OR)),
    row(C,        "100 0 11 ddd 11 ttt 01", "c.and",      |f| of_registers(f, AND)),
    row(C.rv64(), "100 1 11 ddd 00 ttt 01", "c.subw",     |f| of_registers(f, SUBW)),
    row(C.rv64(), "100 1 11 ddd 01 ttt 01", "c.addw",     |f| of_registers(f, ADDW)),
    row(C,        "101 iiiiiiiiiii     01", "c.j",        |f| jump(f, 0)),
    row(C,        "110 iii sss iiiii   01", "c.beqz",     |f| branch(f, BEQ)),
    row(C,        "111 iii sss iiiii   01", "c.bnez",     |f| branch(f, BNE)),

    row(C,        "000 n ddddd nnnnn   10", "c.slli",     |f| in_place(f, SLLI, f.get('n') as i32)),
    row(D,        "001 i ddddd iiiii   10", "c.fldsp",    |f| load(f, FLD, &[5, 4, 3, 8, 7, 6])),
    row(C,        "010 . 00000 .....   10", "",           reserved),
    row(C,        "010 i ddddd iiiii   10", "c.lwsp",     |f| load(f, LW, &[5, 4, 3, 2, 7, 6])),
    row(F.rv32(), "011 i ddddd iiiii   10", "c.flwsp",    |f| load(f, FLW, &[5, 4, 3, 2, 7, 6])),
    row(C.rv64(), "011 . 00000 .....   10", "",           reserved),
    row(C.rv64(), "011 i ddddd iiiii   10", "c.ldsp",     |f| load(f, LD, &[5, 4, 3, 8, 7, 6])),
    row(C,        "100 0 00000 00000   10", "",           reserved),
    row(C,        "100 0 sssss 00000   10", "c.jr",       |f| word(JALR, [0, register(f, 's'), 0])),
    row(C,        "100 0 ddddd ttttt   10", "c.mv",       |f| word(ADD, [register(f, 'd'), 0, register(f, 't')])),
    row(C,        "100 1 00000 00000   10", "c.ebreak",   |_| word(EBREAK, [0; 3])),
    row(C,        "100 1 sssss 00000   10", "c.jalr",     |f| word(JALR, [RA, register(f, 's'), 0])),
    row(C,        "100 1 ddddd ttttt   10", "c.add",      |f| of_registers(f, ADD)),
    row(D,        "101 iiiiii ttttt    10", "c.fsdsp",    |f| store(f, FSD, &[5, 4, 3, 8, 7, 6])),
    row(C,        "110 iiiiii ttttt    10", "c.swsp",     |f| store(f, SW, &[5, 4, 3, 2, 7, 6])),
    row(F.rv32(), "111 iiiiii ttttt    10", "c.fswsp",    |f| store(f, FSW, &[5, 4, 3, 2, 7, 6])),
    row(C.rv64(), "111 iiiiii ttttt    10", "c.sdsp",     |f| store(f, SD, &[5, 4, 3, 8, 7, 6])),
];

fn reserved(_: &Fields<()>) -> Decoding<u32> {
    Err(Refusal::Undefined)
}

fn register(f: &Fields<()>, letter: char) -> u8 {
    f.get(letter) as u8 + if f.width(letter) == 3 { 8 } else { 0 }
}

fn base(f: &Fields<()>) -> u8 {
    if f.has('s') { register(f, 's') } else { SP }
}

fn offset(f: &Fields<()>, order: &[u8]) -> i32 {
    unscramble(f.get('i'), order) as i32
}

fn scramble(value: i32, order: &[u8]) -> u32 {
    order.iter().fold(0, |field, &bit| field << 1 | (value >> bit & 1) as u32)
}

fn word(bits: u32, registers: [u8; 3]) -> Decoding<u32> {
    let [rd, rs1, rs2] = registers.map(u32::from);
    Ok(Decoded { op: bits | rd << 7 | rs1 << 15 | rs2 << 20, uops: Vec::new(), flow: Flow::Next, bytes: 2 })
}

fn with_immediate(bits: u32, rd: u8, rs1: u8, immediate: i32) -> Decoding<u32> {
    word(bits | (immediate as u32) << 20, [rd, rs1, 0])
}

/// A field of 12 bits, in the two pieces that stores and branches have.
fn in_pieces(field: u32) -> u32 {
    field >> 5 << 25 | (field % 32) << 7
}

fn in_place(f: &Fields<()>, bits: u32, immediate: i32) -> Decoding<u32> {
    with_immediate(bits, register(f, 'd'), register(f, 'd'), immediate)
}

fn of_registers(f: &Fields<()>, bits: u32) -> Decoding<u32> {
    word(bits, ['d', 'd', 't'].map(|letter| register(f, letter)))
}

fn load(f: &Fields<()>, bits: u32, order: &[u8]) -> Decoding<u32> {
    with_immediate(bits, register(f, 'd'), base(f), offset(f, order))
}

fn store(f: &Fields<()>, bits: u32, order: &[u8]) -> Decoding<u32> {
    word(bits | in_pieces(offset(f, order) as u32), [0, base(f), register(f, 't')])
}

fn jump(f: &Fields<()>, link: u8) -> Decoding<u32> {
    let offset = unscramble_signed(f.get('i'), &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5]);
    word(JAL | scramble(offset, JUMP_BITS) << 12, [link, 0, 0])
}

fn branch(f: &Fields<()>, bits: u32) -> Decoding<u32> {
    let offset = unscramble_signed(f.get('i'), &[8, 4, 3, 7, 6, 2, 1, 5]);
    word(bits | in_pieces(scramble(offset, BRANCH_BITS)), [0, register(f, 's'), 0])
}
