//! Headers and symbols can all point at the same bytes, so that a small file would take any time and memory to read.

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

use super::damaged;
use crate::error::Error;

const MAX_SEGMENTS: usize = 256;
const MAX_SECTIONS: usize = 1 << 16;
const MAX_SYMBOLS: usize = 1 << 20;
/// Segments cover sections, which hold the names, and a name may be the tail of another.
const MAX_READINGS: usize = 8;

/// Fails unless all that the headers point at adds up to a small multiple of the file.
pub fn check<H: FileHeader<Endian = Endianness>>(header: &H, endian: Endianness, data: &[u8]) -> Result<(), Error> {
    let segments = header.program_headers(endian, data).map_err(damaged)?;
    let sections = header.sections(endian, data).map_err(damaged)?;
    let symbols = sections.symbols(endian, data, elf::SHT_SYMTAB).map_err(damaged)?;
    for (what, count, limit) in [
        ("segments", segments.len(), MAX_SEGMENTS),
        ("sections", sections.len(), MAX_SECTIONS),
        ("symbols", symbols.len(), MAX_SYMBOLS),
    ] {
        if count > limit {
            return Err(Error::Input(format!("the file has {count} {what}; the limit is {limit}")));
        }
    }
    let mut parts = (segments.iter().map(|segment| segment.data(endian, data).ok()))
        .chain(sections.iter().flat_map(|s| [s.data(endian, data).ok(), sections.section_name(endian, s).ok()]))
        .chain(symbols.iter().map(|symbol| symbols.symbol_name(endian, symbol).ok()))
        .flatten();
    let left = parts.try_fold(MAX_READINGS * data.len(), |left, part| left.checked_sub(part.len()));
    left.map(drop).ok_or_else(|| damaged("its parts lie on top of one another"))
}
