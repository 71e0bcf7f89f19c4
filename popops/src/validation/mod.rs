//! Published timings of real IPUs, each rerun as a program on the simulator.
//!
//! A row's id starts with the target that it was measured on.

mod exchange;
mod kernels;
mod launches;
mod links;
mod reductions;

use serde::Serialize;
use sim::random::{self, Distribution};
use sim::{Execution, RunOptions, Target};

use crate::{Builder, Machine, Result};

/// A program whose inputs are larger is timed with no data. No row's cycles depend on its data.
const LARGEST_DATA_BYTES: usize = 1 << 20;
const PARENDI: &str = "Emami et al., arXiv:2403.04714, section 4.2";

/// Whether the model had seen a measurement before it was compared with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// A constant was taken from the row or fitted to it, or a loop's shape was inferred from it.
    Calibration,
    /// Nothing was.
    Prediction,
}

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
#[allow(missing_docs)]
pub enum Unit {
    Cycles,
    Nanoseconds,
    Microseconds,
    GbPerSecond,
    GbPerSecondPerTile,
    TbPerSecond,
    GibPerSecond,
    TibPerSecond,
    Percent,
}

impl From<Unit> for &str {
    fn from(unit: Unit) -> Self {
        ["cycles", "ns", "us", "GB/s", "GB/s per tile", "TB/s", "GiB/s", "TiB/s", "percent"][unit as usize]
    }
}

/// One measurement beside the simulator's figure for it.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The target, the experiment and its size.
    pub id: String,
    /// What hardware gave.
    pub measured: f64,
    /// What the simulator gives.
    pub simulated: f64,
    /// The unit of both.
    pub unit: Unit,
    /// How far `simulated` is above `measured`.
    pub error_percent: f64,
    /// Whether it is a fit or a test.
    pub basis: Basis,
    /// Where the measurement is published.
    pub source: String,
}

/// Rows of one kind, and how close they must be.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// What the rows measure.
    pub name: &'static str,
    /// The most that each summary of the errors may be.
    pub bound: Bound,
    /// The comparisons.
    #[serde(skip)]
    pub rows: Vec<Row>,
}

/// Limits on the sizes of a group's errors, in percent. With none, the group is only reported.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Bound {
    pub mean: Option<f64>,
    pub median: Option<f64>,
    pub worst: Option<f64>,
}

impl Group {
    /// The mean, the median and the worst of the sizes of the errors, in percent.
    pub fn errors(&self) -> [f64; 3] {
        let mut sizes: Vec<f64> = self.rows.iter().map(|row| row.error_percent.abs()).collect();
        sizes.sort_by(f64::total_cmp);
        let count = sizes.len();
        let median = (sizes[(count - 1) / 2] + sizes[count / 2]) / 2.0;
        [sizes.iter().sum::<f64>() / count as f64, median, sizes[count - 1]]
    }

    /// Whether the errors are within the bound.
    pub fn passes(&self) -> bool {
        let Bound { mean, median, worst } = self.bound;
        [mean, median, worst]
            .iter()
            .zip(self.errors())
            .all(|(limit, error)| limit.is_none_or(|most| error <= most))
    }
}

/// Reruns every row. `set` overrides fields of each row's target, to show what a constant does.
pub fn run(set: &[String]) -> Result<Vec<Group>> {
    let target =
        |name: &str| Machine { target: Some(name.into()), set: set.to_vec(), ..Machine::default() }.resolve();
    let targets =
        Targets { mk1: target("mk1")?, mk2: target("mk2")?, bow: target("bow")?, c600: target("c600")? };
    let worst = |most| Bound { worst: Some(most), ..Bound::default() };
    let mean = |most| Bound { mean: Some(most), ..Bound::default() };
    let groups: [(_, _, Rerun); 9] = [
        ("tile-to-tile latency", worst(0.0), exchange::hops),
        ("on-chip exchange patterns", Bound { median: Some(5.0), ..mean(10.0) }, exchange::patterns),
        ("launches of public code", worst(4.0), launches::rows),
        ("kernels", worst(12.0), kernels::small_kernels),
        ("matrix-vector product", worst(10.0), kernels::matrix_vector),
        ("links and host", mean(15.0), links::links_and_host),
        ("whole reductions", Bound::default(), reductions::rows),
        ("collectives across chips", Bound::default(), links::collectives),
        ("other exchange rows", Bound::default(), exchange::others),
    ];
    groups.into_iter().map(|(name, bound, rows)| Ok(Group { name, bound, rows: rows(&targets)? })).collect()
}

type Rerun = fn(&Targets) -> Result<Vec<Row>>;

struct Targets {
    mk1: Target,
    mk2: Target,
    bow: Target,
    c600: Target,
}

/// What rows from one table of one source have in common.
struct Series {
    source: String,
    unit: Unit,
    basis: Basis,
}

impl Series {
    fn new(source: &str, unit: Unit, basis: Basis) -> Self {
        Self { source: source.to_owned(), unit, basis }
    }

    fn jia(place: &str, unit: Unit, basis: Basis) -> Self {
        Self::new(&format!("Jia et al., arXiv:1912.03413, {place}"), unit, basis)
    }

    /// A row whose program took `cycles` on `target` to move `bytes`.
    fn timed(&self, id: impl Into<String>, measured: f64, target: &Target, cycles: f64, bytes: usize) -> Row {
        let microseconds = cycles / target.clock_mhz;
        let bytes_per_second = bytes as f64 / microseconds * 1e6;
        let simulated = match self.unit {
            Unit::Cycles => cycles,
            Unit::Percent => unreachable!("a share is not a time"),
            // The one such figure is published in whole nanoseconds.
            Unit::Nanoseconds => (microseconds * 1e3).round(),
            Unit::Microseconds => microseconds,
            Unit::GbPerSecond | Unit::GbPerSecondPerTile => bytes_per_second / 1e9,
            Unit::TbPerSecond => bytes_per_second / 1e12,
            Unit::GibPerSecond => bytes_per_second / 2f64.powi(30),
            Unit::TibPerSecond => bytes_per_second / 2f64.powi(40),
        };
        self.row(id, measured, simulated)
    }

    fn row(&self, id: impl Into<String>, measured: f64, simulated: f64) -> Row {
        let (error_percent, source) = (100.0 * (simulated / measured - 1.0), self.source.clone());
        Row { id: id.into(), measured, simulated, unit: self.unit, error_percent, basis: self.basis, source }
    }
}

/// Runs a program on seeded data for the inputs that it declared.
fn execute(builder: &Builder) -> Result<Execution> {
    let executable = builder.compile(RunOptions::default())?;
    let estimate = executable.estimate()?;
    let bytes =
        estimate.inputs.iter().map(|input| input.shape.iter().product::<usize>() * input.dtype.bytes());
    if bytes.sum::<usize>() > LARGEST_DATA_BYTES {
        return Ok(estimate.execution);
    }
    let mut data = Vec::new();
    for input in &estimate.inputs {
        // Integers are indices, for which only zeros are safe.
        let values = match input.dtype.is_float() {
            true => random::tensor(input.dtype, &input.shape, Distribution::Normal, 0)?,
            false => sim::HostTensor::build(input.dtype, &input.shape, |_| {})?,
        };
        data.push((input.name.as_str(), values));
    }
    Ok(executable.run(&data)?.profile.execution)
}
