//! Jobs on which the obvious plan is far from the best, or does not fit.

use std::collections::BTreeMap;

use popops::profile::Profile;
use popops::workload::Workload;

/// A workload with random inputs.
fn workload(machine: &str, inputs: &[(&str, &str)], steps: &str, outputs: &str) -> Workload {
    let input = |(name, shape): &(&str, &str)| format!(r#"(name: "{name}", source: "random:{shape}"),"#);
    let inputs: String = inputs.iter().map(input).collect();
    let text = format!("({machine}, inputs: [{inputs}], steps: [{steps}], outputs: [{outputs}])");
    Workload::parse(&text, "test").unwrap()
}

fn estimate(workload: &Workload) -> Profile {
    workload.build(&BTreeMap::new(), false).unwrap().compile(1).unwrap().estimate().unwrap()
}

fn cycles(profile: &Profile) -> f64 {
    profile.execution.cycles.total as f64
}

fn median(machine: &str, shape: &str) -> Profile {
    let step = r#"Median(input: "x", values: "y", axes: [1])"#;
    estimate(&workload(machine, &[("x", shape)], step, r#""y""#))
}

#[test]
fn one_row_more_than_tiles_does_not_double_a_median() {
    let [even, over] = ["f32:64x4608", "f32:65x4608"].map(|shape| median("tiles: 64", shape));
    assert!(cycles(&over) < 1.45 * cycles(&even), "{:?}", over.operations);
}

#[test]
fn one_element_too_many_for_the_registers_does_not_end_the_network() {
    let [fits, spills] = ["f16:4000x11", "f16:4000x12"].map(|shape| median("tiles: 16", shape));
    assert!(cycles(&spills) < 1.6 * cycles(&fits), "{:?}", spills.operations);
}

#[test]
fn one_half_too_many_for_a_network_is_no_cliff() {
    let [network, bisection] = ["f16:2304x160", "f16:2304x161"].map(|shape| median("tiles: 16", shape));
    assert!(network.operations[0].plan.contains("Network"), "{:?}", network.operations);
    assert!(cycles(&bisection) < 1.5 * cycles(&network), "{:?}", bisection.operations);
}

#[test]
fn rows_that_cannot_be_moved_are_selected_in_place() {
    assert!(median("tiles: 16", "f32:170x12000").operations[0].plan.starts_with("MedianInPlace"));
}

#[test]
fn columns_are_combined_before_they_cross_chips() {
    let argmax = |machine| {
        let step = r#"ArgMax(input: "x", output: "y", axis: 0)"#;
        estimate(&workload(machine, &[("x", "f32:2048x512")], step, r#""y""#))
    };
    // On four chips of 600 tiles, a tile has less than one element of each row.
    let [one_chip, whole_rows, part_rows] =
        ["tiles: 100", "tiles: 100, chips: 4", "tiles: 600, chips: 4"].map(argmax);
    assert!(cycles(&whole_rows) < cycles(&one_chip), "{:?}", whole_rows.operations);
    assert!(cycles(&part_rows) < cycles(&whole_rows), "{:?}", part_rows.operations);
}

#[test]
fn a_middle_axis_is_searched_on_each_chip_where_it_lies() {
    let step = r#"ArgMax(input: "x", output: "y", axis: 1)"#;
    let [one, four] = ["tiles: 128", "tiles: 128, chips: 4"].map(|machine| {
        workload(machine, &[("x", "f32:3x2001x700")], step, r#""y""#).run(&BTreeMap::new()).unwrap()
    });
    assert_eq!(one.outputs, four.outputs);
    assert!(cycles(&four.profile) < cycles(&one.profile), "{:?}", four.profile.operations);
    let explained = workload("tiles: 128, chips: 4", &[("x", "f32:3x2001x700")], step, r#""y""#);
    let profile = explained.build(&BTreeMap::new(), true).unwrap().compile(1).unwrap().estimate().unwrap();
    assert!(profile.operations[0].plan.contains("ByChip"), "{:?}", profile.operations);
}

#[test]
fn rows_that_fill_only_some_tiles_stay_on_their_chips() {
    let steps = [r#"Median(input: "x", values: "y", axes: [1])"#, r#"TopK(input: "x", values: "y", k: 4)"#];
    for step in steps {
        let [one, four] = ["tiles: 512", "tiles: 512, chips: 4"]
            .map(|machine| estimate(&workload(machine, &[("x", "f32:2600x2000")], step, r#""y""#)));
        assert!(cycles(&four) < cycles(&one), "{:?}", four.operations);
    }
}

#[test]
fn a_plan_that_leads_only_once_the_links_are_priced_gets_its_best_tree() {
    let step = r#"ArgMin(input: "x", output: "y", axis: 0)"#;
    let workload = workload("chips: 2", &[("x", "f16:89629x6")], step, r#""y""#);
    let profile = workload.build(&BTreeMap::new(), true).unwrap().compile(1).unwrap().estimate().unwrap();
    let listed = &profile.operations[0].candidates;
    assert!(listed.iter().all(|rival| 100 * listed[0].cycles <= 105 * rival.cycles), "{listed:?}");
}

#[test]
fn the_rounds_of_a_row_that_fits_one_chip_cross_no_link() {
    let [one, three] = ["tiles: 64", "tiles: 64, chips: 3"].map(|machine| median(machine, "f32:1x6908"));
    assert!(cycles(&three) < 1.2 * cycles(&one), "{:?}", three.operations);
}

#[test]
fn levels_whose_counts_do_not_fit_are_counted_in_slices() {
    let histogram = |levels: usize| {
        let step = format!(r#"Histogram(input: "x", output: "y", levels: "even:-4:4:{levels}")"#);
        estimate(&workload("tiles: 16", &[("x", "f32:1087000")], &step, r#""y""#))
    };
    let (fits, sliced) = (histogram(8000), histogram(16384));
    assert!(cycles(&sliced) < 3.0 * cycles(&fits), "{:?}", sliced.operations);
}

#[test]
fn a_concatenation_is_counted_where_it_lies() {
    let count = r#"Histogram(input: "x", output: "y", levels: "even:-4:4:100")"#;
    let steps = format!(r#"Concat(inputs: ["a", "b"], output: "x", axis: 0), {count}"#);
    let [flat, joined] = [
        workload("tiles: 8", &[("x", "f16:1360000")], count, r#""y""#),
        workload("tiles: 8", &[("a", "f16:680000"), ("b", "f16:680000")], &steps, r#""y""#),
    ];
    let joined = joined.run(&BTreeMap::new()).unwrap();
    assert_eq!(joined.outputs["y"].values::<u32>().unwrap().iter().sum::<u32>(), 1_360_000);
    assert!(cycles(&joined.profile) < 1.05 * cycles(&estimate(&flat)), "{:?}", joined.profile.operations);
}

#[test]
fn each_operation_is_planned_with_the_memory_that_is_free() {
    let argmax = |input, output| format!(r#"ArgMax(input: "{input}", output: "{output}", axis: 0),"#);
    let (inputs, steps) =
        ([("x", "f32:100000x768"), ("z", "f32:100000x768")], argmax("x", "a") + &argmax("z", "b"));
    assert_eq!(
        estimate(&workload("tiles: 1472", &inputs, &steps, r#""a", "b""#)).execution.memory.excess_bytes,
        0
    );
}

#[test]
fn a_repeated_operation_has_its_own_input_and_the_same_cost() {
    let argmax = |input, output| format!(r#"ArgMax(input: "{input}", output: "{output}", axis: 1),"#);
    let inputs = r#"(name: "x", dtype: f32, shape: [2, 2], values: [1, 2, 4, 3]),
        (name: "z", dtype: f32, shape: [2, 2], values: [2, 1, 3, 4])"#;
    let steps = argmax("x", "a") + &argmax("z", "b") + r#"ArgMin(input: "z", output: "c", axis: 1)"#;
    let text = format!(r#"(tiles: 2, inputs: [{inputs}], steps: [{steps}], outputs: ["a", "b", "c"])"#);
    let run = Workload::parse(&text, "test").unwrap().run(&BTreeMap::new()).unwrap();
    assert_eq!(
        ["a", "b", "c"].map(|name| run.outputs[name].values::<i32>().unwrap()),
        [[1, 0], [0, 1], [1, 0]]
    );
    assert_eq!(run.profile.operations[0].candidates, run.profile.operations[1].candidates);
}

#[test]
fn one_group_of_rows_more_than_workers_does_not_double_a_network() {
    let [even, over] = ["f16:1536x63", "f16:1540x63"].map(|shape| median("tiles: 64", shape));
    assert!(cycles(&over) < 1.5 * cycles(&even), "{:?}", over.operations);
}

fn top_k(shape: &str, k: usize) -> Profile {
    let step = format!(r#"TopK(input: "x", values: "y", k: {k})"#);
    estimate(&workload("tiles: 64", &[("x", shape)], &step, r#""y""#))
}

#[test]
fn one_row_more_than_tiles_does_not_double_a_top_k() {
    for k in [50, 1000] {
        let [even, over] = ["f32:64x8000", "f32:65x8000"].map(|shape| top_k(shape, k));
        assert!(cycles(&over) < 1.5 * cycles(&even), "{:?}", over.operations);
    }
}

#[test]
fn one_row_too_many_to_cut_each_in_two_does_not_double_a_median() {
    let [even, over] = ["f32:32x32000", "f32:33x32000"].map(|shape| median("tiles: 64", shape));
    assert!(cycles(&over) < 1.5 * cycles(&even), "{:?}", over.operations);
}

#[test]
fn rows_whose_copy_does_not_fit_are_taken_in_slices() {
    assert!(top_k("f32:130x50000", 5).operations[0].plan.starts_with("Split"));
}
