//! Exchanges between chips, and transfers from the host.

use sim::{DType, Target};

use super::Basis::{Calibration, Prediction};
use super::Unit::{GbPerSecond, GibPerSecond, Microseconds};
use super::exchange::{LARGE, SAMPLES, time};
use super::{PARENDI, Row, Series, Targets, execute};
use crate::traffic::Pattern::{self, Broadcast, Gather, Permutation, Scatter};
use crate::traffic::{Traffic, random_pairs};
use crate::{Builder, Mapping, Region, Result};

/// Jia's names for where the second chip is, each with its number if the first is chip 0.
pub(super) const NEIGHBOURS: [(&str, usize); 3] = [("board", 1), ("direct", 2), ("indirect", 3)];
/// The sizes of Jia's ladders.
pub(super) const LADDERS: [usize; 3] = [4, 8, 16];

/// The smallest machine of whole cards that has `chip`.
pub(super) fn reaching(target: &Target, chip: usize) -> Target {
    Target { chips: (chip + 1).next_multiple_of(2), ..target.clone() }
}

pub(super) fn tiles_of(target: &Target, chip: usize) -> Vec<usize> {
    (chip * target.tiles..(chip + 1) * target.tiles).collect()
}

/// `each` consecutive elements on each of `tiles`.
pub(super) fn on_tiles(tiles: impl IntoIterator<Item = usize>, each: usize) -> Mapping {
    let region = |(at, tile)| Region { tile, start: at * each, end: (at + 1) * each };
    Mapping::Regions(tiles.into_iter().enumerate().map(region).collect())
}

/// The cycles and the bytes of a pattern, on a machine that has all its tiles.
fn run(target: &Target, traffic: Traffic) -> Result<(f64, usize)> {
    let last = traffic.senders.iter().chain(&traffic.receivers).max().map_or(0, |tile| tile / target.tiles);
    Ok((time(&reaching(target, last), &traffic)?.total as f64, traffic.delivered_bytes()))
}

/// The mean cycles of one message between random tiles of chip 0 and of `chip`.
fn one_message(target: &Target, chip: usize, bytes: usize, draws: usize) -> Result<f64> {
    let mut cycles = 0.0;
    for (from, to) in random_pairs(target.tiles, 0)?.into_iter().take(draws) {
        let (senders, receivers) = (vec![from], vec![chip * target.tiles + to]);
        cycles += run(target, Traffic { pattern: Permutation, senders, receivers, bytes })?.0;
    }
    Ok(cycles / draws as f64)
}

/// Every tile of each chip in `from` sends to its twin on the matching chip in `to`.
fn twins(target: &Target, from: &[usize], to: &[usize], bytes: usize) -> Result<(f64, usize)> {
    let [senders, receivers] =
        [from, to].map(|chips| chips.iter().flat_map(|&chip| tiles_of(target, chip)).collect());
    run(target, Traffic { pattern: Permutation, senders, receivers, bytes })
}

