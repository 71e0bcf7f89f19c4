//! The histogram's vertices against PopLibs' test matrix and cycle counts.

use std::collections::BTreeMap;

use codelets::registry::{self, Request};
use sim::DType;

use crate::reference::{self, Row};

pub fn dtype(name: &str) -> DType {
    match name {
        "half" => DType::F16,
        "float" => DType::F32,
        _ => DType::I32,
    }
}

fn cycles(vertex: &str, request: &Request) -> u64 {
    registry::find(vertex).unwrap().run(request).unwrap().cycles
}

/// Runs a row of the cycle table. Returns our cycles and those in `column`.
fn ours_and_theirs(row: &Row, column: &str) -> (u64, u64) {
    let number = |name: &str| row[name].parse().unwrap_or(1);
    let request = Request {
        levels: number("levels"),
        regions: number("regions"),
        absolute: row["absolute"] == "true",
        ..Request::new(dtype(&row["dtype"]), number("elements"))
    };
    (cycles(&row["vertex"], &request), row[column].parse().unwrap())
}

/// Checks the rows of vertices whose names have one of `prefixes`. Returns how many there were.
fn check_cycles(prefixes: &[&str], column: &str) -> usize {
    let mut rows = reference::table("vertex-cycles.csv");
    rows.retain(|row| {
        prefixes.iter().any(|prefix| row["vertex"].starts_with(prefix)) && !row[column].is_empty()
    });
    let mut worst = BTreeMap::new();
    for row in &rows {
        let (ours, theirs) = ours_and_theirs(row, column);
        let error = ours.abs_diff(theirs);
        // The assembly's column leaves out jumps to misaligned bundles, which take up to two slots in each pass.
        let passes: u64 = ["levels", "regions"].iter().map(|name| row[*name].parse().unwrap_or(1)).product();
        let left_out = if column == "assembly_cycles" { 12 * passes } else { 0 };
        assert!(error <= 30.max(theirs * 3 / 100).max(12 + left_out), "{ours} cycles for {row:?}");
        let most = worst.entry(&row["vertex"]).or_insert(0);
        *most = error.max(*most);
    }
    println!("the largest differences from {column}: {worst:?}");
    rows.len()
}

#[test]
#[ignore = "needs the reference data"]
fn counting_takes_as_long_as_graphcores_assembly() {
    assert_eq!(check_cycles(&["histogram"], "assembly_cycles"), 204);
}

#[test]
#[ignore = "needs the reference data"]
fn sums_and_casts_take_as_long_as_graphcore_estimates() {
    assert_eq!(check_cycles(&["column_sum", "cast_to"], "estimator_cycles"), 69);
}

#[test]
#[ignore = "needs the reference data"]
fn poplibs_vertex_tests_pass_at_every_misalignment() {
    let rows = reference::table("histogram-vertex-matrix.csv");
    assert_eq!(rows.len(), 180);
    for row in rows {
        let flags: BTreeMap<_, _> = row["flags"].split(' ').filter_map(|flag| flag.split_once('=')).collect();
        let number = |flag| flags.get(flag).map_or(1, |value| value.parse().unwrap());
        let plain = Request::new(dtype(flags["--type"]), number("--data-size"));
        for (offset, uint) in (0..plain.target.lanes(plain.dtype)).flat_map(|at| [(at, false), (at, true)]) {
            let (levels, absolute) = (number("--limits-size"), flags["--absolute"] == "true");
            // Regions past the number of elements would be empty, and a tensor has no empty regions.
            let regions = number("--data-rows").min(plain.elements);
            let request = Request { levels, regions, absolute, offset, uint, ..plain.clone() };
            let outcome = registry::find(&row["vertex"]).unwrap().run(&request);
            assert!(outcome.is_ok(), "{}, offset {offset}: {:?}", row["name"], outcome.err());
        }
    }
}

#[test]
fn float_counting_follows_the_slots_of_graphcores_assembly() {
    // The slots of PopLibs at 7eac0f2, run on the assembly core.
    for (vertex, dtype, absolute, [elements, levels, offset, regions], real) in [
        ("histogram_by_limit", DType::F32, true, [1302, 40, 0, 1], 18435),
        ("histogram_by_limit", DType::F16, false, [1302, 40, 1, 1], 7153),
        ("histogram_by_limit", DType::F16, true, [1302, 40, 0, 1], 9365),
        ("histogram_by_data", DType::F32, true, [257, 40, 0, 1], 4483),
        ("histogram_by_data", DType::F16, false, [1302, 3, 1, 1], 661),
        ("histogram_by_data", DType::F16, true, [1302, 3, 0, 1], 801),
        ("histogram_regions", DType::F32, false, [1302, 40, 1, 1], 78861),
        ("histogram_regions", DType::F16, false, [40, 40, 1, 1], 2502),
        ("histogram_regions", DType::F16, false, [1302, 40, 2, 1], 40102),
        ("histogram_regions", DType::F16, true, [1302, 3, 1, 3], 4216),
    ] {
        let request = Request { levels, absolute, offset, regions, ..Request::new(dtype, elements) };
        let slots = cycles(vertex, &request) / 6;
        assert!(slots.abs_diff(real) <= 2, "{vertex}: {slots} for {real}");
    }
}

#[test]
fn uint_counting_is_scalar_and_bound_by_the_main_pipe() {
    for vertex in ["histogram_by_limit", "histogram_by_data", "histogram_regions"] {
        for (dtype, absolute, slots) in
            [(DType::F32, false, 7.0), (DType::F16, false, 7.0), (DType::F16, true, 4.0)]
        {
            let request = Request { uint: true, absolute, ..Request::new(dtype, 100) };
            let run = registry::find(vertex).unwrap().run(&request).unwrap();
            let counting = &run.listing.loops()[0];
            assert_eq!(
                (counting.slots_per_element(), counting.bound_by(), run.mix.float),
                (slots, "main pipe", 0)
            );
        }
    }
}
