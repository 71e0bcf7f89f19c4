//! What a profile keeps: its setup, its peak, its steps' details, and enough to run it again.

use popops::profile::Profile;
use report::table::grouped;
use serde_json::json;

use crate::folder::Folder;
use crate::reports::{SAMPLE, assert_has};

#[test]
fn a_full_chips_profile_is_short_and_starts_with_its_summary() {
    let folder = Folder::new();
    folder.run("histogram random:f16:1024x1024 --levels pow2:-4:4 --estimate --profile p.ron");
    let text = folder.read("p.ron");
    assert!(
        text.len() < 25_000 && text.lines().all(|line| line.len() < 500) && !text.contains("None"),
        "{text}"
    );
    assert_has(&String::from_iter(text.lines().take(10)), &["total:", "peak_tile_bytes:", "peak_step:"]);
    let profile = Profile::parse(&text.replace('\n', "\r\n"), "p.ron").unwrap();
    assert_eq!(profile.to_ron().unwrap(), text);
    assert!(profile.execution.steps.iter().all(|step| step.tile_cycles.iter().count() == 1472));
    for (old, new, cause) in [
        ("*1472", "*1473", "does not describe a machine of 1472 tiles"),
        ("cycles: {", "cycles: {999: \"1\",", "step 999"),
        ("live_bytes", "live", "`live`"),
        ("([0", "([99", "there is no loop 99"),
        ("(tile: 0, cycles: ", "(tile: 0, cycles: 1", "does not add up"),
    ] {
        folder.write("bad.ron", text.replace(old, new)).refuses("report bad.ron", cause);
        folder.refuses("run bad.ron", cause);
    }
}

#[test]
fn no_operation_writes_its_unset_fields() {
    for operation in ["argmin", "median", "topk --k 2", "quantile --q 0.3"] {
        let folder = Folder::new();
        let first = folder.run(&format!("{operation} random:f32:40 --tiles 2 --profile p.ron"));
        assert!(!folder.read("p.ron").contains("None"), "{}", folder.read("p.ron"));
        assert_eq!(folder.run("run p.ron"), first);
    }
}

#[test]
fn version_2_opens_as_it_was_written() {
    let folder = Folder::new();
    folder.write("p.ron", include_str!("samples/profile-v2.ron"));
    let text = folder.run("report p.ron --step * --html p.html --trace t.json");
    assert_has(&text, &["workers=4 (was 6)", "Listing 1: argmax_rows", "ld64step r1, data", "tile 0 sends"]);
}

#[test]
fn the_steps_the_headline_and_the_refusal_agree_on_the_peak() {
    let (folder, median) = (Folder::new(), "median random:f32:64x768 --axes 1 --tiles 184");
    folder.run(&format!("{median} --profile p.ron --save-plan plan.ron"));
    let report = folder.json("report p.ron --steps");
    let (memory, steps) = (&report["memory"], report["steps"].as_array().unwrap());
    let [peak, tile] = ["peak_tile_bytes", "peak_tile"].map(|field| memory[field].as_u64().unwrap());
    assert_eq!(steps.iter().map(|step| step["live_bytes"].as_u64().unwrap()).max(), Some(peak));
    let step = memory["peak_step"].as_str().unwrap();
    assert_has(
        &folder.run("report p.ron"),
        &[&format!("of tile {tile}, at {step}"), "variables live on tile"],
    );
    let tight = format!("{median} --plan plan.ron --set tile_bytes={}", peak - 1);
    folder.refuses(&tight, &format!("tile {tile} needs {peak} bytes at step `{step}`"));
}

#[test]
fn every_view_names_its_overrides_and_its_files() {
    let folder = Folder::new();
    folder.vector("x.npy", &[1f32, 2.0]);
    let run = "argmax x.npy --tiles 4 --plan poplibs --set workers=8 --profile p.ron";
    let words = ["workers=8 (was 6)", "plan poplibs", "from x.npy", "Extrapolated"];
    for command in
        [run, "report p.ron --html p.html --trace t.json", "report p.ron --step *", "diff p.ron p.ron"]
    {
        assert_has(&folder.run(command), &words);
    }
    ["p.html", "t.json"].iter().for_each(|file| assert_has(&folder.read(file), &words));
    let json = folder.json(run);
    assert_eq!(json["overrides"], json!([{"field": "workers", "value": "8", "was": "6"}]));
    assert_eq!(json["extrapolated"], true);
    assert_eq!(folder.json("argmax x.npy --tiles 4 --chips 2 --set workers=6")["extrapolated"], false);

    folder.write("t.ron", folder.run("target show mk1 --set workers=3").replace("\"mk1\"", "\"mine\""));
    let text = folder.run("exchange gather --count 4 --bytes 4 --target t.ron");
    assert_has(&text, &["On mine", "based on mk1, with workers=3 (was 6)"]);
}

