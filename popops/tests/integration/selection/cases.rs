//! Worked examples, empty inputs and refusals.

use popops::options::{Arithmetic, Extreme};
use popops::{ArgOptions, Builder, Error, Mapping, MedianOptions, Outcome, Plan, Result};
use serde_json::Value;
use sim::{DType, HostTensor, Target};

use super::model::{self, Case};

fn counting(shape: &[usize]) -> Case {
    Case::on(
        4,
        HostTensor::new(shape, &(0..shape.iter().product::<usize>() as i32).collect::<Vec<_>>()).unwrap(),
    )
}

fn along(axis: i64) -> ArgOptions {
    ArgOptions { axis: Some(axis), values: true, ..ArgOptions::default() }
}

fn over(axes: &[i64]) -> MedianOptions {
    MedianOptions { axes: Some(axes.to_vec()), ..MedianOptions::default() }
}

#[test]
fn the_defaults_are_axis_0_for_argmax_and_all_axes_for_the_median() {
    let case = counting(&[3, 5]);
    assert_eq!(model::indices(&case.arg_extreme(&ArgOptions::default()).unwrap()), [2; 5]);
    assert_eq!(model::indices(&case.median(&MedianOptions::default()).unwrap()), [7]);
    assert_eq!(case.median(&over(&[])).unwrap().outputs["values"], case.data);
}

#[test]
fn an_empty_kept_axis_gives_empty_results() {
    let case = counting(&[3, 0, 2]);
    for outcome in [case.arg_extreme(&along(0)), case.median(&over(&[0]))] {
        let outputs = outcome.unwrap().outputs;
        assert_eq!([outputs["indices"].shape(), outputs["values"].shape()], [[0, 2]; 2]);
    }
    let grad = case.run(|b, x| Ok(vec![("grad", b.median_grad("grad", &[3, 0, 2, 4], Some(&[3]), x, x)?)]));
    assert_eq!(grad.unwrap().outputs["grad"].shape(), [3, 0, 2, 4]);
}

#[test]
fn bad_arguments_are_named() {
    let message = |outcome: Result<Outcome>| outcome.unwrap_err().to_string();
    let case = counting(&[3, 5]);
    assert_eq!(message(case.arg_extreme(&along(-3))), "axis -3 is out of range for a tensor of rank 2");
    assert_eq!(
        message(counting(&[]).arg_extreme(&along(0))),
        "axis 0 is out of range for a tensor of rank 0"
    );
    assert_eq!(message(case.median(&over(&[1, -1]))), "axis 1 is named more than once");
    assert_eq!(
        message(counting(&[2, 0]).median(&over(&[1]))),
        "axis 1 has length 0, so it cannot be reduced"
    );
    assert_eq!(
        message(case.median(&MedianOptions { arithmetic: Arithmetic::Float, ..over(&[0]) })),
        "the input to float arithmetic must be f16 or f32, not i32"
    );
    assert_eq!(
        message(case.run(|b, x| b.median_grad("grad", &[5, 3, 2], Some(&[2]), x, x).map(|_| Vec::new()))),
        "the saved indices must have shape [5, 3], not [3, 5]"
    );
    let floats = Case::on(1, HostTensor::vector(&[1f32]));
    assert_eq!(
        message(floats.run(|b, x| b.median_grad("grad", &[1, 2], Some(&[1]), x, x).map(|_| Vec::new()))),
        "the saved indices must be i32, not f32"
    );
}

#[test]
fn a_foreign_tensor_and_an_overlong_row_are_refused() {
    let [mut ours, mut theirs] = [(); 2].map(|()| Builder::new(&Target::mk2()).unwrap());
    let x = theirs.input("x", DType::I32, &[1 << 31], &Mapping::Linear).unwrap();
    let is_foreign = |error| matches!(error, Some(Error::Sim(sim::Error::Foreign)));
    assert!(is_foreign(ours.arg_extreme("argmax", &x, &along(0)).err()));
    assert!(is_foreign(ours.median("median", &x, &over(&[0])).err()));
    assert!(is_foreign(ours.median_grad("grad", &[1 << 31, 1], Some(&[1]), &x, &x).err()));
    assert!(matches!(theirs.arg_extreme("argmax", &x, &along(0)), Err(Error::RowTooLong(_))));
}

