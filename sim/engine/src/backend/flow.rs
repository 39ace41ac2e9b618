//! Walks a routine's blocks. The first way into a block decides where its variables are, and the others follow that.
//! A loop is tried a few times first, so that its variables start where its body leaves them.

use super::addressing::Addressing;
use super::allocator::{Allocator, Stuck};
use super::exit::Berth;
use super::graph::Graph;
use super::routine::{AllocatedBlock, Emitted, Routine};
use super::score::Scorer;
use super::search::{Allocation, Search};
use super::target::{Target, bit};

/// How often a loop's end is fed back to its start.
const ROUNDS: usize = 2;

struct Walk<'a> {
    target: &'a Target,
    routine: &'a Routine,
    graphs: &'a [Graph<'a>],
    /// For each block that starts a loop: its last block.
    latches: Vec<Option<usize>>,
    /// For each variable: whether it is set in one place only. Only such a one is kept in a register and its slot both.
    is_constant: Vec<bool>,
    addressing: Addressing<'a>,
    scorer: Scorer<'a>,
    /// How many changes the search may try for each step that runs once.
    effort: f64,
}

/// What a stretch of blocks came to.
struct Stretch {
    blocks: Vec<AllocatedBlock>,
    cycles: f64,
    berths: Vec<Berth>,
}

/// `None` if the registers are too few.
pub fn compile(target: &Target, routine: &Routine) -> Option<Vec<AllocatedBlock>> {
    let graphs: Vec<Graph> = routine.blocks.iter().map(|block| Graph::of(target, routine, block)).collect();
    let (mut latches, mut sets) = (vec![None; graphs.len()], vec![0; routine.variables as usize]);
    routine.parameters.iter().for_each(|&(variable, _)| sets[variable as usize] += 1);
    for (at, block) in routine.blocks.iter().enumerate() {
        if let Some(start) = block.branches_to.filter(|&start| start as usize <= at) {
            latches[start as usize] = Some(at);
        }
        block.live_out.iter().filter(|out| out.variable != out.value).for_each(|out| sets[out.variable as usize] += 1);
        block.gives.iter().for_each(|&(variable, _)| sets[variable as usize] += 1);
    }
    let work: f64 = routine.blocks.iter().map(|block| block.weight * block.steps.len() as f64).sum();
    let mut walk = Walk {
        target,
        routine,
        graphs: &graphs,
        latches,
        is_constant: sets.iter().map(|&count| count <= 1).collect(),
        addressing: Addressing::new(target),
        scorer: Scorer::new(target),
        effort: f64::from(routine.budget) / work.max(1.0),
    };
    let berth = |&(variable, register)| Berth { variable, register: Some(register), in_slot: false };
    let entry: Vec<Berth> = routine.parameters.iter().map(berth).collect();
    walk.stretch(0, graphs.len() - 1, entry, &[], true).ok().map(|stretch| stretch.blocks)
}

