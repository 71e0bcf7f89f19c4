//! The timeline in Chrome's JSON trace format, which Perfetto opens.

use popops::profile::Profile;
use serde_json::json;

use super::breakdown::{label, phase};
use super::timeline::Timeline;

/// The most slices on tile tracks.
const SLICES: usize = 100_000;
const PROGRAM: usize = 1;
const TILES: usize = 2;
/// Track numbers start above the process numbers, which Perfetto takes for main threads.
const FIRST_TILE_TRACK: usize = 10;

/// A track for the critical path, one for memory in use, and one for each tile shown.
pub fn trace(profile: &Profile) -> String {
    let timeline = Timeline::new(profile, SLICES);
    // Both ends are rounded to whole nanoseconds, as Perfetto keeps them, so that slices never overlap.
    let nanoseconds = |cycles| (profile.target.microseconds(cycles) * 1e3).round();
    let slice = |pid, tid, step, start, cycles: u64| {
        let (from, to) = (nanoseconds(start), nanoseconds(start + cycles));
        let name = if pid == TILES && phase(step) == "sync" { "sync and wait".into() } else { label(step) };
        let runs = step.runs;
        json!({"ph": "X", "pid": pid, "tid": tid, "name": name, "cat": phase(step),
            "ts": from / 1e3, "dur": (to - from) / 1e3, "args": {"cycles": cycles, "runs": runs}})
        .to_string()
    };
    let name = |what: &str, pid: usize, tid: usize, name: String| {
        json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}).to_string()
    };
    let shown = format!("{} of {} tiles", timeline.tiles.len(), profile.target.total_tiles());
    let mut events = vec![
        name("process_name", PROGRAM, PROGRAM, "Program".into()),
        name("thread_name", PROGRAM, PROGRAM, "Critical path".into()),
        name("process_name", TILES, TILES, shown),
    ];
    let track = |tile| FIRST_TILE_TRACK + tile;
    events.extend(timeline.tiles.iter().map(|&t| name("thread_name", TILES, track(t), format!("Tile {t}"))));
    let mut clocks = vec![0; timeline.tiles.len()];
    for span in &timeline.spans {
        if span.step.cycles > 0 {
            events.push(slice(PROGRAM, PROGRAM, span.step, span.start, span.step.cycles));
            let live = json!({"ph": "C", "pid": PROGRAM, "name": "Fullest tile",
                "ts": nanoseconds(span.start) / 1e3, "args": {"bytes": span.step.live_bytes}});
            events.push(live.to_string());
        }
        for ((&tile, clock), cycles) in timeline.tiles.iter().zip(&mut clocks).zip(span.cycles.iter()) {
            if cycles > 0 {
                events.push(slice(TILES, track(tile), span.step, *clock, cycles));
            }
            *clock += cycles;
        }
    }
    format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
}
