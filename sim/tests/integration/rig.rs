//! A graph and its program, built a line at a time.

use std::ops::Range;

use sim::prelude::*;
use sim::{
    ComputeSet, Cycles, Engine, Graph, HostTensor, Program, Run, RunOptions, StepKind, Target, Tensor,
};

use crate::support::Kernel;

pub struct Rig {
    pub graph: Graph,
    pub program: Vec<Program>,
    inputs: Vec<(&'static str, HostTensor)>,
}

impl Rig {
    pub fn new(target: &Target) -> Self {
        Self { graph: Graph::new(target).unwrap(), program: Vec::new(), inputs: Vec::new() }
    }

    pub fn mk2() -> Self {
        Self::new(&Target::mk2())
    }

    /// A variable with `each` consecutive elements on each of `tiles`.
    pub fn variable(&mut self, name: &str, dtype: DType, tiles: &[usize], each: usize) -> Tensor {
        let parts = tiles.iter().enumerate().map(|(at, &tile)| (at * each..(at + 1) * each, tile));
        self.graph.add_mapped(name, dtype, &[tiles.len() * each], sim::TileMapping::ranges(parts)).unwrap()
    }

    /// A variable that the host fills, spread evenly over `tiles`.
    pub fn input(&mut self, name: &'static str, values: HostTensor, tiles: &[usize]) -> Tensor {
        let tensor = self.variable(name, values.dtype(), tiles, values.len() / tiles.len());
        self.program.push(Program::from_host(name, &tensor));
        self.inputs.push((name, values));
        tensor
    }

    /// An input of the words 0, 1, 2 and so on.
    pub fn words(&mut self, name: &'static str, tiles: &[usize], each: usize) -> Tensor {
        self.input(name, HostTensor::vector(&(0..(tiles.len() * each) as u32).collect::<Vec<_>>()), tiles)
    }

    /// Copies `from` to a new variable, spread evenly over `tiles`.
    pub fn send(&mut self, from: &Tensor, tiles: &[usize]) -> Tensor {
        let to = self.variable("copy", from.dtype(), tiles, from.len() / tiles.len());
        self.program.push(Program::copy(from, &to));
        to
    }

    /// A compute set of one vertex, not yet in the program.
    pub fn set(&mut self, tile: usize, kernel: Kernel, fields: &[(&'static str, &Tensor)]) -> ComputeSet {
        let set = self.graph.add_compute_set("work");
        self.add(set, tile, kernel, fields);
        set
    }

    pub fn add(&mut self, set: ComputeSet, tile: usize, kernel: Kernel, fields: &[(&'static str, &Tensor)]) {
        let vertex = self.graph.add_vertex(set, tile, kernel);
        fields.iter().fold(vertex, |vertex, (name, tensor)| vertex.connect(name, tensor));
    }

    pub fn execute(&mut self, tile: usize, kernel: Kernel, fields: &[(&'static str, &Tensor)]) -> ComputeSet {
        let set = self.set(tile, kernel, fields);
        self.program.push(Program::Execute(set));
        set
    }

    pub fn output(&mut self, name: &str, tensor: &Tensor) {
        self.program.push(Program::to_host(name, tensor));
    }

    pub fn engine(&self, options: RunOptions) -> sim::Result<Engine> {
        Engine::with_options(&self.graph, &self.program.clone().into(), options)
    }

    pub fn run_with(&self, options: RunOptions) -> sim::Result<Run> {
        self.engine(options)?.run(&self.inputs)
    }

    #[track_caller]
    pub fn run(&self) -> Run {
        self.run_with(RunOptions::default()).unwrap()
    }

    #[track_caller]
    pub fn cycles(&self) -> Cycles {
        self.run().execution.cycles
    }

    /// The kinds of the steps on the device.
    pub fn kinds(&self) -> Vec<StepKind> {
        self.run()
            .execution
            .steps
            .iter()
            .map(|step| step.kind)
            .filter(|&kind| kind != StepKind::Host)
            .collect()
    }

    /// The message of the error that running must give.
    #[track_caller]
    pub fn error(&self) -> String {
        self.run_with(RunOptions::default()).expect_err("the program is broken").to_string()
    }
}

pub fn tiles(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

pub fn words_of<'r>(run: &'r Run, name: &str) -> &'r [u32] {
    run.outputs[name].values().unwrap()
}

/// Has no fields, and keeps each of its workers busy for [`SPIN_SLOTS`].
pub fn spin(workers: Workers) -> Kernel {
    let run = |tile: &mut Tile| tile.each_worker(|w| w.add_slots("spin", SPIN_SLOTS as usize));
    Kernel { workers, fields: Vec::new(), run }
}

pub const SPIN_SLOTS: u64 = 100;

/// Takes 1 from each word of `x`.
pub fn decrement() -> Kernel {
    Kernel::on_one(&[Field::in_out("x", DType::U32)], |tile| {
        let x = tile.output::<u32>("x");
        tile.each_worker(|w| {
            let x = w.claim(x);
            w.repeat(x.len(), |op| {
                let old = op.load(x);
                let new = op.isub(old, 1);
                op.store(x, new);
            });
        });
    })
}

/// Writes the sum of the squares of `data` to `sum`.
pub fn sum_of_squares() -> Kernel {
    Kernel::on_one(&[Field::input("data", DType::F32), Field::output("sum", DType::F32).len(1)], |tile| {
        let (data, sum) = (tile.input::<f32>("data"), tile.output::<f32>("sum"));
        tile.each_worker(|w| {
            w.repeat_over(data, |op, x| {
                let square = op.mul(x, x);
                op.accumulate(square);
            });
            let (sum, total) = (w.claim(sum), w.take_sum());
            w.store(sum, 0, total);
        });
    })
}