#[test]
fn a_budget_fails_the_command_and_keeps_its_files() {
    let (folder, argmax) = (Folder::new(), "argmax random:f32:100 --tiles 2");
    let total = folder.json(argmax)["cycles"]["total"].as_u64().unwrap();
    folder.run(&format!("{argmax} --max-cycles {total}"));
    folder.gives(&format!("{argmax} --max-cycles {} --profile p.ron", total - 1), 1, &["Failed: the total"]);
    folder.gives("report p.ron --max-cycles 1", 1, &["is above 1."]);
    folder.gives("exchange gather --count 4 --bytes 4 --max-cycles 1", 1, &["is above 1."]);
    folder.refuses("report p.ron --max-cycles lots", "whole number");
}

#[test]
fn a_profile_runs_again() {
    let folder = Folder::new();
    folder.vector("data/x.npy", &[3f32, 9.0, 1.0]).write("kept/old.ron", SAMPLE);
    for flags in ["", "--estimate"] {
        let first =
            folder.run(&format!("median data/x.npy --tiles 2 --set workers=2 {flags} --profile kept/p.ron"));
        assert_eq!(folder.run("run kept/p.ron --profile again.ron"), first);
        assert_eq!(folder.read("again.ron"), folder.read("kept/p.ron"));
    }
    assert_has(&folder.run("run kept/p.ron --target bow --out out"), &["On bow", "= 3.0"]);
    assert_has(&folder.run("run kept/old.ron"), &["argmax of f16[2, 1000] over axis 1"]);
    folder.refuses("run again.ron --profile again.ron", "it is also the input");
    folder.run("exchange gather --count 4 --bytes 4 --profile e.ron");
    folder.refuses("run e.ron", "has no workload");
}

#[test]
fn an_exchange_opens_to_its_busiest_ports() {
    let folder = Folder::new();
    folder.run("exchange gather --count 9 --bytes 400 --tiles 16 --profile p.ron");
    assert_has(&folder.run("report p.ron --step *"), &["tile 0 receives 3,600 900", "tile 1 sends 400 100"]);
    // So many messages are priced as one pattern.
    folder.run("exchange all-to-all --count 100 --bytes 40 --tiles 100 --profile p.ron");
    assert_has(
        &folder.run("report p.ron --step *"),
        &["tile 0 receives 4,000 1,000", "tile 0 sends 4,000 1,000"],
    );
    folder.refuses("report p.ron --step absent", "no step matches `absent`");
}

#[test]
fn a_vertex_on_one_worker_counts_for_a_sixth_of_a_tile() {
    let folder = Folder::new();
    folder.run("argmax random:f32:48x500 --axis 1 --tiles 2 --plan poplibs --profile p.ron");
    let profile = Profile::read(folder.path("p.ron")).unwrap();
    let text = folder.run("report p.ron");
    for (name, side_by_side) in [("argmax_gather", 1), ("argmax_sparse", 6)] {
        let mut vertices = profile.execution.steps.iter().flat_map(|step| &step.vertices);
        let used = vertices.find(|vertex| vertex.name == name).unwrap();
        assert_has(&text, &[&format!("{name} {} {}", used.count, grouped(used.cycles / side_by_side))]);
    }
}

#[test]
fn version_1_opens_in_every_view_and_says_what_it_lacks() {
    let folder = Folder::new();
    folder.write("p.ron", SAMPLE.replace("set: []", "set: [\"workers = 6\"]"));
    let words = ["format version 1 lacks listings", "with workers=6"];
    for command in [
        "report p.ron --html p.html --trace t.json",
        "report p.ron --step *",
        "diff p.ron p.ron --html d.html",
    ] {
        assert_has(&folder.run(command), &words);
    }
    ["p.html", "d.html", "t.json"].iter().for_each(|file| assert_has(&folder.read(file), &words));
    let json = folder.json("report p.ron");
    assert_eq!((&json["memory"]["peak_step"], &json["lacks"][0]), (&json!(null), &json!("listings")));
}
