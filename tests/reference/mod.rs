//! Reads reference data that is kept outside the repository: in `$IPUSIM_SHARED`, else in `../shared`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// One line of a table, by column name.
pub type Row = BTreeMap<String, String>;

/// Where a reference file is.
pub fn path(file: &str) -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let repository = folders.find(|folder| folder.join("Cargo.lock").exists()).unwrap();
    std::env::var_os("IPUSIM_SHARED").map_or(repository.join("../shared"), PathBuf::from).join(file)
}

/// The rows of a table in its `reference` folder.
pub fn table(name: &str) -> Vec<Row> {
    csv::Reader::from_path(path("reference").join(name)).unwrap().deserialize().map(Result::unwrap).collect()
}
