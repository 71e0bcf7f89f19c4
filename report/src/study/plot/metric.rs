//! The figures that plots show, with their units.

use popops::study::{Measurement, Row};

use crate::table::grouped;

#[derive(Clone, Copy)]
pub enum Metric {
    /// Counted in nanoseconds, and shown in microseconds.
    Time,
    Cycles,
    Bytes,
}

impl Metric {
    pub const ALL: [Self; 3] = [Self::Time, Self::Cycles, Self::Bytes];

    pub fn word(self) -> &'static str {
        ["time", "cycles", "memory"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Microseconds", "Cycles", "Bytes on the fullest tile"][self as usize]
    }

    pub fn of(self, row: &Row) -> Option<u64> {
        row.measurement.figures().map(|figures| match self {
            Self::Time => (figures.microseconds * 1e3).round() as u64,
            Self::Cycles => figures.cycles.total,
            Self::Bytes => figures.peak_tile_bytes,
        })
    }

    pub fn show(self, value: u64) -> String {
        match self {
            Self::Time => {
                let text = format!("{}.{:03}", grouped(value / 1000), value % 1000);
                text.trim_end_matches('0').trim_end_matches('.').into()
            }
            _ => grouped(value),
        }
    }

    /// A point's figure with its unit, and what qualifies it; or why it has none.
    pub fn tip(self, row: &Row) -> Vec<String> {
        let unit = ["µs", "cycles", "bytes"][self as usize];
        let figure = self.of(row).map(|value| format!("{} {unit}", self.show(value)));
        match &row.measurement {
            Measurement::Done(figures) => figure.into_iter().chain(figures.caveats().cloned()).collect(),
            Measurement::Failed(reason) => vec![reason.clone()],
        }
    }
}
