//! `ipusim diff`.

use popops::profile::Profile;
use sim::DType;

use crate::folder::Folder;
use crate::reports::{SAMPLE, assert_has, with_sample};

/// Gates from the sample to the sample after `edit`.
#[track_caller]
fn assert_gate(limit: &str, edit: impl FnOnce(&mut Profile), status: i32, words: &str) {
    let line = format!("diff before.ron p.ron --fail-above {limit}");
    with_sample(edit).write("before.ron", SAMPLE).gives(&line, status, &[words]);
}

#[test]
fn runs_under_other_plans_and_targets_line_up() {
    let folder = Folder::new();
    let median = "median random:f32:2000 --tiles 8";
    folder.run(&format!("{median} --plan poplibs --profile a.ron"));
    folder.run(&format!("{median} --set sync_cycles=7 --profile b.ron"));
    let text = folder.run("diff a.ron b.ron --html d.html");
    let parts =
        ["sync_cycles 150 7", "plan of median Poplibs", "sort step */compare and swap", "gone", "new"];
    assert_has(&text, &parts);
    assert_has(&folder.read("d.html"), &["sync_cycles"]);
    assert_has(&folder.run("diff a.ron a.ron"), &["the plans are the same"]);
}

#[test]
fn the_gate_fails_only_above_its_limit() {
    let slower = |p: &mut Profile| {
        p.execution.cycles.compute += p.execution.cycles.total;
        p.execution.cycles.total *= 2;
    };
    assert_gate("0", |_| (), 0, "Passed");
    assert_gate("100", slower, 0, "Passed");
    assert_gate("99.9%", slower, 1, "Failed: total cycles rose");
    assert_gate("0", |p| p.execution.memory.peak_tile_bytes += 1, 1, "Failed: peak tile bytes rose");
    assert_gate("0", |p| p.execution.memory.peak_tile_bytes -= 1, 0, "Passed");
    assert_gate("0", |p| p.execution.cycles.host *= 2, 0, "Passed");
    assert_gate("1000", |p| p.execution.memory.excess_bytes = 1, 1, "no longer fits");
}

#[test]
fn time_and_memory_have_their_own_limits() {
    let folder = with_sample(|p| p.execution.memory.peak_tile_bytes *= 2);
    folder.write("before.ron", SAMPLE);
    for (flags, status, words) in [
        ("--fail-time-above 0", 0, "Passed: no rise above 0% in total cycles."),
        ("--fail-memory-above 50", 1, "Failed: peak tile bytes rose"),
        ("--fail-above 0 --fail-memory-above 100", 0, "0% in total cycles or 100% in peak tile bytes"),
        ("--max-cycles 2,058", 1, "Failed: the total of 2,059 cycles is above 2,058."),
    ] {
        folder.gives(&format!("diff before.ron p.ron {flags}"), status, &[words]);
    }
}

#[test]
fn time_is_compared_when_clocks_differ() {
    let folder = Folder::new();
    for (name, flags) in [("mk2", ""), ("bow", "--target bow"), ("slow", "--set clock_mhz=100")] {
        folder.run(&format!("argmax random:f32:900 --tiles 4 {flags} --profile {name}.ron"));
    }
    let faster = folder.run("diff mk2.ron bow.ron --fail-above 0");
    let headline = faster.lines().find(|line| line.starts_with("From before")).unwrap();
    assert_has(headline, &["total microseconds", "(-28.4%)"]);
    assert_has(&faster, &["Microseconds by step", "The clocks differ", "Passed"]);
    let words = ["Failed: total microseconds rose", "clock_mhz=100 (was 1325)", "Extrapolated"];
    folder.gives("diff mk2.ron slow.ron --fail-above 0 --html d.html", 1, &words);
    assert_has(&folder.read("d.html"), &words);
}

#[test]
fn the_gate_refuses_what_is_not_like_for_like() {
    assert_gate("5", |p| p.inputs[0].shape.reverse(), 2, "(f16[2, 1000]) and are now (f16[1000, 2])");
    assert_gate("5", |p| p.inputs[0].dtype = DType::F32, 2, "are now (f32[2, 1000])");
    assert_gate("5", |p| p.estimated = true, 2, "one is an estimate");
    assert_gate("5", |p| p.inputs[0].name = "renamed".into(), 0, "Passed");
    for limit in ["-1", "nan", "inf", "lots"] {
        assert_gate(limit, |_| (), 2, "0 or more");
    }
    let folder = with_sample(|p| p.estimated = true);
    assert_has(&folder.write("before.ron", SAMPLE).run("diff before.ron p.ron"), &["Not like for like"]);
}
