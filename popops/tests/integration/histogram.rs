//! The histogram against a naive model, in every form and mode.

use popops::levels::Levels;
use popops::options::{Arithmetic, Bins, CountType};
use popops::{Builder, Count, Error, Fill, HistogramOptions, Layout, Mapping, Outcome, Plan, Region};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sim::{DType, HostTensor, Target, f16};

const PLANS: [Plan; 2] = [Plan::Poplibs, Plan::Auto];

pub fn tensor(dtype: DType, shape: &[usize], values: &[f32]) -> HostTensor {
    match dtype {
        DType::F16 => HostTensor::new(shape, &values.iter().map(|&x| f16::from_f32(x)).collect::<Vec<_>>()),
        DType::U32 => HostTensor::new(shape, &values.iter().map(|&x| x as u32).collect::<Vec<_>>()),
        _ => HostTensor::new(shape, values),
    }
    .unwrap()
}

pub fn numbers(tensor: &HostTensor) -> Vec<f64> {
    match tensor.dtype() {
        DType::F16 => tensor.values::<f16>().unwrap().iter().map(|&x| x.into()).collect(),
        DType::F32 => tensor.values::<f32>().unwrap().iter().map(|&x| x.into()).collect(),
        _ => tensor.values::<u32>().unwrap().iter().map(|&x| x.into()).collect(),
    }
}

pub fn model(data: &HostTensor, levels: &Levels, options: &HistogramOptions) -> Vec<f64> {
    let levels = levels.rounded(data.dtype()).unwrap().values;
    let mut bins = vec![0.0; levels.len() + 1];
    for x in numbers(data) {
        let x = if options.absolute { x.abs() } else { x };
        let on_closed_edge = options.bins == Bins::Closed && x == levels[levels.len() - 1];
        bins[levels.iter().position(|&level| x < level).unwrap_or(levels.len())
            - usize::from(on_closed_edge)] += 1.0;
    }
    if options.bins == Bins::Closed { bins[1..levels.len()].to_vec() } else { bins }
}

pub fn run(
    target: &Target,
    data: &HostTensor,
    mapping: &Mapping,
    levels: &Levels,
    options: &HistogramOptions,
) -> popops::Result<Outcome> {
    let mut b = Builder::new(target)?;
    let input = b.input("x", data.dtype(), data.shape(), mapping)?;
    let counts = b.histogram("histogram", &input, levels, options)?;
    b.output("counts", &counts);
    b.run(&[("x", data.clone())])
}

/// Fills `start`, mapped by `mapping`, with the histogram of `data`, `trips` times over.
fn fill(
    data: &HostTensor,
    levels: &Levels,
    (start, mapping): (HostTensor, &Mapping),
    (fill, trips): (Fill, u64),
    options: &HistogramOptions,
) -> popops::Result<Outcome> {
    let mut b = Builder::new(&Target::mk2().with_tiles(5))?;
    let input = b.input("x", data.dtype(), data.shape(), &Mapping::Linear)?;
    let counts = b.input("start", start.dtype(), start.shape(), mapping)?;
    b.repeat(trips, |b| b.histogram_into("histogram", &input, levels, &counts, fill, options))?;
    b.output("counts", &counts);
    b.run(&[("x", data.clone()), ("start", start)])
}

pub fn targets() -> impl Strategy<Value = Target> {
    let chips = select(vec![
        Target::mk2(),
        Target::named("mk1").unwrap(),
        Target { chips: 2, ..Target::mk2() },
        Target { workers: 1, max_repeat_count: 15, ..Target::mk2() },
        Target { workers: 4, data_path_bytes: 32, ..Target::mk2() },
        Target { workers: 11, data_path_bytes: 16, max_repeat_count: 15, ..Target::mk2() },
    ]);
    (chips, select(vec![1, 2, 3, 7, 64, 150, 1472])).prop_map(|(chip, tiles)| chip.with_tiles(tiles))
}

