//! Input past a limit of `docs/limits.md` is refused, and the message names the limit.

use crate::folder::Folder;

const ARGMAX: &str = r#"ArgMax(input: "x", output: "y")"#;

fn workload(steps: &str) -> Folder {
    let folder = Folder::new();
    let input = r#"(name: "x", source: "random:f32:64")"#;
    folder.write("w.ron", format!(r#"(tiles: 4, inputs: [{input}], steps: [{steps}], outputs: ["y"])"#));
    folder
}

fn nested(depth: usize, times: u64, steps: &str) -> String {
    format!("Repeat(times: {times}, steps: [").repeat(depth) + steps + &"])".repeat(depth)
}

#[test]
fn tensors_levels_and_machines() {
    let folder = Folder::new();
    folder.run(&format!("argmax random:f32:{}2", "1x".repeat(31)));
    for (line, cause) in [
        (&*format!("argmax random:f32:{}2", "1x".repeat(32)), "limit of 32"),
        ("argmax random:f32:17179869185", "limit of 17179869184 elements"),
        ("argmax random:f32:4294967296x4294967296", "limit of 17179869184 elements"),
        ("histogram random:f32:8 --levels even:0:1:65535", "limit of 65534"),
        ("median random:f32:8 --tiles 16385", "from 1 to 16384"),
        ("median random:f32:8 --chips 65", "from 1 to 64"),
        ("median random:f32:8 --chips 9 --tiles 16384", "131072 tiles in all"),
    ] {
        folder.refuses(line, cause);
    }
}

#[test]
fn an_input_larger_than_its_tiles_is_refused_before_planning() {
    for flags in ["--plan poplibs", "--mapping best", "--mapping tile:0", "--mapping transposed"] {
        Folder::new()
            .refuses(&format!("median random:f16:131072x131072 --axes 1 {flags}"), "step `input from host`");
    }
}

/// The exit status and standard error of a run with `--allow-oversize` and a cap on memory.
#[cfg(target_os = "linux")]
fn oversize_in_two_gigabytes(line: &str) -> (Option<i32>, String) {
    let output =
        Folder::new().run_limited("ulimit -v 2000000", &format!("{line} --allow-oversize --threads 1"));
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[cfg(target_os = "linux")]
#[test]
fn a_tensor_far_larger_than_the_chip_is_estimated_or_refused() {
    for (line, wanted, cause) in [
        ("argmax random:f32:50000x50000", 0, ""),
        ("argmax random:f32:1000000000x2 --axis 1 --plan poplibs", 2, "limit of 8388608"),
        ("median random:f16:2000000000 --plan poplibs", 2, "limit of 134217728"),
        ("argmax random:f32:40000x40000 --mapping cyclic:1", 2, "limit of 134217728"),
    ] {
        let (status, message) = oversize_in_two_gigabytes(&format!("{line} --estimate"));
        assert!(status == Some(wanted) && message.contains(cause), "{line}: {message}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_oversize_run_that_the_host_has_no_room_for() {
    for line in [
        "argmax random:f32:40000x40000 --axis 1",
        "argmax random:f32:2000000000 --mapping tile:0 --tiles 1 --estimate",
    ] {
        let (status, message) = oversize_in_two_gigabytes(line);
        assert!(status == Some(2) && message.contains("no room"), "{line}: {message}");
    }
}

#[test]
fn repeats() {
    workload(&nested(16, 1, ARGMAX)).run("run w.ron");
    workload(&nested(17, 1, ARGMAX)).refuses("run w.ron", "limit of 16");
    workload(&nested(10_000, 1, ARGMAX)).refuses("run w.ron", "nests too deeply");
    workload(&nested(2, 1001, ARGMAX)).refuses("run w.ron", "from 1 to 1000000 times");
    let many = String::from_iter((0..100).map(|n| format!(r#"Abs(input: "x", output: "y{n}"),"#)));
    workload(&nested(1, 1_000_000, &(many + ARGMAX))).refuses("run w.ron", "more than 100000000 steps");
}

#[test]
fn too_many_operations_are_refused_before_any_is_planned() {
    // Planning would stop at the first one's axis.
    let many = (0..10_000).map(|n| format!("ArgMax(input: \"x\", output: \"y{n}\", axis: 5),\n"));
    workload(&(String::from_iter(many) + ARGMAX)).refuses("run w.ron", "limit of 10000 histograms");
}

#[test]
fn too_many_compiled_steps_are_refused_before_the_rest_is_planned() {
    // PopLibs sorts 64 elements in over 60 steps. Planning the rest would stop at the last one's axis.
    let medians = |count| {
        let median = |n| format!("Median(input: \"x\", values: \"y{n}\", plan: \"poplibs\"),\n");
        workload(&(String::from_iter((0..count).map(median)) + r#"ArgMax(input: "x", output: "y", axis: 5)"#))
    };
    medians(2000).refuses("run w.ron", "more than 100000 steps");
    // A bound on these passes the limit, but their count does not.
    medians(400).refuses("run w.ron", "axis 5");
}

#[test]
fn a_concatenation_of_too_many_pieces() {
    let folder = workload(r#"Concat(inputs: ["x", "x"], output: "y", axis: 1)"#);
    folder.refuses("run w.ron --input x=random:f16:3000000x2 --tiles 64", "limit of 4194304 pieces");
}

#[test]
fn study_points() {
    let values = Vec::from_iter(1..=317);
    let axes = format!(r#"Tiles({values:?}), Set(field: "branch_cycles", values: {values:?})"#);
    let folder = workload(ARGMAX);
    folder.write("s.ron", format!(r#"(workload: "w.ron", axes: [{axes}])"#));
    folder.refuses("study s.ron --out out", "limit of 100000 points");
}
