//! Operations on overlapping windows.

use popops::{Builder, Mapping, MedianOptions, Outcome, Plan, Result, Select, TopKOptions};
use proptest::prelude::*;
use proptest::sample::select;
use sim::{DType, Program, Target, Tensor};

use super::model::{self, Case};
use super::properties::{data, mapping, seeded};

/// The shape of the windows of `shape`, and the position in it of each of their elements.
fn unfolded(shape: &[usize], windows: &[(usize, usize)]) -> (Vec<usize>, Vec<usize>) {
    let mut counts = Vec::from_iter(
        (0..shape.len()).map(|axis| (shape[axis], shape[axis + 1..].iter().product::<usize>())),
    );
    for &(axis, len) in windows {
        counts[axis].0 -= len - 1;
        counts.push((len, counts[axis].1));
    }
    let deeper = |starts: Vec<usize>, &(len, stride): &(usize, usize)| {
        starts.into_iter().flat_map(|start| (0..len).map(move |step| start + step * stride)).collect()
    };
    (counts.iter().map(|count| count.0).collect(), counts.iter().fold(vec![0], deeper))
}

fn results(b: &mut Builder, x: &Tensor, options: &MedianOptions) -> Result<Vec<(&'static str, Tensor)>> {
    let found = b.quantile("filter", x, &[0.5, 0.9], options)?;
    let best = b.top_k("best", x, 1, &TopKOptions::default())?;
    Ok(vec![("values", found.values), ("indices", found.indices), ("best", best.indices), ("all", x.clone())])
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn windows_give_what_their_copies_would(
        shape in prop::collection::vec(1..13usize, 1..4),
        wanted in prop::collection::vec((0..3usize, 1..5usize), 1..3),
        (dtype, style, kind, tiles) in (select(&DType::ALL[..]), 0..12usize, 0..8usize, 1..30usize),
        select in proptest::option::of(select(vec![Select::Ranks, Select::Bisection, Select::SharedRanks])),
    ) {
        let (mut left, mut windows) = (shape.clone(), Vec::new());
        for (axis, len) in wanted {
            let (axis, len) = (axis % shape.len(), len.min(left[axis % shape.len()]));
            left[axis] -= len - 1;
            windows.push((axis, len));
        }
        let plan = select.filter(|_| dtype != DType::F64).map_or(Plan::Auto, |select| Plan::Median { tiles, select });
        let axes = Some((1..=windows.len() as i64).map(|axis| -axis).collect());
        let options = MedianOptions { axes, plan, ..MedianOptions::default() };
        let image = Case { mapping: mapping(kind, style, &shape, tiles), ..Case::on(tiles, data(dtype, &shape, style, 1, &Target::mk2())) };
        let viewed = image.run(|b, x| results(b, &windows.iter().try_fold(x.clone(), |x, &(axis, len)| x.windows(axis, len))?, &options));
        let (shape, positions) = unfolded(&shape, &windows);
        let copied = Case::on(tiles, model::pick(&image.data, positions, &shape)).run(|b, x| results(b, x, &options));
        assert_eq!(viewed.unwrap().outputs, copied.unwrap().outputs);
    }
}

#[test]
fn a_filter_sends_and_holds_little_more_than_its_image() {
    let image = Case::on(16, data(DType::F32, &[100, 100], 3, 1, &Target::mk2()));
    let options = MedianOptions { axes: Some(vec![2, 3]), ..MedianOptions::default() };
    let filter = |b: &mut Builder, x: &Tensor| {
        Ok(vec![("values", b.median("filter", &x.windows(0, 5)?.windows(1, 5)?, &options)?.values)])
    };
    let Outcome { profile, .. } = image.run(filter).unwrap();
    let moved: u64 =
        profile.execution.steps.iter().filter(|step| step.operation == "filter").map(|step| step.bytes).sum();
    assert!(moved < 2 * 4 * 100 * 100, "{moved}");
    // A copy of each window would take 57,600 bytes a tile.
    assert!(profile.execution.memory.peak_tile_bytes < 40_000, "{:?}", profile.execution.memory.largest);
}

#[test]
fn halos_do_not_wait_for_each_other_across_the_chip() {
    let mut b = Builder::new(&Target::mk2()).unwrap();
    let image = b.input("x", DType::F32, &[224, 224], &Mapping::Linear).unwrap();
    let options = MedianOptions { axes: Some(vec![2, 3]), ..MedianOptions::default() };
    b.median("filter", &image.windows(0, 3).unwrap().windows(1, 3).unwrap(), &options).unwrap();
    let cycles = b.compile(Default::default()).unwrap().estimate().unwrap().execution.cycles;
    // The busiest port takes under 150 cycles.
    assert!(cycles.exchange < 1000, "{cycles:?}");
}

#[test]
fn windows_cannot_be_written() {
    let mut b = Builder::new(&Target::mk2().with_tiles(1)).unwrap();
    let [from, to] =
        [6, 4].map(|len| b.input(&len.to_string(), DType::F32, &[len], &Mapping::Linear).unwrap());
    b.push(Program::copy(&from, &to.windows(0, 2).unwrap().flatten()));
    assert!(b.compile(Default::default()).is_err());
}
