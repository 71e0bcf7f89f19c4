//! `ipusim histogram-test`.

use crate::folder::Folder;
use crate::reference;

#[track_caller]
fn assert_gives(flags: &str, status: i32, words: &[&str]) {
    Folder::new().gives(&format!("histogram-test {flags}"), status, words);
}

#[test]
fn an_update_starts_each_bin_at_its_number() {
    let flags =
        "--inner-dim-size 50 --limits-size=3 --limits-min -4 --limits-step 4 --data-min -3 --data-range 2";
    assert_gives(
        &format!("{flags} --update 1"),
        0,
        &["-4 0 4\n", "Result (u32): 1 52 3 4\n", "Host model:   1 52 3 4\n"],
    );
    assert_gives(
        &format!("{flags} --absolute=true --output-type float"),
        0,
        &["Result (f32): 0 0 50 0\n", "deprecates"],
    );
}

#[test]
fn every_device_runs_and_a_profile_lists_the_steps() {
    for (device, target) in [("Cpu", "mk2"), ("IpuModel1", "mk1"), ("Sim2", "mk2"), ("IpuModel21", "c600")] {
        let flags = format!(
            "--inner-dim-size=99 --limits-size=1 --type half --two-d=true --device-type {device} --profile"
        );
        assert_gives(&flags, 0, &[target, "Steps in order", "histogram_regions", "Passed"]);
    }
}

#[test]
fn the_errors_that_options_call_for_pass() {
    let (size, unsigned) =
        ("--inner-dim-size=9 --limits-size=2", "--use-float-arithmetic-with-unsigned-int-output=1");
    assert_gives(&format!("{size} {unsigned} --use-float-arithmetic=1"), 0, &["Expected invalid_option"]);
    assert_gives(&format!("{size} --update=1 --use-float-arithmetic=1"), 0, &["Expected invalid_option"]);
    assert_gives(&format!("{size} {unsigned} --output-type=float"), 0, &["Expected poplibs_error"]);
}

#[test]
fn bad_flags_are_named() {
    for (flags, cause) in [
        ("--limits-size=0", "at least one level"),
        ("--limits-size=99999999999", "past the limit"),
        ("--limits-size=2 --limits-step -1", "must ascend"),
        ("--limits-size=2 --data-min nan", "finite"),
        ("--limits-size=2 --tiles-per-ipu 0", "tiles"),
        ("--limits-size=2 --two-d maybe", "boolean"),
    ] {
        assert_gives(&format!("--inner-dim-size=9 {flags}"), 2, &[cause]);
    }
}

#[test]
#[ignore = "slow without optimisation"]
fn slow_a_rounded_count_fails_the_check() {
    let flags = "--inner-dim-size=16777217 --limits-size=1 --type=half --data-min=0 --data-range=1 --tiles-per-ipu=128";
    assert_gives(
        &format!("{flags} --use-float-arithmetic=true"),
        1,
        &["0 16777216\n", "0 16777217\n", "Failed"],
    );
}

#[test]
#[ignore = "needs the reference data"]
fn poplibs_own_command_lines_give_their_outcomes() {
    let rows = reference::table("histogram-test-matrix.csv");
    assert_eq!(rows.len(), 35);
    for row in rows {
        let outcome = match (&*row["expected"], &*row["output_dtype"]) {
            ("pass", "float") => "Result (f32)".to_owned(),
            ("pass", _) => "Result (u32)".to_owned(),
            (error, _) => format!("Expected {error}"),
        };
        assert_gives(&row["flags"], 0, &[&outcome, "Passed"]);
    }
}
