//! Histograms: their meaning, their step of a workload, PopLibs' plan, our own, and the search among them.

pub(crate) mod baseline;
mod choices;
mod flags;
mod job;
mod plans;
mod search;
mod step;

pub use choices::{Count, Screen};
use codelets::basic::AddCounts;
pub use flags::PoplibsHistogramFlags;
use job::HistogramJob;
use sim::{DType, HostTensor, Program, Tensor, f16};
pub use step::Histogram;

use crate::levels::Levels;
use crate::ops::check_arithmetic;
use crate::options::{Arithmetic, Bins, CountType};
use crate::parts::sum_tree::EXACT_FLOAT_COUNT;
use crate::{Builder, Error, Mapping, Plan, Result};

/// How to take a histogram.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistogramOptions {
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// How the levels divide the number line.
    pub bins: Bins,
    /// The type of a new tensor of counts. [`Builder::histogram_into`] goes by the tensor that it is given.
    pub counts: CountType,
    /// Which instructions count and compare.
    pub arithmetic: Arithmetic,
    /// How the work is done.
    pub plan: Plan,
}

/// What [`Builder::histogram_into`] does with the counts that are already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Overwrites them.
    Replace,
    /// Adds to them. A `u32` bin that would overflow stops the run with an error.
    Add,
}

impl HistogramOptions {
    /// How many bins `levels` make.
    pub fn bin_count(&self, levels: &Levels) -> Result<usize> {
        match (self.bins, levels.values().len()) {
            (Bins::Open, levels) => Ok(levels + 1),
            (Bins::Closed, 1) => Err(Error::NoClosedBins),
            (Bins::Closed, levels) => Ok(levels - 1),
        }
    }
}

impl Builder {
    /// Counts the elements of a tensor into the bins between `levels`. Those are first rounded to a float
    /// tensor's type, and are compared exactly with integers.
    pub fn histogram(
        &mut self,
        name: &str,
        input: &Tensor,
        levels: &Levels,
        options: &HistogramOptions,
    ) -> Result<Tensor> {
        self.count_bins(name, input, levels, options.counts.dtype(), options)
    }

    /// [`histogram`](Self::histogram) into `counts`, a `u32` or `f32` vector with an element for each bin.
    /// It writes that tensor's own storage, so counts accumulate over the trips of a [`repeat`](Self::repeat).
    pub fn histogram_into(
        &mut self,
        name: &str,
        input: &Tensor,
        levels: &Levels,
        counts: &Tensor,
        fill: Fill,
        options: &HistogramOptions,
    ) -> Result<()> {
        self.graph.check_owns(counts)?;
        let (what, dtype, bins) = ("a histogram's counts", counts.dtype(), options.bin_count(levels)?);
        if !matches!(dtype, DType::U32 | DType::F32) {
            return Err(Error::WrongType { what, allowed: "u32 or f32", found: dtype });
        } else if counts.shape() != [bins] {
            return Err(Error::WrongShape { what, needed: vec![bins], found: counts.shape().to_vec() });
        }
        let new = self.count_bins(name, input, levels, dtype, options)?;
        let step = match fill {
            Fill::Replace => Program::copy(&new, counts).named("fill"),
            Fill::Add => self.add_counts(&new, counts)?,
        };
        self.push(step.named(name));
        if fill == Fill::Add && dtype == DType::F32 {
            self.warn_of_rounding(name, counts);
        }
        Ok(())
    }

