//! The regression gate: whether two profiles compare, and what got worse.

use popops::profile::Profile;

use crate::table::grouped;

/// Why two profiles cannot be gated.
#[derive(Debug, thiserror::Error)]
#[error("--fail-above cannot gate these profiles: {0}")]
pub struct NotComparable(pub String);

/// Why the profiles are not like for like.
pub fn mismatch(before: &Profile, after: &Profile) -> Option<String> {
    if before.estimated != after.estimated {
        return Some("one is an estimate and the other a run".into());
    }
    // Inputs pair up by name, or by position if any was renamed.
    let listed = [before, after].map(|profile| Vec::from_iter(&profile.inputs));
    let mut sorted = listed.clone();
    sorted.iter_mut().for_each(|inputs| inputs.sort_by_key(|input| &input.name));
    let same_names = sorted[0].iter().map(|input| &input.name).eq(sorted[1].iter().map(|input| &input.name));
    let [old, new] = if same_names { sorted } else { listed }.map(|inputs| {
        Vec::from_iter(inputs.iter().map(|input| format!("{}{:?}", input.dtype, input.shape))).join(", ")
    });
    (old != new).then(|| format!("the inputs were ({old}) and are now ({new})"))
}

/// The figures that the gate watches, each with its values before and after.
pub fn gated(before: &Profile, after: &Profile) -> [(&'static str, u64, u64); 2] {
    let (old, new) = (&before.execution, &after.execution);
    [
        ("total cycles", old.cycles.total, new.cycles.total),
        ("peak tile bytes", old.memory.peak_tile_bytes, new.memory.peak_tile_bytes),
    ]
}

pub fn regressions(before: &Profile, after: &Profile, limit: f64) -> Vec<String> {
    let risen = gated(before, after).into_iter().filter(|&(_, old, new)| new > old && rise(old, new) > limit);
    let mut found: Vec<String> = risen
        .map(|(name, old, new)| {
            format!("{name} rose from {} to {}, by more than {limit}%.", grouped(old), grouped(new))
        })
        .collect();
    if before.execution.memory.excess_bytes == 0 && after.execution.memory.excess_bytes > 0 {
        found.push("the program no longer fits.".into());
    }
    found
}

/// In percent.
pub fn rise(old: u64, new: u64) -> f64 {
    100.0 * (new as f64 - old as f64) / old as f64
}
