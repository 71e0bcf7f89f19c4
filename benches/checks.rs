//! What the checks inside vertices add to the host time of a run, on the fourteen workloads.
//!
//! Runs with and without them take turns, so that a busy machine slows both alike.

use std::time::Instant;

use popops::options::Extreme::{self, Max, Min};
use popops::{ArgOptions, Builder, HistogramOptions, Mapping, MedianOptions, Result};
use sim::DType::{F16, F32, I32};
use sim::random::{self, Distribution};
use sim::{DType, RunOptions, Target};

const ROUNDS: usize = 25;

enum Operation {
    /// The levels, and whether magnitudes are compared.
    Histogram(&'static str, bool),
    Arg(Extreme, i64),
    Median(Option<i64>),
}
use Operation::{Arg, Histogram, Median};

const WORKLOADS: [(&str, DType, &[usize], Operation); 14] = [
    ("H1", F16, &[8, 128, 1024], Histogram("8188", true)),
    ("H2", F16, &[1024, 50272], Histogram("8188", true)),
    ("H3", F16, &[1024, 4096], Histogram("pow2:-24:14", true)),
    ("H4", F32, &[18, 64, 56, 56], Histogram("even:-6:6:2047", false)),
    ("A1", F16, &[16, 50400], Arg(Max, 1)),
    ("A2", F32, &[1, 250_880], Arg(Max, -1)),
    ("A3", F16, &[32, 20, 30522], Arg(Max, -1)),
    ("A4", F16, &[8, 1000], Arg(Max, -1)),
    ("A5", F16, &[1, 49104, 90], Arg(Max, -1)),
    ("A6", I32, &[46, 77], Arg(Max, -1)),
    ("A7", F32, &[512, 4096], Arg(Min, 0)),
    ("M1", F16, &[3, 224, 224, 9], Median(Some(-1))),
    ("M2", F16, &[1024, 4096], Median(Some(1))),
    ("M3", F32, &[8, 3, 224, 224], Median(None)),
];

fn build(dtype: DType, shape: &[usize], operation: &Operation) -> Result<Builder> {
    let mut b = Builder::new(&Target::mk2())?;
    let input = b.input("x", dtype, shape, &Mapping::Linear)?;
    let result = match *operation {
        Histogram(levels, absolute) => {
            b.histogram("op", &input, &levels.parse()?, &HistogramOptions { absolute, ..Default::default() })?
        }
        Arg(extreme, axis) => {
            b.arg_extreme("op", &input, &ArgOptions { extreme, axis: Some(axis), ..Default::default() })?
                .indices
        }
        Median(axis) => {
            b.median(
                "op",
                &input,
                &MedianOptions { axes: axis.map(|axis| vec![axis]), ..Default::default() },
            )?
            .indices
        }
    };
    b.output("result", &result);
    Ok(b)
}

fn main() -> Result<()> {
    println!("Workload  With checks, ms  Without, ms  Added");
    for (name, dtype, shape, operation) in &WORKLOADS {
        let inputs = [("x", random::tensor(*dtype, shape, Distribution::Normal, 0)?)];
        let mut best = [f64::MAX; 2];
        for turn in 0..2 * ROUNDS {
            let (start, options) =
                (Instant::now(), RunOptions { checks: turn % 2 == 0, ..RunOptions::default() });
            build(*dtype, shape, operation)?.compile(options)?.run(&inputs)?;
            best[turn % 2] = best[turn % 2].min(1e3 * start.elapsed().as_secs_f64());
        }
        println!("{name:8}  {:15.2}  {:11.2}  {:4.0}%", best[0], best[1], 100.0 * (best[0] / best[1] - 1.0));
    }
    Ok(())
}
