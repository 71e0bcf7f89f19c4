//! The instructions that a class of vertices issues, in order, less all that does not depend on data.

use std::ops::Range;

use crate::InstructionMix;
use crate::repeat::sum_rows::RowSum;
use crate::repeat::sweeps::{Sweep, Visit};
use crate::vertex::Timing;
use crate::worker::op::{Kind, Op};
use crate::worker::span::RawSpan;

/// Where a value is kept. While the tape is written, that is the number of the entry that gives it.
pub(super) type Slot = u32;

/// The slot that always holds 0, and the one for values that nothing reads.
pub(super) const ZERO: Slot = 0;
const UNREAD: Slot = 1;

pub(super) struct Entry {
    pub(super) action: Action,
    pub(super) inputs: [Slot; 3],
    pub(super) output: Slot,
}

/// A span in few bytes. Until it is moved, its start may have wrapped round.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PackedSpan {
    pub(super) field: u8,
    pub(super) size: u8,
    pub(super) start: u32,
    pub(super) len: u32,
    pub(super) stride: u32,
}

impl PackedSpan {
    #[inline(always)]
    pub(super) fn moved(self, shift: u32) -> RawSpan {
        let Self { field, size, start, len, stride } = self;
        let [start, len, stride] = [start.wrapping_add(shift), len, stride].map(|number| number as usize);
        RawSpan { field: field.into(), size: size.into(), start, len, stride, misalignment: 0, shift: 0 }
    }
}

/// A loop that runs as it does in the ordinary way. Its spans are among the tape's, and only a lone one is moved.
pub(super) struct Call {
    pub(super) analysis: usize,
    pub(super) spans: Range<usize>,
    /// Where the tape's `givens` have one for each node that is set before the loop.
    pub(super) first_given: usize,
    pub(super) elements: usize,
    pub(super) lanes: usize,
}

/// The first input of an action with a span is how many elements to move the span by.
pub(super) enum Action {
    Constant(u32),
    Parameter {
        field: usize,
    },
    Compute(Op, Kind),
    /// The other inputs are the index, and the value to store.
    Load(PackedSpan),
    Store(PackedSpan),
    /// The vertex stays in the batch only if the input is zero, or is not.
    Expect {
        zero: bool,
    },
    /// The other inputs are its operands.
    Sweep {
        sweep: Sweep,
        kind: Kind,
        place: PackedSpan,
        visit: Visit,
    },
    /// Sets a node of the next loop, runs that loop to give its count of ones, and gets a node's last value.
    Give {
        node: usize,
    },
    Loop {
        number: usize,
    },
    Take {
        node: usize,
    },
    SumRows {
        number: usize,
    },
    /// A loop's cost depends on how its moved span is aligned. There is one of `corrections` for each shift
    /// up to the vector's width.
    Recharge {
        worker: u8,
        corrections: Range<usize>,
    },
    /// The workers meet, having reached these clocks in the traced run.
    Meet {
        clocks: Range<usize>,
    },
}

/// What to add to the traced run's counts. They wrap round, to take away.
#[derive(Clone, Copy)]
pub(super) struct Correction {
    pub(super) mix: InstructionMix,
    pub(super) slots: u64,
}

#[derive(Default)]
pub(crate) struct Tape {
    pub(super) entries: Vec<Entry>,
    pub(super) spans: Vec<RawSpan>,
    pub(super) calls: Vec<Call>,
    /// A node's bits, or `None` if an entry gives them.
    pub(super) givens: Vec<Option<u32>>,
    /// The most nodes that a called loop has.
    pub(super) nodes: usize,
    pub(super) row_sums: Vec<RowSum>,
    pub(super) corrections: Vec<Correction>,
    pub(super) clocks: Vec<u64>,
    pub(super) slots: usize,
    /// What the traced run took.
    pub(super) timing: Timing,
}

impl Tape {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.spans.clear();
        self.calls.clear();
        self.givens.clear();
        self.row_sums.clear();
        self.corrections.clear();
        self.clocks.clear();
        self.entries.push(Entry { action: Action::Constant(0), inputs: [ZERO; 3], output: UNREAD });
    }

    /// Lets values that are never live together share a slot, so that the slots stay in the cache.
    pub(super) fn assign_slots(&mut self) {
        let (mut assigned, mut free, mut next) = (vec![UNREAD; self.entries.len()], Vec::new(), UNREAD + 1);
        assigned[0] = ZERO;
        for (number, entry) in self.entries.iter_mut().enumerate().rev() {
            entry.output = assigned[number];
            for input in &mut entry.inputs {
                let slot = &mut assigned[*input as usize];
                if *slot == UNREAD {
                    *slot = free.pop().unwrap_or(next);
                    next = next.max(*slot + 1);
                }
                *input = *slot;
            }
            if entry.output > UNREAD {
                free.push(entry.output);
            }
        }
        self.slots = next as usize;
    }
}
