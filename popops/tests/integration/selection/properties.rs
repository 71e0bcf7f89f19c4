//! Random cases against the naive model, under both plans.

use std::cmp::Ordering;

use popops::options::{Arithmetic, Extreme};
use popops::{ArgOptions, Mapping, MedianOptions, Outcome, Plan, Region, Result};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use sim::random::{self, Distribution};
use sim::{DType, HostTensor, Target, f16};

use super::model::{self, Case};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

fn targets() -> impl Strategy<Value = Target> {
    let tiles = select(&[1, 2, 3, 4, 7, 16, 61, 200, 1472][..]);
    let odd = (1..10usize, select(&[8, 16, 64][..]), 1..3usize, select(&[15, 4095][..]));
    (tiles, proptest::option::weighted(0.4, odd)).prop_map(|(tiles, odd)| {
        let plain = Target::mk2().with_tiles(tiles);
        let Some((workers, data_path_bytes, chips, max_repeat_count)) = odd else { return plain };
        Target { workers, data_path_bytes, chips, max_repeat_count, ..plain }
    })
}

fn shapes(longest: usize) -> impl Strategy<Value = Vec<usize>> {
    prop_oneof![
        4 => prop::collection::vec(1..6usize, 0..=5),
        2 => (1..8usize, 1..400usize).prop_map(|(a, b)| vec![a, b]),
        2 => (1..200usize, 1..12usize, 1..4usize).prop_map(|(a, b, c)| vec![a, b, c]),
        1 => (1..longest).prop_map(|len| vec![len]),
    ]
}

pub fn mapping(kind: usize, seed: usize, shape: &[usize], tiles: usize) -> Mapping {
    let len: usize = shape.iter().product();
    match kind {
        0 => Mapping::Transposed,
        1 => {
            let mut axes: Vec<usize> = (0..shape.len()).collect();
            axes.sort_by_key(|axis| (axis + 1) * (seed + 1) % 11);
            Mapping::Permuted(axes)
        }
        2 => Mapping::Tile(seed % tiles),
        3 => Mapping::Cyclic(1 + seed % 9),
        4 => {
            let step = 1 + seed % len.div_ceil(3);
            let region = |start: usize| Region {
                tile: (seed + start) % tiles.min(5),
                start,
                end: len.min(start + step),
            };
            Mapping::Regions((0..len).step_by(step).map(region).collect())
        }
        5 => Mapping::Best,
        _ => Mapping::Linear,
    }
}

/// Values that tie, both ends of the type, and last of all the NaNs: quiet, negative and signalling.
fn specials(dtype: DType) -> HostTensor {
    let words = [0, i32::MAX - 1, -1, 7, i32::MIN, i32::MAX];
    let pairs = [0, 1 << 31, -1, (1 << 32) + 1, 1 << 32, i64::MIN, i64::MAX];
    let halves = [0, 0x8000, 1, 0xbc00, 0x7c00, 0xfc00, 0x7e00, 0xfe01, 0x7c01];
    let floats =
        [0, 1 << 31, 1, 0xbf80_0000, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0xffc0_0001, 0x7f80_0001];
    match dtype {
        DType::F16 => HostTensor::vector(&halves.map(f16::from_bits)),
        DType::F32 => HostTensor::vector(&floats.map(f32::from_bits)),
        DType::F64 => {
            // No f32 tells the first six apart from zero or from each other.
            let close = [0.0, -0.0, 1e-60, 1e-60f64.next_up(), -1e-60, -1e-60f64.next_up(), f64::INFINITY];
            let nans = [0xfff0_0000 << 32, 0x7ff8_0000 << 32, u64::MAX, (0x7ff0_0000 << 32) + 1];
            HostTensor::vector(&[&close[..], &nans.map(f64::from_bits)].concat())
        }
        DType::I32 => HostTensor::vector(&words),
        DType::U32 => HostTensor::vector(&words.map(|word| word as u32)),
        DType::I64 => HostTensor::vector(&pairs),
        DType::U64 => HostTensor::vector(&pairs.map(|pair| pair as u64)),
    }
}

