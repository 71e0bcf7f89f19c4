//! The argmax and sort vertices against Graphcore's assembly and estimates.

use codelets::median::{CompareAndSwap, Comparisons};
use codelets::registry::{self, Request};
use sim::{Bench, DType, HostTensor};

use crate::histogram_tables::dtype;
use crate::reference::{self, Row};

fn number(row: &Row, name: &str) -> usize {
    row[name].parse().unwrap()
}

fn rows(table: &str, vertex: &str, keep: impl Fn(&Row) -> bool) -> Vec<Row> {
    reference::table(table).into_iter().filter(|row| row["vertex"].starts_with(vertex) && keep(row)).collect()
}

fn argmax_cycles(row: &Row) -> usize {
    let request = Request::new(dtype(&row["dtype"]), number(row, "elements"));
    registry::find(&row["vertex"]).unwrap().run(&request).unwrap().cycles as usize
}

/// Keys that fall make every pair swap, and keys that rise none.
fn sort_cycles(row: &Row, swaps: bool) -> usize {
    let (dtype, len) = (dtype(&row["dtype"]), number(row, "elements"));
    let keys: Vec<i32> = (0..len as i32).map(|key| if swaps { -key } else { key }).collect();
    let floats: Vec<f32> = keys.iter().map(|&key| key as f32).collect();
    let comparisons = Comparisons::new(0..len / 2, number(row, "distance"), None);
    let bench =
        Bench::new(CompareAndSwap { dtype, uint: false, stable: false, comparisons }).input("indices", &keys);
    let keys = if dtype == DType::F32 { HostTensor::vector(&floats) } else { HostTensor::vector(&keys) };
    bench.tensor("keys", keys).run().unwrap().cycles as usize
}

/// Checks that there are `count` rows, each within `tolerance` of the figure in `column`.
fn assert_within(tolerance: f64, rows: &[Row], count: usize, column: &str, cycles: impl Fn(&Row) -> usize) {
    assert_eq!(rows.len(), count);
    let errors: Vec<f64> =
        rows.iter().map(|row| cycles(row) as f64 / number(row, column) as f64 - 1.0).collect();
    let [least, most] = [f64::min, f64::max].map(|pick| errors.iter().copied().reduce(pick).unwrap());
    println!("{} {} against {column}: {least:+.3} to {most:+.3}", rows[0]["dtype"], rows[0]["vertex"]);
    for (row, error) in rows.iter().zip(errors) {
        assert!(error.abs() <= tolerance, "{error:+.3} for {row:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn float_argmax_is_within_two_slots_of_the_assembly() {
    let rows = rows("vertex-cycles.csv", "argmax", |row| !row["assembly_cycles"].is_empty());
    assert_eq!(rows.len(), 34);
    for row in rows {
        assert!(argmax_cycles(&row).abs_diff(number(&row, "assembly_cycles")) <= 12, "{row:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn integer_argmax_is_near_its_estimate_where_the_shares_are_full() {
    let is_int = |row: &Row| row["dtype"] == "int";
    let sparse = rows("vertex-cycles.csv", "argmax_sparse", is_int);
    assert_within(0.25, &sparse, 10, "estimator_cycles", argmax_cycles);
    let (short, full): (Vec<_>, Vec<_>) = rows("vertex-cycles.csv", "argmax_gather", is_int)
        .into_iter()
        .partition(|row| [1, 2, 33].contains(&number(row, "elements")));
    assert_within(0.25, &full, 9, "estimator_cycles", argmax_cycles);
    // The estimate charges 36 cycles for each element that the last share lacks, and 9 for the launch.
    for row in short {
        let lacking = 32 - number(&row, "elements") % 32;
        assert_eq!(argmax_cycles(&row) + 36 * lacking + 9, number(&row, "estimator_cycles"), "{row:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn compare_and_swap_is_within_a_tenth_of_the_assembly() {
    let rows = rows("asm-vs-estimator.csv", "compare_and_swap", |_| true);
    assert_within(0.1, &rows, 18, "asm_cycles", |row| sort_cycles(row, row["data_case"] == "always_swap"));
}

#[test]
#[ignore = "needs the reference data"]
fn compare_and_swap_is_near_its_estimate_when_every_pair_swaps() {
    for dtype in ["float", "int"] {
        let rows = rows("vertex-cycles.csv", "compare_and_swap", |row| row["dtype"] == dtype);
        assert_within(0.25, &rows, 20, "estimator_cycles", |row| sort_cycles(row, true));
    }
}
