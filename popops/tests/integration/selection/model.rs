//! A naive host model that shares no code with the operations, and a way to run them beside it.

use std::cmp::Ordering;

use popops::options::Extreme;
use popops::{ArgOptions, Builder, Mapping, MedianOptions, Outcome, Result};
use sim::{HostTensor, RunOptions, Target, Tensor};

/// An input on a machine.
#[derive(Clone, Debug)]
pub struct Case {
    pub target: Target,
    pub mapping: Mapping,
    pub data: HostTensor,
}

impl Case {
    /// `data` mapped linearly over the first `tiles` of a Mk2.
    pub fn on(tiles: usize, data: HostTensor) -> Self {
        Self { target: Target::mk2().with_tiles(tiles), mapping: Mapping::Linear, data }
    }

    /// Runs what `build` adds, and fetches the tensors that it names.
    pub fn run(
        &self,
        build: impl FnOnce(&mut Builder, &Tensor) -> Result<Vec<(&'static str, Tensor)>>,
    ) -> Result<Outcome> {
        let mut b = Builder::new(&self.target)?;
        let input = b.input("x", self.data.dtype(), self.data.shape(), &self.mapping)?;
        for (name, tensor) in build(&mut b, &input)? {
            b.output(name, &tensor);
        }
        b.compile(RunOptions { allow_oversize: true, ..RunOptions::default() })?
            .run(&[("x", self.data.clone())])
    }

    pub fn arg_extreme(&self, options: &ArgOptions) -> Result<Outcome> {
        self.run(|b, x| {
            let found = b.arg_extreme("search", x, options)?;
            Ok(found
                .values
                .map(|values| ("values", values))
                .into_iter()
                .chain([("indices", found.indices)])
                .collect())
        })
    }

    pub fn median(&self, options: &MedianOptions) -> Result<Outcome> {
        self.run(|b, x| {
            let found = b.median("median", x, options)?;
            Ok(vec![("values", found.values), ("indices", found.indices)])
        })
    }
}

/// The row-major positions in each row of a reduction, and the shape of its results.
pub fn rows(shape: &[usize], axes: Option<&[i64]>, keepdims: bool) -> (Vec<Vec<usize>>, Vec<usize>) {
    let rank = shape.len();
    let is_reduced =
        |axis: usize| axes.is_none_or(|axes| axes.iter().any(|at| at.rem_euclid(rank as i64) == axis as i64));
    let result_len = |axis| if is_reduced(axis) { keepdims.then_some(1) } else { Some(shape[axis]) };
    let result: Vec<usize> = (0..rank).filter_map(result_len).collect();
    let mut rows = vec![Vec::new(); result.iter().product()];
    for position in 0..shape.iter().product() {
        let coordinate = |axis: usize| position / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        let row = (0..rank)
            .filter(|&axis| !is_reduced(axis))
            .fold(0, |row, axis| row * shape[axis] + coordinate(axis));
        rows[row].push(position);
    }
    (rows, result)
}

/// `None` if either element is a NaN.
pub fn compare(data: &HostTensor, a: usize, b: usize) -> Option<Ordering> {
    sim::with_element!(data.dtype(), T => {
        let values = data.values::<T>().unwrap();
        values[a].partial_cmp(&values[b])
    })
}

pub fn is_nan(data: &HostTensor, at: usize) -> bool {
    compare(data, at, at).is_none()
}

pub fn extreme_of(data: &HostTensor, row: &[usize], options: &ArgOptions) -> usize {
    let mut order: Vec<usize> = (0..row.len()).collect();
    if options.last_index {
        order.reverse();
    }
    let rank = |&a: &usize, &b: &usize| match options.extreme {
        Extreme::Min => compare(data, row[a], row[b]).unwrap(),
        Extreme::Max => compare(data, row[b], row[a]).unwrap(),
    };
    let nan = order.iter().copied().find(|&at| is_nan(data, row[at]));
    nan.or_else(|| order.into_iter().min_by(rank)).unwrap()
}

pub fn element_of_rank(data: &HostTensor, row: &[usize], rank: usize) -> usize {
    row.iter().position(|&at| is_nan(data, at)).unwrap_or_else(|| {
        let mut order: Vec<usize> = (0..row.len()).collect();
        order.sort_by(|&a, &b| compare(data, row[a], row[b]).unwrap());
        order[rank]
    })
}

/// The elements at `positions`, bit for bit.
pub fn pick(data: &HostTensor, positions: impl IntoIterator<Item = usize>, shape: &[usize]) -> HostTensor {
    sim::with_element!(data.dtype(), T => {
        let values = data.values::<T>().unwrap();
        HostTensor::new(shape, &positions.into_iter().map(|at| values[at]).collect::<Vec<_>>()).unwrap()
    })
}

pub fn indices(outcome: &Outcome) -> Vec<usize> {
    outcome.outputs["indices"].values::<i32>().unwrap().iter().map(|&index| index as usize).collect()
}