/// Random values, heavy ties or one value, with a few specials where the shares of tiles and workers end.
pub fn data(dtype: DType, shape: &[usize], style: usize, seed: u64, target: &Target) -> HostTensor {
    let len: usize = shape.iter().product();
    let plain = random::tensor(dtype, shape, Distribution::Normal, seed).unwrap();
    let draws = random::tensor(DType::U32, &[len + 16], Distribution::Uniform, seed).unwrap();
    let mut draws = draws.values::<u32>().unwrap().iter().map(|&draw| draw as usize);
    let mut below = |limit: usize| draws.next().unwrap() % limit;
    let (specials, size) = (specials(dtype), dtype.bytes());
    HostTensor::build(dtype, shape, |bytes| {
        bytes.copy_from_slice(plain.bytes());
        let mut put = |at: usize, special: usize| {
            bytes[at * size..][..size].copy_from_slice(&specials.bytes()[special * size..][..size]);
        };
        match style % 4 {
            0 => (0..len).for_each(|at| put(at, below(6))),
            1 => (0..len).for_each(|at| put(at, below(2))),
            2 => (0..len).for_each(|at| put(at, seed as usize % specials.len())),
            _ => {}
        }
        let tiles = len.div_ceil(len.div_ceil(target.total_tiles()).max(32 * target.workers));
        for _ in 0..style / 4 * 2 {
            let edge = below(tiles + 1) * len / tiles + 32 * below(3);
            put(edge.saturating_sub(below(2)).min(len - 1), below(specials.len()));
        }
    })
    .unwrap()
}

pub fn cases(longest: usize) -> impl Strategy<Value = Case> {
    (targets(), shapes(longest), select(&DType::ALL[..]), 0..8usize, 0..12usize, 0..1u64 << 20).prop_map(
        |(target, shape, dtype, kind, style, seed)| Case {
            mapping: mapping(kind, seed as usize, &shape, target.total_tiles()),
            data: data(dtype, &shape, style, seed, &target),
            target,
        },
    )
}

fn plans() -> impl Strategy<Value = Plan> {
    select(vec![Plan::Auto, Plan::Poplibs])
}

/// `mode`, unless the type does not allow it.
pub fn allowed(mode: Arithmetic, case: &Case) -> Arithmetic {
    if mode == Arithmetic::Float && !case.data.dtype().has_float_instructions() {
        Arithmetic::Exact
    } else {
        mode
    }
}

/// The axes whose bits are set, out of order and some of them negative. Bit 5 means all.
fn some_axes(bits: usize, rank: usize) -> Option<Vec<i64>> {
    let named = |axis: usize| axis as i64 - if axis.is_multiple_of(2) { rank as i64 } else { 0 };
    (bits < 32).then(|| (0..rank).rev().filter(|axis| bits >> axis & 1 == 1).map(named).collect())
}

fn assert_values_match(case: &Case, outcome: &Outcome, rows: &[Vec<usize>], shape: &[usize]) {
    let positions = rows.iter().zip(model::indices(outcome)).map(|(row, index)| row[index]);
    assert_eq!(outcome.outputs["values"], model::pick(&case.data, positions, shape));
}

pub fn check_extreme(case: &Case, options: &ArgOptions) -> Result<()> {
    let axes = options.axis.as_ref().map(std::slice::from_ref);
    let (rows, shape) = model::rows(case.data.shape(), axes, options.keepdims);
    let outcome = case.arg_extreme(options)?;
    let expected: Vec<_> = rows.iter().map(|row| model::extreme_of(&case.data, row, options)).collect();
    assert_eq!((outcome.outputs["indices"].shape(), model::indices(&outcome)), (&shape[..], expected));
    assert_eq!(outcome.outputs.contains_key("values"), options.values);
    if options.values {
        assert_values_match(case, &outcome, &rows, &shape);
    }
    Ok(())
}

