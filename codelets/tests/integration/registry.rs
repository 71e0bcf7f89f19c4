//! The registry is complete, and all that it lists passes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use codelets::registry::{Request, entries};

#[test]
fn every_vertex_file_is_in_the_registry() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut vertices = 0;
    for file in paths(&source).filter(|path| path.is_dir()).flat_map(|folder| paths(&folder)) {
        if file.is_file() && fs::read_to_string(&file).unwrap().contains("impl Vertex for") {
            let registry = fs::read_to_string(file.with_file_name("mod.rs")).unwrap();
            let module = format!("    {}::", file.file_stem().unwrap().display());
            assert!(registry.contains(&module), "{} has no line in ENTRIES", file.display());
            vertices += 1;
        }
    }
    assert!(vertices > 0);
}

#[test]
fn every_entry_passes_in_each_type_and_form() {
    for entry in entries() {
        for &dtype in entry.dtypes {
            for uint in BTreeSet::from([false, entry.has_uint_form]) {
                let run = entry.run(&Request { uint, ..Request::new(dtype, 1440) });
                let run = run.unwrap_or_else(|error| panic!("{} {dtype}, uint {uint}: {error}", entry.name));
                assert!(run.cycles > 0, "{} {dtype} did nothing", entry.name);
            }
        }
    }
}

#[test]
fn no_two_entries_share_a_name() {
    assert_eq!(entries().map(|entry| entry.name).collect::<BTreeSet<_>>().len(), entries().count());
}
