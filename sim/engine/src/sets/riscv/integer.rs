//! The base set's arithmetic, logic and shifts.

use std::ops::{BitAnd, BitOr, BitXor};

use super::class::Class::Alu;
use super::extensions::I;
use super::form::{Decoding, Fields, Form, Tables, row};
use super::registers::{signed, unsigned};
use super::{Cpu, Op};
use crate::chain::link;

impl<const X: u32> Tables<X> {
    #[rustfmt::skip]
    pub const INTEGER: &[Form<X>] = &[
        row(I,        "uuuuuuuuuuuuuuuuuuuu    ddddd 0110111", "lui {d}, {u}",        |f| f.computes(Alu, add::<X>)),
        row(I,        "uuuuuuuuuuuuuuuuuuuu    ddddd 0010111", "auipc {d}, {u}",      add_to_pc),
        row(I,        "iiiiiiiiiiii  sssss 000 ddddd 0010011", "addi {d}, {s}, {i}",  |f| f.computes(Alu, add::<X>)),
        row(I,        "iiiiiiiiiiii  sssss 010 ddddd 0010011", "slti {d}, {s}, {i}",  |f| f.computes(Alu, is_less)),
        row(I,        "iiiiiiiiiiii  sssss 011 ddddd 0010011", "sltiu {d}, {s}, {i}", |f| f.computes(Alu, is_below)),
        row(I,        "iiiiiiiiiiii  sssss 100 ddddd 0010011", "xori {d}, {s}, {i}",  |f| f.computes(Alu, u64::bitxor)),
        row(I,        "iiiiiiiiiiii  sssss 110 ddddd 0010011", "ori {d}, {s}, {i}",   |f| f.computes(Alu, u64::bitor)),
        row(I,        "iiiiiiiiiiii  sssss 111 ddddd 0010011", "andi {d}, {s}, {i}",  |f| f.computes(Alu, u64::bitand)),
        row(I,        "000000 nnnnnn sssss 001 ddddd 0010011", "slli {d}, {s}, {n}",  |f| f.computes(Alu, shift_left::<X>)),
        row(I,        "000000 nnnnnn sssss 101 ddddd 0010011", "srli {d}, {s}, {n}",  |f| f.computes(Alu, shift_right::<X>)),
        row(I,        "010000 nnnnnn sssss 101 ddddd 0010011", "srai {d}, {s}, {n}",  |f| f.computes(Alu, shift_signed::<X>)),
        row(I,        "0000000 ttttt sssss 000 ddddd 0110011", "add {d}, {s}, {t}",   |f| f.computes(Alu, add::<X>)),
        row(I,        "0100000 ttttt sssss 000 ddddd 0110011", "sub {d}, {s}, {t}",   |f| f.computes(Alu, subtract::<X>)),
        row(I,        "0000000 ttttt sssss 001 ddddd 0110011", "sll {d}, {s}, {t}",   |f| f.computes(Alu, shift_left::<X>)),
        row(I,        "0000000 ttttt sssss 010 ddddd 0110011", "slt {d}, {s}, {t}",   |f| f.computes(Alu, is_less)),
        row(I,        "0000000 ttttt sssss 011 ddddd 0110011", "sltu {d}, {s}, {t}",  |f| f.computes(Alu, is_below)),
        row(I,        "0000000 ttttt sssss 100 ddddd 0110011", "xor {d}, {s}, {t}",   |f| f.computes(Alu, u64::bitxor)),
        row(I,        "0000000 ttttt sssss 101 ddddd 0110011", "srl {d}, {s}, {t}",   |f| f.computes(Alu, shift_right::<X>)),
        row(I,        "0100000 ttttt sssss 101 ddddd 0110011", "sra {d}, {s}, {t}",   |f| f.computes(Alu, shift_signed::<X>)),
        row(I,        "0000000 ttttt sssss 110 ddddd 0110011", "or {d}, {s}, {t}",    |f| f.computes(Alu, u64::bitor)),
        row(I,        "0000000 ttttt sssss 111 ddddd 0110011", "and {d}, {s}, {t}",   |f| f.computes(Alu, u64::bitand)),
        row(I.rv64(), "iiiiiiiiiiii  sssss 000 ddddd 0011011", "addiw {d}, {s}, {i}", |f| f.computes(Alu, add::<32>)),
        row(I.rv64(), "0000000 nnnnn sssss 001 ddddd 0011011", "slliw {d}, {s}, {n}", |f| f.computes(Alu, shift_left::<32>)),
        row(I.rv64(), "0000000 nnnnn sssss 101 ddddd 0011011", "srliw {d}, {s}, {n}", |f| f.computes(Alu, shift_right::<32>)),
        row(I.rv64(), "0100000 nnnnn sssss 101 ddddd 0011011", "sraiw {d}, {s}, {n}", |f| f.computes(Alu, shift_signed::<32>)),
        row(I.rv64(), "0000000 ttttt sssss 000 ddddd 0111011", "addw {d}, {s}, {t}",  |f| f.computes(Alu, add::<32>)),
        row(I.rv64(), "0100000 ttttt sssss 000 ddddd 0111011", "subw {d}, {s}, {t}",  |f| f.computes(Alu, subtract::<32>)),
        row(I.rv64(), "0000000 ttttt sssss 001 ddddd 0111011", "sllw {d}, {s}, {t}",  |f| f.computes(Alu, shift_left::<32>)),
        row(I.rv64(), "0000000 ttttt sssss 101 ddddd 0111011", "srlw {d}, {s}, {t}",  |f| f.computes(Alu, shift_right::<32>)),
        row(I.rv64(), "0100000 ttttt sssss 101 ddddd 0111011", "sraw {d}, {s}, {t}",  |f| f.computes(Alu, shift_signed::<32>)),
    ];
}

fn add_to_pc<const X: u32>(f: &Fields<X>) -> Decoding<X> {
    let op = f.op(link(|cpu: &mut Cpu<X>, op: &Op<X>| cpu.set(op, op.immediate)));
    f.one(Op { immediate: f.target(), ..op }, f.uop(Alu))
}

// Each works on `N` bits. To extend both operands by their signs keeps their order, with a sign and without.

pub fn add<const N: u32>(a: u64, b: u64) -> u64 {
    signed::<N>(a.wrapping_add(b)) as u64
}

fn subtract<const N: u32>(a: u64, b: u64) -> u64 {
    signed::<N>(a.wrapping_sub(b)) as u64
}

fn is_less(a: u64, b: u64) -> u64 {
    ((a as i64) < (b as i64)).into()
}

fn is_below(a: u64, b: u64) -> u64 {
    (a < b).into()
}

pub fn shift_left<const N: u32>(a: u64, b: u64) -> u64 {
    signed::<N>(a << (b as u32 % N)) as u64
}

pub fn shift_right<const N: u32>(a: u64, b: u64) -> u64 {
    signed::<N>(unsigned::<N>(a) >> (b as u32 % N)) as u64
}

fn shift_signed<const N: u32>(a: u64, b: u64) -> u64 {
    (signed::<N>(a) >> (b as u32 % N)) as u64
}
