//! Exchanges on one chip.

use sim::{Cycles, RunOptions, Target};

use super::Basis::{Calibration, Prediction};
use super::Unit::{self, GbPerSecond, Microseconds};
use super::{LARGEST_DATA_BYTES, PARENDI, Row, Series, Targets};
use crate::Result;
use crate::traffic::Pattern::{self, AllToAll, Broadcast, Gather, Permutation, Scatter};
use crate::traffic::Traffic;

/// The size of Jia's broadcast. It stands in where a source says only that messages were large.
pub(super) const LARGE: usize = 100 * 1024;
/// A random pattern is drawn until it has sent about this many messages, and the times are averaged.
pub(super) const SAMPLES: usize = 128;

/// Runs a pattern, and checks its bytes unless there are too many.
pub(super) fn time(target: &Target, traffic: &Traffic) -> Result<Cycles> {
    let profile = match traffic.delivered_bytes() {
        0..=LARGEST_DATA_BYTES => traffic.run(target, 0, RunOptions::default())?,
        _ => traffic.build(target)?.compile(RunOptions::default())?.estimate()?,
    };
    Ok(profile.execution.cycles)
}

/// The mean cycles of a standard pattern, and the bytes that it delivers.
fn standard(target: &Target, pattern: Pattern, count: usize, bytes: usize) -> Result<(f64, usize)> {
    let draws = if pattern == Permutation && bytes < LARGE { SAMPLES.div_ceil(count).max(8) } else { 1 };
    let (mut cycles, mut delivered) = (0, 0);
    for seed in 0..draws as u64 {
        let traffic = Traffic::new(target, pattern, count, bytes, seed)?;
        (cycles, delivered) = (cycles + time(target, &traffic)?.total, traffic.delivered_bytes());
    }
    Ok((cycles as f64 / draws as f64, delivered))
}

/// A table that gives a figure for each of several tile counts.
struct Sweep {
    id: &'static str,
    table: &'static str,
    pattern: Pattern,
    bytes: usize,
    unit: Unit,
    basis: super::Basis,
    measured: &'static [(usize, f64)],
}

#[rustfmt::skip]
const PATTERNS: [Sweep; 8] = [
    Sweep { id: "perm-lat", table: "4.3", pattern: Permutation, bytes: 4, unit: Microseconds, basis: Calibration,
        measured: &[(1, 0.123), (4, 0.157), (16, 0.160), (76, 0.165), (304, 0.165), (1216, 0.165)] },
    Sweep { id: "perm-bw", table: "4.6", pattern: Permutation, bytes: LARGE, unit: GbPerSecond, basis: Calibration,
        measured: &[(1, 6.34), (4, 25.29), (16, 101.06), (76, 480.32), (304, 1919.68), (1216, 7679.01)] },
    Sweep { id: "bcast-lat", table: "4.8", pattern: Broadcast, bytes: 4, unit: Microseconds, basis: Calibration,
        measured: &[(1, 0.094), (4, 0.094), (16, 0.094), (76, 0.136), (304, 0.153), (1216, 0.194)] },
    Sweep { id: "bcast-bw", table: "4.9", pattern: Broadcast, bytes: LARGE, unit: GbPerSecond, basis: Calibration,
        measured: &[(1, 6.35), (4, 50.49), (16, 201.58), (76, 954.17), (304, 3808.50), (1216, 15134.80)] },
    Sweep { id: "gather-lat", table: "4.11", pattern: Gather, bytes: 4, unit: Microseconds, basis: Calibration,
        measured: &[(2, 0.094), (8, 0.094), (38, 0.097), (152, 0.169), (608, 0.455), (1216, 0.835)] },
    Sweep { id: "scatter-lat", table: "4.13", pattern: Scatter, bytes: 4, unit: Microseconds, basis: Calibration,
        measured: &[(2, 0.181), (8, 0.186), (38, 0.205), (152, 0.273), (608, 0.555), (1216, 0.927)] },
    Sweep { id: "scatter-bw", table: "4.14", pattern: Scatter, bytes: 160, unit: GbPerSecond, basis: Calibration,
        measured: &[(2, 1.728), (8, 3.812), (38, 5.592), (152, 6.175), (608, 6.332), (1216, 6.360)] },
    Sweep { id: "alltoall-lat", table: "4.15", pattern: AllToAll, bytes: 4, unit: Microseconds, basis: Calibration,
        measured: &[(2, 0.131), (8, 0.143), (38, 0.182), (152, 0.256), (608, 0.552)] },
];

