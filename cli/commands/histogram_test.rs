//! `ipusim histogram-test`, which takes the command lines of PopLibs' HistogramTest program.

use anyhow::ensure;
use clap::builder::BoolishValueParser;
use clap::{ArgAction, ValueEnum};
use popops::levels::{Levels, LevelsError, MAX_LEVELS};
use popops::{Builder, Error, Fill, HistogramOptions, Mapping, PoplibsHistogramFlags};
use sim::random::{self, Distribution};
use sim::{DType, Element, HostTensor, RunOptions, Target, f16};

use super::Outcome;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    ipusim histogram-test --inner-dim-size 6400 --limits-size 4 --type half --two-d true\n  \
    ipusim histogram-test --inner-dim-size=200 --limits-size=8 --update=true --profile")]
pub struct Args {
    /// Elements in a row of the input.
    #[arg(long, value_name = "N")]
    inner_dim_size: usize,
    /// How many limits there are; the bins are one more.
    #[arg(long, value_name = "N")]
    limits_size: usize,
    /// The type of the data and the limits.
    #[arg(long = "type", value_name = "TYPE", default_value = "float")]
    data_type: DataType,
    /// Tiles to use.
    #[arg(long, value_name = "N", default_value_t = 4)]
    tiles_per_ipu: usize,
    /// The machine. Names that end in 1 are mk1, in 21 c600, and the rest mk2. Cpu has no memory limit.
    #[arg(long, value_name = "NAME", default_value = "IpuModel2")]
    device_type: Device,
    /// Use two rows and map their transpose, so that each tile holds two regions.
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    two_d: bool,
    /// The least value of the uniform random data.
    #[arg(long, value_name = "X", default_value = "-65504", allow_hyphen_values = true, value_parser = finite)]
    data_min: f64,
    /// The width of the data's range.
    #[arg(long, value_name = "X", default_value = "131008", allow_hyphen_values = true, value_parser = finite)]
    data_range: f64,
    /// The first limit.
    #[arg(long, value_name = "X", default_value = "-60000", allow_hyphen_values = true, value_parser = finite)]
    limits_min: f64,
    /// From the first limit to the last.
    #[arg(long, value_name = "X", default_value = "120000", allow_hyphen_values = true, value_parser = finite)]
    limits_range: f64,
    /// From each limit to the next, in place of --limits-range.
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = finite)]
    limits_step: Option<f64>,
    /// Compare magnitudes.
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    absolute: bool,
    /// Sum in float and give float counts.
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    use_float_arithmetic: bool,
    /// Sum in float and give unsigned counts.
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    use_float_arithmetic_with_unsigned_int_output: bool,
    /// Add to an output whose bin i starts at i + 1.
    #[arg(long, value_name = "BOOL", default_value = "false", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    update: bool,
    /// Fill an output of this type, rather than have one returned.
    #[arg(long, value_name = "TYPE")]
    output_type: Option<OutputType>,
    /// Print every step.
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum DataType {
    Float,
    Half,
}

#[derive(Clone, Copy, ValueEnum)]
enum OutputType {
    Float,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "verbatim")]
enum Device {
    Cpu,
    IpuModel1,
    #[value(alias = "IpuModel")]
    IpuModel2,
    IpuModel21,
    Sim1,
    #[value(alias = "Sim")]
    Sim2,
    Sim21,
}

/// The two errors that PopLibs' options can call for.
#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    InvalidOption,
    OutputType,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("it is not a finite number")
}

impl Args {
    fn target(&self) -> anyhow::Result<Target> {
        let name = match self.device_type {
            Device::IpuModel1 | Device::Sim1 => "mk1",
            Device::Cpu | Device::IpuModel2 | Device::Sim2 => "mk2",
            Device::IpuModel21 | Device::Sim21 => "c600",
        };
        Ok(Target::named(name)?.with_tiles(self.tiles_per_ipu))
    }

    fn dtype(&self) -> DType {
        match self.data_type {
            DataType::Float => DType::F32,
            DataType::Half => DType::F16,
        }
    }

    fn limits(&self) -> anyhow::Result<Levels> {
        ensure!(self.limits_size <= MAX_LEVELS, LevelsError::TooMany(self.limits_size));
        let step = self.limits_step.unwrap_or(self.limits_range / (self.limits_size.max(2) - 1) as f64);
        ensure!(step >= 0.0, "limits must ascend, but the step between them is {step}");
        let limits = (0..self.limits_size).map(|index| self.limits_min + index as f64 * step);
        Ok(Levels::sorted(limits.collect::<Vec<_>>())?)
    }

    /// The type of the tensor to fill. An update always has one.
    fn output(&self) -> Option<DType> {
        match self.output_type {
            Some(OutputType::Float) => Some(DType::F32),
            Some(OutputType::Unsigned) => Some(DType::U32),
            None => self.update.then_some(if self.use_float_arithmetic { DType::F32 } else { DType::U32 }),
        }
    }

    fn expected_refusal(&self) -> Option<Refusal> {
        let unsigned_output = self.use_float_arithmetic_with_unsigned_int_output;
        if self.use_float_arithmetic && (unsigned_output || self.output().is_some()) {
            Some(Refusal::InvalidOption)
        } else {
            (unsigned_output && self.output() == Some(DType::F32)).then_some(Refusal::OutputType)
        }
    }

