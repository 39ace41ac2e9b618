//! Gives registers to a block's values in one pass over its steps.
//!
//! A value that is in memory or can be made from nothing comes into a register only when it is needed. Where no
//! register is free, the value that is needed last gives way, as in Belady's rule: it moves to a register that this
//! instruction cannot use, or is spilled unless it can be found again. The search bends both choices through
//! [`Leanings`].

use super::graph::Graph;
use super::routine::{Action, Location, Step, Value};
use super::stream::{Item, Stream};
use super::target::{MAX_OPERANDS, Mask, Opcode, REGISTERS, Reg, ValueKind, bit, members, narrowed, span};

pub const NEVER: u32 = u32::MAX;
const EVEN: Mask = Mask::MAX / 3;
/// How far to look for the next load that really needs a pointer.
const POINTER_LOOK_AHEAD: usize = 24;

/// This order cannot be carried out: a flag is overwritten while it is in use, or the registers are too few.
#[derive(Debug)]
pub struct Stuck;

/// Where a value can be found when no register has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    None,
    Made,
    /// At its place in the graph.
    Place,
    Slot(u32),
}

/// How the search has bent the choices of one step.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Leaning {
    /// For each register that it takes, in turn.
    pub takes: [Take; 3],
    /// Each reverses a choice: between operands that commute, and whether one is copied before it is overwritten.
    pub other_operand: bool,
    pub other_copy: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Take {
    /// It takes the register that is so many after the best.
    pub rank: u8,
    /// Reverses the choice between a register and memory for what gives way.
    pub other_refuge: bool,
    /// A load does not move up.
    pub stays_put: bool,
}

pub struct Leanings {
    pub steps: Vec<Leaning>,
    /// A value that gives way takes another register only if it is needed within so many steps.
    pub horizon: u32,
}

/// What the registers hold, how long the journal of homes is, and the instructions that may yet move.
#[derive(Clone)]
pub struct Mark {
    holds: [Value; REGISTERS],
    occupied: Mask,
    journal: usize,
    items: Vec<Item>,
}

pub struct Allocator<'a> {
    pub graph: &'a Graph<'a>,
    pub leanings: Leanings,
    pub preferred: Vec<Mask>,
    pub stream: Stream,
    pub holds: [Value; REGISTERS],
    pub occupied: Mask,
    /// For each value: the first register of each copy of it.
    pub copies: Vec<Mask>,
    homes: Vec<Home>,
    journal: Vec<(Value, Home)>,
    /// For each value: the position of its next use.
    pub next: Vec<u32>,
    /// For each value: the variable that it ends the block in, if any.
    becomes: Vec<Option<Value>>,
    /// The steps in their order, and the position of the one in hand.
    pub order: Vec<u32>,
    pub position: usize,
    /// The position of the next step that writes fixed registers, and all that any does.
    next_fixed: u32,
    fixed: Mask,
    /// Where pointers take two registers: those that can hold one for an access.
    scarce: Mask,
    /// Whether lists of loads, and of stores, gain anything.
    lists: [bool; 2],
    following: Vec<u32>,
    /// How many registers each step has taken.
    pub taken: Vec<u8>,
}

