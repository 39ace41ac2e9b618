//! Times regions on one core. Their edges wait here until the operations that carry them commit.

use std::collections::VecDeque;

use super::cycle_stack::CycleStack;
use crate::trace::Edge;

pub struct RegionTimer {
    edges: VecDeque<Edge>,
    region_cycles: Vec<u64>,
    opened_at: Vec<u64>,
    measured: CycleStack,
    measured_since: Option<CycleStack>,
}

impl RegionTimer {
    pub fn new(regions: usize) -> RegionTimer {
        let (edges, measured) = Default::default();
        RegionTimer {
            edges,
            region_cycles: vec![0; regions],
            opened_at: vec![0; regions],
            measured,
            measured_since: None,
        }
    }

    /// Regions that are open from the start keep their `opened_at` of 0.
    pub fn start(&mut self, measuring: bool, edges: &[Edge]) {
        if measuring || edges.iter().any(|edge| edge.region.is_none()) {
            self.measured_since = Some(CycleStack::default());
        }
    }

    pub fn expect(&mut self, edges: &[Edge]) {
        self.edges.extend(edges);
    }

    pub fn awaits_marks(&self) -> bool {
        !self.edges.is_empty()
    }

    /// Whether the next mark opens or closes the measured part. A cycle stack is costly.
    pub fn needs_causes(&self) -> bool {
        self.edges.iter().find(|edge| edge.region.is_none() || edge.last).is_some_and(|edge| edge.region.is_none())
    }

    /// A marked operation has committed after `cycles`, whose causes are in `cycle_stack` if it is needed.
    pub fn mark(&mut self, cycles: u64, cycle_stack: Option<CycleStack>) {
        while let Some(edge) = self.edges.pop_front() {
            match (edge.region, edge.opens) {
                (Some(region), true) => self.opened_at[region] = cycles,
                (Some(region), false) => self.region_cycles[region] += cycles - self.opened_at[region],
                (None, true) => self.measured_since = cycle_stack.clone(),
                (None, false) => cycle_stack.iter().for_each(|now| self.close_measurement(now)),
            }
            if edge.last {
                break;
            }
        }
    }

    fn close_measurement(&mut self, now: &CycleStack) {
        if let Some(since) = self.measured_since.take() {
            self.measured.add(now);
            self.measured.subtract(&since);
        }
    }

    pub fn stop(mut self, total: &CycleStack) -> (CycleStack, Vec<u64>) {
        self.close_measurement(total);
        (self.measured, self.region_cycles)
    }
}
