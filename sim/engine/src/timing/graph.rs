//! Transitions from numbered states by chunks, and a walk along them.

use rustc_hash::FxHashMap;

const NONE: u32 = u32::MAX;
/// The transition that stands for a state that no transition has led to.
const START: u32 = 0;

#[derive(Clone, Copy)]
pub struct Transition {
    pub to: u32,
    pub cycles: u32,
    /// The chunks and transitions that followed it most recently, which spare the hash look-up.
    successors: [(u32, u32); 2],
    /// How often it was taken since its owner last added that to a total.
    pub uses: u64,
}

pub struct Graph {
    table: FxHashMap<(u32, u32), u32>,
    pub transitions: Vec<Transition>,
    /// The transition that was just taken.
    pub last: u32,
}

impl Transition {
    fn new(to: u32) -> Transition {
        Transition { to, cycles: 0, successors: [(NONE, NONE); 2], uses: 0 }
    }
}

impl Graph {
    /// What a transition takes, in its tables too.
    pub const TRANSITION_BYTES: usize = 96;

    /// An empty graph. Its transition 0 only holds the state that the walk was entered in.
    pub fn new() -> Graph {
        Graph { table: FxHashMap::default(), transitions: vec![Transition::new(NONE)], last: START }
    }

    pub fn enter(&mut self, state: u32) {
        (self.transitions[START as usize], self.last) = (Transition::new(state), START);
    }

    pub fn state(&self) -> u32 {
        self.transitions[self.last as usize].to
    }

    /// Takes the transition for `chunk`, if there is one. The caller counts its use.
    #[inline(always)]
    pub fn follow(&mut self, chunk: u32) -> bool {
        let [first, second] = self.transitions[self.last as usize].successors;
        let (hinted, transition) = if first.0 == chunk { first } else { second };
        if hinted != chunk {
            return self.search(chunk);
        }
        self.last = transition;
        true
    }

    /// Follows and counts transitions for as long as the hints know them. Gives how many chunks that took, and their cycles.
    #[inline(always)]
    pub fn follow_hinted(&mut self, chunks: &[u32]) -> (usize, u64) {
        let (mut last, mut cycles, transitions) = (self.last, 0, self.transitions.as_mut_slice());
        let mut successors = transitions[last as usize].successors;
        let known = chunks.iter().position(|&chunk| {
            let (hinted, next) = successors[usize::from(successors[0].0 != chunk)];
            let Some(transition) = transitions.get_mut(next as usize).filter(|_| hinted == chunk) else { return true };
            (last, successors) = (next, transition.successors);
            transition.uses += 1;
            cycles += u64::from(transition.cycles);
            false
        });
        self.last = last;
        (known.unwrap_or(chunks.len()), cycles)
    }

    #[inline(never)]
    fn search(&mut self, chunk: u32) -> bool {
        let found = self.table.get(&(self.state(), chunk)).copied();
        found.inspect(|&transition| self.take(chunk, transition)).is_some()
    }

    /// Makes the transition for `chunk`, and takes it.
    pub fn add(&mut self, chunk: u32, to: u32) {
        let transition = self.transitions.len() as u32;
        self.table.insert((self.state(), chunk), transition);
        self.transitions.push(Transition::new(to));
        self.take(chunk, transition);
    }

    fn take(&mut self, chunk: u32, transition: u32) {
        let last = &mut self.transitions[self.last as usize];
        last.successors = [(chunk, transition), last.successors[0]];
        self.last = transition;
    }
}

/// Tells when a table misses so often that it costs more than it saves. It is then bypassed for a
/// while, twice as long each time in a row.
pub struct Backoff {
    lookups: usize,
    misses: usize,
    tolerated_misses: usize,
    /// For how many more chunks the table is bypassed, and for how many it will be next time.
    bypassed: usize,
    next_bypass: usize,
}

impl Backoff {
    const LOOKUPS: usize = 8192;
    const LONGEST_BYPASS: usize = 256 * Self::LOOKUPS;

    pub fn new(tolerated_percent: usize) -> Backoff {
        let tolerated_misses = Self::LOOKUPS * tolerated_percent / 100;
        Backoff { lookups: 0, misses: 0, tolerated_misses, bypassed: 0, next_bypass: Self::LOOKUPS }
    }

    pub fn is_bypassed(&self) -> bool {
        self.bypassed > 0
    }

    pub fn bypass(&mut self, chunks: usize) {
        self.bypassed = self.bypassed.saturating_sub(chunks);
    }

    pub fn count(&mut self, lookups: usize, misses: usize) {
        (self.lookups, self.misses) = (self.lookups + lookups, self.misses + misses);
        let failed = self.misses > self.tolerated_misses;
        if failed || self.lookups >= Self::LOOKUPS {
            self.bypassed = if failed { self.next_bypass } else { 0 };
            self.next_bypass = (2 * self.bypassed).clamp(Self::LOOKUPS, Self::LONGEST_BYPASS);
            (self.lookups, self.misses) = (0, 0);
        }
    }
}
