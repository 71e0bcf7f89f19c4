//! Counts the bytes of a vertex's code from the instructions that it issues.
//!
//! A line that issues instructions twice is unrolled, and counts twice. The trips of a loop share their code, as do
//! the workers, so there a line counts as much as it does in any one of them.

use rustc_hash::FxHashMap;

use crate::InstructionMix;
use crate::fault::Line;
use crate::timing::loops::INSTRUCTION_BYTES;

/// More added slots than this at once stand for a loop.
const MOST_ADDED: u64 = 64;
const MOST_PASSES: usize = 18;
/// A pass runs every trip until it has issued this many instructions.
const ALWAYS_RUN: u32 = 500;

/// A line, by what is the same in every build.
type Key = (usize, u32, u32);

fn key(line: Line) -> Key {
    (line.file().len(), line.line(), line.column())
}

#[derive(Default)]
struct Loop {
    earlier_trips: FxHashMap<Key, u64>,
    this_trip: FxHashMap<Key, u64>,
    /// The branches of this trip, each with the code before it. One that comes again has closed a loop.
    branches: Vec<(Key, FxHashMap<Key, u64>)>,
}

#[derive(Default)]
pub(crate) struct CodeTally {
    /// The loops that are open. The outermost has a trip for each pass over the vertex.
    loops: Vec<Loop>,
    passes: usize,
    /// The branches that are known to close loops.
    closers: Vec<Key>,
    /// Each branch on data.
    ways: FxHashMap<Key, Ways>,
    /// Whether every trip of every loop is run, which only Rust code that counts on it needs.
    pub(super) is_thorough: bool,
}

#[derive(Clone, Copy)]
struct Ways {
    /// How many branches were met before it.
    number: usize,
    has_gone: [bool; 2],
    /// Which way it went last, if it has been met in this pass.
    last: Option<bool>,
}

impl CodeTally {
    /// Starts another pass, unless every branch that has been met has gone both ways.
    pub(super) fn start_pass(&mut self) -> bool {
        while self.loops.len() > 1 {
            self.close_loop();
        }
        self.loops.resize_with(1, Loop::default);
        self.end_trip();
        self.passes += 1;
        self.ways.values_mut().for_each(|ways| ways.last = None);
        self.passes == 1
            || (self.passes <= MOST_PASSES && self.ways.values().any(|ways| ways.has_gone != [true; 2]))
    }

    /// Whether a pass that has issued so many instructions may leave out the middle trips of a loop.
    pub(super) fn may_skip_trips(&self, issued: u32) -> bool {
        !self.is_thorough && issued > ALWAYS_RUN
    }

    pub(super) fn total(&self) -> u64 {
        self.loops[0].earlier_trips.values().sum()
    }

    fn innermost(&mut self) -> &mut Loop {
        self.loops.last_mut().expect("a pass has started")
    }

    pub(super) fn add_bytes(&mut self, line: Line, bytes: u64) {
        *self.innermost().this_trip.entry(key(line)).or_default() += bytes;
    }

    pub(super) fn add_instructions(&mut self, line: Line, mix: InstructionMix) {
        self.add_bytes(line, INSTRUCTION_BYTES * (mix.total() - mix.added.saturating_sub(MOST_ADDED)));
    }

    /// Notes a branch, before it is added. If it proves to close a loop, all up to its first time is one trip.
    pub(super) fn note_branch(&mut self, line: Line) {
        if self.closers.contains(&key(line)) {
            return self.end_trip();
        }
        let Loop { this_trip, branches, .. } = self.innermost();
        let Some((_, before)) = branches.iter().find(|(known, _)| *known == key(line)).cloned() else {
            return branches.push((key(line), this_trip.clone()));
        };
        let since =
            this_trip.iter().map(|(line, bytes)| (*line, bytes - before.get(line).unwrap_or(&0))).collect();
        for trip in [before, since] {
            self.innermost().this_trip = trip;
            self.end_trip();
        }
        self.closers.push(key(line));
    }

    /// Which way a branch on data goes this time.
    pub(super) fn next_way(&mut self, line: Line) -> bool {
        let number = self.ways.len();
        let ways = self.ways.entry(key(line)).or_insert(Ways { number, has_gone: [false; 2], last: None });
        // It takes turns, so that a loop ends. One that has gone both ways varies, to reach the branches behind it.
        let untried = ways.has_gone.iter().position(|has_gone| !has_gone).map(|way| way == 1);
        let way =
            ways.last.map(|last| !last).or(untried).unwrap_or(self.passes >> (ways.number % 4) & 1 == 1);
        (ways.last, ways.has_gone[usize::from(way)]) = (Some(way), true);
        way
    }

    pub(super) fn open_loop(&mut self) {
        self.loops.push(Loop::default());
    }

    pub(super) fn end_trip(&mut self) {
        let Loop { earlier_trips, this_trip, branches } = self.innermost();
        branches.clear();
        for (line, bytes) in this_trip.drain() {
            earlier_trips.entry(line).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
        }
    }

    pub(super) fn close_loop(&mut self) {
        self.end_trip();
        for (line, bytes) in self.loops.pop().expect("one is open").earlier_trips {
            *self.innermost().this_trip.entry(line).or_default() += bytes;
        }
    }
}
