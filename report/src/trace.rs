//! The timeline in Chrome's JSON trace format, which Perfetto opens.

use popops::profile::Profile;
use serde::Serialize;

use crate::setup::{caveats, machine, setup};
use crate::steps::{label, phase};
use crate::timeline::{Span, Timeline};

/// The most slices on tile tracks.
const SLICES: usize = 100_000;
const PROGRAM: usize = 1;
const TILES: usize = 2;
/// Track numbers start above the process numbers, which Perfetto takes for main threads.
const FIRST_TILE_TRACK: usize = 10;

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Event<'a> {
    #[serde(rename = "M")]
    Metadata { name: &'a str, pid: usize, tid: usize, args: Args<'a> },
    #[serde(rename = "X")]
    Slice { name: &'a str, cat: &'a str, pid: usize, tid: usize, ts: f64, dur: f64, args: Args<'a> },
    #[serde(rename = "C")]
    Counter { name: &'a str, pid: usize, ts: f64, args: Args<'a> },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Args<'a> {
    Name { name: &'a str },
    Cycles { cycles: u64, runs: u64 },
    Bytes { bytes: u64 },
}

/// A track for the critical path, one for memory in use, and one for each tile shown. Each event has a line.
pub fn trace(profile: &Profile) -> Vec<u8> {
    let Timeline { tiles, spans } = Timeline::new(profile, SLICES);
    let about = serde_json::json!({"setup": setup(profile), "caveats": caveats(profile)});
    let mut text = format!(r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#).into_bytes();
    let mut separator = "\n";
    let mut add = |event: Event| {
        text.extend(std::mem::replace(&mut separator, ",\n").as_bytes());
        serde_json::to_writer(&mut text, &event).expect("writing to memory cannot fail");
    };
    let mut name =
        |what, pid, tid, name: &str| add(Event::Metadata { name: what, pid, tid, args: Args::Name { name } });
    name("process_name", PROGRAM, PROGRAM, &format!("Program on {}", machine(profile)));
    name("thread_name", PROGRAM, PROGRAM, "Critical path");
    name("process_name", TILES, TILES, &format!("{} of {} tiles", tiles.len(), profile.target.total_tiles()));
    for tile in &tiles {
        name("thread_name", TILES, FIRST_TILE_TRACK + tile, &format!("Tile {tile}"));
    }

    // Both ends are rounded to whole nanoseconds, as Perfetto keeps them, so that slices never overlap.
    let nanoseconds = |cycles| (profile.target.microseconds(cycles) * 1e3).round();
    let mut clocks = vec![0; tiles.len()];
    for Span { step, start, end, cycles, .. } in spans {
        let (label, cat) = (label(step), phase(step));
        let slice = |name, pid, tid, start, cycles| {
            let (from, to) = (nanoseconds(start), nanoseconds(start + cycles));
            let args = Args::Cycles { cycles, runs: step.runs };
            Event::Slice { name, cat, pid, tid, ts: from / 1e3, dur: (to - from) / 1e3, args }
        };
        if end > start {
            add(slice(&label, PROGRAM, PROGRAM, start, step.cycles));
        }
        let args = Args::Bytes { bytes: step.live_bytes };
        add(Event::Counter { name: "Fullest tile", pid: PROGRAM, ts: nanoseconds(start) / 1e3, args });
        let on_tiles = if cat == "sync" { "sync and wait" } else { &label };
        for ((tile, clock), cycles) in tiles.iter().zip(&mut clocks).zip(cycles.iter()) {
            if cycles > 0 {
                add(slice(on_tiles, TILES, FIRST_TILE_TRACK + tile, *clock, cycles));
            }
            *clock += cycles;
        }
    }
    text.extend(b"\n]}\n");
    text
}