#[test]
fn results_feed_further_operations_inside_a_device_loop() {
    for plan in [Plan::Auto, Plan::Poplibs] {
        let outcome = counting(&[3, 5, 7]).run(|b, x| {
            b.repeat(2, |b| {
                let inner = b.median("inner", x, &MedianOptions { plan: plan.clone(), ..over(&[2]) })?;
                let outer =
                    b.median("outer", &inner.values, &MedianOptions { plan: plan.clone(), ..over(&[1]) })?;
                let best = b.arg_extreme("best", &outer.values, &ArgOptions { plan, ..along(0) })?;
                let grad = b.median_grad("grad", &[3, 5], Some(&[1]), &outer.indices, &outer.values)?;
                Ok(vec![("best", best.values.unwrap()), ("grad", grad)])
            })
        });
        let outputs = outcome.unwrap().outputs;
        assert_eq!(outputs["best"].values::<i32>().unwrap(), [87]);
        assert_eq!(
            outputs["grad"].values::<i32>().unwrap(),
            [0, 0, 17, 0, 0, 0, 0, 52, 0, 0, 0, 0, 87, 0, 0]
        );
    }
}

fn parse(dtype: DType, values: &Value) -> HostTensor {
    let words = values.as_array().unwrap().iter().map(|value| value.to_string().replace('"', ""));
    sim::with_element!(dtype, T => HostTensor::vector(&words.map(|word| word.parse().unwrap()).collect::<Vec<T>>()))
}

fn check_edge_case(edge: &Value, tiles: usize, plan: Plan, arithmetic: Arithmetic) {
    let (arguments, expect) = (edge["arguments"].as_str().unwrap(), &edge["expect"]);
    let dtype = edge["dtype"].as_str().unwrap().parse().unwrap();
    let case = Case::on(tiles, parse(dtype, &edge["data"]));
    let may_tie = arguments == "median" && !dtype.is_float();
    let outcome = if arguments == "median" {
        case.median(&MedianOptions { arithmetic, plan, ..MedianOptions::default() })
    } else {
        let extreme = if arguments.starts_with("argmin") { Extreme::Min } else { Extreme::Max };
        let last_index = arguments.ends_with("--last-index");
        case.arg_extreme(&ArgOptions { extreme, last_index, arithmetic, plan, ..along(0) })
    };
    if expect == "error" || (arithmetic == Arithmetic::Float && !dtype.is_float()) {
        return assert!(outcome.is_err(), "{edge}");
    }
    let outcome = outcome.unwrap();
    let (found, expected) = (model::indices(&outcome)[0], expect["indices"][0].as_u64().unwrap() as usize);
    if may_tie && outcome.profile.operations[0].plan == Plan::Poplibs.to_ron() {
        assert_eq!(edge["data"][found], edge["data"][expected], "{edge}");
    } else {
        assert_eq!(found, expected, "{edge}");
    }
    if let Some(values) = expect.get("values") {
        assert_eq!(outcome.outputs["values"].bytes(), parse(dtype, values).bytes(), "{edge}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_edge_cases_hold() {
    let text = std::fs::read_to_string(crate::reference::path("cases/edge-cases.json")).unwrap();
    let mut edges: Vec<Value> = serde_json::from_str(&text).unwrap();
    edges.retain(|edge| !edge["arguments"].as_str().unwrap().starts_with("histogram"));
    assert_eq!(edges.len(), 10);
    for (edge, tiles) in edges.iter().flat_map(|edge| [(edge, 1), (edge, 1472)]) {
        for &arithmetic in Arithmetic::ALL {
            check_edge_case(edge, tiles, Plan::Auto, arithmetic);
            check_edge_case(edge, tiles, Plan::Poplibs, arithmetic);
        }
    }
}
