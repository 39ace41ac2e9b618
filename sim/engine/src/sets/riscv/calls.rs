//! How a program calls its host: Linux by ECALL, or semihosting by a marked EBREAK.

use syscalls::{riscv32, riscv64};

use super::registers::{A0, A7};
use super::{Cpu, Op};
use crate::chain::Executed;
use crate::error::Fault;
use crate::host;

/// `slli zero, zero, 31`, `ebreak` and `srai zero, zero, 7`.
const SEMIHOSTING: [u32; 3] = [0x01f0_1013, 0x0010_0073, 0x4070_5013];

impl<const X: u32> Cpu<X> {
    /// The host takes 32 bits, with a sign or without. A larger value must not look like a small one.
    fn argument(&self, register: u8) -> u32 {
        let value = self.r[register];
        u32::try_from(value).or(i32::try_from(value as i64).map(|signed| signed as u32)).unwrap_or(u32::MAX)
    }
}

pub fn linux<const X: u32>(cpu: &mut Cpu<X>, _: &Op<X>) -> Executed {
    let (number, arguments) = (cpu.argument(A7), [0, 1, 2, 3, 4, 5].map(|at| cpu.argument(A0 + at)));
    let name = match number {
        1024 if cpu.has_newlib => Some("open"),
        1026 if cpu.has_newlib => Some("unlink"),
        _ if X == 32 && !(cpu.has_newlib && number < 400) => {
            riscv32::Sysno::new(number as usize).map(|call| call.name())
        }
        _ => riscv64::Sysno::new(number as usize).map(|call| call.name()),
    };
    let answer = host::linux::call(&mut cpu.world, number, name, arguments)?;
    cpu.r.write(A0, answer.map_or_else(|errno| u64::from(errno).wrapping_neg(), u64::from));
    Ok(())
}

pub fn semihosting<const X: u32>(cpu: &mut Cpu<X>, op: &Op<X>) -> Executed {
    if cpu.world.memory.words(op.address.wrapping_sub(4)) != Ok(SEMIHOSTING) {
        return Err(Fault::Trap("a breakpoint").into());
    }
    let (operation, argument) = (cpu.argument(A0), cpu.argument(A0 + 1));
    cpu.r[A0] = i64::from(host::semihosting::call(&mut cpu.world, operation, argument)? as i32) as u64;
    Ok(())
}
