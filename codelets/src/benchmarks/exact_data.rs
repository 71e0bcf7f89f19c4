//! Data for checking arithmetic kernels: whole numbers so small that no order of adding them rounds.

use sim::random::{self, Distribution};
use sim::{DType, HostTensor, f16};

use crate::entry::{CheckError, Request};

/// The request's number of elements, each from -8 to 8. Each `stream` differs.
pub(super) fn whole_numbers(request: &Request, stream: u64) -> Result<Vec<f32>, CheckError> {
    let seed = request.seed.wrapping_add(stream);
    let words = random::tensor(DType::U32, &[request.elements], Distribution::Uniform, seed)?;
    Ok(words.values::<u32>().unwrap_or_default().iter().map(|word| (word % 17) as f32 - 8.0).collect())
}

/// `values` as the request's type.
pub(super) fn typed(request: &Request, values: &[f32]) -> HostTensor {
    match request.dtype {
        DType::F16 => HostTensor::vector(&values.iter().copied().map(f16::from_f32).collect::<Vec<_>>()),
        _ => HostTensor::vector(values),
    }
}

/// `combine` of each pair of elements, as the request's type.
pub(super) fn pairwise(request: &Request, a: &[f32], b: &[f32], combine: fn(f32, f32) -> f32) -> HostTensor {
    typed(request, &a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect::<Vec<_>>())
}

/// Checks an entry in each type, over lengths, offsets and targets. Returns the slots that a trip of its
/// first repeat takes, if it has one.
#[cfg(test)]
pub(super) fn sweep(entry: &crate::entry::Entry, regions: usize) -> Option<f64> {
    let narrow = sim::Target { workers: 4, data_path_bytes: 16, max_repeat_count: 15, ..sim::Target::mk2() };
    let mut slots = None;
    for target in [narrow, sim::Target::mk2()] {
        for &dtype in entry.dtypes {
            for len in [0, 1, 2, 3, 11, 12, 13, 49, 1000] {
                for offset in 0..target.lanes(dtype) {
                    let request = Request::new(dtype, len * regions);
                    let request = Request { target: target.clone(), offset, regions, ..request };
                    let run = entry.run(&request).unwrap_or_else(|error| panic!("{len} {dtype}: {error}"));
                    slots = run.listing.loops().first().map(sim::LoopListing::slots_per_trip);
                }
            }
        }
    }
    slots
}