    fn count_bins(
        &mut self,
        name: &str,
        input: &Tensor,
        levels: &Levels,
        counts: DType,
        options: &HistogramOptions,
    ) -> Result<Tensor> {
        self.graph.check_owns(input)?;
        check_arithmetic(input, options.arithmetic)?;
        let only_floats = options.arithmetic == Arithmetic::Float && counts == DType::F32;
        if !only_floats && u32::try_from(input.len()).is_err() {
            return Err(Error::TooManyToCount(input.len()));
        }
        let (bins, rounded) = (options.bin_count(levels)?, levels.rounded(input.dtype())?);
        rounded.warnings.into_iter().for_each(|warning| self.warn(warning));
        let what = describe(input, rounded.values.len(), options);
        if input.is_empty() {
            self.list(name, what, input, &options.plan, Vec::new());
            return self.no_counts(name, counts, bins);
        }

        let (closed, levels_given) = (options.bins == Bins::Closed, levels.values().len());
        let last_level_inclusive =
            closed && input.dtype().is_float() && rounded.values.last() == Some(&f64::INFINITY);
        let (level_values, skipped) = match input.dtype().is_float() {
            false => integer_levels(input.dtype(), levels, options),
            _ if closed && !last_level_inclusive => (with_last_raised(&rounded.tensor), 0),
            _ => (rounded.tensor, 0),
        };
        let levels = self.constant(format!("{name} levels"), &level_values)?;
        let HistogramOptions { absolute, arithmetic, .. } = *options;
        let arithmetic = if input.dtype().has_float_instructions() { arithmetic } else { Arithmetic::Uint };
        let job = HistogramJob {
            input: input.clone(),
            levels,
            level_values,
            absolute,
            last_level_inclusive,
            arithmetic,
            counts,
            may_interleave: self.may_interleave(input),
        };
        let mut all = self.planned(name, what, &job, &options.plan)?;
        if job.may_interleave && job.first_level().is_some_and(|level| level > 0.0) {
            self.interleaved_bytes += self.interleaved_share(input);
        }
        if let beyond @ 1.. = levels_given + 1 + skipped - all.len() {
            all =
                Tensor::concat(&[all.range(skipped..all.len())?, self.no_counts(name, counts, beyond)?], 0)?;
        }
        let wanted = if closed { all.range(1..bins + 1)? } else { all };
        if (arithmetic == Arithmetic::Float || counts == DType::F32) && input.len() > EXACT_FLOAT_COUNT {
            self.warn_of_rounding(name, &wanted);
        }
        Ok(wanted)
    }

    /// Whether `input` fits in interleaved memory beside all that may be there. What is kept for that is lost to other
    /// tensors, so a program that has been short of memory keeps none.
    fn may_interleave(&self, input: &Tensor) -> bool {
        self.reserves.is_empty()
            && self.interleaved_bytes + self.interleaved_share(input) <= self.graph.target().interleaved_bytes
    }

    /// What `input` would take of a tile's interleaved memory. One that is not mapped yet is taken to be spread evenly.
    fn interleaved_share(&self, input: &Tensor) -> u64 {
        let target = self.graph.target();
        let even = (input.len() * input.dtype().bytes()).div_ceil(target.total_tiles()) as u64;
        self.graph.largest_share(input).unwrap_or(even).next_multiple_of(2 * target.data_path_bytes as u64)
    }

    /// The histogram of nothing.
    fn no_counts(&mut self, name: &str, dtype: DType, bins: usize) -> Result<Tensor> {
        let zeros = self.graph.add_constant("zeros", HostTensor::build(dtype, &[bins], |_| {})?)?;
        self.graph.set_mapping(&zeros, Mapping::Linear.on(self.graph.target(), dtype, &[bins])?)?;
        let counts = self.variable(name, dtype, &[bins], &Mapping::Linear)?;
        self.push(Program::copy(&zeros, &counts).named("zero").named(name));
        Ok(counts)
    }

    /// Adds where `totals` lies. If it is scattered, one tile does it all.
    fn add_counts(&mut self, new: &Tensor, totals: &Tensor) -> Result<Program> {
        let ranges = match self.graph.tile_ranges(totals, self.graph.target().total_tiles())? {
            Some(ranges) => ranges,
            None => vec![(0..totals.len(), self.graph.tile_of(totals, 0)?)],
        };
        let set = self.graph.add_compute_set("update");
        let parts = sim::Series::from_iter(ranges.iter().map(|(range, _)| range.clone()));
        self.graph
            .add_array(set, ranges.iter().map(|&(_, tile)| tile).collect(), AddCounts(totals.dtype()))
            .connect_each("counts", new, parts.clone())
            .connect_each("totals", totals, parts);
        Ok(Program::Execute(set))
    }

