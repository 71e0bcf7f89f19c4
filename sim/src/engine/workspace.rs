//! What one host thread needs to run vertices.

use super::staging::{Loan, Purpose, Source, Staging, bytes_in};
use crate::compile::lowered::{Bound, Job, Lowered};
use crate::field::Role;
use crate::listing::Listing;
use crate::repeat::LoopRunner;
use crate::replay::{BATCH, Batch, Player, Tracer};
use crate::vertex::{Tile, Timing};
use crate::worker::Shared;
use crate::{InstructionMix, Result, Target, Workers};

/// Tracing a vertex costs about as much as running two more.
const FEWEST_REPLAYED: usize = 4;
/// A class is no longer traced once this many of its tapes have failed.
const MOST_FAILURES: u8 = 3;
/// A batch's fields should fit the second-level cache, and its scratch the first.
const BATCH_BYTES: usize = 512 << 10;
const BATCH_SCRATCH_BYTES: usize = 64 << 10;

/// What all the vertices of one step share.
#[derive(Clone, Copy)]
pub(super) struct Context<'c> {
    pub(super) target: &'c Target,
    pub(super) set: &'c Lowered<'c>,
    pub(super) source: Source<'c>,
    /// Whether to track unwritten bytes and workers' claims.
    pub(super) checks: bool,
    pub(super) replays: bool,
}

/// What a thread reuses from vertex to vertex.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) loops: LoopRunner,
    staging: Staging,
    parameters: Vec<u32>,
    slots: Vec<u64>,
    tracer: Tracer,
    player: Player,
    /// The class that was last met, whether the tracer has a tape for it, and how many of those have failed.
    class: Option<usize>,
    has_tape: bool,
    failures: u8,
}

impl Workspace {
    /// Forgets the last step, whose variables and classes are not this one's.
    pub(super) fn start_step(&mut self) {
        self.staging.read_ahead.forget();
        self.class = None;
    }

    /// Runs one vertex in the ordinary way.
    pub(super) fn run(
        &mut self,
        context: Context,
        job: &Job,
        listing: Option<&mut Listing>,
    ) -> Result<Timing> {
        self.run_traced(context, job, listing, false)
    }

    /// Runs vertices of one class, replaying as many as it can. Stops at the first that faults, and says which.
    pub(super) fn run_class(
        &mut self,
        context: Context,
        jobs: &[&Job],
        timings: &mut [Timing],
    ) -> std::result::Result<(), (usize, crate::Error)> {
        if self.class.replace(jobs[0].class) != Some(jobs[0].class) {
            (self.has_tape, self.failures) = (false, 0);
        }
        let mut done = 0;
        while let left @ 1.. = jobs.len() - done {
            if !self.has_tape {
                let traces = context.replays && left > FEWEST_REPLAYED && self.failures < MOST_FAILURES;
                timings[done] =
                    self.run_traced(context, jobs[done], None, traces).map_err(|error| (done, error))?;
                self.has_tape = traces && self.tracer.finish(timings[done]);
                self.failures += u8::from(traces && !self.has_tape);
                done += 1;
                continue;
            }
            let batch = &jobs[done..][..left.div_ceil(left.div_ceil(batch_len(context.set, jobs[0])))];
            let replayed = self.replay(context, batch).map_err(|error| (done, error))?;
            if 2 * replayed[..batch.len()].iter().flatten().count() < batch.len() {
                (self.has_tape, self.failures) = (false, self.failures + 1);
            }
            for (job, timing) in batch.iter().zip(replayed) {
                timings[done] =
                    timing.map_or_else(|| self.run(context, job, None), Ok).map_err(|error| (done, error))?;
                done += 1;
            }
        }
        Ok(())
    }

    fn run_traced(
        &mut self,
        context: Context,
        job: &Job,
        listing: Option<&mut Listing>,
        traces: bool,
    ) -> Result<Timing> {
        let Context { target, set, source, checks, .. } = context;
        let (class, loan) =
            (set.class(job), Loan { set, jobs: &[job], source, purpose: Purpose::Run { checks } });
        self.set_parameters(loan);
        self.slots.clear();
        self.slots.resize(2 * if class.workers == Workers::All { target.workers } else { 1 }, 0);
        let (declared, mut fields) = (set.fields(class).0, self.staging.lend(loan)?);
        if traces {
            self.tracer.start(declared, &fields);
        }
        let shared = Shared {
            target,
            fields: &mut fields,
            loops: &mut self.loops,
            listing,
            tracer: traces.then_some(&mut self.tracer),
            mix: InstructionMix::default(),
            overlapped: 0,
            branched: false,
            next_register: 0,
        };
        let timing = Tile::run(class.vertex, shared, declared, &self.parameters, &mut self.slots)
            .map_err(|raised| set.error(job, raised.field.map(|field| declared[field].name), raised.fault))?;
        self.staging.end_loan(loan, |_| true);
        Ok(timing)
    }

    fn replay(
        &mut self,
        Context { target, set, source, .. }: Context,
        jobs: &[&Job],
    ) -> Result<[Option<Timing>; BATCH]> {
        let loan = Loan { set, jobs, source, purpose: Purpose::Replay };
        self.set_parameters(loan);
        let batch = Batch {
            len: jobs.len(),
            width: set.bounds(jobs[0]).len(),
            fields: &mut self.staging.lend(loan)?,
            parameters: &self.parameters,
        };
        let timings = self.player.play(self.tracer.tape(), target, &mut self.loops, batch);
        self.staging.end_loan(loan, |lane| timings[lane].is_some());
        Ok(timings)
    }

    fn set_parameters(&mut self, loan: Loan) {
        self.parameters.clear();
        for job in loan.jobs {
            let value = |bound: &Bound| if let Bound::Parameter(value) = *bound { value } else { 0 };
            self.parameters.extend(loan.set.bounds(job).iter().map(value));
        }
    }
}

fn batch_len(set: &Lowered, job: &Job) -> usize {
    let (declared, shapes) = set.fields(set.class(job));
    let (mut all, mut scratch) = (1, 1);
    for (field, shape) in declared.iter().zip(shapes) {
        all += bytes_in(field, shape);
        scratch += if field.role == Role::Scratch { bytes_in(field, shape) } else { 0 };
    }
    (BATCH_BYTES / all).min(BATCH_SCRATCH_BYTES / scratch).clamp(1, BATCH)
}
