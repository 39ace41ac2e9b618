//! Bit manipulation: Zba, Zbb, Zbc and Zbs, and Zbkb and Zbkc of the scalar cryptography.

use super::class::Class::{Bits, CarryLess, Rotate};
use super::extensions::{ZBA, ZBB, ZBB_ZBKB, ZBC, ZBC_ZBKC, ZBKB, ZBS};
use super::form::{Decoding, Fields, Form, Tables, row};
use super::integer::{shift_left, shift_right};
use super::registers::{signed, unsigned};
use crate::custom::clmul;

impl<const X: u32> Tables<X> {
    #[rustfmt::skip]
    pub const BITS: &[Form<X>] = &[
        row(ZBA,             "0010000 ttttt sssss 010 ddddd 0110011", "sh1add {d}, {s}, {t}",    |f| scaled::<X, X>(f, 1)),
        row(ZBA,             "0010000 ttttt sssss 100 ddddd 0110011", "sh2add {d}, {s}, {t}",    |f| scaled::<X, X>(f, 2)),
        row(ZBA,             "0010000 ttttt sssss 110 ddddd 0110011", "sh3add {d}, {s}, {t}",    |f| scaled::<X, X>(f, 3)),
        row(ZBA.rv64(),      "0000100 ttttt sssss 000 ddddd 0111011", "add.uw {d}, {s}, {t}",    |f| scaled::<X, 32>(f, 0)),
        row(ZBA.rv64(),      "0010000 ttttt sssss 010 ddddd 0111011", "sh1add.uw {d}, {s}, {t}", |f| scaled::<X, 32>(f, 1)),
        row(ZBA.rv64(),      "0010000 ttttt sssss 100 ddddd 0111011", "sh2add.uw {d}, {s}, {t}", |f| scaled::<X, 32>(f, 2)),
        row(ZBA.rv64(),      "0010000 ttttt sssss 110 ddddd 0111011", "sh3add.uw {d}, {s}, {t}", |f| scaled::<X, 32>(f, 3)),
        row(ZBA.rv64(),      "000010 nnnnnn sssss 001 ddddd 0011011", "slli.uw {d}, {s}, {n}",   |f| f.computes(Bits, |a, n| unsigned::<32>(a) << n)),

        row(ZBB_ZBKB,        "0100000 ttttt sssss 111 ddddd 0110011", "andn {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| a & !b)),
        row(ZBB_ZBKB,        "0100000 ttttt sssss 110 ddddd 0110011", "orn {d}, {s}, {t}",   |f| f.computes(Bits, |a, b| a | !b)),
        row(ZBB_ZBKB,        "0100000 ttttt sssss 100 ddddd 0110011", "xnor {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| !(a ^ b))),
        row(ZBB_ZBKB,        "0110000 ttttt sssss 001 ddddd 0110011", "rol {d}, {s}, {t}",   |f| f.computes(Rotate, rotate_left::<X>)),
        row(ZBB_ZBKB,        "0110000 ttttt sssss 101 ddddd 0110011", "ror {d}, {s}, {t}",   |f| f.computes(Rotate, rotate_right::<X>)),
        row(ZBB_ZBKB,        "011000 nnnnnn sssss 101 ddddd 0010011", "rori {d}, {s}, {n}",  |f| f.computes(Rotate, rotate_right::<X>)),
        row(ZBB_ZBKB.rv64(), "0110000 ttttt sssss 001 ddddd 0111011", "rolw {d}, {s}, {t}",  |f| f.computes(Rotate, rotate_left::<32>)),
        row(ZBB_ZBKB.rv64(), "0110000 ttttt sssss 101 ddddd 0111011", "rorw {d}, {s}, {t}",  |f| f.computes(Rotate, rotate_right::<32>)),
        row(ZBB_ZBKB.rv64(), "0110000 nnnnn sssss 101 ddddd 0011011", "roriw {d}, {s}, {n}", |f| f.computes(Rotate, rotate_right::<32>)),
        row(ZBB_ZBKB.rv32(), "0110100 11000 sssss 101 ddddd 0010011", "rev8 {d}, {s}",       |f| f.computes(Bits, |a, _| a.swap_bytes() >> 32)),
        row(ZBB_ZBKB.rv64(), "0110101 11000 sssss 101 ddddd 0010011", "rev8 {d}, {s}",       |f| f.computes(Bits, |a, _| a.swap_bytes())),
        row(ZBB_ZBKB.rv32(), "0000100 00000 sssss 100 ddddd 0110011", "zext.h {d}, {s}",     |f| f.computes(Bits, |a, _| unsigned::<16>(a))),
        row(ZBB_ZBKB.rv64(), "0000100 00000 sssss 100 ddddd 0111011", "zext.h {d}, {s}",     |f| f.computes(Bits, |a, _| unsigned::<16>(a))),

        row(ZBB,             "0110000 00000 sssss 001 ddddd 0010011", "clz {d}, {s}",        |f| f.computes(Bits, leading_zeros::<X>)),
        row(ZBB,             "0110000 00001 sssss 001 ddddd 0010011", "ctz {d}, {s}",        |f| f.computes(Bits, trailing_zeros::<X>)),
        row(ZBB,             "0110000 00010 sssss 001 ddddd 0010011", "cpop {d}, {s}",       |f| f.computes(Bits, ones::<X>)),
        row(ZBB.rv64(),      "0110000 00000 sssss 001 ddddd 0011011", "clzw {d}, {s}",       |f| f.computes(Bits, leading_zeros::<32>)),
        row(ZBB.rv64(),      "0110000 00001 sssss 001 ddddd 0011011", "ctzw {d}, {s}",       |f| f.computes(Bits, trailing_zeros::<32>)),
        row(ZBB.rv64(),      "0110000 00010 sssss 001 ddddd 0011011", "cpopw {d}, {s}",      |f| f.computes(Bits, ones::<32>)),
        row(ZBB,             "0110000 00100 sssss 001 ddddd 0010011", "sext.b {d}, {s}",     |f| f.computes(Bits, |a, _| signed::<8>(a) as u64)),
        row(ZBB,             "0110000 00101 sssss 001 ddddd 0010011", "sext.h {d}, {s}",     |f| f.computes(Bits, |a, _| signed::<16>(a) as u64)),
        row(ZBB,             "0000101 ttttt sssss 100 ddddd 0110011", "min {d}, {s}, {t}",   |f| f.computes(Bits, |a, b| (a as i64).min(b as i64) as u64)),
        row(ZBB,             "0000101 ttttt sssss 101 ddddd 0110011", "minu {d}, {s}, {t}",  |f| f.computes(Bits, u64::min)),
        row(ZBB,             "0000101 ttttt sssss 110 ddddd 0110011", "max {d}, {s}, {t}",   |f| f.computes(Bits, |a, b| (a as i64).max(b as i64) as u64)),
        row(ZBB,             "0000101 ttttt sssss 111 ddddd 0110011", "maxu {d}, {s}, {t}",  |f| f.computes(Bits, u64::max)),
        row(ZBB,             "0010100 00111 sssss 101 ddddd 0010011", "orc.b {d}, {s}",      |f| each_byte(f, |byte| if byte == 0 { 0 } else { 255 })),

        row(ZBKB,            "0000100 ttttt sssss 100 ddddd 0110011", "pack {d}, {s}, {t}",  |f| f.computes(Bits, pack::<X>)),
        row(ZBKB,            "0000100 ttttt sssss 111 ddddd 0110011", "packh {d}, {s}, {t}", |f| f.computes(Bits, |a, b| unsigned::<16>(pack::<16>(a, b)))),
        row(ZBKB.rv64(),     "0000100 ttttt sssss 100 ddddd 0111011", "packw {d}, {s}, {t}", |f| f.computes(Bits, pack::<32>)),
        row(ZBKB,            "0110100 00111 sssss 101 ddddd 0010011", "brev8 {d}, {s}",      |f| each_byte(f, u8::reverse_bits)),
        row(ZBKB.rv32(),     "0000100 01111 sssss 001 ddddd 0010011", "zip {d}, {s}",        |f| each_bit(f, |at| at / 2 + at % 2 * 16)),
        row(ZBKB.rv32(),     "0000100 01111 sssss 101 ddddd 0010011", "unzip {d}, {s}",      |f| each_bit(f, |at| at % 16 * 2 + at / 16)),

        row(ZBC_ZBKC,        "0000101 ttttt sssss 001 ddddd 0110011", "clmul {d}, {s}, {t}",  |f| carry_less(f, 0)),
        row(ZBC_ZBKC,        "0000101 ttttt sssss 011 ddddd 0110011", "clmulh {d}, {s}, {t}", |f| carry_less(f, X)),
        row(ZBC,             "0000101 ttttt sssss 010 ddddd 0110011", "clmulr {d}, {s}, {t}", |f| carry_less(f, X - 1)),

        row(ZBS,             "0100100 ttttt sssss 001 ddddd 0110011", "bclr {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| a & !bit::<X>(b))),
        row(ZBS,             "010010 nnnnnn sssss 001 ddddd 0010011", "bclri {d}, {s}, {n}", |f| f.computes(Bits, |a, b| a & !bit::<X>(b))),
        row(ZBS,             "0100100 ttttt sssss 101 ddddd 0110011", "bext {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| shift_right::<X>(a, b) & 1)),
        row(ZBS,             "010010 nnnnnn sssss 101 ddddd 0010011", "bexti {d}, {s}, {n}", |f| f.computes(Bits, |a, b| shift_right::<X>(a, b) & 1)),
        row(ZBS,             "0110100 ttttt sssss 001 ddddd 0110011", "binv {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| a ^ bit::<X>(b))),
        row(ZBS,             "011010 nnnnnn sssss 001 ddddd 0010011", "binvi {d}, {s}, {n}", |f| f.computes(Bits, |a, b| a ^ bit::<X>(b))),
        row(ZBS,             "0010100 ttttt sssss 001 ddddd 0110011", "bset {d}, {s}, {t}",  |f| f.computes(Bits, |a, b| a | bit::<X>(b))),
        row(ZBS,             "001010 nnnnnn sssss 001 ddddd 0010011", "bseti {d}, {s}, {n}", |f| f.computes(Bits, |a, b| a | bit::<X>(b))),
    ];
}

/// It takes `N` bits of rs1.
fn scaled<const X: u32, const N: u32>(f: &Fields<X>, shift: u32) -> Decoding<X> {
    f.computes(Bits, move |a, b| (unsigned::<N>(a) << shift).wrapping_add(b))
}

fn carry_less<const X: u32>(f: &Fields<X>, lowest: u32) -> Decoding<X> {
    f.computes(CarryLess, move |a, b| (clmul(unsigned::<X>(a), unsigned::<X>(b)) >> lowest) as u64)
}

fn each_byte<const X: u32>(f: &Fields<X>, function: impl Fn(u8) -> u8 + 'static) -> Decoding<X> {
    f.computes(Bits, move |a, _| u64::from_le_bytes(a.to_le_bytes().map(&function)))
}

/// `source` says which bit of rs1 goes to each of rd.
fn each_bit<const X: u32>(f: &Fields<X>, source: impl Fn(u32) -> u32 + 'static) -> Decoding<X> {
    f.computes(Bits, move |a, _| (0..X).map(|at| (a >> source(at) & 1) << at).sum())
}

fn bit<const N: u32>(position: u64) -> u64 {
    shift_left::<N>(1, position)
}

fn rotate_right<const N: u32>(a: u64, b: u64) -> u64 {
    shift_right::<N>(a, b) | shift_left::<N>(a, b.wrapping_neg())
}

fn rotate_left<const N: u32>(a: u64, b: u64) -> u64 {
    rotate_right::<N>(a, b.wrapping_neg())
}

fn leading_zeros<const N: u32>(a: u64, _: u64) -> u64 {
    (unsigned::<N>(a).leading_zeros() - (64 - N)).into()
}

fn trailing_zeros<const N: u32>(a: u64, _: u64) -> u64 {
    a.trailing_zeros().min(N).into()
}

fn ones<const N: u32>(a: u64, _: u64) -> u64 {
    unsigned::<N>(a).count_ones().into()
}

/// The low halves of both, in `N` bits.
fn pack<const N: u32>(a: u64, b: u64) -> u64 {
    signed::<N>(a & ((1 << (N / 2)) - 1) | b << (N / 2)) as u64
}
