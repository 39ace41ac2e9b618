//! The semihosting interface, version 2.

use std::io::{Cursor, SeekFrom};

use crate::error::Fault;
use crate::host::EPOCH_SECONDS;
use crate::host::files::{Errno, Mode, Open};
use crate::isa::World;
use crate::memory::Address;

const OPEN: u32 = 0x01;
const CLOSE: u32 = 0x02;
const WRITEC: u32 = 0x03;
const WRITE0: u32 = 0x04;
const WRITE: u32 = 0x05;
const READ: u32 = 0x06;
const READC: u32 = 0x07;
const ISERROR: u32 = 0x08;
const ISTTY: u32 = 0x09;
const SEEK: u32 = 0x0a;
const FLEN: u32 = 0x0c;
const REMOVE: u32 = 0x0e;
const CLOCK: u32 = 0x10;
const TIME: u32 = 0x11;
const ERRNO: u32 = 0x13;
const GET_CMDLINE: u32 = 0x15;
const HEAPINFO: u32 = 0x16;
const EXIT: u32 = 0x18;
const EXIT_EXTENDED: u32 = 0x20;

const APPLICATION_EXIT: u32 = 0x2_0026;
/// It has the extended exit, and tells standard error from output.
const FEATURES: &[u8] = b"SHFB\x03";
pub const HEAP_BYTES: u32 = 64 << 20;

/// A failure is -1.
pub fn call(world: &mut World, operation: u32, argument: Address) -> Result<u32, Fault> {
    let answer = match operation {
        OPEN => open(world, world.longs(argument)?)?,
        CLOSE => match world.longs(argument)? {
            // The console may have been opened more than once.
            [0..=2] => Ok(0),
            [handle] => world.host.files.close(handle),
        },
        WRITEC => world.write(1, argument, 1)?,
        WRITE0 => world.write(1, argument, world.memory.text(argument)?.len() as u32)?,
        // These two give the count of what is left over.
        WRITE | READ => {
            let [handle, start, count] = world.longs(argument)?;
            let done =
                if operation == READ { world.read(handle, start, count) } else { world.write(handle, start, count) };
            Ok(count - done?.inspect_err(|&errno| world.host.errno = errno).unwrap_or(0))
        }
        READC => world.take_bytes(0, 1).map(|bytes| bytes.first().map_or(u32::MAX, |&byte| byte.into())),
        ISERROR => Ok(world.longs::<1>(argument)?[0] >> 31),
        ISTTY => Ok((world.longs::<1>(argument)?[0] <= 2).into()),
        SEEK => {
            let [handle, place] = world.longs(argument)?;
            world.host.files.seek(handle, SeekFrom::Start(place.into())).map(|_| 0)
        }
        FLEN => world.host.files.length(world.longs::<1>(argument)?[0]).map(|length| length.unwrap_or(0) as u32),
        REMOVE => world.host.files.remove(&world.memory.string(world.longs::<1>(argument)?[0])?),
        CLOCK => Ok((world.host.elapsed() / 10_000_000) as u32),
        TIME => Ok((EPOCH_SECONDS + world.host.elapsed() / 1_000_000_000) as u32),
        ERRNO => Ok(world.host.errno),
        GET_CMDLINE => command_line(world, argument)?,
        HEAPINFO => {
            let (heap, stack) =
                (world.host.heap.start..world.host.heap.start.saturating_add(HEAP_BYTES), &world.host.stack);
            let limits = [heap.start, heap.end, stack.end, stack.start];
            world.memory.allow(heap);
            world.write_longs(world.longs::<1>(argument)?[0], &limits).map(|()| Ok(0))?
        }
        EXIT | EXIT_EXTENDED => {
            let has_block = operation == EXIT_EXTENDED || world.host.abi.is_wide;
            let [reason, code] = if has_block { world.longs(argument)? } else { [argument, 0] };
            world.exit_code = Some(if reason == APPLICATION_EXIT { (code & 0xff) as i32 } else { 1 });
            world.host.reported_error = reason != APPLICATION_EXIT;
            Ok(0)
        }
        _ => return Err(Fault::UnknownCall("semihosting", operation)),
    };
    Ok(answer.inspect_err(|&errno| world.host.errno = errno).unwrap_or(u32::MAX))
}

/// Modes are those of `fopen`, in the order r, rb, r+, r+b, then the same for w and for a.
fn open(world: &mut World, [name, mode, _]: [u32; 3]) -> Result<Result<u32, Errno>, Fault> {
    let (kind, both) = (mode / 4, mode & 2 != 0);
    Ok(match world.memory.string(name)?.as_str() {
        ":tt" => Ok(kind.min(2)),
        ":semihosting-features" => world.host.files.add(Open::Bytes(Cursor::new(FEATURES.into()))),
        name => {
            let (read, write, create) = (kind == 0 || both, kind > 0 || both, kind > 0);
            world
                .host
                .files
                .open(name, Mode { read, write, create, truncate: kind == 1, append: kind > 1, exclusive: false })
        }
    })
}

fn command_line(world: &mut World, block: Address) -> Result<Result<u32, Errno>, Fault> {
    let quoted = |word: &String| match word.contains('"') {
        _ if !word.is_empty() && !word.contains([' ', '"', '\'']) => word.clone(),
        true => format!("'{word}'"),
        false => format!("\"{word}\""),
    };
    let line = world.host.command.iter().map(quoted).collect::<Vec<_>>().join(" ");
    let [start, room] = world.longs(block)?;
    if line.len() >= room as usize {
        return Err(Fault::LongCommand(room));
    }
    world.memory.write_all(start, format!("{line}\0").as_bytes())?;
    world.write_longs(block, &[start, line.len() as u32]).map(|()| Ok(0))
}
