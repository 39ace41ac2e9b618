//! What holds for a block in any order: its dependences, and where its values can be found again.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::routine::{BasicBlock, Location, Routine, Value};
use super::target::{Mask, Target, narrowed};

pub struct Graph<'a> {
    pub target: &'a Target,
    pub routine: &'a Routine,
    pub block: &'a BasicBlock,
    /// For each step: those that must come before it.
    pub before: Vec<Vec<u32>>,
    /// For each step: its operands, and then the pointers that it or they may need.
    pub needs: Vec<SmallVec<[Value; 6]>>,
    /// For each step: the values whose place in memory it may overwrite.
    pub overwrites: Vec<Vec<Value>>,
    /// For each step: whether it gives its operand a place in memory.
    pub shelters: Vec<bool>,
    /// For each step: the general registers that it writes whatever the allocation.
    pub fixed: Vec<Mask>,
    /// For each step: the one that gives it the flag, and the last that takes the flag from it.
    pub flag_links: Vec<[Option<u32>; 2]>,
    /// For each value: where it is loaded from, or first stored to.
    pub places: Vec<Option<Location>>,
    pub is_pointer: Vec<bool>,
    /// For each value: how many registers it takes.
    pub widths: Vec<u8>,
}

impl<'a> Graph<'a> {
    pub fn of(target: &'a Target, routine: &'a Routine, block: &'a BasicBlock) -> Graph<'a> {
        let count = block.steps.len();
        let mut graph = Graph {
            target,
            routine,
            block,
            before: vec![Vec::new(); count],
            needs: Vec::with_capacity(count),
            overwrites: vec![Vec::new(); count],
            shelters: vec![false; count],
            fixed: Vec::with_capacity(count),
            flag_links: vec![[None; 2]; count],
            places: routine.values.iter().map(|value| value.loaded.map(|(place, _)| place)).collect(),
            is_pointer: vec![false; routine.values.len()],
            widths: routine.values.iter().map(|value| target.kinds[usize::from(value.kind)].width).collect(),
        };
        let makers = graph.link_values();
        graph.link_memory(&makers);
        graph.list_needs();
        graph
    }

    pub fn is_movable(&self, value: Value) -> bool {
        self.target.kinds[usize::from(self.routine.values[value as usize].kind)].moves.is_some()
    }

    /// Gives the step that makes each value.
    fn link_values(&mut self) -> FxHashMap<Value, u32> {
        let (mut makers, general) = (FxHashMap::default(), self.target.general());
        for (at, step) in self.block.steps.iter().enumerate() {
            let opcode = self.target.opcode(step.opcode);
            let only = opcode.results.iter().filter(|set| set.count_ones() == 1).fold(0, |all, set| all | set);
            self.fixed.push(if step.stores.is_some() { 0 } else { (only | opcode.clobbers) & general });
            for &operand in &step.operands {
                if let Some(&maker) = makers.get(&operand) {
                    self.before[at].push(maker);
                    if !self.is_movable(operand) {
                        self.flag_links[at][0] = Some(maker);
                        self.flag_links[maker as usize][1] = Some(at as u32);
                    }
                }
            }
            self.before[at].extend(step.stores.and_then(|place| makers.get(&place.pointer?)));
            makers.extend(step.results.iter().map(|&result| (result, at as u32)));
        }
        makers
    }

    /// A load is no step. Its users wait for the stores before it, and a store after it has it loaded first.
    fn link_memory(&mut self, makers: &FxHashMap<Value, u32>) {
        let steps = &self.block.steps;
        let stores: Vec<(usize, Location)> =
            steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.stores?))).collect();
        let overlapping = |place: Location| stores.iter().filter(move |(_, own)| own.may_be(&place)).map(|&(at, _)| at);
        let mut waits: FxHashMap<Value, Vec<u32>> = FxHashMap::default();
        let used = steps.iter().flat_map(|step| step.operands.iter().copied()).chain(self.leaving());
        for value in used.collect::<Vec<_>>() {
            if let (Some((place, since)), false) =
                (self.routine.values[value as usize].loaded, waits.contains_key(&value))
            {
                let (earlier, later): (Vec<_>, Vec<_>) = overlapping(place).partition(|&at| at < since as usize);
                let mut earlier: Vec<u32> = earlier.into_iter().map(|at| at as u32).collect();
                earlier.extend(place.pointer.and_then(|pointer| makers.get(&pointer)));
                for at in later {
                    self.overwrites[at].push(value);
                    self.before[at].extend(&earlier);
                }
                waits.insert(value, earlier);
            }
        }
        for (at, step) in steps.iter().enumerate() {
            self.before[at].extend(step.operands.iter().filter_map(|operand| waits.get(operand)).flatten());
        }
        for &(at, place) in &stores {
            self.before[at].extend(overlapping(place).filter(|&other| other < at).map(|other| other as u32));
            let value = steps[at].operands[0];
            let facts = &self.routine.values[value as usize];
            let whole = self.target.kinds[usize::from(facts.kind)].moves.is_some_and(|(_, own)| own == place.transfer);
            if whole && facts.made_by.is_none() && self.places[value as usize].is_none() {
                (self.places[value as usize], self.shelters[at]) = (Some(place), true);
                overlapping(place).filter(|&other| other > at).for_each(|other| self.overwrites[other].push(value));
            }
        }
    }

    fn list_needs(&mut self) {
        for (at, step) in self.block.steps.iter().enumerate() {
            let mut needs = SmallVec::from_slice(&step.operands);
            let found_again = step.operands.iter().chain(&self.overwrites[at]);
            let places = found_again.filter_map(|&value| self.places[value as usize]).chain(step.stores);
            for pointer in places.filter_map(|place| place.pointer) {
                self.is_pointer[pointer as usize] = true;
                if !needs.contains(&pointer) {
                    needs.push(pointer);
                }
            }
            self.needs.push(needs);
        }
    }

    /// The values that outlive its steps.
    pub fn leaving(&self) -> impl Iterator<Item = Value> + use<'a> {
        let block = self.block;
        block.live_out.iter().map(|out| out.value).chain(block.takes.iter().map(|&(value, _)| value))
    }

    /// For each value, the registers that suit all its uses and `wishes`, as far as any do.
    pub fn preferences(&self, wishes: impl Iterator<Item = (Value, Mask)>) -> Vec<Mask> {
        let mut preferred = vec![Mask::MAX; self.routine.values.len()];
        let prefer = |all: &mut [Mask], value: Value, set| all[value as usize] = narrowed(all[value as usize], set);
        wishes.for_each(|(value, set)| prefer(&mut preferred, value, set));
        for step in self.block.steps.iter().rev().filter(|step| step.stores.is_none()) {
            let opcode = self.target.opcode(step.opcode);
            for (&operand, &set) in step.operands.iter().zip(&opcode.operands) {
                prefer(&mut preferred, operand, set);
            }
            for &(result, operand) in &opcode.tied {
                let set = preferred[step.results[usize::from(result)] as usize];
                prefer(&mut preferred, step.operands[usize::from(operand)], set);
            }
        }
        preferred
    }
}
