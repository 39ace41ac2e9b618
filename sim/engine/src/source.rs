//! From addresses to functions and source lines, by a program's DWARF.

use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, RunTimeEndian};
use schemars::JsonSchema;
use serde::Serialize;

use crate::elf::Program;
use crate::memory::Address;

#[derive(JsonSchema, Serialize)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

type Lines<'a> = Context<EndianSlice<'a, RunTimeEndian>>;

/// For each address: its function, then those inlined there, outermost first. DWARF that is missing or damaged leaves
/// just the symbol.
pub fn frames(program: &Program, addresses: &[Address]) -> Vec<Vec<Frame>> {
    let endian = if program.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let section = |id: gimli::SectionId| {
        let found = program.debug_sections.iter().find(|(name, _)| name == id.name());
        Ok::<_, gimli::Error>(EndianSlice::new(found.map_or(&[], |(_, bytes)| bytes), endian))
    };
    let lines = Dwarf::load(section).and_then(Context::from_dwarf).ok();
    let at = |&address: &Address| {
        let symbol = program.function_at(address);
        let found = lines.as_ref().and_then(|lines| look_up(lines, address).ok()).unwrap_or_default();
        // What the linker has dropped is described as if it lay at address 0. GCC adds suffixes such as `.part.0`.
        let stem = |name: &str| name.split('.').next().map(String::from);
        let is_named = |name: &str| {
            let mut aliases = program.symbols.iter().filter(|other| symbol.is_some_and(|s| s.address == other.address));
            aliases.any(|alias| stem(&alias.name) == stem(name))
        };
        match found.first() {
            Some(outer) if is_named(&outer.function) => found,
            // Assembly has lines, but describes no function.
            Some(outer) if outer.function == "?" && symbol.is_some() => {
                vec![Frame {
                    function: symbol.map_or("?".into(), |s| s.name.clone()),
                    file: outer.file.clone(),
                    line: outer.line,
                }]
            }
            _ => vec![Frame { function: symbol.map_or("?".into(), |s| s.name.clone()), file: None, line: None }],
        }
    };
    addresses.iter().map(at).collect()
}

/// The function at `address`, and a line for each of its callers. Those that repeat one call share a line.
pub fn backtrace(program: &Program, address: Address, callers: impl Iterator<Item = Address>) -> String {
    const MAX_LINES: usize = 16;
    let mut calls = vec![(address, 1)];
    for caller in callers {
        match calls[1..].last_mut() {
            Some((last, count)) if *last == caller => *count += 1,
            _ => calls.push((caller, 1)),
        }
    }
    let hidden: usize = calls.drain(MAX_LINES.min(calls.len())..).map(|(_, count)| count).sum();
    let found = frames(program, &calls.iter().map(|&(address, _)| address).collect::<Vec<_>>());
    let lines = calls.iter().zip(found).enumerate().map(|(depth, (&(address, count), frames))| {
        let returns_to = address.wrapping_add((depth > 0).into());
        let mut text = match program.function_at(address) {
            Some(function) => format!("{}+{:#x}", function.name, (returns_to & !1).wrapping_sub(function.address & !1)),
            None if depth == 0 => "no known function".into(),
            None => format!("{returns_to:#010x}"),
        };
        if let Some(Frame { file: Some(file), line: Some(line), .. }) = frames.last() {
            text += &format!(" ({file}:{line})");
        }
        if count > 1 { format!("{text}, {count} times") } else { text }
    });
    let more = (hidden > 0).then(|| format!("{hidden} more calls"));
    format!("in {}", lines.chain(more).collect::<Vec<_>>().join("\n  called from "))
}

fn look_up(lines: &Lines, address: Address) -> Result<Vec<Frame>, gimli::Error> {
    let (mut found, mut frames) = (lines.find_frames(address.into()).skip_all_loads()?, Vec::new());
    while let Some(frame) = found.next()? {
        let function = frame.function.map_or(Ok("?".into()), |name| name.raw_name().map(String::from))?;
        let (file, line) = frame.location.map_or((None, None), |at| (at.file.map(String::from), at.line));
        frames.push(Frame { function, file, line });
    }
    frames.reverse();
    Ok(frames)
}
