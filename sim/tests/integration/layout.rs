//! Imports run one way.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// Each module may import only those before it.
const ORDER: [&str; 21] = [
    "isa",
    "limits",
    "dtype",
    "shared",
    "per_tile",
    "target",
    "fault",
    "host",
    "host_tensor",
    "random",
    "tensor",
    "error",
    "interrupt",
    "execution",
    "timing",
    "vertex",
    "asm",
    "graph",
    "compile",
    "engine",
    "bench",
];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The code of a file or a folder, without its comments and its tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = if path.ends_with("audit.rs") { String::new() } else { read_to_string(path).unwrap() };
    let lines = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, " "]).collect()
}

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The other modules that `module` names, by their paths or by what the root exports from them.
fn imports(module: &str) -> BTreeSet<&'static str> {
    let (root, folder) = (code(&source().join("lib.rs")), source().join(module));
    // In a module's first file, `super` is the root too.
    let text = match folder.is_dir() {
        true => {
            code(&folder).replace("super::super::", "crate::")
                + &code(&folder.join("mod.rs")).replace("super::", "crate::")
        }
        false => code(&folder.with_extension("rs")).replace("super::", "crate::"),
    };
    let named =
        BTreeSet::from_iter(text.split("crate::").skip(1).flat_map(|path| match path.starts_with('{') {
            true => words(path.split(';').next().unwrap()).collect(),
            false => Vec::from_iter(words(path).next()),
        }));
    let is_named = |other: &&str| {
        let from = format!("pub use {other}::");
        let lists = root.split(&from).skip(1).map(|list| list.split(';').next().unwrap());
        let mut exports = lists.flat_map(|list| words(list.rsplit("::").next().unwrap()));
        named.contains(other) || exports.any(|name| !name.is_empty() && named.contains(name))
    };
    ORDER.into_iter().filter(|&other| other != module).filter(is_named).collect()
}

#[test]
fn each_module_imports_only_those_before_it() {
    let entries = source().read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in entries.filter(|path| !path.ends_with("lib.rs")) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        let at = ORDER.iter().position(|&known| known == module).expect("each module has a place");
        let later = Vec::from_iter(imports(module).into_iter().filter(|other| ORDER[at..].contains(other)));
        assert_eq!(later, [""; 0], "{module} imports these");
    }
}

#[test]
fn timing_knows_nothing_of_the_host() {
    assert!(imports("vertex").contains("host") && imports("compile").contains("host"), "the search works");
    assert!(!imports("timing").contains("host"));
}
