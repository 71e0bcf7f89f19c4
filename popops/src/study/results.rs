//! What a study found.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::Cycles;

use super::{Standing, Study, VERSION};
use crate::profile::Profile;
use crate::ron_text::{self, RonError};

/// The contents of `results.ron`. They do not depend on host threads, or on interruptions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Results {
    /// The format's version. Files of version 1 may leave it out.
    #[serde(default = "first_version")]
    pub version: u32,
    /// The version of ipusim that wrote them.
    pub simulator: String,
    /// The study's title.
    pub title: String,
    /// Whether the figures were predicted with no data.
    pub estimated: bool,
    /// The machine, settings and inputs that the points share, a line each. Results of release 0.1.0 have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// What was swept.
    pub axes: Vec<Axis>,
    /// The axes along which no figure changed.
    pub idle_axes: Vec<String>,
    /// Every point, with the last axis varying fastest.
    pub rows: Vec<Row>,
    /// Sums over a checkpoint's tensors, for each combination of the other axes.
    pub totals: Vec<Row>,
}

fn first_version() -> u32 {
    1
}

/// An axis as it was swept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    /// Its column.
    pub name: String,
    /// Its values, as text.
    pub values: Vec<String>,
    /// Where each value lies on a number line, if they do.
    pub sizes: Option<Vec<f64>>,
    /// Whether it moves together with the axis before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paired: bool,
}

/// One point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    /// Its value on each axis.
    pub values: Vec<String>,
    /// How it went.
    pub measurement: Measurement,
}

/// A point's figures, or why it has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Measurement {
    Done(Figures),
    Failed(String),
}

/// The headline figures of a profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    /// Along the critical path.
    pub cycles: Cycles,
    /// The total, at the target's clock.
    pub microseconds: f64,
    /// Bytes in use on the fullest tile.
    pub peak_tile_bytes: u64,
    /// Whether other data could give other cycles.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub data_dependent: bool,
    /// What qualifies the figures.
    pub warnings: Vec<String>,
}

impl From<Profile> for Figures {
    fn from(Profile { target, overrides, execution, mut warnings, .. }: Profile) -> Self {
        let data_dependent = execution.steps.iter().any(|step| step.data_dependent);
        let [oversize, extrapolated] = [Standing::Oversize, Standing::Extrapolated].map(Standing::word);
        let (cycles, memory) = (execution.cycles, execution.memory);
        if memory.excess_bytes > 0 {
            warnings.push(format!("{oversize}, by {} bytes", memory.excess_bytes));
        }
        if target.is_extrapolated() {
            warnings.push(format!("{extrapolated}: the real chip has fewer tiles"));
        }
        if !overrides.is_empty() {
            let fields = Vec::from_iter(overrides.into_iter().map(|changed| changed.field)).join(", ");
            warnings.push(format!("{extrapolated}: the real chip differs in {fields}"));
        }
        let microseconds = target.microseconds(cycles.total);
        Self { cycles, microseconds, peak_tile_bytes: memory.peak_tile_bytes, data_dependent, warnings }
    }
}

impl Measurement {
    /// The figures of a point that ran.
    pub fn figures(&self) -> Option<&Figures> {
        match self {
            Self::Done(figures) => Some(figures),
            Self::Failed(_) => None,
        }
    }
}

impl Axis {
    /// The index on each axis of a point.
    pub(super) fn coordinates(axes: &[Self], point: usize) -> impl Iterator<Item = usize> {
        (0..axes.len()).map(move |axis| point / Self::stride(axes, axis) % axes[axis].values.len())
    }

    fn stride(axes: &[Self], axis: usize) -> usize {
        Self::points(&axes[axis + 1..])
    }

    /// How many combinations the axes have.
    pub(super) fn points(axes: &[Self]) -> usize {
        axes.iter().filter(|axis| !axis.paired).map(|axis| axis.values.len()).fold(1, usize::saturating_mul)
    }
}

