//! The flags of `histogram`, `argmax`, `argmin`, `median`, `quantile` and `topk`.

use popops::profile::Profile;
use serde_json::json;

use crate::folder::{Folder, values};

fn with_matrix() -> Folder {
    let folder = Folder::new();
    folder.npy_of("x.npy", "<f4", "2, 3", bytemuck::cast_slice(&[3f32, -1.0, 2.0, 0.5, 9.0, -4.0]));
    folder
}

#[test]
fn top_k_and_quantiles_take_their_flags() {
    let folder = Folder::new();
    folder.array("x.npy", "2, 3", &[4f32, 9.0, 4.0, 7.0, 1.0, 8.0]);
    assert_eq!(values(&folder.json("topk x.npy --k 2"), "indices"), &json!([1, 0, 2, 0]));
    assert_eq!(
        values(&folder.json("topk x.npy --k 1 --axis 0 --smallest"), "values"),
        &json!([4.0, 1.0, 4.0])
    );
    assert_eq!(values(&folder.json("quantile x.npy --q 0,0.99 --axes 1"), "indices"), &json!([0, 1, 2, 0]));
    folder.gives("quantile x.npy --q 0.5", 0, &["method `lower`"]);
    folder.refuses("topk x.npy --k 4", "only 3 elements");
    folder.refuses("quantile x.npy --q 99.9", "divide by 100");
}

