//! Compute sets: small kernels on one tile, and the tutorial's matrix-vector product.

use codelets::benchmarks::{
    Add, AddUnbundled, CopyVectors, DotProduct, LoadWidth, PointerChase, ReadBandwidth, Rotation, ScaledAdd,
    SerialSum, SumArrays,
};
use sim::DType::{self, F16, F32, U32};
use sim::{Execution, Program, StepKind, Target, Vertex};

use super::Basis::{Calibration, Prediction};
use super::Unit::{Cycles, TbPerSecond};
use super::launches::{TIMER_CYCLES, WRAPPER_CYCLES};
use super::{Row, Series, Targets, execute};
use crate::{Builder, Mapping, Result};

pub(super) const TESSELLATE: &str = "github.com/graphcore-research/tessellate-ipu";
pub(super) const STACK: &str = "github.com/osmarks/ipu-stack";
/// Jia says only that the blocks were large. This fills the interleaved memory, which the widest loads need.
const READ_BYTES: usize = 128 * 1024;

/// Fields, each with its length.
type Lengths<'l> = &'l [(&'static str, usize)];

/// The cycles of a compute set that holds one vertex.
fn launch(
    target: &Target,
    vertex: impl Vertex + 'static,
    inputs: (DType, Lengths),
    outputs: (DType, Lengths),
) -> Result<f64> {
    Ok(one_vertex(target, vertex, inputs, outputs)?.cycles.total as f64)
}

pub(super) fn one_vertex(
    target: &Target,
    vertex: impl Vertex + 'static,
    inputs: (DType, Lengths),
    outputs: (DType, Lengths),
) -> Result<Execution> {
    let (mut builder, mut fields) = (Builder::new(&target.clone().with_tiles(1))?, Vec::new());
    for &(name, len) in inputs.1 {
        fields.push((name, builder.input(name, inputs.0, &[len], &Mapping::Tile(0))?));
    }
    for &(name, len) in outputs.1 {
        fields.push((name, builder.variable(name, outputs.0, &[len], &Mapping::Tile(0))?));
    }
    let set = builder.graph().add_compute_set("kernel");
    let vertex = builder.graph().add_vertex(set, 0, vertex);
    fields.iter().fold(vertex, |vertex, (name, tensor)| vertex.connect(name, tensor));
    builder.push(Program::Execute(set));
    execute(&builder)
}

pub(super) fn small_kernels(targets: &Targets) -> Result<Vec<Row>> {
    Ok([memory(&targets.mk1)?, on_mk2(targets)?, on_c600(&targets.c600)?].concat())
}

fn memory(mk1: &Target) -> Result<Vec<Row>> {
    let chase = |len| launch(mk1, PointerChase, (U32, &[("next", len)]), (U32, &[("end", 1)]));
    let per_load = (chase(2000)? - chase(1000)?) / 1000.0;
    let mut rows =
        vec![Series::jia("section 3.1", Cycles, Calibration).row("mk1-load-latency", 6.0, per_load)];
    for (id, width, measured) in [
        ("128-asm", LoadWidth::TwoVectors, 30.70),
        ("64-asm", LoadWidth::Vector, 15.26),
        ("64-cpp", LoadWidth::Vector, 15.30),
        ("32-cpp", LoadWidth::Word, 7.59),
    ] {
        // Tiles do not share their memory, so one stands for all.
        let data = [("data", READ_BYTES / F32.bytes())];
        let cycles = launch(mk1, ReadBandwidth(width), (F32, &data), (U32, &[("flags", mk1.workers)]))?;
        let series = Series::jia("table 3.1", TbPerSecond, Prediction);
        rows.push(series.timed(format!("mk1-read-bw-{id}"), measured, mk1, cycles, READ_BYTES * mk1.tiles));
    }
    Ok(rows)
}

/// These were timed between two readings of the cycle counter, so each includes the timer.
fn on_mk2(Targets { mk2, bow, .. }: &Targets) -> Result<Vec<Row>> {
    let row = |file: &str, id: &str, measured, cycles: f64| {
        Series::new(&format!("{TESSELLATE}, {file}"), Cycles, Calibration).row(
            id,
            measured,
            cycles + TIMER_CYCLES,
        )
    };
    let mut rows = Vec::new();
    for (len, measured) in [(10, 330.0), (1024, 1860.0)] {
        let cycles =
            launch(bow, Add { dtype: F32 }, (F32, &[("a", len), ("b", len)]), (F32, &[("sum", len)]))?;
        let notebook = "01-tessellate-ipu-tile-api-basics.ipynb";
        rows.push(row(notebook, &format!("bow-add-f32-{len}"), measured, cycles));
    }
    let scaled_add = |len| launch(mk2, ScaledAdd, (F32, &[("x", len), ("v", len), ("scale", 1)]), (F32, &[]));
    for (len, measured) in [(64, 375.0), (128, 467.0), (256, 665.0), (512, 1043.0)] {
        let cycles = scaled_add(len)?;
        rows.push(row("test_tile_lax_basic.py", &format!("mk2-scaled-add-{len}"), measured, cycles));
    }
    rows.push(row("test_tile_linalg_qr.py", "mk2-axpy-256", 683.0, scaled_add(256)?));
    let (inputs, outputs) = ([("x", 512), ("y", 512), ("angle", 2)], [("new_x", 512), ("new_y", 512)]);
    let cycles = launch(mk2, Rotation, (F32, &inputs), (F32, &outputs))?;
    rows.push(row("test_tile_lax_small_dot.py", "mk2-rotation-512", 1436.0, cycles));
    Ok(rows)
}

fn on_c600(c600: &Target) -> Result<Vec<Row>> {
    let row = |file: &str, id: &str, measured, cycles: f64| {
        Series::new(&format!("{STACK}, {file}"), Cycles, Calibration).row(
            id,
            measured,
            cycles + WRAPPER_CYCLES,
        )
    };
    let mut rows = Vec::new();
    for (id, len, measured) in [("c600-copy-call", 2, 288.0), ("c600-copy-8KiB", 2048, 1308.0)] {
        let cycles = launch(c600, CopyVectors, (F32, &[("from", len)]), (F32, &[("to", len)]))?;
        rows.push(row("cost.rs at ce7c7e9", id, measured, cycles));
    }
    for (len, arrays, measured) in [(2208, 4, 4974.0), (576, 15, 3090.0)] {
        let cycles =
            launch(c600, SumArrays { arrays }, (F16, &[("arrays", len * arrays)]), (F16, &[("sum", len)]))?;
        rows.push(row(
            "KERNEL_LOOP_UPGRADE.md at 7a1192b",
            &format!("c600-sum-f16-{len}x{arrays}"),
            measured,
            cycles,
        ));
    }
    for (len, measured) in [(576, 1068.0), (1728, 2220.0)] {
        let cycles = launch(c600, AddUnbundled, (F16, &[("a", len), ("b", len)]), (F16, &[("sum", len)]))?;
        rows.push(row(
            "ELEMENTWISE_KERNELS_2026_09_09.md at 290c6a2",
            &format!("c600-add-f16-{len}"),
            measured,
            cycles,
        ));
    }
    Ok(rows)
}

/// Each row's dot product is cut in seven. The figure is the mean over tiles of the two compute sets.
pub(super) fn matrix_vector(Targets { mk2, .. }: &Targets) -> Result<Vec<Row>> {
    const ROWS: usize = 10_000;
    const COLUMNS: usize = 1000;
    const PARTS: usize = 7;
    let mut builder = Builder::new(mk2)?;
    let matrix = builder.input("matrix", F32, &[ROWS, COLUMNS], &Mapping::Linear)?;
    let vector = builder.input("vector", F32, &[COLUMNS], &Mapping::Linear)?;
    let partials = builder.variable("partials", F32, &[ROWS, PARTS], &Mapping::Linear)?;
    let product = builder.variable("product", F32, &[ROWS], &Mapping::Linear)?;
    let (graph, tiles) = (builder.graph(), mk2.total_tiles());
    let sets = ["multiply", "reduce"].map(|name| graph.add_compute_set(name));
    for piece in 0..ROWS * PARTS {
        let (row, part) = (piece / PARTS * COLUMNS, piece % PARTS);
        let (start, end) = (part * COLUMNS / PARTS, (part + 1) * COLUMNS / PARTS);
        graph
            .add_vertex(sets[0], piece * tiles / (ROWS * PARTS), DotProduct)
            .connect("a", &matrix.range(row + start..row + end)?)
            .connect("b", &vector.range(start..end)?)
            .connect("product", &partials.range(piece..piece + 1)?);
    }
    for row in 0..ROWS {
        graph
            .add_vertex(sets[1], row * tiles / ROWS, SerialSum)
            .connect("data", &partials.index(0, row)?)
            .connect("sum", &product.range(row..row + 1)?);
    }
    builder.push(Vec::from(sets.map(Program::Execute)).into());
    let steps = execute(&builder)?.steps;
    let compute = steps.iter().filter(|step| step.kind == StepKind::Compute);
    let mean = compute.flat_map(|step| step.tile_cycles.iter()).sum::<u64>() as f64 / tiles as f64;
    let series =
        Series::new("github.com/graphcore/tutorials, tut6_matrix_vector_opt at 8feffb1", Cycles, Calibration);
    Ok(vec![series.row("mk2-matvec-compute-hw", 28_300.3, mean)])
}