impl Walk<'_> {
    /// The blocks from `first` to `last`, which must leave its variables as `required` has them.
    fn stretch(
        &mut self,
        first: usize,
        last: usize,
        entry: Vec<Berth>,
        required: &[Berth],
        searches: bool,
    ) -> Result<Stretch, Stuck> {
        let mut whole = Stretch { blocks: Vec::new(), cycles: 0.0, berths: entry };
        let mut joins: Vec<(usize, Vec<Berth>)> = Vec::new();
        let mut at = first;
        while at <= last {
            let join = joins.iter().find(|(block, _)| *block == at + 1).map(|(_, berths)| berths.clone());
            let mut wanted = if at == last { required.to_vec() } else { join.unwrap_or_default() };
            let latch = self.latches.get(at + 1).copied().flatten().filter(|_| at < last);
            if let Some(latch) = latch {
                wanted = self.loop_start(at, latch, &whole.berths)?;
            }
            self.block(at, &wanted, searches, &mut whole)?;
            if let Some(target) = self.routine.blocks[at].branches_to.filter(|&target| target as usize > at) {
                joins.push((target as usize, self.for_joining(&whole.berths)));
            }
            if let Some(latch) = latch {
                let body = self.stretch(at + 1, latch, wanted.clone(), &wanted, searches)?;
                whole.blocks.extend(body.blocks);
                (whole.cycles, whole.berths) = (whole.cycles + body.cycles, body.berths);
            }
            at = latch.unwrap_or(at) + 1;
        }
        Ok(whole)
    }

    fn for_joining(&self, berths: &[Berth]) -> Vec<Berth> {
        let in_slot =
            |berth: &Berth| berth.register.is_none() || (berth.in_slot && self.is_constant[berth.variable as usize]);
        berths.iter().map(|berth| Berth { in_slot: in_slot(berth), ..*berth }).collect()
    }

    /// Where the variables are best at the start of the loop that follows block `before`.
    fn loop_start(&mut self, before: usize, latch: usize, entry: &[Berth]) -> Result<Vec<Berth>, Stuck> {
        let mut ahead = Stretch { blocks: Vec::new(), cycles: 0.0, berths: entry.to_vec() };
        self.block(before, &[], false, &mut ahead)?;
        let mut candidates = vec![self.for_joining(&ahead.berths)];
        for _ in 0..ROUNDS {
            let last = candidates.last().expect("there is a first").clone();
            let mut end = self.stretch(before + 1, latch, last, &[], false)?.berths;
            end.retain(|berth| ahead.berths.iter().any(|own| own.variable == berth.variable));
            let end = self.for_joining(&end);
            if candidates.contains(&end) {
                break;
            }
            candidates.push(end);
        }
        let mut best = None;
        for berths in candidates {
            let Ok(Stretch { cycles, .. }) = self.stretch(before + 1, latch, berths.clone(), &berths, false) else {
                continue;
            };
            if best.as_ref().is_none_or(|&(least, _)| cycles < least) {
                best = Some((cycles, berths));
            }
        }
        best.map(|(_, berths)| berths).ok_or(Stuck)
    }

    /// Adds a block to `stretch`.
    fn block(&mut self, at: usize, required: &[Berth], searches: bool, stretch: &mut Stretch) -> Result<(), Stuck> {
        let (graph, block) = (&self.graphs[at], &self.routine.blocks[at]);
        let wish = |variable| required.iter().find(|berth| berth.variable == variable)?.register.map(bit);
        let wishes = block.live_out.iter().map(|out| (out.value, wish(out.variable).unwrap_or(!block.clobbers)));
        let mut allocator = Allocator::new(graph, graph.preferences(block.takes.iter().copied().chain(wishes)));
        allocator.enter(&stretch.berths);
        self.scorer.fetch = (f64::from(self.target.fetch) / block.weight.max(1.0)) as u32;
        let mut search = Search::new(allocator, required, &mut self.addressing, &mut self.scorer);
        search.start();
        if searches {
            search.improve((self.effort * block.weight * block.steps.len() as f64) as usize);
        }
        let Allocation { items, cycles, departure } = search.best.ok_or(Stuck)?;
        let lines = items.iter().map(|item| {
            let opcode = self.target.opcode(item.opcode);
            let registers = item.registers[..opcode.results.len() + opcode.operands.len()].to_vec();
            Emitted {
                action: item.action,
                opcode: item.opcode,
                registers,
                subject: item.subject,
                offset: item.offset,
                steps: item.steps,
                step: item.step,
            }
        });
        // An access may move its pointer.
        let written = items.iter().fold(0, |all, item| all | item.writes | item.pointer().map_or(0, |_| item.reads));
        stretch.blocks.push(AllocatedBlock { lines: lines.collect(), taken: departure.taken, cycles, written });
        stretch.cycles += block.weight * f64::from(cycles);
        stretch.berths = departure.berths;
        let given = block.gives.iter().map(|&(variable, register)| Berth {
            variable,
            register: Some(register),
            in_slot: false,
        });
        stretch.berths.extend(given);
        Ok(())
    }
}