#[test]
fn a_median_filter_is_two_steps() {
    let folder = Folder::new();
    let steps =
        r#"Windows(input: "x", output: "w", shape: [3]), Median(input: "w", values: "y", axes: [-1])"#;
    folder.write(
        "w.ron",
        format!(r#"(inputs: [(name: "x", values: [1, 9, 2, 3, 0])], steps: [{steps}], outputs: ["y"])"#),
    );
    assert_eq!(values(&folder.json("run w.ron"), "y"), &json!([2.0, 3.0, 2.0]));
    folder.write("w.ron", folder.read("w.ron").replace("[3]", "[6]")).refuses("run w.ron", "no run of 6");
}

#[test]
fn the_windows_of_a_large_image_are_planned_without_listing_them() {
    let folder = Folder::new();
    let steps = r#"Windows(input: "x", output: "w", shape: [5, 5], axes: [1, 2]), Median(input: "w", values: "y", axes: [3, 4])"#;
    folder.write(
        "w.ron",
        format!(
            r#"(inputs: [(name: "x", source: "random:f16:3x1080x1920")], steps: [{steps}], outputs: ["y"])"#
        ),
    );
    assert!(folder.json("run w.ron --estimate")["cycles"]["total"].as_u64().unwrap() > 0);
}

#[test]
fn a_signalling_nan_is_counted_in_the_last_bin() {
    let folder = Folder::new();
    folder.vector("x.npy", &[f32::from_bits(0x7f80_0001), 0.5, f32::from_bits(0xff80_0001)]);
    for count in ["Passes", "Search", "Even", "Exponent"] {
        folder.write("plan.ron", format!("Histogram(layout: InPlace, count: {count}, fan_in: 8)"));
        let run = folder.json("histogram x.npy --levels 1,2 --plan plan.ron");
        assert_eq!(values(&run, "counts"), &json!([1, 0, 2]), "{count}");
    }
}

#[test]
fn the_summary_shows_the_result_and_what_was_reduced() {
    let folder = with_matrix();
    let summary = folder.run("histogram x.npy --levels -1,0.1 --dtype f16");
    for part in ["[-1.0, 0.099975586)", "converted f32 to f16", "Total cycles"] {
        assert!(summary.contains(part), "{summary}");
    }
    let summary = folder.run("argmin x.npy --axis -1");
    assert!(summary.contains("over axis 1") && summary.contains("[1, 2]"), "{summary}");
}

#[test]
fn axes_choose_what_is_reduced() {
    let folder = with_matrix();
    for (command, shape, indices) in [
        ("argmax", json!([3]), json!([0, 1, 0])),
        ("argmax --axis all --keepdims", json!([1, 1]), json!([4])),
        ("median", json!([]), json!([3])),
        ("median --axes -1,-2 --keepdims", json!([1, 1]), json!([3])),
        ("median --axes none", json!([2, 3]), json!([0, 0, 0, 0, 0, 0])),
    ] {
        let json = folder.json(&format!("{command} x.npy"));
        assert_eq!(json["results"]["indices"], json!({"dtype": "i32", "shape": shape, "values": indices}));
    }
}

#[test]
fn the_gradient_goes_to_each_median() {
    let json = with_matrix().vector("up.npy", &[5f32, 7.0]).json("median x.npy --axes 1 --grad up.npy");
    assert_eq!(values(&json, "grad"), &json!([0.0, 0.0, 5.0, 7.0, 0.0, 0.0]));
}

#[test]
fn written_counts_can_be_added_to() {
    let folder = with_matrix();
    folder.run("histogram x.npy --levels 0,3 --out first/results");
    let json = folder.json("histogram x.npy --levels 0,1 --update first/results/counts.npy");
    assert_eq!(values(&json, "counts"), &json!([4, 3, 5]));
    let json = folder
        .vector("numpy.npy", &[10i64])
        .json("histogram x.npy --levels 0,3 --bins closed --update numpy.npy");
    assert_eq!(
        json["results"]["counts"],
        json!({"dtype": "u32", "shape": [1], "values": [13], "levels": [0.0, 3.0]})
    );
    folder
        .vector("full.npy", &[u32::MAX, 0])
        .refuses("histogram x.npy --levels 0 --update full.npy", "overflow");
}

#[test]
fn levels_from_a_file_are_rounded_once() {
    let folder = with_matrix();
    folder.npy_of("levels.npy", "<f8", "1,", &(2049.0f64 + 1e-9).to_le_bytes());
    let json = folder.json("histogram x.npy --dtype f16 --levels levels.npy");
    assert_eq!(json["results"]["counts"]["levels"], json!([2050.0]));
    folder.refuses("histogram x.npy --levels x.npy", "must be a vector");
    folder.vector("down.npy", &[2, 1]).refuses("histogram x.npy --levels down.npy", "down.npy: levels must");
}

#[test]
fn threads_change_neither_results_nor_the_profile() {
    let folder = Folder::new();
    let command = "argmax random:f32:64x4096 --axis 1 --seed 3 --tiles 32";
    let [one, four] = [1, 4].map(|n| folder.json(&format!("{command} --threads {n} --profile {n}.ron")));
    assert_eq!((&one, folder.read("1.ron")), (&four, folder.read("4.ron")));
    assert_ne!(one["results"], folder.json(&command.replace("seed 3", "seed 4"))["results"]);
    let profile = Profile::read(folder.path("1.ron")).unwrap();
    assert_eq!(profile.to_ron().unwrap(), folder.read("1.ron"));
    assert_eq!(profile.workload.unwrap().inputs[0].seed, Some(3));
}

#[test]
fn a_saved_plan_gives_the_same_run() {
    let folder = Folder::new();
    for command in ["histogram --levels 0,1", "argmin --axis 1", "median --axes 1"] {
        let command = format!("{command} random:f16:8x300 --tiles 8");
        let first = folder.json(&format!("{command} --explain --save-plan plan.ron"));
        let second = folder.json(&format!("{command} --plan plan.ron"));
        assert_eq!((&first["cycles"], &first["results"]), (&second["cycles"], &second["results"]));
    }
}

#[test]
fn an_estimate_has_cycles_and_no_results() {
    let (folder, command) = (Folder::new(), "histogram random:f16:64x100 --levels 0,1 --plan poplibs");
    let (run, estimate) = (folder.json(command), folder.json(&format!("{command} --estimate")));
    assert_eq!((&estimate["cycles"], &estimate["results"]), (&run["cycles"], &json!({})));
    assert_eq!(estimate["estimated"], true);
    assert!(folder.run(&format!("{command} --estimate --seed 1")).contains("ignores --seed"));
}

#[test]
fn an_oversize_program_is_refused_before_its_data_is_read() {
    let folder = Folder::new();
    // Converting these would fail, with another message.
    folder.vector("x.npy", &[1e30f32; 400_000]);
    folder.refuses("histogram x.npy --dtype f16 --levels 0 --tiles 1", "program does not fit");
    let json = folder.json("histogram x.npy --levels 0 --tiles 1 --allow-oversize");
    assert_eq!(values(&json, "counts"), &json!([0, 400_000]));
    assert!(json["memory"]["excess_bytes"].as_u64() > Some(0));
}

#[test]
fn bad_and_clashing_flags_are_named() {
    let folder = with_matrix();
    folder.vector("out/indices.npy", &[1f32]).write("regions.ron", "[(tile: 0, start: 0, end: 6)]");
    for (command, cause) in [
        ("argmax x.npy --estimate --out results", "cannot be used with"),
        ("argmax x.npy --seed 1", "need a random input"),
        ("argmax random:f32:4 --tensor w", "needs a file"),
        ("argmax x.npy --axis 2", "out of range"),
        ("argmax x.npy --threads 0", "--threads"),
        ("argmax x.npy --mapping diagonal", "not a mapping"),
        ("argmax x.npy --plan fastest", "not a plan"),
        ("argmax absent.npy", "absent.npy"),
        ("argmax random:i32:4 --arithmetic float", "f16 or f32"),
        ("argmax random:f32:4 --dtype i32", "not a whole number"),
        ("median x.npy --axes 1,-1", "more than once"),
        ("median x.npy --axes 1 --grad x.npy", "must have shape"),
        ("argmax x.npy --profile ./x.npy", "also the input"),
        ("argmax out/indices.npy --out out", "also the input"),
        ("argmax x.npy --mapping regions.ron --profile regions.ron", "also the input"),
        ("argmax x.npy --profile a.ron --save-plan a.ron", "also the output"),
        ("argmax x.npy --out x.npy", "needs a folder"),
        ("argmax x.npy --out results --profile results", "also the output"),
        ("argmax x.npy --out results --profile absent/run.ron", "absent"),
    ] {
        folder.refuses(command, cause);
    }
    assert!(!folder.path("results").exists());
}
