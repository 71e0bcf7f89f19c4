//! The launch, against timings of code that is public. The slots of each kernel's slowest worker were counted by
//! running that code on the assembly core, so the launch is all that is modelled.

use sim::{Field, StepKind, Target, Tile, Vertex};

use super::Basis::Calibration;
use super::Unit::Cycles;
use super::kernels::{STACK, TESSELLATE, one_vertex};
use super::{Row, Series, Targets};
use crate::Result;

/// What tessellate-ipu measures between two readings of the cycle counter with nothing between them.
pub(super) const TIMER_CYCLES: f64 = 45.0;
/// What ipu-stack's supervisor wrapper and timer add to a launch by Poplar, fitted for the least worst error.
pub(super) const WRAPPER_CYCLES: f64 = 128.0;

/// Each row's id, its slots, and the cycles that hardware took.
type Timings = &'static [(&'static str, u64, f64)];

/// PopLibs at 7eac0f2.
const POPLIBS: Timings = &[
    ("bow-exact-add-10", 42, 330.0),
    ("bow-exact-add-1024", 297, 1860.0),
    ("mk2-exact-scaled-add-64", 51, 375.0),
    ("mk2-exact-scaled-add-128", 66, 467.0),
    ("mk2-exact-scaled-add-256", 99, 665.0),
    ("mk2-exact-scaled-add-512", 162, 1043.0),
];

/// ipu-stack at ce7c7e9.
const BEFORE_UPGRADE: Timings = &[
    ("c600-old-sum-f16-2208x4", 1265, 7734.0),
    ("c600-old-sum-f16-576x15", 1139, 6978.0),
    ("c600-old-gelu-2208", 2166, 13134.0),
];

/// ipu-stack's `gelu_f16.S` of September 2026, with its bias and without.
const BIAS_GELU: Timings = &[
    ("c600-bias-gelu-1x16", 61, 540.0),
    ("c600-bias-gelu-1x94", 215, 1458.0),
    ("c600-bias-gelu-1x98", 166, 1170.0),
    ("c600-bias-gelu-1x1408", 931, 5760.0),
    ("c600-bias-gelu-1x2152", 1396, 8550.0),
    ("c600-bias-gelu-1x2208", 1426, 8730.0),
    ("c600-bias-gelu-3x2152", 4172, 25206.0),
    ("c600-bias-gelu-3x2152-offset4", 6296, 37950.0),
];
const CLAMPED_GELU: Timings =
    &[("c600-gelu-clamped-1408", 1182, 7260.0), ("c600-gelu-clamped-2208", 1798, 10956.0)];

/// Starts every worker, and does nothing.
#[derive(Hash)]
struct Idle;

impl Vertex for Idle {
    fn name(&self) -> &'static str {
        "idle"
    }

    fn fields(&self) -> Vec<Field> {
        Vec::new()
    }

    fn run(&self, tile: &mut Tile) {
        tile.each_worker(|_| {});
    }
}

fn launch_cycles(target: &Target) -> Result<u64> {
    let steps = one_vertex(target, Idle, (sim::DType::F32, &[]), (sim::DType::F32, &[]))?.steps;
    Ok(steps.iter().filter(|step| step.kind == StepKind::Compute).map(|step| step.launch_cycles).sum())
}

pub(super) fn rows(Targets { mk2, bow, c600, .. }: &Targets) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (source, file, target, harness, timings) in [
        (TESSELLATE, "01-tessellate-ipu-tile-api-basics.ipynb", bow, TIMER_CYCLES, &POPLIBS[..2]),
        (TESSELLATE, "test_tile_lax_basic.py", mk2, TIMER_CYCLES, &POPLIBS[2..]),
        (STACK, "KERNEL_LOOP_UPGRADE.md at 7a1192b", c600, WRAPPER_CYCLES, BEFORE_UPGRADE),
        (STACK, "BIAS_GELU_MIX_2026_09_13.md at 7178fde", c600, WRAPPER_CYCLES, BIAS_GELU),
        (STACK, "NORM_GELU_KERNELS_2026_09_11.md at 1ec0e5c", c600, WRAPPER_CYCLES, CLAMPED_GELU),
    ] {
        let (series, launch) =
            (Series::new(&format!("{source}, {file}"), Cycles, Calibration), launch_cycles(target)?);
        let cycles = |slots| (slots * target.slot_cycles() + launch) as f64 + harness;
        rows.extend(timings.iter().map(|&(id, slots, measured)| series.row(id, measured, cycles(slots))));
    }
    Ok(rows)
}

#[test]
fn each_row_is_within_two_percent_or_forty_cycles() {
    let [mk1, mk2, bow, c600] = ["mk1", "mk2", "bow", "c600"].map(|name| Target::named(name).unwrap());
    for row in rows(&Targets { mk1, mk2, bow, c600 }).unwrap() {
        assert!(row.error_percent.abs() <= 2.0 || (row.simulated - row.measured).abs() <= 40.0, "{row:?}");
    }
}
