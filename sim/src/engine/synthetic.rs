//! Runs one vertex on seeded values, for an estimate or for a spot check.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::staging::Source;
use super::workspace::{Context, Workspace};
use super::{Engine, strided};
use crate::compile::CompiledSet;
use crate::compile::lowered::Lowered;
use crate::random::{self, Distribution};
use crate::tensor::Piece;
use crate::timing::vertices::Timing;
use crate::vertex::field::Field;
use crate::{DType, Fault, Graph, HostTensor, Listing, Result, RunOptions};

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
    gather(field, pieces, out, |variable| graph.variables[variable].constant.as_ref().map(HostTensor::bytes));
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

/// Checks, once for each type of vertex, that one which was dropped as equal to another behaves as that does.
#[derive(Default)]
pub(super) struct SpotChecks {
    done: FxHashSet<&'static str>,
}

impl SpotChecks {
    pub(super) fn check(&mut self, engine: &Engine, set: &CompiledSet) -> Result<()> {
        let Some((kind, twin)) = &set.vertices.twin else { return Ok(()) };
        if !engine.options.checks || !self.done.insert(twin.name()) {
            return Ok(());
        }
        let mut alone = Lowered::new(set);
        alone.fill(
            set.wiring
                .members(|_| true)
                .filter(|member| set.wiring.classes[member.class].kind == *kind)
                .take(1),
        );
        let options = RunOptions { max_instructions: SPOT_CHECK_INSTRUCTIONS, ..engine.options };
        let outcome = |set: &Lowered| {
            run(engine.graph(), set, options, None, |timing, fields| (timing.cycles, fields.to_vec()))
        };
        // A vertex that cannot run on seeded values may still run on its own.
        let Ok(kept) = outcome(&alone) else { return Ok(()) };
        alone.stand_in = Some(&**twin);
        if outcome(&alone).is_ok_and(|dropped| dropped == kept) {
            Ok(())
        } else {
            Err(alone.error(&alone.calls[0], None, Fault::NotAlike))
        }
    }
}
