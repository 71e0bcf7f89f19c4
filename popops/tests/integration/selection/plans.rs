//! PopLibs' plans as the profile shows them.

use popops::profile::Profile;
use popops::{ArgOptions, Builder, Mapping, MedianOptions, Plan};
use sim::{DType, RunOptions, Step, StepKind, Target, Tensor};

use crate::reference::{self, Row};

fn estimate(
    tiles: usize,
    dtype: DType,
    shape: &[usize],
    build: impl FnOnce(&mut Builder, &Tensor),
) -> Profile {
    let mut b = Builder::new(&Target::mk2().with_tiles(tiles)).unwrap();
    let input = b.input("x", dtype, shape, &Mapping::Linear).unwrap();
    build(&mut b, &input);
    b.compile(RunOptions { allow_oversize: true, ..RunOptions::default() }).unwrap().estimate().unwrap()
}

fn argmax(tiles: usize, dtype: DType, shape: [usize; 2]) -> Profile {
    let options = ArgOptions { axis: Some(1), plan: Plan::Poplibs, ..ArgOptions::default() };
    estimate(tiles, dtype, &shape, |b, x| drop(b.arg_extreme("argmax", x, &options).unwrap()))
}

fn median(tiles: usize, dtype: DType, shape: [usize; 2]) -> Profile {
    let options = MedianOptions { axes: Some(vec![1]), plan: Plan::Poplibs, ..MedianOptions::default() };
    estimate(tiles, dtype, &shape, |b, x| drop(b.median("median", x, &options).unwrap()))
}

fn steps(profile: &Profile, kind: StepKind) -> Vec<&Step> {
    profile.execution.steps.iter().filter(|step| step.kind == kind).collect()
}

#[test]
fn a_long_row_narrows_32_ways_from_the_last_tile_down() {
    let profile = argmax(1472, DType::F32, [1, 1472 * 192]);
    let stages = steps(&profile, StepKind::Compute);
    let tiles = |step: &&Step| {
        let first = step.tile_cycles.iter().position(|cycles| cycles > 0).unwrap();
        first..first + step.active_tiles
    };
    assert_eq!(stages.iter().map(tiles).collect::<Vec<_>>(), [0..1472, 1196..1472, 1187..1196, 1186..1187]);
}

#[test]
fn the_median_of_halves_is_a_cast_a_network_and_a_cast_back() {
    let profile = median(16, DType::F16, [200, 9]);
    let names: Vec<_> =
        steps(&profile, StepKind::Compute).iter().map(|step| &step.vertices[0].name).collect();
    assert_eq!(names, [&["widen_halves"][..], &["compare_and_swap"; 10], &["narrow_halves"]].concat());
    // One for the indices of all rows, one before each step, and one to copy back.
    assert_eq!(steps(&profile, StepKind::Exchange).len(), 12);
}

#[test]
fn the_gradient_is_one_compute_set_on_every_tile_of_its_result() {
    let profile = estimate(16, DType::I32, &[1000], |b, x| {
        b.median_grad("grad", &[8, 1000], Some(&[0]), x, x).unwrap();
    });
    let tiles: Vec<_> = steps(&profile, StepKind::Compute).iter().map(|step| step.active_tiles).collect();
    assert_eq!((tiles, steps(&profile, StepKind::Exchange).len()), (vec![16], 1));
}

fn number(row: &Row, name: &str) -> usize {
    row[name].parse().unwrap()
}

fn profile_of(row: &Row, operation: fn(usize, DType, [usize; 2]) -> Profile) -> Profile {
    let dtype = if row["dtype"] == "float" { DType::F32 } else { DType::I32 };
    operation(number(row, "tiles"), dtype, [number(row, "rows"), number(row, "columns")])
}

#[test]
#[ignore = "needs the reference data"]
fn argmax_uses_poplibs_tiles_and_vertices() {
    for row in reference::table("argmax-plan.csv") {
        let profile = profile_of(&row, argmax);
        let gather = steps(&profile, StepKind::Compute)[0];
        let expected = ["tiles_used", "gather_vertices"].map(|name| number(&row, name));
        assert_eq!([gather.active_tiles, gather.vertices[0].count as usize], expected, "{row:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_sort_runs_poplibs_steps_for_somewhat_less_than_its_estimate() {
    let mut table = reference::table("sort-compute.csv");
    table.retain(|row| number(row, "comparisons") < 50_000_000);
    for row in table {
        let profile = profile_of(&row, median);
        let sorts = steps(&profile, StepKind::Compute);
        assert_eq!(sorts.len(), number(&row, "steps"), "{row:?}");
        // The estimate has every pair swap, which is up to 1.83 times what the assembly takes.
        let cycles: u64 = sorts.iter().map(|step| step.tile_cycles.max() - step.launch_cycles).sum();
        let ratio = cycles as f64 / number(&row, "compare_and_swap_cycles") as f64;
        println!("{ratio:.2} of the estimate for {:?}", row.values());
        assert!((1.0 / 1.83..1.05).contains(&ratio), "{cycles} cycles for {row:?}");
    }
}
