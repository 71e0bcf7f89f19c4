//! A plain host histogram, and the bench runs that compare a vertex with it.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::Counting;
use crate::entry::{CheckError, Request, expect};

pub(super) fn counting(request: &Request) -> Counting {
    let Request { dtype, absolute, uint, .. } = *request;
    Counting { dtype, absolute, uint, last_level_inclusive: false }
}

/// Runs a vertex with the fields `data`, `levels` and `counts` on levels spread evenly over [-2, 2).
pub(super) fn check<V: Vertex + Clone + 'static>(
    request: &Request,
    vertex: V,
    regions: usize,
) -> Result<BenchRun, CheckError> {
    let levels = floats(request.dtype, even_levels(request, -2.0)?.into_iter());
    if !(1..=request.elements.max(1)).contains(&regions) {
        return Err(CheckError::BadRequest(
            "there must be at least one region, and an element for each".into(),
        ));
    }
    let data = request.data()?;
    let expected = counts(counting(request), &data, &levels);
    let bench = bench(vertex, data, levels, regions).target(&request.target).offset("data", request.offset);
    expect(bench.run()?, "counts", expected)
}

/// The request's number of levels, spread evenly over a width of 4 and rounded to its type.
pub(super) fn even_levels(request: &Request, first: f32) -> Result<Vec<f32>, CheckError> {
    let most_levels = usize::from(u16::MAX) - 1;
    if !(1..=most_levels).contains(&request.levels) {
        return Err(CheckError::BadRequest(format!("a histogram takes 1 to {most_levels} levels")));
    }
    let level = |index| 4.0 * index as f32 / request.levels as f32 + first;
    Ok(floats(request.dtype, (0..request.levels).map(level)).floats())
}

/// Runs a vertex whose `counts` are `u32`, padded to `width`.
pub(super) fn check_padded<V: Vertex + Clone + 'static>(
    request: &Request,
    vertex: V,
    levels: &[f32],
    width: usize,
) -> Result<BenchRun, CheckError> {
    let (data, levels) = (request.data()?, floats(request.dtype, levels.iter().copied()));
    let expected = counts(Counting { uint: true, ..counting(request) }, &data, &levels);
    let mut padded = expected.values::<u32>().unwrap_or_default().to_vec();
    padded.resize(width, 0);
    expect(request.bench(vertex, data).tensor("levels", levels).run()?, "counts", HostTensor::vector(&padded))
}

/// The last region takes the remainder.
fn bench<V: Vertex + Clone + 'static>(
    vertex: V,
    data: HostTensor,
    levels: HostTensor,
    regions: usize,
) -> Bench<V> {
    let mut lens = vec![data.len() / regions; regions];
    lens[regions - 1] += data.len() % regions;
    Bench::new(vertex).regions("data", data, &lens).tensor("levels", levels)
}

fn floats(dtype: DType, values: impl Iterator<Item = f32>) -> HostTensor {
    match dtype {
        DType::F16 => HostTensor::vector(&values.map(f16::from_f32).collect::<Vec<_>>()),
        _ => HostTensor::vector(&values.collect::<Vec<_>>()),
    }
}

fn counts(how: Counting, data: &HostTensor, levels: &HostTensor) -> HostTensor {
    let levels = levels.floats();
    let mut bins = vec![0u32; levels.len() + 1];
    for x in data.floats() {
        let x = if how.absolute { x.abs() } else { x };
        let on_closed_edge = how.last_level_inclusive && Some(&x) == levels.last();
        bins[levels.partition_point(|&level| x.is_nan() || level <= x) - usize::from(on_closed_edge)] += 1;
    }
    if how.uint { HostTensor::vector(&bins) } else { floats(DType::F32, bins.iter().map(|&bin| bin as f32)) }
}

/// Checks every form of a vertex on awkward values, at every misalignment, on two unlike machines.
#[cfg(test)]
pub(super) fn sweep<V: Vertex + Clone + 'static>(
    vertex: impl Fn(Counting, usize, &sim::Target) -> V,
    regions: usize,
) {
    const INFINITY: f32 = f32::INFINITY;
    let values =
        [0.0, -0.0, 1.0, f32::NAN, -1.0, INFINITY, 6e-8, -f32::NAN, -INFINITY, 2.5, -6e-8, -7.0, 0.5];
    let many: Vec<f32> = (-9..9).map(|level| level as f32 / 2.0).collect();
    let level_sets: [&[f32]; 4] =
        [&[-0.0], &[-1.0, 0.0], &[-INFINITY, 0.0, 6e-8, 1.0, 1.0, 2.5, INFINITY], &many];
    let odd = sim::Target { workers: 4, data_path_bytes: 16, max_repeat_count: 15, ..sim::Target::mk2() };
    for (target, lengths) in [(sim::Target::mk2(), &[0, 1, 3, 14, 53][..]), (odd, &[531])] {
        for (form, levels) in (0..16).flat_map(|form| level_sets.map(|levels| (form, levels))) {
            let [half, absolute, uint, last_level_inclusive] = [1, 2, 4, 8].map(|bit| form & bit != 0);
            let dtype = if half { DType::F16 } else { DType::F32 };
            let how = Counting { dtype, absolute, uint, last_level_inclusive };
            let data = |len| floats(dtype, values.into_iter().cycle().take(len));
            let levels = floats(dtype, levels.iter().copied());
            Bench::sweep(
                lengths.iter().copied(),
                |len| {
                    bench(vertex(how, levels.len(), &target), data(len), levels.clone(), regions)
                        .target(&target)
                },
                |len, run| {
                    assert_eq!(run.outputs["counts"], counts(how, &data(len), &levels), "{how:?} {len}")
                },
            )
            .unwrap();
        }
    }
}