pub fn level_sets() -> impl Strategy<Value = Levels> {
    let awkward =
        select(vec![f64::NEG_INFINITY, -65504.0, -1e-9, -0.0, 0.0, 6e-8, 1.0, 1.0001, 65504.0, 1e39]);
    let irregular = prop::collection::vec(prop_oneof![awkward, -4.0..4.0], 1..14);
    let spelled = prop_oneof![
        (-5..2, 1..9, 2..20).prop_map(|(low, span, count)| format!("even:{low}:{}:{count}", low + span)),
        (60..300).prop_map(|count| format!("even:-3:3:{count}")),
        (60..200).prop_map(|count| format!("even:1:1.05:{count}")),
        (-30..3, 0..50).prop_map(|(first, more)| format!("pow2:{first}:{}", first + more)),
    ];
    prop_oneof![
        irregular.prop_map(|levels| Levels::sorted(levels).unwrap()),
        spelled.prop_map(|text| text.parse().unwrap()),
    ]
}

pub fn modes() -> impl Strategy<Value = HistogramOptions> {
    (any::<bool>(), select(Bins::ALL), select(CountType::ALL), select(Arithmetic::ALL)).prop_map(
        |(absolute, bins, counts, arithmetic)| HistogramOptions {
            absolute,
            bins,
            counts,
            arithmetic,
            plan: Plan::Auto,
        },
    )
}

/// Ordinary values, special ones, and values on and just beside the levels.
pub fn data(dtype: DType, shape: &[usize], levels: &Levels, seed: u64) -> HostTensor {
    let levels = levels.rounded(dtype).unwrap().values;
    let special =
        [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1e-45, -6e-8, 65504.0, f32::MAX];
    let ulp: u32 = if dtype == DType::F16 { 1 << 13 } else { 1 };
    let draws = sim::random::tensor(DType::U32, shape, sim::random::Distribution::Uniform, seed).unwrap();
    let value = |&draw: &u32| {
        let (kind, pick) = (draw % 8, draw as usize / 8);
        let level = levels[pick % levels.len()] as f32;
        match kind {
            0 => special[pick % special.len()],
            1 => level,
            2 => -level,
            3 => f32::from_bits(level.to_bits().wrapping_add(ulp)),
            4 => f32::from_bits(level.to_bits().wrapping_sub(ulp)),
            _ => (pick % 10_000) as f32 / 1000.0 - 5.0,
        }
    };
    tensor(dtype, shape, &draws.values::<u32>().unwrap().iter().map(value).collect::<Vec<_>>())
}