/// This series has 650 to 800 fixed cycles that its source does not explain.
#[rustfmt::skip]
const GATHER_BANDWIDTH: Sweep =
    Sweep { id: "gather-bw", table: "4.12", pattern: Gather, bytes: 160, unit: GbPerSecond, basis: Prediction,
        measured: &[(2, 0.580), (4, 1.258), (8, 2.105), (16, 3.148), (38, 4.465), (76, 5.260), (152, 5.759),
            (304, 6.063), (608, 6.219), (1216, 6.303)] };

impl Sweep {
    fn rows(&self, mk1: &Target) -> impl Iterator<Item = Result<Row>> {
        let series = Series::jia(&format!("table {}", self.table), self.unit, self.basis);
        self.measured.iter().map(move |&(count, measured)| {
            let (cycles, bytes) = standard(mk1, self.pattern, count, self.bytes)?;
            Ok(series.timed(format!("mk1-{}-{count}", self.id), measured, mk1, cycles, bytes))
        })
    }
}

/// One word between two tiles, without the sync. The formula for it comes from a C600.
pub(super) fn hops(Targets { mk1, .. }: &Targets) -> Result<Vec<Row>> {
    let hop = |from, to| -> Result<f64> {
        let traffic = Traffic { pattern: Permutation, senders: vec![from], receivers: vec![to], bytes: 4 };
        Ok(time(mk1, &traffic)?.exchange as f64)
    };
    let series = |unit| Series::jia("section 4.1.2", unit, Prediction);
    // Tiles go out along a column in pairs, a pair to a row.
    let farthest = 2 * (mk1.rows - 1);
    Ok(vec![
        series(Unit::Cycles).row("mk1-hop-col-min", 59.0, hop(1, 0)?),
        series(Unit::Cycles).row("mk1-hop-col-max", 95.0, hop(0, farthest)?),
        series(Unit::Cycles).row("mk1-hop-row-step", 2.0, hop(0, 4)? - hop(0, 2)?),
        series(Unit::Nanoseconds).timed("mk1-hop-646-to-0", 98.0, mk1, hop(646, 0)?, 0),
    ])
}

pub(super) fn patterns(Targets { mk1, .. }: &Targets) -> Result<Vec<Row>> {
    let (one_pair, _) = standard(mk1, Permutation, 1, 4)?;
    let rate = |size| standard(mk1, Broadcast, 1216, size).map(|(cycles, bytes)| bytes as f64 / cycles);
    let share = 100.0 * rate(1024)? / rate(LARGE)?;
    let mut rows = PATTERNS.iter().flat_map(|sweep| sweep.rows(mk1)).collect::<Result<Vec<_>>>()?;
    rows.extend([
        Series::jia("table 4.1", Microseconds, Calibration).timed("mk1-p2p-mean", 0.133, mk1, one_pair, 0),
        Series::jia("table 4.10", Unit::Percent, Prediction).row("mk1-bcast-1KiB-fraction", 30.3, share),
    ]);
    Ok(rows)
}

pub(super) fn others(Targets { mk1, mk2, .. }: &Targets) -> Result<Vec<Row>> {
    let mut rows = GATHER_BANDWIDTH.rows(mk1).collect::<Result<Vec<_>>>()?;
    // As printed, this is more than the chip's wires carry; its source probably means TB/s.
    let (cycles, bytes) = standard(mk2, Permutation, mk2.tiles, LARGE)?;
    let parendi = Series::new(PARENDI, Unit::TibPerSecond, Prediction);
    rows.push(parendi.timed("mk2-onchip-bw", 7.7, mk2, cycles, bytes));
    Ok(rows)
}
