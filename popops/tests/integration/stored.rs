//! Files as release 0.1.0 wrote them. The samples are never regenerated.

use std::path::{Path, PathBuf};

use popops::profile::Profile;
use popops::{Machine, Plan};
use sim::Target;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn target_from(text: &str) -> Result<Target, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("target.ron");
    std::fs::write(&path, text).unwrap();
    let machine = Machine { target: Some(path.display().to_string()), ..Machine::default() };
    machine.resolve().map_err(|error| error.to_string())
}

#[test]
fn a_target_without_a_newer_field_takes_its_chips() {
    let text = std::fs::read_to_string(sample("target-v1.ron")).unwrap().replace("\"mk1\"", "\"mine\"");
    let (target, mk1) = (target_from(&text).unwrap(), Target::named("mk1").unwrap());
    assert_ne!(mk1.interleaved_bytes, Target::mk2().interleaved_bytes);
    assert_eq!(target.interleaved_bytes, mk1.interleaved_bytes);
    assert_eq!((target.name.as_str(), target.workers, target.worker_join_cycles), ("mine", 4, 104));

    for (old, new, cause) in [
        ("workers: 4,", "", "lacks the field `workers`"),
        ("name:", "version: 2, name:", "lacks the field `interleaved_bytes`"),
        ("name:", "version: 99, name:", "format version 99"),
    ] {
        let error = target_from(&text.replace(old, new)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_profile_keeps_its_figures_and_its_plans_open() {
    let profile = Profile::read(sample("median-v1.profile.ron")).unwrap();
    assert_eq!((profile.version, profile.target.compute_set_cycles), (1, 45));
    assert_eq!((profile.execution.cycles.total, profile.execution.memory.peak_tile_bytes), (18594, 9656));
    let folder = tempfile::tempdir().unwrap();
    assert!(profile.operations[0].candidates.len() > 5);
    for candidate in &profile.operations[0].candidates {
        std::fs::write(folder.path().join("plan.ron"), &candidate.plan).unwrap();
        Plan::parse("plan.ron", folder.path()).unwrap();
    }
}