impl Results {
    /// Reads a `results.ron`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, RonError> {
        let (text, origin) = (ron_text::read_text(path.as_ref())?, path.as_ref().display().to_string());
        let results = ron_text::parse_versioned(&text, &origin, "study results", VERSION, |own: &Self| {
            Some(own.version)
        })?;
        if results.is_whole() {
            Ok(results)
        } else {
            Err(RonError::Inconsistent { origin, cause: "its rows do not match its axes" })
        }
    }

    /// Whether there is a row for each point, and a value for each axis, as reports assume.
    fn is_whole(&self) -> bool {
        let is_sound = |axis: &Axis, leader: &Axis| {
            let len = leader.values.len();
            len > 0
                && !leader.paired
                && axis.values.len() == len
                && axis.sizes.as_ref().is_none_or(|sizes| sizes.len() == len)
        };
        self.axes.chunk_by(|_, axis| axis.paired).all(|axes| axes.iter().all(|axis| is_sound(axis, &axes[0])))
            && self.rows.len() == Axis::points(&self.axes)
            && self.rows.iter().chain(&self.totals).all(|row| row.values.len() == self.axes.len())
    }

    /// The text of `results.ron`, with one line a point.
    pub fn to_ron(&self) -> Result<String, RonError> {
        ron_text::to_shallow_text(self)
    }

    pub(super) fn new(
        study: &Study,
        axes: Vec<Axis>,
        measurements: Vec<Measurement>,
        summed: Option<usize>,
    ) -> Self {
        let row = |(point, measurement)| {
            let values = Axis::coordinates(&axes, point).zip(&axes).map(|(at, axis)| axis.values[at].clone());
            Row { values: values.collect(), measurement }
        };
        let mut results = Self {
            version: VERSION,
            simulator: env!("CARGO_PKG_VERSION").to_owned(),
            title: study.title.clone(),
            estimated: study.estimate,
            setup: Vec::new(),
            idle_axes: Vec::new(),
            rows: measurements.into_iter().enumerate().map(row).collect(),
            totals: Vec::new(),
            axes,
        };
        let idle = (0..results.axes.len()).filter(|&axis| results.is_idle(axis));
        results.idle_axes = idle.map(|axis| results.axes[axis].name.clone()).collect();
        if let Some(axis) = summed {
            results.totals = results.lines(axis).map(|line| total(&line, axis)).collect();
        }
        results
    }

    /// For each combination of the other axes, the rows along `axis`.
    pub fn lines(&self, axis: usize) -> impl Iterator<Item = Vec<&Row>> {
        let (stride, len) = (Axis::stride(&self.axes, axis), self.axes[axis].values.len());
        let starts = (0..self.rows.len()).filter(move |point| (point / stride).is_multiple_of(len));
        starts.map(move |start| self.rows[start..].iter().step_by(stride).take(len).collect())
    }

    /// Whether the points' machines have different clocks, so that their cycles do not compare.
    pub fn clocks_differ(&self) -> bool {
        let timed = self
            .rows
            .iter()
            .filter_map(|row| row.measurement.figures())
            .filter(|figures| figures.cycles.total > 0);
        let mut periods = timed.map(|figures| figures.microseconds / figures.cycles.total as f64);
        periods.next().is_some_and(|first| periods.any(|period| (period / first - 1.0).abs() > 1e-9))
    }

    fn is_idle(&self, axis: usize) -> bool {
        let key =
            |row: &Row| row.measurement.figures().map(|f| (f.cycles, f.microseconds, f.peak_tile_bytes));
        self.axes[axis].values.len() > 1
            && self.rows.iter().any(|row| key(row).is_some())
            && self.lines(axis).all(|line| line.iter().all(|row| key(row) == key(line[0])))
    }
}

/// The tensors run one after another, so cycles add up and the peak is the largest.
fn total(line: &[&Row], axis: usize) -> Row {
    let mut values = line[0].values.clone();
    values[axis] = format!("total of {}", line.len());
    let (mut sum, mut failed) = (Figures::default(), line.len());
    for figures in line.iter().filter_map(|row| row.measurement.figures()) {
        let Cycles { total, compute, exchange, sync, host } = &mut sum.cycles;
        let more = figures.cycles;
        let parts =
            [(total, more.total), (compute, more.compute), (exchange, more.exchange), (sync, more.sync)];
        for (sum, more) in parts.into_iter().chain([(host, more.host)]) {
            *sum = sum.saturating_add(more);
        }
        sum.microseconds += figures.microseconds;
        sum.peak_tile_bytes = sum.peak_tile_bytes.max(figures.peak_tile_bytes);
        sum.data_dependent |= figures.data_dependent;
        for caveat in figures.caveats() {
            if sum.caveats().all(|known| Standing::of(known) != Standing::of(caveat)) {
                sum.warnings.push(Standing::of(caveat).word().into());
            }
        }
        failed -= 1;
    }
    let measurement = match failed {
        0 => Measurement::Done(sum),
        _ => Measurement::Failed(format!("{failed} of the tensors failed")),
    };
    Row { values, measurement }
}
