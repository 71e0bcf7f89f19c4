//! Top-k against a plain stable sort.

use popops::options::Arithmetic;
use popops::{Error, Outcome, Plan, Result, TopKOptions};
use proptest::prelude::*;
use proptest::sample::select;
use sim::{DType, HostTensor, Target};

use super::model::{self, Case};
use super::properties::{allowed, cases, data, seeded};

fn run(case: &Case, k: usize, options: &TopKOptions) -> Result<Outcome> {
    case.run(|b, x| {
        let kept = b.top_k("top", x, k, options)?;
        Ok(vec![("values", kept.values), ("indices", kept.indices)])
    })
}

fn check(case: &Case, k: usize, options: &TopKOptions) -> Result<()> {
    let (data, mut shape) = (&case.data, case.data.shape().to_vec());
    let (axis, (rows, _)) = (
        options.axis.rem_euclid(shape.len() as i64) as usize,
        model::rows(&shape, Some(&[options.axis]), false),
    );
    shape[axis] = k;
    let (outcome, (places, _)) = (run(case, k, options)?, model::rows(&shape, Some(&[options.axis]), false));
    let (mut indices, mut positions) = (vec![0; rows.len() * k], vec![0; rows.len() * k]);
    for (row, places) in rows.iter().zip(places) {
        let mut order = Vec::from_iter(0..row.len());
        order.sort_by(|&a, &b| {
            let by_nan = || model::is_nan(data, row[a]).cmp(&model::is_nan(data, row[b]));
            let ascending = model::compare(data, row[a], row[b]).unwrap_or_else(by_nan);
            if options.smallest { ascending } else { ascending.reverse() }
        });
        for (place, index) in places.into_iter().zip(order) {
            (indices[place], positions[place]) = (index, row[index]);
        }
    }
    let plan = outcome.profile.operations.first().map(|operation| &operation.plan);
    assert_eq!(
        model::indices(&outcome),
        indices,
        "K = {k} of {}{:?} under {plan:?}",
        data.dtype(),
        data.shape()
    );
    assert_eq!(outcome.outputs["values"], model::pick(data, positions, &shape));
    Ok(())
}

fn plans() -> impl Strategy<Value = Plan> {
    let lists = (1..40usize, 1..12usize, any::<bool>());
    prop_oneof![
        Just(Plan::Auto),
        Just(Plan::Poplibs),
        (1..5usize, 1..9u32, 2..5usize).prop_map(|(tiles, bits, fan_in)| Plan::TopKRounds {
            tiles,
            bits,
            fan_in
        }),
        lists.prop_map(|(tiles, block, by_row)| Plan::TopK { tiles, block, by_row }),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn top_k_matches_a_stable_sort(
        case in cases(3000).prop_filter("it needs an axis", |case| !case.data.shape().is_empty()),
        (axis, k, smallest) in (0..10i64, prop_oneof![0..9usize, 0..400usize, Just(usize::MAX)], any::<bool>()),
        (mode, mut plan, is_split) in (select(Arithmetic::ALL), plans(), any::<bool>()),
    ) {
        let rank = case.data.shape().len() as i64;
        let k = k.min(case.data.shape()[(axis % rank) as usize]);
        let rows = case.data.len() / case.data.shape()[(axis % rank) as usize].max(1);
        if let Plan::TopK { tiles, .. } = &mut plan {
            *tiles = case.target.total_tiles().min(*tiles);
        }
        if let Plan::TopKRounds { tiles, .. } = &mut plan {
            *tiles = case.target.total_tiles().min(if smallest { *tiles * rows } else { *tiles }).max(1);
        }
        if rows > 1 && is_split && !matches!(plan, Plan::Auto | Plan::Poplibs) {
            plan = Plan::Split { at: rows / 2, first: Box::new(plan.clone()), rest: Box::new(plan) };
        }
        let options = TopKOptions { axis: axis % (2 * rank) - rank, smallest, arithmetic: allowed(mode, &case), plan };
        check(&case, k, &options).unwrap();
    }
}

#[test]
fn the_network_is_right_for_every_short_length_and_k() {
    for (len, k) in (1..=41).flat_map(|len| (1..=len).map(move |k| (len, k))) {
        let case = Case::on(1, data(DType::I32, &[3, len], 3, (len + k) as u64, &Target::mk2()));
        check(&case, k, &TopKOptions { plan: Plan::Poplibs, ..TopKOptions::default() }).unwrap();
    }
}

#[test]
fn long_rows_keep_their_best() {
    for (dtype, tiles, k, style) in
        [(DType::F16, 1472, 50, 3), (DType::F32, 5, 1000, 11), (DType::F64, 64, 5, 7)]
    {
        let case = Case::on(tiles, data(dtype, &[2, 20_011], style, 1, &Target::mk2()));
        check(&case, k, &TopKOptions::default()).unwrap();
    }
}

#[test]
fn k_may_be_zero_but_not_past_the_axis() {
    let case = Case::on(2, HostTensor::new(&[2, 0], &[0f32; 0]).unwrap());
    assert_eq!(run(&case, 0, &TopKOptions::default()).unwrap().outputs["values"].shape(), [2, 0]);
    assert!(matches!(
        run(&case, 1, &TopKOptions::default()),
        Err(Error::TooFewToKeep { k: 1, axis: 1, len: 0 })
    ));
}
