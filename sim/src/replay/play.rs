//! Runs a tape on a batch of vertices.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fearless_simd::dispatch;

use super::tape::{Action, Call, Entry, Tape, ZERO};
use crate::cache::{AHEAD_BYTES, LINE_BYTES, prefetch};
use crate::repeat::kernels::{self, CHUNK};
use crate::repeat::run::Run;
use crate::repeat::{Accumulators, LoopRunner};
use crate::vertex::Timing;
use crate::worker::memory::{FieldMemory, WORD};
use crate::worker::op;
use crate::worker::span::RawSpan;
use crate::{InstructionMix, Target};

/// The most vertices in a batch.
pub(crate) const BATCH: usize = CHUNK;

/// A value for each vertex.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([u32; BATCH]);

/// Vertices side by side. `fields` and `parameters` have a row for each, with a place for each of `width` fields.
pub(crate) struct Batch<'b, 'a> {
    pub(crate) len: usize,
    pub(crate) width: usize,
    pub(crate) fields: &'b mut [FieldMemory<'a>],
    pub(crate) parameters: &'b [u32],
}

impl Batch<'_, '_> {
    /// Loads the first element of `span` for every vertex.
    #[inline(always)]
    fn load_all(&self, span: RawSpan, out: &mut [u32; BATCH]) {
        let (at, fields) = (
            span.locate(0) * span.size,
            self.fields.chunks_exact(self.width).map(|fields| &fields[span.field]),
        );
        let lanes = out.iter_mut().zip(fields.clone());
        match span.size {
            2 => lanes.for_each(|(out, field)| *out = field.read(at, 2)),
            _ => lanes.for_each(|(out, field)| *out = field.read(at, WORD)),
        }
        if at % LINE_BYTES < span.size {
            fields.for_each(|field| prefetch(field.bytes(), at + AHEAD_BYTES));
        }
    }

    #[inline(always)]
    fn store_all(&mut self, span: RawSpan, values: &[u32; BATCH]) {
        let at = span.locate(0) * span.size;
        let lanes = values.iter().zip(self.fields.chunks_exact_mut(self.width));
        match span.size {
            2 => lanes.for_each(|(&bits, fields)| fields[span.field].write(at, 2, bits)),
            _ => lanes.for_each(|(&bits, fields)| fields[span.field].write(at, WORD, bits)),
        }
    }
}

/// What a host thread keeps from one batch to the next.
#[derive(Default)]
pub(crate) struct Player {
    slots: Vec<Lanes>,
    /// The nodes of the loop that is being called.
    nodes: Vec<Lanes>,
    /// For each worker of each vertex, how far it is ahead of the traced run; and each vertex's instructions.
    leads: Vec<[u64; BATCH]>,
    mixes: Vec<InstructionMix>,
    /// A bit for each vertex that has dropped out.
    dropped: u32,
}

impl Player {
    /// Returns what each vertex took, or `None` if it must run in the ordinary way.
    pub(crate) fn play(
        &mut self,
        tape: &Tape,
        target: &Target,
        loops: &mut LoopRunner,
        mut batch: Batch,
    ) -> [Option<Timing>; BATCH] {
        let everyone = u32::MAX >> (BATCH - batch.len);
        self.slots.resize(self.slots.len().max(tape.slots), Lanes::default());
        self.nodes.resize(self.nodes.len().max(tape.nodes), Lanes::default());
        self.leads.clear();
        self.leads.resize(target.workers, [0; BATCH]);
        self.mixes.clear();
        self.mixes.resize(batch.len, tape.timing.mix);
        self.dropped = 0;
        let play = || {
            dispatch!(loops.level, _simd => {
                for entry in &tape.entries {
                    self.step(tape, entry, loops, &mut batch);
                    if self.dropped & everyone == everyone {
                        break;
                    }
                }
            })
        };
        // The ordinary way finds which vertex has the fault.
        if catch_unwind(AssertUnwindSafe(play)).is_err() {
            self.dropped = everyone;
        }
        std::array::from_fn(|lane| {
            let cycles =
                tape.timing.cycles.wrapping_add(self.leads[0][lane].wrapping_mul(target.slot_cycles()));
            ((everyone & !self.dropped) >> lane & 1 == 1).then(|| Timing {
                cycles,
                mix: self.mixes[lane],
                ..tape.timing
            })
        })
    }

