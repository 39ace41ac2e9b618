//! The instructions that the allocator has written so far. A load or a store goes wherever in them it costs least.

use super::routine::{Action, Location};
use super::target::{MAX_OPERANDS, Mask, OpcodeId, Reg, Target, Transfer};

/// How far back a load or a store looks for a better place.
pub const LOOK_BACK: usize = 14;

#[derive(Clone, Copy)]
pub struct Item {
    pub action: Action,
    pub opcode: OpcodeId,
    pub registers: [Reg; MAX_OPERANDS],
    pub reads: Mask,
    pub writes: Mask,
    pub subject: u32,
    pub step: u32,
    pub offset: i32,
    pub place: Option<Location>,
    /// Whether what it spills is a pointer.
    pub is_pointer: bool,
    /// Whether its access moves the pointer.
    pub steps: bool,
}

impl Item {
    pub fn new(action: Action, opcode: OpcodeId, own: &[Reg], reads: Mask, writes: Mask) -> Item {
        let mut registers = [0; MAX_OPERANDS];
        registers[..own.len()].copy_from_slice(own);
        Item {
            action,
            opcode,
            registers,
            reads,
            writes,
            subject: 0,
            step: 0,
            offset: 0,
            place: None,
            is_pointer: false,
            steps: false,
        }
    }

    pub fn is_load(&self) -> bool {
        matches!(self.action, Action::Load | Action::Reload)
    }

    pub fn is_store(&self) -> bool {
        matches!(self.action, Action::Store | Action::Spill)
    }

    pub fn pointer(&self) -> Option<Reg> {
        self.place?.pointer.map(|_| self.registers[1])
    }

    fn overlaps(&self, place: &Location) -> bool {
        self.place.is_some_and(|own| own.may_be(place))
    }

    /// Whether it could stand just before `next` in a list.
    pub fn leads_to(&self, next: &Item, transfer: &Transfer) -> bool {
        self.action == next.action
            && self.pointer().is_some()
            && self.pointer() == next.pointer()
            && self.place.zip(next.place).is_some_and(|(own, other)| {
                own.transfer == other.transfer && own.offset + transfer.bytes == other.offset
            })
    }
}

/// A position that a load would gain from, and the registers that it could then go to.
pub struct Opening {
    pub position: usize,
    pub registers: Mask,
}

#[derive(Default)]
pub struct Stream {
    pub items: Vec<Item>,
}

impl Stream {
    /// The positions that `load` could have, latest first, each with the registers that are in use after it.
    fn earlier<'a>(&'a self, load: &'a Item) -> impl Iterator<Item = (usize, Mask)> + 'a {
        let (place, end) = (load.place.expect("a load has a place"), self.items.len());
        let may_pass = move |(_, item): &(usize, &Item)| {
            item.writes & load.reads == 0 && !(item.is_store() && item.overlaps(&place))
        };
        let passed = self.items.iter().enumerate().rev().take(LOOK_BACK).take_while(may_pass);
        std::iter::once((end, 0)).chain(passed.scan(0, |touched, (position, item)| {
            *touched |= item.reads | item.writes;
            Some((position, *touched))
        }))
    }

    /// In a list with the load of the word below, or behind any load where that is cheaper, or early enough to hide
    /// its latency.
    pub fn opening(&self, target: &Target, load: &Item, lists: bool) -> Option<Opening> {
        let transfer = &target.transfers[usize::from(load.place?.transfer)];
        let behind = |position: usize| self.items.get(position.wrapping_sub(1));
        if lists {
            let follows = |&(at, _): &(usize, Mask)| behind(at).is_some_and(|item| item.leads_to(load, transfer));
            let (position, touched) = self.earlier(load).find(follows)?;
            return Some(Opening { position, registers: !touched & Mask::MAX << behind(position)?.registers[0] << 1 });
        }
        let found = if target.opcode(load.opcode).uops[0].before_load.is_some() {
            self.earlier(load)
                .find(|&(at, _)| behind(at).is_some_and(|item| item.is_load() && item.writes & load.reads == 0))
        } else {
            self.earlier(load).take(Self::lead(target, load) + 1).last()
        };
        found.map(|(position, touched)| Opening { position, registers: !touched })
    }

    /// How many instructions fit between a load and its use.
    fn lead(target: &Target, load: &Item) -> usize {
        let (issue, result) = target.cycles(load.opcode);
        match result.saturating_sub(issue) as usize {
            0 => 0,
            gap => (gap + usize::from(target.pipeline.shift_penalty)) * target.pipeline.issue_width + 1,
        }
    }

    pub fn add_load(&mut self, target: &Target, load: Item, opening: Option<Opening>) {
        let position = match opening {
            Some(opening) if opening.registers & load.writes == load.writes => opening.position,
            _ => {
                let free = self.earlier(&load).take(Self::lead(target, &load) + 1);
                free.take_while(|&(_, touched)| touched & load.writes == 0)
                    .last()
                    .map_or(self.items.len(), |(at, _)| at)
            }
        };
        self.items.insert(position, load);
    }

    /// The stores of the words below come down to it, if they then make a list.
    pub fn add_store(&mut self, target: &Target, store: Item, lists: bool) {
        self.items.push(store);
        let transfer = &target.transfers[usize::from(store.place.expect("a store has a place").transfer)];
        let mut first = self.items.len() - 1;
        while lists && let Some(below) = self.sinkable(first, transfer) {
            self.items[below..first].rotate_left(1);
            first -= 1;
        }
    }

    fn sinkable(&self, first: usize, transfer: &Transfer) -> Option<usize> {
        let next = &self.items[first];
        let back = self.items[..first].iter().rev().take(LOOK_BACK).position(|item| item.leads_to(next, transfer))?;
        let (below, at) = (&self.items[first - 1 - back], first - 1 - back);
        let may_pass =
            |item: &Item| item.writes & below.reads == 0 && below.place.is_none_or(|own| !item.overlaps(&own));
        (below.registers[0] < next.registers[0] && self.items[at + 1..first].iter().all(may_pass)).then_some(at)
    }

    /// As early as it can be without a wait, which frees its register for a load to come early too.
    /// A pointer is spilled before any access has moved it.
    pub fn add_spill(&mut self, target: &Target, spill: Item) {
        let place = spill.place.expect("a spill has a place");
        let passed = self.items.iter().rev().take(if spill.is_pointer { usize::MAX } else { LOOK_BACK });
        let count = passed.take_while(|item| item.writes & spill.reads == 0 && !item.overlaps(&place)).count();
        let mut position = self.items.len() - count;
        if let Some(maker) = self.items.get(position.wrapping_sub(1)).filter(|item| item.writes & spill.reads != 0) {
            let (issue, result) = target.cycles(maker.opcode);
            position += result.saturating_sub(issue) as usize * target.pipeline.issue_width;
        }
        // It must not part two loads or two stores.
        let together = |pair: &[Item]| pair[0].place.is_some() && pair[0].is_load() == pair[1].is_load();
        while !spill.is_pointer
            && position > 0
            && self.items.get(position - 1..=position).is_some_and(|pair| pair[1].place.is_some() && together(pair))
        {
            position += 1;
        }
        self.items.insert(position.min(self.items.len()), spill);
    }
}