    fn data(&self, shape: &[usize]) -> anyhow::Result<HostTensor> {
        let draws = random::tensor(DType::F32, shape, Distribution::Uniform, 0)?;
        let values = numbers(&draws).map(|draw| self.data_min + draw * self.data_range);
        tensor(self.dtype(), shape, values)
    }
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let (mut builder, limits) = (Builder::new(&args.target()?)?, args.limits()?);
    let flags = PoplibsHistogramFlags {
        use_float_arithmetic: args.use_float_arithmetic,
        use_float_arithmetic_with_unsigned_int_output: args.use_float_arithmetic_with_unsigned_int_output,
    };
    let (passed, text) = match (flags.options(&mut builder, args.output()), args.expected_refusal()) {
        (Ok(options), None) => compare(&args, builder, &limits, options)?,
        (Ok(_), Some(_)) => (false, "The library accepted options that it should refuse.\n".to_owned()),
        (Err(error), expected) => {
            let (refusal, name) = match error {
                Error::InvalidOption(_) => (Refusal::InvalidOption, "invalid_option"),
                _ => (Refusal::OutputType, "poplibs_error"),
            };
            let passed = expected == Some(refusal);
            (passed, format!("{} {name}: {error}\n", if passed { "Expected" } else { "Unexpected" }))
        }
    };
    output::print(text + if passed { "Passed\n" } else { "Failed\n" })?;
    Ok(if passed { Outcome::Success } else { Outcome::FailedCheck })
}

/// Runs the histogram. Returns whether the host model agrees with it, and what to print.
fn compare(
    args: &Args,
    mut builder: Builder,
    limits: &Levels,
    options: HistogramOptions,
) -> anyhow::Result<(bool, String)> {
    let options = HistogramOptions { absolute: args.absolute, ..options };
    let (shape, bins) = ([if args.two_d { 2 } else { 1 }, args.inner_dim_size], options.bin_count(limits)?);
    let input = builder.input(
        "data",
        args.dtype(),
        &shape,
        &if args.two_d { Mapping::Transposed } else { Mapping::Linear },
    )?;
    let mut expected: Vec<f64> = (1..=bins).map(|bin| if args.update { bin as f64 } else { 0.0 }).collect();
    let mut inputs = Vec::new();
    let counts = match args.output() {
        None => builder.histogram("histogram", &input, limits, &options)?,
        Some(dtype) => {
            inputs.push(("output", tensor(dtype, &[bins], expected.iter().copied())?));
            let counts = builder.input("output", dtype, &[bins], &Mapping::Linear)?;
            let fill = if args.update { Fill::Add } else { Fill::Replace };
            builder.histogram_into("histogram", &input, limits, &counts, fill, &options)?;
            counts
        }
    };
    builder.output("counts", &counts);
    let allow_oversize = args.device_type == Device::Cpu;
    let executable = builder.compile(RunOptions { allow_oversize, ..RunOptions::default() })?;

    let (data, limits) = (args.data(&shape)?, limits.rounded(args.dtype())?.values);
    for x in numbers(&data) {
        let x = if args.absolute { x.abs() } else { x };
        expected[limits.partition_point(|&limit| limit <= x)] += 1.0;
    }
    inputs.push(("data", data));
    let outcome = executable.run(&inputs)?;
    let found: Vec<f64> = numbers(&outcome.outputs["counts"]).collect();

    let list = |values: &[f64]| values.iter().map(f64::to_string).collect::<Vec<_>>().join(" ");
    let profile = match args.profile {
        true => report::terminal::full(&outcome.profile, true),
        false => report::terminal::summary(&outcome.profile),
    };
    let (limits, result, host, dtype) = (list(&limits), list(&found), list(&expected), counts.dtype());
    let text =
        format!("Limits:       {limits}\nResult ({dtype}): {result}\nHost model:   {host}\n\n{profile}\n");
    Ok((found == expected, text))
}

/// The elements of an `f16`, `f32` or `u32` tensor.
fn numbers(tensor: &HostTensor) -> impl Iterator<Item = f64> {
    fn of<T: Element + Into<f64>>(tensor: &HostTensor) -> impl Iterator<Item = f64> {
        tensor.values::<T>().into_iter().flatten().map(|&value| value.into())
    }
    of::<f16>(tensor).chain(of::<f32>(tensor)).chain(of::<u32>(tensor))
}

fn tensor(dtype: DType, shape: &[usize], values: impl Iterator<Item = f64>) -> anyhow::Result<HostTensor> {
    fn write<T: Element>(bytes: &mut [u8], values: impl Iterator<Item = T>) {
        bytemuck::cast_slice_mut(bytes).iter_mut().zip(values).for_each(|(place, value)| *place = value);
    }
    Ok(HostTensor::build(dtype, shape, |bytes| match dtype {
        DType::F16 => write(bytes, values.map(f16::from_f64)),
        DType::F32 => write(bytes, values.map(|value| value as f32)),
        _ => write(bytes, values.map(|value| value as u32)),
    })?)
}
