//! Turns offsets into what the instructions can take. A pointer may stand anywhere in its array between two uses as
//! a plain value, so an access that is out of reach moves it, and so do lists and accesses that step.

use super::routine::Action;
use super::stream::Item;
use super::target::{Mask, REGISTERS, Reach, Reg, Stepping, Target, bit, members, span};

/// How many accesses must all lie above one that steps.
const STEPS_AHEAD: usize = 32;

pub struct Addressing<'a> {
    target: &'a Target,
    pointer_width: u8,
    pub items: Vec<Item>,
    /// Whether the flag is in use before each of `items`, and before each of those that were given.
    flag_used: Vec<bool>,
    flag_given: Vec<bool>,
    /// How far each pointer has moved, and those that have.
    moved: [i32; REGISTERS],
    away: Mask,
}

impl<'a> Addressing<'a> {
    pub fn new(target: &'a Target) -> Addressing<'a> {
        let pointer_width = target.kinds.iter().map(|kind| kind.width).max().unwrap_or(1);
        let (items, flag_used, flag_given) = Default::default();
        Addressing { target, pointer_width, items, flag_used, flag_given, moved: [0; REGISTERS], away: 0 }
    }

    /// `read_later`: the registers whose values count after the last item. In a block's `middle`, each pointer is
    /// taken to stand where it is first needed.
    pub fn run(&mut self, given: &[Item], read_later: Mask, middle: bool) {
        let flag = bit(self.target.flag);
        self.flag_given.clear();
        self.flag_given.resize(given.len() + 1, read_later & flag != 0);
        for (at, item) in given.iter().enumerate().rev() {
            self.flag_given[at] = item.reads & flag != 0 || (self.flag_given[at + 1] && item.writes & flag == 0);
        }
        self.items.clear();
        self.flag_used.clear();
        self.forget(Mask::MAX);
        let (mut at, mut known) = (0, if middle { 0 } else { Mask::MAX });
        while let Some(item) = given.get(at) {
            if item.action == Action::Adjust {
                self.note(item.registers[0], self.moved[usize::from(item.registers[0])] - item.offset);
                at += 1;
                continue;
            }
            let pointer = item.pointer();
            let plainly = if item.is_store() { bit(item.registers[0]) } else { item.reads & !pointer.map_or(0, bit) };
            self.bring_back(plainly, self.flag_given[at]);
            at += match pointer {
                Some(pointer) => {
                    if known & bit(pointer) == 0 {
                        self.note(pointer, item.offset);
                        known |= bit(pointer);
                    }
                    self.access(given, at, pointer)
                }
                None => self.push(*item, self.flag_given[at]),
            };
            known |= item.writes;
        }
        self.bring_back(read_later, self.flag_given[at]);
    }

    fn push(&mut self, item: Item, flag_used: bool) -> usize {
        self.forget(item.writes);
        self.items.push(item);
        self.flag_used.push(flag_used);
        1
    }

    fn forget(&mut self, registers: Mask) {
        members(self.away & registers).for_each(|pointer| self.moved[usize::from(pointer)] = 0);
        self.away &= !registers;
    }

    fn note(&mut self, pointer: Reg, offset: i32) {
        self.moved[usize::from(pointer)] = offset;
        self.away |= bit(pointer);
    }

    fn bring_back(&mut self, registers: Mask, flag_used: bool) {
        members(self.away & registers).for_each(|pointer| self.move_to(pointer, 0, flag_used));
    }

    /// The latest position since the pointer's last use at which the flag is free.
    fn gap(&self, pointer: Reg, flag_used: bool) -> Option<usize> {
        if !flag_used || self.target.opcode(self.target.adjust.0).clobbers == 0 {
            return Some(self.items.len());
        }
        let since =
            self.items.iter().enumerate().rev().take_while(|(_, item)| (item.reads | item.writes) & bit(pointer) == 0);
        since.map(|(at, _)| at).find(|&at| !self.flag_used[at] && !self.is_in_list(at))
    }

    fn is_in_list(&self, at: usize) -> bool {
        let start = self.items[..at].iter().rposition(|item| item.place.is_none());
        start.is_some_and(|start| {
            self.items[start].action == Action::List && at <= start + self.items[start].subject as usize
        })
    }

    fn move_to(&mut self, pointer: Reg, offset: i32, flag_used: bool) {
        let by = offset - self.moved[usize::from(pointer)];
        if by != 0 {
            let (gap, own) = (self.gap(pointer, flag_used), span(pointer, self.pointer_width));
            let opcode = if gap.is_some() { self.target.adjust.0 } else { self.target.adjust.1 };
            let step = self.items.last().map_or(0, |item| item.step);
            let item = Item { offset: by, step, ..Item::new(Action::Adjust, opcode, &[pointer, pointer], own, own) };
            let position = gap.unwrap_or(self.items.len());
            self.items.insert(position, item);
            self.flag_used.insert(position, gap.is_none());
            self.note(pointer, offset);
        }
    }

    /// The offsets of the accesses through `pointer` from `given[from]` on, while it holds the same value.
    fn coming(given: &[Item], from: usize, pointer: Reg) -> impl Iterator<Item = i32> {
        let same = given[from..].iter().take_while(move |item| item.writes & bit(pointer) == 0);
        same.filter(move |item| item.reads & bit(pointer) != 0)
            .map(move |item| if item.pointer() == Some(pointer) { item.offset } else { 0 })
    }

    /// Gives how many items it has taken.
    fn access(&mut self, given: &[Item], at: usize, pointer: Reg) -> usize {
        let (item, flag_used) = (given[at], self.flag_given[at]);
        let transfer = &self.target.transfers[usize::from(item.place.expect("it has a pointer").transfer)];
        if let Some(count) = self.list(given, at, pointer) {
            return count;
        }
        let reach = transfer.reaches.iter().find(|reach| reach.pointers & bit(pointer) != 0).expect("it is a pointer");
        let displacement = |this: &Self| item.offset - this.moved[usize::from(pointer)];
        let steps_back = reach.steps == Stepping::Optional && displacement(self) == -transfer.bytes;
        if !steps_back && !(reach.lowest..=reach.highest).contains(&displacement(self)) {
            self.move_to(pointer, Self::stand(given, at, pointer, reach), flag_used);
        }
        let offset = displacement(self);
        let steps = match reach.steps {
            Stepping::Optional => steps_back || (offset == 0 && Self::goes_far(given, at, pointer, reach)),
            steps => steps == Stepping::Always,
        };
        if steps {
            self.note(pointer, item.offset + if offset < 0 { 0 } else { transfer.bytes });
        }
        self.push(Item { offset, steps, ..item }, flag_used)
    }

    /// Whether the pointer never has to come back here, and has to move on anyway.
    fn goes_far(given: &[Item], at: usize, pointer: Reg, reach: &Reach) -> bool {
        let here = given[at].offset;
        let end = given[at..].iter().find(|item| item.writes & bit(pointer) != 0);
        let advances = end.is_some_and(|item| item.action == Action::Adjust && item.offset > here);
        let later = || Self::coming(given, at + 1, pointer);
        later().take(STEPS_AHEAD).all(|offset| offset > here)
            && (advances || later().any(|offset| offset - here > reach.highest))
    }

    /// Where a pointer reaches as many of its next accesses as it can.
    fn stand(given: &[Item], at: usize, pointer: Reg, reach: &Reach) -> i32 {
        let first = given[at].offset;
        if reach.steps == Stepping::Always {
            let falls = reach.lowest < 0 && Self::coming(given, at + 1, pointer).next() == Some(first + reach.lowest);
            return if falls { first - reach.lowest } else { first };
        }
        let spans = Self::coming(given, at, pointer).scan((first, first), |(low, high), offset| {
            (*low, *high) = (offset.min(*low), offset.max(*high));
            (*high - *low <= reach.highest).then_some(*low)
        });
        spans.last().unwrap_or(first)
    }

    /// Makes a list of the accesses from `given[at]` on, if that gains more than moving the pointer costs.
    fn list(&mut self, given: &[Item], at: usize, pointer: Reg) -> Option<usize> {
        let (first, flag_used) = (given[at], self.flag_given[at]);
        let transfer = &self.target.transfers[usize::from(first.place?.transfer)];
        let list = transfer.list.as_ref().filter(|_| first.registers[0] != pointer)?;
        let follows = |pair: &&[Item]| {
            pair[0].leads_to(&pair[1], transfer)
                && pair[0].registers[0] < pair[1].registers[0]
                && pair[1].registers[0] != pointer
        };
        let count = 1 + given[at..].windows(2).take_while(follows).count();
        let end = first.offset + count as i32 * transfer.bytes;
        let (moved, mut gain) = (self.moved[usize::from(pointer)], transfer.gain(self.target, count, first.is_store()));
        let next = Self::coming(given, at + count, pointer).next();
        if moved != first.offset {
            self.gap(pointer, flag_used)?;
            gain -= i32::from(moved < first.offset);
        }
        if next.is_some_and(|next| next < end && next >= moved.min(first.offset)) {
            let until = given[at + count..].iter().position(|item| item.reads & bit(pointer) != 0).unwrap_or(0);
            gain -= if self.flag_given[at + count..=at + count + until].contains(&false) { 1 } else { i32::MAX / 2 };
        }
        // One that gains nothing still leaves the pointer where the next list wants it.
        if gain < 0
            || (gain == 0 && (next != Some(end) || moved != first.offset || transfer.gain(self.target, 4, false) <= 0))
        {
            return None;
        }
        self.move_to(pointer, first.offset, flag_used);
        let start = Item::new(Action::List, list.start, &[pointer, pointer], bit(pointer), 0);
        self.push(Item { subject: count as u32, step: first.step, ..start }, flag_used);
        for item in &given[at..at + count] {
            self.push(Item { opcode: if item.is_store() { list.each.1 } else { list.each.0 }, ..*item }, flag_used);
        }
        self.note(pointer, end);
        Some(count)
    }
}
