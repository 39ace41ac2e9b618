//! First orders of a block's steps, by simple rules. The pipeline then says which is best.

use super::graph::Graph;
use super::target::Mask;

/// The flags and the state that a step writes, and those that it reads.
fn special(graph: &Graph, step: u32) -> (Mask, Mask) {
    let step = &graph.block.steps[step as usize];
    if step.stores.is_some() {
        return (0, 0);
    }
    let (opcode, special) = (graph.target.opcode(step.opcode), !graph.target.general());
    let all = |sets: &[Mask]| sets.iter().fold(0, |all, set| all | set) & special;
    (all(&opcode.results) | opcode.clobbers & special, all(&opcode.operands))
}

/// Each store right after what it waits for.
pub fn with_early_stores(graph: &Graph, order: &[u32]) -> Vec<u32> {
    let mut result: Vec<u32> = Vec::with_capacity(order.len());
    for &step in order {
        let own = &graph.block.steps[step as usize];
        let computed = |&other: &u32| graph.block.steps[other as usize].results.contains(&own.operands[0]);
        let stays = |&other: &u32| {
            graph.before[step as usize].contains(&other)
                || graph.overwrites[step as usize].iter().any(|value| graph.needs[other as usize].contains(value))
        };
        let moves = own.stores.is_some() && graph.before[step as usize].iter().any(computed);
        let last = if moves { result.iter().rposition(stays) } else { None };
        result.insert(last.map_or(result.len(), |at| at + 1), step);
    }
    result
}

/// Each step just before its first use, which keeps few values alive. Without `all`, placed steps stay.
pub fn sunk(graph: &Graph, order: &[u32], all: bool) -> Vec<u32> {
    let mut reversed: Vec<u32> = Vec::with_capacity(order.len());
    let leaves_flag = graph.block.takes.iter().any(|&(value, _)| !graph.is_movable(value));
    let mut users = vec![Vec::new(); order.len()];
    for &step in order {
        graph.before[step as usize].iter().for_each(|&other| users[other as usize].push(step));
    }
    for &step in order.iter().rev() {
        let (own, (written, read)) = (&graph.block.steps[step as usize], special(graph, step));
        let gives_flag = own.results.iter().any(|&value| !graph.is_movable(value));
        let mut position = reversed.len();
        if own.stores.is_none() && read == 0 && !gives_flag && (all || !own.placed) {
            let user = match users[step as usize][..] {
                [] => None,
                [only] => reversed.iter().rposition(|&other| other == only),
                ref all => reversed.iter().rposition(|other| all.contains(other)),
            };
            position = user.map_or(if leaves_flag { position } else { 0 }, |at| at + 1);
            // It must not overwrite a flag between where that is set and where it is read.
            let in_use = |position: usize| {
                let later = reversed[..position].iter().rev().map(|&other| special(graph, other));
                later
                    .into_iter()
                    .find(|(writes, reads)| (writes | reads) & written != 0)
                    .is_some_and(|(_, reads)| reads & written != 0)
            };
            while written != 0 && position < reversed.len() && in_use(position) {
                position += 1;
            }
        }
        reversed.insert(position, step);
    }
    reversed.reverse();
    reversed
}

/// Each slow step up to `distance` earlier.
pub fn hoisted(graph: &Graph, order: &[u32], distance: usize) -> Vec<u32> {
    let mut result: Vec<u32> = Vec::with_capacity(order.len());
    let is_slow = |step: u32| {
        let own = &graph.block.steps[step as usize];
        let (issue, latency) = graph.target.cycles(own.opcode);
        own.stores.is_none() && latency > issue && special(graph, step) == (0, 0)
    };
    for &step in order {
        let passed = result.iter().rev().take(if is_slow(step) { distance } else { 0 });
        let count =
            passed.take_while(|&&other| !graph.before[step as usize].contains(&other) && !is_slow(other)).count();
        result.insert(result.len() - count, step);
    }
    result
}

/// List scheduling: of the next `reach` steps, the first that would not have to wait. Those with flags keep their order.
pub fn listed(graph: &Graph, order: &[u32], reach: usize) -> Vec<u32> {
    let (config, lanes) = (&graph.target.pipeline, graph.target.pipeline.issue_width as u32);
    let (mut waiting, mut result) = (Vec::new(), Vec::with_capacity(order.len()));
    // Time counts in issue slots.
    let (mut now, mut done, mut units) = (0, vec![None; order.len()], vec![0; config.units.len()]);
    let first_uop = |step: u32| &graph.target.opcode(graph.block.steps[step as usize].opcode).uops[0];
    let mut coming = order.iter().copied();
    loop {
        waiting.extend(coming.by_ref().take(reach - waiting.len()));
        let mut touched = 0;
        let start = |(at, &step): (usize, &u32)| {
            let (written, read) = special(graph, step);
            let overtakes = touched & (written | read) != 0;
            touched |= written | read;
            let unit = units[config.classes[usize::from(first_uop(step).timing)].unit];
            let ready = graph.before[step as usize]
                .iter()
                .try_fold(now.max(unit), |ready, &other| Some(ready.max(done[other as usize]?)));
            ready.filter(|_| !overtakes).map(|ready: u32| (ready, at))
        };
        let Some((ready, at)) = waiting.iter().enumerate().filter_map(start).min() else { return result };
        let step = waiting.remove(at);
        let (uop, (issue, latency)) = (first_uop(step), graph.target.cycles(graph.block.steps[step as usize].opcode));
        let unit = config.classes[usize::from(uop.timing)].unit;
        units[unit] =
            ready + u32::from(config.rule(uop.timing, uop.case).interval) * lanes / config.units[unit].count as u32;
        (now, done[step as usize]) = (ready + issue, Some(ready + latency * lanes));
        result.push(step);
    }
}
