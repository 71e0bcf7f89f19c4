//! Times vertices with no data: each distinct one runs once, on seeded synthetic values.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::staging::Source;
use super::strided;
use super::workspace::{Context, Workspace};
use crate::compile::lowered::{Job, Lowered};
use crate::random::{self, Distribution};
use crate::tensor::Piece;
use crate::timing::vertices::Timing;
use crate::vertex::field::Field;
use crate::{DType, Graph, HostTensor, Result, RunOptions};

/// Synthetic values repeat after this many.
const SAMPLE_LEN: usize = 4096;

/// All the bytes that were hashed, so that different vertices can never be taken for one.
#[derive(Default)]
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("keys are compared whole")
    }
}

thread_local! {
    /// Planners make many small estimates, which should not each draw the same values.
    static REUSED: RefCell<(Workspace, FxHashMap<DType, HostTensor>)> = RefCell::default();
}

pub(crate) struct Estimator {
    known: FxHashMap<Vec<u8>, Timing>,
    options: RunOptions,
}

impl Estimator {
    pub(crate) fn new(options: RunOptions) -> Self {
        Self { known: FxHashMap::default(), options: RunOptions { checks: false, ..options } }
    }

    pub(crate) fn time<'s>(&mut self, graph: &Graph, set: &'s Lowered) -> Result<Vec<Timing>> {
        let constants_in = |bound| {
            set.pieces(bound).iter().filter(|piece| graph.variables[piece.variable].constant.is_some())
        };
        let constants = |job| set.bounds(job).iter().flat_map(constants_in);
        let mut latest: Vec<Option<(&Job, Timing)>> = vec![None; set.classes.len()];
        let time = |job: &'s Job| {
            let latest = &mut latest[job.class];
            if let Some((_, timing)) = latest.filter(|&(other, _)| constants(other).eq(constants(job))) {
                return Ok(timing);
            }
            let mut key = Key::default();
            set.class(job).vertex.identify(&mut key);
            set.fields(set.class(job)).1.hash(&mut key);
            for (field, bound) in set.bounds(job).iter().enumerate() {
                constants_in(bound).for_each(|piece| (field, piece.variable, &piece.block).hash(&mut key));
            }
            let timing = match self.known.entry(key.0) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => *unknown.insert(run(graph, set, job, self.options)?),
            };
            Ok(latest.insert((job, timing)).1)
        };
        set.jobs.iter().map(time).collect()
    }
}

fn run(graph: &Graph, set: &Lowered, job: &Job, options: RunOptions) -> Result<Timing> {
    REUSED.with_borrow_mut(|(workspace, samples)| {
        let (declared, _) = set.fields(set.class(job));
        for &Field { dtype, .. } in declared.iter().filter(|field| field.random && field.role.reads()) {
            let draw =
                || random::tensor(dtype, &[SAMPLE_LEN], Distribution::Normal, 0).expect("a small tensor");
            samples.entry(dtype).or_insert_with(draw);
        }
        let fill =
            |field: &Field, pieces: &[Piece], out: &mut [u8]| synthesise(graph, samples, field, pieces, out);
        let context = Context { target: graph.target(), set, source: Source::Synthetic(&fill), options };
        workspace.run(context, job, None)
    })
}

fn synthesise(
    graph: &Graph,
    samples: &FxHashMap<DType, HostTensor>,
    field: &Field,
    pieces: &[Piece],
    out: &mut [u8],
) {
    if field.random {
        let sample = samples[&field.dtype].bytes();
        out.chunks_mut(sample.len()).for_each(|chunk| chunk.copy_from_slice(&sample[..chunk.len()]));
    } else {
        out.fill(0);
    }
    let size = field.dtype.bytes();
    for piece in pieces {
        if let Some(values) = &graph.variables[piece.variable].constant {
            strided::gather(
                size,
                values.bytes(),
                &piece.block,
                &mut out[(piece.end - piece.block.len()) * size..piece.end * size],
            );
        }
    }
}
