//! Every vertex by name, with a way to run it on made-up data and check what it gives.

pub use crate::entry::{CheckError, Entry, Request};

/// Every vertex. A new one is a file with an `ENTRY`, and a line here.
#[rustfmt::skip]
pub const ENTRIES: &[Entry] = &[
    // Histogram
    crate::histogram::by_limit::ENTRY,
    crate::histogram::by_data::ENTRY,
    crate::histogram::regions::ENTRY,
    crate::histogram::binned::ENTRY,
    crate::histogram::settled::ENTRY,
    crate::basic::count_sums::ENTRY,

    // Argmax and argmin
    crate::argmax::rows::ENTRY,
    crate::argmax::argmax_gather::ENTRY,
    crate::argmax::argmax_sparse::ENTRY,

    // Median
    crate::median::rows::ENTRY,
    crate::median::shared::ENTRY,
    crate::median::ranks::ENTRY,
    crate::median::digits::ENTRY,
    crate::median::pivots::ENTRY,
    crate::median::decide::ENTRY,
    crate::median::census::ENTRY,
    crate::median::locate::ENTRY,
    crate::median::unpack::ENTRY,
    crate::median::compare_and_swap::ENTRY,
    crate::median::median_grad::ENTRY,

    // Top-k
    crate::top_k::rows::ENTRY,
    crate::top_k::merge::ENTRY,
    crate::top_k::keys::ENTRY,
    crate::top_k::keep::ENTRY,
    crate::top_k::pairs::ENTRY,

    // Element by element, and sums
    crate::basic::abs::ENTRY,
    crate::basic::cast::ENTRY,
    crate::basic::cast_halves::WIDEN,
    crate::basic::cast_halves::NARROW,
    crate::basic::add_counts::ENTRY,
    crate::basic::cast_counts::TO_FLOAT,
    crate::basic::cast_counts::TO_INT,
    crate::basic::cast_counts::TO_UNSIGNED,
    crate::basic::column_sum_contiguous::ENTRY,
    crate::basic::column_sum_general::ENTRY,
    crate::basic::column_sum_strided::ENTRY,

    // Kernels that were timed on hardware
    crate::benchmarks::add::ENTRY,
    crate::benchmarks::add_unbundled::ENTRY,
    crate::benchmarks::copy::ENTRY,
    crate::benchmarks::dot_product::ENTRY,
    crate::benchmarks::pointer_chase::ENTRY,
    crate::benchmarks::read_bandwidth::ENTRY,
    crate::benchmarks::rotation::ENTRY,
    crate::benchmarks::scaled_add::ENTRY,
    crate::benchmarks::serial_sum::ENTRY,
    crate::benchmarks::sum_arrays::ENTRY,
];

/// The entry of this name.
pub fn find(name: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == name)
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
