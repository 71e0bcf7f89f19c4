//! Every vertex by name, with a way to run it on made-up data and check what it gives.

pub use crate::entry::{CheckError, Entry, Request};

/// Every vertex. A new one is a file with an `ENTRY`, and a line in its folder's `ENTRIES`.
pub fn entries() -> impl Iterator<Item = &'static Entry> {
    crate::FAMILIES.iter().copied().flatten()
}

/// The entry of this name.
pub fn find(name: &str) -> Option<&'static Entry> {
    entries().find(|entry| entry.name == name)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn nothing_that_the_registry_lists_imports_it() {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut waiting = vec![source.clone()];
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path != source.join("registry.rs") && path.extension().is_some_and(|end| end == "rs") {
                assert!(!fs::read_to_string(&path).unwrap().contains("registry::"), "{}", path.display());
            }
        }
    }
}
