//! Rows of counts: the shape that the column sums take, and made-up ones to check vertices with.

use sim::prelude::*;
use sim::random::{self, Distribution};
use sim::{BenchRun, HostTensor, Loadable};

use crate::entry::{CheckError, Request, expect};

/// Where the rows are in a column sum's `matrix` field. They are as wide as its `sums` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    /// How many there are: at least one, and no more than one hardware repeat takes.
    pub count: usize,
    /// Elements from the start of one to the start of the next.
    pub pitch: usize,
}

impl Rows {
    pub(super) fn fields(dtype: DType) -> Vec<Field> {
        vec![Field::input("matrix", dtype), Field::output("sums", dtype)]
    }

    /// Sums the columns, after `set_up` has charged for a row of the width that it is given.
    pub(super) fn sum<T: Loadable + sim::Element>(
        self,
        tile: &mut Tile,
        set_up: impl Fn(&mut Worker, usize) + Sync,
    ) {
        let (matrix, sums) = (tile.input::<T>("matrix"), tile.output::<T>("sums"));
        tile.each_worker(|w| {
            set_up(w, sums.len());
            let sums = w.claim(sums);
            w.sum_rows(matrix, self.count, self.pitch, sums);
        });
    }
}

/// Counts that are small enough for any column of them to sum exactly in `f32`.
pub(super) fn seeded_counts(request: &Request) -> Result<Vec<u32>, CheckError> {
    let words = random::tensor(DType::U32, &[request.elements], Distribution::Uniform, request.seed)?;
    let bound = ((1 << 23) / words.len().max(1)).max(2) as u32;
    Ok(words.values::<u32>().into_iter().flatten().map(|word| word % bound).collect())
}

pub(super) fn counts_as(dtype: DType, counts: &[u32]) -> HostTensor {
    match dtype {
        DType::F32 => HostTensor::vector(&counts.iter().map(|&count| count as f32).collect::<Vec<_>>()),
        DType::I32 => HostTensor::vector(&counts.iter().map(|&count| count as i32).collect::<Vec<_>>()),
        _ => HostTensor::vector(counts),
    }
}

pub(super) fn column_sums(counts: &[u32], width: usize) -> Vec<u32> {
    (0..width).map(|column| counts[column..].iter().step_by(width).sum()).collect()
}

/// Runs a column sum on a matrix `width` wide.
pub(super) fn check<V: Vertex + Clone + 'static>(
    request: &Request,
    width: usize,
    vertex: impl Fn(Rows) -> V,
) -> Result<BenchRun, CheckError> {
    if request.elements == 0 || !request.elements.is_multiple_of(width) {
        return Err(CheckError::BadRequest(format!(
            "the elements must make one or more whole rows of {width}"
        )));
    }
    let counts = seeded_counts(request)?;
    let bench = Bench::new(vertex(Rows { count: counts.len() / width, pitch: width }))
        .target(&request.target)
        .tensor("matrix", counts_as(request.dtype, &counts))
        .offset("matrix", request.offset)
        .output("sums", width);
    expect(bench.run()?, "sums", counts_as(request.dtype, &column_sums(&counts, width)))
}

/// Runs an entry's own check in each of its types, over some heights and the given widths, aligned or not.
#[cfg(test)]
pub(super) fn sweep(entry: &crate::entry::Entry, widths: &[usize]) {
    for (&dtype, &width) in
        entry.dtypes.iter().flat_map(|dtype| widths.iter().map(move |width| (dtype, width)))
    {
        for (rows, offset) in [1, 2, 7, 12, 13, 100].into_iter().flat_map(|rows| [(rows, 0), (rows, 1)]) {
            entry.run(&Request { levels: width, offset, ..Request::new(dtype, rows * width) }).unwrap();
        }
    }
}
