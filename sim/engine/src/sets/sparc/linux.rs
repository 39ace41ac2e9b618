//! Linux as far as a freestanding program needs it: a stack, `read`, `write` and `exit`.

use syscalls::sparc64::Sysno;

use super::registers::{C, ICC, OUTS, XCC};
use super::{Cpu, Executed, aligned};
use crate::elf::Program;
use crate::error::{Error, Fault};
use crate::host::{Host, STACK, Surroundings, above_stack};
use crate::memory::Memory;

const SYSTEM_CALL: u32 = 0x6d;
const WINDOW_BYTES: usize = 128;

pub fn process(program: &Program, surroundings: &Surroundings) -> Result<(Memory, Host), Error> {
    let mut host = Host::new(surroundings)?;
    host.stack = STACK;
    // Room for the first window, the argument count, the arguments, an empty environment and an empty auxiliary vector.
    let strings = STACK.end as usize + WINDOW_BYTES + 8 * (host.command.len() + 5);
    let (mut words, mut bytes) = (vec![host.command.len()], Vec::new());
    for argument in &host.command {
        words.push(strings + bytes.len());
        bytes.extend(argument.bytes().chain([0]));
    }
    let words = words.into_iter().chain([0; 4]).flat_map(|word| (word as u64).to_be_bytes());
    let above = above_stack(program, [0; WINDOW_BYTES].into_iter().chain(words).chain(bytes).collect())?;
    let mut memory = Memory::new(&[program.loaded(), vec![above]].concat())?;
    memory.allow(STACK);
    Ok((memory, host))
}

pub fn trap(cpu: &mut Cpu, number: u32) -> Executed {
    if number == SYSTEM_CALL { call(cpu) } else { Err(Fault::UnknownCall("software trap", number).into()) }
}

/// One that fails sets the carries, and gives the error's number.
fn call(cpu: &mut Cpu) -> Executed {
    let saturated = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
    let number = saturated(cpu.r[1]);
    let name = Sysno::new(number as usize).ok_or(Fault::UnknownCall("Linux system", number))?;
    let (first, start, count) = (cpu.r[OUTS] as u32, cpu.r[OUTS + 1], saturated(cpu.r[OUTS + 2]));
    let answer = match name {
        Sysno::exit | Sysno::exit_group => {
            cpu.world.exit_code = Some((first & 0xff) as i32);
            Ok(0)
        }
        Sysno::read => cpu.world.read(first, aligned(start, 1)?, count)?,
        Sysno::write => cpu.world.write(first, aligned(start, 1)?, count)?,
        _ => return Err(Fault::CallNotSimulated(name.name(), number).into()),
    };
    let carries = C << XCC | C << ICC;
    cpu.r.ccr = if answer.is_ok() { cpu.r.ccr & !carries } else { cpu.r.ccr | carries };
    cpu.r.write(OUTS, answer.unwrap_or_else(|errno| errno).into());
    Ok(())
}
