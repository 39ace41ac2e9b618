//! A memo over the memos of all the cores that share a view. Its state is the list of theirs, so that one look-up moves
//! every one of them. Their states all follow from the last few chunks, so there are few more lists than states.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::graph::{Backoff, Graph};
use super::memo::Memo;
use super::view::View;

const TOLERATED_MISSES_PERCENT: usize = 20;
const FEWEST_MEMBERS: usize = 3;

pub struct JointMemo<'a> {
    pub members: Vec<Memo<'a>>,
    states: IndexSet<Box<[u32]>, FxBuildHasher>,
    graph: Graph,
    /// For each transition of the graph, the transition that it stands for in each member's own graph.
    transitions: Vec<u32>,
    backoff: Backoff,
}

impl<'a> JointMemo<'a> {
    pub fn new() -> JointMemo<'a> {
        let backoff = Backoff::new(TOLERATED_MISSES_PERCENT);
        JointMemo {
            members: Vec::new(),
            states: IndexSet::default(),
            graph: Graph::new(),
            transitions: Vec::new(),
            backoff,
        }
    }

    /// Bytes used, not counting the member memos.
    pub fn bytes(&self) -> usize {
        (self.states.len() + self.graph.transitions.len() - 1) * (Graph::TRANSITION_BYTES + 4 * self.members.len())
    }

    pub fn run(&mut self, chunks: &[u32], view: &View) {
        // A mark needs each member's cycles so far.
        let marks = self.members.iter().any(|member| member.region_timer.awaits_marks());
        if marks {
            self.credit_members();
        }
        if marks
            || self.members.len() < FEWEST_MEMBERS
            || self.backoff.is_bypassed()
            || self.members.iter().any(Memo::is_bypassed)
        {
            self.backoff.bypass(chunks.len());
            return self.members.iter_mut().for_each(|member| member.run(chunks, view));
        }

        self.members.iter_mut().for_each(Memo::enter_graph);
        let state = self.intern_state();
        self.graph.enter(state);
        self.transitions.resize(self.transitions.len().max(self.members.len()), 0);
        self.transitions.iter_mut().zip(&self.members).for_each(|(transition, member)| *transition = member.graph.last);
        let (mut rest, mut misses) = (chunks, 0);
        while let Some((&chunk, later)) = rest[self.graph.follow_hinted(rest).0..].split_first() {
            rest = later;
            if !self.graph.follow(chunk) {
                misses += 1;
                self.learn(chunk, view);
            }
            self.graph.transitions[self.graph.last as usize].uses += 1;
        }
        self.sync_members();
        self.members.iter_mut().for_each(|member| member.count_lookups(chunks.len()));
        self.backoff.count(chunks.len(), misses);
    }

    /// Empties the table. This has to come before any member is flushed or drained, since it holds their counts.
    pub fn flush(&mut self) {
        self.credit_members();
        (self.states, self.graph, self.transitions) = (IndexSet::default(), Graph::new(), Vec::new());
    }

    #[inline(never)]
    fn learn(&mut self, chunk: u32, view: &View) {
        self.sync_members();
        self.transitions.extend(self.members.iter_mut().map(|member| member.step(chunk, view)));
        let state = self.intern_state();
        self.graph.add(chunk, state);
    }

    /// Puts each member into the state that the joint graph has reached.
    fn sync_members(&mut self) {
        let transitions = &self.transitions[self.graph.last as usize * self.members.len()..];
        self.members.iter_mut().zip(transitions).for_each(|(member, &transition)| member.graph.last = transition);
    }

    fn intern_state(&mut self) -> u32 {
        self.states.insert_full(self.members.iter().map(|member| member.graph.state()).collect()).0 as u32
    }

    /// Gives each member the uses that the joint transitions have counted for it.
    fn credit_members(&mut self) {
        for (transition, transitions) in
            self.graph.transitions.iter_mut().zip(self.transitions.chunks(self.members.len()))
        {
            if let uses @ 1.. = std::mem::take(&mut transition.uses) {
                self.members
                    .iter_mut()
                    .zip(transitions)
                    .for_each(|(member, &transition)| member.count_uses(transition, uses));
            }
        }
    }
}
