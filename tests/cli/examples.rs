//! Keeps `profiles/results` current. `IPUSIM_REGENERATE=1 cargo test --test cli examples` rewrites it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::folder::Folder;

fn profiles() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("profiles")
}

/// Runs `command` on each RON file in a folder of `profiles`, and checks the files that it writes.
fn check(examples: &str, command: &str, written: &[(&str, &str)]) {
    let files = fs::read_dir(profiles().join(examples)).unwrap().map(|entry| entry.unwrap().path());
    let files =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|extension| extension == "ron")));
    assert!(!files.is_empty());
    for example in files {
        let folder = Folder::new();
        assert!(folder.command(command).arg(&example).output().unwrap().status.success(), "{example:?}");
        for (file, extension) in written {
            let kept =
                profiles().join("results").join(example.with_extension(extension).file_name().unwrap());
            if std::env::var_os("IPUSIM_REGENERATE").is_some() {
                fs::write(&kept, folder.read(file)).unwrap();
            }
            assert!(
                fs::read_to_string(&kept).unwrap().lines().eq(folder.read(file).lines()),
                "{kept:?} is stale: run `IPUSIM_REGENERATE=1 cargo test --test cli examples`"
            );
        }
    }
}

#[test]
fn the_workloads_profiles_are_current() {
    check("", "run --profile profile.ron", &[("profile.ron", "profile.ron")]);
}

#[test]
fn the_studies_results_are_current() {
    check(
        "studies",
        "study --out .",
        &[("results.ron", "results.ron"), ("results.csv", "results.csv"), ("results-cycles.svg", "svg")],
    );
}
