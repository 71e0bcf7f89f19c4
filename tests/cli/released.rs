//! Files that release 0.1.0 read or wrote still open. `results.ron` and `outputs.json` are what it gave for them.

use std::path::Path;

use popops::study::{Measurement, Results};
use serde_json::Value;

use crate::folder::Folder;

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
