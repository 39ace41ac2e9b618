//! How an ARM program calls its host: Linux by either ABI, or semihosting.

use syscalls::arm::Sysno;

use super::registers::Reg;
use super::start::THREAD_POINTER;
use super::{Cpu, Executed, Op};
use crate::error::Fault;
use crate::host;

const OLD_ABI: u32 = 0x90_0000;
const SEMIHOSTING: u32 = 0x12_3456;

const EXIT: u32 = 1;
const WRITE: u32 = 4;
const SET_TLS: u32 = 0xf_0005;

pub fn supervisor_call(cpu: &mut Cpu, op: &Op) -> Executed {
    let result = match op.immediate {
        0 => linux(cpu, cpu.r[Reg(7)]),
        SEMIHOSTING => semihosting(cpu),
        // SimpleScalar has the old ABI without its offset.
        number @ (EXIT | WRITE) => linux(cpu, number),
        number if number >> 16 == OLD_ABI >> 16 => linux(cpu, number - OLD_ABI),
        number => Err(Fault::UnknownCall("supervisor", number)),
    };
    cpu.set(Reg(0), result?)
}

fn linux(cpu: &mut Cpu, number: u32) -> Result<u32, Fault> {
    let arguments = [0, 1, 2, 3, 4, 5].map(|number| cpu.r[Reg(number)]);
    if number == SET_TLS {
        return cpu.world.memory.place(THREAD_POINTER, &arguments[0].to_le_bytes()).map(|()| 0);
    }
    let name = Sysno::new(number as usize).map(|call| call.name());
    Ok(host::linux::call(&mut cpu.world, number, name, arguments)?.unwrap_or_else(u32::wrapping_neg))
}

fn semihosting(cpu: &mut Cpu) -> Result<u32, Fault> {
    host::semihosting::call(&mut cpu.world, cpu.r[Reg(0)], cpu.r[Reg(1)])
}
