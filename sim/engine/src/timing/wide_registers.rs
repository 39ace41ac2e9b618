//! An instruction set with 128 registers of 128 bits and accesses of 16 bytes fits the engine as it is.

use crate::custom::{Extensions, Instruction, Operands};
use crate::registers::{Register, RegisterFile, Registers};
use crate::timing::{Core, Dimensions, Replay, Tracing};
use crate::trace::{Batch, Block, Flow, Record};
use crate::uop::{Access, Uop};
use serde_json::{from_value, json};

const WIDE: RegisterFile = RegisterFile::general(128, 128);
const LATENCY: u64 = 7;

/// The cycles of a block on a core of eight lanes, out of order, whose every operation takes `LATENCY`.
fn cycles(uops: Vec<Uop>, addresses: &[u32], memo_bytes: usize) -> u64 {
    let class = json!({"unit": 0, "failed": 1, "serialises": "no", "lanes": 8, "copy": "any", "redirects": "at-issue",
        "cases": [{"issue": 1, "interval": 1, "results": [LATENCY, LATENCY, LATENCY]}]});
    let pipeline = json!({"fetch_width": 8, "issue_width": 8, "commit_width": 8, "out_of_order": true, "window": 64,
        "window_delay": 0, "issue_queue": 64, "load_queue": 64, "store_queue": 64, "fill_buffers": 1, "write_buffers": 1,
        "shift_penalty": 0, "late_operands": 0, "mispredict_penalty": 0, "taken_penalty": 0, "fetch_block_penalty": 0,
        "l2_latency": 0, "memory_latency": 0, "write_latency": 0, "tlb_latency": 0,
        "wait_states": 0, "flash_prefetch": false, "fetch_queue": 0, "folding": false, "fetch_waits": false,
        "reads_ahead": false, "overwrite": "follows", "units": [{"name": "any", "count": 8}], "classes": [class]});
    let hierarchy = json!({"write_allocate": true, "stores_await_fills": false,
        "fill_buffers": 1, "write_buffer_bytes": 16, "fill_reach": 0,
        "predictor": {"kind": "perfect", "btb_entries": 1, "counters": 1, "history_bits": 0, "return_stack": 0,
            "alignment_bits": 2}});
    let cores: [Core; 1] = [from_value(json!({"pipeline": pipeline, "hierarchy": hierarchy})).unwrap()];
    let dimensions = Dimensions { classes: 1, registers: WIDE.end().into(), widest_access: 16, regions: 0 };
    let mut replay = Replay::new(&cores, dimensions, &[], memo_bytes, Tracing { log: None, accounts: false }).unwrap();
    let block = Block { start: 0, end: 4, instructions: 1, uops, flow: Flow::Next, delayed: false, case_bits: 4 };
    let records = vec![Record { measured: true, ..Record::default() }; 100];
    replay.start(true, &[]);
    replay.batch(&Batch { records, addresses: addresses.repeat(100), ..Batch::default() }, &[block]);
    replay.finish()[0].cycles
}

#[test]
fn an_operation_waits_for_register_127_and_not_for_register_63() {
    for memo_bytes in [0, 1 << 20] {
        let reading = |read| cycles(vec![Uop::new(0u16).reads(WIDE.at(read)).writes(WIDE.at(127))], &[], memo_bytes);
        assert_eq!(reading(127), 100 * LATENCY);
        assert!(reading(63) < 4 * LATENCY);
    }
}

#[test]
fn a_load_waits_for_the_last_byte_of_a_store_of_16() {
    let store = Uop::new(0u16).reads(WIDE.at(100)).accesses(Access::Store, 16);
    let load = Uop::new(0u16).writes(WIDE.at(100)).accesses(Access::Load, 16);
    let loading_from = |address| cycles(vec![store.clone(), load.clone()], &[0x1001, address], 1 << 20);
    assert_eq!(loading_from(0x1010), 200 * LATENCY);
    assert!(loading_from(0x1011) < 20 * LATENCY);
}

struct Values([u128; 128]);

impl Operands for Values {
    const FILE: RegisterFile = WIDE;
    const CARRY: Registers = Registers::NONE;
    const FIRST_STATE: Register = WIDE.end();

    fn get(&self, index: u8) -> u128 {
        self.0[usize::from(index)]
    }

    fn set(&mut self, index: u8, value: u128) {
        self.0[usize::from(index)] = value;
    }

    fn carry(&self) -> bool {
        false
    }

    fn set_carry(&mut self, _: bool) {}
}

#[test]
fn a_custom_instruction_reads_and_writes_all_128_bits() {
    let [a, b, r] = [0x7f, 0x7f << 7, 0x7f << 14].map(|mask| json!({"kind": "register", "number": mask}));
    let formula = json!({"bits": 128, "signed": false, "sizes": vec![(128, false); 3], "constants": [],
        "steps": [["xor", [0, 1, 0]]], "outputs": [[2, 0, 128]]});
    let xor = json!({"name": "xor", "encoding": {"mask": 0, "bits": 0}, "bytes": 4, "inputs": [a, b],
        "outputs": [{"place": r, "result": 0}], "accesses": [], "formula": formula});
    let mut custom = Extensions::new(&[from_value::<Instruction>(xor).unwrap()], &["load", "store"]).unwrap();
    let (call, uops) = custom.decode(127 << 14 | 126 << 7 | 64).unwrap().unwrap();
    assert_eq!((uops[0].read(), uops[0].written()), (WIDE.at(64) | WIDE.at(126), WIDE.at(127)));
    let mut values = Values([0; 128]);
    (values.0[64], values.0[126]) = (u128::MAX, 1 << 100 | 1);
    custom.execute(call, &mut values, &mut [0]);
    assert_eq!(values.0[127], !(1 << 100 | 1));
}