fn mapping(kind: usize, shape: &[usize], tiles: usize, pick: usize) -> Mapping {
    let len: usize = shape.iter().product();
    let region = |at: usize| Region {
        tile: (at * at + pick) % tiles,
        start: at * at * len / 25,
        end: (at + 1) * (at + 1) * len / 25,
    };
    match kind {
        0 => Mapping::Transposed,
        1 => Mapping::Permuted((0..shape.len()).map(|axis| (axis + 1) % shape.len()).collect()),
        2 => Mapping::Tile(pick % tiles),
        3 => Mapping::Cyclic(1 + pick % 9),
        4 => Mapping::Regions((0..5).map(region).collect()),
        5 => Mapping::Best,
        _ => Mapping::Linear,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 160, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_new_histogram_matches_the_model(
        target in targets(),
        dtype in select(vec![DType::F16, DType::F32]),
        shape in prop_oneof![prop::collection::vec(0..14usize, 0..4), (1..90usize, 1..90usize).prop_map(|(a, b)| vec![a, b])],
        levels in level_sets(),
        mode in modes(),
        (kind, seed) in (0..8usize, 0..1000usize),
    ) {
        prop_assume!(mode.bin_count(&levels).is_ok());
        let (data, mapping) = (data(dtype, &shape, &levels, seed as u64), mapping(kind, &shape, target.total_tiles(), seed));
        for plan in PLANS {
            let counts = &run(&target, &data, &mapping, &levels, &HistogramOptions { plan, ..mode.clone() }).unwrap().outputs["counts"];
            prop_assert_eq!((counts.dtype(), numbers(counts)), (mode.counts.dtype(), model(&data, &levels, &mode)));
        }
    }

    #[test]
    fn filling_in_a_loop_matches_the_model(
        dtype in select(vec![DType::F16, DType::F32]),
        len in prop_oneof![0..3usize, 0..700usize],
        levels in level_sets(),
        mode in modes(),
        (how, trips) in (select(vec![Fill::Replace, Fill::Add]), 1..4u64),
        (kind, seed) in (2..7usize, 0..1000usize),
    ) {
        prop_assume!(mode.bin_count(&levels).is_ok());
        let data = data(dtype, &[len], &levels, seed as u64);
        let once = model(&data, &levels, &mode);
        let start: Vec<f32> = (1..=once.len()).map(|bin| bin as f32).collect();
        let total = |(&count, &start): (&f64, &f32)| if how == Fill::Add { f64::from(start) + count * trips as f64 } else { count };
        let expected: Vec<f64> = once.iter().zip(&start).map(total).collect();
        let (start, mapping) = (tensor(mode.counts.dtype(), &[once.len()], &start), mapping(kind, &[once.len()], 5, seed));
        for plan in PLANS {
            let options = HistogramOptions { plan, ..mode.clone() };
            let outcome = fill(&data, &levels, (start.clone(), &mapping), (how, trips), &options).unwrap();
            prop_assert_eq!(outcome.outputs.keys().collect::<Vec<_>>(), ["counts"]);
            prop_assert_eq!(numbers(&outcome.outputs["counts"]), expected.clone());
        }
    }
}

#[test]
fn a_view_counts_only_its_own_elements() {
    let levels: Levels = "-1,0,2".parse().unwrap();
    let whole = data(DType::F16, &[9, 31], &levels, 1);
    let inner: Vec<f16> = whole.values().unwrap().chunks(31).flat_map(|row| &row[3..30]).copied().collect();
    for (plan, mapping) in
        PLANS.into_iter().flat_map(|plan| [(plan.clone(), Mapping::Linear), (plan, Mapping::Transposed)])
    {
        let options = HistogramOptions { plan, ..HistogramOptions::default() };
        let mut b = Builder::new(&Target::mk2().with_tiles(3)).unwrap();
        let input = b.input("x", DType::F16, &[9, 31], &mapping).unwrap();
        let twice = input.slice(1, 3..30).unwrap().broadcast(2).unwrap();
        let counts = b.histogram("histogram", &twice, &levels, &options).unwrap();
        b.output("counts", &counts);
        let counts = &b.run(&[("x", whole.clone())]).unwrap().outputs["counts"];
        assert_eq!(numbers(counts), model(&HostTensor::vector(&inner.repeat(2)), &levels, &options));
    }
}

#[test]
fn float_counts_round_above_two_to_the_24_and_the_default_stays_exact() {
    let len = (1 << 24) + 1;
    let zeros = HostTensor::build(DType::F16, &[len], |_| {}).unwrap();
    let (target, levels) = (Target::mk2().with_tiles(128), Levels::new([1.0]).unwrap());
    for plan in PLANS {
        for (arithmetic, counts, expected) in [
            (Arithmetic::Exact, CountType::U32, len),
            (Arithmetic::Uint, CountType::U32, len),
            (Arithmetic::Float, CountType::U32, len - 1),
            (Arithmetic::Exact, CountType::F32, len - 1),
        ] {
            let options =
                HistogramOptions { arithmetic, counts, plan: plan.clone(), ..HistogramOptions::default() };
            let Outcome { outputs, profile } =
                run(&target, &zeros, &Mapping::Linear, &levels, &options).unwrap();
            assert_eq!(numbers(&outputs["counts"]), [expected as f64, 0.0], "{options:?}");
            assert_eq!(profile.warnings.concat().contains("may have been rounded"), expected != len);
        }
    }
}

#[test]
fn an_update_warns_of_a_rounded_float_and_refuses_an_overflowing_u32() {
    let (data, levels) = (HostTensor::vector(&[0f32; 3]), Levels::new([1.0]).unwrap());
    let add = |start: HostTensor, trips| {
        fill(&data, &levels, (start, &Mapping::Linear), (Fill::Add, trips), &HistogramOptions::default())
    };
    let floats = HostTensor::vector(&[16_777_211f32, 0.0]);
    assert_eq!(add(floats.clone(), 1).unwrap().profile.warnings, [""; 0]);
    assert!(add(floats, 2).unwrap().profile.warnings[0].contains("may have been rounded"));
    let integers = HostTensor::vector(&[u32::MAX - 6, 0]);
    assert_eq!(add(integers.clone(), 2).unwrap().outputs["counts"], HostTensor::vector(&[u32::MAX, 0]));
    assert!(add(integers, 4).unwrap_err().to_string().contains("would overflow"));
}

#[test]
fn bad_arguments_are_errors() {
    let (levels, open) = (Levels::new([1.0]).unwrap(), HistogramOptions::default());
    let (mut b, mut other) = (Builder::new(&Target::mk2()).unwrap(), Builder::new(&Target::mk2()).unwrap());
    let mut new = |dtype, len| b.variable("v", dtype, &[len], &Mapping::Linear).unwrap();
    let (floats, integers, huge) = (new(DType::F32, 3), new(DType::I32, 2), new(DType::F16, 1 << 32));
    let closed = HistogramOptions { bins: Bins::Closed, ..open.clone() };
    assert!(matches!(b.histogram("h", &floats, &levels, &closed), Err(Error::NoClosedBins)));
    assert!(matches!(
        b.histogram(
            "h",
            &integers,
            &levels,
            &HistogramOptions { arithmetic: Arithmetic::Float, ..open.clone() }
        ),
        Err(Error::WrongType { .. })
    ));
    assert!(matches!(b.histogram("h", &huge, &levels, &open), Err(Error::TooManyToCount(_))));
    assert!(matches!(other.histogram("h", &floats, &levels, &open), Err(Error::Sim(sim::Error::Foreign))));
    let mut into = |counts| b.histogram_into("h", &floats, &levels, counts, Fill::Add, &open);
    assert!(matches!(into(&integers), Err(Error::WrongType { .. })));
    assert!(matches!(into(&floats), Err(Error::WrongShape { .. })));
}

#[test]
fn the_profile_shows_what_short_regions_cost() {
    let options = HistogramOptions { plan: Plan::Poplibs, ..HistogramOptions::default() };
    let levels: Levels = "even:-3:3:7".parse().unwrap();
    let data = data(DType::F32, &[256, 256], &levels, 3);
    let counting = |mapping| {
        let profile = run(&Target::mk2().with_tiles(64), &data, &mapping, &levels, &options).unwrap().profile;
        let step = profile.execution.steps.into_iter().find(|step| !step.vertices.is_empty()).unwrap();
        (step.vertices[0].name.clone(), step.cycles)
    };
    let (linear, transposed) = (counting(Mapping::Linear), counting(Mapping::Transposed));
    assert_eq!((&*linear.0, &*transposed.0), ("histogram_by_data", "histogram_regions"));
    assert!(transposed.1 > 2 * linear.1, "{transposed:?} against {linear:?}");
}

#[test]
fn levels_are_rounded_to_the_inputs_type_and_the_run_says_what_that_merged() {
    let (data, levels) = (tensor(DType::F16, &[2], &[0.1, 4096.0]), "0.1,4096,4097".parse().unwrap());
    let outcome =
        run(&Target::mk2(), &data, &Mapping::Linear, &levels, &HistogramOptions::default()).unwrap();
    assert_eq!(numbers(&outcome.outputs["counts"]), [0.0, 1.0, 0.0, 1.0]);
    assert!(outcome.profile.warnings[0].contains("merged 3 levels into 2"));
}

#[test]
#[ignore = "needs the reference data"]
fn the_edge_cases_hold() {
    let text = std::fs::read_to_string(crate::reference::path("cases/edge-cases.json")).unwrap();
    let mut cases: Vec<serde_json::Value> = serde_json::from_str(&text).unwrap();
    cases.retain(|case| case["arguments"].as_str().unwrap().starts_with("histogram"));
    assert_eq!(cases.len(), 8);
    for case in cases {
        let words: Vec<_> = case["arguments"].as_str().unwrap().split(' ').collect();
        let Ok(levels) = words[2].parse::<Levels>() else {
            assert_eq!(case["expect"], "error");
            continue;
        };
        let value = |value: &serde_json::Value| value.to_string().trim_matches('"').parse().unwrap();
        let values: Vec<f32> = case["data"].as_array().unwrap().iter().map(value).collect();
        let data = tensor(case["dtype"].as_str().unwrap().parse().unwrap(), &[values.len()], &values);
        for (plan, &arithmetic) in
            PLANS.iter().flat_map(|plan| Arithmetic::ALL.iter().map(|mode| (plan.clone(), mode)))
        {
            let options = HistogramOptions {
                absolute: words.contains(&"--absolute"),
                arithmetic,
                plan,
                ..HistogramOptions::default()
            };
            let outcome = run(&Target::mk2(), &data, &Mapping::Linear, &levels, &options).unwrap();
            assert_eq!(
                case["expect"]["counts"],
                serde_json::json!(outcome.outputs["counts"].values::<u32>()),
                "{case}"
            );
        }
    }
}

#[test]
fn a_grid_puts_every_half_in_its_bin() {
    let data = HostTensor::vector(&Vec::from_iter((0..=u16::MAX).map(f16::from_bits)));
    let singles =
        HostTensor::vector(&Vec::from_iter((0..=u16::MAX).map(|top| f32::from_bits(u32::from(top) << 16))));
    let plan = Plan::Histogram { layout: Layout::InPlace, count: Count::Grid, fan_in: 4 };
    for text in
        ["1e-7,1e-5,1e-3,0.1,10,1000", "-inf,-2.5,-1,0,0.001,0.002,0.7,3,inf", "0,1e-6,1e-4,0.01,1,1.001,100"]
    {
        for (data, absolute) in [(&data, false), (&data, true), (&singles, false), (&singles, true)] {
            let (levels, options) = (
                text.parse().unwrap(),
                HistogramOptions { absolute, plan: plan.clone(), ..Default::default() },
            );
            let outcome =
                run(&Target::mk2().with_tiles(4), data, &Mapping::Linear, &levels, &options).unwrap();
            assert_eq!(numbers(&outcome.outputs["counts"]), model(data, &levels, &options), "{text}");
        }
    }
}

#[test]
fn outliers_and_a_nan_cost_a_screened_histogram_little() {
    let (levels, options) =
        ("8188".parse().unwrap(), HistogramOptions { absolute: true, ..Default::default() });
    let cycles = |untidy: &[(usize, f32)]| {
        let mut values = vec![0.5; 8 * 35_000];
        untidy.iter().for_each(|&(at, value)| values[at] = value);
        let data = tensor(DType::F16, &[values.len()], &values);
        let outcome = run(&Target::mk2().with_tiles(8), &data, &Mapping::Linear, &levels, &options).unwrap();
        assert_eq!(numbers(&outcome.outputs["counts"]), model(&data, &levels, &options));
        outcome.profile.execution.cycles.total as f64
    };
    let clean = cycles(&[]);
    assert!(cycles(&[(0, 9000.0), (50_000, -9000.0), (279_999, f32::INFINITY)]) <= 1.15 * clean);
    assert!(cycles(&[(77_777, f32::NAN)]) <= 1.5 * clean);
}

#[test]
fn inputs_that_overfill_interleaved_memory_are_screened_outside_it() {
    // The first is too large alone, and the other two are together.
    for lens in [&[250_000][..], &[120_000, 120_000]] {
        let mut b = Builder::new(&Target::mk2().with_tiles(1)).unwrap();
        let input = |(at, &len)| b.input(&format!("x{at}"), DType::F16, &[len], &Mapping::Linear).unwrap();
        for (at, x) in Vec::from_iter(lens.iter().enumerate().map(input)).iter().enumerate() {
            b.histogram(&format!("h{at}"), x, &"8188".parse().unwrap(), &HistogramOptions::default())
                .unwrap();
        }
        let profile = b.compile(sim::RunOptions::default()).unwrap().estimate().unwrap();
        let last = &profile.operations[lens.len() - 1].plan;
        assert!(last.contains("Squares") && !last.contains("Wide"), "{last}");
    }
}
