//! `ipusim report`, and the profiles that it reads.

use popops::profile::{Profile, VERSION};
use serde_json::Value;

use crate::folder::Folder;

/// Written when version 1 was current. It must never be regenerated or edited.
pub const SAMPLE: &str = include_str!("samples/profile-v1.ron");

/// A folder with the sample as `p.ron`, after `edit`.
pub fn with_sample(edit: impl FnOnce(&mut Profile)) -> Folder {
    let mut profile = Profile::parse(SAMPLE, "sample").unwrap();
    edit(&mut profile);
    let folder = Folder::new();
    folder.write("p.ron", profile.to_ron().unwrap());
    folder
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let squeezed = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(parts.iter().all(|part| squeezed.contains(part)), "{parts:?} in\n{text}");
}

fn slices(trace: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(trace).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").cloned().collect()
}

#[test]
fn a_report_gives_back_what_the_run_measured() {
    let folder = Folder::new();
    let run = folder.json("median random:f32:4x300 --axes 1 --tiles 8 --profile p.ron");
    let report = folder.json("report p.ron --steps --trace t.json");
    assert_eq!((&report["cycles"], &report["memory"]), (&run["cycles"], &run["memory"]));
    assert_eq!(Profile::read(folder.path("p.ron")).unwrap().to_ron().unwrap(), folder.read("p.ron"));

    let total = run["cycles"]["total"].as_u64();
    let steps = report["steps"].as_array().unwrap().iter().filter(|step| step["kind"] != "Host");
    assert_eq!(steps.map(|step| step["cycles"].as_u64()).sum::<Option<u64>>(), total);
    let path = slices(&folder.read("t.json")).into_iter().filter(|slice| slice["pid"] == 1);
    assert_eq!(path.map(|slice| slice["args"]["cycles"].as_u64()).sum::<Option<u64>>(), total);
}

#[test]
fn version_1_is_still_read_however_it_was_saved() {
    let folder = Folder::new();
    folder.write("p.ron", SAMPLE).write("saved.ron", format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")));
    let text = folder.run("report p.ron --steps --html p.html --trace p.json");
    assert_has(
        &text,
        &["argmax of f16[2, 1000] over axis 1", "Total cycles 2,059", "argmax_rows", "Poplibs"],
    );
    assert_eq!(folder.run("report saved.ron --steps"), text);
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let newer = VERSION + 1;
    let folder = with_sample(|profile| profile.version = newer);
    folder.write("other.ron", format!("(version: {newer}, chiplets: [(kind: Optical(3))])"));
    folder.refuses("report p.ron", &format!("p.ron has profile format version {newer}"));
    folder.refuses("diff other.ron p.ron", &format!("other.ron has profile format version {newer}"));
}

#[test]
fn a_damaged_profile_is_refused_and_nothing_is_written() {
    let refuses = |folder: &Folder, cause| {
        folder.refuses("report p.ron --html p.html", cause);
        assert!(!folder.path("p.html").exists());
    };
    refuses(&Folder::new(), "cannot read p.ron");
    refuses(Folder::new().write("p.ron", b"\x93NUMPY\xff"), "p.ron is not UTF-8 text");
    refuses(Folder::new().write("p.ron", ""), "p.ron");
    refuses(Folder::new().write("p.ron", &SAMPLE[..SAMPLE.len() / 2]), "p.ron:");
    refuses(Folder::new().write("p.ron", SAMPLE.replace("estimated", "guessed")), "`guessed`");
    refuses(&with_sample(|p| p.execution.cycles.total += 1), "cycles.total");
    refuses(&with_sample(|p| p.target.tiles = 0), "tiles");
    refuses(&with_sample(|p| p.execution.memory.peak_tile = 99), "memory does not describe");
    refuses(&with_sample(|p| p.execution.steps[1].tile_cycles = vec![(u32::MAX, 1)].into()), "step 1");
    refuses(&with_sample(|p| p.execution.steps[1].balance = f64::NAN), "balance of step 1");
    refuses(&with_sample(|p| p.execution.steps[1].cycles = u64::MAX), "64 bits");
}

#[test]
fn names_stay_text() {
    const NAME: &str = "=1+1</script><!--\"\u{1b}[2J";
    let folder = with_sample(|profile| {
        profile.inputs[0].name = NAME.into();
        profile.operations[0].name = NAME.into();
        profile.warnings.push(NAME.into());
        profile.execution.memory.largest[0].0 = NAME.into();
        profile.execution.steps.iter_mut().for_each(|step| step.operation = NAME.into());
    });
    for command in ["report p.ron --steps --trace t.json", "diff p.ron p.ron"] {
        let text = folder.run(&format!("{command} --html p.html"));
        assert!(text.contains("=1+1</script>") && !text.contains('\u{1b}'), "{text}");
        let page = folder.read("p.html");
        assert!(page.contains("=1+1&#60;/script&#62;") && !page.contains("<!--"));
        assert_eq!(page.matches("</script").count(), page.matches("<script").count());
    }
    assert_eq!(slices(&folder.read("t.json"))[0]["name"], format!("{NAME}/search"));
}

#[test]
fn numbered_steps_fold_into_one_row() {
    let folder = Folder::new();
    folder.run("median random:f32:500 --tiles 8 --plan poplibs --profile p.ron");
    let steps = folder.json("report p.ron --steps")["steps"].as_array().unwrap().len();
    let text = folder.run("report p.ron --steps");
    assert_has(&text, &["The costliest step is median/sort step */compare and swap (compute)"]);
    assert!(steps > 50 && !text.contains("sort step 1"), "{text}");
}

#[test]
fn findings_name_the_cause() {
    let finds = |command: &str, finding| {
        let folder = Folder::new();
        folder.run(&format!("{command} --profile p.ron"));
        assert_has(&folder.run("report p.ron"), &[finding]);
    };
    finds("argmax random:f32:4x9000 --axis 1 --tiles 4", "It is spread evenly");
    finds(
        "argmax random:f32:4x1 --axis 1 --tiles 1 --set compute_set_cycles=200",
        "Launching vertices takes",
    );
    finds("exchange all-to-all --count 8 --bytes 400 --tiles 64", "It uses only 8 of 64 tiles");
    finds("exchange all-to-all --count 8 --bytes 400 --tiles 8", "Exchange takes");
    let uneven = with_sample(|profile| {
        let step = &mut profile.execution.steps[1];
        (step.tile_cycles, step.balance) = ([1, 1, step.cycles, 1].into_iter().collect(), 0.25);
    });
    assert_has(&uneven.run("report p.ron"), &["takes 25% as long as tile 2", "The slowest tile is 2"]);
}

#[test]
fn the_floor_counts_every_run_of_a_loop() {
    let floor = |times| {
        let steps = format!("Repeat(times: {times}, steps: [ArgMax(input: \"x\", output: \"y\")])");
        let inputs = "(name: \"x\", source: \"random:f32:400\")";
        let folder = Folder::new();
        folder.write("w.ron", format!("(tiles: 4, inputs: [{inputs}], steps: [{steps}], outputs: [\"y\"])"));
        let text = folder.run("run w.ron");
        let after = text.split_once("Floor cycles").unwrap().1;
        after.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    assert_eq!(floor(3), 3 * floor(1));
}

#[test]
fn a_program_with_no_steps_has_a_report() {
    let folder = with_sample(|profile| profile.execution = Default::default());
    let text = folder.run("report p.ron --steps --html p.html --trace t.json");
    assert!(text.contains("Total cycles") && !text.contains("Findings") && !text.contains("NaN"), "{text}");
    assert!(slices(&folder.read("t.json")).is_empty());
}
