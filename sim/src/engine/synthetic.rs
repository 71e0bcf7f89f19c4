//! Runs one vertex on seeded values, for an estimate or for a spot check.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::staging::Source;
use super::workspace::{Context, Workspace};
use super::{Engine, strided};
use crate::compile::CompiledSet;
use crate::compile::lowered::Lowered;
use crate::graph::Constant;
use crate::random::{self, Distribution};
use crate::tensor::Piece;
use crate::timing::vertices::Timing;
use crate::vertex::field::Field;
use crate::{DType, Fault, Graph, HostTensor, Listing, Result, RunOptions, Vertex};

/// Synthetic values repeat after this many.
const SAMPLE_LEN: usize = 4096;
/// A spot check gives up on a vertex that seeded values keep going for longer than this.
const SPOT_CHECK_INSTRUCTIONS: u64 = 1 << 20;

thread_local! {
    /// Planners make many small estimates, which should not each draw the same values.
    static REUSED: RefCell<(Workspace, FxHashMap<DType, HostTensor>)> = RefCell::default();
}

/// Runs the one vertex of `set`, and shows `inspect` its timing and its fields as it left them.
pub(super) fn run<T>(
    graph: &Graph,
    set: &Lowered,
    options: RunOptions,
    listing: Option<&mut Listing>,
    inspect: impl FnOnce(Timing, &[u8]) -> T,
) -> Result<T> {
    REUSED.with_borrow_mut(|(workspace, samples)| {
        let (declared, _) = set.fields(set.class(&set.calls[0]));
        for &Field { dtype, .. } in declared.iter().filter(|field| field.random && field.role.reads()) {
            let draw =
                || random::tensor(dtype, &[SAMPLE_LEN], Distribution::Normal, 0).expect("a small tensor");
            samples.entry(dtype).or_insert_with(draw);
        }
        let fill =
            |field: &Field, pieces: &[Piece], out: &mut [u8]| synthesise(graph, samples, field, pieces, out);
        let options = RunOptions { checks: false, ..options };
        let context = Context { target: graph.target(), set, source: Source::Synthetic(&fill), options };
        let timing = workspace.run(context, &set.calls[0], listing)?;
        Ok(inspect(timing, workspace.buffers()))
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
    gather(field, pieces, out, |variable| match &graph.variables[variable].constant {
        Some(Constant::Values(values)) => Some(values.bytes()),
        _ => None,
    });
}

/// Copies into `out` those pieces of a field whose variables have `values`.
pub(super) fn gather<'v>(
    field: &Field,
    pieces: &[Piece],
    out: &mut [u8],
    values: impl Fn(usize) -> Option<&'v [u8]>,
) {
    let size = field.dtype.bytes();
    for piece in pieces {
        if let Some(values) = values(piece.variable) {
            strided::gather(
                size,
                values,
                &piece.block,
                &mut out[(piece.end - piece.block.len()) * size..piece.end * size],
            );
        }
    }
}

/// Checks that vertices which were dropped as equal to others behave as those do. Of the sets that have a type of
/// vertex, it takes the first, the second, the fourth and so on.
#[derive(Default)]
pub(super) struct SpotChecks {
    sets_seen: FxHashMap<&'static str, usize>,
}

impl SpotChecks {
    pub(super) fn check(&mut self, engine: &Engine, set: &CompiledSet) -> Result<()> {
        for (name, twins) in set.vertices.twins.iter().filter(|_| engine.options.checks) {
            let seen = self.sets_seen.entry(name).or_default();
            *seen += 1;
            if seen.is_power_of_two() {
                twins.kept.iter().try_for_each(|(kind, twin)| compare(engine, set, *kind, &**twin))?;
            }
        }
        Ok(())
    }
}

fn compare(engine: &Engine, set: &CompiledSet, kind: usize, twin: &dyn Vertex) -> Result<()> {
    let mut alone = Lowered::new(set);
    alone.fill(
        set.wiring.members(|_| true).filter(|member| set.wiring.classes[member.class].kind == kind).take(1),
    );
    let options = RunOptions { max_instructions: SPOT_CHECK_INSTRUCTIONS, ..engine.options };
    let outcome = |set: &Lowered| {
        run(engine.graph(), set, options, None, |timing, fields| (timing.cycles, fields.to_vec()))
    };
    // A vertex that cannot run on seeded values may still run on its own.
    let Ok(kept) = outcome(&alone) else { return Ok(()) };
    alone.stand_in = Some(twin);
    if outcome(&alone).is_ok_and(|dropped| dropped == kept) {
        Ok(())
    } else {
        Err(alone.error(&alone.calls[0], None, Fault::NotAlike))
    }
}
