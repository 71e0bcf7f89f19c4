//! Host time to plan, compile, estimate and run each operation, on a few tiles and on a whole chip.

use criterion::{Criterion, Throughput};
use popops::levels::Levels;
use popops::{ArgOptions, Builder, HistogramOptions, Mapping, MedianOptions, Result};
use sim::random::{self, Distribution};
use sim::{DType, RunOptions, Target, Tensor};

type Operation = fn(&mut Builder, &Tensor) -> Result<Tensor>;

const OPERATIONS: [(&str, Operation); 3] = [("histogram", histogram), ("argmax", argmax), ("median", median)];
/// A name, the tiles and the input's shape.
const SIZES: [(&str, usize, [usize; 2]); 2] = [("small", 4, [8, 512]), ("chip", 1472, [1024, 4096])];

fn histogram(b: &mut Builder, input: &Tensor) -> Result<Tensor> {
    let levels = Levels::new([-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0])?;
    b.histogram("histogram", input, &levels, &HistogramOptions::default())
}

fn argmax(b: &mut Builder, input: &Tensor) -> Result<Tensor> {
    Ok(b.arg_extreme("argmax", input, &ArgOptions { axis: Some(1), ..Default::default() })?.indices)
}

fn median(b: &mut Builder, input: &Tensor) -> Result<Tensor> {
    Ok(b.median("median", input, &MedianOptions { axes: Some(vec![1]), ..Default::default() })?.values)
}

fn build(tiles: usize, shape: &[usize], operation: Operation) -> Result<Builder> {
    let mut b = Builder::new(&Target::mk2().with_tiles(tiles))?;
    let input = b.input("x", DType::F16, shape, &Mapping::Linear)?;
    let result = operation(&mut b, &input)?;
    b.output("result", &result);
    Ok(b)
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for (size, tiles, shape) in SIZES {
        let inputs = [("x", random::tensor(DType::F16, &shape, Distribution::Normal, 0).unwrap())];
        for (name, operation) in OPERATIONS {
            let plan = || build(tiles, &shape, operation).unwrap();
            let builder = plan();
            let compile = || builder.compile(RunOptions::default()).unwrap();
            let executable = compile();
            let mut group = criterion.benchmark_group(format!("{name}/{size}"));
            group.bench_function("plan", |bencher| bencher.iter(plan));
            group.bench_function("compile", |bencher| bencher.iter(compile));
            group.bench_function("estimate", |bencher| bencher.iter(|| executable.estimate().unwrap()));
            group.throughput(Throughput::Bytes(inputs[0].1.bytes().len() as u64));
            group.bench_function("run", |bencher| bencher.iter(|| executable.run(&inputs).unwrap()));
        }
    }
    criterion.final_summary();
}