pub fn check_median(case: &Case, options: &MedianOptions) -> Result<()> {
    check_ranks(case, &case.median(options)?, &[0.5], options);
    Ok(())
}

pub fn check_quantiles(case: &Case, q: &[f64], options: &MedianOptions) -> Result<()> {
    let outcome = case.run(|b, x| {
        let found = b.quantile("quantile", x, q, options)?;
        Ok(vec![("values", found.values), ("indices", found.indices)])
    })?;
    check_ranks(case, &outcome, q, options);
    Ok(())
}

fn check_ranks(case: &Case, outcome: &Outcome, q: &[f64], options: &MedianOptions) {
    let (rows, mut shape) = model::rows(case.data.shape(), options.axes.as_deref(), options.keepdims);
    if q.len() > 1 {
        shape.insert(0, q.len());
    }
    let is_stable = outcome.profile.operations[0].plan != Plan::Poplibs.to_ron();
    assert_eq!(outcome.outputs["indices"].shape(), shape);
    let wanted = q.iter().flat_map(|q| rows.iter().map(move |row| (q, row)));
    for ((q, row), found) in wanted.zip(model::indices(outcome)) {
        let expected = model::element_of_rank(&case.data, row, (q * (row.len() - 1) as f64).floor() as usize);
        let ties = model::compare(&case.data, row[found], row[expected]) == Some(Ordering::Equal);
        assert!(found == expected || (ties && !is_stable), "index {found}, not {expected}");
    }
    assert_values_match(case, outcome, &vec![rows; q.len()].concat(), &shape);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn extremes_match_the_model(
        case in cases(60_000),
        (extreme, mode, plan) in (select(Extreme::ALL), select(Arithmetic::ALL), plans()),
        (axis, [keepdims, last_index, values]) in (0..60i64, any::<[bool; 3]>()),
    ) {
        let rank = case.data.shape().len() as i64;
        let axis = (rank > 0 && axis >= 10).then(|| axis % (2 * rank) - rank);
        let arithmetic = allowed(mode, &case);
        check_extreme(&case, &ArgOptions { extreme, axis, keepdims, last_index, values, arithmetic, plan }).unwrap();
    }

    #[test]
    fn gradients_match_the_model(case in cases(20_000), axes in 0..36usize, keepdims: bool, seed in 0..1000usize) {
        let (dtype, input_shape) = (case.data.dtype(), case.data.shape());
        let axes = some_axes(axes, input_shape.len());
        let (rows, shape) = model::rows(input_shape, axes.as_deref(), keepdims);
        // Some saved indices lie before their row, and some after it.
        let saved = |row: usize| ((seed + row * 7919) % (rows[0].len() + 2)) as i32 - 1;
        let saved = HostTensor::new(&shape, &(0..rows.len()).map(saved).collect::<Vec<_>>()).unwrap();
        let upstream = model::pick(&case.data, 0..rows.len(), &shape);
        let expected = HostTensor::build(dtype, input_shape, |bytes| {
            bytes.fill(0);
            let values = upstream.bytes().chunks(dtype.bytes());
            for ((row, &index), value) in rows.iter().zip(saved.values::<i32>().unwrap()).zip(values) {
                if let Some(at) = row.get(index as usize) {
                    bytes[at * value.len()..][..value.len()].copy_from_slice(value);
                }
            }
        });
        let outcome = case.run(|b, x| {
            let indices = b.graph().add_constant("saved", saved)?;
            b.graph().set_tile_mapping(&indices, 0)?;
            let upstream = x.range(0..rows.len())?.reshape(&shape)?;
            Ok(vec![("grad", b.median_grad("grad", input_shape, axes.as_deref(), &indices, &upstream)?)])
        });
        assert_eq!(outcome.unwrap().outputs["grad"], expected.unwrap());
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn medians_match_the_model(
        case in cases(2000),
        (axes, keepdims, mode, plan) in (0..40usize, any::<bool>(), select(Arithmetic::ALL), plans()),
    ) {
        let axes = some_axes(axes, case.data.shape().len());
        check_median(&case, &MedianOptions { axes, keepdims, arithmetic: allowed(mode, &case), plan }).unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn quantiles_match_the_model(
        case in cases(2000),
        q in prop::collection::vec(prop_oneof![0.0..1.0, select(&[0.0, 0.999, 1.0][..])], 1..5),
        (axes, keepdims, mode, plan) in (0..40usize, any::<bool>(), select(Arithmetic::ALL), plans()),
    ) {
        let axes = some_axes(axes, case.data.shape().len());
        check_quantiles(&case, &q, &MedianOptions { axes, keepdims, arithmetic: allowed(mode, &case), plan }).unwrap();
    }
}

#[test]
fn every_plan_finds_every_rank() {
    use popops::{Layout, Select::*};
    let within = [Network, Ranks, Bisection, SharedRanks, SharedBisection]
        .map(|select| Plan::Median { tiles: 2, select });
    let rounds = |bits| Plan::MedianRounds { layout: Layout::Spread { tiles: 15 }, bits, fan_in: 2 };
    for plan in within.into_iter().chain([
        rounds(1),
        rounds(3),
        rounds(8),
        Plan::MedianRanks { tiles: 15, fan_in: 2 },
    ]) {
        for (dtype, len, style) in
            [(DType::F16, 8, 0), (DType::F32, 9, 7), (DType::U32, 5, 3), (DType::I32, 2, 0)]
        {
            let case = Case::on(15, data(dtype, &[5, len], style, 1, &Target::mk2()));
            let q = Vec::from_iter((0..len).map(|rank| ((rank as f64 + 0.5) / (len - 1) as f64).min(1.0)));
            let options =
                MedianOptions { axes: Some(vec![1]), plan: plan.clone(), ..MedianOptions::default() };
            check_quantiles(&case, &q, &options).unwrap();
        }
    }
}

#[test]
fn every_short_row_length_has_the_right_median() {
    for (columns, plan) in (1..=70).flat_map(|columns| [(columns, Plan::Auto), (columns, Plan::Poplibs)]) {
        let case = Case::on(3, data(DType::F32, &[5, columns], 3, columns as u64, &Target::mk2()));
        check_median(&case, &MedianOptions { axes: Some(vec![1]), plan, ..MedianOptions::default() })
            .unwrap();
    }
}

#[test]
fn long_rows_have_the_right_median() {
    for (dtype, tiles, style) in [(DType::F16, 1472, 3), (DType::F32, 5, 11), (DType::I64, 64, 0)] {
        let case = Case::on(tiles, data(dtype, &[20_011], style, 1, &Target::mk2()));
        for plan in [Plan::Auto, Plan::Poplibs] {
            check_median(&case, &MedianOptions { plan, ..MedianOptions::default() }).unwrap();
        }
    }
}

#[test]
fn a_nan_is_found_wherever_it_lies() {
    // Row `r` has NaNs in column `r` and in the last column.
    let matrix = |len: usize| {
        let value =
            |at: usize| if [at / len, len - 1].contains(&(at % len)) { f32::NAN } else { (at % 13) as f32 };
        Case::on(7, HostTensor::new(&[len, len], &(0..len * len).map(value).collect::<Vec<_>>()).unwrap())
    };
    for (plan, &arithmetic) in
        Arithmetic::ALL.iter().flat_map(|mode| [(Plan::Auto, mode), (Plan::Poplibs, mode)])
    {
        let options = ArgOptions {
            axis: Some(1),
            values: true,
            arithmetic,
            plan: plan.clone(),
            ..ArgOptions::default()
        };
        check_extreme(&matrix(200), &options).unwrap();
        check_median(&matrix(37), &MedianOptions { axes: Some(vec![1]), keepdims: false, arithmetic, plan })
            .unwrap();
    }
}
