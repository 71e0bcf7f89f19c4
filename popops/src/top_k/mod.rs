//! Top-k: its meaning, its step of a workload, PopLibs' plan, our own, and the search among them.

mod bitonic;
mod lists;
mod search;
mod step;
mod threshold;

use codelets::top_k::Ranking;
use sim::{DType, Graph, Tensor};

use lists::Listing;
pub use step::TopK;

use crate::argmax::ExtremeJob;
use crate::median::baseline::sort::Pairs;
use crate::ops::axes::{Reduction, resolve};
use crate::ops::check_arithmetic;
use crate::options::{Arithmetic, Extreme};
use crate::parts::compares_floats;
use crate::parts::halves::{ByRows, build_halves};
use crate::parts::placement::Placement;
use crate::planner::{Buildable, Sketch, unsuitable};
use crate::{Builder, Error, Mapping, Plan, Result};

/// What [`Builder::top_k`] keeps. The default is the largest along the last axis.
#[derive(Clone, Debug)]
pub struct TopKOptions {
    /// The axis to select along, negative from the end.
    pub axis: i64,
    /// Whether to keep the smallest.
    pub smallest: bool,
    /// Which instructions compare.
    pub arithmetic: Arithmetic,
    /// How the work is done.
    pub plan: Plan,
}

impl Default for TopKOptions {
    fn default() -> Self {
        Self { axis: -1, smallest: false, arithmetic: Arithmetic::default(), plan: Plan::Auto }
    }
}

/// The results of [`Builder::top_k`], which have the input's shape but for K positions on its axis.
#[derive(Clone, Debug)]
pub struct TopKs {
    /// The elements, best first.
    pub values: Tensor,
    /// Each one's `i32` index along the axis.
    pub indices: Tensor,
}

struct TopKJob {
    /// A view of shape `[rows, columns]`, neither of them 0.
    rows: Tensor,
    /// From 1 to the columns.
    k: usize,
    ranking: Ranking,
    arithmetic: Arithmetic,
}

/// The axis, counted from the start, and the results' shape.
fn result_shape(shape: &[usize], axis: i64, k: usize) -> Result<(usize, Vec<usize>)> {
    let (axis, mut shape) = (resolve(axis, shape.len())?, shape.to_vec());
    match std::mem::replace(&mut shape[axis], k) {
        len if len < k => Err(Error::TooFewToKeep { k, axis, len }),
        _ => Ok((axis, shape)),
    }
}

impl Builder {
    /// Keeps the `k` largest or smallest elements along an axis, best first. Equal elements come in index order,
    /// NaN is larger than every number, and -0 equals +0.
    pub fn top_k(&mut self, name: &str, input: &Tensor, k: usize, options: &TopKOptions) -> Result<TopKs> {
        let &TopKOptions { axis, smallest, arithmetic, ref plan } = options;
        self.graph().check_owns(input)?;
        check_arithmetic(input, arithmetic)?;
        let (dtype, (axis, shape)) = (input.dtype(), result_shape(input.shape(), axis, k)?);
        if shape.contains(&0) {
            let mut empty = |dtype| self.variable(name, dtype, &shape, &Mapping::Linear);
            return Ok(TopKs { values: empty(dtype)?, indices: empty(DType::I32)? });
        }
        let reduction = Reduction::new(input.shape(), Some(&[axis as i64]))?;
        let what = reduction.describe(&format!("{} {k}", if smallest { "smallest" } else { "top" }), input);
        let rows = reduction.rows(input)?;
        // An argmin takes a NaN for the least, so it is no top-k of floats. And f64 has no quick argmax.
        let is_extreme = k == 1 && !(smallest && dtype.is_float()) && dtype != DType::F64;
        let kept = if is_extreme && matches!(plan, Plan::Auto | Plan::Extreme { .. }) {
            let extreme = if smallest { Extreme::Min } else { Extreme::Max };
            let job = ExtremeJob { rows, extreme, last_index: false, wants_values: true, arithmetic };
            let picked = self.planned(name, what, &job, plan)?;
            Pairs { keys: picked.values.expect("values were wanted"), indices: picked.indices }
        } else {
            let ranking = Ranking { dtype, smallest, on_floats: compares_floats(input, arithmetic) };
            self.planned(name, what, &TopKJob { rows, k, ranking, arithmetic }, plan)?
        };
        let last = shape.len() - 1;
        let (by_rows, axes) = (
            [reduction.result_shape(false), vec![k]].concat(),
            Vec::from_iter((0..axis).chain([last]).chain(axis..last)),
        );
        let Pairs { keys, indices } = kept.view(|kept| Ok(kept.reshape(&by_rows)?.transpose(&axes)?))?;
        Ok(TopKs { values: keys, indices })
    }
}

impl Buildable for TopKJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        Placement::of(graph, &self.rows)
    }

    fn settings(&self) -> String {
        let Self { rows: _, k, ranking, arithmetic } = self;
        format!("{k} {ranking:?} {arithmetic:?}")
    }

    fn row_len(&self) -> usize {
        self.rows.shape()[1]
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Pairs> {
        match *plan {
            Plan::TopK { tiles, block, by_row } => {
                self.select_and_merge(sketch, placement, &self.rows, None, Listing { tiles, block, by_row })
            }
            Plan::TopKRounds { tiles, bits, fan_in } => {
                self.by_threshold(sketch, placement, tiles, bits, fan_in)
            }
            Plan::Split { at, ref first, ref rest } => {
                let [first, rest] = build_halves(self.halves(at)?, [first, rest], sketch)?;
                let joined = |both: [Tensor; 2]| Tensor::concat(&both.map(|half| half.flatten()), 0);
                Ok(Pairs {
                    keys: joined([first.keys, rest.keys])?,
                    indices: joined([first.indices, rest.indices])?,
                })
            }
            _ => unsuitable("a top-k takes a `TopK`, `TopKRounds` or `Split` plan"),
        }
    }
}

impl ByRows for TopKJob {
    fn on_rows(&self, rows: Tensor) -> Self {
        Self { rows, ..*self }
    }
}