impl<'a> Allocator<'a> {
    pub fn new(graph: &'a Graph<'a>, preferred: Vec<Mask>) -> Allocator<'a> {
        let (values, target) = (&graph.routine.values, graph.target);
        let home = |made: bool, loaded: bool| {
            if made {
                Home::Made
            } else if loaded {
                Home::Place
            } else {
                Home::None
            }
        };
        let mut becomes = vec![None; values.len()];
        graph.block.live_out.iter().rev().for_each(|out| becomes[out.value as usize] = Some(out.variable));
        let gains = |stores| target.transfers.iter().any(|transfer| transfer.gain(target, 4, stores) > 0);
        Allocator {
            graph,
            leanings: Leanings { steps: vec![Leaning::default(); graph.block.steps.len()], horizon: NEVER },
            preferred,
            stream: Stream::default(),
            holds: [0; REGISTERS],
            occupied: 0,
            copies: vec![0; values.len()],
            homes: values.iter().map(|value| home(value.made_by.is_some(), value.loaded.is_some())).collect(),
            journal: Vec::new(),
            next: vec![NEVER; values.len()],
            becomes,
            order: (0..graph.block.steps.len() as u32).collect(),
            position: 0,
            next_fixed: NEVER,
            fixed: graph.fixed.iter().fold(0, |all, set| all | set),
            scarce: if target.pair_copy.is_some() { 3 * target.transfers[0].pointers() } else { 0 },
            lists: [gains(false), gains(true)],
            following: Vec::new(),
            taken: vec![0; graph.block.steps.len()],
        }
    }

    pub fn kind(&self, value: Value) -> &'a ValueKind {
        &self.graph.target.kinds[usize::from(self.graph.routine.values[value as usize].kind)]
    }

    fn width(&self, value: Value) -> u8 {
        self.graph.widths[value as usize]
    }

    pub fn span(&self, value: Value, first: Reg) -> Mask {
        span(first, self.width(value))
    }

    pub fn home(&self, value: Value) -> Home {
        self.homes[value as usize]
    }

    pub fn set_home(&mut self, value: Value, home: Home) {
        self.journal.push((value, std::mem::replace(&mut self.homes[value as usize], home)));
    }

    pub fn mark(&self) -> Mark {
        Mark {
            holds: self.holds,
            occupied: self.occupied,
            journal: self.journal.len(),
            items: self.stream.items.clone(),
        }
    }

    pub fn return_to(&mut self, mark: &Mark) {
        members(self.occupied).for_each(|register| self.copies[self.holds[usize::from(register)] as usize] = 0);
        self.journal.drain(mark.journal..).rev().for_each(|(value, home)| self.homes[value as usize] = home);
        (self.holds, self.occupied) = (mark.holds, mark.occupied);
        for register in members(self.occupied) {
            let value = self.holds[usize::from(register)];
            self.copies[value as usize] |= bit(register) & if self.width(value) > 1 { EVEN } else { Mask::MAX };
        }
        self.stream.items.clone_from(&mark.items);
    }

    pub fn assign(&mut self, value: Value, first: Reg) {
        self.holds[usize::from(first)] = value;
        self.holds[usize::from(first + self.width(value) - 1)] = value;
        self.occupied |= self.span(value, first);
        self.copies[value as usize] |= bit(first);
    }

    fn drop_copy(&mut self, value: Value, first: Reg) {
        self.occupied &= !self.span(value, first);
        self.copies[value as usize] &= !bit(first);
    }

    pub fn release(&mut self, value: Value) {
        let firsts = std::mem::take(&mut self.copies[value as usize]);
        self.occupied &= !if self.width(value) > 1 { firsts | firsts << 1 } else { firsts };
    }

    fn emit(&mut self, item: Item) {
        self.stream.items.push(Item { step: self.step_in_hand(), ..item });
    }

    fn step_in_hand(&self) -> u32 {
        self.order.get(self.position).or(self.order.last()).copied().unwrap_or(0)
    }

    fn leaning(&self) -> Leaning {
        self.order.get(self.position).map_or_else(Leaning::default, |&step| self.leanings.steps[step as usize])
    }

    /// The leaning for the next register that is taken.
    fn next_take(&self) -> Take {
        let taken = self.order.get(self.position).map_or(0, |&step| self.taken[step as usize]);
        self.leaning().takes.get(usize::from(taken)).copied().unwrap_or_default()
    }

    fn count_take(&mut self) -> Take {
        let take = self.next_take();
        if let Some(&step) = self.order.get(self.position) {
            self.taken[step as usize] = self.taken[step as usize].saturating_add(1);
        }
        take
    }

    /// Allocates the steps at the positions `range`. `next` must hold each value's first use after them, and does so
    /// again afterwards.
    pub fn run(&mut self, range: std::ops::Range<usize>) -> Result<(), Stuck> {
        let graph = self.graph;
        self.following.clear();
        for position in range.clone().rev() {
            for &value in graph.needs[self.order[position] as usize].iter().rev() {
                self.following.push(std::mem::replace(&mut self.next[value as usize], position as u32));
            }
        }
        let mut outcome = Ok(());
        self.next_fixed = 0;
        for position in range {
            let step = self.order[position] as usize;
            self.position = position;
            if self.fixed != 0 && self.next_fixed <= position as u32 {
                let later =
                    self.order[position + 1..].iter().take(64).position(|&step| graph.fixed[step as usize] != 0);
                self.next_fixed = (position + 1 + later.unwrap_or(64)) as u32;
            }
            for &value in &graph.needs[step] {
                self.next[value as usize] = self.following.pop().expect("each use has its follower");
            }
            outcome = outcome.and_then(|()| self.step(step));
        }
        outcome
    }

    fn is_dead(&self, value: Value) -> bool {
        self.next[value as usize] == NEVER
    }

    fn step(&mut self, index: usize) -> Result<(), Stuck> {
        let step = &self.graph.block.steps[index];
        self.taken[index] = 0;
        match step.stores {
            Some(place) => self.store(index, step.operands[0], place)?,
            None => self.instruction(index, step)?,
        }
        self.release_dead(&self.graph.needs[index]);
        self.release_dead(&step.results);
        Ok(())
    }

    fn release_dead(&mut self, values: &[Value]) {
        for &value in values {
            if self.is_dead(value) {
                self.release(value);
            }
        }
    }

    fn store(&mut self, index: usize, value: Value, place: Location) -> Result<(), Stuck> {
        for &other in &self.graph.overwrites[index] {
            if self.home(other) == Home::Place && (!self.is_dead(other) || other == value) {
                self.fetch(other, self.kind(other).registers, 0)?;
                self.set_home(other, Home::None);
            }
        }
        let transfer = &self.graph.target.transfers[usize::from(place.transfer)];
        let data = self.fetch(value, transfer.data, 0)?;
        let mut item = self.access(Action::Store, place, self.span(value, data))?;
        (item.registers[0], item.reads) = (data, item.reads | self.span(value, data));
        self.stream.add_store(self.graph.target, item, self.lists[1]);
        if self.graph.shelters[index] && self.home(value) == Home::None {
            self.set_home(value, Home::Place);
        }
        Ok(())
    }

    /// A load or a store, as yet without its data.
    fn access(&mut self, action: Action, place: Location, locked: Mask) -> Result<Item, Stuck> {
        let transfer = &self.graph.target.transfers[usize::from(place.transfer)];
        let (pointer, reads, (load, store)) = match place.pointer {
            Some(pointer) => {
                let register = self.fetch(pointer, transfer.pointers(), locked)?;
                (register, self.span(pointer, register), transfer.based)
            }
            None => (0, 0, transfer.direct),
        };
        let opcode = if matches!(action, Action::Load | Action::Reload) { load } else { store };
        let (subject, offset, step) = (place.area, place.offset, self.step_in_hand());
        Ok(Item { subject, offset, step, place: Some(place), ..Item::new(action, opcode, &[0, pointer], reads, 0) })
    }

    fn slot(&self, value: Value, slot: u32) -> Result<Location, Stuck> {
        let (_, transfer) = self.kind(value).moves.ok_or(Stuck)?;
        Ok(Location { transfer, pointer: None, area: slot, offset: 0, group: NEVER - slot, origin: 0, key: 0 })
    }

    pub fn spill_to(&mut self, value: Value, slot: u32, locked: Mask) -> Result<(), Stuck> {
        let place = self.slot(value, slot)?;
        let data = self.fetch(value, self.graph.target.transfers[usize::from(place.transfer)].data, locked)?;
        let mut item = self.access(Action::Spill, place, 0)?;
        (item.registers[0], item.reads) = (data, self.span(value, data));
        self.stream.add_spill(self.graph.target, Item { is_pointer: self.graph.is_pointer[value as usize], ..item });
        if matches!(self.home(value), Home::None | Home::Place) {
            self.set_home(value, Home::Slot(slot));
        }
        Ok(())
    }

    /// Its variable's slot, unless that still holds an older value which is needed.
    fn slot_for(&self, value: Value) -> u32 {
        let is_taken = |variable: Value| {
            let is_used_now =
                self.order.get(self.position).is_some_and(|&step| self.graph.needs[step as usize].contains(&variable));
            self.home(variable) == Home::Slot(variable) && (!self.is_dead(variable) || is_used_now)
        };
        let own = self.becomes[value as usize].filter(|&variable| !is_taken(variable));
        own.unwrap_or(self.graph.routine.variables + value)
    }

    /// A register of `allowed` that has the value.
    pub fn fetch(&mut self, value: Value, allowed: Mask, locked: Mask) -> Result<Reg, Stuck> {
        match self.copies[value as usize] & allowed {
            0 => self.bring(value, allowed, locked, value),
            there => Ok(narrowed(there, locked).trailing_zeros() as Reg),
        }
    }

    /// Puts one more copy of a value into a register of `allowed`, one that suits `heir`.
    pub fn bring(&mut self, value: Value, allowed: Mask, locked: Mask, heir: Value) -> Result<Reg, Stuck> {
        let (target, (copy, _)) = (self.graph.target, self.kind(value).moves.ok_or(Stuck)?);
        let maker = self.graph.routine.values[value as usize].made_by;
        let place = match self.home(value) {
            Home::Place => self.graph.places[value as usize].map(|place| (Action::Load, place)),
            Home::Slot(slot) => Some((Action::Reload, self.slot(value, slot)?)),
            _ => None,
        };
        let sources = self.copies[value as usize];
        let direct = match (maker, place) {
            (Some(maker), _) if sources == 0 || target.cycles(maker).1 <= 1 => target.opcode(maker).results[0],
            (_, Some((_, place))) if sources == 0 => target.transfers[usize::from(place.transfer)].data,
            _ => 0,
        };
        let first = if direct & allowed == 0 {
            let source = match sources {
                0 if direct == 0 => return Err(Stuck),
                0 => self.bring(value, direct, locked, value)?,
                _ => sources.trailing_zeros() as Reg,
            };
            let first = self.take(heir, allowed, locked | self.span(value, source), Mask::MAX)?;
            self.emit(Item::new(
                Action::Copy,
                copy,
                &[first, source],
                self.span(value, source),
                self.span(value, first),
            ));
            first
        } else if let Some(maker) = maker {
            let first = self.take(heir, direct & allowed, locked, Mask::MAX)?;
            self.emit(Item { subject: value, ..Item::new(Action::Make, maker, &[first], 0, self.span(value, first)) });
            first
        } else {
            let (action, place) = place.ok_or(Stuck)?;
            let mut item = self.access(action, place, locked)?;
            let moves_up = !self.next_take().stays_put;
            let opening = |this: &Self| moves_up.then(|| this.stream.opening(target, &item, this.lists[0])).flatten();
            let (emitted, before) = (self.stream.items.len(), opening(self));
            let handy = before.as_ref().map_or(Mask::MAX, |opening| opening.registers);
            let first = self.take(heir, direct & allowed, locked | item.reads, handy)?;
            let opening = if self.stream.items.len() == emitted { before } else { opening(self) };
            (item.registers[0], item.writes) = (first, self.span(value, first));
            self.stream.add_load(target, item, opening);
            first
        };
        self.assign(value, first);
        Ok(first)
    }

    /// Those of `set` from which a value could take its registers without touching `others`.
    pub fn clear_of(&self, value: Value, set: Mask, others: Mask) -> Mask {
        let usable = self.graph.routine.registers & !others;
        set & if self.width(value) > 1 { usable & usable >> 1 & EVEN } else { usable }
    }

    /// Frees a register of `allowed` for a value, if none is free.
    fn take(&mut self, value: Value, allowed: Mask, locked: Mask, handy: Mask) -> Result<Reg, Stuck> {
        let candidates = self.clear_of(value, allowed, locked);
        let outlasts_fixed = self.next[value as usize] >= self.next_fixed && !self.is_dead(value);
        self.take_one_of(
            value,
            if outlasts_fixed { narrowed(candidates, !self.fixed) } else { candidates },
            locked,
            handy,
        )
    }

    /// Nothing that gives way goes to a register that is `locked`.
    fn take_one_of(&mut self, value: Value, mut candidates: Mask, locked: Mask, handy: Mask) -> Result<Reg, Stuck> {
        let (take, free) = (self.count_take(), self.clear_of(value, candidates, self.occupied));
        if free != 0 {
            let best = self.choose(value, narrowed(narrowed(free, self.preferred[value as usize]), handy));
            let after = if take.rank == 0 { 0 } else { usize::from(take.rank) % free.count_ones() as usize };
            return Ok(after.checked_sub(1).and_then(|at| members(free & !bit(best)).nth(at)).unwrap_or(best));
        }
        let loss = |&first: &Reg| self.loss(self.span(value, first)) * if handy & bit(first) == 0 { 5 } else { 4 };
        let mut first = members(candidates).min_by_key(loss).ok_or(Stuck)?;
        for _ in 0..take.rank {
            candidates &= !bit(first);
            first = members(candidates).min_by_key(loss).unwrap_or(first);
        }
        self.vacate(self.span(value, first), locked, take.other_refuge)?;
        Ok(first)
    }

    /// The best of some free registers.
    pub fn choose(&self, value: Value, mut free: Mask) -> Reg {
        let target = self.graph.target;
        if target.pair_copy.is_some() && self.width(value) == 1 {
            free = narrowed(free, (self.occupied & EVEN) << 1 | self.occupied >> 1 & EVEN);
        }
        target.tiers.iter().map(|tier| tier & free).find(|&own| own != 0).unwrap_or(free).trailing_zeros() as Reg
    }

    fn distance(&self, value: Value) -> u32 {
        let plain = self.next[value as usize].saturating_sub(self.position as u32).min(1 << 12);
        if !self.graph.is_pointer[value as usize] {
            return plain;
        }
        let needs_it = |&position: &usize| {
            let step = self.order[position] as usize;
            if !self.graph.needs[step].contains(&value) {
                return false;
            }
            let step = &self.graph.block.steps[step];
            let loads = |own: Value| self.copies[own as usize] == 0 && self.home(own) == Home::Place;
            let places =
                step.operands.iter().filter(|&&own| loads(own)).filter_map(|&own| self.graph.places[own as usize]);
            step.operands.contains(&value) || places.chain(step.stores).any(|place| place.pointer == Some(value))
        };
        let end = self.order.len().min(self.position + POINTER_LOOK_AHEAD);
        let in_hand = Some(self.position).filter(|position| *position < end && needs_it(position));
        let found = in_hand.or_else(|| (self.next[value as usize] as usize..end).find(needs_it));
        found.map_or(plain + POINTER_LOOK_AHEAD as u32, |position| (position - self.position) as u32)
    }

    /// What it costs to get a value back, in about half cycles.
    pub fn price(&self, value: Value) -> u32 {
        match self.home(value) {
            _ if self.copies[value as usize].count_ones() > 1 => 2,
            Home::Made => 3,
            Home::Place | Home::Slot(_) => 4,
            Home::None => 6,
        }
    }

    /// How much it would hurt to empty some registers.
    fn loss(&self, registers: Mask) -> u32 {
        let one = |register: Reg| {
            let value = self.holds[usize::from(register)];
            let takes_it = |&step: &u32| self.graph.block.steps[step as usize].operands.contains(&value);
            let ends_here = self.is_dead(value) && self.order.get(self.position).is_some_and(takes_it);
            let distance = if ends_here { 0 } else { self.distance(value) };
            (self.price(value) << 16) / (distance + 1)
        };
        members(registers & self.occupied).map(one).sum()
    }

    /// Empties some registers, and leaves those that are `locked` as they are.
    fn vacate(&mut self, registers: Mask, locked: Mask, other_refuge: bool) -> Result<(), Stuck> {
        if registers & self.occupied == 0 {
            return Ok(());
        }
        self.move_pair(registers, locked, other_refuge)?;
        while let Some(register) = members(registers & self.occupied).next() {
            let value = self.holds[usize::from(register)];
            let first = if self.width(value) > 1 { register & !1 } else { register };
            if self.copies[value as usize] == bit(first) {
                self.shelter(value, locked | registers | self.span(value, first), other_refuge)?;
            }
            self.drop_copy(value, first);
        }
        Ok(())
    }

    /// Those of `candidates` whose `width` registers hold what is needed later than what stands in `registers`, if
    /// these are fixed ones: there the instruction has chosen what gives way, and Belady's rule has not.
    fn less_needed(&self, registers: Mask, candidates: Mask, width: u8) -> Option<Reg> {
        let loss = |&first: &Reg| self.loss(span(first, width));
        let least = members(if registers & !self.fixed == 0 { candidates } else { 0 }).min_by_key(loss)?;
        (loss(&least) < self.loss(registers)).then_some(least)
    }

    fn move_pair(&mut self, registers: Mask, locked: Mask, other_refuge: bool) -> Result<(), Stuck> {
        let pairs = |set: Mask| set & set >> 1 & EVEN;
        let (Some(copy), Some(from)) = (self.graph.target.pair_copy, members(pairs(registers & self.occupied)).next())
        else {
            return Ok(());
        };
        let [low, high] = [from, from + 1].map(|register| self.holds[usize::from(register)]);
        if low == high || [low, high].iter().any(|&value| self.home(value) != Home::None) {
            return Ok(());
        }
        let usable = self.graph.routine.registers & self.graph.target.general() & !(locked | registers);
        if pairs(usable & !self.occupied) == 0
            && !other_refuge
            && let Some(first) = self.less_needed(span(from, 2), pairs(usable & !self.fixed), 2)
            // With two free registers, two moves are cheaper than a spill.
            && (usable & !self.occupied & !self.fixed).count_ones() < 2
        {
            self.vacate(span(first, 2), locked | registers, false)?;
        }
        if let free @ 1.. = pairs(usable & !self.occupied) {
            let wished = self.preferred[low as usize] & self.preferred[high as usize] >> 1;
            let to = self.choose(low, narrowed(narrowed(free, !self.fixed), wished));
            self.emit(Item::new(Action::Copy, copy, &[to, from], span(from, 2), span(to, 2)));
            for (value, offset) in [(low, 0), (high, 1)] {
                self.drop_copy(value, from + offset);
                self.assign(value, to + offset);
            }
        }
        Ok(())
    }

    /// Sees to it that a value outlives its last copy.
    fn shelter(&mut self, value: Value, locked: Mask, other_refuge: bool) -> Result<(), Stuck> {
        let kind = self.kind(value);
        let (_, transfer) = kind.moves.ok_or(Stuck)?;
        let mut free = self.clear_of(value, kind.registers, self.occupied | locked | self.fixed);
        let must_move = self.copies[value as usize] & self.graph.target.transfers[usize::from(transfer)].data == 0;
        let wants_register = match self.home(value) {
            Home::None => must_move || self.distance(value) <= self.leanings.horizon,
            _ => kind.width > 1 && self.home(value) != Home::Made,
        };
        if free == 0 && kind.width == 1 {
            let others = self.clear_of(value, kind.registers, locked | self.fixed);
            free = self.less_needed(self.copies[value as usize], others, 1).map_or(0, bit);
        }
        if free != 0 && wants_register != other_refuge {
            self.bring(value, free, locked, value)?;
        } else if self.home(value) == Home::None {
            self.spill_to(value, self.slot_for(value), locked)?;
        }
        Ok(())
    }

    /// What it costs for a result to take the place of this operand.
    fn tie_cost(&self, operand: Value, allowed: Mask, result: Value) -> u32 {
        let (copies, dies) = (self.copies[operand as usize], self.is_dead(operand));
        let usable = copies & allowed & if self.is_dead(result) { Mask::MAX } else { !self.fixed };
        match (usable != 0, copies != 0) {
            (true, _) if dies => u32::from(usable & self.preferred[result as usize] == 0),
            (_, false) if dies => 1,
            // The copy would be needed anyway.
            (false, _) if copies & allowed == 0 => 2,
            _ if copies.count_ones() > 1 => 3,
            _ => 4,
        }
    }

    fn commuted(&self, step: &Step, opcode: &Opcode) -> [Value; MAX_OPERANDS] {
        let mut operands = [0; MAX_OPERANDS];
        operands.iter_mut().zip(&step.operands).for_each(|(to, &operand)| *to = operand);
        let cost = |operands: &[Value]| -> u32 {
            let one = |&(result, operand): &(u8, u8)| {
                let (result, operand) = (usize::from(result), usize::from(operand));
                self.tie_cost(operands[operand], opcode.results[result], step.results[result])
            };
            opcode.tied.iter().map(one).sum()
        };
        for &(first, second) in &opcode.commuting {
            let mut other = operands;
            other.swap(first.into(), second.into());
            if (cost(&other) < cost(&operands)) != self.leaning().other_operand {
                operands = other;
            }
        }
        operands
    }

    /// A register that has the operand, and that `result` may overwrite.
    fn expendable(&mut self, operand: Value, result: Value, allowed: Mask, locked: Mask) -> Result<Reg, Stuck> {
        let there = self.copies[operand as usize] & allowed;
        if there == 0 {
            return self.bring(operand, allowed, locked, result);
        }
        let own = narrowed(narrowed(there, !self.fixed), self.preferred[result as usize]).trailing_zeros() as Reg;
        let others = self.clear_of(result, allowed, locked | self.fixed);
        let is_spare = self.is_dead(operand) || self.copies[operand as usize].count_ones() > 1;
        let is_cheaper = |first| self.loss(self.span(result, first)) < self.loss(self.span(result, own));
        if is_spare
            || !self.graph.is_movable(operand)
            || others == 0
            || members(others).any(is_cheaper) == self.leaning().other_copy
        {
            return Ok(own);
        }
        self.bring(operand, others, locked, result)
    }

    fn instruction(&mut self, index: usize, step: &Step) -> Result<(), Stuck> {
        let opcode = self.graph.target.opcode(step.opcode);
        let (operands, count) = (self.commuted(step, opcode), step.results.len());
        let operands = &operands[..step.operands.len()];
        let tied_to =
            |at: usize| opcode.tied.iter().find(|&&(_, own)| usize::from(own) == at).map(|&(to, _)| usize::from(to));
        let mut registers = [0; MAX_OPERANDS];
        // What is in place already stays there while the rest comes.
        let mut locked = 0;
        for (&operand, allowed) in operands.iter().zip(&opcode.operands) {
            let there = self.copies[operand as usize] & allowed;
            let lowest = there & there.wrapping_neg();
            locked |= if self.width(operand) > 1 { lowest | lowest << 1 } else { lowest };
        }
        let is_loaded = |&operand: &Value| self.copies[operand as usize] == 0 && self.home(operand) == Home::Place;
        if locked & self.scarce != 0 && operands.iter().any(is_loaded) {
            locked &= !self.scarce;
        }
        let (mut reads, mut writes) = (0, 0);
        for (at, &operand) in operands.iter().enumerate() {
            let allowed = opcode.operands[at];
            let register = match tied_to(at) {
                Some(result) => {
                    let own = self.expendable(operand, step.results[result], allowed & !writes, locked)?;
                    (registers[result], writes) = (own, writes | self.span(operand, own));
                    own
                }
                None => self.fetch(operand, allowed, locked)?,
            };
            registers[count + at] = register;
            reads |= self.span(operand, register);
            locked |= reads;
        }
        self.release_dead(operands);
        let is_tied = |at: usize| opcode.tied.iter().any(|&(own, _)| usize::from(own) == at);
        let is_fixed = |at: usize| opcode.results[at].count_ones() == 1;
        for at in (0..count).filter(|&at| is_fixed(at)) {
            registers[at] = opcode.results[at].trailing_zeros() as Reg;
            writes |= self.span(step.results[at], registers[at]);
        }
        writes |= opcode.clobbers;
        self.vacate(writes, reads, self.leaning().takes[2].other_refuge)?;
        for at in (0..count).filter(|&at| !is_tied(at) && !is_fixed(at)) {
            let apart =
                opcode.apart.iter().filter(|&&(own, _)| usize::from(own) == at).map(|&(_, other)| usize::from(other));
            let barred = apart.fold(writes, |all, other| all | self.span(operands[other], registers[count + other]));
            // It may take an operand's register, but nothing that gives way may go there.
            let (result, open) = (step.results[at], self.clear_of(step.results[at], opcode.results[at], barred));
            let open = if self.is_dead(result) { open } else { narrowed(open, !self.fixed) };
            registers[at] = self.take_one_of(result, open, barred | reads, reads)?;
            writes |= self.span(step.results[at], registers[at]);
        }
        step.results.iter().zip(registers).for_each(|(&result, register)| self.assign(result, register));
        let action = if step.advances.is_some() { Action::Adjust } else { Action::Step };
        let item = Item::new(action, step.opcode, &registers, reads, writes);
        self.emit(Item { subject: index as u32, offset: step.advances.unwrap_or(0), ..item });
        Ok(())
    }
}
