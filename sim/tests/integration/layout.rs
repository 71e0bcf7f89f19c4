//! Imports run one way.

use std::path::Path;

/// The lines of code under `folder` that name one of `modules`.
fn uses(folder: &Path, modules: &[&str]) -> Vec<String> {
    let names = |line: &&str| {
        let mut words = line.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
        !line.trim_start().starts_with("//")
            && words.any(|path| path.contains("::") && path.split("::").any(|part| modules.contains(&part)))
    };
    let in_entry = |path: std::path::PathBuf| match path.is_dir() {
        true => uses(&path, modules),
        false => std::fs::read_to_string(&path)
            .unwrap()
            .lines()
            .filter(names)
            .map(|line| format!("{}: {line}", path.display()))
            .collect(),
    };
    folder.read_dir().unwrap().flat_map(|entry| in_entry(entry.unwrap().path())).collect()
}

#[test]
fn timing_knows_nothing_of_the_host_and_the_table_knows_nothing_at_all() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_ne!(uses(&source.join("vertex"), &["host"]), [""; 0], "the search finds what is there");
    assert_eq!(
        uses(&source.join("timing"), &["host", "threads", "vertex", "asm", "compile", "engine"]),
        [""; 0]
    );
    assert_eq!(uses(&source.join("host"), &["timing", "vertex", "compile", "engine"]), [""; 0]);
    assert_eq!(uses(&source.join("isa"), &["host", "timing", "vertex", "asm", "compile", "engine"]), [""; 0]);
}
