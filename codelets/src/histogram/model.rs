//! A plain host histogram, and the bench runs that compare a vertex with it.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::{Counting, FewLevels};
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
    (data, levels): (HostTensor, &[f32]),
    width: usize,
) -> Result<BenchRun, CheckError> {
    let levels = floats(request.dtype, levels.iter().copied());
    let expected = counts(Counting { uint: true, ..counting(request) }, &data, &levels);
    let mut padded = expected.values::<u32>().unwrap_or_default().to_vec();
    padded.resize(width, 0);
    expect(
        with_levels(request.bench(vertex.clone(), data), &vertex, levels).run()?,
        "counts",
        HostTensor::vector(&padded),
    )
}

/// Gives the levels to a vertex that does not hold them itself.
fn with_levels<V: Vertex + Clone + 'static>(bench: Bench<V>, vertex: &V, levels: HostTensor) -> Bench<V> {
    let reads_levels = vertex.fields().iter().any(|field| field.name() == "levels");
    if reads_levels { bench.tensor("levels", levels) } else { bench }
}

/// For `u32` counts of every bin, padded to whole vectors.
pub(super) fn few_levels(request: &Request, levels: &[f32]) -> FewLevels {
    FewLevels {
        dtype: request.dtype,
        absolute: request.absolute,
        levels: levels.iter().map(|level| level.to_bits()).collect(),
        output: DType::U32,
        width: (levels.len() + 1).next_multiple_of(request.target.lanes(DType::F32)),
        workers: request.target.workers,
    }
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

/// Checks a vertex that holds its levels on zeros with awkward values among them, from none to nothing else.
#[cfg(test)]
pub(super) fn sweep_few_levels<V: Vertex + Clone + 'static>(vertex: impl Fn(FewLevels) -> Option<V>) {
    const INFINITY: f32 = f32::INFINITY;
    let values = [1.0, -0.0, f32::NAN, -1.0, INFINITY, 6e-8, -INFINITY, 2.5, -6e-8, -7.0, 0.9995, 65504.0];
    let level_sets: [&[f32]; 4] =
        [&[1.0], &[6e-8, 2.5, 2.5, 65504.0], &[-1.0, 0.0], &[-INFINITY, -65504.0, -0.0, INFINITY]];
    let odd = sim::Target { workers: 4, data_path_bytes: 16, max_repeat_count: 15, ..sim::Target::mk2() };
    for (target, len) in [(sim::Target::mk2(), 3), (sim::Target::mk2(), 3301), (odd, 9003)] {
        for (form, levels) in (0..4).flat_map(|form| level_sets.map(|levels| (form, levels))) {
            let dtype = if form & 1 == 0 { DType::F16 } else { DType::F32 };
            let request =
                Request { target: target.clone(), absolute: form & 2 != 0, ..Request::new(dtype, len) };
            let levels = floats(dtype, levels.iter().copied());
            let few = few_levels(&request, &levels.floats());
            let Some(vertex) = vertex(few.clone()) else { continue };
            for spacing in [1, 7, 211, 997, 10_000] {
                let value = |at: usize| match (len - at) % spacing {
                    0 => values[at / spacing % values.len()],
                    _ => 0.0,
                };
                let data = floats(dtype, (0..len).map(value));
                let expected = counts(Counting { uint: true, ..counting(&request) }, &data, &levels);
                let run = request.bench(vertex.clone(), data).run().unwrap();
                let found = &run.output::<u32>("counts")[..=levels.len()];
                assert_eq!(Some(found), expected.values::<u32>(), "{few:?} {len} {spacing}");
            }
        }
    }
}
