//! The median as PopART builds it: sort a copy of each row with its indices, and slice out the middle.

pub(crate) mod sort;

use codelets::basic::CastHalves;
use sim::{DType, Graph, Program, Tensor};

use super::MedianJob;
use crate::Result;
use crate::options::Arithmetic;
use crate::parts::table::Picked;
use crate::planner::Baseline;
use crate::views::{ConnectViews, Views};
use sort::{Pairs, iota, sort};

impl Baseline for MedianJob {
    type Output = Picked;

    fn input(&self) -> &Tensor {
        &self.rows
    }

    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Picked> {
        let (dtype, rows, columns) = (self.rows.dtype(), self.rows.shape()[0], self.rows.shape()[1]);
        let input = Pairs { keys: self.rows.clone(), indices: iota(graph, rows, columns)? };
        let copy = Pairs {
            keys: graph.add_like("keys", dtype, &self.rows)?,
            indices: graph.add_like("indices", DType::I32, &self.rows)?,
        };
        program.push(input.copy_to(&copy).named("copy and number"));

        let mut sorted = copy.clone();
        if dtype == DType::F16 {
            sorted.keys = cast(graph, program, &sorted.keys, DType::F32)?;
        }
        sorted = sort(graph, program, &sorted, self.arithmetic == Arithmetic::Uint)?;
        if dtype == DType::F16 {
            sorted.keys = cast(graph, program, &sorted.keys, dtype)?;
        }
        program.push(sorted.copy_to(&copy).named("copy back"));

        let middle = copy.view(|matrix| {
            let picked = self
                .ranks
                .iter()
                .map(|&rank| matrix.index(1, rank))
                .collect::<std::result::Result<Vec<_>, _>>()?;
            Ok(Tensor::concat(&picked, 0)?.reshape(&[picked.len(), rows])?.transpose(&[1, 0])?.flatten())
        })?;
        Ok(Picked { values: Some(middle.keys), indices: middle.indices })
    }
}

/// Casts a view of a whole variable where it lies.
pub(crate) fn cast(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    from: &Tensor,
    dtype: DType,
) -> Result<Tensor> {
    let to = graph.add_like(format!("{dtype} keys"), dtype, from)?;
    let set = graph.add_compute_set(format!("cast to {dtype}"));
    let ((_, sources), (tiles, results)) = (Views::of_shares(graph, from)?, Views::of_shares(graph, &to)?);
    graph
        .add_each(set, tiles.iter().zip(results.lens().map(|len| CastHalves::to(dtype, len))))
        .connect_views("from", &sources)
        .connect_views("to", &results);
    program.push(Program::Execute(set));
    Ok(to)
}
