//! A program as a chip's flash holds it: where each part is stored, and the Cortex-M vector table that it starts from.

use serde::Serialize;

use super::{Content, Program, Section, content_at};
use crate::error::Error;
use crate::memory::{Address, Segment};

/// The least alignment that the architecture allows a table which does not lie at address 0.
const TABLE_ALIGNMENT: usize = 128;
/// What vendors' start-up files call the table's section, and the table.
const TABLE_SECTIONS: [&str; 7] =
    [".vectors", ".isr_vector", ".vector_table", ".vector", ".intvec", ".intvecs", ".interrupts"];
const TABLE_SYMBOLS: [&str; 7] =
    ["__Vectors", "__vectors", "__VECTOR_TABLE", "__isr_vector", "g_pfnVectors", "vector_table", "_vector_table"];

/// The first two words of a vector table.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Vectors {
    pub stack_pointer: Address,
    pub reset: Address,
}

impl Section {
    /// Whether the start-up code has to copy it to where it is used.
    pub fn is_copied(&self) -> bool {
        self.load_address != self.start
    }
}

impl Program {
    /// `count` bytes of the file's, from where the program uses them.
    fn bytes_at(&self, start: Address, count: u32) -> Option<&[u8]> {
        let holders = self.segments.iter().filter(|segment| segment.holds(start));
        holders
            .filter_map(|segment| segment.bytes.get((start - segment.start) as usize..)?.get(..count as usize))
            .next()
    }

    /// Its segments, and then the initial data once more, where the start-up code copies it from.
    pub fn loaded(&self) -> Vec<Segment> {
        // What is copied, or has no bytes in the file, lies in RAM, whatever the linker says of its rights.
        let in_ram = |segment: &Segment| {
            segment.bytes.is_empty() || self.sections.iter().any(|part| part.is_copied() && segment.holds(part.start))
        };
        let segments = self.segments.iter().map(|s| Segment { writable: s.writable || in_ram(s), ..s.clone() });
        let images = self.sections.iter().filter(|section| section.is_copied()).filter_map(|section| {
            let segment = &self.segments[section.segment];
            let bytes = segment.bytes.get((section.start - segment.start) as usize..)?.get(..section.size as usize)?;
            Some(Segment::new(section.load_address, bytes.to_vec()))
        });
        segments.chain(images).collect()
    }

    /// Fails if initial data is stored on top of something else, so that either could be what is read there.
    pub(super) fn check_storage(&self) -> Result<(), Error> {
        let mut sections: Vec<_> = self.sections.iter().collect();
        sections.sort_by_key(|section| section.load_address);
        for (first, second) in sections.iter().zip(&sections[1.min(sections.len())..]) {
            let at = second.load_address;
            if at - first.load_address < first.size && (first.is_copied() || second.is_copied()) {
                let (first, second) = (&first.name, &second.name);
                return Err(Error::Input(format!(
                    "the layout is ambiguous: {first} and {second} are both stored at {at:#x}"
                )));
            }
        }
        Ok(())
    }

    /// Two words have a table's shape if they give a stack outside the code, and then Thumb code.
    fn table_at(&self, address: Address) -> Option<Vectors> {
        let (&[stack_pointer, reset], _) = self.bytes_at(address, 8)?.as_chunks() else { return None };
        let (stack_pointer, reset) = (u32::from_le_bytes(stack_pointer), u32::from_le_bytes(reset));
        let code_at = |address| self.segments.iter().find(|segment| segment.executable && segment.holds(address));
        let top = stack_pointer.checked_sub(1).filter(|_| stack_pointer.is_multiple_of(4) && reset % 2 == 1)?;
        let is_in_code =
            code_at(top).is_some_and(|s| s.load_address == s.start && top - s.start < s.bytes.len() as u32);
        (code_at(reset).is_some() && !is_in_code).then_some(Vectors { stack_pointer, reset })
    }

    /// Other data can have a table's shape, so a table also has its usual name, or is the first thing in flash, or
    /// leads to the entry point. A linker that was told of none gives the start of `.text`, which then is no code.
    pub(super) fn find_vectors(&self) -> Result<Option<Vectors>, Error> {
        let shaped = |address| self.table_at(address).map(|table| (address, table));
        let by_section = self.sections.iter().filter(|s| TABLE_SECTIONS.contains(&s.name.as_str())).map(|s| s.start);
        let by_symbol =
            self.symbols.iter().filter(|s| TABLE_SYMBOLS.contains(&s.name.as_str())).map(|s| s.address & !1);
        let named: Vec<_> = by_section.chain(by_symbol).filter_map(shaped).collect();

        let first = self.sections.iter().min_by_key(|section| section.load_address).map(|section| section.start);
        let lacks_entry = self.entry.is_multiple_of(2)
            && !self.contents.is_empty()
            && matches!(content_at(&self.contents, self.entry), None | Some(Content::Data));
        let is_entry = |table: &Vectors| table.reset == self.entry | 1;
        let is_function = |table: &Vectors| self.symbols.binary_search_by_key(&table.reset, |s| s.address).is_ok();
        let places = self.sections.iter().flat_map(|section| {
            let aligned = section.start.checked_next_multiple_of(TABLE_ALIGNMENT as u32).unwrap_or(Address::MAX);
            std::iter::once(section.start).chain((aligned..section.start + section.size).step_by(TABLE_ALIGNMENT))
        });
        let likely = places.filter_map(shaped).filter(|(address, table)| {
            is_entry(table) || (named.is_empty() && (Some(*address) == first || (lacks_entry && is_function(table))))
        });

        // Where a table with a name leads to the entry point, no other data is taken for one.
        let is_settled = named.iter().any(|(_, table)| is_entry(table));
        let mut tables: Vec<_> = likely.filter(|_| !is_settled).chain(named.iter().copied()).collect();
        tables.sort_by_key(|&(address, _)| (Some(address) != first, address));
        let Some(&(address, table)) = tables.first() else { return Ok(None) };
        // A chip starts from the first thing in its flash, and the file agrees unless it names another entry point.
        let is_certain = Some(address) == first && (is_entry(&table) || lacks_entry);
        let differs = |other: &Vectors| (other.stack_pointer, other.reset) != (table.stack_pointer, table.reset);
        match tables.iter().find(|(_, other)| differs(other)).filter(|_| !is_certain) {
            None => Ok(Some(table)),
            Some((second, other)) => Err(Error::Input(format!(
                "the layout is ambiguous: it could start from the vector table at {address:#x}, which leads to {:#x}, \
                 or from that at {second:#x}, which leads to {:#x}; link one program with one table",
                table.reset & !1,
                other.reset & !1
            ))),
        }
    }
}
