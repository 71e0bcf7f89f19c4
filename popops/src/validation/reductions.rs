//! PopLibs' sum of a tensor to one value.
//!
//! The timings are of SDK 1.0.49, and the plan that is rerun is that of PopLibs 3.4.

use sim::{DType, Program, Target};

use super::Basis::Prediction;
use super::Unit::{GbPerSecond, GbPerSecondPerTile, Microseconds};
use super::links::{LADDERS, NEIGHBOURS, on_tiles, reaching, tiles_of};
use super::{Row, Series, Targets, execute};
use crate::histogram::baseline::column_sums;
use crate::{Builder, Result};

fn sum(target: &Target, tiles: Vec<usize>, each: usize) -> Result<f64> {
    let (mut builder, mut steps) = (Builder::new(target)?, Vec::new());
    let input = builder.input("input", DType::F32, &[tiles.len() * each, 1], &on_tiles(tiles, each))?;
    let total = column_sums(builder.graph(), &mut steps, &input)?;
    builder.push(Program::from(steps));
    builder.output("total", &total);
    Ok(execute(&builder)?.cycles.total as f64)
}

pub(super) fn rows(Targets { mk1, .. }: &Targets) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut add = |id: &str, place, unit, measured, tiles, each| -> Result<()> {
        let bytes = size_of::<f32>() * each * if unit == GbPerSecondPerTile { 1 } else { tiles };
        let (series, cycles) = (Series::jia(place, unit, Prediction), sum(mk1, (0..tiles).collect(), each)?);
        rows.push(series.timed(format!("mk1-reduce-{id}"), measured, mk1, cycles, bytes));
        Ok(())
    };
    for (each, measured) in
        [(1, 0.44), (1216, 1.69), (2432, 2.44), (4864, 3.97), (9728, 7.02), (19456, 13.10)]
    {
        add(&format!("1tile-{each}"), "table 4.16", Microseconds, measured, 1, each)?;
    }
    add("1216x1", "table 4.16", Microseconds, 1.97, 1216, 1)?;
    add("1216x16", "table 4.17", Microseconds, 2.1, 1216, 16)?;
    add("bw-1216x1000", "table 4.18", GbPerSecond, 1636.0, 1216, 1000)?;
    for (each, measured) in [(1216, 1671.0), (2432, 2657.0), (4864, 3747.0), (9728, 4729.0), (19456, 5432.0)]
    {
        add(&format!("bw-1000tiles-{each}"), "table 4.18", GbPerSecond, measured, 1000, each)?;
    }
    let counts = [1, 2, 4, 8, 16, 38, 76, 152, 304, 608, 1216];
    for (tiles, measured) in
        counts.into_iter().zip([6.03, 5.97, 5.91, 5.86, 5.72, 5.90, 5.89, 5.85, 5.82, 5.73, 5.56])
    {
        add(&format!("bw-25000-{tiles}"), "table 4.18", GbPerSecondPerTile, measured, tiles, 25_000)?;
    }

    let series = Series::jia("table 4.16", Microseconds, Prediction);
    for ((name, chip), measured) in NEIGHBOURS.into_iter().zip([5.32, 3.60, 7.09]) {
        let cycles = sum(&reaching(mk1, chip), [tiles_of(mk1, 0), tiles_of(mk1, chip)].concat(), 1)?;
        rows.push(series.timed(format!("mk1-x-reduce-{name}"), measured, mk1, cycles, 0));
    }
    for (chips, measured) in LADDERS.into_iter().zip([7.18, 7.68, 14.51]) {
        let cycles = sum(&reaching(mk1, chips - 1), (0..chips * mk1.tiles).collect(), 1)?;
        rows.push(series.timed(format!("mk1-x-reduce-chips-{chips}"), measured, mk1, cycles, 0));
    }
    Ok(rows)
}
