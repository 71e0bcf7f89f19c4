//! The regression gate: whether two profiles compare, and what got worse.

use popops::profile::Profile;

use crate::table::grouped;

/// Why two profiles cannot be gated.
#[derive(Debug, thiserror::Error)]
#[error("cannot gate these profiles: {0}")]
pub struct NotComparable(pub String);

/// The rises that a gate allows, in percent. A figure with no limit may rise freely.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// For the total time. At equal clocks that is the total cycles.
    pub time: Option<f64>,
    /// For the peak bytes of the fullest tile.
    pub memory: Option<f64>,
}

/// One limit for both.
impl From<Option<f64>> for Limits {
    fn from(limit: Option<f64>) -> Self {
        Self { time: limit, memory: limit }
    }
}

/// How a figure is counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Cycles,
    Microseconds,
    Bytes,
}

impl Unit {
    /// Cycles compare only at equal clocks.
    pub fn of_time([before, after]: [&Profile; 2]) -> Self {
        if before.target.clock_mhz == after.target.clock_mhz { Self::Cycles } else { Self::Microseconds }
    }

    /// Some cycles or bytes of `profile`, in this unit.
    pub fn measure(self, profile: &Profile, count: u64) -> f64 {
        if self == Self::Microseconds { profile.target.microseconds(count) } else { count as f64 }
    }

    pub fn show(self, value: f64) -> String {
        if self == Self::Microseconds { format!("{value:.3}") } else { grouped(value as u64) }
    }
}

/// A figure that the gate watches.
pub struct Watched {
    pub name: &'static str,
    pub unit: Unit,
    /// Before and after.
    pub values: [f64; 2],
    pub limit: Option<f64>,
}

pub fn watched(both: [&Profile; 2], limits: Limits) -> [Watched; 2] {
    let unit = Unit::of_time(both);
    let name = if unit == Unit::Cycles { "total cycles" } else { "total microseconds" };
    let time = both.map(|profile| unit.measure(profile, profile.execution.cycles.total));
    let bytes = both.map(|profile| profile.execution.memory.peak_tile_bytes as f64);
    [
        Watched { name, unit, values: time, limit: limits.time },
        Watched { name: "peak tile bytes", unit: Unit::Bytes, values: bytes, limit: limits.memory },
    ]
}

pub fn regressions(both @ [before, after]: [&Profile; 2], limits: Limits) -> Vec<String> {
    let risen =
        watched(both, limits).into_iter().filter_map(|Watched { name, unit, values: [old, new], limit }| {
            let limit = limit.filter(|&limit| new > old && rise(old, new) > limit)?;
            Some(format!("{name} rose from {} to {}, by more than {limit}%.", unit.show(old), unit.show(new)))
        });
    let overflows = before.execution.memory.excess_bytes == 0 && after.execution.memory.excess_bytes > 0;
    risen.chain(overflows.then(|| "the program no longer fits.".into())).collect()
}

/// Says so if the total of `profile` is above `max_cycles`.
pub fn over_budget(profile: &Profile, max_cycles: u64) -> Option<String> {
    let total = profile.execution.cycles.total;
    (total > max_cycles)
        .then(|| format!("the total of {} cycles is above {}.", grouped(total), grouped(max_cycles)))
}

/// In percent.
pub fn rise(old: f64, new: f64) -> f64 {
    100.0 * (new - old) / old
}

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