    #[inline(always)]
    fn step(&mut self, tape: &Tape, entry: &Entry, loops: &mut LoopRunner, batch: &mut Batch) {
        let (len, width, dropped) = (batch.len, batch.width, self.dropped);
        // An entry's output never shares a slot with its inputs.
        let (before, rest) = self.slots.split_at_mut(entry.output as usize);
        let (Lanes(out), after) = rest.split_first_mut().expect("a slot for each value");
        let input = |at: usize| match (entry.inputs[at] as usize).checked_sub(before.len()) {
            None => &before[entry.inputs[at] as usize].0,
            Some(0) => &[0; BATCH],
            Some(past) => &after[past - 1].0,
        };
        let (a, b, c) = (input(0), input(1), input(2));
        let live = (0..len.min(BATCH)).filter(|lane| dropped >> lane & 1 == 0);
        match entry.action {
            Action::Constant(bits) => *out = [bits; BATCH],
            Action::Parameter { field } => {
                live.for_each(|lane| out[lane] = batch.parameters[lane * width + field])
            }
            Action::Compute(op, kind) => {
                if kernels::on_chunk(op, kind, out, [a, b, c]) {
                    let raises = |&lane: &usize| op::evaluate(op, kind, [a[lane], b[lane], c[lane]]).1;
                    live.filter(raises).for_each(|lane| self.dropped |= 1 << lane);
                }
            }
            Action::Load(place) if entry.inputs[..2] == [ZERO; 2] => batch.load_all(place.moved(0), out),
            Action::Store(place) if entry.inputs[..2] == [ZERO; 2] => batch.store_all(place.moved(0), c),
            Action::Load(place) => {
                for (lane, span) in live.map(|lane| (lane, place.moved(a[lane]))) {
                    let at = span.locate(b[lane] as usize) * span.size;
                    out[lane] = batch.fields[lane * width + span.field].read(at, span.size);
                }
            }
            Action::Store(place) => {
                for (lane, span) in live.map(|lane| (lane, place.moved(a[lane]))) {
                    let at = span.locate(b[lane] as usize) * span.size;
                    batch.fields[lane * width + span.field].write(at, span.size, c[lane]);
                }
            }
            Action::Expect { zero } => {
                self.dropped |=
                    (0..BATCH).fold(0, |strays, lane| strays | u32::from((a[lane] == 0) != zero) << lane);
            }
            Action::Sweep { sweep, kind, place, visit } => {
                let (mut data, span) = ([&[][..]; BATCH], place.moved(0));
                for (lane, (data, fields)) in
                    data.iter_mut().zip(batch.fields.chunks_exact(width)).enumerate()
                {
                    // A vertex that has dropped out may have any shift.
                    let start = if dropped >> lane & 1 == 0 { place.moved(a[lane]).start } else { 0 };
                    *data = &fields[span.field].bytes()[start * span.size..][..span.len * span.size];
                }
                self.dropped |= sweep.run(loops.level, kind, (&data[..len], visit), [b, c], out);
            }
            Action::Give { node } => {
                self.nodes[node].0 = *a;
            }
            Action::Take { node } => *out = self.nodes[node].0,
            Action::Loop { number } => {
                for lane in live {
                    let fields = &mut batch.fields[lane * width..][..width];
                    match call(tape, &tape.calls[number], loops, fields, (&mut self.nodes, lane), a[lane]) {
                        Some(tally) => out[lane] = tally,
                        None => self.dropped |= 1 << lane,
                    }
                }
            }
            Action::SumRows { number } => live.for_each(|lane| {
                tape.row_sums[number].run(loops, &mut batch.fields[lane * width..][..width])
            }),
            Action::Recharge { worker, ref corrections } => {
                for lane in live {
                    let correction =
                        &tape.corrections[corrections.start + (a[lane] as usize & (corrections.len() - 1))];
                    self.mixes[lane] = self.mixes[lane].combine(correction.mix, u64::wrapping_add);
                    let lead = &mut self.leads[usize::from(worker)][lane];
                    *lead = lead.wrapping_add(correction.slots);
                }
            }
            Action::Meet { ref clocks } => {
                let clocks = &tape.clocks[clocks.clone()];
                let mut slowest = [0; BATCH];
                for (clock, leads) in clocks.iter().zip(&self.leads) {
                    (0..len)
                        .for_each(|lane| slowest[lane] = slowest[lane].max(clock.wrapping_add(leads[lane])));
                }
                let traced = clocks.iter().copied().max().unwrap_or(0);
                self.leads.fill(slowest.map(|clock| clock.wrapping_sub(traced)));
            }
        }
    }
}

/// Runs a loop for the vertex in `lane`. Returns its count of ones, unless it raised a flag or made other sums.
#[inline(never)]
fn call(
    tape: &Tape,
    call: &Call,
    LoopRunner { level, recording, known, columns }: &mut LoopRunner,
    fields: &mut [FieldMemory],
    (nodes, lane): (&mut [Lanes], usize),
    shift: u32,
) -> Option<u32> {
    let analysis = &known.analyses[call.analysis];
    let values = &mut recording.values[..analysis.nodes.len()];
    for (&node, known) in analysis.given.iter().zip(&tape.givens[call.first_given..]) {
        values[node] = known.unwrap_or_else(|| nodes[node].0[lane]);
    }
    let spans = match &tape.spans[call.spans.clone()] {
        [only] => &[RawSpan { start: (only.start as u32).wrapping_add(shift) as usize, ..*only }],
        several => several,
    };
    let (accumulators, invalid, &Call { elements, lanes, .. }) =
        (&mut Accumulators::default(), &mut false, call);
    Run { values, spans, fields, accumulators, invalid, level: *level, elements, lanes }
        .all(analysis, columns);
    (1..=analysis.carried as usize).for_each(|node| nodes[node].0[lane] = values[node]);
    accumulators.tally_alone().filter(|_| !*invalid).map(|tally| tally as u32)
}
