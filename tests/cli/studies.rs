//! `ipusim study`.

use std::process::Stdio;

use crate::folder::Folder;
use crate::reports::assert_has;

const RESULTS: [&str; 3] = ["results.ron", "results.csv", "results.html"];

fn with_study(source: &str, axes: &str) -> Folder {
    let folder = Folder::new();
    let steps = r#"steps: [Histogram(input: "x", output: "y", levels: [0])], outputs: ["y"]"#;
    folder.write("in/w.ron", format!(r#"(tiles: 4, inputs: [(name: "x", source: "{source}")], {steps})"#));
    folder.write("in/s.ron", format!("(workload: \"w.ron\",\naxes: [{axes}])"));
    folder
}

fn results(folder: &Folder, out: &str) -> [String; 3] {
    RESULTS.map(|name| folder.read(&format!("{out}/{name}")))
}

#[test]
fn a_point_costs_what_the_command_does() {
    let axes = r#"Shape([[40, 50]]), Dtype([f32]), Levels(["-1,0,1"]), Mapping(["transposed"]), Plan(["poplibs"]),
        Arithmetic([uint]), Target(["mk1"]), Tiles([3, 5]), Chips([2]), Set(field: "workers", values: [4])"#;
    let folder = with_study("random:f16:9", axes);
    let point = &folder.json("study in/s.ron --out out")["rows"][1]["measurement"]["Done"];
    let alone = folder.json(
        "histogram random:f32:40x50 --levels -1,0,1 --mapping transposed --plan poplibs --arithmetic uint \
         --target mk1 --tiles 5 --chips 2 --set workers=4",
    );
    assert_eq!(
        (&point["cycles"], &point["peak_tile_bytes"]),
        (&alone["cycles"], &alone["memory"]["peak_tile_bytes"])
    );
}

#[test]
fn paired_axes_move_together() {
    let paired = r#"Paired([Tiles([2, 4, 8]), Set(field: "tile_bytes", values: [80000, 40000, 20000])])"#;
    let folder = with_study("random:f16:900", &format!("Dtype([f16, f32]), {paired}, Chips([1, 2])"));
    let json = folder.json("study in/s.ron --out out");
    assert_eq!(json["rows"].as_array().unwrap().len(), 12);
    assert_eq!(json["rows"][9]["values"], serde_json::json!(["f32", "4", "40000", "2"]));
    let alone = folder.json("histogram random:f32:900 --levels 0 --tiles 4 --chips 2 --set tile_bytes=40000");
    assert_eq!(json["rows"][9]["measurement"]["Done"]["cycles"], alone["cycles"]);
    assert!(folder.read("out/results.csv").starts_with("dtype,tiles,tile_bytes,chips,cycles"));
}

#[test]
fn two_axes_of_numbers_give_a_map_that_marks_its_doubtful_points() {
    let memory = r#"Set(field: "tile_bytes", values: [638976, 20000, 10000])"#;
    let folder = with_study("random:f32:10000", &format!("{memory}, Tiles([1, 2, 3, 4, 5, 6, 7, 8])"));
    folder.run("study in/s.ron --out out --estimate");
    let map = folder.read("out/results-cycles-map.svg");
    let words =
        ["Cycles by tile_bytes and tiles", ">extrapolated<", ">does not fit<", " cycles\n", "Estimated"];
    assert!(words.iter().all(|word| map.contains(word)) && map.matches("<title>").count() == 24, "{map}");
    assert!(!folder.path("out/results-cycles.svg").exists());

    // Few enough to be lines too. The old plots do not outlive their study.
    folder.write("in/s.ron", format!("(workload: \"w.ron\", axes: [{memory}])"));
    folder.run("study in/s.ron --out out --overwrite");
    assert!(folder.read("out/results-memory.svg").contains("tile_bytes (log scale)"));
    assert!(!folder.path("out/results-cycles-map.svg").exists());
}

#[test]
fn a_study_names_its_setup_and_leads_with_time_when_clocks_differ() {
    let folder = with_study("x.npy", r#"Target(["mk2", "bow"]), Set(field: "rows", values: [9])"#);
    folder.write("in/w.ron", folder.read("in/w.ron").replace("tiles: 4", r#"tiles: 4, set: ["workers=8"]"#));
    let summary = folder.vector("in/x.npy", &[1f32]).run("study in/s.ron --out out");
    assert_has(
        &summary,
        &["Caveat Microseconds Cycles", "The clocks differ", "2 of 2 points are extrapolated"],
    );
    for text in [summary, folder.read("out/results.html"), folder.read("out/results-time.svg")] {
        assert_has(&text, &["4 tiles, workers=8", "Using rows 9", "x.npy"]);
    }
    assert_has(&folder.read("out/results-cycles.svg"), &["microseconds"]);
}

#[test]
fn a_line_that_lies_under_another_is_drawn_wider() {
    let folder = with_study("random:f16:900", r#"Tiles([1, 2]), Mapping(["linear", "transposed"])"#);
    folder.run("study in/s.ron --out out");
    let plot = folder.read("out/results-cycles.svg");
    assert_has(&plot, &[r##""#3274d9" stroke-width="5.5""##, r##""#ee8a2b" stroke-width="2""##]);
}

#[test]
fn failures_are_rows_and_idle_axes_are_called_out() {
    let folder = with_study("random:f32:200000", r#"Tiles([1, 8]), Mapping(["linear", "transposed"])"#);
    let summary = folder.run("study in/s.ron --out out --estimate");
    assert!(
        summary.contains("2 of 4 points failed") && summary.contains("`mapping` changed nothing"),
        "{summary}"
    );
    assert!(!summary.contains("`tiles` changed"), "{summary}");
    assert!(results(&folder, "out").iter().all(|text| text.contains("does not fit")));
}

#[test]
fn a_checkpoints_tensors_are_totalled_and_their_names_stay_text() {
    let folder = with_study("model.safetensors", r#"Tensors(["*.w", "=1+1.w"])"#);
    let tensors = [("=1+1.w", 0, 400), ("</script><b>.w", 400, 4000), ("bias", 4000, 4004)].map(
        |(name, start, end)| {
            format!(
                r#""{name}":{{"dtype":"F32","shape":[{}],"data_offsets":[{start},{end}]}}"#,
                (end - start) / 4
            )
        },
    );
    let header = format!("{{{}}}", tensors.join(","));
    folder.write(
        "in/model.safetensors",
        [&header.len().to_le_bytes()[..], header.as_bytes(), &[0; 4004]].concat(),
    );
    let json = folder.json("study in/s.ron --out out");
    let cycles =
        |list: &str, row: usize| json[list][row]["measurement"]["Done"]["cycles"]["total"].as_u64().unwrap();
    assert_eq!(json["rows"].as_array().unwrap().len(), 2);
    assert_eq!(cycles("totals", 0), cycles("rows", 0) + cycles("rows", 1));
    let [_, csv, page] = results(&folder, "out");
    assert!(csv.contains("\n'=1+1.w,") && !page.contains("<b>") && page.contains(".w</text>"));
}

#[test]
fn a_killed_study_resumes_to_the_same_results() {
    let tiles = Vec::from_iter(1..=150);
    let folder = with_study("random:f16:40000", &format!("Tiles({tiles:?})"));
    folder.run("study in/s.ron --out whole --threads 3");
    let mut study =
        folder.command("study in/s.ron --out cut --threads 1").stdout(Stdio::null()).spawn().unwrap();
    let journal = || std::fs::read_to_string(folder.path("cut/journal.txt")).unwrap_or_default();
    while journal().lines().count() < 4 && study.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    study.kill().unwrap();
    study.wait().unwrap();
    // As if the kill had come in the middle of a line.
    let kept = journal();
    folder.write("cut/journal.txt", &kept[..kept.len() - 5]);
    let summary = folder.run("study in/s.ron --out cut");
    assert!(summary.contains(&format!("{} of them from before", kept.lines().count() - 2)), "{summary}");
    assert_eq!(results(&folder, "cut"), results(&folder, "whole"));
    assert!(folder.run("study in/s.ron --out cut").contains("150 of them from before"));
}

#[test]
fn any_change_refuses_the_old_folder() {
    let folder = with_study("x.npy", r#"Levels(["0", "levels.npy"])"#);
    folder.vector("in/x.npy", &[1f32]).vector("in/levels.npy", &[1f32]).run("study in/s.ron --out out");
    folder.refuses("study in/s.ron --out out --estimate", "--overwrite");
    for file in ["in/x.npy", "in/levels.npy", "in/w.ron", "in/s.ron", "out/journal.txt"] {
        match file.rsplit_once('.').unwrap().1 {
            "npy" => _ = folder.vector(file, &[2f32]),
            "ron" => _ = folder.write(file, folder.read(file) + "\n"),
            _ => std::fs::remove_file(folder.path(file)).unwrap(),
        }
        let before = results(&folder, "out");
        folder.refuses("study in/s.ron --out out", "--overwrite");
        assert_eq!(results(&folder, "out"), before);
        assert!(!folder.run("study in/s.ron --out out --overwrite").contains("from before"));
    }
}

#[test]
fn a_bad_study_is_refused_before_it_starts() {
    let many = Vec::from_iter(1..=400);
    for (axes, cause) in [
        ("", "at least one axis"),
        ("Tiles([])", "s.ron:2:"),
        ("Paired([Tiles([1, 2]), Chips([1])])", "[2, 1] values"),
        ("Paired([Tiles([1, 2])])", "two or more axes"),
        ("Tiles([1]), Paired([Chips([1]), Tiles([2])])", "same thing"),
        (r#"Paired([Tiles([1]), Plan(["poplib"])])"#, "s.ron:2:"),
        ("Tiles([2, 2])", "`2` twice"),
        (r#"Tiles([2]), Set(field: "tiles", values: [4])"#, "same thing"),
        (r#"Set(field: "wokers", values: [4])"#, "no field `wokers`"),
        (r#"Levels(["2,1"])"#, "strictly increase"),
        (r#"Tensors(["*"])"#, "an input that is a file"),
        (r#"Tensors(["*"])"#, "s.ron:2:"),
        ("Plan([\"auto\",\n\"poplib\"])", "s.ron:3:"),
        (r#"Mapping(["transpose"])"#, "`transpose` is not a mapping"),
        (r#"Target(["mk9"])"#, "s.ron:2:"),
        (r#"Plan(["absent.ron"])"#, "absent.ron"),
        (&format!("Tiles({many:?}), Chips({many:?})"), "limit of 100000 points"),
    ] {
        let folder = with_study("random:f16:9", axes);
        folder.refuses("study in/s.ron --out out", cause);
        assert!(!folder.path("out").exists());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_point_that_the_host_had_no_room_for_is_tried_again() {
    // The last does not fit on the chip, which no host can change.
    let folder = with_study(
        "random:f32:8",
        "Shape([[8], [100000000], [1000000000]]), Tiles([1472]), Distribution([constant])",
    );
    let output = folder.run_limited("ulimit -v 390000", "study in/s.ron --out out --threads 1");
    let summary = String::from_utf8_lossy(&output.stdout);
    assert!(summary.contains("no room") && summary.contains("try again the 1 that"), "{output:?}");
    let summary = folder.run("study in/s.ron --out out");
    assert!(
        summary.contains("2 of them from before") && summary.contains("1 of 3 points failed"),
        "{summary}"
    );
    assert!(results(&folder, "out").iter().all(|text| !text.contains("no room")));
}