    /// Counts only grow as they are summed, so one that ends below 2^24 was never rounded.
    fn warn_of_rounding(&mut self, name: &str, counts: &Tensor) {
        let warning = format!(
            "{name}: a bin reached 2^24 as a float, so it may have been rounded; \
             u32 counts in exact or uint arithmetic never are"
        );
        self.warn_after_run(counts, warning, |counts| {
            let floats = counts.values::<f32>().into_iter().flatten().map(|&count| count as usize);
            let integers = counts.values::<u32>().into_iter().flatten().map(|&count| count as usize);
            floats.chain(integers).any(|count| count >= EXACT_FLOAT_COUNT)
        });
    }
}

fn describe(input: &Tensor, levels: usize, options: &HistogramOptions) -> String {
    let (dtype, shape, arithmetic) = (input.dtype(), input.shape(), options.arithmetic);
    let plural = if levels == 1 { "" } else { "s" };
    let absolute = if options.absolute { ", absolute" } else { "" };
    let closed = if options.bins == Bins::Closed { ", closed bins" } else { "" };
    format!(
        "histogram of {dtype}{shape:?}, {levels} level{plural}{absolute}{closed}, {arithmetic} arithmetic"
    )
}

/// Moves the last level up to the next value of its type, so that a value equal to it counts below it.
fn with_last_raised(levels: &HostTensor) -> HostTensor {
    fn raised<T: sim::Element>(levels: &[T], next_up: impl Fn(T) -> T) -> HostTensor {
        let (&last, rest) = levels.split_last().expect("there is a level");
        HostTensor::vector(&[rest, &[next_up(last)]].concat())
    }
    let next_half = |level: f16| match level.to_bits() {
        0x8000 => f16::MIN_POSITIVE_SUBNORMAL,
        bits if level.is_sign_negative() => f16::from_bits(bits - 1),
        bits => f16::from_bits(bits + 1),
    };
    match (levels.values(), levels.values()) {
        (Some(halves), _) => raised(halves, next_half),
        (_, Some(singles)) => raised(singles, f32::next_up),
        _ => raised(levels.values().expect("levels are floats"), f64::next_up),
    }
}

/// The integers that divide an input of `dtype` as `levels` do, less those above its every value. If that leaves
/// none, its least value stands in, and the empty bin below that is to be skipped: the second result is then 1.
fn integer_levels(dtype: DType, levels: &Levels, options: &HistogramOptions) -> (HostTensor, usize) {
    fn within<T: sim::Element + TryFrom<i128>>(bounds: Vec<i128>, least: i128) -> (HostTensor, usize) {
        let held = |bound: i128| T::try_from(bound.max(least)).ok();
        match Vec::from_iter(bounds.into_iter().map_while(held)) {
            none if none.is_empty() => (HostTensor::vector(held(least).as_slice()), 1),
            some => (HostTensor::vector(&some), 0),
        }
    }
    let mut bounds = Vec::from_iter(levels.ceilings());
    let last = bounds.len() - 1;
    if options.bins == Bins::Closed && levels.values()[last].fract() == 0.0 {
        bounds[last] = bounds[last].saturating_add(1);
    }
    match (dtype.bytes(), dtype.is_unsigned() || options.absolute) {
        (4, false) => within::<i32>(bounds, i32::MIN.into()),
        (4, true) => within::<u32>(bounds, 0),
        (_, false) => within::<i64>(bounds, i64::MIN.into()),
        (_, true) => within::<u64>(bounds, 0),
    }
}