pub(super) fn links_and_host(Targets { mk1, mk2, .. }: &Targets) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let latency = |chip| one_message(mk1, chip, 4, SAMPLES / 4);
    let mut add = |id: &str, place, unit, basis, measured, (cycles, bytes)| {
        rows.push(Series::jia(place, unit, basis).timed(format!("mk1-{id}"), measured, mk1, cycles, bytes));
    };
    let measured = [(0.633, 5.46, 55.00, 108.09), (0.524, 4.99, 27.72, 54.86), (0.779, 4.91, 27.71, 55.02)];
    for ((name, chip), (word, one, one_way, both_ways)) in NEIGHBOURS.into_iter().zip(measured) {
        add(&format!("x-lat-{name}"), "table 4.1", Microseconds, Calibration, word, (latency(chip)?, 0));
        for (id, place, basis, measured, timing) in [
            ("one", "table 4.4", Calibration, one, (one_message(mk1, chip, LARGE, 1)?, LARGE)),
            ("uni", "table 4.6", Calibration, one_way, twins(mk1, &[0], &[chip], LARGE)?),
            ("bi", "table 4.6", Prediction, both_ways, twins(mk1, &[0, chip], &[chip, 0], LARGE)?),
        ] {
            add(&format!("x-bw-{id}-{name}"), place, GbPerSecond, basis, measured, timing);
        }
    }
    let (nearest, farthest) = (latency(1)?, latency(15)?);
    add("x-lat-farthest", "figure 4.4", Microseconds, Calibration, 1.760, (farthest, 0));
    add("x-hop", "section 2.1", Microseconds, Calibration, 0.16, ((farthest - nearest) / 7.0, 0));

    for (tiles, measured) in [(1, 8.81), (608, 9.56), (1216, 9.87)] {
        let basis = if tiles == 1 { Calibration } else { Prediction };
        add(
            &format!("host-lat-{tiles}"),
            "table 4.19",
            Microseconds,
            basis,
            measured,
            from_host(mk1, tiles, 1)?,
        );
    }
    for (tiles, measured) in
        [(1, 2.57), (2, 3.54), (4, 4.41), (8, 5.07), (16, 5.43), (38, 5.85), (1216, 5.86)]
    {
        let basis = if tiles == 1216 { Calibration } else { Prediction };
        add(
            &format!("host-bw-{tiles}"),
            "table 4.20",
            GbPerSecond,
            basis,
            measured,
            from_host(mk1, tiles, 10_000)?,
        );
    }
    let (cycles, bytes) = twins(mk2, &[0, 1], &[1, 0], LARGE)?;
    rows.push(Series::new(PARENDI, GibPerSecond, Calibration).timed(
        "mk2-offchip-bw",
        107.0,
        mk2,
        cycles,
        bytes,
    ));
    Ok(rows)
}

fn from_host(target: &Target, tiles: usize, words: usize) -> Result<(f64, usize)> {
    let (mut builder, mapping) = (Builder::new(target)?, on_tiles(0..tiles, words));
    builder.input("stream", DType::F32, &[tiles * words], &mapping)?;
    Ok((execute(&builder)?.cycles.host as f64, tiles * words * size_of::<f32>()))
}

/// A pattern's id and table, then its microseconds for each of [`NEIGHBOURS`] and of [`LADDERS`].
type Collective = (Pattern, &'static str, &'static str, [f64; 3], [f64; 3]);

const COLLECTIVES: [Collective; 3] = [
    (Broadcast, "bcast", "table 4.8", [0.747, 0.637, 0.896], [0.900, 1.231, 1.921]),
    (Gather, "gather", "table 4.11", [4.929, 3.205, 6.693], [8.995, 12.377, 25.159]),
    (Scatter, "scatter", "table 4.13", [1.361, 1.275, 1.404], [3.707, 7.115, 13.729]),
];

pub(super) fn collectives(Targets { mk1, .. }: &Targets) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for ((name, chip), measured) in NEIGHBOURS.into_iter().zip([2.521, 2.524, 5.980]) {
        let series = Series::jia("table 4.3", Microseconds, if chip == 2 { Calibration } else { Prediction });
        rows.push(series.timed(
            format!("mk1-x-lat-load-{name}"),
            measured,
            mk1,
            twins(mk1, &[0], &[chip], 4)?.0,
            0,
        ));
    }
    for (pattern, id, place, on_neighbours, on_ladders) in COLLECTIVES {
        let neighbours = NEIGHBOURS.map(|(name, chip)| (name.to_owned(), tiles_of(mk1, chip)));
        let ladders = LADDERS.map(|chips| (format!("chips-{chips}"), (0..chips * mk1.tiles).collect()));
        let groups = neighbours.into_iter().zip(on_neighbours).chain(ladders.into_iter().zip(on_ladders));
        for ((name, group), measured) in groups {
            let (senders, receivers) = if pattern == Gather { (group, vec![0]) } else { (vec![0], group) };
            let (cycles, _) = run(mk1, Traffic { pattern, senders, receivers, bytes: 4 })?;
            let series = Series::jia(place, Microseconds, Prediction);
            rows.push(series.timed(format!("mk1-x-{id}-{name}"), measured, mk1, cycles, 0));
        }
    }
    Ok(rows)
}
