//! What can be checked of the tables without another emulator. `tests/test_riscv_qemu.py` does the rest.

use proptest::prelude::*;

use super::extensions::Extensions;
use super::form::Tables;
use super::registers::{NOWHERE, RegisterValues};
use super::{Cpu, disassemble};
use crate::form::Table;
use crate::form::tests::windows_of;
use crate::isa::InstructionSet;
use crate::memory::{Memory, Segment};
use crate::registers::Registers;
use crate::trace::{Flow, Record};
use crate::uop::Uop;

const CODE: u32 = 0x8000;
const DATA: u32 = 0x1000;

fn all<const X: u32>() -> Extensions {
    Extensions::parse(&format!("rv{X}gc_zba_zbb_zbc_zbkb_zbkc_zbs"), X).unwrap()
}

/// A row without a syntax refuses what is reserved, in whichever rows that lies.
fn check_rows<C, Op, Needs>(table: &Table<C, Op, Needs>, bits: u32) {
    for (index, &(first, form)) in table.0.iter().enumerate() {
        assert_eq!(form.pattern.bits(), bits, "{}", form.pattern.0);
        for &(second, other) in &table.0[index + 1..] {
            let special_case = first.mask & second.mask == second.mask && first.mask != second.mask;
            let is_fine = special_case || form.syntax.is_empty() || !first.overlaps(second);
            assert!(is_fine, "{} and {}", form.pattern.0, other.pattern.0);
        }
    }
}

fn check_tables<const X: u32>() {
    let tables = Tables::<X>::of(all::<X>());
    check_rows(&tables.words, 32);
    check_rows(&tables.halves, 16);
    for word in windows_of(&tables.words).into_iter().step_by(10).chain(0..1 << 16) {
        let text = disassemble(&tables, word, CODE, &[]);
        assert!(tables.decode(word, CODE).is_err() || !text.starts_with('.'), "{text}");
    }
}

#[test]
fn rows_overlap_only_as_special_cases_and_all_that_decodes_has_a_text() {
    check_tables::<32>();
    check_tables::<64>();
}

/// The data, and what the tracer is told.
type Effects = (Vec<u8>, u32, u32, u64);

fn step<const X: u32>(word: u32, before: &RegisterValues<X>) -> Option<(RegisterValues<X>, Effects, Vec<Uop>)> {
    let code = Segment { executable: true, ..Segment::new(CODE, word.to_le_bytes().into()) };
    let data = Segment { writable: true, ..Segment::new(0, (0..2 * DATA).map(|at| (at * 37) as u8).collect()) };
    let mut cpu = Cpu { r: before.clone(), ..Cpu::new(Memory::new(&[code, data]).unwrap(), all::<X>(), &[]).unwrap() };
    let (decoded, mut record) = (cpu.decode(CODE).ok().filter(|own| own.flow != Flow::System)?, Record::default());
    cpu.execute(&[decoded.op], decoded.flow, &mut record).ok()?;
    assert_eq!(cpu.world.addresses.noted().len(), decoded.uops.iter().filter(|uop| uop.access.is_some()).count());
    let effects = (cpu.world.memory.bytes(0, 2 * DATA).unwrap(), record.next, record.failed, record.cases);
    Some((cpu.r, effects, decoded.uops))
}

/// Those in `names` come from `base`, and all others from `other`.
fn mixed<const X: u32>(base: &RegisterValues<X>, other: &RegisterValues<X>, names: Registers) -> Vec<u64> {
    (0..NOWHERE).map(|number| if names.contains(number) { base[number] } else { other[number] }).collect()
}

fn registers<const X: u32>(values: &[u64]) -> RegisterValues<X> {
    let mut registers = RegisterValues::default();
    (1..NOWHERE).for_each(|number| registers.write(number, values[usize::from(number)]));
    registers
}

fn check_dependences<const X: u32>(row: usize, bits: u32, before: &[u64], noise: &[u64]) {
    let tables = Tables::<X>::of(all::<X>());
    let (fixed, _) = tables.words.0[row % tables.words.0.len()];
    let (word, before, noise) = (bits & !fixed.mask | fixed.bits, registers::<X>(before), registers(noise));
    let Some((after, effects, uops)) = step(word, &before) else { return };
    let text = disassemble(&tables, word, CODE, &[]);
    let (writes, reads) = (uops.iter().map(Uop::written).collect(), uops.iter().map(Uop::read).collect());
    assert_eq!(mixed(&after, &before, writes), mixed(&after, &after, writes), "{text} writes more");

    let (again, same_effects, _) = step(word, &registers::<X>(&mixed(&before, &noise, reads))).unwrap();
    let expected = (mixed(&after, &after, writes), effects);
    assert_eq!((mixed(&again, &after, writes), same_effects), expected, "{text} reads more");
}

fn values() -> impl Strategy<Value = Vec<u64>> {
    let value = prop_oneof![any::<u64>(), 0..40u64, (0..64u64).prop_map(|index| u64::from(DATA) + 8 * index)];
    proptest::collection::vec(value, usize::from(NOWHERE))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3_000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn dependences_cover_all_that_is_read_and_written(row: usize, bits: u32, before in values(), noise in values()) {
        check_dependences::<32>(row, bits, &before, &noise);
        check_dependences::<64>(row, bits, &before, &noise);
    }
}
