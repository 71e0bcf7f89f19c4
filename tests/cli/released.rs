//! Files that release 0.1.0 read or wrote still open. `results.ron` and `outputs.json` are what it gave for them.

use std::path::Path;

use popops::profile::Profile;
use popops::study::{Measurement, Results};
use serde_json::Value;

use crate::folder::Folder;
use crate::reference;

fn with_samples() -> Folder {
    let folder = Folder::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/samples/0.1.0").read_dir().unwrap() {
        let entry = entry.unwrap();
        folder.copy(entry.file_name().to_str().unwrap(), &entry.path());
    }
    folder
}

#[test]
fn a_workload_and_its_mapping_give_the_same_results() {
    let folder = with_samples();
    let released: Value = serde_json::from_str(&folder.read("outputs.json")).unwrap();
    assert_eq!(folder.json("run workload.ron")["results"], released);
}

#[test]
fn a_study_has_the_same_points_and_its_results_open_whole() {
    let folder = with_samples();
    folder.run("study study.ron --out out");
    let [old, new] = ["results.ron", "out/results.ron"].map(|name| Results::read(folder.path(name)).unwrap());
    assert_eq!((old.version, &old.axes), (1, &new.axes));
    for results in [&old, &new] {
        let rows = Vec::from_iter(results.rows.iter().map(|row| &row.measurement));
        assert!(matches!(rows[..], [Measurement::Done(_), Measurement::Failed(_)]), "{rows:?}");
    }
    assert_eq!(
        old.to_ron().unwrap().replace("    version: 1,\n", ""),
        folder.read("results.ron").replace('\r', "")
    );
}

#[test]
fn a_newer_version_is_named_even_if_its_fields_are_unknown() {
    let folder = with_samples();
    for fields in ["version: 2,", "novel: 1, version: 2,"] {
        folder.write("s.ron", folder.read("study.ron").replace("title:", &format!("{fields} title:")));
        folder.refuses("study s.ron --out out", "study format version 2");
        folder.write("r.ron", folder.read("results.ron").replace("title:", &format!("{fields} title:")));
        assert!(Results::read(folder.path("r.ron")).unwrap_err().to_string().contains("format version 2"));
    }
}

/// Checks that `command` runs under `plan`, and gives the results of the default plan.
fn check_plan(command: &str, plan: &str) {
    let folder = Folder::new();
    folder.write("plan.ron", plan);
    let [old, default] = ["plan.ron", "auto"].map(|plan| folder.json(&format!("{command} --plan {plan}")));
    assert_eq!(old["results"], default["results"], "{plan}");
}

#[test]
fn a_plan_of_each_kind_runs() {
    let histogram = "histogram random:f32:900 --tiles 8 --levels";
    for (levels, count) in [
        ("2 --absolute", "Settle(first_block:4)"),
        ("0,1", "Passes"),
        ("0,1,5", "Search"),
        ("even:-1:1:9", "Even"),
        ("pow2:-3:1", "Exponent"),
    ] {
        let plan = format!("Histogram(layout:InPlace,count:{count},fan_in:3)");
        check_plan(&format!("{histogram} {levels}"), &plan);
    }
    let argmax = "argmax random:f16:200x6 --tiles 8";
    check_plan(argmax, "Extreme(layout:Strided,search:Scalar,by_row:true,fan_in:3)");
    check_plan(argmax, "Extreme(layout:Spread(tiles:4),search:Vector(block:16),by_row:false,fan_in:3)");
    let median = "median random:f32:3x7 --axes 1 --tiles 8";
    for select in ["Network", "Ranks", "Bisection", "SharedRanks", "SharedBisection"] {
        check_plan(median, &format!("Median(tiles:2,select:{select})"));
    }
    check_plan(median, "MedianRanks(tiles:6,fan_in:2)");
    check_plan(median, "(version: 1, value: MedianRounds(layout:Spread(tiles:6),bits:6,fan_in:2))");
}

#[test]
fn a_newer_plan_or_mapping_is_named() {
    let folder = Folder::new();
    folder.write("new.ron", "(version: 2, value: Novel(ways: 3))");
    folder.refuses("argmax random:f32:9 --plan new.ron", "plan format version 2");
    folder.refuses("argmax random:f32:9 --mapping new.ron", "mapping format version 2");
}

#[test]
#[ignore = "needs the reference data"]
fn every_released_file_opens() {
    let (released, folder) = (reference::path("cases/released-0.1"), Folder::new());
    for entry in released.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        folder.copy(&name, &entry.path());
        match name.as_str() {
            "target.ron" => _ = folder.run("argmax random:f32:99 --target target.ron"),
            "plans.csv" => {
                let rows = Vec::from_iter(csv::Reader::from_path(entry.path()).unwrap().into_records());
                assert_eq!(rows.len(), 14);
                rows.into_iter().map(Result::unwrap).for_each(|row| check_plan(&row[0], &row[1]));
            }
            _ => {
                let cycles = Profile::read(entry.path()).unwrap().execution.cycles;
                let figures = format!("total: {},", cycles.total);
                assert!(folder.read(&name).contains(&figures), "{name}");
                folder.run(&format!("report {name} --steps --html page.html"));
            }
        }
    }
}
