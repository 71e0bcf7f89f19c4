//! Ties, NaN, zeros and empty inputs, under each plan.

use serde_json::{Value, json};
use sim::{Element, f16};

use crate::folder::{Folder, values};

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

#[track_caller]
fn check<T: Element>(data: &[T], command: &str, expected: Value) {
    let folder = Folder::new();
    folder.vector("x.npy", data);
    for plan in ["auto", "poplibs"] {
        let json = folder.json(&format!("{command} x.npy --plan {plan}"));
        for (name, expected) in expected.as_object().unwrap() {
            assert_eq!(values(&json, name), expected, "{name} under {plan}");
        }
    }
}

#[test]
fn a_level_is_rounded_as_the_data_was() {
    check(&[0.7f32], "histogram --levels 0.7", json!({"counts": [0, 1]}));
}

#[test]
fn levels_that_merge_leave_an_empty_bin() {
    check(&[f16::from_f32(2048.0)], "histogram --levels 2048,2049", json!({"counts": [0, 0, 1]}));
}

#[test]
fn nan_and_infinities_are_all_counted() {
    check(&[NAN, -1.0, 0.5, 3.0], "histogram --levels 0,1", json!({"counts": [1, 1, 2]}));
    check(&[-INFINITY, INFINITY, 3e38, -3e38], "histogram --levels 0", json!({"counts": [2, 2]}));
}

#[test]
fn levels_must_be_increasing_numbers() {
    let folder = Folder::new();
    folder.vector("x.npy", &[1f32]);
    folder.refuses("histogram x.npy --levels nan,0", "NaN");
    folder.refuses("histogram x.npy --levels 0.1,7,3.1", "strictly increase");
}

#[test]
fn no_data_gives_empty_bins_but_no_median() {
    check::<f32>(&[], "histogram --levels 0,1", json!({"counts": [0, 0, 0]}));
    Folder::new().vector::<i32>("x.npy", &[]).refuses("median x.npy", "length 0");
}

#[test]
fn a_magnitude_on_a_level_counts_above_it() {
    let data = [-9.0, -0.5, 0.0, 0.25, 2.0, 6.0].map(f16::from_f32);
    check(&data, "histogram --levels 0.25,2,6 --absolute", json!({"counts": [1, 2, 1, 2]}));
}

#[test]
fn nan_is_both_the_largest_and_the_smallest() {
    check(&[4.0, NAN, 9.0, NAN], "argmax", json!({"indices": [1]}));
    check(&[4.0, NAN, 9.0, NAN], "argmin --last-index", json!({"indices": [3]}));
}

#[test]
fn equal_extremes_give_the_earliest() {
    check(&[-1f32, -0.0, 0.0], "argmax", json!({"indices": [1]}));
    check(&[7, 1, 7, 7], "argmax", json!({"indices": [0]}));
    check(&[f16::NEG_INFINITY; 3], "argmax", json!({"indices": [0]}));
}

#[test]
fn of_two_middles_the_median_is_the_lower() {
    check(&[8f32, 2.0, 6.0, 4.0], "median", json!({"values": [4.0], "indices": [3]}));
}

#[test]
fn a_row_with_nan_has_it_as_its_median() {
    check(&[5.0, NAN, 1.0, 3.0, 2.0], "median", json!({"values": ["NaN"], "indices": [1]}));
}

#[test]
fn a_tied_median_is_the_one_that_a_stable_sort_puts_in_the_middle() {
    let data = [2, 7, 2, 2, 9];
    check(&data, "median", json!({"values": [2]}));
    assert_eq!(values(&Folder::new().vector("x.npy", &data).json("median x.npy"), "indices"), &json!([3]));
}

#[test]
fn integers_too_close_for_a_double_stay_apart() {
    let base = 1i64 << 53;
    check(&[base + 1, base, base + 3], "median", json!({"values": [base + 1], "indices": [0]}));
}
