//! What one host thread needs to run vertices.

use super::staging::{Loan, Source, Staging, bytes_in};
use crate::compile::lowered::{Bound, Call, Lowered};
use crate::fault::Raised;
use crate::host::simd::Simd;
use crate::timing::vertices::Timing;
use crate::vertex::launch::{Crew, Launch, Room, Stop};
use crate::{Error, Listing, Result, RunOptions, Target, limits};

/// The most vertices in a batch.
pub(super) const BATCH: usize = 256;
/// A batch's fields should fit the last-level cache, and those that the host gathers or keeps for it the second-level.
const BATCH_BYTES: usize = 8 << 20;
const STAGED_BYTES: usize = 1 << 20;
/// A batch that issues more instructions than this may never end. One vertex finds that out sooner.
const BATCH_INSTRUCTIONS: u64 = 1 << 23;
/// How many values that differ between members a batch keeps: at first, and if that proves too few.
const COLUMNS: [usize; 2] = [64, 1024];
/// How often a batch may be split at a branch before its vertices are run singly.
const MOST_SPLITS: usize = 3;

/// What all the vertices of one step share.
#[derive(Clone, Copy)]
pub(super) struct Context<'c> {
    pub(super) target: &'c Target,
    pub(super) set: &'c Lowered<'c>,
    pub(super) source: Source<'c>,
    pub(super) options: RunOptions,
}

/// What has been learnt about running one class in batches.
#[derive(Clone, Copy, Default)]
struct Lessons {
    class: Option<usize>,
    needs_many_columns: bool,
    runs_singly: bool,
}

/// What a thread reuses from vertex to vertex.
#[derive(Default)]
pub(super) struct Workspace {
    room: Room,
    staging: Staging,
    parameters: Vec<u32>,
    lessons: Lessons,
}

impl Workspace {
    pub(super) fn new(uses_widest_simd: bool) -> Self {
        let mut workspace = Self::default();
        workspace.room.host.simd = Simd::new(uses_widest_simd);
        workspace
    }

    /// Forgets the last step, whose variables and classes are not this one's.
    pub(super) fn start_step(&mut self) {
        self.staging.read_ahead.forget();
        self.lessons = Lessons::default();
    }

    /// The fields of the last vertex that were not lent in place, as it left them.
    pub(super) fn buffers(&self) -> &[u8] {
        self.staging.buffers()
    }

    /// Runs one vertex on its own.
    pub(super) fn run(
        &mut self,
        context: Context,
        call: &Call,
        listing: Option<&mut Listing>,
    ) -> Result<Timing> {
        match self.launch(context, &[call], listing)? {
            Ok(timings) => Ok(timings[0]),
            Err(Stop::Faulted(Raised { field, site, fault })) => {
                let declared = context.set.fields(context.set.class(call)).0;
                Err(context.set.error_at(call, field.map(|field| declared[field].name), site, fault))
            }
            Err(Stop::Diverged(_) | Stop::Evicted) => {
                unreachable!("one vertex goes one way, and holds its values")
            }
        }
    }

    /// Runs vertices of one class, in batches where it can. Stops at the first that faults, and says which.
    pub(super) fn run_class(
        &mut self,
        context: Context,
        calls: &[&Call],
        timings: &mut [Timing],
    ) -> std::result::Result<(), (usize, Error)> {
        if self.lessons.class != Some(calls[0].class) {
            self.lessons = Lessons {
                class: Some(calls[0].class),
                runs_singly: !context.options.replay,
                ..Lessons::default()
            };
        }
        let staged = Loan { set: context.set, calls, source: context.source, checks: false }.staged_bytes();
        let most = (BATCH_BYTES / bytes_of(context.set, calls[0]).max(1))
            .min(STAGED_BYTES / staged.max(1))
            .clamp(1, BATCH);
        let len = calls.len().div_ceil(calls.len().div_ceil(most));
        for start in (0..calls.len()).step_by(len) {
            let mut left = self.run_together(
                context,
                calls,
                Vec::from_iter(start..calls.len().min(start + len)),
                timings,
                0,
            );
            left.sort_unstable();
            for at in left {
                timings[at] = self.run(context, calls[at], None).map_err(|error| (at, error))?;
            }
        }
        Ok(())
    }

    /// Tries `members` of `calls` as one batch. Gives those that are left to run singly, which also finds any fault.
    fn run_together(
        &mut self,
        context: Context,
        calls: &[&Call],
        members: Vec<usize>,
        timings: &mut [Timing],
        splits: usize,
    ) -> Vec<usize> {
        if members.len() == 1 || self.lessons.runs_singly {
            return members;
        }
        match self.launch(context, &Vec::from_iter(members.iter().map(|&at| calls[at])), None) {
            Ok(Ok(each)) => {
                members.into_iter().zip(each).for_each(|(at, timing)| timings[at] = timing);
                Vec::new()
            }
            Ok(Err(Stop::Evicted)) if !self.lessons.needs_many_columns => {
                self.lessons.needs_many_columns = true;
                self.run_together(context, calls, members, timings, splits)
            }
            Ok(Err(Stop::Diverged(taken))) if splits < MOST_SPLITS => {
                let way = |takes: bool| {
                    (0..members.len())
                        .filter(|member| taken.binary_search(member).is_ok() == takes)
                        .map(|member| members[member])
                        .collect()
                };
                [way(true), way(false)]
                    .into_iter()
                    .flat_map(|part| self.run_together(context, calls, part, timings, splits + 1))
                    .collect()
            }
            _ => {
                self.lessons.runs_singly = true;
                members
            }
        }
    }

    fn launch(
        &mut self,
        context: Context,
        calls: &[&Call],
        listing: Option<&mut Listing>,
    ) -> Result<std::result::Result<Vec<Timing>, Stop>> {
        let Context { target, set, source, options } = context;
        tracing::trace!(members = calls.len(), "batch");
        let (class, loan) = (set.class(calls[0]), Loan { set, calls, source, checks: options.checks });
        let value = |bound: &Bound| if let Bound::Parameter(value) = *bound { value } else { 0 };
        self.parameters.clear();
        self.parameters.extend(calls.iter().flat_map(|call| set.bounds(call)).map(value));
        let allowed = options
            .max_instructions
            .saturating_add(limits::INSTRUCTIONS_A_BYTE * bytes_of(set, calls[0]) as u64);
        let most_instructions = if calls.len() == 1 { allowed } else { allowed.min(BATCH_INSTRUCTIONS) };
        let launch = Launch { most_instructions, is_plain: !options.replay, ..set.launch(target, class) };
        let columns = COLUMNS[usize::from(self.lessons.needs_many_columns)];
        let crew = Crew {
            len: calls.len(),
            fields: self.staging.lend(loan)?,
            parameters: &self.parameters,
            columns,
        };
        let outcome = launch.run(crew, &mut self.room, listing);
        if outcome.is_ok() {
            self.staging.end_loan(loan);
        }
        Ok(outcome)
    }
}

fn bytes_of(set: &Lowered, call: &Call) -> usize {
    let (declared, shapes) = set.fields(set.class(call));
    declared.iter().zip(shapes).map(|(field, shape)| bytes_in(field, shape)).sum()
}
