//! Times vertices with no data: each distinct one runs once, on seeded synthetic values.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::strided;
use super::workspace::{Source, Workspace};
use crate::compile::compute_set::Lowered;
use crate::field::{Field, Role};
use crate::random::{self, Distribution};
use crate::tensor::Piece;
use crate::vertex::Timing;
use crate::{DType, Graph, HostTensor, Result};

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
    /// Planners make many small estimates, which should not each analyse the same loops and draw the same values.
    static REUSED: RefCell<(Workspace, FxHashMap<DType, HostTensor>)> = RefCell::default();
}

#[derive(Default)]
pub(crate) struct Estimator {
    known: FxHashMap<Vec<u8>, Timing>,
}

impl Estimator {
    pub(crate) fn time(&mut self, graph: &Graph, set: &Lowered) -> Result<Vec<Timing>> {
        let mut key = Key::default();
        let mut timings = Vec::with_capacity(set.jobs.len());
        for job in &set.jobs {
            key.0.clear();
            set.instance(job).vertex.identify(&mut key);
            let (declared, bounds) = set.fields(job);
            for (_, bound) in declared.iter().zip(bounds).filter(|(field, _)| field.role != Role::Parameter) {
                (bound.len, bound.misalignment, &set.regions[bound.regions.clone()]).hash(&mut key);
                let constants = set
                    .pieces(bound)
                    .iter()
                    .filter(|piece| graph.variables[piece.variable].constant.is_some());
                constants.for_each(|piece| (piece.variable, &piece.block).hash(&mut key));
            }
            timings.push(match self.known.get(&key.0) {
                Some(&timing) => timing,
                None => {
                    let timing = REUSED.with_borrow_mut(|(workspace, samples)| {
                        let samples = RefCell::new(samples);
                        let fill = |field: &Field, pieces: &[Piece], out: &mut [u8]| {
                            synthesise(graph, &mut samples.borrow_mut(), field, pieces, out)
                        };
                        workspace.run(graph.target(), (set, job), Source::Synthetic(&fill), false, None)
                    })?;
                    *self.known.entry(key.0.clone()).or_insert(timing)
                }
            });
        }
        Ok(timings)
    }
}

fn synthesise(
    graph: &Graph,
    samples: &mut FxHashMap<DType, HostTensor>,
    field: &Field,
    pieces: &[Piece],
    out: &mut [u8],
) {
    if field.random {
        let draw =
            || random::tensor(field.dtype, &[SAMPLE_LEN], Distribution::Normal, 0).expect("a small tensor");
        let sample = samples.entry(field.dtype).or_insert_with(draw).bytes();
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
